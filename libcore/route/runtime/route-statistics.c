/**
 * DroverRoute:
 *
 * A route, as returned by drover_controller_list(): a #DroverService whose properties are its statistics. Any thread
 * may read them. They change too often to emit #GObject::notify.
 *
 * Since: 0.1
 */

#include "route-statistics-private.h"

#include "route-private.h"
#include "route/endpoint/endpoint-health-private.h"

#include <drover/drover-enums.h>

enum
{
  PROP_ID = 1,
  PROP_SOURCE,
  PROP_STATUS,
  PROP_HEALTH_ERROR,
  PROP_ACCEPTED,
  PROP_COMPLETED,
  PROP_FAILED,
  PROP_ABANDONED,
  PROP_IN_FLIGHT,
  PROP_QUEUED,
  PROP_MEAN_LATENCY,
  N_PROPS,
};

static guint64
count_queued (DroverRoute *self)
{
  DroverEndpointClass *klass = self->source != NULL ? DROVER_ENDPOINT_GET_CLASS (self->source) : NULL;

  if (klass == NULL || !(klass->flags & DROVER_ENDPOINT_FLAGS_IN_MEMORY) || klass->get_pending == NULL)
    return 0;

  return klass->get_pending (self->source);
}

static guint64
read_counter (DroverRoute *self, guint id)
{
  DroverTally statistics;

  DROVER_SHUTDOWN_AWARE_GET_IFACE (self)->get_tally (DROVER_SHUTDOWN_AWARE (self), &statistics);
  switch (id)
    {
    case PROP_ACCEPTED:
      return statistics.accepted;
    case PROP_COMPLETED:
      return statistics.completed;
    case PROP_FAILED:
      return statistics.failed;
    case PROP_ABANDONED:
      return statistics.abandoned;
    default:
      return statistics.accepted - statistics.completed - statistics.failed - statistics.abandoned;
    }
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  DroverRoute *self = DROVER_ROUTE (object);
  DroverHistogram latency;

  switch (id)
    {
    case PROP_ID:
      g_value_set_string (value, self->id);
      break;
    case PROP_SOURCE:
      g_value_set_string (value, self->label);
      break;
    case PROP_STATUS:
      g_value_set_enum (value, (int) drover_service_get_status (DROVER_SERVICE (self)));
      break;
    case PROP_HEALTH_ERROR:
      g_value_take_string (value, drover_route_dup_health_error (self));
      break;
    case PROP_QUEUED:
      g_value_set_uint64 (value, count_queued (self));
      break;
    case PROP_MEAN_LATENCY:
      drover_route_get_latency (self, &latency);
      g_value_set_double (value, latency.count > 0 ? latency.sum / (double) latency.count : 0);
      break;
    default:
      g_value_set_uint64 (value, read_counter (self, id));
    }
}

#define READABLE (G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)
#define STRING_PROPERTY(name, blurb) g_param_spec_string (name, NULL, blurb, NULL, READABLE)
#define COUNTER_PROPERTY(name, blurb) g_param_spec_uint64 (name, NULL, blurb, 0, G_MAXUINT64, 0, READABLE)

