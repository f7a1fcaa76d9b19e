/* Annotates the containers that pass pointers between threads: GAsyncQueue, GThreadPool and GData. */

#include "shim.h"

/* clang-format off */
ACQUIRES (g_async_queue_lock, (GAsyncQueue *queue), (queue), queue)
RELEASES (void, g_async_queue_unlock, (GAsyncQueue *queue), (queue), queue)
RELEASES (void, g_async_queue_push, (GAsyncQueue *queue, gpointer data), (queue, data), queue)
RELEASES (void, g_async_queue_push_front, (GAsyncQueue *queue, gpointer item), (queue, item), queue)
ACQUIRES_IF (gpointer, g_async_queue_pop, (GAsyncQueue *queue), (queue), queue)
ACQUIRES_IF (gpointer, g_async_queue_try_pop, (GAsyncQueue *queue), (queue), queue)
ACQUIRES_IF (gpointer, g_async_queue_timeout_pop, (GAsyncQueue *queue, guint64 timeout), (queue, timeout), queue)
RELEASES_AND_ACQUIRES (gpointer, g_async_queue_pop_unlocked, (GAsyncQueue *queue), (queue), queue)
RELEASES_AND_ACQUIRES (gpointer, g_async_queue_timeout_pop_unlocked, (GAsyncQueue *queue, guint64 timeout), (queue, timeout), queue)

ACQUIRES_IF (gpointer, g_datalist_id_get_data, (GData **datalist, GQuark key_id), (datalist, key_id), datalist)
ACQUIRES_IF (gpointer, g_datalist_get_data, (GData **datalist, const gchar *key), (datalist, key), datalist)
ACQUIRES_IF (gpointer, g_datalist_id_remove_no_notify, (GData **datalist, GQuark key_id), (datalist, key_id), datalist)

RELEASES (gboolean, g_thread_pool_push, (GThreadPool *pool, gpointer data, GError **error), (pool, data, error), pool->user_data)
/* clang-format on */

void
g_datalist_id_set_data_full (GData **datalist, GQuark key_id, gpointer data, GDestroyNotify destroy_func)
{
  release (datalist);
  acquire (datalist);
  REAL (g_datalist_id_set_data_full) (datalist, key_id, data, destroy_func);
}

/* A push releases the address of this structure, and a finished item releases the address of its `user_data`. */
typedef struct
{
  GFunc func;
  gpointer user_data;
} PoolCall;

static void
run_pool_item (gpointer item, gpointer data)
{
  PoolCall *call = data;

  acquire (call);
  call->func (item, call->user_data);
  release (&call->user_data);
}

GThreadPool *
g_thread_pool_new_full (GFunc func, gpointer user_data, GDestroyNotify item_free_func, gint max_threads,
                        gboolean exclusive, GError **error)
{
  PoolCall *call = g_new (PoolCall, 1);

  *call = (PoolCall){ func, user_data };
  return REAL (g_thread_pool_new_full) (run_pool_item, call, item_free_func, max_threads, exclusive, error);
}

GThreadPool *
g_thread_pool_new (GFunc func, gpointer user_data, gint max_threads, gboolean exclusive, GError **error)
{
  return g_thread_pool_new_full (func, user_data, NULL, max_threads, exclusive, error);
}

void
g_thread_pool_free (GThreadPool *pool, gboolean immediate, gboolean wait_)
{
  PoolCall *call = pool->user_data;

  REAL (g_thread_pool_free) (pool, immediate, wait_);

  /* Without @wait_, items may still be running, so `call` is leaked on purpose. */
  if (wait_)
    {
      acquire (&call->user_data);
      g_free (call);
    }
}
