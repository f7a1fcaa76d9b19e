/* Evaluates a parsed JSONPath on a document. */

#include "path.h"

#include <math.h>
#include <string.h>

#define TERM(term, index) ((const Term *) (term)->terms->pdata[index])

static gboolean evaluate_condition (const Term *condition, const Json *current, PathEvaluation *evaluation);

/* Whether @path can match at most one node. */
gboolean
path_is_definite (const Term *path)
{
  for (guint i = 0; i < path->terms->len; i++)
    {
      const Term *segment = TERM (path, i);

      if (segment->kind == TERM_DESCENT || segment->terms->len > 1
          || (segment->terms->len == 1 && TERM (segment, 0)->kind != TERM_NAME
              && TERM (segment, 0)->kind != TERM_INDEX))
        return FALSE;
    }

  return TRUE;
}

static gpointer
track_allocation (PathEvaluation *evaluation, gpointer memory)
{
  g_ptr_array_add (evaluation->allocations, memory);
  return memory;
}

static const Json *
create_node (PathEvaluation *evaluation, Json node)
{
  return track_allocation (evaluation, g_memdup2 (&node, sizeof node));
}

static void
add_match (GPtrArray *matches, const Json *node)
{
  if (node != NULL)
    g_ptr_array_add (matches, (gpointer) node);
}

static void
add_descendants (const Json *node, GPtrArray *matches)
{
  add_match (matches, node);
  for (guint32 i = 0; i < json_count_items (node); i++)
    add_descendants (&node->items[i], matches);
}

/* Returns the number of characters, items or members, or -1 for any other kind of node. */
static gint64
get_length (const Json *node)
{
  gint64 length =
      node->kind == JSON_TEXT || node->kind == JSON_ARRAY || node->kind == JSON_OBJECT ? (gint64) node->length : -1;

  for (guint32 i = 0; node->kind == JSON_TEXT && i < node->length; i++)
    length -= (node->text[i] & 0xc0) == 0x80;
  return length;
}

/* A negative @index counts from the end. */
static gint64
resolve_index (const Json *array, gint64 index)
{
  return index < 0 ? index + array->length : index;
}

/* Applies a name, an index or length(), each of which matches at most one node. */
static const Json *
select_one (const Term *term, const Json *node, PathEvaluation *evaluation)
{
  if (term->kind == TERM_NAME)
    return json_find_member (node, term->text, strlen (term->text));
  if (term->kind == TERM_LENGTH)
    return get_length (node) >= 0 ? create_node (evaluation, (Json){ JSON_INTEGER, .integer = get_length (node) })
                                  : NULL;

  guint64 index = resolve_index (node, term->numbers[0]);

  return node->kind == JSON_ARRAY && index < node->length ? &node->items[index] : NULL;
}

/*
 * A filter tests each item of an array, but tests an object itself. After ".." (@follows_descent), arrays are skipped,
 * since the descent already yields their items and each object must be tested once.
 */
static void
apply_filter (const Term *condition, const Json *node, gboolean follows_descent, PathEvaluation *evaluation,
              GPtrArray *matches)
{
  if (node->kind == JSON_OBJECT && evaluate_condition (condition, node, evaluation))
    add_match (matches, node);
  for (guint32 i = 0; node->kind == JSON_ARRAY && !follows_descent && i < node->length; i++)
    if (evaluate_condition (condition, &node->items[i], evaluation))
      add_match (matches, &node->items[i]);
}

static void
apply_selector (const Term *selector, const Json *node, gboolean follows_descent, PathEvaluation *evaluation,
                GPtrArray *matches)
{
  if (selector->kind == TERM_WILDCARD)
    for (guint32 i = 0; i < json_count_items (node); i++)
      add_match (matches, &node->items[i]);
  else if (selector->kind == TERM_FILTER)
    apply_filter (TERM (selector, 0), node, follows_descent, evaluation, matches);
  else if (selector->kind != TERM_SLICE)
    add_match (matches, select_one (selector, node, evaluation));
  else if (node->kind == JSON_ARRAY)
    for (gint64 i = MAX (resolve_index (node, selector->numbers[0]), 0);
         i < MIN (resolve_index (node, selector->numbers[1]), node->length); i++)
      add_match (matches, &node->items[i]);
}

