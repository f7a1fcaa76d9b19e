/* A pairing heap of timers: no timer's deadline is earlier than its parent's.
 *
 * Fibers mostly use the same timeout, so deadlines mostly arrive in order. Each timer then becomes the child of the
 * previous one, the heap degenerates to a list, and no operation touches the stacks of more than two other fibers.
 */

#include "pairing-heap.h"

static void
set_link (Timer **link, Timer *timer)
{
  *link = timer;
  if (timer != NULL)
    timer->link = link;
}

static void
add_child (Timer *parent, Timer *child)
{
  set_link (&child->sibling, parent->child);
  set_link (&parent->child, child);
}

/* Merges two trees, and returns the root. The caller must set the root's `sibling` and `link`. */
static Timer *
meld_trees (Timer *first, Timer *second)
{
  if (first == NULL || second == NULL)
    return first != NULL ? first : second;

  if (second->deadline < first->deadline)
    {
      add_child (second, first);
      return second;
    }
  add_child (first, second);
  return first;
}

/* Merges a list of siblings in two passes: in pairs, and then the pairs from last to first. */
static Timer *
meld_siblings (Timer *next)
{
  Timer *pairs = NULL;
  Timer *root = NULL;

  while (next != NULL)
    {
      Timer *first = next;
      Timer *second = first->sibling;

      next = second != NULL ? second->sibling : NULL;
      first = meld_trees (first, second);
      first->sibling = pairs;
      pairs = first;
    }

  for (; pairs != NULL; pairs = next)
    {
      next = pairs->sibling;
      root = meld_trees (pairs, root);
    }
  return root;
}

void
timer_heap_add (TimerHeap *self, Timer *timer, gint64 deadline)
{
  *timer = (Timer){ .deadline = deadline };
  if (self->newest != NULL && self->newest->deadline <= deadline)
    add_child (self->newest, timer);
  else
    set_link (&self->earliest, meld_trees (self->earliest, timer));
  self->newest = timer;
}

void
timer_heap_remove (TimerHeap *self, Timer *timer)
{
  /* The descendants of @timer are no earlier than its parent, so their merged tree can replace it. */
  Timer *replacement = meld_siblings (timer->child);

  if (replacement != NULL)
    set_link (&replacement->sibling, timer->sibling);
  set_link (timer->link, replacement != NULL ? replacement : timer->sibling);

  timer->link = NULL;
  if (self->newest == timer)
    self->newest = NULL;
}
