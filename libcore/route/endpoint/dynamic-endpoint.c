/* Resolves dynamic endpoint URIs, and prevents message content from injecting schemes, options or expressions.
 *
 * At load, each URI in the route is parsed into a template: scheme, path and options, with a placeholder for each
 * function of the expression. Message values are only substituted for placeholders and are not parsed, so they can add
 * no option and change no scheme. If the scheme itself contains a placeholder, the whole URI is untrusted: it must be
 * declared by a route, or have an allowed scheme (see check_untrusted_uri ()). */

#include "dynamic-endpoint-private.h"

#include "config/uri-private.h"
#include "endpoint-private.h"
#include "language/expression-private.h"
#include "message/exception-private.h"
#include "route/engine/engine-components-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"

#include <string.h>

#define PLACEHOLDER "\x01"
#define DEFAULT_ALLOWED_SCHEMES "direct,seda,log,mock"

constexpr gsize INITIAL_KEY_CAPACITY = 63;

typedef struct
{
  gboolean is_untrusted;    /* the scheme comes from the message */
  GPtrArray *parts;         /* "scheme://path" (the whole URI if `is_untrusted`), then each option's name and value */
  GObject *constant_target; /* created at load, if the template has no placeholders */
} UriTemplate;

static void
uri_template_free (gpointer data)
{
  UriTemplate *uri_template = data;

  g_ptr_array_unref (uri_template->parts);
  g_clear_object (&uri_template->constant_target);
  g_free (uri_template);
}

static GObject *
create_endpoint (DroverStep *step, DroverNode *uri, DroverNode *parameters, GError **error)
{
  return (GObject *) drover_endpoint_new (step->route, uri, parameters, FALSE, error);
}

/* Calls `create` for @parts, which are laid out as in UriTemplate and contain no placeholders. */
static GObject *
create_target (DroverDynamicEndpoint *self, GPtrArray *parts, GError **error)
{
  DroverNode *location = self->step->location;
  DROVER_ENGINE_LOCK (self->step->route->engine);
  g_autoptr (DroverNode) uri = drover_node_new_at (location, DROVER_NODE_KIND_TEXT, parts->pdata[0]);
  g_autoptr (DroverNode) parameters = drover_node_new_at (location, DROVER_NODE_KIND_MAP, NULL);

  for (guint i = 1; i < parts->len; i += 2)
    drover_node_append (parameters, drover_node_new_at (location, DROVER_NODE_KIND_TEXT, parts->pdata[i]),
                        drover_node_new_at (location, DROVER_NODE_KIND_TEXT, parts->pdata[i + 1]));
  return self->create (self->step, uri, parameters, error);
}

/* Appends the constant text of @expression to @text, and a PLACEHOLDER for each operand that is not constant. */
static void
flatten_expression (DroverDynamicEndpoint *self, DroverExpression *expression, GString *text)
{
  if (expression->evaluate == drover_evaluate_concatenation)
    for (guint i = 0; i < expression->operands->len; i++)
      flatten_expression (self, expression->operands->pdata[i], text);
  else if (expression->evaluate == drover_evaluate_constant && expression->value != NULL
           && strstr (expression->value->text, PLACEHOLDER) == NULL)
    g_string_append (text, expression->value->text);
  else
    {
      g_string_append (text, PLACEHOLDER);
      g_ptr_array_add (self->placeholders, drover_expression_ref (expression));
    }
}

static gboolean
add_parameters (DroverDynamicEndpoint *self, UriTemplate *uri_template, DroverNode *parameters, GError **error)
{
  for (guint i = 0; parameters != NULL && i < drover_node_get_length (parameters); i++)
    {
      const char *value_text = drover_node_get_value (parameters, i)->text;
      g_autoptr (DroverExpression) value = drover_expression_new_simple (value_text != NULL ? value_text : "", error);

      if (value == NULL)
        return FALSE;

      GString *text = g_string_new (NULL);

      flatten_expression (self, value, text);
      g_ptr_array_add (uri_template->parts, g_strdup (drover_node_get_key (parameters, i)->text));
      g_ptr_array_add (uri_template->parts, g_string_free (text, FALSE));
    }

  return TRUE;
}

