/*
 * Decides by measurement whether the branches of a parallel split or multicast run faster serially, on one pool thread.
 *
 * The tuner reads no clock and is not thread-safe. Its owner counts the merged branches, and:
 *  1. zeroes the structure, which selects parallel mode;
 *  2. calls drover_split_tuner_is_check_due () after merging: at any rate in parallel mode, and once per
 *     DROVER_SPLIT_TUNER_CHECK_INTERVAL in serial mode;
 *  3. if a check is due, calls drover_split_tuner_choose_serial () with the current time;
 *  4. runs each branch in the mode that drover_split_tuner_is_serial () returns.
 */

#pragma once

#include <glib.h>

/* The period of the checks in serial mode, and so the longest time for which one branch can delay the others. */
constexpr gint64 DROVER_SPLIT_TUNER_CHECK_INTERVAL = G_TIME_SPAN_MILLISECOND;

/* The number of branches in a parallel sample, before back-off. Each consecutive lost serial trial doubles it. */
constexpr guint64 DROVER_SPLIT_TUNER_SAMPLE_SIZE = 1024;
constexpr guint DROVER_SPLIT_TUNER_MAX_BACKOFF_EXPONENT = 8;

/* Serial mode ends at this check even if it is still faster, so that the parallel cost is measured again. */
constexpr guint DROVER_SPLIT_TUNER_MAX_SERIAL_CHECKS = 20;

/* From this parallel cost per branch on, the cost of changing threads is negligible, and serial mode is not tried. */
constexpr gint64 DROVER_SPLIT_TUNER_SLOW_BRANCH_NS = 100'000;

/* The fields are private to split-tuner.c and the functions below. */
typedef struct
{
  gint64 sample_start_ns;     /* the time of the previous check; 0 before the first */
  gint64 parallel_cost_ns;    /* elapsed time per branch in the latest parallel sample */
  guint64 sample_start_count; /* the number of merged branches at `sample_start_ns` */
  guint serial_check_count;   /* checks since serial mode began, including that one; 0 in parallel mode */
  guint backoff_exponent;     /* consecutive serial trials that were lost */
} DroverSplitTuner;

/* Ends the current sample, selects the mode for the next, and returns whether that is serial. @merged_count is the
 * total number of merged branches. @now_ns is a monotonic time in nanoseconds, greater than 0. */
gboolean drover_split_tuner_choose_serial (DroverSplitTuner *self, guint64 merged_count, gint64 now_ns);

static inline gboolean
drover_split_tuner_is_serial (const DroverSplitTuner *self)
{
  return self->serial_check_count > 0;
}

/* Always TRUE in serial mode, where the caller limits the rate. In parallel mode, TRUE once the sample is complete. */
static inline gboolean
drover_split_tuner_is_check_due (const DroverSplitTuner *self, guint64 merged_count)
{
  return drover_split_tuner_is_serial (self)
         || merged_count - self->sample_start_count >= DROVER_SPLIT_TUNER_SAMPLE_SIZE << self->backoff_exponent;
}
