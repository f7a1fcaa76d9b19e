/* The fields of a context. Only the files of this directory include this header.
 *
 * The subdirectories do not depend on DroverContext, and each depends only on those before it:
 *
 *   loader/   reads files into a DroverConfiguration
 *   monitor/  lists the routes, and warns of stalls
 *   options/  applies the options of a configuration to a DroverOptionTarget
 *   reload/   compares two configurations, and replaces the routes that differ */

#pragma once

#include "lifecycle/main-context-poller-private.h"
#include "lifecycle/signal-handler-private.h"
#include "options/option-target-private.h"
#include "reload/file-watcher-private.h"
#include "reload/reloader-private.h"

#include <drover/context/drover-context.h>
#include <internal/atomic.h>

/* Apart from `ready`, `store` and the pointers that are set at construction, the fields belong to the thread that
 * created the context. */
struct _DroverContext
{
  GObject parent_instance;
  DroverExecutorManager *manager;
  DroverPluginLoader *loader;
  DroverController *controller;
  DroverEngine *engine; /* owned by `controller` */
  DroverConfiguration *configuration;
  DroverStallMonitor *stall_monitor;
  DroverOptionTarget options; /* borrows the objects above */
  DroverReloader reloader;
  DroverFileWatcher *file_watcher; /* NULL unless it is running with camel.main.routes-reload-enabled */

  gboolean waits_on_dispose;
  gboolean is_management_started;
  gulong pool_created_handler;
  DroverShutdownReport *report;
  _Atomic gboolean ready;
  DroverLazyStore *store; /* or NULL; guarded by the lock in context-store.c */

  /* context-run.c */
  GSource *limit_timer;
  gint64 start_time;
  gint64 last_activity_time;
  guint64 last_accepted_count;
  DroverSignalHandler *signal_handler; /* or NULL */
  DroverMainContextPoller *poller;     /* or NULL */
};

/* For the rest of a block, keeps a signal from running a shutdown on another thread. */
#define DROVER_CONTEXT_CONFIGURATION_SCOPE(self)                                                                       \
  g_autoptr (GRecMutexLocker) configuration_locker = drover_signal_handler_lock ((self)->signal_handler)

/* context-lifecycle.c */
void drover_context_on_stopping (DroverContext *self, DroverShutdown *shutdown);

/* context-load.c */
gboolean drover_context_apply_options (DroverContext *self, GError **errors);

/* context-management.c */
gboolean drover_context_check_management (DroverContext *self, GError **error);
gboolean drover_context_update_management (DroverContext *self, GError **error);
void drover_context_stop_management (DroverContext *self);
gulong drover_context_start_management_on_first_pool (DroverContext *self);

/* context-reload.c */
void drover_context_start_file_watcher (DroverContext *self);

/* context-store.c */
gboolean drover_context_start_store (DroverContext *self, GError **error);
void drover_context_stop_store (DroverContext *self);

/* context-run.c */
void drover_context_start_limit_timer (DroverContext *self);
