"""The test scenario that is implemented in every language. test_bindings.py checks its output."""

import threading

import gi

gi.require_version("Drover", "1.0")
from gi.repository import Drover, GLib, GObject  # noqa: E402

import own_factory  # noqa: E402

TEST_TIMEOUT = 60_000_000


class BacklogService(GObject.Object, Drover.Service, Drover.ShutdownAware):
    """A service whose pending work starts to drain only when the shutdown begins."""

    pending = 3

    def do_get_pending(self) -> int:
        return self.pending

    def do_prepare(self, shutdown: Drover.Shutdown) -> None:
        GLib.idle_add(self.process_item)

    def process_item(self) -> bool:
        self.pending -= 1
        if self.pending == 0:
            self.notify_drained()
        return self.pending > 0

    def do_stop(self) -> bool:
        print(f"service stopped with {self.pending} pending")
        return True


class Strategy(GObject.Object, Drover.ShutdownStrategy):
    def do_shut_down(self, shutdown: Drover.Shutdown) -> None:
        print("custom strategy")
        shutdown_started.set()
        shutdown.conclude()


def uppercase_body(exchange: Drover.Exchange) -> None:
    text = exchange.get_body().get_text()
    was_virtual.append(Drover.thread_is_virtual())
    if text == "throw":
        raise ValueError("deliberate failure")
    if text == "fail":
        exchange.fail("refused")
    retained.append(exchange)
    exchange.set_body(Drover.Value.new_text(text.upper(), -1))


def send_text(text: str) -> str:
    exchange = Drover.Exchange.new()
    exchange.set_body(Drover.Value.new_text(text, -1))
    try:
        context.send("direct:in", exchange, None, Drover.Until.ROUTED).wait(TEST_TIMEOUT)
    except GLib.Error as error:
        return "refused" if error.message == "refused" else "failed"
    return str(exchange.get_body().get_text())


def compute_square(number: int) -> int:
    was_virtual.append(Drover.thread_is_virtual())
    return number * number


shutdown_started = threading.Event()
was_virtual: list[bool] = []
retained: list[Drover.Exchange] = []
drained: list[bool] = []

context = Drover.Context()
context.get_executor_manager().register_factory("custom", own_factory.Factory())
context.load_file("scenario.properties")
context.add_service(BacklogService())
context.set_shutdown_strategy(Strategy())
context.add_route(
    Drover.RouteBuilder.new("direct:in").step("threads").process(uppercase_body).step("setBody", "${body}!")
)

with context:
    pool = context.get_executor_manager().create_pool("work", "work")
    print("factory", pool.get_factory_name())
    print("sum", sum(pool.map(compute_square, range(1, 11))))
    print("task", "failed" if pool.submit(lambda: 1 // 0).exception() else "completed")
    print("future", pool.submit(compute_square, 7).result())
    print("route", *map(send_text, ["hello", "throw", "fail", "again"]))
    print("retained", retained[0].get_body().get_text())
    for _ in range(5):
        pool.execute(lambda: drained.append(shutdown_started.wait()))

print("drained", len(drained))
print("wrong thread", sum(was_virtual))
