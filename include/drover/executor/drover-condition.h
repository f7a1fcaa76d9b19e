#pragma once

#include <drover/executor/drover-mutex.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

/* A condition variable for a DroverMutex. A zero-filled one is ready for use, and it needs no cleanup. */
typedef struct
{
  /*< private >*/
  gpointer storage[8]; /* opaque; includes reserved padding */
} DroverCondition;

DROVER_AVAILABLE_IN_0_1
gboolean drover_condition_wait (DroverCondition *self, DroverMutex *mutex, gint64 timeout, GCancellable *cancellable,
                                GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_condition_signal (DroverCondition *self);
DROVER_AVAILABLE_IN_0_1
void drover_condition_broadcast (DroverCondition *self);

#endif

G_END_DECLS
