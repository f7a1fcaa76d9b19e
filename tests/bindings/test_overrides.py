"""Tests the Python overrides, bindings/python/Drover.py."""

import asyncio
import concurrent.futures as futures
import gc
import itertools
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import gi
import pytest

gi.require_version("Drover", "1.0")
from gi.repository import Drover, Gio, GLib, GObject  # noqa: E402

import own_factory  # noqa: E402

TEST_TIMEOUT = 30


@pytest.fixture
def context() -> Iterator[Drover.Context]:
    context = Drover.Context()
    context.get_executor_manager().register_factory("custom", own_factory.Factory())
    context.start()
    yield context
    if context.is_ready():
        context.stop()


def create_pool(context: Drover.Context, size: int = 1, **settings: Any) -> Drover.ScheduledExecutor:
    profile = Drover.ThreadPoolProfile(pool_size=size, max_pool_size=size, **settings)
    return context.get_executor_manager().create_scheduled_pool_from_profile("test", profile)


def block_worker(pool: Drover.Executor) -> threading.Event:
    """Blocks one of the pool's threads until the returned event is set."""
    started, latch = threading.Event(), threading.Event()

    def wait_for_latch() -> None:
        started.set()
        latch.wait(TEST_TIMEOUT)

    pool.submit(wait_for_latch)
    assert started.wait(TEST_TIMEOUT)
    return latch


def test_a_pool_is_an_executor(context: Drover.Context) -> None:
    with create_pool(context, 2) as pool:
        assert futures.Executor in type(pool).__mro__
        assert pool.submit(int, "ff", base=16).result() == 255
        assert list(pool.map(pow, [2, 3], [3, 2])) == [8, 9]
        assert {future.result() for future in futures.as_completed([pool.submit(abs, -n) for n in (1, 2)])} == {1, 2}
    assert pool.is_terminated()
    with pytest.raises(RuntimeError, match="shut down"):
        pool.submit(print)
    with pytest.raises(RuntimeError, match="shut down"):
        pool.map(print, [1, 2])


def test_map_with_buffersize_consumes_its_input_lazily(context: Drover.Context) -> None:
    numbers = itertools.count()
    with create_pool(context, 2) as pool:
        results = pool.map(str, numbers, buffersize=2)
        assert list(itertools.islice(results, 3)) == ["0", "1", "2"]
    assert next(numbers) <= 5


def test_thread_locals_persist_between_processor_calls() -> None:
    local = threading.local()
    counts: dict[int, list[int]] = {}

    def count_call(_: Drover.Exchange) -> None:
        local.count = getattr(local, "count", 0) + 1
        counts.setdefault(threading.get_ident(), []).append(local.count)

    context = Drover.Context()
    context.set_option("drover.threadpool.factory", "platform")
    context.add_route(Drover.RouteBuilder.new("direct:in").open("loop", "3").process(count_call).close())
    with context:
        context.send("direct:in", Drover.Exchange.new(), None, Drover.Until.ROUTED).wait()
    assert list(counts.values()) == [[1, 2, 3]]


def test_asyncio_runs_a_function_in_a_pool(context: Drover.Context) -> None:
    async def main() -> str:
        return str(await asyncio.get_running_loop().run_in_executor(create_pool(context), Drover.thread_get_name))

    assert asyncio.run(main()).endswith("test")


def test_an_exception_fails_only_its_task(context: Drover.Context, capsys: pytest.CaptureFixture[str]) -> None:
    with create_pool(context) as pool:
        assert isinstance(pool.submit(sys.exit).exception(), SystemExit)
        pool.execute(int, "not-a-number")
        results = pool.map(int, ["1", "x"])
        assert next(results) == 1
        with pytest.raises(ValueError):
            next(results)
    assert (pool.get_counters().completed, pool.get_counters().failed) == (1, 3)
    assert "not-a-number" in capsys.readouterr().err


def test_map_times_out_and_cancels_the_remaining_tasks(context: Drover.Context) -> None:
    processed: list[int] = []
    with create_pool(context) as pool:
        latch = block_worker(pool)
        with pytest.raises(futures.TimeoutError):
            list(pool.map(processed.append, [1, 2], timeout=0.001))
        assert pool.submit(processed.append, 3).cancel()
        latch.set()
    assert processed == []


def test_rejection_policies(context: Drover.Context) -> None:
    for policy in (Drover.RejectedPolicy.ABORT, Drover.RejectedPolicy.CALLER_RUNS):
        pool = create_pool(context, max_queue_size=0, rejected_policy=policy)
        latch = block_worker(pool)
        try:
            assert pool.submit(threading.get_ident).result() == threading.get_ident()
            assert policy == Drover.RejectedPolicy.CALLER_RUNS
        except GLib.Error as error:
            assert policy == Drover.RejectedPolicy.ABORT and error.matches(Drover.error_quark(), Drover.Error.REJECTED)
        latch.set()
    blocking = create_pool(context, max_queue_size=1, rejected_policy=Drover.RejectedPolicy.BLOCK)
    assert sum(blocking.map(abs, range(1000))) == 499500


