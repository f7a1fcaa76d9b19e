/* What has been loaded, as plain data. A reload builds a second one and compares the two. Not thread-safe. */

#pragma once

#include "config/settings-private.h"
#include "source-set-private.h"

/* The route definitions are not here: each is attached to the route that was compiled from it. */
typedef struct
{
  DroverSettings *settings;
  GPtrArray *declared_pools;   /* DroverNode: the threadPool items, with placeholders resolved */
  GPtrArray *source_sets;      /* DroverSourceSet, in load order */
  GHashTable *file_signatures; /* the path of each file that was read → its signature just before that */
} DroverConfiguration;

DroverConfiguration *drover_configuration_new (void);
void drover_configuration_free (DroverConfiguration *self);
void drover_configuration_take_source_set (DroverConfiguration *self, DroverSourceSet *source_set);
void drover_configuration_record_file (DroverConfiguration *self, const char *path);
