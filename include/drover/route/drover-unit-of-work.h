#pragma once

#include <drover/message/drover-exchange.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

/*
 * For components. A unit of work delays the acknowledgement of a message's source until its last reference is released.
 * The exchange has one reference until it has been routed. Each asynchronous copy and queued message has another, and a
 * component takes one for work that continues after its step has returned.
 */
typedef struct _DroverUnitOfWork DroverUnitOfWork;

DROVER_AVAILABLE_IN_0_2
DroverUnitOfWork *drover_exchange_ref_unit_of_work (DroverExchange *self);
DROVER_AVAILABLE_IN_0_2
void drover_unit_of_work_release (DroverUnitOfWork *self, const GError *error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_exchange_allows_async_confirmation (DroverExchange *self);

/* For producers. A send that an exchange has continued past, and whose result is not known yet. */
typedef struct _DroverConfirmation DroverConfirmation;

DROVER_AVAILABLE_IN_0_2
DroverConfirmation *drover_exchange_defer_confirmation (DroverExchange *self);
DROVER_AVAILABLE_IN_0_2
void drover_confirmation_complete (DroverConfirmation *self, const GError *error);

#endif

G_END_DECLS