static gboolean
add_template (DroverDynamicEndpoint *self, const char *text, DroverNode *parameters, GError **errors)
{
  UriTemplate *uri_template = g_new0 (UriTemplate, 1);
  guint initial_placeholder_count = self->placeholders->len;
  g_autofree char *scheme = NULL;
  g_autofree char *path = NULL;
  GError *error = NULL;

  g_ptr_array_add (self->templates, uri_template);
  uri_template->parts = g_ptr_array_new_with_free_func (g_free);
  uri_template->is_untrusted = text[strcspn (text, ":?" PLACEHOLDER)] == *PLACEHOLDER;
  if (uri_template->is_untrusted)
    g_ptr_array_add (uri_template->parts, g_strdup (text));
  else if (drover_uri_split (text, &scheme, &path, uri_template->parts, &error))
    g_ptr_array_insert (uri_template->parts, 0, g_strconcat (scheme, "://", path, NULL));

  if (error != NULL || !add_parameters (self, uri_template, parameters, &error))
    return drover_node_add_error (self->step->location, errors, error);

  for (guint i = 1; i < uri_template->parts->len; i += 2)
    if (strstr (uri_template->parts->pdata[i], PLACEHOLDER) != NULL)
      return drover_node_fail (self->step->location, errors,
                               "%s: the name of an endpoint option cannot come from a message; only its value can",
                               self->step->klass->name);

  if (strstr (text, PLACEHOLDER) == NULL && self->placeholders->len == initial_placeholder_count)
    return (uri_template->constant_target =
                create_target (self, uri_template->parts, self->ignores_invalid ? NULL : errors))
               != NULL
           || self->ignores_invalid;

  /* Created only to report an unknown component at load. */
  g_autoptr (DroverEndpoint) unused_endpoint =
      scheme != NULL ? drover_engine_create_endpoint (self->step->route->engine, scheme, &error) : NULL;

  return error == NULL || drover_node_add_error (self->step->location, errors, error);
}

/* Splits @text at `delimiter`, and strips whitespace from each URI. Some may be empty. */
static char **
split_uris (DroverDynamicEndpoint *self, const char *text)
{
  gboolean is_list = self->delimiter != NULL && *self->delimiter != '\0' && !g_str_equal (self->delimiter, "false");
  char **uris = g_strsplit (text, is_list ? self->delimiter : ",", is_list ? -1 : 1);

  for (char **uri = uris; *uri != NULL; uri++)
    g_strstrip (*uri);
  return uris;
}

static void
free_key (gpointer key)
{
  g_string_free (key, TRUE);
}

/* Parses the expression of @step into templates. Pass @parameters only if there is no `delimiter`. */
gboolean
drover_dynamic_endpoint_compile (DroverDynamicEndpoint *self, DroverStep *step, DroverNode *parameters, GError **errors)
{
  g_autoptr (GString) text = g_string_new (NULL);
  gboolean valid = TRUE;

  self->step = step;
  self->create = self->create != NULL ? self->create : create_endpoint;
  self->templates = g_ptr_array_new_with_free_func (uri_template_free);
  self->placeholders = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_expression_unref);
  self->cache =
      g_hash_table_new_full ((GHashFunc) g_string_hash, (GEqualFunc) g_string_equal, free_key, g_object_unref);
  g_mutex_init (&self->lock);
  if (parameters != NULL && parameters->kind != DROVER_NODE_KIND_MAP && parameters->kind != DROVER_NODE_KIND_EMPTY)
    return drover_node_fail (parameters, errors, "%s: parameters must be a map of options", step->klass->name);

  flatten_expression (self, step->expression, text);

  g_auto (GStrv) uris = split_uris (self, text->str);

  for (char **uri = uris; *uri != NULL; uri++)
    valid &= **uri == '\0' || add_template (self, *uri, parameters, errors);
  return valid;
}

static guint
count_occurrences (const char *text, const char *substring)
{
  guint count = 0;

  while ((text = strstr (text, substring)) != NULL)
    count++, text++;
  return count;
}

static gboolean
contains_expression (const char *text)
{
  return strstr (text, "${") != NULL || strstr (text, "$simple{") != NULL;
}

/* Appends the value of @placeholder to @text. The items of a list are joined with `delimiter`. */
static gboolean
append_value (DroverDynamicEndpoint *self, DroverExpression *placeholder, DroverExchange *exchange, GString *text)
{
  g_autoptr (DroverValue) value = NULL;
  gsize length;

  if (!drover_expression_evaluate (placeholder, exchange, &value, drover_exchange_get_error_location (exchange)))
    return FALSE;

  for (gsize i = 0; i < drover_value_get_n_items (value); i++)
    {
      const char *item = drover_value_read_text (drover_value_get_item (value, i), &length,
                                                 drover_exchange_get_error_location (exchange));

      if (item == NULL)
        return FALSE;
      if (i > 0)
        g_string_append (text, self->delimiter != NULL ? self->delimiter : ",");
      g_string_append (text, item);
    }

  return TRUE;
}

