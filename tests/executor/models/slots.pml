/* Freeing a cancelled task's slot: executor-cancel.c and executor-submit.c in libcore/executor/pool.
 *
 * A pool with a capacity of one has queued a task, which is cancelled while a worker dequeues it. Two more tasks are
 * submitted. At most one task may be live, the runner may have at most one, a cancellation is counted once, a
 * submission after it succeeds, and the canceller never retains a pool that has terminated. */

#include "fault.inc"

#define FAULT_CANCELLER_IGNORES_THE_SLOT_STATE 1
#define FAULT_WORKER_FINISHES_BEFORE_IT_DROPS_THE_RELEASED_SLOT 2
#define FAULT_SUBMITTER_PUSHES_INTO_A_RELEASED_SLOT 3

#define CAPACITY 1

mtype = { PENDING, RUNNING, CANCELLING, SLOT_NONE, SLOT_HELD, SLOT_RELEASED };

mtype phase = PENDING, slot_state = SLOT_HELD;
byte submitted_count = 1, finished_count, backlog_length, released_count, cancelled_count, accepted_count;
bool pool_lock, future_lock, has_backlog_flag;

proctype canceller() {
  if
  :: atomic { phase == PENDING -> phase = CANCELLING };
    lock(future_lock);
    if
    :: slot_state == SLOT_HELD || fault == FAULT_CANCELLER_IGNORES_THE_SLOT_STATE ->
      slot_state = SLOT_RELEASED; released_count++; cancelled_count++;
      assert(finished_count == 0)
    :: else
    fi;
    unlock(future_lock)
  :: phase != PENDING
  fi
}

/* It may also be busy forever, and never dequeue the task. */
proctype worker() {
  if
  :: atomic { phase == PENDING -> phase = RUNNING }; finished_count++
  :: phase == CANCELLING ->
    if
    :: fault == FAULT_WORKER_FINISHES_BEFORE_IT_DROPS_THE_RELEASED_SLOT -> finished_count++
    :: else
    fi;
    lock(future_lock);
    if
    :: slot_state == SLOT_RELEASED -> released_count--
    :: else -> cancelled_count++
    fi;
    slot_state = SLOT_NONE;
    unlock(future_lock);
    finished_count = 1
  :: skip
  fi
}

inline accept_task() {
  accepted_count++;
  assert(accepted_count + (phase != CANCELLING && finished_count == 0) <= CAPACITY);
  assert(submitted_count - finished_count <= CAPACITY)
}

proctype submitter() {
  byte observed_finished, observed_released;

  if
  :: atomic { !has_backlog_flag && submitted_count - finished_count < CAPACITY -> submitted_count++; accept_task() }
  :: else ->
    lock(pool_lock);
    has_backlog_flag = true;
    observed_finished = finished_count;
    observed_released = released_count;
    if
    :: atomic {
        submitted_count + backlog_length < CAPACITY + observed_finished + observed_released ->
        if
        :: fault == FAULT_SUBMITTER_PUSHES_INTO_A_RELEASED_SLOT -> submitted_count++
        :: else -> backlog_length++
        fi;
        accept_task()
      }
    :: else
    fi;
    has_backlog_flag = backlog_length > 0;
    unlock(pool_lock)
  fi
}

init {
  atomic {
    choose_fault();
    run canceller();
    run worker();
    run submitter();
    run submitter()
  };
  timeout;
  assert(cancelled_count == (phase == CANCELLING));
  run submitter();
  timeout;
  assert(accepted_count == (phase != PENDING))
}
