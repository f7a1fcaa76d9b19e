/* The DroverEndpoint that adapts a DroverComponent.
 *
 * The engine reads a component's capabilities from which virtual functions of its endpoint class are NULL, and its
 * options from that class's table. Each subclass of DroverComponent therefore gets an endpoint type of its own.
 *
 * The component never sees an exchange that the engine runs. It may keep the copies that it gets, and a garbage
 * collector that frees one late cannot delay an acknowledgement. */

#include "component-private.h"

#include "base/log-private.h"
#include "message/exchange-private.h"

#include <drover/base/drover-error.h>
#include <drover/drover-unstable.h>
#include <drover/executor/drover-continuation.h>
#include <internal/atomic.h>

constexpr GTimeSpan FETCH_RETRY_INTERVAL = G_TIME_SPAN_SECOND;

typedef struct
{
  DroverEndpoint parent_instance;
  DroverComponent *component;       /* immutable from `prepare` on */
  _Atomic gboolean is_open;         /* sequentially consistent; set after `resume` and cleared before `suspend` */
  _Atomic gboolean has_fetch_error; /* sequentially consistent */
  char *option_values[];            /* one for each entry of the class's option table; NULL if unset */
} ComponentEndpoint;

typedef struct
{
  DroverEndpointClass parent_class;
  DroverComponentClass *methods;
} ComponentEndpointClass;

#define METHODS(component) DROVER_COMPONENT_GET_CLASS (component)

static void
log_method_error (ComponentEndpoint *self, const char *method_name, const GError *error)
{
  drover_log_internal (DROVER_LOG_LEVEL_WARN, "%s of %s failed: %s", method_name,
                       drover_endpoint_get_uri (DROVER_ENDPOINT (self)), error->message);
}

/* For the functions that have no result, and whose caller may hold a lock. */
static void
call_and_log (ComponentEndpoint *self, const char *method_name, DroverComponentFunc func, gpointer data)
{
  g_autoptr (GError) error = NULL;

  if (!drover_component_call_without_parking (self->component, func, data, &error))
    log_method_error (self, method_name, error);
}

/* Options */

static gboolean
set_properties (ComponentEndpoint *self, GError **error)
{
  const DroverOption *options = DROVER_ENDPOINT_GET_CLASS (self)->options;

  for (gsize i = 0; options[i].names != NULL; i++)
    {
      GParamSpec *property = g_object_class_find_property (G_OBJECT_GET_CLASS (self->component), options[i].names);
      g_auto (GValue) value = G_VALUE_INIT;

      if (self->option_values[i] == NULL)
        continue;

      if (!drover_parse_property (self->option_values[i], property, &value, error))
        {
          g_prefix_error (error, "%s: ", property->name);
          return FALSE;
        }
      g_object_set_property (G_OBJECT (self->component), property->name, &value);
    }

  return TRUE;
}

typedef struct
{
  ComponentEndpoint *endpoint;
  gboolean is_consumer;
} PrepareCall;

static void
create_component (DroverComponent *unused, gpointer data, GError **error)
{
  PrepareCall *call = data;
  ComponentEndpoint *self = call->endpoint;
  GType type = G_TYPE_FROM_CLASS (((ComponentEndpointClass *) DROVER_ENDPOINT_GET_CLASS (self))->methods);

  self->component = drover_component_new_for_endpoint (type, DROVER_ENDPOINT (self));
  if (set_properties (self, error))
    drover_component_prepare (self->component, call->is_consumer, error);
}

static gboolean
prepare_endpoint (DroverEndpoint *endpoint, gboolean is_consumer, GError **error)
{
  PrepareCall call = { (ComponentEndpoint *) endpoint, is_consumer };

  return drover_component_call_without_parking (NULL, create_component, &call, error);
}

/* The producer */

typedef struct
{
  DroverExchange *copy;
  GCancellable *cancellable; /* the suspension keeps it alive */

  /* Only for `begin_send`. */
  DroverFuture *future;
  DroverSuspension *suspension;
  gulong cancelled_handler;
} Send;

