/* Helpers with which steps compile and evaluate expressions, and look up and call processors. */

#include "step-support-private.h"

#include "config/text-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"

#include <drover/base/drover-log.h>

/* Compiles @definition into *@expression. If @definition is NULL, succeeds and leaves *@expression unchanged. */
gboolean
drover_compile_optional_expression (DroverNode *definition, gboolean is_predicate, DroverExpression **expression,
                                    GError **errors)
{
  return definition == NULL || (*expression = drover_language_compile_node (definition, is_predicate, errors)) != NULL;
}

/* Looks @reference up in the registry, then among the plugins, and stores a new reference in *@processor. Does nothing
 * if @reference is NULL or *@processor is already set. */
gboolean
drover_step_find_processor (DroverStep *self, DroverNode *reference, DroverProcessor **processor, GError **errors)
{
  if (reference == NULL || *processor != NULL)
    return TRUE;

  DroverEngine *engine = self->route->engine;
  const char *name = drover_reference_get_name (reference);
  g_autoptr (GError) error = NULL;

  *processor = drover_registry_dup_object (drover_engine_get_registry (engine), name, DROVER_TYPE_PROCESSOR);
  if (*processor == NULL)
    *processor = (DroverProcessor *) drover_plugin_loader_create (engine->loader, DROVER_PLUGIN_KIND_PROCESSOR, name,
                                                                  DROVER_TYPE_PROCESSOR, &error);
  if (*processor != NULL)
    return TRUE;
  if (!g_error_matches (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND))
    return drover_node_add_error (reference, errors, g_steal_pointer (&error));

  g_autoptr (GPtrArray) known_names =
      drover_registry_list_names (drover_engine_get_registry (engine), DROVER_TYPE_PROCESSOR);
  g_autofree char **plugins = drover_plugin_loader_list (engine->loader, DROVER_PLUGIN_KIND_PROCESSOR);

  for (char **plugin = plugins; *plugin != NULL; plugin++)
    g_ptr_array_add (known_names, *plugin);
  return drover_node_fail_unknown (reference, errors, "processor", name, known_names);
}

void
drover_exchange_call_processor (DroverExchange *self, DroverProcessor *processor)
{
  GError *error = NULL;

  if (!drover_processor_process (processor, self, &error))
    drover_exchange_take_error (self, error);
}

/* Returns the result as text, which is empty for a null value; or NULL, with an error set on @self. */
char *
drover_exchange_evaluate_text (DroverExchange *self, DroverExpression *expression)
{
  g_autoptr (DroverValue) value = NULL;
  gsize length;

  return drover_expression_evaluate (expression, self, &value, drover_exchange_get_error_location (self))
             ? g_strdup (drover_value_read_text (value, &length, drover_exchange_get_error_location (self)))
             : NULL;
}

/* Returns FALSE with an error set on @self. */
gboolean
drover_exchange_evaluate_integer (DroverExchange *self, DroverExpression *expression, gint64 *number)
{
  g_autofree char *text = drover_exchange_evaluate_text (self, expression);

  return text != NULL
         && drover_parse_integer (text, G_MININT64, G_MAXINT64, number, drover_exchange_get_error_location (self));
}

/* Tests @condition without changing the error of @self, which may already have failed. A NULL @condition is false, and
 * so is one whose evaluation fails; that failure is logged. */
gboolean
drover_exchange_test_predicate (DroverExchange *self, DroverExpression *condition)
{
  g_autoptr (GError) error = NULL;
  gboolean is_satisfied = FALSE;

  if (condition != NULL && !drover_expression_test (condition, self, &is_satisfied, &error))
    drover_log (DROVER_LOG_LEVEL_WARN, self->execution.route->id,
                "A predicate failed to evaluate, and is treated as false: %s", error->message);
  return is_satisfied && error == NULL;
}
