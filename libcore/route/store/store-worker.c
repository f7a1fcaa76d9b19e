/* Runs the reads and writes of an engine's store on a thread of their own, in batches.
 *
 * The thread belongs to no pool, because a forced shutdown cancels the pools while it stores their messages. It exists
 * only while there is work, and holds a reference to the engine. `is_running` is set exactly while a thread will still
 * look at `pending`. Each round takes all of `pending`, so the work that arrives during one commit shares the next. */

#include "store-worker-private.h"

#include "base/log-private.h"
#include "lifecycle/lifecycle-private.h"
#include "lifecycle/shutdown/shutdown-control-private.h"
#include "route/runtime/suspension-private.h"

#include <drover/base/drover-error.h>

/* The limits of one transaction. Failing exchanges are suspended while more than this is pending. */
constexpr guint MAX_BATCH_LENGTH = 8192;
constexpr gsize MAX_BATCH_BYTES = 16 << 20;

/* After this many consecutive messages have failed on their own, the rest of the round fails with the same error. */
constexpr guint MAX_CONSECUTIVE_FAILURES = 3;

/* The rounds that a shutdown waits for: the current one, that of its writes, and that of the removals they cause. */
constexpr guint SHUTDOWN_ROUND_COUNT = 3;

typedef struct
{
  DroverStoreReadFunc func;
  gpointer data;
} Read;

typedef struct
{
  GPtrArray *writes;
  gsize write_bytes;
  GArray *removed_ids;
  GArray *released_ids;
  GArray *reads;
  GQueue throttled; /* DroverSuspension */
} Round;

struct _DroverStoreWorker
{
  DroverEngine *engine; /* the owner; borrowed */

  GMutex lock;
  gboolean is_running;           /* lock */
  Round pending;                 /* lock; initialized if `writes` is not NULL */
  GHashTable *waiting_shutdowns; /* lock: a reference to a shutdown → the rounds that it still waits for */
};

DroverStoreWorker *
drover_store_worker_new (DroverEngine *engine)
{
  DroverStoreWorker *self = g_new0 (DroverStoreWorker, 1);

  self->engine = engine;
  self->waiting_shutdowns = g_hash_table_new (NULL, NULL);
  g_mutex_init (&self->lock);
  return self;
}

void
drover_store_worker_free (DroverStoreWorker *self)
{
  g_hash_table_unref (self->waiting_shutdowns);
  g_mutex_clear (&self->lock);
  g_free (self);
}

/* Returns how many of @writes fit in one transaction: at least 1, and at most @max_count. */
static guint
measure_batch (DroverStoreWrite **writes, guint max_count)
{
  guint count = 1;

  for (gsize size = writes[0]->size; count < max_count && size < MAX_BATCH_BYTES; count++)
    size += writes[count]->size;
  return count;
}

static gboolean
commit_batch (DroverStore *store, DroverStoreWrite **writes, guint count, GError **error)
{
  g_autofree DroverStoredMessage **messages = g_new (DroverStoredMessage *, count);
  g_autofree gint64 *replaced_ids = g_new (gint64, count);
  guint replaced_count = 0;

  for (guint i = 0; i < count; i++)
    {
      messages[i] = writes[i]->message;
      if (writes[i]->replaced_id != 0)
        replaced_ids[replaced_count++] = writes[i]->replaced_id;
    }

  return drover_store_replace (store, replaced_ids, replaced_count, messages, count, error);
}

/* A batch that fails is halved, so that a full store takes what fits and an oversized message fails alone. */
static void
run_writes (DroverStore *store, GPtrArray *all_writes)
{
  g_autoptr (GError) error = NULL;
  guint max_count = MAX_BATCH_LENGTH;
  guint failure_count = 0;

  for (guint index = 0; index < all_writes->len;)
    {
      DroverStoreWrite **writes = (DroverStoreWrite **) &all_writes->pdata[index];
      guint count = measure_batch (writes, MIN (max_count, all_writes->len - index));

      if (failure_count < MAX_CONSECUTIVE_FAILURES)
        {
          g_clear_error (&error);
          if (!commit_batch (store, writes, count, &error) && count > 1)
            {
              max_count = count / 2;
              continue;
            }
        }

      failure_count = error != NULL ? failure_count + 1 : 0;
      max_count = error != NULL ? max_count : MIN (2 * max_count, MAX_BATCH_LENGTH);
      index += count;
      for (guint i = 0; i < count; i++)
        writes[i]->finish (writes[i], error);
    }
}

