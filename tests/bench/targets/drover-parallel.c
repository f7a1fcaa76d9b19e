/* drover-parallel [FACTORY]: the benchmark target for Drover's parallel invoke, for and reduce. */

#include "parallel.h"

#include <drover/drover.h>

static const char *factory;
static DroverExecutorManager *manager;
static DroverExecutor *pool;

typedef struct
{
  guint64 *elements;
  gboolean is_uneven;
} Loop;

typedef struct
{
  DroverTaskFunc func;
  gpointer data;
} Call;

static gpointer
call_func (gpointer data, GError **error)
{
  Call *call = data;

  call->func (call->data);
  return NULL;
}

void
parallel_enter (int workers, void (*func) (gpointer data), gpointer data)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_build (
      "bench", "factory", factory, "pool-size", workers, "max-pool-size", workers, NULL);
  g_autoptr (DroverFuture) future = NULL;
  Call call = { func, data };

  /* Like the baselines' threads, the pool's are started before the measured rounds. */
  if (pool == NULL)
    pool = drover_executor_manager_create_pool_from_profile (manager, "bench", profile, &error);
  bench_check (pool != NULL && drover_executor_configure (pool, profile, &error), &error);
  future = drover_executor_submit (pool, call_func, &call, NULL, &error);
  bench_check (future != NULL && drover_future_wait (future, -1, NULL, &error), &error);
}

/* Replaces the index at @data with its Fibonacci number. */
static void
compute_fibonacci (gpointer data)
{
  guint64 *value = data;

  if (*value < 2)
    return;

  guint64 left = *value - 1, right = *value - 2;

  drover_parallel_invoke (pool, compute_fibonacci, &left, compute_fibonacci, &right);
  *value = left + right;
}

guint64
parallel_compute_fibonacci (guint64 index)
{
  compute_fibonacci (&index);
  return index;
}

static void
add_range (gsize begin, gsize end, gpointer data)
{
  Loop *loop = data;

  add_values (loop->elements, begin, end, loop->is_uneven);
}

void
parallel_add_values (guint64 *elements, gsize length, gboolean is_uneven)
{
  GError *error = NULL;

  if (!drover_parallel_for (pool, 0, length, add_range, &(Loop){ elements, is_uneven }, NULL, &error))
    bench_check (FALSE, &error);
}

static void
sum_range (gsize begin, gsize end, gpointer sum, gpointer is_uneven)
{
  *(guint64 *) sum += sum_values (begin, end, GPOINTER_TO_INT (is_uneven));
}

static void
add_sums (gpointer left, gpointer right, gpointer data)
{
  *(guint64 *) left += *(guint64 *) right;
}

guint64
parallel_sum_values (gsize length, gboolean is_uneven)
{
  GError *error = NULL;
  guint64 sum;

  if (!drover_parallel_reduce (pool, 0, length, &sum, NULL, sizeof sum, sum_range, add_sums,
                               GINT_TO_POINTER (is_uneven), NULL, &error))
    bench_check (FALSE, &error);
  return sum;
}

int
main (int argc, char **argv)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();

  factory = argc > 1 ? argv[1] : "work-stealing";
  manager = drover_executor_manager_new (loader);
  return bench_serve ("Drover " DROVER_VERSION, parallel_workloads, NULL);
}
