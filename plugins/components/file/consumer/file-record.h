#pragma once

#include "../file-operations.h"
#include "../file-options.h"
#include "file-lock.h"

/* The parts of `struct stat` that show whether a file has been modified or replaced. */
typedef struct
{
  ino_t inode;
  off_t size;
  gint64 modified_ns;
} FileSignature;

typedef enum
{
  FILE_STATE_AVAILABLE,   /* a scan may select it, once it is ready */
  FILE_STATE_IN_PROGRESS, /* in the current batch, or in flight: scans skip it until it is acknowledged */
  FILE_STATE_DONE,        /* delivered with noop: scans skip it */
} FileState;

/*
 * The consumer's state for one file, kept while the file exists. `state` and `last_scan` are guarded by the lock of the
 * FileRecordTable. The other fields need no lock: they belong to the fetching thread, except that from the fetch to
 * the acknowledgement they belong to the file's message.
 */
typedef struct
{
  FileState state;
  guint last_scan; /* the number of the last scan that saw the file */
  FileSignature signature;
  gint64 stable_since; /* when `signature` was first seen */
  gint64 retry_time;   /* scans do not select the file before this time */
  guint failure_count;
  gboolean uses_lease;
  FileLock marker_lock; /* while in flight: on its lock file, if readLock uses one */
  gboolean is_pre_moved;
  FileLock pre_move_lock; /* while `is_pre_moved`: on the file itself */
  char name[];            /* relative to the endpoint's directory */
} FileRecord;

FileRecord *file_record_new (const char *name);
char *file_record_build_original_path (const FileRecord *self, const FileOptions *options);
char *file_record_build_current_path (const FileRecord *self, const FileOptions *options);
DroverValue *file_record_create_body (const FileRecord *self, const char *current_path);
DroverExchange *file_record_create_exchange (const FileRecord *self, const FileOptions *options);
void file_record_schedule_retry (FileRecord *self, const FileOptions *options);

static inline FileSignature
file_signature_from_stat (const struct stat *status)
{
  return (FileSignature) { status->st_ino, status->st_size,
                           status->st_mtim.tv_sec * G_GINT64_CONSTANT (1'000'000'000) + status->st_mtim.tv_nsec };
}

static inline gboolean
file_signature_equal (FileSignature left, FileSignature right)
{
  return left.inode == right.inode && left.size == right.size && left.modified_ns == right.modified_ns;
}
