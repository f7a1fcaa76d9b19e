/* The result of a shutdown, and the DroverTally of each of its rows. */

#include "shutdown-report-private.h"

#include "base/log-private.h"

/* Beyond this many, rows with no failed or abandoned work are logged at DEBUG. */
constexpr guint MAX_LOGGED_ROWS = 50;

/**
 * DroverShutdownReport:
 *
 * The result of a shutdown: for each service and pool, the work that completed, failed and was abandoned. Once the
 * shutdown has finished it is complete and immutable, so any thread may read it.
 *
 * Since: 0.1
 */
G_DEFINE_FINAL_TYPE (DroverShutdownReport, drover_shutdown_report, G_TYPE_OBJECT)

G_DEFINE_BOXED_TYPE (DroverTally, drover_tally, drover_tally_copy, drover_tally_free)

/**
 * drover_tally_copy:
 * @self: a tally
 *
 * Returns: (transfer full): a copy of @self
 *
 * Since: 0.2
 */
DroverTally *
drover_tally_copy (const DroverTally *self)
{
  return g_memdup2 (self, sizeof *self);
}

/**
 * drover_tally_free:
 * @self: (transfer full): a result of drover_tally_copy()
 *
 * Since: 0.2
 */
void
drover_tally_free (DroverTally *self)
{
  g_free (self);
}

typedef struct
{
  char *name;
  gboolean is_pool;
  DroverTally statistics;
} Row;

static void
row_clear (gpointer data)
{
  g_free (((Row *) data)->name);
}

static void
drover_shutdown_report_finalize (GObject *object)
{
  DroverShutdownReport *self = DROVER_SHUTDOWN_REPORT (object);

  g_array_unref (self->rows);
  g_ptr_array_unref (self->abandoned);

  G_OBJECT_CLASS (drover_shutdown_report_parent_class)->finalize (object);
}

static void
drover_shutdown_report_class_init (DroverShutdownReportClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_shutdown_report_finalize;
}

static void
drover_shutdown_report_init (DroverShutdownReport *self)
{
  self->rows = g_array_new (FALSE, FALSE, sizeof (Row));
  g_array_set_clear_func (self->rows, row_clear);
  self->abandoned = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_abandoned_work_unref);
}

void
drover_shutdown_report_add_row (DroverShutdownReport *self, const char *name, gboolean is_pool,
                                const DroverTally *statistics)
{
  Row row = { g_strdup (name), is_pool, *statistics };

  g_array_append_val (self->rows, row);
}

/* Sets `abandoned_count` and `stored_count`, once no more work can be abandoned or stored. */
void
drover_shutdown_report_count_abandoned (DroverShutdownReport *self)
{
  for (guint i = 0; i < self->abandoned->len; i++)
    {
      guint64 count = drover_abandoned_work_get_count (self->abandoned->pdata[i]);

      self->abandoned_count += count;
      if (drover_abandoned_work_is_stored (self->abandoned->pdata[i]))
        self->stored_count += count;
    }
}

/* Returns the text that follows @abandoned_count in a message. It is empty if nothing was stored. */
char *
drover_shutdown_report_describe_stored (guint64 stored_count, guint64 abandoned_count)
{
  if (stored_count == 0)
    return g_strdup ("");

  return stored_count == abandoned_count ? g_strdup (" (all stored)")
                                         : g_strdup_printf (" (%" G_GUINT64_FORMAT " stored)", stored_count);
}

