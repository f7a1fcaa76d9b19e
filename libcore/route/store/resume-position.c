/* Captures where an exchange is, and continues a restored exchange from there.
 *
 * A position is the exchange's call stack: a flag, and then ENTRY_FIELD_COUNT items for each entry, outermost first. An
 * entry identifies its step by the digests of that step and of the steps before it, so a route may change after the
 * position and still give the right result. The values of the enumerations here are part of the stored format. */

#include "resume-position-private.h"

#include "route/engine/engine-routes-private.h"
#include "route/runtime/route-private.h"

#include <drover/base/drover-error.h>

/* How long a restored exchange waits for a route that it had called to start, and how often it checks. */
constexpr GTimeSpan CALLEE_TIMEOUT = 30 * G_TIME_SPAN_SECOND;
constexpr GTimeSpan CALLEE_CHECK_INTERVAL = 10 * G_TIME_SPAN_MILLISECOND;

typedef enum
{
  ENTRY_INSIDE, /* the exchange is in the nested steps of a DROVER_STEP_REENTRANT step */
  ENTRY_CALL,   /* the step has called the route of the next entry */

  /* The last entry has one of these kinds. */
  ENTRY_BEFORE,    /* the message is as the step received it */
  ENTRY_AFTER,     /* the step has had its effect */
  ENTRY_ALONE,     /* the message is a copy that the step sends, so no later step applies to it */
  ENTRY_START,     /* the message is before the first step of the route */
  ENTRY_UNCERTAIN, /* running the step again may give another result */
} EntryKind;

enum
{
  FIELD_KIND,
  FIELD_ROUTE_ID,
  FIELD_STEP_ID,
  FIELD_DIGEST,
  FIELD_PRECEDING_DIGEST,
  ENTRY_FIELD_COUNT,
};

/* Item 0 says whether the exchange is an asynchronous copy, for which its route's onCompletion steps do not run. */
constexpr guint HEADER_LENGTH = 1;

static DroverProgress resume_exchange (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue);

static GPtrArray *
create_items (gboolean is_async_copy)
{
  GPtrArray *items = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref);

  g_ptr_array_add (items, drover_value_new_integer (is_async_copy));
  return items;
}

/* Appends an entry for @step, which may be NULL, of @route. */
static void
append_entry (GPtrArray *items, EntryKind kind, DroverRoute *route, DroverStep *step)
{
  g_ptr_array_add (items, drover_value_new_integer (kind));
  g_ptr_array_add (items, drover_value_new_text (route->id, -1));
  g_ptr_array_add (items, drover_value_new_text (step != NULL && step->id != NULL ? step->id : "", -1));
  g_ptr_array_add (items, drover_value_new_integer (step != NULL ? (gint64) step->digest : 0));
  g_ptr_array_add (items, drover_value_new_integer (step != NULL ? (gint64) step->preceding_digest : 0));
}

/* Appends the last entry, and frees @items. */
static DroverValue *
finish_position (GPtrArray *items, EntryKind kind, DroverRoute *route, DroverStep *step)
{
  g_autoptr (GPtrArray) owned_items = items;

  append_entry (items, kind, route, step);
  return drover_value_new_list ((DroverValue **) items->pdata, items->len);
}

DroverValue *
drover_position_new_at_start (DroverRoute *route)
{
  return finish_position (create_items (FALSE), ENTRY_START, route, NULL);
}

DroverValue *
drover_position_new_at_step (DroverStep *step)
{
  return finish_position (create_items (FALSE), ENTRY_BEFORE, step->route, step);
}

/* Returns whether @step is one of the helpers at the start of a route that register an onCompletion. */
static gboolean
is_prologue (DroverStep *step)
{
  return step != NULL && step->owner != NULL && (step->klass->flags & DROVER_STEP_INSTANT) != 0;
}

static DroverValue *
finish_at_step (GPtrArray *items, EntryKind kind, DroverStep *step)
{
  if (is_prologue (step))
    return finish_position (items, kind == ENTRY_BEFORE ? ENTRY_START : ENTRY_UNCERTAIN, step->route, NULL);
  if (step->owner != NULL)
    return finish_position (items, step->owner->klass->flags & DROVER_STEP_SENDS_COPY ? ENTRY_ALONE : ENTRY_UNCERTAIN,
                            step->route, step->owner);

  return finish_position (items, kind, step->route, step);
}

/* Returns whether frame @index only serves a step that is running or calling, as a redelivery's frame does. */
static gboolean
is_auxiliary_frame (DroverExchange *root, guint index, DroverStep *current)
{
  DroverStepFrame *frames = root->execution.frames;
  gboolean has_state = FALSE;

  for (guint i = index; i < root->execution.frame_count; i++)
    {
      if (frames[i].caller != frames[index].caller)
        return FALSE;
      if (frames[i].kind == DROVER_FRAME_CALL)
        return !has_state;
      has_state |= frames[i].kind == DROVER_FRAME_STATEFUL;
    }

  return frames[index].caller == current;
}

