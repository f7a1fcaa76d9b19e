/* Locking for critical sections of a few instructions, where a futex sleep costs more than the wait. */

#pragma once

#include <internal/atomic.h>

/* Tries @mutex up to @max_attempts times before it sleeps. Unlock with g_mutex_unlock (). */
static inline void
mutex_lock_spinning (GMutex *mutex, guint max_attempts)
{
  for (guint attempt = 0; attempt < max_attempts; attempt++)
    if (G_LIKELY (g_mutex_trylock (mutex)))
      return;

  g_mutex_lock (mutex);
}

/* Zero is unlocked. Nothing is woken, so unlocking is a plain store: half the atomic operations of a mutex. */
typedef _Atomic guint SpinLock;

/* Called after each failed attempt, which are counted from 0. In the end it must yield the CPU to the lock's owner. */
typedef void (*SpinWaitFunc) (guint attempt);

static inline void
spin_lock (SpinLock *lock, SpinWaitFunc wait)
{
  for (guint attempt = 0; G_UNLIKELY (atomic_exchange_explicit (lock, 1, memory_order_acquire)); attempt++)
    wait (attempt);
}

static inline void
spin_unlock (SpinLock *lock)
{
  store_release (lock, 0);
}
