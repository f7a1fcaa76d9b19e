/* Sends from application code. One route without a source admits and tracks every such exchange. For each URI there is
 * a cached *target*: a route that only owns the step that sends there. */

#include "producer-template-private.h"

#include "engine-state-private.h"
#include "executor/thread/wait-private.h"
#include "route/endpoint/send-processor-private.h"
#include "route/runtime/consumer-bytes-private.h"
#include "route/runtime/route-private.h"
#include "route/runtime/unit-of-work-private.h"

#define ROUTE_ID "(sends)"

constexpr guint MAX_CACHED_TARGETS = 1000;

struct _DroverProducerTemplate
{
  DroverEngine *engine;      /* the owner; borrowed */
  DroverRoute *route;        /* NULL once disposed */
  gboolean accepts_internal; /* the route's lock: from start to stop, and so also while a shutdown drains */
  GHashTable *targets;       /* the engine's lock: URI → target */
};

typedef struct
{
  DroverRoute *target;
  DroverExchange *original;    /* the caller's exchange, which receives the result */
  DroverFuture *routed_future; /* NULL if the caller waits for the acknowledgement instead */
} PendingSend;

DroverProducerTemplate *
drover_producer_template_new (DroverEngine *engine)
{
  DroverProducerTemplate *self = g_new0 (DroverProducerTemplate, 1);

  self->engine = engine;
  self->route = drover_route_new (engine, ROUTE_ID);
  self->route->label = "send";
  self->targets = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_object_unref);
  return self;
}

/* Drops the references to routes, which refer to the engine in turn. Call it with the engine's lock held. */
void
drover_producer_template_dispose (DroverProducerTemplate *self)
{
  g_clear_object (&self->route);
  g_hash_table_remove_all (self->targets);
}

void
drover_producer_template_free (DroverProducerTemplate *self)
{
  g_hash_table_unref (self->targets);
  g_free (self);
}

static void
set_accepts_internal (DroverProducerTemplate *self, gboolean accepts_internal)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->route->lock);

  self->accepts_internal = accepts_internal;
}

gboolean
drover_producer_template_start (DroverProducerTemplate *self, GError **error)
{
  self->route->consumer_settings.max_in_flight = drover_engine_get_max_in_flight (self->engine);
  drover_route_set_byte_limit (self->route, drover_engine_get_max_in_flight_bytes (self->engine));
  if (!drover_service_start (DROVER_SERVICE (self->route), error))
    return FALSE;

  set_accepts_internal (self, TRUE);
  return TRUE;
}

gboolean
drover_producer_template_stop (DroverProducerTemplate *self, GError **error)
{
  gboolean stopped = drover_service_stop (DROVER_SERVICE (self->route), error);

  set_accepts_internal (self, FALSE);
  return stopped;
}

/* Returns the route that tracks the sends, or NULL once the engine is disposed. */
DroverRoute *
drover_producer_template_get_route (DroverProducerTemplate *self)
{
  return self->route;
}

static DroverRoute *
dup_cached_target (DroverProducerTemplate *self, const char *uri)
{
  DROVER_ENGINE_LOCK (self->engine);
  DroverRoute *target = g_hash_table_lookup (self->targets, uri);

  return target != NULL ? g_object_ref (target) : NULL;
}

/* Returns a new target for @uri, which it also caches; or NULL. */
DroverRoute *
drover_producer_template_compile_target (DroverProducerTemplate *self, DroverNode *uri, GError **errors)
{
  DROVER_ENGINE_LOCK (self->engine);
  g_autoptr (DroverRoute) target = drover_route_new (self->engine, ROUTE_ID);

  target->pipeline.first = drover_send_step_new (target, uri);
  if (!drover_step_compile (target->pipeline.first, errors))
    return NULL;

  if (g_hash_table_size (self->targets) >= MAX_CACHED_TARGETS)
    g_hash_table_remove_all (self->targets);
  g_hash_table_insert (self->targets, g_strdup (uri->text), g_object_ref (target));
  return g_steal_pointer (&target);
}

