/* Each case passes a non-atomic variable between two threads through one GLib primitive. ThreadSanitizer must report
 * nothing, and must report a race when the write is moved after the release. The threads coordinate through relaxed
 * atomics, which create no happens-before edge. */

#include <dirent.h>
#include <fcntl.h>
#include <gio/gio.h>
#include <glib/gstdio.h>
#include <stdatomic.h>

typedef struct
{
  const char *name;
  void (*prepare) (void);
  void (*publish) (void);
  void (*observe) (void);
} TestCase;

static int shared_value;
static gboolean inject_race;
static atomic_int published;

static GMutex mutex;
static GRecMutex rec_mutex;
static GRWLock rw_lock;
static GCond cond;
static gboolean signalled;
static gint bits;
static gpointer shared_object;

static void
read_shared (void)
{
  while (!atomic_load_explicit (&published, memory_order_relaxed))
    g_thread_yield ();
  g_assert_cmpint (shared_value, ==, 42);
}

static void
read_in_notify (G_GNUC_UNUSED gpointer data)
{
  read_shared ();
}

static void
lock_and_unlock_mutex (void)
{
  g_mutex_lock (&mutex);
  g_mutex_unlock (&mutex);
}

static void
lock_and_unlock_rec_mutex (void)
{
  g_assert_true (g_rec_mutex_trylock (&rec_mutex));
  g_rec_mutex_unlock (&rec_mutex);
}

static void
lock_and_unlock_reader (void)
{
  g_rw_lock_reader_lock (&rw_lock);
  g_rw_lock_reader_unlock (&rw_lock);
}

static void
lock_and_unlock_writer (void)
{
  g_rw_lock_writer_lock (&rw_lock);
  g_rw_lock_writer_unlock (&rw_lock);
}

static void
lock_and_unlock_bit (void)
{
  g_bit_lock (&bits, 0);
  g_bit_unlock (&bits, 0);
}

static void
initialize_once (void)
{
  static gsize done;

  if (g_once_init_enter (&done))
    g_once_init_leave (&done, 1);
}

static void
lock_for_cond (void)
{
  g_mutex_lock (&mutex);
}

static void
signal_cond (void)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mutex);

  signalled = TRUE;
  g_cond_signal (&cond);
}

static void
wait_for_cond (void)
{
  while (!signalled)
    g_cond_wait (&cond, &mutex);
  g_mutex_unlock (&mutex);
}

static void
create_queue (void)
{
  shared_object = g_async_queue_new ();
}

static void
push_to_queue (void)
{
  g_async_queue_push (shared_object, &shared_value);
}

static void
pop_from_queue (void)
{
  g_async_queue_pop (shared_object);
}

static gboolean
read_in_source (G_GNUC_UNUSED gpointer data)
{
  read_shared ();
  return G_SOURCE_REMOVE;
}

static void
acquire_context (void)
{
  g_assert_true (g_main_context_acquire (NULL));
}

static void
add_idle (void)
{
  g_idle_add (read_in_source, NULL);
}

static void
invoke_in_context (void)
{
  g_main_context_invoke (NULL, read_in_source, NULL);
}

static void
iterate_context (void)
{
  while (!g_main_context_iteration (NULL, TRUE))
    continue;
}

static void
read_in_task (GTask *task, G_GNUC_UNUSED gpointer source, G_GNUC_UNUSED gpointer data,
              G_GNUC_UNUSED GCancellable *cancellable)
{
  read_shared ();
  g_task_return_boolean (task, TRUE);
}

static void
run_task (void)
{
  g_autoptr (GTask) task = g_task_new (NULL, NULL, NULL, NULL);

  g_task_run_in_thread (task, read_in_task);
}

static void
create_bytes (void)
{
  shared_object = g_bytes_ref (g_bytes_new_with_free_func ("", 1, read_in_notify, NULL));
}

static void
unref_bytes (void)
{
  g_bytes_unref (shared_object);
}

static void
create_object (void)
{
  shared_object = g_object_ref (g_cancellable_new ());
  g_object_set_data_full (shared_object, "reader", &shared_value, read_in_notify);
}

static void
unref_object (void)
{
  g_object_unref (shared_object);
}

static void
cancel_object (void)
{
  g_cancellable_cancel (shared_object);
}

static void
assert_cancelled (void)
{
  g_assert_true (g_cancellable_is_cancelled (shared_object));
}

static const TestCase cases[] = {
  { "mutex", NULL, lock_and_unlock_mutex, lock_and_unlock_mutex },
  { "rec-mutex", NULL, lock_and_unlock_rec_mutex, lock_and_unlock_rec_mutex },
  { "writer-then-reader", NULL, lock_and_unlock_writer, lock_and_unlock_reader },
  { "reader-then-writer", NULL, lock_and_unlock_reader, lock_and_unlock_writer },
  { "bit-lock", NULL, lock_and_unlock_bit, lock_and_unlock_bit },
  { "once", NULL, initialize_once, initialize_once },
  { "cond", lock_for_cond, signal_cond, wait_for_cond },
  { "async-queue", create_queue, push_to_queue, pop_from_queue },
  { "idle", acquire_context, add_idle, iterate_context },
  { "invoke", acquire_context, invoke_in_context, iterate_context },
  { "task", acquire_context, run_task, iterate_context },
  { "bytes", create_bytes, unref_bytes, unref_bytes },
  { "object", create_object, unref_object, unref_object },
  { "cancellable", create_object, cancel_object, assert_cancelled },
};

