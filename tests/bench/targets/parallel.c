/* The fork-and-join and loop workloads. tests/bench/README.md describes each of them. */

#include "parallel.h"

/* The previous target's threads may spin for some milliseconds after its round. */
constexpr gulong SETTLING_TIME_US = 20'000;

typedef struct
{
  gint64 count;
  gsize length;
  gboolean is_uneven;
  gint64 elapsed;
} Round;

/* Computes the largest Fibonacci number that takes at most `count` forks. */
static void
run_fork_join_round (gpointer data)
{
  Round *round = data;
  guint64 index = 1, expected = 1;

  for (guint64 next = 1; expected + next - 1 <= (guint64) round->count; index++)
    {
      next += expected;
      expected = next - expected;
    }

  round->elapsed = -bench_get_time ();
  bench_add_completed (parallel_compute_fibonacci (index) == expected ? round->count : 0);
  round->elapsed += bench_get_time ();
}

static void
run_for_round (gpointer data)
{
  Round *round = data;
  g_autofree guint64 *elements = g_new (guint64, round->length);

  for (gsize i = 0; i < round->length; i++)
    elements[i] = i;

  round->elapsed = -bench_get_time ();
  for (gint64 i = 0; i < round->count; i++)
    parallel_add_values (elements, round->length, round->is_uneven);
  round->elapsed += bench_get_time ();

  for (gsize i = 0; i < round->length; i++)
    if (elements[i] != i + sum_values (i, i + 1, round->is_uneven) * round->count)
      return;
  bench_add_completed (round->count);
}

static void
run_reduce_round (gpointer data)
{
  Round *round = data;
  guint64 expected = sum_values (0, round->length, round->is_uneven);
  gint64 right_count = 0;

  round->elapsed = -bench_get_time ();
  for (gint64 i = 0; i < round->count; i++)
    right_count += parallel_sum_values (round->length, round->is_uneven) == expected;
  round->elapsed += bench_get_time ();
  bench_add_completed (right_count);
}

static double
measure_round (const BenchRequest *request, void (*run_round) (gpointer round), gsize length, gboolean is_uneven)
{
  Round round = { request->count, length, is_uneven };

  g_usleep (SETTLING_TIME_US);
  parallel_enter (request->workers, run_round, &round);
  return (double) round.elapsed / (double) request->count;
}

static double
run_fork_join (const BenchRequest *request)
{
  return measure_round (request, run_fork_join_round, 0, FALSE);
}

#define DEFINE_LOOP_WORKLOADS(size, length, is_uneven)                                                                 \
  static double run_for_##size (const BenchRequest *request)                                                           \
  {                                                                                                                    \
    return measure_round (request, run_for_round, length, is_uneven);                                                  \
  }                                                                                                                    \
  static double run_reduce_##size (const BenchRequest *request)                                                        \
  {                                                                                                                    \
    return measure_round (request, run_reduce_round, length, is_uneven);                                               \
  }

DEFINE_LOOP_WORKLOADS (large, 2'000'000, FALSE)
DEFINE_LOOP_WORKLOADS (small, 20'000, FALSE)
DEFINE_LOOP_WORKLOADS (short, 256, FALSE)
DEFINE_LOOP_WORKLOADS (uneven, 1000, TRUE)

const BenchWorkload parallel_workloads[] = {
  { "fork-join", run_fork_join },         { "for-large", run_for_large },
  { "for-small", run_for_small },         { "for-short", run_for_short },
  { "for-uneven", run_for_uneven },       { "reduce-large", run_reduce_large },
  { "reduce-small", run_reduce_small },   { "reduce-short", run_reduce_short },
  { "reduce-uneven", run_reduce_uneven }, { NULL, NULL },
};
