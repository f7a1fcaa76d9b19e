/* The error and the typed result of a future, and futures that are created done. */

#include "dependency-private.h"

/* A future's result is a GValue if and only if this is its owner's `free_result`. */
static void
free_value (gpointer value)
{
  g_value_unset (value);
  g_free (value);
}

static GValue *
copy_value (const GValue *value)
{
  GValue *copy = g_new0 (GValue, 1);

  g_value_copy (value, g_value_init (copy, G_VALUE_TYPE (value)));
  return copy;
}

DroverFuture *
drover_future_get_result_owner (DroverFuture *self)
{
  DroverFuture *source = self->kind == FUTURE_KIND_DERIVED ? ((DroverDerivedFuture *) self)->source : NULL;

  return source != NULL ? source : self;
}

static GError *
get_cancelled_error (void)
{
  static GError *error;

  if (g_once_init_enter (&error))
    g_once_init_leave (&error, g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CANCELLED, "the task was cancelled"));

  return error;
}

/**
 * drover_future_get_error:
 * @self: a future
 *
 * Returns: (nullable) (transfer none): the error of a future that has failed, or %G_IO_ERROR_CANCELLED for one that was
 *   cancelled; otherwise %NULL. It is valid for as long as the future.
 *
 * Since: 0.2
 */
const GError *
drover_future_get_error (DroverFuture *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  DroverFutureState state = drover_future_get_state (self);

  if (state == DROVER_FUTURE_STATE_CANCELLED)
    return get_cancelled_error ();

  return state == DROVER_FUTURE_STATE_FAILED ? self->error : NULL;
}

/**
 * drover_future_get_value:
 * @self: a future
 *
 * Gets a typed result: one that comes from drover_future_new_for_value() or drover_future_resolve_value(), directly or
 * through a chain.
 *
 * Returns: (nullable) (transfer none): the value, which is valid for as long as the future; %NULL if the future has not
 *   completed, or its result is not typed
 *
 * Since: 0.2
 */
const GValue *
drover_future_get_value (DroverFuture *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  gpointer result = drover_future_get_result (self);

  return result != NULL && drover_future_get_result_owner (self)->free_result == free_value ? result : NULL;
}

/**
 * drover_future_resolve_value:
 * @self: a future from drover_future_new_promise()
 * @value: (nullable): its result, which is copied; %NULL for none
 *
 * Completes a promise with a typed result. The caller holds a reference throughout.
 *
 * Returns: whether this call completed it
 *
 * Since: 0.2
 */
gboolean
drover_future_resolve_value (DroverFuture *self, const GValue *value)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (self->kind == FUTURE_KIND_PROMISE, FALSE);
  g_return_val_if_fail (value == NULL || G_IS_VALUE (value), FALSE);

  return drover_future_resolve (self, value != NULL ? copy_value (value) : NULL, free_value);
}

/**
 * drover_future_new_for_result: (skip)
 * @result: (nullable): the result
 * @free_result: (nullable): frees @result, once no future has it as its result
 *
 * Returns: (transfer full): a future that has completed
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_new_for_result (gpointer result, GDestroyNotify free_result)
{
  DroverFuture *self = drover_future_new_promise ();

  self->result = result;
  self->free_result = free_result;
  tsan_release (self);
  store_relaxed (&self->state, DROVER_FUTURE_STATE_COMPLETED);
  return self;
}

/**
 * drover_future_new_for_value: (constructor)
 * @value: (nullable): the result, which is copied; %NULL for none
 *
 * Returns: (transfer full): a future that has completed with a typed result
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_new_for_value (const GValue *value)
{
  g_return_val_if_fail (value == NULL || G_IS_VALUE (value), NULL);

  return drover_future_new_for_result (value != NULL ? copy_value (value) : NULL, free_value);
}

/**
 * drover_future_new_for_error: (constructor)
 * @error: the cause of the failure, which is copied
 *
 * Returns: (transfer full): a future that has failed
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_new_for_error (const GError *error)
{
  g_return_val_if_fail (error != NULL, NULL);

  DroverFuture *self = drover_future_new_promise ();

  drover_future_reject (self, error);
  return self;
}
