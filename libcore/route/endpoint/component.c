/* DroverComponent: the base class of a component in any language. component-endpoint.c adapts it to DroverEndpoint. */

#include "component-private.h"

#include "executor/thread/kernel-call-private.h"
#include "executor/thread/thread-private.h"

#include <drover/base/drover-error.h>
#include <drover/executor/drover-blocking.h>

/**
 * DroverComponent:
 *
 * The base class of a component that is written in Python, Vala or C. Each `from` and each `to` gets its own instance.
 * Its writable properties are the options of its URIs. Register a subclass with drover_plugin_register_type(), or
 * provide it from a plugin of the kind %DROVER_PLUGIN_KIND_COMPONENT.
 *
 * The virtual functions receive copies of exchanges, which they may keep, and an instance may outlive its route.
 * #DroverEndpoint is the faster interface for C, without those guarantees.
 *
 * Since: 0.2
 */
typedef struct
{
  /* Immutable from `prepare` on. */
  char *path;
  char *uri;
  char *route_id;
  GWeakRef manager;

  GRecMutex lock;           /* recursive, because a wake-up can emit the route's "drained" signal */
  DroverEndpoint *endpoint; /* lock: borrowed; NULL once it has been finalized */
  gboolean is_configurable; /* lock: the consumer's `prepare` is running */
  gboolean is_started;      /* lock: from `start` until `stop` has returned, so the endpoint's route exists */
} DroverComponentPrivate;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE (DroverComponent, drover_component, G_TYPE_OBJECT)

#define PRIVATE(self) ((DroverComponentPrivate *) drover_component_get_instance_private (self))
#define LOCK(self) g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (&PRIVATE (self)->lock)

constexpr guint PROP_PATH = 1;

typedef struct
{
  DroverComponent *component;
  DroverComponentFunc func;
  gpointer data;
  gpointer running_exchange;
  GError *error;
  char *failure_message; /* from drover_component_fail_call () */
} MethodCall;

static thread_local MethodCall *current_call;

/**
 * DroverComponentClass::prepare:
 * @self: a component
 * @is_consumer: whether it is the source of a route
 * @error: return location for an error
 *
 * Validates the options. It is called once, on the thread that loads the route, and must have no side effect outside
 * the process.
 *
 * Returns: whether the options are valid
 *
 * Since: 0.2
 */

/**
 * DroverComponentClass::send:
 * @self: a producer
 * @exchange: a copy of the exchange, with whose content the route continues
 * @cancellable: cancelled when a forced shutdown abandons the exchange
 * @error: return location for an error
 *
 * Sends a message. It is called on the threads of any pool, possibly concurrently, and may block.
 *
 * Returns: whether it succeeded
 *
 * Since: 0.2
 */

/**
 * DroverComponentClass::begin_send:
 * @self: a producer
 * @exchange: a copy of the exchange, which any one thread may modify until the future is done
 * @cancellable: cancelled when a forced shutdown abandons the exchange
 * @error: return location for an error
 *
 * Starts to send a message, and takes precedence over `send`. The exchange is suspended, and occupies no thread, until
 * the future is done. It then continues with the content of @exchange, or fails with the future's error. A forced
 * shutdown cancels the future. It is called on the threads of any pool, possibly concurrently.
 *
 * Returns: (transfer full): the future of the send, or %NULL on error
 *
 * Since: 0.2
 */

/**
 * DroverComponentClass::fetch:
 * @self: a consumer
 * @error: return location for an error
 *
 * Returns the next message without waiting for one. After returning %NULL, call drover_component_wake() when a message
 * is available. It is called on a pool's threads, on no more at once than the concurrency, and only while the route is
 * below its `maxInFlight`. After an error the route is not ready, and the call is retried every second.
 *
 * Returns: (transfer full) (nullable): an exchange, of which the route runs a copy
 *
 * Since: 0.2
 */

/**
 * DroverComponentClass::reply:
 * @self: a consumer
 * @request: the exchange that `fetch` returned, unchanged
 * @response: (nullable): a copy of the routed exchange, or %NULL if a shutdown has abandoned it or a step has polled it
 * @failure: (nullable) (transfer none): the error of the exchange
 *
 * Sends the reply. It is called once for each message, on any thread. A consumer with `reply` and no `acknowledge` is a
 * server, whose exchanges expect a reply and are not ordered.
 *
 * Since: 0.2
 */

/**
 * DroverComponentClass::acknowledge:
 * @self: a consumer
 * @exchange: the exchange that `fetch` returned, unchanged
 * @failure: (nullable) (transfer none): why the source must redeliver the message, or %NULL
 *
 * Acknowledges or rejects a message, once it and all its asynchronous copies have ended. It is called once for each
 * message, on any thread.
 *
 * Since: 0.2
 */

static void
drover_component_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  DroverComponentPrivate *priv = PRIVATE (DROVER_COMPONENT (object));

  g_free (priv->path);
  priv->path = g_value_dup_string (value);
}

