"""Reads a task count from each input line and runs that many tasks. test_bindings.py measures the RSS between lines."""

import sys

import gi

gi.require_version("Drover", "1.0")
from gi.repository import Drover  # noqa: E402

context = Drover.Context()
context.add_route(Drover.RouteBuilder.new("direct:in").process(lambda exchange: None))
with context:
    for line in sys.stdin:
        run_count = 0
        for _ in range(int(line) // 100):
            with context.get_executor_manager().create_fixed_pool("workload", 2) as pool:
                run_count += sum(pool.map(len, ["x"] * 99)) + pool.submit(len, "x").result()
            context.send("direct:in", Drover.Exchange.new(), None, Drover.Until.ROUTED).wait()
        print(run_count, flush=True)
