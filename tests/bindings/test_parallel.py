"""Tests parallel invoke, for and reduce through introspection."""

import threading
from collections.abc import Iterator

import gi
import pytest

gi.require_version("Drover", "1.0")
from gi.repository import Drover, GLib  # noqa: E402

TEST_TIMEOUT = 60


@pytest.fixture(params=["platform", "virtual"])
def pool(request: pytest.FixtureRequest) -> Iterator[Drover.Executor]:
    manager = Drover.ExecutorManager.new(Drover.PluginLoader.new())
    with manager.create_pool_from_profile("test", Drover.ThreadPoolProfile(factory=request.param)) as pool:
        yield pool


def test_invoke_runs_both_functions_at_once(pool: Drover.Executor) -> None:
    barrier = threading.Barrier(2, timeout=TEST_TIMEOUT)
    is_virtual = []

    def await_barrier(data: None) -> None:
        barrier.wait()
        is_virtual.append(Drover.thread_is_virtual())

    Drover.parallel_invoke(pool, await_barrier, None, await_barrier, None, Drover.Placement.PLATFORM_THREAD)
    assert is_virtual == [False, False]


def test_for_covers_the_range(pool: Drover.Executor) -> None:
    indexes: list[int] = []

    def append_range(begin: int, end: int, data: None) -> None:
        indexes.extend(range(begin, end))

    assert Drover.parallel_for(pool, Drover.Placement.PLATFORM_THREAD, 3, 5000, append_range, None, None)
    assert sorted(indexes) == list(range(3, 5000))


def test_reduce_combines_in_order(pool: Drover.Executor) -> None:
    barrier = threading.Barrier(2, timeout=TEST_TIMEOUT)

    def format_range(begin: int, end: int, data: None) -> GLib.Variant:
        barrier.wait()
        return GLib.Variant("s", str(begin))

    def concatenate(left: GLib.Variant, right: GLib.Variant, data: None) -> GLib.Variant:
        return GLib.Variant("s", left.get_string() + right.get_string())

    initial = GLib.Variant("s", ">")
    result = Drover.parallel_reduce(
        pool, Drover.Placement.PLATFORM_THREAD, 0, 2, initial, format_range, None, concatenate, None, None
    )
    assert result.get_string() == ">01"
