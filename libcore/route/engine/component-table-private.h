/* The configuration of components: scheme aliases, and default options for each scheme. It needs no engine, and is not
 * thread-safe: once an engine uses it, change it only through engine-components-private.h. */

#pragma once

#include <drover/config/drover-node.h>
#include <drover/plugin/drover-plugin-loader.h>
#include <drover/route/drover-endpoint.h>

typedef struct _DroverComponentTable DroverComponentTable;

DroverComponentTable *drover_component_table_new (void);
DroverComponentTable *drover_component_table_ref (DroverComponentTable *self);
void drover_component_table_unref (DroverComponentTable *self);
void drover_component_table_add_alias (DroverComponentTable *self, const char *scheme, DroverNode *component);
void drover_component_table_add_default (DroverComponentTable *self, const char *scheme, DroverNode *key,
                                         DroverNode *value);
DroverNode *drover_component_table_get_defaults (DroverComponentTable *self, const char *scheme);
DroverEndpoint *drover_component_table_create_endpoint (DroverComponentTable *self, DroverPluginLoader *loader,
                                                        const char *scheme, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverComponentTable, drover_component_table_unref)
