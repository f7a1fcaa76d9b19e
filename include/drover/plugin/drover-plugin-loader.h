#pragma once

#include <drover/plugin/drover-plugin.h>

G_BEGIN_DECLS

#define DROVER_TYPE_PLUGIN_LOADER (drover_plugin_loader_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverPluginLoader, drover_plugin_loader, DROVER, PLUGIN_LOADER, GObject)

DROVER_AVAILABLE_IN_0_1
DroverPluginLoader *drover_plugin_loader_new (void);
DROVER_AVAILABLE_IN_0_1
void drover_plugin_loader_set_path (DroverPluginLoader *self, const char *path);
DROVER_AVAILABLE_IN_0_1
char **drover_plugin_loader_list (DroverPluginLoader *self, DroverPluginKind kind);
DROVER_AVAILABLE_IN_0_1
DroverPlugin *drover_plugin_loader_load (DroverPluginLoader *self, DroverPluginKind kind, const char *name,
                                         GError **error);
DROVER_AVAILABLE_IN_0_1
GObject *drover_plugin_loader_create (DroverPluginLoader *self, DroverPluginKind kind, const char *name, GType expected,
                                      GError **error);

G_END_DECLS
