#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

typedef struct _DroverAbandonedWork DroverAbandonedWork;

#define DROVER_TYPE_ABANDONED_WORK (drover_abandoned_work_get_type ())
DROVER_AVAILABLE_IN_0_1
GType drover_abandoned_work_get_type (void);

DROVER_AVAILABLE_IN_0_1
DroverAbandonedWork *drover_abandoned_work_new (const char *owner, const char *description, const GValue *payload,
                                                gboolean is_redeliverable);
DROVER_AVAILABLE_IN_0_1
DroverAbandonedWork *drover_abandoned_work_ref (DroverAbandonedWork *self);
DROVER_AVAILABLE_IN_0_1
void drover_abandoned_work_unref (DroverAbandonedWork *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_abandoned_work_get_owner (DroverAbandonedWork *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_abandoned_work_get_description (DroverAbandonedWork *self);
DROVER_AVAILABLE_IN_0_1
const GValue *drover_abandoned_work_get_payload (DroverAbandonedWork *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_abandoned_work_will_return (DroverAbandonedWork *self);
DROVER_AVAILABLE_IN_0_2
void drover_abandoned_work_set_count (DroverAbandonedWork *self, guint64 count);
DROVER_AVAILABLE_IN_0_2
guint64 drover_abandoned_work_get_count (DroverAbandonedWork *self);
DROVER_AVAILABLE_IN_0_2
void drover_abandoned_work_mark_stored (DroverAbandonedWork *self);
DROVER_AVAILABLE_IN_0_2
gboolean drover_abandoned_work_is_stored (DroverAbandonedWork *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverAbandonedWork, drover_abandoned_work_unref)

G_END_DECLS
