#pragma once

#include <drover/executor/drover-executor-manager.h>
#include <drover/executor/drover-future.h>
#include <drover/message/drover-exchange.h>

G_BEGIN_DECLS

#define DROVER_TYPE_COMPONENT (drover_component_get_type ())
DROVER_AVAILABLE_IN_0_2
G_DECLARE_DERIVABLE_TYPE (DroverComponent, drover_component, DROVER, COMPONENT, GObject)

/**
 * DroverComponentClass:
 * @parent_class: the parent class
 * @prepare: validates the options
 * @send: the producer, if it completes before it returns
 * @begin_send: the producer, if it completes asynchronously
 * @start: acquires the consumer's resources
 * @resume: the consumer may receive messages
 * @fetch: the consumer: returns the next message
 * @get_pending: counts the messages that the consumer has buffered
 * @reply: sends the reply to a message
 * @acknowledge: acknowledges or rejects a message
 * @suspend: the consumer must stop receiving messages
 * @stop: releases the consumer's resources
 *
 * The virtual functions of a component. A producer implements @send or @begin_send, and a consumer implements @fetch.
 * The others are optional. None of them is called on a virtual thread.
 *
 * Since: 0.2
 */
struct _DroverComponentClass
{
  GObjectClass parent_class;

  gboolean (*prepare) (DroverComponent *self, gboolean is_consumer, GError **error);
  gboolean (*send) (DroverComponent *self, DroverExchange *exchange, GCancellable *cancellable, GError **error);
  DroverFuture *(*begin_send) (DroverComponent *self, DroverExchange *exchange, GCancellable *cancellable,
                               GError **error);
  gboolean (*start) (DroverComponent *self, GError **error);
  void (*resume) (DroverComponent *self);
  DroverExchange *(*fetch) (DroverComponent *self, GError **error);
  guint (*get_pending) (DroverComponent *self);
  void (*reply) (DroverComponent *self, DroverExchange *request, DroverExchange *response, GError *failure);
  void (*acknowledge) (DroverComponent *self, DroverExchange *exchange, GError *failure);
  void (*suspend) (DroverComponent *self);
  void (*stop) (DroverComponent *self);

  /*< private >*/
  gpointer padding[12];
};

DROVER_AVAILABLE_IN_0_2
const char *drover_component_get_path (DroverComponent *self);
DROVER_AVAILABLE_IN_0_2
const char *drover_component_get_uri (DroverComponent *self);
DROVER_AVAILABLE_IN_0_2
const char *drover_component_get_route_id (DroverComponent *self);
DROVER_AVAILABLE_IN_0_2
DroverExecutorManager *drover_component_dup_executor_manager (DroverComponent *self);
DROVER_AVAILABLE_IN_0_2
void drover_component_set_concurrency (DroverComponent *self, guint concurrency);
DROVER_AVAILABLE_IN_0_2
void drover_component_set_redelivers (DroverComponent *self, gboolean redelivers);
DROVER_AVAILABLE_IN_0_2
void drover_component_set_health_error (DroverComponent *self, const char *message);
DROVER_AVAILABLE_IN_0_2
void drover_component_wake (DroverComponent *self);
DROVER_AVAILABLE_IN_0_2
void drover_component_wake_at (DroverComponent *self, gint64 time);
DROVER_AVAILABLE_IN_0_2
void drover_component_fail_call (DroverComponent *self, const char *message);

G_END_DECLS
