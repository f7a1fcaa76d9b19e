/* A proxy that loads and opens a store plugin on first use. */

#include "lazy-store-private.h"

#include "base/log-private.h"
#include "state-directory-private.h"

#include <drover/base/drover-error.h>
#include <glib/gstdio.h>

/**
 * DroverLazyStore:
 *
 * The store of a context. Until something is added to it, it acts as an empty store, and neither loads its plugin nor
 * creates a file. It needs no drover_store_open(), and is thread-safe.
 *
 * Since: 0.2
 */
struct _DroverLazyStore
{
  GObject parent_instance;
  DroverPluginLoader *loader;
  char *plugin_name;
  guint64 max_size;
  DroverStoreScope *scope;
  DroverStateDirectory directory;

  GMutex open_lock; /* held while the plugin is opened, which may block; taken before `lock` */
  GMutex lock;
  DroverStore *backend; /* lock; NULL until it is used. Each call holds a reference of its own, and not the lock. */
};

static void drover_lazy_store_iface_init (DroverStoreInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverLazyStore, drover_lazy_store, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_STORE, drover_lazy_store_iface_init))

/* @paths are the route files and their directories. */
DroverLazyStore *
drover_lazy_store_new (DroverPluginLoader *loader, const DroverStoreOptions *options, const char *const *paths,
                       GError **error)
{
  g_autoptr (DroverLazyStore) self = g_object_new (DROVER_TYPE_LAZY_STORE, NULL);

  self->loader = g_object_ref (loader);
  self->plugin_name = g_ascii_strdown (options->plugin_name, -1);
  self->max_size = options->max_size;
  self->scope = drover_store_scope_new (paths);
  return drover_state_directory_init (&self->directory, options->directory, paths, error) ? g_steal_pointer (&self)
                                                                                          : NULL;
}

static gboolean
has_store_file (DroverLazyStore *self, const char *directory)
{
  g_autofree char *path = g_strconcat (directory, "/store.", self->plugin_name, NULL);
  GStatBuf status;

  return g_stat (path, &status) == 0;
}

static DroverStore *
open_backend (DroverLazyStore *self, const char *directory, GError **error)
{
  g_autoptr (GObject) backend =
      drover_plugin_loader_create (self->loader, DROVER_PLUGIN_KIND_STORE, self->plugin_name, DROVER_TYPE_STORE, error);

  if (backend == NULL || !drover_store_open (DROVER_STORE (backend), directory, self->scope, self->max_size, error))
    return NULL;

  return DROVER_STORE (g_steal_pointer (&backend));
}

/* Sets @backend to a reference to the open plugin, or to NULL if there is no store and @create is FALSE. */
static gboolean
dup_backend (DroverStore *store, gboolean create, DroverStore **backend, GError **error)
{
  DroverLazyStore *self = DROVER_LAZY_STORE (store);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->open_lock);

  g_mutex_lock (&self->lock);
  g_set_object (backend, self->backend);
  g_mutex_unlock (&self->lock);
  if (*backend != NULL || (!create && !drover_lazy_store_exists (self)))
    return TRUE;

  if (drover_state_directory_create (&self->directory, error))
    *backend = open_backend (self, self->directory.path, error);

  g_mutex_lock (&self->lock);
  g_set_object (&self->backend, *backend);
  g_mutex_unlock (&self->lock);
  return *backend != NULL;
}

static void
warn_of_unrestorable (const char *directory, guint64 count, const char *reason)
{
  if (count > 0)
    drover_log_internal (DROVER_LOG_LEVEL_WARN,
                         "%" G_GUINT64_FORMAT
                         " stored message%s will not be restored, because %s; see drover store list %s",
                         count, count == 1 ? "" : "s", reason, directory);
}

/* Counts the messages in another state directory. The counts are 0 if it has no usable store. */
static DroverStoreCounts
count_other_store (DroverLazyStore *self, const char *directory)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverStore) store = has_store_file (self, directory) ? open_backend (self, directory, &error) : NULL;
  DroverStoreCounts counts;

  if (store != NULL && drover_store_count (store, &counts, &error))
    return counts;

  if (error != NULL)
    drover_log_internal (DROVER_LOG_LEVEL_WARN, "Cannot count stored messages: %s", error->message);
  return (DroverStoreCounts){};
}

