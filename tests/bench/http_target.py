"""The benchmark target for HTTP: Drover or Apache Camel serves http-load, or calls an upstream Drover server.

Usage: the same as route_target.py, with the build directory in $DROVER_BENCH_BUILD.
"""

import functools
import os
import signal
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import route_target
from route_target import ROUTES, Engine

sys.path.append(str(Path(__file__).resolve().parents[1] / "servers"))
from jvm import LOOPBACK, end_with_parent, free_ports  # noqa: E402

BUILD_DIRECTORY = Path(os.environ["DROVER_BENCH_BUILD"])
PORT, UPSTREAM_PORT = free_ports(2)
PRODUCER_CONCURRENCY = {"http-producer": 16, "http-producer-serial": 1}


def get_server_options(port: int) -> dict[str, object]:
    return {"camel.server.host": LOOPBACK, "camel.server.port": port}


@functools.cache
def start_upstream() -> subprocess.Popen[bytes]:
    options = [f"--property={key}={value}" for key, value in get_server_options(UPSTREAM_PORT).items()]
    upstream = subprocess.Popen(
        [BUILD_DIRECTORY / "tools/drover", "run", ROUTES / "http.yaml", *options],
        stdout=subprocess.PIPE,
        preexec_fn=end_with_parent,
    )
    next(line for line in upstream.stdout or [] if b"Started in" in line)
    return upstream


def start_engine(request: str, count: int, directory: Path) -> Engine:
    options = get_server_options(PORT)
    if sys.argv[1] == "camel":
        options = {"camel.main.mainListenerClasses": "HttpServerListener", "port": PORT}
    if request in PRODUCER_CONCURRENCY:
        start_upstream()
        options["upstream"] = UPSTREAM_PORT
    engine = Engine("http-producer" if request in PRODUCER_CONCURRENCY else "http", count, directory, options)
    engine.wait_for_line(r"(Drover - S|\) s)tarted in ")
    return engine


def read_cpu_seconds(engine: Engine) -> float:
    fields = Path(f"/proc/{engine.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def request_calls(count: int) -> None:
    request = urllib.request.Request(f"http://{LOOPBACK}:{PORT}/round", b"%d" % count, {"Content-Type": "text/plain"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        if (body := reply.read()) != b"done":
            raise SystemExit(f"/round replied {body!r} instead of b'done' after {count} calls")


def measure_round(request: str, count: int, directory: Path, engines: dict[str, Engine]) -> float:
    if request not in engines:
        engines[request] = start_engine(request, count, directory)
    engine = engines[request]
    engine.process.send_signal(signal.SIGCONT)
    start_time, cpu_before = time.perf_counter(), read_cpu_seconds(engine)
    if request in PRODUCER_CONCURRENCY:
        concurrency = PRODUCER_CONCURRENCY[request]
        with ThreadPoolExecutor(concurrency) as callers:
            list(callers.map(request_calls, [len(range(index, count, concurrency)) for index in range(concurrency)]))
    else:
        path = "/pooled?name=x" if request == "http-pooled" else "/hello?name=x"
        subprocess.run([BUILD_DIRECTORY / "tests/bench/http-load", str(PORT), path, str(count)], check=True)
    seconds, cpu = time.perf_counter() - start_time, read_cpu_seconds(engine) - cpu_before
    engine.process.send_signal(signal.SIGSTOP)
    return cpu * 1e6 / count if request == "http-cpu" else count / seconds


if __name__ == "__main__":
    route_target.serve_requests(measure_round)
