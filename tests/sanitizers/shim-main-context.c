/* Models a GMainContext as a single lock: each operation on the context or on one of its sources releases the context's
 * address, and each GSourceFuncs call acquires it. */

#include "shim.h"

/* GLib calls a source's GSourceFuncs directly, so g_source_attach() replaces them with a proxy. */
typedef struct Proxy
{
  GSourceFuncs funcs;
  const GSourceFuncs *real;
  struct Proxy *next;
} Proxy;

static Proxy *proxies; /* accessed atomically; an insert-only list with one entry for each GSourceFuncs */

static const GSourceFuncs *
enter_source (GSource *source)
{
  acquire (source->context);
  return ((const Proxy *) source->source_funcs)->real;
}

static gboolean
leave_source (GSource *source, gboolean result)
{
  release (source->context);
  release (source);
  return result;
}

static gboolean
proxy_prepare (GSource *source, gint *timeout)
{
  return leave_source (source, enter_source (source)->prepare (source, timeout));
}

static gboolean
proxy_check (GSource *source)
{
  return leave_source (source, enter_source (source)->check (source));
}

static gboolean
proxy_dispatch (GSource *source, GSourceFunc callback, gpointer data)
{
  return leave_source (source, enter_source (source)->dispatch (source, callback, data));
}

static void
proxy_finalize (GSource *source)
{
  acquire (source);
  ((const Proxy *) source->source_funcs)->real->finalize (source);
}

static const GSourceFuncs *
get_proxy (const GSourceFuncs *real)
{
  Proxy *proxy;

  for (proxy = g_atomic_pointer_get (&proxies); proxy != NULL; proxy = proxy->next)
    if (proxy->real == real)
      return &proxy->funcs;

  proxy = g_new (Proxy, 1);
  proxy->real = real;
  proxy->funcs = *real;
  proxy->funcs.prepare = real->prepare != NULL ? proxy_prepare : NULL;
  proxy->funcs.check = real->check != NULL ? proxy_check : NULL;
  proxy->funcs.dispatch = proxy_dispatch;
  proxy->funcs.finalize = real->finalize != NULL ? proxy_finalize : NULL;
  do
    proxy->next = g_atomic_pointer_get (&proxies);
  while (!g_atomic_pointer_compare_and_exchange (&proxies, proxy->next, proxy));

  return &proxy->funcs;
}

/* The callback's data is freed by whichever finishes last: a dispatch, or g_source_destroy() on another thread. */
typedef struct
{
  gatomicrefcount references;
  GSourceFunc func;
  gpointer data;
  GDestroyNotify notify;
} Callback;

static void
callback_ref (gpointer self)
{
  g_atomic_ref_count_inc (&((Callback *) self)->references);
}

static void
callback_unref (gpointer data)
{
  Callback *self = data;

  if (!g_atomic_ref_count_dec (&self->references))
    return;

  if (self->notify != NULL)
    self->notify (self->data);
  g_free (self);
}

static void
callback_get (gpointer self, GSource *source, GSourceFunc *func, gpointer *data)
{
  *func = ((Callback *) self)->func;
  *data = ((Callback *) self)->data;
}

void
g_source_set_callback (GSource *source, GSourceFunc func, gpointer data, GDestroyNotify notify)
{
  static GSourceCallbackFuncs funcs = { callback_ref, callback_unref, callback_get };
  Callback *callback = g_memdup2 (&(Callback){ 0, func, data, notify }, sizeof (Callback));

  g_atomic_ref_count_init (&callback->references);
  release (&callback->references);
  g_source_set_callback_indirect (source, callback, &funcs);
}

static GMainContext *
get_context_or_default (GMainContext *context)
{
  return context != NULL ? context : g_main_context_default ();
}

guint
g_source_attach (GSource *source, GMainContext *context)
{
  source->source_funcs = get_proxy (source->source_funcs);
  release (get_context_or_default (context));
  return REAL (g_source_attach) (source, context);
}

void
g_source_destroy (GSource *source)
{
  release (source->context);
  acquire (source->context);
  REAL (g_source_destroy) (source);
}

gboolean
g_source_remove (guint tag)
{
  release (g_main_context_default ());
  acquire (g_main_context_default ());
  return REAL (g_source_remove) (tag);
}

void
g_main_loop_run (GMainLoop *loop)
{
  REAL (g_main_loop_run) (loop);
  acquire (g_main_loop_get_context (loop));
}

/* clang-format off */
RELEASES (void, g_source_set_ready_time, (GSource *source, gint64 ready_time), (source, ready_time), source->context)
RELEASES (void, g_main_loop_quit, (GMainLoop *loop), (loop), g_main_loop_get_context (loop))
RELEASES (void, g_main_context_wakeup, (GMainContext *context), (context), get_context_or_default (context))
RELEASES (void, g_main_context_release, (GMainContext *context), (context), get_context_or_default (context))
ACQUIRES_IF (gboolean, g_main_context_acquire, (GMainContext *context), (context), get_context_or_default (context))
RELEASES_AND_ACQUIRES (gboolean, g_main_context_iteration, (GMainContext *context, gboolean may_block), (context, may_block), get_context_or_default (context))
/* clang-format on */

/* These functions attach their sources with calls inside GLib, which bypass the shim, so they are reimplemented. */

static guint
add_source (GSource *source, GMainContext *context, gint priority, GSourceFunc function, gpointer data,
            GDestroyNotify notify)
{
  guint id;

  g_source_set_priority (source, priority);
  g_source_set_callback (source, function, data, notify);
  id = g_source_attach (source, context);
  g_source_unref (source);
  return id;
}

guint
g_idle_add_full (gint priority, GSourceFunc function, gpointer data, GDestroyNotify notify)
{
  return add_source (g_idle_source_new (), NULL, priority, function, data, notify);
}

guint
g_idle_add (GSourceFunc function, gpointer data)
{
  return g_idle_add_full (G_PRIORITY_DEFAULT_IDLE, function, data, NULL);
}

guint
g_timeout_add_full (gint priority, guint interval, GSourceFunc function, gpointer data, GDestroyNotify notify)
{
  return add_source (g_timeout_source_new (interval), NULL, priority, function, data, notify);
}

guint
g_timeout_add (guint interval, GSourceFunc function, gpointer data)
{
  return g_timeout_add_full (G_PRIORITY_DEFAULT, interval, function, data, NULL);
}

/* A call that GLib either makes immediately or dispatches from an internal source. */
typedef struct
{
  GMainContext *context;
  GSourceFunc function;
  gpointer data;
  GDestroyNotify notify;
} Invocation;

static gboolean
run_invocation (gpointer data)
{
  Invocation *invocation = data;
  gboolean should_repeat;

  acquire (invocation->context);
  should_repeat = invocation->function (invocation->data);
  release (invocation->context);
  return should_repeat;
}

static void
free_invocation (gpointer data)
{
  Invocation *invocation = data;

  acquire (invocation->context);
  if (invocation->notify != NULL)
    invocation->notify (invocation->data);
  g_free (invocation);
}

void
g_main_context_invoke_full (GMainContext *context, gint priority, GSourceFunc function, gpointer data,
                            GDestroyNotify notify)
{
  Invocation *invocation = g_new (Invocation, 1);

  *invocation = (Invocation){ get_context_or_default (context), function, data, notify };
  release (invocation->context);
  REAL (g_main_context_invoke_full) (context, priority, run_invocation, invocation, free_invocation);
}

void
g_main_context_invoke (GMainContext *context, GSourceFunc function, gpointer data)
{
  g_main_context_invoke_full (context, G_PRIORITY_DEFAULT, function, data, NULL);
}
