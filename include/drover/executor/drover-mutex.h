#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

/*
 * A lock that, unlike a GMutex, a virtual thread may hold while it parks. Waiting for it parks a virtual thread and
 * blocks any other, and both kinds of thread can share one. It is not recursive.
 *
 * A zero-filled mutex is unlocked, and it needs no cleanup.
 */
typedef struct
{
  /*< private >*/
  gpointer storage[8]; /* opaque; includes reserved padding */
} DroverMutex;

DROVER_AVAILABLE_IN_0_1
void drover_mutex_lock (DroverMutex *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_mutex_lock_full (DroverMutex *self, gint64 timeout, GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_mutex_unlock (DroverMutex *self);

/* `g_autoptr (DroverMutexLocker) locker = drover_mutex_locker_new (&mutex);` locks until the end of the scope. */

typedef void DroverMutexLocker;

static inline DroverMutexLocker *
drover_mutex_locker_new (DroverMutex *mutex)
{
  drover_mutex_lock (mutex);
  return mutex;
}

static inline void
drover_mutex_locker_free (DroverMutexLocker *locker)
{
  drover_mutex_unlock ((DroverMutex *) locker);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverMutexLocker, drover_mutex_locker_free)

#endif

G_END_DECLS
