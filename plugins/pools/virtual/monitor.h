/* The monitor thread of a scheduler. It starts and joins the carriers, detects those that a task has pinned, and
 * releases the memory of idle stacks. It does not tick while all carriers sleep. */

#pragma once

#include "scheduler.h"

Monitor *monitor_new (Scheduler *scheduler);
void monitor_free (Monitor *self);

/* Fails, leaving no thread running, unless it can allocate one stack and start one carrier. */
gboolean monitor_start (Monitor *self, GError **error);

/* Resumes the ticks if they are suspended. A carrier calls it after it wakes. */
void monitor_resume (Monitor *self);

/* Call when no task remains. Returns immediately; the monitor thread calls drover_runner_release() on @retained_runner
 * after it has joined the other threads. */
void monitor_stop (Monitor *self, DroverRunner *retained_runner);
