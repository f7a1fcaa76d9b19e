#pragma once

#include "node-private.h"

#include <drover/config/drover-option.h>

/* An option table and the structure that receives its values. An array of groups ends with a NULL `table`. */
typedef struct
{
  const DroverOption *table;
  gpointer target;
} DroverOptionGroup;

void drover_options_init (const DroverOptionGroup *groups);
gboolean drover_options_set (const DroverOptionGroup *groups, const char *owner, const char *name, DroverNode *key,
                             DroverNode *value, GError **errors);
gboolean drover_options_read (const DroverOptionGroup *groups, const char *owner, DroverNode *map, GError **errors);
gboolean drover_options_check_required (const DroverOptionGroup *groups, const char *owner, DroverNode *location,
                                        GError **errors);
void drover_options_clear (const DroverOption *table, gpointer target);
const DroverOption *drover_options_find (const DroverOption *table, const char *name);
void drover_options_list_names (const DroverOption *table, GPtrArray *names);

/* Lets a gint64 property, whose unit is another property, also be written as a duration such as 2s. For that form,
 * drover_property_set () calls @setter instead. Call it in `class_init`. */
typedef void (*DroverDurationSetter) (GObject *object, gint64 microseconds);
void drover_property_set_duration_setter (GParamSpec *property, DroverDurationSetter setter);

GParamSpec *drover_property_find (GObject *object, const char *name);
void drover_property_list_names (GObject *object, const char *prefix, GPtrArray *names);
gboolean drover_property_set (GObject *object, GParamSpec *property, const char *name, DroverNode *value,
                              GError **errors);
