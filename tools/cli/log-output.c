/* Writes log lines to standard output, so that a reader that does not read cannot block a shutdown.
 *
 * A line is written at once, without blocking. What does not fit goes to the backlog, which a writer thread empties;
 * later lines follow it there, so they keep their order. A thread that finds the backlog full waits, and no line is
 * lost. Only during a shutdown, once the reader has stalled or the deadline has passed, are lines dropped instead. */

#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr gsize MAX_BACKLOG_BYTES = 256 << 10;

/* The main thread runs the shutdown, so it must not have to wait behind the routes' lines. */
constexpr gsize MAX_MAIN_THREAD_BACKLOG_BYTES = 4 << 20;

constexpr GTimeSpan STALL_TIMEOUT = G_TIME_SPAN_SECOND;

static struct
{
  /* Constant. */
  int nonblocking_fd; /* standard output, or -1 if it cannot be written without blocking */
  gboolean is_socket;
  GThread *main_thread;

  GMutex lock; /* guards the rest */
  GCond changed;
  GString *backlog;   /* not yet taken by the writer thread */
  gsize pending_size; /* `backlog`, and what the writer thread has taken and not written */
  gint64 progress_time;
  gint64 deadline; /* that of the shutdown, or 0 before it */
  guint64 dropped_count;
  gboolean has_writer;
} output;

/* Returns the number of bytes written. After an error, such as EPIPE, the rest counts as written. */
static gsize
write_without_blocking (const char *data, gsize size)
{
  gsize offset = 0;

  while (offset < size && output.nonblocking_fd >= 0)
    {
      gssize count = output.is_socket ? send (output.nonblocking_fd, data + offset, size - offset, MSG_DONTWAIT)
                                      : write (output.nonblocking_fd, data + offset, size - offset);

      if (count >= 0)
        offset += count;
      else if (errno != EINTR)
        return errno == EAGAIN ? offset : size;
    }

  return offset;
}

/* Writes a prefix of @data, and returns its size. Whole lines are preferred, since a pipe writes those atomically. */
static gsize
write_chunk (const char *data, gsize size)
{
  const char *line_end = memrchr (data, '\n', MIN (size, PIPE_BUF));
  gssize count = write (STDOUT_FILENO, data, line_end != NULL ? (gsize) (line_end + 1 - data) : MIN (size, PIPE_BUF));

  if (count >= 0)
    return count;
  if (errno != EAGAIN)
    return errno == EINTR ? 0 : size;

  poll (&(struct pollfd){ STDOUT_FILENO, POLLOUT }, 1, -1);
  return 0;
}

/* Empties the backlog, and releases the lock during each write. */
static void
write_backlog_locked (void)
{
  g_autoptr (GString) batch = output.backlog;

  output.backlog = g_string_new (NULL);
  for (gsize offset = 0, count; offset < batch->len; offset += count)
    {
      g_mutex_unlock (&output.lock);
      count = write_chunk (batch->str + offset, batch->len - offset);
      g_mutex_lock (&output.lock);
      output.pending_size -= count;
      output.progress_time = g_get_monotonic_time ();
      g_cond_broadcast (&output.changed);
    }
}

static gpointer
run_writer (gpointer data)
{
  g_mutex_lock (&output.lock);
  for (;;)
    if (output.backlog->len > 0)
      write_backlog_locked ();
    else
      g_cond_wait (&output.changed, &output.lock);

  return NULL;
}

static void
append_to_backlog_locked (const char *data, gsize size)
{
  if (output.pending_size == 0)
    output.progress_time = g_get_monotonic_time ();
  g_string_append_len (output.backlog, data, size);
  output.pending_size += size;

  if (!output.has_writer)
    {
      g_autoptr (GThread) writer = g_thread_try_new ("drover-log", run_writer, NULL, NULL);

      output.has_writer = writer != NULL;
    }
  if (output.backlog->len == size)
    g_cond_broadcast (&output.changed);

  /* If the process cannot create a thread, write with the lock held, which keeps the order. */
  for (gsize count; !output.has_writer && output.backlog->len > 0; output.pending_size -= count)
    g_string_erase (output.backlog, 0, count = write_chunk (output.backlog->str, output.backlog->len));
}

/* Waits until at most @max_size bytes are pending. During a shutdown, it gives up at the deadline, or once the reader
 * has not read for @stall_timeout. */
static gboolean
wait_for_reader_locked (gsize max_size, GTimeSpan stall_timeout)
{
  while (output.pending_size > max_size)
    {
      gint64 end_time = MIN (output.deadline, output.progress_time + stall_timeout);

      if (output.deadline == 0)
        g_cond_wait (&output.changed, &output.lock);
      else if (g_get_monotonic_time () < end_time)
        g_cond_wait_until (&output.changed, &output.lock, end_time);
      else
        return FALSE;
    }

  return TRUE;
}

/* @line ends with a line feed. Thread-safe, as are the other functions but log_output_open (). */
void
log_output_write (const char *line, gsize size)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&output.lock);

  if (output.pending_size > MAX_BACKLOG_BYTES
      && !wait_for_reader_locked (
          g_thread_self () == output.main_thread ? MAX_MAIN_THREAD_BACKLOG_BYTES : MAX_BACKLOG_BYTES, STALL_TIMEOUT))
    {
      output.dropped_count++;
      return;
    }

  gsize written_size = output.pending_size == 0 ? write_without_blocking (line, size) : 0;

  if (written_size < size)
    append_to_backlog_locked (line + written_size, size - written_size);
}

/* Call it when a shutdown begins, and when its deadline changes. */
void
log_output_set_deadline (gint64 deadline)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&output.lock);

  output.deadline = deadline;
  g_cond_broadcast (&output.changed);
}

/* Waits for the backlog to be written, until the deadline but at least for STALL_TIMEOUT. If @is_urgent, it gives up
 * as soon as the reader has stalled. Returns the number of lines that were dropped before they entered the backlog. */
guint64
log_output_flush (gboolean is_urgent)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&output.lock);
  gint64 deadline = output.deadline;

  output.deadline = MAX (deadline, g_get_monotonic_time () + STALL_TIMEOUT);
  wait_for_reader_locked (0, is_urgent ? STALL_TIMEOUT : G_TIME_SPAN_DAY);
  output.deadline = deadline;
  return output.dropped_count;
}

void
log_output_open (void)
{
  struct stat status = { 0 };

  fstat (STDOUT_FILENO, &status);
  output.is_socket = S_ISSOCK (status.st_mode);
  output.main_thread = g_thread_self ();
  output.backlog = g_string_new (NULL);

  /* O_NONBLOCK would affect every process that shares the pipe or terminal, so open it again. */
  output.nonblocking_fd = S_ISFIFO (status.st_mode) || isatty (STDOUT_FILENO)
                              ? open ("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                              : STDOUT_FILENO;
}