/* Sets @key to the parts of @uri_template with their placeholders substituted, starting at *@placeholder_index, which
 * it advances. Each part ends with a NUL, which no part can contain. A last byte encodes `is_untrusted`. */
static gboolean
expand_template (DroverDynamicEndpoint *self, UriTemplate *uri_template, DroverExchange *exchange,
                 guint *placeholder_index, GString *key)
{
  g_string_truncate (key, 0);
  for (guint i = 0; i < uri_template->parts->len; i++)
    {
      for (const char *cursor = uri_template->parts->pdata[i]; *cursor != '\0'; cursor++)
        if (*cursor != *PLACEHOLDER)
          g_string_append_c (key, *cursor);
        else if (!append_value (self, self->placeholders->pdata[(*placeholder_index)++], exchange, key))
          return FALSE;
      g_string_append_c (key, '\0');
    }

  g_string_append_c (key, uri_template->is_untrusted ? 'u' : 't');
  return TRUE;
}

static gboolean
reject_uri (GError **error, const char *uri, const char *reason)
{
  g_autofree char *masked_uri = drover_uri_mask (uri);
  g_autofree char *message = g_strdup_printf ("the dynamic endpoint %s is rejected: %s", masked_uri, reason);

  *error = drover_exception_new ("org.apache.camel.ResolveEndpointFailedException", message);
  return FALSE;
}

/* Checks that the values in @expanded_parts add no options, no ".." segments and no expressions to @uri_template. */
static gboolean
check_expansion (UriTemplate *uri_template, GPtrArray *expanded_parts, GError **error)
{
  const char *uri = expanded_parts->pdata[0];

  if (!uri_template->is_untrusted && strchr (uri, '?') != NULL)
    return reject_uri (error, uri, "a message cannot add options (\"?\") to the path");
  if (!uri_template->is_untrusted
      && count_occurrences (uri, "/..") > count_occurrences (uri_template->parts->pdata[0], "/.."))
    return reject_uri (error, uri, "a message cannot leave the route's path with \"/..\"");

  /* A component may compile its options as expressions. */
  for (guint i = uri_template->is_untrusted; i < expanded_parts->len; i++)
    if (strstr (uri_template->parts->pdata[i], PLACEHOLDER) != NULL && contains_expression (expanded_parts->pdata[i]))
      return reject_uri (error, uri, "a value from a message cannot contain an expression");

  return TRUE;
}

/* @uri must have a scheme in allowedSchemes; without that option, it must be declared or have a default scheme. */
static gboolean
check_untrusted_uri (DroverDynamicEndpoint *self, const char *uri, GError **error)
{
  g_autofree char *scheme = g_ascii_strdown (uri, strcspn (uri, ":?"));
  g_autofree char *decoded = g_uri_unescape_string (uri, NULL);
  g_auto (GStrv) allowed =
      g_strsplit_set (self->allowed_schemes != NULL ? self->allowed_schemes : DEFAULT_ALLOWED_SCHEMES, ", ", -1);

  if (self->allowed_schemes == NULL && drover_engine_is_uri_declared (self->step->route->engine, uri))
    return TRUE;
  if (!g_strv_contains ((const char *const *) allowed, scheme))
    return reject_uri (error, uri,
                       "a message may name it only if a route declares it, or allowedSchemes lists its scheme");

  return (decoded != NULL && !contains_expression (decoded))
         || reject_uri (error, uri, "a URI from a message cannot contain an expression or an invalid percent-escape");
}

/* Returns a new reference to the target for @key. On a cache miss it validates the URI, and creates the target. */
static GObject *
dup_target (DroverDynamicEndpoint *self, UriTemplate *uri_template, GString *key, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GObject *target = g_hash_table_lookup (self->cache, key);

  if (target != NULL)
    return g_object_ref (target);

  g_autoptr (GPtrArray) expanded_parts = g_ptr_array_new ();
  g_autoptr (GError) creation_error = NULL;

  for (char *part = key->str; expanded_parts->len < uri_template->parts->len; part += strlen (part) + 1)
    g_ptr_array_add (expanded_parts, part);
  if (!check_expansion (uri_template, expanded_parts, error)
      || (uri_template->is_untrusted && !check_untrusted_uri (self, expanded_parts->pdata[0], error)))
    return NULL;

  if ((target = create_target (self, expanded_parts, &creation_error)) == NULL)
    {
      *error = drover_exception_new ("org.apache.camel.NoSuchEndpointException", creation_error->message);
      return NULL;
    }

  if (g_hash_table_size (self->cache) >= self->cache_size)
    g_hash_table_remove_all (self->cache);
  g_hash_table_insert (self->cache, g_string_new_len (key->str, key->len), g_object_ref (target));
  return target;
}

