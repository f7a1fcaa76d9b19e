/**
 * DroverRunner:
 *
 * The part of a pool that a #DroverThreadPoolFactory supplies. Most factories need no subclass, only a queue for
 * drover_thread_runner_new(). A runner belongs to one pool, which owns it. So does every other runner that is
 * constructed while the factory creates it, so a runner may delegate to another. The functions here are for the
 * runner's own use, from its first `configure` until the pool terminates.
 *
 * Since: 0.1
 */

#include "executor/pool/executor-run-private.h"
#include "executor/thread/task-sampler-private.h"
#include "runner-private.h"
#include "thread-pool-factory-private.h"

#include <pthread.h>

typedef struct
{
  DroverExecutor *executor; /* constant once the pool exists */

  GMutex index_lock;
  GByteArray *used_indexes; /* under `index_lock`: whether a thread has each index; only in the pool's own runner */
} DroverRunnerPrivate;

typedef struct
{
  DroverExecutor *executor;
  guint64 number;
  DroverTaskFunc func;
  gpointer data;
  gboolean calls_hooks;
} ThreadArguments;

typedef struct
{
  ThreadArguments *arguments;
  int error_number;
} ThreadRequest;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE (DroverRunner, drover_runner, G_TYPE_OBJECT)

/**
 * DroverRunnerClass::take_back:
 * @self: a runner
 * @task: (out caller-allocates): a task that has not started
 *
 * Removes a task from the queue, for a forced shutdown.
 *
 * Returns: whether there was one
 *
 * Since: 0.1
 */

static void
drover_runner_finalize (GObject *object)
{
  DroverRunnerPrivate *priv = drover_runner_get_instance_private (DROVER_RUNNER (object));

  g_byte_array_unref (priv->used_indexes);
  g_mutex_clear (&priv->index_lock);

  G_OBJECT_CLASS (drover_runner_parent_class)->finalize (object);
}

static void
drover_runner_class_init (DroverRunnerClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_runner_finalize;
}

static void
drover_runner_init (DroverRunner *self)
{
  DroverRunnerPrivate *priv = drover_runner_get_instance_private (self);
  GPtrArray *created_runners = drover_thread_get_current ()->created_runners;

  g_mutex_init (&priv->index_lock);
  priv->used_indexes = g_byte_array_new ();
  if (created_runners != NULL)
    g_ptr_array_add (created_runners, g_object_ref (self));
}

void
drover_runner_set_executor (DroverRunner *self, DroverExecutor *executor)
{
  ((DroverRunnerPrivate *) drover_runner_get_instance_private (self))->executor = executor;
}

DroverExecutor *
drover_runner_get_executor (DroverRunner *self)
{
  return ((DroverRunnerPrivate *) drover_runner_get_instance_private (self))->executor;
}

/* Changes the pool after which @thread is named. */
static void
set_thread_group (DroverThread *thread, const DroverThreadGroup *group)
{
  thread->group = group;
  if (thread->name != NULL)
    drover_thread_clear_name (thread);
  if (thread->ops != NULL)
    thread->number = 0;
}

/**
 * drover_runner_run:
 * @self: a runner
 * @task: a task that was pushed to it, and has not been run or taken back
 *
 * Runs the task on the calling thread, and updates the pool's counters and state. A thread that belongs to no pool is
 * named after this one during the call, and a virtual one gets a new number for each task. After the pool's last task,
 * the runner may have been freed when this returns, unless the thread is from drover_runner_start_thread() or the
 * runner is retained.
 *
 * Since: 0.1
 */
void
drover_runner_run (DroverRunner *self, const DroverTask *task)
{
  DroverExecutor *executor = drover_runner_get_executor (self);
  DroverThread *thread = drover_thread_get_current ();
  guint running_count = drover_executor_acquire_active_ref (executor, ACTIVE_REF_RUNNING) % ACTIVE_REF_RETAINED + 1;
  gboolean is_external = thread->group == NULL;
  DroverTaskScope scope;

  drover_task_sampler_ensure_thread ();
  drover_executor_update_max_running (executor, running_count);
  if (is_external)
    set_thread_group (thread, &executor->group);
  drover_task_scope_enter (&scope, thread, &executor->scopes);

  DroverFutureState outcome = drover_executor_run_task (executor, task, &scope);

  drover_task_scope_leave (&scope);
  if (is_external)
    set_thread_group (thread, NULL);

  drover_executor_finish_task (executor);
  drover_task_publish_outcome (task, outcome);
  drover_executor_release_active_ref (executor, ACTIVE_REF_RUNNING);
}

