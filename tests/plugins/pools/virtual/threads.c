/* Tests the state that a virtual thread keeps across a park, and how virtual threads share carriers. */

#include "pool-fixture.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

/* ThreadSanitizer uses a megabyte for each virtual thread. */
#ifdef __SANITIZE_THREAD__
#define THREAD_COUNT 300
#else
#define THREAD_COUNT get_test_size (5000, 100000)
#endif

static void
wait_for_max_entries (const char *directory, guint count)
{
  gint64 deadline = g_get_monotonic_time () + TEST_TIMEOUT;

  for (; count_directory_entries (directory) > count; g_usleep (1000))
    g_assert_cmpint (g_get_monotonic_time (), <, deadline);
}

typedef struct
{
  DroverChannel *started;      /* each task sends the thread id of its carrier */
  DroverChannel *latch;        /* closed to release the tasks */
  _Atomic guint unwound_count; /* tasks whose cleanup handler has run */
} TaskGroup;

static TaskGroup
task_group_new (void)
{
  return (TaskGroup){ drover_channel_new (THREAD_COUNT, NULL), drover_channel_new (0, NULL) };
}

static void
task_group_clear (TaskGroup *self)
{
  drover_channel_unref (self->started);
  drover_channel_unref (self->latch);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (TaskGroup, task_group_clear)

static void
count_unwinding (TaskGroup **group)
{
  atomic_fetch_add (&(*group)->unwound_count, 1);
}

static void
report_start_and_park (gpointer data)
{
  __attribute__ ((cleanup (count_unwinding))) TaskGroup *group = data;
  pid_t carrier = gettid ();

  drover_channel_send (group->started, GINT_TO_POINTER (carrier), -1, NULL, NULL);
  drover_channel_receive (group->latch, -1, NULL, NULL);
  g_assert_cmpint (gettid (), ==, carrier);
}

/* Starts @count tasks, waits until all have started, and adds the thread ids of their carriers to @carriers. */
static void
start_tasks (DroverExecutor *pool, DroverTaskFunc task, TaskGroup *group, guint count, GHashTable *carriers)
{
  for (guint i = 0; i < count; i++)
    g_assert_true (drover_executor_execute (pool, task, group, NULL, NULL));
  for (guint i = 0; i < count; i++)
    {
      gpointer carrier = drover_channel_receive (group->started, TEST_TIMEOUT, NULL, NULL);

      g_assert_nonnull (carrier);
      g_hash_table_add (carriers, carrier);
    }
}

static void
test_pools_share_a_few_carriers (void)
{
  g_autoptr (GHashTable) carriers = g_hash_table_new (NULL, NULL);
  g_auto (TaskGroup) group = task_group_new ();
  PoolFixture fixture = fixture_new ("virtual", -1, "carriers", 2, "spare-carriers", 0, NULL);

  for (int i = 0; i < 10; i++)
    {
      g_autoptr (DroverExecutor) pool = drover_executor_manager_create_pool (fixture.manager, "one of ten", NULL, NULL);

      start_tasks (pool, report_start_and_park, &group, THREAD_COUNT / 10, carriers);
    }
  g_assert_cmpuint (g_hash_table_size (carriers), <=, 2);

  drover_channel_close (group.latch);
  fixture_clear (&fixture);
  g_assert_cmpuint (group.unwound_count, ==, THREAD_COUNT);
}

static void
test_threads_spread_over_idle_carriers (void)
{
  g_autoptr (GHashTable) carriers = g_hash_table_new (NULL, NULL);
  g_auto (TaskGroup) group = task_group_new ();
  g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, "carriers", 3, "spare-carriers", 0, NULL);

  for (guint i = 0; i < THREAD_COUNT && g_hash_table_size (carriers) < 3; i++)
    start_tasks (fixture.pool, report_start_and_park, &group, 1, carriers);
  g_assert_cmpuint (g_hash_table_size (carriers), ==, 3);
  drover_channel_close (group.latch);
}

