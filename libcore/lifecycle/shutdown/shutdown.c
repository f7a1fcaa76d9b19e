/* The DroverShutdown type: its properties, signals and getters. shutdown-phases.c advances it, and
 * shutdown-statistics.c accounts for its work. */

#include "shutdown-private.h"

/**
 * DroverShutdown:
 *
 * One shutdown in progress, of a context or of one service. A #DroverShutdownStrategy drives it:
 * drover_shutdown_close_intake(), drover_shutdown_drain_async(), then drover_shutdown_conclude(), or
 * drover_shutdown_force() to give up early. The last two perform any phase that the strategy has skipped, so that no
 * work goes unreported. The shutdown forces itself at its #DroverShutdown:deadline, whatever the strategy does.
 *
 * Use it in the context's main context, unless a function says otherwise.
 *
 * Since: 0.1
 */
G_DEFINE_FINAL_TYPE (DroverShutdown, drover_shutdown, G_TYPE_OBJECT)

enum
{
  PROP_DEADLINE = 1,
  PROP_QUIET,
  PROP_LIST_IN_FLIGHT,
};

static guint abandoned_signal;
static guint finished_signal;

static void
drover_shutdown_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  DroverShutdown *self = DROVER_SHUTDOWN (object);

  if (id == PROP_DEADLINE)
    g_value_set_int64 (value, self->deadline);
  else if (id == PROP_QUIET || id == PROP_LIST_IN_FLIGHT)
    g_value_set_boolean (value, id == PROP_QUIET ? self->suppress_logging : self->list_in_flight);
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, property);
}

static void
drover_shutdown_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  DroverShutdown *self = DROVER_SHUTDOWN (object);

  if (id == PROP_DEADLINE)
    {
      self->timer.strategy_deadline = g_value_get_int64 (value) >= 0 ? g_value_get_int64 (value) : G_MAXINT64;
      drover_shutdown_update_deadline (self);
    }
  else if (id == PROP_QUIET || id == PROP_LIST_IN_FLIGHT)
    *(id == PROP_QUIET ? &self->suppress_logging : &self->list_in_flight) = g_value_get_boolean (value);
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, property);
}

static void
drover_shutdown_finalize (GObject *object)
{
  DroverShutdown *self = DROVER_SHUTDOWN (object);

  drover_watchdog_free (self->watchdog);
  g_main_context_unref (self->main_context);
  g_object_unref (self->strategy);
  g_ptr_array_unref (self->joined_shutdowns);
  g_object_unref (self->manager);
  g_ptr_array_unref (self->services);
  g_object_unref (self->cancellable);
  g_clear_object (&self->pool_wait_cancellable);
  g_ptr_array_unref (self->pools);
  g_object_unref (self->report);
  g_clear_error (&self->error);
  g_clear_pointer (&self->pending_notifications, g_ptr_array_unref);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_shutdown_parent_class)->finalize (object);
}

