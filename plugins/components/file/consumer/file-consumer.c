/*
 * The file consumer. Each poll asks the FileScanner for a batch of files. The route fetches them one at a time, and
 * acknowledges each when its message is complete. The next poll is scheduled once the whole batch has been fetched.
 *
 * One thread at a time fetches; any thread may acknowledge. No lock is held during disk I/O.
 */

#include "file-consumer.h"

#include "../marker-files.h"
#include "file-completion.h"
#include "file-scanner.h"
#include "in-progress-repository.h"
#include "pre-move.h"
#include "write-check.h"

#include <internal/atomic.h>

/* Fetching pauses when this many files in flight need a descriptor to stay locked; see file-lock.c. */
constexpr int MAX_LOCKED_FILES = 128;

/*
 * pollEnrich stops the consumer after each file. To avoid a scan for each, a consumer that starts again resumes its
 * batch, for this multiple of the scan's duration. A short batch is not resumed, so its order is always current.
 */
constexpr gint64 RESUME_TIME_PER_SCAN_TIME = 50;
constexpr guint MIN_RESUMED_FILE_COUNT = 32;

/* The acknowledgement handle of a file in flight. `reply` and `acknowledge` each have a reference, since after a forced
 * shutdown they can run in either order. */
typedef struct
{
  FileRecord *record;             /* only until `acknowledge` */
  DroverExchange *original;       /* a copy from before routing */
  DroverExchange *_Atomic routed; /* a copy from after routing, if move or moveFailed needs it */
} FileDelivery;

static void
file_delivery_clear (gpointer data)
{
  FileDelivery *delivery = data;
  g_autoptr (DroverExchange) routed = atomic_load (&delivery->routed);

  drover_exchange_unref (delivery->original);
}

struct FileConsumer
{
  DroverEndpoint *endpoint; /* owns the consumer */
  const FileOptions *options;
  InProgressRepository *in_progress; /* not owned */
  RateLimitedLog *log;
  FileRecordTable *records;
  IdempotentRepository *idempotent;
  FileCompletion *completion;
  FileScanner *scanner;

  GMutex lock;
  DroverIntake state;     /* lock */
  GPtrArray *batch;       /* lock: of FileRecord */
  guint next_index;       /* lock: the next file of `batch` to fetch */
  guint suspended_count;  /* lock: the last files of `batch`, which were not fetched when the consumer closed */
  gint64 resume_deadline; /* lock: until then, a poll fetches those files and does not scan */
  gint64 next_poll_time;  /* lock: 0 while a batch is being fetched */
  gint64 remaining_polls; /* lock */

  _Atomic int locked_file_count;

  /* Used only by the fetching thread. */
  guint consecutive_idle_polls;
  gint64 last_poll_time;
  gboolean has_fetched_from_batch;
};

/* @options must outlive the consumer. */
FileConsumer *
file_consumer_new (DroverEndpoint *endpoint, const FileOptions *options, GError **error)
{
  FileConsumer *self = g_new0 (FileConsumer, 1);

  self->endpoint = endpoint;
  self->options = options;
  self->in_progress = in_progress_repository_get (endpoint);
  self->log = rate_limited_log_new (endpoint);
  self->records = file_record_table_new ();
  self->batch = g_ptr_array_new ();
  g_mutex_init (&self->lock);

  if ((self->idempotent = idempotent_repository_new (options, self->records, self->log, error)) == NULL
      || (self->completion = file_completion_new (endpoint, options, error)) == NULL
      || (self->scanner = file_scanner_new (options, self->records, self->idempotent, self->log, error)) == NULL)
    g_clear_pointer (&self, file_consumer_free);
  return self;
}

void
file_consumer_free (FileConsumer *self)
{
  g_clear_pointer (&self->scanner, file_scanner_free);
  g_clear_pointer (&self->completion, file_completion_free);
  g_clear_pointer (&self->idempotent, idempotent_repository_free);
  g_ptr_array_unref (self->batch);
  file_record_table_free (self->records);
  rate_limited_log_free (self->log);
  g_mutex_clear (&self->lock);
  g_free (self);
}

