/* A daemon that indexes files. It reads commands from standard input, one on each line:
 *
 *   index KEY PATH    hashes the file's chunks in parallel, and stores the hash of their hashes in DIRECTORY/KEY.sha256
 *   cancel KEY        cancels the latest job of KEY
 *
 * Jobs with equal keys run in order, so the last one is what stays stored. Each job has a trace id. After SIGTERM, or
 * the end of the input, the accepted jobs finish. A second signal forces the shutdown, which abandons them.
 *
 *   indexer-example DIRECTORY [KEY=VALUE…]
 */

#include <drover/drover.h>
#include <unistd.h>

#define CHUNK_BYTES (256 * 1024)
#define MAX_CHUNKS_IN_FLIGHT 4

typedef struct
{
  DroverContext *context;
  DroverExecutor *pool;
  DroverTaskLocal *trace_id;
  const char *output_directory;
  GHashTable *latest_jobs; /* from a key to a DroverFuture; only for the main thread */
  guint job_count;
} Indexer;

typedef struct
{
  Indexer *indexer;
  char *key;
  char *path;
} Job;

static void
free_job (gpointer data)
{
  Job *job = data;

  g_free (job->key);
  g_free (job->path);
  g_free (job);
}

static gpointer
hash_chunk (gpointer chunk, GError **error)
{
  return g_compute_checksum_for_bytes (G_CHECKSUM_SHA256, chunk);
}

/* The group's limit bounds the memory: submitting waits while MAX_CHUNKS_IN_FLIGHT chunks are not yet hashed. Every
 * return closes the group, which cancels the remaining chunks. */
static char *
hash_stream (GInputStream *stream, DroverExecutor *pool, GError **error)
{
  g_autoptr (GPtrArray) hashes = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);
  g_autoptr (DroverTaskGroup) group =
      drover_task_group_new (pool, DROVER_TASK_GROUP_DISCARD_RESULTS, MAX_CHUNKS_IN_FLIGHT);

  for (gsize length = CHUNK_BYTES; length == CHUNK_BYTES;)
    {
      g_autofree char *buffer = g_malloc (CHUNK_BYTES);

      if (!g_input_stream_read_all (stream, buffer, CHUNK_BYTES, &length, drover_thread_get_cancellable (), error))
        return NULL;

      GBytes *chunk = g_bytes_new_take (g_steal_pointer (&buffer), length);
      DroverFuture *hash =
          drover_task_group_submit_full (group, NULL, hash_chunk, chunk, (GDestroyNotify) g_bytes_unref, g_free, error);

      if (hash == NULL)
        return NULL;
      g_ptr_array_add (hashes, hash);
    }

  if (!drover_task_group_join (group, -1, NULL, error))
    return NULL;

  g_autoptr (GChecksum) checksum = g_checksum_new (G_CHECKSUM_SHA256);

  for (guint i = 0; i < hashes->len; i++)
    g_checksum_update (checksum, drover_future_get_result (hashes->pdata[i]), -1);
  return g_strdup (g_checksum_get_string (checksum));
}

static gpointer
run_job (gpointer data, GError **error)
{
  Job *job = data;
  g_autoptr (GFile) file = g_file_new_for_path (job->path);
  g_autoptr (GFileInputStream) stream = g_file_read (file, drover_thread_get_cancellable (), error);
  g_autofree char *hash = stream != NULL ? hash_stream (G_INPUT_STREAM (stream), job->indexer->pool, error) : NULL;
  g_autofree char *output_path = g_strdup_printf ("%s/%s.sha256", job->indexer->output_directory, job->key);

  return hash != NULL && g_file_set_contents (output_path, hash, -1, error) ? g_steal_pointer (&hash) : NULL;
}

