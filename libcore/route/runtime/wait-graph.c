/* The wait-for graph with which a component finds sends that can never complete.
 *
 * A node is *blocked* if the weights of its blocked dependencies add up to its threshold:
 * - a waiting send depends on the consumer of its queue;
 * - a consumer depends on each of its limits, and a limit on the roots that count towards it;
 * - an exchange depends on its suspensions and on those of its branches;
 * - a suspension depends on the copy whose end it awaits, or on a resource such as a throttle's permits;
 * - a resource depends on the exchanges that hold it.
 *
 * The result is the largest consistent set of blocked nodes: all start as blocked, and those below their threshold are
 * unblocked until none is. That takes linear time. A finite set in which every node has a blocked dependency contains
 * a cycle, so nothing is blocked in an acyclic graph.
 *
 * The routes keep running while the graph is built. Afterwards, each suspension that has ended is unblocked, so the
 * remaining ones were all active at one instant. One thread uses a graph. */

#include "consumer-bytes-private.h"
#include "route-private.h"
#include "route/endpoint/endpoint-private.h"
#include "suspension-private.h"

typedef enum
{
  NODE_SUSPENSION,
  NODE_EXCHANGE,
  NODE_RESOURCE,
  NODE_CONSUMER,
  NODE_PERMIT_LIMIT,
  NODE_COUNT_LIMIT,
  NODE_BYTE_LIMIT,
  N_NODE_KINDS,
} NodeKind;

typedef struct _Edge Edge;

typedef struct
{
  gint64 threshold;
  gint64 blocked_weight; /* the sum over its blocked dependencies */
  Edge *dependencies;
  Edge *dependents;
  gboolean is_blocked;
  gboolean is_scanned;        /* for a consumer: the suspensions of its roots are in the graph */
  gboolean has_holder_edges;  /* for an exchange: its resources depend on it */
  gconstpointer visited_from; /* the start of the last traversal that reached it */
} Node;

struct _Edge
{
  Node *dependent;
  Node *dependency;
  gint64 weight;
  Edge *next_dependency; /* of `dependent` */
  Edge *next_dependent;  /* of `dependency` */
};

typedef struct
{
  Node *node;
  Node *consumer;
} Send;

struct _DroverWaitGraph
{
  GHashTable *nodes[N_NODE_KINDS]; /* object → Node. The graph has a reference to each suspension, and to no other. */
  GArray *sends;                   /* of Send */
  GPtrArray *unscanned;            /* suspensions whose root's route may not have been scanned */
};

static void
free_node (gpointer data)
{
  g_autofree Node *node = data;

  while (node->dependencies != NULL)
    {
      g_autofree Edge *edge = node->dependencies;

      node->dependencies = edge->next_dependency;
    }
}

/**
 * drover_wait_graph_new: (skip)
 *
 * Returns: (transfer full): an empty wait-for graph, for use by one thread
 *
 * Since: 0.2
 */
DroverWaitGraph *
drover_wait_graph_new (void)
{
  DroverWaitGraph *self = g_new (DroverWaitGraph, 1);

  for (NodeKind kind = 0; kind < N_NODE_KINDS; kind++)
    self->nodes[kind] = g_hash_table_new_full (
        NULL, NULL, kind == NODE_SUSPENSION ? (GDestroyNotify) drover_suspension_unref : NULL, free_node);
  self->sends = g_array_new (FALSE, FALSE, sizeof (Send));
  self->unscanned = g_ptr_array_new ();
  return self;
}

/**
 * drover_wait_graph_free: (skip)
 * @self: (transfer full): a graph
 *
 * Frees the graph. That can finalize endpoints, so the caller must hold no lock.
 *
 * Since: 0.2
 */
void
drover_wait_graph_free (DroverWaitGraph *self)
{
  g_return_if_fail (self != NULL);

  for (NodeKind kind = 0; kind < N_NODE_KINDS; kind++)
    g_hash_table_unref (self->nodes[kind]);
  g_array_unref (self->sends);
  g_ptr_array_unref (self->unscanned);
  g_free (self);
}

