/* How a context creates, checks and closes its store. */

#pragma once

#include <drover/store/drover-lazy-store.h>

#define DROVER_STORE_DEFAULT_PLUGIN "sqlite"
#define DROVER_STORE_DEFAULT_MAX_SIZE 4294967296

/* The options main.state-directory and store.*. */
typedef struct
{
  char *directory; /* NULL for the default */
  char *plugin_name;
  guint64 max_size;
} DroverStoreOptions;

DroverLazyStore *drover_lazy_store_new (DroverPluginLoader *loader, const DroverStoreOptions *options,
                                        const char *const *paths, GError **error);
gboolean drover_lazy_store_check (DroverLazyStore *self, GError **error);
void drover_lazy_store_close (DroverLazyStore *self);
