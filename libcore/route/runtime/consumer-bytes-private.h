/* The limit on the bytes that a route has in flight. See consumer-bytes.c. */

#pragma once

#include "message/exchange-private.h"

#include <drover/route/drover-route.h>

/* A charge counts units of this many bytes, so that it fits 32 bits. */
constexpr gsize DROVER_CHARGE_UNIT = 1024;

void drover_route_set_byte_limit (DroverRoute *self, gint64 max_bytes);
gsize drover_exchange_charge_bytes (DroverExchange *self);
gboolean drover_route_is_copy_over_byte_limit (DroverRoute *self, DroverExchange *copy);
gint64 drover_byte_charge_get (DroverByteCharge *charge);
void drover_byte_charge_close (DroverByteCharge *charge, _Atomic gint64 *total);
void drover_root_close_byte_charge (DroverExchange *root);
