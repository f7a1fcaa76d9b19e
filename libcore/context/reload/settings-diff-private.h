/* The differences between the options of two configurations, grouped by what a reload must do about them. */

#pragma once

#include "config/settings-private.h"

/* It borrows each DroverSetting from the new settings. */
typedef struct
{
  GPtrArray *unchanged;          /* DroverSetting */
  GPtrArray *reloadable;         /* DroverSetting: changed, and can be applied to a running context */
  GPtrArray *restart_keys;       /* the keys of the changed options that need a restart */
  GHashTable *changed_schemes;   /* a set: the components whose defaults have changed */
  gboolean has_changed_profiles; /* an option of a named thread pool profile has changed */
} DroverSettingsDiff;

DroverSettingsDiff *drover_settings_diff_new (DroverSettings *old_settings, DroverSettings *new_settings,
                                              GObject *strategy);
void drover_settings_diff_free (DroverSettingsDiff *self);
