/* The fields of a shutdown, for libcore/lifecycle only. shutdown-phases.c describes its phases. */

#pragma once

#include "lifecycle/lifecycle-private.h"
#include "shutdown-control-private.h"
#include "shutdown-report-private.h"
#include "shutdown-settings-private.h"
#include "watchdog-private.h"

#include <drover/executor/drover-executor-manager.h>
#include <internal/atomic.h>

typedef enum
{
  DROVER_SCOPE_SUSPEND, /* some services drain, and stay suspended */
  DROVER_SCOPE_STOP,    /* some services drain and stop */
  DROVER_SCOPE_CONTEXT, /* all services, then all pools */
} DroverShutdownScope;

typedef enum
{
  DROVER_PHASE_INITIAL,
  DROVER_PHASE_DRAINING,       /* the services have been notified, and drain */
  DROVER_PHASE_AWAITING_POOLS, /* the pools drain, or their cancelled tasks return */
  DROVER_PHASE_FINALIZING,     /* it finishes when `pending_operations` is 0 */
  DROVER_PHASE_FINISHED,
} DroverShutdownPhase;

/* The state of shutdown-deadline.c. */
typedef struct
{
  GSource *source;
  DroverShutdownSettings settings; /* as last applied */
  gint64 strategy_deadline;        /* set through the property "deadline", or G_MAXINT64 */
  gint64 next_progress_time;
  gboolean has_logged_timeout;
} DroverShutdownTimer;

/* The mutable fields are used only in `main_context`, except the atomic ones and those that `lock` guards. */
struct _DroverShutdown
{
  GObject parent_instance;
  GMainContext *main_context; /* a takeover replaces it, under `lock`; see watchdog.c */
  DroverExecutorManager *manager;
  DroverShutdownStrategy *strategy;
  DroverWatchdog *watchdog; /* or NULL */
  DroverShutdownScope scope;
  GPtrArray *services;  /* in shutdown order */
  gboolean is_reversed; /* the shutdown order is the reverse of the startup order */
  gint64 start_time;
  gint64 timeout; /* in microseconds, or -1 for that of the strategy */

  DroverShutdownPhase phase;
  _Atomic gboolean is_forced;
  _Atomic guint progress_count; /* relaxed; only its changes matter */
  gint64 deadline;
  DroverShutdownTimer timer;
  gboolean suppress_logging;
  gboolean list_in_flight;
  guint pending_operations;
  gboolean is_stopping_services; /* in the last phase, which it keeps from finishing */
  gboolean is_taken_over;
  gpointer blocked_callee;     /* after a takeover: the service or strategy that has not returned, or NULL */
  GPtrArray *joined_shutdowns; /* the earlier shutdowns of single services, which are forced with this one */
  GCancellable *cancellable;
  GCancellable *pool_wait_cancellable;
  GSource *pool_timeout_source;
  GPtrArray *pools;
  DroverShutdownReport *report;
  GError *error; /* from the first service that failed to stop */

  GMutex lock;
  GPtrArray
      *pending_notifications; /* lock: DroverAbandonedWork for which "abandoned" has not been emitted yet; or NULL */
};

DroverShutdown *drover_shutdown_new (GMainContext *main_context, DroverExecutorManager *manager,
                                     DroverShutdownStrategy *strategy, DroverShutdownScope scope, GPtrArray *services,
                                     gint64 timeout);
gboolean drover_shutdown_get_outcome (DroverShutdown *self, GError **error);
void drover_shutdown_emit_abandoned (DroverShutdown *self, DroverAbandonedWork *work);
void drover_shutdown_emit_finished (DroverShutdown *self);

/* Returns the service at @index of the startup order. */
static inline DroverService *
drover_shutdown_get_started_service (DroverShutdown *self, guint index)
{
  return self->services->pdata[self->is_reversed ? self->services->len - 1 - index : index];
}

/* shutdown-deadline.c */
void drover_shutdown_update_deadline (DroverShutdown *self);
gint64 drover_shutdown_get_termination_timeout (DroverShutdown *self);

/* shutdown-phases.c */
void drover_shutdown_take_over (DroverShutdown *self, GMainContext *main_context, gpointer blocked_callee,
                                gboolean finishes_now);

/* shutdown-statistics.c */
void drover_shutdown_emit_pending_notifications (DroverShutdown *self);
void drover_shutdown_log_abandoned (DroverShutdown *self, DroverAbandonedWork *work);
void drover_shutdown_log_in_flight (DroverShutdown *self, DroverLogLevel level);
void drover_shutdown_log_progress (DroverShutdown *self, gint64 now);
void drover_shutdown_abandon_service_work (DroverShutdown *self);
void drover_shutdown_abandon_queued_tasks (DroverShutdown *self);
void drover_shutdown_abandon_late_timers (DroverShutdown *self);
void drover_shutdown_abandon_running_tasks (DroverShutdown *self);
void drover_shutdown_write_report (DroverShutdown *self);