@pytest.mark.parametrize("factory", ["platform", "custom"])
def test_cancel_futures(context: Drover.Context, factory: str) -> None:
    pool = create_pool(context, factory=factory)
    latch = block_worker(pool)
    queued = [pool.submit(print) for _ in range(3)]
    mapped = pool.map(print, [1])
    pool.shutdown(wait=False, cancel_futures=True)
    latch.set()
    assert not futures.wait(queued, TEST_TIMEOUT).not_done and all(future.cancelled() for future in queued)
    with pytest.raises(futures.CancelledError):
        next(mapped)
    assert pool.await_termination() and pool.get_counters().abandoned == 4


def test_a_forced_shutdown_cancels_queued_futures(context: Drover.Context) -> None:
    pool = create_pool(context)
    started = threading.Event()

    def sleep() -> None:
        started.set()
        Drover.sleep(-1)

    running = pool.submit(sleep)
    queued = pool.submit(print)
    assert started.wait(TEST_TIMEOUT)
    context.force_stop()
    with pytest.raises(GLib.Error) as raised:
        context.stop()
    assert raised.value.matches(Drover.error_quark(), Drover.Error.ABANDONED)
    assert queued.cancelled() and running.exception().matches(Gio.io_error_quark(), Gio.IOErrorEnum.CANCELLED)


def test_thread_locals_are_freed_when_the_thread_exits(context: Drover.Context) -> None:
    local = threading.local()
    with create_pool(context) as pool:
        pool.submit(lambda: setattr(local, "retained", GObject.Object()))
        retained = weakref.ref(pool.submit(lambda: local.retained).result())
    context.stop()
    for _ in range(TEST_TIMEOUT * 100):  # poll, because no event signals that a thread has exited
        gc.collect(0)
        if retained() is None or not Drover.sleep(10_000):
            break
    assert retained() is None


def test_schedule_and_wait(context: Drover.Context) -> None:
    was_virtual = []
    pool = create_pool(context, 2, factory="virtual")
    assert pool.schedule(1000, lambda: was_virtual.append(Drover.thread_is_virtual())).wait()
    assert was_virtual == [False]
    with pytest.raises(GLib.Error, match="timed out"):
        Drover.Future.new_promise().wait(1000)
    with pytest.raises(GLib.Error, match="timed out"):
        pool.await_termination(1000)


