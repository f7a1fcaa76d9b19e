/* The directory that holds an application's store. Immutable. */

#pragma once

#include <gio/gio.h>

typedef struct
{
  char *path;         /* absolute */
  char **aliases;     /* the other default directories of the same route files; empty unless `path` is a default */
  char **route_paths; /* absolute; NULL unless `path` is a default */
} DroverStateDirectory;

gboolean drover_state_directory_init (DroverStateDirectory *self, const char *configured_path, const char *const *paths,
                                      GError **error);
void drover_state_directory_clear (DroverStateDirectory *self);
gboolean drover_state_directory_check_writable (const DroverStateDirectory *self, GError **error);
gboolean drover_state_directory_create (const DroverStateDirectory *self, GError **error);
char **drover_state_directory_list_shadowed (const DroverStateDirectory *self);
GHashTable *drover_state_directory_list_orphaned (const DroverStateDirectory *self);