void
drover_route_class_install_statistics (GObjectClass *klass)
{
  static GParamSpec *properties[N_PROPS];

  properties[PROP_ID] = STRING_PROPERTY ("id", "The id of the route in its context");
  properties[PROP_SOURCE] = STRING_PROPERTY ("source", "The URI of its source endpoint, with secrets masked");
  properties[PROP_STATUS] =
      g_param_spec_enum ("status", NULL, "Its lifecycle status", DROVER_TYPE_STATUS, DROVER_STATUS_STOPPED, READABLE);
  properties[PROP_HEALTH_ERROR] =
      STRING_PROPERTY ("trouble", "Its health error, if it has failed or an endpoint reports one");
  properties[PROP_ACCEPTED] = COUNTER_PROPERTY (
      "accepted", "The number of exchanges admitted, including the asynchronous copies that its steps created");
  properties[PROP_COMPLETED] = COUNTER_PROPERTY ("completed", "The number of exchanges that ended without an error");
  properties[PROP_FAILED] = COUNTER_PROPERTY ("failed", "The number of exchanges that ended with an error");
  properties[PROP_ABANDONED] =
      COUNTER_PROPERTY ("abandoned", "The number of exchanges that a forced shutdown abandoned");
  properties[PROP_IN_FLIGHT] = COUNTER_PROPERTY ("in-flight", "The number of exchanges in flight");
  properties[PROP_QUEUED] = COUNTER_PROPERTY ("queued", "The number of messages waiting in its in-memory source queue");
  properties[PROP_MEAN_LATENCY] = g_param_spec_double (
      "mean-latency", NULL, "The mean latency of its timed exchanges, in seconds", 0, G_MAXDOUBLE, 0, READABLE);

  klass->get_property = get_property;
  g_object_class_install_properties (klass, N_PROPS, properties);
}

/**
 * drover_route_get_latency:
 * @self: a route
 * @latency: (out caller-allocates): the histogram of the time that exchanges spent in the route
 *
 * Reads the latencies of the exchanges that were admitted while drover_executor_manager_begin_timing() was in effect
 * and have completed or failed. Asynchronous copies, such as those of a wire tap, are excluded. Any thread may call it.
 *
 * Since: 0.1
 */
void
drover_route_get_latency (DroverRoute *self, DroverHistogram *latency)
{
  g_return_if_fail (DROVER_IS_ROUTE (self));
  g_return_if_fail (latency != NULL);

  drover_histogram_recorder_read (&self->monitoring.latency, latency);
}

/**
 * drover_route_get_id: (get-property id)
 * @self: a route
 *
 * Any thread may call it.
 *
 * Returns: (transfer none): its id
 *
 * Since: 0.2
 */
const char *
drover_route_get_id (DroverRoute *self)
{
  g_return_val_if_fail (DROVER_IS_ROUTE (self), NULL);

  return self->id;
}

/**
 * drover_route_get_source: (get-property source)
 * @self: a route
 *
 * Any thread may call it.
 *
 * Returns: (transfer none): the URI of its source endpoint, with secrets masked
 *
 * Since: 0.2
 */
const char *
drover_route_get_source (DroverRoute *self)
{
  g_return_val_if_fail (DROVER_IS_ROUTE (self), NULL);

  return self->label;
}

/**
 * drover_route_get_in_flight: (get-property in-flight)
 * @self: a route
 *
 * Any thread may call it.
 *
 * Returns: the number of its exchanges in flight
 *
 * Since: 0.2
 */
guint64
drover_route_get_in_flight (DroverRoute *self)
{
  g_return_val_if_fail (DROVER_IS_ROUTE (self), 0);

  return read_counter (self, PROP_IN_FLIGHT);
}

/**
 * drover_route_get_queued: (get-property queued)
 * @self: a route
 *
 * Any thread may call it.
 *
 * Returns: the number of messages that wait in its in-memory source queue
 *
 * Since: 0.2
 */
guint64
drover_route_get_queued (DroverRoute *self)
{
  g_return_val_if_fail (DROVER_IS_ROUTE (self), 0);

  return count_queued (self);
}

/**
 * drover_route_get_statistics:
 * @self: a route
 * @statistics: (out caller-allocates): the number of exchanges that it has accepted, and their outcomes
 *
 * Reads all of the counters at one moment. Any thread may call it.
 *
 * Since: 0.2
 */
void
drover_route_get_statistics (DroverRoute *self, DroverTally *statistics)
{
  g_return_if_fail (DROVER_IS_ROUTE (self));
  g_return_if_fail (statistics != NULL);

  drover_shutdown_aware_get_tally (DROVER_SHUTDOWN_AWARE (self), statistics);
}
