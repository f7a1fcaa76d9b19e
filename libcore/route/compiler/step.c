/* Compiles lists of steps into chains. */

#include "step-private.h"

#include "config/text-private.h"
#include "language/expression-private.h"
#include "route/engine/engine-routes-private.h"
#include "route/runtime/route-private.h"

const DroverOption drover_step_options[] = {
  DROVER_OPTION ("id", TEXT, DroverStep, id, NULL, "The step's id in logs and listings"),
  DROVER_OPTION ("description note", TEXT, DroverStep, description, NULL, "Documentation; it has no effect"),
  DROVER_OPTION ("disabled", BOOLEAN, DroverStep, disabled, "false", "Whether the step is skipped"),
  DROVER_OPTIONS_ONLY ("inheritErrorHandler", "true"),
  { NULL },
};

static const DroverOption block_options[] = {
  DROVER_OPTION ("steps", NODE, DroverStep, steps),
  { NULL },
};

static const DroverOption no_options[] = { { NULL } };

/* Returns a step that is not yet compiled. @route owns it. */
DroverStep *
drover_step_new (DroverRoute *route, const DroverStepClass *klass, DroverNode *location, DroverNode *definition)
{
  DroverStep *self = g_malloc0 (klass->size);

  self->klass = klass;
  self->run = klass->run;
  self->may_wait = (klass->flags & DROVER_STEP_INSTANT) == 0;
  self->is_non_blocking = !self->may_wait;
  if (self->may_wait || klass->flags & DROVER_STEP_REPEATS)
    route->pipeline.is_non_blocking = FALSE;
  self->is_guarded = route->pipeline.unguarded_depth == 0;
  self->route = route;
  self->location = drover_node_ref (location);
  self->definition = definition;
  g_ptr_array_add (route->pipeline.steps, self);
  return self;
}

/* Returns an internal step with no definition, which does part of the work of @owner and has the same id. */
DroverStep *
drover_step_new_helper (DroverStep *owner, const DroverStepClass *klass)
{
  DroverStep *self = drover_step_new (owner->route, klass, owner->location, NULL);

  self->id = g_strdup (owner->id);
  self->owner = owner;
  return self;
}

DroverProgress
drover_step_skip (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  return DROVER_PROGRESS_DONE;
}

static guint64
add_text_to_digest (guint64 digest, const char *text)
{
  return drover_digest_add (digest, text != NULL ? text : "", text != NULL ? strlen (text) + 1 : 1);
}

/* Skips nested steps, which have digests of their own. */
static guint64
add_node_to_digest (guint64 digest, DroverNode *node)
{
  digest = add_text_to_digest (digest, node->text);
  for (guint i = 0; node->values != NULL && i < node->values->len; i++)
    {
      const char *key = node->kind == DROVER_NODE_KIND_MAP ? drover_node_get_key (node, i)->text : NULL;

      if (g_strcmp0 (key, "steps") != 0)
        digest = add_node_to_digest (add_text_to_digest (digest, key), node->values->pdata[i]);
    }

  return digest;
}

static void
compute_digests (DroverStep *self)
{
  DroverPipeline *pipeline = &self->route->pipeline;

  self->digest = add_node_to_digest (add_text_to_digest (DROVER_DIGEST_INIT, self->klass->name), self->definition);
  self->preceding_digest = pipeline->digest;

  guint64 digests[] = { GUINT64_TO_LE (self->preceding_digest), GUINT64_TO_LE (self->digest) };

  pipeline->digest = drover_digest_add (DROVER_DIGEST_INIT, (const char *) digests, sizeof digests);
}

/* Reads the options and the expression in `definition`, and calls the class's `compile`. */
gboolean
drover_step_compile (DroverStep *self, GError **errors)
{
  const DroverStepClass *klass = self->klass;
  gboolean has_expression = (klass->flags & (DROVER_STEP_EXPRESSION | DROVER_STEP_PREDICATE)) != 0;
  DroverLanguageOptions language = { NULL };
  const DroverOptionGroup groups[] = {
    { klass->options != NULL ? klass->options : no_options, self },
    { has_expression ? drover_language_options : no_options, &language },
    { klass->flags & DROVER_STEP_BLOCK ? block_options : no_options, self },
    { drover_step_options, self },
    { NULL },
  };
  g_autoptr (DroverNode) located_definition = self->definition->kind == DROVER_NODE_KIND_EMPTY
                                                  ? drover_node_new_at (self->location, DROVER_NODE_KIND_EMPTY, NULL)
                                                  : drover_node_ref (self->definition);
  gboolean valid = drover_options_read (groups, klass->name, located_definition, errors);

  compute_digests (self);
  if (self->id == NULL)
    self->id = drover_engine_generate_id (self->route->engine, klass->name);
  if (self->steps != NULL)
    self->block = (DroverBlock){ self->steps };

  if (valid && has_expression)
    {
      gboolean is_predicate = klass->expects_predicate != NULL ? klass->expects_predicate (self)
                                                               : (klass->flags & DROVER_STEP_PREDICATE) != 0;

      self->expression = drover_language_compile (&language, self->location, is_predicate, errors);
      valid = self->expression != NULL;
    }
  drover_options_clear (drover_language_options, &language);

  if (valid && self->disabled)
    self->run = drover_step_skip;
  else if (valid && klass->compile != NULL)
    valid = klass->compile (self, errors);
  else if (!valid && self->block.list != NULL)
    drover_block_compile (self->route, self->block, NULL, &self->next, NULL, errors); /* to report their errors */

  return valid;
}

