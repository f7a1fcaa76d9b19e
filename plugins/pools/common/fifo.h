/* The unbounded multi-producer, multi-consumer FIFO queue that all built-in pools use. */

#pragma once

#include <drover/drover.h>

typedef struct _Fifo Fifo;
typedef struct _FifoSlot FifoSlot;

/* One consumer's position in the queue. Zero it first, use it on one thread at a time, and end with fifo_trim(). */
typedef struct
{
  struct _FifoSegment *segment;
  FifoSlot *slots;
  guint64 end; /* the first sequence number after `segment` */
} FifoCursor;

Fifo *fifo_new (void);
void fifo_free (Fifo *self);

/* Each @sequence, from 0, must be pushed exactly once. The push is a release store, not a fence. The pool's
 * sequentially consistent increment of its sequence counter is what orders the submission before the producer's check
 * for sleeping consumers. So a consumer first marks itself as sleeping, and then calls
 * fifo_has_pending (drover_runner_get_issued ()). If that is TRUE it may sleep only briefly: a push is in progress. */
void fifo_push (Fifo *self, const DroverTask *task, guint64 sequence);
DroverPop fifo_pop (Fifo *self, FifoCursor *cursor, DroverTask *task);
gboolean fifo_has_pending (Fifo *self, guint64 submitted_count);

/* Detaches @cursor from its segment and unmaps excess free segments. @cursor can be used again. */
void fifo_trim (Fifo *self, FifoCursor *cursor);

/* Creates a runner whose kernel threads consume a new Fifo. */
DroverRunner *fifo_runner_new (gboolean prestart);
