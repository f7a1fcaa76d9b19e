/* Clocks that GLib does not offer. */

#pragma once

#include <glib.h>
#include <time.h>

static inline gint64
read_clock_ns (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return now.tv_sec * G_GINT64_CONSTANT (1'000'000'000) + now.tv_nsec;
}

/* Like g_get_monotonic_time (), in microseconds, but several times cheaper and only as precise as the kernel's tick. */
static inline gint64
get_coarse_time (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}
