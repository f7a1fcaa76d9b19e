/* One reload, which replaces the changed routes while the others run. All of it runs in the context's main context.
 *
 *   1. Plan: read, compile and check everything. An error ends the reload here, with nothing modified.
 *   2. Drain the old routes whose sources cannot have two consumers. Their messages are still sent to the old routes.
 *   3. Start the new routes with their consumers closed. If one fails, none has accepted a message yet: stop them, and
 *      restart those of step 2.
 *   4. In the same callback, open the consumers. A queue or direct endpoint moves to its new consumer with no gap.
 *   5. Drain the other old routes: first those whose source has a new consumer, then the rest, callers before callees.
 *
 * The context's shutdown can begin only between callbacks, and then finds a started consumer for every queue and direct
 * endpoint: the old one before step 3, and the new one after it. It also drains the old routes that remain. */

#pragma once

#include "plan-private.h"
#include "reloader-private.h"
#include "route/runtime/route-private.h"

typedef struct _DroverReload DroverReload;
typedef void (*DroverReloadStepFunc) (DroverReload *self);

struct _DroverReload
{
  DroverReloader *reloader;
  DroverOptionTarget *target;
  GPtrArray *tasks; /* GTask: the requests that this reload completes */
  gint64 start_time;
  DroverReloadPlan *plan;
  GHashTable *desired_statuses; /* an old route → the DroverStatus that it or its replacement should have */
  GPtrArray *remaining_routes;  /* the old routes that step 5 has yet to stop */
  guint pending_stop_count;
  DroverReloadStepFunc next_step; /* called when `pending_stop_count` reaches 0 */
  GError *abandoned_error;        /* of the first route shutdown that abandoned work */
};

/* reload.c: steps 1 and 2, and completion */
gboolean drover_reload_check_running (DroverReload *self, GError **error);
void drover_reload_stop_routes (DroverReload *self, GPtrArray *routes, DroverAction action,
                                DroverReloadStepFunc next_step);
void drover_reload_finish (DroverReload *self, const char *summary, GError *error);

/* reload-switch.c: steps 3 and 4 */
void drover_reload_switch_routes (DroverReload *self);

/* reload-removal.c: step 5 */
void drover_reload_remove_old_routes (DroverReload *self);

/* Returns whether a new consumer of the source of @route may start before @route has stopped. */
static inline gboolean
drover_route_supports_handover (DroverRoute *route)
{
  return (DROVER_ENDPOINT_GET_CLASS (route->source)->flags & DROVER_ENDPOINT_FLAGS_SUPPORTS_HANDOVER) != 0;
}