/* Runs in the main context, with the job's trace id, however the job has ended. */
static DroverFuture *
report_job (DroverFuture *future, gpointer data, GError **error)
{
  Job *job = data;
  const char *trace_id = drover_task_local_get_string (job->indexer->trace_id);
  const GError *cause = drover_future_get_error (future);

  if (cause == NULL)
    g_print ("%s stored %s: %s\n", trace_id, job->key, (char *) drover_future_get_result (future));
  else if (g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    g_print ("%s cancelled %s\n", trace_id, job->key);
  else
    g_print ("%s failed %s: %s\n", trace_id, job->key, cause->message);

  if (g_hash_table_lookup (job->indexer->latest_jobs, job->key) == future)
    g_hash_table_remove (job->indexer->latest_jobs, job->key);
  return NULL;
}

static void
submit_job (Indexer *self, const char *key, const char *path)
{
  g_autofree char *trace_id = g_strdup_printf ("job-%u", ++self->job_count);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_autoptr (GError) error = NULL;
  Job *job = g_new (Job, 1);

  *job = (Job){ self, g_strdup (key), g_strdup (path) };
  drover_task_options_set_name (options, path);
  drover_task_options_set_key (options, key);
  drover_task_local_set_string (self->trace_id, trace_id);

  /* The main loop must not block, so a full pool fails the job. */
  DroverFuture *future = drover_executor_try_submit (self->pool, options, run_job, job, NULL, g_free, &error);

  if (future != NULL)
    g_print ("%s accepted %s\n", trace_id, key);
  else
    future = drover_future_new_for_error (error);

  g_hash_table_insert (self->latest_jobs, g_strdup (key), future);
  drover_future_unref (drover_future_finally_in_context (future, NULL, report_job, job, free_job));
  drover_task_local_unset (self->trace_id);
}

static void
run_command (Indexer *self, char *line)
{
  g_auto (GStrv) words = g_strsplit (g_strstrip (line), " ", 3);
  guint word_count = g_strv_length (words);
  g_autofree char *key = word_count > 1 ? g_uri_escape_string (words[1], NULL, FALSE) : NULL; /* a safe file name */

  if (word_count == 3 && g_str_equal (words[0], "index"))
    submit_job (self, key, words[2]);
  else if (word_count != 2 || !g_str_equal (words[0], "cancel"))
    g_printerr ("Expected \"index KEY PATH\" or \"cancel KEY\"\n");
  else if (g_hash_table_contains (self->latest_jobs, key))
    drover_future_cancel (g_hash_table_lookup (self->latest_jobs, key));
}

static gboolean
on_input (GIOChannel *channel, GIOCondition condition, gpointer data)
{
  Indexer *self = data;
  g_autofree char *line = NULL;
  GIOStatus status = g_io_channel_read_line (channel, &line, NULL, NULL, NULL);

  if (status == G_IO_STATUS_NORMAL)
    run_command (self, line);
  if (status == G_IO_STATUS_NORMAL || status == G_IO_STATUS_AGAIN)
    return G_SOURCE_CONTINUE;

  drover_context_stop_async (self->context, NULL, NULL, NULL);
  return G_SOURCE_REMOVE;
}

static gboolean
run_indexer (Indexer *self, const char *const *options, GError **error)
{
  if (!drover_context_load (self->context, NULL, options, error))
    return FALSE;

  /* Jobs wait for their chunks, which share the pool. With no free thread, a job hashes them itself. */
  self->pool =
      drover_executor_manager_create_pool (drover_context_get_executor_manager (self->context), "indexer", NULL, error);
  if (self->pool == NULL)
    return FALSE;

  g_autoptr (GIOChannel) input = g_io_channel_unix_new (STDIN_FILENO);

  g_io_channel_set_encoding (input, NULL, NULL);
  g_io_channel_set_flags (input, G_IO_FLAG_NONBLOCK, NULL);
  g_io_add_watch (input, G_IO_IN | G_IO_HUP, on_input, self);
  drover_context_handle_signals (self->context);

  gboolean is_clean = drover_context_run (self->context, error);

  g_io_channel_set_flags (input, 0, NULL);
  return is_clean;
}

int
main (int argc, char **argv)
{
  /* Static, because a task that a forced shutdown has abandoned may still use it. */
  static Indexer indexer;
  g_autoptr (GError) error = NULL;

  if (argc < 2)
    {
      g_printerr ("Usage: indexer-example DIRECTORY [KEY=VALUE...]\n");
      return 2;
    }

  indexer.context = drover_context_new ();
  indexer.trace_id = drover_task_local_new ("trace");
  indexer.output_directory = argv[1];
  indexer.latest_jobs = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) drover_future_unref);
  if (run_indexer (&indexer, (const char *const *) argv + 2, &error))
    {
      g_clear_object (&indexer.context);
      return 0;
    }

  g_printerr ("%s\n", error->message);
  return g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED) ? 3 : 1;
}
