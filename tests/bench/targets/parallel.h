/* The fork-and-join and loop workloads, shared by the C and C++ targets. A target implements parallel_enter() and the
 * functions after it. The loop bodies are inline, so that each target compiles them as its users would. */

#pragma once

#include "bench.h"

G_BEGIN_DECLS

extern const BenchWorkload parallel_workloads[];

static inline guint64
mix_bits (guint64 value)
{
  guint64 product = (value ^ (value >> 31)) * G_GUINT64_CONSTANT (0x9e3779b97f4a7c15);

  return product ^ (product >> 29);
}

/* Takes time in proportion to @index. */
static inline guint64
compute_uneven_value (gsize index)
{
  guint64 value = index;

  for (gsize i = 0; i < index; i++)
    value = mix_bits (value);
  return value;
}

/* Adds the value of each index to its element: compute_uneven_value() if @is_uneven, and otherwise mix_bits(). */
static inline void
add_values (guint64 *elements, gsize begin, gsize end, gboolean is_uneven)
{
  if (is_uneven)
    for (gsize i = begin; i < end; i++)
      elements[i] += compute_uneven_value (i);
  else
    for (gsize i = begin; i < end; i++)
      elements[i] += mix_bits (i);
}

static inline guint64
sum_values (gsize begin, gsize end, gboolean is_uneven)
{
  guint64 sum = 0;

  if (is_uneven)
    for (gsize i = begin; i < end; i++)
      sum += compute_uneven_value (i);
  else
    for (gsize i = begin; i < end; i++)
      sum += mix_bits (i);
  return sum;
}

/* Calls @func on one thread of a team of @workers. The functions below are called from @func. */
void parallel_enter (int workers, void (*func) (gpointer data), gpointer data);
/* Forks for every @index above 1. */
guint64 parallel_compute_fibonacci (guint64 index);
/* The parallel forms of add_values() and sum_values(), from 0 to @length. */
void parallel_add_values (guint64 *elements, gsize length, gboolean is_uneven);
guint64 parallel_sum_values (gsize length, gboolean is_uneven);

G_END_DECLS
