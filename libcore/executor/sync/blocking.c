/* drover_run_blocking(): moves a blocking call from a virtual thread to a kernel thread. */

#include "executor/thread/thread-private.h"

#include <drover/executor/drover-blocking.h>
#include <errno.h>

typedef struct
{
  DroverCallFunc func;
  gpointer data;
  GError **error;
  DroverThread *caller;
  gpointer result;
  int saved_errno;
} BlockingCall;

static void
copy_thread_identity (DroverThread *self, const DroverThread *source)
{
  drover_thread_clear_name (self);
  self->scope = source->scope;
  self->group = source->group;
  self->label = source->label;
  self->locals = source->locals;
  self->number = source->number;
}

/* Runs on the kernel thread. The caller is parked throughout, so this thread can use its name and its running task. */
static void
run_as_caller (gpointer data)
{
  BlockingCall *call = data;
  DroverThread *self = drover_thread_get_current ();
  DroverThread saved_identity = {
    .scope = self->scope, .group = self->group, .label = self->label, .locals = self->locals, .number = self->number
  };

  copy_thread_identity (self, call->caller);
  errno = call->saved_errno;
  call->result = call->func (call->data, call->error);
  call->saved_errno = errno;
  call->caller->number = self->number;
  call->caller->locals = self->locals;
  copy_thread_identity (self, &saved_identity);
}

/**
 * drover_run_blocking: (skip)
 * @func: a call that may block its kernel thread, or needs a large stack
 * @data: passed to @func
 * @error: passed to @func
 *
 * Calls @func and waits for it to return. Any thread may call it. For a virtual thread, @func runs on a kernel thread
 * while the carrier runs other threads; any other thread calls @func directly. In both cases @func sees the task's
 * name, task-local values and cancellable, and the caller sees the `errno` that @func set. Nothing interrupts @func: to
 * support cancellation, it must check drover_thread_get_cancellable().
 *
 * Returns: the return value of @func
 *
 * Since: 0.1
 */
gpointer
drover_run_blocking (DroverCallFunc func, gpointer data, GError **error)
{
  BlockingCall call = { func, data, error, drover_current_thread, NULL, errno };

  g_return_val_if_fail (func != NULL, NULL);

  if (!drover_thread_is_virtual ())
    return func (data, error);

  drover_thread_call_on_platform_thread (call.caller, run_as_caller, &call);
  errno = call.saved_errno;
  return call.result;
}
