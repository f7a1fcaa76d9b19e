/* Chooses a pool's number of threads from samples of its counters. It reads no clock and takes no lock. */

#pragma once

#include "pool-sample.h"

typedef struct _SizeController SizeController;

/* The interval between samples for which the controller is tuned, in microseconds. A shorter one also works. */
constexpr gint64 SIZE_CONTROLLER_INTERVAL_US = 10'000;

typedef struct
{
  guint previous_size, size;
  const char *reason;      /* static */
  double throughput;       /* tasks per second at `previous_size` */
  double blocked_fraction; /* of the threads' time, neither running nor waiting for a CPU */
} SizeDecision;

/* The initial size is @cpu_count. */
SizeController *size_controller_new (guint cpu_count);
void size_controller_free (SizeController *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (SizeController, size_controller_free)

/* Requires 1 <= @min_size <= @max_size. It clamps the size at once. */
void size_controller_set_bounds (SizeController *self, guint min_size, guint max_size);
guint size_controller_get_size (const SizeController *self);

/* Returns whether @sample has led to a decision, which may be to keep the size, and then fills in @decision. */
gboolean size_controller_update (SizeController *self, const PoolSample *sample, SizeDecision *decision);
