/* The consumer of a route, which fetches messages from its source.
 *
 * A route has `concurrency` *permits*. A *consumer task* holds one: it fetches a message, runs it, and fetches the
 * next, until the source is empty or the route reaches `max_in_flight` or its byte limit. An idle route therefore
 * uses no thread, and under overload the messages stay at their source.
 *
 * A suspended exchange keeps the permit, which preserves the order of messages, unless the source is a server, whose
 * requests are unordered. An exchange that moves to another pool releases the permit early. Every state change ends in
 * drover_route_unlock (), which starts a consumer task if one could fetch, so no message waits while a permit is free.
 */

#include "consumer-private.h"

#include "base/log-private.h"
#include "consumer-bytes-private.h"
#include "route-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/engine/engine-state-private.h"
#include "unit-of-work-private.h"

#include <drover/executor/drover-thread.h>

/* A consumer task checks the time every MESSAGES_PER_TIME_CHECK messages. Once it has run for TIME_SLICE it returns,
 * and a new task goes to the back of the pool's queue, so that a busy route cannot starve the others. */
constexpr guint MESSAGES_PER_TIME_CHECK = 256;
constexpr GTimeSpan TIME_SLICE = G_TIME_SPAN_MILLISECOND;

static void run_consumer_task (gpointer data);
static void discard_consumer_task (gpointer data);

static gboolean
is_idle_locked (DroverRoute *self)
{
  return self->consumer.permits_in_use == 0 && self->inflight.roots.length == 0
         && self->inflight.unacknowledged_count == 0 && self->inflight.call_count == 0;
}

static gboolean
can_fetch (DroverRoute *self)
{
  return drover_route_get_consumer_state (self) != DROVER_INTAKE_CLOSED && drover_route_has_capacity (self);
}

static void
on_timer (gpointer data)
{
  drover_route_wake (data);
}

static void
replace_timer (DroverRoute *self, DroverFuture *timer)
{
  if (self->consumer.timer != NULL)
    {
      drover_future_cancel (self->consumer.timer);
      drover_future_unref (self->consumer.timer);
    }
  self->consumer.timer = timer;
}

static void
schedule_timer_locked (DroverRoute *self, gint64 delay, GError **error)
{
  DroverFuture *timer = drover_scheduled_executor_schedule (drover_engine_get_pool (self->engine), delay, on_timer,
                                                            g_object_ref (self), g_object_unref, error);

  replace_timer (self, timer);
}

static gboolean
enqueue_consumer_task (DroverRoute *self, GError **error)
{
  DroverExecutor *pool = DROVER_EXECUTOR (drover_engine_get_pool (self->engine));

  if (drover_executor_enqueue (pool, run_consumer_task, g_object_ref (self), discard_consumer_task, error))
    return TRUE;

  /* The pool has no thread and cannot start one. Retry from a timer, which stays pending until the pool can. */
  schedule_timer_locked (self, 0, NULL);
  g_object_unref (self);
  return FALSE;
}

/* Unlocks the route and acts on its new state: starts a consumer task, resolves `capacity_future` or emits "drained".
 * The caller must hold a reference to @self. */
void
drover_route_unlock (DroverRoute *self)
{
  DroverFuture *capacity_future = NULL;
  GError *error = NULL;

  if (self->consumer.may_have_messages && self->consumer.permits_in_use < self->consumer_settings.concurrency
      && can_fetch (self))
    self->consumer.permits_in_use += enqueue_consumer_task (self, &error);

  if (G_UNLIKELY (self->consumer.capacity_future != NULL)
      && (drover_route_has_capacity (self) || drover_route_get_consumer_state (self) != DROVER_INTAKE_OPEN))
    capacity_future = g_steal_pointer (&self->consumer.capacity_future);

  gboolean has_drained = G_UNLIKELY (self->consumer.notifies_when_idle) && is_idle_locked (self);

  g_mutex_unlock (&self->lock);

  if (G_UNLIKELY (error != NULL))
    {
      drover_log_internal (DROVER_LOG_LEVEL_ERROR, "Route %s cannot start a consumer task: %s", self->id,
                           error->message);
      g_error_free (error);
    }

  if (capacity_future != NULL)
    {
      drover_promise_resolve_or_reject (capacity_future, NULL);
      drover_future_unref (capacity_future);
    }

  if (has_drained)
    drover_shutdown_aware_notify_drained (DROVER_SHUTDOWN_AWARE (self));
}

static void
return_permit (DroverRoute *self)
{
  drover_route_lock (self);
  self->consumer.permits_in_use--;
  drover_route_unlock (self);
}

/* Called instead of run_consumer_task () if the pool discards the task. */
static void
discard_consumer_task (gpointer data)
{
  g_autoptr (DroverRoute) self = data;

  drover_route_lock (self);
  self->consumer.may_have_messages = FALSE;
  self->consumer.permits_in_use--;
  drover_route_unlock (self);
}

