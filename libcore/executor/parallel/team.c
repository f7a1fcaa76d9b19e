/* Publishes work sources, steals from them, and joins thefts. See team-private.h for the invariants. */

#include "team-private.h"

#include "base/barrier-private.h"

#include <internal/tsan.h>

constexpr gint64 MIN_POLL_INTERVAL_NS = 250;
constexpr gint64 MAX_POLL_INTERVAL_NS = 8000;

/* A thief polls for about as long as parking and being woken would take. */
constexpr gint64 POLLING_PERIOD_NS = 40000;

/* Stealing shorter work costs the owner more than running it. */
constexpr gint64 MIN_PROFITABLE_THEFT_NS = 1000;

/* What a notification leaves to do after the team's lock is released. */
typedef struct
{
  DroverDeferredWake wake;
  gboolean must_submit_helper;
} Notification;

static gboolean
descends_from (DroverWorkSource *source, DroverTheft *ancestor)
{
  DroverTheft *theft = source->origin;

  while (ancestor != NULL && theft != NULL && theft != ancestor)
    theft = theft->victim->origin;

  return ancestor == NULL || theft == ancestor;
}

/* Unparks the nearest joiner that may steal from @source, and reserves a helper if none is searching. Returns FALSE if
 * the pool has no room for that helper. */
static inline gboolean
notify_locked (DroverWorkSource *source, Notification *notification)
{
  DroverExecutor *executor = source->executor;

  for (DroverTheft *theft = source->origin; theft != NULL; theft = theft->victim->origin)
    if (theft->victim->executor == executor && theft->parked_joiner != NULL)
      {
        drover_thread_unpark_deferred (g_steal_pointer (&theft->parked_joiner), &notification->wake);
        break;
      }

  if (executor->team.searching_count > 0)
    return TRUE;

  notification->must_submit_helper = drover_helper_has_room (executor);
  executor->team.searching_count = notification->must_submit_helper;
  return notification->must_submit_helper;
}

static inline void
finish_notification_and_unlock (DroverExecutor *executor, Notification *notification)
{
  drover_team_unlock (&executor->team);
  drover_deferred_wake_flush (&notification->wake);
  if (notification->must_submit_helper)
    drover_helper_submit (executor);
}

static inline gboolean
notify_and_unlock (DroverWorkSource *source)
{
  Notification notification = { 0 };
  gboolean has_helper = notify_locked (source, &notification);

  finish_notification_and_unlock (source->executor, &notification);
  return has_helper;
}

gboolean
drover_work_source_notify (DroverWorkSource *self)
{
  if (!self->is_open)
    return TRUE;

  drover_team_lock (&self->executor->team);
  return notify_and_unlock (self);
}

static gboolean
is_outermost (DroverWorkSource *self)
{
  return self->outer == NULL || self->outer->executor != self->executor;
}

gboolean
drover_work_source_begin (DroverWorkSource *self, const DroverWorkSourceClass *class, DroverExecutor *executor)
{
  DroverThread *thread = drover_thread_get_current ();
  DroverWorkSource *outer = thread->work_source;
  DroverTeam *team = &executor->team;

  self->scope = self->parent_scope = thread->scope;
  self->locals = drover_task_locals_capture ();
  self->class = class;
  self->executor = executor;
  self->outer = outer;
  self->origin = outer != NULL ? outer->origin : NULL;
  self->is_open = executor->generation == drover_fork_generation
                  && (is_outermost (self) ? drover_executor_check_open (executor, NULL) : outer->is_open);
  self->link = (GList){ .data = self };
  self->thefts = NULL;
  thread->work_source = self;

  if (!self->is_open)
    return TRUE;

  /* A theft's own scope adds nothing to its parent, and registering it would connect a signal handler. */
  if (!is_outermost (self) && outer->scope == self->scope)
    self->parent_scope = outer->parent_scope;
  else if (self->scope != NULL)
    drover_task_scope_register (self->scope);

  tsan_release (self);
  drover_team_lock (team);
  drover_waiter_enqueue (&team->sources, &self->link);
  self->serial = ++team->serial;
  team->caller_count += is_outermost (self);
  return notify_and_unlock (self);
}

void
drover_work_source_end (DroverWorkSource *self)
{
  DroverTeam *team = &self->executor->team;

  if (self->is_open)
    {
      drover_team_lock (team);
      g_queue_unlink (&team->sources, &self->link);
      team->caller_count -= is_outermost (self);
      drover_team_unlock (team);
    }

  drover_current_thread->work_source = self->outer;
  if (self->locals != NULL)
    drover_task_locals_unref (self->locals);
}

gboolean
drover_team_has_work_locked (DroverTeam *self, DroverTheft *ancestor)
{
  for (GList *link = self->sources.head; link != NULL; link = link->next)
    {
      DroverWorkSource *source = link->data;

      if (descends_from (source, ancestor) && source->class->has_work (source))
        return TRUE;
    }

  return FALSE;
}

gboolean
drover_team_request_signals_locked (DroverTeam *self, DroverTheft *ancestor)
{
  gboolean needs_barrier = FALSE;

  for (GList *link = self->sources.head; link != NULL; link = link->next)
    {
      DroverWorkSource *source = link->data;

      if (source->class->request_signal != NULL && descends_from (source, ancestor))
        {
          source->class->request_signal (source);
          needs_barrier |= source->unfenced_executor != NULL;
        }
    }

  return needs_barrier;
}