/* Creates the step for @item, a map whose only key names the step class. Returns NULL on error. */
static DroverStep *
create_step (DroverRoute *route, DroverNode *item, GError **errors)
{
  if (item->kind != DROVER_NODE_KIND_MAP || item->keys->len != 1)
    {
      drover_node_fail (
          item->kind == DROVER_NODE_KIND_MAP && item->keys->len > 1 ? drover_node_get_key (item, 1) : item, errors,
          "a step must be a map with one key, the step's name, as in \"- log: hello\"; check the indentation");
      return NULL;
    }

  DroverNode *key = drover_node_get_key (item, 0);
  g_autoptr (GPtrArray) known_names = g_ptr_array_new ();

  for (const DroverStepClass *const *klass = drover_step_classes; *klass != NULL; klass++)
    {
      if (drover_name_equal (key->text, (*klass)->name))
        return drover_step_new (route, *klass, key, drover_node_get_value (item, 0));
      g_ptr_array_add (known_names, (gpointer) (*klass)->name);
    }

  drover_node_fail_unknown (key, errors, "step", key->text, known_names);
  return NULL;
}

/*
 * Compiles the steps of @block into a chain from *@first to @after. If @branches is not NULL, the steps are added to it
 * instead of being linked to each other, and the `next` of each is @after.
 */
gboolean
drover_block_compile (DroverRoute *route, DroverBlock block, DroverStep *after, DroverStep **first, GPtrArray *branches,
                      GError **errors)
{
  g_autoptr (GPtrArray) steps = g_ptr_array_new ();
  gboolean valid = TRUE;

  *first = after;
  if (block.list == NULL || block.list->kind == DROVER_NODE_KIND_EMPTY)
    return TRUE;
  if (block.list->kind != DROVER_NODE_KIND_LIST)
    return drover_node_fail (block.list, errors, "steps must be a list, with \"- \" before each step");
  if (route->pipeline.nesting_depth >= DROVER_NODE_MAX_DEPTH)
    return drover_node_fail (block.list, errors, "steps are nested more than %d deep", DROVER_NODE_MAX_DEPTH);

  for (guint i = block.start; i < block.list->values->len; i++)
    {
      DroverStep *step = create_step (route, drover_node_get_value (block.list, i), errors);

      valid &= step != NULL;
      if (step == NULL)
        continue;

      g_ptr_array_add (steps, step);
      if (step->klass->flags & DROVER_STEP_BLOCK && drover_node_lookup (step->definition, "steps") == NULL)
        {
          step->block = (DroverBlock){ block.list, i + 1 };
          break;
        }
    }

  route->pipeline.nesting_depth++;
  for (guint i = 0; i < steps->len; i++)
    {
      DroverStep *step = steps->pdata[i];

      step->next = branches == NULL && i + 1 < steps->len ? steps->pdata[i + 1] : after;
      valid &= drover_step_compile (step, errors);
      if (branches != NULL && !step->disabled)
        g_ptr_array_add (branches, step);
    }
  route->pipeline.nesting_depth--;

  if (steps->len > 0)
    *first = steps->pdata[0];
  return valid;
}

/* Like drover_block_compile (), for a chain with no successor whose errors bypass the route's error handler, because
 * the enclosing step handles them. */
gboolean
drover_block_compile_unguarded (DroverRoute *route, DroverBlock block, DroverStep **first, GPtrArray *branches,
                                GError **errors)
{
  route->pipeline.unguarded_depth++;

  gboolean valid = drover_block_compile (route, block, NULL, first, branches, errors);

  route->pipeline.unguarded_depth--;
  return valid;
}

gboolean
drover_step_check (DroverStep *self, GError **errors)
{
  return self->disabled
         || (drover_step_check_pool (self, errors)
             && (self->klass->check == NULL || self->klass->check (self, errors)));
}

void
drover_step_free (DroverStep *self)
{
  g_autoptr (DroverExecutor) pool = load_relaxed (&self->pool.executor);

  if (self->klass->clear != NULL)
    self->klass->clear (self);
  if (self->klass->options != NULL)
    drover_options_clear (self->klass->options, self);
  drover_options_clear (drover_step_options, self);
  drover_options_clear (block_options, self);
  g_clear_pointer (&self->expression, drover_expression_unref);
  g_clear_object (&self->pool.profile);
  drover_node_unref (self->location);
  g_free (self);
}
