#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

/*
 * Makes a GIO `_async` call and waits for it, which parks a virtual thread and blocks any other:
 *
 *   g_autoptr (GAsyncResult) result = DROVER_AWAIT (timeout, NULL, error, g_file_load_contents_async, file);
 *
 *   if (result == NULL || !g_file_load_contents_finish (file, result, &text, NULL, NULL, error))
 *     return FALSE;
 *
 * The function is followed by its arguments except the last three: the cancellable, the callback and its data. The
 * arguments are evaluated under a lock that all awaits share, so they must not wait.
 *
 * Evaluates to the GAsyncResult, which the caller owns and passes to the `_finish` function. On timeout or cancellation
 * the call is cancelled and the wait continues until the call completes, so its buffers may be on the stack. If the
 * call then fails, the result is NULL, with G_IO_ERROR_TIMED_OUT or G_IO_ERROR_CANCELLED. A NULL `cancellable` means
 * the running task's cancellable.
 */
#define DROVER_AWAIT(timeout, cancellable, error, ...)                                                                 \
  G_GNUC_EXTENSION ({                                                                                                  \
    GError **drover_await_error = (error);                                                                             \
    DroverAwait *drover_await = drover_await_begin ((timeout), (cancellable), drover_await_error);                     \
    if (drover_await != NULL)                                                                                          \
      DROVER_AWAIT_CALL (__VA_ARGS__, drover_await_get_cancellable (drover_await), drover_await_ready, drover_await);  \
    drover_await != NULL ? drover_await_end (drover_await, drover_await_error) : NULL;                                 \
  })
#define DROVER_AWAIT_CALL(function, ...) function (__VA_ARGS__)

/* The individual steps of DROVER_AWAIT, for a call that takes its arguments in a different order. */
typedef struct _DroverAwait DroverAwait;

DROVER_AVAILABLE_IN_0_1
DroverAwait *drover_await_begin (gint64 timeout, GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_1
GCancellable *drover_await_get_cancellable (DroverAwait *self);
DROVER_AVAILABLE_IN_0_1
void drover_await_ready (GObject *source, GAsyncResult *result, gpointer self);
DROVER_AVAILABLE_IN_0_1
GAsyncResult *drover_await_end (DroverAwait *self, GError **error);

#endif

G_END_DECLS
