/* Logging: filters by level, escapes control characters, and writes through GLib's structured logging. */

#include "log-private.h"

#include "ascii-private.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* During a shutdown, a stream that accepts no data for this long counts as blocked. */
constexpr int BLOCKED_STREAM_TIMEOUT_MS = 1000;

/* All are sequentially consistent. */
static _Atomic int min_level = DROVER_LOG_LEVEL_INFO;
static _Atomic DroverLogPrefixFunc prefix_func;
static _Atomic int shutdown_count;
static _Atomic gboolean has_nonblocking_writer;
static _Atomic gboolean is_stream_blocked[STDERR_FILENO + 1];

/* G_LOG_LEVEL_ERROR aborts the process and G_LOG_LEVEL_CRITICAL means a programming error, so WARN and ERROR both map
 * to G_LOG_LEVEL_WARNING. The log field DROVER_LEVEL distinguishes them. */
static const struct
{
  const char *name;
  const char *priority;
  GLogLevelFlags flags;
} levels[] = {
  [DROVER_LOG_LEVEL_TRACE] = { "TRACE", "7", G_LOG_LEVEL_DEBUG },
  [DROVER_LOG_LEVEL_DEBUG] = { "DEBUG", "7", G_LOG_LEVEL_DEBUG },
  [DROVER_LOG_LEVEL_INFO] = { "INFO", "5", G_LOG_LEVEL_MESSAGE },
  [DROVER_LOG_LEVEL_WARN] = { "WARN", "4", G_LOG_LEVEL_WARNING },
  [DROVER_LOG_LEVEL_ERROR] = { "ERROR", "3", G_LOG_LEVEL_WARNING },
};

/**
 * drover_log_set_level:
 * @level: the lowest level to log; initially %DROVER_LOG_LEVEL_INFO
 *
 * Sets the log level of the whole process. Messages below it are not formatted. Thread-safe.
 *
 * Since: 0.1
 */
void
drover_log_set_level (DroverLogLevel level)
{
  atomic_store (&min_level, level);
}

DroverLogLevel
drover_log_get_level (void)
{
  return atomic_load (&min_level);
}

/**
 * drover_log_is_enabled:
 * @level: a level
 *
 * Thread-safe.
 *
 * Returns: whether a message at @level would be logged
 *
 * Since: 0.1
 */
gboolean
drover_log_is_enabled (DroverLogLevel level)
{
  return level < DROVER_LOG_LEVEL_OFF && (int) level >= atomic_load (&min_level);
}

/* Escapes line breaks and control characters and replaces invalid UTF-8, so that @text is one terminal-safe line. */
static char *
escape_control_characters (const char *text, gsize length)
{
  g_autofree char *valid = g_utf8_make_valid (text, length);
  const char *end = strchr (valid, '\0');
  GString *line = g_string_sized_new (length);

  for (const char *cursor = valid; cursor < end; cursor = g_utf8_next_char (cursor))
    {
      gsize printable_length = drover_span_ascii (cursor, end - cursor, ' ');

      g_string_append_len (line, cursor, printable_length);
      if ((cursor += printable_length) == end)
        break;

      gunichar character = g_utf8_get_char (cursor);

      if (character == '\n')
        g_string_append (line, "\\n");
      else if (character == '\r')
        g_string_append (line, "\\r");
      else if ((character < 0x20 && character != '\t') || (character >= 0x7f && character < 0xa0) || character == 0x2028
               || character == 0x2029)
        g_string_append_printf (line, "\\u%04x", character);
      else
        g_string_append_unichar (line, character);
    }

  return g_string_free (line, FALSE);
}

void
drover_log_begin_shutdown (void)
{
  atomic_fetch_add (&shutdown_count, 1);
}

void
drover_log_end_shutdown (void)
{
  atomic_fetch_sub (&shutdown_count, 1);
}

/**
 * drover_log_declare_nonblocking_writer:
 *
 * GLib's default log writer blocks if nothing reads its stream. So during the shutdown of a context, Drover drops its
 * log lines while standard error, or standard output for debug messages, has been blocked for a second. Call this if
 * the program's own log writer does not depend on those streams; it then receives every line. Thread-safe.
 *
 * Since: 0.2
 */
