"""The benchmark target for Python executors: runs Drover's pool or ThreadPoolExecutor through the same API."""

import importlib
import platform
import sys
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor


def return_one(_: int) -> int:
    return 1


WORKLOADS: dict[str, Callable[[Executor, int], int]] = {
    "roundtrip": lambda pool, count: sum(pool.submit(return_one, i).result() for i in range(count)),
    "map": lambda pool, count: sum(pool.map(return_one, range(count))),
    "futures": lambda pool, count: sum(
        future.result() for future in [pool.submit(return_one, i) for i in range(count)]
    ),
}


def main() -> None:
    if sys.argv[1] == "drover":
        importlib.import_module("gi").require_version("Drover", "1.0")
        drover = importlib.import_module("gi.repository.Drover")
        context = drover.Context()

    def create_pool(workers: int) -> Executor:
        if sys.argv[1] != "drover":
            return ThreadPoolExecutor(workers)
        profile = drover.ThreadPoolProfile(pool_size=workers, max_pool_size=workers, max_queue_size=-1)
        pool: Executor = context.get_executor_manager().create_pool_from_profile("bench", profile)
        return pool

    print("Python", platform.python_version(), flush=True)
    for line in sys.stdin:
        workload, count, workers, _ = line.split()
        with create_pool(int(workers)) as pool:
            start = time.perf_counter_ns()
            completed_count = WORKLOADS[workload](pool, int(count))
            print(completed_count, (time.perf_counter_ns() - start) / int(count), flush=True)


if __name__ == "__main__":
    main()
