/* Chooses and creates the state directory.
 *
 * The default is named after the directory that contains the route files, so it does not change when a file is added or
 * renamed. Route files may be in several directories, and symbolic links give a directory several names, so there are
 * several candidates. The first that exists is used, and the missing ones become symbolic links to it.
 *
 * A default directory lists its route paths in a text file, so that a start can detect that they have moved without
 * opening any store. */

#include "state-directory-private.h"

#include <drover/base/drover-error.h>
#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROUTE_PATHS_FILE "route-paths"

static char *
dup_default_root (void)
{
  g_autofree char *relative_path = g_build_filename (g_get_user_state_dir (), "drover", NULL);

  return g_canonicalize_filename (relative_path, NULL);
}

static void
add_candidate (GPtrArray *candidates, const char *route_directory)
{
  g_autofree char *basename = g_path_get_basename (route_directory);
  g_autofree char *digest = g_compute_checksum_for_string (G_CHECKSUM_SHA256, route_directory, -1);
  g_autofree char *name =
      g_strdup_printf ("%.32s-%.16s", g_strcanon (basename, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_'), digest);
  g_autofree char *root = dup_default_root ();
  g_autofree char *path = g_build_filename (root, name, NULL);

  if (!g_ptr_array_find_with_equal_func (candidates, path, g_str_equal, NULL))
    g_ptr_array_add (candidates, g_steal_pointer (&path));
}

static GPtrArray *
list_candidates (const char *const *paths)
{
  GPtrArray *candidates = g_ptr_array_new_null_terminated (1, g_free, TRUE);

  for (; *paths != NULL; paths++)
    {
      gboolean is_directory = g_file_test (*paths, G_FILE_TEST_IS_DIR);
      g_autofree char *directory = is_directory ? g_strdup (*paths) : g_path_get_dirname (*paths);
      g_autofree char *absolute_directory = g_canonicalize_filename (directory, NULL);
      g_autofree char *resolved_directory = realpath (directory, NULL);
      g_autofree char *resolved_file = is_directory ? NULL : realpath (*paths, NULL);
      g_autofree char *target_directory = resolved_file != NULL ? g_path_get_dirname (resolved_file) : NULL;
      const char *names[] = { resolved_directory, absolute_directory, target_directory };

      for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
        if (names[i] != NULL)
          add_candidate (candidates, names[i]);
    }

  return candidates;
}

/* @configured_path is the option main.state-directory, or NULL. @paths are the route files and their directories. */
gboolean
drover_state_directory_init (DroverStateDirectory *self, const char *configured_path, const char *const *paths,
                             GError **error)
{
  /* systemd separates a unit's directories with colons. */
  const char *variable = secure_getenv ("STATE_DIRECTORY");
  g_autofree char *service_path = variable != NULL ? g_strndup (variable, strcspn (variable, ":")) : NULL;
  const char *path = configured_path != NULL && *configured_path != '\0' ? configured_path : service_path;

  if (path != NULL && *path != '\0')
    {
      *self = (DroverStateDirectory){ g_canonicalize_filename (path, NULL), g_new0 (char *, 1) };
      return TRUE;
    }

  if (*paths == NULL)
    {
      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                           "the store has no default directory, because no route file is loaded; set "
                           "drover.main.state-directory");
      return FALSE;
    }

  GPtrArray *candidates = list_candidates (paths);
  guint index = 0;

  while (index < candidates->len && !g_file_test (candidates->pdata[index], G_FILE_TEST_EXISTS))
    index++;

  self->path = g_ptr_array_steal_index (candidates, index < candidates->len ? index : 0);
  self->aliases = (char **) g_ptr_array_free (candidates, FALSE);
  self->route_paths = g_new0 (char *, g_strv_length ((char **) paths) + 1);
  for (gsize i = 0; paths[i] != NULL; i++)
    self->route_paths[i] = g_canonicalize_filename (paths[i], NULL);
  return TRUE;
}

void
drover_state_directory_clear (DroverStateDirectory *self)
{
  g_clear_pointer (&self->path, g_free);
  g_clear_pointer (&self->aliases, g_strfreev);
  g_clear_pointer (&self->route_paths, g_strfreev);
}

static gboolean
fail_unwritable (const DroverStateDirectory *self, int code, GError **error)
{
  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (code),
               "the state directory %s is not writable: %s (drover.main.state-directory)", self->path,
               g_strerror (code));
  return FALSE;
}

/* Checks the directory or, if it is missing, its nearest existing ancestor. Creates nothing. */
gboolean
drover_state_directory_check_writable (const DroverStateDirectory *self, GError **error)
{
  /* The trailing slash makes the check fail for a file that is not a directory. */
  g_autofree char *path = g_strconcat (self->path, "/", NULL);

  while (faccessat (AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) != 0)
    {
      if (errno != ENOENT || path[1] == '\0')
        return fail_unwritable (self, errno, error);

      *strrchr (path, '/') = '\0';
      strrchr (path, '/')[1] = '\0';
    }

  return TRUE;
}

