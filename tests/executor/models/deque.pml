/* A worker's local queue: plugins/pools/work-stealing/deque.h. Every task must be taken exactly once.
 *
 * The owner's stores to `bottom` go through a store buffer, which only its own fences and read-modify-write operations,
 * and a heavy barrier, are certain to drain. */

#include "fault.inc"

#define FAULT_POP_READS_TOP_BEFORE_LOWERING_BOTTOM 1
#define FAULT_POP_TAKES_THE_LAST_WITHOUT_COMPARING 2
#define FAULT_STEALER_COPIES_AFTER_CLAIMING 3
#define FAULT_STEALER_SKIPS_THE_BARRIER 4
#define FAULT_STEALER_DOES_NOT_RECHECK_THE_MODE 5

#define SLOTS 2
#define TASKS 3

/* The values of `mode` modulo 3. */
#define FENCED 0
#define UNFENCED 1
#define REQUESTED 2

chan store_buffer = [1] of { byte };
byte top, bottom, mode;
byte slots[SLOTS], pushed, take_count[TASKS];

inline drain_store_buffer() {
  if
  :: nempty(store_buffer) -> store_buffer ? bottom
  :: empty(store_buffer)
  fi
}

inline store_bottom(value) {
  atomic { own_bottom = value; store_buffer ! own_bottom };
  if
  :: mode % 3 == UNFENCED
  :: else ->
    atomic { skip; drain_store_buffer() };
    if
    :: atomic { mode == FENCED -> mode++ }
    :: atomic { mode % 3 == REQUESTED -> mode++ }
    :: true
    fi
  fi
}

proctype memory() {
  end: do
  :: store_buffer ? bottom
  od
}

proctype owner() {
  byte own_bottom, last, observed_top;
  bool is_claimed;

  do
  :: atomic { pushed < TASKS && own_bottom - top < SLOTS -> slots[own_bottom % SLOTS] = pushed; pushed++ };
    store_bottom(own_bottom + 1)
  :: atomic { own_bottom > top -> last = own_bottom - 1; observed_top = top };
    store_bottom(last);
    observed_top = (fault == FAULT_POP_READS_TOP_BEFORE_LOWERING_BOTTOM -> observed_top : top);
    if
    :: observed_top < last -> is_claimed = true
    :: else ->
      atomic {
        drain_store_buffer();
        is_claimed = observed_top == last && (top == observed_top || fault == FAULT_POP_TAKES_THE_LAST_WITHOUT_COMPARING);
        top = (is_claimed -> observed_top + 1 : top)
      };
      atomic { own_bottom = last + 1; store_buffer ! own_bottom }
    fi;
    atomic {
      if
      :: is_claimed -> take_count[slots[last % SLOTS]]++
      :: else
      fi;
      is_claimed = false; last = 0; observed_top = 0
    }
  :: pushed == TASKS && own_bottom <= top -> break
  od
}

proctype stealer() {
  byte observed_top, observed_mode, task;

  do
  :: atomic { mode % 3 == FENCED -> observed_mode = mode }; break
  :: atomic { mode % 3 == UNFENCED -> mode++ }
  :: atomic { mode % 3 == REQUESTED -> observed_mode = mode };
    if
    :: fault != FAULT_STEALER_SKIPS_THE_BARRIER -> atomic { skip; drain_store_buffer() }
    :: else
    fi;
    mode = (mode == observed_mode -> mode + 1 : mode)
  od;

  observed_top = top;
  if
  :: observed_top < bottom ->
    if
    :: mode == observed_mode || fault == FAULT_STEALER_DOES_NOT_RECHECK_THE_MODE ->
      task = slots[observed_top % SLOTS];
      if
      :: atomic { top == observed_top -> top++ };
        take_count[(fault == FAULT_STEALER_COPIES_AFTER_CLAIMING -> slots[observed_top % SLOTS] : task)]++
      :: else
      fi
    :: else
    fi
  :: else
  fi
}

init {
  atomic {
    choose_fault();
    run memory();
    run owner();
    run stealer();
    run stealer()
  };
  timeout;
  assert(take_count[0] == 1 && take_count[1] == 1 && take_count[2] == 1)
}
