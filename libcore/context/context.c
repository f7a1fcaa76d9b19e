#include "context-private.h"
#include "executor/manager/executor-manager-private.h"
#include "lifecycle/controller-private.h"
#include "lifecycle/lifecycle-private.h"
#include "lifecycle/work-counter-private.h"
#include "route/engine/producer-template-private.h"
#include "route/runtime/route-private.h"

#include <drover/context/drover-management.h>

/**
 * DroverContext:
 *
 * Owns an application's pools, services and routes, and shuts them all down without losing work.
 *
 * Its *main context* is the one that was thread-default when it was created. Services, strategies and signal handlers
 * are called there, so a shutdown makes progress only while something runs it: drover_context_run(),
 * drover_context_stop(), drover_context_dispatch(), or the application's own main loop. Configure and start a context
 * on the thread that created it. Any thread may send messages, stop it, or control its routes.
 *
 * Dropping the last reference stops it gracefully; see #DroverContext:wait-on-dispose.
 *
 * Since: 0.1
 */
G_DEFINE_FINAL_TYPE (DroverContext, drover_context, G_TYPE_OBJECT)

enum
{
  PROP_EXECUTOR_MANAGER = 1,
  PROP_READY,
  PROP_SHUTDOWN_STRATEGY,
  PROP_WAIT_ON_DISPOSE,
  PROP_AUTO_STARTUP,
  N_PROPS,
};

static GParamSpec *properties[N_PROPS];

static void
drover_context_constructed (GObject *object)
{
  DroverContext *self = DROVER_CONTEXT (object);

  G_OBJECT_CLASS (drover_context_parent_class)->constructed (object);

  if (self->manager == NULL)
    {
      g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();

      self->manager = drover_executor_manager_new (loader);
    }

  g_object_get (self->manager, "loader", &self->loader, NULL);
  self->controller = drover_controller_new (self->manager);
  g_signal_connect_object (self->controller, "stopping", G_CALLBACK (drover_context_on_stopping), self,
                           G_CONNECT_SWAPPED);

  g_autoptr (DroverEngine) engine = drover_engine_new (self->manager, self->loader, NULL);

  self->engine = engine;
  drover_engine_attach (engine, self->controller);
  self->stall_monitor = drover_stall_monitor_new (self->manager, self->controller, engine);
  self->options = (DroverOptionTarget){
    .configuration = self->configuration,
    .loader = self->loader,
    .manager = self->manager,
    .management_type = DROVER_TYPE_MANAGEMENT,
    .context = object,
    .controller = self->controller,
    .engine = engine,
    .stall_monitor = self->stall_monitor,
  };
  drover_option_target_init (&self->options);
  self->reloader.target = &self->options;
  self->pool_created_handler = drover_context_start_management_on_first_pool (self);

  /* An invalid variable stays unapplied, so the next call that applies options reports it. */
  drover_settings_add_environment (self->configuration->settings);
  drover_context_apply_options (self, NULL);
}

static void
drover_context_dispose (GObject *object)
{
  DroverContext *self = DROVER_CONTEXT (object);

  /* In the child of a fork (), the services, sockets and files still belong to the parent. */
  if (!drover_controller_check_process (self->controller, NULL))
    return;

  g_clear_signal_handler (&self->pool_created_handler, self->manager);

  /* Without a wait, the shutdown continues in the main context after this object is freed. */
  if (self->waits_on_dispose && !drover_executor_manager_owns_current_thread (self->manager))
    drover_context_stop (self, NULL);
  else
    {
      g_signal_handlers_disconnect_by_data (self->controller, self);
      drover_context_stop_async (self, NULL, NULL, NULL);
    }
  g_clear_pointer (&self->signal_handler, drover_signal_handler_free);
  g_clear_pointer (&self->poller, drover_main_context_poller_free);
  drover_context_stop_management (self);
  g_clear_pointer (&self->limit_timer, drover_ready_source_free);
  g_clear_pointer (&self->file_watcher, drover_file_watcher_free);
  drover_stall_monitor_dispose (self->stall_monitor);

  G_OBJECT_CLASS (drover_context_parent_class)->dispose (object);
}

