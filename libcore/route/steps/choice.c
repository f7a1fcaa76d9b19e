/* The conditional steps, filter and choice. The last step of a clause links directly to the step that follows the
 * filter or choice, so they need no frame. */

#include "language/expression-private.h"
#include "step-registry-private.h"

/* A filter, or a `when` or `otherwise` of a choice. */
typedef struct
{
  DroverStep step;
  DroverStep *body;
  char *status_property_name;
} Clause;

static gboolean
compile_clause (DroverStep *step, GError **errors)
{
  return drover_block_compile (step->route, step->block, step->next, &((Clause *) step)->body, NULL, errors);
}

/* Routes @exchange into the clause if it matches. Returns TRUE if it matched or the predicate failed with an error. */
static gboolean
try_clause (Clause *self, DroverExchange *exchange)
{
  gboolean matches = TRUE;

  if (self->step.expression != NULL
      && !drover_expression_test (self->step.expression, exchange, &matches,
                                  drover_exchange_get_error_location (exchange)))
    return TRUE;

  if (matches)
    drover_exchange_set_next_step (exchange, self->body);
  return matches;
}

static DroverProgress
run_filter (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  Clause *self = (Clause *) step;
  gboolean matches = try_clause (self, exchange);

  if (G_UNLIKELY (self->status_property_name != NULL) && exchange->outcome.error == NULL)
    drover_exchange_set_property (exchange, self->status_property_name, drover_value_new_boolean (matches));
  return DROVER_PROGRESS_DONE;
}

static const DroverOption filter_options[] = {
  DROVER_OPTION ("statusPropertyName", TEXT, Clause, status_property_name, NULL,
                 "The property that is set to whether the predicate matched"),
  { NULL },
};

const DroverStepClass drover_filter_step = {
  "filter",
  "Runs its steps if a predicate matches",
  filter_options,
  sizeof (Clause),
  DROVER_STEP_PREDICATE | DROVER_STEP_BLOCK | DROVER_STEP_INSTANT,
  .compile = compile_clause,
  .run = run_filter,
};

static const DroverStepClass when_clause = {
  "when", NULL, NULL, sizeof (Clause), DROVER_STEP_PREDICATE | DROVER_STEP_BLOCK, .compile = compile_clause,
};

static const DroverStepClass otherwise_clause = {
  "otherwise", NULL, NULL, sizeof (Clause), DROVER_STEP_BLOCK, .compile = compile_clause,
};

typedef struct
{
  DroverStep step;
  DroverNode *when;
  DroverNode *otherwise;
  gboolean is_precondition;
  GPtrArray *clauses;
} Choice;

static const DroverOption choice_options[] = {
  DROVER_OPTION ("when", NODE, Choice, when, NULL, "A list of predicates, each with its steps"),
  DROVER_OPTION ("otherwise", NODE, Choice, otherwise, NULL, "The steps to run if no predicate matches"),
  DROVER_OPTION ("precondition", BOOLEAN, Choice, is_precondition, "false",
                 "Whether the predicates are evaluated once, at load time"),
  { NULL },
};

static gboolean
add_clause (Choice *self, const DroverStepClass *klass, DroverNode *definition, GError **errors)
{
  DroverStep *clause = drover_step_new (self->step.route, klass, definition, definition);

  clause->next = self->step.next;
  if (!drover_step_compile (clause, errors))
    return FALSE;

  if (self->is_precondition && !clause->disabled && clause->expression != NULL)
    {
      g_autoptr (DroverExchange) empty_exchange = drover_exchange_new ();

      clause->disabled = !try_clause ((Clause *) clause, empty_exchange);
      g_clear_pointer (&clause->expression, drover_expression_unref);
      if (empty_exchange->outcome.error != NULL)
        return drover_node_add_error (definition, errors, drover_exchange_steal_error (empty_exchange));
    }

  if (!clause->disabled)
    g_ptr_array_add (self->clauses, clause);
  return TRUE;
}

static gboolean
compile_choice (DroverStep *step, GError **errors)
{
  Choice *self = (Choice *) step;
  gboolean valid = TRUE;

  self->clauses = g_ptr_array_new ();
  if (self->when != NULL && self->when->kind != DROVER_NODE_KIND_LIST)
    return drover_node_fail (self->when, errors, "choice: when must be a list, with \"- \" before each predicate");

  for (guint i = 0; self->when != NULL && i < self->when->values->len; i++)
    valid &= add_clause (self, &when_clause, drover_node_get_value (self->when, i), errors);

  return (self->otherwise == NULL || add_clause (self, &otherwise_clause, self->otherwise, errors)) && valid;
}

static DroverProgress
run_choice (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  GPtrArray *clauses = ((Choice *) step)->clauses;

  for (guint i = 0; i < clauses->len; i++)
    if (try_clause (clauses->pdata[i], exchange))
      break;

  return DROVER_PROGRESS_DONE;
}

static void
clear_choice (DroverStep *step)
{
  g_clear_pointer (&((Choice *) step)->clauses, g_ptr_array_unref);
}

const DroverStepClass drover_choice_step = {
  "choice",
  "Runs the steps of the first predicate that matches",
  choice_options,
  sizeof (Choice),
  DROVER_STEP_INSTANT | DROVER_STEP_NO_REDELIVERY,
  .compile = compile_choice,
  .run = run_choice,
  .clear = clear_choice,
};
