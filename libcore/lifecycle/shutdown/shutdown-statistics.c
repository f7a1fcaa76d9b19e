/* Accounts for the work of a shutdown: logs what is pending, abandons it when forced, and writes the report. */

#include "shutdown-private.h"

#include "executor/manager/executor-manager-private.h"
#include "shutdown-flush-private.h"

#include <drover/base/drover-error.h>

/* The maximum number of services and pools that one progress line lists. */
constexpr guint MAX_PROGRESS_ENTRIES = 10;

static DroverLogLevel
get_warning_level (DroverShutdown *self)
{
  return self->suppress_logging ? DROVER_LOG_LEVEL_DEBUG : DROVER_LOG_LEVEL_WARN;
}

void
drover_shutdown_log_abandoned (DroverShutdown *self, DroverAbandonedWork *work)
{
  gboolean is_redeliverable = drover_abandoned_work_will_return (work);

  /* The description may contain a message's body, and the report's summary counts what was stored. */
  if (drover_abandoned_work_is_stored (work))
    return;

  /* The log is the only record of work that is not redelivered, so `suppress_logging` lowers that only to INFO. */
  drover_log_internal (self->suppress_logging && !is_redeliverable ? DROVER_LOG_LEVEL_INFO : get_warning_level (self),
                       "Abandoned in %s%s: %s", drover_abandoned_work_get_owner (work),
                       is_redeliverable ? ", to be redelivered by its source" : "",
                       drover_abandoned_work_get_description (work));
}

void
drover_shutdown_emit_pending_notifications (DroverShutdown *self)
{
  g_mutex_lock (&self->lock);
  g_autoptr (GPtrArray) pending_notifications = g_steal_pointer (&self->pending_notifications);
  g_mutex_unlock (&self->lock);

  for (guint i = 0; pending_notifications != NULL && i < pending_notifications->len; i++)
    drover_shutdown_emit_abandoned (self, pending_notifications->pdata[i]);
}

static gboolean
dispatch_pending_notifications (gpointer data)
{
  drover_shutdown_emit_pending_notifications (data);
  return G_SOURCE_REMOVE;
}

/**
 * drover_shutdown_abandon:
 * @self: a shutdown
 * @work: (transfer full): the work that a service abandons
 *
 * Adds @work to the report, emits #DroverShutdown::abandoned for it in the context's main context, and logs it. It
 * takes ownership of @work. May be called from any thread, and with locks held.
 *
 * Since: 0.1
 */
void
drover_shutdown_abandon (DroverShutdown *self, DroverAbandonedWork *work)
{
  g_return_if_fail (DROVER_IS_SHUTDOWN (self));
  g_return_if_fail (work != NULL);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  drover_shutdown_record_progress (self);
  if (self->pending_notifications == NULL)
    {
      g_autoptr (GSource) source = drover_ready_source_new (self->main_context, dispatch_pending_notifications,
                                                            g_object_ref (self), g_object_unref);

      g_source_set_ready_time (source, 0);
      self->pending_notifications = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_abandoned_work_unref);
    }

  g_ptr_array_add (self->pending_notifications, work);
}

void
drover_shutdown_log_in_flight (DroverShutdown *self, DroverLogLevel level)
{
  for (guint i = 0; i < self->services->len && drover_log_is_enabled (level); i++)
    {
      DroverShutdownAware *aware = drover_service_get_shutdown_aware (self->services->pdata[i]);
      g_auto (GStrv) lines = aware != NULL ? drover_shutdown_aware_describe_pending (aware) : NULL;

      for (char **line = lines; line != NULL && *line != NULL; line++)
        drover_log_internal (level, "  In flight: %s", *line);
    }
}

static void
append_pending_count (GString *details, guint *entry_count, const char *prefix, const char *name, guint64 count)
{
  if (count > 0 && ++*entry_count <= MAX_PROGRESS_ENTRIES)
    g_string_append_printf (details, "%s%s%s: %" G_GUINT64_FORMAT, *entry_count > 1 ? ", " : " (", prefix, name, count);
}