static void
drover_context_finalize (GObject *object)
{
  DroverContext *self = DROVER_CONTEXT (object);

  if (!drover_controller_check_process (self->controller, NULL))
    return;

  drover_option_target_clear (&self->options);
  drover_stall_monitor_free (self->stall_monitor);
  g_clear_object (&self->report);
  g_clear_object (&self->store);
  g_object_unref (self->controller);
  g_object_unref (self->manager);
  g_object_unref (self->loader);
  drover_configuration_free (self->configuration);

  G_OBJECT_CLASS (drover_context_parent_class)->finalize (object);
}

static void
drover_context_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  DroverContext *self = DROVER_CONTEXT (object);

  switch (id)
    {
    case PROP_EXECUTOR_MANAGER:
      g_value_set_object (value, self->manager);
      break;
    case PROP_READY:
      g_value_set_boolean (value, drover_context_is_ready (self));
      break;
    case PROP_SHUTDOWN_STRATEGY:
      g_value_take_object (value, drover_controller_dup_strategy (self->controller));
      break;
    case PROP_WAIT_ON_DISPOSE:
      g_value_set_boolean (value, self->waits_on_dispose);
      break;
    case PROP_AUTO_STARTUP:
      g_value_set_boolean (value, drover_controller_allows_auto_startup (self->controller, DROVER_TYPE_ROUTE));
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, property);
    }
}

static void
drover_context_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  DroverContext *self = DROVER_CONTEXT (object);

  switch (id)
    {
    case PROP_EXECUTOR_MANAGER:
      self->manager = g_value_dup_object (value);
      break;
    case PROP_WAIT_ON_DISPOSE:
      self->waits_on_dispose = g_value_get_boolean (value);
      break;
    case PROP_AUTO_STARTUP:
      drover_controller_set_manual_startup_type (self->controller,
                                                 g_value_get_boolean (value) ? G_TYPE_INVALID : DROVER_TYPE_ROUTE);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, property);
    }
}

static void
add_signal (const char *name, GType parameter_type)
{
  g_signal_new (name, DROVER_TYPE_CONTEXT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE,
                parameter_type != G_TYPE_NONE, parameter_type);
}

