/* Applies the drover.management.* options. It loads the plugins; context-management.c starts and stops them. */

#include "config/text-private.h"
#include "option-target-private.h"

#include <drover/base/drover-error.h>

void
drover_management_slot_free (DroverManagementSlot *self)
{
  g_clear_object (&self->plugin);
  g_free (self->name);
  g_free (self);
}

gboolean
drover_management_slot_is_enabled (const DroverManagementSlot *self)
{
  return self->enabled != -1 ? self->enabled : self->is_requested;
}

DroverManagementSlot *
drover_option_target_ensure_management_slot (DroverOptionTarget *self, const char *name)
{
  for (guint i = 0; i < self->management_slots->len; i++)
    if (g_str_equal (((DroverManagementSlot *) self->management_slots->pdata[i])->name, name))
      return self->management_slots->pdata[i];

  DroverManagementSlot *slot = g_new (DroverManagementSlot, 1);

  *slot = (DroverManagementSlot){ .name = g_strdup (name), .enabled = -1 };
  g_ptr_array_add (self->management_slots, slot);
  return slot;
}

/* Creates the plugin of @slot, unless it exists. */
gboolean
drover_option_target_load_management (DroverOptionTarget *self, DroverManagementSlot *slot, GError **error)
{
  if (slot->plugin == NULL)
    slot->plugin = drover_plugin_loader_create (self->loader, DROVER_PLUGIN_KIND_MANAGEMENT, slot->name,
                                                self->management_type, error);
  return slot->plugin != NULL;
}

static gboolean
apply_to_slot (DroverOptionTarget *self, DroverManagementSlot *slot, DroverSetting *setting, const char *key,
               DroverNode *value, GError **errors)
{
  static const DroverOption common_options[] = { DROVER_OPTION ("enabled", BOOLEAN, DroverManagementSlot, enabled),
                                                 { NULL } };
  GError *error = NULL;

  if (drover_options_find (common_options, key) != NULL)
    return drover_options_set ((DroverOptionGroup[]){ { common_options, slot }, { NULL } }, slot->name, key,
                               setting->key, value, errors);
  if (!drover_option_target_load_management (self, slot, &error))
    return drover_node_add_error (setting->key, errors, error);

  GParamSpec *property = drover_property_find (slot->plugin, key);

  if (property == NULL)
    {
      g_autoptr (GPtrArray) valid_names = g_ptr_array_new_with_free_func (g_free);
      g_autofree char *kind = g_strconcat (slot->name, " option", NULL);

      drover_options_list_names (common_options, valid_names);
      drover_property_list_names (slot->plugin, "", valid_names);
      return drover_node_fail_unknown (setting->key, errors, kind, key, valid_names);
    }

  if (!drover_property_set (slot->plugin, property, key, value, errors))
    return FALSE;

  slot->is_requested = TRUE;
  return TRUE;
}

/* @suffix has the form NAME.KEY. */
gboolean
drover_option_target_apply_management_option (DroverOptionTarget *self, DroverSetting *setting, const char *suffix,
                                              DroverNode *value, GError **errors)
{
  g_auto (GStrv) names = drover_plugin_loader_list (self->loader, DROVER_PLUGIN_KIND_MANAGEMENT);

  /* `names` is sorted. Iterate in reverse, so that a name is tried before any name that is a prefix of it. */
  for (guint i = g_strv_length (names); i-- > 0;)
    if (drover_name_skip_prefix (suffix, names[i]) != NULL)
      return apply_to_slot (self, drover_option_target_ensure_management_slot (self, names[i]), setting,
                            drover_name_skip_prefix (suffix, names[i]), value, errors);

  g_autofree char *name = g_strndup (suffix, strcspn (suffix, "._"));
  g_autofree char *message = drover_describe_unknown ("management plugin", name, (const char *const *) names);

  return drover_node_fail (setting->key, errors, "%s", message);
}