gboolean
file_consumer_start (FileConsumer *self, GError **error)
{
  const FileOptions *options = self->options;

  if (options->consumer.directory_must_exist && !options->auto_create
      && access (options->absolute_directory, F_OK) != 0)
    return file_set_error_from_errno (error, "find the directory", options->directory);
  if (options->auto_create && g_mkdir_with_parents (options->absolute_directory, 0777) != 0)
    return file_set_error_from_errno (error, "create the directory", options->directory);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->next_poll_time = g_get_monotonic_time () + options->consumer.initial_delay;
  self->remaining_polls = options->consumer.repeat_count > 0 ? options->consumer.repeat_count : G_MAXINT64;
  return TRUE;
}

static void
suspend_batch_locked (FileConsumer *self)
{
  self->suspended_count += self->batch->len - self->next_index;
  self->next_index = self->batch->len;
}

/* Continues the suspended batch if it is recent and long. Otherwise makes its files available to the next scan. */
static gboolean
resume_batch_locked (FileConsumer *self, gint64 now)
{
  gboolean is_resumed = self->suspended_count >= MIN_RESUMED_FILE_COUNT && now < self->resume_deadline;

  self->next_index = self->batch->len - self->suspended_count;
  self->suspended_count = 0;
  while (!is_resumed && self->next_index < self->batch->len)
    file_record_table_set_state (self->records, self->batch->pdata[self->next_index++], FILE_STATE_AVAILABLE);
  return is_resumed;
}

void
file_consumer_set_state (FileConsumer *self, DroverIntake state)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->state = state;
  if (state == DROVER_INTAKE_CLOSED)
    suspend_batch_locked (self);
}

guint
file_consumer_get_pending_count (FileConsumer *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->batch->len - self->next_index;
}

/* Converts the body from @charset to UTF-8. If that fails, the exchange gets the error. */
static void
decode_body (DroverExchange *exchange, const char *charset)
{
  GError *error = NULL;
  gsize length;
  const guint8 *bytes = drover_value_read (drover_exchange_get_body (exchange), &length, &error);
  gboolean has_byte_order_mark =
      bytes != NULL && length >= 2 && (memcmp (bytes, "\xff\xfe", 2) == 0 || memcmp (bytes, "\xfe\xff", 2) == 0);
  const char *iconv_charset = file_charset_is_utf16 (charset) && !has_byte_order_mark ? "UTF-16BE" : charset;
  g_autofree char *text =
      bytes != NULL ? g_convert ((const char *) bytes, length, "UTF-8", iconv_charset, NULL, &length, &error) : NULL;

  if (text != NULL)
    drover_exchange_set_body (exchange, drover_value_new_text (text, length));
  else
    drover_exchange_take_error (exchange, error);
}

static DroverExchange *
create_exchange (FileConsumer *self, FileRecord *record, guint index, guint batch_size, gpointer *ack_handle)
{
  DroverExchange *exchange = file_record_create_exchange (record, self->options);

  drover_exchange_set_property (exchange, "CamelBatchIndex", drover_value_new_integer (index));
  drover_exchange_set_property (exchange, "CamelBatchSize", drover_value_new_integer (batch_size));
  drover_exchange_set_property (exchange, "CamelBatchComplete", drover_value_new_boolean (index + 1 == batch_size));

  FileDelivery *delivery = g_atomic_rc_box_new0 (FileDelivery);

  delivery->record = record;
  delivery->original = drover_exchange_copy (exchange);
  *ack_handle = g_atomic_rc_box_acquire (delivery);

  /* A value of its own, so that the copy does not keep the content in memory after the route has replaced the body. */
  drover_exchange_set_body (
      delivery->original,
      file_record_create_body (record, drover_value_get_text (drover_exchange_get_body (exchange))));
  if (self->options->charset != NULL)
    decode_body (exchange, self->options->charset);
  return exchange;
}

/* After backoffIdleThreshold empty polls, skips backoffMultiplier polls and restarts the count. */
static gint64
compute_next_poll_time (FileConsumer *self)
{
  const FileOptions *options = self->options;
  gint64 delay = options->consumer.delay;
  gint64 idle_threshold = options->consumer.backoff_idle_threshold;
  gint64 base_time = options->consumer.use_fixed_delay ? g_get_monotonic_time () : self->last_poll_time;

  if (idle_threshold == 0 || self->consecutive_idle_polls < idle_threshold)
    return base_time + delay;

  self->consecutive_idle_polls = 0;
  return base_time + MIN (delay, G_MAXINT) * options->consumer.backoff_multiplier + delay;
}

