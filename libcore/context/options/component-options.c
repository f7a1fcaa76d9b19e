/* Applies the camel.component.* options, which set the aliases and defaults of a component table. */

#include "config/text-private.h"
#include "option-target-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/engine/engine-components-private.h"

/* drover.component.SCHEME.same-as makes @scheme an alias of another component, with its own defaults. */
static gboolean
apply_alias (DroverOptionTarget *self, const char *scheme, GError **errors)
{
  DroverSettings *settings = self->configuration->settings;
  g_autofree char *key = g_strconcat ("camel.component.", scheme, ".same-as", NULL);
  DroverSetting *setting = drover_settings_lookup (settings, key);
  DroverNode *component = setting != NULL ? drover_placeholders_resolve (settings, setting->value, errors) : NULL;

  if (component == NULL)
    return setting == NULL;

  if (drover_option_target_is_dry_run (self))
    drover_component_table_add_alias (self->component_table, scheme, component);
  else
    drover_engine_add_component_alias (self->engine, scheme, component);
  return TRUE;
}

/* Sets a default for the endpoints of a component, after validating it on a temporary endpoint. @component_key has the
 * form SCHEME.NAME. */
gboolean
drover_option_target_apply_component_option (DroverOptionTarget *self, DroverSetting *setting,
                                             const char *component_key, DroverNode *value, GError **errors)
{
  gsize length = strcspn (component_key, "._");
  g_autofree char *scheme = g_ascii_strdown (component_key, length);
  const char *name = component_key + length + (component_key[length] != '\0');
  gboolean is_dry_run = drover_option_target_is_dry_run (self);
  GError *error = NULL;

  if (!apply_alias (self, scheme, errors))
    return FALSE;

  g_autoptr (DroverEndpoint) endpoint =
      is_dry_run ? drover_component_table_create_endpoint (self->component_table, self->loader, scheme, &error)
                 : drover_engine_create_endpoint (self->engine, scheme, &error);

  if (endpoint == NULL)
    return drover_node_add_error (setting->key, errors, error);
  if (drover_name_equal (name, "sameAs"))
    return TRUE;
  if (!drover_endpoint_set_option (endpoint, scheme, name, setting->key, value, errors))
    return FALSE;

  DroverNode *key = drover_node_new_at (setting->key, DROVER_NODE_KIND_TEXT, name);

  if (is_dry_run)
    drover_component_table_add_default (self->component_table, scheme, key, drover_node_ref (value));
  else
    drover_engine_add_component_default (self->engine, scheme, key, drover_node_ref (value));
  return TRUE;
}

/* Returns @option as SCHEME.NAME, or NULL if it is not a component's. camel.server.* and some camel.ssl.* options are
 * options of platform-http. */
char *
drover_option_dup_component_key (const char *option)
{
  static const char *const aliases[][2] = {
    { "server.path", "contextPath" },         { "ssl.enabled", "sslEnabled" },
    { "ssl.key-store", "keyStore" },          { "ssl.key-store-password", "keyStorePassword" },
    { "ssl.key-store-type", "keyStoreType" },
  };
  const char *name = drover_name_skip_prefix (option, "server");

  for (gsize i = 0; i < G_N_ELEMENTS (aliases); i++)
    if (drover_name_equal (option, aliases[i][0]))
      name = aliases[i][1];

  return name != NULL ? g_strconcat ("platform-http.", name, NULL)
                      : g_strdup (drover_name_skip_prefix (option, "component"));
}
