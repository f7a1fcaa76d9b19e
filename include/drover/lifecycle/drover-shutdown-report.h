#pragma once

#include <drover/lifecycle/drover-abandoned-work.h>

G_BEGIN_DECLS

/**
 * DroverTally:
 * @accepted: the number of work items that were accepted
 * @completed: those that succeeded
 * @failed: those that ended with an error
 * @abandoned: those that a shutdown abandoned
 * @stored: those of @abandoned that were stored, for the next start to restore. Since: 0.2
 *
 * The statistics of a service's or a pool's work. After a shutdown, @accepted is the sum of @completed, @failed and
 * @abandoned.
 *
 * Since: 0.1
 */
typedef struct
{
  guint64 accepted;
  guint64 completed;
  guint64 failed;
  guint64 abandoned;
  guint64 stored;

  /*< private >*/
  guint64 padding[3];
} DroverTally;

#define DROVER_TYPE_TALLY (drover_tally_get_type ())
DROVER_AVAILABLE_IN_0_2
GType drover_tally_get_type (void);
DROVER_AVAILABLE_IN_0_2
DroverTally *drover_tally_copy (const DroverTally *self);
DROVER_AVAILABLE_IN_0_2
void drover_tally_free (DroverTally *self);

#define DROVER_TYPE_SHUTDOWN_REPORT (drover_shutdown_report_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverShutdownReport, drover_shutdown_report, DROVER, SHUTDOWN_REPORT, GObject)

DROVER_AVAILABLE_IN_0_1
gboolean drover_shutdown_report_was_forced (DroverShutdownReport *self);
DROVER_AVAILABLE_IN_0_1
gint64 drover_shutdown_report_get_duration (DroverShutdownReport *self);
DROVER_AVAILABLE_IN_0_1
guint drover_shutdown_report_get_n_rows (DroverShutdownReport *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_shutdown_report_get_row (DroverShutdownReport *self, guint index, gboolean *is_pool,
                                            DroverTally *statistics);
DROVER_AVAILABLE_IN_0_1
GPtrArray *drover_shutdown_report_get_abandoned (DroverShutdownReport *self);
DROVER_AVAILABLE_IN_0_2
guint64 drover_shutdown_report_get_abandoned_count (DroverShutdownReport *self);
DROVER_AVAILABLE_IN_0_2
guint64 drover_shutdown_report_get_stored_count (DroverShutdownReport *self);
DROVER_AVAILABLE_IN_0_2
gboolean drover_shutdown_report_is_clean (DroverShutdownReport *self);

G_END_DECLS
