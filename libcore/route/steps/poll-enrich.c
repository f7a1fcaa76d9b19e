/* pollEnrich and poll: the steps that fetch one message from an endpoint in the middle of a route.
 *
 * Each polled endpoint is the source of a route with no steps and a max-in-flight of 0, which therefore never fetches.
 * Its wake-ups go to the exchanges that wait in this step, and they fetch. The endpoint is started only while an
 * exchange is in this step, so a shutdown never waits for messages that nothing will fetch. One exchange at a time, the
 * *fetcher*, calls the endpoint, with no lock held.
 *
 * A broker's consumer, which is an endpoint with `reply` and `stop`, also stays started until its messages are
 * acknowledged: after leaving its consumer group it could not commit, and the next poll would get the same record. */

#include "aggregation-strategy-private.h"
#include "route/endpoint/dynamic-endpoint-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/endpoint/send-processor-private.h"
#include "route/engine/engine-routes-private.h"
#include "route/runtime/queued-message-private.h"
#include "route/runtime/route-private.h"
#include "route/runtime/suspension-private.h"
#include "route/runtime/unit-of-work-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverStep step;
  DroverDynamicEndpoint dynamic_endpoint;
  DroverSendOptions send_options;
  gint64 timeout;
  DroverNode *uri;
  DroverNode *parameters;
  DroverNode *strategy_name;
  DroverAggregationStrategy *strategy;
} PollEnrich;

/* The state of a polled endpoint (Camel: PollingConsumer), in its route's `polled.data`. */
typedef struct
{
  GMutex lock;
  guint user_count;       /* lock: the exchanges in the step, plus a broker's unacknowledged messages */
  gboolean has_fetcher;   /* lock */
  guint wake_sequence;    /* lock: incremented by wake_waiter (), so that no wake-up during a fetch is lost */
  GQueue message_waiters; /* lock: the suspensions of exchanges that found no message */
  GQueue fetcher_waiters; /* lock: the suspensions of exchanges that found another fetcher */
  gboolean is_started;    /* written only by the fetcher */
} PollingConsumer;

/* The frame data of one exchange in the step. */
typedef struct
{
  DroverRoute *route;
  gint64 deadline; /* 0 until the first attempt that gets no message */
} PollState;

static void
free_polling_consumer (gpointer data)
{
  g_mutex_clear (&((PollingConsumer *) data)->lock);
  g_free (data);
}

/* Resumes the first exchange in `message_waiters` that is still suspended, to poll again. Each exchange that leaves the
 * step calls this too, so no message stays unfetched while an exchange waits. */
static void
wake_waiter (DroverRoute *route)
{
  PollingConsumer *self = route->polled.data;
  DroverExchange *exchange = NULL;
  GQueue ended = G_QUEUE_INIT;

  g_mutex_lock (&self->lock);
  self->wake_sequence++;
  while (exchange == NULL && self->message_waiters.length > 0)
    {
      g_queue_push_tail_link (&ended, g_queue_pop_head_link (&self->message_waiters));
      exchange = drover_suspension_claim (g_queue_peek_tail (&ended));
    }
  g_mutex_unlock (&self->lock);

  g_queue_clear_full (&ended, (GDestroyNotify) drover_suspension_unref);
  if (exchange != NULL)
    drover_exchange_resume (exchange);
}

static void
end_fetch (PollingConsumer *self)
{
  g_mutex_lock (&self->lock);

  GQueue fetcher_waiters = self->fetcher_waiters;

  g_queue_init (&self->fetcher_waiters);
  self->has_fetcher = FALSE;
  g_mutex_unlock (&self->lock);

  g_queue_clear_full (&fetcher_waiters, drover_suspension_end_and_unref);
}

/* Returns the name of an in-memory queue, or NULL for any other endpoint. Such a queue allows one consumer: steps that
 * poll it share one route, and no other route may consume it. */
static const char *
get_queue_name (DroverRoute *route)
{
  return DROVER_ENDPOINT_GET_CLASS (route->source)->flags & DROVER_ENDPOINT_FLAGS_IN_MEMORY
             ? drover_endpoint_get_exclusive_name (route->source)
             : NULL;
}

static gboolean
check_no_other_consumer (DroverRoute *route, GError **error)
{
  const char *name = get_queue_name (route);
  g_autofree char *consumer_id = name != NULL ? drover_engine_dup_exclusive_consumer_id (route->engine, name) : NULL;

  if (consumer_id != NULL)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "%s cannot be polled: route \"%s\" already consumes it",
                 name, consumer_id);
  return consumer_id == NULL;
}

