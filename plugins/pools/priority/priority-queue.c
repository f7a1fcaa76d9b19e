/* A single-threaded priority queue of tasks that starves none.
 *
 * The tasks that have the same priority and deadline form a level, which is a FIFO list. An operation therefore takes
 * time logarithmic in the number of levels, however many tasks are queued.
 *
 * Invariants:
 *  - Each entry is in `arrivals` and in one level, and both are in order of arrival. So the oldest entry is the head of
 *    its level, and only heads are ever removed.
 *  - No level in `levels` is empty. */

#include "priority-queue.h"

constexpr guint MAX_IDLE_FREE_ENTRIES = 256;

typedef struct _Entry Entry;

struct _Entry
{
  GList link;  /* in `arrivals` or `free_entries`; its `data` is the entry's Level */
  Entry *next; /* in its level */
  gint64 arrival_time;
  DroverTask task;
};

typedef struct
{
  int priority;
  gint64 deadline; /* G_MAXINT64 for none */
  Entry *head, *tail;
} Level;

struct _PriorityQueue
{
  GTree *levels;      /* of Level, which it owns, from the most urgent */
  Level *first_level; /* the first of `levels`, or NULL if that must be looked up */
  GQueue arrivals;
  GQueue free_entries;
  gint64 starvation_timeout;
  guint overdue_pop_count; /* the pops that have passed over an overdue task since the last that took one */
};

static int
compare_levels (gconstpointer left, gconstpointer right, gpointer data)
{
  const Level *first = left, *second = right;

  if (first->priority != second->priority)
    return first->priority > second->priority ? -1 : 1;
  return (first->deadline > second->deadline) - (first->deadline < second->deadline);
}

PriorityQueue *
priority_queue_new (gint64 starvation_timeout)
{
  PriorityQueue *self = g_new0 (PriorityQueue, 1);

  self->levels = g_tree_new_full (compare_levels, NULL, g_free, NULL);
  self->starvation_timeout = starvation_timeout;
  return self;
}

static void
shrink_free_entries (PriorityQueue *self, guint length)
{
  while (self->free_entries.length > length)
    g_free (g_queue_pop_tail_link (&self->free_entries));
}

void
priority_queue_trim (PriorityQueue *self)
{
  shrink_free_entries (self, MAX_IDLE_FREE_ENTRIES);
}

void
priority_queue_free (PriorityQueue *self)
{
  shrink_free_entries (self, 0);
  g_tree_unref (self->levels);
  g_free (self);
}

void
priority_queue_push (PriorityQueue *self, const DroverTask *task, int priority, gint64 deadline, gint64 now)
{
  Level key = { priority, deadline < 0 ? G_MAXINT64 : deadline };
  Level *level = g_tree_lookup (self->levels, &key);
  Entry *entry =
      self->free_entries.head != NULL ? (Entry *) g_queue_pop_head_link (&self->free_entries) : g_new (Entry, 1);

  if (level != NULL)
    level->tail->next = entry;
  else
    {
      level = g_memdup2 (&key, sizeof key);
      level->head = entry;
      g_tree_insert (self->levels, level, level);
      self->first_level = NULL;
    }

  level->tail = entry;
  *entry = (Entry){ { .data = level }, NULL, now, *task };
  g_queue_push_tail_link (&self->arrivals, &entry->link);
}

/* Serving every overdue task first would make an overloaded queue FIFO, so they get only a share of the pops. */
static Level *
choose_level (PriorityQueue *self, gint64 now)
{
  const Entry *oldest = (Entry *) self->arrivals.head;

  if (now - oldest->arrival_time >= self->starvation_timeout && ++self->overdue_pop_count == POPS_PER_OVERDUE_TASK)
    {
      self->overdue_pop_count = 0;
      return oldest->link.data;
    }

  if (self->first_level == NULL)
    self->first_level = g_tree_node_key (g_tree_node_first (self->levels));
  return self->first_level;
}

gboolean
priority_queue_pop (PriorityQueue *self, gint64 now, DroverTask *task)
{
  if (self->arrivals.head == NULL)
    return FALSE;

  Level *level = choose_level (self, now);
  Entry *entry = level->head;

  level->head = entry->next;
  if (level->head == NULL)
    {
      self->first_level = NULL;
      g_tree_remove (self->levels, level);
    }

  *task = entry->task;
  g_queue_unlink (&self->arrivals, &entry->link);
  g_queue_push_head_link (&self->free_entries, &entry->link);
  return TRUE;
}
