/* Services start and stop in one GMainContext: the one that was the thread default when the context was created. This
 * file has the sources that run code there, and tracks whether a thread is inside a lifecycle callback. */

#include "lifecycle-private.h"

static thread_local int callback_depth;

int
drover_callback_scope_enter (void)
{
  return ++callback_depth;
}

void
drover_callback_scope_leave (int *scope)
{
  callback_depth--;
}

gboolean
drover_callback_scope_is_active (void)
{
  return callback_depth > 0;
}

static gboolean
dispatch_ready_source (GSource *source, GSourceFunc func, gpointer data)
{
  g_autoptr (GMainContext) main_context = g_main_context_ref (g_source_get_context (source));

  g_source_set_ready_time (source, -1);
  g_main_context_push_thread_default (main_context);

  gboolean should_continue = func (data);

  g_main_context_pop_thread_default (main_context);
  return should_continue;
}

/* Returns a source, attached to @main_context, that any thread can schedule with g_source_set_ready_time (). @func runs
 * with @main_context as the thread default. */
GSource *
drover_ready_source_new (GMainContext *main_context, GSourceFunc func, gpointer data, GDestroyNotify destroy)
{
  static GSourceFuncs funcs = { .dispatch = dispatch_ready_source };
  GSource *source = g_source_new (&funcs, sizeof (GSource));

  g_source_set_static_name (source, "Drover lifecycle");
  g_source_set_callback (source, func, data, destroy);
  g_source_attach (source, main_context);
  return source;
}

void
drover_ready_source_free (GSource *source)
{
  g_source_destroy (source);
  g_source_unref (source);
}
