/*
 * UNSTABLE: this header serves the plugins that are built with the library. Anything in it may change or be removed in
 * any release, with no change of DROVER_PLUGIN_ABI. <drover/drover.h> does not include it.
 */

#pragma once

#include <drover/config/drover-node.h>
#include <drover/message/drover-value-unstable.h>
#include <drover/route/drover-endpoint.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

/*
 * For components that connect routes: a copy of a message, queued until another route fetches it. It references the
 * message's unit of work, so its owner must either convert it to an exchange in `fetch`, or abandon it.
 */
typedef struct _DroverQueuedMessage DroverQueuedMessage;

DROVER_AVAILABLE_IN_0_2
DroverQueuedMessage *drover_queued_message_new (DroverExchange *self);
DROVER_AVAILABLE_IN_0_2
DroverQueuedMessage *drover_queued_message_new_request (DroverSuspension *self);
DROVER_AVAILABLE_IN_0_2
void drover_queued_message_prefetch (DroverQueuedMessage **messages, guint n_messages);
DROVER_AVAILABLE_IN_0_2
DroverExchange *drover_queued_message_to_exchange (DroverQueuedMessage *self);
DROVER_AVAILABLE_IN_0_2
void drover_queued_message_abandon (DroverQueuedMessage *self, const char *owner, const char *queue_uri,
                                    DroverShutdown *shutdown);

/* For seda, to detect a cycle of full queues. */
typedef struct _DroverWaitGraph DroverWaitGraph;

DROVER_AVAILABLE_IN_0_2
DroverWaitGraph *drover_wait_graph_new (void);
DROVER_AVAILABLE_IN_0_2
void drover_wait_graph_add_send (DroverWaitGraph *self, DroverSuspension *suspension, DroverEndpoint *consumer);
DROVER_AVAILABLE_IN_0_2
GArray *drover_wait_graph_find_deadlocks (DroverWaitGraph *self);
DROVER_AVAILABLE_IN_0_2
void drover_wait_graph_free (DroverWaitGraph *self);

/* For components that bound their buffers in bytes. */
DROVER_AVAILABLE_IN_0_2
gint64 drover_endpoint_get_max_in_flight_bytes (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_2
gsize drover_queued_message_get_size (DroverQueuedMessage *self);

/* For the conformance suite. */
DROVER_AVAILABLE_IN_0_2
GType drover_component_get_endpoint_type (GType type);

/* For the TCP consumer, whose clients do not send a line again. */
DROVER_AVAILABLE_IN_0_2
void drover_endpoint_abandon_message (DroverEndpoint *self, DroverExchange *exchange);

/* For the HTTP client, to continue an exchange on its I/O thread. */
DROVER_AVAILABLE_IN_0_2
void drover_exchange_resume_inline (DroverExchange *self);

/* A setting that is in effect. An importer may write only `is_consumed`. */
typedef struct
{
  DroverNode *key;
  DroverNode *value;
  const char *option;   /* the key after "camel." or "drover.", or NULL */
  gboolean is_consumed; /* it has been applied or imported, so it is not applied as an option */
} DroverImportSetting;

/* The input of one load, with placeholders unresolved. It is valid only during `import_beans`. */
typedef struct
{
  GPtrArray *item_lists;         /* a list node of top-level items for each document; the nodes may be modified */
  DroverImportSetting *settings; /* in increasing precedence */
  guint n_settings;
  GError **errors; /* for drover_node_fail(), which appends a line */

  /*< private >*/
  gpointer session;
} DroverBeanImport;

/* An interface that an endpoint type may implement, to convert the Java beans that configure its component into
 * options. The plugin must also be listed in libcore/context/loader/bean-import.c, which decides when to load it. */
#define DROVER_TYPE_BEAN_IMPORTER (drover_bean_importer_get_type ())
DROVER_AVAILABLE_IN_0_2
G_DECLARE_INTERFACE (DroverBeanImporter, drover_bean_importer, DROVER, BEAN_IMPORTER, GObject)

struct _DroverBeanImporterInterface
{
  GTypeInterface parent_iface;

  /* Removes the beans that it accepts from `item_lists`, and marks the settings that it accepts as consumed. It is
   * called on the thread that loads, on a temporary endpoint with no options set. */
  void (*import_beans) (DroverBeanImporter *self, DroverBeanImport *import);
};

DROVER_AVAILABLE_IN_0_2
void drover_bean_import_add_setting (DroverBeanImport *self, DroverNode *key, DroverNode *value);
DROVER_AVAILABLE_IN_0_2
gboolean drover_bean_import_has_setting (DroverBeanImport *self, const char *key);

/* For importers: editing nodes, and comparing names as the library does. */
DROVER_AVAILABLE_IN_0_2
DroverNode *drover_node_new_with_location (DroverNode *location, DroverNodeKind kind, const char *text);
DROVER_AVAILABLE_IN_0_2
void drover_node_set_text (DroverNode *self, const char *text);
DROVER_AVAILABLE_IN_0_2
void drover_node_remove (DroverNode *self, guint index);
DROVER_AVAILABLE_IN_0_2
gboolean drover_option_name_matches (const char *name, const char *candidates);
DROVER_AVAILABLE_IN_0_2
const char *drover_option_name_skip_prefix (const char *name, const char *prefix);

#endif

G_END_DECLS
