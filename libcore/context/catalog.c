/* Lists the built-in steps and option groups, for `drover inspect` and the reference. */

#include "language/expression-private.h"
#include "options/main-options-private.h"
#include "route/compiler/route-reader-private.h"
#include "route/compiler/step-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/error/redelivery-policy-private.h"

#include <drover/context/drover-catalog.h>

/**
 * drover_catalog_get_topic: (skip)
 * @index: the index of an entry, from 0
 * @topic: (out caller-allocates): receives the entry, whose strings and options are static
 *
 * Describes the built-in steps and option groups, using the tables that they are parsed with. May be called from any
 * thread.
 *
 * Returns: %FALSE if @index is past the last entry
 *
 * Since: 0.1
 */
gboolean
drover_catalog_get_topic (guint index, DroverTopic *topic)
{
  const DroverTopic option_groups[] = {
    { "context", "Options of the whole context; each begins with camel. or drover.", drover_main_options_get_table () },
    { "route", "Options of a route", drover_route_options },
    { "endpoint", "Options of every endpoint", drover_endpoint_options },
    { "step", "Options of every step", drover_step_options },
    { "language", "The keys that give a step its expression", drover_language_options },
    { "expression", "Options under simple or constant, in the long form", drover_expression_options },
    { "tokenize", "Options under tokenize", drover_tokenize_options },
    { "redeliveryPolicy", "Options for retrying a failed step", drover_redelivery_policy_options },
  };

  if (index < G_N_ELEMENTS (option_groups))
    {
      *topic = option_groups[index];
      return TRUE;
    }

  const DroverStepClass *const *step = drover_step_classes;

  for (index -= G_N_ELEMENTS (option_groups); index > 0 && *step != NULL; index--)
    step++;

  if (*step != NULL)
    *topic = (DroverTopic){ (*step)->name,
                            (*step)->summary,
                            (*step)->options,
                            TRUE,
                            ((*step)->flags & (DROVER_STEP_EXPRESSION | DROVER_STEP_PREDICATE)) != 0,
                            ((*step)->flags & DROVER_STEP_BLOCK) != 0 };
  return *step != NULL;
}
