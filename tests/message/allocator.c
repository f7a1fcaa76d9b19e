/* Tests the message allocator, which is compiled into this program. Random sizes follow GTest's --seed. */

#include "base/allocator-private.h"

#include "base/platform-private.h"
#include "test-support.h"

#include <string.h>

constexpr gsize BLOCK_SIZE = 100; /* not a multiple of the size class step, so the block has slack */
constexpr guint MAX_CACHED_BLOCKS = DROVER_BLOCK_THREAD_CACHE_CAPACITY + DROVER_BLOCK_GLOBAL_CACHE_CAPACITY;
constexpr guint THREAD_COUNT = 4;

/* Relaxed, so that counting hides no race from ThreadSanitizer. */
static _Atomic guint malloc_count;
static _Atomic guint free_count;

/* The linker's --wrap option redirects this program's calls to g_malloc () and g_free () to the counting functions. */
gpointer real_malloc (gsize size) __asm__ ("__real_g_malloc");
void real_free (gpointer memory) __asm__ ("__real_g_free");
gpointer count_malloc (gsize size) __asm__ ("__wrap_g_malloc");
void count_free (gpointer memory) __asm__ ("__wrap_g_free");

gpointer
count_malloc (gsize size)
{
  add_relaxed (&malloc_count, 1);
  return real_malloc (size);
}

void
count_free (gpointer memory)
{
  add_relaxed (&free_count, 1);
  real_free (memory);
}

static void
reset_counts (void)
{
  store_relaxed (&malloc_count, 0);
  store_relaxed (&free_count, 0);
}

static guint8 *
allocate_filled (gsize size, guint8 fill_byte)
{
  return memset (drover_block_alloc (size), fill_byte, size);
}

/* Asserts that nothing has overwritten @block since allocate_filled (), and frees it. */
static void
verify_and_free (guint8 *block, gsize size, guint8 fill_byte)
{
  g_assert_cmpuint (block[0], ==, fill_byte);
  g_assert_cmpmem (block, size - 1, block + 1, size - 1);
  drover_block_free (block, size);
}

/* Allocates @count blocks of @size, checks their alignment and that none overlap, and frees them. */
static void
allocate_and_free (gsize size, guint count)
{
  static guint8 *blocks[2 * MAX_CACHED_BLOCKS];
  gsize alignment = size <= DROVER_BLOCK_MAX_CACHED_SIZE ? CACHE_LINE_SIZE : G_MEM_ALIGN;

  g_assert_cmpuint (count, <=, G_N_ELEMENTS (blocks));
  for (guint i = 0; i < count; i++)
    {
      blocks[i] = allocate_filled (size, (guint8) i);
      g_assert_cmpuint ((guintptr) blocks[i] % alignment, ==, 0);
    }

  /* A pointer left in `blocks` would hide a leak from LeakSanitizer. */
  for (guint i = 0; i < count; i++)
    verify_and_free (g_steal_pointer (&blocks[i]), size, (guint8) i);
}

static void
test_size_boundaries (void)
{
  constexpr guint count = 3 * DROVER_BLOCK_THREAD_CACHE_CAPACITY;

  allocate_and_free (1, count);
  for (gsize boundary = CACHE_LINE_SIZE; boundary <= DROVER_BLOCK_MAX_CACHED_SIZE; boundary += CACHE_LINE_SIZE)
    for (gsize size = boundary - 1; size <= boundary + 1; size++)
      allocate_and_free (size, count);

  allocate_and_free (2 * (gsize) HUGE_PAGE_BYTES - 1, 2);
  allocate_and_free (2 * (gsize) HUGE_PAGE_BYTES, 2);
}

typedef struct
{
  guint32 seed;
  guint8 *_Atomic *slots;
} Worker;

constexpr int SLOT_COUNT = 1024;

/* The first bytes of a block in a slot store its size, and the others are filled with the low byte of that size. */
static void
free_slot_block (guint8 *block)
{
  if (block == NULL)
    return;

  gsize size = *(guint16 *) block;

  memset (block, (guint8) size, sizeof (guint16));
  verify_and_free (block, size, (guint8) size);
}

