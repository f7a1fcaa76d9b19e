#pragma once

#include <glib.h>

/* Keeps an flock () in effect. A zeroed one holds nothing. */
typedef struct
{
  gpointer mapping; /* of the locked file, or NULL */
  int fd;           /* if `has_descriptor` */
  gboolean has_descriptor;
} FileLock;

FileLock file_lock_take (int fd);
void file_lock_clear (FileLock *self);

static inline gboolean
file_lock_is_held (const FileLock *self)
{
  return self->mapping != NULL || self->has_descriptor;
}
