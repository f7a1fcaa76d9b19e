/* The content of an exchange: everything that a step can read or change. */

#pragma once

#include "value-private.h"

/* Each field is a reference, or NULL. A step also keeps one by value, to restore the exchange's content later. */
typedef struct
{
  DroverValue *body;
  DroverMap *headers;
  DroverMap *properties;
  DroverMap *variables;
} DroverMessage;

static inline void
drover_message_clear (DroverMessage *self)
{
  drover_value_unref (self->body);
  drover_map_unref (self->headers);
  drover_map_unref (self->properties);
  drover_map_unref (self->variables);
}

/* These take ownership of @value, and remove the entry if it is NULL. */
void drover_exchange_put_header (DroverExchange *self, DroverValue *name, DroverValue *value);
void drover_exchange_put_property (DroverExchange *self, DroverValue *name, DroverValue *value);

void drover_exchange_restore_message (DroverExchange *self, const DroverMessage *message);
void drover_exchange_adopt_result (DroverExchange *self, DroverExchange *source);
