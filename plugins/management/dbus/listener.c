/* Listens on the private Unix socket. Every `drover run` starts this, so it uses plain system calls and one thread
 * blocked in poll (), and does not initialize GDBus. */

#include "client.h"

#include <glib/gstdio.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

constexpr int BACKLOG = 64;
constexpr int ACCEPT_RETRY_DELAY_MS = 100;

/* Required to accept a client: it needs up to four descriptors, and other threads open some concurrently. */
constexpr int MIN_FREE_DESCRIPTORS = 16;

struct _Listener
{
  Session *session;
  char *path;
  int socket;
  GCancellable *cancellable;
  GPollFD cancel_fd;
  GThread *thread;
};

/* Removes the sockets of dead instances, so that a crash loop does not fill the directory. Sockets of other live PIDs
 * are skipped, since a probe would wake those processes. */
static void
remove_stale_sockets (Listener *self)
{
  g_autofree char *directory = g_path_get_dirname (self->path);
  g_autoptr (GDir) files = g_dir_open (directory, 0, NULL);
  const char *name;

  while (files != NULL && (name = g_dir_read_name (files)) != NULL)
    {
      g_autofree char *path = g_build_filename (directory, name, NULL);
      pid_t pid = (pid_t) instances_parse_pid (name);

      if (pid != 0 && !g_str_equal (path, self->path) && (pid == getpid () || kill (pid, 0) != 0))
        instances_remove_stale_socket (path);
    }
}

/* GLib aborts if it cannot open a descriptor for a GMainContext or a GCancellable, and a management client must not be
 * able to crash the process that way. */
static gboolean
has_free_descriptors (void)
{
  int descriptors[MIN_FREE_DESCRIPTORS];
  int count = 0;

  while (count < MIN_FREE_DESCRIPTORS && (descriptors[count] = eventfd (0, EFD_CLOEXEC)) >= 0)
    count++;
  for (int i = 0; i < count; i++)
    close (descriptors[i]);

  if (count < MIN_FREE_DESCRIPTORS)
    drover_log (DROVER_LOG_LEVEL_WARN, G_LOG_DOMAIN,
                "Refused a management client: the process is short of descriptors (%d free, %d required)", count,
                MIN_FREE_DESCRIPTORS);
  return count == MIN_FREE_DESCRIPTORS;
}

static gpointer
accept_clients (gpointer data)
{
  Listener *self = data;
  struct pollfd poll_fds[] = { { self->cancel_fd.fd, POLLIN }, { self->socket, POLLIN } };

  remove_stale_sockets (self);
  while (!g_cancellable_is_cancelled (self->cancellable))
    {
      int client = poll (poll_fds, 2, -1) > 0 && poll_fds[1].revents != 0
                       ? accept4 (self->socket, NULL, NULL, SOCK_CLOEXEC)
                       : -1;
      struct ucred peer;

      /* If accept4 () fails for lack of descriptors the socket stays readable, so an immediate retry would spin. */
      if (client < 0)
        poll (poll_fds, 1, ACCEPT_RETRY_DELAY_MS);
      else if (getsockopt (client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0
               && peer.uid == geteuid () && has_free_descriptors ())
        client_accept (self->session, client);
      else
        close (client);
    }

  return NULL;
}

static gboolean
set_error_from_errno (const char *path, GError **error)
{
  int saved_errno = errno;

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno), "%s: %s", path, g_strerror (saved_errno));
  return FALSE;
}

/* The socket's name has a random part, since a process may have several contexts, and containers that share @directory
 * may have the same PID. It is bound as NAME~ and renamed after listen (); see instances_remove_stale_socket (). */
static gboolean
listen_in_directory (Listener *self, const char *directory, GError **error)
{
  g_autofree char *path = g_strdup_printf ("%s/%d-%08x" SOCKET_SUFFIX, directory, getpid (), g_random_int ());
  struct sockaddr_un address = { AF_UNIX };

  if (g_snprintf (address.sun_path, sizeof address.sun_path, "%s~", path) >= (int) sizeof address.sun_path)
    {
      errno = ENAMETOOLONG;
      return set_error_from_errno (directory, error);
    }

  if (g_mkdir (directory, S_IRWXU) != 0 && errno != EEXIST)
    return set_error_from_errno (directory, error);
  if (!instances_check_directory (directory, error))
    return FALSE;
  if (bind (self->socket, (struct sockaddr *) &address, sizeof address) != 0)
    return set_error_from_errno (directory, error);

  if (listen (self->socket, BACKLOG) != 0 || g_rename (address.sun_path, path) != 0)
    {
      set_error_from_errno (path, error);
      g_unlink (address.sun_path);
      return FALSE;
    }

  self->path = g_steal_pointer (&path);
  return TRUE;
}

static gboolean
open_socket (Listener *self, GError **error)
{
  g_auto (GStrv) directories = instances_list_directories ();

  /* On Linux, bind () creates the file with the socket's mode. */
  self->socket = socket (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (self->socket < 0 || fchmod (self->socket, S_IRUSR | S_IWUSR) != 0)
    return set_error_from_errno ("socket", error);

  for (char **directory = directories; *directory != NULL; directory++)
    if (listen_in_directory (self, *directory, directory[1] == NULL ? error : NULL))
      return TRUE;

  return FALSE;
}

Listener *
listener_new (Session *session, GError **error)
{
  Listener *self = g_new (Listener, 1);

  *self = (Listener){ session, NULL, -1, g_cancellable_new () };
  g_cancellable_make_pollfd (self->cancellable, &self->cancel_fd);
  if (open_socket (self, error))
    self->thread = g_thread_try_new ("dbus-listener", accept_clients, self, error);
  if (self->thread == NULL)
    g_clear_pointer (&self, listener_free);

  return self;
}

void
listener_free (Listener *self)
{
  if (self->path != NULL)
    g_unlink (self->path);

  g_cancellable_cancel (self->cancellable);
  g_clear_pointer (&self->thread, g_thread_join);
  if (self->socket >= 0)
    close (self->socket);

  g_cancellable_release_fd (self->cancellable);
  g_object_unref (self->cancellable);
  g_free (self->path);
  g_free (self);
}
