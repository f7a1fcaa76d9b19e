/* The baseline for oneTBB, in two modes: "arena" enqueues each task, and "group" runs it in a task_group, where a
 * producer that has finished submitting also executes tasks. */

#include "pool.h"

#include <future>
#include <memory>
#include <oneapi/tbb.h>
#include <string>

namespace
{
bool use_group;
PoolTask pool_task;
std::unique_ptr<tbb::global_control> limit;
std::unique_ptr<tbb::task_arena> arena;
std::unique_ptr<tbb::task_group> group;
}

void
pool_open (int workers, PoolTask task)
{
  /* The limit includes the calling thread. */
  limit = std::make_unique<tbb::global_control> (tbb::global_control::max_allowed_parallelism, workers + 1);
  arena = std::make_unique<tbb::task_arena> (workers, 0);
  group = std::make_unique<tbb::task_group> ();
  pool_task = task;
}

void
pool_submit (gpointer data)
{
  if (use_group)
    group->run ([data] { pool_task (data); });
  else
    arena->enqueue ([data] { pool_task (data); });
}

void
pool_call (gpointer data)
{
  auto finished = std::make_shared<std::promise<void>> ();
  auto future = finished->get_future ();

  arena->enqueue (
      [data, finished]
        {
          pool_task (data);
          finished->set_value ();
        });
  future.wait ();
}

void
pool_flush (void)
{
  group->wait ();
}

void
pool_close (void)
{
  group->wait ();
  group.reset ();
  arena.reset ();
  limit.reset ();
}

int
main (int argc, char **argv)
{
  use_group = argc > 1 && std::string (argv[1]) == "group";
  return bench_serve ((std::string ("oneTBB ") + TBB_runtime_version ()).c_str (), pool_workloads, nullptr);
}
