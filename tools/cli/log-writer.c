/* Writes GLib's structured log to standard output, one line per message, as text or JSON. */

#include "command.h"

#include <json-glib/json-glib.h>
#include <signal.h>

typedef struct
{
  const char *time;
  const char *level;
  const char *logger;
  const char *thread;
  const char *message;
} LogRecord;

static const GLogField *
find_field (const GLogField *fields, gsize count, const char *key)
{
  for (gsize i = 0; i < count; i++)
    if (g_str_equal (fields[i].key, key))
      return &fields[i];

  return NULL;
}

/* Returns @text as NUL-terminated valid UTF-8. If that needs a copy, sets *@copy to it, for the caller to free. */
static const char *
ensure_utf8 (const char *text, gssize length, char **copy)
{
  return length < 0 && g_utf8_validate (text, -1, NULL) ? text : (*copy = g_utf8_make_valid (text, length));
}

/* Returns the current UTC time in a thread-local buffer. All but the milliseconds is cached for a second, since
 * strftime () would be a tenth of the cost of a line. */
static const char *
format_current_time (void)
{
  static thread_local char text[sizeof "2000-01-01T00:00:00.000Z"];
  static thread_local time_t second;
  gint64 now = g_get_real_time ();
  char *digit = text + strlen ("2000-01-01T00:00:00.000");
  struct tm parts;

  if (*text == '\0' || second != now / G_USEC_PER_SEC)
    {
      second = now / G_USEC_PER_SEC;
      strftime (text, sizeof text, "%FT%T.000Z", gmtime_r (&second, &parts));
    }

  for (gint64 unit = G_TIME_SPAN_MILLISECOND; unit < G_USEC_PER_SEC; unit *= 10)
    *--digit = (char) ('0' + now / unit % 10);
  return text;
}

static const char *
get_level_name (GLogLevelFlags flags)
{
  if (flags & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL))
    return "ERROR";

  return flags & G_LOG_LEVEL_WARNING ? "WARN" : flags & G_LOG_LEVEL_DEBUG ? "DEBUG" : "INFO";
}

static void
add_task_local (const char *name, const char *text, gpointer object)
{
  g_autofree char *name_copy = NULL;
  g_autofree char *text_copy = NULL;

  if (!json_object_has_member (object, "mdc"))
    json_object_set_object_member (object, "mdc", json_object_new ());
  json_object_set_string_member (json_object_get_object_member (object, "mdc"), ensure_utf8 (name, -1, &name_copy),
                                 ensure_utf8 (text, -1, &text_copy));
}

static char *
format_json (const LogRecord *record)
{
  g_autoptr (JsonNode) node = json_node_new (JSON_NODE_OBJECT);
  JsonObject *object = json_object_new ();

  json_node_take_object (node, object);
  json_object_set_string_member (object, "time", record->time);
  json_object_set_string_member (object, "level", record->level);
  json_object_set_string_member (object, "logger", record->logger);
  json_object_set_string_member (object, "thread", record->thread);
  json_object_set_string_member (object, "message", record->message);
  drover_task_local_foreach (add_task_local, object);
  return json_to_string (node, FALSE);
}

/* @has_task_locals is whether the message starts with them, as those of drover_log () do. */
static char *
format_text (const LogRecord *record, gboolean has_task_locals)
{
  g_autofree char *prefix = has_task_locals ? NULL : drover_task_local_format_log_prefix ();
  g_autofree char *prefix_copy = NULL;
  char *text = g_strconcat (record->time, " ", record->level, strlen (record->level) < 5 ? "  [" : " [", record->thread,
                            "] ", record->logger, " - ", prefix != NULL ? ensure_utf8 (prefix, -1, &prefix_copy) : "",
                            record->message, NULL);

  /* Drover's own messages are already escaped, but thread and logger names and other libraries' messages are not. */
  for (char *cursor = text; (cursor = strpbrk (cursor, "\r\n\033")) != NULL;)
    *cursor = ' ';
  return text;
}

static GLogWriterOutput
write_message (GLogLevelFlags flags, const GLogField *fields, gsize count, gpointer as_json)
{
  const GLogField *level_field = find_field (fields, count, "DROVER_LEVEL");
  const GLogField *unescaped = as_json != NULL ? find_field (fields, count, "DROVER_TEXT") : NULL;
  DroverLogLevel level = flags & G_LOG_LEVEL_DEBUG                          ? DROVER_LOG_LEVEL_DEBUG
                         : flags & (G_LOG_LEVEL_INFO | G_LOG_LEVEL_MESSAGE) ? DROVER_LOG_LEVEL_INFO
                                                                            : DROVER_LOG_LEVEL_WARN;

  if (level_field == NULL && !drover_log_is_enabled (level) && !(flags & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL)))
    return G_LOG_WRITER_HANDLED;

  const GLogField *logger = find_field (fields, count, "GLIB_DOMAIN");
  const GLogField *message = unescaped != NULL ? unescaped : find_field (fields, count, "MESSAGE");
  g_autofree char *logger_copy = NULL;
  g_autofree char *thread_copy = NULL;
  g_autofree char *message_copy = NULL;
  LogRecord record = {
    format_current_time (),
    level_field != NULL ? level_field->value : get_level_name (flags),
    logger != NULL ? ensure_utf8 (logger->value, logger->length, &logger_copy) : "drover",
    ensure_utf8 (drover_thread_get_name (), -1, &thread_copy),
    message == NULL                            ? ""
    : level_field != NULL && unescaped == NULL ? message->value
                                               : ensure_utf8 (message->value, message->length, &message_copy),
  };
  g_autofree char *text = as_json != NULL ? format_json (&record) : format_text (&record, level_field != NULL);

  gsize length = strlen (text);

  text[length] = '\n'; /* replaces the NUL */
  log_output_write (text, length + 1);
  if (flags & (G_LOG_FLAG_FATAL | G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL))
    log_output_flush (TRUE);
  return G_LOG_WRITER_HANDLED;
}

void
log_writer_install (gboolean as_json)
{
  /* If the reader of standard output exits, lose the log rather than the process and its messages in flight. */
  signal (SIGPIPE, SIG_IGN);
  log_output_open ();
  drover_log_declare_nonblocking_writer ();
  g_log_set_writer_func (write_message, GINT_TO_POINTER (as_json), NULL);
}
