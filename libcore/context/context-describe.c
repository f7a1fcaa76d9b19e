/* Describes the routes of a context, and the pools that their steps use. */

#include "context-private.h"
#include "monitor/route-listing-private.h"
#include "route/runtime/route-private.h"

static gboolean
is_shared_pool (DroverContext *self, const char *name)
{
  g_autoptr (DroverExecutor) registered =
      drover_registry_dup_object (drover_engine_get_registry (self->engine), name, DROVER_TYPE_EXECUTOR);

  for (guint i = 0; i < self->configuration->declared_pools->len; i++)
    if (g_str_equal (drover_node_lookup (self->configuration->declared_pools->pdata[i], "id")->text, name))
      return TRUE;

  return registered != NULL;
}

static GVariant *
new_string_variant (const char *text)
{
  return g_variant_new_take_string (g_utf8_make_valid (text, -1));
}

static GVariant *
describe_step (DroverContext *self, DroverStep *step)
{
  const char *reference = step->pool.reference != NULL ? drover_reference_get_name (step->pool.reference) : "";
  gboolean is_shared = *reference != '\0' && is_shared_pool (self, reference);
  const char *pool = is_shared ? reference : step->pool.name != NULL ? step->pool.name : "";
  g_autofree char *target_uri = drover_step_dup_target_uri (step);

  return g_variant_new ("(s@s@s@sb)", step->klass->name, new_string_variant (target_uri), new_string_variant (pool),
                        new_string_variant (reference), is_shared);
}

/**
 * drover_context_describe_routes:
 * @self: a context
 *
 * Describes the routes in startup order. Each has its id, its source URI and its steps. Each step has its kind, its
 * target URI, its pool's name, the profile or pool that it refers to, and whether that pool is shared. A value that
 * does not apply is empty, and secrets are masked. Call it on the thread that created the context.
 *
 * Returns: (transfer full): an `a(ssa(ssssb))`
 *
 * Since: 0.1
 */
GVariant *
drover_context_describe_routes (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  g_autoptr (GPtrArray) services = drover_controller_list (self->controller);
  GVariantBuilder routes = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("a(ssa(ssssb))"));

  for (guint i = 0; i < services->len; i++)
    if (DROVER_IS_ROUTE (services->pdata[i]))
      {
        DroverRoute *route = services->pdata[i];
        GVariantBuilder steps = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("a(ssssb)"));

        for (guint j = 0; j < route->pipeline.steps->len; j++)
          if (!((DroverStep *) route->pipeline.steps->pdata[j])->disabled)
            g_variant_builder_add_value (&steps, describe_step (self, route->pipeline.steps->pdata[j]));
        g_variant_builder_add (&routes, "(@s@sa(ssssb))", new_string_variant (route->id),
                               new_string_variant (route->label), &steps);
      }

  return g_variant_ref_sink (g_variant_builder_end (&routes));
}
