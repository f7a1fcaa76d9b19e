/* Bounds the retries of a message of which only a part fails.
 *
 * A source delivers the whole message again, which repeats the parts that succeeded. So the failures of each part are
 * counted across deliveries, and on its last attempt the part is stored instead. An attempt counts only if another
 * part succeeded: when everything fails, as in an outage, a retry repeats nothing, and the source keeps the message. */

#include "part-failures-private.h"

#include "route/compiler/step-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"
#include "route/runtime/unit-of-work-private.h"

constexpr guint MAX_ATTEMPTS = 5;

/* A part that fails after it has passed its send is not stored: its route begins to wait for confirmations, and the
 * count starts again. */
constexpr guint MAX_UNCONFIRMED_ATTEMPTS = 2;

/* The limit on the parts that one attempt records. The table of counts is emptied when it has twice as many. */
constexpr guint MAX_TRACKED_PARTS = 1 << 18;

struct _DroverPartFailures
{
  GMutex lock;
  GHashTable *counts;   /* lock: a part's key → its counted failures */
  GHashTable *attempts; /* lock: an incomplete unit of work → the set of the keys of its failed parts */
};

DroverPartFailures *
drover_part_failures_new (void)
{
  DroverPartFailures *self = g_new0 (DroverPartFailures, 1);

  g_mutex_init (&self->lock);
  self->counts = g_hash_table_new (NULL, NULL);
  self->attempts = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_hash_table_unref);
  return self;
}

void
drover_part_failures_free (DroverPartFailures *self)
{
  g_hash_table_unref (self->counts);
  g_hash_table_unref (self->attempts);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static guint64
add_value_to_digest (guint64 digest, DroverValue *value)
{
  return value != NULL ? drover_digest_add (digest, value->text, strlen (value->text) + 1) : digest;
}

/* Returns a key that is the same in each delivery. A step may add a timestamp to the body, so the body is used only if
 * no header identifies the message. Two parts with the same key are merely stored earlier. */
static gpointer
compute_key (DroverExchange *part)
{
  const char *source_id = drover_unit_of_work_get_source (part->completion.unit_of_work)->id;
  const char *failed_at = part->outcome.failed_at != NULL ? part->outcome.failed_at : "";
  DroverValue *identity = drover_exchange_get_header (part, "CamelFileName");
  guint64 digest = drover_digest_add (DROVER_DIGEST_INIT, source_id, strlen (source_id) + 1);

  if (identity == NULL)
    identity = drover_exchange_get_header (part, "CamelKafkaOffset");
  if (identity == NULL)
    identity = drover_exchange_get_header (part, "JMSMessageID");

  digest = drover_digest_add (digest, failed_at, strlen (failed_at) + 1);
  digest = add_value_to_digest (digest, identity != NULL ? identity : part->message.body);
  return GSIZE_TO_POINTER (
      (gsize) add_value_to_digest (digest, drover_exchange_get_property (part, "CamelSplitIndex")));
}

/* Records that @part has failed. Returns TRUE if this is its last attempt, and the caller must store it. */
gboolean
drover_exchange_count_part_failure (DroverExchange *part)
{
  DroverUnitOfWork *unit_of_work = part->completion.unit_of_work;

  if (!drover_unit_of_work_is_redeliverable (unit_of_work))
    return FALSE;

  DroverPartFailures *self = drover_unit_of_work_get_source (unit_of_work)->engine->part_failures;
  gpointer key = compute_key (part);
  guint max_attempts =
      part == part->root && part->root_state.has_awaited_confirmations ? MAX_UNCONFIRMED_ATTEMPTS : MAX_ATTEMPTS;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (GPOINTER_TO_UINT (g_hash_table_lookup (self->counts, key)) >= max_attempts - 1)
    return g_hash_table_remove (self->counts, key);

  GHashTable *keys = g_hash_table_lookup (self->attempts, unit_of_work);

  if (keys == NULL)
    g_hash_table_insert (self->attempts, unit_of_work, keys = g_hash_table_new (NULL, NULL));
  if (g_hash_table_size (keys) < MAX_TRACKED_PARTS)
    g_hash_table_add (keys, key);
  drover_unit_of_work_mark_part_failed (unit_of_work);
  return FALSE;
}

/* Called before the source learns the outcome of @unit_of_work, if drover_exchange_count_part_failure () marked it. */
void
drover_part_failures_end_attempt (DroverPartFailures *self, DroverUnitOfWork *unit_of_work, gboolean is_counted)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GHashTableIter iterator;
  gpointer key;

  if (g_hash_table_size (self->counts) >= 2 * MAX_TRACKED_PARTS)
    g_hash_table_remove_all (self->counts);

  g_hash_table_iter_init (&iterator, g_hash_table_lookup (self->attempts, unit_of_work));
  while (is_counted && g_hash_table_iter_next (&iterator, &key, NULL))
    g_hash_table_insert (self->counts, key,
                         GUINT_TO_POINTER (GPOINTER_TO_UINT (g_hash_table_lookup (self->counts, key)) + 1));
  g_hash_table_remove (self->attempts, unit_of_work);
}
