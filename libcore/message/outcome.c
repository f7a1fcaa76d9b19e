/* Halts an exchange, and moves its outcome to another exchange or to the heap and back. */

#include "outcome-private.h"

#include "exception-private.h"
#include "exchange-private.h"

/* Makes @self run no more steps. Its frames are still popped one by one, and their leave functions called. */
void
drover_exchange_halt (DroverExchange *self, DroverHaltReason reason)
{
  self->outcome.halt = reason;
  self->execution.next = NULL;
}

/* Copies the error of @source, if any, unless @self has one already. */
void
drover_exchange_adopt_failure (DroverExchange *self, DroverExchange *source)
{
  if (source->outcome.error != NULL && self->outcome.error == NULL)
    {
      g_free (self->outcome.failed_at);
      self->outcome.error = g_error_copy (source->outcome.error);
      self->outcome.failed_at = g_strdup (source->outcome.failed_at);
      self->outcome.is_exhausted = source->outcome.is_exhausted;
    }
}

/* Returns the outcome and resets it, so that @self runs steps again. Stores the error in CamelExceptionCaught. */
DroverOutcome *
drover_exchange_take_outcome (DroverExchange *self)
{
  if (self->outcome.error != NULL)
    drover_exchange_put_property (self, DROVER_NAME ("CamelExceptionCaught"),
                                  drover_value_new_error (self->outcome.error));

  DroverOutcome *outcome = g_memdup2 (&self->outcome, sizeof *outcome);

  self->outcome = (DroverOutcome){};
  return outcome;
}

/* Undoes drover_exchange_take_outcome (), and frees @outcome. An error set since then takes precedence. */
void
drover_exchange_restore_outcome (DroverExchange *self, DroverOutcome *outcome)
{
  if (self->outcome.error == NULL)
    {
      self->outcome.error = g_steal_pointer (&outcome->error);
      self->outcome.failed_at = g_steal_pointer (&outcome->failed_at);
      self->outcome.is_exhausted = outcome->is_exhausted;
      self->outcome.is_log_suppressed = outcome->is_log_suppressed;
    }

  if (outcome->halt != DROVER_HALT_NONE)
    drover_exchange_halt (self, outcome->halt);
  drover_outcome_free (outcome);
}

void
drover_outcome_free (DroverOutcome *self)
{
  g_clear_error (&self->error);
  g_free (self->failed_at);
  g_free (self);
}