/**
 * drover_runner_set_limit:
 * @self: a runner, inside its `configure`
 * @max_tasks: how many tasks may be running or queued at once, at least 1; negative for no limit
 * @admission_timeout: the microseconds that a submitter waits at the limit before CallerRuns or Abort applies
 *
 * Overrides the default limit, which is the profile's `max-pool-size` plus its `max-queue-size`, with a timeout of 0.
 *
 * Since: 0.1
 */
void
drover_runner_set_limit (DroverRunner *self, gint64 max_tasks, gint64 admission_timeout)
{
  g_return_if_fail (DROVER_IS_RUNNER (self));
  g_return_if_fail (max_tasks != 0);
  g_return_if_fail (admission_timeout >= 0);

  drover_executor_override_limits (drover_runner_get_executor (self), max_tasks, admission_timeout);
}

/**
 * drover_runner_throttle:
 * @self: a runner that is retained, or whose thread is the caller
 * @max_tasks: how many tasks may be running or queued at once, at least 1; negative to restore the pool's own limit
 *
 * Lowers the pool's limit until the next call, so that the rejection policy applies earlier. It discards no task. It
 * may call `push`, and waits for a `configure` or `take_back` in progress, so the caller must not be in a method of the
 * runner, or hold a lock that one takes.
 *
 * Since: 0.2
 */
void
drover_runner_throttle (DroverRunner *self, gint64 max_tasks)
{
  g_return_if_fail (DROVER_IS_RUNNER (self));
  g_return_if_fail (max_tasks != 0);

  drover_executor_throttle (drover_runner_get_executor (self), max_tasks);
}

/**
 * drover_runner_get_name:
 * @self: a runner
 *
 * Gets the name of the runner's pool. It is async-signal-safe.
 *
 * Returns: (transfer none): the name of its pool
 *
 * Since: 0.1
 */
const char *
drover_runner_get_name (DroverRunner *self)
{
  return drover_runner_get_executor (self)->group.name;
}

/**
 * drover_runner_get_issued:
 * @self: a runner
 *
 * Gets the number of sequence numbers issued, including those whose `push` has not been called yet. Both this read and
 * the issuing are sequentially consistent, so a queue needs no fence of its own between a push and its check for parked
 * threads.
 *
 * Returns: the next sequence number
 *
 * Since: 0.1
 */
guint64
drover_runner_get_issued (DroverRunner *self)
{
  return drover_executor_get_submitted_count (drover_runner_get_executor (self));
}

/**
 * drover_runner_try_suspend:
 * @self: a runner whose last thread is about to exit
 *
 * If the pool has no task, atomically makes it call `resume` before it accepts another. It takes no lock.
 *
 * Returns: whether the last thread may exit
 *
 * Since: 0.1
 */
gboolean
drover_runner_try_suspend (DroverRunner *self)
{
  return drover_executor_try_suspend (drover_runner_get_executor (self));
}

/**
 * drover_runner_retain:
 * @self: a runner whose `stop` has not returned, or which is retained already
 *
 * Keeps the pool from terminating, and so the runner alive, until drover_runner_release(). Any thread may call it.
 *
 * Since: 0.1
 */
void
drover_runner_retain (DroverRunner *self)
{
  drover_executor_acquire_active_ref (drover_runner_get_executor (self), ACTIVE_REF_RETAINED);
}

/**
 * drover_runner_release:
 * @self: a runner that was retained
 *
 * Undoes drover_runner_retain(). The pool may terminate, and free the runner, inside this call.
 *
 * Since: 0.1
 */
void
drover_runner_release (DroverRunner *self)
{
  drover_executor_release_active_ref (drover_runner_get_executor (self), ACTIVE_REF_RETAINED);
}

static guint
acquire_thread_index (DroverRunnerPrivate *priv)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->index_lock);
  GByteArray *used = priv->used_indexes;
  guint index = 0;

  while (index < used->len && used->data[index])
    index++;
  if (index == used->len)
    g_byte_array_set_size (used, index + 1);
  used->data[index] = TRUE;
  return index;
}

static void
run_with_hooks (ThreadArguments *arguments)
{
  DroverExecutor *executor = arguments->executor;
  DroverRunnerPrivate *priv = drover_runner_get_instance_private (executor->runner);
  guint index = acquire_thread_index (priv);

  drover_thread_pool_factory_notify_thread_start (executor->factory, executor->runner, index);
  arguments->func (arguments->data);
  drover_thread_pool_factory_notify_thread_stop (executor->factory, executor->runner, index);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->index_lock);

  priv->used_indexes->data[index] = FALSE;
}