void
drover_shutdown_log_progress (DroverShutdown *self, gint64 now)
{
  g_autoptr (GString) details = g_string_new (NULL);
  guint64 total = 0;
  guint entry_count = 0;

  for (guint i = 0; i < self->services->len; i++)
    {
      DroverShutdownAware *aware = drover_service_get_shutdown_aware (self->services->pdata[i]);
      guint pending = aware != NULL ? drover_shutdown_aware_get_pending (aware) : 0;

      append_pending_count (details, &entry_count, "", drover_service_get_name (self->services->pdata[i]), pending);
      total += pending;
    }

  for (guint i = 0; i < self->pools->len && self->phase == DROVER_PHASE_AWAITING_POOLS; i++)
    {
      DroverExecutorCounters counters;

      drover_executor_get_counters (self->pools->pdata[i], &counters);

      guint64 pending = counters.active + counters.queued + counters.scheduled;

      append_pending_count (details, &entry_count, "pool ", drover_executor_get_name (self->pools->pdata[i]), pending);
      total += pending;
    }

  if (entry_count > MAX_PROGRESS_ENTRIES)
    g_string_append_printf (details, ", and %u more", entry_count - MAX_PROGRESS_ENTRIES);
  if (entry_count > 0)
    g_string_append_c (details, ')');
  if (self->deadline > now)
    g_string_append_printf (details, "; %.0f s left", (double) (self->deadline - now) / G_USEC_PER_SEC);

  /* No pending count includes a routed message whose acknowledgement waits for an fsync or a broker's confirmation. */
  if (total == 0 && (self->phase == DROVER_PHASE_DRAINING || self->phase == DROVER_PHASE_FINALIZING))
    drover_log_internal (DROVER_LOG_LEVEL_INFO, "Waiting for writes or sends to be confirmed%s", details->str);
  else
    drover_log_internal (DROVER_LOG_LEVEL_INFO, "Waiting for %" G_GUINT64_FORMAT " work %s to finish%s", total,
                         total == 1 ? "item" : "items", details->str);
  drover_shutdown_log_in_flight (self, DROVER_LOG_LEVEL_DEBUG);
}

/* Notifies @aware of the forced shutdown. If it has no `get_tally`, counts what it abandons for the report. */
static void
abandon_service_work (DroverShutdown *self, DroverShutdownAware *aware)
{
  const char *name = drover_service_get_name (DROVER_SERVICE (aware));
  gboolean has_statistics = DROVER_SHUTDOWN_AWARE_GET_IFACE (aware)->get_tally != NULL;
  guint pending = has_statistics ? 0 : drover_shutdown_aware_get_pending (aware);

  if (!has_statistics)
    drover_shutdown_emit_pending_notifications (self);

  guint previous_count = self->report->abandoned->len;

  drover_shutdown_aware_prepare (aware, self);
  if (has_statistics)
    return;

  drover_shutdown_emit_pending_notifications (self);

  guint64 reported_count = 0;

  for (guint i = previous_count; i < self->report->abandoned->len; i++)
    reported_count += drover_abandoned_work_get_count (self->report->abandoned->pdata[i]);

  if (reported_count < pending)
    {
      g_autofree char *description = g_strdup_printf ("%" G_GUINT64_FORMAT " pending", pending - reported_count);
      DroverAbandonedWork *work = drover_abandoned_work_new (name, description, NULL, FALSE);

      drover_abandoned_work_set_count (work, pending - reported_count);
      drover_shutdown_abandon (self, work);
    }
}

void
drover_shutdown_abandon_service_work (DroverShutdown *self)
{
  drover_log_internal (get_warning_level (self), "Forcing the shutdown after %.1f s",
                       (double) (g_get_monotonic_time () - self->start_time) / G_USEC_PER_SEC);
  if (self->list_in_flight)
    drover_shutdown_log_in_flight (self, self->suppress_logging ? DROVER_LOG_LEVEL_INFO : DROVER_LOG_LEVEL_WARN);

  for (guint i = 0; i < self->services->len; i++)
    {
      DroverShutdownAware *aware = drover_service_get_shutdown_aware (self->services->pdata[i]);

      drover_shutdown_record_progress (self);
      if (aware != NULL && aware != self->blocked_callee)
        abandon_service_work (self, aware);
    }
}

