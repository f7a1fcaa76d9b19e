/* Scans the endpoint's directory for the next batch of files. One thread at a time uses a scanner. */

#include "file-scanner.h"

#include "../file-expression.h"
#include "../marker-files.h"
#include "file-filter.h"
#include "file-sorter.h"
#include "write-check.h"

#include <dirent.h>

struct FileScanner
{
  const FileOptions *options;
  FileRecordTable *records;
  IdempotentRepository *idempotent;
  RateLimitedLog *log;
  FileSorter *sorter; /* owned */
  FileFilter *filter; /* owned */
  guint scan_number;
};

/* The state of one scan. */
typedef struct
{
  FileScanner *scanner;
  GPtrArray *batch;
  const char *required_name; /* the value of fileName, or NULL */
  gint64 now;
  gboolean is_complete; /* no error has hidden a file from this scan */
} Scan;

/* The arguments must outlive the scanner. */
FileScanner *
file_scanner_new (const FileOptions *options, FileRecordTable *records, IdempotentRepository *idempotent,
                  RateLimitedLog *log, GError **error)
{
  FileScanner *self = g_new (FileScanner, 1);

  *self = (FileScanner){ options, records, idempotent, log };
  if ((self->sorter = file_sorter_new (options, log, error)) == NULL
      || (self->filter = file_filter_new (options, log, error)) == NULL)
    g_clear_pointer (&self, file_scanner_free);
  return self;
}

void
file_scanner_free (FileScanner *self)
{
  g_clear_pointer (&self->filter, file_filter_free);
  g_clear_pointer (&self->sorter, file_sorter_free);
  g_free (self);
}

static gboolean
accepts_name (Scan *scan, const char *name, const char *relative_path)
{
  return (scan->required_name == NULL || g_str_equal (scan->required_name, relative_path)
          || g_str_equal (scan->required_name, name))
         && file_filter_accepts_name (scan->scanner->filter, name, relative_path);
}

static gboolean
is_batch_full (Scan *scan)
{
  const FileOptions *options = scan->scanner->options;

  return options->scanner.limit_before_sort && options->scanner.max_messages_per_poll > 0
         && scan->batch->len >= options->scanner.max_messages_per_poll;
}

/* A shared done file is deleted when no record is left, so then every file needs one, even if the batch is full. */
static gboolean
can_end_early (Scan *scan)
{
  return is_batch_full (scan) && !done_file_is_shared (scan->scanner->options->done_file_name);
}

/* Updates the file's record, and adds it to the batch if it is completely written and passes the filters. */
static void
scan_file (Scan *scan, int directory_fd, const char *name, const char *relative_path, gboolean has_leases)
{
  FileScanner *self = scan->scanner;
  FileRecord *record = file_record_table_mark_seen (self->records, relative_path, self->scan_number);
  FileSignature signature;
  WriterStatus writers;

  if (record == NULL || is_batch_full (scan) || !file_inspect (directory_fd, name, FALSE, &signature, &writers))
    return;

  if (!file_signature_equal (signature, record->signature))
    {
      record->signature = signature;
      record->stable_since = scan->now;
      record->retry_time = 0;
      record->failure_count = 0;
    }

  gboolean is_stable = scan->now - record->stable_since >= self->options->scanner.min_stable_time;

  record->uses_lease = has_leases;
  if (scan->now < record->retry_time || !file_filter_accepts_file (self->filter, record)
      || idempotent_repository_contains (self->idempotent, record))
    return;

  /* A lease makes a concurrent open () with O_NONBLOCK fail, so it is taken only on a file that is otherwise ready. */
  if (has_leases && (signature.size > 0 || is_stable)
      && !(file_inspect (directory_fd, name, TRUE, &signature, &writers)
           && file_signature_equal (signature, record->signature)))
    return;

  if (self->options->scanner.read_lock == READ_LOCK_NONE || writers == WRITERS_NONE
      || (writers == WRITERS_UNKNOWN && is_stable))
    g_ptr_array_add (scan->batch, record);
}

