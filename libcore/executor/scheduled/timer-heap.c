/* An 8-ary min-heap of timers, with lazy deletion. See timer-heap-private.h. */

#include "timer-heap-private.h"

/* With many children per node, most new timers stay leaves, and so move no other entry. */
constexpr gsize ARITY = 8;
constexpr guint MIN_CAPACITY = 64;

static inline void
store_timer (DroverTimerHeap *self, gsize index, DroverTimer timer)
{
  self->timers[index] = timer;
  if (timer.future != NULL)
    timer.future->timer_index = index;
}

/* This and sift_down () move the unfilled entry at @hole to where a timer with this due time belongs, and return that
 * index. */
static inline gsize
sift_up (DroverTimerHeap *self, gsize hole, gint64 due_time_ns)
{
  for (; hole > 0 && self->timers[(hole - 1) / ARITY].due_time_ns > due_time_ns; hole = (hole - 1) / ARITY)
    store_timer (self, hole, self->timers[(hole - 1) / ARITY]);

  return hole;
}

static inline gsize
sift_down (DroverTimerHeap *self, gsize hole, gint64 due_time_ns)
{
  for (gsize first_child = hole * ARITY + 1; first_child < self->count; first_child = hole * ARITY + 1)
    {
      gsize earliest = first_child;

      for (gsize child = first_child + 1; child < MIN (first_child + ARITY, self->count); child++)
        earliest = self->timers[child].due_time_ns < self->timers[earliest].due_time_ns ? child : earliest;
      if (self->timers[earliest].due_time_ns >= due_time_ns)
        break;

      store_timer (self, hole, self->timers[earliest]);
      hole = earliest;
    }

  return hole;
}

static void
resize_heap (DroverTimerHeap *self, guint capacity)
{
  self->capacity = capacity;
  self->timers = g_renew (DroverTimer, self->timers, capacity);
}

void
drover_timer_heap_insert (DroverTimerHeap *self, gint64 due_time_ns, DroverFuture *future)
{
  if (self->count == self->capacity)
    resize_heap (self, MAX (self->capacity * 2, MIN_CAPACITY));

  store_timer (self, sift_up (self, self->count++, due_time_ns), (DroverTimer){ due_time_ns, future });
}

static void
drop_tombstones (DroverTimerHeap *self)
{
  guint count = self->count;

  self->count = self->tombstone_count = 0;
  for (guint i = 0; i < count; i++)
    if (self->timers[i].future != NULL)
      drover_timer_heap_insert (self, self->timers[i].due_time_ns, self->timers[i].future);

  resize_heap (self, MAX (self->count * 2, MIN_CAPACITY));
}

void
drover_timer_heap_remove (DroverTimerHeap *self, DroverFuture *future)
{
  self->timers[future->timer_index].future = NULL;
  future->timer_index = TIMER_NOT_IN_HEAP;

  if (++self->tombstone_count > MIN_CAPACITY / 2 + self->count / 4 * 3)
    drop_tombstones (self);
}

const DroverTimer *
drover_timer_heap_peek (DroverTimerHeap *self)
{
  for (; self->count > 0 && self->timers[0].future == NULL; self->tombstone_count--)
    {
      DroverTimer last = self->timers[--self->count];

      store_timer (self, sift_down (self, 0, last.due_time_ns), last);
    }

  if (self->count < self->capacity / 8 && self->capacity > MIN_CAPACITY)
    resize_heap (self, MAX (self->count * 2, MIN_CAPACITY));

  return self->count > 0 ? self->timers : NULL;
}
