/* Sends the messages that a shutdown abandons to the endpoint of `drover.shutdown.abandoned-to`.
 *
 * The context's own pools are being cancelled at that moment, so a second engine sends them, with an executor manager
 * of its own. */

#include "abandoned-forwarder-private.h"

#include "base/log-private.h"
#include "engine-components-private.h"
#include "engine-state-private.h"
#include "lifecycle/shutdown/shutdown-control-private.h"
#include "producer-template-private.h"
#include "route/endpoint/send-processor-private.h"
#include "route/runtime/route-private.h"
#include "route/store/message-saver-private.h"

struct _DroverAbandonedForwarder
{
  DroverEngine *engine;         /* the owner; borrowed */
  DroverNode *uri;              /* NULL if nothing is forwarded */
  DroverEngine *sending_engine; /* from the context's start until its shutdown has finished, if there is a `uri` */
};

typedef struct
{
  DroverShutdown *shutdown;
  DroverAbandonedWork *work;
  DroverEngine *engine;
} PendingForward;

DroverAbandonedForwarder *
drover_abandoned_forwarder_new (DroverEngine *engine)
{
  DroverAbandonedForwarder *self = g_new0 (DroverAbandonedForwarder, 1);

  self->engine = engine;
  return self;
}

void
drover_abandoned_forwarder_dispose (DroverAbandonedForwarder *self)
{
  if (self->sending_engine != NULL)
    g_object_run_dispose (G_OBJECT (self->sending_engine));
  g_clear_object (&self->sending_engine);
}

void
drover_abandoned_forwarder_free (DroverAbandonedForwarder *self)
{
  g_clear_pointer (&self->uri, drover_node_unref);
  g_free (self);
}

/* A @uri without text turns forwarding off. */
void
drover_abandoned_forwarder_set_uri (DroverAbandonedForwarder *self, DroverNode *uri)
{
  g_clear_pointer (&self->uri, drover_node_unref);
  if (uri->text != NULL && *uri->text != '\0')
    self->uri = drover_node_ref (uri);
}

static DroverEngine *
create_sending_engine (DroverAbandonedForwarder *self, GError **errors)
{
  g_autoptr (DroverComponentTable) component_table = drover_engine_dup_component_table (self->engine);
  g_autoptr (DroverExecutorManager) manager = drover_executor_manager_new (self->engine->loader);
  g_autoptr (DroverEngine) sending_engine = drover_engine_new (manager, self->engine->loader, component_table);
  g_autoptr (DroverThreadPoolProfile) serial_profile =
      drover_thread_pool_profile_build ("routes", "max-pool-size", 1, NULL);
  g_autofree char *name = NULL;

  g_object_get (self->engine->manager, "context-name", &name, NULL);
  g_object_set (manager, "context-name", name, NULL);
  drover_executor_manager_register_profile (manager, serial_profile);

  g_autoptr (DroverRoute) target =
      drover_producer_template_compile_target (sending_engine->producer_template, self->uri, errors);

  if (target != NULL
      && !(DROVER_ENDPOINT_GET_CLASS (drover_step_get_send_endpoint (target->pipeline.first))->flags
           & DROVER_ENDPOINT_FLAGS_IN_MEMORY))
    return g_steal_pointer (&sending_engine);

  if (target != NULL)
    drover_node_fail (self->uri, errors,
                      "abandoned-to cannot be the in-memory endpoint %s, because no route runs after a shutdown; "
                      "use an external endpoint such as file:abandoned",
                      drover_endpoint_get_uri (drover_step_get_send_endpoint (target->pipeline.first)));
  g_object_run_dispose (G_OBJECT (sending_engine));
  return NULL;
}

static void
destroy_sending_engine (DroverEngine *sending_engine)
{
  drover_service_stop (DROVER_SERVICE (sending_engine), NULL);
  drover_executor_manager_abandon (sending_engine->manager);

  /* Wait for the component's own threads, so that the process does not exit while they close their connections. */
  drover_executor_manager_drain (sending_engine->manager, G_TIME_SPAN_SECOND, NULL, NULL);
  g_object_run_dispose (G_OBJECT (sending_engine));
  g_object_unref (sending_engine);
}

