/* The built-in functions and methods for lists and numbers. */

#include "call-private.h"

#include "message/value-limits-private.h"

#include <stdckdint.h>
#include <string.h>

constexpr int MAX_RANGE_LENGTH = 1000000;
constexpr guint MAX_ARGUMENTS = 1000;

static gboolean
is_list (const DroverArgument *argument)
{
  return argument->value != NULL && argument->value->type == DROVER_VALUE_TYPE_LIST;
}

static GPtrArray *
create_item_array (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref);
}

/* Checks @items, which were split from @text_length bytes, against the limit on a value; or sets call->error. */
static gboolean
check_item_count (DroverCall *call, GPtrArray *items, gsize text_length)
{
  return *call->error == NULL
         && drover_check_value_size (text_length + items->len * DROVER_VALUE_OVERHEAD, "the list", call->error);
}

/* Returns the items of the first @count arguments as one array. As in Camel, text is a comma-separated list. */
static GPtrArray *
collect_items (DroverCall *call, guint count)
{
  GPtrArray *items = create_item_array ();

  for (const DroverArgument *argument = call->arguments; argument < call->arguments + count; argument++)
    {
      g_autoptr (DroverValue) value = is_list (argument) ? drover_value_ref (argument->value)
                                                         : drover_value_new_text (argument->text, argument->length);
      g_autoptr (DroverPartIterator) iterator = is_list (argument)
                                                    ? drover_part_iterator_new_list (value)
                                                    : drover_part_iterator_new_delimited (value, ",", NULL);

      for (DroverValue *item;
           check_item_count (call, items, argument->length) && (item = iterator->next (iterator, NULL)) != NULL;)
        g_ptr_array_add (items, item);
    }

  return items;
}

static DroverValue *
create_list (DroverCall *call)
{
  g_autoptr (GPtrArray) items = create_item_array ();

  for (const DroverArgument *argument = call->arguments; argument < call->arguments + call->count; argument++)
    if (argument->value != NULL)
      g_ptr_array_add (items, argument->value->type == DROVER_VALUE_TYPE_FILE
                                  ? drover_value_new_text (argument->text, argument->length)
                                  : drover_value_ref (argument->value));

  return drover_call_create_list (items);
}

/* As in Java's String.split (), trailing empty items are removed. */
static DroverValue *
split_by_regex (DroverCall *call)
{
  g_autoptr (GPtrArray) items = create_item_array ();
  g_autoptr (GMatchInfo) match = NULL;
  const DroverArgument *receiver = call->arguments;
  int item_start = 0, start, end;

  g_regex_match_full (call->regex, receiver->text, receiver->length, 0, G_REGEX_MATCH_DEFAULT, &match, call->error);
  for (; g_match_info_matches (match) && g_match_info_fetch_pos (match, 0, &start, &end)
         && check_item_count (call, items, receiver->length);
       g_match_info_next (match, call->error))
    if (end > 0)
      {
        g_ptr_array_add (items, drover_value_new_text (receiver->text + item_start, start - item_start));
        item_start = end;
      }
  g_ptr_array_add (items, drover_value_new_text (receiver->text + item_start, -1));

  while (item_start > 0 && items->len > 0 && ((DroverValue *) items->pdata[items->len - 1])->length == 0)
    g_ptr_array_remove_index (items, items->len - 1);
  return drover_call_create_list (items);
}

/* join (separator, prefix): the separator defaults to a comma, and the prefix precedes each item. */
static DroverValue *
join_items (DroverCall *call)
{
  g_autoptr (GPtrArray) items = collect_items (call, 1);
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < items->len && drover_is_value_size_allowed (text->len); i++)
    g_string_append_printf (text, "%s%s%s",
                            i == 0            ? ""
                            : call->count > 1 ? call->arguments[1].text
                                              : ",",
                            call->count > 2 ? call->arguments[2].text : "", drover_value_get_text (items->pdata[i]));

  return drover_value_new_text (text->str, text->len);
}

static DroverValue *
reverse_items (DroverCall *call)
{
  g_autoptr (GPtrArray) items = collect_items (call, call->count);
  g_autoptr (GPtrArray) reversed = g_ptr_array_sized_new (items->len);

  for (guint i = items->len; i-- > 0;)
    g_ptr_array_add (reversed, items->pdata[i]);
  return drover_call_create_list (reversed);
}

