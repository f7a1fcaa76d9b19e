"""The benchmark target for the idle overhead of the dbus plugin: `drover run` with the plugin, minus without it.

Usage: management_target.py COMMAND
"""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROUTES = Path(__file__).resolve().parent / "routes"
IDLE_DELAY_SECONDS = 0.1


def start_drover(route_file: str, dbus_enabled: bool, *options: str) -> subprocess.Popen[str]:
    environment = {**os.environ, **({} if dbus_enabled else {"DROVER_MANAGEMENT_DBUS_ENABLED": "false"})}
    return subprocess.Popen(
        [sys.argv[1], "run", ROUTES / route_file, *options], stdout=subprocess.PIPE, text=True, env=environment
    )


def measure_lifetime(dbus_enabled: bool) -> float:
    """Returns the wall-clock milliseconds of a process that routes one message and exits."""
    start_time = time.perf_counter()
    if "- LAST" not in start_drover("once.yaml", dbus_enabled, "--max-messages=1").communicate()[0]:
        raise SystemExit("once.yaml did not log LAST")
    return (time.perf_counter() - start_time) * 1e3


def measure_idle_process(dbus_enabled: bool, read_metric: Callable[[int], float]) -> float:
    """Calls `read_metric` with the ID of a process that has routed one message and is idle."""
    with start_drover("once.yaml", dbus_enabled) as process:
        if not any("- LAST" in line for line in process.stdout or []):
            raise SystemExit("once.yaml did not log LAST")
        time.sleep(IDLE_DELAY_SECONDS)
        measurement = read_metric(process.pid)
        process.terminate()
        process.communicate()
    return measurement


def sum_proc_field(pattern: str, field: str) -> int:
    return sum(
        int(number)
        for path in Path("/proc").glob(pattern)
        for number in re.findall(rf"{field}:\s*(\d+)", path.read_text())
    )


def read_peak_memory(pid: int) -> float:
    return sum_proc_field(f"{pid}/status", "VmHWM") / 1024


def count_context_switches(pid: int, milliseconds: int) -> float:
    before = sum_proc_field(f"{pid}/task/*/status", "ctxt_switches")
    time.sleep(milliseconds / 1e3)
    return sum_proc_field(f"{pid}/task/*/status", "ctxt_switches") - before


def measure_overhead(sample: Callable[[bool], float], pair_count: int) -> float:
    """Returns the median of sample(True) - sample(False). The pairs alternate which of the two runs first."""
    return statistics.median(
        sample(True) - sample(False) if index % 2 else -sample(False) + sample(True) for index in range(pair_count)
    )


def run_workload(workload: str, count: int) -> float:
    if workload == "start":
        return measure_overhead(measure_lifetime, count)
    if workload == "memory":
        return measure_overhead(lambda enabled: measure_idle_process(enabled, read_peak_memory), 1)
    return measure_overhead(
        lambda enabled: measure_idle_process(enabled, lambda pid: count_context_switches(pid, count)), 1
    )


if __name__ == "__main__":
    print(subprocess.check_output([sys.argv[1], "--version"], text=True).strip().title(), flush=True)
    for request in sys.stdin:
        workload, count = request.split()[:2]
        print(count, run_workload(workload, int(count)), flush=True)
