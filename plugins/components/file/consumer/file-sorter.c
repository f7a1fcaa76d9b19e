/* Orders a batch of files: by the sortBy keys and then by name, or randomly with shuffle. */

#include "file-sorter.h"

typedef struct
{
  DroverExpression *expression;
  gboolean reverse;
  gboolean ignore_case;
} SortKey;

struct FileSorter
{
  const FileOptions *options;
  RateLimitedLog *log;
  GArray *sort_keys; /* of SortKey */
};

static void
sort_key_clear (gpointer key)
{
  drover_expression_unref (((SortKey *) key)->expression);
}

static gboolean
skip_prefix (const char **text, const char *prefix)
{
  gboolean has_prefix = g_str_has_prefix (*text, prefix);

  *text += has_prefix ? strlen (prefix) : 0;
  return has_prefix;
}

static gboolean
add_sort_key (FileSorter *self, const char *source, GError **error)
{
  SortKey key = { .reverse = skip_prefix (&source, "reverse:") };

  key.ignore_case = skip_prefix (&source, "ignoreCase:");

  g_autofree char *text = strstr (source, "${") != NULL ? g_strdup (source) : g_strconcat ("${", source, "}", NULL);

  key.expression = drover_expression_new_simple (text, error);
  if (key.expression != NULL)
    g_array_append_val (self->sort_keys, key);
  return key.expression != NULL;
}

/* @options and @log must outlive the sorter. */
FileSorter *
file_sorter_new (const FileOptions *options, RateLimitedLog *log, GError **error)
{
  const char *sort_by = options->sorter.sort_by_source;
  g_auto (GStrv) keys = g_strsplit (sort_by != NULL ? sort_by : "", ";", -1);
  FileSorter *self = g_new (FileSorter, 1);

  *self = (FileSorter){ options, log, g_array_new (FALSE, FALSE, sizeof (SortKey)) };
  g_array_set_clear_func (self->sort_keys, sort_key_clear);
  for (char **key = keys; self != NULL && *key != NULL; key++)
    if (!add_sort_key (self, g_strstrip (*key), error))
      g_clear_pointer (&self, file_sorter_free);

  return self;
}

void
file_sorter_free (FileSorter *self)
{
  g_array_unref (self->sort_keys);
  g_free (self);
}

typedef struct
{
  GArray *sort_keys;
  GHashTable *values; /* FileRecord → GPtrArray of its value for each sort key */
} SortContext;

/* A NULL value sorts first. */
static int
compare_values (const SortKey *key, DroverValue *left, DroverValue *right)
{
  gint64 numbers[2];

  if (left == NULL || right == NULL)
    return (left != NULL) - (right != NULL);

  if (drover_value_get_value_type (left) == DROVER_VALUE_TYPE_INTEGER && drover_value_get_integer (left, &numbers[0])
      && drover_value_get_integer (right, &numbers[1]))
    return (numbers[0] > numbers[1]) - (numbers[0] < numbers[1]);

  return (key->ignore_case ? g_ascii_strcasecmp : strcmp) (drover_value_get_text (left), drover_value_get_text (right));
}

static int
compare_records (gconstpointer left_pointer, gconstpointer right_pointer, gpointer data)
{
  SortContext *context = data;
  FileRecord *left = *(FileRecord *const *) left_pointer;
  FileRecord *right = *(FileRecord *const *) right_pointer;

  for (guint i = 0; i < context->sort_keys->len; i++)
    {
      const SortKey *key = &g_array_index (context->sort_keys, SortKey, i);
      GPtrArray *left_values = g_hash_table_lookup (context->values, left);
      GPtrArray *right_values = g_hash_table_lookup (context->values, right);
      int order = compare_values (key, left_values->pdata[i], right_values->pdata[i]);

      if (order != 0)
        return key->reverse ? -order : order;
    }

  return strcmp (left->name, right->name);
}

/* @batch is an array of FileRecord. */
void
file_sorter_sort (FileSorter *self, GPtrArray *batch)
{
  g_autoptr (GHashTable) values = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_ptr_array_unref);

  for (guint i = 0; i < batch->len && self->sort_keys->len > 0; i++)
    {
      g_autoptr (DroverExchange) exchange = file_record_create_exchange (batch->pdata[i], self->options);
      GPtrArray *record_values = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref);

      for (guint j = 0; j < self->sort_keys->len; j++)
        {
          DroverExpression *key = g_array_index (self->sort_keys, SortKey, j).expression;
          g_autoptr (GError) error = NULL;
          DroverValue *value = NULL;

          if (!drover_expression_evaluate (key, exchange, &value, &error))
            rate_limited_log_warn (self->log, error->message, "Files may be out of order because sortBy failed");
          g_ptr_array_add (record_values, value);
        }
      g_hash_table_insert (values, batch->pdata[i], record_values);
    }

  g_ptr_array_sort_with_data (batch, compare_records, &(SortContext){ self->sort_keys, values });

  for (guint i = batch->len; self->options->sorter.shuffle && i > 1; i--)
    {
      gpointer *chosen = &batch->pdata[g_random_int_range (0, (gint32) i)];
      gpointer last = batch->pdata[i - 1];

      batch->pdata[i - 1] = *chosen;
      *chosen = last;
    }
}
