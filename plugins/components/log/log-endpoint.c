/* The log component: logs each exchange in Camel's format or, with groupSize or groupInterval, only the throughput. */

#include <drover/drover.h>

constexpr gsize INITIAL_LINE_BYTES = 1000;
constexpr guint INITIAL_HEADER_COUNT = 32;

#define DROVER_TYPE_LOG_ENDPOINT (drover_log_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverLogEndpoint, drover_log_endpoint, DROVER, LOG_ENDPOINT, DroverEndpoint)

struct _DroverLogEndpoint
{
  DroverEndpoint parent_instance;
  char *logger;
  int level;
  gint64 max_characters;
  gint64 group_size;
  gboolean plain, multiline, skip_line_separators;
  gboolean show_all, show_id, show_route_id, show_pattern, show_properties, show_headers, show_body_type, show_body,
      show_files, show_variables, show_caught;
  int style;
  gint64 group_interval;

  GMutex lock;               /* also keeps the lines of one multiline message together */
  gint64 received_count;     /* lock */
  gint64 reported_count;     /* lock: the value of `received_count` at the last throughput report */
  gint64 first_message_time; /* lock */
  gint64 group_start_time;   /* lock */
};

G_DEFINE_FINAL_TYPE (DroverLogEndpoint, drover_log_endpoint, DROVER_TYPE_ENDPOINT)

#define BOOLEAN_OPTION(name, field, default_value, summary)                                                            \
  DROVER_OPTION (name, BOOLEAN, DroverLogEndpoint, field, default_value, summary)

static const DroverOption options[] = {
  DROVER_OPTION ("loggerName", TEXT, DroverLogEndpoint, logger, NULL, "The name of the logger", .required = TRUE),
  DROVER_OPTION ("level", CHOICE, DroverLogEndpoint, level, "INFO", "The log level", "TRACE DEBUG INFO WARN ERROR OFF"),
  DROVER_OPTION ("groupSize", COUNT, DroverLogEndpoint, group_size, NULL,
                 "Logs only the throughput, once for every this many messages"),
  DROVER_OPTION ("groupInterval", DURATION, DroverLogEndpoint, group_interval, NULL,
                 "Logs only the throughput, on the first message after each such interval"),
  DROVER_OPTION ("style", CHOICE, DroverLogEndpoint, style, "Default",
                 "Whether fields are separated by commas, tabs or fixed-width columns", "Default Tab Fixed"),
  DROVER_OPTION ("maxChars", COUNT, DroverLogEndpoint, max_characters, "10000",
                 "The number of characters at which a line is truncated; 0 for no limit"),
  BOOLEAN_OPTION ("plain", plain, "false", "Logs only the body"),
  BOOLEAN_OPTION ("multiline", multiline, "false", "Logs each field on a separate line"),
  BOOLEAN_OPTION ("skipBodyLineSeparator", skip_line_separators, "true", "Removes line breaks from the body"),
  BOOLEAN_OPTION ("showAll", show_all, "false", "Shows every field"),
  BOOLEAN_OPTION ("showExchangeId", show_id, "false", "Shows the exchange's id"),
  BOOLEAN_OPTION ("showRouteId", show_route_id, "false", "Shows the route's id"),
  BOOLEAN_OPTION ("showExchangePattern", show_pattern, NULL,
                  "Shows InOnly or InOut; by default only if no other format option is changed"),
  BOOLEAN_OPTION ("showProperties showAllProperties", show_properties, "false", "Shows the properties"),
  BOOLEAN_OPTION ("showHeaders", show_headers, "false", "Shows the headers"),
  BOOLEAN_OPTION ("showVariables", show_variables, "false", "Shows the variables"),
  BOOLEAN_OPTION ("showCaughtException", show_caught, "false", "Shows the error that was caught"),
  BOOLEAN_OPTION ("showBodyType", show_body_type, "true", "Shows the body's type"),
  BOOLEAN_OPTION ("showBody", show_body, "true", "Shows the body"),
  BOOLEAN_OPTION ("showFiles", show_files, "false", "Shows a file's content, and not just its name"),
  DROVER_OPTIONS_IGNORED (
      "marker showStreams showCachedStreams showFuture showStackTrace showException showRouteGroup groupDelay"),
  DROVER_OPTIONS_ONLY ("logMask", "false"),
  DROVER_OPTIONS_ONLY ("groupActiveOnly", "true"),
  { NULL },
};

