/* A link: one step of a chain, and its future. */

#pragma once

#include "executor/future/dependency-private.h"

#include <drover/executor/drover-continuation.h>

typedef enum : guint8
{
  LINK_THEN = DROVER_TRIGGER_THEN,
  LINK_CATCH = DROVER_TRIGGER_CATCH,
  LINK_FINALLY = DROVER_TRIGGER_FINALLY,
  LINK_SHIELD, /* has no function, and does not cancel its source */
  LINK_UNWRAP, /* has no function, and takes the future that is its source's result */
} DroverLinkKind;

/* Until drover_link_start (), the caller may set `placement`, `extra->context`, and `takes_result` with
 * `free_result`. */
[[nodiscard]] DroverFuture *drover_link_new (DroverFuture *source, DroverLinkKind kind, gpointer func, gpointer data,
                                             GDestroyNotify destroy);

/* Attaches @link to its source. If @executor is NULL, it runs in its main context, or else inline. Returns @link. */
DroverFuture *drover_link_start (DroverFuture *link, DroverExecutor *executor, const DroverTaskOptions *options);

/* Returns a future with the outcome of the future that @task returns. Nothing else may read the result of @task. */
[[nodiscard]] static inline DroverFuture *
drover_future_unwrap (DroverFuture *task)
{
  return drover_link_start (drover_link_new (task, LINK_UNWRAP, NULL, NULL, NULL), NULL, NULL);
}
