/* A slab allocator for futures, backed by huge pages.
 *
 * With very many timers, page faults and malloc's bookkeeping dominate the cost of a timer: the timers benchmark is 1.6
 * times slower without this. Only the timer queue uses it, and only above SLAB_THRESHOLD timers.
 *
 * It is active in every build. Under AddressSanitizer its free slots are poisoned, so a use after free is reported as
 * for the heap. tests/executor/slab.c tests it. */

#pragma once

#include "future-private.h"

/* Zero it to initialize it. Calls that take the same allocator must not overlap. */
typedef struct
{
  GQueue slabs;        /* the head is the current slab */
  guint next_slot;     /* the next slot to try in the current slab */
  guint reserved_refs; /* references to the current slab that were added in advance, and not yet given to a future */
} DroverSlabAllocator;

/* Returns a future in which only `slab_slot` is initialized. */
[[nodiscard]] DroverFuture *drover_slab_allocate_future (DroverSlabAllocator *self);

/* Any thread may call this, without a lock, even after drover_slab_allocator_clear (). */
void drover_slab_free_future (DroverFuture *future);

/* Unmaps the slabs that contain no future. If @keep_current, the current slab is kept. */
void drover_slab_allocator_trim (DroverSlabAllocator *self, gboolean keep_current);

/* Releases all slabs. Each is unmapped once its last future has been freed. */
void drover_slab_allocator_clear (DroverSlabAllocator *self);