/*
 * Polls if a poll is due, releasing the lock during the scan. Returns whether there is a file to fetch; if there is
 * none, it schedules a wake-up for the next poll. Sets @is_idle if a poll found no file.
 */
static gboolean
poll_if_due_locked (FileConsumer *self, gboolean *is_idle)
{
  gint64 now = g_get_monotonic_time ();

  if (self->state != DROVER_INTAKE_OPEN || self->remaining_polls == 0)
    return FALSE;

  /* greedy needs a fetched file: it would busy-loop on a batch whose files are all locked by other consumers. */
  if (self->next_poll_time != 0 ? now >= self->next_poll_time
                                : self->options->consumer.greedy && self->has_fetched_from_batch)
    {
      /* The poll stays due, so a scan follows at once if the files of the batch no longer exist. */
      if (resume_batch_locked (self, now))
        return TRUE;

      self->remaining_polls--;
      g_mutex_unlock (&self->lock);
      pre_move_recover_orphans (self->options, drover_endpoint_get_route_id (self->endpoint));
      GPtrArray *batch = file_scanner_scan (self->scanner);
      g_mutex_lock (&self->lock);

      g_ptr_array_unref (self->batch);
      self->batch = batch;
      self->has_fetched_from_batch = FALSE;
      self->last_poll_time = now;
      self->resume_deadline = now + (g_get_monotonic_time () - now) * RESUME_TIME_PER_SCAN_TIME;
      self->consecutive_idle_polls = batch->len == 0 ? self->consecutive_idle_polls + 1 : 0;
      *is_idle = batch->len == 0 && self->state == DROVER_INTAKE_OPEN;
      self->next_index = 0;
      self->next_poll_time = 0;
      for (guint i = 0; i < batch->len; i++)
        file_record_table_set_state (self->records, batch->pdata[i], FILE_STATE_IN_PROGRESS);

      if (self->state == DROVER_INTAKE_CLOSED)
        suspend_batch_locked (self);
      if (self->next_index < batch->len)
        return TRUE;
    }

  if (self->next_poll_time == 0)
    self->next_poll_time = compute_next_poll_time (self);
  drover_endpoint_wake_at (self->endpoint, self->next_poll_time);
  return FALSE;
}

/* The last files of a large batch are fetched long after the scan, and may have been modified or replaced since. */
static gboolean
is_still_ready (FileRecord *record, const char *path)
{
  FileSignature signature;
  WriterStatus writers;

  return file_inspect (AT_FDCWD, path, record->uses_lease, &signature, &writers) && writers != WRITERS_SOME
         && file_signature_equal (signature, record->signature);
}

/* Sets `record->marker_lock`. Returns TRUE if the lock file was acquired, or if readLock does not use one. */
static gboolean
acquire_lock_file (FileConsumer *self, FileRecord *record, const char *path)
{
  ReadLockStrategy read_lock = self->options->scanner.read_lock;
  int error_number;

  if (read_lock != READ_LOCK_MARKER_FILE && read_lock != READ_LOCK_FILE_LOCK)
    return TRUE;

  int fd = lock_file_acquire (path, &error_number);

  if (fd >= 0)
    record->marker_lock = file_lock_take (fd);
  if (error_number != 0)
    {
      rate_limited_log_warn (self->log, g_strerror (error_number), "Cannot create and lock %s" LOCK_FILE_SUFFIX, path);
      file_record_schedule_retry (record, self->options);
    }
  return fd >= 0;
}

static void
release_lock_file (FileRecord *record, const char *path)
{
  if (file_lock_is_held (&record->marker_lock))
    lock_file_delete (path);
  file_lock_clear (&record->marker_lock);
}

/* Acquires the file for this consumer. On failure, it undoes the steps that succeeded. */
static gboolean
acquire_file (FileConsumer *self, FileRecord *record, const char *path)
{
  const char *route_id = drover_endpoint_get_route_id (self->endpoint);

  if (!in_progress_repository_add (self->in_progress, route_id, path, self->options->completion.noop))
    return FALSE;

  if (acquire_lock_file (self, record, path) && is_still_ready (record, path)
      && pre_move_acquire (record, self->options, self->log))
    return TRUE;

  release_lock_file (record, path);
  in_progress_repository_remove (self->in_progress, route_id, path);
  return FALSE;
}

