/* drover run: configures the process, loads the route files, and runs the context until it has shut down. */

#include "command.h"

#include <glib-unix.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

constexpr int STDERR_TIMEOUT_MS = 1000;

static void
check_report (DroverShutdown *shutdown, gpointer has_abandoned)
{
  DroverShutdownReport *report = drover_shutdown_get_report (shutdown);

  if (!drover_shutdown_report_is_clean (report) && drover_shutdown_report_get_abandoned_count (report) > 0)
    *(gboolean *) has_abandoned = TRUE;
}

static void
update_log_deadline (DroverShutdown *shutdown)
{
  gint64 deadline;

  g_object_get (shutdown, "deadline", &deadline, NULL);
  log_output_set_deadline (deadline);
}

/* The exit status covers every shutdown, including that of a single route in a reload. */
static void
on_stopping (DroverController *controller, DroverShutdown *shutdown, gpointer has_abandoned)
{
  g_signal_connect (shutdown, "finished", G_CALLBACK (check_report), has_abandoned);
  if (drover_shutdown_is_whole (shutdown))
    g_signal_connect (shutdown, "notify::deadline", G_CALLBACK (update_log_deadline), NULL);
}

static gboolean
set_flag (gpointer flag)
{
  *(gboolean *) flag = TRUE;
  return G_SOURCE_CONTINUE;
}

static gboolean
is_stderr_writable (void)
{
  return poll (&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, STDERR_TIMEOUT_MS) != 0;
}

static gboolean
on_sighup (gpointer context)
{
#ifdef HAVE_SYSTEMD
  systemd_reload (context);
#else
  drover_context_reload_async (context, NULL, NULL, NULL);
#endif
  return G_SOURCE_CONTINUE;
}

static void
remove_source (GSource *source)
{
  g_source_destroy (source);
  g_source_unref (source);
}

typedef GSource AttachedSource;
G_DEFINE_AUTOPTR_CLEANUP_FUNC (AttachedSource, remove_source)

static AttachedSource *
attach_signal_source (int signal_number, GSourceFunc func, gpointer data)
{
  GSource *source = g_unix_signal_source_new (signal_number);

  g_source_set_callback (source, func, data, NULL);
  g_source_attach (source, NULL);
  return source;
}

/* Raises RLIMIT_NOFILE to its hard limit, since each connection needs a descriptor. The usual soft limit of 1024 exists
 * for select (), which Drover does not call. */