/* Lets the consumer that fetched @root fetch its next message, unless it is synchronous and @root has not ended. */
void
drover_route_release_permit (DroverExchange *root)
{
  if (root->root_state.owner->consumer_settings.is_synchronous && !load_relaxed (&root->root_state.has_ended))
    return;

  if (load_relaxed (&root->root_state.permit) != DROVER_PERMIT_RELEASED
      && atomic_exchange_explicit (&root->root_state.permit, DROVER_PERMIT_RELEASED, memory_order_acq_rel)
             == DROVER_PERMIT_HELD_BY_EXCHANGE)
    return_permit (root->root_state.owner);
}

static void
send_reply (DroverExchange *root, const GError *error)
{
  DroverEndpoint *source = root->root_state.owner->source;

  DROVER_ENDPOINT_GET_CLASS (source)->reply (source, root->completion.data,
                                             error != drover_get_abandoned_error () ? root : NULL, error);
}

/* A cheap test for whether to measure @exchange at its admission. Otherwise it is measured only if it waits. */
static gboolean
has_large_body (DroverExchange *exchange)
{
  DroverValue *body = exchange->message.body;

  return body != NULL && (body->length >= DROVER_CHARGE_UNIT || body->type == DROVER_VALUE_TYPE_FILE);
}

/* Admits and runs the fetched @exchange. Returns whether the consumer task still holds its permit. */
static gboolean
run_fetched_exchange (DroverRoute *self, DroverExchange *exchange, gpointer ack_handle)
{
  DroverRunQueue run_queue = { NULL };
  DroverPermitState held_by_task = DROVER_PERMIT_HELD_BY_TASK;

  /* One reference for the run, and one for this task. A count of 1 means that no other thread can access it. */
  if (load_acquire (&exchange->ref_count) == 1)
    store_relaxed (&exchange->ref_count, 2);
  else
    drover_exchange_ref (exchange);

  store_relaxed (&exchange->root_state.permit,
                 self->consumer_settings.is_server && !self->consumer_settings.is_synchronous ? DROVER_PERMIT_RELEASED
                                                                                              : held_by_task);
  exchange->root_state.consumer_queue = &run_queue;
  exchange->expects_reply |= self->consumer_settings.expects_reply;
  if (ack_handle != NULL && DROVER_ENDPOINT_GET_CLASS (self->source)->reply != NULL)
    drover_exchange_set_routed_callback (
        exchange, send_reply, self->consumer_settings.is_server ? g_steal_pointer (&ack_handle) : ack_handle, NULL);

  drover_route_lock (self);
  drover_route_admit_locked (self, exchange, ack_handle, NULL);
  if (G_UNLIKELY (has_large_body (exchange)))
    drover_exchange_charge_bytes (exchange);

  g_autoptr (DroverShutdown) forced_shutdown =
      self->abandonment.shutdown != NULL ? g_object_ref (self->abandonment.shutdown) : NULL;

  drover_route_unlock (self);

  /* A shutdown was forced during the fetch. */
  if (forced_shutdown != NULL)
    drover_route_abandon_all (self, forced_shutdown);

  drover_exchange_run_with_queue (exchange, &run_queue);

  gboolean has_permit = load_acquire (&exchange->root_state.permit) != held_by_task
                        || !atomic_compare_exchange_strong_explicit (&exchange->root_state.permit, &held_by_task,
                                                                     DROVER_PERMIT_HELD_BY_EXCHANGE,
                                                                     memory_order_acq_rel, memory_order_acquire);

  /* The exchange has borrowed this task's reference to the route. It needs its own only if it outlives this call. */
  if (load_acquire (&exchange->ref_count) == 1 && exchange->completion.unit_of_work == NULL)
    exchange->root_state.owner = NULL;
  else
    g_object_ref (self);
  drover_exchange_unref (exchange);
  return has_permit;
}

static void
run_consumer_task (gpointer data)
{
  g_autoptr (DroverRoute) self = data;
  gint64 deadline = get_coarse_time () + TIME_SLICE;
  gboolean has_permit = TRUE;

  drover_thread_set_label (self->label);
  for (guint count = 1;
       has_permit && can_fetch (self) && (count % MESSAGES_PER_TIME_CHECK != 0 || get_coarse_time () < deadline);
       count++)
    {
      guint wake_count = load_acquire (&self->consumer.wake_count);
      gpointer ack_handle = NULL;
      DroverExchange *exchange = drover_endpoint_fetch (self->source, &ack_handle);

      if (exchange != NULL)
        {
          has_permit = run_fetched_exchange (self, exchange, ack_handle);
          continue;
        }

      drover_route_lock (self);
      if (load_relaxed (&self->consumer.wake_count) == wake_count)
        {
          has_permit = FALSE;
          self->consumer.may_have_messages = FALSE;
          self->consumer.permits_in_use--;
        }
      drover_route_unlock (self);
    }

  drover_thread_set_label (NULL);
  if (has_permit)
    return_permit (self);
}

