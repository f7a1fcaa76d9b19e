/* Detects changes to the files of a configuration.
 *
 * Editors write in place, rename over the file, or delete and create it; Kubernetes replaces a symbolic link to a
 * directory. So events are not interpreted. Any event in a directory on the path to a file schedules a check of all
 * file signatures. A change is reported once they differ from the configuration's and are the same in two checks. */

#include "file-watcher-private.h"

#include "lifecycle/controller-private.h"
#include "lifecycle/lifecycle-private.h"

#include <stdlib.h>

constexpr gint64 CHECK_DELAY = 100 * G_TIME_SPAN_MILLISECOND;
constexpr guint MAX_SYMBOLIC_LINKS = 40;

/* How long a writer that keeps a file open may pause. GIO sends CHANGES_DONE_HINT after the same time. */
constexpr gint64 WRITE_TIMEOUT = 2 * G_TIME_SPAN_SECOND;

struct _DroverFileWatcher
{
  DroverConfiguration *configuration;
  DroverFilesChangedFunc on_changed;
  gpointer user_data;
  GSource *check_timer;
  GHashTable *monitors;        /* the real path of a directory → GFileMonitor */
  GHashTable *write_deadlines; /* the real path of a file → the time until which it counts as being written */
  GHashTable *last_signatures; /* from the last check */
  gboolean is_paused;          /* `on_changed` was called, and drover_file_watcher_resume () has not been */
};

static void
schedule_check (DroverFileWatcher *self)
{
  /* Do not postpone a scheduled check: a busy log file in the same directory would postpone it indefinitely. */
  if (g_source_get_ready_time (self->check_timer) < 0)
    g_source_set_ready_time (self->check_timer, g_get_monotonic_time () + CHECK_DELAY);
}

static void
on_directory_event (GFileMonitor *monitor, GFile *file, GFile *other, GFileMonitorEvent event, gpointer data)
{
  DroverFileWatcher *self = data;
  gint64 *deadline = g_hash_table_lookup (self->write_deadlines, g_file_peek_path (file));

  if (deadline != NULL && event != G_FILE_MONITOR_EVENT_ATTRIBUTE_CHANGED)
    *deadline = event == G_FILE_MONITOR_EVENT_CHANGED ? g_get_monotonic_time () + WRITE_TIMEOUT : 0;
  schedule_check (self);
}

static void
free_monitor (gpointer monitor)
{
  g_signal_handlers_disconnect_matched (monitor, G_SIGNAL_MATCH_FUNC, 0, 0, NULL, on_directory_event, NULL);
  g_file_monitor_cancel (monitor);
  g_object_unref (monitor);
}

static char *
dup_real_path (const char *path)
{
  char *real_path = realpath (path, NULL);

  return real_path != NULL ? real_path : g_canonicalize_filename (path, NULL);
}

static void
add_parent_directory (GHashTable *directories, const char *path)
{
  g_autofree char *parent = g_path_get_dirname (path);

  g_hash_table_add (directories, dup_real_path (parent));
}

/* Adds the parent directory of @path, and that of each symbolic link that is followed to resolve @path. */
static void
add_path_directories (GHashTable *directories, const char *path, guint *link_count)
{
  g_autofree char *prefix = g_strdup (path);

  add_parent_directory (directories, path);
  for (char *end = prefix + strlen (prefix); end != NULL && end > prefix; end = strrchr (prefix, '/'))
    {
      *end = '\0';

      g_autofree char *target = *link_count < MAX_SYMBOLIC_LINKS ? g_file_read_link (prefix, NULL) : NULL;
      g_autofree char *parent = g_path_get_dirname (prefix);

      if (target == NULL)
        continue;

      g_autofree char *target_path = *target == '/' ? g_strdup (target) : g_build_filename (parent, target, NULL);

      ++*link_count;
      add_parent_directory (directories, prefix);
      add_path_directories (directories, target_path, link_count);
    }
}

static gboolean
is_absent_from (gpointer key, gpointer value, gpointer table)
{
  return !g_hash_table_contains (table, key);
}

static void
add_monitor (DroverFileWatcher *self, const char *directory)
{
  g_autoptr (GFile) file = g_vfs_get_file_for_path (g_vfs_get_local (), directory);
  g_autoptr (GError) error = NULL;
  GFileMonitor *monitor = g_file_monitor_directory (file, G_FILE_MONITOR_NONE, NULL, &error);

  if (monitor == NULL)
    {
      drover_log_internal (DROVER_LOG_LEVEL_WARN, "Cannot watch the directory %s: %s", directory, error->message);
      return;
    }

  g_file_monitor_set_rate_limit (monitor, CHECK_DELAY / G_TIME_SPAN_MILLISECOND);
  g_signal_connect (monitor, "changed", G_CALLBACK (on_directory_event), self);
  g_hash_table_insert (self->monitors, g_strdup (directory), monitor);

  /* A change before the monitor existed has no event. */
  schedule_check (self);
}

