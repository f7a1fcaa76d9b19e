"""Components and aggregation strategies that are written in Python, through real routes."""

import gc
import queue
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import gi
import pytest

gi.require_version("Drover", "1.0")
from gi.repository import Drover, GLib, GObject  # noqa: E402

TIMEOUT = 60
events: queue.SimpleQueue[Any] = queue.SimpleQueue()


def create_exchange(text: str) -> Any:
    exchange = Drover.Exchange.new()
    set_text(exchange, text)
    return exchange


def set_text(exchange: Any, text: str) -> None:
    exchange.set_body(Drover.Value.new_text(text, -1))


def get_text(exchange: Any) -> str:
    return str(exchange.get_body().get_text())


def take_events(count: int) -> list[Any]:
    return [events.get(timeout=TIMEOUT) for _ in range(count)]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def register(component_class: Any) -> Any:
    Drover.Plugin.register_type(Drover.PluginKind.COMPONENT, component_class.__name__, "A test", component_class)
    return component_class


@register
class Inbox(Drover.Component):
    """A consumer of the messages that a test adds. An exception among them is raised."""

    instances: weakref.WeakValueDictionary[str, Inbox] = weakref.WeakValueDictionary()

    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str | Exception] = []

    def add(self, *messages: str | Exception) -> None:
        self.messages += messages
        self.wake()

    def do_prepare(self, is_consumer: bool) -> None:
        Inbox.instances[self.get_path()] = self

    def do_fetch(self) -> Any:
        assert not Drover.thread_is_virtual()
        if not self.messages:
            return None
        if isinstance(message := self.messages.pop(0), Exception):
            raise message
        return create_exchange(message)

    def do_acknowledge(self, exchange: Any, failure: Any) -> None:
        events.put((get_text(exchange), failure and failure.message))


@register
class Append(Drover.Component):
    repeat_count = GObject.Property(type=int, default=1, minimum=1, maximum=9)

    def do_prepare(self, is_consumer: bool) -> None:
        if not self.get_path():
            raise ValueError("the path is empty")

    def do_send(self, exchange: Any, cancellable: Any) -> None:
        assert not Drover.thread_is_virtual()
        if get_text(exchange) == "bad":
            raise ValueError("bad body")
        set_text(exchange, get_text(exchange) + self.get_path() * self.repeat_count)


@register
class Deferred(Drover.Component):
    """A producer whose sends the test completes."""

    def do_begin_send(self, exchange: Any, cancellable: Any) -> Any:
        if self.get_path() == "none":
            return None
        promise = Drover.Future.new_promise()
        events.put((exchange, promise))
        return promise


@register
class Endless(Drover.Component):
    def do_start(self) -> None:
        events.put("start")

    def do_resume(self) -> None:
        events.put("resume")

    def do_fetch(self) -> Any:
        return create_exchange("message")

    def do_suspend(self) -> None:
        events.put("suspend")

    def do_stop(self) -> None:
        events.put("stop")


@register
class Server(Drover.Component):
    """Buffers its requests, and lets the route fetch them only once it drains."""

    def __init__(self) -> None:
        super().__init__()
        self.requests = ["a", "b"]
        self.is_draining = threading.Event()

    def do_suspend(self) -> None:
        self.is_draining.set()

    def do_get_pending(self) -> int:
        return len(self.requests)

    def do_fetch(self) -> Any:
        return create_exchange(self.requests.pop(0)) if self.is_draining.is_set() and self.requests else None

    def do_reply(self, request: Any, response: Any, failure: Any) -> None:
        events.put((get_text(request), get_text(response), failure))


class Sum(Drover.AggregationStrategy):
    def do_aggregate(self, old_exchange: Any, new_exchange: Any) -> Any:
        assert not Drover.thread_is_virtual()
        total = int(get_text(new_exchange)) + (int(get_text(old_exchange)) if old_exchange else 0)
        set_text(new_exchange, str(total))
        return new_exchange


@pytest.fixture(params=["platform", "virtual"])
def context(request: pytest.FixtureRequest) -> Iterator[Any]:
    context = Drover.Context()
    context.load(None, [f"drover.threadpool.factory={request.param}"])
    yield context
    context.stop()
    assert events.empty()


def create_route(uri: str, *targets: str) -> Any:
    """The `threads` step moves the exchange to a pool of the context's factory."""
    route = Drover.RouteBuilder.new(uri).options(id="route").step("threads")
    for target in targets:
        route.step("to", target)
    return route


def start_route(context: Any, route: Any) -> None:
    context.add_route(route)
    context.start()


def test_a_message_is_acknowledged_or_rejected_as_it_was_fetched(context: Any) -> None:
    bodies: list[str] = []
    route = create_route("inbox:a", "append:!?repeatCount=2").step("toD", "append:${body}")
    start_route(context, route.process(lambda exchange: bodies.append(get_text(exchange))))
    Inbox.instances["a"].add("good", "bad")
    assert dict(take_events(2)) == {"good": None, "bad": "ValueError: bad body"}
    assert bodies == ["good!!good!!"]


