/* A bounded Chase-Lev deque: its owner pushes and pops at the bottom, and any thread steals from the top.
 *
 * Invariants:
 *  - The tasks are at the indexes from `top` to `bottom` - 1. Only the owner writes `bottom` and the slots. `top` only
 *    increases, by compare-and-swap.
 *  - A pop decrements `bottom` and then loads `top`; a steal loads `top` and then `bottom`; all are sequentially
 *    consistent. So the two can race only for the last task, and then the owner claims it through `top`, like a thief.
 *  - A thief copies a slot before it claims it. The owner reuses a slot only after `top` has passed it, so a torn copy
 *    is always discarded. The fields of a slot are relaxed atomics only to make that race defined behaviour.
 *
 * Fences would take half of a short task's time, so an owner that has had no thief for a while stops issuing them:
 *
 *   fenced -(owner)-> unfenced -(any thread)-> requested -(after a heavy barrier, or the owner's fence)-> fenced
 *
 * The owner loads `mode` after each store to `bottom`, and issues the fence unless it is unfenced. Another thread
 * relies on `bottom` only if `mode` is fenced and unchanged around that load.
 * tests/executor/models/deque.pml checks this. */

#pragma once

#include <drover/drover.h>
#include <internal/barrier.h>

constexpr guint DEQUE_CAPACITY = 256;

/* The owner stops fencing after this many operations with no change of `top`, which amortizes the heavy barrier. */
constexpr guint DEQUE_FENCES_PER_CHECK = 4096;

/* The values of `mode` modulo DEQUE_MODE_COUNT. It only increases, so an unchanged value means no transition. */
enum
{
  DEQUE_MODE_FENCED,
  DEQUE_MODE_UNFENCED,
  DEQUE_MODE_REQUESTED,
  DEQUE_MODE_COUNT = 4,
};

/* A DroverTask whose fields are atomic. */
typedef struct
{
  _Atomic gpointer func;
  _Atomic gpointer data;
  _Atomic gpointer notify;
  _Atomic guint64 tag;
} DequeSlot;

static_assert (sizeof (DequeSlot) == sizeof (DroverTask));
static_assert (offsetof (DequeSlot, func) == offsetof (DroverTask, func));
static_assert (offsetof (DequeSlot, data) == offsetof (DroverTask, data));
static_assert (offsetof (DequeSlot, notify) == offsetof (DroverTask, notify));
static_assert (offsetof (DequeSlot, tag) == offsetof (DroverTask, tag));

typedef struct
{
  _Atomic gint64 top;
  _Atomic guint64 mode; /* sequentially consistent, but for the owner's relaxed loads */
  CACHE_LINE_PADDING;
  _Atomic gint64 bottom;

  /* For the owner only. */
  gboolean has_heavy_barrier; /* set before the first push; otherwise the deque stays fenced */
  guint fence_count;
  gint64 checked_top; /* `top`, DEQUE_FENCES_PER_CHECK fences ago at most */

  DequeSlot slots[DEQUE_CAPACITY];
} Deque;

static inline void
deque_slot_store (DequeSlot *slot, const DroverTask *task)
{
  store_relaxed (&slot->func, task->func);
  store_relaxed (&slot->data, task->data);
  store_relaxed (&slot->notify, task->notify);
  store_relaxed (&slot->tag, task->tag);
}

static inline void
deque_slot_load (const DequeSlot *slot, DroverTask *task)
{
  task->func = load_relaxed (&slot->func);
  task->data = load_relaxed (&slot->data);
  task->notify = load_relaxed (&slot->notify);
  task->tag = load_relaxed (&slot->tag);
}

/* For any thread. Makes the owner issue fences, and stores the fenced `mode` in @mode. Fails only if the heavy barrier
 * has been forbidden, until the owner's next operation. */
static inline gboolean
deque_ensure_fenced (Deque *self, guint64 *mode)
{
  while ((*mode = atomic_load (&self->mode)) % DEQUE_MODE_COUNT != DEQUE_MODE_FENCED)
    if (*mode % DEQUE_MODE_COUNT == DEQUE_MODE_UNFENCED)
      atomic_compare_exchange_strong (&self->mode, mode, *mode + 1);
    else if (barrier_issue_heavy ())
      atomic_compare_exchange_strong (&self->mode, mode, *mode - DEQUE_MODE_REQUESTED + DEQUE_MODE_COUNT);
    else
      return FALSE;

  return TRUE;
}

