/* Reports a context's readiness and its exchanges in flight. Thread-safe. */

#include "context-private.h"
#include "lifecycle/controller-private.h"
#include "monitor/route-listing-private.h"
#include "route/endpoint/endpoint-health-private.h"
#include "route/runtime/inflight-listing-private.h"

#include <drover/base/drover-error.h>

static int
compare_oldest_first (gconstpointer left, gconstpointer right)
{
  gint64 difference = (*(DroverInFlight *const *) right)->duration - (*(DroverInFlight *const *) left)->duration;

  return (difference > 0) - (difference < 0);
}

/**
 * drover_context_list_in_flight:
 * @self: a context
 * @max_count: the maximum number of exchanges to list, or 0 for all
 *
 * May be called from any thread.
 *
 * Returns: (transfer container) (element-type DroverInFlight): the exchanges in flight, oldest first
 *
 * Since: 0.1
 */
GPtrArray *
drover_context_list_in_flight (DroverContext *self, guint max_count)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  g_autoptr (GPtrArray) routes = drover_list_all_routes (self->controller, self->engine);
  GPtrArray *list = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_in_flight_free);

  max_count = max_count > 0 ? max_count : G_MAXUINT;
  for (guint i = 0; i < routes->len; i++)
    drover_route_list_in_flight (routes->pdata[i], max_count, list);

  g_ptr_array_sort (list, compare_oldest_first);
  g_ptr_array_set_size (list, (int) MIN (list->len, max_count));
  return list;
}

static char *
dup_health_error (DroverService *service)
{
  if (DROVER_IS_ROUTE (service))
    return drover_route_dup_health_error (DROVER_ROUTE (service));

  g_autoptr (GError) failure = drover_service_dup_failure (service);

  return failure != NULL ? g_strconcat ("failed: ", failure->message, NULL) : NULL;
}

/**
 * drover_context_check_ready:
 * @self: a context
 * @error: %DROVER_ERROR_SHUT_DOWN if it is not running or a shutdown has begun; otherwise %DROVER_ERROR_FAILED, with
 *   one line for each failed route or service, and for each started route that has an unhealthy endpoint
 *
 * Checks whether the context should receive work. A route that was deliberately stopped or suspended is ignored. May be
 * called from any thread.
 *
 * Returns: whether it is ready and healthy
 *
 * Since: 0.1
 */
gboolean
drover_context_check_ready (DroverContext *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);

  gboolean is_ready = drover_context_is_ready (self);
  gboolean is_stopping = drover_controller_is_stopping (self->controller);

  if (is_stopping || !is_ready)
    {
      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                           is_stopping ? "the context is stopping" : "the context is not running");
      return FALSE;
    }

  g_autoptr (GPtrArray) services = drover_controller_list (self->controller);
  g_autoptr (GString) lines = g_string_new (NULL);

  for (guint i = 0; i < services->len; i++)
    {
      g_autofree char *health_error = dup_health_error (services->pdata[i]);

      if (health_error != NULL)
        g_string_append_printf (lines, "%s%s: %s", lines->len > 0 ? "\n" : "",
                                drover_service_get_name (services->pdata[i]), health_error);
    }

  if (lines->len > 0)
    g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_FAILED, lines->str);
  return lines->len == 0;
}
