/* GRecMutex and GRWLock wrap POSIX locks, which ThreadSanitizer supports. It would intercept only some of GLib's calls
 * on them (the tail calls), so the shim makes every call itself. */

#include "shim.h"

#include <pthread.h>

typedef union
{
  pthread_mutex_t mutex;
  pthread_rwlock_t rw_lock;
} Lock;

static const Lock recursive_mutex_initializer = { .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
static const Lock rw_lock_initializer = { .rw_lock = PTHREAD_RWLOCK_INITIALIZER };

/* A static lock is zeroed until its first use. GLib's own clear functions free the lock that is allocated here. */
static Lock *
get_lock (gpointer *slot, const Lock *initial)
{
  if (g_atomic_pointer_get (slot) == NULL)
    {
      Lock *lock = g_memdup2 (initial, sizeof *initial);

      release (slot);
      if (!g_atomic_pointer_compare_and_exchange (slot, NULL, lock))
        g_free (lock);
    }

  acquire (slot);
  return g_atomic_pointer_get (slot);
}

void
g_rec_mutex_lock (GRecMutex *rec_mutex)
{
  pthread_mutex_lock (&get_lock (&rec_mutex->p, &recursive_mutex_initializer)->mutex);
}

gboolean
g_rec_mutex_trylock (GRecMutex *rec_mutex)
{
  return pthread_mutex_trylock (&get_lock (&rec_mutex->p, &recursive_mutex_initializer)->mutex) == 0;
}

void
g_rec_mutex_unlock (GRecMutex *rec_mutex)
{
  pthread_mutex_unlock (rec_mutex->p);
}

void
g_rw_lock_reader_lock (GRWLock *rw_lock)
{
  pthread_rwlock_rdlock (&get_lock (&rw_lock->p, &rw_lock_initializer)->rw_lock);
}

gboolean
g_rw_lock_reader_trylock (GRWLock *rw_lock)
{
  return pthread_rwlock_tryrdlock (&get_lock (&rw_lock->p, &rw_lock_initializer)->rw_lock) == 0;
}

void
g_rw_lock_reader_unlock (GRWLock *rw_lock)
{
  pthread_rwlock_unlock (rw_lock->p);
}

void
g_rw_lock_writer_lock (GRWLock *rw_lock)
{
  pthread_rwlock_wrlock (&get_lock (&rw_lock->p, &rw_lock_initializer)->rw_lock);
}

gboolean
g_rw_lock_writer_trylock (GRWLock *rw_lock)
{
  return pthread_rwlock_trywrlock (&get_lock (&rw_lock->p, &rw_lock_initializer)->rw_lock) == 0;
}

void
g_rw_lock_writer_unlock (GRWLock *rw_lock)
{
  pthread_rwlock_unlock (rw_lock->p);
}
