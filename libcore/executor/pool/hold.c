/* The table of live pools, and the holds on each. See hold-private.h for the invariants. */

#include "hold-private.h"

#include "executor/sync/waiter-private.h"

#include <internal/spin-lock.h>
#include <pthread.h>

constexpr guint SHARD_COUNT = 31;

/* The holds on one pool. Under its shard's lock. It stays in the table until it is closed and empty. */
struct _DroverHoldSet
{
  DroverExecutor *pool; /* constant; referenced while `newest` is not NULL */
  GList link;
  DroverHold *newest;
  gsize queue_hold_count; /* while it is not 0, the set has one of the pool's pending counts */
  gboolean is_closed;     /* the pool has terminated */
};

typedef struct
{
  SpinLock lock; /* every step of a chain takes it twice, on different threads, for a few instructions */
  GQueue sets;   /* newest first */
  CACHE_LINE_PADDING;
} Shard;

static Shard shards[SHARD_COUNT];

/* Only compared, never dereferenced. */
static thread_local GMainContext *recorded_context;

static Shard *
get_shard (DroverExecutor *pool)
{
  return &shards[(guintptr) pool % SHARD_COUNT];
}

typedef Shard ShardLocker;

static ShardLocker *
lock_shard (Shard *shard)
{
  spin_lock (&shard->lock, drover_spin_wait);
  return shard;
}

static void
unlock_shard (ShardLocker *shard)
{
  spin_unlock (&shard->lock);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (ShardLocker, unlock_shard)

static DroverHoldSet *
find_set_locked (Shard *shard, DroverExecutor *pool)
{
  for (GList *link = shard->sets.head; link != NULL; link = link->next)
    if (((DroverHoldSet *) link->data)->pool == pool)
      return link->data;

  return NULL;
}

static void
free_set_if_unused_locked (Shard *shard, DroverHoldSet *set)
{
  if (!set->is_closed || set->newest != NULL)
    return;

  g_queue_unlink (&shard->sets, &set->link);
  g_free (set);
}

/* The child of a fork () cannot use the parent's pools, and another thread may have held a lock. */
static void
reset_table (void)
{
  memset (shards, 0, sizeof shards);
}

static void
register_fork_handler (void)
{
  pthread_atfork (NULL, NULL, reset_table);
}

void
drover_holds_register_pool (DroverExecutor *pool)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  Shard *shard = get_shard (pool);
  DroverHoldSet *set = g_new (DroverHoldSet, 1);

  pthread_once (&once, register_fork_handler);
  *set = (DroverHoldSet){ .pool = pool, .link.data = set };
  lock_shard (shard);
  g_queue_push_head_link (&shard->sets, &set->link);
  unlock_shard (shard);
}

void
drover_holds_unregister_pool (DroverExecutor *pool)
{
  Shard *shard = get_shard (pool);
  g_autoptr (ShardLocker) locker = lock_shard (shard);
  DroverHoldSet *set = find_set_locked (shard, pool);

  if (set != NULL)
    {
      set->is_closed = TRUE;
      free_set_if_unused_locked (shard, set);
    }
}

static void
add_hold_locked (DroverHoldSet *set, DroverHold *hold, DroverHoldKind kind, DroverFuture *future)
{
  *hold = (DroverHold){ .older = set->newest, .set = set, .future = future, .kind = kind };
  if (set->newest != NULL)
    set->newest->newer = hold;
  else
    drover_pool_owner_add_busy (g_object_ref (set->pool)->owner, 1);
  set->newest = hold;
}

static gboolean
check_accepts (DroverExecutor *pool, gboolean continues_accepted_work, GError **error)
{
  return (continues_accepted_work && !(atomic_load (&pool->admission.state) & ADMISSION_SHUT_DOWN))
         || drover_executor_check_open (pool, error);
}

gboolean
drover_hold_acquire_queue (DroverHold *self, DroverExecutor *pool, DroverFuture *future,
                           gboolean continues_accepted_work, GError **error)
{
  if (!drover_check_fork_generation (pool->generation, error))
    return FALSE;

  Shard *shard = get_shard (pool);
  g_autoptr (ShardLocker) locker = lock_shard (shard);
  DroverHoldSet *set = find_set_locked (shard, pool);
  gboolean is_accepted;

  /* A pool that is not in the table has terminated, so the check fails. */
  if (set != NULL && set->queue_hold_count > 0)
    is_accepted = check_accepts (pool, continues_accepted_work, error);
  else
    {
      g_mutex_lock (&pool->lock);
      is_accepted = check_accepts (pool, continues_accepted_work, error);
      if (is_accepted)
        drover_executor_add_pending_locked (pool);
      g_mutex_unlock (&pool->lock);
    }

  if (!is_accepted)
    {
      drover_executor_record_rejected (pool);
      return FALSE;
    }

  g_assert (set != NULL);
  set->queue_hold_count++;
  add_hold_locked (set, self, HOLD_QUEUE, future);
  return TRUE;
}

