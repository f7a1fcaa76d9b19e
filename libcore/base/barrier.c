/* Registers the process for the heavy barrier, and remembers whether that works. */

#include "barrier-private.h"

#include <sys/single_threaded.h>

typedef enum
{
  SUPPORT_UNKNOWN,
  SUPPORT_PRESENT,
  SUPPORT_ABSENT,
} Support;

static _Atomic Support support; /* stored with release, and loaded with acquire */

gboolean
drover_has_heavy_barrier (void)
{
  if (G_UNLIKELY (load_acquire (&support) == SUPPORT_UNKNOWN))
    store_release (&support, barrier_register () ? SUPPORT_PRESENT : SUPPORT_ABSENT);

  return load_acquire (&support) == SUPPORT_PRESENT;
}

/* Registering waits for an RCU grace period once the process has a second thread, and is immediate before that. */
static __attribute__ ((constructor)) void
register_if_single_threaded (void)
{
  if (__libc_single_threaded)
    drover_has_heavy_barrier ();
}

gboolean
drover_heavy_barrier (void)
{
  if (barrier_issue_heavy ())
    return TRUE;

  store_release (&support, SUPPORT_ABSENT);
  return FALSE;
}
