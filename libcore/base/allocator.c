/*
 * The block allocator. Messages and futures are allocated on one thread and freed on another in bulk, which is
 * malloc's slowest case: its per-thread cache holds seven blocks of a size, and beyond that both threads take the arena
 * lock for every block. The wire-tap benchmark is 2.2 times slower on glibc's malloc, and 1.4 times on mimalloc.
 *
 * Each thread has a *thread cache* for each size class. When that is full, the thread moves BATCH_SIZE blocks to the
 * *global cache* of the class; when it is empty, the thread takes a batch from there. A lock is thus taken once per
 * batch. Both caches are bounded, and return the excess to malloc, as does a thread that exits. They are arrays, not
 * linked lists, so that several blocks can be prefetched from another CPU's cache at once.
 *
 * The caches stay enabled under the sanitizers:
 * - AddressSanitizer: only the requested bytes of an allocated block are unpoisoned, so it reports an overflow, and a
 *   use after free or a double free until the block is reused.
 * - LeakSanitizer: the arrays keep cached blocks reachable. Vacated slots are cleared, or they would hide a leak.
 * - ThreadSanitizer: reuse needs no annotation, since a block stays on its thread or passes through the global cache's
 *   mutex, and a switch between virtual threads synchronizes them. Freeing is annotated as a write, as free () is, so
 *   that an access that races with it is reported.
 *
 * If the environment variable DROVER_ALWAYS_MALLOC is set, nothing is cached. That is for Valgrind and heap profilers,
 * and gives freed blocks AddressSanitizer's quarantine.
 */

#include "allocator-private.h"

#include "platform-private.h"

#include <internal/tsan.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void) 0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void) 0)
#endif

#ifdef __SANITIZE_THREAD__
void __tsan_write_range (void *address, gssize size);
#endif

constexpr gsize SIZE_CLASS_STEP = CACHE_LINE_SIZE;
constexpr gsize SIZE_CLASS_COUNT = DROVER_BLOCK_MAX_CACHED_SIZE / SIZE_CLASS_STEP;
constexpr guint BATCH_SIZE = DROVER_BLOCK_THREAD_CACHE_CAPACITY / 2;
constexpr guint PREFETCH_DISTANCE = 4;
constexpr gsize MIN_HUGE_PAGE_ALLOCATION_SIZE = 2 * (gsize) HUGE_PAGE_BYTES;

static_assert (DROVER_BLOCK_GLOBAL_CACHE_CAPACITY % BATCH_SIZE == 0, "the global cache holds whole batches");

typedef struct
{
  guint length;
  gpointer blocks[DROVER_BLOCK_THREAD_CACHE_CAPACITY];
} ThreadCache;

typedef struct
{
  GMutex lock;
  guint length;                                        /* lock: a multiple of BATCH_SIZE */
  gpointer blocks[DROVER_BLOCK_GLOBAL_CACHE_CAPACITY]; /* lock */
} GlobalCache;

/* Both are indexed by size class. `thread_caches` is NULL until the thread first allocates or frees. */
static GlobalCache global_caches[SIZE_CLASS_COUNT];
static __thread ThreadCache *thread_caches __attribute__ ((tls_model ("initial-exec")));

static inline gsize
get_size_class (gsize size)
{
  return (size - 1) / SIZE_CLASS_STEP;
}

static inline gsize
get_block_size (gsize size_class)
{
  return (size_class + 1) * SIZE_CLASS_STEP;
}

/* Tells the sanitizers that the first @size bytes of @block are in use. Returns @block. */
static inline gpointer
annotate_allocated (gpointer block, gsize size)
{
  ASAN_UNPOISON_MEMORY_REGION (block, size);
  return block;
}

static inline void
annotate_freed (gpointer block, gsize size)
{
#ifdef __SANITIZE_ADDRESS__
  /* This byte is poisoned if @block is already free, or if @size is too large. */
  (void) ((volatile guint8 *) block)[size - 1];
#endif
#ifdef __SANITIZE_THREAD__
  __tsan_write_range (block, (gssize) size);
#endif
  ASAN_POISON_MEMORY_REGION (block, size);
}

/* Removes the stale pointers from @count slots of a cache, for LeakSanitizer. */
static inline void
annotate_vacated (gpointer *slots, guint count)
{
#ifdef __SANITIZE_ADDRESS__
  memset (slots, 0, count * sizeof *slots);
#endif
}

/* Allocates a poisoned block from malloc, aligned so that two threads' blocks share no cache line. The byte after the
 * block stores its offset in the allocation. posix_memalign () would leave a free fragment on each side, and becomes
 * several times slower once there are many. */
static gpointer
allocate_block (gsize size_class)
{
  gsize allocation_size = get_block_size (size_class) + SIZE_CLASS_STEP - G_MEM_ALIGN + 1;
  guint8 *allocation = g_malloc (allocation_size);
  guint8 offset = -(guintptr) allocation % SIZE_CLASS_STEP;

  allocation[offset + get_block_size (size_class)] = offset;
  ASAN_POISON_MEMORY_REGION (allocation, allocation_size);
  return allocation + offset;
}

/* Returns @count blocks to malloc. */
static void
free_blocks (gsize size_class, gpointer *blocks, guint count)
{
  for (guint i = 0; i < count; i++)
    {
      guint8 *offset = (guint8 *) blocks[i] + get_block_size (size_class);

      ASAN_UNPOISON_MEMORY_REGION (offset, 1);
      g_free ((guint8 *) blocks[i] - *offset);
    }
}