static void
test_forced_shutdown_unwinds (void)
{
  g_autoptr (GHashTable) carriers = g_hash_table_new (NULL, NULL);
  g_auto (TaskGroup) group = task_group_new ();
  g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, NULL);

  start_tasks (fixture.pool, report_start_and_park, &group, THREAD_COUNT, carriers);
  drover_executor_manager_abandon (fixture.manager);
  g_assert_true (drover_executor_await_termination (fixture.pool, TEST_TIMEOUT, NULL, NULL));
  g_assert_cmpuint (group.unwound_count, ==, THREAD_COUNT);
}

static gpointer
check_own_state (gpointer number, GError **error)
{
  g_autoptr (GMainContext) outer = g_main_context_new ();
  g_autoptr (GMainContext) inner = g_main_context_new ();
  GCancellable *cancellable = drover_thread_get_cancellable ();
  char *name = g_strdup (drover_thread_get_name ());
  pid_t carrier = gettid ();

  g_assert_null (g_main_context_get_thread_default ());
  g_main_context_push_thread_default (outer);
  g_main_context_push_thread_default (inner);
  for (int i = 0; i < 20; i++)
    {
      errno = GPOINTER_TO_INT (number);
      drover_sleep (100, NULL, NULL);
      g_assert_cmpint (errno, ==, GPOINTER_TO_INT (number));
      g_assert_true (g_main_context_get_thread_default () == inner);
      g_assert_true (drover_thread_get_cancellable () == cancellable);
      g_assert_cmpstr (drover_thread_get_name (), ==, name);
      g_assert_cmpint (gettid (), ==, carrier);
    }
  g_main_context_pop_thread_default (inner);
  g_main_context_pop_thread_default (outer);
  g_assert_false (g_main_context_is_owner (inner));
  return name;
}

static void
test_state_is_preserved (void)
{
  g_autoptr (GHashTable) names = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, "carriers", 2, NULL);
  DroverFuture *futures[20];

  for (gsize i = 0; i < G_N_ELEMENTS (futures); i++)
    futures[i] = fixture_submit (&fixture, check_own_state, GINT_TO_POINTER (i + 1));
  for (gsize i = 0; i < G_N_ELEMENTS (futures); i++)
    {
      char *name = join_future (futures[i]);

      g_assert_true (g_pattern_match_simple ("Camel (*) thread #* - fixture", name));
      g_assert_true (g_hash_table_add (names, name));
    }
}

static gpointer
sleep_for_microseconds (gpointer microseconds, GError **error)
{
  gint64 start_time = g_get_monotonic_time ();

  if (drover_sleep (GPOINTER_TO_INT (microseconds), NULL, error))
    g_assert_cmpint (g_get_monotonic_time () - start_time, >=, GPOINTER_TO_INT (microseconds));
  return NULL;
}

static gpointer
join_child (gpointer fixture, GError **error)
{
  return join_future (fixture_submit (fixture, sleep_for_microseconds, GINT_TO_POINTER (g_random_int_range (0, 5000))));
}

static void
test_sleeps_and_futures_park (void)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier ("virtual");
  DroverFuture *long_sleeper = fixture_submit (&fixture, sleep_for_microseconds, GINT_TO_POINTER (G_MAXINT));
  DroverFuture *parents[100];

  for (gsize i = 0; i < G_N_ELEMENTS (parents); i++)
    parents[i] = fixture_submit (&fixture, join_child, &fixture);
  for (gsize i = 0; i < G_N_ELEMENTS (parents); i++)
    join_future (parents[i]);
  drover_future_cancel (long_sleeper);
  assert_future_fails (long_sleeper, G_IO_ERROR_CANCELLED);
}

static gpointer
send_then_receive (gpointer data, GError **error)
{
  DroverChannel *channel = data;

  while (drover_channel_send (channel, channel, -1, NULL, NULL) && drover_channel_receive (channel, -1, NULL, NULL))
    continue;
  return NULL;
}

static gpointer
receive_then_send (gpointer channel, GError **error)
{
  return drover_channel_receive (channel, -1, NULL, NULL) != NULL ? send_then_receive (channel, error) : NULL;
}