void
drover_log_declare_nonblocking_writer (void)
{
  atomic_store (&has_nonblocking_writer, TRUE);
}

/* Returns whether GLib's default writer would block on a line. Only the first call for a blocked stream waits. */
static gboolean
would_writer_block (GLogLevelFlags flags, const char *logger)
{
  if (atomic_load (&has_nonblocking_writer) || g_log_writer_default_would_drop (flags, logger))
    return FALSE;

  int fd = flags & (G_LOG_LEVEL_INFO | G_LOG_LEVEL_DEBUG) ? STDOUT_FILENO : STDERR_FILENO;
  int ready_count;

  do
    ready_count =
        poll (&(struct pollfd){ fd, POLLOUT }, 1, atomic_load (&is_stream_blocked[fd]) ? 0 : BLOCKED_STREAM_TIMEOUT_MS);
  while (ready_count < 0 && errno == EINTR);

  atomic_store (&is_stream_blocked[fd], ready_count == 0);
  return ready_count == 0;
}

void
drover_log_set_prefix_func (DroverLogPrefixFunc func)
{
  atomic_store (&prefix_func, func);
}

/* Takes ownership of @line. */
static char *
add_prefix (char *line)
{
  DroverLogPrefixFunc func = atomic_load (&prefix_func);
  g_autofree char *prefix = func != NULL ? func () : NULL;

  if (prefix == NULL)
    return line;

  g_autofree char *escaped_prefix = escape_control_characters (prefix, strlen (prefix));
  g_autofree char *message = line;

  return g_strconcat (escaped_prefix, message, NULL);
}

static void
write_line (DroverLogLevel level, GLogLevelFlags flags, const char *logger, const char *text, gsize size)
{
  if (G_UNLIKELY (atomic_load (&shutdown_count) > 0) && would_writer_block (flags, logger))
    return;

  g_autofree char *line = add_prefix (
      drover_span_ascii (text, size, ' ') == size ? g_strndup (text, size) : escape_control_characters (text, size));
  const GLogField fields[] = {
    { "MESSAGE", line, -1 },
    { "GLIB_DOMAIN", logger, -1 },
    { "PRIORITY", levels[level].priority, -1 },
    { "DROVER_LEVEL", levels[level].name, -1 },
    { "DROVER_TEXT", text, size },
  };

  g_log_structured_array (flags, fields, G_N_ELEMENTS (fields));
}

/**
 * drover_log_text:
 * @level: the level
 * @logger: the logger's name, which becomes GLib's log domain
 * @text: the message, which may contain any bytes
 * @length: the length of @text in bytes, or -1 if it is NUL-terminated
 *
 * Logs one line through GLib's structured logging. Control characters are escaped. The field `DROVER_LEVEL` names the
 * level, and `DROVER_TEXT` contains @text unmodified, for a log writer that does its own escaping. Thread-safe.
 *
 * Since: 0.1
 */
void
drover_log_text (DroverLogLevel level, const char *logger, const char *text, gssize length)
{
  if (drover_log_is_enabled (level))
    write_line (level, levels[level].flags, logger, text, length < 0 ? strlen (text) : (gsize) length);
}

/**
 * drover_log:
 * @level: the level
 * @logger: the logger's name
 * @format: a printf() format
 * @...: its arguments
 *
 * Like drover_log_text(), with a format string. Thread-safe.
 *
 * Since: 0.1
 */
void
drover_log (DroverLogLevel level, const char *logger, const char *format, ...)
{
  va_list arguments;

  if (!drover_log_is_enabled (level))
    return;

  va_start (arguments, format);
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  drover_log_text (level, logger, text, -1);
}

/* Logs in the library's own domain. INFO maps to G_LOG_LEVEL_INFO here, which GLib hides unless it is enabled. */
void
drover_log_internal (DroverLogLevel level, const char *format, ...)
{
  va_list arguments;

  if (!drover_log_is_enabled (level))
    return;

  va_start (arguments, format);
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  write_line (level, level == DROVER_LOG_LEVEL_INFO ? G_LOG_LEVEL_INFO : levels[level].flags, G_LOG_DOMAIN, text,
              strlen (text));
}
