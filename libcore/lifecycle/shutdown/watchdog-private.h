/* The watchdog of a context's shutdown; see watchdog.c. Each function does nothing if @self is NULL. */

#pragma once

#include <drover/lifecycle/drover-shutdown.h>
#include <internal/atomic.h>

typedef struct _DroverWatchdog DroverWatchdog;

/* The status with which the process exits if its main context stays blocked. */
constexpr int DROVER_EXIT_STATUS_FORCED = 3;

/* For this long without progress, the main context counts as blocked. */
constexpr GTimeSpan DROVER_STALL_TIMEOUT = 2 * G_TIME_SPAN_SECOND;

/* It may end the process if @exit_allowed_count is positive, which must stay valid until the shutdown finishes. */
[[nodiscard]] DroverWatchdog *drover_watchdog_new (DroverShutdown *shutdown, const _Atomic int *exit_allowed_count);
void drover_watchdog_free (DroverWatchdog *self);

/* Any thread may call these. */
void drover_watchdog_set_deadline (DroverWatchdog *self, gint64 deadline);
void drover_watchdog_expire (DroverWatchdog *self);

/* Enclose each call of a strategy or of a service's `stop`. drover_watchdog_enter_call () returns @outer_callee. */
gpointer drover_watchdog_enter_call (DroverWatchdog *self, gpointer callee);
void drover_watchdog_leave_call (DroverWatchdog *self, gpointer outer_callee);

/* If another thread has taken the shutdown over, blocks until that has finished it. */
void drover_watchdog_await_takeover (DroverWatchdog *self);

/* Call the first when the shutdown begins to finish, and the second when it has. */
void drover_watchdog_stop (DroverWatchdog *self);
void drover_watchdog_join (DroverWatchdog *self);