static void remove_user (DroverRoute *route);

static GObject *
create_route (DroverStep *step, DroverNode *uri, DroverNode *parameters, GError **error)
{
  g_autoptr (DroverRoute) route = drover_route_new (step->route->engine, step->route->id);
  g_autoptr (DroverNode) zero_delay = drover_node_new_at (uri, DROVER_NODE_KIND_TEXT, "0");
  PollingConsumer *consumer = route->polled.data = g_new0 (PollingConsumer, 1);

  g_mutex_init (&consumer->lock);
  g_object_set_data_full (G_OBJECT (route), "polling-consumer", consumer, free_polling_consumer);
  route->polled.wake = wake_waiter;
  route->source = drover_endpoint_new (route, uri, parameters, TRUE, error);
  route->consumer_settings.max_in_flight = 0;
  if (route->source == NULL)
    return NULL;

  if (DROVER_ENDPOINT_GET_CLASS (route->source)->fetch == NULL)
    {
      drover_node_fail (uri, error, "%s cannot be polled: its component does not support fetching messages",
                        route->label);
      return NULL;
    }

  if (route->consumer_settings.is_server)
    {
      drover_node_fail (uri, error, "%s cannot be polled: a server endpoint can only be the source of a route",
                        route->label);
      return NULL;
    }

  if (DROVER_ENDPOINT_GET_CLASS (route->source)->reply != NULL
      && DROVER_ENDPOINT_GET_CLASS (route->source)->stop != NULL)
    route->polled.on_acknowledged = remove_user;
  if (drover_options_find (DROVER_ENDPOINT_GET_CLASS (route->source)->options, "initialDelay") != NULL)
    drover_endpoint_set_option (route->source, route->label, "initialDelay", zero_delay, zero_delay, NULL);

  const char *name = get_queue_name (route);

  return g_object_ref (
      G_OBJECT (name != NULL ? drover_engine_intern_polled_route_locked (route->engine, name, route) : route));
}

static void
add_user (PollingConsumer *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->user_count++;
}

static DroverExchange *
fetch_message (DroverRoute *route, gpointer *ack_handle, GError **error)
{
  PollingConsumer *self = route->polled.data;

  if (!self->is_started && check_no_other_consumer (route, error))
    {
      self->is_started = drover_ensure_error (DROVER_ENDPOINT_GET_CLASS (route->source)->start (route->source, error),
                                              error, route->label);
      if (self->is_started)
        drover_route_set_consumer_state (route, DROVER_INTAKE_OPEN);
    }

  DroverExchange *polled = self->is_started ? drover_endpoint_fetch (route->source, ack_handle) : NULL;

  if (*ack_handle != NULL && route->polled.on_acknowledged != NULL)
    add_user (self);

  /* A polled message is not routed itself, so report the end of its routing immediately. */
  if (*ack_handle != NULL && DROVER_ENDPOINT_GET_CLASS (route->source)->reply != NULL)
    DROVER_ENDPOINT_GET_CLASS (route->source)->reply (route->source, *ack_handle, NULL, NULL);

  return polled;
}

/* Decrements `user_count`. The last user closes the endpoint, and acts as the fetcher while it does. */
static void
remove_user (DroverRoute *route)
{
  PollingConsumer *self = route->polled.data;

  g_mutex_lock (&self->lock);

  gboolean should_close = --self->user_count == 0 && !self->has_fetcher && self->is_started;

  self->has_fetcher |= should_close;
  g_mutex_unlock (&self->lock);

  if (should_close)
    {
      drover_route_close_source (route);
      self->is_started = FALSE;
      end_fetch (self);
    }

  wake_waiter (route);
}

/* Completes the polled message in @data with the outcome of @exchange, which polled it. */
static void
complete_polled_message (DroverExchange *exchange, gpointer data, DroverRunQueue *run_queue)
{
  g_autoptr (DroverExchange) polled = drover_queued_message_to_exchange (data);
  g_autoptr (DroverShutdown) forced_shutdown =
      drover_exchange_has_shutdown_failure (exchange)
          ? drover_engine_dup_forced_shutdown (exchange->execution.route->engine)
          : NULL;

  if (forced_shutdown != NULL)
    {
      drover_exchange_abandon_queued (g_steal_pointer (&polled), exchange->execution.route->id, NULL, forced_shutdown);
      return;
    }

  drover_exchange_reply (polled);
  drover_unit_of_work_release (drover_exchange_steal_unit_of_work (polled), exchange->outcome.error);
}

