/* Attaching, notifying and cancelling continuations: future/dependency.c and compose/link.c in libcore/executor.
 *
 * Two links are attached to a source that is published at any moment, and the first is cancelled. Each link must be
 * notified exactly once, the source is not cancelled while the second is attached, and the canceller does not access
 * a source that the link has released. Unless the source is a promise, the link that attaches first takes no lock. */

#include "fault.inc"

#define FAULT_ATTACH_DOES_NOT_READ_THE_PHASE 1
#define FAULT_WITHDRAW_DOES_NOT_READ_THE_PHASE 2
#define FAULT_NOTIFIED_THREAD_DOES_NOT_WAIT_FOR_THE_CANCELLER 3
#define FAULT_WITHDRAW_IGNORES_OTHER_DEPENDENTS 4
#define FAULT_DETACHING_THE_FIRST_DOES_NOT_READ_THE_PHASE 5
#define FAULT_ATTACHING_THE_FIRST_DOES_NOT_READ_THE_PHASE 6

#define NONE 2

bool source_lock, link_lock, is_published, has_listeners, is_interrupted;
bool is_listed[2], has_stopped_waiting[2], has_released_source[2];
bool is_promise, has_first, is_needed[2];
byte notified_count[2], first = NONE;

inline notify(index) {
  atomic { has_stopped_waiting[index] = true; must_lock = index == 0 && is_interrupted }
  if
  :: must_lock && fault != FAULT_NOTIFIED_THREAD_DOES_NOT_WAIT_FOR_THE_CANCELLER -> lock(link_lock); unlock(link_lock)
  :: else
  fi;
  atomic { has_released_source[index] = true; notified_count[index]++ }
}

proctype publisher() {
  bool had_listeners, had_first, must_lock, is_taken[2];

  atomic { is_published = true; had_listeners = has_listeners; has_listeners = false; had_first = has_first;
           has_first = false }
  if
  :: had_listeners ->
    lock(source_lock);
    atomic { is_taken[0] = is_listed[0]; is_taken[1] = is_listed[1]; is_listed[0] = false; is_listed[1] = false }
    unlock(source_lock)
  :: else
  fi;
  if :: had_first -> is_taken[first] = true :: else fi;
  if :: is_taken[0] -> notify(0) :: else fi;
  if :: is_taken[1] -> notify(1) :: else fi
}

proctype dependent(byte id) {
  bool is_ready, is_first_cancel, must_lock, must_detach;

  atomic { if :: !is_promise && first == NONE -> first = id :: else fi }
  if
  :: first == id ->
    atomic {
      has_first = true; is_needed[id] = true;
      is_ready = is_published && fault != FAULT_ATTACHING_THE_FIRST_DOES_NOT_READ_THE_PHASE
    }
  :: else ->
    lock(source_lock);
    atomic { has_listeners = true; is_ready = is_published && fault != FAULT_ATTACH_DOES_NOT_READ_THE_PHASE }
    is_listed[id] = !is_ready;
    is_needed[id] = true;
    unlock(source_lock)
  fi;
  if :: is_ready -> notify(id); is_ready = false :: else fi;

  if
  :: id == 0 ->
    lock(link_lock);
    atomic { is_first_cancel = !has_stopped_waiting[0]; is_interrupted = is_first_cancel }
    if
    :: is_first_cancel ->
      assert(!has_released_source[0]);
      lock(source_lock);
      if
      :: is_published && fault != FAULT_WITHDRAW_DOES_NOT_READ_THE_PHASE
      :: else ->
        assert(first == 0 || is_listed[0]);
        atomic {
          /* Publishing clears the first's flags. Without a detach, it cancels the source, which is then published. */
          must_detach = is_needed[1] && !(first == 1 && is_published) &&
                        fault != FAULT_WITHDRAW_IGNORES_OTHER_DEPENDENTS;
          assert(must_detach || !is_needed[1] || is_published)
        }
        if
        :: must_detach && first == 0 ->
          atomic {
            has_first = false;
            is_ready = !is_published || fault == FAULT_DETACHING_THE_FIRST_DOES_NOT_READ_THE_PHASE
          }
        :: must_detach && first != 0 -> is_listed[0] = false; is_ready = true
        :: else
        fi
      fi;
      unlock(source_lock)
    :: else
    fi;
    unlock(link_lock);
    if :: is_ready -> notify(0) :: else fi
  :: else
  fi
}

init {
  choose_fault();
  if :: is_promise = true :: skip fi;
  atomic { run publisher(); run dependent(0); run dependent(1) }
  timeout -> assert(_nr_pr == 1 && notified_count[0] == 1 && notified_count[1] == 1)
}
