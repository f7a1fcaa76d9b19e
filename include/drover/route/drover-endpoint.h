#pragma once

#include <drover/config/drover-option.h>
#include <drover/executor/drover-executor-manager.h>
#include <drover/lifecycle/drover-controller.h>
#include <drover/route/drover-suspension.h>

G_BEGIN_DECLS

/**
 * DroverProgress:
 * @DROVER_PROGRESS_DONE: the step completed synchronously, with or without an error on the exchange
 * @DROVER_PROGRESS_SUSPENDED: the exchange is suspended and resumes asynchronously; the caller must not access it
 *   again
 *
 * Whether a step completed synchronously, like `doneSync` in Camel.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_PROGRESS_DONE,
  DROVER_PROGRESS_SUSPENDED,
} DroverProgress;

/**
 * DroverIntake:
 * @DROVER_INTAKE_CLOSED: the consumer is suspended or stopped, and no message is fetched
 * @DROVER_INTAKE_DRAINING: the consumer is draining: messages that it has already received are still fetched, but it
 *   receives no new ones
 * @DROVER_INTAKE_OPEN: the consumer is running, and messages are fetched
 *
 * The state of a route's consumer: whether the route accepts messages from its endpoint.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_INTAKE_CLOSED,
  DROVER_INTAKE_DRAINING,
  DROVER_INTAKE_OPEN,
} DroverIntake;

/**
 * DroverEndpointFlags:
 * @DROVER_ENDPOINT_FLAGS_NONE: no flags
 * @DROVER_ENDPOINT_FLAGS_IN_MEMORY: the component only links routes, so its consumers stay open until the whole context
 *   has drained
 * @DROVER_ENDPOINT_FLAGS_NO_CALLER_RUNS: the consumer's thread never runs a task that a saturated pool rejects; the
 *   consumer pauses instead
 * @DROVER_ENDPOINT_FLAGS_BLOCKING: `send`, `fetch` and `acknowledge` block in the kernel, so a virtual thread runs them
 *   on a platform thread
 * @DROVER_ENDPOINT_FLAGS_SUPPORTS_HANDOVER: a reload may start a new consumer before the old one has stopped, so that
 *   senders always find a consumer. The new one takes over when its state first becomes %DROVER_INTAKE_OPEN, and may be
 *   stopped before that. From the handover on, calls on the old consumer must not affect the new one.
 * @DROVER_ENDPOINT_FLAGS_NON_BLOCKING: `send` returns within microseconds, so another component's I/O thread may call
 *   it inline
 *
 * The properties of a component that determine how the engine calls it.
 *
 * Since: 0.1
 */
typedef enum /*< flags >*/
{
  DROVER_ENDPOINT_FLAGS_NONE = 0,
  DROVER_ENDPOINT_FLAGS_IN_MEMORY = 1 << 0,
  DROVER_ENDPOINT_FLAGS_NO_CALLER_RUNS = 1 << 1,
  DROVER_ENDPOINT_FLAGS_BLOCKING = 1 << 2,
  DROVER_ENDPOINT_FLAGS_SUPPORTS_HANDOVER = 1 << 3,
  DROVER_ENDPOINT_FLAGS_NON_BLOCKING = 1 << 4,
} DroverEndpointFlags;

#define DROVER_TYPE_ENDPOINT (drover_endpoint_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_DERIVABLE_TYPE (DroverEndpoint, drover_endpoint, DROVER, ENDPOINT, GObject)

