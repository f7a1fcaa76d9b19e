/* The transfers in progress, on libcurl's multi interface. It is not thread-safe: client.c serializes the calls.
 *
 * A transfer is in exactly one list until it ends. Transfers beyond an origin's connection limit wait in the origin's
 * queue and not in libcurl's, where each would need an easy handle. */

#include "client-private.h"

/* A scheme, host and port. It is in `origins` while it has transfers. */
struct _Origin
{
  char *name;
  guint n_running;
  GQueue waiting;
};

Transfer *
transfer_pop (GQueue *queue)
{
  GList *link = g_queue_pop_head_link (queue);

  return link != NULL ? link->data : NULL;
}

static void
fail_at_shutdown (Transfer *transfer)
{
  transfer_fail (transfer, "java.util.concurrent.RejectedExecutionException", "the context has stopped");
}

static void
origin_free (gpointer data)
{
  Origin *origin = data;

  for (Transfer *transfer; (transfer = transfer_pop (&origin->waiting)) != NULL;)
    fail_at_shutdown (transfer);
  g_free (origin->name);
  g_free (origin);
}

static void
handle_free (gpointer handle)
{
  curl_easy_cleanup (((Handle *) handle)->easy);
  g_free (handle);
}

/* CURLMOPT_SOCKETFUNCTION. The data that libcurl keeps for each socket is the GIOCondition that is being watched. */
static int
watch_socket (CURL *easy, curl_socket_t socket, int action, gpointer data, gpointer old_events)
{
  TransferManager *self = data;
  GIOCondition events = (action & CURL_POLL_IN ? G_IO_IN : 0) | (action & CURL_POLL_OUT ? G_IO_OUT : 0);

  static_assert ((CURL_POLL_REMOVE & CURL_POLL_INOUT) == 0);
  io_handler_watch_descriptor (self->handler, socket, GPOINTER_TO_UINT (old_events), events);
  if (action != CURL_POLL_REMOVE)
    curl_multi_assign (self->multi, socket, GUINT_TO_POINTER (events));
  return 0;
}

static int
set_timer (CURLM *multi, long milliseconds, gpointer self)
{
  ((TransferManager *) self)->curl_deadline =
      milliseconds < 0 ? G_MAXINT64 : g_get_monotonic_time () + milliseconds * G_TIME_SPAN_MILLISECOND;
  return 0;
}

static void
start_transfer (TransferManager *self, Transfer *transfer)
{
  if (transfer->endpoint->max_total_connections > self->max_connections)
    {
      self->max_connections = transfer->endpoint->max_total_connections;
      curl_multi_setopt (self->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long) self->max_connections);
      curl_multi_setopt (self->multi, CURLMOPT_MAXCONNECTS, (long) self->max_connections);
    }

  if (self->idle_handles->len == 0)
    g_ptr_array_add (self->idle_handles, g_memdup2 (&(Handle){ curl_easy_init () }, sizeof (Handle)));
  transfer->handle = g_ptr_array_steal_index_fast (self->idle_handles, self->idle_handles->len - 1);
  transfer->origin->n_running++;
  g_queue_push_tail_link (&self->running, &transfer->link);
  transfer_configure (transfer);
  curl_multi_add_handle (self->multi, transfer->handle->easy);
}

/* Removes @transfer from libcurl. Its handle stays readable until the next start_transfer (). */
static void
remove_transfer (TransferManager *self, Transfer *transfer)
{
  curl_multi_remove_handle (self->multi, transfer->handle->easy);
  g_ptr_array_add (self->idle_handles, transfer->handle);
  g_queue_unlink (&self->running, &transfer->link);
  transfer->origin->n_running--;
}

/* Takes @transfer. */
void
transfer_manager_add (TransferManager *self, Transfer *transfer, gint64 now)
{
  const char *authority = strstr (transfer->url, "://") + strlen ("://");
  g_autofree char *name = g_strndup (transfer->url, authority + strcspn (authority, "/?") - transfer->url);
  gint64 timeout = transfer->endpoint->queue_timeout;

  if ((transfer->origin = g_hash_table_lookup (self->origins, name)) == NULL)
    {
      transfer->origin = g_memdup2 (&(Origin){ g_steal_pointer (&name) }, sizeof (Origin));
      g_hash_table_insert (self->origins, transfer->origin->name, transfer->origin);
    }

  transfer->queue_deadline = timeout > 0 && timeout < G_MAXINT64 - now ? now + timeout : G_MAXINT64;
  g_queue_push_tail_link (&transfer->origin->waiting, &transfer->link);
}

