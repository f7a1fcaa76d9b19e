/* Annotates GLib's futex-based locks, condition variables and one-time initialization. */

#include "shim.h"

/* clang-format off */
ACQUIRES (g_mutex_lock, (GMutex *mutex), (mutex), mutex)
ACQUIRES_IF (gboolean, g_mutex_trylock, (GMutex *mutex), (mutex), mutex)
RELEASES (void, g_mutex_unlock, (GMutex *mutex), (mutex), mutex)

ACQUIRES (g_bit_lock, (volatile gint *address, gint lock_bit), (address, lock_bit), address)
ACQUIRES_IF (gboolean, g_bit_trylock, (volatile gint *address, gint lock_bit), (address, lock_bit), address)
RELEASES (void, g_bit_unlock, (volatile gint *address, gint lock_bit), (address, lock_bit), address)

ACQUIRES (g_pointer_bit_lock, (volatile void *address, gint lock_bit), (address, lock_bit), address)
ACQUIRES_IF (gboolean, g_pointer_bit_trylock, (volatile void *address, gint lock_bit), (address, lock_bit), address)
RELEASES (void, g_pointer_bit_unlock, (volatile void *address, gint lock_bit), (address, lock_bit), address)

RELEASES_AND_ACQUIRES (gboolean, g_cond_wait_until, (GCond *cond, GMutex *mutex, gint64 end_time), (cond, mutex, end_time), mutex)

RELEASES (void, g_once_init_leave, (volatile void *location, gsize result), (location, result), location)
#if GLIB_CHECK_VERSION(2, 80, 0)
RELEASES (void, g_once_init_leave_pointer, (void *location, gpointer result), (location, result), location)
#endif
/* clang-format on */

void
g_cond_wait (GCond *cond, GMutex *mutex)
{
  release (mutex);
  REAL (g_cond_wait) (cond, mutex);
  acquire (mutex);
}

gboolean (g_once_init_enter) (volatile void *location)
{
  gboolean first = REAL (g_once_init_enter) (location);

  acquire (location);
  return first;
}

#if GLIB_CHECK_VERSION(2, 80, 0)
gboolean (g_once_init_enter_pointer) (void *location)
{
  gboolean first = REAL (g_once_init_enter_pointer) (location);

  acquire (location);
  return first;
}
#endif

typedef struct
{
  GOnce *once;
  GThreadFunc func;
  gpointer argument;
} OnceCall;

static gpointer
run_once (gpointer data)
{
  OnceCall *call = data;
  gpointer result = call->func (call->argument);

  /* The inline fast path of g_once() loads `status` with acquire order. */
  release (&call->once->status);
  return result;
}

gpointer
g_once_impl (GOnce *once, GThreadFunc func, gpointer arg)
{
  OnceCall call = { once, func, arg };
  gpointer result = REAL (g_once_impl) (once, run_once, &call);

  acquire (&once->status);
  return result;
}