static void
test_busy_threads_starve_no_others (void)
{
  g_autoptr (DroverChannel) channel = drover_channel_new (0, NULL);
  g_auto (PoolFixture) fixture = fixture_new_single_carrier ("virtual");
  DroverFuture *first = fixture_submit (&fixture, send_then_receive, channel);
  DroverFuture *second = fixture_submit (&fixture, receive_then_send, channel);

  join_future (fixture_submit (&fixture, sleep_for_microseconds, GINT_TO_POINTER (1000)));
  drover_channel_close (channel);
  join_future (first);
  join_future (second);
}

static GMutex blocking_mutex;

static void
report_start_and_block (gpointer data)
{
  TaskGroup *group = data;

  drover_channel_send (group->started, GINT_TO_POINTER (gettid ()), -1, NULL, NULL);
  g_mutex_lock (&blocking_mutex);
  g_mutex_unlock (&blocking_mutex);
}

static GLogWriterOutput
queue_message (GLogLevelFlags level, const GLogField *fields, gsize count, gpointer messages)
{
  for (gsize i = 0; i < count; i++)
    if (g_str_equal (fields[i].key, "MESSAGE"))
      g_async_queue_push (messages, fields[i].length < 0 ? g_strdup (fields[i].value)
                                                         : g_strndup (fields[i].value, fields[i].length));
  return G_LOG_WRITER_HANDLED;
}

static GAsyncQueue *messages;

static void
wait_for_message (const char *pattern)
{
  for (gboolean found = FALSE; !found;)
    {
      g_autofree char *message = g_async_queue_timeout_pop (messages, TEST_TIMEOUT);

      g_assert_nonnull (message);
      found = g_pattern_match_simple (pattern, message);
    }
}

static void
test_spares_are_bounded_and_exit (void)
{
  g_autoptr (GHashTable) carriers = g_hash_table_new (NULL, NULL);
  g_auto (TaskGroup) group = task_group_new ();
  g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, "carriers", 1, "spare-carriers", 3, NULL);
  guint thread_count;

  fixture_wait_until_idle (&fixture);
  thread_count = count_directory_entries ("/proc/self/task");
  for (int round = 0; round < 2; round++)
    {
      DroverFuture *queued;

      g_mutex_lock (&blocking_mutex);
      g_hash_table_remove_all (carriers);
      start_tasks (fixture.pool, report_start_and_block, &group, 4, carriers);
      g_assert_cmpuint (g_hash_table_size (carriers), ==, 4);

      queued = fixture_submit (&fixture, return_data, NULL);
      if (round == 0)
        wait_for_message ("*no spare carrier can be started: *spare-carriers=3 is reached");
      g_assert_cmpint (drover_future_get_state (queued), ==, DROVER_FUTURE_STATE_PENDING);
      g_mutex_unlock (&blocking_mutex);
      join_future (queued);
      wait_for_max_entries ("/proc/self/task", thread_count);
    }
}

static gpointer
spin_until_set (gpointer flag, GError **error)
{
  while (!atomic_load ((atomic_bool *) flag))
    continue;
  return NULL;
}

static void
test_cpu_bound_task_gets_a_spare_and_a_warning (void)
{
  g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, "carriers", 1, "hold-warning", 20, NULL);
  atomic_bool flag = FALSE;
  DroverFuture *spinning = fixture_submit (&fixture, spin_until_set, &flag);

  fixture_wait_until_idle (&fixture);
  wait_for_message ("A virtual thread of \"fixture\" (*) has pinned its carrier for * ms*");
  atomic_store (&flag, TRUE);
  join_future (spinning);
}

static long
count_sleeps_of_other_threads (void)
{
  struct rusage process;
  struct rusage thread;

  getrusage (RUSAGE_SELF, &process);
  getrusage (RUSAGE_THREAD, &thread);
  return process.ru_nvcsw - thread.ru_nvcsw;
}

constexpr int IDLE_MILLISECONDS = 60;

