/* Joins the kernel threads that have left their pools, with no thread dedicated to that.
 *
 * Each exiting thread joins those in `threads` that have already exited, and adds itself. It never waits for one: a
 * chain of such waits would let threads exit only one at a time, and more slowly than pools can start them. */

#pragma once

#include "thread-private.h"

/* Zero it to initialize it. */
typedef struct
{
  GMutex join_lock; /* makes a concurrent caller of drover_thread_reaper_join () wait for the join in progress */
  GMutex lock;
  GArray *threads; /* of pthread_t, each joinable; or NULL. Under `lock`. */
} DroverThreadReaper;

/* Adds the calling thread, which is joinable and about to exit. */
void drover_thread_reaper_add_current (DroverThreadReaper *self);

/* Waits until every thread added so far has exited. Returns immediately on a thread that is itself exiting. */
void drover_thread_reaper_join (DroverThreadReaper *self);

/* Drops `threads` without touching them: after fork (), they belong to the parent process. */
void drover_thread_reaper_reset_after_fork (DroverThreadReaper *self);

void drover_thread_reaper_clear (DroverThreadReaper *self);
