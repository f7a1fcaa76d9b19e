/* Finds the factory and the interceptors of a profile: follows decorators to their delegates, and applies the profile's
 * plugin options to private instances. */

#include "config/option-private.h"
#include "config/text-private.h"
#include "executor-manager-private.h"
#include "executor/runner/decorated-factory-private.h"
#include "executor/runner/thread-pool-factory-private.h"
#include "executor/runner/thread-pool-profile-private.h"
#include "manager-state-private.h"

/* Returns a new object with the type and the writable properties of @object. */
static GObject *
clone_object (GObject *object)
{
  guint property_count, copied_count = 0;
  g_autofree GParamSpec **properties = g_object_class_list_properties (G_OBJECT_GET_CLASS (object), &property_count);
  g_autofree const char **names = g_new (const char *, property_count);
  g_autofree GValue *values = g_new0 (GValue, property_count);

  for (guint i = 0; i < property_count; i++)
    if ((properties[i]->flags & G_PARAM_READWRITE) == G_PARAM_READWRITE)
      names[copied_count++] = properties[i]->name;
  g_object_getv (object, copied_count, names, values);

  GObject *clone = g_object_new_with_properties (G_OBJECT_TYPE (object), copied_count, names, values);

  for (guint i = 0; i < copied_count; i++)
    g_value_unset (&values[i]);
  return clone;
}

static gboolean
set_option (GObject *plugin, const DroverPluginOption *option, GError **error)
{
  GParamSpec *property = drover_property_find (plugin, option->key);
  g_auto (GValue) value = G_VALUE_INIT;

  if (property == NULL)
    {
      g_autoptr (GPtrArray) names = g_ptr_array_new_null_terminated (1, g_free, TRUE);
      g_autofree char *kind = g_strconcat (option->plugin_name, " option", NULL);

      drover_property_list_names (plugin, "", names);

      g_autofree char *message = drover_describe_unknown (kind, option->key, (const char *const *) names->pdata);

      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, message);
      return FALSE;
    }

  if (!drover_parse_property (option->value, property, &value, error))
    {
      g_prefix_error (error, "%s.%s: ", option->plugin_name, option->key);
      return FALSE;
    }

  g_object_set_property (plugin, property->name, &value);
  return TRUE;
}

/* Returns a reference to @shared, or a configured clone of it if @profile has options for @name; or NULL on error. */
static gpointer
configure_plugin (gpointer shared, const char *name, DroverThreadPoolProfile *profile, GError **error)
{
  g_autoptr (GObject) clone = NULL;

  for (const GList *link = drover_thread_pool_profile_get_plugin_options (profile); link != NULL; link = link->next)
    {
      const DroverPluginOption *option = link->data;

      if (!drover_name_equal (option->plugin_name, name))
        continue;
      if (clone == NULL)
        clone = clone_object (shared);
      if (!set_option (clone, option, error))
        return NULL;
    }

  return clone != NULL ? g_steal_pointer (&clone) : g_object_ref (shared);
}

static DroverThreadPoolFactory *
dup_configured_factory (DroverExecutorManager *self, const char *name, DroverThreadPoolProfile *profile, GError **error)
{
  DroverThreadPoolFactory *shared = drover_executor_manager_get_factory (self, name, error);

  return shared != NULL ? configure_plugin (shared, name, profile, error) : NULL;
}

/* @decorator_names lists the factories that wrap this one. */
static DroverThreadPoolFactory *
resolve_factory (DroverExecutorManager *self, char **name, DroverThreadPoolProfile *profile, GSList *decorator_names,
                 GError **error)
{
  g_autoptr (DroverThreadPoolFactory) factory = dup_configured_factory (self, *name, profile, error);

  if (factory != NULL && drover_thread_pool_factory_declines (factory, profile))
    {
      g_free (*name);
      *name = g_strdup (FALLBACK_FACTORY);
      g_object_unref (factory);
      factory = dup_configured_factory (self, *name, profile, error);
    }

  g_autofree char *delegate_name = factory != NULL ? drover_thread_pool_factory_dup_delegate_name (factory) : NULL;

  if (delegate_name == NULL)
    return g_steal_pointer (&factory);

  if (g_slist_find_custom (decorator_names, *name, (GCompareFunc) strcmp) != NULL)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "it is its own delegate");
      g_prefix_error (error, "factory \"%s\": ", *name);
      return NULL;
    }

  GSList link = { *name, decorator_names };
  g_autoptr (DroverThreadPoolFactory) delegate = resolve_factory (self, &delegate_name, profile, &link, error);

  if (delegate != NULL)
    return drover_decorated_factory_new (factory, delegate);

  g_prefix_error (error, "the delegate of \"%s\": ", *name);
  return NULL;
}

DroverThreadPoolFactory *
drover_executor_manager_resolve_factory (DroverExecutorManager *self, char **name, DroverThreadPoolProfile *profile,
                                         GError **error)
{
  return resolve_factory (self, name, profile, NULL, error);
}

gboolean
drover_executor_manager_resolve_interceptors (DroverExecutorManager *self, DroverThreadPoolProfile *profile,
                                              DroverInterceptorChain **chain, GError **error)
{
  g_autofree char *list = NULL;

  g_object_get (profile, "interceptors", &list, NULL);

  g_auto (GStrv) names = g_strsplit_set (list != NULL ? list : "", ", ", -1);

  for (char **name = names; *name != NULL; name++)
    {
      if (**name == '\0')
        continue;

      DroverTaskInterceptor *shared = drover_executor_manager_get_interceptor (self, *name, error);
      g_autoptr (DroverTaskInterceptor) interceptor =
          shared != NULL ? configure_plugin (shared, *name, profile, error) : NULL;

      if (interceptor == NULL)
        return FALSE;
      *chain = drover_interceptor_chain_append (*chain, interceptor);
    }

  return TRUE;
}
