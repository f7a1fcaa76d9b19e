/* The baseline for GCC's OpenMP, with a static schedule for even loops and a dynamic one for uneven loops. */

#include "parallel.h"

/* Declared here, because clang-tidy has no <omp.h>. */
void omp_set_num_threads (int thread_count);

void
parallel_enter (int workers, void (*func) (gpointer data), gpointer data)
{
  omp_set_num_threads (workers);
  func (data);
}

static guint64
compute_fibonacci (guint64 index)
{
  guint64 left, right;

  if (index < 2)
    return index;

#pragma omp task shared(right)
  right = compute_fibonacci (index - 2);
  left = compute_fibonacci (index - 1);
#pragma omp taskwait
  return left + right;
}

guint64
parallel_compute_fibonacci (guint64 index)
{
  guint64 result = 0;

#pragma omp parallel
#pragma omp single
  result = compute_fibonacci (index);
  return result;
}

void
parallel_add_values (guint64 *elements, gsize length, gboolean is_uneven)
{
  if (is_uneven)
    {
#pragma omp parallel for schedule(dynamic, 8)
      for (gsize i = 0; i < length; i++)
        elements[i] += compute_uneven_value (i);
      return;
    }

#pragma omp parallel for schedule(static)
  for (gsize i = 0; i < length; i++)
    elements[i] += mix_bits (i);
}

guint64
parallel_sum_values (gsize length, gboolean is_uneven)
{
  guint64 sum = 0;

  if (is_uneven)
    {
#pragma omp parallel for schedule(dynamic, 8) reduction(+ : sum)
      for (gsize i = 0; i < length; i++)
        sum += compute_uneven_value (i);
      return sum;
    }

#pragma omp parallel for schedule(static) reduction(+ : sum)
  for (gsize i = 0; i < length; i++)
    sum += mix_bits (i);
  return sum;
}

int
main (void)
{
  return bench_serve ("OpenMP of GCC " __VERSION__, parallel_workloads, NULL);
}
