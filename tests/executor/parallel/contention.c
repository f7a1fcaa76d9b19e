/* Counts, by single-stepping one thread, what limits scaling to many CPUs: atomic instructions and fences, and writes
 * to the structures that a pool's threads share. It uses the trap flag of x86-64. */

#include "pool-fixture.h"

#include "executor/runner/thread-runner-private.h"

#include <internal/barrier.h>
#include <signal.h>

constexpr greg_t TRAP_FLAG = 0x100;
constexpr guint MEASURED_TASK_COUNT = 64;

/* More than the operations after which a deque that has no thief stops fencing. */
constexpr guint WARM_UP_TASK_COUNT = 20'000;

static DroverExecutor *pool;
static _Atomic gboolean is_blocking, is_submitted, is_finished;

/* Written by the stepped thread and its signal handlers. */
static volatile guint instruction_count, atomic_count, shared_write_count;
static volatile gboolean is_stepping;
static char shared_snapshot[sizeof (DroverExecutor) + sizeof (DroverThreadRunner)];

/* Recognizes a LOCK prefix, XCHG with a memory operand, and MFENCE. */
static gboolean
is_atomic_instruction (const guint8 *code)
{
  code += *code == 0x66;
  if (*code == 0xf0 || (code[0] == 0x0f && code[1] == 0xae && code[2] == 0xf0))
    return TRUE;

  code += (*code & 0xf0) == 0x40;
  return (*code == 0x86 || *code == 0x87) && code[1] < 0xc0;
}

static gboolean
update_snapshot (char *snapshot, gconstpointer memory, gsize size)
{
  gboolean has_changed = memcmp (snapshot, memory, size) != 0;

  memcpy (snapshot, memory, size);
  return has_changed;
}

static void
on_trap (int signal_number, siginfo_t *info, gpointer context)
{
  greg_t *registers = ((ucontext_t *) context)->uc_mcontext.gregs;
  gboolean has_written = update_snapshot (shared_snapshot, pool, sizeof (DroverExecutor));

  has_written |= update_snapshot (shared_snapshot + sizeof (DroverExecutor), pool->runner, sizeof (DroverThreadRunner));
  shared_write_count += has_written && instruction_count > 0;
  atomic_count += is_atomic_instruction (GSIZE_TO_POINTER (registers[REG_RIP]));
  instruction_count++;
  registers[REG_EFL] = is_stepping ? registers[REG_EFL] | TRAP_FLAG : registers[REG_EFL] & ~TRAP_FLAG;
}

static void
wait_for_flag (gpointer flag)
{
  while (!atomic_load ((_Atomic gboolean *) flag))
    g_usleep (100);
}

static void
start_stepping (void)
{
  sigset_t signals;

  sigemptyset (&signals);
  sigaddset (&signals, SIGTRAP);
  wait_for_flag (&is_submitted);

  /* The maximum queue wait is written only when it rises, which a stepped task would cause. */
  store_relaxed (&pool->timing.max_queue_wait_ns, G_MAXINT64);
  instruction_count = atomic_count = shared_write_count = 0;
  is_stepping = TRUE;
  g_assert_cmpint (pthread_sigmask (SIG_UNBLOCK, &signals, NULL), ==, 0);
  g_assert_cmpint (raise (SIGTRAP), ==, 0);
}

static void
stop_stepping (void)
{
  is_stepping = FALSE;
  is_finished = TRUE;
}

static void
do_nothing (gpointer data)
{
}

/* A chain of tasks. Each submits its successor, above the tasks that are already in the deque. */
static void
run_nested_task (gpointer data)
{
  guint remaining_count = GPOINTER_TO_UINT (data);

  if (remaining_count == MEASURED_TASK_COUNT)
    start_stepping ();
  if (remaining_count == 0)
    stop_stepping ();
  else
    drover_executor_execute (pool, run_nested_task, GUINT_TO_POINTER (remaining_count - 1), NULL, NULL);
}

