/* The keys and values given to a context: the source of its options and {{placeholders}}. Not thread-safe. */

#pragma once

#include "node-private.h"

/* The source of a setting, in increasing precedence. A higher layer overrides a lower one, whichever is added first. */
typedef enum
{
  DROVER_LAYER_DEFAULT,
  DROVER_LAYER_FILE,
  DROVER_LAYER_ENVIRONMENT,
  DROVER_LAYER_EXPLICIT,
} DroverLayer;

typedef struct
{
  DroverLayer layer;
  DroverNode *key;
  DroverNode *value;
  const char *option; /* the key after "camel." or "drover.", or NULL for a user-defined key */
  gboolean applied;
  gboolean is_from_file; /* loaded from a file rather than a string, so a reload reads it again */
} DroverSetting;

typedef struct _DroverSettings DroverSettings;

DroverSettings *drover_settings_new (void);
void drover_settings_free (DroverSettings *self);
void drover_settings_add (DroverSettings *self, DroverLayer layer, DroverNode *key, DroverNode *value);
void drover_settings_add_text (DroverSettings *self, DroverLayer layer, const char *origin_prefix, const char *key,
                               const char *value);
void drover_settings_add_tree (DroverSettings *self, DroverNode *map);
guint drover_settings_get_length (DroverSettings *self);
DroverSetting *drover_settings_get (DroverSettings *self, guint index);
void drover_settings_truncate (DroverSettings *self, guint length);
GPtrArray *drover_settings_list (DroverSettings *self);
DroverSetting *drover_settings_lookup (DroverSettings *self, const char *key);

DroverNode *drover_placeholders_resolve (DroverSettings *settings, DroverNode *node, GError **errors);
