/* Logs a warning that recurs on every poll only once in each WARNING_INTERVAL. Thread-safe. */

#include "rate-limited-log.h"

constexpr gint64 WARNING_INTERVAL = 5 * G_TIME_SPAN_MINUTE;

struct RateLimitedLog
{
  DroverEndpoint *endpoint; /* not owned; its route's id is the logger name */
  GMutex lock;
  GHashTable *log_times; /* lock: message → the monotonic time at which it was logged */
};

RateLimitedLog *
rate_limited_log_new (DroverEndpoint *endpoint)
{
  RateLimitedLog *self = g_new (RateLimitedLog, 1);

  self->endpoint = endpoint;
  g_mutex_init (&self->lock);
  self->log_times = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  return self;
}

void
rate_limited_log_free (RateLimitedLog *self)
{
  g_hash_table_unref (self->log_times);
  g_mutex_clear (&self->lock);
  g_free (self);
}

/* Logs "MESSAGE: @cause". Repeats are recognized by the formatted message alone, since @cause may differ each time. */
void
rate_limited_log_warn (RateLimitedLog *self, const char *cause, const char *format, ...)
{
  gint64 now = g_get_monotonic_time ();
  va_list arguments;

  va_start (arguments, format);

  g_autofree char *message = g_strdup_vprintf (format, arguments);

  va_end (arguments);
  g_mutex_lock (&self->lock);

  gboolean is_new = !g_hash_table_contains (self->log_times, message);

  if (is_new)
    g_hash_table_insert (self->log_times, g_strdup (message), g_memdup2 (&now, sizeof now));
  g_mutex_unlock (&self->lock);

  if (is_new)
    drover_log (DROVER_LOG_LEVEL_WARN, drover_endpoint_get_route_id (self->endpoint), "%s: %s", message, cause);
}

static gboolean
is_expired (gpointer message, gpointer log_time, gpointer now)
{
  return *(gint64 *) now - *(gint64 *) log_time >= WARNING_INTERVAL;
}

/* Lets the messages that were logged at least WARNING_INTERVAL before @now be logged again. */
void
rate_limited_log_expire (RateLimitedLog *self, gint64 now)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_hash_table_foreach_remove (self->log_times, is_expired, &now);
}