static void
warn_of_shadowed_stores (DroverLazyStore *self)
{
  g_auto (GStrv) directories = drover_state_directory_list_shadowed (&self->directory);

  for (char **directory = directories; *directory != NULL; directory++)
    {
      DroverStoreCounts counts = count_other_store (self, *directory);

      warn_of_unrestorable (*directory, counts.restorable + counts.kept,
                            "some of the route files had another state directory when they ran separately");
    }
}

static void
warn_of_orphaned_stores (DroverLazyStore *self)
{
  g_autoptr (GHashTable) orphaned = drover_state_directory_list_orphaned (&self->directory);
  GHashTableIter iterator;
  gpointer directory, former_path;

  g_hash_table_iter_init (&iterator, orphaned);
  while (g_hash_table_iter_next (&iterator, &directory, &former_path))
    {
      DroverStoreCounts counts = count_other_store (self, directory);
      g_autofree char *reason = g_strdup_printf (
          "the route file %s has been moved or deleted, and had another state directory", (char *) former_path);

      warn_of_unrestorable (directory, counts.restorable + counts.kept + counts.out_of_scope, reason);
    }
}

/* Called at each start. Fails if a store exists and cannot be used. Warns of messages that this application will not
 * restore, and of a directory in which no store can be created. */
gboolean
drover_lazy_store_check (DroverLazyStore *self, GError **error)
{
  g_autoptr (GError) warning = NULL;
  DroverStoreCounts counts = {};

  if (drover_lazy_store_exists (self))
    {
      if (!drover_state_directory_check_writable (&self->directory, error)
          || !drover_store_count (DROVER_STORE (self), &counts, error))
        return FALSE;
    }
  else if (!drover_state_directory_check_writable (&self->directory, &warning))
    drover_log_internal (DROVER_LOG_LEVEL_WARN, "No message can be stored: %s", warning->message);

  warn_of_unrestorable (self->directory.path, counts.out_of_scope, "other route files stored them");
  warn_of_shadowed_stores (self);
  warn_of_orphaned_stores (self);
  return TRUE;
}

/* Ends the store's claims, once the calls in progress have returned; it does not wait for them. A later call opens
 * the store again. */
void
drover_lazy_store_close (DroverLazyStore *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_clear_object (&self->backend);
}

/**
 * drover_lazy_store_get_directory:
 * @self: a store
 *
 * Returns: (type filename): the absolute path of its state directory, which may not exist yet
 *
 * Since: 0.2
 */
const char *
drover_lazy_store_get_directory (DroverLazyStore *self)
{
  g_return_val_if_fail (DROVER_IS_LAZY_STORE (self), NULL);

  return self->directory.path;
}

/**
 * drover_lazy_store_get_scope:
 * @self: a store
 *
 * Returns: (transfer none): its scope
 *
 * Since: 0.2
 */
DroverStoreScope *
drover_lazy_store_get_scope (DroverLazyStore *self)
{
  g_return_val_if_fail (DROVER_IS_LAZY_STORE (self), NULL);

  return self->scope;
}

/**
 * drover_lazy_store_exists:
 * @self: a store
 *
 * Returns: whether any process has created it
 *
 * Since: 0.2
 */
gboolean
drover_lazy_store_exists (DroverLazyStore *self)
{
  g_return_val_if_fail (DROVER_IS_LAZY_STORE (self), FALSE);

  return has_store_file (self, self->directory.path);
}

static gboolean
drover_lazy_store_open (DroverStore *store, const char *directory, DroverStoreScope *scope, guint64 max_size,
                        GError **error)
{
  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, "the store of a context is already open");
  return FALSE;
}

