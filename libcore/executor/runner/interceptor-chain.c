/* Calls the interceptors of a pool, and keeps interpreted ones off the stacks of virtual threads. */

#include "interceptor-chain-private.h"

#include "executor/future/task-private.h"
#include "executor/thread/thread-private.h"
#include "runner-guard-private.h"

struct _DroverInterceptorChain
{
  DroverTaskInterceptor *interceptor;
  const DroverTaskInterceptorInterface *methods;
  gboolean is_interpreted;
  DroverInterceptorChain *next; /* or NULL */
};

typedef struct
{
  const DroverInterceptorChain *link;
  DroverExecutor *pool;
  const DroverTask *task;
  gpointer state;          /* the result of `before` */
  const GError *failure;   /* for `after` */
  gboolean runs_on_caller; /* for `rejected` */
} MethodCall;

DroverInterceptorChain *
drover_interceptor_chain_append (DroverInterceptorChain *chain, DroverTaskInterceptor *interceptor)
{
  const DroverTaskInterceptorInterface *iface = DROVER_TASK_INTERCEPTOR_GET_IFACE (interceptor);
  const gpointer methods[] = { iface->before, iface->after, iface->rejected };
  DroverInterceptorChain **tail = &chain;

  while (*tail != NULL)
    tail = &(*tail)->next;

  *tail = g_new (DroverInterceptorChain, 1);
  **tail = (DroverInterceptorChain){ g_object_ref (interceptor), iface,
                                     drover_has_interpreted_function (methods, G_N_ELEMENTS (methods)) };
  return chain;
}

void
drover_interceptor_chain_free (DroverInterceptorChain *chain)
{
  while (chain != NULL)
    {
      g_autofree DroverInterceptorChain *link = chain;

      chain = link->next;
      g_object_unref (link->interceptor);
    }
}

static void
call_before (gpointer data)
{
  MethodCall *call = data;

  call->state = call->link->methods->before (call->link->interceptor, call->pool, call->task);
}

static void
call_after (gpointer data)
{
  MethodCall *call = data;

  call->link->methods->after (call->link->interceptor, call->pool, call->task, call->state, call->failure);
}

static void
call_rejected (gpointer data)
{
  MethodCall *call = data;

  call->link->methods->rejected (call->link->interceptor, call->pool, call->task, call->runs_on_caller);
}

static void
invoke_method (DroverTaskFunc method, MethodCall *call)
{
  if (call->link->is_interpreted && drover_thread_is_virtual ())
    drover_thread_call_on_platform_thread (drover_thread_get_current (), method, call);
  else
    method (call);
}

/* Returns a task for interceptors. It borrows @storage and the contents of @options, which may be NULL. */
static DroverTask
create_task_view (gpointer func, gpointer data, const DroverTaskOptions *options, DroverTaskOptions *storage)
{
  if (options == NULL)
    return (DroverTask){ func, data, NULL, TASK_PLAIN };

  *storage = *options;
  storage->task_data = data;
  return (DroverTask){ func, storage, NULL, TASK_PLAIN | TASK_WRAPPED };
}

void
drover_interceptor_chain_call (const DroverInterceptorChain *chain, DroverExecutor *pool, const DroverTask *task,
                               DroverTaskFunc func, gpointer data, GError *const *failure)
{
  MethodCall call = { chain, pool, task };

  if (chain->methods->before != NULL)
    invoke_method (call_before, &call);

  if (chain->next != NULL)
    drover_interceptor_chain_call (chain->next, pool, task, func, data, failure);
  else
    func (data);

  call.failure = failure != NULL ? *failure : NULL;
  if (chain->methods->after != NULL)
    invoke_method (call_after, &call);
}

void
drover_interceptor_chain_call_plain (const DroverInterceptorChain *chain, DroverExecutor *pool,
                                     const DroverTaskOptions *options, DroverTaskFunc func, gpointer data)
{
  DroverTaskOptions storage;
  DroverTask view = create_task_view (func, data, options, &storage);

  drover_interceptor_chain_call (chain, pool, &view, func, data, NULL);
}

void
drover_interceptor_chain_notify_rejected (const DroverInterceptorChain *chain, DroverExecutor *pool,
                                          const DroverTask *task, gboolean runs_on_caller)
{
  for (; chain != NULL; chain = chain->next)
    if (chain->methods->rejected != NULL)
      invoke_method (call_rejected, &(MethodCall){ chain, pool, task, .runs_on_caller = runs_on_caller });
}

void
drover_interceptor_chain_notify_timer_rejected (const DroverInterceptorChain *chain, DroverExecutor *pool,
                                                const DroverTaskOptions *options, DroverTaskFunc func, gpointer data)
{
  DroverTaskOptions storage;
  DroverTask view = create_task_view (func, data, options, &storage);

  drover_interceptor_chain_notify_rejected (chain, pool, &view, FALSE);
}
