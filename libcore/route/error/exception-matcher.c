/* Matches the error of an exchange against the `exception` and `onWhen` options of a clause. */

#include "exception-matcher-private.h"

#include "message/exception-private.h"
#include "route/compiler/step-support-private.h"

/* The `exception` option is one class name or a list of them. */
static guint
count_types (DroverExceptionMatcher *self)
{
  return self->types == NULL ? 0 : self->types->text != NULL ? 1 : drover_node_get_length (self->types);
}

static DroverNode *
get_type_node (DroverExceptionMatcher *self, guint index)
{
  return self->types->text != NULL ? self->types : drover_node_get_value (self->types, index);
}

gboolean
drover_exception_matcher_compile (DroverExceptionMatcher *self, GError **errors)
{
  for (guint i = 0; i < count_types (self); i++)
    if (get_type_node (self, i)->text == NULL)
      return drover_node_fail (get_type_node (self, i), errors,
                               "exception must be a class name, such as java.lang.Exception, or a list of them");

  return drover_compile_optional_expression (self->condition_definition, TRUE, &self->condition, errors);
}

/* Returns the number of inheritance levels from the error of @exchange up to the nearest of `types`, or G_MAXINT if
 * `types` is empty. Returns -1 if no type matches or `condition` is false. */
int
drover_exception_matcher_get_distance (DroverExceptionMatcher *self, DroverExchange *exchange)
{
  int min_distance = count_types (self) == 0 ? G_MAXINT : -1;
  gboolean is_satisfied = TRUE;

  for (guint i = 0; i < count_types (self); i++)
    {
      int distance = drover_exception_get_distance (exchange->outcome.error, get_type_node (self, i)->text);

      if (distance >= 0 && (min_distance < 0 || distance < min_distance))
        min_distance = distance;
    }

  if (min_distance >= 0 && self->condition != NULL)
    is_satisfied = drover_exchange_test_predicate (exchange, self->condition);
  return is_satisfied ? min_distance : -1;
}

void
drover_exception_matcher_clear (DroverExceptionMatcher *self)
{
  g_clear_pointer (&self->condition, drover_expression_unref);
}
