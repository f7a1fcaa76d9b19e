/**
 * DroverExecutorManager:
 *
 * Creates pools from profiles, names their threads, chooses their factories, and tracks each pool until it has
 * terminated. Any thread may call its functions. A program customizes it by subclassing it.
 *
 * Since: 0.1
 */

#include "executor-manager-private.h"
#include "manager-state-private.h"

#include <drover/config/drover-option.h>

#define DEFAULT_PROFILE_ID "defaultThreadPoolProfile"
#define DEFAULT_NAME_PATTERN "Camel (#camelId#) thread ##counter# - #name#"

enum
{
  PROP_LOADER = 1,
  PROP_CONTEXT_NAME,
  PROP_THREAD_NAME_PATTERN,
  PROP_THREAD_POOL_FACTORY,
  PROP_VIRTUAL_THREADS,
  PROP_SHUTDOWN_AWAIT_TERMINATION,
  N_PROPS,
};

G_DEFINE_TYPE_WITH_PRIVATE (DroverExecutorManager, drover_executor_manager, G_TYPE_OBJECT)

static guint task_abandoned_signal;

static const DroverPoolOwnerOps pool_owner_ops = {
  .on_none_busy = drover_executor_manager_shut_down_drained_pools,
  .on_saturated = drover_executor_manager_report_saturation,
  .on_terminated = drover_executor_manager_remove_pool,
  .get_pool_id = drover_executor_manager_get_pool_id,
};

DroverExecutorManagerPrivate *
drover_executor_manager_get_private (DroverExecutorManager *self)
{
  return drover_executor_manager_get_instance_private (self);
}

static void
drover_executor_manager_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (DROVER_EXECUTOR_MANAGER (object));
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  if (id == PROP_LOADER)
    g_value_set_object (value, priv->loader);
  else if (id == PROP_CONTEXT_NAME)
    g_value_set_string (value, priv->context_name);
  else if (id == PROP_THREAD_NAME_PATTERN)
    g_value_set_string (value, priv->name_pattern);
  else if (id == PROP_THREAD_POOL_FACTORY && priv->factory_name != NULL)
    g_value_set_string (value, priv->factory_name);
  else if (id == PROP_THREAD_POOL_FACTORY)
    g_value_set_string (value, priv->virtual_threads ? "virtual" : "platform");
  else if (id == PROP_VIRTUAL_THREADS)
    g_value_set_boolean (value, priv->virtual_threads);
  else
    g_value_set_int64 (value, priv->await_termination_ms);
}

/* A NULL string restores the property's default. */
static void
set_string (char **field, const GValue *value, GParamSpec *spec)
{
  g_free (*field);
  *field = g_value_dup_string (g_value_get_string (value) != NULL ? value : g_param_spec_get_default_value (spec));
}

static void
drover_executor_manager_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (DROVER_EXECUTOR_MANAGER (object));
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  if (id == PROP_LOADER)
    priv->loader = g_value_get_object (value) != NULL ? g_value_dup_object (value) : drover_plugin_loader_new ();
  else if (id == PROP_CONTEXT_NAME)
    set_string (&priv->context_name, value, spec);
  else if (id == PROP_THREAD_NAME_PATTERN)
    set_string (&priv->name_pattern, value, spec);
  else if (id == PROP_THREAD_POOL_FACTORY)
    set_string (&priv->factory_name, value, spec);
  else if (id == PROP_VIRTUAL_THREADS)
    priv->virtual_threads = g_value_get_boolean (value);
  else
    priv->await_termination_ms = g_value_get_int64 (value);
}

static void
drover_executor_manager_finalize (GObject *object)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (DROVER_EXECUTOR_MANAGER (object));

  if (!drover_check_fork_generation (atomic_load (&priv->generation), NULL))
    drover_thread_reaper_reset_after_fork (&priv->pool_owner.reaper);
  drover_thread_reaper_clear (&priv->pool_owner.reaper);

  g_object_unref (priv->loader);
  g_object_unref (priv->default_profile);
  g_hash_table_unref (priv->profiles);
  g_hash_table_unref (priv->factories);
  g_hash_table_unref (priv->interceptors);
  g_hash_table_unref (priv->used_profile_ids);
  g_free (priv->context_name);
  g_free (priv->name_pattern);
  g_free (priv->factory_name);
  g_mutex_clear (&priv->lock);
  g_mutex_clear (&priv->monitor_lock);

  G_OBJECT_CLASS (drover_executor_manager_parent_class)->finalize (object);
}