static void
drover_context_class_init (DroverContextClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->constructed = drover_context_constructed;
  object_class->dispose = drover_context_dispose;
  object_class->finalize = drover_context_finalize;
  object_class->get_property = drover_context_get_property;
  object_class->set_property = drover_context_set_property;

  properties[PROP_EXECUTOR_MANAGER] = g_param_spec_object (
      "executor-manager", NULL, "Creates the context's pools; an application may supply its own",
      DROVER_TYPE_EXECUTOR_MANAGER, G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS);
  properties[PROP_READY] =
      g_param_spec_boolean ("ready", NULL, "Whether the context has started, and no shutdown has begun", FALSE,
                            G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
  properties[PROP_SHUTDOWN_STRATEGY] =
      g_param_spec_object ("shutdown-strategy", NULL, "Controls each shutdown; readable from any thread",
                           DROVER_TYPE_SHUTDOWN_STRATEGY, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);

  /**
   * DroverContext:wait-on-dispose:
   *
   * Whether dropping the last reference waits for the shutdown, and does not only begin it. drover_context_new() sets
   * it. It is otherwise %FALSE, because a garbage collector that drops the context must not run a main context.
   *
   * Since: 0.2
   */
  properties[PROP_WAIT_ON_DISPOSE] =
      g_param_spec_boolean ("wait-on-dispose", NULL, "Whether dropping the last reference waits for the shutdown",
                            FALSE, G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS);

  /**
   * DroverContext:auto-startup:
   *
   * Whether routes start with the context. If not, start each with drover_controller_perform(). Other services are not
   * affected. The option `camel.main.auto-startup` sets it.
   *
   * Since: 0.2
   */
  properties[PROP_AUTO_STARTUP] = g_param_spec_boolean ("auto-startup", NULL, "Whether routes start with the context",
                                                        TRUE, G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS);
  g_object_class_install_properties (object_class, N_PROPS, properties);

  /**
   * DroverContext::started:
   * @self: the context
   */
  add_signal ("started", G_TYPE_NONE);

  /**
   * DroverContext::stopping:
   * @self: the context
 * @shutdown: the shutdown, before it is passed to the strategy
   */
  add_signal ("stopping", DROVER_TYPE_SHUTDOWN);

  /**
   * DroverContext::abandoned:
   * @self: the context
 * @work: the work that a shutdown, of the context or of one route, has abandoned
   */
  add_signal ("abandoned", DROVER_TYPE_ABANDONED_WORK);

  /**
   * DroverContext::stopped:
   * @self: the context
 * @report: the outcome of the shutdown
   */
  add_signal ("stopped", DROVER_TYPE_SHUTDOWN_REPORT);
}

static void
drover_context_init (DroverContext *self)
{
  self->configuration = drover_configuration_new ();
}

/**
 * drover_context_new:
 *
 * Creates a context with the options from the environment. It starts no thread.
 *
 * Returns: (transfer full): the context
 *
 * Since: 0.1
 */
DroverContext *
drover_context_new (void)
{
  return g_object_new (DROVER_TYPE_CONTEXT, "wait-on-dispose", TRUE, NULL);
}

/**
 * drover_context_new_collected: (rename-to drover_context_new)
 *
 * The constructor for garbage-collected languages: dropping the last reference does not wait for the shutdown.
 *
 * Returns: (transfer full): the context
 *
 * Since: 0.1
 */
DroverContext *
drover_context_new_collected (void)
{
  return g_object_new (DROVER_TYPE_CONTEXT, NULL);
}

/**
 * drover_context_get_executor_manager:
 * @self: a context
 *
 * Returns: (transfer none): the manager of its pools. They work before it starts, and end with its shutdown.
 *
 * Since: 0.1
 */
DroverExecutorManager *
drover_context_get_executor_manager (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  return self->manager;
}

/**
 * drover_context_get_plugin_loader:
 * @self: a context
 *
 * Returns: (transfer none): the loader of its plugins
 *
 * Since: 0.1
 */
DroverPluginLoader *
drover_context_get_plugin_loader (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  return self->loader;
}

/**
 * drover_context_get_controller:
 * @self: a context
 *
 * Returns: (transfer none): the controller that starts and stops its individual routes and services
 *
 * Since: 0.1
 */
DroverController *
drover_context_get_controller (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  return self->controller;
}

/**
 * drover_context_get_main_context:
 * @self: a context
 *
 * May be called from any thread.
 *
 * Returns: (transfer none): the main context in which its services, its strategy and its signal handlers are called
 *
 * Since: 0.1
 */
GMainContext *
drover_context_get_main_context (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  return drover_controller_get_main_context (self->controller);
}

/**
 * drover_context_get_shutdown_strategy:
 * @self: a context
 *
 * Call it on the thread that created the context; other threads use drover_context_dup_shutdown_strategy().
 *
 * Returns: (transfer none): the strategy, valid until it is replaced
 *
 * Since: 0.1
 */
DroverShutdownStrategy *
drover_context_get_shutdown_strategy (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  g_autoptr (DroverShutdownStrategy) strategy = drover_controller_dup_strategy (self->controller);

  return strategy;
}

/**
 * drover_context_dup_shutdown_strategy:
 * @self: a context
 *
 * May be called from any thread.
 *
 * Returns: (transfer full): the strategy
 *
 * Since: 0.2
 */
DroverShutdownStrategy *
drover_context_dup_shutdown_strategy (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  return drover_controller_dup_strategy (self->controller);
}

/**
 * drover_context_set_shutdown_strategy:
 * @self: a context
 * @strategy: the strategy for later shutdowns
 *
 * Since: 0.1
 */
void
drover_context_set_shutdown_strategy (DroverContext *self, DroverShutdownStrategy *strategy)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));
  g_return_if_fail (DROVER_IS_SHUTDOWN_STRATEGY (strategy));

  drover_option_target_set_strategy (&self->options, strategy);
}