static void
fail_queue_timeout (Transfer *transfer)
{
  g_autofree char *cause = g_strdup_printf ("timed out after %" G_GINT64_FORMAT
                                            " ms waiting for a free connection (connectionRequestTimeout)",
                                            transfer->endpoint->queue_timeout / G_TIME_SPAN_MILLISECOND);

  transfer_fail (transfer, "org.apache.hc.core5.http.ConnectionRequestTimeoutException", cause);
}

/* Starts the waiting transfers that are within their origin's limit, and fails those that have timed out. Returns the
 * next `queue_deadline`. */
static gint64
advance_queues (TransferManager *self, gint64 now)
{
  gint64 deadline = G_MAXINT64;
  GHashTableIter iterator;
  Origin *origin;
  Transfer *first;

  g_hash_table_iter_init (&iterator, self->origins);
  while (g_hash_table_iter_next (&iterator, NULL, (gpointer *) &origin))
    {
      while ((first = g_queue_peek_head (&origin->waiting)) != NULL
             && (origin->n_running < first->endpoint->max_connections_per_origin || first->queue_deadline <= now))
        if (drover_suspension_has_ended (transfer_pop (&origin->waiting)->suspension))
          transfer_free (first);
        else if (first->queue_deadline <= now)
          fail_queue_timeout (first);
        else
          start_transfer (self, first);

      if (first != NULL)
        deadline = MIN (deadline, first->queue_deadline);
      else if (origin->n_running == 0)
        g_hash_table_iter_remove (&iterator);
    }

  return deadline;
}

/* Completes the transfers that libcurl has finished, and returns whether there were any. */
static gboolean
complete_finished (TransferManager *self)
{
  gboolean has_completed = FALSE;

  for (CURLMsg *message; (message = curl_multi_info_read (self->multi, &(int){ 0 })) != NULL; has_completed = TRUE)
    {
      CURLcode result = message->data.result;
      char *transfer = NULL;

      curl_easy_getinfo (message->easy_handle, CURLINFO_PRIVATE, &transfer);
      remove_transfer (self, (gpointer) transfer);
      transfer_complete ((gpointer) transfer, result);
    }

  return has_completed;
}

/* Does the work that needs no ready socket, and returns the time by which it must be called again. */
gint64
transfer_manager_advance (TransferManager *self, gint64 now)
{
  gint64 deadline = advance_queues (self, now);

  if (self->curl_deadline <= g_get_monotonic_time ())
    {
      self->curl_deadline = G_MAXINT64;
      curl_multi_socket_action (self->multi, CURL_SOCKET_TIMEOUT, 0, &(int){ 0 });
    }

  return complete_finished (self) ? 0 : MIN (deadline, self->curl_deadline);
}

void
transfer_manager_handle_events (TransferManager *self, const IoEvent *events, guint n_events)
{
  /* An error or a hang-up is passed as readable, so that libcurl's read reports it. */
  for (guint i = 0; i < n_events; i++)
    curl_multi_socket_action (self->multi, events[i].fd,
                              (events[i].ready & ~G_IO_OUT ? CURL_CSELECT_IN : 0)
                                  | (events[i].ready & G_IO_OUT ? CURL_CSELECT_OUT : 0),
                              &(int){ 0 });
  complete_finished (self);
}

/* Call transfer_manager_clear () even if this fails. @handler must be attached from the first transfer until then. */
gboolean
transfer_manager_init (TransferManager *self, IoHandler *handler)
{
  *self = (TransferManager){ .handler = handler,
                             .multi = curl_multi_init (),
                             .curl_deadline = G_MAXINT64,
                             .origins = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, origin_free),
                             .idle_handles = g_ptr_array_new_with_free_func (handle_free) };
  curl_multi_setopt (self->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
  curl_multi_setopt (self->multi, CURLMOPT_SOCKETDATA, self);
  curl_multi_setopt (self->multi, CURLMOPT_TIMERFUNCTION, set_timer);
  curl_multi_setopt (self->multi, CURLMOPT_TIMERDATA, self);
  return self->multi != NULL;
}

/* Fails the remaining transfers, and closes the connections. */
void
transfer_manager_clear (TransferManager *self)
{
  for (Transfer *transfer; (transfer = g_queue_peek_head (&self->running)) != NULL;)
    {
      remove_transfer (self, transfer);
      fail_at_shutdown (transfer);
    }

  g_hash_table_unref (self->origins);
  g_ptr_array_unref (self->idle_handles);
  curl_multi_cleanup (self->multi);
}
