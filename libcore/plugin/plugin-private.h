/* What the loader needs of the table of plugins, and of the way the library is linked. */

#pragma once

#include <drover/plugin/drover-plugin.h>

DroverPlugin *drover_plugin_open (const char *file, DroverPluginKind kind, const char *name, GError **error);
gboolean drover_plugin_load_registered (DroverPluginKind kind, const char *name, DroverPlugin **plugin, GError **error);
void drover_plugin_list_registered (DroverPluginKind kind, GPtrArray *names);
GObject *drover_plugin_create_instance (DroverPlugin *self, GType type, GType expected, GError **error);

/* Returns NULL in the static library, which loads no plugin file. */
const char *drover_get_installed_plugin_directory (void);
