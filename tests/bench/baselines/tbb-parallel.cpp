/* The baseline for oneTBB's parallel algorithms, with its default partitioner. */

#include "parallel.h"

#include <functional>
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/version.h>
#include <string>

using Range = tbb::blocked_range<gsize>;

void
parallel_enter (int workers, void (*func) (gpointer data), gpointer data)
{
  tbb::task_arena (workers).execute ([=] { func (data); });
}

guint64
parallel_compute_fibonacci (guint64 index)
{
  guint64 left = 0, right = 0;

  if (index < 2)
    return index;

  tbb::parallel_invoke ([&] { left = parallel_compute_fibonacci (index - 1); },
                        [&] { right = parallel_compute_fibonacci (index - 2); });
  return left + right;
}

void
parallel_add_values (guint64 *elements, gsize length, gboolean is_uneven)
{
  tbb::parallel_for (Range (0, length),
                     [=] (const Range &range) { add_values (elements, range.begin (), range.end (), is_uneven); });
}

guint64
parallel_sum_values (gsize length, gboolean is_uneven)
{
  return tbb::parallel_reduce (
      Range (0, length), guint64{ 0 }, [=] (const Range &range, guint64 sum)
        { return sum + sum_values (range.begin (), range.end (), is_uneven); }, std::plus{});
}

int
main ()
{
  return bench_serve ((std::string ("oneTBB ") + TBB_runtime_version ()).c_str (), parallel_workloads, nullptr);
}