static void
raise_descriptor_limit (void)
{
  struct rlimit limit;

  if (getrlimit (RLIMIT_NOFILE, &limit) == 0)
    setrlimit (RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/* Each glibc arena retains its threads' peak usage, so the memory for large bodies in flight would be retained once per
 * arena. Small blocks come from thread caches and do not need more arenas. */
static void
configure_malloc (void)
{
#ifdef M_MMAP_THRESHOLD
  constexpr int MMAP_THRESHOLD_BYTES = 4 << 20;
  constexpr int TRIM_THRESHOLD_BYTES = 16 << 20; /* enough for the parse tree of a megabyte of JSON or XML */
  constexpr int MAX_ARENAS = 3;

  mallopt (M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
  mallopt (M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
  mallopt (M_ARENA_MAX, MAX_ARENAS);
#endif
}

/* Adds the option that --@flag stands for, unless @text is NULL. The syntax is checked here, to name the flag. */
static gboolean
add_time_limit (Arguments *arguments, const char *flag, const char *text, GError **error)
{
  g_autoptr (GParamSpec) property =
      g_param_spec_ref_sink (g_param_spec_int64 (flag, NULL, NULL, 0, G_MAXINT64, 0, DROVER_PARAM_MILLISECONDS));
  g_auto (GValue) value = G_VALUE_INIT;

  if (text == NULL)
    return TRUE;

  if (!drover_parse_property (text, property, &value, NULL))
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                   "--%s must be a number of seconds or a duration such as 2m, not \"%s\"", flag, text);
      return FALSE;
    }

  g_ptr_array_add (arguments->options, g_strdup_printf ("camel.main.duration-%s=%s", flag, text));
  return TRUE;
}

ExitStatus
command_run (int argc, char **argv)
{
  int max_messages = G_MININT;
  g_autofree char *max_seconds = NULL;
  g_autofree char *max_idle_seconds = NULL;
  g_autofree char *log_format = NULL;
  gboolean watch_files = FALSE;
  const GOptionEntry entries[] = {
    { "watch", 0, 0, G_OPTION_ARG_NONE, &watch_files, "Reloads when a file changes" },
    { "max-messages", 0, 0, G_OPTION_ARG_INT, &max_messages, "Stops after N messages", "N" },
    { "max-seconds", 0, 0, G_OPTION_ARG_STRING, &max_seconds, "Stops after N seconds, or a duration such as 2m", "N" },
    { "max-idle-seconds", 0, 0, G_OPTION_ARG_STRING, &max_idle_seconds, "Stops after N seconds with no message", "N" },
    { "log-format", 0, 0, G_OPTION_ARG_STRING, &log_format, "The format of the log on standard output", "text|json" },
    G_OPTION_ENTRY_NULL,
  };
  gboolean has_abandoned = FALSE, is_signalled = FALSE;
  g_auto (Arguments) arguments = { NULL };
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (AttachedSource) sighup_source = attach_signal_source (SIGHUP, on_sighup, context);
  g_autoptr (AttachedSource) sigterm_source = attach_signal_source (SIGTERM, set_flag, &is_signalled);
  g_autoptr (AttachedSource) sigint_source = attach_signal_source (SIGINT, set_flag, &is_signalled);

  drover_context_handle_signals (context);
  if (!arguments_parse (&arguments, argc, argv, "FILE|DIR…",
                        "Runs route files. SIGTERM or SIGINT drains them, and a second signal forces the shutdown. "
                        "SIGHUP reloads them.",
                        entries))
    return EXIT_BAD_INPUT;

  gboolean as_json = log_format != NULL && g_ascii_strcasecmp (log_format, "json") == 0;

  if (log_format != NULL && !as_json && g_ascii_strcasecmp (log_format, "text") != 0)
    return print_error (EXIT_BAD_INPUT, "drover run: --log-format must be text or json, not \"%s\"", log_format);

  if (max_messages != G_MININT)
    g_ptr_array_add (arguments.options, g_strdup_printf ("camel.main.duration-max-messages=%d", max_messages));
  if (!add_time_limit (&arguments, "max-seconds", max_seconds, &error)
      || !add_time_limit (&arguments, "max-idle-seconds", max_idle_seconds, &error))
    return print_error (EXIT_BAD_INPUT, "drover run: %s", error->message);
  if (watch_files)
    g_ptr_array_add (arguments.options, g_strdup ("camel.main.routes-reload-enabled=true"));

  configure_malloc ();

  /* A write past RLIMIT_FSIZE then fails its exchange, like a full disk, instead of killing the process. */
  signal (SIGXFSZ, SIG_IGN);
  raise_descriptor_limit ();
  log_writer_install (as_json);
  drover_context_offer_management (context, "dbus");
  drover_context_offer_store (context);
  if (!load_routes (context, &arguments))
    {
      log_output_flush (TRUE);
      return EXIT_BAD_INPUT;
    }

#ifdef HAVE_SYSTEMD
  systemd_connect_signals (context);
#endif
  g_signal_connect (drover_context_get_controller (context), "stopping", G_CALLBACK (on_stopping), &has_abandoned);

  gboolean has_failed =
      !drover_context_run (context, &error) && !g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);

  /* A run that has ended by itself waits for a slow reader, such as a pager, until the shutdown's deadline. */
  guint64 dropped_count = log_output_flush (is_signalled);

  if (dropped_count > 0 && is_stderr_writable ())
    print_error (EXIT_FAILED, "drover run: dropped %" G_GUINT64_FORMAT " log lines, as standard output was blocked",
                 dropped_count);
  if (has_failed)
    return is_stderr_writable () ? print_error (EXIT_FAILED, "%s", error->message) : EXIT_FAILED;

  return has_abandoned ? EXIT_ABANDONED : EXIT_CLEAN;
}
