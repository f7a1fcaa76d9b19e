/* Tests drover_wait_for_fd() and drover_run_blocking(). */

#include "pool-fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct
{
  int fd;
  GIOCondition condition;
  gint64 timeout;
  GCancellable *cancellable;
} WaitRequest;

typedef struct
{
  int local_fd;
  int peer_fd;
} SocketPair;

static SocketPair
socket_pair_new (void)
{
  int fds[2];

  g_assert_no_errno (socketpair (AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
  return (SocketPair){ fds[0], fds[1] };
}

static void
socket_pair_clear (SocketPair *pair)
{
  close (pair->local_fd);
  close (pair->peer_fd);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (SocketPair, socket_pair_clear)

static gpointer
run_wait_request (gpointer data, GError **error)
{
  const WaitRequest *request = data;

  return GUINT_TO_POINTER (
      drover_wait_for_fd (request->fd, request->condition, request->timeout, request->cancellable, error));
}

static GIOCondition
join_condition (DroverFuture *future)
{
  return GPOINTER_TO_UINT (join_future (future));
}

/* Each round's sockets reuse the descriptor numbers of the previous round. */
static void
test_reader_and_writer_share_a_socket (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);

  for (int round = 0; round < 3; round++)
    {
      g_auto (SocketPair) pair = socket_pair_new ();
      WaitRequest reading = { pair.local_fd, G_IO_IN, -1 };
      WaitRequest writing = { pair.local_fd, G_IO_OUT, -1 };
      char buffer[4096] = { 0 };
      DroverFuture *reader;
      DroverFuture *writer;

      while (write (pair.local_fd, buffer, sizeof buffer) > 0)
        continue;
      reader = fixture_submit (&fixture, run_wait_request, &reading);
      writer = fixture_submit (&fixture, run_wait_request, &writing);
      fixture_wait_until_idle (&fixture);

      while (read (pair.peer_fd, buffer, sizeof buffer) > 0)
        continue;
      g_assert_cmpint (join_condition (writer), ==, G_IO_OUT);
      g_assert_cmpint (drover_future_get_state (reader), <=, DROVER_FUTURE_STATE_RUNNING);
      g_assert_cmpint (write (pair.peer_fd, "x", 1), ==, 1);
      g_assert_cmpint (join_condition (reader), ==, G_IO_IN);
    }
}

static void
test_fd_wait_timeout_and_cancel (gconstpointer factory)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_auto (SocketPair) pair = socket_pair_new ();
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  WaitRequest without_timeout = { pair.local_fd, G_IO_IN, -1 };
  WaitRequest with_cancellable = { pair.local_fd, G_IO_IN, -1, cancellable };
  DroverFuture *uncancelled = fixture_submit (&fixture, run_wait_request, &without_timeout);
  DroverFuture *by_future = fixture_submit (&fixture, run_wait_request, &without_timeout);
  DroverFuture *by_cancellable = fixture_submit (&fixture, run_wait_request, &with_cancellable);

  assert_future_fails (fixture_submit (&fixture, run_wait_request, &(WaitRequest){ pair.local_fd, G_IO_IN, 0 }),
                       G_IO_ERROR_TIMED_OUT);
  assert_future_fails (fixture_submit (&fixture, run_wait_request, &(WaitRequest){ pair.local_fd, G_IO_IN, 1500 }),
                       G_IO_ERROR_TIMED_OUT);
  drover_future_cancel (by_future);
  assert_future_fails (by_future, G_IO_ERROR_CANCELLED);
  g_cancellable_cancel (cancellable);
  assert_future_fails (by_cancellable, G_IO_ERROR_CANCELLED);

  shutdown (pair.peer_fd, SHUT_RDWR);
  g_assert_cmpint (join_condition (uncancelled), ==, G_IO_IN | G_IO_HUP);
  assert_future_fails (fixture_submit (&fixture, run_wait_request, &with_cancellable), G_IO_ERROR_CANCELLED);
}

static gpointer
cancel_cancellable (gpointer cancellable)
{
  g_cancellable_cancel (cancellable);
  return NULL;
}

static void
test_fd_wait_needs_no_descriptor (void)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) timed_out = NULL;
  g_autoptr (GError) cancelled = NULL;
  g_auto (SocketPair) pair = socket_pair_new ();
  struct rlimit limit = exhaust_descriptors ();

  g_assert_cmpint (drover_wait_for_fd (pair.local_fd, G_IO_OUT, -1, cancellable, NULL), ==, G_IO_OUT);
  drover_wait_for_fd (pair.local_fd, G_IO_IN, 1500, cancellable, &timed_out);

  GThread *canceller = g_thread_new ("canceller", cancel_cancellable, cancellable);

  drover_wait_for_fd (pair.local_fd, G_IO_IN, -1, cancellable, &cancelled);
  g_thread_join (canceller);
  setrlimit (RLIMIT_NOFILE, &limit);
  g_assert_error (timed_out, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_assert_error (cancelled, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

static void
test_special_descriptors (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  g_auto (SocketPair) pair = socket_pair_new ();
  int file = open ("/proc/self/exe", O_RDONLY);

  g_assert_cmpint (join_condition (fixture_submit (&fixture, run_wait_request, &(WaitRequest){ file, G_IO_IN, -1 })),
                   ==, G_IO_IN);
  g_assert_cmpint (
      join_condition (fixture_submit (&fixture, run_wait_request, &(WaitRequest){ G_MAXINT, G_IO_IN, -1 })), ==,
      G_IO_NVAL);

  /* A descriptor that is already ready never times out, however short the timeout is. */
  for (gint64 timeout = 0; timeout < 3; timeout++)
    g_assert_cmpint (join_condition (fixture_submit (&fixture, run_wait_request,
                                                     &(WaitRequest){ pair.local_fd, G_IO_OUT, timeout })),
                     ==, G_IO_OUT);
  close (file);
}

static gpointer
pop_and_fail (gpointer queue, GError **error)
{
  g_autofree char *name = g_async_queue_pop (queue);

  g_assert_false (drover_thread_is_virtual ());
  g_assert_cmpstr (drover_thread_get_name (), ==, name);
  g_assert_true (drover_sleep (1, NULL, NULL));
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_BUSY, "busy");
  errno = EXDEV;
  return queue;
}

static gpointer
push_name (gpointer data, GError **error)
{
  gpointer *arguments = data;

  g_async_queue_push (arguments[0], arguments[1]);
  return NULL;
}

/* The blocking call can return only if another task runs during it. */
static gpointer
block_until_other_runs (gpointer fixture, GError **error)
{
  g_autoptr (GAsyncQueue) queue = g_async_queue_new ();
  gpointer arguments[] = { queue, g_strdup (drover_thread_get_name ()) };
  DroverFuture *other = fixture_submit (fixture, push_name, arguments);

  g_assert_true (drover_run_blocking (pop_and_fail, queue, error) == queue);
  g_assert_cmpint (errno, ==, EXDEV);
  join_future (other);
  return NULL;
}

static void
test_run_blocking (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);

  assert_future_fails (fixture_submit (&fixture, block_until_other_runs, &fixture), G_IO_ERROR_BUSY);
}