/* Alternates between filling random slots and emptying them, so that its caches overflow and run empty. */
static gpointer
swap_blocks (gpointer data)
{
  Worker *worker = data;
  g_autoptr (GRand) random = g_rand_new_with_seed (worker->seed);
  guint iteration_count = get_test_size (50'000, 2'000'000);

  for (guint i = 0; i < iteration_count; i++)
    {
      gsize size = g_rand_int_range (random, sizeof (guint16), DROVER_BLOCK_MAX_CACHED_SIZE + CACHE_LINE_SIZE);
      guint8 *block = i / SLOT_COUNT % 2 == 0 ? allocate_filled (size, (guint8) size) : NULL;
      int index = g_rand_int_range (random, 0, SLOT_COUNT);

      if (block != NULL)
        *(guint16 *) block = size;
      free_slot_block (atomic_exchange (&worker->slots[index], block));
    }

  return NULL;
}

static void
test_concurrent_threads (void)
{
  guint8 *_Atomic slots[SLOT_COUNT] = {};
  Worker workers[THREAD_COUNT];
  GThread *threads[THREAD_COUNT];

  for (guint i = 0; i < THREAD_COUNT; i++)
    {
      workers[i] = (Worker){ g_test_rand_int (), slots };
      threads[i] = g_thread_new ("worker", swap_blocks, &workers[i]);
    }
  for (guint i = 0; i < THREAD_COUNT; i++)
    g_thread_join (threads[i]);
  for (int i = 0; i < SLOT_COUNT; i++)
    free_slot_block (load_relaxed (&slots[i]));
}

static void
test_size_class_reuse (void)
{
  allocate_and_free (CACHE_LINE_SIZE + 1, 1);
  reset_counts ();
  allocate_and_free (2 * CACHE_LINE_SIZE, 1);
  g_assert_cmpuint (malloc_count, ==, 0);
  allocate_and_free (CACHE_LINE_SIZE, 1);
  allocate_and_free (2 * CACHE_LINE_SIZE + 1, 1);
  g_assert_cmpuint (malloc_count, ==, 2);
  g_assert_cmpuint (free_count, ==, 0);

  allocate_and_free (DROVER_BLOCK_MAX_CACHED_SIZE, 1);
  g_assert_cmpuint (free_count, ==, 0);
  allocate_and_free (DROVER_BLOCK_MAX_CACHED_SIZE + 1, 1);
  g_assert_cmpuint (free_count, ==, 1);
}

static void
test_bounded_caches (void)
{
  reset_counts ();
  allocate_and_free (BLOCK_SIZE, 2 * MAX_CACHED_BLOCKS);
  g_assert_cmpuint (malloc_count - free_count, ==, MAX_CACHED_BLOCKS);

  reset_counts ();
  allocate_and_free (BLOCK_SIZE, MAX_CACHED_BLOCKS);
  g_assert_cmpuint (malloc_count, ==, 0);
}

static gpointer
free_all_blocks (gpointer data)
{
  for (guint8 **block = data; *block != NULL; block++)
    verify_and_free (*block, BLOCK_SIZE, 1);
  return NULL;
}

static void
test_free_on_other_thread (void)
{
  constexpr guint count = 3 * DROVER_BLOCK_THREAD_CACHE_CAPACITY;
  guint8 *blocks[count + 1] = {};

  for (guint i = 0; i < count; i++)
    blocks[i] = allocate_filled (BLOCK_SIZE, 1);
  g_thread_join (g_thread_new ("consumer", free_all_blocks, blocks));

  /* The blocks that did not fit in that thread's cache are in the global cache. */
  reset_counts ();
  allocate_and_free (BLOCK_SIZE, count - DROVER_BLOCK_THREAD_CACHE_CAPACITY);
  g_assert_cmpuint (malloc_count, ==, 0);
}

static gpointer
fill_thread_cache (gpointer data)
{
  allocate_and_free (BLOCK_SIZE, DROVER_BLOCK_THREAD_CACHE_CAPACITY);
  g_assert_cmpuint (free_count, ==, 0);
  return NULL;
}

static void
test_thread_exit (void)
{
  reset_counts ();
  g_thread_join (g_thread_new ("exiting", fill_thread_cache, NULL));

  /* Its blocks, and its array of caches. */
  g_assert_cmpuint (free_count, ==, DROVER_BLOCK_THREAD_CACHE_CAPACITY + 1);
}

static void
test_always_malloc (void)
{
  g_setenv ("DROVER_ALWAYS_MALLOC", "1", TRUE);
  reset_counts ();
  allocate_and_free (BLOCK_SIZE, 10);
  allocate_and_free (BLOCK_SIZE, 10);
  g_assert_cmpuint (malloc_count, ==, 20);
  g_assert_cmpuint (free_count, ==, 20);
}

/* Each function from here to run_in_subprocess () contains a deliberate error, which a sanitizer must report. */

static void
read_after_free (void)
{
  guint8 *block = allocate_filled (BLOCK_SIZE, 1);

  drover_block_free (block, BLOCK_SIZE);
  g_assert_cmpuint (*(volatile guint8 *) block, ==, 1);
}

static void
write_to_slack (void)
{
  /* The block has previously been allocated with a size that covers the slack. */
  allocate_and_free (2 * CACHE_LINE_SIZE, 1);

  guint8 *block = allocate_filled (BLOCK_SIZE, 1);

  ((volatile guint8 *) block)[BLOCK_SIZE] = 1;
  drover_block_free (block, BLOCK_SIZE);
}

static void
free_twice (void)
{
  guint8 *block = allocate_filled (BLOCK_SIZE, 1);

  drover_block_free (block, BLOCK_SIZE);
  drover_block_free (block, BLOCK_SIZE);
}

/* Leaks blocks that have all been in a cache. Several, since a stale pointer on the stack could hide one. */
static void
leak_reused_blocks (void)
{
  allocate_and_free (BLOCK_SIZE, 2 * DROVER_BLOCK_THREAD_CACHE_CAPACITY);
  for (guint i = 0; i < 2 * DROVER_BLOCK_THREAD_CACHE_CAPACITY; i++)
    allocate_filled (BLOCK_SIZE, 1);
}

static _Atomic gboolean has_read; /* relaxed, so it does not order the read before the free */

static gpointer
read_block (gpointer block)
{
  g_assert_cmpuint (*(volatile guint64 *) block, ==, 0);
  store_relaxed (&has_read, TRUE);
  return NULL;
}

static void
free_while_reading (void)
{
  guint8 *block = allocate_filled (BLOCK_SIZE, 0);
  GThread *reader = g_thread_new ("reader", read_block, block);

  while (!load_relaxed (&has_read))
    g_thread_yield ();
  drover_block_free (block, BLOCK_SIZE);
  g_thread_join (reader);
}

/* A test that runs in a new process, where the caches are empty. */
typedef struct
{
  const char *path;
  void (*run) (void);
  const char *required_sanitizer; /* or NULL if the subprocess must pass, which includes LeakSanitizer's check */
  const char *expected_report;    /* a pattern for its stderr */
} SubprocessTest;

#if defined(__SANITIZE_ADDRESS__)
#define ACTIVE_SANITIZER "address"
#elif defined(__SANITIZE_THREAD__)
#define ACTIVE_SANITIZER "thread"
#else
#define ACTIVE_SANITIZER "none"
#endif

static void
run_in_subprocess (gconstpointer data)
{
  const SubprocessTest *test = data;

  if (g_test_subprocess ())
    test->run ();
  else if (test->required_sanitizer == NULL)
    {
      g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
      g_test_trap_assert_passed ();
    }
  else if (g_str_equal (test->required_sanitizer, ACTIVE_SANITIZER))
    {
      g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_DEFAULT);
      g_test_trap_assert_failed ();
      g_test_trap_assert_stderr (test->expected_report);
    }
  else
    g_test_skip_printf ("requires -fsanitize=%s", test->required_sanitizer);
}