static DroverTheft *
steal_locked (DroverTeam *team, DroverTheft *ancestor, DroverSearch *search)
{
  for (GList *link = team->sources.head; link != NULL; link = link->next)
    {
      DroverWorkSource *source = link->data;
      gboolean is_candidate = source->serial <= search->max_serial
                              || (search->is_eager && source->origin == NULL && source->thefts == NULL);
      DroverTheft *theft = is_candidate && descends_from (source, ancestor) && source->class->has_work (source)
                               ? source->class->steal (source)
                               : NULL;

      if (theft != NULL)
        {
          theft->victim = source;
          theft->next = source->thefts;
          source->thefts = theft;
          source->serial = ++team->serial;
          return theft;
        }
    }

  search->max_serial = team->serial;
  return NULL;
}

/* Runs @theft as a task of the pool, with the cancellation and the task-local values of its victim. */
static void
run_theft (DroverTheft *theft, gint64 start_time_ns)
{
  DroverWorkSource *victim = theft->victim;
  DroverThread *thread = drover_current_thread;
  DroverTaskScope scope;
  DroverWorkSource placeholder = {
    .scope = &scope,
    .executor = victim->executor,
    .outer = thread->work_source,
    .origin = theft,
    .parent_scope = victim->parent_scope,
    .is_open = TRUE,
  };

  tsan_acquire (victim);
  drover_task_scope_enter (&scope, thread, &victim->executor->scopes);
  scope.parent = victim->parent_scope;
  scope.start_time_ns = start_time_ns;
  scope.func = theft->func;

  DroverTaskLocals *previous_locals = drover_task_locals_enter (victim->locals);

  thread->work_source = &placeholder;
  victim->class->run (theft);
  thread->work_source = placeholder.outer;
  drover_task_locals_leave (previous_locals);
  drover_task_scope_leave (&scope);
  tsan_release (theft);
}

static void
complete_theft (DroverTeam *team, DroverTheft *theft, gboolean is_helper)
{
  DroverDeferredWake wake = { NULL };

  drover_team_lock (team);
  team->searching_count += is_helper;
  if (theft->parked_joiner != NULL)
    drover_thread_unpark_deferred (g_steal_pointer (&theft->parked_joiner), &wake);
  store_release (&theft->is_done, TRUE);
  drover_team_unlock (team);
  drover_deferred_wake_flush (&wake);
}

gboolean
drover_team_try_run_theft (DroverExecutor *executor, DroverTheft *ancestor, DroverSearch *search)
{
  DroverTeam *team = &executor->team;
  Notification notification = { 0 };

  drover_team_lock (team);

  DroverTheft *theft = steal_locked (team, ancestor, search);

  if (theft == NULL)
    {
      drover_team_unlock (team);
      return FALSE;
    }

  /* Only a heavy barrier could show that no other work remains, so pass the search on unconditionally. */
  team->searching_count -= ancestor == NULL;
  if (!notify_locked (theft->victim, &notification))
    drover_team_request_signals_locked (team, NULL);
  finish_notification_and_unlock (executor, &notification);

  gint64 start_ns = read_clock_ns (CLOCK_MONOTONIC);

  run_theft (theft, start_ns);
  search->is_eager = read_clock_ns (CLOCK_MONOTONIC) - start_ns >= MIN_PROFITABLE_THEFT_NS;
  complete_theft (team, theft, ancestor == NULL);
  if (search->is_eager)
    drover_search_restart (search);
  return TRUE;
}

void
drover_search_restart (DroverSearch *self)
{
  self->interval_ns = MIN_POLL_INTERVAL_NS;
  self->deadline_ns = drover_get_cached_cpu_count () > 1 ? read_clock_ns (CLOCK_MONOTONIC) + POLLING_PERIOD_NS : 0;
}

gboolean
drover_search_wait (DroverSearch *self, DroverTheft *ancestor)
{
  gint64 now_ns = read_clock_ns (CLOCK_MONOTONIC);
  gint64 poll_time_ns = now_ns + self->interval_ns;

  if (now_ns >= self->deadline_ns)
    return FALSE;

  self->interval_ns = MIN (self->interval_ns + self->interval_ns / 2, MAX_POLL_INTERVAL_NS);
  while ((ancestor == NULL || !load_relaxed (&ancestor->is_done)) && read_clock_ns (CLOCK_MONOTONIC) < poll_time_ns)
    drover_busy_wait (0);
  return TRUE;
}

/* Parks until @self is done, or a source that descends from it has work. It may return early. */
static void
park_joiner (DroverTheft *self, DroverTeam *team)
{
  drover_team_lock (team);
  self->parked_joiner = drover_current_thread;

  gboolean needs_barrier = drover_team_request_signals_locked (team, self);

  drover_team_unlock (team);
  if (needs_barrier)
    drover_heavy_barrier ();

  drover_team_lock (team);

  gboolean must_park = !load_relaxed (&self->is_done) && !drover_team_has_work_locked (team, self);

  drover_team_unlock (team);
  if (must_park)
    drover_thread_park (-1);

  drover_team_lock (team);
  self->parked_joiner = NULL;
  drover_team_unlock (team);
}

void
drover_theft_join (DroverTheft *self)
{
  DroverExecutor *executor = self->victim->executor;
  DroverSearch search = { 0 };

  drover_search_restart (&search);
  while (!load_acquire (&self->is_done))
    {
      if (!drover_search_wait (&search, self))
        {
          park_joiner (self, &executor->team);
          drover_search_restart (&search);
        }
      if (!load_relaxed (&self->is_done))
        drover_team_try_run_theft (executor, self, &search);
    }

  tsan_acquire (self);
}
