/* Validates and normalizes the options of a file endpoint. */

#include "file-options.h"

#include "../../common/polling.h"
#include "file-expression.h"
#include "marker-files.h"

#define FAIL_INVALID(error, ...) (g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, __VA_ARGS__), FALSE)

static gboolean
validate_directory (const FileOptions *self, GError **error)
{
  return !file_expression_has_functions (self->directory)
         || FAIL_INVALID (error, "directoryName \"%s\" cannot contain ${…}; put the expression in fileName",
                          self->directory);
}

static gboolean
validate_completion (const FileOptions *self, GError **error)
{
  const char *move = self->completion.move_source;

  return self->completion.noop + self->completion.delete + (move != NULL) <= 1
         || FAIL_INVALID (error, "only one of noop, delete and move may be set (noop=%s, delete=%s, move=%s)",
                          self->completion.noop ? "true" : "false", self->completion.delete ? "true" : "false",
                          move != NULL ? move : "");
}

/* Also strips a trailing /${file:name} from preMove, which is redundant: a pre-moved file keeps its name. */
static gboolean
prepare_pre_move (FileOptions *self, GError **error)
{
  char *pre_move = self->consumer.pre_move;

  if (pre_move == NULL)
    return TRUE;

  if (g_str_has_suffix (pre_move, "/${file:name}") || g_str_has_suffix (pre_move, "/${file:onlyname}"))
    *strrchr (pre_move, '/') = '\0';

  g_autofree char *resolved = g_canonicalize_filename (pre_move, "/base");

  return (g_str_has_prefix (resolved, "/base/") && !g_path_is_absolute (pre_move) && strstr (pre_move, "..") == NULL
          && !file_expression_has_functions (pre_move) && !self->completion.noop && !self->scanner.recursive)
         || FAIL_INVALID (error,
                          "preMove \"%s\" must be the name of a subdirectory, and cannot be combined with noop or "
                          "recursive, so that files left there by a crash can be recovered",
                          pre_move);
}

static gboolean
prepare_producer (FileOptions *self, GError **error)
{
  const char *chmod_source = self->producer.chmod_source;

  if ((self->producer.file_exist == FILE_EXIST_MOVE) != (self->producer.move_existing_source != NULL))
    return FAIL_INVALID (error, "fileExist=Move and moveExisting must be set together");

  return chmod_source == NULL || g_ascii_string_to_unsigned (chmod_source, 8, 0, 0777, &self->producer.mode, NULL)
         || FAIL_INVALID (error, "chmod \"%s\" must be three octal digits, such as 640", chmod_source);
}

static gboolean
validate_done_file_name (const FileOptions *self, GError **error)
{
  return self->done_file_name == NULL || done_file_is_valid_pattern (self->done_file_name)
         || FAIL_INVALID (error,
                          "doneFileName \"%s\" must be a file name with at most one ${file:name} or ${file:name.noext}",
                          self->done_file_name);
}

static gboolean
validate_charset (const char *charset, GError **error)
{
  g_autoptr (GCharsetConverter) converter = charset != NULL ? g_charset_converter_new ("UTF-8", charset, error) : NULL;

  return charset == NULL || converter != NULL;
}

/* Validates the parsed options, and sets the derived fields and the defaults that depend on other options. */
gboolean
file_options_prepare (FileOptions *self, GError **error)
{
  if (!validate_directory (self, error) || !validate_completion (self, error)
      || !polling_scale_delays (self->consumer.time_unit, &self->consumer.initial_delay, &self->consumer.delay, error)
      || !prepare_pre_move (self, error) || !prepare_producer (self, error) || !validate_done_file_name (self, error))
    return FALSE;

  for (char *last = strchr (self->directory, '\0') - 1; last > self->directory && *last == '/'; last--)
    *last = '\0';
  self->absolute_directory = g_canonicalize_filename (self->directory, NULL);

  self->scanner.limit_before_sort &= !self->scanner.pre_sort;
  if (self->idempotent.enabled < 0)
    self->idempotent.enabled = self->completion.noop || self->idempotent.key_source != NULL;

  return file_expression_compile (self->file_name_source, &self->file_name, error)
         && validate_charset (self->charset, error);
}

/* Frees the derived fields. */
void
file_options_clear (FileOptions *self)
{
  g_clear_pointer (&self->file_name, drover_expression_unref);
  g_clear_pointer (&self->absolute_directory, g_free);
}
