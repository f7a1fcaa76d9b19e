/* An unbounded multi-producer, multi-consumer FIFO queue of tasks.
 *
 * Tasks are stored inline in segments of slots. A task's sequence number selects its slot: segment
 * `sequence / SLOTS_PER_SEGMENT`, index `sequence % SLOTS_PER_SEGMENT`. Producers therefore share only the pool's
 * sequence counter, and a push needs no read-modify-write operation.
 *
 * Invariants:
 *  - A slot is written once, by the producer that has its sequence number, with `tag` last (release). Until then the
 *    slot is zero.
 *  - `head` is the sequence number of the next task to pop. A consumer loads that slot's `tag` (acquire), and claims
 *    the slot with a compare-and-swap only if it is filled. So each task is popped once, in order, and a consumer never
 *    waits for a producer: an unfinished push reads as empty, and fifo_has_pending() distinguishes the two cases.
 *  - A segment is in `segments` until `head` has passed it, and is not reused before that or while a cursor refers to
 *    it. A producer needs no reference, because `head` cannot pass its slot before its last write.
 *
 * `lock` is taken only to move to another segment. tests/executor/models/queue.pml is a model of this protocol. */

#include "fifo.h"

#include <errno.h>
#include <internal/spin-lock.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr guint SLOTS_PER_SEGMENT = 1024;
constexpr gsize SEGMENT_BYTES = SLOTS_PER_SEGMENT * sizeof (DroverTask);
constexpr guint64 NO_SEGMENT = G_MAXUINT64;
constexpr guint MIN_SEGMENTS_FOR_HUGE_PAGES = 32;
constexpr gsize HUGE_PAGE_BYTES = 2 << 20;
constexpr guint MAX_LOCK_ATTEMPTS = 400;

/* Page faults are expensive, so segments are reused while the consumers are active. fifo_trim() keeps this many. */
constexpr guint MAX_IDLE_FREE_SEGMENTS = 1;

/* A DroverTask whose tag is atomic. */
struct _FifoSlot
{
  gpointer func;
  gpointer data;
  gpointer notify;
  _Atomic guint64 tag;
};

static_assert (sizeof (FifoSlot) == sizeof (DroverTask));
static_assert (offsetof (FifoSlot, func) == offsetof (DroverTask, func));
static_assert (offsetof (FifoSlot, data) == offsetof (DroverTask, data));
static_assert (offsetof (FifoSlot, notify) == offsetof (DroverTask, notify));
static_assert (offsetof (FifoSlot, tag) == offsetof (DroverTask, tag));

typedef struct _FifoSegment
{
  GList link;
  guint64 number;
  guint ref_count;   /* one for each cursor on it, and one while it is in `segments` */
  gboolean is_dirty; /* `slots` must be zeroed before reuse */

  /* Allocated with mmap(), so that the memory of a drained burst returns to the kernel and not to the heap. */
  FifoSlot *slots;
} FifoSegment;

struct _Fifo
{
  /* The newest segment, written under `lock` like a seqlock. A reader that loads the same `tail_number` before and
   * after `tail_slots` has a consistent pair: the number is NO_SEGMENT while the slots change, and is never reused. */
  _Atomic guint64 tail_number;
  FifoSlot *_Atomic tail_slots;
  CACHE_LINE_PADDING;

  _Atomic guint64 head; /* relaxed in fifo_pop(); a stale value can only make fifo_has_pending() return TRUE */
  CACHE_LINE_PADDING;

  GMutex lock;     /* guards the fields below */
  GQueue segments; /* numbered consecutively, up to `next_number` - 1 */
  guint64 next_number;
  GQueue free_segments;
  GSList *cursors; /* of FifoCursor: one for each worker of fifo_runner_new() */
};

Fifo *
fifo_new (void)
{
  Fifo *self = g_new0 (Fifo, 1);

  atomic_init (&self->tail_number, NO_SEGMENT);
  g_mutex_init (&self->lock);
  return self;
}

