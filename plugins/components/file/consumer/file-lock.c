/*
 * Keeps the flock () of a file in flight without a descriptor. An aggregate can hold thousands of files, and a process
 * may have only 1024 descriptors. The lock belongs to the open file description, which a memory mapping references too.
 */

#include "file-lock.h"

#include <internal/atomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* Half the default of vm.max_map_count, which also limits malloc and the stacks of threads. */
constexpr int MAX_MAPPINGS = 32768;

static _Atomic int mapping_count; /* relaxed */

/* Takes ownership of @fd, which is locked and open for reading. Keeps it open only if it cannot be mapped. */
FileLock
file_lock_take (int fd)
{
  gpointer mapping =
      add_relaxed (&mapping_count, 1) < MAX_MAPPINGS ? mmap (NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0) : MAP_FAILED;

  if (mapping == MAP_FAILED)
    {
      subtract_relaxed (&mapping_count, 1);
      return (FileLock){ .fd = fd, .has_descriptor = TRUE };
    }

  close (fd);
  return (FileLock){ mapping };
}

/* Releases the lock, if there is one. */
void
file_lock_clear (FileLock *self)
{
  if (self->has_descriptor)
    close (self->fd);
  if (self->mapping != NULL && munmap (self->mapping, 1) == 0)
    subtract_relaxed (&mapping_count, 1);
  *self = (FileLock){ NULL };
}
