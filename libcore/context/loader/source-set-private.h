/* The paths given to one load, which a reload expands and reads again. */

#pragma once

#include "config/settings-private.h"

typedef struct
{
  char **paths;
  gboolean is_application;   /* directories are expanded, and the option files next to a route file are included */
  guint prior_setting_count; /* the number of settings that existed before this load and are not from a file */
} DroverSourceSet;

DroverSourceSet *drover_source_set_new (DroverSettings *settings, const char *const *paths, gboolean is_application);
void drover_source_set_free (DroverSourceSet *self);
char **drover_source_set_list_files (DroverSourceSet *self, GError **errors);

char *drover_compute_file_signature (const char *path);
GHashTable *drover_file_signatures_new (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverSourceSet, drover_source_set_free)
