"""Measures the overhead of calls between Drover and Python. The other binding.* files run the same workloads."""

import importlib
import platform
import sys
import time
from collections.abc import Callable
from typing import Any

importlib.import_module("gi").require_version("Drover", "1.0")
Drover = importlib.import_module("gi.repository.Drover")
GLib = importlib.import_module("gi.repository.GLib")
completed_count = 0


def copy_text(exchange: Any) -> None:
    global completed_count
    exchange.set_body(Drover.Value.new_text(exchange.get_body().get_text(), -1))
    completed_count += 1


def copy_bytes(exchange: Any) -> None:
    global completed_count
    exchange.set_body(Drover.Value.new_bytes(GLib.Bytes.new(exchange.get_body().read())))
    completed_count += 1


context = Drover.Context()
pool = context.get_executor_manager().create_fixed_pool("bench", 2)
for name, step in ("text", copy_text), ("bytes", copy_bytes):
    context.add_route(Drover.RouteBuilder.new(f"direct:{name}").open("loop", "${header.count}").process(step).close())


def send_message(uri: str, size: int, count: int) -> None:
    exchange = Drover.Exchange.new()
    exchange.set_body(Drover.Value.new_text("x" * size, -1))
    exchange.set_header("count", Drover.Value.new_integer(count))
    context.send(uri, exchange, None, Drover.Until.ROUTED).wait()


def send_each(count: int) -> None:
    for _ in range(count):
        send_message("direct:text", 100, 1)


def submit_each(count: int) -> None:
    global completed_count
    completed_count = sum(pool.submit(len, "x").result() for _ in range(count))


WORKLOADS: dict[str, Callable[[int], None]] = {
    "task": submit_each,
    "send": send_each,
    "step": lambda count: send_message("direct:text", 100, count),
    "text": lambda count: send_message("direct:text", 1_000_000, count),
    "bytes": lambda count: send_message("direct:bytes", 1_000_000, count),
}

with context:
    print("Python", platform.python_version(), flush=True)
    for line in sys.stdin:
        workload, iterations = line.split()[:2]
        completed_count, start = 0, time.perf_counter_ns()
        WORKLOADS[workload](int(iterations))
        print(completed_count, (time.perf_counter_ns() - start) / int(iterations), flush=True)
