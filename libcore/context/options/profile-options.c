/* Applies the camel.threadpool.* options to thread pool profiles, factories and interceptors. */

#include "config/text-private.h"
#include "context/loader/load-session-private.h"
#include "executor/manager/executor-manager-private.h"
#include "option-target-private.h"

#include <drover/base/drover-log.h>

/* The engine's own pool uses this profile. */
#define ROUTES_PROFILE "routes"

/* The parts of PLUGIN.KEY, where PLUGIN names a factory or an interceptor. */
typedef struct
{
  char *plugin_name;
  GObject *plugin;      /* borrowed; NULL if the text begins with no plugin's name, or on error */
  const char *key;      /* borrowed */
  GParamSpec *property; /* or NULL */
  GError *error;        /* why the plugin could not be loaded */
} PluginKey;

static void
clear_plugin_key (PluginKey *self)
{
  g_free (self->plugin_name);
  g_clear_error (&self->error);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (PluginKey, clear_plugin_key)

/* The longest name that matches is the plugin's, since a dash separates words as a dot does. */
static PluginKey
parse_plugin_key (DroverOptionTarget *self, const char *text)
{
  static const DroverPluginKind kinds[] = { DROVER_PLUGIN_KIND_POOL, DROVER_PLUGIN_KIND_INTERCEPTOR };
  DroverPluginKind kind = DROVER_PLUGIN_KIND_POOL;
  PluginKey result = { NULL };

  for (gsize i = 0; i < G_N_ELEMENTS (kinds); i++)
    {
      g_auto (GStrv) names = drover_executor_manager_list_plugin_names (self->manager, kinds[i]);

      for (char **name = names; *name != NULL; name++)
        {
          const char *key = drover_name_skip_prefix (text, *name);

          if (key == NULL || (result.key != NULL && key <= result.key))
            continue;

          g_free (result.plugin_name);
          result = (PluginKey){ g_strdup (*name), .key = key };
          kind = kinds[i];
        }
    }

  if (result.plugin_name != NULL)
    result.plugin = drover_executor_manager_get_plugin (self->manager, kind, result.plugin_name, &result.error);
  if (result.plugin != NULL)
    result.property = drover_property_find (result.plugin, result.key);
  return result;
}

/* Fails unless @key, which begins with a plugin's name, is an option of that plugin. */
static gboolean
check_plugin_key (DroverOptionTarget *self, DroverSetting *setting, PluginKey *key, GError **errors)
{
  if (key->plugin == NULL)
    return drover_node_add_error (setting->key, errors, g_steal_pointer (&key->error));

  return key->property != NULL || drover_option_target_fail_unknown (self, setting, key->key, key->plugin, errors);
}

static gboolean
apply_plugin_option_to_profile (DroverOptionTarget *self, DroverThreadPoolProfile *profile, const PluginKey *key,
                                DroverNode *value, GError **errors)
{
  g_autoptr (GError) error = NULL;
  g_auto (GValue) parsed = G_VALUE_INIT;

  if (!drover_parse_property (value->text, key->property, &parsed, &error))
    return drover_node_fail (value, errors, "%s.%s: %s", key->plugin_name, key->property->name, error->message);

  g_hash_table_insert (self->profile_locations, g_object_ref (profile), drover_node_ref (value));
  drover_thread_pool_profile_set_plugin_option (profile, key->plugin_name, key->property->name, value->text);
  return TRUE;
}

static gboolean
apply_to_profile (DroverOptionTarget *self, DroverThreadPoolProfile *profile, GParamSpec *property, DroverNode *value,
                  GError **errors)
{
  GError *error = NULL;

  if (g_str_equal (property->name, "factory")
      && drover_executor_manager_get_factory (self->manager, value->text, &error) == NULL)
    return drover_node_add_error (value, errors, error);

  g_hash_table_insert (self->profile_locations, g_object_ref (profile), drover_node_ref (value));
  if (g_str_equal (property->name, "rejected-policy") && drover_name_find (value->text, "Discard DiscardOldest") >= 0)
    {
      drover_log (DROVER_LOG_LEVEL_WARN, G_LOG_DOMAIN,
                  "%s: the rejected policy %s loses messages and was removed in Camel 4; using Block instead",
                  value->origin, value->text);
      g_object_set (profile, "rejected-policy", DROVER_REJECTED_POLICY_BLOCK, NULL);
      return TRUE;
    }

  return drover_property_set (G_OBJECT (profile), property, property->name, value, errors);
}

/* Returns the profile @id, and registers it if it is new. An environment variable cannot spell an id exactly, so with
 * @matches_loosely, letter case and separators are ignored. */
static DroverThreadPoolProfile *
ensure_profile (DroverOptionTarget *self, const char *id, gboolean matches_loosely)
{
  g_autofree char *name = matches_loosely ? g_ascii_strdown (id, -1) : g_strdup (id);

  if (g_str_equal (name, "default"))
    return drover_executor_manager_get_default_profile (self->manager);

  g_auto (GStrv) ids = matches_loosely ? drover_executor_manager_list_profile_ids (self->manager) : NULL;

  for (char **known_id = ids; matches_loosely && *known_id != NULL; known_id++)
    if (drover_name_equal (id, *known_id))
      return drover_executor_manager_peek_profile (self->manager, *known_id);

  DroverThreadPoolProfile *registered = drover_executor_manager_peek_profile (self->manager, name);

  if (registered != NULL)
    return registered;

  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_new (name);

  drover_executor_manager_register_profile (self->manager, profile);
  return profile;
}

/* Returns whether @text is a profile's property, or PLUGIN.KEY. */
static gboolean
is_profile_key (DroverOptionTarget *self, const char *text)
{
  if (drover_property_find (G_OBJECT (drover_executor_manager_get_default_profile (self->manager)), text) != NULL)
    return TRUE;

  g_auto (PluginKey) key = parse_plugin_key (self, text);

  return key.property != NULL;
}

static gboolean
has_value (gpointer key, gpointer value, gpointer expected_value)
{
  return value == expected_value;
}

/* @suffix has the form [ID].KEY, or ID.KEY when it is from YAML or the environment. */
static gboolean
apply_to_named_profile (DroverOptionTarget *self, DroverSetting *setting, const char *suffix, DroverNode *value,
                        GError **errors)
{
  GObject *default_profile = G_OBJECT (drover_executor_manager_get_default_profile (self->manager));
  gboolean is_bracketed = *suffix == '[';
  const char *end = suffix + strcspn (suffix, is_bracketed ? "]" : "._");

  while (!is_bracketed && *end != '\0' && !is_profile_key (self, end + 1) && strpbrk (end + 1, "._") != NULL)
    end = strpbrk (end + 1, "._");

  const char *name = end + strspn (end, "]._");
  g_autofree char *id = g_strndup (suffix + is_bracketed, end - suffix - is_bracketed);
  g_autofree char *id_key = g_strdup_printf ("camel.threadpool.config[%s].id", id);
  DroverSetting *id_setting = drover_settings_lookup (self->configuration->settings, id_key);
  GParamSpec *property = drover_property_find (default_profile, name);
  g_auto (PluginKey) plugin_key = property == NULL ? parse_plugin_key (self, name) : (PluginKey){ NULL };

  if (*id == '\0' || (property == NULL && plugin_key.plugin_name == NULL))
    return drover_option_target_fail_unknown (self, setting, name, default_profile, errors);
  if (property == NULL && !check_plugin_key (self, setting, &plugin_key, errors))
    return FALSE;

  DroverThreadPoolProfile *profile = ensure_profile (self, id_setting != NULL ? id_setting->value->text : id,
                                                     id_setting == NULL && setting->layer == DROVER_LAYER_ENVIRONMENT);

  if (drover_name_equal (name, "id"))
    return TRUE;

  /* A variable is applied again after each load, and may then match another profile. */
  if (setting->layer == DROVER_LAYER_ENVIRONMENT)
    g_hash_table_foreach_remove (self->unconfirmed_profiles, has_value, setting->key);
  if (setting->layer != DROVER_LAYER_DEFAULT)
    g_hash_table_insert (self->unconfirmed_profiles, g_strdup (drover_thread_pool_profile_get_id (profile)),
                         drover_node_ref (setting->key));

  return property != NULL ? apply_to_profile (self, profile, property, value, errors)
                          : apply_plugin_option_to_profile (self, profile, &plugin_key, value, errors);
}

/* @suffix follows "threadpool.", and has the form KEY, PLUGIN.KEY, or either after config[ID]. */
gboolean
drover_option_target_apply_pool_option (DroverOptionTarget *self, DroverSetting *setting, const char *suffix,
                                        DroverNode *value, GError **errors)
{
  DroverThreadPoolProfile *profile = drover_executor_manager_get_default_profile (self->manager);
  GParamSpec *property = drover_property_find (G_OBJECT (profile), suffix);

  if (property != NULL)
    return apply_to_profile (self, profile, property, value, errors);
  if (drover_name_skip_prefix (suffix, "config") != NULL)
    return apply_to_named_profile (self, setting, drover_name_skip_prefix (suffix, "config"), value, errors);

  g_auto (PluginKey) key = parse_plugin_key (self, suffix);

  if (key.plugin_name == NULL)
    return drover_option_target_fail_unknown (self, setting, setting->option, NULL, errors);

  return check_plugin_key (self, setting, &key, errors)
         && drover_property_set (key.plugin, key.property, key.key, value, errors);
}

/* Checks each configured profile for conflicting values. Call it after all options are applied. */
gboolean
drover_option_target_check_profiles (DroverOptionTarget *self, GError **errors)
{
  DroverThreadPoolProfile *default_profile = drover_executor_manager_get_default_profile (self->manager);
  g_autoptr (GList) profiles = g_list_prepend (
      g_list_remove (g_hash_table_get_keys (self->profile_locations), default_profile), default_profile);

  for (GList *link = profiles; link != NULL; link = link->next)
    {
      DroverNode *location = g_hash_table_lookup (self->profile_locations, link->data);
      GError *error = NULL;

      /* The engine computes the sizes of the "routes" pool, so that profile may be incomplete. */
      if (location != NULL && g_strcmp0 (drover_thread_pool_profile_get_id (link->data), ROUTES_PROFILE) != 0
          && !drover_executor_manager_check_profile (self->manager, link->data, &error))
        return drover_node_add_error (location, errors, error);
    }

  return TRUE;
}

static gboolean
is_profile_used (DroverOptionTarget *self, const char *id)
{
  GPtrArray *declared_pools = self->configuration->declared_pools;

  for (guint i = 0; i < declared_pools->len; i++)
    if (g_str_equal (id, drover_map_get_text (declared_pools->pdata[i], "id")))
      return TRUE;

  return g_str_equal (id, ROUTES_PROFILE) || drover_executor_manager_is_profile_used (self->manager, id);
}

/* Logs each profile that a user has configured and that nothing has used so far, since its id is probably misspelt. */
void
drover_option_target_warn_of_unused_profiles (DroverOptionTarget *self)
{
  if (g_hash_table_size (self->unconfirmed_profiles) == 0)
    return;

  g_auto (GStrv) ids = drover_executor_manager_list_profile_ids (self->manager);
  g_autoptr (GString) used_ids = g_string_new ("default, " ROUTES_PROFILE);

  for (char **id = ids + 1; *id != NULL; id++)
    if (!g_str_equal (*id, ROUTES_PROFILE) && is_profile_used (self, *id))
      g_string_append_printf (used_ids, ", %s", *id);

  for (char **id = ids; *id != NULL; id++)
    {
      DroverNode *key = g_hash_table_lookup (self->unconfirmed_profiles, *id);
      g_autoptr (GError) located = NULL;

      if (key == NULL || is_profile_used (self, *id) || !g_hash_table_add (self->reported_profiles, g_strdup (*id)))
        continue;

      drover_node_fail (key, &located, "no route or pool uses the thread pool profile \"%s\" (profiles in use: %s)",
                        *id, used_ids->str);
      drover_log (DROVER_LOG_LEVEL_WARN, G_LOG_DOMAIN, "%s", located->message);
    }

  g_hash_table_remove_all (self->unconfirmed_profiles);
}

/* For a configuration that has an error: the routes that would use its profiles may be the ones that failed. */
void
drover_option_target_skip_unused_profiles (DroverOptionTarget *self)
{
  g_hash_table_remove_all (self->unconfirmed_profiles);
}
