/* Claims the restorable messages of a store, and distributes them to the routes.
 *
 * A *scan* keeps only the ids of the messages. Each route receives its *assignment* when it starts, before its consumer
 * opens: the members of groups rejoin their aggregate steps at once, and the rest go to its restore queue. A message
 * that no route can take now is released again, and one whose step has changed is kept for an operator. */

#include "restorer-private.h"

#include "base/log-private.h"
#include "lifecycle/controller-private.h"
#include "message-saver-private.h"
#include "restore-queue-private.h"
#include "resume-position-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/engine/engine-routes-private.h"
#include "route/engine/engine-state-private.h"
#include "route/engine/producer-template-private.h"
#include "route/runtime/route-private.h"
#include "route/runtime/unit-of-work-private.h"
#include "store-worker-private.h"

/* The most messages that a scan has in memory. It claims them without their content. */
constexpr guint MAX_CLAIM_COUNT = 8192;

#define CHANGED_CAUSE DROVER_KEPT_PREFIX "its route has changed at or before its step"
#define DAMAGED_CAUSE DROVER_KEPT_PREFIX "its position is damaged"

/* The lists of an assignment, in the order in which they are restored. */
typedef enum
{
  LIST_MEMBERS,
  LIST_INTERRUPTED, /* these had left their queue, so they are older than the next */
  LIST_QUEUED,
  LIST_COUNT,
} ListKind;

typedef struct
{
  GArray *ids[LIST_COUNT];
} Assignment;

struct _DroverRestorer
{
  DroverEngine *engine;            /* the owner; borrowed */
  GHashTable *assignments;         /* a reference to a route that is about to start → its Assignment */
  GPtrArray *polled_routes;        /* those that have been given messages */
  _Atomic gboolean is_scan_needed; /* sequentially consistent */
  guint start_count;               /* the routes that the context's start has yet to start, which need no new scan */
};

typedef struct
{
  DroverStore *store;
  DroverRestorer *restorer;
  GHashTable *routes;    /* id → a route that can take messages */
  GHashTable *consumers; /* a queue's URI → one of those routes, or a polled route, that consumes it alone */
  GArray *send_ids;
  GArray *unassigned_ids;
  GArray *changed_ids;
  GArray *damaged_ids;
  guint assigned_count;
} Scan;

static GArray *
create_id_array (void)
{
  return g_array_new (FALSE, FALSE, sizeof (gint64));
}

static void
free_assignment (gpointer data)
{
  Assignment *assignment = data;

  for (ListKind kind = 0; kind < LIST_COUNT; kind++)
    g_array_unref (assignment->ids[kind]);
  g_free (assignment);
}

DroverRestorer *
drover_restorer_new (DroverEngine *engine)
{
  DroverRestorer *self = g_new0 (DroverRestorer, 1);

  self->engine = engine;
  self->assignments = g_hash_table_new_full (NULL, NULL, g_object_unref, free_assignment);
  self->polled_routes = g_ptr_array_new_with_free_func (g_object_unref);
  return self;
}

void
drover_restorer_free (DroverRestorer *self)
{
  g_hash_table_unref (self->assignments);
  g_ptr_array_unref (self->polled_routes);
  g_free (self);
}

void
drover_restorer_request_scan (DroverRestorer *self)
{
  atomic_store (&self->is_scan_needed, TRUE);
}

/* Returns the URI of the source of @self, without its options. */
char *
drover_route_dup_queue_uri (DroverRoute *self)
{
  const char *uri = drover_endpoint_get_uri (self->source);

  return g_strndup (uri, strcspn (uri, "?"));
}

static void
assign_message (Scan *scan, DroverRoute *route, ListKind kind, gint64 id)
{
  Assignment *assignment = g_hash_table_lookup (scan->restorer->assignments, route);

  if (assignment == NULL)
    {
      assignment = g_new (Assignment, 1);
      for (ListKind i = 0; i < LIST_COUNT; i++)
        assignment->ids[i] = create_id_array ();
      g_hash_table_insert (scan->restorer->assignments, g_object_ref (route), assignment);
    }

  g_array_append_val (assignment->ids[kind], id);
  scan->assigned_count++;
}

static DroverRoute *
lookup_route (GHashTable *routes, const char *key)
{
  return key != NULL ? g_hash_table_lookup (routes, key) : NULL;
}

