#include "lifecycle/lifecycle-private.h"

/**
 * DroverShutdownAware:
 *
 * Lets a service that has work in flight take part in a graceful shutdown. While the shutdown waits for the service,
 * it checks it every 20 ms, and at once after drover_shutdown_aware_notify_drained(). #DroverWorkCounter implements it.
 *
 * Call these functions in the context's main context, unless one says otherwise.
 *
 * Since: 0.1
 */
G_DEFINE_INTERFACE (DroverShutdownAware, drover_shutdown_aware, G_TYPE_OBJECT)

#define METHOD(name) (DROVER_SHUTDOWN_AWARE_GET_IFACE (self)->name)

static guint drained_signal;

static void
drover_shutdown_aware_default_init (DroverShutdownAwareInterface *iface)
{
  /**
   * DroverShutdownAware::drained:
   * @self: the service
   *
   * Emitted on the thread that ended its last work item.
   */
  drained_signal =
      g_signal_new ("drained", G_TYPE_FROM_INTERFACE (iface), G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

/**
 * drover_shutdown_aware_get_pending:
 * @self: a service
 *
 * Returns: the number of its work items that are queued or in flight
 *
 * Since: 0.1
 */
guint
drover_shutdown_aware_get_pending (DroverShutdownAware *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_AWARE (self), 0);

  return METHOD (get_pending) != NULL ? METHOD (get_pending) (self) : 0;
}

/**
 * drover_shutdown_aware_is_drained:
 * @self: a service
 *
 * Returns: whether it can be stopped now without losing work
 *
 * Since: 0.1
 */
gboolean
drover_shutdown_aware_is_drained (DroverShutdownAware *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_AWARE (self), TRUE);

  return METHOD (is_drained) != NULL ? METHOD (is_drained) (self) : drover_shutdown_aware_get_pending (self) == 0;
}

/**
 * drover_shutdown_aware_should_defer:
 * @self: a service
 *
 * Returns: whether it continues to accept work until the services that are not deferred have drained
 *
 * Since: 0.1
 */
gboolean
drover_shutdown_aware_should_defer (DroverShutdownAware *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_AWARE (self), FALSE);

  return METHOD (should_defer) != NULL && METHOD (should_defer) (self);
}

/**
 * drover_shutdown_aware_prepare:
 * @self: a service
 * @shutdown: the shutdown; drover_shutdown_is_forced() distinguishes the two notifications
 *
 * Notifies the service that a shutdown has begun, or has been forced.
 *
 * Since: 0.1
 */
void
drover_shutdown_aware_prepare (DroverShutdownAware *self, DroverShutdown *shutdown)
{
  g_return_if_fail (DROVER_IS_SHUTDOWN_AWARE (self));

  DROVER_CALLBACK_SCOPE;

  if (METHOD (prepare) != NULL)
    METHOD (prepare) (self, shutdown);
}

/**
 * drover_shutdown_aware_describe_pending:
 * @self: a service
 *
 * Returns: (transfer full) (nullable): one line for each work item in flight
 *
 * Since: 0.1
 */
char **
drover_shutdown_aware_describe_pending (DroverShutdownAware *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN_AWARE (self), NULL);

  return METHOD (describe_pending) != NULL ? METHOD (describe_pending) (self) : NULL;
}

/**
 * drover_shutdown_aware_get_tally:
 * @self: a service
 * @statistics: (out caller-allocates): its statistics, or zeros if it does not implement `get_tally`
 *
 * Gets the number of work items that the service has accepted, and their outcomes.
 *
 * Since: 0.1
 */
void
drover_shutdown_aware_get_tally (DroverShutdownAware *self, DroverTally *statistics)
{
  g_return_if_fail (DROVER_IS_SHUTDOWN_AWARE (self));

  *statistics = (DroverTally){ 0 };
  if (METHOD (get_tally) != NULL)
    METHOD (get_tally) (self, statistics);
}

/**
 * drover_shutdown_aware_notify_drained:
 * @self: a service
 *
 * Makes a waiting shutdown check the service at once. Call it, from any thread, after the pending count has dropped to
 * 0. Spurious calls are harmless.
 *
 * Since: 0.1
 */
void
drover_shutdown_aware_notify_drained (DroverShutdownAware *self)
{
  g_return_if_fail (DROVER_IS_SHUTDOWN_AWARE (self));

  g_signal_emit (self, drained_signal, 0);
}
