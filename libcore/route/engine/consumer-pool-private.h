/* The pool named "routes", on which all consumers run and exchanges resume. */

#pragma once

#include "engine-private.h"

#include <drover/executor/drover-scheduled-executor.h>
#include <internal/atomic.h>

/* Embedded in the engine, and written by consumer-pool.c. "lock" means the engine's. */
typedef struct
{
  DroverScheduledExecutor *_Atomic executor; /* replaced under lock, and not while a route runs */
  gboolean is_current;                       /* lock: `executor` was chosen since the context last started */
  gboolean is_owned;                         /* lock: the engine created `executor`; it is not from the registry */
  gint64 applied_sizes;                      /* lock: the sizes that the engine last set, packed into one number */
  guint total_concurrency;                   /* lock: of the running routes */
  guint max_route_concurrency;               /* lock: the highest that one route has had */
  gboolean retains_replaced;                 /* set in the main context, after the first forced shutdown */
  GPtrArray *replaced_pools;                 /* lock: see drover_engine_release_replaced_pool () */
} DroverConsumerPool;

void drover_consumer_pool_init (DroverConsumerPool *self);
void drover_consumer_pool_clear (DroverConsumerPool *self);
void drover_consumer_pool_invalidate_locked (DroverConsumerPool *self);
void drover_consumer_pool_retain_replaced (DroverConsumerPool *self);

gboolean drover_engine_resize_consumer_pool (DroverEngine *engine, int concurrency_change, GError **error);
void drover_engine_release_replaced_pool (DroverEngine *engine, gpointer pool);