/**
 * DroverEndpointClass:
 * @parent_class: the parent class
 * @options: the option table, whose offsets refer to the instance. The first option receives the URI's path.
 * @shared_type: if not 0, the type of one object that all endpoints of the component share in a context. If it is a
 *   #DroverService, it starts and stops with the context; if it is also a #DroverShutdownAware, it is notified when the
 *   context's shutdown begins.
 * @flags: how the engine may call the component
 * @prepare: validates the options once they are set, at load. It must have no side effect outside the process.
 * @send: the producer: processes an exchange, on any thread and on several concurrently. %NULL if the component has
 *   no producer.
 * @start: starts the consumer. %NULL if the component has no consumer.
 * @set_intake: sets the consumer state; called after @start, before @stop, and at each change between them
 * @fetch: returns the next message; or %NULL, after which the component calls drover_endpoint_wake() when one is
 *   available. It is called only while the route is below its `maxInFlight`, on no more threads than its concurrency.
 *   With a new exchange it may set `ack_handle`, an opaque acknowledgement handle for @reply and @acknowledge.
 * @acknowledge: acknowledges the message of an `ack_handle` or, if there is an error, rejects it so that the source
 *   can redeliver it. Called once for each handle, on any thread.
 * @get_pending: returns the number of messages that the consumer has received and @fetch has not yet returned. With
 *   %DROVER_ENDPOINT_FLAGS_IN_MEMORY, it may be called on any thread at any time after @prepare.
 * @stop: stops the consumer
 * @reply: sends the reply. Called once for each `ack_handle`, on any thread, when its exchange has been routed and
 *   drover_exchange_ref_unit_of_work() can still delay the acknowledgement. The exchange is %NULL if a shutdown has
 *   abandoned it or a step has polled it. The call precedes @acknowledge, unless a shutdown abandons a copy of the
 *   exchange. A consumer with @reply and no @acknowledge is a *server*: it neither redelivers nor orders messages, its
 *   exchanges expect a reply, and its route's shutdown completes all messages that @get_pending counts.
 * @set_other_option: receives each option of a URI that is not in @options. If %NULL, such an option is an error.
 *
 * The virtual functions of a component. @start, @set_intake, @get_pending and @stop are called in the context's main
 * context. For an endpoint that a `pollEnrich` or `poll` step polls, they are called on any thread, one at a time.
 *
 * Since: 0.1
 */
struct _DroverEndpointClass
{
  GObjectClass parent_class;

  const DroverOption *options;
  GType shared_type;
  DroverEndpointFlags flags;

  gboolean (*prepare) (DroverEndpoint *self, gboolean is_consumer, GError **error);
  DroverProgress (*send) (DroverEndpoint *self, DroverExchange *exchange);
  gboolean (*start) (DroverEndpoint *self, GError **error);
  void (*set_intake) (DroverEndpoint *self, DroverIntake intake);
  DroverExchange *(*fetch) (DroverEndpoint *self, gpointer *ack_handle);
  void (*acknowledge) (DroverEndpoint *self, gpointer ack_handle, const GError *error);
  guint (*get_pending) (DroverEndpoint *self);
  void (*stop) (DroverEndpoint *self);
  void (*reply) (DroverEndpoint *self, gpointer ack_handle, DroverExchange *exchange, const GError *error);
  gboolean (*set_other_option) (DroverEndpoint *self, const char *name, const char *value, GError **error);

  /*< private >*/
  gpointer padding[10];
};

DROVER_AVAILABLE_IN_0_1
const char *drover_endpoint_get_uri (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_endpoint_get_route_id (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_1
GObject *drover_endpoint_get_shared (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_1
DroverExecutor *drover_endpoint_get_pool (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_1
DroverExecutorManager *drover_endpoint_get_executor_manager (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_1
DroverController *drover_endpoint_dup_controller (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_2
void drover_endpoint_set_exclusive_name (DroverEndpoint *self, const char *name);
DROVER_AVAILABLE_IN_0_1
void drover_endpoint_set_concurrency (DroverEndpoint *self, guint concurrency);
DROVER_AVAILABLE_IN_0_2
gboolean drover_endpoint_is_being_replaced (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_2
void drover_endpoint_set_health_error (DroverEndpoint *self, const GError *error);
DROVER_AVAILABLE_IN_0_2
void drover_endpoint_set_synchronous (DroverEndpoint *self, gboolean is_synchronous);
DROVER_AVAILABLE_IN_0_2
void drover_endpoint_set_redelivers (DroverEndpoint *self, gboolean redelivers);
DROVER_AVAILABLE_IN_0_1
guint drover_endpoint_get_max_in_flight (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_2
gboolean drover_endpoint_is_non_blocking (DroverEndpoint *self, gsize body_size);
DROVER_AVAILABLE_IN_0_1
void drover_endpoint_wake (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_2
void drover_endpoint_wake_inline (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_1
void drover_endpoint_wake_at (DroverEndpoint *self, gint64 time);
DROVER_AVAILABLE_IN_0_1
gboolean drover_endpoint_call (DroverEndpoint *self, DroverExchange *exchange);

G_END_DECLS