static const Json *
find_start (const Term *path, const Json *current, PathEvaluation *evaluation)
{
  return *path->text == '@' ? current : evaluation->root;
}

/* Returns the node that a definite path matches, or NULL. */
static const Json *
select_definite (const Term *path, const Json *current, PathEvaluation *evaluation)
{
  const Json *node = find_start (path, current, evaluation);

  for (guint i = 0; node != NULL && i < path->terms->len; i++)
    node =
        select_one (TERM (path, i)->kind == TERM_UNION ? TERM (TERM (path, i), 0) : TERM (path, i), node, evaluation);
  return node;
}

/* Returns a new array of the matching nodes, which the document or @evaluation owns. */
GPtrArray *
path_select (const Term *path, const Json *current, PathEvaluation *evaluation)
{
  GPtrArray *matches = g_ptr_array_new ();
  gboolean is_definite = path_is_definite (path);

  add_match (matches,
             is_definite ? select_definite (path, current, evaluation) : find_start (path, current, evaluation));
  for (guint i = 0; !is_definite && i < path->terms->len; i++)
    {
      const Term *segment = TERM (path, i);
      g_autoptr (GPtrArray) nodes = matches;

      matches = g_ptr_array_new ();
      for (guint j = 0; j < nodes->len; j++)
        {
          const Json *node = nodes->pdata[j];

          if (segment->kind == TERM_DESCENT)
            add_descendants (node, matches);
          if (segment->kind == TERM_LENGTH)
            add_match (matches, select_one (segment, node, evaluation));
          for (guint k = 0; k < segment->terms->len; k++)
            apply_selector (TERM (segment, k), node, i > 0 && TERM (path, i - 1)->kind == TERM_DESCENT, evaluation,
                            matches);
        }
    }

  return matches;
}

/* Returns all the matches of @path as one array node, or NULL if there are none. */
static const Json *
select_as_array (const Term *path, const Json *current, PathEvaluation *evaluation)
{
  g_autoptr (GPtrArray) matches = path_select (path, current, evaluation);

  if (matches->len == 0)
    return NULL;

  Json *items = track_allocation (evaluation, g_new (Json, matches->len));

  for (guint i = 0; i < matches->len; i++)
    items[i] = *(const Json *) matches->pdata[i];
  return create_node (evaluation, (Json){ JSON_ARRAY, matches->len, .items = items });
}

/* Returns NULL if @term is a path with no match, or on an error. */
static const Json *
evaluate_operand (const Term *term, const Json *current, PathEvaluation *evaluation)
{
  g_autoptr (DroverValue) value = NULL;
  gsize length;

  if (term->kind == TERM_PATH)
    return (path_is_definite (term) ? select_definite : select_as_array) (term, current, evaluation);
  if (term->kind != TERM_SIMPLE)
    return &term->literal;
  if (evaluation->error != NULL
      || !drover_expression_evaluate (term->simple, evaluation->exchange, &value, &evaluation->error))
    return NULL;

  const char *text = drover_value_read_text (value, &length, &evaluation->error);
  char *valid = text != NULL ? track_allocation (evaluation, g_utf8_make_valid (text, length)) : NULL;

  return valid != NULL ? create_node (evaluation, (Json){ JSON_TEXT, strlen (valid), .text = valid }) : NULL;
}

static long double
read_number (const Json *node)
{
  if (node->kind != JSON_TEXT)
    return json_get_number (node);

  g_autofree char *text = g_strndup (node->text, node->length);
  char *end;
  double number = g_ascii_strtod (text, &end);
  gint64 integer;

  if (end == text || end != text + node->length)
    return NAN;
  return g_ascii_string_to_signed (text, 10, G_MININT64, G_MAXINT64, &integer, NULL) ? (long double) integer : number;
}