static DroverValue *
remove_duplicates (DroverCall *call)
{
  g_autoptr (GPtrArray) items = collect_items (call, call->count);
  g_autoptr (GPtrArray) distinct = g_ptr_array_new ();
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < items->len; i++)
    if (g_hash_table_add (seen, ((DroverValue *) items->pdata[i])->text))
      g_ptr_array_add (distinct, items->pdata[i]);
  return drover_call_create_list (distinct);
}

/* The index is an integer, "last", or an offset from the last item such as "last-1". */
static DroverValue *
get_item (DroverCall *call)
{
  g_autoptr (GPtrArray) items = collect_items (call, 1);
  const char *index_text = call->arguments[1].text;
  gint64 index = 0;

  if (g_str_has_prefix (index_text, "last"))
    index = (gint64) items->len - 1 + CLAMP (g_ascii_strtoll (index_text + strlen ("last"), NULL, 10), G_MININT, 1);
  else if (!drover_call_get_integer (call, 1, &index))
    return NULL;

  if (index < 0 || index >= items->len)
    return drover_simple_fail (call->error, "index %.40s is out of bounds for a list of length %u", index_text,
                               items->len);
  return drover_value_ref (items->pdata[index]);
}

/* The length of a list. For any other value: its length in characters if `variant` is set, otherwise 1 (0 for null). */
static DroverValue *
count_items (DroverCall *call)
{
  const DroverArgument *receiver = call->arguments;

  return drover_value_new_integer (is_list (receiver) ? (gint64) drover_value_get_n_items (receiver->value)
                                   : call->variant    ? g_utf8_strlen (receiver->text, -1)
                                                      : receiver->value != NULL);
}

/* If `variant` is set, text that is only whitespace is empty too. */
static DroverValue *
is_empty (DroverCall *call)
{
  const DroverArgument *receiver = call->arguments;

  return drover_value_new_boolean (
      is_list (receiver) ? drover_value_get_n_items (receiver->value) == 0
                         : receiver->length == (call->variant ? strspn (receiver->text, " \t\n\v\f\r") : 0));
}

static DroverValue *
contains_item (DroverCall *call)
{
  const DroverArgument *receiver = call->arguments;
  gboolean found = !is_list (receiver) && strstr (receiver->text, call->arguments[1].text) != NULL;

  for (gsize i = 0; is_list (receiver) && i < drover_value_get_n_items (receiver->value); i++)
    found |= g_str_equal (drover_value_get_item (receiver->value, i)->text, call->arguments[1].text);
  return drover_value_new_boolean (found);
}

/* Reads the arguments (min, max), or (max) with `variant` as the default for min. */
static gboolean
read_bounds (DroverCall *call, gint64 *min, gint64 *max)
{
  *min = call->variant;
  return (call->count == 1 || drover_call_get_integer (call, 0, min))
         && drover_call_get_integer (call, call->count - 1, max);
}

static DroverValue *
create_range (DroverCall *call)
{
  g_autoptr (GPtrArray) items = create_item_array ();
  gint64 min, max;

  if (!read_bounds (call, &min, &max))
    return NULL;
  if (max - min > MAX_RANGE_LENGTH)
    return drover_simple_fail (call->error, "range from %d to %d is too long; it may have at most %d items", (int) min,
                               (int) max, MAX_RANGE_LENGTH);

  for (gint64 i = min; i < max; i++)
    g_ptr_array_add (items, drover_value_new_integer (i));
  return drover_call_create_list (items);
}

static DroverValue *
generate_random_integer (DroverCall *call)
{
  gint64 min, max;

  if (!read_bounds (call, &min, &max))
    return NULL;
  return min < max ? drover_value_new_integer (g_random_int_range (min, max))
                   : drover_simple_fail (call->error, "min (%d) must be less than max (%d)", (int) min, (int) max);
}

/* The variants of reduce_integers (). */
enum
{
  SUM,
  AVERAGE,
  MAXIMUM,
  MINIMUM,
  ABSOLUTE,
};

