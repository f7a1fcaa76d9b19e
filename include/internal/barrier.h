/* An asymmetric memory barrier, for protocols in which one side runs far more often than the other. It is Linux's
 * membarrier (2). */

#pragma once

#include <internal/atomic.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The frequent side. Paired with barrier_issue_heavy () it acts as a full fence, and it emits no instruction. */
static inline void
barrier_issue_light (void)
{
  atomic_signal_fence (memory_order_seq_cst);
}

/* Enables barrier_issue_heavy () for the process, and for its children from fork (). If it fails, the frequent side
 * must use real fences. The first call takes milliseconds if the process already has a second thread. */
static inline gboolean
barrier_register (void)
{
  return syscall (SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

/* The rare side: executes a full fence on every running thread of the process, which takes microseconds. It fails only
 * if the system call has been forbidden since barrier_register (). */
static inline gboolean
barrier_issue_heavy (void)
{
  return syscall (SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}
