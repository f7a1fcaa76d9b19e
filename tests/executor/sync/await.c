/* Tests DROVER_AWAIT(). */

#include "pool-fixture.h"

#include <sys/socket.h>
#include <unistd.h>

constexpr int READER_COUNT = 8;

typedef struct
{
  GSocketConnection *connection;
  int peer_fd;
  gint64 timeout;
} Stream;

static Stream
stream_new (gint64 timeout)
{
  g_autoptr (GSocket) socket = NULL;
  int fds[2];

  g_assert_no_errno (socketpair (AF_UNIX, SOCK_STREAM, 0, fds));
  socket = g_socket_new_from_fd (fds[0], NULL);
  return (Stream){ g_socket_connection_factory_create_connection (socket), fds[1], timeout };
}

static void
stream_clear (Stream *self)
{
  g_object_unref (self->connection);
  close (self->peer_fd);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Stream, stream_clear)

static gpointer
read_byte (gpointer data, GError **error)
{
  Stream *stream = data;
  GInputStream *input = g_io_stream_get_input_stream (G_IO_STREAM (stream->connection));
  char byte = 0;
  g_autoptr (GAsyncResult) result =
      DROVER_AWAIT (stream->timeout, NULL, error, g_input_stream_read_async, input, &byte, 1, G_PRIORITY_DEFAULT);

  g_assert_null (g_main_context_get_thread_default ());
  g_assert_false (g_input_stream_has_pending (input));
  if (result != NULL)
    g_input_stream_read_finish (input, result, error);
  return GINT_TO_POINTER (byte);
}

static void
test_concurrent_waits (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  Stream streams[READER_COUNT];
  DroverFuture *readers[READER_COUNT];

  for (int i = 0; i < READER_COUNT; i++)
    {
      streams[i] = stream_new (-1);
      readers[i] = fixture_submit (&fixture, read_byte, &streams[i]);
    }
  fixture_wait_until_idle (&fixture);

  for (int i = READER_COUNT - 1; i >= 0; i--)
    {
      g_assert_cmpint (write (streams[i].peer_fd, &(char){ (char) i }, 1), ==, 1);
      g_assert_cmpint (GPOINTER_TO_INT (join_future (readers[i])), ==, i);
      stream_clear (&streams[i]);
    }
}

static void
test_timeout_and_cancel (gconstpointer factory)
{
  g_auto (Stream) stream = stream_new (1000);
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  DroverFuture *cancelled;

  assert_future_fails (fixture_submit (&fixture, read_byte, &stream), G_IO_ERROR_TIMED_OUT);

  stream.timeout = -1;
  cancelled = fixture_submit (&fixture, read_byte, &stream);
  fixture_wait_until_idle (&fixture);
  drover_future_cancel (cancelled);
  assert_future_fails (cancelled, G_IO_ERROR_CANCELLED);

  g_assert_cmpint (write (stream.peer_fd, "x", 1), ==, 1);
  g_assert_cmpint (GPOINTER_TO_INT (join_future (fixture_submit (&fixture, read_byte, &stream))), ==, 'x');
}

/* GIO loads a file in several steps, on its own threads. */
static gpointer
load_file (gpointer path, GError **error)
{
  g_autoptr (GFile) file = g_file_new_for_path (path);
  g_autoptr (GAsyncResult) result = DROVER_AWAIT (-1, NULL, error, g_file_load_contents_async, file);
  char *text = NULL;

  if (result != NULL)
    g_file_load_contents_finish (file, result, &text, NULL, NULL, error);
  return text;
}

static void
test_file (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  g_autofree char *path = NULL;
  g_autofree char *text = NULL;

  close (g_file_open_tmp (NULL, &path, NULL));
  g_assert_true (g_file_set_contents (path, "awaited", -1, NULL));
  text = join_future (fixture_submit (&fixture, load_file, path));
  g_assert_cmpstr (text, ==, "awaited");

  unlink (path);
  assert_future_fails (fixture_submit (&fixture, load_file, path), G_IO_ERROR_NOT_FOUND);
}

static gboolean
complete_task (GCancellable *cancellable, gpointer task)
{
  g_task_return_int (task, 7);
  return G_SOURCE_REMOVE;
}

static void
succeed_when_cancelled_async (GCancellable *cancellable, GAsyncReadyCallback callback, gpointer data)
{
  g_autoptr (GTask) task = g_task_new (NULL, NULL, callback, data);
  g_autoptr (GSource) source = g_cancellable_source_new (cancellable);

  g_task_attach_source (task, source, G_SOURCE_FUNC (complete_task));
}

static void
test_late_success_is_kept (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GAsyncResult) result = DROVER_AWAIT (0, NULL, &error, succeed_when_cancelled_async);

  g_assert_no_error (error);
  g_assert_cmpint (g_task_propagate_int (G_TASK (result), NULL), ==, 7);
}

static void
test_no_descriptor (void)
{
  if (!g_test_subprocess ())
    {
      g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
      g_test_trap_assert_passed ();
      return;
    }

  g_autoptr (GError) error = NULL;
  struct rlimit limit = exhaust_descriptors ();

  g_assert_null (drover_await_begin (-1, NULL, &error));
  setrlimit (RLIMIT_NOFILE, &limit);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TOO_MANY_OPEN_FILES);
  test_late_success_is_kept ();
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_test_for_both_thread_kinds ("await/many-calls-wait-concurrently", test_concurrent_waits);
  add_test_for_both_thread_kinds ("await/ends-the-call-on-timeout-and-cancel", test_timeout_and_cancel);
  add_test_for_both_thread_kinds ("await/returns-the-result-or-the-error", test_file);
  g_test_add_func ("/await/keeps-a-success-after-the-timeout", test_late_success_is_kept);
  g_test_add_func ("/await/fails-while-descriptors-are-exhausted", test_no_descriptor);
  return g_test_run ();
}