/* Called when a thread exits. */
static void
destroy_thread_caches (gpointer data)
{
  for (gsize size_class = 0; size_class < SIZE_CLASS_COUNT; size_class++)
    free_blocks (size_class, thread_caches[size_class].blocks, thread_caches[size_class].length);

  g_clear_pointer (&thread_caches, g_free);
}

/* Returns FALSE if DROVER_ALWAYS_MALLOC is set, or the program has ThreadSanitizer and the library does not. That
 * sanitizer must see each free (), or a reused block would keep the synchronization of its previous future. */
G_GNUC_NO_INLINE static gboolean
create_thread_caches (void)
{
  static GPrivate cleanup = G_PRIVATE_INIT (destroy_thread_caches);

  if (!tsan_needs_annotations () && g_getenv ("DROVER_ALWAYS_MALLOC") == NULL)
    g_private_set (&cleanup, thread_caches = g_new0 (ThreadCache, SIZE_CLASS_COUNT));
  return thread_caches != NULL;
}

/* Moves a batch from the global cache to the empty @cache, and returns whether there was one. This and
 * flush_thread_cache () never wait for the lock: malloc is as fast, and after fork () its owner may no longer exist. */
static gboolean
refill_thread_cache (gsize size_class, ThreadCache *cache)
{
  GlobalCache *global = &global_caches[size_class];

  if (!g_mutex_trylock (&global->lock))
    return FALSE;

  cache->length = MIN (global->length, BATCH_SIZE);
  global->length -= cache->length;
  memcpy (cache->blocks, global->blocks + global->length, cache->length * sizeof (gpointer));
  annotate_vacated (global->blocks + global->length, cache->length);
  g_mutex_unlock (&global->lock);
  return cache->length > 0;
}

/* Moves a batch from the full @cache to the global cache, or to malloc if that is full or locked. */
static void
flush_thread_cache (gsize size_class, ThreadCache *cache)
{
  GlobalCache *global = &global_caches[size_class];
  gboolean is_stored = FALSE;

  cache->length -= BATCH_SIZE;

  gpointer *batch = cache->blocks + cache->length;

  if (g_mutex_trylock (&global->lock))
    {
      is_stored = global->length < DROVER_BLOCK_GLOBAL_CACHE_CAPACITY;
      if (is_stored)
        {
          memcpy (global->blocks + global->length, batch, BATCH_SIZE * sizeof *batch);
          global->length += BATCH_SIZE;
        }
      g_mutex_unlock (&global->lock);
    }

  if (!is_stored)
    free_blocks (size_class, batch, BATCH_SIZE);
  annotate_vacated (batch, BATCH_SIZE);
}

/* Returns NULL if blocks of @size are not cached, or if this thread has no caches. */
static inline ThreadCache *
get_thread_cache (gsize size)
{
  return size <= DROVER_BLOCK_MAX_CACHED_SIZE && thread_caches != NULL ? &thread_caches[get_size_class (size)] : NULL;
}

/* @cache must not be empty. */
static inline gpointer
pop_block (ThreadCache *cache, gsize size)
{
  gpointer block = cache->blocks[--cache->length];

  annotate_vacated (&cache->blocks[cache->length], 1);
  return annotate_allocated (block, size);
}

/* @cache must not be full. */
static inline void
push_block (ThreadCache *cache, gpointer block, gsize size)
{
  annotate_freed (block, size);
  cache->blocks[cache->length++] = block;
}

G_GNUC_NO_INLINE static gpointer
allocate_slow_path (gsize size)
{
  if (size > DROVER_BLOCK_MAX_CACHED_SIZE)
    return size >= MIN_HUGE_PAGE_ALLOCATION_SIZE ? drover_allocate_large (size) : g_malloc (size);

  gsize size_class = get_size_class (size);

  if ((thread_caches == NULL && !create_thread_caches ())
      || !refill_thread_cache (size_class, &thread_caches[size_class]))
    return annotate_allocated (allocate_block (size_class), size);
  return pop_block (&thread_caches[size_class], size);
}

gpointer
drover_block_alloc (gsize size)
{
  ThreadCache *cache = get_thread_cache (size);

  if (G_UNLIKELY (cache == NULL || cache->length == 0))
    return allocate_slow_path (size);

  gpointer block = pop_block (cache, size);

  if (cache->length >= PREFETCH_DISTANCE)
    drover_block_prefetch (cache->blocks[cache->length - PREFETCH_DISTANCE], size);
  return block;
}

G_GNUC_NO_INLINE static void
free_slow_path (gpointer block, gsize size)
{
  gsize size_class = get_size_class (size);

  if (size > DROVER_BLOCK_MAX_CACHED_SIZE)
    (size >= MIN_HUGE_PAGE_ALLOCATION_SIZE ? g_aligned_free : g_free) (block);
  else if (thread_caches == NULL && !create_thread_caches ())
    free_blocks (size_class, &block, 1);
  else
    {
      ThreadCache *cache = &thread_caches[size_class];

      /* It is full, unless it has just been created. */
      if (cache->length > 0)
        flush_thread_cache (size_class, cache);
      push_block (cache, block, size);
    }
}

void
drover_block_free (gpointer block, gsize size)
{
  ThreadCache *cache = get_thread_cache (size);

  if (G_UNLIKELY (cache == NULL || cache->length == G_N_ELEMENTS (cache->blocks)))
    free_slow_path (block, size);
  else
    push_block (cache, block, size);
}