static gpointer
write_shared (gpointer data)
{
  const TestCase *test = data;

  if (!inject_race)
    shared_value = 42;
  test->publish ();
  if (inject_race)
    shared_value = 42;
  atomic_store_explicit (&published, TRUE, memory_order_relaxed);
  return NULL;
}

static void
run_case (const TestCase *test)
{
  GThread *writer;

  if (test->prepare != NULL)
    test->prepare ();
  writer = g_thread_new ("writer", write_shared, (gpointer) test);

  /* The condition variable's waiter holds the mutex that the writer needs, so it must not wait for `published`. */
  while (test->observe != wait_for_cond && !atomic_load_explicit (&published, memory_order_relaxed))
    g_thread_yield ();
  test->observe ();
  read_shared ();
  g_thread_join (writer);
}

static void
assert_no_race_is_reported (void)
{
  g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
  g_test_trap_assert_passed ();
}

static void
assert_race_is_reported (void)
{
  g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_DEFAULT);
  g_test_trap_assert_failed ();
  g_test_trap_assert_stderr ("*ThreadSanitizer: *test-shim.c*");
}

static void
test_synchronized (gconstpointer test)
{
  if (g_test_subprocess ())
    run_case (test);
  else
    assert_no_race_is_reported ();
}

static void
test_injected_race (gconstpointer test)
{
  inject_race = TRUE;
  if (g_test_subprocess ())
    run_case (test);
  else
    assert_race_is_reported ();
}

static void
test_readers_are_not_ordered (void)
{
  if (g_test_subprocess ())
    run_case (&(TestCase){ NULL, lock_and_unlock_reader, lock_and_unlock_reader, lock_and_unlock_reader });
  else
    assert_race_is_reported ();
}

static void
resurrect_for_writer (G_GNUC_UNUSED gpointer data, GObject *object)
{
  static const TestCase unref_case = { .publish = unref_object };

  g_object_ref (object);
  g_thread_unref (g_thread_new ("writer", write_shared, (gpointer) &unref_case));
  while (!atomic_load_explicit (&published, memory_order_relaxed))
    g_thread_yield ();
}

static void
test_resurrected_object (void)
{
  if (!g_test_subprocess ())
    {
      assert_no_race_is_reported ();
      return;
    }

  create_object ();
  unref_object ();
  g_object_weak_ref (shared_object, resurrect_for_writer, NULL);
  unref_object ();
}

static void
allocate_block (void)
{
  shared_object = g_new0 (int, 1);
}

static void
write_block (void)
{
  *(int *) shared_object = 1;
}

static void
free_block (void)
{
  g_free (shared_object);
  g_test_message ("The free was not reported");
  exit (EXIT_SUCCESS);
}

static void
test_racing_free (void)
{
  if (g_test_subprocess ())
    run_case (&(TestCase){ NULL, allocate_block, write_block, free_block });
  else
    assert_race_is_reported ();
}

static atomic_int descriptor;

/* The mutex orders every access except those to the descriptor. */
static void
open_descriptor (void)
{
  lock_and_unlock_mutex ();
  atomic_store_explicit (&descriptor, open ("/", O_RDONLY | O_CLOEXEC), memory_order_relaxed);
}

static void
close_in_glib_and_reuse (void)
{
  lock_and_unlock_mutex ();
  g_assert_true (g_close (atomic_load_explicit (&descriptor, memory_order_relaxed), NULL));

  DIR *directory = opendir ("/");

  g_assert_nonnull (directory);
  g_assert_cmpint (dirfd (directory), ==, atomic_load_explicit (&descriptor, memory_order_relaxed));
  closedir (directory);
}

static void
close_descriptor (void)
{
  lock_and_unlock_mutex ();
  close (atomic_load_explicit (&descriptor, memory_order_relaxed));
}

static void
test_reused_descriptor (void)
{
  if (g_test_subprocess ())
    run_case (&(TestCase){ NULL, NULL, open_descriptor, close_in_glib_and_reuse });
  else
    assert_no_race_is_reported ();
}

static void
test_racing_close (void)
{
  if (g_test_subprocess ())
    run_case (&(TestCase){ NULL, NULL, open_descriptor, close_descriptor });
  else
    assert_race_is_reported ();
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *synchronized_path = g_strconcat ("/shim/accepts/", cases[i].name, NULL);
      g_autofree char *racing_path = g_strconcat ("/shim/reports/", cases[i].name, NULL);

      g_test_add_data_func (synchronized_path, &cases[i], test_synchronized);
      g_test_add_data_func (racing_path, &cases[i], test_injected_race);
    }
  g_test_add_func ("/shim/accepts/object-resurrected-in-dispose", test_resurrected_object);
  g_test_add_func ("/shim/reports/write-under-read-lock", test_readers_are_not_ordered);
  g_test_add_func ("/shim/reports/free", test_racing_free);
  g_test_add_func ("/shim/accepts/descriptor-reused-after-glib-closed-it", test_reused_descriptor);
  g_test_add_func ("/shim/reports/close", test_racing_close);

  return g_test_run ();
}
