/* A program with its own epoll loop, and no GLib main loop. It sends each chunk of its standard input to a slow route.
 * At the end of the input, or on SIGTERM, it shuts the context down without blocking the loop. With libuv, watch the
 * same descriptor with a uv_poll_t. */

#include <drover/drover.h>
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

static const char routes[] = "- from: {uri: 'seda:jobs', steps: [{delay: {constant: 50}}]}";

static void
on_stopped (DroverContext *context, DroverShutdownReport *report, gpointer exit_status)
{
  g_print ("Stopped\n");
  *(int *) exit_status = drover_shutdown_report_is_clean (report) ? 0 : 3;
}

static void
read_input (DroverContext *context, int epoll_fd)
{
  char buffer[4096];
  ssize_t length = read (STDIN_FILENO, buffer, sizeof buffer);

  if (length <= 0)
    {
      epoll_ctl (epoll_fd, EPOLL_CTL_DEL, STDIN_FILENO, NULL);
      drover_context_stop_async (context, NULL, NULL, NULL);
      return;
    }

  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (GError) error = NULL;

  drover_exchange_set_body (exchange, drover_value_new_text (buffer, length));

  g_autoptr (DroverFuture) sent =
      drover_context_send (context, "seda:jobs", exchange, NULL, DROVER_UNTIL_ROUTED, &error);

  g_print ("%s\n", sent != NULL ? "Accepted" : error->message);
}

static gboolean
watch_descriptor (int epoll_fd, int fd, GError **error)
{
  struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

  if (epoll_ctl (epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0)
    return TRUE;

  g_set_error (error, G_IO_ERROR, G_IO_ERROR_FAILED, "cannot watch descriptor %d: %s", fd, g_strerror (errno));
  return FALSE;
}

int
main (void)
{
  int exit_status = -1;
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (GError) error = NULL;
  int epoll_fd = epoll_create1 (EPOLL_CLOEXEC);
  int context_fd = drover_context_get_fd (context, &error);

  drover_context_handle_signals (context);
  if (context_fd < 0 || !watch_descriptor (epoll_fd, context_fd, &error)
      || !watch_descriptor (epoll_fd, STDIN_FILENO, &error)
      || !drover_context_load_text (context, "routes.yaml", routes, &error) || !drover_context_start (context, &error))
    {
      g_printerr ("%s\n", error->message);
      return 1;
    }

  g_signal_connect (context, "stopped", G_CALLBACK (on_stopped), &exit_status);
  while (exit_status < 0)
    {
      struct epoll_event event;

      if (epoll_wait (epoll_fd, &event, 1, -1) != 1)
        continue;

      if (event.data.fd == context_fd)
        drover_context_dispatch (context);
      else
        read_input (context, epoll_fd);
    }

  close (epoll_fd);
  return exit_status;
}
