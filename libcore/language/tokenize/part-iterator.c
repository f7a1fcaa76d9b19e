/* Iterators over the items of a list and over delimited text. */

#include "language/tokenize/part-iterator-private.h"

#include "language/expression-private.h"
#include "scanner-private.h"

#include <string.h>

typedef struct
{
  DroverPartIterator iterator;
  DroverValue *value;
  gsize index; /* of the next item of a list */

  /* Only for delimited text. */
  char *delimiter;
  DroverScanPattern pattern;
  DroverScanner scanner;
} ValueIterator;

static void
value_iterator_free (DroverPartIterator *iterator)
{
  ValueIterator *self = (ValueIterator *) iterator;

  drover_value_unref (self->value);
  g_free (self->delimiter);
  drover_scanner_clear (&self->scanner);
  g_free (self);
}

static DroverValue *
read_next_item (DroverPartIterator *iterator, GError **error)
{
  ValueIterator *self = (ValueIterator *) iterator;

  return self->index < drover_value_get_n_items (self->value)
             ? drover_value_ref (drover_value_get_item (self->value, self->index++))
             : NULL;
}

/* Iterates over the items of a list. Any other value is a single part, and NULL has no parts. */
DroverPartIterator *
drover_part_iterator_new_list (DroverValue *value)
{
  ValueIterator *self = g_new (ValueIterator, 1);

  *self = (ValueIterator){ { read_next_item, value_iterator_free }, drover_value_ref (value) };
  return &self->iterator;
}

static DroverValue *
read_next_delimited (DroverPartIterator *iterator, GError **error)
{
  ValueIterator *self = (ValueIterator *) iterator;

  return drover_scanner_read_delimited (&self->scanner, &self->pattern, error);
}

/* Iterates over the text between delimiters, omitting an empty first or last part. A file is read incrementally. */
DroverPartIterator *
drover_part_iterator_new_delimited (DroverValue *value, const char *delimiter, GError **error)
{
  g_autoptr (DroverPartIterator) iterator = drover_part_iterator_new_list (value);
  ValueIterator *self = (ValueIterator *) iterator;

  if (value == NULL || *delimiter == '\0')
    return g_steal_pointer (&iterator);

  iterator->next = read_next_delimited;
  self->delimiter = g_strdup (delimiter);
  self->pattern = (DroverScanPattern){ self->delimiter, strlen (delimiter) };
  return drover_scanner_open (&self->scanner, value, error) ? g_steal_pointer (&iterator) : NULL;
}

/* Evaluates @expression and iterates over the result. Uses the language's own iterator if it has one, and the items if
 * the result is a list. Otherwise splits the text at @delimiter: NULL means a comma, and "false" disables splitting. */
DroverPartIterator *
drover_part_iterator_new_for_expression (DroverExpression *expression, DroverExchange *exchange, const char *delimiter,
                                         GError **error)
{
  g_autoptr (DroverValue) value = NULL;

  if (expression->create_iterator != NULL)
    return expression->create_iterator (expression, exchange, error);
  if (!drover_expression_evaluate (expression, exchange, &value, error))
    return NULL;

  return value == NULL || value->type == DROVER_VALUE_TYPE_LIST || g_strcmp0 (delimiter, "false") == 0
             ? drover_part_iterator_new_list (value)
             : drover_part_iterator_new_delimited (value, delimiter != NULL ? delimiter : ",", error);
}