static gpointer
sleep_until_cancelled (gpointer started, GError **error)
{
  drover_channel_send (started, started, -1, NULL, NULL);
  drover_sleep (-1, NULL, error);
  return NULL;
}

static gpointer
block_until_cancelled (gpointer started, GError **error)
{
  return drover_run_blocking (sleep_until_cancelled, started, error);
}

static void
test_blocking_call_sees_cancellation (gconstpointer factory)
{
  g_autoptr (DroverChannel) started = drover_channel_new (1, NULL);
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  DroverFuture *future = fixture_submit (&fixture, block_until_cancelled, started);

  g_assert_nonnull (drover_channel_receive (started, TEST_TIMEOUT, NULL, NULL));
  drover_future_cancel (future);
  assert_future_fails (future, G_IO_ERROR_CANCELLED);
}

/* A third-party thread implementation with only the required operations. It runs on the test's own kernel thread. */
typedef struct
{
  DroverThreadStorage record;
  guint park_count;
  guint platform_call_count;
} CustomThread;

static void
park_custom_thread (DroverThread *thread, gint64 deadline)
{
  ((CustomThread *) thread)->park_count++;
  g_usleep (100);
}

static void
unpark_custom_thread (DroverThread *thread)
{
}

static void
call_for_custom_thread (DroverThread *thread, void (*func) (gpointer data), gpointer data)
{
  ((CustomThread *) thread)->platform_call_count++;
  drover_thread_set_current (NULL);
  func (data);
  drover_thread_set_current (thread);
}

static void
test_custom_thread_ops (void)
{
  static const DroverThreadOps ops = { park_custom_thread, unpark_custom_thread, call_for_custom_thread };
  g_autoptr (DroverChannel) channel = drover_channel_new (0, NULL);
  g_auto (SocketPair) pair = socket_pair_new ();
  CustomThread custom_thread = { 0 };
  DroverThread *thread = drover_thread_init (&custom_thread.record, &ops);

  drover_thread_set_current (thread);
  while (custom_thread.park_count == 0)
    g_assert_null (drover_channel_receive (channel, 1000, NULL, NULL));
  g_assert_cmpint (drover_wait_for_fd (pair.local_fd, G_IO_OUT, -1, NULL, NULL), ==, G_IO_OUT);
  g_assert_cmpuint (custom_thread.platform_call_count, ==, 1);
  drover_thread_set_current (NULL);
  drover_thread_clear (thread);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_test_for_both_thread_kinds ("fd/reader-and-writer-share-a-socket", test_reader_and_writer_share_a_socket);
  add_test_for_both_thread_kinds ("fd/times-out-and-is-cancelled", test_fd_wait_timeout_and_cancel);
  add_test_for_both_thread_kinds ("fd/files-and-closed-descriptors-are-ready", test_special_descriptors);
  g_test_add_func ("/fd/works-while-descriptors-are-exhausted", test_fd_wait_needs_no_descriptor);
  add_test_for_both_thread_kinds ("run-blocking/frees-the-carrier-and-returns-result-error-and-errno",
                                  test_run_blocking);
  add_test_for_both_thread_kinds ("run-blocking/sees-cancellation", test_blocking_call_sees_cancellation);
  g_test_add_func ("/extension/waits-use-third-party-thread-operations", test_custom_thread_ops);
  return g_test_run ();
}
