/* Whether an exchange has failed or halted. */

#pragma once

#include <drover/message/drover-exchange.h>

/* Why an exchange that has no error runs no more steps. */
typedef enum : guint8
{
  DROVER_HALT_NONE,
  DROVER_HALT_STOPPED, /* by the `stop` step */
  DROVER_HALT_HANDLED, /* it failed, and an error handler has handled that */
  DROVER_HALT_SKIPPED, /* it is a branch whose result was no longer needed */
} DroverHaltReason;

/* Embedded in an exchange, and saved on the heap while steps that handle the error run. Code outside this directory and
 * route/runtime/ changes it through the functions below and the inline ones in exchange-private.h. */
typedef struct
{
  GError *error;
  char *failed_at; /* "route id/step id" of the step that set `error` */
  DroverHaltReason halt;
  bool is_exhausted;      /* an error handler has processed `error`, so enclosing ones only propagate it */
  bool is_log_suppressed; /* `error` is not logged when the exchange ends */
} DroverOutcome;

void drover_exchange_halt (DroverExchange *self, DroverHaltReason reason);
void drover_exchange_adopt_failure (DroverExchange *self, DroverExchange *source);
DroverOutcome *drover_exchange_take_outcome (DroverExchange *self);
void drover_exchange_restore_outcome (DroverExchange *self, DroverOutcome *outcome);
void drover_outcome_free (DroverOutcome *self);
