/* The engine's component table, declared URIs and shared component objects. Functions that do not end in _locked take
 * the engine's lock. */

#pragma once

#include "engine-private.h"
#include "uri-set-private.h"

typedef struct _DroverEngineComponents DroverEngineComponents;

DroverEngineComponents *drover_engine_components_new (DroverComponentTable *table);
void drover_engine_components_free (DroverEngineComponents *self);

void drover_engine_swap_declarations (DroverEngine *self, DroverComponentTable **table, DroverUriSet **file_uris);
DroverComponentTable *drover_engine_dup_component_table (DroverEngine *self);

/* These call the function of the same purpose on the engine's component table. */
void drover_engine_add_component_alias (DroverEngine *self, const char *scheme, DroverNode *component);
void drover_engine_add_component_default (DroverEngine *self, const char *scheme, DroverNode *key, DroverNode *value);
DroverNode *drover_engine_get_component_defaults_locked (DroverEngine *self, const char *scheme);
DroverEndpoint *drover_engine_create_endpoint (DroverEngine *self, const char *scheme, GError **error);

/* A URI is declared if a route names it literally. A message may then name it as a dynamic endpoint. */
void drover_engine_set_compiling_file_locked (DroverEngine *self, gboolean is_compiling_file);
void drover_engine_declare_uri (DroverEngine *self, const char *uri);
gboolean drover_engine_is_uri_declared (DroverEngine *self, const char *uri);

GObject *drover_engine_dup_shared_object (DroverEngine *self, GType type);
GPtrArray *drover_engine_list_shared_objects (DroverEngine *self, GType type);