static gpointer
run_thread (gpointer data)
{
  g_autofree ThreadArguments *arguments = data;
  DroverThreadStorage storage;
  DroverThread *thread = drover_thread_init (&storage, NULL);

  g_autofree char *name = drover_format_kernel_thread_name (arguments->executor->group.name, arguments->number);

  pthread_setname_np (pthread_self (), name);
  thread->group = &arguments->executor->group;
  thread->number = arguments->number;
  drover_thread_set_current (thread);
  if (arguments->calls_hooks)
    run_with_hooks (arguments);
  else
    arguments->func (arguments->data);
  set_thread_group (thread, NULL);

  drover_thread_reaper_add_current (&arguments->executor->owner->reaper);
  drover_executor_release_active_ref (arguments->executor, ACTIVE_REF_RETAINED);

  drover_thread_set_current (NULL);
  drover_thread_clear (thread);
  return NULL;
}

/**
 * drover_runner_call_as_creator:
 * @self: a runner whose `stop` has not returned
 * @func: (scope call) (closure data): starts threads; it must not call a function of a pool or a runner
 * @data: for @func
 *
 * Calls @func on a thread that has the nice value, scheduling policy, affinity and signal mask of the thread that
 * created the pool, or those that its profile sets, and waits for it. A runner that cannot use
 * drover_runner_start_thread() starts its threads in @func, so that they do not inherit those of whichever thread
 * submitted a task.
 *
 * Since: 0.2
 */
void
drover_runner_call_as_creator (DroverRunner *self, DroverTaskFunc func, gpointer data)
{
  g_return_if_fail (DROVER_IS_RUNNER (self));
  g_return_if_fail (func != NULL);

  drover_thread_spawner_call (drover_runner_get_executor (self)->spawner, func, data);
}

/* Not a GThread, which cannot be joined without waiting. */
static void
create_thread (gpointer data)
{
  ThreadRequest *request = data;
  gsize stack_size = request->arguments->executor->stack_size;
  pthread_attr_t attributes;
  pthread_t thread;

  pthread_attr_init (&attributes);
  if (stack_size != 0)
    request->error_number = pthread_attr_setstacksize (&attributes, stack_size);
  if (request->error_number == 0)
    request->error_number = pthread_create (&thread, &attributes, run_thread, request->arguments);
  pthread_attr_destroy (&attributes);
}

static gboolean
start_thread (DroverRunner *self, DroverTaskFunc func, gpointer data, gboolean calls_hooks, GError **error)
{
  DroverExecutor *executor = drover_runner_get_executor (self);
  ThreadArguments *arguments = g_new (ThreadArguments, 1);
  ThreadRequest request = { arguments };

  *arguments = (ThreadArguments){ executor, drover_allocate_thread_number (), func, data, calls_hooks };
  drover_runner_retain (self);
  drover_thread_spawner_call (executor->spawner, create_thread, &request);
  if (request.error_number == 0)
    return TRUE;

  g_set_error (error, DROVER_ERROR, DROVER_ERROR_FAILED, "cannot start a thread: %s",
               g_strerror (request.error_number));
  g_free (arguments);
  drover_runner_release (self);
  return FALSE;
}

gboolean
drover_runner_start_service_thread (DroverRunner *self, DroverTaskFunc func, gpointer data, GError **error)
{
  return start_thread (self, func, data, FALSE, error);
}

/**
 * drover_runner_start_thread:
 * @self: a runner whose `stop` has not returned
 * @func: (scope async) (closure data): the thread's function; it should return once the runner is stopped
 * @data: for @func
 * @error: %DROVER_ERROR_FAILED, if the system cannot create a thread
 *
 * Starts a kernel thread that is named after the pool, and has the profile's `stack-size`, `nice` and
 * `cpu-affinity`. Its other attributes are those of the thread that created the pool. The factory's thread hooks are
 * called on it, around @func. The pool does not terminate until they have returned.
 *
 * Returns: whether it started
 *
 * Since: 0.1
 */
gboolean
drover_runner_start_thread (DroverRunner *self, DroverTaskFunc func, gpointer data, GError **error)
{
  g_return_val_if_fail (DROVER_IS_RUNNER (self), FALSE);
  g_return_val_if_fail (func != NULL, FALSE);

  return start_thread (self, func, data, TRUE, error);
}
