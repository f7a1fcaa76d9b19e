/* The steps of a submission, for the other files of this directory. */

#pragma once

#include "executor-private.h"

/* In place of a sequence number: the task is accepted, and must go to the backlog before the lock is released. */
constexpr guint64 SEQUENCE_DEFERRED = G_MAXUINT64;

/* A task in the backlog, or in the queue of a key. */
typedef struct
{
  GList link;
  DroverTask task;
} DroverBacklogEntry;

static inline const char *
drover_task_get_key (const DroverTask *task)
{
  const DroverTaskOptions *options = drover_task_get_options (task);

  return options != NULL ? options->key : NULL;
}

/* Returns whether the task of @entry no longer counts against the bound, and only remains to be discarded. */
static inline gboolean
drover_backlog_entry_is_released (const DroverBacklogEntry *entry)
{
  return (entry->task.tag & TASK_FUTURE)
         && load_relaxed (&((DroverFuture *) entry->task.data)->slot_state) == FUTURE_SLOT_RELEASED;
}

/* Call it once the pool has accepted @task, and before another thread can dequeue it. */
static inline void
drover_task_hold_slot (const DroverTask *task)
{
  if (task->tag & TASK_FUTURE)
    store_release (&((DroverFuture *) task->data)->slot_state, FUTURE_SLOT_HELD);
}

/* Returns the `tag` of a task that is submitted now. */
static inline guint64
drover_executor_create_tag (DroverExecutor *self, guint task_flags)
{
  tsan_release (&self->admission);
  return (read_clock_ns (load_relaxed (&self->timing.clock)) & ~(guint64) TASK_FLAGS_MASK) | task_flags;
}

/* executor-submit.c */

/* Submits @task, whatever its options. On failure, the caller still owns it. */
gboolean drover_executor_admit (DroverExecutor *self, DroverTask *task, DroverSubmitMode mode, GError **error);

/* The same, for drover_executor_offer () and drover_executor_enqueue (), which use no worker's local queue. */
DroverOffer drover_executor_admit_offer (DroverExecutor *self, const DroverTask *task, GError **error);
gboolean drover_executor_admit_to_backlog (DroverExecutor *self, const DroverTask *task, GError **error);

/* Creates a future for drover_executor_submit_future (). @options may be NULL. */
DroverFuture *drover_executor_create_future (DroverExecutor *self, const DroverTaskOptions *options,
                                             DroverPlacement placement, DroverSignature signature, gpointer func,
                                             gpointer data, GDestroyNotify destroy, GDestroyNotify free_result);

/* Returns @future; or frees it, if the pool rejects it. */
DroverFuture *drover_executor_submit_future (DroverFuture *future, DroverSubmitMode mode, GError **error);

/* Returns how many more tasks the bound allows. It may be negative. */
gint64 drover_executor_count_free_slots_locked (DroverExecutor *self);

/* Returns whether the bound differs from the runner's capacity, because of cancelled tasks or keys. */
static inline gboolean
drover_executor_has_indirect_slots_locked (DroverExecutor *self)
{
  return self->keys.waiter_count > 0 || atomic_load (&self->released_slots.count) > 0;
}

/* The fast path: pushes @task to the runner, if no admission flag is set and the pool has capacity. It must
 * have no key. */
gboolean drover_executor_try_push (DroverExecutor *self, const DroverTask *task);

gboolean drover_executor_has_capacity (DroverExecutor *self);

/* Takes the next sequence number, if the pool has capacity and none of the admission flags in @reject_mask is set. */
gboolean drover_executor_try_acquire_sequence (DroverExecutor *self, guint64 reject_mask, guint64 *sequence);

/* Returns DROVER_OFFER_QUEUED and sets @sequence, possibly to SEQUENCE_DEFERRED; DROVER_OFFER_MUST_WAIT if the pool is
 * full; or DROVER_OFFER_REFUSED. The caller must update the state. */
DroverOffer drover_executor_acquire_sequence_locked (DroverExecutor *self, const DroverTask *task, guint64 *sequence,
                                                     GError **error);