static void
on_task_abandoned (DroverExecutorManager *manager, DroverExecutor *pool, DroverTask *task, gpointer data)
{
  g_auto (GValue) payload = G_VALUE_INIT;

  g_value_set_boxed (g_value_init (&payload, DROVER_TYPE_TASK), task);

  g_autoptr (DroverAbandonedWork) work =
      drover_abandoned_work_new (drover_executor_get_name (pool), "a task that never ran", &payload, FALSE);

  drover_shutdown_emit_abandoned (data, work);
}

/* Adds new pools to `pools`. The manager does not list terminated pools, which the report must still include. */
static void
collect_pools (DroverShutdown *self)
{
  g_autoptr (GPtrArray) current_pools = drover_executor_manager_list_pools (self->manager);
  g_autoptr (GHashTable) known_pools = g_hash_table_new (NULL, NULL);

  for (guint i = 0; i < self->pools->len; i++)
    g_hash_table_add (known_pools, self->pools->pdata[i]);

  for (guint i = 0; i < current_pools->len; i++)
    if (!g_hash_table_contains (known_pools, current_pools->pdata[i]))
      g_ptr_array_add (self->pools, g_object_ref (current_pools->pdata[i]));
}

void
drover_shutdown_abandon_queued_tasks (DroverShutdown *self)
{
  gulong handler = g_signal_connect (self->manager, "task-abandoned", G_CALLBACK (on_task_abandoned), self);

  collect_pools (self);
  drover_executor_manager_abandon (self->manager);
  g_signal_handler_disconnect (self->manager, handler);
  drover_shutdown_emit_pending_notifications (self);
}

/* Abandons the pools' timers without forcing the shutdown. Call it if they are all that remains, and none is due. */
void
drover_shutdown_abandon_late_timers (DroverShutdown *self)
{
  drover_log_internal (DROVER_LOG_LEVEL_INFO, "Not waiting for timers that are due after the shutdown's deadline");
  drover_shutdown_abandon_queued_tasks (self);
}

/* @task is NULL if the dump has missed it. */
static void
abandon_started_task (DroverShutdown *self, DroverExecutor *pool, const char *summary, DroverTaskInfo *task)
{
  g_autofree char *details = task != NULL ? drover_task_info_describe (task) : NULL;
  g_autofree char *description = g_strjoin (": ", summary, details, NULL);

  drover_shutdown_abandon (self, drover_abandoned_work_new (drover_executor_get_name (pool), description, NULL, FALSE));
}

/* Reports as abandoned each task that the forced shutdown has interrupted, or that is still running. */
void
drover_shutdown_abandon_running_tasks (DroverShutdown *self)
{
  for (guint i = 0; i < self->pools->len; i++)
    {
      DroverExecutor *pool = self->pools->pdata[i];
      g_autoptr (GPtrArray) interrupted = NULL;
      g_autoptr (GPtrArray) running = drover_executor_list_abandoned_tasks (pool, &interrupted);
      DroverExecutorCounters counters;

      drover_executor_get_counters (pool, &counters);
      for (guint j = 0; j < interrupted->len; j++)
        abandon_started_task (self, pool, "a task that was interrupted", interrupted->pdata[j]);
      for (guint j = 0; j < MAX (counters.active, running->len); j++)
        abandon_started_task (self, pool, "a task that is still running", j < running->len ? running->pdata[j] : NULL);
    }
}

/* Returns a table from each owner's name to a DroverTally of the work that @report lists for it. */
static GHashTable *
tally_abandoned_work (DroverShutdownReport *report)
{
  GHashTable *tallies = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free);

  for (guint i = 0; i < report->abandoned->len; i++)
    {
      DroverAbandonedWork *work = report->abandoned->pdata[i];
      const char *owner = drover_abandoned_work_get_owner (work);
      DroverTally *tally = g_hash_table_lookup (tallies, owner);
      guint64 count = drover_abandoned_work_get_count (work);

      if (tally == NULL)
        g_hash_table_insert (tallies, (gpointer) owner, tally = g_new0 (DroverTally, 1));
      tally->accepted += count;
      tally->abandoned += count;
      tally->stored += drover_abandoned_work_is_stored (work) ? count : 0;
    }

  return tallies;
}