enum
{
  STYLE_DEFAULT,
  STYLE_TAB,
  STYLE_FIXED,
};

/* As in Camel, the exchange pattern is in the default format, but not in a customized one unless it is requested. */
static gboolean
prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverLogEndpoint *self = DROVER_LOG_ENDPOINT (endpoint);

  if (self->show_pattern < 0)
    self->show_pattern =
        !(self->multiline || self->show_id || self->show_route_id || self->show_properties || self->show_headers
          || self->show_variables || self->show_caught || self->show_files || self->style != STYLE_DEFAULT)
        && self->show_body && self->show_body_type && self->skip_line_separators;
  return TRUE;
}

static void
record_throughput (DroverLogEndpoint *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 now = g_get_monotonic_time ();

  if (self->received_count++ == 0)
    self->first_message_time = self->group_start_time = now;

  gint64 group_count = self->received_count - self->reported_count;
  gint64 elapsed = MAX (now - self->group_start_time, 1);

  if (self->group_size > 0 ? group_count < self->group_size : elapsed < self->group_interval)
    return;

  g_autofree char *counts = self->group_size > 0
                                ? g_strdup_printf ("%" G_GINT64_FORMAT " messages", self->received_count)
                                : g_strdup_printf ("%" G_GINT64_FORMAT " new messages, with total %" G_GINT64_FORMAT,
                                                   group_count, self->received_count);

  self->group_start_time = now;
  self->reported_count = self->received_count;
  drover_log (self->level, self->logger,
              "Received: %s so far. Last group took: %" G_GINT64_FORMAT
              " millis which is: %.1f messages per second. average: %.1f",
              counts, elapsed / 1000, (double) group_count * G_USEC_PER_SEC / (double) elapsed,
              (double) self->received_count * G_USEC_PER_SEC / (double) MAX (now - self->first_message_time, 1));
}

typedef struct
{
  const char *name;
  const char *text;
} Entry;

static int
compare_entries (gconstpointer left, gconstpointer right)
{
  return strcmp (((const Entry *) left)->name, ((const Entry *) right)->name);
}

/* Returns the Java type name that Camel would log, so that the two logs look the same. */
static const char *
get_java_type_name (DroverValue *body)
{
  static const char *const names[] = {
    [DROVER_VALUE_TYPE_TEXT] = "String",
    [DROVER_VALUE_TYPE_BYTES] = "byte[]",
    [DROVER_VALUE_TYPE_INTEGER] = "Long",
    [DROVER_VALUE_TYPE_BOOLEAN] = "Boolean",
    [DROVER_VALUE_TYPE_FILE] = "org.apache.camel.component.file.GenericFile",
    [DROVER_VALUE_TYPE_LIST] = "java.util.ArrayList",
    [DROVER_VALUE_TYPE_ERROR] = "Exception",
    [DROVER_VALUE_TYPE_MESSAGE] = "org.apache.camel.support.DefaultExchange",
  };

  return body != NULL ? names[drover_value_get_value_type (body)] : "null";
}

static char *
format_body (DroverLogEndpoint *self, DroverExchange *exchange, GError **error)
{
  DroverValue *body = drover_exchange_get_body (exchange);
  gsize length;

  if (body == NULL)
    return g_strdup ("[Body is null]");

  if (drover_value_get_value_type (body) == DROVER_VALUE_TYPE_FILE && !self->show_files && !self->plain)
    {
      g_autofree char *name = g_path_get_basename (drover_value_get_text (body));

      return g_strdup_printf ("[Body is file based: GenericFile[%s]]", name);
    }

  const char *bytes = drover_value_read_text (body, &length, error);

  if (bytes == NULL)
    return NULL;

  /* Enough bytes for more than maxChars characters of UTF-8, so that end_line () sees that it must truncate. */
  gsize max_bytes = self->max_characters > 0 ? 4 * (gsize) self->max_characters + 4 : length;
  char *text = g_utf8_make_valid (bytes, MIN (length, max_bytes));
  char *end = strchrnul (text, '\n');

  for (const char *cursor = end; *cursor != '\0'; cursor++)
    if (*cursor != '\n' || !self->skip_line_separators || self->plain)
      *end++ = *cursor;

  *end = '\0';
  return text;
}

