/* Notifying and parking workers: thread-runner.c, worker.c and worker-idle.c in libcore/executor/runner.
 *
 * Any task may block forever, any push may complete late, any idle worker may time out, and any worker may consider
 * itself redundant. In a final state, a task may remain in the queue only if the maximum number of threads are all
 * blocked.
 *
 * Each statement is a sequentially consistent access in the code. The exception, the publication of a queue slot, is a
 * process of its own here, and so may happen after any later step of its submitter. `searching` and `saturated` are the
 * flags of `idle_state`, and `suspended` is ADMISSION_SUSPENDED. */

#include "fault.inc"

#define FAULT_PARK_WITHOUT_CHECKING_FOR_PENDING_TASKS 1
#define FAULT_RUN_WITHOUT_NOTIFYING_ANOTHER_WORKER 2
#define FAULT_IDLE_WITHOUT_CLEARING_SATURATED 3
#define FAULT_PARK_DESPITE_AN_INCOMPLETE_PUSH 4
#define FAULT_LAST_THREAD_EXITS_WITHOUT_SUSPENDING 5

#define WORKERS 2
#define TASKS 3
#define NO_WORKER WORKERS

byte submitted_count, head, finished_count, blocked_count;
bool suspended = true;
bool published[TASKS + 1];

bool searching, saturated;
bool runner_lock, pool_lock;
byte thread_count, timed_searcher = NO_WORKER;
bool started[WORKERS], idle[WORKERS], notified[WORKERS];

inline try_begin_search(succeeded) { atomic { succeeded = !searching; searching = true } }

inline start_worker() {
  if
  :: d_step { !started[0] -> started[0] = true; thread_count++ }
  :: d_step { started[0] && !started[1] -> started[1] = true; thread_count++ }
  fi
}

inline notify(succeeded) {
  if
  :: searching || saturated
  :: else ->
    lock(runner_lock);
    if
    :: idle[0] || idle[1] ->
      try_begin_search(succeeded);
      if
      :: d_step { succeeded && idle[0] -> idle[0] = false; notified[0] = true }
      :: d_step { succeeded && idle[1] -> idle[1] = false; notified[1] = true }
      :: !succeeded
      fi
    :: !idle[0] && !idle[1] && thread_count == 1 ->
      try_begin_search(succeeded);
      if
      :: succeeded -> start_worker()
      :: else
      fi
    :: !idle[0] && !idle[1] && thread_count == WORKERS -> saturated = true
    :: thread_count == 0
    fi;
    atomic { succeeded = false; unlock(runner_lock) }
  fi
}

/* In the code, `submitted_count` is read before `head`. */
inline has_pending(result, observed_count) { observed_count = submitted_count; atomic { result = head < observed_count; observed_count = 0 } }

proctype push(byte sequence) { published[sequence] = true }

proctype submitter(byte tasks) {
  bool succeeded;

  do
  :: atomic { tasks > 0 && !suspended -> tasks--; run push(submitted_count); submitted_count++ };
    notify(succeeded)
  :: tasks > 0 && suspended ->
    lock(pool_lock);
    if
    :: suspended ->
      atomic {
        lock(runner_lock);
        if
        :: thread_count == 0 -> searching = true; saturated = false; start_worker()
        :: else
        fi;
        unlock(runner_lock)
      };
      suspended = false
    :: else
    fi;
    unlock(pool_lock)
  :: tasks == 0 -> break
  od
}

proctype worker(byte id) {
  bool is_searching, succeeded, is_redundant, has_missed_poll;
  byte observed_count;

end_free:
  atomic { started[id] -> is_searching = true; has_missed_poll = false };

poll:
  if
  :: atomic { published[head] -> head++; has_missed_poll = false };
    if
    :: is_searching ->
      atomic { is_searching = false; searching = false };
      has_pending(succeeded, observed_count);
      if
      :: succeeded && fault != FAULT_RUN_WITHOUT_NOTIFYING_ANOTHER_WORKER -> notify(succeeded)
      :: else
      fi
    :: else
    fi;
    if
    :: atomic { finished_count++; succeeded = false }; goto poll
    :: blocked_count++; end_blocked: false
    fi
  :: atomic { !published[head] && !is_searching && !searching -> searching = true; is_searching = true }; goto poll /* it spins */
  :: !published[head]
  :: atomic { thread_count == WORKERS && !idle[1 - id] && blocked_count == 0 -> is_redundant = true }
  fi;

  lock(runner_lock);
  if
  :: is_redundant && thread_count == WORKERS && !idle[1 - id] ->
    if
    :: is_searching -> succeeded = true
    :: else -> try_begin_search(succeeded)
    fi;
    if
    :: succeeded -> saturated = false; goto timed_park
    :: else
    fi
  :: else ->
    if
    :: atomic { timed_searcher != NO_WORKER -> timed_searcher = NO_WORKER; is_searching = true }
    :: skip /* another is spinning */
    fi
  fi;

  d_step {
    is_redundant = false;
    saturated = saturated && fault == FAULT_IDLE_WITHOUT_CLEARING_SATURATED;
    searching = searching && !is_searching;
    is_searching = false
  };
  has_pending(succeeded, observed_count);
  if
  :: succeeded && fault != FAULT_PARK_WITHOUT_CHECKING_FOR_PENDING_TASKS && !(has_missed_poll && fault == FAULT_PARK_DESPITE_AN_INCOMPLETE_PUSH) ->
    try_begin_search(succeeded)
  :: else -> succeeded = false
  fi;
  if
  :: atomic { succeeded && !has_missed_poll -> succeeded = false; has_missed_poll = true; is_searching = true; unlock(runner_lock) }; goto poll
  :: succeeded && has_missed_poll -> goto timed_park
  :: atomic { !succeeded -> idle[id] = true; unlock(runner_lock) }; goto park
  fi;

timed_park:
  atomic { succeeded = false; is_redundant = false; is_searching = false; timed_searcher = id; idle[id] = true; unlock(runner_lock) };
  if
  :: atomic { !runner_lock && timed_searcher == id -> timed_searcher = NO_WORKER; idle[id] = false; is_searching = true }; goto poll
  :: timed_searcher != id
  fi;

park:
  if
  :: skip /* the keep-alive time does not expire during this run */
  :: lock(runner_lock);
    if
    :: idle[id] ->
      if
      :: thread_count > 1 || fault == FAULT_LAST_THREAD_EXITS_WITHOUT_SUSPENDING -> succeeded = true
      :: else -> d_step { succeeded = !suspended && finished_count == submitted_count; suspended = suspended || succeeded }
      fi
    :: else
    fi;
    if
    :: atomic { succeeded -> succeeded = false; idle[id] = false; thread_count--; saturated = false; started[id] = false; unlock(runner_lock) };
      goto end_free
    :: atomic { !succeeded -> unlock(runner_lock) }
    fi
  fi;

end_parked:
  atomic { notified[id] -> notified[id] = false; is_searching = true };
  goto poll
}

init {
  atomic {
    choose_fault();
    run worker(0);
    run worker(1);
    run submitter(1);
    run submitter(TASKS - 1)
  };
  timeout;
  assert(submitted_count == TASKS && (head == submitted_count || blocked_count == WORKERS))
}
