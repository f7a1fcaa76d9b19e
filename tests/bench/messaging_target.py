"""The benchmark target for AMQP and TCP: Drover or Apache Camel runs routes/amqp.yaml or routes/tcp.yaml.

Usage: `messaging_target.py broker` starts a broker and prints its URL and process ID. Otherwise the arguments are those
of route_target.py, with that output in $DROVER_BENCH_AMQP.

A workload is amqp-read-CONSUMERS, amqp-copy-CONSUMERS, tcp-echo or tcp-relay, and is measured in messages per second.
With the suffix /engine or /broker, the result is that process's CPU time per message, in microseconds.
"""

import functools
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import route_target
from route_target import Engine

sys.path.append(str(Path(__file__).resolve().parents[1] / "servers"))
import jvm  # noqa: E402

BODY_SIZE = 100
CONNECTIONS = 64

type Clocks = dict[str, float]


def serve_broker() -> None:
    """Runs a broker until standard input closes. It persists messages to tmpfs."""
    from artemis_broker import ArtemisBroker

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        with ArtemisBroker(Path(directory), java_options=["-XX:+UseParallelGC", "-Xms1g"]) as broker:
            print(broker.url, broker.pid, flush=True)
            sys.stdin.read()


def read_clocks(**processes: int) -> Clocks:
    """Returns the wall-clock time (key "") and each process's CPU time. Clock IDs follow clock_getcpuclockid(3)."""
    return {"": time.perf_counter(), **{name: time.clock_gettime(~pid << 3 | 2) for name, pid in processes.items()}}


@functools.cache
def start_engine(route: str, directory: Path, **options: object) -> Engine:
    engine = Engine(route, 0, directory, options)
    engine.wait_for_line("[Ss]tarted in ")
    engine.process.send_signal(signal.SIGSTOP)
    return engine


def drain_queue(directory: Path, count: int, route: str, consumers: str) -> tuple[Clocks, Clocks]:
    """Fills the queue while the engine is suspended, and measures until the broker has every acknowledgement."""
    from amqp_client import Client, Management

    url, broker = os.environ["DROVER_BENCH_AMQP"].split()
    client, name = Client(url), f"bench{os.getpid()}"
    engine = start_engine("amqp", directory, url=url, queue=name, consumers=consumers)
    client.send(f"{name}-{route}", [text.ljust(BODY_SIZE) for text in [*map(str, range(count - 1)), "LAST"]])
    management = Management(client)

    before = read_clocks(engine=engine.process.pid, broker=int(broker))
    engine.process.send_signal(signal.SIGCONT)
    engine.wait_for_line("- LAST")
    while management.call(f"{name}-{route}", "getMessageCount") > 0:
        pass
    while route == "copy" and management.call(f"{name}-copies", "getMessageCount") < count:
        pass  # Camel acknowledges a message before it copies it
    after = read_clocks(engine=engine.process.pid, broker=int(broker))
    engine.process.send_signal(signal.SIGSTOP)

    if route == "copy" and management.call(f"{name}-copies", "removeAllMessages") != count:
        raise SystemExit(f"{name}-copies does not contain exactly {count} messages")
    return before, after


@functools.cache
def choose_ports() -> dict[str, int]:
    return dict(zip(("echo", "relay"), jvm.free_ports(2), strict=True))


def run_tcp_load(directory: Path, count: int, route: str) -> tuple[Clocks, Clocks]:
    """Runs echo-load, which verifies each reply, against the port of `route`."""
    engine = start_engine("tcp", directory, **choose_ports())
    before = read_clocks(engine=engine.process.pid)
    engine.process.send_signal(signal.SIGCONT)
    subprocess.run(
        [
            os.environ["DROVER_BENCH_ECHO_LOAD"],
            str(choose_ports()[route]),
            str(CONNECTIONS),
            str(-(-count // CONNECTIONS)),
        ],
        check=True,
    )
    after = read_clocks(engine=engine.process.pid)
    engine.process.send_signal(signal.SIGSTOP)
    return before, after


def measure_round(request: str, count: int, directory: Path, engines: dict[str, Engine]) -> float:
    workload, _, clock = request.partition("/")
    kind, *details = workload.split("-")
    run_workload = drain_queue if kind == "amqp" else run_tcp_load
    before, after = run_workload(directory, count, *details)
    seconds = after[clock] - before[clock]
    return seconds * 1e6 / count if clock else count / seconds


if __name__ == "__main__":
    if sys.argv[1] == "broker":
        serve_broker()
    else:
        route_target.serve_requests(measure_round)
