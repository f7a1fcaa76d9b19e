/* drover ctl stop: starts a shutdown or attaches to the one in progress, and prints the pending work each second. */

#include "ctl.h"

constexpr guint FIRST_POLL_DELAY_MS = 100;
constexpr guint POLL_INTERVAL_MS = 1000;
constexpr gsize MAX_LISTED_OBJECTS = 5;

static void
print_progress (GVariant *pending_counts, guint64 total, gint64 time_left, gboolean forced)
{
  g_autoptr (GString) line = g_string_new (NULL);
  g_autofree char *time = format_seconds ((double) time_left / 1000);
  gsize count = g_variant_n_children (pending_counts);

  g_string_printf (line, "Stopping: %" G_GUINT64_FORMAT " pending", total);
  for (gsize i = 0; i < MIN (count, MAX_LISTED_OBJECTS); i++)
    {
      g_autofree char *name = NULL;
      guint64 pending;

      g_variant_get_child (pending_counts, i, "{st}", &name, &pending);
      g_string_append_printf (line, "%s%s %" G_GUINT64_FORMAT, i == 0 ? " (" : ", ", name, pending);
    }

  g_string_append (line, count > MAX_LISTED_OBJECTS ? ", …)" : count > 0 ? ")" : "");
  if (forced)
    g_string_append (line, "; forced");
  else if (time_left >= 0)
    g_string_append_printf (line, "; %s left", time);

  g_autofree char *printable = escape_for_terminal (line->str);

  puts (printable);
}

/* Prints one progress report. Returns FALSE if the instance has exited. */
static gboolean
poll_progress (Request *request)
{
  g_autoptr (Snapshot) snapshot = ctl_fetch_snapshot (request, NULL);
  guint64 total;

  if (snapshot == NULL)
    return FALSE;

  g_autoptr (GVariant) pending_counts = snapshot_list_pending (snapshot, &total);
  gint64 time_left = values_get_number (snapshot->context, "StopTimeLeft");
  gboolean forced = values_get_number (snapshot->context, "StopForced") != 0;

  if (request->as_json)
    print_json (g_variant_new_parsed (
        "{'State': <'stopping'>, 'Elapsed': <%x>, 'Forced': <%b>, 'TimeLeft': <%x>, 'Pending': <%t>, 'Where': %v}",
        values_get_number (snapshot->context, "StopElapsed"), forced, time_left, total, pending_counts));
  else
    print_progress (pending_counts, total, time_left, forced);
  fflush (stdout);
  return TRUE;
}

ExitStatus
ctl_stop (Request *request)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GVariant) reply = instance_call (request->instance, CONTEXT_PATH, CONTEXT_INTERFACE,
                                              request->force ? "ForceStop" : "Stop", NULL, &error);
  guint delay_ms = FIRST_POLL_DELAY_MS;

  /* An error from any other domain means that the instance exited during the call. */
  if (reply == NULL && error->domain == G_DBUS_ERROR)
    return print_gerror (error);
  if (request->no_wait)
    return EXIT_CLEAN;

  while (instance_wait_for_shutdown (request->instance, delay_ms) == NULL && poll_progress (request))
    delay_ms = POLL_INTERVAL_MS;

  return instance_report_shutdown (request->instance, request->as_json);
}
