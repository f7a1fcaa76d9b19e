/* The main loop of drover top: polls the instance and handles keys. Its D-Bus calls are asynchronous, so the keys work
 * while the instance is unresponsive. */

#include "../remote/instance.h"
#include "screen.h"

#include <curses.h>
#include <glib-unix.h>
#include <locale.h>
#include <sys/ioctl.h>

/* The maximum poll interval after the first sample (rates need two), and during a shutdown. */
constexpr guint FAST_POLL_INTERVAL_MS = 250;
constexpr guint UNRESPONSIVE_THRESHOLD_MS = 3000;
constexpr guint MAX_EXCHANGES = 200;

/* The poll interval is at least this multiple of the last poll's duration, to bound the load on a large instance. */
constexpr gint64 POLL_INTERVAL_FACTOR = 4;

typedef struct
{
  Instance *instance;
  guint interval_ms;
  Model model;
  View view;
  guint timer; /* starts the next poll or, while `is_polling`, marks the instance as unresponsive */
  gboolean is_polling;
  gint64 poll_start_time;
  gboolean is_disconnected;
  gboolean should_quit;
} Top;

static void
repaint_screen (Top *top)
{
  if (top->model.snapshot != NULL)
    screen_paint (&top->model, &top->view);
}

static void
call_async (Top *top, const char *path, const char *interface, const char *method, GVariant *arguments,
            GAsyncReadyCallback callback)
{
  g_dbus_connection_call (top->instance->connection, NULL, path, interface, method, arguments, NULL,
                          G_DBUS_CALL_FLAGS_NONE, G_MAXINT, NULL, callback, top);
}

static gboolean on_timer (gpointer data);

static void
on_objects (GObject *connection, GAsyncResult *result, gpointer data)
{
  Top *top = data;
  g_autoptr (GVariant) reply = g_dbus_connection_call_finish (G_DBUS_CONNECTION (connection), result, NULL);

  top->is_polling = top->model.is_unresponsive = FALSE;
  top->is_disconnected = reply == NULL;
  g_clear_handle_id (&top->timer, g_source_remove);
  if (top->is_disconnected || top->should_quit)
    return;

  model_update (&top->model, snapshot_new (reply));
  repaint_screen (top);

  gboolean is_fast = top->model.sample_count == 1 || model_is_stopping (&top->model);
  guint interval_ms = is_fast ? MIN (top->interval_ms, FAST_POLL_INTERVAL_MS) : top->interval_ms;
  gint64 duration_ms = MIN ((g_get_monotonic_time () - top->poll_start_time) / 1000, UNRESPONSIVE_THRESHOLD_MS);

  top->timer = g_timeout_add (MAX (interval_ms, duration_ms * POLL_INTERVAL_FACTOR), on_timer, top);
}

static void
on_exchanges (GObject *connection, GAsyncResult *result, gpointer data)
{
  Top *top = data;
  g_autoptr (GVariant) reply = g_dbus_connection_call_finish (G_DBUS_CONNECTION (connection), result, NULL);

  g_clear_pointer (&top->model.exchanges, g_ptr_array_unref);
  top->model.exchanges = reply != NULL ? values_parse_exchanges (reply) : NULL;
  call_async (top, ROOT_PATH, MANAGER_INTERFACE, "GetManagedObjects", NULL, on_objects);
}

static gboolean
on_timer (gpointer data)
{
  Top *top = data;

  top->timer = 0;
  if (top->is_polling)
    {
      top->model.is_unresponsive = TRUE;
      repaint_screen (top);
      return G_SOURCE_REMOVE;
    }

  top->is_polling = TRUE;
  top->poll_start_time = g_get_monotonic_time ();
  top->timer = g_timeout_add (UNRESPONSIVE_THRESHOLD_MS, on_timer, top);
  call_async (top, CONTEXT_PATH, CONTEXT_INTERFACE, "ListInFlight", g_variant_new ("(u)", MAX_EXCHANGES), on_exchanges);
  return G_SOURCE_REMOVE;
}

