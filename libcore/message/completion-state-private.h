/* The callbacks and references that an exchange uses when it ends. */

#pragma once

#include "routing-hooks-private.h"

#include <drover/message/drover-exchange.h>

/* Set by the code that starts the exchange, through route/runtime/. Only `callbacks` changes while it runs. */
typedef struct
{
  DroverUnitOfWork *unit_of_work;                                       /* a branch only borrows its parent's */
  void (*on_end) (DroverExchange *exchange, DroverRunQueue *run_queue); /* takes the reference of the run */
  void (*on_routed) (DroverExchange *root, const GError *error);        /* called once, also if it is abandoned */
  gpointer data;                                                        /* for `on_end` and `on_routed` */
  GDestroyNotify free_data;
  DroverSuspension *requester;         /* of the exchange that waits for this one's result */
  DroverSuspension *blocked_parent;    /* of the exchange that created this asynchronous copy, if it is throttled */
  DroverCompletionCallback *callbacks; /* see drover_exchange_add_completion () */
} DroverCompletionState;
