/* DroverProcessor, and the dispatch of its calls to a platform thread or a main context. */

#include "processor-private.h"

#include "executor/thread/thread-private.h"
#include "lifecycle/lifecycle-private.h"
#include "route/compiler/step-support-private.h"

#include <drover/executor/drover-blocking.h>

/**
 * DroverProcessor:
 *
 * A step implemented by an application or a plugin. Routes refer to it in `process` or `bean` by the name passed to
 * drover_context_register(); drover_route_builder_process() needs no name.
 *
 * Since: 0.1
 */

/* Immutable after construction. */
typedef struct
{
  DroverProcessorFunc func;
  gpointer data;
  GDestroyNotify destroy;
  gboolean passes_copy;
  DroverPlacement placement;
  GMainContext *context; /* with DROVER_PLACEMENT_MAIN_CONTEXT */
} DroverProcessorPrivate;

G_DEFINE_TYPE_WITH_PRIVATE (DroverProcessor, drover_processor, G_TYPE_OBJECT)

typedef struct
{
  DroverProcessor *processor;
  DroverExchange *exchange;
  GError *error;

  /* For a call in a main context: either the exchange is suspended, or its thread waits for `done`. */
  DroverSuspension *suspension;
  DroverFuture *done;
  _Atomic gboolean is_claimed; /* set first either by the main context, which then calls, or by a cancelled waiter */
} Call;

/* g_main_context_invoke () would run @func on a pool's thread whenever nobody is iterating the default context. */
static void
post_to_context (GMainContext *context, GSourceFunc func, gpointer data, GDestroyNotify destroy)
{
  g_autoptr (GSource) source = g_idle_source_new ();

  g_source_set_priority (source, G_PRIORITY_DEFAULT);
  g_source_set_static_name (source, "[drover] processor");
  g_source_set_callback (source, func, data, destroy);
  g_source_attach (source, context);
}

static gboolean
do_nothing (gpointer data)
{
  return G_SOURCE_REMOVE;
}

static gpointer
destroy_data (gpointer data, GError **error)
{
  DroverProcessorPrivate *private = data;

  private->destroy (private->data);
  return NULL;
}

static void
drover_processor_finalize (GObject *object)
{
  DroverProcessorPrivate *private = drover_processor_get_instance_private (DROVER_PROCESSOR (object));

  if (private->destroy != NULL && private->context != NULL)
    post_to_context (private->context, do_nothing, private->data, private->destroy);
  else if (private->destroy != NULL && private->placement == DROVER_PLACEMENT_PLATFORM_THREAD)
    drover_run_blocking (destroy_data, private, NULL);
  else if (private->destroy != NULL)
    private->destroy (private->data);
  g_clear_pointer (&private->context, g_main_context_unref);

  G_OBJECT_CLASS (drover_processor_parent_class)->finalize (object);
}

/* Passes a copy of @exchange to the function. A garbage collector frees its argument late and on any thread, and an
 * exchange that the function keeps must not change afterwards. */
static gboolean
call_with_copy (DroverProcessorPrivate *private, DroverExchange *exchange, GError **error)
{
  g_autoptr (DroverExchange) copy = drover_exchange_snapshot (exchange);
  gpointer *running = drover_thread_get_work_slot ();
  gpointer outer_exchange = *running;

  drover_exchange_adopt_failure (copy, exchange);
  copy->root = exchange->root;
  copy->execution.route = exchange->execution.route;
  store_relaxed (&copy->execution.current, drover_exchange_get_current_step (exchange));
  if (exchange->root != NULL)
    *running = exchange;

  gboolean succeeded = private->func (drover_exchange_ref (copy), private->data, error);

  *running = outer_exchange;
  copy->root = NULL;
  copy->execution.route = NULL;
  store_relaxed (&copy->execution.current, NULL);
  exchange->expects_reply = copy->expects_reply;
  drover_exchange_adopt_result (exchange, copy);
  return succeeded;
}

static gboolean
call_function (DroverProcessor *self, DroverExchange *exchange, GError **error)
{
  DroverProcessorPrivate *private = drover_processor_get_instance_private (self);

  if (private->func == NULL)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_PLUGIN, "processor type %s does not implement the process method",
                   G_OBJECT_TYPE_NAME (self));
      return FALSE;
    }

  return private->passes_copy ? call_with_copy (private, exchange, error)
                              : private->func (exchange, private->data, error);
}

static void
drover_processor_class_init (DroverProcessorClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_processor_finalize;
  klass->process = call_function;
}

static void
drover_processor_init (DroverProcessor *self)
{
}

static DroverProcessor *
create_processor (DroverProcessorPrivate settings)
{
  DroverProcessor *self = g_object_new (DROVER_TYPE_PROCESSOR, NULL);

  *(DroverProcessorPrivate *) drover_processor_get_instance_private (self) = settings;
  return self;
}

/**
 * drover_processor_new:
 * @func: (scope notified) (closure data) (destroy destroy): the step, which runs on the threads of any pool, including
 *   virtual threads
 * @data: data for @func
 * @destroy: (nullable): frees @data once no route can call @func
 *
 * Creates a processor from a C function.
 *
 * Returns: (transfer full): a processor
 *
 * Since: 0.1
 */
DroverProcessor *
drover_processor_new (DroverProcessorFunc func, gpointer data, GDestroyNotify destroy)
{
  g_return_val_if_fail (func != NULL, NULL);

  return create_processor ((DroverProcessorPrivate){ func, data, destroy });
}

/**
 * drover_processor_new_placed:
 * @placement: where @func and @destroy run. An exchange that waits for a main context occupies no thread.
 * @func: (scope notified) (closure data) (destroy destroy): the step
 * @data: data for @func
 * @destroy: (nullable): frees @data once no route can call @func
 *
 * Creates a processor from a function that must run on a platform thread or in the thread-default main context.
 *
 * Returns: (transfer full): a processor
 *
 * Since: 0.1
 */
