/* One D-Bus connection, to a peer or to a bus, and the thread that serves it. */

#pragma once

#include "session.h"

constexpr gsize N_SUBTREES = 4;

typedef struct
{
  /* Immutable. */
  Session *session;
  char *bus_name; /* the well-known name to request; NULL for a peer */
  GThread *thread;

  /* Guarded by session->lock. */
  GSocketConnection *stream; /* NULL once the thread is about to exit */
  gboolean is_connected;     /* the handshake succeeded */
  GError *handshake_error;   /* set if the handshake failed */

  guint stalled_check_count; /* consecutive checks; used only by client_close_all () */

  /* Used only by the client's thread. */
  GDBusConnection *connection;
  GAsyncQueue *markers; /* owned by `connection`; see flow_control_flush () */
  guint subtree_ids[N_SUBTREES];
  guint bus_stub_id;
  gboolean is_closed;
  char *authorized_sender; /* the last bus sender that was authorized */
  GHashTable *watchers;    /* sender ("" for a peer) → its g_bus_watch_name () id; NULL if there is no watcher */
  GVariant *last_objects;  /* the object tree as last reported to the watchers */
  GSource *poll_timer;
} Client;

/* client.c */
void client_accept (Session *session, int descriptor);
gboolean client_connect_to_bus (Session *session, GBusType type, GError **error);
void client_close_all (Session *session);

/* flow-control.c */
void flow_control_install (Client *client);
void flow_control_flush (Client *client);
void flow_control_disconnect (GIOStream *stream);

/* bus.c */
GSocketConnection *bus_open (GBusType type, GError **error);
char *bus_build_name (const char *context_name);
gboolean bus_request_name (Client *client, GError **error);
gboolean bus_authorize_sender (Client *client, const char *sender);
guint bus_register_stub (GDBusConnection *connection);

/* objects.c */
void objects_register (Client *client);
void objects_unregister (Client *client);

/* watch.c */
GVariant *watch_add (Client *client, const char *sender);
void watch_remove_all (Client *client);