static Node *
ensure_node (DroverWaitGraph *self, NodeKind kind, gpointer object)
{
  Node *node = g_hash_table_lookup (self->nodes[kind], object);

  if (node != NULL)
    return node;

  /* A resource for which nothing waits is never blocked. */
  node = g_new (Node, 1);
  *node = (Node){ .threshold = kind == NODE_RESOURCE ? G_MAXINT64 : 1, .is_blocked = TRUE };
  g_hash_table_insert (self->nodes[kind], object, node);
  if (kind == NODE_SUSPENSION)
    g_ptr_array_add (self->unscanned, drover_suspension_ref (object));
  return node;
}

static void
add_edge (Node *dependent, Node *dependency, gint64 weight)
{
  Edge edge = { dependent, dependency, weight, dependent->dependencies, dependency->dependents };

  dependent->dependencies = dependency->dependents = g_memdup2 (&edge, sizeof edge);
  dependent->blocked_weight += weight;
}

/* A DroverSuspensionFunc. The exchange and its ancestors are waiting, so no thread changes them. */
static void
add_suspension (const DroverSuspensionState *state, gpointer data)
{
  DroverWaitGraph *self = data;
  Node *node = ensure_node (self, NODE_SUSPENSION, state->suspension);
  DroverExchange *root = state->exchange->root;
  DroverSuspension *waiters[] = { state->parent, root->completion.requester };

  if (state->resource != NULL)
    {
      Node *resource = ensure_node (self, NODE_RESOURCE, state->resource);

      resource->threshold = state->max_holders;
      add_edge (node, resource, 1);
    }

  for (gsize i = 0; i < G_N_ELEMENTS (waiters); i++)
    if (waiters[i] != NULL)
      add_edge (ensure_node (self, NODE_SUSPENSION, waiters[i]), node, 1);

  for (DroverExchange *exchange = state->exchange; exchange != NULL; exchange = exchange->parent)
    {
      Node *holder = ensure_node (self, NODE_EXCHANGE, exchange);

      add_edge (holder, node, 1);
      if (holder->has_holder_edges)
        break;

      g_autoptr (GPtrArray) resources = drover_exchange_list_completion_data (exchange);

      for (guint i = 0; i < resources->len; i++)
        add_edge (ensure_node (self, NODE_RESOURCE, resources->pdata[i]), holder, 1);
      holder->has_holder_edges = TRUE;
      node = holder;
    }
}

static Node *
add_limit (DroverWaitGraph *self, NodeKind kind, DroverRoute *route, gint64 threshold)
{
  Node *limit = ensure_node (self, kind, route);

  limit->threshold = threshold;
  add_edge (ensure_node (self, NODE_CONSUMER, route), limit, 1);
  return limit;
}

/* Adds the limits of @route, and the suspensions of its roots. Returns the node of its consumer. */
static Node *
scan_route (DroverWaitGraph *self, DroverRoute *route)
{
  Node *consumer = ensure_node (self, NODE_CONSUMER, route);

  /* A polled endpoint has no limits: any exchange may come to fetch from it. */
  if (consumer->is_scanned || route->polled.wake != NULL)
    return consumer;

  Node *permits = add_limit (self, NODE_PERMIT_LIMIT, route, route->consumer_settings.concurrency);
  Node *count = add_limit (self, NODE_COUNT_LIMIT, route, route->consumer_settings.max_in_flight);
  Node *bytes = add_limit (self, NODE_BYTE_LIMIT, route, route->consumer_settings.max_in_flight_bytes);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&route->lock);

  consumer->is_scanned = TRUE;
  for (GList *link = route->inflight.roots.head; link != NULL; link = link->next)
    {
      DroverExchange *root = link->data;

      if (!drover_exchange_foreach_suspension (root, add_suspension, self))
        continue;

      Node *node = ensure_node (self, NODE_EXCHANGE, root);
      gint64 charge = root->root_state.is_async_copy ? 0 : drover_byte_charge_get (&root->root_state.byte_charge);

      add_edge (count, node, 1);
      if (charge > 0)
        add_edge (bytes, node, charge);
      if (load_relaxed (&root->root_state.permit) == DROVER_PERMIT_HELD_BY_EXCHANGE)
        add_edge (permits, node, 1);
    }

  return consumer;
}