static DroverValue *
capture_position_locked (DroverExchange *root)
{
  DroverStepState state = load_acquire (&root->execution.step_state);
  DroverStep *current = drover_exchange_get_current_step (root);

  if (root->root_state.position != NULL
      && (current == NULL || current->run == resume_exchange || state & DROVER_STEP_STATE_RESUMING))
    return drover_value_ref (root->root_state.position);

  GPtrArray *items = create_items (root->root_state.is_async_copy);

  if (current == NULL && root->root_state.first_step != NULL)
    return finish_at_step (items, ENTRY_BEFORE, root->root_state.first_step);
  if (current == NULL)
    return finish_position (items, root->root_state.is_async_copy ? ENTRY_UNCERTAIN : ENTRY_START,
                            root->root_state.owner, NULL);

  for (guint i = 0; i < root->execution.frame_count; i++)
    {
      DroverStep *caller = root->execution.frames[i].caller;
      DroverFrameKind kind = root->execution.frames[i].kind;

      if (kind == DROVER_FRAME_CALL && (caller->owner != NULL || caller->route->source == NULL))
        {
          /* No step follows the call of a wire tap or of a send from code, so the position begins in the callee. */
          g_ptr_array_unref (items);
          items = create_items (FALSE);
        }
      else if (kind == DROVER_FRAME_CALL)
        append_entry (items, ENTRY_CALL, caller->route, caller);
      else if (is_auxiliary_frame (root, i, current) || (kind == DROVER_FRAME_PLAIN && is_prologue (caller)))
        continue;
      else if (kind == DROVER_FRAME_PLAIN && caller->klass->flags & DROVER_STEP_REENTRANT)
        append_entry (items, ENTRY_INSIDE, caller->route, caller);
      else
        return finish_at_step (items, ENTRY_UNCERTAIN, caller);
    }

  EntryKind kind = state & DROVER_STEP_STATE_CHANGED ? ENTRY_UNCERTAIN
                   : state & DROVER_STEP_STATE_DONE  ? ENTRY_AFTER
                                                     : ENTRY_BEFORE;
  guint length = items->len;

  /* A call that no step has followed yet is not part of the position. */
  if (length > HEADER_LENGTH && root->execution.frames[root->execution.frame_count - 1].kind == DROVER_FRAME_CALL
      && root->execution.frames[root->execution.frame_count - 1].caller == current && state & DROVER_STEP_STATE_CALLING)
    g_ptr_array_set_size (items, (int) (length - ENTRY_FIELD_COUNT));
  return finish_at_step (items, kind, current);
}

/* Returns the position of @root, and sets *@snapshot to its message at that position. Any thread may call it. */
DroverValue *
drover_exchange_capture_position (DroverExchange *root, DroverExchange **snapshot)
{
  drover_exchange_lock (root);

  gboolean has_failed = (load_acquire (&root->execution.step_state) & DROVER_STEP_STATE_FAILED) != 0;
  DroverValue *position = has_failed ? drover_value_ref (root->root_state.position) : capture_position_locked (root);

  *snapshot = drover_exchange_copy (root);
  drover_exchange_unlock (root);
  drover_exchange_set_number (*snapshot, drover_exchange_get_number (root));
  return position;
}

/* Keeps the position at which @root has failed, before its frames are unwound. Its own thread calls this. */
void
drover_exchange_record_failure_position (DroverExchange *root)
{
  drover_exchange_lock (root);

  g_autoptr (DroverValue) replaced = root->root_state.position;

  /* An error that is only propagating, or that occurs while another is handled, does not move the position. */
  if (replaced == NULL || root->outcome.failed_at == NULL
      || !(load_relaxed (&root->execution.step_state) & (DROVER_STEP_STATE_LEFT | DROVER_STEP_STATE_FAILED)))
    root->root_state.position = capture_position_locked (root);
  else
    replaced = NULL;
  drover_exchange_add_step_state_locked (root, DROVER_STEP_STATE_FAILED);
  drover_exchange_unlock (root);
}

static guint
count_entries (DroverValue *position)
{
  return (drover_value_get_n_items (position) - HEADER_LENGTH) / ENTRY_FIELD_COUNT;
}

static DroverValue *
get_field (DroverValue *position, guint entry, guint field)
{
  return drover_value_get_item (position, HEADER_LENGTH + entry * ENTRY_FIELD_COUNT + field);
}

static guint64
get_number (DroverValue *position, guint entry, guint field)
{
  gint64 number = 0;

  drover_value_get_integer (get_field (position, entry, field), &number);
  return number;
}

