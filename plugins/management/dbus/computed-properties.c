/* The read-only D-Bus properties that have no GObject property behind them. Times are in milliseconds. */

#include "node.h"

#include <drover/drover-enums.h>

static GVariant *
get_name (Node *node)
{
  g_autofree char *name = session_dup_name (node->session);

  return new_string_variant (name);
}

static GVariant *
get_pid (Node *node)
{
  return g_variant_new_uint32 (node->session->pid);
}

static GVariant *
get_version (Node *node)
{
  return new_string_variant (DROVER_VERSION);
}

static GVariant *
get_uptime (Node *node)
{
  return g_variant_new_int64 ((g_get_monotonic_time () - node->session->start_time) / 1000);
}

static GVariant *
get_state (Node *node)
{
  static const char *const names[] = { "starting", "running", "stopping", "stopped" };

  return new_string_variant (names[session_get_lifecycle (node->session).state]);
}

static GVariant *
get_ready (Node *node)
{
  return g_variant_new_boolean (drover_context_check_ready (node->session->context, NULL));
}

static GVariant *
get_route_count (Node *node)
{
  g_autoptr (GPtrArray) routes = drover_controller_list (drover_context_get_controller (node->session->context));

  return g_variant_new_uint32 (routes->len);
}

static GVariant *
get_pool_count (Node *node)
{
  g_autoptr (GPtrArray) pools =
      drover_executor_manager_list_pools (drover_context_get_executor_manager (node->session->context));

  return g_variant_new_uint32 (pools->len);
}

/* Returns -1 if the store cannot be read. */
static GVariant *
get_stored_count (Node *node)
{
  DroverStoreCounts counts;

  if (!drover_context_count_stored_messages (node->session->context, &counts, NULL))
    return g_variant_new_int64 (-1);

  return g_variant_new_int64 ((gint64) (counts.restorable + counts.kept + counts.claimed));
}

static GVariant *
get_restorable_count (Node *node)
{
  DroverStoreCounts counts;

  return g_variant_new_int64 (
      drover_context_count_stored_messages (node->session->context, &counts, NULL) ? (gint64) counts.restorable : -1);
}

static GVariant *
get_state_directory (Node *node)
{
  g_autoptr (DroverLazyStore) store = drover_context_dup_store (node->session->context);

  return new_string_variant (store != NULL ? drover_lazy_store_get_directory (store) : "");
}

static GVariant *
get_stop_elapsed (Node *node)
{
  LifecycleInfo lifecycle = session_get_lifecycle (node->session);

  return g_variant_new_int64 (lifecycle.state >= STATE_STOPPING ? (g_get_monotonic_time () - lifecycle.stop_time) / 1000
                                                                : -1);
}

static GVariant *
get_stop_time_left (Node *node)
{
  gint64 deadline = session_get_lifecycle (node->session).deadline;
  gint64 remaining = (deadline - g_get_monotonic_time ()) / 1000;

  return g_variant_new_int64 (deadline >= 0 ? MAX (remaining, 0) : -1);
}

static GVariant *
get_stop_forced (Node *node)
{
  return g_variant_new_boolean (session_get_lifecycle (node->session).forced);
}

const ComputedProperty context_properties[] = {
  { "Name", "s", get_name },
  { "Pid", "u", get_pid },
  { "Version", "s", get_version },
  { "Uptime", "x", get_uptime },
  { "State", "s", get_state },
  { "Ready", "b", get_ready },
  { "Routes", "u", get_route_count },
  { "Pools", "u", get_pool_count },
  { "Stored", "x", get_stored_count },
  { "Restorable", "x", get_restorable_count },
  { "StateDirectory", "s", get_state_directory },
  { "StopElapsed", "x", get_stop_elapsed },
  { "StopTimeLeft", "x", get_stop_time_left },
  { "StopForced", "b", get_stop_forced },
  { NULL },
};

static GVariant *
get_type_name (Node *node)
{
  return new_string_variant (G_OBJECT_TYPE_NAME (node->subject));
}

const ComputedProperty plugin_properties[] = { { "TypeName", "s", get_type_name }, { NULL } };

static GVariant *
get_latency_buckets (Node *node)
{
  DroverHistogram latency;

  drover_route_get_latency (DROVER_ROUTE (node->subject), &latency);
  return g_variant_new_fixed_array (G_VARIANT_TYPE_UINT64, latency.buckets, DROVER_HISTOGRAM_BUCKETS, sizeof (guint64));
}

const ComputedProperty route_properties[] = { { "LatencyBuckets", "at", get_latency_buckets }, { NULL } };

/* An application's own service is exported under the property names of a route, where they apply. */

static GVariant *
get_id (Node *node)
{
  return new_string_variant (drover_service_get_name (DROVER_SERVICE (node->subject)));
}

static GVariant *
get_status (Node *node)
{
  g_autoptr (GEnumClass) statuses = g_type_class_ref (DROVER_TYPE_STATUS);

  return new_string_variant (
      g_enum_get_value (statuses, (int) drover_service_get_status (DROVER_SERVICE (node->subject)))->value_nick);
}

static GVariant *
get_health_error (Node *node)
{
  g_autoptr (GError) failure = drover_service_dup_failure (DROVER_SERVICE (node->subject));

  return new_masked_string_variant (failure != NULL ? failure->message : NULL);
}

const ComputedProperty service_properties[] = {
  { "Id", "s", get_id },
  { "Source", "s", get_type_name },
  { "Status", "s", get_status },
  { "Trouble", "s", get_health_error },
  { NULL },
};

static DroverTally
get_statistics (Node *node)
{
  DroverTally statistics = { 0 };

  drover_shutdown_aware_get_tally (DROVER_SHUTDOWN_AWARE (node->subject), &statistics);
  return statistics;
}

static GVariant *
get_completed (Node *node)
{
  return g_variant_new_uint64 (get_statistics (node).completed);
}

static GVariant *
get_failed (Node *node)
{
  return g_variant_new_uint64 (get_statistics (node).failed);
}

static GVariant *
get_pending (Node *node)
{
  return g_variant_new_uint64 (drover_shutdown_aware_get_pending (DROVER_SHUTDOWN_AWARE (node->subject)));
}

const ComputedProperty shutdown_aware_properties[] = {
  { "Completed", "t", get_completed, TRUE },
  { "Failed", "t", get_failed, TRUE },
  { "InFlight", "t", get_pending, TRUE },
  { NULL },
};
