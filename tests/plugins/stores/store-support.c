/* Opens stores in the test's own directory, and checks values. */

#include "store-support.h"

#include <ftw.h>
#include <stdio.h>

static char *root_directory;

static int
remove_entry (const char *path, const struct stat *status, int type, struct FTW *position)
{
  return remove (path);
}

/* Calls g_test_run () with a temporary directory. G_TEST_OPTION_ISOLATE_DIRS would leak memory in each test. */
int
run_store_tests (void)
{
  g_autofree char *directory = root_directory = g_dir_make_tmp ("drover-store-XXXXXX", NULL);

  g_assert_nonnull (directory);

  int status = g_test_run ();

  g_assert_no_errno (nftw (directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
  return status;
}

/* Returns the path of @name in the state directory of the current test, and creates that directory. */
char *
get_test_path (const char *name)
{
  g_autofree char *directory = g_build_filename (root_directory, g_test_get_path (), NULL);

  g_assert_no_errno (g_mkdir_with_parents (directory, 0700));
  return g_build_filename (directory, name, NULL);
}

DroverStore *
try_open_store (const char *const *paths, guint64 max_size, GError **error)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  g_autoptr (DroverStoreScope) scope = drover_store_scope_new (paths);
  g_autofree char *directory = get_test_path (NULL);
  g_autoptr (GObject) store =
      drover_plugin_loader_create (loader, DROVER_PLUGIN_KIND_STORE, "sqlite", DROVER_TYPE_STORE, error);

  if (store == NULL || !drover_store_open (DROVER_STORE (store), directory, scope, max_size, error))
    return NULL;

  return DROVER_STORE (g_steal_pointer (&store));
}

DroverStore *
open_store (void)
{
  g_autoptr (GError) error = NULL;
  DroverStore *store = try_open_store (NULL, G_MAXUINT64, &error);

  g_assert_no_error (error);
  return store;
}

DroverExchange *
decode_message (DroverStoredMessage *message)
{
  g_autoptr (GError) error = NULL;
  DroverExchange *exchange = drover_stored_message_to_exchange (message, &error);

  g_assert_no_error (error);
  return exchange;
}

void
assert_value (DroverValue *value, DroverValueType type, const char *text)
{
  g_assert_nonnull (value);
  g_assert_cmpint (drover_value_get_value_type (value), ==, type);
  g_assert_cmpstr (drover_value_get_text (value), ==, text);
}
