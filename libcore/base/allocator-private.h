/* A thread-caching allocator for futures, task options and the parts of messages, such as exchanges and values. */

#pragma once

#include <internal/atomic.h>

/* Sizes up to this are rounded up to a multiple of CACHE_LINE_SIZE, their size class. Larger ones are not cached. */
constexpr gsize DROVER_BLOCK_MAX_CACHED_SIZE = 512;

/* The maximum number of free blocks of one size class in each thread's cache, and in the global cache. */
constexpr guint DROVER_BLOCK_THREAD_CACHE_CAPACITY = 64;
constexpr guint DROVER_BLOCK_GLOBAL_CACHE_CAPACITY = 2048;

/* Returns @size uninitialized bytes, and aborts if memory is exhausted. @size must not be 0. Up to
 * DROVER_BLOCK_MAX_CACHED_SIZE, the block is aligned to a cache line and shares none with another block. */
[[nodiscard]] gpointer drover_block_alloc (gsize size) G_GNUC_MALLOC;

/* Frees @block, on any thread. @size must be the one passed to drover_block_alloc (); @block must not be NULL. */
void drover_block_free (gpointer block, gsize size);

/* Prefetches the first @size bytes of @block for writing. @block may be NULL. */
static inline void
drover_block_prefetch (gconstpointer block, gsize size)
{
  for (gsize offset = 0; block != NULL && offset < size; offset += CACHE_LINE_SIZE)
    __builtin_prefetch ((const char *) block + offset, 1);
}
