/* Socket locations, error names and member names, shared by the dbus plugin and by drover ps, ctl and top. */

#include "instances.h"

#include <drover/drover.h>
#include <glib/gstdio.h>
#include <sys/socket.h>
#include <sys/un.h>

static const char *
getenv_or_default (const char *name, const char *default_value)
{
  const char *value = secure_getenv (name);

  return value != NULL && *value != '\0' ? value : default_value;
}

/* Returns the candidate socket directories, in order of preference. An instance listens in the first usable one, and a
 * client searches all of them. A container or a system service often has no XDG_RUNTIME_DIR, and after `su` it belongs
 * to another user. */
GStrv
instances_list_directories (void)
{
  const char *explicit_directory = getenv_or_default ("DROVER_RUNTIME_DIR", NULL);
  const char *session_directory = getenv_or_default ("XDG_RUNTIME_DIR", NULL);
  GPtrArray *directories = g_ptr_array_new_null_terminated (2, NULL, TRUE);

  if (explicit_directory != NULL)
    g_ptr_array_add (directories, g_canonicalize_filename (explicit_directory, NULL));
  if (explicit_directory == NULL && session_directory != NULL)
    g_ptr_array_add (directories, g_canonicalize_filename ("drover", session_directory));
  if (explicit_directory == NULL)
    g_ptr_array_add (directories, g_strdup_printf ("%s/drover-%u", getenv_or_default ("TMPDIR", "/tmp"), geteuid ()));

  return (GStrv) g_ptr_array_free (directories, FALSE);
}

/* Checks that only this user can write to @directory. Anyone can create a directory in /tmp, and a user with write
 * access to ours could impersonate an instance. */
gboolean
instances_check_directory (const char *directory, GError **error)
{
  GStatBuf status;
  const char *reason = NULL;

  if (g_lstat (directory, &status) != 0)
    reason = g_strerror (errno);
  else if (!S_ISDIR (status.st_mode))
    reason = "not a directory";
  else if (status.st_uid != geteuid ())
    reason = "the directory is owned by another user";
  else if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    reason = "the directory is writable by other users";

  if (reason != NULL)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_PERMISSION_DENIED, "%s: %s", directory, reason);
  return reason == NULL;
}

/* Returns the PID in a @file_name of the form PID-RANDOM.socket, or 0 for any other name. */
guint
instances_parse_pid (const char *file_name)
{
  char *suffix;
  guint64 pid = g_ascii_strtoull (file_name, &suffix, 10);

  return *suffix == '-' && pid <= G_MAXINT && g_str_has_suffix (suffix, SOCKET_SUFFIX) ? pid : 0;
}

/* Unlinks the socket at @path if it refuses connections. A socket is renamed to its final name only after listen (), so
 * a refusal means that its process is dead. The PID cannot show that: it may have been reused, or be a container's. */
void
instances_remove_stale_socket (const char *path)
{
  struct sockaddr_un address = { AF_UNIX };
  int probe_fd = socket (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  GStatBuf status;

  if (probe_fd < 0)
    return;

  if (g_strlcpy (address.sun_path, path, sizeof address.sun_path) < sizeof address.sun_path
      && g_lstat (path, &status) == 0 && S_ISSOCK (status.st_mode)
      && connect (probe_fd, (struct sockaddr *) &address, sizeof address) != 0 && errno == ECONNREFUSED)
    g_unlink (path);
  close (probe_fd);
}

void
instances_register_errors (void)
{
  static const GDBusErrorEntry entries[] = {
    { DROVER_ERROR_FAILED, "org.drover.Error.Failed" },       { DROVER_ERROR_INVALID, "org.drover.Error.Invalid" },
    { DROVER_ERROR_NOT_FOUND, "org.drover.Error.NotFound" },  { DROVER_ERROR_PLUGIN, "org.drover.Error.Plugin" },
    { DROVER_ERROR_REJECTED, "org.drover.Error.Rejected" },   { DROVER_ERROR_SHUT_DOWN, "org.drover.Error.ShutDown" },
    { DROVER_ERROR_ABANDONED, "org.drover.Error.Abandoned" },
  };
  static gsize registered;

  g_dbus_error_register_error_domain (g_quark_to_string (DROVER_ERROR), &registered, entries, G_N_ELEMENTS (entries));
}

/* Converts a property name to its D-Bus form: pool-size becomes PoolSize. */
char *
instances_to_member_name (const char *name)
{
  GString *member = g_string_new (NULL);

  for (const char *cursor = name; *cursor != '\0'; cursor++)
    if (*cursor != '-' && *cursor != '_')
      g_string_append_c (member, cursor == name || cursor[-1] == '-' || cursor[-1] == '_' ? g_ascii_toupper (*cursor)
                                                                                          : *cursor);

  return g_string_free (member, FALSE);
}

/* Whether @name denotes the D-Bus @member. As in option files, pool-size, poolSize and POOL_SIZE are equivalent. */
gboolean
instances_is_member_name (const char *member, const char *name)
{
  g_autofree char *normalized = instances_to_member_name (name);

  return g_ascii_strcasecmp (member, normalized) == 0;
}
