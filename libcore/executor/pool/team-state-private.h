/* The state that the parallel calls on one pool share. The pool only provides its zeroed storage:
 * executor/parallel/team.c accesses it, and team-private.h in that directory states the invariants. */

#pragma once

#include "executor/thread/thread-private.h"

#include <internal/spin-lock.h>

/* Under `lock`. */
typedef struct
{
  SpinLock lock;
  GQueue sources;        /* of DroverWorkSource, the oldest first */
  guint64 serial;        /* incremented when a source is added or stolen from */
  guint caller_count;    /* the threads, other than helpers, that have a source */
  guint helper_count;    /* the helpers that have started */
  guint searching_count; /* the helpers that are queued, or have started and have no stolen work */
  DroverThread *standby; /* the searching helper that is in a timed park; or NULL */

  /* The pool's next `finished_count` when a helper last left. Relaxed; it may be read without `lock`. */
  _Atomic guint64 departure_count;
} DroverTeam;

/* Returns whether the task with this @data is a helper. One that never runs loses nothing, because the caller of a
 * parallel call runs whatever is not stolen. */
static inline gboolean
drover_team_is_helper_data (const DroverTeam *self, gconstpointer data)
{
  return data == self;
}
