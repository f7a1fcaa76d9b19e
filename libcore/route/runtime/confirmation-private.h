/* The part of confirmation.c that ends a root. */

#pragma once

#include "route-private.h"

gboolean drover_root_await_confirmations (DroverExchange *root);

/* Makes the branches and internal roots of @self wait for their confirmations, for the next five minutes. */
static inline void
drover_route_await_part_confirmations (DroverRoute *self)
{
  store_relaxed (&self->branches_wait_until, g_get_monotonic_time () + 5 * G_TIME_SPAN_MINUTE);
}

/* Returns whether @exchange is a branch or an internal root that must wait for its sends to be confirmed. */
static inline gboolean
drover_branch_must_await_confirmation (DroverExchange *exchange)
{
  gint64 end_time = load_relaxed (&exchange->root->root_state.owner->branches_wait_until);

  return G_UNLIKELY (end_time != 0) && (exchange->parent != NULL || exchange->root_state.is_internal)
         && g_get_monotonic_time () < end_time;
}

/* Returns whether @root has continued past an unconfirmed send, or is about to send a reply through a broker. */
static inline gboolean
drover_root_may_await_confirmations (DroverExchange *root)
{
  DroverRoute *route = root->root_state.owner;

  return G_UNLIKELY (load_relaxed (&root->root_state.confirmation) != NULL)
         || (root->expects_reply && !route->consumer_settings.is_server && route->source != NULL
             && root->completion.on_routed != NULL && root->completion.requester == NULL);
}
