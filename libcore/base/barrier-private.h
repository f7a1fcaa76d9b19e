/* The library's registration for the heavy barrier of <internal/barrier.h>. */

#pragma once

#include <internal/barrier.h>

/* Returns whether drover_heavy_barrier () works, registering on the first call. */
gboolean drover_has_heavy_barrier (void);

/* Calls barrier_issue_heavy (). After a failure, drover_has_heavy_barrier () returns FALSE. */
gboolean drover_heavy_barrier (void);
