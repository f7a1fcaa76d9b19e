/* A task group's limit, cancellation and join: task-group.c and task-group-join.c in libcore/executor/compose.
 *
 * Two children are submitted to a group with a limit of one, whose parent closes it at any moment. A child ends when
 * it is cancelled, or has started. The close must return, and afterwards no child may exist or be added. Each atomic
 * block is a critical section of the group's lock, or one transition of a future. */

#include "fault.inc"

#define FAULT_SUBMIT_DOES_NOT_READ_IS_CANCELLED 1
#define FAULT_CANCEL_SKIPS_DEFERRED_CHILDREN 2
#define FAULT_ENDED_CHILD_WAKES_NO_WAITER 3

byte started_count, deferred_count;
bool is_cancelled, is_parked, is_closed;
bool is_deferred[2], is_started[2], must_cancel[2], is_child_cancelled[2];

proctype child(byte id) {
  atomic {
    if
    :: is_cancelled && fault != FAULT_SUBMIT_DOES_NOT_READ_IS_CANCELLED -> goto done
    :: else ->
      if
      :: started_count == 0 && deferred_count == 0 -> is_started[id] = true; started_count++
      :: else -> is_deferred[id] = true; deferred_count++
      fi
    fi
  }

  if
  :: is_child_cancelled[id]
  :: is_started[id]
  fi;
  assert(!is_closed && started_count <= 1);

  atomic {
    if
    :: is_started[id] -> is_started[id] = false; started_count--
    :: else -> is_deferred[id] = false; deferred_count--
    fi;
    if
    :: is_deferred[1 - id] && started_count == 0 && !is_cancelled ->
      is_deferred[1 - id] = false; deferred_count--; is_started[1 - id] = true; started_count++
    :: else
    fi;
    is_parked = is_parked && (started_count + deferred_count > 0 || fault == FAULT_ENDED_CHILD_WAKES_NO_WAITER)
  }
done:
  skip
}

proctype parent() {
  atomic {
    is_cancelled = true;
    must_cancel[0] = is_started[0] || (is_deferred[0] && fault != FAULT_CANCEL_SKIPS_DEFERRED_CHILDREN);
    must_cancel[1] = is_started[1] || (is_deferred[1] && fault != FAULT_CANCEL_SKIPS_DEFERRED_CHILDREN)
  }
  is_child_cancelled[1] = must_cancel[1];
  is_child_cancelled[0] = must_cancel[0];
  do
  :: atomic { started_count + deferred_count == 0 -> is_closed = true; break }
  :: atomic { started_count + deferred_count > 0 -> is_parked = true }; !is_parked
  od
}

init {
  choose_fault();
  atomic { run child(0); run child(1); run parent() }
  timeout -> assert(_nr_pr == 1 && is_closed)
}
