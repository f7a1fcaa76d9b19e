/* Expands the paths of a load into files, and computes the signatures that show whether a file has changed. */

#include "source-set-private.h"

#include <stdint.h>
#include <sys/stat.h>

static const char *const option_file_names[] = { "application.yaml", "application.yml", "application.properties" };

typedef struct
{
  GPtrArray *implicit_paths; /* the option files next to the route files; they are read first */
  GPtrArray *explicit_paths; /* the given files, and the route files of the given directories */
  GHashTable *seen;          /* the canonical form of each path in either array */
} FileList;

DroverSourceSet *
drover_source_set_new (DroverSettings *settings, const char *const *paths, gboolean is_application)
{
  DroverSourceSet *self = g_new (DroverSourceSet, 1);

  *self = (DroverSourceSet){ g_strdupv ((char **) paths), is_application };
  for (guint i = 0; i < drover_settings_get_length (settings); i++)
    self->prior_setting_count += !drover_settings_get (settings, i)->is_from_file;
  return self;
}

void
drover_source_set_free (DroverSourceSet *self)
{
  g_strfreev (self->paths);
  g_free (self);
}

/* Takes @path, and adds it to @list unless @files has it already. */
static void
add_unique_path (FileList *files, GPtrArray *list, char *path)
{
  if (g_hash_table_add (files->seen, g_canonicalize_filename (path, NULL)))
    g_ptr_array_add (list, path);
  else
    g_free (path);
}

static void
add_option_files (FileList *files, const char *directory)
{
  for (gsize i = 0; i < G_N_ELEMENTS (option_file_names); i++)
    {
      g_autofree char *path = g_str_equal (directory, ".") ? g_strdup (option_file_names[i])
                                                           : g_build_filename (directory, option_file_names[i], NULL);

      if (g_file_test (path, G_FILE_TEST_EXISTS))
        add_unique_path (files, files->implicit_paths, g_steal_pointer (&path));
    }
}

static gboolean
is_route_file (const char *name)
{
  g_autofree char *lower_case_name = g_ascii_strdown (name, -1);

  return *name != '.' && !g_str_has_prefix (name, "application-") && !g_str_equal (name, "pom.xml")
         && (g_str_has_suffix (lower_case_name, ".yaml") || g_str_has_suffix (lower_case_name, ".yml")
             || g_str_has_suffix (lower_case_name, ".xml"));
}

static void
add_directory (FileList *files, const char *directory, GError **errors)
{
  GError *error = NULL;
  g_autoptr (GDir) entries = g_dir_open (directory, 0, &error);
  g_autoptr (GList) paths = NULL;
  const char *name;

  if (entries == NULL)
    {
      g_autoptr (DroverNode) location = drover_node_new_place (directory);

      drover_node_add_error (location, errors, error);
      return;
    }

  while ((name = g_dir_read_name (entries)) != NULL)
    if (is_route_file (name))
      paths = g_list_prepend (paths, g_build_filename (directory, name, NULL));

  add_option_files (files, directory);
  paths = g_list_sort (paths, (GCompareFunc) strcmp);
  for (GList *link = paths; link != NULL; link = link->next)
    add_unique_path (files, files->explicit_paths, link->data);
}

/* Returns the files that currently exist for the set, in the order in which they are read. */
char **
drover_source_set_list_files (DroverSourceSet *self, GError **errors)
{
  if (!self->is_application)
    return g_strdupv (self->paths);

  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  FileList files = { g_ptr_array_new (), g_ptr_array_new (), seen };

  for (char **path = self->paths; *path != NULL; path++)
    {
      g_autofree char *parent = g_path_get_dirname (*path);

      if (g_file_test (*path, G_FILE_TEST_IS_DIR))
        {
          add_directory (&files, *path, errors);
          continue;
        }

      if (!g_str_has_suffix (*path, ".properties"))
        add_option_files (&files, parent);
      add_unique_path (&files, files.explicit_paths, g_strdup (*path));
    }

  g_ptr_array_extend_and_steal (files.implicit_paths, files.explicit_paths);
  g_ptr_array_add (files.implicit_paths, NULL);
  return (char **) g_ptr_array_free (files.implicit_paths, FALSE);
}

/* Returns a string that changes whenever the file does, following symbolic links; or "" if there is no such file. */
char *
drover_compute_file_signature (const char *path)
{
  struct stat status;

  if (stat (path, &status) != 0)
    return g_strdup ("");

  return g_strdup_printf ("%ju %ju %jd %jd.%ld", (uintmax_t) status.st_dev, (uintmax_t) status.st_ino,
                          (intmax_t) status.st_size, (intmax_t) status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

/* Returns an empty table that maps paths to signatures, and owns both. */
GHashTable *
drover_file_signatures_new (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
}
