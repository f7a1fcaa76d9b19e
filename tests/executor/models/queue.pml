/* The queue of plugins/pools/common/fifo.c, with one slot per segment, so that segments are retired and reused at once.
 *
 * Every task must be taken exactly once, and fully written. The model is sequentially consistent, so it cannot reorder
 * relaxed or release stores by itself. The faults below include the reorderings that the code's memory orders
 * forbid. */

#include "fault.inc"

#define FAULT_TAG_BEFORE_THE_TASK 1
#define FAULT_TAKE_WITHOUT_COMPARING 2
#define FAULT_CURSOR_WITHOUT_A_REFERENCE 3
#define FAULT_TAIL_NUMBER_READ_ONCE 4
#define FAULT_REUSE_WITHOUT_ZEROING 5

#define TASKS 3
#define SEGMENTS (TASKS + 1)
#define NONE 255

byte submitted_count, head;
byte tail_number = NONE, tail_slots;
bool queue_lock;

byte first_number, next_number; /* the list */
byte segment_of[TASKS + 1];
byte ref_count[SEGMENTS], payload[SEGMENTS];
bool tag[SEGMENTS];
bool taken[TASKS];

inline find_locked(number, segment) {
  do
  :: next_number <= number ->
    d_step {
      segment = 0;
      do
      :: ref_count[segment] > 0 -> segment++
      :: else -> break
      od;
      ref_count[segment] = 1;
      segment_of[next_number] = segment;
      if
      :: fault != FAULT_REUSE_WITHOUT_ZEROING -> tag[segment] = false; payload[segment] = 0
      :: else
      fi;
      tail_number = NONE
    };
    tail_slots = segment;
    atomic { tail_number = next_number; next_number++ }
  :: else -> break
  od;
  segment = segment_of[number]
}

proctype producer() {
  byte sequence, before, slots;

  do
  :: atomic { submitted_count < TASKS -> sequence = submitted_count; submitted_count++ };
    before = tail_number;
    slots = tail_slots;
    if
    :: before == sequence && (tail_number == before || fault == FAULT_TAIL_NUMBER_READ_ONCE)
    :: else -> lock(queue_lock); find_locked(sequence, slots); unlock(queue_lock)
    fi;
    if
    :: fault == FAULT_TAG_BEFORE_THE_TASK -> tag[slots] = true; payload[slots] = sequence + 1
    :: else -> payload[slots] = sequence + 1; atomic { tag[slots] = true; sequence = 0; before = 0; slots = 0 }
    fi
  :: submitted_count == TASKS -> break
  od
}

proctype consumer() {
  byte observed_head, cursor = NONE, end, number;

  do
  :: observed_head = head;
    if
    :: observed_head == TASKS -> break
    :: observed_head < TASKS && observed_head >= end ->
      lock(queue_lock);
      d_step {
        number = head;
        do
        :: first_number < number && first_number < next_number -> ref_count[segment_of[first_number]]--; first_number++
        :: else -> break
        od;
        if
        :: cursor != NONE && fault != FAULT_CURSOR_WITHOUT_A_REFERENCE -> ref_count[cursor]--
        :: else
        fi
      };
      find_locked(number, cursor);
      d_step {
        ref_count[cursor] = ref_count[cursor] + (fault != FAULT_CURSOR_WITHOUT_A_REFERENCE);
        end = number + 1;
        number = 0;
        unlock(queue_lock)
      }
    :: observed_head < TASKS && observed_head < end ->
      if
      :: head != observed_head
      :: tag[cursor] ->
        if
        :: atomic { head == observed_head || fault == FAULT_TAKE_WITHOUT_COMPARING -> head = observed_head + 1 };
          atomic { assert(payload[cursor] == observed_head + 1 && !taken[observed_head]); taken[observed_head] = true }
        :: else
        fi
      fi
    fi
  od
}

init {
  atomic {
    choose_fault();
    run producer();
    run producer();
    run consumer();
    run consumer()
  };
  timeout;
  assert(taken[0] && taken[1] && taken[2])
}