/* Runs and clears @round. Reads are first, so that routes have messages while the rest is committed. */
static void
run_round (DroverStore *store, Round *round)
{
  g_autoptr (GArray) reads = round->reads;
  g_autoptr (GArray) removed_ids = round->removed_ids;
  g_autoptr (GArray) released_ids = round->released_ids;
  g_autoptr (GPtrArray) writes = round->writes;
  g_autoptr (GError) remove_error = NULL;
  g_autoptr (GError) release_error = NULL;

  for (guint i = 0; i < reads->len; i++)
    g_array_index (reads, Read, i).func (g_array_index (reads, Read, i).data, store);

  if (removed_ids->len > 0
      && !drover_store_remove (store, &g_array_index (removed_ids, gint64, 0), removed_ids->len, &remove_error))
    drover_log_internal (DROVER_LOG_LEVEL_ERROR,
                         "Cannot remove %u delivered messages from the store, so the next start repeats them: %s",
                         removed_ids->len, remove_error->message);

  run_writes (store, writes);
  g_queue_clear_full (&round->throttled, drover_suspension_end_and_unref);

  if (released_ids->len > 0
      && !drover_store_release (store, &g_array_index (released_ids, gint64, 0), released_ids->len,
                                DROVER_STORED_STATE_RESTORABLE, NULL, &release_error))
    drover_log_internal (DROVER_LOG_LEVEL_WARN,
                         "Cannot release %u stored messages, which stay claimed until this process exits: %s",
                         released_ids->len, release_error->message);
}

static gboolean
end_shutdown_operation (gpointer shutdown)
{
  drover_shutdown_end_operation (shutdown);
  return G_SOURCE_REMOVE;
}

/* Counts a finished round for each waiting shutdown, and lets those continue that have waited for enough. */
static void
update_shutdowns_locked (DroverStoreWorker *self)
{
  GHashTableIter iterator;
  gpointer shutdown, round_count;

  g_hash_table_iter_init (&iterator, self->waiting_shutdowns);
  while (g_hash_table_iter_next (&iterator, &shutdown, &round_count))
    if (self->is_running && GPOINTER_TO_UINT (round_count) > 1)
      g_hash_table_iter_replace (&iterator, GUINT_TO_POINTER (GPOINTER_TO_UINT (round_count) - 1));
    else
      {
        g_autoptr (GSource) source = drover_ready_source_new (drover_shutdown_get_main_context (shutdown),
                                                              end_shutdown_operation, shutdown, g_object_unref);

        g_source_set_ready_time (source, 0);
        g_hash_table_iter_remove (&iterator);
      }
}

static gpointer
run_worker (gpointer data)
{
  DroverStoreWorker *self = data;
  g_autoptr (DroverEngine) engine = self->engine;
  g_autoptr (DroverStore) store = drover_engine_dup_store (engine);

  for (gboolean is_running = TRUE; is_running;)
    {
      g_mutex_lock (&self->lock);

      Round round = self->pending;

      self->pending = (Round){ NULL };
      g_mutex_unlock (&self->lock);

      run_round (store, &round);

      g_mutex_lock (&self->lock);
      is_running = self->is_running = self->pending.writes != NULL;
      if (!is_running)
        g_clear_object (&store);
      update_shutdowns_locked (self);
      g_mutex_unlock (&self->lock);
    }

  return NULL;
}

