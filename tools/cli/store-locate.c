/* Finds the stores that the operands of drover store refer to. It creates no file. */

#include "store.h"

#include <string.h>

/* @paths and @directory may be NULL. */
static DroverLazyStore *
create_store (const char *const *paths, const char *const *options, const char *directory, GError **error)
{
  g_autoptr (DroverContext) context = drover_context_new ();

  if (!(paths != NULL ? drover_context_load_application : drover_context_load) (context, paths, options, error)
      || (directory != NULL && !drover_context_set_option (context, "drover.main.state-directory", directory, error)))
    return NULL;

  return drover_context_create_store (context, error);
}

/* Adds the store in @directory, if there is one. */
static gboolean
add_existing_store (GPtrArray *stores, const char *directory, const char *const *options, GError **error)
{
  g_autoptr (DroverLazyStore) store = create_store (NULL, options, directory, error);

  if (store != NULL && drover_lazy_store_exists (store))
    g_ptr_array_add (stores, g_object_ref (store));
  return store != NULL;
}

static int
compare_directories (gconstpointer left, gconstpointer right)
{
  return strcmp (drover_lazy_store_get_directory (*(DroverLazyStore *const *) left),
                 drover_lazy_store_get_directory (*(DroverLazyStore *const *) right));
}

static gboolean
add_default_stores (GPtrArray *stores, const char *const *options, GError **error)
{
  g_autofree char *root = g_build_filename (g_get_user_state_dir (), "drover", NULL);
  g_autoptr (GError) open_error = NULL;
  g_autoptr (GDir) entries = g_dir_open (root, 0, &open_error);
  const char *name;

  if (entries == NULL && !g_error_matches (open_error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
    {
      g_propagate_error (error, g_steal_pointer (&open_error));
      return FALSE;
    }

  while (entries != NULL && (name = g_dir_read_name (entries)) != NULL)
    {
      g_autofree char *directory = g_build_filename (root, name, NULL);

      if (!g_file_test (directory, G_FILE_TEST_IS_SYMLINK) && !add_existing_store (stores, directory, options, error))
        return FALSE;
    }

  g_ptr_array_sort (stores, compare_directories);
  return TRUE;
}

/* @paths are route files and their directories, or one state directory. If there are none, and neither @options nor the
 * environment names a state directory, returns all of the user's default stores. */
GPtrArray *
locate_stores (const char *const *paths, const char *const *options, GError **error)
{
  g_autoptr (GPtrArray) stores = g_ptr_array_new_with_free_func (g_object_unref);

  if (paths[0] != NULL && paths[1] == NULL && !add_existing_store (stores, paths[0], options, error))
    return NULL;

  if (stores->len == 0)
    {
      DroverLazyStore *store =
          paths[0] != NULL ? create_store (paths, options, NULL, error) : create_store (NULL, options, NULL, NULL);

      if (store != NULL)
        g_ptr_array_add (stores, store);
      else if (paths[0] != NULL || !add_default_stores (stores, options, error))
        return NULL;
    }

  return g_steal_pointer (&stores);
}
