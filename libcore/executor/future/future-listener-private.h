/* Waiting for several futures at once: what future-wait.c and future-async.c share. */

#pragma once

#include "future-private.h"

/* Wakes a thread or a GSource once a given number of `futures` are done. */
typedef struct
{
  DroverFuture **futures;
  GList *links; /* one for each future, for its `listeners`; `data` is cleared once that future has been counted */
  gsize count;
  _Atomic gssize remaining_count; /* how many more must be done; sequentially consistent */
  DroverThread *thread;           /* the thread to unpark; if NULL, `source` is made ready */
  GSource *source;
  gboolean is_passive; /* it does not keep a chain's cancellation from reaching the futures */
} DroverFutureListener;

typedef enum
{
  WAIT_FOR_ALL,
  WAIT_FOR_ANY,
} DroverWaitMode;

/* future-async.c: takes ownership of @task, and returns the outcome of the wait from it. */
void drover_futures_start_async_wait (DroverFuture **futures, gsize count, DroverWaitMode mode, gint64 timeout,
                                      GTask *task);

void drover_future_listener_attach (DroverFutureListener *listener);
void drover_future_listener_detach (DroverFutureListener *listener);

/* Returns the index of the first future that is done, or -1. */
gssize drover_futures_find_done (DroverFuture **futures, gsize count);
gboolean drover_futures_check_generations (DroverFuture **futures, gsize count, GError **error);

/* All @futures must be done. Fails with the error of the first that failed or was cancelled. */
gboolean drover_futures_check_outcomes (DroverFuture **futures, gsize count, GError **error);
