/* Passes reload requests, from any thread or from the file watcher, to the context's reloader. */

#include "context-private.h"
#include "lifecycle/controller-private.h"
#include "lifecycle/lifecycle-private.h"

typedef struct
{
  GTask *task; /* NULL if the caller has no thread-default main context; it is then created in the context's */
  DroverContext *context;
  GCancellable *cancellable;
  GAsyncReadyCallback callback;
  gpointer user_data;
} ReloadRequest;

static GTask *
create_task (const ReloadRequest *request)
{
  GTask *task = drover_cancellable_wait_new_task (request->context, NULL, request->cancellable, request->callback,
                                                  request->user_data);

  g_task_set_source_tag (task, drover_context_reload_async);
  return task;
}

static gboolean
on_reload_request (gpointer data)
{
  ReloadRequest *request = data;
  g_autoptr (DroverContext) context = request->context;
  g_autoptr (GCancellable) cancellable = request->cancellable;
  GTask *task = request->task != NULL ? request->task : create_task (request);

  drover_reloader_request (&context->reloader, task);
  return G_SOURCE_REMOVE;
}

/**
 * drover_context_reload_async:
 * @self: a running context
 * @cancellable: (nullable): cancels the wait, but not the reload
 * @callback: (scope async) (nullable): called in the caller's thread-default main context, or else in the context's
 * @user_data: data for @callback
 *
 * Reads the loaded files again. Changed routes are drained and replaced, deleted routes are drained and removed, new
 * routes are started, and the others are not interrupted. If a file has an error or a new route fails to start, the old
 * routes keep running. The outcome is logged. May be called from any thread.
 *
 * Since: 0.1
 */
void
drover_context_reload_async (DroverContext *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                             gpointer user_data)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));

  ReloadRequest request = { NULL, g_object_ref (self), NULL, callback, user_data };

  g_set_object (&request.cancellable, cancellable);
  if (g_main_context_get_thread_default () != NULL)
    request.task = create_task (&request);

  g_autoptr (GSource) source =
      drover_ready_source_new (drover_controller_get_main_context (self->controller), on_reload_request,
                               g_memdup2 (&request, sizeof request), g_free);

  g_source_set_ready_time (source, 0);
}

/**
 * drover_context_reload_finish:
 * @self: a context
 * @result: the result given to the callback
 * @summary: (out) (optional) (transfer full): a description of how many routes were changed, added, removed and
 *   unchanged
 * @error: one line for each error, as for drover_context_load(); %DROVER_ERROR_SHUT_DOWN if a shutdown began first; or
 *   %DROVER_ERROR_ABANDONED if the new routes are running, but an old one timed out or abandoned messages
 *
 * Returns: whether the routes now match the files, with nothing abandoned
 *
 * Since: 0.1
 */
gboolean
drover_context_reload_finish (DroverContext *self, GAsyncResult *result, char **summary, GError **error)
{
  g_return_val_if_fail (g_task_is_valid (result, self), FALSE);

  g_autofree char *text = g_task_propagate_pointer (G_TASK (result), error);

  if (summary != NULL)
    *summary = g_strdup (text);
  return text != NULL;
}

static void
on_reloaded (GObject *context, GAsyncResult *result, gpointer data)
{
  DroverFileWatcher *watcher = DROVER_CONTEXT (context)->file_watcher;

  if (watcher != NULL)
    drover_file_watcher_resume (watcher);
}

static void
on_files_changed (gpointer context)
{
  drover_context_reload_async (context, NULL, on_reloaded, NULL);
}

void
drover_context_start_file_watcher (DroverContext *self)
{
  self->file_watcher = drover_file_watcher_new (
      self->configuration, drover_controller_get_main_context (self->controller), on_files_changed, self);
}
