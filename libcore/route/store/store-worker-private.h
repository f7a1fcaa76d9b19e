/* The thread that reads and writes an engine's store, so that no other thread waits for the disk. */

#pragma once

#include "route/engine/engine-private.h"

#include <drover/route/drover-suspension.h>
#include <drover/store/drover-store.h>

typedef struct _DroverStoreWrite DroverStoreWrite;

/* A message to add. It is the first member of its creator's own structure. */
struct _DroverStoreWrite
{
  DroverStoredMessage *message;
  gint64 replaced_id; /* a restored message to remove in the same transaction, or 0 */
  gsize size;         /* approximate, in bytes */
  /* Called on the worker's thread with no lock held, after the commit or with the error. It frees @self. */
  void (*finish) (DroverStoreWrite *self, const GError *error);
};

typedef void (*DroverStoreReadFunc) (gpointer data, DroverStore *store);

DroverStoreWorker *drover_store_worker_new (DroverEngine *engine);
void drover_store_worker_free (DroverStoreWorker *self);

/* These never block, and any thread may call them with any lock held. The engine must have a store. */
void drover_store_worker_write (DroverStoreWorker *self, DroverStoreWrite *write);
void drover_store_worker_remove (DroverStoreWorker *self, gint64 id);
void drover_store_worker_release (DroverStoreWorker *self, const gint64 *ids, guint id_count);
void drover_store_worker_read (DroverStoreWorker *self, DroverStoreReadFunc func, gpointer data);

gboolean drover_store_worker_throttle (DroverStoreWorker *self, DroverExchange *exchange);
void drover_store_worker_delay_shutdown (DroverStoreWorker *self, DroverShutdown *shutdown);
