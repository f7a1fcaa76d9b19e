/*
 * The files that each route has in flight. The file endpoints of a context share one repository: a reload replaces a
 * route's endpoint while an aggregator may still have one of its files, and the new endpoint must not consume that
 * again. Several routes may have a file in flight only if none of them will move or delete it.
 */

#include "in-progress-repository.h"

#define DATA_KEY "in-progress-repository"

struct InProgressRepository
{
  GMutex lock;
  GHashTable *files; /* lock: path → InProgressFile */
};

typedef struct
{
  GPtrArray *route_ids;
  gboolean is_shared;
} InProgressFile;

static void
in_progress_file_free (gpointer data)
{
  g_ptr_array_unref (((InProgressFile *) data)->route_ids);
  g_free (data);
}

static void
in_progress_repository_free (gpointer data)
{
  InProgressRepository *self = data;

  g_hash_table_unref (self->files);
  g_mutex_clear (&self->lock);
  g_free (self);
}

/* The endpoint's shared object owns the result. Creating it needs no lock: endpoints are prepared one at a time. */
InProgressRepository *
in_progress_repository_get (DroverEndpoint *endpoint)
{
  GObject *shared = drover_endpoint_get_shared (endpoint);
  InProgressRepository *self = g_object_get_data (shared, DATA_KEY);

  if (self != NULL)
    return self;

  self = g_new (InProgressRepository, 1);
  g_mutex_init (&self->lock);
  self->files = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, in_progress_file_free);
  g_object_set_data_full (shared, DATA_KEY, self, in_progress_repository_free);
  return self;
}

/* Returns FALSE if the route cannot have @path now. @is_shared means that it leaves the file where it is. */
gboolean
in_progress_repository_add (InProgressRepository *self, const char *route_id, const char *path, gboolean is_shared)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  InProgressFile *file = g_hash_table_lookup (self->files, path);

  if (file == NULL)
    {
      file = g_new (InProgressFile, 1);
      *file = (InProgressFile){ g_ptr_array_new_full (1, g_free), is_shared };
      g_hash_table_insert (self->files, g_strdup (path), file);
    }
  else if (!is_shared || !file->is_shared
           || g_ptr_array_find_with_equal_func (file->route_ids, route_id, g_str_equal, NULL))
    return FALSE;

  g_ptr_array_add (file->route_ids, g_strdup (route_id));
  return TRUE;
}

void
in_progress_repository_remove (InProgressRepository *self, const char *route_id, const char *path)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  InProgressFile *file = g_hash_table_lookup (self->files, path);
  guint index;

  if (g_ptr_array_find_with_equal_func (file->route_ids, route_id, g_str_equal, &index))
    g_ptr_array_remove_index_fast (file->route_ids, index);
  if (file->route_ids->len == 0)
    g_hash_table_remove (self->files, path);
}