static void
drover_component_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  g_value_set_string (value, drover_component_get_path (DROVER_COMPONENT (object)));
}

static void
drover_component_finalize (GObject *object)
{
  DroverComponentPrivate *priv = PRIVATE (DROVER_COMPONENT (object));

  g_free (priv->path);
  g_free (priv->uri);
  g_free (priv->route_id);
  g_weak_ref_clear (&priv->manager);
  g_rec_mutex_clear (&priv->lock);

  G_OBJECT_CLASS (drover_component_parent_class)->finalize (object);
}

static void
drover_component_class_init (DroverComponentClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->set_property = drover_component_set_property;
  object_class->get_property = drover_component_get_property;
  object_class->finalize = drover_component_finalize;
  g_object_class_install_property (
      object_class, PROP_PATH,
      g_param_spec_string ("path", NULL, "The path of the URI", "", G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS));
}

static void
drover_component_init (DroverComponent *self)
{
  g_rec_mutex_init (&PRIVATE (self)->lock);
}

/* Call it on a platform thread. The result borrows @endpoint until drover_component_detach (). */
DroverComponent *
drover_component_new_for_endpoint (GType type, DroverEndpoint *endpoint)
{
  DroverComponent *self = g_object_new (type, NULL);
  LOCK (self);

  PRIVATE (self)->endpoint = endpoint;
  PRIVATE (self)->uri = g_strdup (drover_endpoint_get_uri (endpoint));
  PRIVATE (self)->route_id = g_strdup (drover_endpoint_get_route_id (endpoint));
  g_weak_ref_set (&PRIVATE (self)->manager, drover_endpoint_get_executor_manager (endpoint));
  return self;
}

void
drover_component_set_started (DroverComponent *self, gboolean is_started)
{
  LOCK (self);

  PRIVATE (self)->is_started = is_started;
}

void
drover_component_detach (DroverComponent *self)
{
  LOCK (self);

  PRIVATE (self)->endpoint = NULL;
  PRIVATE (self)->is_started = FALSE;
}

static gpointer
run_call (gpointer data)
{
  MethodCall *call = data;
  MethodCall *outer_call = current_call;
  gpointer *work_slot = drover_thread_get_work_slot ();
  gpointer outer_exchange = *work_slot;

  /* A message that the method sends to the context belongs to the caller's exchange, also on another thread. */
  *work_slot = call->running_exchange;
  current_call = call;
  call->func (call->component, call->data, &call->error);
  current_call = outer_call;
  *work_slot = outer_exchange;
  return NULL;
}

static gpointer
run_blocking_call (gpointer data, GError **unused)
{
  return run_call (data);
}

static gboolean
finish_call (MethodCall *call, GError **error)
{
  g_autofree char *failure_message = call->failure_message;

  if (failure_message != NULL)
    {
      g_clear_error (&call->error);
      call->error = g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, failure_message);
    }

  if (call->error == NULL)
    return TRUE;

  g_propagate_error (error, call->error);
  return FALSE;
}

gboolean
drover_component_call (DroverComponent *self, DroverComponentFunc func, gpointer data, GError **error)
{
  MethodCall call = { self, func, data, *drover_thread_get_work_slot () };

  drover_run_blocking (run_blocking_call, &call, NULL);
  return finish_call (&call, error);
}

gboolean
drover_component_call_without_parking (DroverComponent *self, DroverComponentFunc func, gpointer data, GError **error)
{
  MethodCall call = { self, func, data, *drover_thread_get_work_slot () };

  return drover_try_call_on_kernel_thread (run_call, &call, error) && finish_call (&call, error);
}

static void
set_configurable (DroverComponent *self, gboolean is_configurable)
{
  LOCK (self);

  PRIVATE (self)->is_configurable = is_configurable;
}

/* Calls `prepare` on the calling thread. */
gboolean
drover_component_prepare (DroverComponent *self, gboolean is_consumer, GError **error)
{
  DroverComponentClass *klass = DROVER_COMPONENT_GET_CLASS (self);

  set_configurable (self, is_consumer);

  gboolean is_valid = klass->prepare == NULL || klass->prepare (self, is_consumer, error);

  set_configurable (self, FALSE);
  return drover_ensure_error (is_valid, error, "prepare");
}

/**
 * drover_component_get_path: (get-property path)
 * @self: a component, from its `prepare` on
 *
 * Any thread may call it.
 *
 * Returns: the part of the URI between the scheme and the options, which may be empty
 *
 * Since: 0.2
 */
const char *
drover_component_get_path (DroverComponent *self)
{
  g_return_val_if_fail (DROVER_IS_COMPONENT (self), NULL);

  return PRIVATE (self)->path != NULL ? PRIVATE (self)->path : "";
}

/**
 * drover_component_get_uri:
 * @self: a component, from its `prepare` on
 *
 * Any thread may call it.
 *
 * Returns: the URI with its secrets masked, for logs and error messages
 *
 * Since: 0.2
 */
