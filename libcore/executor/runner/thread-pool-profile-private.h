/* The library's own operations on a profile. */

#pragma once

#include <drover/executor/drover-thread-pool-factory.h>

/* An option of a factory or an interceptor, for the pools of one profile. */
typedef struct
{
  char *plugin_name;
  char *key;
  char *value;
} DroverPluginOption;

/* Returns a list of DroverPluginOption, which is valid until @self changes. */
const GList *drover_thread_pool_profile_get_plugin_options (DroverThreadPoolProfile *self);

/* Sets in @self each setting that is set in @other, except the id. */
void drover_thread_pool_profile_merge (DroverThreadPoolProfile *self, DroverThreadPoolProfile *other);

gboolean drover_thread_pool_profile_equal (DroverThreadPoolProfile *self, DroverThreadPoolProfile *other);

/* Returns the name of a setting that differs between the profiles and cannot change in a running pool; or NULL. */
char *drover_thread_pool_profile_find_constant_change (DroverThreadPoolProfile *self, DroverThreadPoolProfile *other);

/* Returns the effective settings: a copy of @self that @factory has prepared. Fails, naming it, if a setting is
 * invalid. */
DroverThreadPoolProfile *drover_thread_pool_profile_resolve (DroverThreadPoolProfile *self,
                                                             DroverThreadPoolFactory *factory, GError **error);

/* Saturates at G_MAXINT64. */
gint64 drover_time_unit_to_microseconds (DroverTimeUnit unit, gint64 time);

/* The inverse, rounded up. @microseconds must not be negative. */
gint64 drover_time_unit_from_microseconds (DroverTimeUnit unit, gint64 microseconds);