DroverProcessor *
drover_processor_new_placed (DroverPlacement placement, DroverPlacedProcessorFunc func, gpointer data,
                             GDestroyNotify destroy)
{
  g_return_val_if_fail (func != NULL, NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, NULL);

  GMainContext *context = placement == DROVER_PLACEMENT_MAIN_CONTEXT ? g_main_context_ref_thread_default () : NULL;

  if (context != NULL)
    drover_thread_bind_context (context);
  return create_processor ((DroverProcessorPrivate){ func, data, destroy, TRUE, placement, context });
}

/**
 * drover_processor_new_bound: (rename-to drover_processor_new)
 * @func: (scope notified) (closure data) (destroy destroy): the step
 * @data: data for @func
 * @destroy: (nullable): frees @data once no route can call @func
 *
 * The constructor `new` in language bindings: drover_processor_new_placed() with %DROVER_PLACEMENT_MAIN_CONTEXT.
 *
 * Returns: (transfer full): a processor
 *
 * Since: 0.1
 */
DroverProcessor *
drover_processor_new_bound (DroverPlacedProcessorFunc func, gpointer data, GDestroyNotify destroy)
{
  return drover_processor_new_placed (DROVER_PLACEMENT_MAIN_CONTEXT, func, data, destroy);
}

static gpointer
invoke_processor (gpointer data, GError **unused)
{
  Call *call = data;

  drover_ensure_error (
      DROVER_PROCESSOR_GET_CLASS (call->processor)->process (call->processor, call->exchange, &call->error),
      &call->error, "a processor");
  return NULL;
}

static gboolean
invoke_in_context (gpointer data)
{
  Call *call = data;

  /* Mark this as a user callback: a synchronous shutdown from it would wait for this exchange, and deadlock. */
  DROVER_CALLBACK_SCOPE;

  if (call->suspension != NULL && (call->exchange = drover_suspension_claim (call->suspension)) != NULL)
    {
      invoke_processor (call, NULL);
      if (call->error != NULL)
        drover_exchange_take_error (call->exchange, g_steal_pointer (&call->error));
      drover_exchange_resume (call->exchange);
    }
  else if (call->done != NULL && !atomic_exchange (&call->is_claimed, TRUE))
    {
      invoke_processor (call, NULL);
      drover_future_resolve (call->done, NULL, NULL);
    }

  return G_SOURCE_REMOVE;
}

static void
call_clear (gpointer data)
{
  Call *call = data;

  g_clear_pointer (&call->suspension, drover_suspension_unref);
  g_clear_pointer (&call->done, drover_future_unref);
  g_object_unref (call->processor);
}

static void
call_unref (gpointer call)
{
  g_atomic_rc_box_release_full (call, call_clear);
}

/* Calls the processor in @context and blocks, for callers that cannot suspend @exchange. Returns the error, or NULL. A
 * forced shutdown cancels the wait unless the call has begun, so a context that is never iterated cannot block it. */
static GError *
wait_for_context (DroverProcessor *self, GMainContext *context, DroverExchange *exchange)
{
  Call *call = g_atomic_rc_box_new (Call);
  g_autoptr (GCancellable) never_cancelled = g_cancellable_new ();
  GError *error = NULL;

  *call = (Call){ g_object_ref (self), exchange, .done = drover_future_new_promise () };
  post_to_context (context, invoke_in_context, g_atomic_rc_box_acquire (call), call_unref);
  if (drover_future_wait (call->done, -1, exchange->root != NULL ? drover_exchange_get_cancellable (exchange) : NULL,
                          &error)
      || atomic_exchange (&call->is_claimed, TRUE))
    {
      drover_future_wait (call->done, -1, never_cancelled, NULL);
      g_clear_error (&error);
      error = call->error;
    }

  call_unref (call);
  return error;
}

/**
 * drover_processor_process: (skip)
 * @self: a processor
 * @exchange: the exchange
 * @error: return location for an error
 *
 * Calls the processor on the kind of thread that its #DroverPlacement requires, and blocks until it returns.
 *
 * Returns: whether it succeeded
 *
 * Since: 0.1
 */
gboolean
drover_processor_process (DroverProcessor *self, DroverExchange *exchange, GError **error)
{
  g_return_val_if_fail (DROVER_IS_PROCESSOR (self), FALSE);
  g_return_val_if_fail (exchange != NULL, FALSE);

  DroverProcessorPrivate *private = drover_processor_get_instance_private (self);
  Call call = { self, exchange };

  if (private->placement == DROVER_PLACEMENT_MAIN_CONTEXT)
    call.error = wait_for_context (self, private->context, exchange);
  else if (private->placement == DROVER_PLACEMENT_PLATFORM_THREAD)
    drover_run_blocking (invoke_processor, &call, NULL);
  else
    invoke_processor (&call, NULL);

  if (call.error == NULL)
    return TRUE;

  g_propagate_error (error, call.error);
  return FALSE;
}

DroverProgress
drover_processor_run (DroverProcessor *self, DroverExchange *exchange)
{
  DroverProcessorPrivate *private = drover_processor_get_instance_private (self);

  if (private->placement != DROVER_PLACEMENT_MAIN_CONTEXT)
    {
      drover_exchange_call_processor (exchange, self);
      return DROVER_PROGRESS_DONE;
    }

  Call *call = g_atomic_rc_box_new0 (Call);

  call->processor = g_object_ref (self);
  call->suspension = drover_exchange_suspend (exchange, -1, NULL);
  post_to_context (private->context, invoke_in_context, call, call_unref);
  return DROVER_PROGRESS_SUSPENDED;
}