/*
 * Returns OPERATOR_LESS, OPERATOR_EQUAL or OPERATOR_GREATER, or 0 if the values differ and have no order. A string that
 * is compared with a number is converted to a number.
 */
static Operator
compare_values (const Json *left, const Json *right)
{
  gboolean are_strings = left->kind == JSON_TEXT && right->kind == JSON_TEXT;
  int order = are_strings ? memcmp (left->text, right->text, MIN (left->length, right->length)) : 0;
  long double difference = !are_strings ? read_number (left) - read_number (right)
                           : order != 0 ? order
                                        : (long double) left->length - right->length;

  if (isnan (difference))
    return json_equal (left, right) ? OPERATOR_EQUAL : 0;
  return difference < 0 ? OPERATOR_LESS : difference > 0 ? OPERATOR_GREATER : OPERATOR_EQUAL;
}

static gboolean
has_item (const Json *array, const Json *item)
{
  for (guint32 i = 0; array->kind == JSON_ARRAY && i < array->length; i++)
    if (compare_values (&array->items[i], item) == OPERATOR_EQUAL)
      return TRUE;

  return FALSE;
}

static gboolean
evaluate_comparison (const Term *self, const Json *current, PathEvaluation *evaluation)
{
  Operator operator_code = self->numbers[0];
  const Json *left = evaluate_operand (TERM (self, 0), current, evaluation);
  const Json *right = evaluate_operand (TERM (self, 1), current, evaluation);

  if (left == NULL || right == NULL)
    return operator_code == OPERATOR_UNEQUAL || operator_code == OPERATOR_NOT_IN;

  switch (operator_code)
    {
    case OPERATOR_MATCHES:
      return left->kind == JSON_TEXT && g_utf8_validate_len (left->text, left->length, NULL)
             && g_regex_match_full (TERM (self, 1)->regex, left->text, left->length, 0, G_REGEX_MATCH_DEFAULT, NULL,
                                    evaluation->error == NULL ? &evaluation->error : NULL);
    case OPERATOR_IN:
    case OPERATOR_NOT_IN:
      return has_item (right, left) == (operator_code == OPERATOR_IN);
    case OPERATOR_CONTAINS:
      return left->kind == JSON_TEXT && right->kind == JSON_TEXT
                 ? memmem (left->text, left->length, right->text, right->length) != NULL
                 : has_item (left, right);
    case OPERATOR_SIZE:
      return get_length (left) == read_number (right);
    case OPERATOR_EMPTY:
      return get_length (left) >= 0 && right->kind == JSON_BOOLEAN && (get_length (left) == 0) == right->integer;
    case OPERATOR_UNEQUAL:
      return compare_values (left, right) != OPERATOR_EQUAL;
    default:
      return (compare_values (left, right) & operator_code) != 0;
    }
}

static gboolean
evaluate_condition (const Term *condition, const Json *current, PathEvaluation *evaluation)
{
  if (condition->kind == TERM_COMPARISON || condition->kind == TERM_PATH)
    {
      guint allocation_count = evaluation->allocations->len;
      gboolean result = condition->kind == TERM_PATH ? evaluate_operand (condition, current, evaluation) != NULL
                                                     : evaluate_comparison (condition, current, evaluation);

      if (evaluation->allocations->len > allocation_count)
        g_ptr_array_set_size (evaluation->allocations, allocation_count);
      return result;
    }
  if (condition->kind == TERM_NOT)
    return !evaluate_condition (TERM (condition, 0), current, evaluation);

  for (guint i = 0; i < condition->terms->len; i++)
    if (evaluate_condition (TERM (condition, i), current, evaluation) == (condition->kind == TERM_OR))
      return condition->kind == TERM_OR;

  return condition->kind == TERM_AND;
}