int
main (int argc, char **argv)
{
  static const SubprocessTest subprocess_tests[] = {
    { "/allocator/blocks-are-reused-within-their-size-class", test_size_class_reuse },
    { "/allocator/caches-are-bounded", test_bounded_caches },
    { "/allocator/blocks-freed-on-another-thread-are-reused", test_free_on_other_thread },
    { "/allocator/thread-exit-frees-its-cache", test_thread_exit },
    { "/allocator/always-malloc-disables-caching", test_always_malloc },
    { "/allocator/sanitizer/use-after-free", read_after_free, "address", "*use-after-poison*" },
    { "/allocator/sanitizer/overflow-into-slack", write_to_slack, "address", "*use-after-poison*" },
    { "/allocator/sanitizer/double-free", free_twice, "address", "*use-after-poison*" },
    { "/allocator/sanitizer/leak", leak_reused_blocks, "address", "*detected memory leaks*" },
    { "/allocator/sanitizer/race-with-free", free_while_reading, "thread", "*data race*" },
  };

  g_unsetenv ("DROVER_ALWAYS_MALLOC");
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/allocator/sizes-and-alignment-at-class-boundaries", test_size_boundaries);
  g_test_add_func ("/allocator/concurrent-threads-never-share-a-block", test_concurrent_threads);
  for (gsize i = 0; i < G_N_ELEMENTS (subprocess_tests); i++)
    g_test_add_data_func (subprocess_tests[i].path, &subprocess_tests[i], run_in_subprocess);
  return g_test_run ();
}
