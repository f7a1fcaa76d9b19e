/* Tests the slab allocator for futures, which is compiled into this program. */

#include "../../libcore/executor/future/slab-private.h"
#include "test-support.h"

#include <sys/mman.h>

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#endif

/* Enough to fill one slab and start a second. */
constexpr guint FUTURES_PER_BATCH = HUGE_PAGE_BYTES / sizeof (DroverFuture);

static GPtrArray *
allocate_batch (DroverSlabAllocator *allocator)
{
  GPtrArray *futures = g_ptr_array_new_full (FUTURES_PER_BATCH, (GDestroyNotify) drover_slab_free_future);

  for (guint i = 0; i < FUTURES_PER_BATCH; i++)
    {
      DroverFuture *future = drover_slab_allocate_future (allocator);

      future->timer_index = i;
      g_ptr_array_add (futures, future);
    }

  return futures;
}

/* Fails if a slot was allocated twice. */
static gpointer
check_and_free_batch (gpointer batch)
{
  g_autoptr (GPtrArray) futures = batch;

  for (guint i = 0; i < futures->len; i++)
    g_assert_cmpuint (((DroverFuture *) futures->pdata[i])->timer_index, ==, i);

  return NULL;
}

static gboolean
is_mapped (gconstpointer address)
{
  gsize page_size = sysconf (_SC_PAGESIZE);

  return msync ((gpointer) ((guintptr) address / page_size * page_size), page_size, MS_ASYNC) == 0;
}

static void
test_trim (void)
{
  DroverSlabAllocator allocator = { 0 };
  GPtrArray *futures = allocate_batch (&allocator);

  drover_slab_allocator_trim (&allocator, TRUE);
  g_assert_cmpuint (allocator.slabs.length, ==, 2);

  check_and_free_batch (futures);
  drover_slab_allocator_trim (&allocator, TRUE);
  g_assert_cmpuint (allocator.slabs.length, ==, 1);
  drover_slab_allocator_trim (&allocator, FALSE);
  g_assert_cmpuint (allocator.slabs.length, ==, 0);

  /* The allocator is usable after it has been emptied. */
  check_and_free_batch (allocate_batch (&allocator));
  drover_slab_allocator_clear (&allocator);
}

static void
test_long_lived_futures (void)
{
  DroverSlabAllocator allocator = { 0 };
  g_autoptr (GPtrArray) long_lived = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_slab_free_future);

  for (guint round = 0; round < 20; round++)
    {
      DroverFuture *future = drover_slab_allocate_future (&allocator);

      future->timer_index = G_MAXUINT32;
      g_ptr_array_add (long_lived, future);
      check_and_free_batch (allocate_batch (&allocator));
      g_assert_cmpuint (allocator.slabs.length, <=, 3);
    }

  for (guint i = 0; i < long_lived->len; i++)
    g_assert_cmpuint (((DroverFuture *) long_lived->pdata[i])->timer_index, ==, G_MAXUINT32);
  drover_slab_allocator_clear (&allocator);
}

static void
test_future_outlives_allocator (void)
{
  DroverSlabAllocator allocator = { 0 };
  DroverFuture *future = drover_slab_allocate_future (&allocator);

  drover_slab_allocator_clear (&allocator);
  g_assert_true (is_mapped (future));
  drover_slab_free_future (future);
  g_assert_false (is_mapped (future));
}

static void
test_concurrent_free (void)
{
  DroverSlabAllocator allocator = { 0 };
  GPtrArray *futures = allocate_batch (&allocator);

  for (guint round = 0; round < get_test_size (20, 500); round++)
    {
      GThread *thread = g_thread_new ("free", check_and_free_batch, futures);

      futures = allocate_batch (&allocator);
      drover_slab_allocator_trim (&allocator, TRUE);
      g_thread_join (thread);
    }

  check_and_free_batch (futures);
  drover_slab_allocator_trim (&allocator, FALSE);
  g_assert_cmpuint (allocator.slabs.length, ==, 0);
}

static void
test_poisoning (void)
{
#if __has_feature(address_sanitizer)
  DroverSlabAllocator allocator = { 0 };
  DroverFuture *future = drover_slab_allocate_future (&allocator);

  g_assert_null (__asan_region_is_poisoned (future, sizeof *future));
  g_assert_true (__asan_address_is_poisoned (future + 1));
  drover_slab_free_future (future);
  g_assert_true (__asan_address_is_poisoned (future));
  drover_slab_allocator_clear (&allocator);
#else
  g_test_skip ("requires AddressSanitizer");
#endif
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/slab/trim-unmaps-only-empty-slabs", test_trim);
  g_test_add_func ("/slab/long-lived-futures-do-not-grow-memory", test_long_lived_futures);
  g_test_add_func ("/slab/future-outlives-the-allocator", test_future_outlives_allocator);
  g_test_add_func ("/slab/another-thread-frees-during-allocation", test_concurrent_free);
  g_test_add_func ("/slab/free-slots-are-poisoned", test_poisoning);
  return g_test_run ();
}