static void
invoke_send (DroverComponent *component, gpointer data, GError **error)
{
  Send *send = data;

  if (METHODS (component)->begin_send == NULL)
    drover_ensure_error (METHODS (component)->send (component, send->copy, send->cancellable, error), error, "send");
  else if ((send->future = METHODS (component)->begin_send (component, send->copy, send->cancellable, error)) == NULL)
    drover_ensure_error (FALSE, error, "begin_send");
}

static void
cancel_send (GCancellable *cancellable, gpointer future)
{
  drover_future_cancel (future);
}

static DroverFuture *
resume_sender (DroverFuture *future, gpointer data, GError **unused)
{
  Send *send = data;
  DroverExchange *exchange = drover_suspension_claim (send->suspension);
  const GError *error = drover_future_get_error (future);

  if (exchange == NULL)
    return NULL;

  /* After a timeout or a cancellation, the component may still be writing to the copy. */
  if (error != NULL)
    drover_exchange_take_error (exchange, g_error_copy (error));
  else
    drover_exchange_adopt_result (exchange, send->copy);
  drover_exchange_resume (exchange);
  return NULL;
}

static void
send_free (gpointer data)
{
  g_autofree Send *send = data;

  /* g_cancellable_disconnect () would deadlock if cancel_send () has led to this call. */
  g_clear_signal_handler (&send->cancelled_handler, send->cancellable);
  g_clear_pointer (&send->future, drover_future_unref);
  g_clear_pointer (&send->suspension, drover_suspension_unref);
  drover_exchange_unref (send->copy);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Send, send_free)

static DroverProgress
send_exchange (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  g_autoptr (Send) send = g_new (Send, 1);
  GError *error = NULL;

  *send = (Send){ drover_exchange_snapshot (exchange), drover_exchange_get_cancellable (exchange) };
  if (!drover_component_call (((ComponentEndpoint *) endpoint)->component, invoke_send, send, &error))
    {
      drover_exchange_take_error (exchange, error);
      return DROVER_PROGRESS_DONE;
    }

  if (send->future == NULL)
    {
      drover_exchange_adopt_result (exchange, send->copy);
      return DROVER_PROGRESS_DONE;
    }

  g_autoptr (DroverFuture) future = drover_future_ref (send->future);

  send->cancelled_handler = g_cancellable_connect (send->cancellable, G_CALLBACK (cancel_send),
                                                   drover_future_ref (future), (GDestroyNotify) drover_future_unref);
  send->suspension = drover_exchange_suspend (exchange, -1, NULL);
  drover_future_unref (drover_future_finally (future, NULL, resume_sender, g_steal_pointer (&send), send_free));
  return DROVER_PROGRESS_SUSPENDED;
}

/* The consumer's life cycle */

static void
invoke_start (DroverComponent *component, gpointer data, GError **error)
{
  if (METHODS (component)->start != NULL)
    drover_ensure_error (METHODS (component)->start (component, error), error, "start");
}

static gboolean
start_consumer (DroverEndpoint *endpoint, GError **error)
{
  DroverComponent *component = ((ComponentEndpoint *) endpoint)->component;

  drover_component_set_started (component, TRUE);

  gboolean is_started = drover_component_call_without_parking (component, invoke_start, NULL, error);

  drover_component_set_started (component, is_started);
  return is_started;
}

static void
invoke_void_method (DroverComponent *component, gpointer data, GError **error)
{
  void (*method) (DroverComponent *) = data;

  if (method != NULL)
    method (component);
}

static void
set_intake (DroverEndpoint *endpoint, DroverIntake intake)
{
  ComponentEndpoint *self = (ComponentEndpoint *) endpoint;

  if (intake == DROVER_INTAKE_OPEN && !atomic_load (&self->is_open))
    {
      call_and_log (self, "resume", invoke_void_method, METHODS (self->component)->resume);
      atomic_store (&self->is_open, TRUE);
    }
  else if (intake != DROVER_INTAKE_OPEN && atomic_exchange (&self->is_open, FALSE))
    call_and_log (self, "suspend", invoke_void_method, METHODS (self->component)->suspend);
}

static void
stop_consumer (DroverEndpoint *endpoint)
{
  ComponentEndpoint *self = (ComponentEndpoint *) endpoint;

  call_and_log (self, "stop", invoke_void_method, METHODS (self->component)->stop);
  drover_component_set_started (self->component, FALSE);
}