/* Returns how much of the stored work has an owner that is no service of @self, such as a queue with no consumer. */
static guint64
count_stored_without_service (DroverShutdown *self, GHashTable *abandoned_tallies)
{
  guint64 count = self->report->stored_count;

  for (guint i = 0; i < self->services->len && count > 0; i++)
    {
      const DroverTally *tally =
          g_hash_table_lookup (abandoned_tallies, drover_service_get_name (self->services->pdata[i]));

      count -= tally != NULL ? MIN (tally->stored, count) : 0;
    }

  return count;
}

void
drover_shutdown_write_report (DroverShutdown *self)
{
  DroverShutdownReport *report = self->report;
  g_autoptr (GHashTable) abandoned_tallies = tally_abandoned_work (report);

  report->forced = load_relaxed (&self->is_forced);
  report->duration = g_get_monotonic_time () - self->start_time;
  drover_shutdown_report_count_abandoned (report);

  guint64 unattributed_count = count_stored_without_service (self, abandoned_tallies);

  for (guint i = 0; i < self->services->len; i++)
    {
      DroverService *service = drover_shutdown_get_started_service (self, i);
      const char *name = drover_service_get_name (service);
      const DroverTally *abandoned = report->abandoned->len > 0 ? g_hash_table_lookup (abandoned_tallies, name) : NULL;
      DroverShutdownAwareInterface *iface =
          g_type_interface_peek (G_OBJECT_GET_CLASS (service), DROVER_TYPE_SHUTDOWN_AWARE);
      DroverTally statistics = { 0 };

      if (iface != NULL && iface->get_tally != NULL)
        iface->get_tally ((DroverShutdownAware *) service, &statistics);
      else if (abandoned != NULL)
        statistics = *abandoned;
      drover_service_subtract_recounted (service, &statistics);

      /* A service need not count what was stored, since a handler of "abandoned" may have stored it. */
      if (abandoned != NULL)
        statistics.stored = MAX (statistics.stored, MIN (abandoned->stored, statistics.abandoned));

      /* Work whose owner is no service is counted by a service that reports more than it owns. */
      guint64 owned_count = MAX (statistics.stored, abandoned != NULL ? abandoned->abandoned : 0);
      guint64 attributed_count =
          MIN (unattributed_count, statistics.abandoned - MIN (owned_count, statistics.abandoned));

      statistics.stored += attributed_count;
      unattributed_count -= attributed_count;
      drover_shutdown_report_add_row (report, name, FALSE, &statistics);
    }

  for (guint i = 0; i < self->pools->len; i++)
    {
      DroverExecutorCounters counters;

      drover_executor_get_counters (self->pools->pdata[i], &counters);

      DroverTally statistics = { .completed = counters.completed,
                                 .failed = counters.failed,
                                 .abandoned = counters.abandoned + counters.active };

      statistics.accepted = statistics.completed + statistics.failed + statistics.abandoned;
      drover_shutdown_report_add_row (report, drover_executor_get_name (self->pools->pdata[i]), TRUE, &statistics);
    }
}

/* Returns FALSE and sets @error if the finished shutdown was not clean, or failed to stop a service. */
gboolean
drover_shutdown_get_outcome (DroverShutdown *self, GError **error)
{
  DroverShutdownReport *report = self->report;
  g_autofree char *stored = drover_shutdown_report_describe_stored (report->stored_count, report->abandoned_count);

  if (report->forced && self->scope == DROVER_SCOPE_SUSPEND)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT,
                         "the service is suspended, but the wait for its work in flight timed out");
  else if (!drover_shutdown_report_is_clean (report))
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED, "the shutdown %s %" G_GUINT64_FORMAT " work %s%s",
                 report->forced ? "was forced, and abandoned" : "abandoned", report->abandoned_count,
                 report->abandoned_count == 1 ? "item" : "items", stored);
  else if (self->error != NULL)
    g_propagate_error (error, g_error_copy (self->error));
  else
    return TRUE;

  return FALSE;
}
