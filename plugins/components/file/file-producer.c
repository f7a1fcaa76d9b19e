/*
 * Writes messages to files. A file is created unnamed (O_TMPFILE), so even SIGKILL leaves no partial file; on a file
 * system without O_TMPFILE it has a hidden temporary name. Once complete it is renamed, which inotify reports.
 *
 * On a local file system, the FileSyncer syncs it afterwards. Elsewhere it is synced and flushed before the rename.
 */

#include "file-producer.h"

#include "file-expression.h"
#include "file-operations.h"
#include "file-syncer.h"
#include "marker-files.h"

#include <drover/drover-unstable.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>

constexpr off_t MAX_COPY_CHUNK_BYTES = 1 << 30;
constexpr gsize COPY_BUFFER_BYTES = 128 * 1024;

/* Immutable, so several threads can write at once. */
struct FileProducer
{
  DroverEndpoint *endpoint; /* owns the producer */
  const FileOptions *options;
  DroverExpression *move_existing;
};

/* A file that is being written. */
typedef struct
{
  char *path;
  char *directory;
  char *temporary_path; /* its name until it is complete; NULL if it is unnamed */
  int fd;
  gboolean directory_is_new;
  gboolean is_local; /* see file_syncer_supports () */
} OutputFile;

static void
output_file_clear (OutputFile *output)
{
  if (output->temporary_path != NULL)
    unlink (output->temporary_path);
  if (output->fd >= 0)
    close (output->fd);
  g_free (output->path);
  g_free (output->directory);
  g_free (output->temporary_path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (OutputFile, output_file_clear)

FileProducer *
file_producer_new (DroverEndpoint *endpoint, const FileOptions *options, GError **error)
{
  FileProducer producer = { endpoint, options };

  return file_expression_compile_move (options->producer.move_existing_source, &producer.move_existing, error)
             ? g_memdup2 (&producer, sizeof producer)
             : NULL;
}

void
file_producer_free (FileProducer *self)
{
  g_clear_pointer (&self->move_existing, drover_expression_unref);
  g_free (self);
}

static char *
get_file_name (FileProducer *self, DroverExchange *exchange, GError **error)
{
  DroverValue *overrule = drover_exchange_get_header (exchange, "CamelOverruleFileName");
  DroverValue *header = overrule != NULL ? overrule : drover_exchange_get_header (exchange, "CamelFileName");
  gsize length;

  if (self->options->file_name != NULL && overrule == NULL)
    return file_expression_evaluate (self->options->file_name, exchange, error);

  return header != NULL ? g_strdup (drover_value_read_text (header, &length, error))
                        : drover_exchange_dup_id (exchange);
}

/* Sets the paths of @output. @name may come from a message, so it is rejected unless it stays inside the directory. */
static gboolean
resolve_output_path (FileProducer *self, const char *name, OutputFile *output, GError **error)
{
  g_autofree char *joined = g_build_filename (self->options->absolute_directory, name, NULL);
  gsize length = g_str_equal (self->options->absolute_directory, "/") ? 0 : strlen (self->options->absolute_directory);

  output->path = g_canonicalize_filename (joined, NULL);
  output->directory = g_path_get_dirname (output->path);
  if (strncmp (output->path, self->options->absolute_directory, length) == 0 && output->path[length] == '/'
      && output->path[length + 1] != '\0')
    return TRUE;

  g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_FILENAME,
               "the file name \"%s\" does not name a file inside the directory %s", name, self->options->directory);
  return FALSE;
}

/* An O_TMPFILE file can be given a name only through /proc/self/fd. */
static gboolean
can_link_unnamed_files (void)
{
  enum
  {
    UNAVAILABLE = 1,
    AVAILABLE
  };
  static gsize availability;

  if (g_once_init_enter (&availability))
    g_once_init_leave (&availability, access ("/proc/self/fd", X_OK) == 0 ? AVAILABLE : UNAVAILABLE);

  return availability == AVAILABLE;
}

static int
open_file (FileProducer *self, OutputFile *output)
{
  if (self->options->producer.file_exist == FILE_EXIST_APPEND)
    return open (output->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

  int fd = can_link_unnamed_files () ? open (output->directory, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666) : -1;

  if (fd >= 0 || (can_link_unnamed_files () && errno != EOPNOTSUPP))
    return fd;

  g_autofree char *temporary_path = g_build_filename (output->directory, TEMPORARY_FILE_PREFIX "XXXXXX", NULL);

  fd = g_mkstemp_full (temporary_path, O_WRONLY | O_CLOEXEC, 0666);
  if (fd >= 0)
    output->temporary_path = g_steal_pointer (&temporary_path);
  return fd;
}

static gboolean
create_file (FileProducer *self, OutputFile *output, GError **error)
{
  output->fd = open_file (self, output);
  if (output->fd < 0 && errno == ENOENT && self->options->auto_create
      && g_mkdir_with_parents (output->directory, 0777) == 0)
    {
      output->directory_is_new = TRUE;
      output->fd = open_file (self, output);
    }

  output->is_local = output->fd >= 0 && file_syncer_supports (output->fd);
  return output->fd >= 0 || file_set_error_from_errno (error, "write", output->path);
}

/* Sets errno on failure. */
static gboolean
write_all (int fd, const guint8 *bytes, gsize length)
{
  for (gssize written; length > 0; bytes += written, length -= written)
    if ((written = TEMP_FAILURE_RETRY (write (fd, bytes, length))) < 0)
      return FALSE;

  return TRUE;
}

/* Like sendfile (), but falls back to read () and write () on file systems that do not support it. */
static gssize
copy_chunk (int target_fd, int source_fd, gsize max_bytes)
{
  gssize count = TEMP_FAILURE_RETRY (sendfile (target_fd, source_fd, NULL, max_bytes));

  if (count >= 0 || (errno != EINVAL && errno != ENOSYS))
    return count;

  g_autofree guint8 *buffer = g_malloc (COPY_BUFFER_BYTES);

  count = TEMP_FAILURE_RETRY (read (source_fd, buffer, MIN (max_bytes, COPY_BUFFER_BYTES)));
  return count <= 0 || write_all (target_fd, buffer, count) ? count : -1;
}

static gboolean
is_same_file (int fd, const struct stat *other)
{
  struct stat status;

  return fstat (fd, &status) == 0 && status.st_dev == other->st_dev && status.st_ino == other->st_ino;
}

static gboolean
copy_open_file (DroverValue *source, int fd, OutputFile *output, GError **error)
{
  struct stat status;
  gssize copied = 1;

  if (fstat (fd, &status) != 0)
    return file_set_error_from_errno (error, "read", drover_value_get_text (source));
  if (!drover_value_check_file_version (source, fd, error))
    return FALSE;

  /* Copy no more than the current size, since the source may be the very file that is being appended to. */
  for (off_t remaining = status.st_size; remaining > 0 && copied > 0; remaining -= copied)
    copied = copy_chunk (output->fd, fd, MIN (remaining, MAX_COPY_CHUNK_BYTES));

  if (copied < 0)
    return file_set_error_from_errno (error, "write", output->path);
  return is_same_file (output->fd, &status) || drover_value_check_file_version (source, fd, error);
}

static gboolean
copy_file (DroverValue *source, OutputFile *output, GError **error)
{
  int fd = open (drover_value_get_text (source), O_RDONLY | O_CLOEXEC);

  if (fd < 0)
    return file_set_error_from_errno (error, "read", drover_value_get_text (source));

  gboolean succeeded = copy_open_file (source, fd, output, error);

  close (fd);
  return succeeded;
}

static gboolean
write_body (DroverValue *body, OutputFile *output, GError **error)
{
  if (body != NULL && drover_value_get_value_type (body) == DROVER_VALUE_TYPE_FILE)
    return copy_file (body, output, error);

  gsize length;
  const guint8 *bytes = drover_value_read (body, &length, NULL);

  return write_all (output->fd, bytes, length) || file_set_error_from_errno (error, "write", output->path);
}

/* Reports the write errors that must be known before the file is published. With fileExist=Ignore or Fail, that is all
 * of them, because a redelivery would not replace a damaged file. */
static gboolean
flush_file (FileProducer *self, OutputFile *output, GError **error)
{
  gboolean is_final =
      self->options->producer.file_exist == FILE_EXIST_IGNORE || self->options->producer.file_exist == FILE_EXIST_FAIL;

  if (self->options->producer.force_writes && (is_final || !output->is_local) && fsync (output->fd) != 0)
    return file_set_error_from_errno (error, "sync", output->path);
  if (output->is_local)
    return TRUE;

  /* NFS and FUSE send the data, and report its errors, when any descriptor of the file is closed. */
  int duplicate = fcntl (output->fd, F_DUPFD_CLOEXEC, 0);

  return (duplicate >= 0 && file_close (duplicate)) || file_set_error_from_errno (error, "write", output->path);
}

/* flock () keeps concurrent messages from interleaving. A failed write is undone by truncating the file. */
static gboolean
append_body (FileProducer *self, DroverValue *body, OutputFile *output, GError **error)
{
  off_t original_size = TEMP_FAILURE_RETRY (flock (output->fd, LOCK_EX)) == 0 ? lseek (output->fd, 0, SEEK_END) : -1;

  if (original_size < 0)
    return file_set_error_from_errno (error, "append to", output->path);

  gboolean succeeded = write_body (body, output, error) && flush_file (self, output, error);

  if (!succeeded && ftruncate (output->fd, original_size) != 0)
    g_prefix_error (error, "part of the message may remain in the file: ");
  flock (output->fd, LOCK_UN);
  return succeeded;
}

/* Renames the file unless its name exists. Without RENAME_NOREPLACE it uses a hard link, which is atomic too, except on
 * FAT, SMB and the many FUSE file systems that have none. Sets errno on failure. */
static gboolean
rename_without_replacing (OutputFile *output)
{
  gboolean is_renamed = file_rename_exclusive (output->temporary_path, output->path);

  if (!is_renamed && errno == EINVAL)
    {
      if (link (output->temporary_path, output->path) == 0)
        return TRUE;
      is_renamed = (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS)
                   && file_rename_no_replace (output->temporary_path, output->path);
    }

  if (is_renamed)
    g_clear_pointer (&output->temporary_path, g_free);
  return is_renamed;
}

/* Gives an unnamed file a temporary name. Sets errno on failure. */
static gboolean
link_unnamed_file (OutputFile *output)
{
  char fd_path[sizeof "/proc/self/fd/2147483647"];

  output->temporary_path =
      g_strdup_printf ("%s/" TEMPORARY_FILE_PREFIX "%08x%08x", output->directory, g_random_int (), g_random_int ());
  g_snprintf (fd_path, sizeof fd_path, "/proc/self/fd/%d", output->fd);
  return linkat (AT_FDCWD, fd_path, AT_FDCWD, output->temporary_path, AT_SYMLINK_FOLLOW) == 0;
}

/* Gives the complete file its final name, as fileExist specifies. */
static gboolean
publish_file (FileProducer *self, OutputFile *output, GError **error)
{
  gboolean ignores = self->options->producer.file_exist == FILE_EXIST_IGNORE;

  if (output->temporary_path == NULL && !link_unnamed_file (output))
    return file_set_error_from_errno (error, "write", output->path);
  if (ignores || self->options->producer.file_exist == FILE_EXIST_FAIL)
    return rename_without_replacing (output) || (ignores && errno == EEXIST)
           || file_set_error_from_errno (error, "write", output->path);
  if (g_rename (output->temporary_path, output->path) != 0)
    return file_set_error_from_errno (error, "write", output->path);

  g_clear_pointer (&output->temporary_path, g_free);
  return TRUE;
}

/* Applies appendChars and charset to @body. Without them, a file body is not read into memory here. */
static gboolean
encode_body (FileProducer *self, DroverValue *body, DroverValue **encoded, GError **error)
{
  gsize length;

  if (self->options->charset == NULL && self->options->producer.append_chars == NULL)
    {
      *encoded = drover_value_ref (body);
      return TRUE;
    }

  const guint8 *bytes = self->options->charset != NULL ? (const guint8 *) drover_value_read_text (body, &length, error)
                                                       : drover_value_read (body, &length, error);

  if (bytes == NULL)
    return FALSE;

  g_autofree char *suffix =
      g_strcompress (self->options->producer.append_chars != NULL ? self->options->producer.append_chars : "");
  g_autoptr (GString) text = g_string_append (g_string_new_len ((const char *) bytes, length), suffix);

  /* As in Java, UTF-16 is big-endian with a byte order mark. In appended text, the mark would be a character. */
  gboolean is_utf16 = file_charset_is_utf16 (self->options->charset);

  if (is_utf16 && self->options->producer.file_exist != FILE_EXIST_APPEND)
    g_string_prepend (text, "\xef\xbb\xbf");

  g_autofree char *converted = self->options->charset != NULL
                                   ? g_convert (text->str, text->len, is_utf16 ? "UTF-16BE" : self->options->charset,
                                                "UTF-8", NULL, &length, error)
                                   : NULL;

  if (self->options->charset != NULL && converted == NULL)
    return FALSE;

  *encoded =
      converted != NULL ? drover_value_new_text (converted, length) : drover_value_new_text (text->str, text->len);
  return TRUE;
}

static gboolean
set_attributes (FileProducer *self, DroverExchange *exchange, OutputFile *output, GError **error)
{
  gint64 modified_ms;

  if (self->options->producer.chmod_source != NULL && fchmod (output->fd, self->options->producer.mode) != 0)
    return file_set_error_from_errno (error, "set the permissions of", output->path);

  if (!self->options->producer.keep_last_modified
      || !drover_value_get_integer (drover_exchange_get_header (exchange, "CamelFileLastModified"), &modified_ms))
    return TRUE;

  /* tv_nsec must not be negative, but the remainder is for times before 1970. */
  gint64 milliseconds = (modified_ms % 1000 + 1000) % 1000;
  struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
                              { modified_ms / 1000 - (modified_ms % 1000 < 0), milliseconds * 1000000 } };

  return futimens (output->fd, times) == 0 || file_set_error_from_errno (error, "set the time of", output->path);
}

static gboolean
move_existing_file (FileProducer *self, OutputFile *output, GError **error)
{
  if (self->move_existing == NULL || access (output->path, F_OK) != 0)
    return TRUE;

  g_autoptr (DroverExchange) existing = drover_exchange_new ();

  drover_exchange_set_header (existing, "CamelFileName", drover_value_new_text (strrchr (output->path, '/') + 1, -1));
  drover_exchange_set_header (existing, "CamelFileParent", drover_value_new_text (output->directory, -1));

  g_autofree char *target =
      file_expression_evaluate_move (self->move_existing, self->options, existing, output->path, error);

  return target != NULL && file_move (output->path, target, error);
}

/* Syncs the file's directory and, if that has just been created, its ancestors. */
static gboolean
sync_directories (OutputFile *output, GError **error)
{
  g_autofree char *directory = g_strdup (output->directory);

  while (file_sync_directory (directory))
    {
      char *last_slash = strrchr (directory, '/');

      if (!output->directory_is_new || last_slash == directory)
        return TRUE;
      *last_slash = '\0';
    }

  return file_set_error_from_errno (error, "sync the directory", directory);
}

static gboolean
write_file (FileProducer *self, DroverExchange *exchange, OutputFile *output, DroverValue *body, GError **error)
{
  DroverEndpoint *endpoint = self->endpoint;
  gboolean appends = self->options->producer.file_exist == FILE_EXIST_APPEND;

  if (!create_file (self, output, error)
      || !(appends ? append_body (self, body, output, error) : write_body (body, output, error))
      || !set_attributes (self, exchange, output, error))
    return FALSE;
  if (!appends
      && (!flush_file (self, output, error) || !move_existing_file (self, output, error)
          || !publish_file (self, output, error)))
    return FALSE;

  gboolean syncs = self->options->producer.force_writes;

  if (syncs && !output->is_local && !sync_directories (output, error))
    return FALSE;

  gboolean is_closed = syncs && output->is_local
                           ? file_syncer_add (DROVER_FILE_SYNCER (drover_endpoint_get_shared (endpoint)),
                                              drover_endpoint_get_pool (endpoint), g_steal_fd (&output->fd),
                                              output->directory, output->directory_is_new, exchange)
                           : file_close (g_steal_fd (&output->fd));

  return is_closed || file_set_error_from_errno (error, "write", output->path);
}

static gboolean
write_done_file (FileProducer *self, DroverExchange *exchange, OutputFile *data_file, GError **error)
{
  g_auto (OutputFile) output = { done_file_build_path (self->options->done_file_name, data_file->path),
                                 g_strdup (data_file->directory), .fd = -1 };

  return output.path == NULL || access (output.path, F_OK) == 0 || write_file (self, exchange, &output, NULL, error);
}

/* Writes the body of @exchange, and then its done file. */
gboolean
file_producer_write (FileProducer *self, DroverExchange *exchange, GError **error)
{
  g_autofree char *full_name = get_file_name (self, exchange, error);
  const char *name = full_name != NULL && self->options->producer.flatten && strchr (full_name, '/') != NULL
                         ? strrchr (full_name, '/') + 1
                         : full_name;
  g_autoptr (DroverValue) body = NULL;
  g_auto (OutputFile) output = { .fd = -1 };

  if (name == NULL || !resolve_output_path (self, name, &output, error))
    return FALSE;

  if (drover_exchange_get_body (exchange) == NULL && !self->options->producer.allow_null_body)
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_DATA,
                   "cannot write %s: the message has no body (allowNullBody=false)", output.path);
      return FALSE;
    }

  if (!encode_body (self, drover_exchange_get_body (exchange), &body, error)
      || !write_file (self, exchange, &output, body, error) || !write_done_file (self, exchange, &output, error))
    return FALSE;

  g_autofree char *produced_path = g_build_filename (self->options->directory, name, NULL);

  drover_exchange_set_header (exchange, "CamelFileNameProduced", drover_value_new_text (produced_path, -1));
  drover_exchange_set_header (exchange, "CamelOverruleFileName", NULL);
  return TRUE;
}
