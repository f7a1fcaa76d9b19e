/* Copies of an exchange that run independently of it: a wire tap, an onCompletion, the result of an aggregate. */

#pragma once

#include "routing-loop-private.h"

/* Counts the copies of a step, all relaxed. The launching and the ending threads write different cache lines. */
typedef struct
{
  CACHE_LINE_PADDING;
  _Atomic guint launched;
  _Atomic guint cached_ended; /* an earlier value of `ended` */
  CACHE_LINE_PADDING;
  _Atomic guint ended;
  CACHE_LINE_PADDING;
} DroverAsyncCopyCounter;

void drover_route_admit_async_copy (DroverRoute *self, DroverExchange *copy, DroverStep *first);
DroverProgress drover_step_launch_async_copy (DroverStep *self, DroverAsyncCopyCounter *copies, DroverExchange *copy,
                                              DroverExchange *parent, DroverRunQueue *run_queue);
