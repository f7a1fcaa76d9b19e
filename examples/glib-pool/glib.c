/* An adapter: a pool factory whose tasks run on the threads that GLib shares among all of its GThreadPools.
 *
 * GThreadPool cannot give a queued item back, so the tasks wait in a queue of the runner, and GLib gets one token for
 * each. A token whose task a forced shutdown has taken back finds the queue empty. */

#include <drover/drover.h>

G_DECLARE_FINAL_TYPE (GlibRunner, glib_runner, GLIB, RUNNER, DroverRunner)

struct _GlibRunner
{
  DroverRunner parent_instance;

  /* Constant, and thread-safe. */
  GThreadPool *threads;
  GAsyncQueue *tasks; /* of DroverTask */
};

G_DEFINE_FINAL_TYPE (GlibRunner, glib_runner, DROVER_TYPE_RUNNER)

static gboolean
pop_task (DroverRunner *runner, DroverTask *task)
{
  DroverTask *queued = g_async_queue_try_pop (GLIB_RUNNER (runner)->tasks);

  if (queued == NULL)
    return FALSE;

  *task = *queued;
  drover_task_free (queued);
  return TRUE;
}

static void
run_token (gpointer runner, gpointer data)
{
  DroverTask task;

  if (pop_task (runner, &task))
    drover_runner_run (runner, &task);
  drover_runner_release (runner);
}

static void
push_task (DroverRunner *runner, const DroverTask *task, guint64 sequence)
{
  /* Each token keeps the runner alive. If GLib cannot start a thread, it still queues the token. */
  drover_runner_retain (runner);
  g_async_queue_push (GLIB_RUNNER (runner)->tasks, drover_task_copy (task));
  g_thread_pool_push (GLIB_RUNNER (runner)->threads, runner, NULL);
}

static void
configure_runner (DroverRunner *runner, DroverThreadPoolProfile *profile)
{
  g_thread_pool_set_max_threads (GLIB_RUNNER (runner)->threads, drover_thread_pool_profile_get_pool_size (profile),
                                 NULL);
}

/* This may run on one of the GThreadPool's own threads, so it must not wait for them. */
static void
glib_runner_finalize (GObject *object)
{
  g_thread_pool_free (GLIB_RUNNER (object)->threads, FALSE, FALSE);
  g_async_queue_unref (GLIB_RUNNER (object)->tasks);

  G_OBJECT_CLASS (glib_runner_parent_class)->finalize (object);
}

static void
glib_runner_class_init (GlibRunnerClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = glib_runner_finalize;
  DROVER_RUNNER_CLASS (klass)->configure = configure_runner;
  DROVER_RUNNER_CLASS (klass)->push = push_task;
  DROVER_RUNNER_CLASS (klass)->take_back = pop_task;
}

static void
glib_runner_init (GlibRunner *self)
{
  self->threads = g_thread_pool_new (run_token, NULL, 1, FALSE, NULL);
  self->tasks = g_async_queue_new ();
}

/* A GThreadPool has one limit on its threads. */
static void
prepare_profile (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile)
{
  g_object_set (profile, "max-pool-size", drover_thread_pool_profile_get_pool_size (profile), NULL);
}

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  return g_object_new (glib_runner_get_type (), NULL);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->prepare = prepare_profile;
  iface->create_runner = create_runner;
}

G_DECLARE_FINAL_TYPE (GlibFactory, glib_factory, GLIB, FACTORY, GObject)

struct _GlibFactory
{
  GObject parent_instance;
};

G_DEFINE_FINAL_TYPE_WITH_CODE (GlibFactory, glib_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
glib_factory_class_init (GlibFactoryClass *klass)
{
}

static void
glib_factory_init (GlibFactory *self)
{
}

DROVER_DEFINE_PLUGIN (POOL, "glib", "Runs tasks on GLib's shared threads", glib_factory_get_type)
