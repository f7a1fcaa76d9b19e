"""Python overrides for Drover. PyGObject loads this module for `from gi.repository import Drover`."""

import atexit
import concurrent.futures as futures
import contextlib
import functools
import sys
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gi._ossighelper import register_sigint_fallback, wakeup_on_signal
from gi.module import get_introspection_module
from gi.overrides import _drover, override
from gi.repository import Gio, GLib, GObject

Drover: Any = get_introspection_module("Drover")
__all__ = [
    "AggregationStrategy",
    "Component",
    "Context",
    "Controller",
    "Executor",
    "ExecutorManager",
    "Future",
    "Processor",
    "RouteBuilder",
    "ScheduledExecutor",
    "TaskGroup",
    "sleep",
]

_PLATFORM = Drover.Placement.PLATFORM_THREAD
_SIGNAL_CHECK_INTERVAL = 100_000  # microseconds
_BOOLEAN_METHODS = ("do_prepare", "do_send", "do_start")
_managers: list[Any] = []  # weak references


def _wait_interruptibly(wait: Callable[[int], Any], timeout: int) -> bool:
    """Calls `wait` in slices, so that Python can handle Ctrl-C between them. Returns False if `timeout` expires."""
    deadline = GLib.get_monotonic_time() + timeout
    max_slice = _SIGNAL_CHECK_INTERVAL if threading.current_thread() is threading.main_thread() else sys.maxsize
    interrupts: list[None] = []
    # Defer KeyboardInterrupt to the end of the block: PyGObject would swallow it while creating a GLib.Error.
    with register_sigint_fallback(lambda: interrupts.append(None)):
        while not interrupts:
            remaining = max(deadline - GLib.get_monotonic_time(), 0) if timeout >= 0 else sys.maxsize
            try:
                wait(min(remaining, max_slice))
                return True
            except GLib.Error as error:
                if not error.matches(Gio.io_error_quark(), Gio.IOErrorEnum.TIMED_OUT):
                    raise
            if remaining == 0:
                break
    return False


def _box_value(value: object) -> Any:
    """Other languages can read a boolean, float or string, and an integer of 64 bits. The rest are Python objects."""
    if value is None:
        return None
    if type(value) is int and -(2**63) <= value < 2**63:
        return GObject.Value(GObject.TYPE_INT64, value)
    if type(value) in (bool, float) or (type(value) is str and value.isascii() and "\0" not in value):
        return GObject.Value(type(value), value)
    return GObject.Value(GObject.TYPE_PYOBJECT, value)


def _return_future(function: Callable[..., object]) -> Callable[..., Any]:
    """Wraps a task or step, so that its value or exception becomes a future. A future is returned unchanged."""

    def call(*args: Any) -> Any:
        try:
            result = function(*args)
            return result if isinstance(result, Drover.Future) else Drover.Future.new_for_value(_box_value(result))
        except GLib.Error as error:
            return Drover.Future.new_for_error(error)
        except BaseException as error:
            failed = Drover.Future.new_promise()
            failed.fail(repr(error))
            return failed

    return call


class _MapResult:
    """The subset of concurrent.futures.Future that `map` needs, at a fifth of the cost."""

    __slots__ = ("_pending", "_value", "_error", "_cancelled")

    def __init__(self) -> None:
        self._pending = threading.Lock()
        self._pending.acquire()
        self._error: BaseException | None = None
        self._cancelled = False

    def cancel(self) -> None:
        self._cancelled = True

    def set_running_or_notify_cancel(self) -> bool:
        if self._cancelled:
            self.set_exception(futures.CancelledError())
        return not self._cancelled

    def set_result(self, value: Any) -> None:
        self._value = value
        self._pending.release()

    def set_exception(self, error: BaseException) -> None:
        self._error = error
        self._pending.release()

    def result(self, deadline: float | None) -> Any:
        if not self._pending.acquire(True, -1 if deadline is None else max(deadline - time.monotonic(), 0)):
            raise futures.TimeoutError()
        if self._error is not None:
            raise self._error
        return self._value


