/* Calls a function on a kernel thread, without parking the caller. */

#include "kernel-call-private.h"

#include <dlfcn.h>
#include <drover/base/drover-error.h>
#include <drover/executor/drover-thread.h>

/* An interpreter's methods are closures generated at run time, so their addresses are in no shared object. Nothing else
 * identifies them: GObject does not record which language registered a type, and the author need not declare it. */
gboolean
drover_is_interpreted_function (gconstpointer function)
{
  Dl_info shared_object;

  return function != NULL && dladdr (function, &shared_object) == 0;
}

/* Calls @func and waits for it. A virtual thread blocks its carrier, and each of its calls gets a new thread: with a
 * shared one, a call that waits for the interpreter's lock would block every other call. Fails, without calling @func,
 * if that thread cannot be started. */
gboolean
drover_try_call_on_kernel_thread (GThreadFunc func, gpointer data, GError **error)
{
  if (!drover_thread_is_virtual ())
    {
      func (data);
      return TRUE;
    }

  g_autoptr (GError) cause = NULL;
  GThread *thread = g_thread_try_new ("kernel-call", func, data, &cause);

  if (thread == NULL)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_FAILED, "cannot start a thread: %s", cause->message);
      return FALSE;
    }

  g_thread_join (thread);
  return TRUE;
}
