/* A slab: one range of mapped memory, divided into STACKS_PER_SLAB stacks and their guard regions. */

#pragma once

#include "stack-pool.h"

typedef struct _Slab
{
  char *base;
  gsize size;
  int mapping_count; /* how many mappings its guards count against vm.max_map_count */

  /* Temporary counts of its stacks, for stack_pool_trim() only. */
  guint idle_count;
  guint discarded_count;
} Slab;

/* Address space for future slabs. It is mapped in growing batches, because mmap() blocks the page faults and guard
 * installation of all other threads. Zero it first, and end with address_reserve_release(). */
typedef struct
{
  GMutex lock; /* guards the fields below */
  char *base;
  gsize size;
  gsize slabs_per_batch;
} AddressReserve;

void address_reserve_release (AddressReserve *self);

/* Maps a slab, and stores its STACKS_PER_SLAB stacks in @stacks. */
gboolean slab_map (AddressReserve *reserve, gsize stack_size, Stack *stacks, GError **error);
void slab_unmap (Slab *self);
void slab_decommit (Stack stack, gsize stack_size);
