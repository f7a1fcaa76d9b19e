/* Maps stacks in slabs, and installs a guard region below each stack. */

#include "stack-mapping.h"

#include <drover/drover.h>
#include <errno.h>
#include <internal/atomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Linux 6.13 and later: a guard region that is stored in the page table, and so does not split the mapping. */
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

/* GLib aborts when malloc() fails, so stacks must leave the process this much address space, and 1 in
 * MAPPING_HEADROOM_DIVISOR of the mappings that vm.max_map_count allows. */
constexpr gsize ADDRESS_SPACE_HEADROOM = 256 * 1024 * 1024;
constexpr gint64 MAPPING_HEADROOM_DIVISOR = 16;
constexpr gint64 DEFAULT_MAX_MAP_COUNT = 65530;

constexpr gsize MAX_SLABS_PER_BATCH = 64;

/* The number of mappings that mprotect() has created for guards, in the whole process. */
static atomic_int guard_mapping_count;

static int
count_usable_mappings (void)
{
  g_autofree char *setting = NULL;
  g_autofree char *maps = NULL;
  gint64 limit = DEFAULT_MAX_MAP_COUNT;

  if (g_file_get_contents ("/proc/sys/vm/max_map_count", &setting, NULL, NULL))
    limit = g_ascii_strtoll (setting, NULL, 10);
  limit -= limit / MAPPING_HEADROOM_DIVISOR;

  if (g_file_get_contents ("/proc/self/maps", &maps, NULL, NULL))
    for (const char *line = strchr (maps, '\n'); line != NULL; line = strchr (line + 1, '\n'))
      limit--;
  return (int) CLAMP (limit, 1, G_MAXINT);
}

static gboolean
set_error_from_errno (const char *action, GError **error)
{
  int saved_errno = errno;

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno), "cannot %s for virtual threads: %s", action,
               g_strerror (saved_errno));
  return FALSE;
}

/* The fallback for kernels without MADV_GUARD_INSTALL. It costs two mappings for each stack. */
static gboolean
install_guards_with_mprotect (Slab *self, gsize stride, GError **error)
{
  static gsize usable_mappings;

  if (g_once_init_enter (&usable_mappings))
    g_once_init_leave (&usable_mappings, count_usable_mappings ());

  self->mapping_count = 2 * STACKS_PER_SLAB;
  if (atomic_fetch_add (&guard_mapping_count, self->mapping_count) + self->mapping_count > (int) usable_mappings)
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE,
                   "vm.max_map_count leaves %zu mappings for the stacks of virtual threads, and all are in use; "
                   "raise it, or use Linux 6.13 or later",
                   usable_mappings);
      return FALSE;
    }

  for (gsize offset = 0; offset < self->size; offset += stride)
    if (mprotect (self->base + offset, STACK_GUARD_SIZE, PROT_NONE) != 0)
      return set_error_from_errno ("install a stack guard", error);
  return TRUE;
}

/* Installs all guards of the slab with one process_madvise(), if the kernel and any sandbox allow it. */
static gboolean
install_guards_in_batch (Slab *self, gsize stride)
{
  int pidfd = (int) syscall (SYS_pidfd_open, getpid (), 0);
  struct iovec guards[STACKS_PER_SLAB];
  long installed;

  if (pidfd < 0)
    return FALSE;

  for (gsize i = 0; i < STACKS_PER_SLAB; i++)
    guards[i] = (struct iovec){ self->base + i * stride, STACK_GUARD_SIZE };
  installed = syscall (SYS_process_madvise, pidfd, guards, STACKS_PER_SLAB, MADV_GUARD_INSTALL, 0);
  close (pidfd);
  return installed == STACKS_PER_SLAB * STACK_GUARD_SIZE;
}

static gboolean
install_guards (Slab *self, gsize stride, GError **error)
{
  static atomic_bool has_batch_failed;

  if (!has_batch_failed && install_guards_in_batch (self, stride))
    return TRUE;
  has_batch_failed = TRUE;

  for (gsize offset = 0; offset < self->size; offset += stride)
    if (madvise (self->base + offset, STACK_GUARD_SIZE, MADV_GUARD_INSTALL) != 0)
      return errno == ENOMEM ? set_error_from_errno ("install a stack guard", error)
                             : install_guards_with_mprotect (self, stride, error);
  return TRUE;
}

static gboolean
map_batch (AddressReserve *self, gsize size)
{
  char *mapping = mmap (NULL, ADDRESS_SPACE_HEADROOM + size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

  if (mapping == MAP_FAILED)
    return FALSE;

  /* Linux places new mappings below earlier ones, so keeping the upper part makes batches adjacent, and they merge. */
  munmap (mapping, ADDRESS_SPACE_HEADROOM);
  self->base = mapping + ADDRESS_SPACE_HEADROOM;
  self->size = size;

  /* With huge pages, the first access would commit several whole stacks. */
  madvise (self->base, size, MADV_NOHUGEPAGE);
  return TRUE;
}

static char *
allocate_address_range (AddressReserve *self, gsize size, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->size == 0)
    {
      self->slabs_per_batch = CLAMP (2 * self->slabs_per_batch, 1, MAX_SLABS_PER_BATCH);
      while (self->slabs_per_batch > 0 && !map_batch (self, self->slabs_per_batch * size))
        self->slabs_per_batch /= 2;
    }
  if (self->size == 0)
    {
      set_error_from_errno ("map stacks", error);
      return NULL;
    }

  self->size -= size;
  return self->base + self->size;
}

void
address_reserve_release (AddressReserve *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->size > 0)
    munmap (self->base, self->size);
  self->size = self->slabs_per_batch = 0;
}

gboolean
slab_map (AddressReserve *reserve, gsize stack_size, Stack *stacks, GError **error)
{
  gsize stride = STACK_GUARD_SIZE + stack_size;
  char *base = allocate_address_range (reserve, stride * STACKS_PER_SLAB, error);
  Slab *self;

  if (base == NULL)
    return FALSE;

  self = g_new (Slab, 1);
  *self = (Slab){ .base = base, .size = stride * STACKS_PER_SLAB };
  if (!install_guards (self, stride, error))
    {
      slab_unmap (self);
      return FALSE;
    }

  for (gsize i = 0; i < STACKS_PER_SLAB; i++)
    stacks[i] = (Stack){ self->base + i * stride + STACK_GUARD_SIZE, self };
  return TRUE;
}

void
slab_unmap (Slab *self)
{
  munmap (self->base, self->size);
  atomic_fetch_sub (&guard_mapping_count, self->mapping_count);
  g_free (self);
}

void
slab_decommit (Stack stack, gsize stack_size)
{
  madvise (stack.bottom, stack_size, MADV_DONTNEED);
}
