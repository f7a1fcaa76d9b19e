/* One carrier's timers, ordered by deadline. The heap is intrusive and not thread-safe. */

#pragma once

#include <glib.h>

typedef struct _Timer Timer;

struct _Timer
{
  gint64 deadline;
  Timer *child;
  Timer *sibling;
  Timer **link; /* the pointer that refers to this timer; NULL while it is not in a heap */
};

typedef struct
{
  Timer *earliest;
  Timer *newest; /* the last one added, while it is in the heap */
} TimerHeap;

void timer_heap_add (TimerHeap *self, Timer *timer, gint64 deadline);
void timer_heap_remove (TimerHeap *self, Timer *timer);