/* Calls the runner's `resume` if ADMISSION_SUSPENDED is set. */
gboolean drover_executor_ensure_resumed_locked (DroverExecutor *self, GError **error);

/* Returns the previous value of `admission.state`. */
guint64 drover_executor_set_admission_flag_locked (DroverExecutor *self, guint flag);
void drover_executor_clear_admission_flag_locked (DroverExecutor *self, guint flag);

/* Ends a submission that took the lock: pushes @task if @result is DROVER_OFFER_QUEUED, or counts a rejection. Returns
 * @result. */
DroverOffer drover_executor_finish_offer_and_unlock (DroverExecutor *self, DroverOffer result, const DroverTask *task,
                                                     guint64 sequence);

/* executor-rejection.c */

/* The slow path: submits to a pool that was full or had an admission flag set. It may block, or run @task. */
gboolean drover_executor_admit_slow (DroverExecutor *self, DroverTask *task, DroverSubmitMode mode, GError **error);

/* The slow path of drover_executor_offer (). */
DroverOffer drover_executor_offer_slow (DroverExecutor *self, const DroverTask *task, GError **error);

/* Unparks the submitter that has been blocked for longest. There must be one. */
void drover_executor_wake_submitter_locked (DroverExecutor *self, DroverDeferredWake *wake);
void drover_executor_wake_all_submitters_locked (DroverExecutor *self);

/* executor-backlog.c */

/* Adds an accepted task to the backlog, or to the queue of its key. The caller has set ADMISSION_BACKLOG and resumed
 * the runner, and must update the state. */
void drover_executor_defer_task_locked (DroverExecutor *self, const DroverTask *task);

/* Appends @entry, whose task holds its key if it has one. The pool must have an unfinished task or a backlog. */
void drover_executor_append_entry_locked (DroverExecutor *self, DroverBacklogEntry *entry);

/* Moves the entries of @queue whose futures were cancelled to @cancelled. */
void drover_backlog_entries_remove_cancelled (GQueue *queue, GQueue *cancelled);

/* Removes the cancelled tasks of the backlog and the keys. Returns their entries. */
GQueue drover_executor_sweep_backlog_locked (DroverExecutor *self);

/* Fails only if the runner cannot resume. */
gboolean drover_executor_append_backlog_and_unlock (DroverExecutor *self, const DroverTask *task, GError **error);

/* Pushes backlog entries to the runner while the pool has capacity. It releases the lock around each push. */
void drover_executor_flush_backlog_locked (DroverExecutor *self);

/* Empties the backlog and then the keys' queues, and returns an array of DroverTask. It takes the pool's lock. */
GArray *drover_executor_take_backlog (DroverExecutor *self);

/* executor-cancel.c */

/* Frees the slot of @future, which the calling task has run while its entry was queued. */
void drover_executor_release_slot_after_run (DroverFuture *future);

/* executor-keys.c */

/* Returns TRUE if the task of @entry now holds @key. Otherwise the key's queue has taken @entry. */
gboolean drover_executor_acquire_key_locked (DroverExecutor *self, const char *key, DroverBacklogEntry *entry);

/* Returns a reference to the future of the task that holds @key; or NULL if there is none, or that task has no future,
 * is periodic or is a continuation. */
[[nodiscard]] DroverFuture *drover_executor_get_key_holder (DroverExecutor *self, const char *key);

static inline gboolean
drover_executor_is_key_holder (DroverExecutor *self, const char *key, DroverFuture *future)
{
  g_autoptr (DroverFuture) holder = drover_executor_get_key_holder (self, key);

  return holder == future;
}

/* Moves the next task with @key to the backlog, if there is one. @future is that of the task that has ended, or NULL if
 * it has none. They do nothing if @future does not hold the key. The second form also updates the state. */
void drover_executor_release_key_locked (DroverExecutor *self, const char *key, DroverFuture *future);
void drover_executor_release_key (DroverExecutor *self, const char *key, DroverFuture *future);

/* Moves the entries of the keys' queues to @entries: those that were cancelled, or all. */
void drover_executor_take_key_waiters_locked (DroverExecutor *self, gboolean only_cancelled, GQueue *entries);