/**
 * drover_context_get_shutdown_report:
 * @self: a context
 *
 * Returns: (transfer none) (nullable): the report of its last shutdown
 *
 * Since: 0.1
 */
DroverShutdownReport *
drover_context_get_shutdown_report (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  return self->report;
}

/**
 * drover_context_is_ready: (get-property ready)
 * @self: a context
 *
 * May be called from any thread.
 *
 * Returns: whether it has started, and no shutdown has begun
 *
 * Since: 0.1
 */
gboolean
drover_context_is_ready (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);

  return atomic_load (&self->ready);
}

/**
 * drover_context_register:
 * @self: a context
 * @name: the name by which routes refer to it
 * @object: a #DroverProcessor for `process`, or a #DroverExecutor for `executorService`
 *
 * Adds an object to the registry. A #DroverScheduledExecutor named `routes` runs all consumers and continuations.
 *
 * Since: 0.1
 */
void
drover_context_register (DroverContext *self, const char *name, GObject *object)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));
  g_return_if_fail (name != NULL);
  g_return_if_fail (G_IS_OBJECT (object));

  drover_registry_bind (drover_engine_get_registry (self->engine), name, object);
}

/**
 * drover_context_lookup:
 * @self: a context
 * @name: the name of an object in the registry
 *
 * Finds an object that drover_context_register() added, or a pool that a route file declares and the context has
 * started. May be called from any thread.
 *
 * Returns: (transfer full) (nullable): the object, or %NULL if there is none named @name
 *
 * Since: 0.2
 */
GObject *
drover_context_lookup (DroverContext *self, const char *name)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);
  g_return_val_if_fail (name != NULL, NULL);

  return drover_registry_dup_object (drover_engine_get_registry (self->engine), name, G_TYPE_OBJECT);
}

/**
 * drover_context_add_service:
 * @self: a context
 * @service: an application-defined service
 * @error: as for drover_controller_add(), which also accepts a startup order
 *
 * Adds a service that starts after those added before it, and stops before them.
 *
 * Returns: whether it was added
 *
 * Since: 0.1
 */
gboolean
drover_context_add_service (DroverContext *self, DroverService *service, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);

  return drover_controller_add (self->controller, service, -1, TRUE, error);
}

/**
 * drover_context_send:
 * @self: a running context
 * @uri: an endpoint, such as `direct:start`
 * @exchange: the message, which receives the result. Do not access it until the future completes.
 * @work: (nullable): the counted work that this send is part of
 * @until: when the future completes
 * @error: %DROVER_ERROR_SHUT_DOWN if the context no longer accepts messages; the message was then not sent
 *
 * Sends a message, from any thread. It blocks only while `drover.main.max-in-flight` sends are unfinished. A send from
 * a step, or with a @work that is in flight, is still accepted while a shutdown drains.
 *
 * Returns: (transfer full): a future that fails if the message fails or is abandoned, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_context_send (DroverContext *self, const char *uri, DroverExchange *exchange, DroverWork *work,
                     DroverUntil until, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);
  g_return_val_if_fail (uri != NULL, NULL);
  g_return_val_if_fail (exchange != NULL, NULL);

  DroverExchange *running = drover_exchange_get_running ();
  gboolean is_internal = (running != NULL && running->root->root_state.owner->engine == self->engine)
                         || (work != NULL && drover_work_is_in_flight (work));

  return drover_producer_template_send (drover_engine_get_producer_template (self->engine), uri, exchange, is_internal,
                                        until == DROVER_UNTIL_RELEASED, error);
}
