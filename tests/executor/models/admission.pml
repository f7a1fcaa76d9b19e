/* Waiting for capacity and for quiescence: executor-state.c and executor-rejection.c in libcore/executor/pool.
 *
 * Two submitters block on a pool with a capacity of two, which may be shut down at any moment. Both calls must return,
 * at most two tasks may be unfinished, and a pool that is shut down must stop exactly once, after its last task. */

#include "fault.inc"

#define FAULT_UPDATE_WITHOUT_READING_FINISHED_COUNT_AGAIN 1
#define FAULT_WOKEN_SUBMITTER_DOES_NOT_UPDATE_STATE 2
#define FAULT_SHUTDOWN_WAKES_NO_SUBMITTER 3

#define CAPACITY 2
#define UPDATE_NEVER 255

byte submitted_count = CAPACITY, started_count, finished_count, update_at = UPDATE_NEVER;
byte returned_count, stop_count;
bool pool_lock, shut_down, has_blocked_task;
bool blocked[2];

inline update_state_and_unlock(observed_count) {
  do
  :: observed_count = finished_count;
    if
    :: d_step { submitted_count - observed_count < CAPACITY && blocked[0] -> blocked[0] = false; update_at = UPDATE_NEVER }
    :: d_step { submitted_count - observed_count < CAPACITY && blocked[1] -> blocked[1] = false; update_at = UPDATE_NEVER }
    :: d_step { submitted_count - observed_count >= CAPACITY && (blocked[0] || blocked[1]) -> update_at = submitted_count - CAPACITY + 1 }
    :: d_step { !blocked[0] && !blocked[1] -> update_at = (shut_down && observed_count < submitted_count -> submitted_count : UPDATE_NEVER) }
    fi;
    if
    :: finished_count < update_at || fault == FAULT_UPDATE_WITHOUT_READING_FINISHED_COUNT_AGAIN -> break
    :: else
    fi
  od;
  atomic { stop_count = stop_count + (shut_down && observed_count == submitted_count && stop_count == 0); observed_count = 0; unlock(pool_lock) }
}

proctype submitter(byte id) {
  byte observed_count;

  do
  :: lock(pool_lock);
    if
    :: shut_down -> break
    :: atomic { !shut_down && submitted_count - finished_count < CAPACITY -> submitted_count++ }; break
    :: else -> blocked[id] = true; update_state_and_unlock(observed_count); end_blocked: !blocked[id]
    fi
  od;
  if
  :: fault == FAULT_WOKEN_SUBMITTER_DOES_NOT_UPDATE_STATE -> unlock(pool_lock)
  :: else -> update_state_and_unlock(observed_count)
  fi;
  returned_count++
}

/* A task may also block forever. In that case the submitters need to return only if the pool is shut down. */
proctype worker() {
  byte observed_count;

end:
  do
  :: atomic { started_count < submitted_count -> started_count++; assert(stop_count == 0) };
    if
    :: atomic { finished_count++; observed_count = finished_count }
    :: has_blocked_task = true; break
    fi;
    if
    :: observed_count >= update_at -> lock(pool_lock); update_state_and_unlock(observed_count)
    :: else -> observed_count = 0
    fi
  od
}

init {
  byte observed_count;

  atomic {
    choose_fault();
    run submitter(0);
    run submitter(1);
    run worker();
    run worker()
  };
  if
  :: lock(pool_lock);
    shut_down = true;
    if
    :: fault != FAULT_SHUTDOWN_WAKES_NO_SUBMITTER -> blocked[0] = false; blocked[1] = false
    :: else
    fi;
    update_state_and_unlock(observed_count)
  :: skip
  fi;
  timeout;
  assert(returned_count == 2 || (!shut_down && submitted_count - finished_count == CAPACITY));
  assert(stop_count == (shut_down && !has_blocked_task))
}