static gboolean
has_open_descriptor (const FileRecord *record)
{
  return record->marker_lock.has_descriptor || record->pre_move_lock.has_descriptor;
}

DroverExchange *
file_consumer_fetch (FileConsumer *self, gpointer *ack_handle)
{
  gboolean is_idle = FALSE;

  g_mutex_lock (&self->lock);
  while (atomic_load (&self->locked_file_count) < MAX_LOCKED_FILES
         && (self->next_index < self->batch->len || poll_if_due_locked (self, &is_idle)))
    {
      guint index = self->next_index++;
      guint batch_size = self->batch->len;
      FileRecord *record = self->batch->pdata[index];
      g_autofree char *path = file_record_build_original_path (record, self->options);

      g_mutex_unlock (&self->lock);
      if (acquire_file (self, record, path))
        {
          atomic_fetch_add (&self->locked_file_count, has_open_descriptor (record));
          self->has_fetched_from_batch = TRUE;
          return create_exchange (self, record, index, batch_size, ack_handle);
        }

      g_mutex_lock (&self->lock);
      file_record_table_set_state (self->records, record, FILE_STATE_AVAILABLE);
    }

  g_mutex_unlock (&self->lock);
  return is_idle && self->options->consumer.send_empty_message_when_idle ? drover_exchange_new () : NULL;
}

/* @exchange is the routed message, or NULL. */
void
file_consumer_record_result (FileConsumer *self, gpointer ack_handle, DroverExchange *exchange)
{
  FileDelivery *delivery = ack_handle;

  if (exchange != NULL && file_completion_reads_message (self->completion))
    {
      DroverExchange *routed = drover_exchange_copy (exchange);

      drover_exchange_set_body (routed, NULL);
      atomic_store (&delivery->routed, routed);
    }
  g_atomic_rc_box_release_full (delivery, file_delivery_clear);
}

static void
complete_delivery (FileConsumer *self, FileDelivery *delivery, const GError *error)
{
  const FileOptions *options = self->options;
  FileRecord *record = delivery->record;
  DroverExchange *exchange = delivery->original;
  gboolean is_delivered = error == NULL;
  gboolean is_abandoned = g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);
  gboolean should_keep =
      is_delivered ? options->completion.noop : is_abandoned || options->completion.move_failed_source == NULL;
  gboolean is_removed = !should_keep
                        && file_completion_move_or_delete (self->completion, record, exchange,
                                                           atomic_load (&delivery->routed), is_delivered);
  g_autofree char *path = file_record_build_original_path (record, options);
  gboolean had_descriptor = has_open_descriptor (record);

  pre_move_release (record, options, is_removed);
  release_lock_file (record, path);
  in_progress_repository_remove (self->in_progress, drover_endpoint_get_route_id (self->endpoint), path);
  if (is_delivered && (should_keep || is_removed))
    idempotent_repository_add (self->idempotent, exchange);
  if (is_removed)
    file_completion_delete_done_file (self->completion, record, path, self->records);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (had_descriptor && atomic_fetch_sub (&self->locked_file_count, 1) == MAX_LOCKED_FILES
      && self->state != DROVER_INTAKE_CLOSED)
    drover_endpoint_wake (self->endpoint);

  if (is_removed)
    {
      file_record_table_remove (self->records, record);
      return;
    }

  gboolean is_noop = is_delivered && should_keep;
  gboolean is_done = is_noop && options->idempotent.enabled && options->idempotent.key_source == NULL;

  /* The state changes last, because that hands the record back to the scanner. */
  if (!is_noop && !is_abandoned)
    file_record_schedule_retry (record, options);
  file_record_table_set_state (self->records, record, is_done ? FILE_STATE_DONE : FILE_STATE_AVAILABLE);
}

/* @error is NULL if the message was delivered. A file whose message a shutdown abandoned is not moved or delayed. */
void
file_consumer_acknowledge (FileConsumer *self, gpointer ack_handle, const GError *error)
{
  complete_delivery (self, ack_handle, error);
  g_atomic_rc_box_release_full (ack_handle, file_delivery_clear);
}