static void
merge_polled_message (PollEnrich *self, DroverExchange *exchange, DroverExchange *polled)
{
  g_autoptr (DroverExchange) resource = polled != NULL ? drover_exchange_ref (polled) : drover_exchange_new ();
  g_autoptr (DroverExchange) result = NULL;

  if (self->send_options.variable_to_receive != NULL)
    drover_exchange_set_variable (exchange, self->send_options.variable_to_receive,
                                  drover_value_ref (resource->message.body));
  else if (self->strategy_name == NULL)
    {
      drover_exchange_set_body (exchange, drover_value_ref (resource->message.body));
      for (guint i = 0; resource->message.headers != NULL && resource->message.headers != exchange->message.headers
                        && i < resource->message.headers->length;
           i++)
        drover_exchange_put_header (exchange, resource->message.headers->entries[i].name,
                                    drover_value_ref (resource->message.headers->entries[i].value));
    }
  else
    {
      DroverAggregation aggregation = { drover_exchange_copy (exchange) };
      g_autoptr (DroverExchange) copy = drover_exchange_copy (resource);

      drover_aggregation_add (&aggregation, self->strategy, copy);
      result = drover_aggregation_finish (&aggregation, self->strategy);
      drover_exchange_adopt_result (exchange, result);
    }
}

/* Suspends @exchange for up to @timeout, or retries at once if the consumer's counter no longer equals
 * @wake_sequence. */
static DroverProgress
wait_for_message (DroverExchange *exchange, PollState *state, gint64 timeout, guint wake_sequence)
{
  g_autoptr (DroverRoute) route = g_object_ref (state->route);
  PollingConsumer *self = route->polled.data;

  drover_exchange_repeat_frame (exchange, NULL);

  DroverSuspension *suspension = drover_exchange_suspend (exchange, timeout, NULL);

  g_mutex_lock (&self->lock);
  if (self->wake_sequence == wake_sequence && !drover_suspension_has_ended (suspension))
    g_queue_push_tail (&self->message_waiters, g_steal_pointer (&suspension));
  g_mutex_unlock (&self->lock);

  g_clear_pointer (&suspension, drover_suspension_end_and_unref);
  return DROVER_PROGRESS_SUSPENDED;
}

static DroverProgress
wait_for_fetcher (DroverExchange *exchange, DroverRoute *route)
{
  g_autoptr (DroverRoute) route_ref = g_object_ref (route);
  PollingConsumer *self = route->polled.data;

  drover_exchange_repeat_frame (exchange, NULL);

  DroverSuspension *suspension = drover_exchange_suspend (exchange, -1, NULL);

  g_mutex_lock (&self->lock);
  if (self->has_fetcher)
    g_queue_push_tail (&self->fetcher_waiters, g_steal_pointer (&suspension));
  g_mutex_unlock (&self->lock);

  g_clear_pointer (&suspension, drover_suspension_end_and_unref);
  return DROVER_PROGRESS_SUSPENDED;
}

static gint64
get_remaining_time (PollEnrich *self, PollState *state)
{
  gint64 now = g_get_monotonic_time ();

  if (state->deadline == 0)
    state->deadline = self->timeout < 0 ? G_MAXINT64 : now + self->timeout;
  return state->deadline - now;
}