static gboolean
drover_lazy_store_replace (DroverStore *store, const gint64 *ids, gsize n_ids, DroverStoredMessage **messages,
                           gsize n_messages, GError **error)
{
  g_autoptr (DroverStore) backend = NULL;

  if (!dup_backend (store, n_messages > 0, &backend, error)
      || (backend != NULL && !drover_store_replace (backend, ids, n_ids, messages, n_messages, error)))
    return FALSE;

  for (gsize i = 0; i < n_messages; i++)
    if (drover_stored_message_get_omissions (messages[i]) != NULL)
      drover_log_internal (DROVER_LOG_LEVEL_ERROR, "Stored message %" G_GINT64_FORMAT " is incomplete, and is kept: %s",
                           drover_stored_message_get_id (messages[i]),
                           drover_stored_message_get_omissions (messages[i]));

  return TRUE;
}

static GPtrArray *
drover_lazy_store_claim (DroverStore *store, gint64 after_id, guint max_count, gsize max_bytes, GError **error)
{
  g_autoptr (DroverStore) backend = NULL;

  if (!dup_backend (store, FALSE, &backend, error))
    return NULL;

  return backend != NULL ? drover_store_claim (backend, after_id, max_count, max_bytes, error) : g_ptr_array_new ();
}

static gboolean
drover_lazy_store_release (DroverStore *store, const gint64 *ids, gsize n_ids, DroverStoredState state,
                           const char *cause, GError **error)
{
  g_autoptr (DroverStore) backend = NULL;

  return dup_backend (store, FALSE, &backend, error)
         && (backend == NULL || drover_store_release (backend, ids, n_ids, state, cause, error));
}

static GPtrArray *
drover_lazy_store_list (DroverStore *store, gint64 after_id, guint max_count, GError **error)
{
  g_autoptr (DroverStore) backend = NULL;

  if (!dup_backend (store, FALSE, &backend, error))
    return NULL;

  return backend != NULL ? drover_store_list (backend, after_id, max_count, error) : g_ptr_array_new ();
}

static DroverStoredMessage *
drover_lazy_store_read (DroverStore *store, gint64 id, GError **error)
{
  g_autoptr (DroverStore) backend = NULL;

  if (dup_backend (store, FALSE, &backend, error) && backend == NULL)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "the state directory %s has no message %" G_GINT64_FORMAT,
                 DROVER_LAZY_STORE (store)->directory.path, id);

  return backend != NULL ? drover_store_read (backend, id, error) : NULL;
}

static gboolean
drover_lazy_store_count (DroverStore *store, DroverStoreCounts *counts, GError **error)
{
  g_autoptr (DroverStore) backend = NULL;

  return dup_backend (store, FALSE, &backend, error)
         && (backend == NULL || drover_store_count (backend, counts, error));
}

static gboolean
drover_lazy_store_update_value (DroverStore *store, const char *key, const char *value, gboolean overwrite,
                                char **result, GError **error)
{
  g_autoptr (DroverStore) backend = NULL;

  return dup_backend (store, value != NULL, &backend, error)
         && (backend == NULL
             || DROVER_STORE_GET_IFACE (backend)->update_value (backend, key, value, overwrite, result, error));
}

static void
drover_lazy_store_iface_init (DroverStoreInterface *iface)
{
  iface->open = drover_lazy_store_open;
  iface->replace = drover_lazy_store_replace;
  iface->claim = drover_lazy_store_claim;
  iface->release = drover_lazy_store_release;
  iface->list = drover_lazy_store_list;
  iface->read = drover_lazy_store_read;
  iface->count = drover_lazy_store_count;
  iface->update_value = drover_lazy_store_update_value;
}

static void
drover_lazy_store_finalize (GObject *object)
{
  DroverLazyStore *self = DROVER_LAZY_STORE (object);

  g_clear_object (&self->backend);
  g_clear_object (&self->loader);
  g_clear_pointer (&self->scope, drover_store_scope_unref);
  drover_state_directory_clear (&self->directory);
  g_free (self->plugin_name);
  g_mutex_clear (&self->open_lock);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_lazy_store_parent_class)->finalize (object);
}

static void
drover_lazy_store_class_init (DroverLazyStoreClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_lazy_store_finalize;
}

static void
drover_lazy_store_init (DroverLazyStore *self)
{
  g_mutex_init (&self->open_lock);
  g_mutex_init (&self->lock);
}
