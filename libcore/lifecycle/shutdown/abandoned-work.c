/* The record of work that a shutdown abandoned. */

#include <drover/lifecycle/drover-abandoned-work.h>
#include <internal/atomic.h>

/**
 * DroverAbandonedWork:
 *
 * A message, task or other work item that a shutdown abandoned, or a number of items that their service can only count.
 * Any thread may read it.
 *
 * Since: 0.1
 */
struct _DroverAbandonedWork
{
  char *owner;
  char *description;
  GValue payload;
  guint64 count;
  gboolean is_redeliverable;
  _Atomic gboolean is_stored; /* sequentially consistent; the other fields are constant once the record is shared */
};

G_DEFINE_BOXED_TYPE (DroverAbandonedWork, drover_abandoned_work, drover_abandoned_work_ref, drover_abandoned_work_unref)

/**
 * drover_abandoned_work_new:
 * @owner: the name of the service or pool that had the work
 * @description: identifies the work in the log
 * @payload: (nullable): the message, task or other object, which is copied
 * @is_redeliverable: whether its source will redeliver it
 *
 * Returns: (transfer full): a record for drover_shutdown_abandon()
 *
 * Since: 0.1
 */
DroverAbandonedWork *
drover_abandoned_work_new (const char *owner, const char *description, const GValue *payload, gboolean is_redeliverable)
{
  g_return_val_if_fail (owner != NULL, NULL);
  g_return_val_if_fail (description != NULL, NULL);

  DroverAbandonedWork *self = g_atomic_rc_box_new0 (DroverAbandonedWork);

  self->owner = g_strdup (owner);
  self->description = g_strdup (description);
  self->count = 1;
  self->is_redeliverable = is_redeliverable;
  if (payload != NULL)
    g_value_copy (payload, g_value_init (&self->payload, G_VALUE_TYPE (payload)));

  return self;
}

/**
 * drover_abandoned_work_ref:
 * @self: a record
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.1
 */
DroverAbandonedWork *
drover_abandoned_work_ref (DroverAbandonedWork *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
abandoned_work_clear (gpointer data)
{
  DroverAbandonedWork *self = data;

  g_free (self->owner);
  g_free (self->description);
  g_value_unset (&self->payload);
}

/**
 * drover_abandoned_work_unref:
 * @self: (transfer full): a record
 *
 * Since: 0.1
 */
void
drover_abandoned_work_unref (DroverAbandonedWork *self)
{
  g_atomic_rc_box_release_full (self, abandoned_work_clear);
}

/**
 * drover_abandoned_work_get_owner:
 * @self: a record
 *
 * Returns: (transfer none): the name of the service or pool that had the work
 *
 * Since: 0.1
 */
const char *
drover_abandoned_work_get_owner (DroverAbandonedWork *self)
{
  return self->owner;
}

/**
 * drover_abandoned_work_get_description:
 * @self: a record
 *
 * Returns: (transfer none): the text that identifies the work in the log
 *
 * Since: 0.1
 */
const char *
drover_abandoned_work_get_description (DroverAbandonedWork *self)
{
  return self->description;
}

/**
 * drover_abandoned_work_get_payload:
 * @self: a record
 *
 * For a route, the payload is a #DroverExchange with the message as it was when abandoned. For a pool, it is a
 * #DroverTask, whose data is valid only during the `abandoned` signal.
 *
 * Returns: (transfer none) (nullable): the payload
 *
 * Since: 0.1
 */
const GValue *
drover_abandoned_work_get_payload (DroverAbandonedWork *self)
{
  return G_IS_VALUE (&self->payload) ? &self->payload : NULL;
}

/**
 * drover_abandoned_work_will_return:
 * @self: a record
 *
 * Returns: whether its source will redeliver it, as a file consumer does with a file that stays in its directory
 *
 * Since: 0.1
 */
gboolean
drover_abandoned_work_will_return (DroverAbandonedWork *self)
{
  return self->is_redeliverable;
}

/**
 * drover_abandoned_work_set_count:
 * @self: a record that has not been passed to drover_shutdown_abandon() yet
 * @count: the number of work items that it represents; initially 1
 *
 * Since: 0.2
 */
void
drover_abandoned_work_set_count (DroverAbandonedWork *self, guint64 count)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (count > 0);

  self->count = count;
}

/**
 * drover_abandoned_work_get_count:
 * @self: a record
 *
 * Returns: the number of work items that it represents
 *
 * Since: 0.2
 */
guint64
drover_abandoned_work_get_count (DroverAbandonedWork *self)
{
  g_return_val_if_fail (self != NULL, 0);

  return self->count;
}

/**
 * drover_abandoned_work_mark_stored:
 * @self: a record
 *
 * Records that the work has been written to durable storage, from which the next start restores it. Call it, from any
 * thread, after the write has succeeded and before the shutdown finishes.
 *
 * Since: 0.2
 */
void
drover_abandoned_work_mark_stored (DroverAbandonedWork *self)
{
  g_return_if_fail (self != NULL);

  atomic_store (&self->is_stored, TRUE);
}

/**
 * drover_abandoned_work_is_stored:
 * @self: a record
 *
 * The result is final once the shutdown has finished. During the `abandoned` signal, the write may still be pending.
 *
 * Returns: whether the work has been stored, for the next start to restore
 *
 * Since: 0.2
 */
gboolean
drover_abandoned_work_is_stored (DroverAbandonedWork *self)
{
  g_return_val_if_fail (self != NULL, FALSE);

  return atomic_load (&self->is_stored);
}
