"""The benchmark target for routes: runs a route file in Drover or Apache Camel, and times it by its log lines.

Usage: route_target.py drover COMMAND [KEY=VALUE…] | camel JAVA CLASSPATH VERSION COLLECTOR
"""

import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from step_benchmarks import STEP_BENCHMARKS, STEP_WORKLOAD_PREFIX

sys.path.append(str(Path(__file__).resolve().parents[1] / "servers"))
from jvm import end_with_parent  # noqa: E402

ROUTES = Path(__file__).resolve().parent / "routes"


class Engine:
    """A Drover or Camel process that runs one route file. It is killed when this process exits."""

    def __init__(
        self, workload: str, count: int, directory: Path, extra_options: Mapping[str, object] | None = None
    ) -> None:
        route = ROUTES / f"{workload}.yaml"
        is_step = workload.startswith(STEP_WORKLOAD_PREFIX)
        self.step_benchmark = STEP_BENCHMARKS[workload.removeprefix(STEP_WORKLOAD_PREFIX)] if is_step else None
        if self.step_benchmark:
            route = directory / "route.yaml"
            route.write_text(self.step_benchmark.render_routes())
        options: dict[str, object] = {"count": count, "half": count // 2, "last": count - 1, **(extra_options or {})}
        if workload == "once":
            options["camel.main.durationMaxMessages"] = 1
        pairs = [f"{key}={value}" for key, value in options.items()]
        if sys.argv[1] == "drover":
            command = [sys.argv[2], "run", str(route), *(f"--property={pair}" for pair in pairs + sys.argv[3:])]
        else:
            java, class_path, _, collector = sys.argv[2:]
            command = [
                java,
                f"-XX:+Use{collector}GC",
                "-cp",
                class_path,
                *(f"-D{pair}" for pair in pairs),
                f"-Dcamel.main.routesIncludePattern=file:{route}",
                "org.apache.camel.main.Main",
            ]
        self.directory = directory
        self.process = subprocess.Popen(
            command,
            cwd=directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=end_with_parent,
        )
        self.start_time = time.perf_counter()

    def wait_for_line(self, *patterns: str) -> float:
        """Reads the log until each of `patterns` has matched a line, and returns the time of the last match."""
        unmatched = set(patterns)
        for line in self.process.stdout or []:
            unmatched = {pattern for pattern in unmatched if not re.search(pattern, line)}
            if not unmatched:
                return time.perf_counter()
        raise SystemExit(f"the process exited before it logged {unmatched}")

    def read_peak_memory(self) -> float:
        """Returns the peak resident set size in MiB."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def run_round(self, workload: str, count: int) -> float:
        """Returns the duration in seconds. SIGSTOP suspends the process between rounds, so that it uses no CPU."""
        staging_directory, input_directory = self.directory / "staged", self.directory / "go"
        output_directory = self.directory / "out"
        for directory in (input_directory, output_directory):
            shutil.rmtree(directory, ignore_errors=True)
        staging_directory.mkdir()
        if workload == "files":
            for index in range(count):
                (staging_directory / f"{time.monotonic_ns()}-{index}").write_bytes(bytes(1024))
        elif self.step_benchmark:
            (staging_directory / "round").write_text(self.step_benchmark.body(self.step_benchmark.size))
        else:
            line_count = count if workload == "split" else 1
            (staging_directory / "round").write_text("".join(f"record {index}\n" for index in range(line_count)))
        staging_directory.rename(input_directory)

        assert self.process.stdout is not None
        self.process.send_signal(signal.SIGCONT)
        # Busy-wait: a blocked reader could be scheduled after the engine, and would time a short round's start late.
        while not select.select([self.process.stdout], [], [], 0)[0]:
            pass
        start_time = self.wait_for_line("- BEGIN$")
        end_time = self.wait_for_line("- LAST", "- END$")
        while any(name != ".camel" for name in os.listdir(input_directory)):
            time.sleep(0.0005)
        if workload == "files":
            end_time = time.perf_counter()
            if (copied_count := len(os.listdir(output_directory))) != count:
                raise SystemExit(f"{copied_count} of {count} files were copied")
        self.process.send_signal(signal.SIGSTOP)
        return end_time - start_time


def measure_store(request: str, count: int, directory: Path) -> float:
    """Returns the time in seconds to store a queue's backlog ("store-save") or to restore it ("store-restore")."""
    # `directory` is on tmpfs, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=os.environ["DROVER_BENCH_BUILD"]) as state_directory:
        options = {"padding": "x" * 1018, "drover.main.state-directory": state_directory}
        producer = Engine("store", count, directory, {**options, "produce": "true", "consume": "false"})
        producer.wait_for_line("- QUEUED")
        start_time = time.perf_counter()
        producer.process.terminate()
        producer.wait_for_line(f"with {count} stored and nothing lost")
        producer.process.communicate()
        if request == "store-save":
            return time.perf_counter() - start_time

        consumer = Engine("store", count, directory, {**options, "produce": "false", "consume": "true"})
        consumer.wait_for_line("- LAST")
        consumer.process.terminate()
        consumer.wait_for_line(f"consumer: {count} completed")
        consumer.process.communicate()
        return time.perf_counter() - consumer.start_time


def measure_round(request: str, count: int, directory: Path, engines: dict[str, Engine]) -> float:
    workload, _, metric = (request, "", "") if request.startswith(STEP_WORKLOAD_PREFIX) else request.partition("-")
    if workload == "store":
        return measure_store(request, count, directory)
    if workload == "once" and metric == "memory":
        engine = Engine("stop", count, directory)
        engine.wait_for_line("- LAST")
        memory = engine.read_peak_memory()
        engine.process.kill()
        engine.process.wait()
        return memory
    if workload == "once":
        engine = Engine(workload, count, directory)
        engine.wait_for_line("- LAST")
        engine.process.communicate()
        return (time.perf_counter() - engine.start_time) * 1e3
    if workload == "stop":
        engine = Engine(workload, count, directory)
        engine.wait_for_line("- BEGIN$")
        engine.process.terminate()
        last_exchange_time = engine.wait_for_line("- LAST")
        stop_time = engine.wait_for_line(r"- Stopped in |\) shutdown in ")
        engine.process.communicate()
        return (stop_time - last_exchange_time) * 1e3

    if workload not in engines:
        engines[workload] = Engine(workload, count, directory)
        engines[workload].wait_for_line("[Ss]tarted in ")
        engines[workload].process.send_signal(signal.SIGSTOP)
    seconds = engines[workload].run_round(workload, count)
    return engines[workload].read_peak_memory() if metric == "memory" else seconds * 1e9 / count


def serve_requests(measure_round: Callable[[str, int, Path, dict[str, Engine]], float]) -> None:
    """Prints the version, and then replies to each request on standard input with the result of `measure_round`."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if sys.argv[1] == "drover":
        print(subprocess.check_output([sys.argv[2], "--version"], text=True).strip().title(), flush=True)
    else:
        java = subprocess.check_output([sys.argv[2], "--version"], text=True).split()[1]
        print(f"Camel {sys.argv[4]} on JDK {java}", flush=True)

    engines: dict[str, Engine] = {}
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        for line in sys.stdin:
            request, count = line.split()[:2]
            print(count, measure_round(request, int(count), Path(directory), engines), flush=True)


if __name__ == "__main__":
    serve_requests(measure_round)
