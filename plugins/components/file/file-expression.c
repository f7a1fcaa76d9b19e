/* Compiles and evaluates the options that are expressions in the simple language, such as fileName and move. */

#include "file-expression.h"

#include "file-operations.h"

gboolean
file_expression_has_functions (const char *source)
{
  return source != NULL && (strstr (source, "${") != NULL || strstr (source, "$simple{") != NULL);
}

/* Leaves @expression unchanged if @source is NULL. */
gboolean
file_expression_compile (const char *source, DroverExpression **expression, GError **error)
{
  return source == NULL || (*expression = drover_expression_new_simple (source, error)) != NULL;
}

/*
 * Compiles move, moveFailed or moveExisting, unless @source is NULL. A @source without functions names the target
 * directory, relative to the directory of the file unless it is absolute.
 */
gboolean
file_expression_compile_move (const char *source, DroverExpression **expression, GError **error)
{
  if (source == NULL || file_expression_has_functions (source))
    return file_expression_compile (source, expression, error);

  g_autofree char *expanded =
      g_strconcat (g_path_is_absolute (source) ? "" : "${header.DroverFolder}/", source, "/${file:onlyname}", NULL);

  return file_expression_compile (expanded, expression, error);
}

/* Returns the result as a new string, or NULL with @error set. */
char *
file_expression_evaluate (DroverExpression *expression, DroverExchange *exchange, GError **error)
{
  g_autoptr (DroverValue) value = NULL;
  gsize length;

  return drover_expression_evaluate (expression, exchange, &value, error)
             ? g_strdup (drover_value_read_text (value, &length, error))
             : NULL;
}

/* Returns the absolute target path for the file at @path, whose headers are in @exchange. */
char *
file_expression_evaluate_move (DroverExpression *expression, const FileOptions *options, DroverExchange *exchange,
                               const char *path, GError **error)
{
  g_autofree char *parent = g_path_get_dirname (path);

  drover_exchange_set_header (exchange, "DroverFolder", drover_value_new_text (parent, -1));

  g_autofree char *target = file_expression_evaluate (expression, exchange, error);

  if (target == NULL || g_path_is_absolute (target))
    return g_steal_pointer (&target);

  /* As in Camel, ${file:parent} starts with the directory as given in the URI, which must not be added twice. */
  gsize prefix_length = file_path_has_prefix (target, options->directory) ? strlen (options->directory) : 0;

  return g_build_filename (options->absolute_directory, target + prefix_length, NULL);
}
