#pragma once

#include <drover/plugin/drover-plugin-loader.h>
#include <drover/store/drover-store.h>

G_BEGIN_DECLS

#define DROVER_TYPE_LAZY_STORE (drover_lazy_store_get_type ())
DROVER_AVAILABLE_IN_0_2
G_DECLARE_FINAL_TYPE (DroverLazyStore, drover_lazy_store, DROVER, LAZY_STORE, GObject)

DROVER_AVAILABLE_IN_0_2
const char *drover_lazy_store_get_directory (DroverLazyStore *self);
DROVER_AVAILABLE_IN_0_2
DroverStoreScope *drover_lazy_store_get_scope (DroverLazyStore *self);
DROVER_AVAILABLE_IN_0_2
gboolean drover_lazy_store_exists (DroverLazyStore *self);

G_END_DECLS