gboolean
drover_hold_try_acquire (DroverHold *self, DroverHoldKind kind, DroverFuture *future)
{
  if (future->owner == NULL)
    return FALSE;

  DroverExecutor *pool = drover_future_get_executor (future);
  Shard *shard = get_shard (pool);
  g_autoptr (ShardLocker) locker = lock_shard (shard);
  DroverHoldSet *set = find_set_locked (shard, pool);

  if (set == NULL || set->is_closed)
    return FALSE;

  add_hold_locked (set, self, kind, future);
  return TRUE;
}

void
drover_hold_release (DroverHold *self)
{
  DroverHoldSet *set = self->set;

  if (set == NULL)
    return;

  DroverExecutor *pool = set->pool;
  Shard *shard = get_shard (pool);

  self->set = NULL;
  if (!drover_check_fork_generation (pool->generation, NULL))
    return;

  lock_shard (shard);
  if (self->older != NULL)
    self->older->newer = self->newer;
  *(self->newer != NULL ? &self->newer->older : &set->newest) = self->older;

  gboolean was_last_queue_hold = self->kind == HOLD_QUEUE && --set->queue_hold_count == 0;
  gboolean was_last = set->newest == NULL;

  free_set_if_unused_locked (shard, set);
  unlock_shard (shard);

  if (was_last_queue_hold)
    drover_executor_remove_pending (pool);
  if (!was_last)
    return;

  if (drover_pool_owner_add_busy (pool->owner, -1))
    pool->owner->ops->on_none_busy (pool->owner->object);
  g_object_unref (pool);
}

void
drover_holds_remove_pending (DroverExecutor *pool)
{
  for (guint count = atomic_load (&pool->lifecycle.pending_count); count > 1;)
    if (atomic_compare_exchange_weak (&pool->lifecycle.pending_count, &count, count - 1))
      return;

  drover_executor_remove_pending (pool);
}

gboolean
drover_hold_is_entered (DroverPoolOwner *owner)
{
  DroverHold *hold = drover_current_thread != NULL ? drover_current_thread->hold : NULL;

  return hold != NULL && hold->set != NULL && hold->set->pool->owner == owner;
}

void
drover_hold_release_entered (void)
{
  if (drover_current_thread != NULL && drover_current_thread->hold != NULL)
    drover_hold_release (drover_current_thread->hold);
}

void
drover_holds_record_context (GMainContext *context)
{
  if (drover_task_scope_get_current () == NULL)
    recorded_context = context;
}

void
drover_holds_bind_recorded_context (void)
{
  g_autoptr (GMainContext) context = g_main_context_ref_thread_default ();

  if (context == recorded_context && drover_task_scope_get_current () == NULL)
    drover_thread_bind_context (context);
}

static void
report_abandoned (DroverExecutor *pool, gpointer func, GPtrArray *report)
{
  DroverTask task = { func, NULL, NULL, TASK_PLAIN };

  g_ptr_array_add (report, drover_task_copy (&task));
  drover_executor_record_unsequenced_finished (pool, 1);
  drover_executor_record_abandoned (pool);
}

/* Reports the callbacks, and returns the futures of the other holds, newest first. */
static GPtrArray *
collect_held_futures (DroverExecutor *pool, gboolean includes_all_kinds, GPtrArray *report)
{
  GPtrArray *futures = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);
  Shard *shard = get_shard (pool);
  g_autoptr (ShardLocker) locker = lock_shard (shard);
  DroverHoldSet *set = find_set_locked (shard, pool);

  for (DroverHold *hold = set != NULL ? set->newest : NULL; hold != NULL; hold = hold->older)
    {
      if (hold->is_reported || (hold->kind != HOLD_QUEUE && !includes_all_kinds))
        continue;

      /* If a callback's task was abandoned, that task represents it in the report. */
      hold->is_reported = TRUE;
      if (hold->kind != HOLD_CALLBACK)
        g_ptr_array_add (futures, drover_future_ref (hold->future));
      else if (drover_future_get_phase (hold->future) != DROVER_FUTURE_STATE_CANCELLED)
        report_abandoned (pool, ((DroverCallbackHold *) hold)->callback, report);
    }

  return futures;
}

void
drover_holds_abandon (DroverExecutor *pool, gboolean includes_all_kinds, GPtrArray *report)
{
  g_autoptr (GPtrArray) futures = collect_held_futures (pool, includes_all_kinds, report);

  /* The newest future of a chain is its last. Cancelling it interrupts the others, so the chain is reported once. */
  for (guint i = 0; i < futures->len; i++)
    {
      DroverFuture *future = futures->pdata[i];

      if ((atomic_load (&future->state) & (FUTURE_PHASE_MASK | FUTURE_INTERRUPTED)) != FUTURE_WAITING)
        continue;

      report_abandoned (pool, future->func, report);
      drover_future_cancel (future);
    }
}
