/* Tests the plugin loader with the variants of sample.c. */

#include "test-support.h"

#include <glib/gstdio.h>

static char *
get_load_error (const char *path, const char *name, DroverError code)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  g_autoptr (GError) error = NULL;

  drover_plugin_loader_set_path (loader, path);
  g_assert_null (drover_plugin_loader_load (loader, DROVER_PLUGIN_KIND_POOL, name, &error));
  g_assert_error (error, DROVER_ERROR, (int) code);
  return g_strdup (error->message);
}

static void
test_loads_once (void)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  g_autoptr (GError) error = NULL;

  drover_plugin_loader_set_path (loader, SAMPLE_DIRECTORY "::" SAMPLE_DIRECTORY "/.");
  DroverPlugin *plugin = drover_plugin_loader_load (loader, DROVER_PLUGIN_KIND_POOL, "good", &error);

  g_assert_no_error (error);
  g_assert_cmpstr (drover_plugin_get_summary (plugin), ==, "A sample");
  g_assert_true (drover_plugin_loader_load (loader, DROVER_PLUGIN_KIND_POOL, "Good", NULL) == plugin);
  g_assert_null (drover_plugin_loader_create (loader, DROVER_PLUGIN_KIND_POOL, "good", G_TYPE_FILE, &error));
  assert_contains (error->message, "its type is not an instantiable GFile");
}

static void
test_other_names (void)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  g_autofree char *directory = g_dir_make_tmp (NULL, NULL);
  g_autofree char *second = g_build_filename (directory, "drover-pool-second.so", NULL);
  g_autofree char *third = g_build_filename (directory, "drover-pool-third.so", NULL);

  g_assert_no_errno (symlink (SAMPLE_DIRECTORY "/drover-pool-good.so", second));
  g_assert_no_errno (symlink (SAMPLE_DIRECTORY "/drover-pool-good.so", third));
  drover_plugin_loader_set_path (loader, directory);

  DroverPlugin *plugin = drover_plugin_loader_load (loader, DROVER_PLUGIN_KIND_POOL, "second", NULL);
  g_autofree char *message = get_load_error (directory, "third", DROVER_ERROR_PLUGIN);

  g_assert_cmpstr (drover_plugin_get_summary (plugin), ==, "Another");
  g_assert_true (drover_plugin_get_provided_type (plugin) == G_TYPE_MENU);
  assert_contains (message, "does not match its file name");
  g_unlink (second);
  g_unlink (third);
  g_rmdir (directory);
}

static void
test_broken_plugins (void)
{
  static const char *const cases[][2] = {
    { "undefined", "no descriptor" },
    { "newer", "a newer Drover (ABI 1000" },
    { "unresolved", "undefined symbol: sample_absent_get_type" },
    { "failing", "initialization failed: no such device" },
    { "misnamed", "kind or name (\"other\") in its descriptor" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *message = get_load_error (SAMPLE_DIRECTORY, cases[i][0], DROVER_ERROR_PLUGIN);
      g_autofree char *file = g_strdup_printf (SAMPLE_DIRECTORY "/drover-pool-%s.so", cases[i][0]);

      assert_contains (message, file);
      assert_contains (message, cases[i][1]);
      assert_contains (message, "good");
    }
}

static void
test_invalid_and_duplicate_files (void)
{
  g_autofree char *directory = g_dir_make_tmp (NULL, NULL);
  g_autofree char *file = g_build_filename (directory, "drover-pool-good.so", NULL);
  g_autofree char *search_path = g_strconcat (directory, ":" SAMPLE_DIRECTORY, NULL);

  g_assert_true (g_file_set_contents (file, "not a library", -1, NULL));

  g_autofree char *invalid_file_message = get_load_error (directory, "good", DROVER_ERROR_PLUGIN);
  g_autofree char *duplicate_message = get_load_error (search_path, "good", DROVER_ERROR_PLUGIN);

  assert_contains (invalid_file_message, "too short");
  assert_contains (duplicate_message, "is a duplicate");
  g_remove (file);
  g_remove (directory);
}

static void
test_not_found (void)
{
  g_autofree char *typo_message = get_load_error (SAMPLE_DIRECTORY, "godo", DROVER_ERROR_NOT_FOUND);
  g_autofree char *slash_message =
      get_load_error (SAMPLE_DIRECTORY, "good.so.p/../drover-pool-good", DROVER_ERROR_NOT_FOUND);

  assert_contains (typo_message, "did you mean \"good\"?");

  g_assert_cmpint (g_chdir (SAMPLE_DIRECTORY), ==, 0);
  g_autofree char *empty_path_message = get_load_error (":", "good", DROVER_ERROR_NOT_FOUND);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/plugin/loads-once", test_loads_once);
  g_test_add_func ("/plugin/load-error-names-file-cause-and-alternatives", test_broken_plugins);
  g_test_add_func ("/plugin/one-file-provides-several-names", test_other_names);
  g_test_add_func ("/plugin/invalid-and-duplicate-files", test_invalid_and_duplicate_files);
  g_test_add_func ("/plugin/not-found-for-typo-slash-or-empty-path", test_not_found);
  return g_test_run ();
}