/* Fetching */

static void
invoke_get_pending (DroverComponent *component, gpointer pending_count, GError **error)
{
  *(guint *) pending_count = METHODS (component)->get_pending (component);
}

static guint
get_pending (DroverEndpoint *endpoint)
{
  ComponentEndpoint *self = (ComponentEndpoint *) endpoint;
  guint pending_count = 0;

  if (METHODS (self->component)->get_pending != NULL)
    call_and_log (self, "get_pending", invoke_get_pending, &pending_count);
  return pending_count;
}

static void
invoke_fetch (DroverComponent *component, gpointer exchange, GError **error)
{
  *(DroverExchange **) exchange = METHODS (component)->fetch (component, error);
}

/* Reports the first of consecutive errors, and schedules a retry: the component cannot know that it must wake. */
static void
record_fetch_result (ComponentEndpoint *self, const GError *error)
{
  if (atomic_exchange (&self->has_fetch_error, error != NULL) != (error != NULL))
    {
      drover_endpoint_set_health_error (DROVER_ENDPOINT (self), error);
      if (error != NULL)
        log_method_error (self, "fetch", error);
    }

  if (error != NULL)
    drover_component_wake_at (self->component, g_get_monotonic_time () + FETCH_RETRY_INTERVAL);
}

/* The acknowledgement handle is the component's own exchange, with a reference each for `reply` and `acknowledge`. */
static DroverExchange *
fetch_exchange (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  ComponentEndpoint *self = (ComponentEndpoint *) endpoint;
  g_autoptr (DroverExchange) exchange = NULL;
  g_autoptr (GError) error = NULL;

  /* A draining route takes only what the component has buffered, so an endless source cannot delay a shutdown. */
  if (!atomic_load (&self->is_open) && get_pending (endpoint) == 0)
    return NULL;

  drover_component_call (self->component, invoke_fetch, &exchange, &error);
  record_fetch_result (self, error);
  if (exchange == NULL)
    return NULL;

  if (DROVER_ENDPOINT_GET_CLASS (endpoint)->reply != NULL)
    *ack_handle = drover_exchange_ref (exchange);
  if (DROVER_ENDPOINT_GET_CLASS (endpoint)->acknowledge != NULL)
    *ack_handle = drover_exchange_ref (exchange);
  return drover_exchange_copy (exchange);
}

/* Replies and acknowledgements */

typedef struct
{
  DroverExchange *request;
  DroverExchange *response;
  const GError *failure;
} Completion;

static void
invoke_reply (DroverComponent *component, gpointer data, GError **error)
{
  Completion *completion = data;

  METHODS (component)->reply (component, completion->request, completion->response, (GError *) completion->failure);
}

static void
send_reply (DroverEndpoint *endpoint, gpointer ack_handle, DroverExchange *exchange, const GError *failure)
{
  ComponentEndpoint *self = (ComponentEndpoint *) endpoint;
  g_autoptr (DroverExchange) request = ack_handle;

  if (METHODS (self->component)->reply == NULL)
    return;

  g_autoptr (DroverExchange) response = exchange != NULL ? drover_exchange_snapshot (exchange) : NULL;
  g_autoptr (GError) error = NULL;

  if (!drover_component_call (self->component, invoke_reply, &(Completion){ request, response, failure }, &error))
    log_method_error (self, "reply", error);
}

static void
invoke_acknowledge (DroverComponent *component, gpointer data, GError **error)
{
  Completion *completion = data;

  METHODS (component)->acknowledge (component, completion->request, (GError *) completion->failure);
}

static void
acknowledge_message (DroverEndpoint *endpoint, gpointer ack_handle, const GError *failure)
{
  ComponentEndpoint *self = (ComponentEndpoint *) endpoint;
  g_autoptr (DroverExchange) request = ack_handle;
  g_autoptr (GError) error = NULL;

  if (!drover_component_call (self->component, invoke_acknowledge, &(Completion){ request, NULL, failure }, &error))
    log_method_error (self, "acknowledge", error);
}

/* The type */