/* Returns the route that had the queued @message if that still consumes its queue, else the queue's only consumer. */
static DroverRoute *
find_consumer (Scan *scan, DroverStoredMessage *message)
{
  const char *uri = drover_stored_message_get_field (message, DROVER_STORED_FIELD_ENDPOINT_URI);
  DroverRoute *route =
      lookup_route (scan->routes, drover_stored_message_get_field (message, DROVER_STORED_FIELD_ROUTE_ID));
  g_autofree char *route_uri = route != NULL ? drover_route_dup_queue_uri (route) : NULL;

  return route != NULL && (uri == NULL || g_str_equal (uri, route_uri)) ? route : lookup_route (scan->consumers, uri);
}

/* A message that was kept for an operator is restorable only after a replay. */
static gboolean
was_replayed (DroverStoredMessage *message)
{
  const char *cause = drover_stored_message_get_field (message, DROVER_STORED_FIELD_CAUSE);

  return drover_stored_message_get_kind (message) == DROVER_STORED_KIND_FAILED
         || (cause != NULL && g_str_has_prefix (cause, DROVER_KEPT_PREFIX));
}

/* Assigns @entry to a route and returns NULL, or returns the list of @scan that it belongs in. */
static GArray *
classify_message (Scan *scan, DroverStoredMessage *entry, gint64 id)
{
  DroverStoredKind kind = drover_stored_message_get_kind (entry);
  DroverRoute *route;

  if (kind == DROVER_STORED_KIND_QUEUED)
    {
      if ((route = find_consumer (scan, entry)) != NULL)
        assign_message (scan, route, LIST_QUEUED, id);
      return route != NULL ? NULL : scan->unassigned_ids;
    }

  g_autoptr (GError) error = NULL;
  g_autoptr (DroverStoredMessage) message = drover_store_read (scan->store, id, &error);

  if (message == NULL)
    {
      drover_log_internal (DROVER_LOG_LEVEL_ERROR, "Cannot restore message %" G_GINT64_FORMAT ": %s", id,
                           error->message);
      return scan->unassigned_ids;
    }

  DroverValue *position = drover_stored_message_get_attribute (message, DROVER_ATTRIBUTE_POSITION);

  if (!drover_position_is_valid (position))
    return scan->damaged_ids;
  if (drover_stored_message_get_attribute (message, DROVER_ATTRIBUTE_SEND_URI) != NULL)
    return scan->send_ids;
  if ((route = lookup_route (scan->routes, drover_position_get_route_id (position))) == NULL)
    return scan->unassigned_ids;

  if (kind == DROVER_STORED_KIND_GROUP)
    {
      if (drover_position_find_stateful_step (position, route, was_replayed (message)) == NULL)
        return scan->changed_ids;

      assign_message (scan, route, LIST_MEMBERS, id);
      return NULL;
    }

  DroverPositionMatch match = drover_position_match (position, scan->restorer->engine);

  if (match == DROVER_POSITION_MISSING)
    return scan->unassigned_ids;
  if (match == DROVER_POSITION_CHANGED && !was_replayed (message))
    return scan->changed_ids;

  assign_message (scan, route, LIST_INTERRUPTED, id);
  return NULL;
}

static void
add_route (Scan *scan, DroverRoute *route)
{
  gboolean is_polled = route->polled.wake != NULL;

  if (!is_polled)
    g_hash_table_insert (scan->routes, route->id, route);
  if (!is_polled && drover_endpoint_get_exclusive_name (route->source) == NULL)
    return;

  g_hash_table_insert (scan->consumers, drover_route_dup_queue_uri (route), route);
}

static gboolean
is_running (DroverRoute *route)
{
  DroverStatus status = drover_service_get_status (DROVER_SERVICE (route));

  return (status == DROVER_STATUS_STARTED || status == DROVER_STATUS_SUSPENDED)
         && !atomic_load (&route->lifecycle.is_being_replaced);
}

static void
release_messages (DroverStore *store, GArray *ids, DroverStoredState state, const char *cause)
{
  g_autoptr (GError) error = NULL;

  if (ids->len > 0 && !drover_store_release (store, &g_array_index (ids, gint64, 0), ids->len, state, cause, &error))
    drover_log_internal (DROVER_LOG_LEVEL_WARN,
                         "Cannot release %u stored messages, which stay claimed until this process exits: %s", ids->len,
                         error->message);
}

