/* Passes each camel.* and drover.* option to the code that applies it. */

#include "config/text-private.h"
#include "lifecycle/shutdown/shutdown-settings-private.h"
#include "main-options-private.h"

/* Reports that @name, a suffix of the key of @setting, is unknown. The suggestions are the properties of @owner, or all
 * top-level options if that is NULL. Returns FALSE. */
gboolean
drover_option_target_fail_unknown (DroverOptionTarget *self, DroverSetting *setting, const char *name, GObject *owner,
                                   GError **errors)
{
  g_autoptr (GPtrArray) valid_names = g_ptr_array_new_with_free_func (g_free);
  g_autofree char *prefix = g_strndup (setting->key->text, strlen (setting->key->text) - strlen (name));

  if (owner != NULL)
    drover_property_list_names (owner, "", valid_names);
  else
    {
      drover_options_list_names (drover_main_options_get_table (), valid_names);
      drover_property_list_names (G_OBJECT (drover_executor_manager_get_default_profile (self->manager)), "threadpool.",
                                  valid_names);
      drover_property_list_names (drover_option_target_get_strategy (self), "main.shutdown-", valid_names);
      drover_property_list_names (drover_option_target_get_strategy (self), "shutdown.", valid_names);
    }

  g_autofree char *kind = g_strconcat (prefix, "* option", NULL);

  return drover_node_fail_unknown (setting->key, errors, kind, name, valid_names);
}

static GParamSpec *
find_strategy_property (GObject *strategy, const char *option)
{
  const char *name = drover_option_skip_strategy_prefix (option);

  return name != NULL ? drover_property_find (strategy, name) : NULL;
}

static GObject *
get_settings_object (GObject *strategy)
{
  return drover_shutdown_strategy_get_settings_object (DROVER_SHUTDOWN_STRATEGY (strategy));
}

static gboolean
is_strategy_option (GObject *strategy, const char *option)
{
  return find_strategy_property (strategy, option) != NULL
         || find_strategy_property (get_settings_object (strategy), option) != NULL;
}

/* A custom strategy's own property, such as `timeout`, also sets the shutdown's setting of that name if it can. */
static gboolean
apply_strategy_option (GObject *strategy, const char *option, DroverNode *value, GError **errors)
{
  GObject *settings = get_settings_object (strategy);
  GParamSpec *own_property = settings != strategy ? find_strategy_property (strategy, option) : NULL;
  GParamSpec *setting = find_strategy_property (settings, option);

  if (own_property == NULL)
    return drover_property_set (settings, setting, option, value, errors);

  if (setting != NULL)
    drover_property_set (settings, setting, option, value, NULL);
  return drover_property_set (strategy, own_property, option, value, errors);
}

static gboolean
dispatch_option (DroverOptionTarget *self, DroverSetting *setting, DroverNode *value, GError **errors)
{
  const char *suffix = drover_name_skip_prefix (setting->option, "springboot");
  g_autofree char *option = suffix != NULL ? g_strconcat ("main.", suffix, NULL) : g_strdup (setting->option);
  g_autofree char *component_key = drover_option_dup_component_key (option);
  const DroverMainOption *main_option = drover_main_options_find (option);
  GObject *strategy = drover_option_target_get_strategy (self);

  if (main_option != NULL)
    return drover_main_option_apply (main_option, self, option, value, errors);
  if (is_strategy_option (strategy, option))
    return apply_strategy_option (strategy, option, value, errors);
  if ((suffix = drover_name_skip_prefix (option, "threadpool")) != NULL)
    return drover_option_target_apply_pool_option (self, setting, suffix, value, errors);
  if (component_key != NULL)
    return drover_option_target_apply_component_option (self, setting, component_key, value, errors);
  if ((suffix = drover_name_skip_prefix (option, "management")) != NULL)
    return drover_option_target_apply_management_option (self, setting, suffix, value, errors);

  return drover_option_target_fail_unknown (self, setting, setting->option, NULL, errors);
}

/* Does nothing if @setting is NULL, is not an option, or has been applied. */
static gboolean
apply_setting (DroverOptionTarget *self, DroverSetting *setting, GError **errors)
{
  if (setting == NULL || setting->option == NULL || setting->applied)
    return TRUE;

  g_autoptr (DroverNode) value = drover_placeholders_resolve (self->configuration->settings, setting->value, errors);

  setting->applied = value != NULL && (value->text == NULL || dispatch_option (self, setting, value, errors));
  return setting->applied;
}

static gboolean
apply_key (DroverOptionTarget *self, const char *key, GError **errors)
{
  return apply_setting (self, drover_settings_lookup (self->configuration->settings, key), errors);
}

gboolean
drover_option_target_apply_plugin_path (DroverOptionTarget *self, GError **errors)
{
  return apply_key (self, "drover.plugin-path", errors);
}

/* Applies each setting that has not been applied yet. */
gboolean
drover_option_target_apply_all (DroverOptionTarget *self, GError **errors)
{
  /* These are first, because applying the others can load plugins, log, and set properties of the strategy. */
  if (!drover_option_target_apply_plugin_path (self, errors) || !apply_key (self, "drover.main.log-level", errors)
      || !apply_key (self, "drover.shutdown.strategy", errors))
    return FALSE;

  g_autoptr (GPtrArray) settings = drover_settings_list (self->configuration->settings);
  gboolean is_valid = TRUE;

  for (guint i = 0; i < settings->len && (is_valid || drover_errors_can_append (errors)); i++)
    {
      DroverSetting *setting = settings->pdata[i];

      /* A variable matches a profile's id only approximately, and a later file may declare that profile. */
      if (setting->layer == DROVER_LAYER_ENVIRONMENT
          && drover_name_skip_prefix (setting->option, "threadpool.config") != NULL)
        setting->applied = FALSE;
      is_valid &= apply_setting (self, setting, errors);
    }

  return is_valid;
}

/* Returns whether a new value of @option takes effect when it is applied to a running context that uses @strategy. */
gboolean
drover_option_is_reloadable (const char *option, GObject *strategy)
{
  const DroverMainOption *main_option = drover_main_options_find (option);

  return (main_option != NULL && main_option->reloadable) || is_strategy_option (strategy, option);
}
