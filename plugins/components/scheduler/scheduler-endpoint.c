/*
 * The scheduler component: produces empty messages. Unlike the period of a timer, its delay is by default measured from
 * when the route is ready for the next message.
 */

#include "../../common/polling.h"

#include <drover/drover.h>

#define DROVER_TYPE_SCHEDULER_ENDPOINT (drover_scheduler_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverSchedulerEndpoint, drover_scheduler_endpoint, DROVER, SCHEDULER_ENDPOINT, DroverEndpoint)

/* A value of `due_time`: the next fetch starts the delay. */
constexpr gint64 DUE_TIME_UNSET = G_MININT64;

struct _DroverSchedulerEndpoint
{
  DroverEndpoint parent_instance;
  char *name;
  gint64 initial_delay;
  gint64 delay;
  int time_unit;
  gint64 repeat_count;
  gboolean use_fixed_delay;
  gboolean is_greedy;
  gboolean start_scheduler;
  gboolean includes_metadata;

  GMutex lock;
  gboolean is_open;       /* lock */
  gint64 remaining_count; /* lock: the number of messages still to produce; negative for no limit */
  gint64 due_time;        /* lock: a monotonic time, or DUE_TIME_UNSET */
};

G_DEFINE_FINAL_TYPE (DroverSchedulerEndpoint, drover_scheduler_endpoint, DROVER_TYPE_ENDPOINT)

#define OPTION(names, TYPE, ...) DROVER_OPTION (names, TYPE, DroverSchedulerEndpoint, __VA_ARGS__)

static const DroverOption options[] = {
  OPTION ("name", TEXT, name, NULL, "The name of the scheduler", .required = TRUE),
  OPTION ("initialDelay", DURATION, initial_delay, "1000", "The delay before the first message"),
  OPTION ("delay", DURATION, delay, "500", "The delay between messages"),
  OPTION ("timeUnit", CHOICE, time_unit, "MILLISECONDS", "The unit of initialDelay and delay", POLLING_TIME_UNITS),
  OPTION ("useFixedDelay", BOOLEAN, use_fixed_delay, "true",
          "Whether delay is measured from the end of the previous message instead of its start"),
  OPTION ("repeatCount", INTEGER, repeat_count, "0", "The number of messages; 0 for no limit"),
  OPTION ("greedy", BOOLEAN, is_greedy, "false", "Whether each message follows the previous one without a delay"),
  OPTION ("startScheduler", BOOLEAN, start_scheduler, "true", "If false, no messages are produced"),
  OPTION ("includeMetadata", BOOLEAN, includes_metadata, "false",
          "Whether messages carry CamelTimerName and CamelMessageTimestamp"),
  DROVER_OPTIONS_IGNORED ("poolSize concurrentTasks runLoggingLevel bridgeErrorHandler sendEmptyMessageWhenIdle"),
  { NULL },
};

static gboolean
prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverSchedulerEndpoint *self = DROVER_SCHEDULER_ENDPOINT (endpoint);

  if (!polling_scale_delays (self->time_unit, &self->initial_delay, &self->delay, error))
    return FALSE;

  self->delay = self->is_greedy ? 0 : self->delay;
  return TRUE;
}

static gboolean
start (DroverEndpoint *endpoint, GError **error)
{
  DroverSchedulerEndpoint *self = DROVER_SCHEDULER_ENDPOINT (endpoint);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->remaining_count = !self->start_scheduler ? 0 : self->repeat_count > 0 ? self->repeat_count : -1;
  self->due_time = g_get_monotonic_time () + self->initial_delay;
  return TRUE;
}

static void
set_intake (DroverEndpoint *endpoint, DroverIntake consumer_state)
{
  DroverSchedulerEndpoint *self = DROVER_SCHEDULER_ENDPOINT (endpoint);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->is_open = consumer_state == DROVER_INTAKE_OPEN;
  if (self->due_time < g_get_monotonic_time ())
    self->due_time = g_get_monotonic_time ();
}

static DroverExchange *
fetch (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  DroverSchedulerEndpoint *self = DROVER_SCHEDULER_ENDPOINT (endpoint);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 now = g_get_monotonic_time ();

  if (!self->is_open || self->remaining_count == 0)
    return NULL;

  if (self->due_time == DUE_TIME_UNSET)
    self->due_time = now + self->delay;
  if (self->due_time > now)
    {
      drover_endpoint_wake_at (endpoint, self->due_time);
      return NULL;
    }

  DroverExchange *exchange = drover_exchange_new ();

  self->remaining_count -= self->remaining_count > 0;
  self->due_time = self->use_fixed_delay ? DUE_TIME_UNSET : self->due_time + self->delay;
  if (self->includes_metadata)
    {
      drover_exchange_set_property (exchange, "CamelTimerName", drover_value_new_text (self->name, -1));
      drover_exchange_set_header (exchange, "CamelMessageTimestamp",
                                  drover_value_new_integer (g_get_real_time () / 1000));
    }

  return exchange;
}

static void
drover_scheduler_endpoint_class_init (DroverSchedulerEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  endpoint_class->options = options;
  endpoint_class->flags = DROVER_ENDPOINT_FLAGS_NO_CALLER_RUNS;
  endpoint_class->prepare = prepare;
  endpoint_class->fetch = fetch;
  endpoint_class->start = start;
  endpoint_class->set_intake = set_intake;
}

static void
drover_scheduler_endpoint_init (DroverSchedulerEndpoint *self)
{
  g_mutex_init (&self->lock);
}

DROVER_DEFINE_PLUGIN (COMPONENT, "scheduler",
                      "Produces an empty message a fixed delay after the previous one completed",
                      drover_scheduler_endpoint_get_type)
