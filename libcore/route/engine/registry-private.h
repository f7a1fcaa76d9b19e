/* The objects that routes refer to by name: processors, aggregation strategies and pools. Thread-safe. */

#pragma once

#include <drover/config/drover-node.h>

typedef struct _DroverRegistry DroverRegistry;

DroverRegistry *drover_registry_new (GRecMutex *lock);
void drover_registry_free (DroverRegistry *self);
void drover_registry_bind (DroverRegistry *self, const char *name, GObject *object);
[[nodiscard]] GObject *drover_registry_swap_object (DroverRegistry *self, const char *name, GObject *object);
[[nodiscard]] gpointer drover_registry_dup_object (DroverRegistry *self, const char *name, GType type);
[[nodiscard]] GPtrArray *drover_registry_list_names (DroverRegistry *self, GType type);

const char *drover_reference_get_name (DroverNode *reference);
