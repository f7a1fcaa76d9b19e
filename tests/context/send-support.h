/* Starts a built route, and sends requests to direct:in. */

#pragma once

#include "test-support.h"

static inline DroverFuture *
begin_send (DroverContext *context, DroverExchange *exchange)
{
  g_autoptr (GError) error = NULL;
  DroverFuture *future = drover_context_send (context, "direct:in", exchange, NULL, DROVER_UNTIL_ROUTED, &error);

  g_assert_no_error (error);
  return future;
}

/* Sends @body, and checks that the reply's body, or else the error message, is @expected. */
static inline void
assert_reply (DroverContext *context, const char *body, const char *expected)
{
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (GError) error = NULL;

  drover_exchange_set_body (exchange, drover_value_new_text (body, -1));

  g_autoptr (DroverFuture) future = begin_send (context, exchange);
  gboolean routed = drover_future_wait (future, G_TIME_SPAN_MINUTE, NULL, &error);

  g_assert_cmpstr (routed ? drover_value_get_text (drover_exchange_get_body (exchange)) : error->message, ==, expected);
}

static inline void
start_route (DroverContext *context, DroverRouteBuilder *route)
{
  g_autoptr (GError) error = NULL;

  if (drover_context_add_route (context, route, &error))
    drover_context_start (context, &error);
  g_assert_no_error (error);
}
