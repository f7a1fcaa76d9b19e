#pragma once

#include <drover/store/drover-store-scope.h>
#include <drover/store/drover-stored-message.h>

G_BEGIN_DECLS

/**
 * DroverStoreCounts:
 * @restorable: the number of messages in %DROVER_STORED_STATE_RESTORABLE
 * @kept: the number in %DROVER_STORED_STATE_KEPT
 * @claimed: the number in %DROVER_STORED_STATE_CLAIMED, by any process
 * @out_of_scope: the number that belong to other applications, which the other fields exclude
 *
 * The numbers of messages in a store.
 *
 * Since: 0.2
 */
typedef struct
{
  guint64 restorable;
  guint64 kept;
  guint64 claimed;
  guint64 out_of_scope;

  /*< private >*/
  guint64 padding[4];
} DroverStoreCounts;

#define DROVER_TYPE_STORE (drover_store_get_type ())
DROVER_AVAILABLE_IN_0_2
G_DECLARE_INTERFACE (DroverStore, drover_store, DROVER, STORE, GObject)

/**
 * DroverStoreInterface:
 * @parent_iface: the parent interface
 * @open: implements drover_store_open()
 * @replace: implements drover_store_replace(), drover_store_add() and drover_store_remove()
 * @claim: implements drover_store_claim()
 * @release: implements drover_store_release()
 * @list: implements drover_store_list()
 * @read: implements drover_store_read()
 * @count: implements drover_store_count()
 * @update_value: implements drover_store_lookup_value(), drover_store_ensure_value() and drover_store_set_value(). It
 *   sets `key` to `value` if `overwrite` is true or the key has none, and returns the value that it has then.
 *
 * @open is called once, before any other. The others are called on any thread, concurrently.
 *
 * Since: 0.2
 */
struct _DroverStoreInterface
{
  GTypeInterface parent_iface;

  gboolean (*open) (DroverStore *self, const char *directory, DroverStoreScope *scope, guint64 max_size,
                    GError **error);
  gboolean (*replace) (DroverStore *self, const gint64 *ids, gsize n_ids, DroverStoredMessage **messages,
                       gsize n_messages, GError **error);
  GPtrArray *(*claim) (DroverStore *self, gint64 after_id, guint max_count, gsize max_bytes, GError **error);
  gboolean (*release) (DroverStore *self, const gint64 *ids, gsize n_ids, DroverStoredState state, const char *cause,
                       GError **error);
  GPtrArray *(*list) (DroverStore *self, gint64 after_id, guint max_count, GError **error);
  DroverStoredMessage *(*read) (DroverStore *self, gint64 id, GError **error);
  gboolean (*count) (DroverStore *self, DroverStoreCounts *counts, GError **error);
  gboolean (*update_value) (DroverStore *self, const char *key, const char *value, gboolean overwrite, char **result,
                            GError **error);
};

DROVER_AVAILABLE_IN_0_2
gboolean drover_store_open (DroverStore *self, const char *directory, DroverStoreScope *scope, guint64 max_size,
                            GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_store_add (DroverStore *self, DroverStoredMessage **messages, gsize n_messages, GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_store_remove (DroverStore *self, const gint64 *ids, gsize n_ids, GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_store_replace (DroverStore *self, const gint64 *ids, gsize n_ids, DroverStoredMessage **messages,
                               gsize n_messages, GError **error);
DROVER_AVAILABLE_IN_0_2
GPtrArray *drover_store_claim (DroverStore *self, gint64 after_id, guint max_count, gsize max_bytes, GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_store_release (DroverStore *self, const gint64 *ids, gsize n_ids, DroverStoredState state,
                               const char *cause, GError **error);
DROVER_AVAILABLE_IN_0_2
GPtrArray *drover_store_list (DroverStore *self, gint64 after_id, guint max_count, GError **error);
DROVER_AVAILABLE_IN_0_2
DroverStoredMessage *drover_store_read (DroverStore *self, gint64 id, GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_store_count (DroverStore *self, DroverStoreCounts *counts, GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_store_lookup_value (DroverStore *self, const char *key, char **value, GError **error);
DROVER_AVAILABLE_IN_0_2
char *drover_store_ensure_value (DroverStore *self, const char *key, const char *initial_value, GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_store_set_value (DroverStore *self, const char *key, const char *value, GError **error);

G_END_DECLS
