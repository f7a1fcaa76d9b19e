/* Functions on suspensions for the routing layer, in addition to <drover/route/drover-suspension.h>. */

#pragma once

#include <drover/drover-unstable.h>
#include <drover/route/drover-suspension.h>

/* An active suspension, as seen by deadlock detection. All the pointers are borrowed. */
typedef struct
{
  DroverSuspension *suspension;
  DroverExchange *exchange;
  DroverSuspension *parent; /* that of the exchange that is blocked on this asynchronous copy, or NULL */
  gpointer resource;        /* see drover_suspension_set_resource () */
  gint64 max_holders;
} DroverSuspensionState;

typedef void (*DroverSuspensionFunc) (const DroverSuspensionState *state, gpointer data);

void drover_suspension_set_resource (DroverSuspension *self, gpointer resource, gint64 max_holders);
gboolean drover_exchange_foreach_suspension (DroverExchange *root, DroverSuspensionFunc func, gpointer data);
void drover_suspension_end_and_unref (gpointer suspension);
DroverQueuedMessage *drover_suspension_copy_message (DroverSuspension *self);
DroverExchange *drover_suspension_get_root (DroverSuspension *self);
gboolean drover_exchange_reply (DroverExchange *self);
void drover_exchange_interrupt (DroverExchange *root);
