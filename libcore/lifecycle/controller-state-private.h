/* The fields of a controller, for controller*.c only. */

#pragma once

#include "controller-private.h"
#include "lifecycle/shutdown/shutdown-private.h"

/* A shutdown in progress, and the requests that wait for it to finish. */
typedef struct
{
  DroverController *controller;
  DroverService *service; /* NULL for the whole context */
  DroverShutdown *shutdown;
  GQueue waiting_requests; /* DroverRequest */
} DroverPendingShutdown;

struct _DroverController
{
  GObject parent_instance;
  GMainContext *main_context;
  DroverExecutorManager *manager;

  GMutex lock;
  GCond request_completed;          /* with lock: signalled when a blocking request has its outcome */
  DroverShutdownStrategy *strategy; /* lock */
  GHashTable *registrations;        /* lock: name → Registration */
  GHashTable *explicit_orders;      /* lock: each explicit startup order → its Registration */
  GHashTable *replaced_services;    /* lock: removed from `registrations` by a reload, and not yet unregistered */
  guint64 registration_count;       /* lock */
  DroverShutdown *context_shutdown; /* lock: the one in progress, which `pending_shutdowns` owns; or NULL */
  _Atomic GType manual_startup_type;
  _Atomic int exit_allowed_count;
  _Atomic gboolean has_begun_shutdown;
  _Atomic gboolean is_running;
  _Atomic gboolean is_stopping;

  /* Used only in `main_context`. */
  GHashTable *pending_shutdowns; /* service, or NULL for the context → DroverPendingShutdown */
  gboolean has_stopped;
  GError *last_outcome; /* the error of the context's last shutdown, or NULL */
};

GPtrArray *drover_controller_list_in_shutdown_order (DroverController *self, gboolean is_reversed);
void drover_controller_emit_stopping (DroverController *self, DroverShutdown *shutdown);