static DroverProgress
poll_endpoint (DroverExchange *exchange, DroverStepFrame *frame)
{
  PollState *state = frame->data;
  PollingConsumer *self = state->route->polled.data;
  g_autoptr (DroverExchange) polled = NULL;
  gpointer ack_handle = NULL;

  g_mutex_lock (&self->lock);

  gboolean is_fetcher = !self->has_fetcher && exchange->outcome.error == NULL;
  guint wake_sequence = self->wake_sequence;

  self->has_fetcher |= is_fetcher;
  g_mutex_unlock (&self->lock);

  if (is_fetcher)
    {
      polled = fetch_message (state->route, &ack_handle, drover_exchange_get_error_location (exchange));
      end_fetch (self);
    }

  gint64 remaining = polled == NULL ? get_remaining_time ((PollEnrich *) frame->caller, state) : 0;

  if (!is_fetcher && exchange->outcome.error == NULL)
    return wait_for_fetcher (exchange, state->route);
  if (exchange->outcome.error == NULL && remaining > 0)
    return wait_for_message (exchange, state, state->deadline == G_MAXINT64 ? -1 : remaining, wake_sequence);

  if (exchange->outcome.error == NULL)
    merge_polled_message ((PollEnrich *) frame->caller, exchange, polled);
  if (ack_handle != NULL)
    drover_unit_of_work_adopt_ack_handle (exchange->completion.unit_of_work, state->route, ack_handle);
  if (polled != NULL && polled->completion.unit_of_work != NULL)
    drover_exchange_add_completion (exchange, complete_polled_message,
                                    drover_queued_message_from_exchange (g_steal_pointer (&polled)));

  remove_user (state->route);
  g_object_unref (state->route);
  g_free (state);
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  PollEnrich *self = (PollEnrich *) step;
  g_autoptr (DroverRoute) route = drover_dynamic_endpoint_resolve_first (&self->dynamic_endpoint, exchange);
  DroverStepFrame *frame = route != NULL ? drover_exchange_push_frame (exchange, poll_endpoint, NULL) : NULL;

  if (frame == NULL)
    return DROVER_PROGRESS_DONE;

  PollState *state = frame->data = g_new (PollState, 1);

  *state = (PollState){ g_steal_pointer (&route) };
  add_user (state->route->polled.data);
  return DROVER_PROGRESS_DONE;
}

static gboolean
compile (DroverStep *step, GError **errors)
{
  PollEnrich *self = (PollEnrich *) step;
  GError *error = NULL;

  if (self->uri != NULL
      && (step->expression = drover_expression_new_simple (self->uri->text != NULL ? self->uri->text : "", &error))
             == NULL)
    return drover_node_add_error (self->uri, errors, error);

  self->dynamic_endpoint.create = create_route;
  return drover_dynamic_endpoint_compile (&self->dynamic_endpoint, step, self->parameters, errors);
}

static gboolean
check (DroverStep *step, GError **errors)
{
  PollEnrich *self = (PollEnrich *) step;

  return self->strategy_name == NULL
         || drover_aggregation_strategy_resolve (step->route->engine, self->strategy_name, NULL, &self->strategy,
                                                 errors);
}

static void
clear (DroverStep *step)
{
  drover_dynamic_endpoint_clear (&((PollEnrich *) step)->dynamic_endpoint);
  g_clear_object (&((PollEnrich *) step)->strategy);
}

static const DroverOption options[] = {
  DROVER_OPTION ("timeout", DURATION, PollEnrich, timeout, "-1", "How long to wait for a message; -1 for no limit"),
  DROVER_STRATEGY_OPTIONS (PollEnrich, strategy_name,
                           "The strategy that merges the polled message; by default that replaces the message"),
  DROVER_VARIABLE_RECEIVE_OPTION (PollEnrich),
  DROVER_DYNAMIC_ENDPOINT_OPTIONS (PollEnrich),
  DROVER_OPTIONS_ONLY ("aggregateOnException", "false"),
  { NULL },
};

const DroverStepClass drover_poll_enrich_step = {
  "pollEnrich",
  "Polls one message from an endpoint, and merges it into the current message",
  options,
  sizeof (PollEnrich),
  DROVER_STEP_EXPRESSION,
  .compile = compile,
  .check = check,
  .run = run,
  .clear = clear,
};

static const DroverOption poll_options[] = {
  DROVER_OPTION ("uri", NODE, PollEnrich, uri, NULL, "The endpoint, which may contain ${…}", .required = TRUE),
  DROVER_OPTION ("parameters", NODE, PollEnrich, parameters, NULL, "The endpoint's options, as a map"),
  DROVER_OPTION ("timeout", DURATION, PollEnrich, timeout, "20s", "How long to wait for a message; -1 for no limit"),
  DROVER_VARIABLE_RECEIVE_OPTION (PollEnrich),
  DROVER_DYNAMIC_ENDPOINT_OPTIONS (PollEnrich),
  { NULL },
};

const DroverStepClass drover_poll_step = {
  "poll",
  "Replaces the message with one polled from an endpoint",
  poll_options,
  sizeof (PollEnrich),
  .compile = compile,
  .run = run,
  .clear = clear,
};