static void
start_nested_tasks (gpointer data)
{
  /* Taking a deque's last task needs a compare-and-swap, and a worker takes its oldest one every few milliseconds. */
  for (guint i = 0; i < 200; i++)
    drover_executor_execute (pool, do_nothing, NULL, NULL, NULL);
  run_nested_task (GUINT_TO_POINTER (WARM_UP_TASK_COUNT));
}

static void
measure_forks (gpointer data)
{
  start_stepping ();
  for (guint i = 0; i < MEASURED_TASK_COUNT; i++)
    drover_parallel_invoke (pool, do_nothing, NULL, do_nothing, NULL);
  stop_stepping ();
}

static void
start_forks (gpointer data)
{
  drover_parallel_invoke (pool, measure_forks, NULL, do_nothing, NULL);
}

static void
measure_shared_submissions (gpointer data)
{
  start_stepping ();
  for (guint i = 0; i < MEASURED_TASK_COUNT; i++)
    drover_executor_enqueue (pool, do_nothing, NULL, NULL, NULL);
  stop_stepping ();
}

static void
block_until_finished (gpointer data)
{
  is_blocking = TRUE;
  wait_for_flag (&is_finished);
}

/* Runs @func on one worker of a `work-stealing` pool, while the other worker is blocked. */
static void
run_on_worker (DroverTaskFunc func)
{
  g_auto (PoolFixture) fixture = fixture_new ("work-stealing", -1, NULL);
  g_autoptr (DroverThreadPoolProfile) sizes = drover_thread_pool_profile_build ("sizes", "pool-size", 2, NULL);

  pool = fixture.pool;
  is_blocking = is_submitted = is_finished = FALSE;
  g_assert_true (drover_executor_configure (pool, sizes, NULL));
  g_assert_true (drover_executor_execute (pool, block_until_finished, NULL, NULL, NULL));
  wait_for_flag (&is_blocking);
  g_assert_true (drover_executor_execute (pool, func, NULL, NULL, NULL));
  is_submitted = TRUE;
  wait_for_flag (&is_finished);
  g_assert_true (drover_executor_manager_drain (fixture.manager, TEST_TIMEOUT, NULL, NULL));
  g_test_message ("%u tasks: %u instructions, %u atomic, %u shared writes", MEASURED_TASK_COUNT, instruction_count,
                  atomic_count, shared_write_count);
  g_assert_cmpuint (instruction_count, >, MEASURED_TASK_COUNT);
}

static void
test_nested_tasks (void)
{
  run_on_worker (start_nested_tasks);
  g_assert_cmpuint (shared_write_count, ==, 0);

  /* One pop in 32 may take the worker's oldest task. */
  if (barrier_register ())
    g_assert_cmpuint (atomic_count, <=, MEASURED_TASK_COUNT / 32);
}

static void
test_forks (void)
{
  run_on_worker (start_forks);
  g_assert_cmpuint (shared_write_count, ==, 0);
  if (barrier_register ())
    g_assert_cmpuint (atomic_count, ==, 0);
}

/* Shows that the counting works: the exact bound of the shared queue costs one compare-and-swap for each task. */
static void
test_shared_queue (void)
{
  run_on_worker (measure_shared_submissions);
  g_assert_cmpuint (shared_write_count, >=, MEASURED_TASK_COUNT);
  g_assert_cmpuint (atomic_count, >=, MEASURED_TASK_COUNT);
}

int
main (int argc, char **argv)
{
  struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };

  g_test_init (&argc, &argv, NULL);
  g_assert_no_errno (sigaction (SIGTRAP, &action, NULL));
  g_test_add_func ("/contention/nested-tasks", test_nested_tasks);
  g_test_add_func ("/contention/forks", test_forks);
  g_test_add_func ("/contention/shared-queue", test_shared_queue);
  return g_test_run ();
}
