/* Decides which stored messages belong to a set of route files. */

#include <drover/store/drover-store-scope.h>
#include <stdlib.h>
#include <string.h>

/* Immutable. */
struct _DroverStoreScope
{
  char *application;
  GHashTable *resolved_paths; /* the paths, with symbolic links resolved */
};

/**
 * DroverStoreScope:
 *
 * The part of a store that an application uses, since different route files may share a state directory. An application
 * is identified by the absolute paths of its route files and of the directories that it was given.
 *
 * A scope is immutable and thread-safe.
 *
 * Since: 0.2
 */
G_DEFINE_BOXED_TYPE (DroverStoreScope, drover_store_scope, drover_store_scope_ref, drover_store_scope_unref)

static void
clear_scope (gpointer data)
{
  DroverStoreScope *self = data;

  g_free (self->application);
  g_hash_table_unref (self->resolved_paths);
}

static int
compare_paths (gconstpointer left, gconstpointer right)
{
  return strcmp (*(char *const *) left, *(char *const *) right);
}

/**
 * drover_store_scope_new:
 * @paths: (array zero-terminated=1) (element-type filename) (nullable): route files and their directories
 *
 * Returns: (transfer full): the scope
 *
 * Since: 0.2
 */
DroverStoreScope *
drover_store_scope_new (const char *const *paths)
{
  DroverStoreScope *self = g_atomic_rc_box_new (DroverStoreScope);
  g_autoptr (GPtrArray) entries = g_ptr_array_new_with_free_func (g_free);

  self->resolved_paths = g_hash_table_new_full (g_str_hash, g_str_equal, free, NULL);
  for (; paths != NULL && *paths != NULL; paths++)
    {
      g_autofree char *absolute = g_canonicalize_filename (*paths, NULL);
      char *resolved = realpath (*paths, NULL);

      g_ptr_array_add (entries, g_uri_escape_string (absolute, "/", TRUE));
      if (resolved != NULL)
        g_hash_table_add (self->resolved_paths, resolved);
    }

  g_ptr_array_sort (entries, compare_paths);
  g_ptr_array_add (entries, NULL);
  self->application = g_strjoinv (" ", (char **) entries->pdata);
  return self;
}

/**
 * drover_store_scope_ref:
 * @self: a scope
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.2
 */
DroverStoreScope *
drover_store_scope_ref (DroverStoreScope *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return g_atomic_rc_box_acquire (self);
}

/**
 * drover_store_scope_unref:
 * @self: (transfer full): a scope
 *
 * Since: 0.2
 */
void
drover_store_scope_unref (DroverStoreScope *self)
{
  g_return_if_fail (self != NULL);

  g_atomic_rc_box_release_full (self, clear_scope);
}

/**
 * drover_store_scope_get_application:
 * @self: a scope
 *
 * Returns: the text that a store records with what it adds: the paths, percent-encoded and separated by spaces
 *
 * Since: 0.2
 */
const char *
drover_store_scope_get_application (DroverStoreScope *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->application;
}

/**
 * drover_store_scope_includes:
 * @self: a scope
 * @application: a result of drover_store_scope_get_application(), possibly from an earlier run
 *
 * @self includes @application if they have a path in common, and @self has every file of @application that still
 * exists. Adding or deleting a route file therefore keeps the messages in scope. Symbolic links are resolved now, so a
 * link may have been changed to a new release of the files.
 *
 * Returns: whether the messages of @application belong to @self
 *
 * Since: 0.2
 */
gboolean
drover_store_scope_includes (DroverStoreScope *self, const char *application)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (application != NULL, FALSE);

  if (g_str_equal (application, self->application))
    return TRUE;

  g_auto (GStrv) entries = g_strsplit (application, " ", -1);
  gboolean has_common_path = FALSE;

  for (char **entry = entries; *entry != NULL; entry++)
    {
      g_autofree char *path = g_uri_unescape_string (*entry, NULL);
      g_autofree char *resolved = path != NULL ? realpath (path, NULL) : NULL;

      if (resolved != NULL && g_hash_table_contains (self->resolved_paths, resolved))
        has_common_path = TRUE;
      else if (resolved != NULL && !g_file_test (resolved, G_FILE_TEST_IS_DIR))
        return FALSE;
    }

  return has_common_path;
}
