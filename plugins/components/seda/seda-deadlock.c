/* Finds and breaks cycles of full queues.
 *
 * A deadlock is permanent, and a wait at any step can complete one, so it is found by a timer and costs a send nothing.
 * The timer runs only while a sender waits. Its delay is shortest after a deadlock, since more tend to follow, and then
 * doubles. A check examines only the queues that have admitted no sender since the previous check.
 *
 * The registry's lock guards all the state here. */

#include "seda-private.h"

constexpr GTimeSpan MIN_CHECK_DELAY = 100;
constexpr GTimeSpan MAX_CHECK_DELAY = 100 * G_TIME_SPAN_MILLISECOND;

/* After a check that changes nothing, the delay is at least this multiple of its duration. */
constexpr gint64 MIN_DELAY_PER_CHECK_TIME = 100;

/* Admits the senders that fit, and returns the others of each queue that has made no progress. Sets @has_admitted if
 * such a queue had capacity: admission is batched, and its consumer may have stalled before completing a batch. */
static GPtrArray *
list_stalled_senders_locked (DroverSedaRegistry *self, GQueue *finished_senders, gboolean *has_admitted)
{
  GPtrArray *senders = g_ptr_array_new ();

  for (GList *link = self->contended_queues.head, *next; link != NULL; link = next)
    {
      SedaQueue *queue = link->data;
      gboolean had_progress = queue->has_progressed;

      next = link->next;
      seda_queue_admit_senders_locked (queue, finished_senders);
      *has_admitted |= queue->has_progressed && !had_progress;

      if (!queue->has_progressed && queue->consumer != NULL)
        for (GList *sender_link = queue->waiting_senders.head; sender_link != NULL; sender_link = sender_link->next)
          g_ptr_array_add (senders, sender_link->data);
      queue->has_progressed = FALSE;
    }

  return senders;
}

/* Ends one wait of a deadlock, and returns TRUE, if there is one among @senders. */
static gboolean
break_deadlock_locked (DroverWaitGraph *graph, GPtrArray *senders, GQueue *finished_senders)
{
  for (guint i = 0; i < senders->len; i++)
    {
      SedaSender *sender = senders->pdata[i];

      drover_wait_graph_add_send (graph, sender->suspension, sender->target->consumer);
    }

  g_autoptr (GArray) indexes = drover_wait_graph_find_deadlocks (graph);
  SedaSender *newest = NULL;
  SedaSender *over_byte_limit = NULL;

  for (guint i = 0; i < indexes->len; i++)
    {
      SedaSender *sender = senders->pdata[g_array_index (indexes, guint, i)];

      /* A consumer fetched a message while the graph was built. The next check admits the sender. */
      if (!seda_queue_is_full (sender->target))
        return TRUE;

      if (over_byte_limit == NULL && seda_queue_get_excess (sender->target) == 0)
        over_byte_limit = sender;
      if (newest == NULL || sender->sequence > newest->sequence)
        newest = sender;
    }

  /* Exceeding the byte limit is better than failing a message. The queue's size still bounds it. */
  if (over_byte_limit != NULL)
    seda_queue_admit_sender_locked (over_byte_limit, finished_senders);
  else if (newest != NULL)
    seda_queue_reject_sender_locked (newest, finished_senders);
  return newest != NULL;
}

static void
check_for_deadlock (gpointer data)
{
  DroverSedaRegistry *self = data;
  DroverWaitGraph *graph = drover_wait_graph_new ();
  GQueue finished_senders = G_QUEUE_INIT;
  gboolean has_admitted = FALSE;

  g_mutex_lock (&self->lock);

  gint64 start_time = g_get_monotonic_time ();
  g_autoptr (GPtrArray) senders = list_stalled_senders_locked (self, &finished_senders, &has_admitted);

  if (has_admitted || break_deadlock_locked (graph, senders, &finished_senders))
    self->check_delay = MIN_CHECK_DELAY;
  else
    self->check_delay = MAX (MIN (2 * self->check_delay, MAX_CHECK_DELAY),
                             MIN ((g_get_monotonic_time () - start_time) * MIN_DELAY_PER_CHECK_TIME, G_USEC_PER_SEC));

  g_autoptr (DroverScheduledExecutor) pool = g_steal_pointer (&self->check_pool);

  g_clear_pointer (&self->check_timer, drover_future_unref);
  if (pool != NULL)
    seda_registry_update_check_locked (self, pool);
  g_mutex_unlock (&self->lock);

  drover_wait_graph_free (graph);
  seda_complete_senders (&finished_senders);
}

/* Cancels the timer, unless it has started: that would cancel the task that is completing senders. */
void
seda_registry_cancel_check_locked (DroverSedaRegistry *self)
{
  if (self->check_timer == NULL || drover_future_get_state (self->check_timer) == DROVER_FUTURE_STATE_RUNNING)
    return;

  drover_future_cancel (self->check_timer);
  g_clear_pointer (&self->check_timer, drover_future_unref);
  g_clear_object (&self->check_pool);
}

/*
 * Schedules a check on @pool, unless that is NULL, if a sender waits. A timer that is no longer needed is left to
 * expire, which is cheaper than restarting it for each wait, except that it must not delay a shutdown.
 */
void
seda_registry_update_check_locked (DroverSedaRegistry *self, DroverScheduledExecutor *pool)
{
  if (self->contended_queues.length == 0 && self->shutdown != NULL)
    seda_registry_cancel_check_locked (self);
  if (self->contended_queues.length == 0 || self->check_timer != NULL || pool == NULL)
    return;

  self->check_delay = MAX (self->check_delay, MIN_CHECK_DELAY);
  g_set_object (&self->check_pool, pool);

  /* It fails only if the pool has shut down, and then the senders are abandoned. */
  self->check_timer = drover_scheduled_executor_schedule (pool, self->check_delay, check_for_deadlock,
                                                          g_object_ref (self), g_object_unref, NULL);
}