/* Formats one message: as one line or, with multiline, as one line for each field. */
typedef struct
{
  DroverLogEndpoint *endpoint;
  GString *line;
  gsize start_offset; /* the offset in `line` from which maxChars is counted */
} LogFormatter;

static void
begin_line (LogFormatter *self, const char *prefix)
{
  self->start_offset = g_string_assign (self->line, prefix)->len;
}

/* Truncates the line to maxChars characters, appends @suffix, and logs it. */
static void
end_line (LogFormatter *self, const char *suffix)
{
  gint64 remaining_characters = self->endpoint->max_characters;
  GString *line = self->line;

  if (remaining_characters > 0 && line->len - self->start_offset > (gsize) remaining_characters)
    for (gsize cursor = self->start_offset; remaining_characters > 0 && cursor + 1 < line->len; cursor++)
      if ((line->str[cursor + 1] & 0xc0) != 0x80 && --remaining_characters == 0)
        g_string_append (g_string_truncate (line, cursor + 1), "...");

  g_string_append (line, suffix);
  drover_log_text (self->endpoint->level, self->endpoint->logger, line->str, line->len);
}

/* Appends the separator and @label. Returns the line, for the caller to append the field's value. */
static GString *
begin_field (LogFormatter *self, const char *label)
{
  int style = self->endpoint->style;

  if (self->endpoint->multiline)
    {
      end_line (self, "");
      begin_line (self, "  ");
    }
  else if (style == STYLE_DEFAULT && self->line->len > self->start_offset)
    g_string_append (self->line, ", ");

  if (style == STYLE_FIXED)
    g_string_append_printf (self->line, "\t%-20s", label);
  else
    {
      g_string_append (self->line, style == STYLE_TAB ? "\t" : "");
      g_string_append (self->line, label);
      g_string_append (self->line, ": ");
    }
  return self->line;
}

static void
add_field (LogFormatter *self, const char *label, const char *text)
{
  g_string_append (begin_field (self, label), text);
}

/* Resizes the line once and copies into it, which is faster than three g_string_append () calls for each entry. */
static void
add_entries (LogFormatter *self, const char *label, GArray *entries)
{
  GString *line = g_string_append_c (begin_field (self, label), '{');
  const Entry *sorted = (const Entry *) entries->data;
  gsize length = 0;

  g_array_sort (entries, compare_entries);
  for (guint i = 0; i < entries->len; i++)
    length += strlen (", =") + strlen (sorted[i].name) + strlen (sorted[i].text);

  gsize start_offset = line->len;
  char *cursor = g_string_set_size (line, start_offset + length)->str + start_offset;

  for (guint i = 0; i < entries->len; i++)
    cursor = stpcpy (stpcpy (stpcpy (i > 0 ? stpcpy (cursor, ", ") : cursor, sorted[i].name), "="), sorted[i].text);
  g_string_append_c (g_string_truncate (line, cursor - line->str), '}');
}

static void
add_headers (LogFormatter *self, DroverExchange *exchange)
{
  g_autoptr (GArray) entries = g_array_sized_new (FALSE, FALSE, sizeof (Entry), INITIAL_HEADER_COUNT);
  DroverHeaderKind kind;
  Entry entry;

  while (
      (entry.text = drover_value_get_text (drover_exchange_get_header_at (exchange, entries->len, &entry.name, &kind)))
      != NULL)
    g_array_append_val (entries, entry);
  add_entries (self, "Headers", entries);
}

static void
add_named_values (LogFormatter *self, const char *label, DroverExchange *exchange, char **names,
                  DroverValue *(*dup_value) (DroverExchange *, const char *) )
{
  g_autoptr (GArray) entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  g_autoptr (GPtrArray) values = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref);

  for (char **name = names; *name != NULL; name++)
    {
      DroverValue *value = dup_value (exchange, *name);
      Entry entry = { *name, value != NULL ? drover_value_get_text (value) : "null" };

      g_ptr_array_add (values, value);
      g_array_append_val (entries, entry);
    }

  add_entries (self, label, entries);
}