/* Returns the lines of the ROUTE_PATHS_FILE of @directory, each a percent-encoded path or empty. */
static char **
read_route_paths (const char *directory)
{
  g_autofree char *path = g_build_filename (directory, ROUTE_PATHS_FILE, NULL);
  g_autofree char *text = NULL;

  return g_strsplit (g_file_get_contents (path, &text, NULL, NULL) ? text : "", "\n", -1);
}

/* The file only enables a warning, so a failure must not keep messages from being stored. */
static void
record_route_paths (const DroverStateDirectory *self)
{
  g_auto (GStrv) lines = read_route_paths (self->path);
  g_autoptr (GString) additions = g_string_new (NULL);

  for (char **route_path = self->route_paths; *route_path != NULL; route_path++)
    {
      g_autofree char *line = g_uri_escape_string (*route_path, "/", TRUE);

      if (!g_file_test (*route_path, G_FILE_TEST_IS_DIR) && !g_strv_contains ((const char *const *) lines, line))
        g_string_append_printf (additions, "%s\n", line);
    }

  if (additions->len == 0)
    return;

  g_autofree char *path = g_build_filename (self->path, ROUTE_PATHS_FILE, NULL);
  int descriptor = open (path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

  if (descriptor < 0 || write (descriptor, additions->str, additions->len) < 0)
    g_debug ("cannot write %s: %s", path, g_strerror (errno));
  if (descriptor >= 0)
    close (descriptor);
}

gboolean
drover_state_directory_create (const DroverStateDirectory *self, GError **error)
{
  g_autofree char *name = g_path_get_basename (self->path);

  if (g_mkdir_with_parents (self->path, 0700) != 0)
    return fail_unwritable (self, errno, error);

  /* A missing alias does not affect this run, so it must not keep messages from being stored. */
  for (char **alias = self->aliases; *alias != NULL; alias++)
    if (symlink (name, *alias) != 0 && errno != EEXIST)
      g_debug ("cannot create the link %s: %s", *alias, g_strerror (errno));

  if (self->route_paths != NULL)
    record_route_paths (self);
  return TRUE;
}

/* Returns the aliases that are directories of their own, because some of the route files once ran separately. */
char **
drover_state_directory_list_shadowed (const DroverStateDirectory *self)
{
  g_autoptr (GStrvBuilder) shadowed = g_strv_builder_new ();
  g_autofree char *own_path = *self->aliases != NULL ? realpath (self->path, NULL) : NULL;

  for (char **alias = self->aliases; own_path != NULL && *alias != NULL; alias++)
    {
      g_autofree char *path = realpath (*alias, NULL);

      if (path != NULL && !g_str_equal (path, own_path))
        g_strv_builder_add (shadowed, path);
    }

  return g_strv_builder_end (shadowed);
}

static gboolean
has_route_file_named_like (const DroverStateDirectory *self, const char *path)
{
  const char *suffix = strrchr (path, '/');

  for (char **route_path = self->route_paths; suffix != NULL && *route_path != NULL; route_path++)
    if (g_str_has_suffix (*route_path, suffix))
      return TRUE;

  return FALSE;
}

/* Returns a route file of @directory that no longer exists and has the name of one of @self, or NULL. */
static char *
find_moved_route_file (const DroverStateDirectory *self, const char *directory)
{
  g_auto (GStrv) lines = read_route_paths (directory);

  for (char **line = lines; *line != NULL; line++)
    {
      g_autofree char *path = g_uri_unescape_string (*line, NULL);

      if (path != NULL && has_route_file_named_like (self, path) && !g_file_test (path, G_FILE_TEST_EXISTS))
        return g_steal_pointer (&path);
    }

  return NULL;
}

/* Returns the other default directories that the route files appear to have used before they were moved. It maps each
 * to the former path of one of the files. */
GHashTable *
drover_state_directory_list_orphaned (const DroverStateDirectory *self)
{
  GHashTable *orphaned = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  g_autofree char *root = self->route_paths != NULL ? dup_default_root () : NULL;
  g_autoptr (GDir) entries = root != NULL ? g_dir_open (root, 0, NULL) : NULL;
  g_autofree char *own_path = entries != NULL ? realpath (self->path, NULL) : NULL;
  const char *name;

  while (entries != NULL && (name = g_dir_read_name (entries)) != NULL)
    {
      g_autofree char *entry_path = g_build_filename (root, name, NULL);
      g_autofree char *former_path = find_moved_route_file (self, entry_path);
      g_autofree char *directory = former_path != NULL ? realpath (entry_path, NULL) : NULL;

      if (directory != NULL && g_strcmp0 (directory, own_path) != 0)
        g_hash_table_replace (orphaned, g_steal_pointer (&directory), g_steal_pointer (&former_path));
    }

  return orphaned;
}
