/* The manager's support for monitoring: waking the stall monitor, enabling task timing, and assigning pool ids. */

#include "manager-monitor-private.h"

#include "executor-manager-private.h"
#include "manager-state-private.h"

void
drover_executor_manager_set_monitor_source (DroverExecutorManager *self, GSource *source)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);

  if (!drover_executor_manager_check_generation (self, NULL))
    return;

  g_mutex_lock (&priv->monitor_lock);
  priv->monitor_source = source;
  g_mutex_unlock (&priv->monitor_lock);
}

void
drover_executor_manager_notify_monitor (DroverExecutorManager *self)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->monitor_lock);

  if (priv->monitor_source != NULL)
    g_source_set_ready_time (priv->monitor_source, 0);
}

gboolean
drover_executor_manager_take_saturation_flag (DroverExecutorManager *self)
{
  return atomic_exchange (&drover_executor_manager_get_private (self)->has_saturated_pool, FALSE);
}

void
drover_executor_manager_report_saturation (gpointer manager)
{
  atomic_store (&drover_executor_manager_get_private (manager)->has_saturated_pool, TRUE);
  drover_executor_manager_notify_monitor (manager);
}

const _Atomic int *
drover_executor_manager_get_timing_count (DroverExecutorManager *self)
{
  return &drover_executor_manager_get_private (self)->timing_count;
}

static void
add_timing_count (DroverExecutorManager *self, int delta)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);

  if (!drover_executor_manager_check_generation (self, NULL))
    return;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  g_return_if_fail (load_relaxed (&priv->timing_count) + delta >= 0);
  add_relaxed (&priv->timing_count, delta);
  for (GList *link = priv->pools.head; link != NULL; link = link->next)
    drover_executor_set_timing_enabled (link->data, load_relaxed (&priv->timing_count) > 0);
}

/**
 * drover_executor_manager_begin_timing:
 * @self: a manager
 *
 * Makes its pools time their tasks, and its context's routes time their exchanges, until each call has been matched by
 * drover_executor_manager_end_timing(). That costs three clock reads per task. Any thread may call it.
 *
 * Since: 0.1
 */
void
drover_executor_manager_begin_timing (DroverExecutorManager *self)
{
  g_return_if_fail (DROVER_IS_EXECUTOR_MANAGER (self));

  add_timing_count (self, 1);
}

/**
 * drover_executor_manager_end_timing:
 * @self: a manager
 *
 * Undoes one drover_executor_manager_begin_timing(). The histograms keep their contents.
 *
 * Since: 0.1
 */
void
drover_executor_manager_end_timing (DroverExecutorManager *self)
{
  g_return_if_fail (DROVER_IS_EXECUTOR_MANAGER (self));

  add_timing_count (self, -1);
}

/* Ids are assigned lazily, so that creating a pool costs nothing, and all at once, so that many pools of one name take
 * linear time. */
static void
assign_ids_locked (GQueue *pools)
{
  g_autoptr (GHashTable) used_ids = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GHashTable) last_numbers = g_hash_table_new (g_str_hash, g_str_equal);

  for (GList *link = pools->head; link != NULL; link = link->next)
    if (DROVER_EXECUTOR (link->data)->owner_entry.id != NULL)
      g_hash_table_add (used_ids, DROVER_EXECUTOR (link->data)->owner_entry.id);

  for (GList *link = pools->head; link != NULL; link = link->next)
    {
      DroverExecutor *pool = link->data;
      DroverPoolOwnerEntry *entry = &pool->owner_entry;
      char *name = pool->group.name;
      guint number = GPOINTER_TO_UINT (g_hash_table_lookup (last_numbers, name));

      if (entry->id != NULL)
        continue;

      do
        {
          g_free (entry->id);
          entry->id = ++number == 1 ? g_strdup (name) : g_strdup_printf ("%s-%u", name, number);
        }
      while (g_hash_table_contains (used_ids, entry->id));

      g_hash_table_add (used_ids, entry->id);
      g_hash_table_insert (last_numbers, name, GUINT_TO_POINTER (number));
    }
}

const char *
drover_executor_manager_get_pool_id (gpointer manager, DroverExecutor *pool)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (manager);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  if (pool->owner_entry.id == NULL)
    assign_ids_locked (&priv->pools);

  /* A pool that has terminated is no longer in `pools`. */
  if (pool->owner_entry.id == NULL)
    pool->owner_entry.id = g_strdup (pool->group.name);

  return pool->owner_entry.id;
}
