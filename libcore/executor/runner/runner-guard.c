/* Calls an interpreted runner's methods on a kernel thread. See runner-guard-private.h.
 *
 * The caller may hold locks, so a virtual thread must not park here, which rules out drover_run_blocking (). */

#include "runner-guard-private.h"

#include "executor/thread/kernel-call-private.h"

#include <drover/base/drover-error.h>
#include <drover/executor/drover-thread.h>

#define INTERPRETED_KEY "drover-is-interpreted"

constexpr gint64 RETRY_INTERVAL_US = G_TIME_SPAN_MILLISECOND;

typedef struct
{
  enum
  {
    METHOD_CONFIGURE,
    METHOD_RESUME,
    METHOD_PUSH,
    METHOD_TAKE_BACK,
    METHOD_STOP,
    METHOD_COUNT,
  } method;
  DroverRunner *runner;
  gpointer argument;
  guint64 sequence; /* for METHOD_PUSH */
  gboolean result;  /* for METHOD_RESUME and METHOD_TAKE_BACK */
} MethodCall;

static gpointer
invoke_method (gpointer data)
{
  MethodCall *call = data;
  DroverRunnerClass *methods = DROVER_RUNNER_GET_CLASS (call->runner);

  if (call->method == METHOD_RESUME)
    call->result = methods->resume (call->runner, call->argument);
  else if (call->method == METHOD_TAKE_BACK)
    call->result = methods->take_back (call->runner, call->argument);
  else if (call->method == METHOD_PUSH)
    methods->push (call->runner, call->argument, call->sequence);
  else if (call->method == METHOD_CONFIGURE && methods->configure != NULL)
    methods->configure (call->runner, call->argument);
  else if (call->method == METHOD_STOP && methods->stop != NULL)
    methods->stop (call->runner);
  else if (call->method == METHOD_COUNT && methods->count != NULL)
    methods->count (call->runner, call->argument);
  return NULL;
}

/* For the methods that have no way to report a failure. The pool does not hold its `lock` while it calls them. */
static gboolean
invoke_with_retry (MethodCall call)
{
  while (!drover_try_call_on_kernel_thread (invoke_method, &call, NULL))
    g_usleep (RETRY_INTERVAL_US);

  return call.result;
}

static void
guard_configure (DroverRunner *runner, DroverThreadPoolProfile *profile)
{
  invoke_with_retry ((MethodCall){ METHOD_CONFIGURE, runner, profile });
}

/* The pool's `lock` is held, so fail instead of retrying. The submission then fails as it does when the runner itself
 * cannot start a thread. */
static gboolean
guard_resume (DroverRunner *runner, GError **error)
{
  MethodCall call = { METHOD_RESUME, runner, error };

  return DROVER_RUNNER_GET_CLASS (runner)->resume == NULL
         || (drover_try_call_on_kernel_thread (invoke_method, &call, error) && call.result);
}

static void
guard_push (DroverRunner *runner, const DroverTask *task, guint64 sequence)
{
  invoke_with_retry ((MethodCall){ METHOD_PUSH, runner, (gpointer) task, sequence });
}

static gboolean
guard_take_back (DroverRunner *runner, DroverTask *task)
{
  return invoke_with_retry ((MethodCall){ METHOD_TAKE_BACK, runner, task });
}

static void
guard_stop (DroverRunner *runner)
{
  invoke_with_retry ((MethodCall){ METHOD_STOP, runner });
}

static void
guard_count (DroverRunner *runner, DroverExecutorCounters *counters)
{
  invoke_with_retry ((MethodCall){ METHOD_COUNT, runner, counters });
}

gboolean
drover_has_interpreted_function (const gpointer *functions, gsize count)
{
  for (gsize i = 0; i < count; i++)
    if (drover_is_interpreted_function (functions[i]))
      return TRUE;

  return FALSE;
}

void
drover_runner_mark_interpreted (DroverRunner *runner)
{
  g_object_set_data (G_OBJECT (runner), INTERPRETED_KEY, GINT_TO_POINTER (TRUE));
}

const DroverRunnerClass *
drover_runner_get_guarded_methods (DroverRunner *runner)
{
  static const DroverRunnerClass guarded_methods = {
    .configure = guard_configure,
    .resume = guard_resume,
    .push = guard_push,
    .take_back = guard_take_back,
    .stop = guard_stop,
    .count = guard_count,
  };
  const DroverRunnerClass *klass = DROVER_RUNNER_GET_CLASS (runner);
  const gpointer methods[] = {
    klass->configure, klass->resume, klass->push, klass->take_back, klass->stop, klass->count
  };
  gboolean is_interpreted = g_object_get_data (G_OBJECT (runner), INTERPRETED_KEY) != NULL
                            || drover_has_interpreted_function (methods, G_N_ELEMENTS (methods));

  return is_interpreted ? &guarded_methods : klass;
}
