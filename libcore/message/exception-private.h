/* Maps errors to the names of Java's exception classes, by which routes catch them. */

#pragma once

#include "value-private.h"

#include <drover/message/drover-exchange.h>

GError *drover_exception_new (const char *type, const char *message);
const char *drover_exception_get_type_name (const GError *error);
int drover_exception_get_distance (const GError *error, const char *type);
DroverValue *drover_value_new_error (const GError *error);
const GError *drover_exchange_get_exception (DroverExchange *self);
