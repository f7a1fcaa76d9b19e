/* Exponential back-off. */

#pragma once

#include <glib.h>
#include <stdckdint.h>

/* Returns @initial_delay doubled @exponent times, and at most @max_delay, unless @initial_delay itself is larger. */
static inline gint64
backoff_get_delay (gint64 initial_delay, gint64 max_delay, guint exponent)
{
  gint64 delay;

  if (ckd_mul (&delay, initial_delay, G_GINT64_CONSTANT (1) << MIN (exponent, 62)))
    delay = G_MAXINT64;
  return MIN (delay, MAX (max_delay, initial_delay));
}

/* Shortens @delay by up to a quarter, at random, so that clients which failed together do not retry together. */
static inline gint64
backoff_add_jitter (gint64 delay)
{
  return (gint64) ((double) delay * g_random_double_range (0.75, 1));
}