/* For the owner only. Its own store is the fence, so no other thread then needs a heavy barrier. */
static inline void
deque_resume_fencing (Deque *self)
{
  guint64 mode = load_relaxed (&self->mode);

  if (mode % DEQUE_MODE_COUNT != DEQUE_MODE_FENCED)
    atomic_store (&self->mode, mode - mode % DEQUE_MODE_COUNT + DEQUE_MODE_COUNT);
}

static G_GNUC_NO_INLINE void
deque_update_mode (Deque *self, guint64 mode)
{
  gint64 top = atomic_load (&self->top);

  if (mode % DEQUE_MODE_COUNT == DEQUE_MODE_REQUESTED)
    deque_resume_fencing (self);
  else if (top == self->checked_top && self->has_heavy_barrier)
    atomic_store (&self->mode, mode + 1);

  self->checked_top = top;
  self->fence_count = 0;
}

/* For the owner only. To a thread that has called deque_ensure_fenced(), it is a sequentially consistent store. */
static inline void
deque_store_bottom (Deque *self, gint64 bottom)
{
  store_release (&self->bottom, bottom);
  barrier_issue_light ();

  guint64 mode = load_relaxed (&self->mode);

  if (G_LIKELY (mode % DEQUE_MODE_COUNT == DEQUE_MODE_UNFENCED))
    return;

  atomic_store (&self->bottom, bottom);
  if (++self->fence_count == DEQUE_FENCES_PER_CHECK || mode % DEQUE_MODE_COUNT == DEQUE_MODE_REQUESTED)
    deque_update_mode (self, mode);
}

/* Exact for the owner. Another thread may not see the latest push. */
static inline gboolean
deque_is_empty (Deque *self)
{
  gint64 top = atomic_load (&self->top);

  return top >= atomic_load (&self->bottom);
}

/* For any thread. Returns TRUE only if every later push will see what the caller has stored. */
static inline gboolean
deque_confirm_empty (Deque *self)
{
  guint64 mode;

  return deque_is_empty (self) && deque_ensure_fenced (self, &mode) && deque_is_empty (self);
}

/* For the owner only. Returns FALSE if the deque already has @max_length tasks, or is full. */
static inline gboolean
deque_push (Deque *self, const DroverTask *task, guint max_length)
{
  gint64 bottom = load_relaxed (&self->bottom);

  if (bottom - atomic_load (&self->top) >= MIN (max_length, DEQUE_CAPACITY))
    return FALSE;

  deque_slot_store (&self->slots[(guint64) bottom % DEQUE_CAPACITY], task);
  deque_store_bottom (self, bottom + 1);
  return TRUE;
}

/* For the owner only. Removes the newest task. */
G_ALWAYS_INLINE static inline gboolean
deque_pop (Deque *self, DroverTask *task)
{
  gint64 last = load_relaxed (&self->bottom) - 1;

  if (last < atomic_load (&self->top))
    return FALSE;

  deque_store_bottom (self, last);

  gint64 top = atomic_load (&self->top);
  gboolean taken = top < last;

  if (!taken)
    {
      taken = top == last && atomic_compare_exchange_strong (&self->top, &top, top + 1);
      store_release (&self->bottom, last + 1);
    }

  /* Word by word: a wider load would stall on the stores of a recent push. */
  if (taken)
    deque_slot_load (&self->slots[(guint64) last % DEQUE_CAPACITY], task);
  return taken;
}

/* Removes the oldest task. @fenced_mode is NULL for the owner, and otherwise from deque_ensure_fenced(). */
static inline DroverPop
deque_take_oldest (Deque *self, const guint64 *fenced_mode, DroverTask *task)
{
  gint64 top = atomic_load (&self->top);

  if (top >= atomic_load (&self->bottom))
    return DROVER_POP_EMPTY;
  if (fenced_mode != NULL && atomic_load (&self->mode) != *fenced_mode)
    return DROVER_POP_CONTENDED;

  deque_slot_load (&self->slots[(guint64) top % DEQUE_CAPACITY], task);
  return atomic_compare_exchange_strong (&self->top, &top, top + 1) ? DROVER_POP_TAKEN : DROVER_POP_CONTENDED;
}

/* For any thread. Removes the oldest task. */
static inline DroverPop
deque_steal (Deque *self, DroverTask *task)
{
  guint64 mode;

  if (deque_is_empty (self))
    return DROVER_POP_EMPTY;

  return deque_ensure_fenced (self, &mode) ? deque_take_oldest (self, &mode, task) : DROVER_POP_CONTENDED;
}
