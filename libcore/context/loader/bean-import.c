/* Passes Java beans that configure a component to that component's plugin, which converts them to options. */

#include "config/text-private.h"
#include "load-session-private.h"

#include <drover/drover-unstable.h>
#include <internal/jms-url-keys.h>

/* Says when to load a plugin that implements DroverBeanImporter, so that other programs do not load it. The plugin
 * decides which of the matching beans it accepts. */
typedef struct
{
  const char *component;
  const char *class_pattern; /* a case-insensitive regular expression */
  const char *setting_keys;  /* the keys from which a framework creates such a bean, separated by spaces */
} ImportTrigger;

static const ImportTrigger triggers[] = {
  { "amqp", "org\\..*(jms|amqp|activemq|qpid|messaginghub)", JMS_URL_KEYS },
};

G_DEFINE_INTERFACE (DroverBeanImporter, drover_bean_importer, G_TYPE_OBJECT)

static void
drover_bean_importer_default_init (DroverBeanImporterInterface *iface)
{
}

static gboolean
matches_class (const ImportTrigger *trigger, const char *class_name)
{
  return class_name != NULL
         && g_regex_match_simple (trigger->class_pattern, class_name, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

/* Returns the class name of the first bean in @items that matches @trigger, or NULL. */
static DroverNode *
find_matching_bean (const ImportTrigger *trigger, DroverNode *items)
{
  for (guint i = 0; i < drover_node_get_length (items); i++)
    {
      DroverNode *beans = drover_item_get (drover_node_get_value (items, i), "beans");

      for (guint j = 0; beans != NULL && j < drover_node_get_length (beans); j++)
        if (matches_class (trigger, drover_map_get_text (drover_node_get_value (beans, j), "type")))
          return drover_node_lookup (drover_node_get_value (beans, j), "type");
    }

  return NULL;
}

/* Returns the first class name or setting key that requires the plugin of @trigger, or NULL. */
static DroverNode *
find_match (DroverLoadSession *self, const ImportTrigger *trigger, GPtrArray *settings)
{
  for (guint i = 0; i < self->item_lists->len; i++)
    {
      DroverNode *class_name = find_matching_bean (trigger, self->item_lists->pdata[i]);

      if (class_name != NULL)
        return class_name;
    }

  for (guint i = 0; i < settings->len; i++)
    {
      DroverSetting *setting = settings->pdata[i];

      if (setting->applied)
        continue;
      if (drover_name_find (setting->key->text, trigger->setting_keys) >= 0)
        return setting->key;
      if (setting->option != NULL && drover_name_skip_prefix (setting->option, "beans") != NULL
          && matches_class (trigger, setting->value->text))
        return setting->value;
    }

  return NULL;
}

static void
run_importer (DroverLoadSession *self, DroverBeanImporter *importer, GPtrArray *settings)
{
  g_autofree DroverImportSetting *copies = g_new (DroverImportSetting, settings->len);
  DroverBeanImport import = { self->item_lists, copies, settings->len, &self->errors, self };

  for (guint i = 0; i < settings->len; i++)
    {
      DroverSetting *setting = settings->pdata[i];

      copies[i] = (DroverImportSetting){ setting->key, setting->value, setting->option, setting->applied };
    }

  DROVER_BEAN_IMPORTER_GET_IFACE (importer)->import_beans (importer, &import);

  for (guint i = 0; i < settings->len; i++)
    ((DroverSetting *) settings->pdata[i])->applied = copies[i].is_consumed;
}

/* Call it after the files are read, and before the options are applied. */
void
drover_load_session_import_beans (DroverLoadSession *self)
{
  for (const ImportTrigger *trigger = triggers; trigger < triggers + G_N_ELEMENTS (triggers); trigger++)
    {
      g_autoptr (GPtrArray) settings = drover_settings_list (self->configuration->settings);
      DroverNode *match = find_match (self, trigger, settings);

      if (match == NULL)
        continue;

      g_autoptr (GError) error = NULL;
      g_autoptr (GObject) importer = drover_plugin_loader_create (
          self->loader, DROVER_PLUGIN_KIND_COMPONENT, trigger->component, DROVER_TYPE_BEAN_IMPORTER, &error);

      if (importer != NULL)
        run_importer (self, DROVER_BEAN_IMPORTER (importer), settings);
      else
        drover_node_fail (match, &self->errors, "\"%s\" requires the %s plugin: %s", match->text, trigger->component,
                          error->message);
    }
}

/**
 * drover_bean_import_add_setting: (skip)
 * @self: the import in progress
 * @key: (transfer full): a text node with the key, such as `camel.component.jms.brokerUrl`
 * @value: (transfer full): a text node with the value
 *
 * Adds a setting with the precedence of a file. It does not appear in the `settings` field of @self. Call it only from
 * `import_beans`.
 *
 * Since: 0.2
 */
void
drover_bean_import_add_setting (DroverBeanImport *self, DroverNode *key, DroverNode *value)
{
  DroverLoadSession *session = self->session;
  DroverSettings *settings = session->configuration->settings;

  drover_settings_add (settings, DROVER_LAYER_FILE, key, value);
  drover_settings_get (settings, drover_settings_get_length (settings) - 1)->is_from_file = session->is_from_files;
}

/**
 * drover_bean_import_has_setting: (skip)
 * @self: the import in progress
 * @key: a key, in any spelling
 *
 * Call it only from `import_beans`.
 *
 * Returns: whether @key is set, possibly by drover_bean_import_add_setting()
 *
 * Since: 0.2
 */
gboolean
drover_bean_import_has_setting (DroverBeanImport *self, const char *key)
{
  return drover_settings_lookup (((DroverLoadSession *) self->session)->configuration->settings, key) != NULL;
}

/**
 * drover_node_new_with_location: (skip)
 * @location: the node whose file, line and column are copied
 * @kind: the kind of node
 * @text: (nullable): the text, if and only if @kind is %DROVER_NODE_KIND_TEXT
 *
 * May be called from any thread.
 *
 * Returns: (transfer full): a node whose errors are reported at @location
 *
 * Since: 0.2
 */
DroverNode *
drover_node_new_with_location (DroverNode *location, DroverNodeKind kind, const char *text)
{
  g_return_val_if_fail (location != NULL, NULL);

  return drover_node_new_at (location, kind, text);
}

/**
 * drover_node_set_text: (skip)
 * @self: a text node that no other thread is using
 * @text: the new text, which is copied
 *
 * Replaces the text of @self.
 *
 * Since: 0.2
 */
void
drover_node_set_text (DroverNode *self, const char *text)
{
  g_return_if_fail (self->text != NULL);
  g_return_if_fail (text != NULL);

  g_autofree char *previous = self->text;

  self->text = g_strdup (text);
}

/**
 * drover_node_remove: (skip)
 * @self: a list or a map that no other thread is using
 * @index: an index below drover_node_get_length()
 *
 * Removes and unreferences the entry at @index. The other entries keep their order.
 *
 * Since: 0.2
 */
void
drover_node_remove (DroverNode *self, guint index)
{
  g_return_if_fail (index < drover_node_get_length (self));

  if (self->keys != NULL)
    g_ptr_array_remove_index (self->keys, index);
  g_ptr_array_remove_index (self->values, index);
}

/**
 * drover_option_name_matches: (skip)
 * @name: the name of an option
 * @candidates: names, separated by spaces
 *
 * Compares names as option files do, ignoring letter case and separators. May be called from any thread.
 *
 * Returns: whether @name is one of @candidates
 *
 * Since: 0.2
 */
gboolean
drover_option_name_matches (const char *name, const char *candidates)
{
  g_return_val_if_fail (name != NULL, FALSE);

  return drover_name_find (name, candidates) >= 0;
}

/**
 * drover_option_name_skip_prefix: (skip)
 * @name: the name of an option
 * @prefix: whole words, which are compared as by drover_option_name_matches()
 *
 * May be called from any thread.
 *
 * Returns: (transfer none) (nullable): the part of @name after @prefix and its separator, or %NULL if it does not match
 *
 * Since: 0.2
 */
const char *
drover_option_name_skip_prefix (const char *name, const char *prefix)
{
  g_return_val_if_fail (name != NULL, NULL);
  g_return_val_if_fail (prefix != NULL, NULL);

  return drover_name_skip_prefix (name, prefix);
}
