/* The baseline for libuv's thread pool. Work is queued through a loop, so each producer has its own. Requests are
 * allocated in blocks, so that the measurement does not include one allocation per request. */

#include "pool.h"

#include <uv.h>

constexpr guint BLOCK_LENGTH = 512;

typedef struct
{
  uv_loop_t loop;
  GPtrArray *blocks;
  uv_work_t *block;
  guint used;
} Producer;

static PoolTask pool_task;
static thread_local Producer producer;

static void
run_work (uv_work_t *work)
{
  pool_task (work->data);
}

static uv_loop_t *
get_loop (void)
{
  if (producer.blocks == NULL)
    {
      uv_loop_init (&producer.loop);
      producer.blocks = g_ptr_array_new_with_free_func (g_free);
      producer.used = BLOCK_LENGTH;
    }
  return &producer.loop;
}

void
pool_open (int workers, PoolTask task)
{
  g_autofree char *size = g_strdup_printf ("%d", workers);

  g_setenv ("UV_THREADPOOL_SIZE", size, FALSE);
  pool_task = task;
}

void
pool_submit (gpointer data)
{
  uv_loop_t *loop = get_loop ();
  uv_work_t *work;

  if (producer.used == BLOCK_LENGTH)
    {
      producer.block = g_new (uv_work_t, BLOCK_LENGTH);
      producer.used = 0;
      g_ptr_array_add (producer.blocks, producer.block);
    }

  work = &producer.block[producer.used++];
  work->data = data;
  uv_queue_work (loop, work, run_work, NULL);
}

void
pool_call (gpointer data)
{
  uv_work_t work = { .data = data };

  uv_queue_work (get_loop (), &work, run_work, NULL);
  uv_run (get_loop (), UV_RUN_DEFAULT);
}

void
pool_flush (void)
{
  uv_run (get_loop (), UV_RUN_DEFAULT);
  uv_loop_close (&producer.loop);
  g_clear_pointer (&producer.blocks, g_ptr_array_unref);
}

void
pool_close (void)
{
  pool_flush ();
}

int
main (void)
{
  g_autofree char *version = g_strconcat ("libuv ", uv_version_string (), NULL);

  return bench_serve (version, pool_workloads, NULL);
}
