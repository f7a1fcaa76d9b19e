/* The stack-size, nice and cpu-affinity of a profile, and the example that pins threads. */

#include "pool-support.h"

#include <pthread.h>

typedef struct
{
  Latch *barrier; /* or NULL */
  int nice;
  cpu_set_t cpus;
  gsize stack_size;
} Attributes;

static gpointer
read_attributes (gpointer data, GError **error)
{
  Attributes *attributes = data;
  pthread_attr_t thread_attributes;

  attributes->nice = getpriority (PRIO_PROCESS, 0);
  g_assert_no_errno (sched_getaffinity (0, sizeof attributes->cpus, &attributes->cpus));
  pthread_getattr_np (pthread_self (), &thread_attributes);
  pthread_attr_getstacksize (&thread_attributes, &attributes->stack_size);
  pthread_attr_destroy (&thread_attributes);
  if (attributes->barrier != NULL)
    {
      latch_count_down (attributes->barrier);
      latch_await (attributes->barrier);
    }
  return NULL;
}

static void
test_profile_attributes (gconstpointer factory)
{
  DroverExecutorManager *manager = manager_new (factory);
  g_autofree char *cpu_list = g_strdup_printf ("%d", sched_getcpu ());
  Attributes creator = { NULL }, configured = { NULL }, other = { NULL }, creator_afterwards = { NULL };

  read_attributes (&creator, NULL);

  g_autoptr (DroverExecutor) pool =
      pool_new (manager, "nice", 19, "cpu-affinity", cpu_list, "stack-size", (gint64) 24 << 20);
  g_autoptr (DroverExecutor) other_pool = pool_new (manager, "pool-size", 2);

  submit_and_wait (pool, read_attributes, &configured);
  submit_and_wait (other_pool, read_attributes, &other);
  read_attributes (&creator_afterwards, NULL);

  g_assert_cmpint (configured.nice, ==, 19);
  g_assert_cmpint (CPU_COUNT (&configured.cpus), ==, 1);
  g_assert_true (CPU_ISSET (g_ascii_strtoull (cpu_list, NULL, 10), &configured.cpus));
  if (!g_str_equal (factory, "virtual"))
    g_assert_cmpuint (configured.stack_size, >=, 24 << 20);

  g_assert_cmpint (other.nice, ==, creator.nice);
  g_assert_true (CPU_EQUAL (&other.cpus, &creator.cpus));
  g_assert_cmpint (creator_afterwards.nice, ==, creator.nice);
  g_assert_true (CPU_EQUAL (&creator_afterwards.cpus, &creator.cpus));
  drain_and_unref_manager (manager);
}

static void
assert_rejected (DroverExecutorManager *manager, DroverThreadPoolProfile *profile, const char *expected_message)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (drover_executor_manager_create_pool_from_profile (manager, "test", profile, &error));
  assert_contains (error->message, expected_message);
  g_object_unref (profile);
}

static void
test_invalid_attributes (void)
{
  static const char *const invalid_lists[] = { "a", "3-1", "0,", "-1", "0-", "1-2-3", "8192" };
  DroverExecutorManager *manager = manager_new (NULL);
  g_autoptr (DroverExecutor) pool = pool_new (manager, "pool-size", 1);
  g_autoptr (DroverThreadPoolProfile) changes = drover_thread_pool_profile_build (NULL, "nice", 19, NULL);
  g_autoptr (GError) error = NULL;

  for (gsize i = 0; i < G_N_ELEMENTS (invalid_lists); i++)
    assert_rejected (manager, drover_thread_pool_profile_build (NULL, "cpu-affinity", invalid_lists[i], NULL),
                     "must be a list of CPUs");
  assert_rejected (manager, drover_thread_pool_profile_build (NULL, "cpu-affinity", "8191", NULL), "none of these");
  assert_rejected (manager, drover_thread_pool_profile_build (NULL, "nice", 20, NULL), "nice is 20");
  assert_rejected (manager, drover_thread_pool_profile_build (NULL, "stack-size", (gint64) 512, NULL),
                   "stack-size is 512");

  g_assert_false (drover_executor_configure (pool, changes, &error));
  assert_contains (error->message, "nice cannot change");
  drain_and_unref_manager (manager);
}

static void
test_pinned_example (void)
{
  DroverExecutorManager *manager = manager_new ("pinned");
  g_autoptr (DroverExecutor) pool = pool_new (manager, "pool-size", 2);
  g_auto (Latch) barrier = latch_new (2);
  Attributes creator = { NULL }, first = { &barrier }, second = { &barrier };
  g_autoptr (DroverFuture) future = submit_task (pool, read_attributes, &first);

  submit_and_wait (pool, read_attributes, &second);
  await_future (future);
  read_attributes (&creator, NULL);

  g_assert_cmpint (CPU_COUNT (&first.cpus), ==, 1);
  g_assert_cmpint (CPU_COUNT (&second.cpus), ==, 1);
  g_assert_cmpint (CPU_EQUAL (&first.cpus, &second.cpus), ==, CPU_COUNT (&creator.cpus) == 1);
  drain_and_unref_manager (manager);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func ("/attributes/platform", "platform", test_profile_attributes);
  g_test_add_data_func ("/attributes/work-stealing", "work-stealing", test_profile_attributes);
  g_test_add_data_func ("/attributes/virtual", "virtual", test_profile_attributes);
  g_test_add_func ("/attributes/invalid", test_invalid_attributes);
  g_test_add_func ("/attributes/pinned-example", test_pinned_example);
  return g_test_run ();
}