/* Returns whether @position, which was read from a store and may be NULL, can be passed to the functions below. */
gboolean
drover_position_is_valid (DroverValue *position)
{
  gsize length = position != NULL && position->type == DROVER_VALUE_TYPE_LIST ? drover_value_get_n_items (position) : 0;

  if (length <= HEADER_LENGTH || (length - HEADER_LENGTH) % ENTRY_FIELD_COUNT != 0)
    return FALSE;

  for (gsize i = 0; i < length; i++)
    if (drover_value_get_item (position, i) == NULL)
      return FALSE;

  for (guint i = 0, count = count_entries (position); i < count; i++)
    if ((get_number (position, i, FIELD_KIND) >= ENTRY_BEFORE) != (i == count - 1)
        || get_number (position, i, FIELD_KIND) > ENTRY_UNCERTAIN)
      return FALSE;

  return TRUE;
}

/* Returns whether resuming at @position gives the result that the exchange would have had. */
gboolean
drover_position_is_exact (DroverValue *position)
{
  return get_number (position, count_entries (position) - 1, FIELD_KIND) != ENTRY_UNCERTAIN;
}

/* Returns the id of the outermost route, which admits the exchange again. */
const char *
drover_position_get_route_id (DroverValue *position)
{
  return get_field (position, 0, FIELD_ROUTE_ID)->text;
}

/* Returns the id of the innermost step, or NULL at the start of a route. */
const char *
drover_position_get_step_id (DroverValue *position)
{
  DroverValue *id = get_field (position, count_entries (position) - 1, FIELD_STEP_ID);

  return id->length > 0 ? id->text : NULL;
}

/* How closely a step resembles that of an entry, in ascending order. */
typedef enum
{
  SIMILARITY_NONE,
  SIMILARITY_ID,
  SIMILARITY_PREDECESSORS, /* it has replaced the entry's step */
  SIMILARITY_DEFINITION,   /* a step before it has changed, and no other step has the same definition */
  SIMILARITY_EXACT,
} Similarity;

/* Returns the one of @steps that most resembles the step of @entry; or NULL if that is below @minimum. */
static DroverStep *
find_step (DroverValue *position, guint entry, GPtrArray *steps, Similarity minimum)
{
  DroverStep *candidates[SIMILARITY_EXACT + 1] = { NULL };
  guint same_definition_count = 0;

  for (guint i = 0; i < steps->len; i++)
    {
      DroverStep *step = steps->pdata[i];
      gboolean has_definition = step->digest == get_number (position, entry, FIELD_DIGEST);
      gboolean has_predecessors = step->preceding_digest == get_number (position, entry, FIELD_PRECEDING_DIGEST);

      if (step->digest == 0)
        continue;
      if (has_definition && has_predecessors)
        return step;

      if (has_definition)
        candidates[SIMILARITY_DEFINITION] = same_definition_count++ == 0 ? step : NULL;
      if (has_predecessors)
        candidates[SIMILARITY_PREDECESSORS] = step;
      if (g_strcmp0 (step->id, get_field (position, entry, FIELD_STEP_ID)->text) == 0)
        candidates[SIMILARITY_ID] = step;
    }

  for (Similarity similarity = SIMILARITY_DEFINITION; similarity >= minimum; similarity--)
    if (candidates[similarity] != NULL)
      return candidates[similarity];

  return NULL;
}

static gboolean
has_step (DroverValue *position, guint entry)
{
  return get_number (position, entry, FIELD_DIGEST) != 0;
}

DroverPositionMatch
drover_position_match (DroverValue *position, DroverEngine *engine)
{
  DroverPositionMatch match = DROVER_POSITION_UNCHANGED;

  for (guint i = 0; i < count_entries (position); i++)
    {
      g_autoptr (DroverRoute) route = drover_engine_dup_route (engine, get_field (position, i, FIELD_ROUTE_ID)->text);

      if (route == NULL)
        return DROVER_POSITION_MISSING;
      if (has_step (position, i) && find_step (position, i, route->pipeline.steps, SIMILARITY_EXACT) == NULL)
        match = DROVER_POSITION_CHANGED;
    }

  return match;
}

/* Returns the stateful step of @route at @position, or NULL. The steps before it may have changed. */
DroverStep *
drover_position_find_stateful_step (DroverValue *position, DroverRoute *route, gboolean allows_changes)
{
  GPtrArray *steps = route->pipeline.stateful_steps;
  DroverStep *step = find_step (position, 0, steps, allows_changes ? SIMILARITY_ID : SIMILARITY_DEFINITION);

  return step == NULL && allows_changes && steps->len == 1 ? steps->pdata[0] : step;
}

