/* Helpers: the tasks through which a pool's threads steal from parallel calls. See team-private.h for the invariants.
 *
 * A helper that finds no work leaves, and its thread parks as the pool's idle threads do. While calls keep arriving
 * that it should not steal from, one helper stands by in a timed park, so that those calls need not recruit another:
 *  - calls that end before a theft would pay off;
 *  - calls whose team already occupies every CPU. They may be blocked, so it steals from those that outlast the
 *    park. */

#include "team-private.h"

#include "base/barrier-private.h"
#include "executor/pool/admission-private.h"

constexpr gint64 SHORT_CALL_STANDBY_US = 200;
constexpr gint64 SURPLUS_STANDBY_US = 1000;

/* After this long, a helper passes its search to a successor, which queues behind the pool's other tasks. */
constexpr gint64 TIME_SLICE_US = 20 * G_TIME_SPAN_MILLISECOND;

typedef struct
{
  DroverExecutor *executor;
  DroverTeam *team;
  DroverSearch search;
  guint64 checked_serial; /* the team's serial when it last considered standing by */
  gint64 slice_end_time;
} Helper;

/* Returns how many more threads the team has than there are CPUs. A caller between two calls still occupies a CPU. */
static int
count_surplus_locked (DroverTeam *team)
{
  return (int) (MAX (team->caller_count, 1) + team->helper_count) - (int) drover_get_cached_cpu_count ();
}

static gboolean
is_surplus (Helper *self)
{
  drover_team_lock (self->team);

  int surplus_count = count_surplus_locked (self->team) - (self->team->standby != NULL);

  drover_team_unlock (self->team);
  return surplus_count > 0;
}

/* Parks for @duration, unless the team is inactive or another helper stands by. Returns whether it parked. */
static gboolean
try_stand_by (Helper *self, gint64 duration)
{
  DroverTeam *team = self->team;

  drover_team_lock (team);

  gboolean is_needed =
      team->standby == NULL && (team->serial != self->checked_serial || drover_team_has_work_locked (team, NULL));

  self->checked_serial = self->search.max_serial = team->serial;
  self->search.is_eager = FALSE;
  if (is_needed)
    team->standby = drover_current_thread;
  drover_team_unlock (team);

  if (!is_needed)
    return FALSE;

  drover_thread_park (drover_deadline_after (duration));
  drover_team_lock (team);
  team->standby = NULL;
  drover_team_unlock (team);
  return TRUE;
}

static gboolean
must_retire (Helper *self)
{
  return get_coarse_time () >= self->slice_end_time || atomic_load (&self->executor->scopes.is_cancelled);
}

/* Steals until there is nothing left to wait for, or the helper must retire. */
static void
search_and_steal (Helper *self)
{
  DroverSearch *search = &self->search;

  while (!must_retire (self))
    {
      gint64 standby_duration = SURPLUS_STANDBY_US;

      if (!is_surplus (self))
        {
          standby_duration = SHORT_CALL_STANDBY_US;
          drover_search_restart (search);
          do
            if (drover_team_try_run_theft (self->executor, NULL, search) && (must_retire (self) || is_surplus (self)))
              break;
          while (drover_search_wait (search, NULL));
        }

      if (must_retire (self) || !try_stand_by (self, standby_duration))
        return;

      drover_team_try_run_theft (self->executor, NULL, search);
    }
}

/* Ends the helper's search. Returns TRUE if work remains that no other helper would find; the caller is then still
 * counted in `searching_count`. */
static gboolean
end_search (Helper *self)
{
  DroverTeam *team = self->team;
  DroverDeferredWake wake = { NULL };

  drover_team_lock (team);
  team->helper_count--;
  store_relaxed (&team->departure_count, atomic_load (&self->executor->completion.finished_count) + 1);
  if (team->standby != NULL && count_surplus_locked (team) <= 0)
    drover_thread_unpark_deferred (team->standby, &wake);
  if (--team->searching_count == 0 && drover_team_request_signals_locked (team, NULL))
    {
      drover_team_unlock (team);
      drover_heavy_barrier ();
      drover_team_lock (team);
    }

  gboolean must_continue = team->searching_count == 0 && drover_team_has_work_locked (team, NULL);

  team->searching_count += must_continue;
  drover_team_unlock (team);
  drover_deferred_wake_flush (&wake);
  return must_continue;
}

/* The data of a helper's task is the team. See drover_team_is_helper_data (). */
static void run_helper (gpointer team);

static void
discard_helper (gpointer data)
{
  DroverTeam *team = data;

  drover_team_lock (team);
  team->searching_count--;
  drover_team_unlock (team);
}

static gboolean
try_submit (DroverExecutor *executor)
{
  /* A helper serves every caller, so it must not retain the values of this one. */
  DroverTaskLocals *locals = drover_task_locals_enter (NULL);
  gboolean is_submitted = drover_executor_enqueue (executor, run_helper, &executor->team, discard_helper, NULL);

  drover_task_locals_leave (locals);
  return is_submitted;
}

static void
run_helper (gpointer team)
{
  DroverExecutor *executor = (DroverExecutor *) ((char *) team - offsetof (DroverExecutor, team));
  Helper self = { executor, team };

  do
    {
      self.slice_end_time = get_coarse_time () + TIME_SLICE_US;
      drover_team_lock (self.team);
      self.team->helper_count++;
      self.checked_serial = self.team->serial;
      drover_team_unlock (self.team);

      search_and_steal (&self);
      if (!end_search (&self))
        return;

      if (atomic_load (&self.executor->scopes.is_cancelled))
        {
          discard_helper (&executor->team);
          return;
        }
    }
  /* A pool that is shut down accepts no successor, so the helper stays for the calls that began earlier. */
  while (!drover_executor_check_open (executor, NULL) || !try_submit (executor));
}

gboolean
drover_helper_has_room (DroverExecutor *executor)
{
  /* A helper that has left occupies its slot until its task is counted as finished. Its successor waits for that slot
   * in the backlog. Read `finished_count` before the capacity, so that the slot is seen by one of the two. */
  gboolean is_departing =
      atomic_load (&executor->completion.finished_count) < load_relaxed (&executor->team.departure_count);

  return (is_departing || drover_executor_has_capacity (executor)) && drover_executor_check_open (executor, NULL);
}

void
drover_helper_submit (DroverExecutor *executor)
{
  if (!try_submit (executor))
    discard_helper (&executor->team);
}
