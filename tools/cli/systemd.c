/* Notifies systemd when the context is ready, reloading or stopping, and extends its stop timeout during a shutdown. */

#include "command.h"

#include <systemd/sd-daemon.h>

/* Added to each timeout extension. The shutdown notifies the deadline each second, and an update may be late. */
constexpr gint64 TIMEOUT_MARGIN = 3 * G_TIME_SPAN_SECOND;

static void
on_started (DroverContext *context)
{
  sd_notify (FALSE, "READY=1\nSTATUS=Running");
}

static void
on_deadline (DroverShutdown *shutdown, GParamSpec *property, gpointer context)
{
  gint64 deadline, await_termination_ms;

  g_object_get (shutdown, "deadline", &deadline, NULL);
  g_object_get (drover_context_get_executor_manager (context), "shutdown-await-termination", &await_termination_ms,
                NULL);

  gint64 now = g_get_monotonic_time ();
  gint64 remaining = MAX (deadline - now, 0);

  sd_notifyf (FALSE, "EXTEND_TIMEOUT_USEC=%" G_GINT64_FORMAT "\nSTATUS=Draining; %" G_GINT64_FORMAT " s left",
              remaining + await_termination_ms * 1000 + TIMEOUT_MARGIN, remaining / G_USEC_PER_SEC);
}

static void
on_stopping (DroverContext *context, DroverShutdown *shutdown)
{
  sd_notify (FALSE, "STOPPING=1");
  g_signal_connect_object (shutdown, "notify::deadline", G_CALLBACK (on_deadline), context, G_CONNECT_DEFAULT);
}

void
systemd_connect_signals (DroverContext *context)
{
  g_signal_connect (context, "started", G_CALLBACK (on_started), NULL);
  g_signal_connect (context, "stopping", G_CALLBACK (on_stopping), NULL);
}

static void
on_reloaded (GObject *context, GAsyncResult *result, gpointer data)
{
  gboolean is_reloaded = drover_context_reload_finish (DROVER_CONTEXT (context), result, NULL, NULL);

  if (drover_context_is_ready (DROVER_CONTEXT (context)))
    sd_notifyf (FALSE, "READY=1\nSTATUS=Running%s", is_reloaded ? "" : "; the last reload failed");
}

void
systemd_reload (DroverContext *context)
{
  if (drover_context_is_ready (context))
    sd_notifyf (FALSE, "RELOADING=1\nMONOTONIC_USEC=%" G_GINT64_FORMAT, g_get_monotonic_time ());
  drover_context_reload_async (context, NULL, on_reloaded, NULL);
}
