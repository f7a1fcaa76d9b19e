/* Lists a context's routes, and the endpoints that their steps send to. */

#include "route-listing-private.h"

#include "config/uri-private.h"
#include "lifecycle/controller-private.h"
#include "route/endpoint/send-processor-private.h"
#include "route/engine/producer-template-private.h"
#include "route/runtime/route-private.h"

/* Returns references to the routes, including the producer template's and those that a reload is draining.
 * Thread-safe. */
GPtrArray *
drover_list_all_routes (DroverController *controller, DroverEngine *engine)
{
  g_autoptr (GPtrArray) services = drover_controller_select (controller, DROVER_SELECT_ALL);
  GPtrArray *routes = g_ptr_array_new_with_free_func (g_object_unref);

  g_ptr_array_add (routes,
                   g_object_ref (drover_producer_template_get_route (drover_engine_get_producer_template (engine))));
  for (guint i = 0; i < services->len; i++)
    if (DROVER_IS_ROUTE (services->pdata[i]))
      g_ptr_array_add (routes, g_object_ref (services->pdata[i]));

  return routes;
}

/* Returns the masked URI that @step sends to, or "". A dynamic URI is returned with its expressions unevaluated. */
char *
drover_step_dup_target_uri (DroverStep *step)
{
  DroverEndpoint *endpoint = drover_step_get_send_endpoint (step);

  if (endpoint != NULL)
    return g_strdup (drover_endpoint_get_uri (endpoint));

  for (const DroverOption *option = step->klass->options; option != NULL && option->names != NULL; option++)
    if (option->type == DROVER_OPTION_TYPE_NODE
        && (g_str_equal (option->names, "uri") || g_str_equal (option->names, "deadLetterUri")))
      {
        DroverNode *uri = G_STRUCT_MEMBER (DroverNode *, step, option->offset);

        if (uri != NULL && uri->text != NULL)
          return drover_uri_mask (uri->text);
      }

  return g_strdup ("");
}
