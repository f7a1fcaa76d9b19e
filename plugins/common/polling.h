/* The delay options that the polling consumers (file and scheduler) have in common. */

#pragma once

#include <drover/base/drover-error.h>

/* The choices of the timeUnit option. */
#define POLLING_TIME_UNITS "MILLISECONDS SECONDS MINUTES HOURS DAYS"

/*
 * Applies timeUnit to the delays, which are in microseconds and were parsed as if the unit were milliseconds.
 * @time_unit is an index into POLLING_TIME_UNITS. A negative @initial_delay becomes 0.
 */
static inline gboolean
polling_scale_delays (int time_unit, gint64 *initial_delay, gint64 *delay, GError **error)
{
  static const gint64 milliseconds_per_unit[] = { 1, 1000, 60'000, 3'600'000, 86'400'000 };
  gint64 factor = milliseconds_per_unit[time_unit];
  gint64 max_delay = G_MAXINT64 / 2 / factor;

  if (*delay <= 0)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "delay (%" G_GINT64_FORMAT ") must be greater than 0",
                   *delay / 1000);
      return FALSE;
    }

  if (MAX (*delay, *initial_delay) > max_delay)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                   "%s (%" G_GINT64_FORMAT ") exceeds the maximum for this timeUnit (%" G_GINT64_FORMAT ")",
                   *delay > *initial_delay ? "delay" : "initialDelay", MAX (*delay, *initial_delay) / 1000,
                   max_delay / 1000);
      return FALSE;
    }

  *delay *= factor;
  *initial_delay = MAX (*initial_delay, 0) * factor;
  return TRUE;
}