static void
test_idle_carriers_do_not_wake (void)
{
  g_autoptr (GHashTable) carriers = g_hash_table_new (NULL, NULL);
  g_auto (TaskGroup) group = task_group_new ();
  g_auto (PoolFixture) fixture =
      fixture_new ("virtual", -1, "carriers", 1, "keep-alive", 1, "hold-warning", IDLE_MILLISECONDS, NULL);
  gint64 start_time = g_get_monotonic_time ();
  long sleep_count;

  fixture_wait_until_idle (&fixture);
  do
    {
      g_assert_cmpint (g_get_monotonic_time () - start_time, <, TEST_TIMEOUT);
      sleep_count = count_sleeps_of_other_threads ();
      g_usleep (IDLE_MILLISECONDS * G_TIME_SPAN_MILLISECOND);
    }
  while (count_sleeps_of_other_threads () != sleep_count);

  /* The idle time must not be counted in the duration of the pinning that follows it. */
  for (char *message; (message = g_async_queue_try_pop (messages)) != NULL;)
    g_free (message);
  start_time = g_get_monotonic_time ();
  g_mutex_lock (&blocking_mutex);
  start_tasks (fixture.pool, report_start_and_block, &group, 2, carriers);
  g_mutex_unlock (&blocking_mutex);
  g_assert_true (g_async_queue_length (messages) == 0
                 || g_get_monotonic_time () - start_time >= IDLE_MILLISECONDS * G_TIME_SPAN_MILLISECOND);
}

static gpointer
run_empty_blocking_call (gpointer data, GError **error)
{
  return drover_run_blocking (return_data, data, error);
}

static void
test_shutdown_leaks_nothing (void)
{
  guint thread_count = 0;
  guint descriptor_count = 0;

  for (guint i = 0; i < get_test_size (50, 1000); i++)
    {
      PoolFixture fixture = fixture_new ("virtual", -1, NULL);

      join_future (fixture_submit (&fixture, run_empty_blocking_call, NULL));
      if (i == 0)
        {
          thread_count = count_directory_entries ("/proc/self/task");
          descriptor_count = count_directory_entries ("/proc/self/fd");
        }
      fixture_clear (&fixture);
    }

  /* The counts must fall below those measured while a pool was running. */
  wait_for_max_entries ("/proc/self/task", thread_count - drover_get_cpu_count () - 1);
  wait_for_max_entries ("/proc/self/fd", descriptor_count - 1);
}

int
main (int argc, char **argv)
{
#ifdef PLUGIN_DIRECTORY
  g_setenv ("DROVER_PLUGIN_PATH", PLUGIN_DIRECTORY, TRUE);
#endif
  messages = g_async_queue_new_full (g_free);
  g_log_set_writer_func (queue_message, messages, NULL);

  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/carriers/stopping-leaves-no-thread-or-descriptor", test_shutdown_leaks_nothing);
  g_test_add_func ("/carriers/are-shared-by-all-pools", test_pools_share_a_few_carriers);
  g_test_add_func ("/carriers/threads-spread-over-idle-carriers", test_threads_spread_over_idle_carriers);
  g_test_add_func ("/carriers/spares-are-bounded-and-exit", test_spares_are_bounded_and_exit);
  g_test_add_func ("/carriers/cpu-bound-task-gets-a-spare-and-a-warning",
                   test_cpu_bound_task_gets_a_spare_and_a_warning);
  g_test_add_func ("/carriers/idle-carriers-do-not-wake-or-count-as-pinned", test_idle_carriers_do_not_wake);
  g_test_add_func ("/thread/state-is-preserved-across-a-park", test_state_is_preserved);
  g_test_add_func ("/thread/sleeps-and-futures-park", test_sleeps_and_futures_park);
  g_test_add_func ("/thread/busy-threads-starve-no-others", test_busy_threads_starve_no_others);
  g_test_add_func ("/thread/forced-shutdown-unwinds-parked-threads", test_forced_shutdown_unwinds);
  return g_test_run ();
}
