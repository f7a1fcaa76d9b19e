/* A stack of forks and its helpers: libcore/executor/parallel/invoke.c and helper.c. Every job must run exactly once,
 * and a job must be stolen if its owner waits for it to start.
 *
 * A job's address is its depth, so addresses are reused. The owner's stores to `newest` go through a store buffer, which
 * only its own read-modify-write operations and a heavy barrier are certain to drain. */

#include "fault.inc"

#define FAULT_THIEF_SKIPS_THE_BARRIER 1
#define FAULT_OWNER_IGNORES_THE_FREEZE 2
#define FAULT_LEAVING_HELPER_SKIPS_THE_BARRIER 3
#define FAULT_LEAVING_HELPER_REQUESTS_NO_SIGNAL 4
#define FAULT_THIEF_RECRUITS_NO_HELPER 5

#define JOBS 3
#define MAX_DEPTH 2

chan store_buffer = [2] of { byte };
byte newest, newest_stolen, jobs[MAX_DEPTH + 1], run_count[JOBS];
byte searching_count, queued_count;
bool team_lock, is_frozen, is_acknowledged, is_signal_requested, is_helper_blocked, is_owner_done;

inline drain_store_buffer() {
  do
  :: nempty(store_buffer) -> store_buffer ? newest
  :: empty(store_buffer) -> break
  od
}

inline recruit_locked() {
  if
  :: searching_count == 0 -> searching_count++; queued_count++
  :: else
  fi
}

inline acknowledge_freeze() {
  atomic { drain_store_buffer(); is_acknowledged = is_frozen };
  !is_acknowledged
}

proctype memory() {
  end: do
  :: store_buffer ? newest
  od
}

proctype owner() {
  byte depth, forked_count;

  do
  :: atomic { forked_count < JOBS && depth < MAX_DEPTH -> depth++; jobs[depth] = forked_count; forked_count++ };
    store_buffer ! depth;
    if
    :: is_frozen -> acknowledge_freeze()
    :: else
    fi;
    if
    :: is_signal_requested ->
      atomic { drain_store_buffer(); is_signal_requested = false };
      atomic { !team_lock -> recruit_locked() }
    :: else
    fi
  :: depth > 0 ->
    /* The left branch may wait for the right one. */
    if
    :: true -> run_count[jobs[depth]] > 0
    :: true
    fi;
    store_buffer ! depth - 1;
    if
    :: is_frozen && fault != FAULT_OWNER_IGNORES_THE_FREEZE -> acknowledge_freeze()
    :: else
    fi;
    if
    :: newest_stolen == depth ->
      atomic { !team_lock -> drain_store_buffer(); newest_stolen = depth - 1 };
      run_count[jobs[depth]] > 0
    :: else -> run_count[jobs[depth]]++
    fi;
    depth--
  :: forked_count == JOBS && depth == 0 -> break
  od;
  is_owner_done = true
}

proctype helper() {
  byte job;
  bool has_job;

  end: atomic { queued_count > 0 -> queued_count-- };
  do
  :: atomic { !team_lock && newest != newest_stolen -> team_lock = true; is_frozen = true };
    if
    :: is_acknowledged
    :: fault == FAULT_THIEF_SKIPS_THE_BARRIER
    :: atomic { skip; drain_store_buffer() }
    fi;
    has_job = newest > newest_stolen;
    if
    :: has_job -> atomic { newest_stolen++; job = jobs[newest_stolen] }
    :: else
    fi;
    atomic { is_frozen = false; is_acknowledged = false };
    if
    :: has_job ->
      atomic {
        searching_count--;
        if
        :: fault != FAULT_THIEF_RECRUITS_NO_HELPER -> recruit_locked()
        :: else
        fi;
        unlock(team_lock)
      };
      atomic { run_count[job]++; job = 0; has_job = false };
      /* The job may wait for the owner to finish, if another helper is free. */
      if
      :: atomic { !is_helper_blocked -> is_helper_blocked = true }; is_owner_done
      :: true
      fi;
      atomic { !team_lock -> searching_count++ }
    :: else -> unlock(team_lock)
    fi
  :: atomic {
      !team_lock ->
      searching_count--;
      is_signal_requested = is_signal_requested || searching_count == 0 && fault != FAULT_LEAVING_HELPER_REQUESTS_NO_SIGNAL
    };
    if
    :: fault != FAULT_LEAVING_HELPER_SKIPS_THE_BARRIER -> atomic { skip; drain_store_buffer() }
    :: else
    fi;
    atomic {
      !team_lock ->
      if
      :: newest != newest_stolen -> recruit_locked()
      :: else
      fi
    };
    goto end
  od
}

init {
  atomic {
    choose_fault();
    is_signal_requested = true;
    run memory();
    run owner();
    run helper();
    run helper()
  };
  timeout;
  assert(is_owner_done && run_count[0] == 1 && run_count[1] == 1 && run_count[2] == 1)
}