static void
on_routed (DroverExchange *exchange, const GError *error)
{
  PendingSend *send = exchange->completion.data;

  /* Do not read an abandoned exchange: a step may still be changing it. */
  if (error != drover_get_abandoned_error ())
    {
      drover_exchange_clear_failure (send->original);
      drover_exchange_adopt_result (send->original, exchange);
    }

  if (send->routed_future != NULL)
    drover_promise_resolve_or_reject (send->routed_future, error);
}

static void
pending_send_free (gpointer data)
{
  PendingSend *send = data;

  g_object_unref (send->target);
  drover_exchange_unref (send->original);
  g_clear_pointer (&send->routed_future, drover_future_unref);
  g_free (send);
}

/* It may return TRUE before @capacity_future is resolved, so the caller checks again. */
static gboolean
wait_for_capacity (DroverFuture *capacity_future, GError **error)
{
  g_autoptr (GError) wait_error = NULL;
  gint64 deadline = -1;

  if (!drover_check_interrupt (&deadline, error))
    return FALSE;

  gint64 timeout = deadline < 0 ? -1 : MAX (deadline - g_get_monotonic_time (), 0);

  if (drover_future_wait (capacity_future, timeout, NULL, &wait_error)
      || g_error_matches (wait_error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    return TRUE;

  g_propagate_error (error, g_steal_pointer (&wait_error));
  return FALSE;
}

/* Returns TRUE with the route's lock held, or FALSE without it. */
static gboolean
wait_for_admission (DroverProducerTemplate *self, gboolean is_internal, GError **error)
{
  DroverRoute *route = self->route;

  for (;;)
    {
      g_mutex_lock (&route->lock);
      if (is_internal ? !self->accepts_internal || route->abandonment.shutdown != NULL
                      : drover_route_get_consumer_state (route) != DROVER_INTAKE_OPEN)
        {
          g_mutex_unlock (&route->lock);
          g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                               "the context accepts no messages: it is stopping, or has not started");
          return FALSE;
        }

      /* An internal send never waits: its own source limits it, and the sends in flight may be waiting for it. */
      if (is_internal || drover_route_has_capacity (route))
        return TRUE;

      g_autoptr (DroverFuture) capacity_future = drover_route_dup_capacity_future_locked (route);

      g_mutex_unlock (&route->lock);
      if (!wait_for_capacity (capacity_future, error))
        return FALSE;
    }
}

/* Implements drover_context_send (). A send @is_internal if it is part of work that is already in flight. */
DroverFuture *
drover_producer_template_send (DroverProducerTemplate *self, const char *uri, DroverExchange *exchange,
                               gboolean is_internal, gboolean awaits_acknowledgement, GError **error)
{
  g_autoptr (DroverRoute) target = dup_cached_target (self, uri);

  if (target == NULL)
    {
      g_autoptr (DroverNode) location = drover_node_new_place ("send");
      g_autoptr (DroverNode) node = drover_node_new_at (location, DROVER_NODE_KIND_TEXT, uri);

      target = drover_producer_template_compile_target (self, node, error);
    }

  if (target == NULL || !wait_for_admission (self, is_internal, error))
    return NULL;

  DroverFuture *promise = drover_future_new_promise ();
  DroverExchange *copy = drover_exchange_copy (exchange);
  PendingSend *send = g_new (PendingSend, 1);

  *send = (PendingSend){ g_steal_pointer (&target), drover_exchange_ref (exchange),
                         awaits_acknowledgement ? NULL : drover_future_ref (promise) };
  drover_exchange_set_number (copy, drover_exchange_get_number (exchange));
  copy->root_state.stored_id = exchange->root_state.stored_id;
  copy->root_state.first_step = send->target->pipeline.first;
  drover_exchange_set_routed_callback (copy, on_routed, send, pending_send_free);
  drover_route_admit_locked (g_object_ref (self->route), copy, NULL,
                             awaits_acknowledgement ? drover_future_ref (promise) : NULL);
  drover_exchange_set_next_step (copy, send->target->pipeline.first);
  drover_exchange_charge_bytes (copy);
  drover_route_unlock (self->route);

  /* The consumer pool is created on first use, so that a program without routes has none. */
  if (drover_engine_resize_consumer_pool (self->engine, 0, drover_exchange_get_error_location (copy)))
    drover_exchange_resume (copy);
  else
    drover_exchange_run (copy);

  return promise;
}
