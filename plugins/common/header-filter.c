/* Filters the headers that enter and leave through a component (Camel's HeaderFilterStrategy). */

#include "header-filter.h"

#include <string.h>

#define HAS_PREFIX_IGNORING_CASE(name, prefix)                                                                         \
  ((*(name) | ('a' - 'A')) == *(prefix) && g_ascii_strncasecmp (name, prefix, strlen (prefix)) == 0)

gboolean
header_is_internal (const char *name)
{
  return HAS_PREFIX_IGNORING_CASE (name, "camel") || HAS_PREFIX_IGNORING_CASE (name, "org.apache.camel");
}

void
header_receive (DroverExchange *exchange, const char *name, DroverValue *value)
{
  if (header_is_internal (name))
    drover_value_unref (value);
  else
    drover_exchange_set_header (exchange, name, value);
}

gboolean
header_iterator_next (HeaderIterator *self)
{
  while ((self->value = drover_exchange_get_header_at (self->exchange, self->index++, &self->name, &self->kind))
         != NULL)
    if (self->kind != DROVER_HEADER_KIND_CREDENTIAL && !header_is_internal (self->name))
      return TRUE;

  return FALSE;
}
