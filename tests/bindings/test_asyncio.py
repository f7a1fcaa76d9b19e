"""A plain asyncio loop runs a context through its descriptor."""

import asyncio

import gi

gi.require_version("Drover", "1.0")
from gi.repository import Drover  # noqa: E402

TEST_TIMEOUT = 30


async def stop_with_work_in_flight() -> bool:
    loop = asyncio.get_running_loop()
    context = Drover.Context()
    counter = Drover.WorkCounter.new("requests")
    context.add_service(counter)
    loop.add_reader(context.get_fd(), context.dispatch)
    context.start()
    work = counter.begin("a request", None)

    # The loop itself ends the work, so the shutdown can finish only if it does not block the loop.
    context.connect("stopping", lambda *_: loop.call_soon(work.end, True))
    stopped: asyncio.Future[bool] = loop.create_future()
    context.stop_async(None, lambda _, result: stopped.set_result(context.stop_finish(result)))
    try:
        return await asyncio.wait_for(stopped, TEST_TIMEOUT)
    finally:
        loop.remove_reader(context.get_fd())
        context.run_dispose()


def test_stop_does_not_block_the_loop() -> None:
    assert asyncio.run(stop_with_work_in_flight())
