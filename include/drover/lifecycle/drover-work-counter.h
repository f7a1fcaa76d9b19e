#pragma once

#include <drover/lifecycle/drover-shutdown-aware.h>

G_BEGIN_DECLS

#define DROVER_TYPE_WORK_COUNTER (drover_work_counter_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_DERIVABLE_TYPE (DroverWorkCounter, drover_work_counter, DROVER, WORK_COUNTER, GObject)

/**
 * DroverWorkCounterClass:
 * @parent_class: the parent class
 *
 * Since: 0.1
 */
struct _DroverWorkCounterClass
{
  GObjectClass parent_class;

  /*< private >*/
  gpointer padding[8];
};

typedef struct _DroverWork DroverWork;

#define DROVER_TYPE_WORK (drover_work_get_type ())
DROVER_AVAILABLE_IN_0_1
GType drover_work_get_type (void);

DROVER_AVAILABLE_IN_0_1
DroverWorkCounter *drover_work_counter_new (const char *name);
DROVER_AVAILABLE_IN_0_1
DroverWork *drover_work_counter_begin (DroverWorkCounter *self, const char *description, DroverWork *parent,
                                       GError **error);

DROVER_AVAILABLE_IN_0_1
DroverWork *drover_work_ref (DroverWork *self);
DROVER_AVAILABLE_IN_0_1
void drover_work_unref (DroverWork *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_work_end (DroverWork *self, gboolean succeeded);
DROVER_AVAILABLE_IN_0_1
GCancellable *drover_work_get_cancellable (DroverWork *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverWork, drover_work_unref)

G_END_DECLS