static unsigned char
get_entry_type (DIR *directory, const struct dirent *entry)
{
  struct stat status;

  if (entry->d_type != DT_UNKNOWN)
    return entry->d_type;

  return fstatat (dirfd (directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? IFTODT (status.st_mode)
                                                                                       : DT_UNKNOWN;
}

/* Logs errno. ENOENT for a subdirectory is not an error: it may be deleted at any time. */
static void
report_read_error (Scan *scan, const char *relative_path)
{
  int saved_errno = errno;
  g_autofree char *path = g_build_filename (scan->scanner->options->directory, relative_path, NULL);

  scan->is_complete &= saved_errno == ENOENT;
  if (saved_errno != ENOENT || *relative_path == '\0')
    rate_limited_log_warn (scan->scanner->log, g_strerror (saved_errno), "Cannot read the directory %s", path);
}

/* readdir () returns NULL both at the end and on failure; only errno distinguishes them. */
static struct dirent *
read_entry (Scan *scan, DIR *directory, const char *relative_path)
{
  errno = 0;

  struct dirent *entry = readdir (directory);

  if (entry == NULL && errno != 0)
    report_read_error (scan, relative_path);
  return entry;
}

/* @relative_path is empty or ends with a slash. The recursion appends to it, and restores it. */
static void
scan_directory (Scan *scan, GString *relative_path, guint depth)
{
  const FileOptions *options = scan->scanner->options;
  g_autofree char *path = g_build_filename (options->absolute_directory, relative_path->str, NULL);
  DIR *directory = opendir (path);
  gsize length = relative_path->len;
  struct dirent *entry;

  if (directory == NULL)
    {
      report_read_error (scan, relative_path->str);
      return;
    }

  gboolean has_leases = options->scanner.read_lock != READ_LOCK_CHANGED && options->scanner.read_lock != READ_LOCK_NONE
                        && file_system_has_reliable_leases (dirfd (directory));

  while (!can_end_early (scan) && (entry = read_entry (scan, directory, relative_path->str)) != NULL)
    {
      unsigned char type = get_entry_type (directory, entry);

      g_string_append (relative_path, entry->d_name);
      if (type == DT_DIR && options->scanner.recursive && depth < options->scanner.max_depth
          && file_filter_accepts_directory (scan->scanner->filter, entry->d_name, relative_path->str))
        scan_directory (scan, g_string_append_c (relative_path, '/'), depth + 1);
      else if ((type == DT_REG || type == DT_LNK) && depth >= options->scanner.min_depth
               && accepts_name (scan, entry->d_name, relative_path->str))
        scan_file (scan, dirfd (directory), entry->d_name, relative_path->str, has_leases);
      g_string_truncate (relative_path, length);
    }

  closedir (directory);
}

/* Returns a new array of the FileRecords that are ready to be consumed, sorted. The record table owns the records. */
GPtrArray *
file_scanner_scan (FileScanner *self)
{
  DroverExpression *file_name = self->options->file_name;
  gint64 max_batch_size = self->options->scanner.max_messages_per_poll;
  g_autoptr (DroverExchange) empty_exchange = drover_exchange_new ();
  g_autoptr (GError) error = NULL;
  g_autofree char *required_name =
      file_name != NULL ? file_expression_evaluate (file_name, empty_exchange, &error) : NULL;
  g_autoptr (GString) relative_path = g_string_new (NULL);
  Scan scan = { self, g_ptr_array_new (), required_name, g_get_monotonic_time (), .is_complete = error == NULL };

  self->scan_number++;
  rate_limited_log_expire (self->log, scan.now);
  if (error == NULL)
    scan_directory (&scan, relative_path, 1);
  else
    rate_limited_log_warn (self->log, error->message, "No file is consumed because fileName failed");

  /* Only a scan of every directory entry proves that a file no longer exists. */
  if (scan.is_complete && !can_end_early (&scan))
    file_record_table_remove_unseen (self->records, self->scan_number);

  file_sorter_sort (self->sorter, scan.batch);
  if (max_batch_size > 0 && scan.batch->len > max_batch_size)
    g_ptr_array_set_size (scan.batch, (int) max_batch_size);
  return scan.batch;
}
