/* The timer component: produces an empty message periodically. */

#include <drover/drover.h>

#define DROVER_TYPE_TIMER_ENDPOINT (drover_timer_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverTimerEndpoint, drover_timer_endpoint, DROVER, TIMER_ENDPOINT, DroverEndpoint)

struct _DroverTimerEndpoint
{
  DroverEndpoint parent_instance;
  char *name;
  gint64 delay;
  gint64 period;
  char *time_text;
  gint64 time; /* `time_text`, on the clock of g_get_real_time () */
  gint64 repeat_count;
  gboolean fixed_rate;
  gboolean include_metadata;

  GMutex lock;
  gboolean is_open;   /* lock */
  gint64 fired_count; /* lock */
  gint64 due_time;    /* lock: a monotonic time */
};

G_DEFINE_FINAL_TYPE (DroverTimerEndpoint, drover_timer_endpoint, DROVER_TYPE_ENDPOINT)

static const DroverOption options[] = {
  DROVER_OPTION ("timerName", TEXT, DroverTimerEndpoint, name, NULL, "The name of the timer", .required = TRUE),
  DROVER_OPTION (
      "delay", DURATION, DroverTimerEndpoint, delay, "1s",
      "The delay before the first message; if negative, messages are produced as fast as the route accepts them"),
  DROVER_OPTION ("period", DURATION, DroverTimerEndpoint, period, "1s",
                 "The interval between messages; 0 for a single message"),
  DROVER_OPTION ("time", TEXT, DroverTimerEndpoint, time_text, NULL,
                 "The time of the first message, such as 2030-01-31 23:00:00; it replaces delay"),
  DROVER_OPTION ("repeatCount", INTEGER, DroverTimerEndpoint, repeat_count, "0",
                 "The number of messages; 0 for no limit"),
  DROVER_OPTION (
      "fixedRate", BOOLEAN, DroverTimerEndpoint, fixed_rate, "false",
      "Whether period is measured from the scheduled time, so that the timer catches up after a late message"),
  DROVER_OPTION ("includeMetadata", BOOLEAN, DroverTimerEndpoint, include_metadata, "false",
                 "Whether messages carry CamelTimerName, CamelTimerCounter, CamelTimerPeriod and CamelTimerFiredTime"),
  DROVER_OPTIONS_IGNORED ("daemon runLoggingLevel bridgeErrorHandler"),
  { NULL },
};

static gboolean
prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverTimerEndpoint *self = DROVER_TIMER_ENDPOINT (endpoint);
  g_autoptr (GTimeZone) time_zone = self->time_text != NULL ? g_time_zone_new_local () : NULL;
  g_autoptr (GDateTime) time = time_zone != NULL ? g_date_time_new_from_iso8601 (self->time_text, time_zone) : NULL;

  if (time != NULL)
    self->time = g_date_time_to_unix (time) * G_USEC_PER_SEC;
  else if (time_zone != NULL)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "time \"%s\" is not in the format 2030-01-31 23:00:00",
                 self->time_text);
  return time_zone == NULL || time != NULL;
}

static gboolean
start (DroverEndpoint *endpoint, GError **error)
{
  DroverTimerEndpoint *self = DROVER_TIMER_ENDPOINT (endpoint);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->fired_count = 0;
  self->due_time = g_get_monotonic_time () + (self->time_text != NULL ? self->time - g_get_real_time () : self->delay);
  return TRUE;
}

static void
set_intake (DroverEndpoint *endpoint, DroverIntake consumer_state)
{
  DroverTimerEndpoint *self = DROVER_TIMER_ENDPOINT (endpoint);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 now = g_get_monotonic_time ();

  /* Skip the messages that were due while the route was suspended. */
  self->is_open = consumer_state == DROVER_INTAKE_OPEN;
  self->due_time = MAX (self->due_time, now);
}

static void
add_metadata (DroverTimerEndpoint *self, DroverExchange *exchange)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autofree char *text = g_date_time_format (now, "%a %b %d %H:%M:%S %Z %Y");
  g_autoptr (DroverValue) fired_time = drover_value_new_text (text, -1);

  drover_exchange_set_property (exchange, "CamelTimerCounter", drover_value_new_integer (self->fired_count));
  drover_exchange_set_property (exchange, "CamelTimerName", drover_value_new_text (self->name, -1));
  drover_exchange_set_property (exchange, "CamelTimerPeriod", drover_value_new_integer (self->period / 1000));
  drover_exchange_set_property (exchange, "CamelTimerFiredTime", drover_value_ref (fired_time));
  drover_exchange_set_header (exchange, "CamelTimerFiredTime", drover_value_ref (fired_time));
  drover_exchange_set_header (exchange, "CamelMessageTimestamp", drover_value_new_integer (g_get_real_time () / 1000));
}

static DroverExchange *
fetch (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  DroverTimerEndpoint *self = DROVER_TIMER_ENDPOINT (endpoint);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gboolean is_timed = self->delay >= 0;
  gint64 max_count = is_timed && self->period <= 0 ? 1 : self->repeat_count;

  if (!self->is_open || (max_count > 0 && self->fired_count >= max_count))
    return NULL;

  if (is_timed)
    {
      gint64 now = g_get_monotonic_time ();

      if (now < self->due_time)
        {
          drover_endpoint_wake_at (endpoint, self->due_time);
          return NULL;
        }
      self->due_time = (self->fixed_rate ? self->due_time : now) + self->period;
    }

  DroverExchange *exchange = drover_exchange_new ();

  self->fired_count++;
  if (self->include_metadata)
    add_metadata (self, exchange);
  return exchange;
}

static void
drover_timer_endpoint_class_init (DroverTimerEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  endpoint_class->options = options;
  endpoint_class->flags = DROVER_ENDPOINT_FLAGS_NO_CALLER_RUNS;
  endpoint_class->prepare = prepare;
  endpoint_class->start = start;
  endpoint_class->set_intake = set_intake;
  endpoint_class->fetch = fetch;
}

static void
drover_timer_endpoint_init (DroverTimerEndpoint *self)
{
  g_mutex_init (&self->lock);
}

DROVER_DEFINE_PLUGIN (COMPONENT, "timer", "Produces an empty message periodically", drover_timer_endpoint_get_type)
