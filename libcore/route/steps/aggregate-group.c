/* A group of the aggregate step: the messages with one correlation key.
 *
 * Each member has been routed, but its source is not yet acknowledged: the group has a deferred reference to its unit
 * of work, which does not count towards max-in-flight. When the group completes, those references pass to the result's
 * unit of work, and are released with it. The route admits the result in the critical section that ends the group, so a
 * shutdown always sees either the group or its result. */

#include "aggregate-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"
#include "route/runtime/suspension-private.h"
#include "route/runtime/unit-of-work-private.h"
#include "route/store/message-saver-private.h"

#include <string.h>

constexpr GTimeSpan RESTORE_CHECK_INTERVAL = 50 * G_TIME_SPAN_MILLISECOND;

/* The number of members that a shutdown frees on its own thread. */
constexpr gsize MAX_INLINE_FREE_COUNT = 4096;

/* A message as it arrived, kept so that a shutdown can store it. Merging the members again rebuilds the group. */
typedef struct
{
  DroverMessage message;
  guint64 id;
  DroverUnitOfWork *unit_of_work; /* a deferred reference; NULL once the result has taken it */
  bool expects_reply;
  bool is_counted;    /* the route counts its exchange as completed, unlike a restored member or a further part */
  bool is_superseded; /* a forced shutdown has abandoned its exchange, which is reported instead */
} Member;

struct _AggregateGroup
{
  Aggregate *step;
  GList link; /* in the step's `group_order`, and after the group has ended in AggregateDeferredActions.groups */
  gboolean has_ended;
  guint member_count;
  Member first_member;           /* inline, because a step may have very many groups of one message */
  GArray *further_members;       /* or NULL */
  DroverAggregation aggregation; /* empty while the group is compacted */
  gint64 deadline;
  gint64 timer_deadline; /* when `timer` fires, which may be before `deadline` */
  DroverFuture *timer;   /* its task has a reference to the group, and one to the route, which keeps `step` alive */
  char key[];
};

static Member *
get_member (AggregateGroup *self, guint index)
{
  return index == 0 ? &self->first_member : &g_array_index (self->further_members, Member, index - 1);
}

static void
append_member (AggregateGroup *self, const Member *member)
{
  if (self->member_count == 1)
    self->further_members = g_array_new (FALSE, FALSE, sizeof (Member));
  if (self->member_count++ == 0)
    self->first_member = *member;
  else
    g_array_append_vals (self->further_members, member, 1);
}

/* It must not access `step`, which may have been freed. */
static void
clear_group (gpointer data)
{
  AggregateGroup *self = data;

  drover_aggregation_clear (&self->aggregation);
  for (guint i = 0; i < self->member_count; i++)
    drover_message_clear (&get_member (self, i)->message);
  g_clear_pointer (&self->further_members, g_array_unref);
}

static void
unref_group (gpointer self)
{
  g_atomic_rc_box_release_full (self, clear_group);
}

static AggregateGroup *
create_group (Aggregate *step, const char *key)
{
  gsize key_size = strlen (key) + 1;
  AggregateGroup *self = g_atomic_rc_box_alloc0 (sizeof (AggregateGroup) + key_size);

  self->step = step;
  self->link.data = self;
  memcpy (self->key, key, key_size);
  g_hash_table_insert (step->groups, self->key, self);
  g_queue_push_tail_link (&step->group_order, &self->link);
  return self;
}

static DroverExchange *
create_member_exchange (const Member *member)
{
  DroverExchange *exchange = drover_exchange_new ();

  drover_exchange_restore_message (exchange, &member->message);
  exchange->expects_reply = member->expects_reply;
  return exchange;
}

static void
set_aggregated_size (AggregateGroup *self)
{
  drover_exchange_put_property (self->aggregation.result, DROVER_NAME ("CamelAggregatedSize"),
                                drover_value_new_integer (self->member_count));
}

/* Frees the intermediate result of @group if expand_group () can derive it from the only member. It is more than half
 * of the memory of such a group. */
void
drover_aggregate_compact_group (AggregateGroup *group)
{
  if (group->has_ended || group->member_count != 1 || !drover_aggregation_strategy_is_builtin (group->step->strategy))
    return;

  const DroverMessage *result = &group->aggregation.result->message;
  const DroverMessage *member = &group->first_member.message;

  /* A completion expression may have changed the result. */
  if (result->body == member->body && result->headers == member->headers && result->variables == member->variables)
    drover_aggregation_clear (&group->aggregation);
}

