/* Functions on units of work for the routing layer, in addition to <drover/route/drover-unit-of-work.h>. */

#pragma once

#include "message/root-state-private.h"

#include <drover/executor/drover-future.h>
#include <drover/lifecycle/drover-shutdown.h>
#include <drover/route/drover-route.h>
#include <drover/route/drover-unit-of-work.h>

DroverUnitOfWork *drover_unit_of_work_new (DroverRoute *source, gpointer ack_handle, DroverFuture *promise,
                                           gboolean counts_toward_limit);
DroverRoute *drover_unit_of_work_get_source (DroverUnitOfWork *self);
DroverByteCharge *drover_unit_of_work_get_byte_charge (DroverUnitOfWork *self);
void drover_unit_of_work_retain_source (DroverUnitOfWork *self);
gboolean drover_unit_of_work_free_if_unshared (DroverUnitOfWork *self);

gboolean drover_unit_of_work_is_redeliverable (DroverUnitOfWork *self);
gboolean drover_unit_of_work_reports_failure (DroverUnitOfWork *self);
gboolean drover_unit_of_work_is_completed (DroverUnitOfWork *self);

/* For route/store/. */
DroverUnitOfWork *drover_unit_of_work_new_restored (DroverRoute *source, DroverExchange *exchange);
void drover_unit_of_work_set_stored_id (DroverUnitOfWork *self, gint64 id);
gint64 drover_unit_of_work_steal_stored_id (DroverUnitOfWork *self);
void drover_unit_of_work_mark_unsaved (DroverUnitOfWork *self);
void drover_unit_of_work_mark_part_succeeded (DroverUnitOfWork *self);
void drover_unit_of_work_mark_part_failed (DroverUnitOfWork *self);

/* A deferred reference delays the acknowledgement, but neither counts towards max-in-flight nor delays a shutdown. */
DroverUnitOfWork *drover_unit_of_work_ref_deferred (DroverUnitOfWork *self);
void drover_unit_of_work_unref_deferred (DroverUnitOfWork *self, const GError *error);
void drover_unit_of_work_adopt_deferred (DroverUnitOfWork *self, GPtrArray *deferred);
void drover_unit_of_work_adopt_ack_handle (DroverUnitOfWork *self, DroverRoute *source, gpointer ack_handle);

DroverExchange *drover_exchange_copy_with_unit_of_work (DroverExchange *self);
void drover_exchange_mark_forwarded (DroverExchange *self);
void drover_exchange_abandon_queued (DroverExchange *copy, const char *owner, const char *queue_uri,
                                     DroverShutdown *shutdown);
const GError *drover_get_abandoned_error (void);

/* Rejects @promise with @error, or resolves it if that is NULL. */
static inline void
drover_promise_resolve_or_reject (DroverFuture *promise, const GError *error)
{
  if (error != NULL)
    drover_future_reject (promise, error);
  else
    drover_future_resolve (promise, NULL, NULL);
}
