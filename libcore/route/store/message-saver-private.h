/* Decides which messages an engine stores, and passes them to its store worker. */

#pragma once

#include "route/compiler/step-private.h"
#include "route/engine/engine-private.h"

#include <drover/store/drover-store.h>

/* The attributes of a stored message. They are part of the stored format. */
#define DROVER_ATTRIBUTE_POSITION "position"    /* see resume-position.c */
#define DROVER_ATTRIBUTE_SEND_URI "send-uri"    /* where a send from code was going */
#define DROVER_ATTRIBUTE_REMAINING "timeout-us" /* the time that was left until its group's timeout */

/* The start of the cause of a message that waits for an operator. If such a message is restorable, it was replayed. */
#define DROVER_KEPT_PREFIX "not restored: "

/* Where a message that no route has admitted was waiting. All of it is borrowed. */
typedef struct
{
  const char *owner;     /* its name in the shutdown's report */
  const char *queue_uri; /* or NULL */
  DroverStep *step;      /* the aggregate step of its group, or NULL */
  const char *group_key;
  gint64 remaining_time; /* until the group's timeout, in microseconds; -1 if it has none */
} DroverWaitLocation;

DroverAbandonedWork *drover_exchange_describe_interrupted (DroverExchange *root);
DroverAbandonedWork *drover_exchange_describe_waiting (DroverExchange *self, const DroverWaitLocation *location);
gboolean drover_engine_save_abandoned (DroverEngine *self, DroverShutdown *shutdown, DroverAbandonedWork *work);
void drover_engine_discard_abandoned (DroverEngine *self, DroverShutdown *shutdown, DroverAbandonedWork *work);

gboolean drover_exchange_throttle_failure (DroverExchange *root);
gboolean drover_exchange_save_failure (DroverExchange *root);
void drover_exchange_end_part (DroverExchange *self);
DroverFuture *drover_route_save_rejected (DroverRoute *self, DroverExchange *exchange, const GError *cause);
