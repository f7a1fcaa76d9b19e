/* The engine: what the routes of a context share. This is the interface for the context layer, which sees no fields. */

#pragma once

#include "component-table-private.h"
#include "registry-private.h"

#include <drover/executor/drover-executor-manager.h>
#include <drover/lifecycle/drover-controller.h>
#include <drover/store/drover-store.h>

G_DECLARE_FINAL_TYPE (DroverEngine, drover_engine, DROVER, ENGINE, GObject)

typedef struct _DroverAbandonedForwarder DroverAbandonedForwarder;
typedef struct _DroverPartFailures DroverPartFailures;
typedef struct _DroverProducerTemplate DroverProducerTemplate;
typedef struct _DroverRestorer DroverRestorer;
typedef struct _DroverStoreWorker DroverStoreWorker;

DroverEngine *drover_engine_new (DroverExecutorManager *manager, DroverPluginLoader *loader,
                                 DroverComponentTable *component_table);
void drover_engine_attach (DroverEngine *self, DroverController *controller);

DroverRegistry *drover_engine_get_registry (DroverEngine *self);
DroverProducerTemplate *drover_engine_get_producer_template (DroverEngine *self);
DroverAbandonedForwarder *drover_engine_get_abandoned_forwarder (DroverEngine *self);

/* Between these calls, no other thread compiles a route, creates an endpoint or reads the registry. They may nest. */
void drover_engine_begin_update (DroverEngine *self);
void drover_engine_end_update (DroverEngine *self);

/* See DroverEngineSettings. */
void drover_engine_set_max_in_flight (DroverEngine *self, gint64 max_in_flight);
void drover_engine_set_max_in_flight_bytes (DroverEngine *self, gint64 max_bytes);
void drover_engine_set_use_breadcrumb (DroverEngine *self, gboolean uses_breadcrumb);
void drover_engine_set_defers_shutdown (DroverEngine *self, gboolean defers_shutdown);
void drover_engine_set_completes_all_tasks (DroverEngine *self, gboolean completes_all_tasks);
void drover_engine_keep_original_messages (DroverEngine *self);

void drover_engine_set_store (DroverEngine *self, DroverStore *store);
DroverStore *drover_engine_dup_store (DroverEngine *self);
void drover_engine_restore_messages (DroverEngine *self);

void drover_engine_set_message_limit (DroverEngine *self, gint64 max_messages);
void drover_engine_record_forced_shutdown (DroverEngine *self, DroverShutdown *shutdown);
DroverShutdown *drover_engine_dup_forced_shutdown (DroverEngine *self);
