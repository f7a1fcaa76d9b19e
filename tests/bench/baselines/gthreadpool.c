/* The baseline for GLib's GThreadPool, with exclusive threads. */

#include "pool.h"

static GThreadPool *pool;
static PoolTask pool_task;

/* A GThreadPool has one task function, so run_item() recognizes a pool_call() by the address of this structure. */
static struct
{
  GMutex lock;
  GCond finished;
  gpointer data; /* guarded by `lock`; NULL once the task has run */
} call;

static void
run_item (gpointer item, G_GNUC_UNUSED gpointer user_data)
{
  if (item != &call)
    {
      pool_task (item);
      return;
    }

  pool_task (call.data);
  g_mutex_lock (&call.lock);
  call.data = NULL;
  g_mutex_unlock (&call.lock);
  g_cond_signal (&call.finished);
}

void
pool_open (int workers, PoolTask task)
{
  g_autoptr (GError) error = NULL;

  pool_task = task;
  pool = g_thread_pool_new (run_item, NULL, workers, TRUE, &error);
  bench_check (error == NULL, &error);
}

void
pool_submit (gpointer data)
{
  g_thread_pool_push (pool, data, NULL);
}

void
pool_call (gpointer data)
{
  call.data = data;
  pool_submit (&call);

  g_mutex_lock (&call.lock);
  while (call.data != NULL)
    g_cond_wait (&call.finished, &call.lock);
  g_mutex_unlock (&call.lock);
}

void
pool_flush (void)
{
}

void
pool_close (void)
{
  g_thread_pool_free (pool, FALSE, TRUE);
}

int
main (void)
{
  g_autofree char *version =
      g_strdup_printf ("GLib %u.%u.%u", glib_major_version, glib_minor_version, glib_micro_version);

  return bench_serve (version, pool_workloads, NULL);
}