def test_suspended_sends_occupy_no_thread_and_delay_the_acknowledgement(context: Any) -> None:
    bodies: list[str] = []
    route = create_route("inbox:a", "deferred:a").process(lambda exchange: bodies.append(get_text(exchange)))
    start_route(context, route)
    Inbox.instances["a"].add(*map(str, range(50)))
    sends = {get_text(exchange): (exchange, promise) for exchange, promise in take_events(50)}

    sends.pop("0")[1].fail("refused")
    assert take_events(1) == [("0", "refused")]
    for text, (exchange, promise) in sends.items():
        set_text(exchange, "reply " + text)
        promise.resolve_value(None)
    assert dict(take_events(49)) == dict.fromkeys(sends)
    assert sorted(bodies) == sorted("reply " + text for text in sends)


def test_a_forced_shutdown_cancels_a_send_and_rejects_its_message(context: Any) -> None:
    start_route(context, create_route("inbox:a", "deferred:a"))
    Inbox.instances["a"].add("text")
    [(_, promise)] = take_events(1)
    with pytest.raises(GLib.Error, match="abandoned 1 work item"):
        context.get_controller().perform("route", Drover.Action.STOP, 0, None, None)
    [(text, failure)] = take_events(1)
    assert text == "text" and failure is not None
    wait_until(lambda: promise.get_state() == Drover.FutureState.CANCELLED)


def test_a_send_that_returns_no_future_fails(context: Any) -> None:
    start_route(context, create_route("inbox:a", "deferred:none"))
    Inbox.instances["a"].add("text")
    assert take_events(1) == [("text", "TypeError: do_begin_send returned NoneType")]


def test_an_endless_source_suspends_resumes_and_drains(context: Any) -> None:
    start_route(context, create_route("endless:a?maxInFlight=4", "append:!"))
    assert take_events(2) == ["start", "resume"]
    for action, expected in (Drover.Action.SUSPEND, "suspend"), (Drover.Action.RESUME, "resume"):
        context.get_controller().perform("route", action, -1, None, None)
        assert take_events(1) == [expected]
    assert context.stop()
    assert take_events(2) == ["suspend", "stop"]


def test_a_shutdown_replies_to_the_requests_that_a_server_has_buffered(context: Any) -> None:
    start_route(context, create_route("server:a", "append:!"))
    assert context.stop()
    assert sorted(take_events(2)) == [("a", "a!", None), ("b", "b!", None)]


def test_a_failing_fetch_is_a_health_error_until_it_succeeds(context: Any) -> None:
    start_route(context, create_route("inbox:a", "append:!"))
    route, inbox = context.get_controller().lookup("route"), Inbox.instances["a"]
    inbox.add(*[OSError("disk failure")] * 100)
    wait_until(lambda: "disk failure" in (route.dup_health_error() or ""))
    inbox.messages = ["text"]  # with no wake-up, so the route must retry
    assert take_events(1) == [("text", None)]
    assert route.dup_health_error() is None


def test_a_strategy_merges_messages_and_fails_only_an_invalid_one(context: Any) -> None:
    context.register("sum", Sum())
    route = create_route("inbox:a").open("aggregate", aggregation_strategy="sum", completion_size=3)
    route.option("correlationExpression/constant", "key").process(
        lambda exchange: events.put(("sum", get_text(exchange)))
    )
    start_route(context, route.close())
    inbox = Inbox.instances["a"]
    inbox.add("1", "x", "2")
    [(text, failure)] = take_events(1)
    assert text == "x" and failure.startswith("ValueError: invalid literal")
    inbox.add("4")
    assert dict(take_events(4)) == {"sum": "7", "1": None, "2": None, "4": None}


@pytest.mark.parametrize(
    "source, target, message",
    [
        ("inbox:a", "append:a?repeatCont=2", 'did you mean "repeat-count"'),
        ("inbox:a", "append:a?repeatCount=10", 'repeat-count: "10"'),
        ("inbox:a", "append:", "ValueError: the path is empty"),
        ("inbox:a", "inbox:b", "has no producer"),
        ("append:a", "append:a", "has no consumer"),
    ],
)
def test_an_invalid_uri_fails_to_load(source: str, target: str, message: str) -> None:
    with pytest.raises(GLib.Error) as raised:
        Drover.Context().add_route(create_route(source, target))
    assert message in raised.value.message


def test_a_name_cannot_be_registered_twice() -> None:
    with pytest.raises(GLib.Error, match="already registered"):
        register(Inbox)


def test_a_component_may_outlive_its_context_and_is_then_freed() -> None:
    context = Drover.Context()
    start_route(context, create_route("inbox:retained", "append:!"))
    inbox = Inbox.instances["retained"]
    context.stop()
    del context
    gc.collect()
    wait_until(
        lambda: not GLib.MainContext.default().iteration(False) and Inbox.instances["retained"].__grefcount__ == 1
    )

    inbox.add("text")
    inbox.set_health_error("too late")
    assert inbox.get_uri() == "inbox://retained" and events.empty()
    del inbox
    gc.collect()
    assert "retained" not in Inbox.instances
