/* One load: reads files and texts into a configuration. It applies no option, and adds no route to an engine. */

#pragma once

#include "configuration-private.h"
#include "route/engine/engine-private.h"

typedef struct
{
  DroverConfiguration *configuration; /* borrowed; receives the settings and the pool declarations */
  DroverPluginLoader *loader;         /* borrowed */
  guint initial_setting_count;
  GPtrArray *item_lists; /* a list node for each document: its top-level items, except those that became settings */
  GPtrArray *pool_items; /* the threadPool items, with placeholders unresolved */
  GError *errors;
  gboolean is_from_files;
  gboolean is_reload;
} DroverLoadSession;

/* load-session.c */
DroverLoadSession drover_load_session_begin (DroverConfiguration *configuration, DroverPluginLoader *loader);
void drover_load_session_clear (DroverLoadSession *self);
void drover_load_session_add_content (DroverLoadSession *self, DroverNode *location, GBytes *content);
void drover_load_session_add_file (DroverLoadSession *self, const char *path);
void drover_load_session_add_source_set (DroverLoadSession *self, DroverSourceSet *source_set);
void drover_errors_remove_duplicates (GError *errors);

/* bean-import.c */
void drover_load_session_import_beans (DroverLoadSession *self);

/* declarations.c */
void drover_load_session_add_items (DroverLoadSession *self, DroverNode *items);
gboolean drover_load_session_declare_pools (DroverLoadSession *self);
DroverNode *drover_item_get (DroverNode *item, const char *name);
const char *drover_map_get_text (DroverNode *map, const char *key);
const char *drover_bean_get_class (DroverNode *bean);

/* route-linker.c */
void drover_load_session_link_routes (DroverLoadSession *self, GPtrArray *definitions);
void drover_load_session_compile_routes (DroverLoadSession *self, DroverEngine *engine, GPtrArray *routes);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DroverLoadSession, drover_load_session_clear)