/* Repeats the sends from code @ids. There are at most `max-in-flight` of each shutdown. */
static void
restore_sends (DroverRestorer *self, DroverStore *store, GArray *ids)
{
  for (guint i = 0; i < ids->len; i++)
    {
      gint64 id = g_array_index (ids, gint64, i);
      g_autoptr (DroverStoredMessage) message = NULL;
      g_autoptr (DroverExchange) exchange = drover_store_read_exchange (store, id, &message);
      g_autoptr (GError) error = NULL;
      g_autoptr (DroverFuture) future =
          exchange == NULL ? NULL
                           : drover_producer_template_send (
                                 self->engine->producer_template,
                                 drover_stored_message_get_attribute (message, DROVER_ATTRIBUTE_SEND_URI)->text,
                                 exchange, TRUE, FALSE, &error);
      g_autofree char *cause = error != NULL ? g_strconcat (DROVER_KEPT_PREFIX, error->message, NULL) : NULL;

      if (cause != NULL)
        drover_store_release (store, &id, 1, DROVER_STORED_STATE_KEPT, cause, NULL);
    }
}

static void
restore_member (DroverRoute *route, DroverStore *store, gint64 id)
{
  g_autoptr (DroverStoredMessage) message = NULL;
  g_autoptr (DroverExchange) member = drover_store_read_exchange (store, id, &message);
  gint64 remaining_time = -1;

  if (member == NULL)
    return;

  DroverValue *position = drover_stored_message_get_attribute (message, DROVER_ATTRIBUTE_POSITION);
  DroverStep *step = drover_position_find_stateful_step (position, route, TRUE);
  const char *key = drover_stored_message_get_field (message, DROVER_STORED_FIELD_GROUP_KEY);

  drover_value_get_integer (drover_stored_message_get_attribute (message, DROVER_ATTRIBUTE_REMAINING), &remaining_time);
  drover_exchange_set_route (member, route, load_relaxed (&route->abandonment.epoch));
  drover_exchange_set_unit_of_work (member, drover_unit_of_work_new_restored (route, member));
  step->klass->restore (step, member, key != NULL ? key : "", remaining_time);
  if (member->outcome.error == NULL)
    return;

  g_autofree char *cause = g_strconcat (DROVER_KEPT_PREFIX, member->outcome.error->message, NULL);

  if (drover_unit_of_work_steal_stored_id (member->completion.unit_of_work) != 0)
    drover_store_release (store, &id, 1, DROVER_STORED_STATE_KEPT, cause, NULL);
  drover_log (DROVER_LOG_LEVEL_ERROR, route->id, "Stored message %" G_GINT64_FORMAT " was %s", id, cause);
}

static void
apply_assignment (DroverRestorer *self, DroverRoute *route)
{
  Assignment *assignment = g_hash_table_lookup (self->assignments, route);

  if (assignment == NULL)
    return;

  g_autoptr (DroverStore) store = drover_engine_dup_store (self->engine);

  atomic_store (&route->is_restoring_groups, TRUE);
  for (guint i = 0; i < assignment->ids[LIST_MEMBERS]->len; i++)
    restore_member (route, store, g_array_index (assignment->ids[LIST_MEMBERS], gint64, i));
  atomic_store (&route->is_restoring_groups, FALSE);
  drover_route_add_restored (route, assignment->ids[LIST_INTERRUPTED]);
  drover_route_add_restored (route, assignment->ids[LIST_QUEUED]);
  if (route->polled.wake != NULL && !g_ptr_array_find (self->polled_routes, route, NULL))
    g_ptr_array_add (self->polled_routes, g_object_ref (route));
  g_hash_table_remove (self->assignments, route);
}

static void
claim_messages (Scan *scan)
{
  g_autoptr (GError) error = NULL;

  for (gint64 id = 0;;)
    {
      g_autoptr (GPtrArray) messages = drover_store_claim (scan->store, id, MAX_CLAIM_COUNT, 0, &error);

      if (messages == NULL)
        drover_log_internal (DROVER_LOG_LEVEL_ERROR, "Cannot restore stored messages: %s", error->message);
      if (messages == NULL || messages->len == 0)
        return;

      for (guint i = 0; i < messages->len; i++)
        {
          id = drover_stored_message_get_id (messages->pdata[i]);

          GArray *ids = classify_message (scan, messages->pdata[i], id);

          if (ids != NULL)
            g_array_append_val (ids, id);
        }
    }
}

static void
log_remaining_messages (DroverStore *store, guint unassigned_count)
{
  DroverStoreCounts counts;

  if (unassigned_count > 0)
    drover_log_internal (DROVER_LOG_LEVEL_WARN,
                         "%u stored %s not restored, because the route or the queue's consumer is missing or stopped; "
                         "see \"drover store list\"",
                         unassigned_count, unassigned_count == 1 ? "message is" : "messages are");
  if (drover_store_count (store, &counts, NULL) && counts.kept > 0)
    drover_log_internal (DROVER_LOG_LEVEL_WARN,
                         "%" G_GUINT64_FORMAT " stored %s not restored, having failed or being impossible to resume; "
                         "see \"drover store list\" and \"drover store replay\"",
                         counts.kept, counts.kept == 1 ? "message is" : "messages are");
}