def test_an_exception_in_a_processor_becomes_the_error_message(context: Drover.Context) -> None:
    context.add_route(Drover.RouteBuilder.new("direct:in").step("threads", pool_size=2).process(lambda _: 1 // 0))
    with pytest.raises(GLib.Error, match="ZeroDivisionError: division by zero"):
        context.send("direct:in", Drover.Exchange.new(), None, Drover.Until.ROUTED).wait()


@pytest.mark.filterwarnings("ignore")
def test_an_exception_in_a_vfunc_becomes_an_error() -> None:
    class FailingService(GObject.Object, Drover.Service):
        def do_start(self) -> bool:
            raise ValueError("deliberate failure")

    context = Drover.Context()
    context.add_service(FailingService())
    with pytest.raises(GLib.Error, match="FailingService"):
        context.start()


PROGRAM_PROLOGUE = """
import gi, sys, threading
gi.require_version("Drover", "1.0")
from gi.repository import Drover
def sleep_forever():
    wait_started.wait()
    Drover.sleep(20_000)
    print(flush=True)
    Drover.sleep(-1)
context, wait_started = Drover.Context(), threading.Event()
"""


@pytest.mark.parametrize(
    "wait",
    [
        "Drover.Future.new_promise().wait()",
        "pool.await_termination()",
        "Drover.sleep(-1)",
        "task.result()",
        "pool.shutdown()",
        "context.stop()",
        "Drover.Future.wait_any([Drover.Future.new_promise()])",
        "Drover.Future.wait_all([Drover.Future.new_promise()])",
        "context.get_executor_manager().await_termination(pool)",
        "context.get_executor_manager().drain()",
        "context.get_executor_manager().shutdown_graceful(pool)",
        "context.get_controller().perform('busy', Drover.Action.STOP)",
    ],
)
def test_sigint_interrupts_a_wait(wait: str) -> None:
    program = f"""
{PROGRAM_PROLOGUE}
context.set_option("drover.shutdown.await-termination", "1h")
busy = Drover.WorkCounter.new("busy")
context.add_service(busy)
context.start()
unfinished = busy.begin("unfinished work", None)
pool = context.get_executor_manager().create_pool("pool", None)
task = pool.submit(sleep_forever)
try:
    wait_started.set()
    {wait}
except KeyboardInterrupt:
    sys.exit(7)
"""
    assert_interruptible(program)


@pytest.mark.parametrize(
    "policy, wait",
    [
        ("Block", "pool.submit(abs, 1)"),
        ("Block", "pool.map(abs, range(9))"),
        ("Block", "send()"),
        ("CallerRuns", "pool.submit(Drover.sleep, -1)"),
        ("CallerRuns", "pool.map(Drover.sleep, [-1] * 9)"),
    ],
)
def test_sigint_interrupts_a_blocked_submission(policy: str, wait: str) -> None:
    assert_interruptible(f"""
{PROGRAM_PROLOGUE}
def send():
    context.send("direct:slow", Drover.Exchange.new(), None, Drover.Until.ROUTED)
context.set_option("drover.main.max-in-flight", "1")
for name, value in ("pool-size", "1"), ("max-pool-size", "1"), ("max-queue-size", "1"), ("rejected-policy", "{policy}"):
    context.set_option("drover.threadpool.config[full]." + name, value)
context.add_route(Drover.RouteBuilder.new("direct:slow").step("delay", "3600000"))
context.start()
send()
pool = context.get_executor_manager().create_pool("full", "full")
pool.submit(sleep_forever)
pool.submit(abs, 1)
try:
    wait_started.set()
    {wait}
except KeyboardInterrupt:
    sys.exit(7)
""")


def assert_interruptible(program: str) -> None:
    """Sends SIGINT after `program` prints a line, and expects status 7, from its KeyboardInterrupt handler."""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None and process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(TEST_TIMEOUT) == 7
        finally:
            process.kill()


def test_shutdown_graceful_returns_true_or_raises(context: Drover.Context) -> None:
    manager, pool, blocked_pool = context.get_executor_manager(), create_pool(context), create_pool(context)
    task = pool.submit(abs, -1)
    assert manager.shutdown_graceful(pool) and task.result(0) == 1
    latch = block_worker(blocked_pool)
    manager.props.shutdown_await_termination = 1
    with pytest.raises(GLib.Error, match="forced to shut down"):
        manager.shutdown_graceful(blocked_pool)
    latch.set()


# PyGObject 3.50 calls this deprecated function in GLib.MainLoop.run().
@pytest.mark.filterwarnings("ignore:.asyncio.get_event_loop_policy:DeprecationWarning")
def test_controller_stops_and_starts_a_route(context: Drover.Context) -> None:
    context.add_route(Drover.RouteBuilder.new("direct:in").option("id", "route-a").step("setBody", "a"))
    controller, loop = context.get_controller(), GLib.MainLoop()
    route = controller.lookup("route-a")
    assert controller.perform("route-a", Drover.Action.STOP)
    assert route.get_status() == Drover.Status.STOPPED and route.dup_failure() is None
    controller.perform_async("route-a", Drover.Action.START, -1, None, None, lambda *_: loop.quit())
    loop.run()
    assert route.get_status() == Drover.Status.STARTED and route.dup_failure() is None
    assert controller.perform("route-a", Drover.Action.STOP, cause="backend unavailable")
    assert route.dup_failure().message == "backend unavailable"


def test_list_pools_leaks_no_reference(context: Drover.Context) -> None:
    pool = create_pool(context)
    before = pool.__grefcount__
    assert context.get_executor_manager().list_pools() == [pool]
    assert pool.__grefcount__ == before


def test_wait_all_and_wait_any() -> None:
    pending, failed = Drover.Future.new_promise(), Drover.Future.new_promise()
    failed.reject(GLib.Error("task timeout", "g-io-error-quark", Gio.IOErrorEnum.TIMED_OUT))
    assert Drover.Future.wait_any([pending, failed]) == 1
    with pytest.raises(GLib.Error, match="task timeout"):
        Drover.Future.wait_all([failed])
    with pytest.raises(GLib.Error):
        Drover.Future.wait_all([pending], 1000)


def test_runner_is_never_called_on_a_virtual_stack() -> None:
    was_virtual = []

    class Runner(own_factory.Runner):
        def do_push(self, task: Drover.Task, ticket: int) -> None:
            was_virtual.append(Drover.thread_is_virtual())
            super().do_push(task, ticket)

    class Factory(GObject.Object, Drover.ThreadPoolFactory):
        def do_create_runner(self, profile: Drover.ThreadPoolProfile) -> Drover.Runner:
            return Runner()

    context = Drover.Context()
    context.get_executor_manager().register_factory("recording", Factory())
    context.set_option("camel.threads.virtual.enabled", "true")
    context.set_option("drover.threadpool.config[recording].factory", "recording")
    context.add_route(Drover.RouteBuilder.new("direct:in").step("threads", executor_service="recording"))
    with context:
        for _ in range(3):
            context.send("direct:in", Drover.Exchange.new(), None, Drover.Until.ROUTED).wait()
    assert was_virtual == [False] * 3