static DroverValue *
dup_property (DroverExchange *exchange, const char *name)
{
  return drover_value_ref (drover_exchange_get_property (exchange, name));
}

static void
add_fields (LogFormatter *formatter, DroverExchange *exchange, const char *body)
{
  DroverLogEndpoint *self = formatter->endpoint;
  g_autofree char *id = self->show_all || self->show_id ? drover_exchange_dup_id (exchange) : NULL;
  g_auto (GStrv) properties =
      self->show_all || self->show_properties ? drover_exchange_list_properties (exchange) : NULL;
  g_auto (GStrv) variables = self->show_all || self->show_variables ? drover_exchange_list_variables (exchange) : NULL;
  DroverValue *caught =
      self->show_all || self->show_caught ? drover_exchange_get_property (exchange, "CamelExceptionCaught") : NULL;
  g_auto (GStrv) type_and_message = caught != NULL ? g_strsplit (drover_value_get_text (caught), ": ", 2) : NULL;

  if (id != NULL)
    add_field (formatter, "Id", id);
  if (self->show_all || self->show_route_id)
    add_field (formatter, "RouteId", drover_exchange_get_route_id (exchange));
  if (self->show_all || self->show_pattern)
    add_field (formatter, "ExchangePattern", drover_exchange_expects_reply (exchange) ? "InOut" : "InOnly");
  if (properties != NULL)
    add_named_values (formatter, "Properties", exchange, properties, dup_property);
  if (variables != NULL && *variables != NULL)
    add_named_values (formatter, "Variables", exchange, variables, drover_exchange_dup_variable);
  if (self->show_all || self->show_headers)
    add_headers (formatter, exchange);
  if (self->show_all || self->show_body_type)
    add_field (formatter, "BodyType", get_java_type_name (drover_exchange_get_body (exchange)));
  if (self->show_all || self->show_body)
    add_field (formatter, "Body", body);
  for (guint i = 0; type_and_message != NULL && type_and_message[i] != NULL; i++)
    add_field (formatter, i == 0 ? "CaughtExceptionType" : "CaughtExceptionMessage", type_and_message[i]);
}

static DroverProgress
send_message (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  DroverLogEndpoint *self = DROVER_LOG_ENDPOINT (endpoint);
  gboolean logs_throughput = self->group_size > 0 || self->group_interval > 0;
  GError *error = NULL;

  if (logs_throughput)
    record_throughput (self);
  if (logs_throughput || !drover_log_is_enabled (self->level))
    return DROVER_PROGRESS_DONE;

  g_autofree char *body =
      self->show_all || self->show_body || self->plain ? format_body (self, exchange, &error) : g_strdup ("");

  if (body == NULL)
    {
      drover_exchange_take_error (exchange, error);
      return DROVER_PROGRESS_DONE;
    }

  g_autoptr (GString) line = g_string_sized_new (INITIAL_LINE_BYTES);
  g_autoptr (GMutexLocker) locker = self->multiline ? g_mutex_locker_new (&self->lock) : NULL;
  LogFormatter formatter = { self, line };

  begin_line (&formatter, self->plain ? "" : "Exchange[");
  if (self->plain)
    g_string_append (line, body);
  else
    add_fields (&formatter, exchange, body);

  if (self->multiline && !self->plain)
    {
      end_line (&formatter, "");
      begin_line (&formatter, "");
    }
  end_line (&formatter, self->plain ? "" : "]");
  return DROVER_PROGRESS_DONE;
}

static void
drover_log_endpoint_class_init (DroverLogEndpointClass *klass)
{
  DROVER_ENDPOINT_CLASS (klass)->options = options;
  DROVER_ENDPOINT_CLASS (klass)->prepare = prepare;
  DROVER_ENDPOINT_CLASS (klass)->send = send_message;
}

static void
drover_log_endpoint_init (DroverLogEndpoint *self)
{
  g_mutex_init (&self->lock);
}

DROVER_DEFINE_PLUGIN (COMPONENT, "log", "Writes messages to the log", drover_log_endpoint_get_type)