static void
expand_group (AggregateGroup *self)
{
  if (self->aggregation.result != NULL || self->member_count == 0)
    return;

  g_autoptr (DroverExchange) exchange = create_member_exchange (&self->first_member);

  drover_aggregation_add (&self->aggregation, self->step->strategy, exchange);
  set_aggregated_size (self);
}

/* Merges a copy of the running @exchange into the group of @key, which is created if needed. Sets *@size to the number
 * of members, and *@merged to the borrowed intermediate result. If the strategy fails, its error moves to @exchange. */
AggregateGroup *
drover_aggregate_add_exchange (Aggregate *self, const char *key, DroverExchange *exchange, gint64 *size,
                               DroverExchange **merged)
{
  AggregateGroup *group = g_hash_table_lookup (self->groups, key);
  g_autoptr (DroverExchange) copy = drover_exchange_copy (exchange);

  if (group == NULL)
    group = create_group (self, key);
  expand_group (group);

  /* Save the result: a strategy may fail after modifying it, and @exchange may then be redelivered. */
  DroverMessage saved_result = { NULL };

  if (group->aggregation.result != NULL)
    drover_exchange_save_message (group->aggregation.result, &saved_result);
  drover_aggregation_add (&group->aggregation, self->strategy, copy);
  *merged = group->aggregation.result;
  if ((*merged)->outcome.error != NULL)
    {
      drover_exchange_take_error (exchange, drover_exchange_steal_error (*merged));
      drover_exchange_restore_message (*merged, &saved_result);
    }
  else
    {
      DroverExchange *root = exchange->root;
      Member member = {
        .id = drover_exchange_get_number (exchange),
        .unit_of_work = drover_unit_of_work_ref_deferred (exchange->completion.unit_of_work),
        .expects_reply = exchange->expects_reply,
        .is_counted = root != NULL && (exchange->branch.index == 0 || root->root_state.owner != self->step.route),
        .is_superseded = root != NULL && !drover_exchange_mark_step_done (exchange),
      };

      drover_exchange_save_message (exchange, &member.message);
      append_member (group, &member);
      drover_exchange_mark_forwarded (exchange);
    }

  drover_message_clear (&saved_result);
  *size = group->member_count;
  set_aggregated_size (group);
  return group;
}

static void
cancel_timer (AggregateGroup *self)
{
  g_autoptr (DroverFuture) timer = g_steal_pointer (&self->timer);

  if (timer != NULL && drover_future_get_state (timer) == DROVER_FUTURE_STATE_PENDING)
    drover_future_cancel (timer);
}

/* Ends @group without a result. */
void
drover_aggregate_discard_group (AggregateGroup *group, AggregateDeferredActions *deferred)
{
  g_hash_table_remove (group->step->groups, group->key);
  g_queue_unlink (&group->step->group_order, &group->link);
  g_queue_push_tail_link (&deferred->groups, &group->link);
  group->has_ended = TRUE;
  cancel_timer (group);
}

/* Ends all groups without a result, so that their members are reported to @shutdown as abandoned. @deferred must have
 * no groups. */
void
drover_aggregate_abandon_groups (Aggregate *self, DroverShutdown *shutdown, AggregateDeferredActions *deferred)
{
  deferred->shutdown = shutdown;
  deferred->groups = self->group_order;
  g_queue_init (&self->group_order);
  g_hash_table_remove_all (self->groups);

  for (GList *link = deferred->groups.head; link != NULL; link = link->next)
    {
      ((AggregateGroup *) link->data)->has_ended = TRUE;
      cancel_timer (link->data);
    }
}

static void
close_correlation_key (Aggregate *self, const char *key)
{
  char *owned_key = g_strdup (key);

  g_hash_table_add (self->closed_keys, owned_key);
  g_queue_push_tail (&self->closed_key_order, owned_key);
  if (self->max_closed_keys > 0 && self->closed_key_order.length > self->max_closed_keys)
    g_hash_table_remove (self->closed_keys, g_queue_pop_head (&self->closed_key_order));
}

gboolean
drover_aggregate_is_over_limit (Aggregate *self)
{
  DroverRoute *route = self->step.route;

  return self->inflight_result_count > drover_engine_get_max_in_flight (route->engine)
         || (self->inflight_result_count > 0
             && load_relaxed (&route->consumer.copy_bytes) >= route->consumer_settings.max_in_flight_bytes);
}