/* Locks @self, and returns the round to add work to. */
static Round *
lock_pending (DroverStoreWorker *self)
{
  g_mutex_lock (&self->lock);
  if (self->pending.writes == NULL)
    self->pending = (Round){ .writes = g_ptr_array_new (),
                             .removed_ids = g_array_new (FALSE, FALSE, sizeof (gint64)),
                             .released_ids = g_array_new (FALSE, FALSE, sizeof (gint64)),
                             .reads = g_array_new (FALSE, FALSE, sizeof (Read)) };
  return &self->pending;
}

/* If no thread can be created, the work stays pending, and the next call or a shutdown tries again. */
static void
start_and_unlock (DroverStoreWorker *self)
{
  g_autoptr (GError) error = NULL;

  if (!self->is_running)
    {
      g_object_ref (self->engine);

      g_autoptr (GThread) thread = g_thread_try_new ("drover-store", run_worker, self, &error);

      self->is_running = thread != NULL;
      if (thread == NULL)
        g_object_unref (self->engine);
    }
  g_mutex_unlock (&self->lock);

  if (error != NULL)
    drover_log_internal (DROVER_LOG_LEVEL_WARN, "Cannot start the store's thread: %s", error->message);
}

void
drover_store_worker_write (DroverStoreWorker *self, DroverStoreWrite *write)
{
  Round *round = lock_pending (self);

  g_ptr_array_add (round->writes, write);
  round->write_bytes += write->size;
  start_and_unlock (self);
}

/* Removes the claimed message @id. */
void
drover_store_worker_remove (DroverStoreWorker *self, gint64 id)
{
  g_array_append_vals (lock_pending (self)->removed_ids, &id, 1);
  start_and_unlock (self);
}

/* Makes the claimed messages @ids restorable again. */
void
drover_store_worker_release (DroverStoreWorker *self, const gint64 *ids, guint id_count)
{
  if (id_count == 0)
    return;

  g_array_append_vals (lock_pending (self)->released_ids, ids, id_count);
  start_and_unlock (self);
}

/* Calls @func on the worker's thread, with no lock held. */
void
drover_store_worker_read (DroverStoreWorker *self, DroverStoreReadFunc func, gpointer data)
{
  Read read = { func, data };

  g_array_append_vals (lock_pending (self)->reads, &read, 1);
  start_and_unlock (self);
}

/* Suspends the running @exchange and returns TRUE if a full batch is pending. It resumes when that is committed. */
gboolean
drover_store_worker_throttle (DroverStoreWorker *self, DroverExchange *exchange)
{
  g_mutex_lock (&self->lock);

  gboolean is_full = self->pending.writes != NULL
                     && (self->pending.writes->len >= MAX_BATCH_LENGTH || self->pending.write_bytes >= MAX_BATCH_BYTES);

  g_mutex_unlock (&self->lock);
  if (!is_full)
    return FALSE;

  /* The exchange may resume, and its route release the engine, as soon as it is suspended. */
  g_autoptr (DroverEngine) engine = g_object_ref (self->engine);
  DroverSuspension *suspension = drover_exchange_suspend (exchange, -1, NULL);

  g_queue_push_tail (&lock_pending (self)->throttled, suspension);
  start_and_unlock (self);
  return TRUE;
}

/* Keeps @shutdown from finishing until the work that is pending now is done. Call it in the main context. */
void
drover_store_worker_delay_shutdown (DroverStoreWorker *self, DroverShutdown *shutdown)
{
  g_mutex_lock (&self->lock);

  gboolean runs_here = !self->is_running && self->pending.writes != NULL;

  if (self->is_running
      && g_hash_table_insert (self->waiting_shutdowns, shutdown, GUINT_TO_POINTER (SHUTDOWN_ROUND_COUNT)))
    drover_shutdown_begin_operation (g_object_ref (shutdown));
  self->is_running |= runs_here;
  g_mutex_unlock (&self->lock);

  /* No thread could be created, and blocking is better than losing the messages. */
  if (runs_here)
    {
      g_object_ref (self->engine);
      run_worker (self);
    }
}
