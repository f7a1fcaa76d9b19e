/* The plugin's state for one context, from its start to the end of its shutdown.
 *
 * Only a few signal handlers and main-context-call.c run in the context's GMainContext. One thread blocks on the
 * listening socket, and each client has a thread that blocks only on that client. So a stalled client delays no other,
 * a blocked main context can still be inspected, and GDBus is not initialized until the first client connects.
 *
 * These threads must never take a reference to the context, even briefly: dropping the last one would shut the context
 * down on that thread, and the shutdown would deadlock joining it. All are joined before the context is finalized. */

#pragma once

#include "../../common/instances.h"

#include <drover/drover.h>

typedef struct _Listener Listener;

typedef enum
{
  STATE_STARTING,
  STATE_RUNNING,
  STATE_STOPPING,
  STATE_STOPPED,
} LifecycleState;

/* Times are in microseconds, on the clock of g_get_monotonic_time (). */
typedef struct
{
  LifecycleState state;
  gint64 stop_time; /* when the shutdown began */
  gint64 deadline;  /* of the shutdown, or -1 */
  gboolean forced;
  guint abandoned;
  gint64 stop_duration;
} LifecycleInfo;

typedef struct
{
  /* Immutable. */
  DroverContext *context;
  gint64 start_time;
  pid_t pid;
  GCancellable *closing; /* cancelled by session_free () */
  Listener *listener;    /* or NULL */

  DroverShutdown *shutdown; /* used only in the main context */

  GMutex lock;
  GCond changed;           /* signalled when a client's handshake ends, and when its thread is about to exit */
  GPtrArray *clients;      /* guarded by `lock` */
  GObject *strategy;       /* guarded by `lock` */
  LifecycleInfo lifecycle; /* guarded by `lock` */
} Session;

/* session.c */
Session *session_new (DroverContext *context);
void session_free (Session *self);
LifecycleInfo session_get_lifecycle (Session *self);
GObject *session_dup_strategy (Session *self);
char *session_dup_name (Session *self);

/* listener.c */
Listener *listener_new (Session *session, GError **error);
void listener_free (Listener *self);

/* main-context-call.c */
gboolean main_context_call_run (Session *session, gint64 timeout, DroverTaskFunc func, gpointer data, GError **error);
gboolean main_context_call_start (Session *session, gint64 timeout, DroverTaskFunc func, gpointer data, GError **error);

/* How long a request waits for the main context to start its call, in microseconds. */
constexpr gint64 MAIN_CONTEXT_READ_TIMEOUT = 200 * G_TIME_SPAN_MILLISECOND;
constexpr gint64 MAIN_CONTEXT_WRITE_TIMEOUT = 5 * G_TIME_SPAN_SECOND;
