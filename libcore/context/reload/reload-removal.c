/* Step 5 of a reload: drains and removes the old routes once the new ones are running. See reload-private.h. */

#include "context/monitor/route-listing-private.h"
#include "reload-private.h"
#include "route/runtime/route-private.h"

/* Normalizes @uri for comparison: "seda://a?size=9" and "seda:a" both give "seda:a". */
static char *
dup_base_uri (const char *uri)
{
  GString *base_uri = g_string_new_len (uri, (gssize) strcspn (uri, "?"));

  g_string_replace (base_uri, "://", ":", 1);
  return g_string_free (base_uri, FALSE);
}

static GHashTable *
new_string_set (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
}

/* Moves routes from `remaining_routes` to the returned array: each that has stopped, and each whose source is in
 * @base_uris (if @is_member) or is not in it (otherwise). */
static GPtrArray *
take_routes (DroverReload *self, GHashTable *base_uris, gboolean is_member)
{
  g_autoptr (GPtrArray) candidates = g_steal_pointer (&self->remaining_routes);
  GPtrArray *selected = g_ptr_array_new ();

  self->remaining_routes = g_ptr_array_new ();
  for (guint i = 0; i < candidates->len; i++)
    {
      g_autofree char *base_uri = dup_base_uri (DROVER_ROUTE (candidates->pdata[i])->label);
      gboolean is_stopped = drover_service_get_status (candidates->pdata[i]) == DROVER_STATUS_STOPPED;

      g_ptr_array_add (is_stopped || g_hash_table_contains (base_uris, base_uri) == is_member ? selected
                                                                                              : self->remaining_routes,
                       candidates->pdata[i]);
    }

  return selected;
}

static void
complete_reload (DroverReload *self)
{
  DroverReloadPlan *plan = self->plan;
  g_autofree char *summary = g_strdup_printf ("%u changed, %u added, %u removed, %u unchanged", plan->changed_count,
                                              plan->new_routes->len - plan->changed_count,
                                              plan->old_routes->len - plan->changed_count, plan->unchanged_count);

  drover_reload_plan_shut_down_replaced_pools (plan);
  g_prefix_error (&self->abandoned_error, "the routes were reloaded (%s), but ", summary);
  drover_reload_finish (self, summary, g_steal_pointer (&self->abandoned_error));
}

/* Removes the routes that no remaining route sends to, and repeats when they have stopped. */
static void
remove_unreferenced_routes (DroverReload *self)
{
  if (self->remaining_routes->len == 0)
    {
      complete_reload (self);
      return;
    }

  g_autoptr (GHashTable) target_uris = new_string_set ();

  for (guint i = 0; i < self->remaining_routes->len; i++)
    for (guint j = 0; j < DROVER_ROUTE (self->remaining_routes->pdata[i])->pipeline.steps->len; j++)
      {
        g_autofree char *target_uri =
            drover_step_dup_target_uri (DROVER_ROUTE (self->remaining_routes->pdata[i])->pipeline.steps->pdata[j]);

        g_hash_table_add (target_uris, dup_base_uri (target_uri));
      }

  g_autoptr (GPtrArray) routes = take_routes (self, target_uris, FALSE);

  /* The remaining routes form a cycle, so any of them may be first. */
  if (routes->len == 0)
    g_ptr_array_add (routes, g_ptr_array_remove_index (self->remaining_routes, 0));
  drover_reload_stop_routes (self, routes, DROVER_ACTION_REMOVE, remove_unreferenced_routes);
}

void
drover_reload_remove_old_routes (DroverReload *self)
{
  g_autoptr (GHashTable) new_source_uris = new_string_set ();

  for (guint i = 0; i < self->plan->new_routes->len; i++)
    g_hash_table_add (new_source_uris, dup_base_uri (DROVER_ROUTE (self->plan->new_routes->pdata[i])->label));
  g_ptr_array_extend (self->remaining_routes, self->plan->old_routes, NULL, NULL);

  g_autoptr (GPtrArray) routes = take_routes (self, new_source_uris, TRUE);

  drover_reload_stop_routes (self, routes, DROVER_ACTION_REMOVE, remove_unreferenced_routes);
}
