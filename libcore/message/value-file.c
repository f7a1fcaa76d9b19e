/* File values, whose content is read on demand. */

#include "value-limits-private.h"

#include <drover/message/drover-value-unstable.h>
#include <glib/gstdio.h>
#include <string.h>

static DroverValue *
create_file_value (const char *path, const DroverFileContent *content)
{
  DroverValue *self = drover_value_allocate (DROVER_VALUE_TYPE_FILE, strlen (path));

  memcpy (self->text, path, self->length);
  self->file = g_memdup2 (content, sizeof *content);
  return self;
}

/**
 * drover_value_new_file_version: (skip)
 * @path: (type filename): a file, which must exist until its message is acknowledged
 * @size: its size, in bytes
 * @inode: its inode number
 * @modified_ns: its modification time, in nanoseconds since 1970
 *
 * Like drover_value_new_file(), but reading the value fails if the file has changed. Any thread may call it.
 *
 * Returns: (transfer full): the value
 *
 * Since: 0.2
 */
DroverValue *
drover_value_new_file_version (const char *path, guint64 size, guint64 inode, gint64 modified_ns)
{
  g_return_val_if_fail (path != NULL, NULL);

  return create_file_value (
      path, &(DroverFileContent){ .size = size, .has_version = TRUE, .inode = inode, .modified_ns = modified_ns });
}

/**
 * drover_value_check_file_version: (skip)
 * @self: a file value
 * @fd: the descriptor from which the caller has read the file, or -1 to check its path
 * @error: set if the file has changed
 *
 * Call it after reading from the file, and before using the bytes. Any thread may call it.
 *
 * Returns: %FALSE if @self is from drover_value_new_file_version(), and the file is no longer that version
 *
 * Since: 0.2
 */
gboolean
drover_value_check_file_version (DroverValue *self, int fd, GError **error)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (self->type == DROVER_VALUE_TYPE_FILE, FALSE);

  struct stat status;

  if (!self->file->has_version
      || ((fd >= 0 ? fstat (fd, &status) : stat (self->text, &status)) == 0
          && (guint64) status.st_size == self->file->size && status.st_ino == self->file->inode
          && status.st_mtim.tv_sec * G_GINT64_CONSTANT (1000000000) + status.st_mtim.tv_nsec
                 == self->file->modified_ns))
    return TRUE;

  g_set_error (error, G_IO_ERROR, G_IO_ERROR_WRONG_ETAG, "cannot read %s: it has changed since it was consumed",
               self->text);
  return FALSE;
}

/**
 * drover_value_new_file:
 * @path: (type filename): a file, which must exist until its message is acknowledged
 *
 * Returns: (transfer full): a value that represents the file's content, which is read on demand
 *
 * Since: 0.1
 */
DroverValue *
drover_value_new_file (const char *path)
{
  g_return_val_if_fail (path != NULL, NULL);

  GStatBuf status;

  /* A missing file is reported when it is read. */
  return create_file_value (path, &(DroverFileContent){ .size = g_stat (path, &status) == 0 ? status.st_size : 0 });
}

void
drover_file_content_free (DroverFileContent *self)
{
  g_bytes_unref (load_relaxed (&self->bytes));
  g_free (self);
}

/* Returns the nul-terminated content of the file value @self, borrowed from it; or NULL. */
GBytes *
drover_value_load_file (DroverValue *self, GError **error)
{
  if (atomic_load (&self->file->bytes) == NULL)
    {
      char *data;
      gsize length;

      if (!drover_check_value_size (self->file->size, self->text, error)
          || !g_file_get_contents (self->text, &data, &length, error))
        return NULL;

      GBytes *bytes = g_bytes_new_take (data, length);
      GBytes *expected = NULL;

      if (!drover_value_check_file_version (self, -1, error))
        {
          g_bytes_unref (bytes);
          return NULL;
        }

      if (!atomic_compare_exchange_strong (&self->file->bytes, &expected, bytes))
        g_bytes_unref (bytes);
    }

  return atomic_load (&self->file->bytes);
}
