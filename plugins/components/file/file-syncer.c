/*
 * Syncs written files to disk in the background (forceWrites), and delays the acknowledgement of each message's source
 * until its file is synced. The file endpoints of a context share one syncer.
 *
 * At most one task runs, and it syncs all the files that have accumulated as one batch. For a small batch it calls
 * fsync () on each file and directory. For a larger one, or after a directory was created, one syncfs () for each file
 * system is far cheaper, and needs only one open descriptor for each.
 */

#include "file-syncer.h"

#include "file-operations.h"

#include <linux/magic.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

constexpr guint MAX_FSYNC_BATCH_SIZE = 16;

typedef struct
{
  int fd;
  dev_t device;
  char *directory;
} WrittenFile;

typedef struct
{
  GArray *files;            /* of WrittenFile */
  GPtrArray *confirmations; /* of DroverConfirmation: the messages that a failed sync fails */
  GPtrArray *units_of_work; /* of DroverUnitOfWork: the other messages, whose outcome is known before the sync */
  gboolean uses_syncfs;
} SyncBatch;

struct _DroverFileSyncer
{
  GObject parent_instance;
  GMutex lock;
  SyncBatch *pending_batch; /* lock: NULL if no file is waiting for the task */
  gboolean has_task;        /* lock */
};

G_DEFINE_FINAL_TYPE (DroverFileSyncer, drover_file_syncer, G_TYPE_OBJECT)

/* Before Linux 5.8, syncfs () reports no write error. */
static gboolean
has_reliable_syncfs (void)
{
  static gsize state; /* 1 + the result */
  struct utsname system;

  if (g_once_init_enter (&state))
    g_once_init_leave (&state, 1 + (uname (&system) == 0 && strverscmp (system.release, "5.8") >= 0));
  return state == 2;
}

/* Whether syncfs () writes the file @fd, and reports its errors. On FUSE, for example, it does nothing. */
gboolean
file_syncer_supports (int fd)
{
  static const guint32 local_types[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                         F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC };
  struct statfs status;

  if (!has_reliable_syncfs () || fstatfs (fd, &status) != 0)
    return FALSE;

  for (gsize i = 0; i < G_N_ELEMENTS (local_types); i++)
    if ((guint32) status.f_type == local_types[i])
      return TRUE;

  return FALSE;
}

static void
written_file_clear (gpointer data)
{
  if (((WrittenFile *) data)->fd >= 0)
    close (((WrittenFile *) data)->fd);
  g_free (((WrittenFile *) data)->directory);
}

/* Returns the index of the first file that is on @device, or the number of files if there is none. */
static guint
find_file_on_device (SyncBatch *batch, dev_t device)
{
  guint index = 0;

  while (index < batch->files->len && g_array_index (batch->files, WrittenFile, index).device != device)
    index++;
  return index;
}

static gpointer
sync_batch (gpointer data, GError **error)
{
  SyncBatch *batch = data;
  WrittenFile *files = (WrittenFile *) (gpointer) batch->files->data;
  guint count = batch->files->len;

  for (guint i = 0; i < count; i++)
    {
      gboolean is_last_in_directory = i + 1 == count || !g_str_equal (files[i].directory, files[i + 1].directory);

      /* fsync () cannot be used on a directory that is writable but not readable: fall back to syncfs (). */
      if (batch->uses_syncfs ? find_file_on_device (batch, files[i].device) != i || syncfs (files[i].fd) == 0
                             : fsync (files[i].fd) == 0
                                   && (!is_last_in_directory || file_sync_path (files[i].directory)
                                       || (errno == EACCES && syncfs (files[i].fd) == 0)))
        continue;

      file_set_error_from_errno (error, "sync a file in", files[i].directory);
      break;
    }

  for (guint i = 0; i < count; i++)
    if (!file_close (g_steal_fd (&files[i].fd)) && *error == NULL)
      file_set_error_from_errno (error, "close a file in", files[i].directory);

  return NULL;
}

static SyncBatch *
steal_pending_batch (DroverFileSyncer *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->has_task = self->pending_batch != NULL;
  return g_steal_pointer (&self->pending_batch);
}

/* The sync task. It is also its own `not_run` callback: the files are written, so they can be acknowledged. */
static void
sync_pending_batches (gpointer data)
{
  g_autoptr (DroverFileSyncer) self = data;
  SyncBatch *batch;

  while ((batch = steal_pending_batch (self)) != NULL)
    {
      g_autoptr (GError) error = NULL;

      drover_run_blocking (sync_batch, batch, &error);
      if (error != NULL && batch->units_of_work->len > 0)
        drover_log (DROVER_LOG_LEVEL_ERROR, "file", "%u messages are not acknowledged: %s", batch->units_of_work->len,
                    error->message);

      g_array_unref (batch->files);
      for (guint i = 0; i < batch->units_of_work->len; i++)
        drover_unit_of_work_release (batch->units_of_work->pdata[i], error);
      for (guint i = 0; i < batch->confirmations->len; i++)
        drover_confirmation_complete (batch->confirmations->pdata[i], error);
      g_ptr_array_unref (batch->units_of_work);
      g_ptr_array_unref (batch->confirmations);
      g_free (batch);
    }
}

/* Takes ownership of @fd. Delays the acknowledgement of @exchange until @fd and its entry in @directory are synced.
 * Returns FALSE, and sets errno, if closing @fd fails. */
gboolean
file_syncer_add (DroverFileSyncer *self, DroverExecutor *pool, int fd, const char *directory, gboolean directory_is_new,
                 DroverExchange *exchange)
{
  struct stat status;

  if (fstat (fd, &status) != 0)
    {
      int saved_errno = errno;

      close (fd);
      errno = saved_errno;
      return FALSE;
    }

  DroverConfirmation *confirmation =
      drover_exchange_allows_async_confirmation (exchange) ? drover_exchange_defer_confirmation (exchange) : NULL;

  g_mutex_lock (&self->lock);

  if (self->pending_batch == NULL)
    {
      self->pending_batch = g_new (SyncBatch, 1);
      *self->pending_batch =
          (SyncBatch){ g_array_new (FALSE, FALSE, sizeof (WrittenFile)), g_ptr_array_new (), g_ptr_array_new () };
      g_array_set_clear_func (self->pending_batch->files, written_file_clear);
    }

  SyncBatch *batch = self->pending_batch;
  gboolean needs_task = !self->has_task;

  if (confirmation != NULL)
    g_ptr_array_add (batch->confirmations, confirmation);
  else
    g_ptr_array_add (batch->units_of_work, drover_exchange_ref_unit_of_work (exchange));
  batch->uses_syncfs |=
      directory_is_new || batch->confirmations->len + batch->units_of_work->len > MAX_FSYNC_BATCH_SIZE;
  if (!batch->uses_syncfs || find_file_on_device (batch, status.st_dev) == batch->files->len)
    {
      WrittenFile written_file = { g_steal_fd (&fd), status.st_dev, g_strdup (directory) };

      g_array_append_val (batch->files, written_file);
    }
  self->has_task = TRUE;
  g_mutex_unlock (&self->lock);

  if (needs_task
      && !drover_executor_enqueue (pool, sync_pending_batches, g_object_ref (self), sync_pending_batches, NULL))
    sync_pending_batches (self);
  return fd < 0 || file_close (fd);
}

static void
drover_file_syncer_class_init (DroverFileSyncerClass *klass)
{
}

static void
drover_file_syncer_init (DroverFileSyncer *self)
{
  g_mutex_init (&self->lock);
}