/* Returns the size of a segment's mapping: whole pages, so that it can be unmapped alone. */
static gsize
get_segment_stride (void)
{
  return MAX (SEGMENT_BYTES, (gsize) sysconf (_SC_PAGESIZE));
}

static void
unmap_segments (GQueue *segments)
{
  while (segments->head != NULL)
    {
      g_autofree FifoSegment *segment = g_queue_pop_head_link (segments)->data;

      munmap (segment->slots, get_segment_stride ());
    }
}

void
fifo_free (Fifo *self)
{
  unmap_segments (&self->segments);
  unmap_segments (&self->free_segments);
  g_mutex_clear (&self->lock);
  g_free (self);
}

/* Maps one segment, or a huge page of them. A long queue is likely to grow further, and one huge page costs far less
 * than a fault for each small page. */
static GQueue
map_segments (gboolean use_huge_page)
{
  gsize stride = get_segment_stride ();
  gsize count = use_huge_page ? MAX (HUGE_PAGE_BYTES / stride, 1) : 1;
  FifoSlot *slots = mmap (NULL, count * stride, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  GQueue segments = G_QUEUE_INIT;

  if (slots == MAP_FAILED)
    g_error ("cannot map %zu bytes for the task queue of a pool: %s", count * stride, g_strerror (errno));
  if (use_huge_page)
    madvise (slots, count * stride, MADV_HUGEPAGE);

  for (gsize i = 0; i < count; i++)
    {
      FifoSegment *segment = g_new (FifoSegment, 1);

      *segment = (FifoSegment){ { .data = segment }, .slots = slots + i * (stride / sizeof *slots) };
      g_queue_push_tail_link (&segments, &segment->link);
    }

  return segments;
}

static void
append_segment_locked (Fifo *self)
{
  if (self->free_segments.head == NULL)
    self->free_segments = map_segments (self->segments.length >= MIN_SEGMENTS_FOR_HUGE_PAGES);

  FifoSegment *segment = g_queue_pop_head_link (&self->free_segments)->data;

  if (segment->is_dirty)
    memset (segment->slots, 0, SEGMENT_BYTES);

  segment->is_dirty = TRUE;
  segment->number = self->next_number++;
  segment->ref_count = 1;
  g_queue_push_tail_link (&self->segments, &segment->link);

  store_relaxed (&self->tail_number, NO_SEGMENT);
  store_release (&self->tail_slots, segment->slots);
  store_release (&self->tail_number, segment->number);
}

/* Returns segment @number, appending segments up to it if needed. `head` must not have passed it. */
static FifoSegment *
find_segment_locked (Fifo *self, guint64 number)
{
  while (self->next_number <= number)
    append_segment_locked (self);

  return g_queue_peek_nth (&self->segments, self->segments.length - (self->next_number - number));
}

/* A producer and a consumer often change segments at the same time, and each holds `lock` too briefly to sleep for. */
static void
lock_fifo (Fifo *self)
{
  mutex_lock_spinning (&self->lock, MAX_LOCK_ATTEMPTS);
}

static G_GNUC_NO_INLINE FifoSlot *
find_slots (Fifo *self, guint64 number)
{
  lock_fifo (self);

  FifoSlot *slots = find_segment_locked (self, number)->slots;

  g_mutex_unlock (&self->lock);
  return slots;
}

void
fifo_push (Fifo *self, const DroverTask *task, guint64 sequence)
{
  guint64 tail_number = load_acquire (&self->tail_number);
  FifoSlot *slots = load_acquire (&self->tail_slots);

  if (G_UNLIKELY (tail_number != sequence / SLOTS_PER_SEGMENT || load_relaxed (&self->tail_number) != tail_number))
    slots = find_slots (self, sequence / SLOTS_PER_SEGMENT);

  FifoSlot *slot = &slots[sequence % SLOTS_PER_SEGMENT];

  slot->func = task->func;
  slot->data = task->data;
  slot->notify = task->notify;
  store_release (&slot->tag, task->tag);
}

static void
release_segment_locked (Fifo *self, FifoSegment *segment)
{
  if (--segment->ref_count == 0)
    g_queue_push_head_link (&self->free_segments, &segment->link);
}

/* Releases the segment of @cursor and those that `head` has passed. Returns the number of the segment of `head`. */
static guint64
detach_cursor_locked (Fifo *self, FifoCursor *cursor)
{
  guint64 number = load_relaxed (&self->head) / SLOTS_PER_SEGMENT;

  while (self->segments.head != NULL && ((FifoSegment *) self->segments.head->data)->number < number)
    release_segment_locked (self, g_queue_pop_head_link (&self->segments)->data);

  if (cursor->segment != NULL)
    release_segment_locked (self, cursor->segment);
  *cursor = (FifoCursor){ 0 };

  return number;
}

static G_GNUC_NO_INLINE void
move_cursor (Fifo *self, FifoCursor *cursor)
{
  lock_fifo (self);

  FifoSegment *segment = find_segment_locked (self, detach_cursor_locked (self, cursor));

  segment->ref_count++;
  *cursor = (FifoCursor){ segment, segment->slots, (segment->number + 1) * SLOTS_PER_SEGMENT };
  g_mutex_unlock (&self->lock);
}

DroverPop
fifo_pop (Fifo *self, FifoCursor *cursor, DroverTask *task)
{
  guint64 head;

  while (G_UNLIKELY ((head = load_relaxed (&self->head)) >= cursor->end))
    move_cursor (self, cursor);

  FifoSlot *slot = &cursor->slots[head % SLOTS_PER_SEGMENT];

  if (load_acquire (&slot->tag) == 0)
    return DROVER_POP_EMPTY;
  if (!atomic_compare_exchange_strong_explicit (&self->head, &head, head + 1, memory_order_relaxed,
                                                memory_order_relaxed))
    return DROVER_POP_CONTENDED;

  memcpy (task, slot, sizeof *task);
  return DROVER_POP_TAKEN;
}

gboolean
fifo_has_pending (Fifo *self, guint64 submitted_count)
{
  return atomic_load (&self->head) < submitted_count;
}

void
fifo_trim (Fifo *self, FifoCursor *cursor)
{
  GQueue excess = G_QUEUE_INIT;

  g_mutex_lock (&self->lock);
  detach_cursor_locked (self, cursor);
  while (self->segments.length <= 1 && self->free_segments.length > MAX_IDLE_FREE_SEGMENTS)
    g_queue_push_head_link (&excess, g_queue_pop_tail_link (&self->free_segments));
  g_mutex_unlock (&self->lock);

  unmap_segments (&excess);
}

/* The DroverQueueOps that run a Fifo on the library's kernel threads. */

static __attribute__ ((flatten)) void
push_task (gpointer queue, const DroverTask *task, guint64 sequence)
{
  fifo_push (queue, task, sequence);
}

static __attribute__ ((flatten)) DroverPop
pop_task (gpointer queue, gpointer worker, DroverTask *task)
{
  return fifo_pop (queue, worker, task);
}

static gboolean
has_pending_tasks (gpointer queue, guint64 submitted_count)
{
  return fifo_has_pending (queue, submitted_count);
}

static void
trim_queue (gpointer queue, gpointer worker)
{
  fifo_trim (queue, worker);
}

static gpointer
add_worker (gpointer queue)
{
  Fifo *self = queue;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->cursors = g_slist_prepend (self->cursors, g_new0 (FifoCursor, 1));
  return self->cursors->data;
}

static void
free_queue (gpointer queue)
{
  Fifo *self = queue;

  for (GSList *cursor = self->cursors; cursor != NULL; cursor = cursor->next)
    fifo_trim (self, cursor->data);
  g_slist_free_full (self->cursors, g_free);
  fifo_free (self);
}

DroverRunner *
fifo_runner_new (gboolean prestart)
{
  static const DroverQueueOps ops = { push_task, pop_task, has_pending_tasks, free_queue, add_worker, trim_queue };

  return drover_thread_runner_new (&ops, fifo_new (), prestart);
}