static void
resume_throttled_and_unlock (Aggregate *self)
{
  GQueue resumable = G_QUEUE_INIT;

  while (self->throttled.length > 0 && !drover_aggregate_is_over_limit (self))
    g_queue_push_tail_link (&resumable, g_queue_pop_head_link (&self->throttled));
  g_mutex_unlock (&self->lock);

  g_queue_clear_full (&resumable, drover_suspension_end_and_unref);
}

/* Suspends @exchange until `inflight_result_count` is within the limit. A result that a timer completes has no parent
 * exchange to apply back-pressure to, so it is applied to the messages that arrive next. */
DroverProgress
drover_aggregate_throttle_exchange (Aggregate *self, DroverExchange *exchange)
{
  g_autoptr (DroverRoute) route_ref = g_object_ref (self->step.route);
  DroverSuspension *suspension = drover_exchange_suspend (exchange, -1, NULL);

  drover_suspension_set_resource (suspension, self, drover_engine_get_max_in_flight (route_ref->engine) + 1);
  g_mutex_lock (&self->lock);
  g_queue_push_tail (&self->throttled, suspension);
  resume_throttled_and_unlock (self);
  return DROVER_PROGRESS_SUSPENDED;
}

static void
on_result_completed (DroverExchange *result, gpointer data, DroverRunQueue *run_queue)
{
  Aggregate *self = data;

  g_mutex_lock (&self->lock);
  self->inflight_result_count--;
  resume_throttled_and_unlock (self);
}

/* Ends @group, and adds its result to @deferred. @cause is the value of CamelAggregatedCompletedBy. */
void
drover_aggregate_complete_group (AggregateGroup *group, const char *cause, AggregateDeferredActions *deferred)
{
  Aggregate *self = group->step;

  expand_group (group);

  g_autoptr (DroverExchange) merged = drover_aggregation_finish (&group->aggregation, self->strategy);
  DroverExchange *result = drover_exchange_copy (merged);
  g_autoptr (GPtrArray) units_of_work = g_ptr_array_sized_new (group->member_count);

  for (guint i = 0; i < group->member_count; i++)
    g_ptr_array_add (units_of_work, g_steal_pointer (&get_member (group, i)->unit_of_work));

  drover_exchange_adopt_failure (result, merged);
  drover_exchange_put_property (result, DROVER_NAME ("CamelAggregatedCompletedBy"), drover_value_new_text (cause, -1));
  drover_exchange_put_property (result, DROVER_NAME ("CamelAggregatedCorrelationKey"),
                                drover_value_new_text (group->key, -1));
  drover_exchange_add_completion (result, on_result_completed, self);
  self->inflight_result_count++;
  drover_route_admit_async_copy (self->step.route, result, self->body);
  drover_unit_of_work_adopt_deferred (result->completion.unit_of_work, units_of_work);
  g_queue_push_tail (&deferred->results, result);

  if (self->max_closed_keys != G_MININT64)
    close_correlation_key (self, group->key);
  drover_aggregate_discard_group (group, deferred);
}

static void
on_timer (gpointer data)
{
  AggregateGroup *group = data;
  Aggregate *self = group->step;
  AggregateDeferredActions deferred = { G_QUEUE_INIT, G_QUEUE_INIT };

  g_mutex_lock (&self->lock);

  /* Do not time out between two stored members. */
  if (atomic_load (&self->step.route->is_restoring_groups))
    group->deadline = MAX (group->deadline, g_get_monotonic_time () + RESTORE_CHECK_INTERVAL);
  if (!group->has_ended && g_get_monotonic_time () < group->deadline)
    {
      cancel_timer (group);
      drover_aggregate_set_deadline (group, group->deadline);
    }
  else if (!group->has_ended && self->discards_on_timeout && self->interval <= 0)
    drover_aggregate_discard_group (group, &deferred);
  else if (!group->has_ended)
    drover_aggregate_complete_group (group, self->interval > 0 ? "interval" : "timeout", &deferred);
  g_mutex_unlock (&self->lock);

  drover_aggregate_run_deferred (self, &deferred, NULL, NULL);
}

static void
free_timer_data (gpointer data)
{
  g_autoptr (DroverRoute) route = ((AggregateGroup *) data)->step->step.route;

  unref_group (data);
}

