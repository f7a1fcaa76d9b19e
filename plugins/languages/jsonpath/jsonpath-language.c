/* The jsonpath language: parses the input as JSON, evaluates a path on it, and converts the result to a value. */

#include "path.h"

#define DROVER_TYPE_JSONPATH_LANGUAGE (drover_jsonpath_language_get_type ())
G_DECLARE_FINAL_TYPE (DroverJsonpathLanguage, drover_jsonpath_language, DROVER, JSONPATH_LANGUAGE, DroverLanguage)

struct _DroverJsonpathLanguage
{
  DroverLanguage parent_instance;
  gboolean suppresses_errors;
  gboolean writes_json;
  gboolean unpacks_array;

  char *text;
  Term *path;
};

G_DEFINE_FINAL_TYPE (DroverJsonpathLanguage, drover_jsonpath_language, DROVER_TYPE_LANGUAGE)

static const DroverOption options[] = {
  DROVER_OPTION ("suppressExceptions", BOOLEAN, DroverJsonpathLanguage, suppresses_errors, "false",
                 "Whether a path with no match gives no value instead of an error"),
  DROVER_OPTION ("writeAsString", BOOLEAN, DroverJsonpathLanguage, writes_json, "false",
                 "Whether each result is serialized as JSON, even a string"),
  DROVER_OPTION ("unpackArray", BOOLEAN, DroverJsonpathLanguage, unpacks_array, "false",
                 "Whether a list with one item is replaced by that item"),
  DROVER_OPTIONS_ONLY ("allowSimple allowEasyPredicate", "true"),
  { NULL },
};

static gboolean
compile (DroverLanguage *language, const char *text, GError **error)
{
  DroverJsonpathLanguage *self = DROVER_JSONPATH_LANGUAGE (language);

  self->text = g_strdup (text);
  self->path = path_parse (text, error);
  return self->path != NULL;
}

static DroverValue *
convert_node (DroverJsonpathLanguage *self, const Json *node, GString **scratch)
{
  if (node->kind == JSON_TEXT && !self->writes_json)
    return drover_value_new_text (node->text, node->length);
  if (node->kind == JSON_INTEGER)
    return drover_value_new_integer (node->integer);
  if (node->kind == JSON_BOOLEAN)
    return drover_value_new_boolean (node->integer != 0);

  *scratch = *scratch != NULL ? g_string_truncate (*scratch, 0) : g_string_new (NULL);
  json_write (node, *scratch);
  return drover_value_new_text ((*scratch)->str, (*scratch)->len);
}

static DroverValue *
convert_matches (DroverJsonpathLanguage *self, GPtrArray *matches, DroverLanguageUse use)
{
  gboolean is_definite = path_is_definite (self->path);
  const Json *single_match = is_definite && matches->len > 0 ? matches->pdata[0] : NULL;
  gboolean is_array = single_match != NULL && single_match->kind == JSON_ARRAY;
  guint count = is_array ? single_match->length : matches->len;
  g_autoptr (GString) scratch = NULL;

  if (is_definite && (single_match == NULL || single_match->kind == JSON_NULL))
    return NULL;
  if (single_match != NULL && (!is_array || (self->writes_json && use == DROVER_LANGUAGE_USE_VALUE)))
    return convert_node (self, single_match, &scratch);
  if (use == DROVER_LANGUAGE_USE_CONDITION)
    return drover_value_new_boolean (count > 0);

  g_autoptr (GPtrArray) items = g_ptr_array_new_full (count, (GDestroyNotify) drover_value_unref);

  for (guint i = 0; i < count; i++)
    g_ptr_array_add (items, convert_node (self, is_array ? &single_match->items[i] : matches->pdata[i], &scratch));

  return count == 1 && (self->unpacks_array || use == DROVER_LANGUAGE_USE_SCALAR)
             ? drover_value_ref (items->pdata[0])
             : drover_value_new_list ((DroverValue **) items->pdata, items->len);
}

static JsonDocument *
read_document (DroverValue *input, GError **error)
{
  g_autofree char *converted = NULL;
  gsize length;
  const char *text = drover_value_read_text (input, &length, error);

  if (text != NULL && (g_str_has_prefix (text, "\xff\xfe") || g_str_has_prefix (text, "\xfe\xff")))
    text = converted = g_convert (text, length, "UTF-8", "UTF-16", NULL, &length, error);
  return text != NULL ? json_document_read (text, length, error) : NULL;
}

static DroverValue *
evaluate (DroverLanguage *language, DroverExchange *exchange, DroverValue *input, DroverLanguageUse use, GError **error)
{
  DroverJsonpathLanguage *self = DROVER_JSONPATH_LANGUAGE (language);
  g_autoptr (JsonDocument) document = read_document (input, error);

  if (document == NULL)
    return NULL;

  g_autoptr (GPtrArray) allocations = g_ptr_array_new_with_free_func (g_free);
  PathEvaluation evaluation = { json_document_get_root (document), exchange, allocations };
  g_autoptr (GPtrArray) matches = path_select (self->path, evaluation.root, &evaluation);

  if (evaluation.error != NULL)
    g_propagate_error (error, evaluation.error);
  else if (matches->len == 0 && path_is_definite (self->path) && !self->suppresses_errors)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "No results for path: %s", self->text);
  else
    return convert_matches (self, matches, use);

  return NULL;
}

static void
drover_jsonpath_language_finalize (GObject *object)
{
  DroverJsonpathLanguage *self = DROVER_JSONPATH_LANGUAGE (object);

  g_clear_pointer (&self->path, term_free);
  g_free (self->text);

  G_OBJECT_CLASS (drover_jsonpath_language_parent_class)->finalize (object);
}

static void
drover_jsonpath_language_class_init (DroverJsonpathLanguageClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_jsonpath_language_finalize;
  DROVER_LANGUAGE_CLASS (klass)->options = options;
  DROVER_LANGUAGE_CLASS (klass)->compile = compile;
  DROVER_LANGUAGE_CLASS (klass)->evaluate = evaluate;
}

static void
drover_jsonpath_language_init (DroverJsonpathLanguage *self)
{
}

DROVER_DEFINE_PLUGIN (LANGUAGE, "jsonpath", "JSONPath, with filters", drover_jsonpath_language_get_type)
