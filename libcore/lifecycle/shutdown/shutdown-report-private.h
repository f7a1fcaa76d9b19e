/* The fields of a shutdown report, and the functions that fill and log it. */

#pragma once

#include <drover/lifecycle/drover-shutdown-report.h>

struct _DroverShutdownReport
{
  GObject parent_instance;
  gboolean forced;
  gint64 duration;
  GArray *rows;            /* Row: the statistics of each service and pool */
  GPtrArray *abandoned;    /* DroverAbandonedWork */
  guint64 abandoned_count; /* the work items that `abandoned` represents */
  guint64 stored_count;    /* those of `abandoned_count` that were stored */
};

void drover_shutdown_report_add_row (DroverShutdownReport *self, const char *name, gboolean is_pool,
                                     const DroverTally *statistics);
void drover_shutdown_report_count_abandoned (DroverShutdownReport *self);
char *drover_shutdown_report_describe_stored (guint64 stored_count, guint64 abandoned_count);
void drover_shutdown_report_log (DroverShutdownReport *self);
