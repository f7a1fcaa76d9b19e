#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

typedef struct _DroverStoreScope DroverStoreScope;

#define DROVER_TYPE_STORE_SCOPE (drover_store_scope_get_type ())
DROVER_AVAILABLE_IN_0_2
GType drover_store_scope_get_type (void);

DROVER_AVAILABLE_IN_0_2
DroverStoreScope *drover_store_scope_new (const char *const *paths);
DROVER_AVAILABLE_IN_0_2
DroverStoreScope *drover_store_scope_ref (DroverStoreScope *self);
DROVER_AVAILABLE_IN_0_2
void drover_store_scope_unref (DroverStoreScope *self);
DROVER_AVAILABLE_IN_0_2
const char *drover_store_scope_get_application (DroverStoreScope *self);
DROVER_AVAILABLE_IN_0_2
gboolean drover_store_scope_includes (DroverStoreScope *self, const char *application);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverStoreScope, drover_store_scope_unref)

G_END_DECLS
