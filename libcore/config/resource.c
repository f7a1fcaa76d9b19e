/* Resolves and reads the files that a configuration refers to: route files, option files and `resource:` values. */

#include "resource-private.h"

#include <drover/base/drover-error.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_FILE_BYTES = 64 << 20;
constexpr gsize READ_CHUNK_BYTES = 16384;

/* Emulates Java's class path: looks for @name in the directory of @location's file, and then in the nearest enclosing
 * directory named "resources". */
static char *
find_on_class_path (DroverNode *location, const char *name)
{
  g_autofree char *directory = g_path_get_dirname (location->origin);
  g_autofree char *absolute = g_canonicalize_filename (directory, NULL);
  g_autofree char *sibling_path = g_build_filename (directory, name, NULL);
  g_autofree char *with_slash = g_strconcat (absolute, "/", NULL);
  char *resources = g_strrstr (with_slash, "/resources/");

  if (resources == NULL || g_file_test (sibling_path, G_FILE_TEST_EXISTS))
    return g_steal_pointer (&sibling_path);

  resources[strlen ("/resources")] = '\0';
  return g_build_filename (with_slash, name, NULL);
}

/* Returns the path for @resource, which is file:PATH, classpath:PATH or PATH, and appears at @location. */
char *
drover_resource_resolve_path (DroverNode *location, const char *resource)
{
  if (g_str_has_prefix (resource, "file:"))
    return g_strdup (resource + strlen ("file:"));

  return find_on_class_path (location,
                             resource + (g_str_has_prefix (resource, "classpath:") ? strlen ("classpath:") : 0));
}

/* Reads the file at @path, which may be a pipe or an endless device. The caller must add @path to @error. */
GBytes *
drover_resource_read (const char *path, GError **error)
{
  g_autoptr (GByteArray) content = g_byte_array_new ();
  FILE *file = fopen (path, "rbe");
  int saved_errno = file == NULL ? errno : 0;
  guint8 chunk[READ_CHUNK_BYTES];

  if (file != NULL)
    {
      while (!ferror (file) && !feof (file) && content->len <= MAX_FILE_BYTES)
        {
          gsize length = fread (chunk, 1, sizeof chunk, file);

          saved_errno = ferror (file) ? errno : 0;
          g_byte_array_append (content, chunk, length);
        }
      fclose (file);
    }

  if (saved_errno != 0)
    g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, g_strerror (saved_errno));
  else if (content->len > MAX_FILE_BYTES)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                 "file is too large: a route, option or resource file may have at most %d MiB", MAX_FILE_BYTES >> 20);
  else
    return g_byte_array_free_to_bytes (g_steal_pointer (&content));

  return NULL;
}
