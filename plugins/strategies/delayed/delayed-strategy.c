/*
 * The delayed shutdown strategy. A shutdown clears the context's `ready` property immediately. This strategy keeps the
 * consumers running for `delay`, so that load balancers can notice, and then drains within the same deadline.
 */

#include <drover/drover.h>
#include <internal/atomic.h>

#define DROVER_TYPE_DELAYED_STRATEGY (drover_delayed_strategy_get_type ())
G_DECLARE_FINAL_TYPE (DroverDelayedStrategy, drover_delayed_strategy, DROVER, DELAYED_STRATEGY,
                      DroverDefaultShutdownStrategy)

struct _DroverDelayedStrategy
{
  DroverDefaultShutdownStrategy parent_instance;
  _Atomic int delay; /* milliseconds */
};

G_DEFINE_FINAL_TYPE (DroverDelayedStrategy, drover_delayed_strategy, DROVER_TYPE_DEFAULT_SHUTDOWN_STRATEGY)

static void
drain_now (DroverDefaultShutdownStrategy *strategy, DroverShutdown *shutdown)
{
  DROVER_DEFAULT_SHUTDOWN_STRATEGY_CLASS (drover_delayed_strategy_parent_class)->drain (strategy, shutdown);
}

static gboolean
on_delay_elapsed (gpointer task)
{
  DroverShutdown *shutdown = g_task_get_task_data (task);

  if (!drover_shutdown_is_forced (shutdown))
    drain_now (g_task_get_source_object (task), shutdown);
  g_task_return_boolean (task, TRUE);
  return G_SOURCE_REMOVE;
}

/* A context that never started has no clients, so its shutdown needs no delay. */
static gboolean
is_serving (DroverShutdown *shutdown)
{
  GPtrArray *services = drover_shutdown_get_services (shutdown);

  for (guint i = 0; i < services->len; i++)
    if (drover_service_get_status (services->pdata[i]) != DROVER_STATUS_STOPPED)
      return TRUE;

  return FALSE;
}

static void
drain (DroverDefaultShutdownStrategy *strategy, DroverShutdown *shutdown)
{
  gint64 delay = atomic_load (&DROVER_DELAYED_STRATEGY (strategy)->delay);
  gint64 deadline;

  if (!drover_shutdown_is_whole (shutdown) || !is_serving (shutdown))
    {
      drain_now (strategy, shutdown);
      return;
    }

  g_object_get (shutdown, "deadline", &deadline, NULL);

  /* A delay as long as the timeout would force the shutdown before anything had drained. */
  gint64 timeout = (deadline - drover_shutdown_get_start_time (shutdown)) / 1000;

  if (delay >= timeout)
    delay = timeout / 2;

  g_autoptr (GTask) task = g_task_new (strategy, NULL, NULL, NULL);
  g_autoptr (GSource) timer = g_timeout_source_new (delay);
  g_autoptr (GSource) forced_source = g_cancellable_source_new (drover_shutdown_get_cancellable (shutdown));

  g_info ("No longer ready; serving for %" G_GINT64_FORMAT " ms before closing the consumers (drover.shutdown.delay)",
          delay);
  g_task_set_task_data (task, g_object_ref (shutdown), g_object_unref);
  g_source_set_dummy_callback (forced_source);
  g_source_add_child_source (timer, forced_source);
  g_task_attach_source (task, timer, on_delay_elapsed);
}

static void
drover_delayed_strategy_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  g_value_set_int (value, atomic_load (&DROVER_DELAYED_STRATEGY (object)->delay));
}

static void
drover_delayed_strategy_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  atomic_store (&DROVER_DELAYED_STRATEGY (object)->delay, g_value_get_int (value));
}

static void
drover_delayed_strategy_class_init (DroverDelayedStrategyClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  DROVER_DEFAULT_SHUTDOWN_STRATEGY_CLASS (klass)->drain = drain;
  object_class->get_property = drover_delayed_strategy_get_property;
  object_class->set_property = drover_delayed_strategy_set_property;
  g_object_class_install_property (
      object_class, 1,
      g_param_spec_int ("delay", NULL,
                        "How long the consumers keep running, such as 500 (milliseconds) or 5s; if it is not less than "
                        "the shutdown timeout, half the timeout is used",
                        0, G_MAXINT, 5000,
                        G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | DROVER_PARAM_MILLISECONDS));
}

static void
drover_delayed_strategy_init (DroverDelayedStrategy *self)
{
}

DROVER_DEFINE_PLUGIN (STRATEGY, "delayed",
                      "Keeps serving for a delay, so that load balancers can react, and then drains",
                      drover_delayed_strategy_get_type)
