/* Decides which files and subdirectories a scan accepts: by name, predicate, age, size and done file. */

#include "file-filter.h"

#include "../file-expression.h"
#include "../marker-files.h"

typedef struct
{
  GRegex *regex;
  gboolean must_match;   /* otherwise it must not match */
  gboolean matches_path; /* it applies to the relative path, not to the base name */
} NameRule;

struct FileFilter
{
  const FileOptions *options;
  RateLimitedLog *log;
  GArray *name_rules;                    /* of NameRule */
  DroverExpression *file_predicate;      /* NULL without filterFile */
  DroverExpression *directory_predicate; /* NULL without filterDirectory */
};

static void
name_rule_clear (gpointer rule)
{
  g_regex_unref (((NameRule *) rule)->regex);
}

static void
translate_extension (GString *pattern, const char *extension)
{
  g_autofree char *valid = g_utf8_make_valid (extension + (*extension == '.'), -1);
  g_autofree char *escaped = g_regex_escape_string (valid, -1);

  g_string_append_printf (pattern, ".*\\.%s", escaped);
}

static void
translate_ant_pattern (GString *pattern, const char *ant_pattern)
{
  for (const char *cursor = ant_pattern; *cursor != '\0'; cursor++)
    if (cursor[0] == '*' && cursor[1] == '*')
      {
        g_string_append (pattern, cursor[2] == '/' ? "(?:.*/)?" : ".*");
        cursor += cursor[2] == '/' ? 2 : 1;
      }
    else if (*cursor == '*' || *cursor == '?')
      g_string_append (pattern, *cursor == '*' ? "[^/]*" : "[^/]");
    else
      g_string_append_c (g_string_append (pattern, g_ascii_ispunct (*cursor) ? "\\" : ""), *cursor);
}

/*
 * Adds a rule unless @source is NULL. If @translate is NULL, @source is a regular expression. Otherwise it is a
 * comma-separated list, and @translate appends the regular expression for each item.
 */
static gboolean
add_name_rule (FileFilter *self, const char *source, void (*translate) (GString *, const char *), gboolean must_match,
               GError **error)
{
  if (source == NULL)
    return TRUE;

  g_autoptr (GString) pattern = g_string_new ("\\A(?:");
  g_auto (GStrv) items = g_strsplit (source, ",", -1);
  gboolean matches_path = translate == translate_ant_pattern;

  for (char **item = items; translate != NULL && *item != NULL; item++)
    translate (g_string_append (pattern, item > items ? "|" : ""), g_strstrip (*item));
  g_string_append_printf (pattern, "%s)\\z", translate == NULL ? source : "");

  NameRule rule = {
    drover_parse_regex (
        pattern->str,
        G_REGEX_DOTALL | (matches_path && self->options->filter.ant_case_sensitive ? 0 : G_REGEX_CASELESS), error),
    must_match, matches_path
  };

  if (rule.regex != NULL)
    g_array_append_val (self->name_rules, rule);
  return rule.regex != NULL;
}

static gboolean
compile_predicate (const char *source, DroverExpression **predicate, GError **error)
{
  return source == NULL || (*predicate = drover_expression_new_condition (source, error)) != NULL;
}

/* @options and @log must outlive the filter. */
FileFilter *
file_filter_new (const FileOptions *options, RateLimitedLog *log, GError **error)
{
  FileFilter *self = g_new (FileFilter, 1);

  *self = (FileFilter){ options, log, g_array_new (FALSE, FALSE, sizeof (NameRule)) };
  g_array_set_clear_func (self->name_rules, name_rule_clear);

  if (compile_predicate (options->filter.file_predicate_source, &self->file_predicate, error)
      && compile_predicate (options->filter.directory_predicate_source, &self->directory_predicate, error)
      && add_name_rule (self, options->filter.include_source, NULL, TRUE, error)
      && add_name_rule (self, options->filter.exclude_source, NULL, FALSE, error)
      && add_name_rule (self, options->filter.include_extensions, translate_extension, TRUE, error)
      && add_name_rule (self, options->filter.exclude_extensions, translate_extension, FALSE, error)
      && add_name_rule (self, options->filter.ant_include, translate_ant_pattern, TRUE, error)
      && add_name_rule (self, options->filter.ant_exclude, translate_ant_pattern, FALSE, error))
    return self;

  file_filter_free (self);
  return NULL;
}

void
file_filter_free (FileFilter *self)
{
  g_clear_pointer (&self->file_predicate, drover_expression_unref);
  g_clear_pointer (&self->directory_predicate, drover_expression_unref);
  g_array_unref (self->name_rules);
  g_free (self);
}

/* The checks on a file that need only its base @name and @relative_path, and so no system call. */
gboolean
file_filter_accepts_name (FileFilter *self, const char *name, const char *relative_path)
{
  if (*name == '.' && (!self->options->filter.include_hidden_files || g_str_has_prefix (name, TEMPORARY_FILE_PREFIX)))
    return FALSE;
  if (is_marker_file_name (self->options->done_file_name, name))
    return FALSE;

  for (guint i = 0; i < self->name_rules->len; i++)
    {
      NameRule *rule = &g_array_index (self->name_rules, NameRule, i);
      g_autofree char *valid = g_utf8_make_valid (rule->matches_path ? relative_path : name, -1);

      if (g_regex_match (rule->regex, valid, G_REGEX_MATCH_DEFAULT, NULL) != rule->must_match)
        return FALSE;
    }

  return TRUE;
}

static gboolean
matches_predicate (FileFilter *self, const char *option_name, DroverExpression *predicate, const FileRecord *record)
{
  g_autoptr (DroverExchange) exchange = file_record_create_exchange (record, self->options);
  g_autoptr (GError) error = NULL;
  g_autofree char *result = file_expression_evaluate (predicate, exchange, &error);

  if (error != NULL)
    rate_limited_log_warn (self->log, error->message, "Skipping %s because %s failed", record->name, option_name);

  return g_strcmp0 (result, "true") == 0;
}

/* Whether move or moveFailed uses a subdirectory called @name, whose files a recursive scan would consume again. */
static gboolean
is_move_target (const FileOptions *options, const char *name)
{
  return file_path_has_prefix (options->completion.move_source, name)
         || file_path_has_prefix (options->completion.move_failed_source, name);
}

gboolean
file_filter_accepts_directory (FileFilter *self, const char *name, const char *relative_path)
{
  if ((*name == '.'
       && (!self->options->filter.include_hidden_directories || g_str_equal (name, ".") || g_str_equal (name, "..")
           || g_str_equal (name, ".camel")))
      || is_move_target (self->options, name))
    return FALSE;

  g_autofree FileRecord *record = self->directory_predicate != NULL ? file_record_new (relative_path) : NULL;

  return record == NULL || matches_predicate (self, "filterDirectory", self->directory_predicate, record);
}

/* The checks on a file that need `record->signature` or the file system. */
gboolean
file_filter_accepts_file (FileFilter *self, const FileRecord *record)
{
  const FileOptions *options = self->options;

  if (options->filter.min_age > 0
      && g_get_real_time () - record->signature.modified_ns / 1000 < options->filter.min_age)
    return FALSE;

  if (record->signature.size < options->filter.min_length
      || (self->file_predicate != NULL && !matches_predicate (self, "filterFile", self->file_predicate, record)))
    return FALSE;

  if (options->done_file_name == NULL)
    return TRUE;

  g_autofree char *path = file_record_build_original_path (record, options);
  g_autofree char *done_file_path = done_file_build_path (options->done_file_name, path);

  return access (done_file_path, F_OK) == 0;
}
