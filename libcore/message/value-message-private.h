/* Values that hold a whole message, such as the members of an aggregated group. */

#pragma once

#include "value-private.h"

#include <drover/message/drover-exchange.h>

DroverValue *drover_value_new_message (DroverExchange *exchange);