static void
drover_shutdown_class_init (DroverShutdownClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;

  object_class->get_property = drover_shutdown_get_property;
  object_class->set_property = drover_shutdown_set_property;
  object_class->finalize = drover_shutdown_finalize;

  /**
   * DroverShutdown:deadline:
   *
   * The time at which the shutdown's timeout expires, as a g_get_monotonic_time(). A strategy may set an earlier time,
   * but not a later one. It is notified every second, so that a handler can report it to a supervisor.
   */
  g_object_class_install_property (object_class, PROP_DEADLINE,
                                   g_param_spec_int64 ("deadline", NULL, NULL, -1, G_MAXINT64, -1, flags));

  /**
   * DroverShutdown:quiet:
   *
   * Whether a forced shutdown logs no warnings.
   */
  g_object_class_install_property (object_class, PROP_QUIET, g_param_spec_boolean ("quiet", NULL, NULL, FALSE, flags));

  /**
   * DroverShutdown:list-in-flight:
   *
   * Whether a forced shutdown first logs the work in flight.
   */
  g_object_class_install_property (object_class, PROP_LIST_IN_FLIGHT,
                                   g_param_spec_boolean ("list-in-flight", NULL, NULL, TRUE, flags));

  /**
   * DroverShutdown::abandoned:
   * @self: the shutdown
   * @work: the abandoned work
   *
   * Emitted in the context's main context for each abandoned work item.
   *
   * Returns: %TRUE if the handler has taken responsibility for @work, which is then not logged
   */
  abandoned_signal =
      g_signal_new ("abandoned", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, g_signal_accumulator_true_handled,
                    NULL, NULL, G_TYPE_BOOLEAN, 1, DROVER_TYPE_ABANDONED_WORK);

  /**
   * DroverShutdown::finished:
   * @self: the shutdown
   *
   * Emitted in the context's main context when the shutdown has finished and its report is complete.
   */
  finished_signal =
      g_signal_new ("finished", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
drover_shutdown_init (DroverShutdown *self)
{
  self->start_time = g_get_monotonic_time ();
  self->deadline = -1;
  self->list_in_flight = self->timer.settings.log_inflight_on_timeout = TRUE;
  self->timer.strategy_deadline = G_MAXINT64;
  self->timer.next_progress_time = self->start_time + G_USEC_PER_SEC;
  self->joined_shutdowns = g_ptr_array_new_with_free_func (g_object_unref);
  self->cancellable = g_cancellable_new ();
  self->report = g_object_new (DROVER_TYPE_SHUTDOWN_REPORT, NULL);
  g_mutex_init (&self->lock);
}

/* Takes ownership of @services. */
DroverShutdown *
drover_shutdown_new (GMainContext *main_context, DroverExecutorManager *manager, DroverShutdownStrategy *strategy,
                     DroverShutdownScope scope, GPtrArray *services, gint64 timeout)
{
  DroverShutdown *self = g_object_new (DROVER_TYPE_SHUTDOWN, NULL);

  self->main_context = g_main_context_ref (main_context);
  self->manager = g_object_ref (manager);
  self->strategy = g_object_ref (strategy);
  self->scope = scope;
  self->services = services;
  self->timeout = timeout;
  self->pools = scope == DROVER_SCOPE_CONTEXT ? drover_executor_manager_list_pools (manager) : g_ptr_array_new ();
  return self;
}

/* Adds @work to the report and emits "abandoned". Logs @work unless a handler returns TRUE. */
void
drover_shutdown_emit_abandoned (DroverShutdown *self, DroverAbandonedWork *work)
{
  DROVER_CALLBACK_SCOPE;
  gboolean is_handled = FALSE;

  drover_shutdown_record_progress (self);
  if (self->phase != DROVER_PHASE_FINISHED)
    g_ptr_array_add (self->report->abandoned, drover_abandoned_work_ref (work));

  g_signal_emit (self, abandoned_signal, 0, work, &is_handled);
  if (!is_handled)
    drover_shutdown_log_abandoned (self, work);
}

void
drover_shutdown_emit_finished (DroverShutdown *self)
{
  DROVER_CALLBACK_SCOPE;

  g_signal_emit (self, finished_signal, 0);
}

void
drover_shutdown_record_progress (DroverShutdown *self)
{
  store_relaxed (&self->progress_count, load_relaxed (&self->progress_count) + 1);
}

GMainContext *
drover_shutdown_get_main_context (DroverShutdown *self)
{
  return self->main_context;
}

gboolean
drover_shutdown_is_suspension (DroverShutdown *self)
{
  return self->scope == DROVER_SCOPE_SUSPEND;
}

gboolean
drover_shutdown_suppresses_logging (DroverShutdown *self)
{
  return self->suppress_logging;
}

/**
 * drover_shutdown_get_services:
 * @self: a shutdown
 *
 * Returns: (transfer none) (element-type DroverService): the services that it stops, in shutdown order
 *
 * Since: 0.1
 */
GPtrArray *
drover_shutdown_get_services (DroverShutdown *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN (self), NULL);

  return self->services;
}

/**
 * drover_shutdown_is_whole:
 * @self: a shutdown
 *
 * May be called from any thread.
 *
 * Returns: whether it shuts down the context, and not just one service
 *
 * Since: 0.1
 */
gboolean
drover_shutdown_is_whole (DroverShutdown *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN (self), FALSE);

  return self->scope == DROVER_SCOPE_CONTEXT;
}

/**
 * drover_shutdown_is_forced:
 * @self: a shutdown
 *
 * May be called from any thread.
 *
 * Returns: whether it has been forced
 *
 * Since: 0.1
 */
gboolean
drover_shutdown_is_forced (DroverShutdown *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN (self), FALSE);

  return atomic_load (&self->is_forced);
}

/**
 * drover_shutdown_get_start_time:
 * @self: a shutdown
 *
 * Returns: the time at which it began, as a g_get_monotonic_time()
 *
 * Since: 0.1
 */
gint64
drover_shutdown_get_start_time (DroverShutdown *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN (self), 0);

  return self->start_time;
}

/**
 * drover_shutdown_get_timeout:
 * @self: a shutdown
 *
 * Returns: the timeout that its caller requested, in microseconds, or -1 if that of the strategy applies
 *
 * Since: 0.1
 */
gint64
drover_shutdown_get_timeout (DroverShutdown *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN (self), -1);

  return self->timeout;
}

/**
 * drover_shutdown_get_cancellable:
 * @self: a shutdown
 *
 * If the main context is blocked when the deadline expires, another thread cancels it. So a strategy, or a service's
 * `stop`, that has to block can pass it to the blocking call.
 *
 * Returns: (transfer none): cancelled when the shutdown is forced or finishes, which ends the strategy's part in it
 *
 * Since: 0.1
 */
GCancellable *
drover_shutdown_get_cancellable (DroverShutdown *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN (self), NULL);

  return self->cancellable;
}

/**
 * drover_shutdown_get_report:
 * @self: a shutdown
 *
 * Returns: (transfer none): its report, complete once it has finished
 *
 * Since: 0.1
 */
DroverShutdownReport *
drover_shutdown_get_report (DroverShutdown *self)
{
  g_return_val_if_fail (DROVER_IS_SHUTDOWN (self), NULL);

  return self->report;
}
