/* Values that hold a whole message, such as the members of an aggregated group. */

#include "value-message-private.h"

#include "exchange-private.h"

/* Takes ownership of @exchange. The value's text is that of the body. */
DroverValue *
drover_value_new_message (DroverExchange *exchange)
{
  DroverValue *body = drover_value_get_decoded (exchange->message.body);
  DroverValue *self = drover_value_new_text (body != NULL ? body->text : "", body != NULL ? body->length : 0);

  self->type = DROVER_VALUE_TYPE_MESSAGE;
  self->message = exchange;
  return self;
}
