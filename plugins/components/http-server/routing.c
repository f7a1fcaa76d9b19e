/* Chooses the consumer for a request, by its path, its method and its media types. */

#include "server-private.h"

gboolean
pattern_init (Pattern *self, const char *text, gboolean is_prefix, GError **error)
{
  g_auto (GStrv) pieces = g_strsplit (text, "/", -1);
  guint n_pieces = g_strv_length (pieces);

  *self = (Pattern){ g_new0 (char *, n_pieces + 1), 0, is_prefix };
  for (guint i = 0; i < n_pieces; i++)
    {
      char *piece = pieces[i];
      const char *special = strpbrk (piece, "{}*");

      if (g_str_equal (piece, "*") && i + 1 == n_pieces)
        self->is_prefix = TRUE;
      else if (special != NULL
               && (*piece != '{' || piece[1] == '}' || g_strcmp0 (strpbrk (piece + 1, "{}*"), "}") != 0))
        {
          g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                       "in the path %s, each {name} must be a whole segment, and so must a * at the end", text);
          return FALSE;
        }
      else if (*piece != '\0')
        self->segments[self->n_segments++] = g_strndup (piece, MHD_http_unescape (piece));
    }

  return TRUE;
}

gboolean
pattern_matches (const Pattern *self, const Path *path)
{
  if (path->n_segments < self->n_segments || (path->n_segments > self->n_segments && !self->is_prefix))
    return FALSE;

  for (guint i = 0; i < self->n_segments; i++)
    if (*self->segments[i] != '{' && !g_str_equal (self->segments[i], path->segments[i]))
      return FALSE;

  return TRUE;
}

/* Returns the status with which to reject the request, or 0. */
guint
path_init (Path *self, HttpRequest *request)
{
  char *save_pointer = NULL;

  self->text = g_strndup (request->target, request->path_length);
  self->n_segments = 0;
  if (http_path_has_traversal (request->target, request->path_length))
    return MHD_HTTP_BAD_REQUEST;

  for (char *segment = strtok_r (self->text, "/", &save_pointer); segment != NULL;
       segment = strtok_r (NULL, "/", &save_pointer))
    {
      if (self->n_segments == MAX_SEGMENTS)
        return MHD_HTTP_URI_TOO_LONG;
      MHD_http_unescape (segment);
      self->segments[self->n_segments++] = segment;
    }

  return 0;
}

void
path_clear (Path *self)
{
  g_free (self->text);
}

/* Whether the media types @one and @other match. Either may have a wildcard. */
static gboolean
media_types_match (const char *one, const char *other)
{
  while (*one == *other && *one != '\0')
    one++, other++;
  return *one == *other || *one == '*' || *other == '*';
}

static char **
parse_media_types (const char *text)
{
  g_autofree char *lower = g_ascii_strdown (text, -1);
  char **types = g_strsplit (lower, ",", -1);

  for (char **type = types; *type != NULL; type++)
    g_strstrip (g_strdelimit (*type, ";", '\0'));
  return types;
}

static gboolean
header_matches_types (HttpRequest *request, const char *name, const char *default_value, const char *expected_types)
{
  const char *header = MHD_lookup_connection_value (request->connection, MHD_HEADER_KIND, name);
  g_auto (GStrv) expected = parse_media_types (expected_types);
  g_auto (GStrv) actual = parse_media_types (header != NULL ? header : default_value);

  for (char **expected_type = expected; *expected_type != NULL; expected_type++)
    for (char **actual_type = actual; *actual_type != NULL; actual_type++)
      if (media_types_match (*expected_type, *actual_type))
        return TRUE;

  return FALSE;
}

/* Returns the status with which @consumer, whose path matches, rejects the request, or 0. If all consumers reject it,
 * the highest status is sent. */