static void
drover_executor_manager_class_init (DroverExecutorManagerClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS;
  static GParamSpec *properties[N_PROPS];

  object_class->get_property = drover_executor_manager_get_property;
  object_class->set_property = drover_executor_manager_set_property;
  object_class->finalize = drover_executor_manager_finalize;
  klass->make_pool = drover_executor_manager_real_make_pool;

  properties[PROP_LOADER] =
      g_param_spec_object ("loader", NULL, "The plugin loader that finds factories by name", DROVER_TYPE_PLUGIN_LOADER,
                           G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS);
  properties[PROP_CONTEXT_NAME] =
      g_param_spec_string ("context-name", NULL, "The value of #camelId# in thread names", "camel-1", flags);
  properties[PROP_THREAD_NAME_PATTERN] = g_param_spec_string (
      "thread-name-pattern", NULL, "Names the threads of later pools, with #camelId#, #counter#, #name# and #longName#",
      DEFAULT_NAME_PATTERN, flags);
  properties[PROP_THREAD_POOL_FACTORY] = g_param_spec_string (
      "thread-pool-factory", NULL, "The factory for profiles that name none: platform, or virtual if that is enabled",
      NULL, flags);
  properties[PROP_VIRTUAL_THREADS] = g_param_spec_boolean (
      "virtual-threads", NULL, "Whether the default factory is virtual, unless another is chosen", FALSE, flags);
  properties[PROP_SHUTDOWN_AWAIT_TERMINATION] =
      g_param_spec_int64 ("shutdown-await-termination", NULL,
                          "The milliseconds to wait for a pool to terminate, gracefully and again after forcing it", 0,
                          G_MAXINT64 / 1000, 10000, flags | DROVER_PARAM_MILLISECONDS);
  g_object_class_install_properties (object_class, N_PROPS, properties);

  /**
   * DroverExecutorManager::task-abandoned:
   * @self: the manager
   * @pool: the pool that had accepted the task
   * @task: the task, whose destroy notify is called afterwards
   *
   * Emitted for each task that the manager abandons, on the thread that forces the shutdown.
   */
  task_abandoned_signal =
      g_signal_new ("task-abandoned", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 2,
                    DROVER_TYPE_EXECUTOR, DROVER_TYPE_TASK | G_SIGNAL_TYPE_STATIC_SCOPE);

  /**
   * DroverExecutorManager::pool-created:
   * @self: the manager
   * @pool: the new pool
   *
   * Emitted on the thread that created the pool.
   */
  g_signal_new ("pool-created", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 1,
                DROVER_TYPE_EXECUTOR);
}

static void
drover_executor_manager_init (DroverExecutorManager *self)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);

  atomic_init (&priv->generation, drover_watch_forks ());
  priv->pool_owner.object = self;
  priv->pool_owner.ops = &pool_owner_ops;
  priv->default_profile = drover_thread_pool_profile_new (DEFAULT_PROFILE_ID);
  priv->profiles = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_object_unref);
  priv->factories = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_object_unref);
  priv->interceptors = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_object_unref);
  priv->used_profile_ids = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_mutex_init (&priv->lock);
  g_mutex_init (&priv->monitor_lock);
}

/* A program may configure a manager and then daemonize, so a manager that had no pool at the fork stays usable. */
gboolean
drover_executor_manager_check_generation (DroverExecutorManager *self, GError **error)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);

  if (atomic_load (&priv->generation) != drover_fork_generation && g_mutex_trylock (&priv->lock))
    {
      if (priv->pools.length == 0 && atomic_load (&priv->generation) != drover_fork_generation)
        {
          drover_thread_reaper_reset_after_fork (&priv->pool_owner.reaper);
          atomic_store (&priv->generation, drover_fork_generation);
        }
      g_mutex_unlock (&priv->lock);
    }

  return drover_check_fork_generation (atomic_load (&priv->generation), error);
}

void
drover_executor_manager_emit_task_abandoned (DroverExecutorManager *self, DroverExecutor *pool, GPtrArray *tasks)
{
  for (guint i = 0; i < tasks->len; i++)
    g_signal_emit (self, task_abandoned_signal, 0, pool, tasks->pdata[i]);
}

/**
 * drover_executor_manager_new:
 * @loader: (nullable): the loader that finds factories; %NULL for one with the default search path
 *
 * Returns: (transfer full): a manager. Each of its pools keeps it alive.
 *
 * Since: 0.1
 */
DroverExecutorManager *
drover_executor_manager_new (DroverPluginLoader *loader)
{
  return g_object_new (DROVER_TYPE_EXECUTOR_MANAGER, "loader", loader, NULL);
}

gboolean
drover_executor_manager_owns_current_thread (DroverExecutorManager *self)
{
  return drover_pool_owner_owns_current_thread (&drover_executor_manager_get_private (self)->pool_owner);
}