/**
 * drover_wait_graph_add_send: (skip)
 * @self: a graph
 * @suspension: (transfer none): the suspension of a sender
 * @consumer: (transfer none): the consumer that must fetch a message before the sender can continue
 *
 * Adds a waiting send, and whatever it depends on. The caller may hold a component's lock. The sends are numbered from
 * 0. Add those for one consumer consecutively.
 *
 * Since: 0.2
 */
void
drover_wait_graph_add_send (DroverWaitGraph *self, DroverSuspension *suspension, DroverEndpoint *consumer)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (suspension != NULL);
  g_return_if_fail (DROVER_IS_ENDPOINT (consumer));

  Send send = { ensure_node (self, NODE_SUSPENSION, suspension),
                scan_route (self, drover_endpoint_get_route (consumer)) };

  add_edge (send.node, send.consumer, 1);
  g_array_append_val (self->sends, send);
}

static void
unblock_nodes (DroverWaitGraph *self)
{
  g_autoptr (GPtrArray) unblocked = g_ptr_array_new ();

  for (NodeKind kind = 0; kind < N_NODE_KINDS; kind++)
    {
      GHashTableIter iterator;
      gpointer object, value;

      for (g_hash_table_iter_init (&iterator, self->nodes[kind]); g_hash_table_iter_next (&iterator, &object, &value);)
        {
          Node *node = value;

          node->is_blocked = node->blocked_weight >= node->threshold
                             && (kind != NODE_SUSPENSION || !drover_suspension_has_ended (object));
          if (!node->is_blocked)
            g_ptr_array_add (unblocked, node);
        }
    }

  for (guint i = 0; i < unblocked->len; i++)
    for (Edge *edge = ((Node *) unblocked->pdata[i])->dependents; edge != NULL; edge = edge->next_dependent)
      if ((edge->dependent->blocked_weight -= edge->weight) < edge->dependent->threshold && edge->dependent->is_blocked)
        {
          edge->dependent->is_blocked = FALSE;
          g_ptr_array_add (unblocked, edge->dependent);
        }
}

/* Sets `visited_from` of the blocked nodes on which @start depends, directly or not. */
static void
visit_blocked_dependencies (Node *start)
{
  g_autoptr (GPtrArray) visited = g_ptr_array_new ();

  g_ptr_array_add (visited, start);
  for (guint i = 0; i < visited->len; i++)
    for (Edge *edge = ((Node *) visited->pdata[i])->dependencies; edge != NULL; edge = edge->next_dependency)
      if (edge->dependency->is_blocked && edge->dependency->visited_from != start)
        {
          edge->dependency->visited_from = start;
          g_ptr_array_add (visited, edge->dependency);
        }
}

/**
 * drover_wait_graph_find_deadlocks: (skip)
 * @self: a graph, on which it has not been called yet
 *
 * Finds the sends that can never complete and are part of a cycle, as opposed to those that only wait behind one. The
 * caller may hold a component's lock, and must check afterwards that the queues are still full.
 *
 * Returns: (transfer full) (element-type guint): the numbers of those sends, in ascending order
 *
 * Since: 0.2
 */
GArray *
drover_wait_graph_find_deadlocks (DroverWaitGraph *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  GArray *indexes = g_array_new (FALSE, FALSE, sizeof (guint));
  Node *visited_consumer = NULL;

  /* Scanning a route appends to the array. */
  for (guint i = 0; i < self->unscanned->len; i++)
    scan_route (self, drover_suspension_get_root (self->unscanned->pdata[i])->root_state.owner);
  unblock_nodes (self);

  for (guint i = 0; i < self->sends->len; i++)
    {
      const Send *send = &g_array_index (self->sends, Send, i);

      if (send->node->is_blocked && send->consumer != visited_consumer)
        visit_blocked_dependencies (visited_consumer = send->consumer);
      if (send->node->is_blocked && send->node->visited_from == send->consumer)
        g_array_append_val (indexes, i);
    }

  return indexes;
}