const char *
drover_component_get_uri (DroverComponent *self)
{
  g_return_val_if_fail (DROVER_IS_COMPONENT (self), NULL);

  return PRIVATE (self)->uri;
}

/**
 * drover_component_get_route_id:
 * @self: a component, from its `prepare` on
 *
 * Any thread may call it.
 *
 * Returns: the id of the route that uses @self
 *
 * Since: 0.2
 */
const char *
drover_component_get_route_id (DroverComponent *self)
{
  g_return_val_if_fail (DROVER_IS_COMPONENT (self), NULL);

  return PRIVATE (self)->route_id;
}

/**
 * drover_component_dup_executor_manager:
 * @self: a component, from its `prepare` on
 *
 * Gets the manager from which a component should create its pools, so that they take part in the shutdown. Any thread
 * may call it.
 *
 * Returns: (transfer full) (nullable): the context's manager, or %NULL if it has been disposed
 *
 * Since: 0.2
 */
DroverExecutorManager *
drover_component_dup_executor_manager (DroverComponent *self)
{
  g_return_val_if_fail (DROVER_IS_COMPONENT (self), NULL);

  return g_weak_ref_get (&PRIVATE (self)->manager);
}

/**
 * drover_component_set_concurrency:
 * @self: a consumer, in its `prepare`
 * @concurrency: the maximum number of messages that its route processes concurrently; at least 1, which is the default
 *
 * Like drover_endpoint_set_concurrency().
 *
 * Since: 0.2
 */
void
drover_component_set_concurrency (DroverComponent *self, guint concurrency)
{
  g_return_if_fail (DROVER_IS_COMPONENT (self));

  LOCK (self);

  g_return_if_fail (PRIVATE (self)->is_configurable);
  drover_endpoint_set_concurrency (PRIVATE (self)->endpoint, concurrency);
}

/**
 * drover_component_set_redelivers:
 * @self: a consumer, in its `prepare`
 * @redelivers: whether the source redelivers unacknowledged messages after a restart
 *
 * Like drover_endpoint_set_redelivers().
 *
 * Since: 0.2
 */
void
drover_component_set_redelivers (DroverComponent *self, gboolean redelivers)
{
  g_return_if_fail (DROVER_IS_COMPONENT (self));

  LOCK (self);

  g_return_if_fail (PRIVATE (self)->is_configurable);
  drover_endpoint_set_redelivers (PRIVATE (self)->endpoint, redelivers);
}

/**
 * drover_component_set_health_error:
 * @self: a component
 * @message: (nullable): why it cannot work, such as an unreachable broker; %NULL once it has recovered
 *
 * Like drover_endpoint_set_health_error(). Any thread may call it, at any time.
 *
 * Since: 0.2
 */
void
drover_component_set_health_error (DroverComponent *self, const char *message)
{
  g_return_if_fail (DROVER_IS_COMPONENT (self));

  g_autoptr (GError) error = message != NULL ? g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, message) : NULL;
  LOCK (self);

  if (PRIVATE (self)->endpoint != NULL)
    drover_endpoint_set_health_error (PRIVATE (self)->endpoint, error);
}

/**
 * drover_component_wake:
 * @self: a consumer
 *
 * Notifies the route that `fetch` may return a message again. Any thread may call it, at any time. It has no effect
 * while the consumer is stopped.
 *
 * Since: 0.2
 */
void
drover_component_wake (DroverComponent *self)
{
  g_return_if_fail (DROVER_IS_COMPONENT (self));

  LOCK (self);

  if (PRIVATE (self)->is_started)
    drover_endpoint_wake (PRIVATE (self)->endpoint);
}

/**
 * drover_component_wake_at:
 * @self: a consumer
 * @time: a time on the clock of g_get_monotonic_time(), in microseconds
 *
 * Schedules a drover_component_wake() for @time, and cancels any that was scheduled before. Suspending the consumer
 * cancels it too. Any thread may call it, at any time.
 *
 * Since: 0.2
 */
void
drover_component_wake_at (DroverComponent *self, gint64 time)
{
  g_return_if_fail (DROVER_IS_COMPONENT (self));

  LOCK (self);

  if (PRIVATE (self)->is_started)
    drover_endpoint_wake_at (PRIVATE (self)->endpoint, time);
}

/**
 * drover_component_fail_call:
 * @self: a component
 * @message: the message of the error
 *
 * Makes the virtual function of @self that the calling thread is running fail, whatever it returns. It is for language
 * bindings whose virtual functions cannot set a #GError. Outside a call from a route, it has no effect.
 *
 * Since: 0.2
 */
void
drover_component_fail_call (DroverComponent *self, const char *message)
{
  g_return_if_fail (DROVER_IS_COMPONENT (self));
  g_return_if_fail (message != NULL);

  if (current_call != NULL && current_call->failure_message == NULL)
    current_call->failure_message = g_strdup (message);
}
