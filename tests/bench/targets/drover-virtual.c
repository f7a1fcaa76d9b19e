/* The benchmark target for Drover's virtual threads, through the public API. All rounds share one unbounded pool. */

#include "bench.h"
#include "echo.h"

#include <arpa/inet.h>
#include <drover/drover.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

static DroverExecutor *pool;

static void
execute_task (DroverTaskFunc task, gpointer data)
{
  GError *error = NULL;

  if (!drover_executor_execute (pool, task, data, NULL, &error))
    bench_check (FALSE, &error);
}

static DroverFuture *
submit_task (DroverCallFunc task, gpointer data)
{
  g_autoptr (GError) error = NULL;
  DroverFuture *future = drover_executor_submit (pool, task, data, NULL, &error);

  bench_check (future != NULL, &error);
  return future;
}

static void
join_task (DroverFuture *future)
{
  g_autoptr (GError) error = NULL;

  bench_check (drover_future_wait (future, -1, NULL, &error), &error);
  drover_future_unref (future);
}

static void
run_empty_task (gpointer data)
{
  bench_add_completed (1);
}

static double
run_spawn (const BenchRequest *request)
{
  gint64 start_time = bench_get_time ();

  for (gint64 i = 0; i < request->count; i++)
    execute_task (run_empty_task, NULL);
  bench_wait_for_completed (request->count);
  return (double) (bench_get_time () - start_time) / (double) request->count;
}

static void
run_sleeping_task (gpointer microseconds)
{
  bench_add_completed (drover_sleep (GPOINTER_TO_INT (microseconds), NULL, NULL));
}

static double
run_sleepers (const BenchRequest *request)
{
  int microseconds = (int) request->count * 10; /* one second, or less in a smoke run */
  gint64 start_time = bench_get_time ();
  gint64 elapsed;

  for (gint64 i = 0; i < request->count; i++)
    execute_task (run_sleeping_task, GINT_TO_POINTER (microseconds));
  elapsed = (bench_get_time () - start_time) / 1000;
  g_usleep (MAX (microseconds - elapsed, 0));
  bench_wait_for_completed (request->count);
  return (double) (bench_get_time () - start_time) / 1e6 - microseconds / 1e3;
}

static double
run_sleepers_memory (const BenchRequest *request)
{
  run_sleepers (request);
  return (double) bench_read_memory ("VmHWM") / (1024 * 1024);
}

typedef struct
{
  DroverChannel *requests;
  DroverChannel *replies;
  gint64 count;
} PingPong;

static gpointer
run_ping (gpointer data, GError **error)
{
  const PingPong *channels = data;
  gint64 reply_count = 0;

  while (reply_count < channels->count && drover_channel_send (channels->requests, data, -1, NULL, error)
         && drover_channel_receive (channels->replies, -1, NULL, error) == data)
    reply_count++;
  bench_add_completed (reply_count);
  return NULL;
}

static gpointer
run_pong (gpointer data, GError **error)
{
  const PingPong *channels = data;

  for (gint64 i = 0; i < channels->count; i++)
    drover_channel_send (channels->replies, drover_channel_receive (channels->requests, -1, NULL, NULL), -1, NULL,
                         NULL);
  return NULL;
}

static double
run_pingpong (const BenchRequest *request)
{
  g_autoptr (DroverChannel) requests = drover_channel_new (1, NULL);
  g_autoptr (DroverChannel) replies = drover_channel_new (1, NULL);
  PingPong channels = { requests, replies, request->count };
  gint64 start_time = bench_get_time ();
  DroverFuture *pong_future = submit_task (run_pong, &channels);

  join_task (submit_task (run_ping, &channels));
  join_task (pong_future);
  return (double) (bench_get_time () - start_time) / (double) request->count;
}

static void
check_call (gboolean ok, const char *operation)
{
  if (!ok)
    g_error ("Could not %s: %s", operation, g_strerror (errno));
}

static void
serve_connection (gpointer data)
{
  int fd = GPOINTER_TO_INT (data);
  char buffer[1024];
  ssize_t total = 0;

  check_call (setsockopt (fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof (int)) == 0, "set TCP_NODELAY");
  while (drover_wait_for_fd (fd, G_IO_IN, -1, NULL, NULL) != 0)
    {
      ssize_t length = recv (fd, buffer, sizeof buffer, 0);

      if (length < 0 && errno == EAGAIN)
        continue;
      if (length <= 0)
        break;
      check_call (send (fd, buffer, length, MSG_NOSIGNAL) == length, "send");
      total += length;
    }

  close (fd);
  bench_add_completed (total == ECHO_MESSAGE_SIZE * ECHO_REQUESTS);
}

typedef struct
{
  int fd;
  gint64 connections;
} Listener;

static gpointer
accept_all (gpointer data, GError **error)
{
  Listener *listener = data;

  while (listener->connections > 0)
    {
      int fd = accept4 (listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

      check_call (fd >= 0 || errno == EAGAIN, "accept");
      if (fd >= 0)
        {
          execute_task (serve_connection, GINT_TO_POINTER (fd));
          listener->connections--;
        }
      else if (drover_wait_for_fd (listener->fd, G_IO_IN, -1, NULL, error) == 0)
        break;
    }
  return NULL;
}

static double
run_echo (const BenchRequest *request)
{
  struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl (INADDR_LOOPBACK) };
  Listener listener = { socket (AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), request->count };
  g_autofree char *connections = g_strdup_printf ("%" G_GINT64_FORMAT, request->count);
  g_autoptr (GError) error = NULL;
  g_autofree char *port = NULL;
  DroverFuture *accept_future;
  gint64 start_time;
  int status;

  check_call (bind (listener.fd, (struct sockaddr *) &address, sizeof address) == 0
                  && listen (listener.fd, SOMAXCONN) == 0
                  && getsockname (listener.fd, (struct sockaddr *) &address, &(socklen_t){ sizeof address }) == 0,
              "listen");
  port = g_strdup_printf ("%d", ntohs (address.sin_port));

  start_time = bench_get_cpu_time ();
  accept_future = submit_task (accept_all, &listener);
  bench_check (g_spawn_sync (NULL, (char *[]){ getenv ("DROVER_BENCH_ECHO_LOAD"), port, connections, NULL }, NULL,
                             G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL, NULL, NULL, &status, &error)
                   && g_spawn_check_wait_status (status, &error),
               &error);
  join_task (accept_future);
  bench_wait_for_completed (request->count);
  close (listener.fd);
  return (double) request->count * ECHO_REQUESTS * 1e9 / (double) (bench_get_cpu_time () - start_time);
}

int
main (void)
{
  static const BenchWorkload workloads[] = {
    { "spawn", run_spawn },       { "pingpong", run_pingpong },
    { "sleepers", run_sleepers }, { "sleepers-memory", run_sleepers_memory },
    { "echo", run_echo },         { NULL },
  };
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  g_autoptr (DroverExecutorManager) manager = drover_executor_manager_new (loader);
  g_autoptr (GError) error = NULL;

  g_object_set (drover_executor_manager_get_default_profile (manager), "factory", "virtual", "max-queue-size", -1,
                NULL);
  pool = drover_executor_manager_create_pool (manager, "bench", NULL, &error);
  bench_check (pool != NULL, &error);
  return bench_serve ("Drover " DROVER_VERSION, workloads, NULL);
}