/* Postponing the deadline schedules no new timer: when the current one fires, on_timer () reschedules it. */
void
drover_aggregate_set_deadline (AggregateGroup *group, gint64 deadline)
{
  group->deadline = deadline;
  if (group->timer != NULL && group->timer_deadline <= deadline)
    return;

  gint64 remaining = deadline - g_get_monotonic_time ();
  DroverRoute *route = g_object_ref (group->step->step.route);

  cancel_timer (group);
  group->timer_deadline = deadline;
  group->timer = drover_scheduled_executor_schedule (drover_engine_get_pool (route->engine), MAX (remaining, 0),
                                                     on_timer, g_atomic_rc_box_acquire (group), free_timer_data, NULL);
}

/* Sets the deadline of the group of @key, if that is still open. */
void
drover_aggregate_restore_deadline (Aggregate *self, const char *key, gint64 deadline)
{
  AggregateGroup *group = g_hash_table_lookup (self->groups, key);

  if (group != NULL && group->timer != NULL)
    drover_aggregate_set_deadline (group, deadline);
}

static void
report_member (AggregateGroup *group, Member *member, DroverShutdown *shutdown)
{
  g_autoptr (DroverExchange) exchange = create_member_exchange (member);
  DroverRoute *route = group->step->step.route;
  DroverWaitLocation location = {
    .owner = route->id,
    .step = &group->step->step,
    .group_key = group->key,
    .remaining_time = group->deadline != 0 ? MAX (group->deadline - g_get_monotonic_time (), 0) : -1,
  };

  drover_exchange_set_number (exchange, member->id);
  drover_exchange_set_unit_of_work (exchange, member->unit_of_work);
  drover_route_count_abandoned_member (route, member->is_counted);
  drover_shutdown_abandon (shutdown, drover_exchange_describe_waiting (exchange, &location));
  drover_exchange_set_unit_of_work (exchange, NULL);
}

/* A message that its source redelivers is reported once, however many of its parts are in groups. */
static gboolean
is_reported_already (Member *member)
{
  return member->is_superseded
         || (drover_unit_of_work_is_redeliverable (member->unit_of_work)
             && drover_unit_of_work_is_completed (member->unit_of_work));
}

static void
release_members (AggregateGroup *group, DroverShutdown *shutdown)
{
  for (guint i = 0; i < group->member_count; i++)
    {
      Member *member = get_member (group, i);

      if (member->unit_of_work == NULL)
        continue;

      if (shutdown != NULL && !is_reported_already (member))
        report_member (group, member, shutdown);
      drover_unit_of_work_unref_deferred (member->unit_of_work,
                                          shutdown != NULL ? drover_get_abandoned_error () : NULL);
    }
}

/* A GThreadFunc. @first_link begins a list of the groups' own links. */
static gpointer
unref_groups (gpointer first_link)
{
  for (GList *link = first_link, *next; link != NULL; link = next)
    {
      next = link->next;
      unref_group (link->data);
    }

  return NULL;
}

static void
release_groups (AggregateDeferredActions *deferred)
{
  gsize member_count = 0;

  for (GList *link = deferred->groups.head; link != NULL; link = link->next)
    {
      release_members (link->data, deferred->shutdown);
      member_count += ((AggregateGroup *) link->data)->member_count;
    }

  /* Only memory remains, and freeing it must not make a shutdown miss its deadline. No pool accepts a task by then. */
  g_autoptr (GThread) thread = deferred->shutdown != NULL && member_count > MAX_INLINE_FREE_COUNT
                                   ? g_thread_try_new ("drover-free", unref_groups, deferred->groups.head, NULL)
                                   : NULL;

  if (thread == NULL)
    unref_groups (deferred->groups.head);
  g_queue_init (&deferred->groups);
}

/* Releases the groups and launches the results in @deferred. If a running @parent is given, its step's `run` returns
 * the result of this call. */
DroverProgress
drover_aggregate_run_deferred (Aggregate *self, AggregateDeferredActions *deferred, DroverExchange *parent,
                               DroverRunQueue *run_queue)
{
  DroverProgress progress = DROVER_PROGRESS_DONE;
  DroverExchange *result;

  release_groups (deferred);
  while ((result = g_queue_pop_head (&deferred->results)) != NULL)
    progress = drover_step_launch_async_copy (&self->step, &self->copies, result,
                                              deferred->results.length == 0 ? parent : NULL, run_queue);
  return progress;
}
