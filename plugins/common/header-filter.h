#pragma once

#include <drover/drover.h>

/* Headers whose names begin with Camel or org.apache.camel, in any letter case, are internal: they control components.
 * They are neither received nor sent, so an external sender cannot choose a file name or a URI. */

gboolean header_is_internal (const char *name);

/* Sets a header that came from outside, unless it is internal. Takes @value. */
void header_receive (DroverExchange *exchange, const char *name, DroverValue *value);

/* Iterates over the headers that may be sent, which are those that are neither internal nor a client's credentials:
 *
 *   for (HeaderIterator header = { exchange }; header_iterator_next (&header);)
 */
typedef struct
{
  DroverExchange *exchange;
  const char *name;
  DroverValue *value;
  DroverHeaderKind kind;
  guint index;
} HeaderIterator;

gboolean header_iterator_next (HeaderIterator *self);
