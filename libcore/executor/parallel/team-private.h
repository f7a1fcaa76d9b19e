/* The threads that run the parallel calls on one pool, and the work that they can steal from each other.
 *
 * A parallel call publishes a work source on its caller's stack: a stack of forks (invoke.c) or a range (loop.c). That
 * thread, the owner, runs all of the work that no thief takes, so a full or shut-down pool loses nothing. Each stolen
 * part is a theft, which the owner joins before it returns. A thief is one of:
 *  - a helper (helper.c), which is an ordinary task of the pool, so the pool's bound and shutdown apply to it;
 *  - an owner that is joining a theft. It steals only descendants of that theft: other work might wait for a frame
 *    below it on this thread's stack, and deadlock.
 *
 * Invariant: while a source has work and the pool accepts tasks, some helper is searching, or a thread is about to
 * recruit one.
 *  - Adding a source, and stealing, recruit a helper under the team's lock if none is searching.
 *  - A fork takes no lock. It publishes its job, and notifies the team if its source has a signal request.
 *  - The last searching helper to leave requests a signal from every source, and then checks them for work.
 * The last two each write and then read, with an asymmetric barrier between, so at least one sees the other.
 * tests/executor/models/fork-join.pml checks this.
 *
 * Lock order: the team's, a range's. The team's lock is never held while calling the pool or the user's functions. */

#pragma once

#include "executor/pool/executor-private.h"
#include "executor/sync/waiter-private.h"

#include <drover/executor/drover-parallel.h>

typedef struct _DroverWorkSource DroverWorkSource;
typedef struct _DroverTheft DroverTheft;

/* All but `run` are called under the team's lock. */
typedef struct
{
  gboolean (*has_work) (DroverWorkSource *source);

  /* Returns a theft from g_malloc0 (), with `func` and its subtype's fields set; or NULL if the owner was faster. */
  DroverTheft *(*steal) (DroverWorkSource *source);
  void (*run) (DroverTheft *theft);

  /* Makes the owner call drover_work_source_notify () when it next adds work. NULL if its work only shrinks. */
  void (*request_signal) (DroverWorkSource *source);
} DroverWorkSourceClass;

/* Constant between drover_work_source_begin () and _end (), unless a comment says otherwise. */
struct _DroverWorkSource
{
  DroverExecutor *unfenced_executor; /* `executor`, if this is a stack of forks that needs no fences; otherwise NULL */
  DroverTaskScope *scope;            /* the owner's, or NULL */
  DroverTaskLocals *locals;          /* a reference to the owner's, or NULL */

  const DroverWorkSourceClass *class; /* NULL for the placeholder under which a thief runs a theft */
  DroverExecutor *executor;
  DroverWorkSource *outer;       /* the previous `work_source` of the owner's thread */
  DroverTheft *origin;           /* the innermost theft that the owner is running; or NULL */
  DroverTaskScope *parent_scope; /* for the scopes of its thefts */
  gboolean is_open;              /* the pool accepted tasks when the outermost call began, so thieves can see it */

  /* Under the team's lock. */
  GList link;
  guint64 serial;      /* the team's, when this was added or last stolen from */
  DroverTheft *thefts; /* those that the owner has not begun to join, the latest first */
};

struct _DroverTheft
{
  gpointer func;               /* constant: the user's function, for dumps */
  DroverWorkSource *victim;    /* constant */
  DroverTheft *next;           /* under the team's lock */
  DroverThread *parked_joiner; /* under the team's lock; or NULL */
  _Atomic gboolean is_done;    /* stored with release under the team's lock, as the thief's last access */
};

/* The state of one thief's polling. Only that thread accesses it. */
typedef struct
{
  guint64 max_serial; /* the team's serial at the previous poll. Later sources may end before a theft would pay off. */
  gboolean is_eager;  /* its last theft paid off, so it steals from a new outermost call at once */
  gint64 interval_ns; /* between polls; it grows, because each poll takes cache lines from the owners */
  gint64 deadline_ns; /* when it stops polling, and parks or leaves */
} DroverSearch;

static inline void
drover_team_lock (DroverTeam *self)
{
  spin_lock (&self->lock, drover_spin_wait);
}

static inline void
drover_team_unlock (DroverTeam *self)
{
  spin_unlock (&self->lock);
}

/* team.c */

/* Publishes @self, whose subtype's fields and `unfenced_executor` are set, as the calling thread's innermost source.
 * Returns as drover_work_source_notify () does. */
gboolean drover_work_source_begin (DroverWorkSource *self, const DroverWorkSourceClass *class,
                                   DroverExecutor *executor);

/* @self must have no work and no thefts left. */
void drover_work_source_end (DroverWorkSource *self);

/* Announces that @self has work. Returns FALSE if that needs a new helper and the pool has no room for one. */
gboolean drover_work_source_notify (DroverWorkSource *self);

static inline DroverTheft *
drover_work_source_pop_theft_locked (DroverWorkSource *self)
{
  DroverTheft *theft = self->thefts;

  self->thefts = theft->next;
  return theft;
}

/* Waits until the thief has finished, and meanwhile runs work that descends from @self. The caller then frees @self. */
void drover_theft_join (DroverTheft *self);

/* In these three, a non-NULL @ancestor selects only the sources that descend from it. */
gboolean drover_team_has_work_locked (DroverTeam *self, DroverTheft *ancestor);

/* Returns whether any source has been asked, in which case only a heavy barrier makes its latest fork visible. */
gboolean drover_team_request_signals_locked (DroverTeam *self, DroverTheft *ancestor);

/* Polls once, and runs what it steals. If @ancestor is NULL, the caller is a searching helper, which is not counted as
 * searching while it runs the theft. Returns whether it stole. */
gboolean drover_team_try_run_theft (DroverExecutor *executor, DroverTheft *ancestor, DroverSearch *search);

/* Starts a period of polling. */
void drover_search_restart (DroverSearch *self);

/* Spins until the next poll is due, or @ancestor is done. Returns FALSE if the period of polling has ended. */
gboolean drover_search_wait (DroverSearch *self, DroverTheft *ancestor);

/* helper.c */

/* Returns whether the pool would accept a helper from the calling thread now. It takes no lock. */
gboolean drover_helper_has_room (DroverExecutor *executor);

/* Submits a helper, which the caller has already added to `searching_count`. */
void drover_helper_submit (DroverExecutor *executor);

/* loop.c */

/* Fails if @cancellable, which may be NULL, or the running task is cancelled. */
gboolean drover_loop_check_cancelled (GCancellable *cancellable, GError **error);