class _Call:
    __slots__ = ("future", "_function", "_args", "_kwargs")

    def __init__(self, future: Any, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
        self.future = future
        self._function = function
        self._args = args
        self._kwargs = kwargs

    def run(self) -> bool:
        if self.future.set_running_or_notify_cancel():
            try:
                result = self._function(*self._args, **self._kwargs)
            except BaseException as error:
                self.future.set_exception(error)
                del self  # avoids a reference cycle through the traceback
                if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                    raise
                return False
            self.future.set_result(result)
        return True

    def discard(self) -> None:
        self.future.cancel()
        self.future.set_running_or_notify_cancel()


def _print_exception(future: futures.Future[Any]) -> None:
    if not future.cancelled() and (error := future.exception()) is not None:
        traceback.print_exception(error)


def _iterate_results(calls: deque[_Call], deadline: float | None) -> Iterator[Any]:
    try:
        while calls:
            yield calls[0].future.result(deadline)
            calls.popleft()
    finally:
        for call in calls:
            call.future.cancel()


@override
class Executor(Drover.Executor, futures.Executor):
    """A pool as a concurrent.futures.Executor. Its tasks run on platform threads, and a rejection is a GLib.Error."""

    __enter__ = futures.Executor.__enter__
    __exit__ = futures.Executor.__exit__

    def _submit_calls(self, calls: tuple[_Call, ...]) -> None:
        try:
            if rejection := _drover.submit(self.__gpointer__, calls):
                raise GLib.Error(*rejection)
        except BaseException:
            for call in calls:
                call.future.cancel()
            raise

    def submit[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> futures.Future[T]:
        future: futures.Future[T] = futures.Future()
        self._submit_calls((_Call(future, function, args, kwargs),))
        return future

    def execute[**P](self, function: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Submits a task and discards its result. If it raises, the traceback is printed."""
        self.submit(function, *args, **kwargs).add_done_callback(_print_exception)

    def compute(self, function: Callable[[], object], options: Any = None) -> Future:
        """Submits a task, and returns a Drover.Future of its value."""
        future: Future = Drover.Executor.compute(self, _PLATFORM, options, _return_future(function))
        return future

    def map[T](
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        # With `buffersize`, the tasks are submitted one at a time and not as a batch.
        if buffersize is not None:
            return futures.Executor.map(self, fn, *iterables, timeout=timeout, buffersize=buffersize)

        deadline = None if timeout is None else time.monotonic() + timeout
        no_keywords: dict[str, Any] = {}
        calls = tuple([_Call(_MapResult(), fn, args, no_keywords) for args in zip(*iterables, strict=False)])
        self._submit_calls(calls)
        return _iterate_results(deque(calls), deadline)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures` it is `shutdown_now`, so running tasks see their cancellable cancelled too."""
        if cancel_futures:
            self.shutdown_now()
        else:
            Drover.Executor.shutdown(self)
        if wait:
            self.await_termination()

    def await_termination(self, timeout: int = -1, cancellable: Gio.Cancellable | None = None) -> bool:
        return _wait_interruptibly(
            lambda slice_timeout: Drover.Executor.await_termination(self, slice_timeout, cancellable), timeout
        ) or bool(Drover.Executor.await_termination(self, 0, cancellable))


@override
class ScheduledExecutor(Drover.ScheduledExecutor, Executor):
    def schedule(self, delay: int, function: Callable[..., object], *args: Any) -> Future:
        """Calls the function on a platform thread, after that many microseconds. An exception is printed."""

        def call() -> None:
            _drover.retain_thread_state()
            function(*args)

        future: Future = self.schedule_full(_PLATFORM, delay, Drover.Repeat.NEVER, 0, call)
        return future


@override
class Future(Drover.Future):
    """A step gets its source, and returns a value or a future. It runs on `executor`, or else in the main context."""

    def _add_step(self, trigger: Any, in_context: Any, function: Callable[[Future], object], executor: Any) -> Future:
        step = _return_future(function)
        future: Future = (
            in_context(None, step) if executor is None else self.continue_full(trigger, executor, _PLATFORM, None, step)
        )
        return future

    def then(self, function: Callable[[Future], object], executor: Executor | None = None) -> Future:
        return self._add_step(Drover.Trigger.THEN, self.then_in_context, function, executor)

    def catch(self, function: Callable[[Future], object], executor: Executor | None = None) -> Future:
        return self._add_step(Drover.Trigger.CATCH, self.catch_in_context, function, executor)

    def finally_(self, function: Callable[[Future], object], executor: Executor | None = None) -> Future:
        return self._add_step(Drover.Trigger.FINALLY, self.finally_in_context, function, executor)

    def resolve_value(self, value: object) -> bool:
        return bool(Drover.Future.resolve_value(self, _box_value(value)))

    def wait(self, timeout: int = -1, cancellable: Gio.Cancellable | None = None) -> bool:
        _wait_interruptibly(lambda slice_timeout: Drover.Future.wait_any([self], slice_timeout, cancellable), timeout)
        return bool(Drover.Future.wait(self, 0, cancellable))

    @staticmethod
    def wait_any(some: list[Future], timeout: int = -1, cancellable: Gio.Cancellable | None = None) -> int:
        _wait_interruptibly(lambda slice_timeout: Drover.Future.wait_any(some, slice_timeout, cancellable), timeout)
        return int(Drover.Future.wait_any(some, 0, cancellable))

    @staticmethod
    def wait_all(some: list[Future], timeout: int = -1, cancellable: Gio.Cancellable | None = None) -> bool:
        unfinished = deque(some)

        def wait(slice_timeout: int) -> None:
            deadline = GLib.get_monotonic_time() + min(slice_timeout, sys.maxsize // 2)
            while unfinished:
                Drover.Future.wait_any([unfinished[0]], max(deadline - GLib.get_monotonic_time(), 0), cancellable)
                unfinished.popleft()

        _wait_interruptibly(wait, timeout)
        return bool(Drover.Future.wait_all(some, 0, cancellable))


@override
class TaskGroup(Drover.TaskGroup):
    """Leaving its `with` block joins it, or closes it after an exception. It iterates in order of completion."""

    def compute(self, function: Callable[[], object], options: Any = None) -> Future:
        future: Future = Drover.TaskGroup.compute(self, _PLATFORM, options, _return_future(function))
        return future

    def __iter__(self) -> Iterator[Future]:
        return iter(lambda: self.wait_next(-1, None), None)

    def __enter__(self) -> TaskGroup:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        try:
            if error_type is None:
                self.join_future().wait()
        finally:
            self.close()


@override
class ExecutorManager(Drover.ExecutorManager):
    def await_termination(self, pool: Executor, timeout: int = -1, cancellable: Gio.Cancellable | None = None) -> bool:
        return pool.await_termination(timeout, cancellable)

    def drain(self, timeout: int = -1, cancellable: Gio.Cancellable | None = None) -> bool:
        return _wait_interruptibly(
            lambda slice_timeout: Drover.ExecutorManager.drain(self, slice_timeout, cancellable), timeout
        ) or bool(Drover.ExecutorManager.drain(self, 0, cancellable))

    def shutdown_graceful(self, pool: Executor, cancellable: Gio.Cancellable | None = None) -> bool:
        """Ctrl-C interrupts the wait; the shutdown continues."""
        if threading.current_thread() is not threading.main_thread():
            return bool(Drover.ExecutorManager.shutdown_graceful(self, pool, cancellable))

        # This call cannot be split into slices, so it runs on another thread.
        call = _Call(futures.Future(), self.shutdown_graceful, (pool, cancellable), {})
        threading.Thread(target=call.run, daemon=True).start()
        return bool(call.future.result())


@override
class Controller(Drover.Controller):
    def perform(
        self,
        name: str,
        action: Any,
        timeout: int = -1,
        cause: str | None = None,
        cancellable: Gio.Cancellable | None = None,
    ) -> bool:
        """Ctrl-C interrupts the wait; the action continues."""
        wait_cancellable = cancellable or Gio.Cancellable()
        with register_sigint_fallback(wait_cancellable.cancel), wakeup_on_signal():
            return bool(Drover.Controller.perform(self, name, action, timeout, cause, wait_cancellable))


def sleep(microseconds: int, cancellable: Gio.Cancellable | None = None) -> bool:
    never = Drover.Future.new_promise()
    return not _wait_interruptibly(
        lambda slice_timeout: Drover.Future.wait(never, slice_timeout, cancellable), microseconds
    )


def _describe_exception(error: BaseException) -> str:
    """Returns the last line of a traceback, as text that C accepts."""
    text = "".join(traceback.format_exception_only(type(error), error)).strip()
    return text.replace("\0", " ").encode(errors="replace").decode()


def _check_result(name: str, result: object, expected_type: Any) -> Any:
    """PyGObject only prints the error for a result of the wrong type, and returns zero."""
    if not isinstance(result, expected_type):
        raise TypeError(f"{name} returned {type(result).__name__}")
    return result


def _wrap_component_method(name: str, method: Callable[..., object]) -> Callable[..., Any]:
    """PyGObject only prints an exception in a virtual function. The wrapper makes the call fail with it."""
    result_type = {"do_begin_send": Drover.Future, "do_fetch": (Drover.Exchange, type(None)), "do_get_pending": int}

    @functools.wraps(method)
    def call(self: Any, *args: Any) -> Any:
        _drover.retain_thread_state()
        try:
            result = method(self, *args)
            if name in _BOOLEAN_METHODS:
                return result is not False
            return _check_result(name, result, result_type[name]) if name in result_type else None
        except BaseException as error:
            self.fail_call(_describe_exception(error))
            return 0 if name in (*_BOOLEAN_METHODS, "do_get_pending") else None

    return call


@override
class Component(Drover.Component):
    """A method fails by raising an exception. `do_prepare`, `do_send` and `do_start` need not return a value."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for function in Drover.Component.__info__.get_vfuncs():
            if (name := "do_" + function.get_name()) in vars(cls):
                setattr(cls, name, _wrap_component_method(name, vars(cls)[name]))


@override
class AggregationStrategy(Drover.AggregationStrategy):
    """An exception in `do_aggregate` fails the message that is being added."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if (method := vars(cls).get("do_aggregate")) is None:
            return

        @functools.wraps(method)
        def aggregate(self: Any, old_exchange: Any, new_exchange: Any) -> Any:
            _drover.retain_thread_state()
            try:
                return _check_result("do_aggregate", method(self, old_exchange, new_exchange), Drover.Exchange)
            except BaseException as error:
                failed = old_exchange or new_exchange
                failed.fail(_describe_exception(error))
                return failed

        cls.do_aggregate = aggregate


@override
class Processor(Drover.Processor):
    @staticmethod
    def new(function: Callable[[Any], object]) -> Processor:
        """A step that runs on platform threads. An exception fails its exchange, with the exception's text."""

        def process(exchange: Any) -> bool:
            _drover.retain_thread_state()
            try:
                function(exchange)
            except BaseException as error:
                exchange.fail(_describe_exception(error))
            return True

        processor: Processor = Drover.Processor.new_placed(_PLATFORM, process)
        return processor


@override
class RouteBuilder(Drover.RouteBuilder):
    def step(self, name: str, value: str | None = None, **options: object) -> RouteBuilder:
        Drover.RouteBuilder.step(self, name, value)
        return self.options(**options)

    def open(self, name: str, value: str | None = None, **options: object) -> RouteBuilder:
        Drover.RouteBuilder.open(self, name, value)
        return self.options(**options)

    def options(self, **options: object) -> RouteBuilder:
        for name, value in options.items():
            self.option(name.replace("_", "-"), str(value).lower() if isinstance(value, bool) else str(value))
        return self

    def process(self, step: Processor | Callable[[Any], object]) -> RouteBuilder:
        Drover.RouteBuilder.process(self, step if isinstance(step, Drover.Processor) else Processor.new(step))
        return self


@override
class Context(Drover.Context):
    """`with` starts it, and at the end stops it gracefully."""

    def __init__(self, **properties: Any) -> None:
        super().__init__(**properties)
        _managers.append(self.get_executor_manager().weak_ref())
        for dead_reference in [reference for reference in _managers if reference() is None]:
            with contextlib.suppress(ValueError):  # another thread removed it first
                _managers.remove(dead_reference)

    @classmethod
    def new(cls) -> Context:
        return cls()

    def __enter__(self) -> Context:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def send(self, uri: str, exchange: Any, work: Any, until: Any) -> Future:
        """Ctrl-C interrupts a wait at the in-flight limit, and the message is then not sent."""
        future: Future = _drover.call_interruptibly(lambda: Drover.Context.send(self, uri, exchange, work, until))
        return future

    def stop(self) -> bool:
        """Ctrl-C forces the shutdown; KeyboardInterrupt is raised when the shutdown has finished."""
        with register_sigint_fallback(self.force_stop), wakeup_on_signal():
            return bool(Drover.Context.stop(self))


@atexit.register
def _close_at_exit() -> None:
    """Prevents pools from calling into a finalized interpreter. It does not wait for tasks."""
    unfinished = 0
    for manager in [alive for reference in _managers if (alive := reference()) is not None]:
        all_counters = [pool.get_counters() for pool in manager.list_pools()]
        unfinished += sum(counters.queued + counters.scheduled for counters in all_counters)
        manager.abandon()
    _drover.close()
    if unfinished:
        warnings.warn(
            f"exiting with {unfinished} tasks not run; stop the Drover.Context first, or use `with`",
            RuntimeWarning,
            stacklevel=1,
        )
