#pragma once

#include <drover/message/drover-exchange.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

/*
 * For components: an exchange that is waiting without occupying a thread. A suspension ends exactly once, when it is
 * first claimed: by the component, by its timeout or by a forced shutdown.
 */
typedef struct _DroverSuspension DroverSuspension;

DROVER_AVAILABLE_IN_0_1
DroverSuspension *drover_exchange_suspend (DroverExchange *self, gint64 timeout, const char *description);
DROVER_AVAILABLE_IN_0_1
DroverSuspension *drover_suspension_ref (DroverSuspension *self);
DROVER_AVAILABLE_IN_0_1
void drover_suspension_unref (DroverSuspension *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_suspension_has_ended (DroverSuspension *self);
DROVER_AVAILABLE_IN_0_1
DroverExchange *drover_suspension_claim (DroverSuspension *self);
DROVER_AVAILABLE_IN_0_1
void drover_suspension_end (DroverSuspension *self, GError *error);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_resume (DroverExchange *self);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_retry (DroverExchange *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverSuspension, drover_suspension_unref)

#endif

G_END_DECLS