/* Makes `monitors` and `write_deadlines` match the source sets and the files in @signatures. */
static void
update_monitors (DroverFileWatcher *self, GHashTable *signatures)
{
  g_autoptr (GHashTable) directories = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GHashTable) files = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  GHashTableIter iterator;
  gpointer path;

  for (guint i = 0; i < self->configuration->source_sets->len; i++)
    for (char **source_path = ((DroverSourceSet *) self->configuration->source_sets->pdata[i])->paths;
         *source_path != NULL; source_path++)
      {
        add_path_directories (directories, *source_path, &(guint){ 0 });
        if (g_file_test (*source_path, G_FILE_TEST_IS_DIR))
          g_hash_table_add (directories, dup_real_path (*source_path));
      }

  for (g_hash_table_iter_init (&iterator, signatures); g_hash_table_iter_next (&iterator, &path, NULL);)
    {
      add_path_directories (directories, path, &(guint){ 0 });
      g_hash_table_add (files, dup_real_path (path));
    }

  g_hash_table_foreach_remove (self->write_deadlines, is_absent_from, files);
  for (g_hash_table_iter_init (&iterator, files); g_hash_table_iter_next (&iterator, &path, NULL);)
    if (!g_hash_table_contains (self->write_deadlines, path))
      g_hash_table_insert (self->write_deadlines, g_strdup (path), g_new0 (gint64, 1));

  g_hash_table_foreach_remove (self->monitors, is_absent_from, directories);
  for (g_hash_table_iter_init (&iterator, directories); g_hash_table_iter_next (&iterator, &path, NULL);)
    if (!g_hash_table_contains (self->monitors, path))
      add_monitor (self, path);
}

/* Returns the current signatures of the files that were read last, and of those that a reload would read now. */
static GHashTable *
compute_signatures (DroverConfiguration *configuration)
{
  GHashTable *signatures = drover_file_signatures_new ();
  g_autoptr (GList) loaded_paths = g_hash_table_get_keys (configuration->file_signatures);

  for (GList *link = loaded_paths; link != NULL; link = link->next)
    g_hash_table_insert (signatures, g_strdup (link->data), drover_compute_file_signature (link->data));

  for (guint i = 0; i < configuration->source_sets->len; i++)
    {
      g_auto (GStrv) paths = drover_source_set_list_files (configuration->source_sets->pdata[i], NULL);

      for (char **path = paths; *path != NULL; path++)
        if (!g_hash_table_contains (signatures, *path))
          g_hash_table_insert (signatures, g_strdup (*path), drover_compute_file_signature (*path));
    }

  return signatures;
}

static gboolean
has_other_signature (gpointer path, gpointer signature, gpointer other_signatures)
{
  return g_strcmp0 (signature, g_hash_table_lookup (other_signatures, path)) != 0;
}

static gboolean
is_being_written (gpointer path, gpointer deadline, gpointer unused)
{
  return *(gint64 *) deadline > g_get_monotonic_time ();
}

static gboolean
on_check_timer (gpointer data)
{
  DroverFileWatcher *self = data;
  g_autoptr (GHashTable) previous_signatures = self->last_signatures;

  self->last_signatures = compute_signatures (self->configuration);
  update_monitors (self, self->last_signatures);
  if (self->is_paused
      || g_hash_table_find (self->last_signatures, has_other_signature, self->configuration->file_signatures) == NULL)
    return G_SOURCE_CONTINUE;

  if (g_hash_table_find (self->last_signatures, has_other_signature, previous_signatures) != NULL
      || g_hash_table_find (self->write_deadlines, is_being_written, NULL) != NULL)
    schedule_check (self);
  else
    {
      self->is_paused = TRUE;
      self->on_changed (self->user_data);
    }

  return G_SOURCE_CONTINUE;
}

/* Borrows @configuration. The first check creates the monitors, because that must happen in @main_context. */
DroverFileWatcher *
drover_file_watcher_new (DroverConfiguration *configuration, GMainContext *main_context,
                         DroverFilesChangedFunc on_changed, gpointer user_data)
{
  DroverFileWatcher *self = g_new (DroverFileWatcher, 1);

  *self = (DroverFileWatcher){ configuration, on_changed, user_data };
  self->monitors = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_monitor);
  self->write_deadlines = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  self->last_signatures = drover_file_signatures_new ();
  self->check_timer = drover_ready_source_new (main_context, on_check_timer, self, NULL);
  g_source_set_ready_time (self->check_timer, 0);
  return self;
}

/* Call it when the reload that followed a reported change has finished. */
void
drover_file_watcher_resume (DroverFileWatcher *self)
{
  self->is_paused = FALSE;
  schedule_check (self);
}

void
drover_file_watcher_free (DroverFileWatcher *self)
{
  drover_ready_source_free (self->check_timer);
  g_hash_table_unref (self->monitors);
  g_hash_table_unref (self->write_deadlines);
  g_hash_table_unref (self->last_signatures);
  g_free (self);
}