void
drover_shutdown_report_log (DroverShutdownReport *self)
{
  guint logged_count = 0;

  for (guint i = 0; i < self->rows->len; i++)
    {
      Row *row = &g_array_index (self->rows, Row, i);
      gboolean is_info_level = row->statistics.failed + row->statistics.abandoned > 0
                               || (row->statistics.accepted > 0 && logged_count++ < MAX_LOGGED_ROWS);

      if (!is_info_level && !drover_log_is_enabled (DROVER_LOG_LEVEL_DEBUG))
        continue;

      g_autofree char *stored =
          drover_shutdown_report_describe_stored (row->statistics.stored, row->statistics.abandoned);

      drover_log_internal (is_info_level ? DROVER_LOG_LEVEL_INFO : DROVER_LOG_LEVEL_DEBUG,
                           "  %s%s: %" G_GUINT64_FORMAT " completed, %" G_GUINT64_FORMAT " failed, %" G_GUINT64_FORMAT
                           " abandoned%s",
                           row->is_pool ? "pool " : "", row->name, row->statistics.completed, row->statistics.failed,
                           row->statistics.abandoned, stored);
    }
}

/**
 * drover_shutdown_report_was_forced:
 * @self: a report
 *
 * Returns: whether the shutdown was forced
 *
 * Since: 0.1
 */
gboolean
drover_shutdown_report_was_forced (DroverShutdownReport *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_REPORT (self), FALSE);

  return self->forced;
}

/**
 * drover_shutdown_report_get_duration:
 * @self: a report
 *
 * Returns: the duration of the shutdown, in microseconds
 *
 * Since: 0.1
 */
gint64
drover_shutdown_report_get_duration (DroverShutdownReport *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_REPORT (self), 0);

  return self->duration;
}

/**
 * drover_shutdown_report_get_n_rows:
 * @self: a report
 *
 * Returns: the number of services and pools in it
 *
 * Since: 0.1
 */
guint
drover_shutdown_report_get_n_rows (DroverShutdownReport *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_REPORT (self), 0);

  return self->rows->len;
}

/**
 * drover_shutdown_report_get_row:
 * @self: a report
 * @index: the index of a row. The services come first, in startup order, and then the pools.
 * @is_pool: (out) (optional): whether the row describes a pool
 * @statistics: (out caller-allocates): the statistics of the service or pool, since it was created
 *
 * Returns: (transfer none): the name of the service or pool
 *
 * Since: 0.1
 */
const char *
drover_shutdown_report_get_row (DroverShutdownReport *self, guint index, gboolean *is_pool, DroverTally *statistics)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_REPORT (self), NULL);
  g_return_val_if_fail (index < self->rows->len, NULL);

  Row *row = &g_array_index (self->rows, Row, index);

  if (is_pool != NULL)
    *is_pool = row->is_pool;
  *statistics = row->statistics;
  return row->name;
}

/**
 * drover_shutdown_report_get_abandoned:
 * @self: a report
 *
 * Returns: (transfer none) (element-type DroverAbandonedWork): all the work that the shutdown abandoned
 *
 * Since: 0.1
 */
GPtrArray *
drover_shutdown_report_get_abandoned (DroverShutdownReport *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_REPORT (self), NULL);

  return self->abandoned;
}

/**
 * drover_shutdown_report_get_abandoned_count:
 * @self: a report
 *
 * Returns: the number of work items that the shutdown abandoned, including those that it stored
 *
 * Since: 0.2
 */
guint64
drover_shutdown_report_get_abandoned_count (DroverShutdownReport *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_REPORT (self), 0);

  return self->abandoned_count;
}

/**
 * drover_shutdown_report_get_stored_count:
 * @self: a report
 *
 * Returns: the number of abandoned work items that were stored, for the next start to restore
 *
 * Since: 0.2
 */
guint64
drover_shutdown_report_get_stored_count (DroverShutdownReport *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_REPORT (self), 0);

  return self->stored_count;
}

/**
 * drover_shutdown_report_is_clean:
 * @self: a report
 *
 * Returns: whether the shutdown was not forced, and stored all the work that it abandoned
 *
 * Since: 0.2
 */
gboolean
drover_shutdown_report_is_clean (DroverShutdownReport *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_REPORT (self), FALSE);

  return !self->forced && self->stored_count == self->abandoned_count;
}
