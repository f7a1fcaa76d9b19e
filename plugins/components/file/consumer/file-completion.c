/* Moves or deletes a file once its message is complete (move, moveFailed, delete), and deletes its done file. */

#include "file-completion.h"

#include "../file-expression.h"
#include "../marker-files.h"
#include "file-archive.h"

/* Immutable, so several threads can use it at once. */
struct FileCompletion
{
  DroverEndpoint *endpoint;
  const FileOptions *options;
  DroverExpression *move;
  DroverExpression *move_failed; /* NULL without moveFailed */
};

/* @endpoint and @options must outlive the result. */
FileCompletion *
file_completion_new (DroverEndpoint *endpoint, const FileOptions *options, GError **error)
{
  const char *move_source = options->completion.move_source;
  FileCompletion *self = g_new (FileCompletion, 1);

  file_archive_begin_run ();
  *self = (FileCompletion){ endpoint, options };
  if (!file_expression_compile_move (move_source != NULL ? move_source : ".camel", &self->move, error)
      || !file_expression_compile_move (options->completion.move_failed_source, &self->move_failed, error))
    g_clear_pointer (&self, file_completion_free);
  return self;
}

void
file_completion_free (FileCompletion *self)
{
  g_clear_pointer (&self->move, drover_expression_unref);
  g_clear_pointer (&self->move_failed, drover_expression_unref);
  g_free (self);
}

/* Whether move or moveFailed may use what the route has set. */
gboolean
file_completion_reads_message (FileCompletion *self)
{
  return file_expression_has_functions (self->options->completion.move_source)
         || file_expression_has_functions (self->options->completion.move_failed_source);
}

static guint
count_parent_segments (const char *path)
{
  g_auto (GStrv) segments = g_strsplit (path, "/", -1);
  guint count = 0;

  for (char **segment = segments; *segment != NULL; segment++)
    count += g_str_equal (*segment, "..");
  return count;
}

/* Whether the route's values have taken @target out of the directory that the expression gives without them, as
 * @plain_target: by adding "..", or by supplying the start of an absolute path. */
static gboolean
has_escaped (FileCompletion *self, const char *target, const char *plain_target)
{
  gsize common_length = 0;

  while (target[common_length] != '\0' && target[common_length] == plain_target[common_length])
    common_length++;

  return count_parent_segments (target) > count_parent_segments (plain_target)
         || (memchr (target + 1, '/', MAX (common_length, 1) - 1) == NULL && !g_str_equal (target, plain_target)
             && !file_path_has_prefix (target, self->options->absolute_directory));
}

/* Evaluates @move with the headers, properties and variables of @routed, but the file's original headers and body. */
static char *
evaluate_target (FileCompletion *self, DroverExpression *move, DroverExchange *original, DroverExchange *routed,
                 const char *path, GError **error)
{
  if (routed == NULL)
    return file_expression_evaluate_move (move, self->options, original, path, error);

  g_auto (GStrv) names = drover_exchange_list_headers (original);

  for (char **name = names; *name != NULL; name++)
    drover_exchange_set_header (routed, *name, drover_value_ref (drover_exchange_get_header (original, *name)));
  drover_exchange_set_body (routed, drover_value_ref (drover_exchange_get_body (original)));

  g_autofree char *target = file_expression_evaluate_move (move, self->options, routed, path, error);
  g_autofree char *plain_target = file_expression_evaluate_move (move, self->options, original, path, NULL);

  if (target == NULL || !has_escaped (self, target, plain_target != NULL ? plain_target : ""))
    return g_steal_pointer (&target);

  drover_log (DROVER_LOG_LEVEL_WARN, drover_endpoint_get_route_id (self->endpoint),
              "%s is moved without the values that its route set, because they lead out of the target directory: %s",
              path, target);
  return file_expression_evaluate_move (move, self->options, original, path, error);
}

/*
 * Returns TRUE if the file was moved or deleted, or no longer existed. @exchange has the file's original headers.
 * @routed is a copy of the message at the end of its route, which this modifies; or NULL.
 * @is_delivered may be FALSE only if moveFailed is set.
 */
gboolean
file_completion_move_or_delete (FileCompletion *self, const FileRecord *record, DroverExchange *exchange,
                                DroverExchange *routed, gboolean is_delivered)
{
  const char *route_id = drover_endpoint_get_route_id (self->endpoint);
  g_autofree char *path = file_record_build_current_path (record, self->options);
  g_autoptr (GError) error = NULL;
  struct stat status;
  gboolean exists = stat (path, &status) == 0;

  if (!exists && errno == ENOENT)
    return TRUE;

  /* The file's current content has not been delivered. */
  if (exists && !file_signature_equal (file_signature_from_stat (&status), record->signature))
    {
      drover_log (DROVER_LOG_LEVEL_INFO, route_id, "%s changed while it was in flight, so it will be consumed again",
                  record->name);
      return FALSE;
    }

  gboolean should_delete = is_delivered && self->options->completion.delete;
  DroverExpression *move = is_delivered ? self->move : self->move_failed;
  g_autofree char *target = should_delete ? NULL : evaluate_target (self, move, exchange, routed, path, &error);

  if (should_delete ? unlink (path) == 0 || file_set_error_from_errno (&error, "delete", path)
                    : target != NULL && file_archive (path, target, &error))
    return TRUE;

  drover_log (DROVER_LOG_LEVEL_ERROR, route_id, "%s was not moved or deleted, and will be consumed again: %s",
              record->name, error->message);
  return FALSE;
}

/*
 * Deletes the done file for the data file that was at @path. A constant doneFileName covers a whole directory, so that
 * done file is deleted only when no file of @records is left there.
 */
void
file_completion_delete_done_file (FileCompletion *self, const FileRecord *record, const char *path,
                                  FileRecordTable *records)
{
  const char *pattern = self->options->done_file_name;
  g_autofree char *done_file_path = done_file_build_path (pattern, path);

  if (done_file_is_shared (pattern))
    {
      g_autofree char *directory = g_path_get_dirname (path);
      g_autoptr (GDir) entries = g_dir_open (directory, 0, NULL);
      gsize prefix_length = strrchr (record->name, '/') != NULL ? strrchr (record->name, '/') + 1 - record->name : 0;
      const char *name;

      if (entries == NULL)
        return;

      while ((name = g_dir_read_name (entries)) != NULL)
        {
          g_autofree char *relative_path = g_strdup_printf ("%.*s%s", (int) prefix_length, record->name, name);

          if (file_record_table_contains (records, relative_path))
            return;
        }
    }

  if (done_file_path != NULL)
    unlink (done_file_path);
}