static guint
get_rejection_status (Consumer *consumer, HttpRequest *request)
{
  if (consumer->methods != NULL
          ? !g_strv_contains ((const char *const *) consumer->methods, request->method)
          : (!consumer->routes_trace && g_str_equal (request->method, MHD_HTTP_METHOD_TRACE))
                || (!consumer->routes_options && g_str_equal (request->method, MHD_HTTP_METHOD_OPTIONS)))
    return MHD_HTTP_METHOD_NOT_ALLOWED;
  if (consumer->consumes != NULL
      && !header_matches_types (request, MHD_HTTP_HEADER_CONTENT_TYPE, "", consumer->consumes))
    return MHD_HTTP_UNSUPPORTED_MEDIA_TYPE;
  if (consumer->produces != NULL && !header_matches_types (request, MHD_HTTP_HEADER_ACCEPT, "*/*", consumer->produces))
    return MHD_HTTP_NOT_ACCEPTABLE;
  return 0;
}

/* Precedence: more segments, a literal over a {name}, an exact path over a prefix, and listed methods over all methods.
 * During a reload, the replacement route wins as soon as it accepts requests. */
static gboolean
has_precedence (Consumer *later, Consumer *earlier)
{
  const Pattern *one = &later->pattern;
  const Pattern *other = &earlier->pattern;

  if (one->n_segments != other->n_segments)
    return one->n_segments > other->n_segments;
  for (guint i = 0; i < one->n_segments; i++)
    if ((*one->segments[i] == '{') != (*other->segments[i] == '{'))
      return *other->segments[i] == '{';
  if (one->is_prefix != other->is_prefix)
    return other->is_prefix;
  if ((later->methods == NULL) != (earlier->methods == NULL) && later->intake == earlier->intake)
    return earlier->methods == NULL;
  return later->intake >= earlier->intake;
}

static void
reply_allowed_methods (Port *port, HttpRequest *request, const Path *path)
{
  g_autoptr (GString) allowed = g_string_new (NULL);
  guint status = MHD_HTTP_METHOD_NOT_ALLOWED;

  for (guint i = 0; i < port->consumers->len; i++)
    {
      Consumer *consumer = port->consumers->pdata[i];

      if (!pattern_matches (&consumer->pattern, path))
        continue;

      g_autofree char *methods = consumer->methods != NULL ? g_strjoinv (", ", consumer->methods)
                                                           : g_strdup ("GET, HEAD, POST, PUT, DELETE, PATCH, OPTIONS");

      g_string_append_printf (allowed, "%s%s", allowed->len > 0 ? ", " : "", methods);
      if (!consumer->routes_options && g_str_equal (request->method, MHD_HTTP_METHOD_OPTIONS))
        status = MHD_HTTP_OK;
    }

  http_request_reply_status (request, status, MHD_HTTP_HEADER_ALLOW, allowed->str);
}

/* Returns NULL if it has replied to the request itself. The server's lock must be held. */
Consumer *
routing_choose_consumer (Port *port, HttpRequest *request)
{
  g_auto (Path) path;
  guint status = path_init (&path, request);
  gboolean is_valid = status == 0;
  Consumer *best = NULL;

  for (guint i = 0; is_valid && i < port->consumers->len; i++)
    {
      Consumer *consumer = port->consumers->pdata[i];

      if (!pattern_matches (&consumer->pattern, &path))
        continue;

      guint rejection_status = get_rejection_status (consumer, request);

      status = MAX (status, rejection_status);
      if (rejection_status == 0 && (best == NULL || has_precedence (consumer, best)))
        best = consumer;
    }

  if (best != NULL)
    return best;

  /* A port without consumers replies 503, not 404: its routes exist, but have been stopped. */
  if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
    reply_allowed_methods (port, request, &path);
  else if (status != 0 || !static_files_serve (port, request, &path))
    http_request_reply_status (request,
                               status != 0                 ? status
                               : port->consumers->len == 0 ? MHD_HTTP_SERVICE_UNAVAILABLE
                                                           : MHD_HTTP_NOT_FOUND,
                               NULL, NULL);
  return NULL;
}