static gboolean
on_keys (int descriptor, GIOCondition condition, gpointer data)
{
  Top *top = data;

  top->should_quit |= (condition & (G_IO_HUP | G_IO_ERR)) != 0;
  for (int key; !top->should_quit && (key = getch ()) != ERR;)
    if (key == 'q' || key == 'Q')
      top->should_quit = TRUE;
    else if (key == '\t')
      top->view = (View){ (top->view.selected_section + 1) % (N_SECTIONS + 1) };
    else if (key == KEY_DOWN || key == KEY_UP)
      top->view.first_row += key == KEY_DOWN ? 1 : -1;
    else if (key == KEY_NPAGE || key == KEY_PPAGE)
      top->view.first_row += key == KEY_NPAGE ? LINES / 2 : -LINES / 2;

  repaint_screen (top);
  return G_SOURCE_CONTINUE;
}

static gboolean
on_resize (gpointer top)
{
  struct winsize size;

  if (ioctl (STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
    resizeterm (size.ws_row, size.ws_col);
  clearok (curscr, TRUE);
  repaint_screen (top);
  return G_SOURCE_CONTINUE;
}

static gboolean
on_signal (gpointer top)
{
  ((Top *) top)->should_quit = TRUE;
  return G_SOURCE_CONTINUE;
}

static ExitStatus
run_main_loop (Top *top)
{
  /* Install these before newterm (), or ncurses installs its own handlers, which do not wake the main loop. */
  g_unix_signal_add (SIGWINCH, on_resize, top);
  g_unix_signal_add (SIGINT, on_signal, top);
  g_unix_signal_add (SIGTERM, on_signal, top);

  if (newterm (NULL, stdout, stdin) == NULL)
    return print_error (EXIT_FAILED, "drover top: unknown terminal type TERM=%s; try TERM=xterm",
                        g_getenv ("TERM") != NULL ? g_getenv ("TERM") : "");

  cbreak ();
  noecho ();
  curs_set (0);
  keypad (stdscr, TRUE);
  nodelay (stdscr, TRUE);
  paint_init ();

  guint input_source_id = g_unix_fd_add (STDIN_FILENO, G_IO_IN | G_IO_HUP | G_IO_ERR, on_keys, top);

  on_timer (top);
  while (!top->should_quit && !top->is_disconnected && top->instance->shutdown_result == NULL)
    g_main_context_iteration (NULL, TRUE);

  gboolean has_instance_exited = !top->should_quit;

  /* Stops on_objects () from painting while instance_report_shutdown () iterates the main context. */
  top->should_quit = TRUE;
  g_source_remove (input_source_id);
  model_clear (&top->model);
  endwin ();
  return has_instance_exited ? instance_report_shutdown (top->instance, FALSE) : EXIT_CLEAN;
}

int
main (int argc, char **argv)
{
  static Top top = { .view = { N_SECTIONS } };
  double seconds = 1;
  const GOptionEntry entries[] = {
    { "interval", 0, 0, G_OPTION_ARG_DOUBLE, &seconds, "The refresh interval (default: 1)", "SECONDS" },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GError) error = NULL;

  g_set_prgname ("drover top");
  setlocale (LC_CTYPE, "");

  g_autoptr (GOptionContext) parser = g_option_context_new ("[INSTANCE]");

  g_option_context_set_summary (
      parser, "Shows a running instance's pools, routes, oldest exchanges and shutdown progress.\n"
              "INSTANCE is a context's name or a process id, and is required if several are running.");
  g_option_context_add_main_entries (parser, entries, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, &error))
    return print_gerror (error);
  if (argc > 2 || !(seconds >= 0.05 && seconds <= 3600))
    return print_error (EXIT_BAD_INPUT, "Usage: drover top [INSTANCE] [--interval SECONDS], from 0.05 to 3600");
  if (!isatty (STDIN_FILENO) || !isatty (STDOUT_FILENO))
    return print_error (
        EXIT_BAD_INPUT,
        "drover top: standard input and output must be a terminal; drover ctl prints the same statistics as text");

  g_autoptr (Instance) instance = top.instance = instances_find (argv[1], &error);

  top.interval_ms = (guint) (seconds * 1000);
  if (instance == NULL)
    return print_gerror (error);
  return run_main_loop (&top);
}
