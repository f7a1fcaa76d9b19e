/* The health errors of endpoints. They are rare, so one process-wide table stores all of them. */

#include "endpoint-health-private.h"

typedef struct
{
  DroverRoute *route; /* only compared, never dereferenced */
  char *message;
} HealthError;

G_LOCK_DEFINE_STATIC (health_errors);
static GHashTable
    *health_errors; /* endpoint → HealthError; guarded by the lock above, which is last in the lock order */

static void
health_error_free (gpointer health_error)
{
  g_free (((HealthError *) health_error)->message);
  g_free (health_error);
}

void
drover_route_set_health_error (DroverRoute *self, DroverEndpoint *endpoint, const GError *error)
{
  G_LOCK (health_errors);
  if (error != NULL && health_errors == NULL)
    health_errors = g_hash_table_new_full (NULL, NULL, NULL, health_error_free);

  if (error != NULL)
    {
      HealthError health_error = { self,
                                   g_strdup_printf ("%s: %s", drover_endpoint_get_uri (endpoint), error->message) };

      g_hash_table_insert (health_errors, endpoint, g_memdup2 (&health_error, sizeof health_error));
    }
  else if (health_errors != NULL)
    g_hash_table_remove (health_errors, endpoint);
  G_UNLOCK (health_errors);
}

/**
 * drover_route_dup_health_error:
 * @self: a route
 *
 * Any thread may call it.
 *
 * Returns: (transfer full) (nullable): the failure of @self or, if it is started, the health errors of its endpoints
 *
 * Since: 0.2
 */
char *
drover_route_dup_health_error (DroverRoute *self)
{
  g_return_val_if_fail (DROVER_IS_ROUTE (self), NULL);

  g_autoptr (GError) failure = drover_service_dup_failure (DROVER_SERVICE (self));
  g_autoptr (GString) messages = g_string_new (NULL);
  GHashTableIter iterator;
  HealthError *health_error;

  if (failure != NULL)
    return g_strconcat ("failed: ", failure->message, NULL);
  if (drover_service_get_status (DROVER_SERVICE (self)) != DROVER_STATUS_STARTED)
    return NULL;

  G_LOCK (health_errors);
  if (health_errors != NULL)
    for (g_hash_table_iter_init (&iterator, health_errors);
         g_hash_table_iter_next (&iterator, NULL, (gpointer *) &health_error);)
      if (health_error->route == self)
        g_string_append_printf (messages, "%s%s", messages->len > 0 ? "; " : "", health_error->message);
  G_UNLOCK (health_errors);

  return messages->len > 0 ? g_strdup (messages->str) : NULL;
}
