/* The manager's registries of profiles, factories and interceptors. */

#include "executor-manager-private.h"
#include "executor/runner/thread-pool-profile-private.h"
#include "manager-state-private.h"

/* Returns the previous object, for the caller to unref after unlocking. */
static gpointer
replace_entry_locked (GHashTable *table, const char *name, gpointer object)
{
  g_autofree char *old_name = NULL;
  gpointer old = NULL;

  g_hash_table_steal_extended (table, name, (gpointer *) &old_name, &old);
  if (object != NULL)
    g_hash_table_insert (table, g_strdup (name), g_object_ref (object));
  return old;
}

static gboolean
is_default_id (DroverExecutorManagerPrivate *priv, const char *id)
{
  return g_strcmp0 (id, drover_thread_pool_profile_get_id (priv->default_profile)) == 0;
}

static GHashTable *
get_plugin_table (DroverExecutorManager *self, DroverPluginKind kind)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);

  return kind == DROVER_PLUGIN_KIND_POOL ? priv->factories : priv->interceptors;
}

static void
register_plugin (DroverExecutorManager *self, DroverPluginKind kind, const char *name, gpointer plugin)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_autoptr (GObject) old = NULL;

  g_mutex_lock (&priv->lock);
  old = replace_entry_locked (get_plugin_table (self, kind), name, plugin);
  g_mutex_unlock (&priv->lock);
}

/**
 * drover_executor_manager_get_default_profile:
 * @self: a manager
 *
 * Gets the profile from which all others inherit. Setting its properties affects the pools that are created later.
 *
 * Returns: (transfer none): the default profile
 *
 * Since: 0.1
 */
DroverThreadPoolProfile *
drover_executor_manager_get_default_profile (DroverExecutorManager *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);

  return drover_executor_manager_get_private (self)->default_profile;
}

/**
 * drover_executor_manager_get_profile:
 * @self: a manager
 * @id: a profile's id
 *
 * Returns: (transfer none) (nullable): that profile, valid until another is registered with the same id
 *
 * Since: 0.1
 */
DroverThreadPoolProfile *
drover_executor_manager_get_profile (DroverExecutorManager *self, const char *id)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);
  g_return_val_if_fail (id != NULL, NULL);

  DroverThreadPoolProfile *profile = drover_executor_manager_peek_profile (self, id);

  if (profile != NULL)
    drover_executor_manager_record_profile_use (self, id);
  return profile;
}

DroverThreadPoolProfile *
drover_executor_manager_peek_profile (DroverExecutorManager *self, const char *id)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  return is_default_id (priv, id) ? priv->default_profile : g_hash_table_lookup (priv->profiles, id);
}

void
drover_executor_manager_record_profile_use (DroverExecutorManager *self, const char *id)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  if (id != NULL && g_hash_table_contains (priv->profiles, id))
    g_hash_table_add (priv->used_profile_ids, g_strdup (id));
}

gboolean
drover_executor_manager_is_profile_used (DroverExecutorManager *self, const char *id)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  return is_default_id (priv, id) || g_hash_table_contains (priv->used_profile_ids, id);
}

/**
 * drover_executor_manager_register_profile:
 * @self: a manager
 * @profile: a profile with an id
 *
 * Registers a profile under its id, replacing any other with that id. There is only one default profile, so if the id
 * is the default profile's, the settings of @profile are copied into that.
 *
 * Since: 0.1
 */
void
drover_executor_manager_register_profile (DroverExecutorManager *self, DroverThreadPoolProfile *profile)
{
  g_return_if_fail (DROVER_IS_EXECUTOR_MANAGER (self));
  g_return_if_fail (DROVER_IS_THREAD_POOL_PROFILE (profile));
  g_return_if_fail (drover_thread_pool_profile_get_id (profile) != NULL);

  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  const char *id = drover_thread_pool_profile_get_id (profile);
  g_autoptr (GObject) old = NULL;

  if (is_default_id (priv, id))
    {
      drover_thread_pool_profile_merge (priv->default_profile, profile);
      return;
    }

  g_mutex_lock (&priv->lock);
  old = replace_entry_locked (priv->profiles, id, profile);
  g_mutex_unlock (&priv->lock);
}

/**
 * drover_executor_manager_list_profile_ids:
 * @self: a manager
 *
 * Returns: (transfer full) (array zero-terminated=1): the ids of the default profile and then, sorted, of the others
 *
 * Since: 0.1
 */
char **
drover_executor_manager_list_profile_ids (DroverExecutorManager *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);

  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_autoptr (GStrvBuilder) ids = g_strv_builder_new ();
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);
  g_autoptr (GList) other_ids = g_list_sort (g_hash_table_get_keys (priv->profiles), (GCompareFunc) strcmp);

  if (drover_thread_pool_profile_get_id (priv->default_profile) != NULL)
    g_strv_builder_add (ids, drover_thread_pool_profile_get_id (priv->default_profile));
  for (GList *id = other_ids; id != NULL; id = id->next)
    if (!is_default_id (priv, id->data))
      g_strv_builder_add (ids, id->data);

  return g_strv_builder_end (ids);
}

/**
 * drover_executor_manager_register_factory:
 * @self: a manager
 * @name: the name by which profiles choose it
 * @factory: a factory
 *
 * Registers a program's own factory. For pools created later, it replaces any plugin or other factory of that name.
 *
 * Since: 0.1
 */
