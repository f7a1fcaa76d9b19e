/* The keys of the files that were delivered, for the idempotent option. Thread-safe. */

#include "idempotent-repository.h"

#include "../file-expression.h"

/* The size of Camel's default repository. */
constexpr guint BASE_CAPACITY = 1000;

struct IdempotentRepository
{
  const FileOptions *options;
  FileRecordTable *records;
  RateLimitedLog *log;
  DroverExpression *key_expression; /* NULL without idempotentKey */

  GMutex lock;
  GHashTable *keys;       /* lock */
  GQueue insertion_order; /* lock: the strings in `keys`, oldest first */
};

/* The arguments must outlive the repository. */
IdempotentRepository *
idempotent_repository_new (const FileOptions *options, FileRecordTable *records, RateLimitedLog *log, GError **error)
{
  DroverExpression *key_expression = NULL;

  if (!file_expression_compile (options->idempotent.key_source, &key_expression, error))
    return NULL;

  IdempotentRepository *self = g_new (IdempotentRepository, 1);

  *self = (IdempotentRepository){ options, records, log, key_expression };
  g_mutex_init (&self->lock);
  self->keys = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return self;
}

void
idempotent_repository_free (IdempotentRepository *self)
{
  g_clear_pointer (&self->key_expression, drover_expression_unref);
  g_queue_clear (&self->insertion_order);
  g_hash_table_unref (self->keys);
  g_mutex_clear (&self->lock);
  g_free (self);
}

/* With noop and no idempotentKey, no keys are stored: FILE_STATE_DONE marks a delivered file while it exists. */
static gboolean
is_enabled (IdempotentRepository *self)
{
  return self->options->idempotent.enabled && (!self->options->completion.noop || self->key_expression != NULL);
}

static char *
build_key (IdempotentRepository *self, DroverExchange *exchange)
{
  const char *name = drover_value_get_text (drover_exchange_get_header (exchange, "CamelFileName"));
  g_autoptr (GError) error = NULL;
  char *key = self->key_expression != NULL ? file_expression_evaluate (self->key_expression, exchange, &error) : NULL;

  if (error != NULL)
    rate_limited_log_warn (self->log, error->message,
                           "Using the file name as the key of %s because idempotentKey failed", name);
  return key != NULL ? key : g_strdup (name);
}

gboolean
idempotent_repository_contains (IdempotentRepository *self, const FileRecord *record)
{
  if (!is_enabled (self))
    return FALSE;

  g_autoptr (DroverExchange) exchange = file_record_create_exchange (record, self->options);
  g_autofree char *key = build_key (self, exchange);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return g_hash_table_contains (self->keys, key);
}

/* Adds the key of the file whose headers are in @exchange, and evicts the oldest key if the repository is full. */
void
idempotent_repository_add (IdempotentRepository *self, DroverExchange *exchange)
{
  if (!is_enabled (self))
    return;

  g_autofree char *key = build_key (self, exchange);

  /* With fewer keys than files, the files that stay in the directory would be consumed again endlessly. */
  guint capacity = BASE_CAPACITY + file_record_table_get_size (self->records);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (g_hash_table_contains (self->keys, key))
    return;

  g_queue_push_tail (&self->insertion_order, key);
  g_hash_table_add (self->keys, g_steal_pointer (&key));
  if (self->insertion_order.length > capacity)
    g_hash_table_remove (self->keys, g_queue_pop_head (&self->insertion_order));
}