/* Checks that `uri`, if set, is a valid endpoint to forward to. It starts nothing. */
gboolean
drover_abandoned_forwarder_check (DroverAbandonedForwarder *self, GError **errors)
{
  DroverEngine *temporary_engine = self->uri != NULL ? create_sending_engine (self, errors) : NULL;

  if (temporary_engine != NULL)
    destroy_sending_engine (temporary_engine);
  return self->uri == NULL || temporary_engine != NULL;
}

gboolean
drover_abandoned_forwarder_start (DroverAbandonedForwarder *self, GError **error)
{
  drover_abandoned_forwarder_stop (self);
  if (self->uri == NULL)
    return TRUE;

  self->sending_engine = create_sending_engine (self, error);
  return self->sending_engine != NULL && drover_service_start (DROVER_SERVICE (self->sending_engine), error)
         && drover_engine_resize_consumer_pool (self->sending_engine, 0, error);
}

void
drover_abandoned_forwarder_stop (DroverAbandonedForwarder *self)
{
  g_clear_pointer (&self->sending_engine, destroy_sending_engine);
}

static void
on_forwarded (GObject *source, GAsyncResult *result, gpointer data)
{
  g_autofree PendingForward *forward = data;
  g_autoptr (DroverShutdown) shutdown = forward->shutdown;
  g_autoptr (DroverAbandonedWork) work = forward->work;
  g_autoptr (DroverEngine) engine = forward->engine;
  g_autoptr (GError) error = NULL;

  if (drover_future_wait_finish (result, &error))
    drover_engine_discard_abandoned (engine, shutdown, work);
  else
    drover_log_internal (DROVER_LOG_LEVEL_ERROR,
                         "Abandoned in %s, and not forwarded to drover.shutdown.abandoned-to (%s)%s: %s",
                         drover_abandoned_work_get_owner (work), error->message,
                         drover_engine_save_abandoned (engine, shutdown, work) ? ", so it goes to the store" : "",
                         drover_abandoned_work_get_description (work));
  drover_shutdown_end_operation (shutdown);
}

/* Begins to send @exchange, the payload of @work, unless its source will redeliver it, and returns whether it did.
 * @shutdown then waits for the send, for up to `drover.shutdown.await-termination`. */
gboolean
drover_abandoned_forwarder_forward (DroverAbandonedForwarder *self, DroverShutdown *shutdown, DroverAbandonedWork *work,
                                    DroverExchange *exchange)
{
  if (self->sending_engine == NULL || drover_abandoned_work_will_return (work))
    return FALSE;

  g_autoptr (DroverExchange) copy = drover_exchange_snapshot (exchange);

  drover_exchange_set_header (copy, "DroverAbandonedIn",
                              drover_value_new_text (drover_abandoned_work_get_owner (work), -1));

  g_autoptr (DroverFuture) send_future =
      drover_producer_template_send (self->sending_engine->producer_template, self->uri->text, copy, TRUE, TRUE, NULL);

  if (send_future == NULL)
    return FALSE;

  PendingForward forward = { g_object_ref (shutdown), drover_abandoned_work_ref (work), g_object_ref (self->engine) };
  GMainContext *main_context = drover_shutdown_get_main_context (shutdown);
  gint64 timeout_ms;

  g_object_get (self->engine->manager, "shutdown-await-termination", &timeout_ms, NULL);
  drover_shutdown_begin_operation (shutdown);
  g_main_context_push_thread_default (main_context);
  drover_future_wait_async (send_future, timeout_ms * 1000, NULL, on_forwarded, g_memdup2 (&forward, sizeof forward));
  g_main_context_pop_thread_default (main_context);
  return TRUE;
}