static void
wake_locked (DroverRoute *self)
{
  self->consumer.may_have_messages =
      self->source != NULL
      && (DROVER_ENDPOINT_GET_CLASS (self->source)->fetch != NULL || load_relaxed (&self->is_restoring));
  store_release (&self->consumer.wake_count, load_relaxed (&self->consumer.wake_count) + 1);
}

void
drover_route_wake (DroverRoute *self)
{
  if (G_UNLIKELY (self->polled.wake != NULL))
    {
      self->polled.wake (self);
      return;
    }

  drover_route_lock (self);
  wake_locked (self);
  drover_route_unlock (self);
}

/* Like drover_route_wake (), but fetches and runs one message on the calling thread if the route is non-blocking, has
 * no backlog and has a free permit. */
void
drover_route_wake_inline (DroverRoute *self)
{
  drover_route_lock (self);
  if (!self->pipeline.is_non_blocking || self->consumer.may_have_messages
      || self->consumer.permits_in_use >= self->consumer_settings.concurrency || !can_fetch (self))
    {
      wake_locked (self);
      drover_route_unlock (self);
      return;
    }

  self->consumer.permits_in_use++;
  g_mutex_unlock (&self->lock);

  const char *label = drover_thread_get_label ();
  gpointer ack_handle = NULL;
  DroverExchange *exchange = drover_endpoint_fetch (self->source, &ack_handle);

  drover_thread_set_label (self->label);

  gboolean has_permit = exchange == NULL || run_fetched_exchange (self, exchange, ack_handle);

  drover_thread_set_label (label);
  if (has_permit)
    return_permit (self);
}

void
drover_route_wake_at (DroverRoute *self, gint64 time)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autoptr (GError) error = NULL;

  if (drover_route_get_consumer_state (self) != DROVER_INTAKE_OPEN)
    return;

  schedule_timer_locked (self, time - g_get_monotonic_time (), &error);
  if (error != NULL)
    drover_log_internal (DROVER_LOG_LEVEL_ERROR, "Route %s cannot schedule its consumer timer: %s", self->id,
                         error->message);
}

/* Called in the context's main context. */
void
drover_route_set_consumer_state (DroverRoute *self, DroverIntake state)
{
  DroverEndpointClass *source_class = self->source != NULL ? DROVER_ENDPOINT_GET_CLASS (self->source) : NULL;
  void (*notify_source) (DroverEndpoint *, DroverIntake) = source_class != NULL ? source_class->set_intake : NULL;

  /* Notify the endpoint before closing and after opening, so that the route accepts whatever it delivers. */
  if (notify_source != NULL && state != DROVER_INTAKE_OPEN)
    notify_source (self->source, state);

  drover_route_lock (self);
  atomic_store (&self->consumer.state, state);
  replace_timer (self, NULL);
  if (state == DROVER_INTAKE_OPEN)
    self->consumer.notifies_when_idle = FALSE;
  g_mutex_unlock (&self->lock);

  if (notify_source != NULL && state == DROVER_INTAKE_OPEN)
    notify_source (self->source, state);

  /* An in-memory queue wakes the route when a message arrives, so an empty one needs no consumer task. */
  gboolean is_empty = source_class != NULL && source_class->flags & DROVER_ENDPOINT_FLAGS_IN_MEMORY
                      && source_class->get_pending != NULL && source_class->get_pending (self->source) == 0;

  drover_route_lock (self);
  if (!is_empty)
    wake_locked (self);
  drover_route_unlock (self);
}

/* Returns a future that is resolved when the route has capacity again, or its consumer is no longer open. */
DroverFuture *
drover_route_dup_capacity_future_locked (DroverRoute *self)
{
  if (self->consumer.capacity_future == NULL)
    self->consumer.capacity_future = drover_future_new_promise ();

  return drover_future_ref (self->consumer.capacity_future);
}

/* Returns how many messages the source has buffered that the consumer will still fetch. */
guint
drover_route_count_source_pending (DroverRoute *self)
{
  DroverEndpointClass *source_class = self->source != NULL ? DROVER_ENDPOINT_GET_CLASS (self->source) : NULL;

  if (source_class == NULL || source_class->get_pending == NULL
      || atomic_load (&self->consumer.state) == DROVER_INTAKE_CLOSED)
    return 0;

  return source_class->get_pending (self->source);
}

/*
 * Returns whether the route has no work. If it has, it emits "drained" when that has ended. A message can move between
 * routes while a shutdown checks one after the other, but it counts in its source's route throughout.
 */
gboolean
drover_route_check_idle (DroverRoute *self)
{
  /* Set the flag before counting: otherwise the counted work could end in between, with no notification. */
  g_mutex_lock (&self->lock);
  self->consumer.notifies_when_idle = TRUE;
  g_mutex_unlock (&self->lock);

  guint source_pending = drover_route_count_source_pending (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->consumer.notifies_when_idle = source_pending > 0 || !is_idle_locked (self);
  return !self->consumer.notifies_when_idle;
}
