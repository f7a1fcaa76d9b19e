#pragma once

#include <drover/context/drover-context.h>
#include <drover/store/drover-lazy-store.h>

G_BEGIN_DECLS

DROVER_AVAILABLE_IN_0_2
void drover_context_offer_store (DroverContext *self);
DROVER_AVAILABLE_IN_0_2
DroverLazyStore *drover_context_create_store (DroverContext *self, GError **error);
DROVER_AVAILABLE_IN_0_2
DroverLazyStore *drover_context_dup_store (DroverContext *self);
DROVER_AVAILABLE_IN_0_2
gboolean drover_context_count_stored_messages (DroverContext *self, DroverStoreCounts *counts, GError **error);
DROVER_AVAILABLE_IN_0_2
void drover_context_restore_messages (DroverContext *self);

G_END_DECLS