static void
unref_component (DroverComponent *component, gpointer data, GError **error)
{
  g_object_unref (component);
}

static void
component_endpoint_finalize (GObject *object)
{
  ComponentEndpoint *self = (ComponentEndpoint *) object;

  if (self->component != NULL)
    {
      drover_component_detach (self->component);
      call_and_log (self, "finalize", unref_component, NULL);
    }

  G_OBJECT_CLASS (g_type_class_peek (DROVER_TYPE_ENDPOINT))->finalize (object);
}

/* Returns a table with a text option for each writable property. `path` is first, so it receives the URI's path. */
static GArray *
create_option_table (GObjectClass *component_class)
{
  g_autofree GParamSpec **properties = g_object_class_list_properties (component_class, NULL);
  GArray *options = g_array_new (TRUE, TRUE, sizeof (DroverOption));

  for (GParamSpec **property = properties; *property != NULL; property++)
    if (((*property)->flags & (G_PARAM_WRITABLE | G_PARAM_CONSTRUCT_ONLY)) == G_PARAM_WRITABLE)
      {
        DroverOption option = { (*property)->name, DROVER_OPTION_TYPE_TEXT,
                                .summary = g_param_spec_get_blurb (*property) };

        g_array_insert_val (options, g_str_equal (option.names, "path") ? 0 : options->len, option);
      }

  for (guint i = 0; i < options->len; i++)
    g_array_index (options, DroverOption, i).offset = offsetof (ComponentEndpoint, option_values) + i * sizeof (char *);

  return options;
}

static void
component_endpoint_class_init (gpointer klass, gpointer class_data)
{
  DroverEndpointClass *endpoint_class = klass;
  DroverComponentClass *methods = ((ComponentEndpointClass *) klass)->methods = class_data;

  G_OBJECT_CLASS (klass)->finalize = component_endpoint_finalize;
  endpoint_class->options = (DroverOption *) g_array_free (create_option_table (class_data), FALSE);
  endpoint_class->prepare = prepare_endpoint;
  if (methods->send != NULL || methods->begin_send != NULL)
    endpoint_class->send = send_exchange;
  if (methods->fetch == NULL)
    return;

  endpoint_class->start = start_consumer;
  endpoint_class->set_intake = set_intake;
  endpoint_class->fetch = fetch_exchange;
  endpoint_class->get_pending = get_pending;
  endpoint_class->stop = stop_consumer;
  if (methods->acknowledge != NULL)
    endpoint_class->acknowledge = acknowledge_message;

  /* A polling step keeps a consumer started until its messages are acknowledged only if its class has `reply`. */
  if (methods->reply != NULL || methods->acknowledge != NULL)
    endpoint_class->reply = send_reply;
}

/**
 * drover_component_get_endpoint_type: (skip)
 * @type: the type that a component plugin provides
 *
 * Any thread may call it.
 *
 * Returns: the subclass of #DroverEndpoint that adapts @type, if that is an instantiable #DroverComponent; else @type
 *
 * Since: 0.2
 */
GType
drover_component_get_endpoint_type (GType type)
{
  static GMutex registration_lock;

  if (g_type_is_a (type, DROVER_TYPE_ENDPOINT) || !g_type_is_a (type, DROVER_TYPE_COMPONENT)
      || G_TYPE_IS_ABSTRACT (type))
    return type;

  /* The class is never released, because the endpoint class refers to it. */
  GObjectClass *component_class = g_type_class_peek (type) ?: g_type_class_ref (type);
  g_autofree char *name = g_strconcat ("DroverEndpointFor", g_type_name (type), NULL);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&registration_lock);
  GType endpoint_type = g_type_from_name (name);

  if (endpoint_type != G_TYPE_INVALID)
    return endpoint_type;

  g_autoptr (GArray) options = create_option_table (component_class);
  GTypeInfo info = { .class_size = sizeof (ComponentEndpointClass),
                     .class_init = component_endpoint_class_init,
                     .class_data = component_class,
                     .instance_size = sizeof (ComponentEndpoint) + options->len * sizeof (char *) };

  return g_type_register_static (DROVER_TYPE_ENDPOINT, name, &info, G_TYPE_FLAG_FINAL);
}
