/* Variables. An exchange owns its own; those named global:… or route:… are shared by a context, and outlive it. */

#include "variables-private.h"

#include "exchange-private.h"

#include <string.h>

struct _DroverSharedVariables
{
  GMutex lock;       /* no other lock of the routing layer is taken under it */
  DroverMap *values; /* lock */
};

DroverSharedVariables *
drover_shared_variables_new (void)
{
  DroverSharedVariables *self = g_new0 (DroverSharedVariables, 1);

  g_mutex_init (&self->lock);
  return self;
}

void
drover_shared_variables_free (DroverSharedVariables *self)
{
  drover_map_unref (self->values);
  g_mutex_clear (&self->lock);
  g_free (self);
}

/* Returns the key of @name in the shared variables, or NULL if @name is a variable of the exchange. */
static char *
dup_shared_key (DroverExchange *self, const char *name)
{
  if (self->execution.route == NULL)
    return NULL;
  if (g_str_has_prefix (name, "route:") && strchr (name + strlen ("route:"), ':') == NULL)
    return g_strconcat ("route:", drover_exchange_get_route_id (self), strchr (name, ':'), NULL);

  return g_str_has_prefix (name, "route:") || g_str_has_prefix (name, "global:") ? g_strdup (name) : NULL;
}

/**
 * drover_exchange_dup_variable:
 * @self: an exchange
 * @name: a variable's name. The prefix `global:` selects the context's variables, and `route:` the route's.
 *
 * Returns: (transfer full) (nullable): its value
 *
 * Since: 0.1
 */
DroverValue *
drover_exchange_dup_variable (DroverExchange *self, const char *name)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (name != NULL, NULL);

  g_autofree char *shared_key = dup_shared_key (self, name);

  if (shared_key == NULL)
    return drover_value_ref (drover_map_get (self->message.variables, name, strlen (name), FALSE));

  DroverSharedVariables *shared = drover_routing_hooks->get_shared_variables (self->execution.route);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&shared->lock);

  return drover_value_ref (drover_map_get (shared->values, shared_key, strlen (shared_key), FALSE));
}

/**
 * drover_exchange_set_variable:
 * @self: an exchange
 * @name: a variable's name, as for drover_exchange_dup_variable()
 * @value: (transfer full) (nullable): its value, or %NULL to remove it
 *
 * Since: 0.1
 */
void
drover_exchange_set_variable (DroverExchange *self, const char *name, DroverValue *value)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (name != NULL);

  g_autofree char *shared_key = dup_shared_key (self, name);
  g_autoptr (DroverValue) key = drover_value_new_text (shared_key != NULL ? shared_key : name, -1);

  if (shared_key != NULL)
    {
      DroverSharedVariables *shared = drover_routing_hooks->get_shared_variables (self->execution.route);
      g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&shared->lock);

      drover_map_set (&shared->values, key, value, FALSE);
      return;
    }

  drover_exchange_lock_message (self);
  drover_map_set (&self->message.variables, key, value, FALSE);
  drover_exchange_unlock_message (self);
}

/**
 * drover_exchange_list_variables:
 * @self: an exchange
 *
 * Returns: (transfer full): the names of its own variables, in the order in which they were set
 *
 * Since: 0.1
 */
char **
drover_exchange_list_variables (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return drover_map_list_names (self->message.variables);
}

/**
 * drover_exchange_take_variable:
 * @self: an exchange
 * @name: a variable's name
 * @value: (transfer full) (nullable): the new value
 *
 * The same as drover_exchange_set_variable(), with the name that GLib gives a setter that takes ownership.
 *
 * Since: 0.2
 */
void
drover_exchange_take_variable (DroverExchange *self, const char *name, DroverValue *value)
{
  drover_exchange_set_variable (self, name, value);
}
