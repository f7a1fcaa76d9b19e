/* Distinguishes Drover's options from other keys that begin with camel. or drover., which belong to the user or to
 * another program. */

#include "config/text-private.h"
#include "main-options-private.h"

/* Returns the property name in main.shutdown-NAME or shutdown.NAME, which both configure the strategy; or NULL. */
const char *
drover_option_skip_strategy_prefix (const char *option)
{
  const char *name = drover_name_skip_prefix (option, "main");
  gsize length = strlen ("shutdown");

  if (name != NULL)
    return g_ascii_strncasecmp (name, "shutdown", length) == 0 ? name + length : NULL;

  return drover_name_skip_prefix (option, "shutdown");
}

static gboolean
is_in_known_section (const char *option)
{
  static const char *const sections[] = { "main",       "threadpool", "threads",    "shutdown", "component",
                                          "management", "server",     "springboot", "store" };

  for (gsize i = 0; i < G_N_ELEMENTS (sections); i++)
    if (drover_name_skip_prefix (option, sections[i]) != NULL)
      return TRUE;

  return FALSE;
}

/* Returns whether the key is reserved for an option. Any other key with the same prefix may be user-defined. */
gboolean
drover_setting_is_option (DroverSetting *self)
{
  return is_in_known_section (self->option) || drover_main_options_find (self->option) != NULL;
}

static gboolean
has_placeholder_for (DroverNode *node, const char *key)
{
  for (guint i = 0; i < drover_node_get_length (node); i++)
    if (has_placeholder_for (drover_node_get_value (node, i), key))
      return TRUE;

  return node->text != NULL && strstr (node->text, key) != NULL && strchr (node->text, '{') != NULL;
}

/* Marks keys that are not options as applied: one such as camel.file.directory if a placeholder in @item_lists refers
 * to it, and those of Camel's launchers. Any other key is treated as an option, so that a misspelling is reported. */
void
drover_settings_mark_user_keys (DroverSettings *self, GPtrArray *item_lists)
{
  g_autoptr (GPtrArray) settings = drover_settings_list (self);

  for (guint i = 0; i < settings->len; i++)
    {
      DroverSetting *setting = settings->pdata[i];

      if (setting->option == NULL || drover_setting_is_option (setting))
        continue;

      setting->applied |= drover_name_skip_prefix (setting->option, "jbang") != NULL
                          || drover_name_skip_prefix (setting->option, "karavan") != NULL;
      for (guint j = 0; j < item_lists->len && !setting->applied; j++)
        setting->applied = has_placeholder_for (item_lists->pdata[j], setting->key->text);
    }
}

/* Other programs use the same prefixes, as in CAMEL_HOME, so only variables in a known section are added. */
void
drover_settings_add_environment (DroverSettings *self)
{
  g_auto (GStrv) names = g_listenv ();

  for (char **name = names; *name != NULL; name++)
    {
      const char *option =
          g_str_has_prefix (*name, "CAMEL_") || g_str_has_prefix (*name, "DROVER_") ? strchr (*name, '_') + 1 : "";
      const char *value = secure_getenv (*name);

      if (value != NULL && is_in_known_section (option))
        drover_settings_add_text (self, DROVER_LAYER_ENVIRONMENT, "environment variable ", *name, value);
    }
}
