/* Getters that return a new reference, which replace the borrowing getters in language bindings. lgi takes no reference
 * to a borrowed value, so a script that read a value and then replaced it would use freed memory. */

#include <drover/message/drover-exchange.h>

/**
 * drover_exchange_dup_body: (rename-to drover_exchange_get_body)
 * @self: an exchange
 *
 * Returns: (transfer full) (nullable): its body
 *
 * Since: 0.1
 */
DroverValue *
drover_exchange_dup_body (DroverExchange *self)
{
  return drover_value_ref (drover_exchange_get_body (self));
}

/**
 * drover_exchange_dup_header: (rename-to drover_exchange_get_header)
 * @self: an exchange
 * @name: a header's name, which is case-insensitive
 *
 * Returns: (transfer full) (nullable): its value
 *
 * Since: 0.1
 */
DroverValue *
drover_exchange_dup_header (DroverExchange *self, const char *name)
{
  return drover_value_ref (drover_exchange_get_header (self, name));
}

/**
 * drover_exchange_dup_property: (rename-to drover_exchange_get_property)
 * @self: an exchange
 * @name: a property's name
 *
 * Returns: (transfer full) (nullable): its value
 *
 * Since: 0.1
 */
DroverValue *
drover_exchange_dup_property (DroverExchange *self, const char *name)
{
  return drover_value_ref (drover_exchange_get_property (self, name));
}

/**
 * drover_value_dup_item: (rename-to drover_value_get_item)
 * @self: a value
 * @index: less than drover_value_get_n_items()
 *
 * Returns: (transfer full): that item
 *
 * Since: 0.1
 */
DroverValue *
drover_value_dup_item (DroverValue *self, gsize index)
{
  return drover_value_ref (drover_value_get_item (self, index));
}
