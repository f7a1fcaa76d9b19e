/* librdkafka uses C11 threads. glibc implements them with internal pthread calls, which ThreadSanitizer cannot
 * intercept, and a thread whose creation it missed crashes it. These wrappers create threads through the public
 * pthread_create(), and annotate the locks. */

#include "shim.h"

#include <pthread.h>
#include <threads.h>

typedef struct
{
  thrd_start_t func;
  void *data;
} ThreadStart;

static void *
run_thread (void *data)
{
  ThreadStart start = *(ThreadStart *) data;

  g_free (data);
  return GINT_TO_POINTER (start.func (start.data));
}

/* The parameter names match glibc's header. */
int
thrd_create (thrd_t *thr, thrd_start_t func, void *arg)
{
  ThreadStart *start = g_memdup2 (&(ThreadStart){ func, arg }, sizeof (ThreadStart));

  if (pthread_create (thr, NULL, run_thread, start) == 0)
    return thrd_success;

  g_free (start);
  return thrd_error;
}

int
thrd_join (thrd_t thr, int *res)
{
  void *result = NULL;
  int code = pthread_join (thr, &result);

  if (res != NULL)
    *res = GPOINTER_TO_INT (result);
  return code == 0 ? thrd_success : thrd_error;
}

int
mtx_lock (mtx_t *mutex)
{
  int result = REAL (mtx_lock) (mutex);

  acquire (mutex);
  return result;
}

RELEASES (int, mtx_unlock, (mtx_t * mutex), (mutex), mutex)
RELEASES_AND_ACQUIRES (int, cnd_wait, (cnd_t * cond, mtx_t *mutex), (cond, mutex), mutex)
RELEASES_AND_ACQUIRES (int, cnd_timedwait, (cnd_t * cond, mtx_t *mutex, const struct timespec *time_point),
                       (cond, mutex, time_point), mutex)
