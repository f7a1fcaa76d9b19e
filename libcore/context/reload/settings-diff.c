/* Compares the options of two configurations, by their values after placeholders are resolved. */

#include "settings-diff-private.h"

#include "config/text-private.h"
#include "context/options/option-target-private.h"

/* Returns NULL if @key is unset or has an unresolvable placeholder. */
static char *
dup_resolved_value (DroverSettings *settings, const char *key)
{
  DroverSetting *setting = drover_settings_lookup (settings, key);
  g_autoptr (DroverNode) value = setting != NULL ? drover_placeholders_resolve (settings, setting->value, NULL) : NULL;

  return value != NULL ? g_strdup (value->text) : NULL;
}

static gboolean
has_changed (DroverSettings *old_settings, DroverSettings *new_settings, const char *key)
{
  g_autofree char *old_value = dup_resolved_value (old_settings, key);
  g_autofree char *new_value = dup_resolved_value (new_settings, key);

  return g_strcmp0 (old_value, new_value) != 0;
}

static gboolean
is_named_profile_option (const char *option)
{
  const char *suffix = drover_name_skip_prefix (option, "threadpool.config");

  return suffix != NULL && drover_name_skip_prefix (suffix + (*suffix == '['), "default") == NULL
         && !g_str_has_prefix (suffix, "[default]");
}

static void
record_change (DroverSettingsDiff *self, DroverSetting *setting, gboolean is_reloadable)
{
  g_autofree char *component_key = drover_option_dup_component_key (setting->option);

  if (component_key != NULL)
    g_hash_table_add (self->changed_schemes, g_ascii_strdown (component_key, (gssize) strcspn (component_key, "._")));
  else if (is_reloadable)
    g_ptr_array_add (self->reloadable, setting);
  else if (is_named_profile_option (setting->option))
    self->has_changed_profiles = TRUE;
  else if (drover_setting_is_option (setting))
    g_ptr_array_add (self->restart_keys, g_strdup (setting->key->text));
}

/* @strategy is the running context's shutdown strategy, whose properties are reloadable options. */
DroverSettingsDiff *
drover_settings_diff_new (DroverSettings *old_settings, DroverSettings *new_settings, GObject *strategy)
{
  DroverSettingsDiff *self = g_new0 (DroverSettingsDiff, 1);
  g_autoptr (GPtrArray) old_list = drover_settings_list (old_settings);
  g_autoptr (GPtrArray) new_list = drover_settings_list (new_settings);

  self->unchanged = g_ptr_array_new ();
  self->reloadable = g_ptr_array_new ();
  self->restart_keys = g_ptr_array_new_with_free_func (g_free);
  self->changed_schemes = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  /* A removed option has no new value to apply, so it is never reloadable. */
  for (guint i = 0; i < old_list->len; i++)
    {
      DroverSetting *setting = old_list->pdata[i];

      if (setting->option != NULL && drover_settings_lookup (new_settings, setting->key->text) == NULL)
        record_change (self, setting, FALSE);
    }

  for (guint i = 0; i < new_list->len; i++)
    {
      DroverSetting *setting = new_list->pdata[i];

      if (setting->option == NULL)
        continue;

      if (has_changed (old_settings, new_settings, setting->key->text))
        record_change (self, setting, drover_option_is_reloadable (setting->option, strategy));
      else
        g_ptr_array_add (self->unchanged, setting);
    }

  return self;
}

void
drover_settings_diff_free (DroverSettingsDiff *self)
{
  g_ptr_array_unref (self->unchanged);
  g_ptr_array_unref (self->reloadable);
  g_ptr_array_unref (self->restart_keys);
  g_hash_table_unref (self->changed_schemes);
  g_free (self);
}