void
drover_executor_manager_register_factory (DroverExecutorManager *self, const char *name,
                                          DroverThreadPoolFactory *factory)
{
  g_return_if_fail (DROVER_IS_EXECUTOR_MANAGER (self));
  g_return_if_fail (name != NULL);
  g_return_if_fail (DROVER_IS_THREAD_POOL_FACTORY (factory));

  register_plugin (self, DROVER_PLUGIN_KIND_POOL, name, factory);
}

/**
 * drover_executor_manager_register_interceptor:
 * @self: a manager
 * @name: the name by which profiles list it
 * @interceptor: (transfer none): an interceptor
 *
 * Registers a program's own interceptor. For pools created later, it replaces any plugin or other interceptor of that
 * name. Any thread may call it.
 *
 * Since: 0.2
 */
void
drover_executor_manager_register_interceptor (DroverExecutorManager *self, const char *name,
                                              DroverTaskInterceptor *interceptor)
{
  g_return_if_fail (DROVER_IS_EXECUTOR_MANAGER (self));
  g_return_if_fail (name != NULL);
  g_return_if_fail (DROVER_IS_TASK_INTERCEPTOR (interceptor));

  register_plugin (self, DROVER_PLUGIN_KIND_INTERCEPTOR, name, interceptor);
}

/**
 * drover_executor_manager_get_factory:
 * @self: a manager
 * @name: a factory's name
 * @error: as for drover_plugin_loader_load()
 *
 * Finds a registered factory, or loads the plugin on first use. A factory's own options are its properties.
 *
 * Returns: (transfer none): the factory, valid until another is registered with the same name; or %NULL
 *
 * Since: 0.1
 */
DroverThreadPoolFactory *
drover_executor_manager_get_factory (DroverExecutorManager *self, const char *name, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);
  g_return_val_if_fail (name != NULL, NULL);

  return drover_executor_manager_get_plugin (self, DROVER_PLUGIN_KIND_POOL, name, error);
}

/**
 * drover_executor_manager_get_interceptor:
 * @self: a manager
 * @name: an interceptor's name
 * @error: as for drover_plugin_loader_load()
 *
 * Finds a registered interceptor, or loads the plugin on first use. Any thread may call it.
 *
 * Returns: (transfer none): the interceptor, valid until another is registered with the same name; or %NULL
 *
 * Since: 0.2
 */
DroverTaskInterceptor *
drover_executor_manager_get_interceptor (DroverExecutorManager *self, const char *name, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);
  g_return_val_if_fail (name != NULL, NULL);

  return drover_executor_manager_get_plugin (self, DROVER_PLUGIN_KIND_INTERCEPTOR, name, error);
}

gpointer
drover_executor_manager_get_plugin (DroverExecutorManager *self, DroverPluginKind kind, const char *name,
                                    GError **error)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  GHashTable *table = get_plugin_table (self, kind);

  g_mutex_lock (&priv->lock);

  gpointer plugin = g_hash_table_lookup (table, name);

  g_mutex_unlock (&priv->lock);
  if (plugin != NULL)
    return plugin;

  GType type = kind == DROVER_PLUGIN_KIND_POOL ? DROVER_TYPE_THREAD_POOL_FACTORY : DROVER_TYPE_TASK_INTERCEPTOR;
  g_autoptr (GObject) loaded = drover_plugin_loader_create (priv->loader, kind, name, type, error);

  if (loaded == NULL)
    return NULL;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  if (!g_hash_table_contains (table, name))
    g_hash_table_insert (table, g_strdup (name), g_steal_pointer (&loaded));

  return g_hash_table_lookup (table, name);
}

char **
drover_executor_manager_list_plugin_names (DroverExecutorManager *self, DroverPluginKind kind)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_auto (GStrv) plugins = drover_plugin_loader_list (priv->loader, kind);
  g_autoptr (GStrvBuilder) names = g_strv_builder_new ();
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);
  g_autofree gpointer *registered = g_hash_table_get_keys_as_array (get_plugin_table (self, kind), NULL);

  g_strv_builder_addv (names, (const char **) plugins);
  for (gpointer *name = registered; *name != NULL; name++)
    if (!g_strv_contains ((const char *const *) plugins, *name))
      g_strv_builder_add (names, *name);

  return g_strv_builder_end (names);
}

DroverThreadPoolProfile *
drover_executor_manager_replace_profile (DroverExecutorManager *self, const char *id, DroverThreadPoolProfile *profile)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  return replace_entry_locked (priv->profiles, id, profile);
}

static void
copy_custom_plugins (DroverExecutorManager *self, DroverExecutorManager *other, DroverPluginKind kind)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_auto (GStrv) plugins = drover_plugin_loader_list (priv->loader, kind);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);
  GHashTableIter iterator;
  gpointer name, plugin;

  g_hash_table_iter_init (&iterator, get_plugin_table (self, kind));
  while (g_hash_table_iter_next (&iterator, &name, &plugin))
    if (!g_strv_contains ((const char *const *) plugins, name))
      g_hash_table_insert (get_plugin_table (other, kind), g_strdup (name), g_object_ref (plugin));
}

void
drover_executor_manager_copy_custom_plugins (DroverExecutorManager *self, DroverExecutorManager *other)
{
  copy_custom_plugins (self, other, DROVER_PLUGIN_KIND_POOL);
  copy_custom_plugins (self, other, DROVER_PLUGIN_KIND_INTERCEPTOR);
}
