/* A carrier: a kernel thread that runs virtual threads. Any thread may call these functions unless noted otherwise. */

#pragma once

#include "scheduler.h"

/* Returns the state of a new carrier, which has no thread yet and is not enabled. */
CarrierState *carrier_new (Scheduler *scheduler, GError **error);
void carrier_free (Carrier *self);

/* Ends the carrier's current sleep or, if it is awake, its next one. */
void carrier_wake (Carrier *self);

/* For the monitor only. Starting a carrier that has a thread, or joining one that has none, does nothing. */
gboolean carrier_start (Carrier *self, GError **error);
gboolean carrier_has_thread (Carrier *self);
/* Tells the thread to exit once it has no virtual threads, and waits for that. */
void carrier_join (Carrier *self);

/* Returns a counter that increases whenever a task starts, parks or ends. */
guint64 carrier_get_progress (Carrier *self);
/* Makes the carrier check its timers and descriptors at the next context switch. */
void carrier_end_round (Carrier *self);
/* Returns FALSE while the carrier's thread is blocked in the kernel. */
gboolean carrier_is_on_cpu (Carrier *self);
/* Writes the pool and function of the running task to @buffer. Returns FALSE if no virtual thread is running. */
gboolean carrier_describe_task (Carrier *self, char *buffer, gsize size);
