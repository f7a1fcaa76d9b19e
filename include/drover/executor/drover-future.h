#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DroverFutureState:
 * @DROVER_FUTURE_STATE_PENDING: the task is queued, its timer is not yet due, or it waits for another future
 * @DROVER_FUTURE_STATE_RUNNING: the task is running
 * @DROVER_FUTURE_STATE_COMPLETED: the task returned its result
 * @DROVER_FUTURE_STATE_FAILED: the task returned an error, or was rejected as part of a batch
 * @DROVER_FUTURE_STATE_CANCELLED: the task will not run: it was cancelled, or its pool abandoned it
 *
 * The state of a future. The last three are final.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_FUTURE_STATE_PENDING,
  DROVER_FUTURE_STATE_RUNNING,
  DROVER_FUTURE_STATE_COMPLETED,
  DROVER_FUTURE_STATE_FAILED,
  DROVER_FUTURE_STATE_CANCELLED,
} DroverFutureState;

typedef struct _DroverFuture DroverFuture;

#define DROVER_TYPE_FUTURE (drover_future_get_type ())
DROVER_AVAILABLE_IN_0_1
GType drover_future_get_type (void);

DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_future_new_promise (void);
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_new_for_result (gpointer result, GDestroyNotify free_result) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_new_for_value (const GValue *value) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_new_for_error (const GError *error) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
gboolean drover_future_resolve_value (DroverFuture *self, const GValue *value);
DROVER_AVAILABLE_IN_0_1
gboolean drover_future_resolve (DroverFuture *self, gpointer result, GDestroyNotify free_result);
DROVER_AVAILABLE_IN_0_1
gboolean drover_future_reject (DroverFuture *self, const GError *error);
DROVER_AVAILABLE_IN_0_1
gboolean drover_future_fail (DroverFuture *self, const char *message);

DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_future_ref (DroverFuture *self);
DROVER_AVAILABLE_IN_0_1
void drover_future_unref (DroverFuture *self);
DROVER_AVAILABLE_IN_0_1
DroverFutureState drover_future_get_state (DroverFuture *self);
DROVER_AVAILABLE_IN_0_1
gpointer drover_future_get_result (DroverFuture *self);
DROVER_AVAILABLE_IN_0_2
const GValue *drover_future_get_value (DroverFuture *self);
DROVER_AVAILABLE_IN_0_2
const GError *drover_future_get_error (DroverFuture *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_future_cancel (DroverFuture *self);

DROVER_AVAILABLE_IN_0_1
gboolean drover_future_wait (DroverFuture *self, gint64 timeout, GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_future_wait_async (DroverFuture *self, gint64 timeout, GCancellable *cancellable,
                               GAsyncReadyCallback callback, gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_future_wait_finish (GAsyncResult *result, GError **error);

DROVER_AVAILABLE_IN_0_2
void drover_future_get_value_async (DroverFuture *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                                    gpointer user_data);
DROVER_AVAILABLE_IN_0_2
const GValue *drover_future_get_value_finish (DroverFuture *self, GAsyncResult *result, GError **error);

DROVER_AVAILABLE_IN_0_1
gboolean drover_future_wait_all (DroverFuture **futures, gsize n_futures, gint64 timeout, GCancellable *cancellable,
                                 GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_future_wait_all_async (DroverFuture **futures, gsize n_futures, gint64 timeout, GCancellable *cancellable,
                                   GAsyncReadyCallback callback, gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_future_wait_all_finish (GAsyncResult *result, GError **error);

DROVER_AVAILABLE_IN_0_1
gssize drover_future_wait_any (DroverFuture **futures, gsize n_futures, gint64 timeout, GCancellable *cancellable,
                               GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_future_wait_any_async (DroverFuture **futures, gsize n_futures, gint64 timeout, GCancellable *cancellable,
                                   GAsyncReadyCallback callback, gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gssize drover_future_wait_any_finish (GAsyncResult *result, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverFuture, drover_future_unref)

G_END_DECLS