/* Distributes the restorable messages to the running routes, to @starting_route unless that is NULL, and with
 * @is_context_starting to the routes that start automatically. */
static void
scan_store (DroverRestorer *self, DroverRoute *starting_route, gboolean is_context_starting)
{
  g_autoptr (DroverStore) store = drover_engine_dup_store (self->engine);
  g_autoptr (DroverController) controller = store != NULL ? g_weak_ref_get (&self->engine->controller) : NULL;

  if (controller == NULL || !drover_controller_is_running (controller))
    return;

  g_autoptr (GPtrArray) services = drover_controller_list (controller);
  g_autoptr (GPtrArray) polled_routes = drover_engine_list_polled_routes (self->engine);
  g_autoptr (GPtrArray) running_routes = g_ptr_array_copy (polled_routes, (GCopyFunc) (GCallback) g_object_ref, NULL);
  g_autoptr (GHashTable) routes = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GHashTable) consumers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GArray) send_ids = create_id_array ();
  g_autoptr (GArray) unassigned_ids = create_id_array ();
  g_autoptr (GArray) changed_ids = create_id_array ();
  g_autoptr (GArray) damaged_ids = create_id_array ();
  Scan scan = { store, self, routes, consumers, send_ids, unassigned_ids, changed_ids, damaged_ids };

  for (guint i = 0; i < polled_routes->len; i++)
    add_route (&scan, polled_routes->pdata[i]);
  for (guint i = 0; i < services->len; i++)
    {
      DroverRoute *route = DROVER_IS_ROUTE (services->pdata[i]) ? services->pdata[i] : NULL;

      if (route != NULL && is_running (route))
        g_ptr_array_add (running_routes, g_object_ref (route));
      else if (route != NULL && is_context_starting && route->settings.auto_startup)
        self->start_count++;
      else
        continue;
      add_route (&scan, route);
    }
  if (starting_route != NULL)
    add_route (&scan, starting_route);

  atomic_store (&self->is_scan_needed, FALSE);
  claim_messages (&scan);
  release_messages (store, unassigned_ids, DROVER_STORED_STATE_RESTORABLE, NULL);
  release_messages (store, changed_ids, DROVER_STORED_STATE_KEPT, CHANGED_CAUSE);
  release_messages (store, damaged_ids, DROVER_STORED_STATE_KEPT, DAMAGED_CAUSE);
  if (unassigned_ids->len > 0)
    drover_restorer_request_scan (self);

  guint restored_count = scan.assigned_count + send_ids->len;

  if (restored_count > 0)
    drover_log_internal (DROVER_LOG_LEVEL_INFO, "Restoring %u stored %s", restored_count,
                         restored_count == 1 ? "message" : "messages");
  if (is_context_starting || changed_ids->len > 0)
    log_remaining_messages (store, unassigned_ids->len);

  for (guint i = 0; i < running_routes->len; i++)
    apply_assignment (self, running_routes->pdata[i]);
  restore_sends (self, store, send_ids);
}

/* Called when the engine has started, before any route. */
void
drover_restorer_start (DroverRestorer *self)
{
  self->start_count = 0;
  scan_store (self, NULL, TRUE);
}

/* Releases the messages that were assigned to a route that never started, or to a polled queue. */
void
drover_restorer_stop (DroverRestorer *self)
{
  g_autoptr (GList) assignments = g_hash_table_get_values (self->assignments);

  for (GList *link = assignments; link != NULL; link = link->next)
    for (ListKind kind = 0; kind < LIST_COUNT; kind++)
      {
        GArray *ids = ((Assignment *) link->data)->ids[kind];

        drover_store_worker_release (self->engine->store_worker, (gpointer) ids->data, ids->len);
      }

  for (guint i = 0; i < self->polled_routes->len; i++)
    drover_route_cancel_restoring (self->polled_routes->pdata[i]);
  g_hash_table_remove_all (self->assignments);
  g_ptr_array_set_size (self->polled_routes, 0);
}

/* Called when @route has started, before its consumer opens. */
void
drover_restorer_start_route (DroverRestorer *self, DroverRoute *route)
{
  if (self->start_count > 0)
    self->start_count--;
  else if (atomic_load (&self->is_scan_needed))
    scan_store (self, route, FALSE);
  apply_assignment (self, route);
}

void
drover_restorer_scan_if_requested (DroverRestorer *self)
{
  if (atomic_load (&self->is_scan_needed))
    scan_store (self, NULL, FALSE);
}
