/* The fields of the engine, and inline accessors for the per-message path. For the routing layer only. */

#pragma once

#include "consumer-pool-private.h"
#include "engine-private.h"
#include "message/variables-private.h"

/* Written by the setters in engine.c. */
typedef struct
{
  _Atomic gint64 max_in_flight;             /* relaxed: the default of each source, and the limit of sends from code */
  _Atomic gint64 max_in_flight_bytes;       /* relaxed: likewise */
  _Atomic gboolean keeps_original_messages; /* a route needs a copy of each message from when it was admitted */
  _Atomic gboolean uses_breadcrumb;         /* a message without a breadcrumbId header gets one */
  gboolean defers_shutdown;                 /* main context: the default of DroverRouteSettings */
  gboolean completes_all_tasks;             /* main context: likewise */
} DroverEngineSettings;

/* It is also a service of its context: the first to start, and the last to stop. */
struct _DroverEngine
{
  GObject parent_instance;
  DroverExecutorManager *manager;
  DroverPluginLoader *loader;
  GWeakRef controller;
  DroverEngineSettings settings;
  _Atomic gint64 remaining_messages;  /* relaxed: if positive, the context is stopped when it reaches 0 */
  _Atomic gboolean is_context_forced; /* the context's shutdown is forced, though it may not have reached every route */
  DroverConsumerPool consumer_pool;

  GRecMutex lock;                  /* also guards `consumer_pool` and the opaque parts below, as their files say */
  DroverShutdown *forced_shutdown; /* lock: the latest one, of the context or of a route */

  DroverRegistry *registry;
  struct _DroverEngineComponents *components;
  struct _DroverEngineRoutes *routes;
  DroverProducerTemplate *producer_template;
  DroverAbandonedForwarder *abandoned_forwarder;
  DroverStore *_Atomic store; /* written under lock, while the engine is stopped; or NULL */
  DroverStoreWorker *store_worker;
  DroverRestorer *restorer;
  DroverPartFailures *part_failures;
  DroverSharedVariables *shared_variables;
  _Atomic gint64 message_limit; /* relaxed: the initial value of `remaining_messages`, for the log */
};

/* Holds the lock for the rest of the block. */
#define DROVER_ENGINE_LOCK(self) g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (&(self)->lock)

void drover_engine_stop_at_message_limit (DroverEngine *self);

static inline DroverScheduledExecutor *
drover_engine_get_pool (DroverEngine *self)
{
  return atomic_load (&self->consumer_pool.executor);
}

static inline gboolean
drover_engine_has_store (DroverEngine *self)
{
  return load_relaxed (&self->store) != NULL;
}

static inline gint64
drover_engine_get_max_in_flight (DroverEngine *self)
{
  return load_relaxed (&self->settings.max_in_flight);
}

static inline gint64
drover_engine_get_max_in_flight_bytes (DroverEngine *self)
{
  return load_relaxed (&self->settings.max_in_flight_bytes);
}

/* Counts a routed message towards the limit of drover_engine_set_message_limit (). */
static inline void
drover_engine_count_message (DroverEngine *self)
{
  if (load_relaxed (&self->remaining_messages) > 0 && subtract_relaxed (&self->remaining_messages, 1) == 1)
    drover_engine_stop_at_message_limit (self);
}