static DroverValue *
reduce_integers (DroverCall *call)
{
  g_autoptr (GPtrArray) items = collect_items (call, call->count);
  gint64 result = 0;

  for (guint i = 0; i < items->len; i++)
    {
      g_autofree char *text = g_strstrip (g_strdup (drover_value_get_text (items->pdata[i])));
      gint64 number;

      if (!g_ascii_string_to_signed (text, 10, -G_MAXINT64, G_MAXINT64, &number, NULL))
        return drover_simple_fail (call->error, "\"%.40s\" is not a 64-bit integer", text);

      if (call->variant == ABSOLUTE)
        result = ABS (number);
      else if (call->variant == MAXIMUM || call->variant == MINIMUM)
        result = i == 0 || (number > result) == (call->variant == MAXIMUM) ? number : result;
      else if (ckd_add (&result, result, number))
        return drover_simple_fail (call->error, "adding %" G_GINT64_FORMAT " overflows a 64-bit integer", number);
    }

  return items->len > 0 ? drover_value_new_integer (call->variant == AVERAGE ? result / (gint64) items->len : result)
                        : NULL;
}

/* `variant` is 1 for ceil and -1 for floor. */
static DroverValue *
round_number (DroverCall *call)
{
  char *end;
  double number = g_ascii_strtod (call->arguments[0].text, &end);

  if (end == call->arguments[0].text || *end != '\0' || !(ABS (number) < 0x1p53))
    return drover_simple_fail (call->error, "\"%.40s\" is not a number with a magnitude below 2^53",
                               call->arguments[0].text);

  gint64 truncated = (gint64) number;

  return drover_value_new_integer ((number - (double) truncated) * call->variant > 0 ? truncated + call->variant
                                                                                     : truncated);
}

#define FUNCTION DROVER_CALL_FUNCTION
#define METHOD DROVER_CALL_METHOD
#define STATIC_FUNCTION (DROVER_CALL_FUNCTION | DROVER_CALL_NO_RECEIVER)
#define NULL_SAFE_FUNCTION (DROVER_CALL_FUNCTION | DROVER_CALL_NULLABLE_RECEIVER)

const DroverCallee drover_list_callees[] = {
  { "list", create_list, STATIC_FUNCTION | DROVER_CALL_BYTES, 0, MAX_ARGUMENTS },
  { "split", split_by_regex, FUNCTION | METHOD | DROVER_CALL_REGEX, 1, 1 },
  { "join", join_items, FUNCTION | DROVER_CALL_RECEIVER_LAST, 0, 2 },
  { "reverse", reverse_items, NULL_SAFE_FUNCTION, 0, MAX_ARGUMENTS },
  { "distinct", remove_duplicates, NULL_SAFE_FUNCTION, 0, MAX_ARGUMENTS },
  { "get", get_item, METHOD, 1, 1 },
  { "size", count_items, NULL_SAFE_FUNCTION },
  { "size", count_items, METHOD },
  { "length", count_items, METHOD, .variant = TRUE },
  { "isEmpty", is_empty, NULL_SAFE_FUNCTION, .variant = TRUE },
  { "isEmpty", is_empty, METHOD },
  { "isBlank", is_empty, METHOD, .variant = TRUE },
  { "contains", contains_item, FUNCTION | METHOD, 1, 1 },
  { "range", create_range, STATIC_FUNCTION, 1, 2, 1 },
  { "random", generate_random_integer, STATIC_FUNCTION, 1, 2, 0 },
  { "sum", reduce_integers, NULL_SAFE_FUNCTION, 0, MAX_ARGUMENTS, SUM },
  { "average", reduce_integers, NULL_SAFE_FUNCTION, 0, MAX_ARGUMENTS, AVERAGE },
  { "max", reduce_integers, NULL_SAFE_FUNCTION, 0, MAX_ARGUMENTS, MAXIMUM },
  { "min", reduce_integers, NULL_SAFE_FUNCTION, 0, MAX_ARGUMENTS, MINIMUM },
  { "abs", reduce_integers, FUNCTION, .variant = ABSOLUTE },
  { "ceil", round_number, FUNCTION, .variant = 1 },
  { "floor", round_number, FUNCTION, .variant = -1 },
  { NULL },
};