/* The result of resolve_targets (). Most steps need only one target, and `first` saves them an array. */
typedef struct
{
  GObject *first;
  GPtrArray *all; /* NULL to collect only `first` */
} Targets;

static void
add_target (Targets *self, GObject *target)
{
  if (self->all != NULL)
    g_ptr_array_add (self->all, target);
  else if (self->first == NULL)
    self->first = target;
  else
    g_object_unref (target);
}

static void
resolve_uri (DroverDynamicEndpoint *self, UriTemplate *uri_template, GString *key, Targets *targets,
             DroverExchange *exchange)
{
  g_autoptr (GError) error = NULL;
  GObject *target = dup_target (self, uri_template, key, &error);

  if (target != NULL)
    add_target (targets, target);
  else if (!self->ignores_invalid)
    drover_exchange_take_error (exchange, g_steal_pointer (&error));
}

/* The first part of @key may be a list of URIs. Resolves each of them, with the options in the other parts. */
static void
resolve_untrusted_uris (DroverDynamicEndpoint *self, UriTemplate *uri_template, GString *key, Targets *targets,
                        DroverExchange *exchange)
{
  g_auto (GStrv) uris = split_uris (self, key->str);

  for (char **uri = uris; *uri != NULL; uri++)
    if (**uri != '\0')
      resolve_uri (self, uri_template, g_string_prepend (g_string_erase (key, 0, strlen (key->str)), *uri), targets,
                   exchange);
}

static gboolean
resolve_targets (DroverDynamicEndpoint *self, DroverExchange *exchange, Targets *targets)
{
  g_autoptr (GString) key = NULL;
  guint placeholder_index = 0;

  for (guint i = 0; i < self->templates->len && exchange->outcome.error == NULL; i++)
    {
      UriTemplate *uri_template = self->templates->pdata[i];

      if (uri_template->constant_target != NULL)
        {
          add_target (targets, g_object_ref (uri_template->constant_target));
          continue;
        }

      key = key != NULL ? key : g_string_sized_new (INITIAL_KEY_CAPACITY);
      if (expand_template (self, uri_template, exchange, &placeholder_index, key))
        (uri_template->is_untrusted ? resolve_untrusted_uris : resolve_uri) (self, uri_template, key, targets,
                                                                             exchange);
    }

  return exchange->outcome.error == NULL;
}

/* Returns the target, borrowed, if there is exactly one and it does not depend on the message; otherwise NULL. */
gpointer
drover_dynamic_endpoint_get_constant_target (DroverDynamicEndpoint *self)
{
  return self->templates->len == 1 ? ((UriTemplate *) self->templates->pdata[0])->constant_target : NULL;
}

/* Returns the targets for @exchange, possibly none; or NULL, with an error set on @exchange. */
GPtrArray *
drover_dynamic_endpoint_resolve_all (DroverDynamicEndpoint *self, DroverExchange *exchange)
{
  g_autoptr (GPtrArray) all = g_ptr_array_new_with_free_func (g_object_unref);

  return resolve_targets (self, exchange, &(Targets){ .all = all }) ? g_steal_pointer (&all) : NULL;
}

/* Returns a new reference to the first target; or NULL if there is none, or with an error set on @exchange. */
gpointer
drover_dynamic_endpoint_resolve_first (DroverDynamicEndpoint *self, DroverExchange *exchange)
{
  Targets targets = { NULL };

  if (!resolve_targets (self, exchange, &targets))
    g_clear_object (&targets.first);
  return targets.first;
}

void
drover_dynamic_endpoint_clear (DroverDynamicEndpoint *self)
{
  if (self->step == NULL)
    return;

  g_ptr_array_unref (self->templates);
  g_ptr_array_unref (self->placeholders);
  g_hash_table_unref (self->cache);
  g_mutex_clear (&self->lock);
}
