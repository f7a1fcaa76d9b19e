"""A queue, a decorator and an interceptor in Python."""

import heapq
import threading

import gi

gi.require_version("Drover", "1.0")
from gi.repository import Drover, GLib, GObject  # noqa: E402

TEST_TIMEOUT = 60


class PriorityQueue(Drover.TaskQueue):
    def __init__(self, sign: int) -> None:
        super().__init__()
        self._sign = sign
        self._heap: list[tuple[int, int]] = []

    def do_push(self, sequence: int, options: Drover.TaskOptions) -> None:
        assert not Drover.thread_is_virtual()
        heapq.heappush(self._heap, (self._sign * options.get_priority(), sequence))

    def do_pop(self) -> int:
        return heapq.heappop(self._heap)[1]


class PriorityFactory(GObject.Object, Drover.ThreadPoolFactory):
    lowest_first = GObject.Property(type=bool, default=False)

    def do_create_runner(self, profile: Drover.ThreadPoolProfile) -> Drover.Runner:
        return PriorityQueue(1 if self.lowest_first else -1).create_runner()


def test_two_pools_of_one_queue_class_differ() -> None:
    context = Drover.Context()
    manager = context.get_executor_manager()
    manager.register_factory("ranked", PriorityFactory())
    context.load_text(
        "app.properties",
        "drover.threadpool.factory = ranked\ndrover.threadpool.pool-size = 1\ndrover.threadpool.max-pool-size = 1\n"
        "drover.threadpool.config[reversed].ranked.lowest-first = true\n",
    )

    def run_tasks(profile_id: str | None) -> list[int]:
        pool = manager.create_pool("test", profile_id)
        started, release = threading.Event(), threading.Event()
        order: list[int] = []

        def block() -> None:
            started.set()
            release.wait(TEST_TIMEOUT)

        def record(priority: int) -> bool:
            order.append(priority)
            return True

        pool.submit(block)
        assert started.wait(TEST_TIMEOUT)
        for priority in [2, 3, 1]:
            options = Drover.TaskOptions.new()
            options.set_priority(priority)
            pool.attempt_with_options(options, Drover.Placement.PLATFORM_THREAD, record, priority)
        release.set()
        manager.shutdown_graceful(pool, None)
        return order

    assert run_tasks(None) == [3, 2, 1]
    assert run_tasks("reversed") == [1, 2, 3]
    context.stop()


def test_a_decorator_and_an_interceptor() -> None:
    events: list[str] = []

    class Decorator(GObject.Object, Drover.ThreadPoolFactory):
        def do_dup_delegate_name(self) -> str:
            return "fixed"

        def do_on_thread_start(self, runner: Drover.Runner, index: int) -> None:
            events.append(f"start {index}")

    class Interceptor(GObject.Object, Drover.TaskInterceptor):
        def do_before(self, pool: Drover.Executor, task: Drover.Task) -> None:
            events.append(f"before {pool.get_name()}")

        def do_after(self, pool: Drover.Executor, task: Drover.Task, state: int, failure: GLib.Error | None) -> None:
            events.append("after" if failure is None else "failed")

    context = Drover.Context()
    manager = context.get_executor_manager()
    manager.register_factory("decorator", Decorator())
    manager.register_interceptor("recorder", Interceptor())
    profile = Drover.ThreadPoolProfile(factory="decorator", pool_size=1, interceptors="recorder")
    manager.create_pool_from_profile("test", profile).submit(lambda: events.append("task"))
    context.stop()
    assert events == ["start 0", "before test", "task", "after"]