/* Runs @step as the routing loop would, but leaves the exchange's step state unchanged. */
static DroverProgress
enter_step (DroverExchange *exchange, DroverStep *step, DroverStep *next, DroverRunQueue *run_queue)
{
  store_relaxed (&exchange->execution.current, step);
  drover_exchange_set_next_step (exchange, next);
  return step->klass->run (step, exchange, run_queue);
}

/* Returns the routes of the entries of @position; or NULL if one does not accept calls. @route_id is set to that. */
static GPtrArray *
list_routes (DroverValue *position, DroverRoute *outermost_route, const char **route_id)
{
  g_autoptr (GPtrArray) routes = g_ptr_array_new_with_free_func (g_object_unref);

  g_ptr_array_add (routes, g_object_ref (outermost_route));
  for (guint i = 1; i < count_entries (position); i++)
    {
      gboolean is_called = get_number (position, i - 1, FIELD_KIND) == ENTRY_CALL;

      *route_id = get_field (position, i, FIELD_ROUTE_ID)->text;

      g_autoptr (DroverRoute) route = is_called ? drover_engine_dup_route (outermost_route->engine, *route_id)
                                                : g_object_ref (routes->pdata[i - 1]);

      if (route == NULL || (is_called && drover_route_get_consumer_state (route) != DROVER_INTAKE_OPEN))
        return NULL;
      g_ptr_array_add (routes, g_steal_pointer (&route));
    }

  return g_steal_pointer (&routes);
}

static DroverProgress
fail_for_callee (DroverExchange *exchange, const char *route_id)
{
  drover_exchange_take_error (exchange,
                              g_error_new (DROVER_ERROR, DROVER_ERROR_NOT_FOUND,
                                           "cannot resume the stored message: route \"%s\" is not running", route_id));
  return DROVER_PROGRESS_DONE;
}

/* Rebuilds the frames of a restored exchange. The restorer has decided that it may resume, also if a step changed. */
static DroverProgress
resume_exchange (DroverStep *resume_step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  g_autoptr (DroverValue) position = drover_value_ref (exchange->root_state.position);
  const char *callee_id = NULL;
  g_autoptr (GPtrArray) routes = list_routes (position, resume_step->route, &callee_id);
  gint64 is_async_copy = FALSE;

  drover_exchange_add_step_state (exchange, DROVER_STEP_STATE_RESUMING);
  if (routes == NULL && get_coarse_time () - exchange->root_state.start_time > CALLEE_TIMEOUT)
    return fail_for_callee (exchange, callee_id);
  if (routes == NULL)
    {
      drover_exchange_set_next_step (exchange, resume_step);
      drover_suspension_unref (drover_exchange_suspend (exchange, CALLEE_CHECK_INTERVAL, NULL));
      return DROVER_PROGRESS_SUSPENDED;
    }

  drover_value_get_integer (drover_value_get_item (position, 0), &is_async_copy);
  for (guint i = 0; i < routes->len && exchange->outcome.error == NULL; i++)
    {
      DroverRoute *route = routes->pdata[i];
      EntryKind kind = get_number (position, i, FIELD_KIND);
      DroverStep *step = has_step (position, i) ? find_step (position, i, route->pipeline.steps, SIMILARITY_ID) : NULL;
      DroverStep *first = route->pipeline.first;

      for (; is_prologue (first); first = first->next)
        if (i == 0 ? !is_async_copy : get_number (position, i - 1, FIELD_KIND) == ENTRY_CALL)
          enter_step (exchange, first, first->next, run_queue);

      if (step == NULL || (kind == ENTRY_INSIDE && !(step->klass->flags & DROVER_STEP_REENTRANT)))
        {
          drover_exchange_set_next_step (exchange, step != NULL ? step : first);
          break;
        }

      if (kind == ENTRY_ALONE)
        return enter_step (exchange, step, NULL, run_queue);
      if (kind == ENTRY_INSIDE)
        enter_step (exchange, step, step->next, run_queue);
      else
        drover_exchange_set_next_step (exchange, kind == ENTRY_CALL || kind == ENTRY_AFTER ? step->next : step);

      if (kind != ENTRY_CALL)
        continue;

      store_relaxed (&exchange->execution.current, step);
      if (!drover_route_call (routes->pdata[i + 1], exchange))
        return fail_for_callee (exchange, DROVER_ROUTE (routes->pdata[i + 1])->id);
    }

  return DROVER_PROGRESS_DONE;
}

/* Initializes the zeroed @step, which continues an exchange that @route has admitted at its `root_state.position`. */
void
drover_resume_step_init (DroverStep *step, DroverRoute *route)
{
  static char name[] = "restore";
  static const DroverStepClass klass = { .name = name, .size = sizeof (DroverStep), .run = resume_exchange };

  step->run = resume_exchange;
  step->klass = &klass;
  step->route = route;
  step->id = name;
}
