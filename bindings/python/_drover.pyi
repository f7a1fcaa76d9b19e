from collections.abc import Callable
from typing import Protocol

class Call(Protocol):
    def run(self) -> bool: ...
    def discard(self) -> None: ...

def submit(pool: object, calls: tuple[Call, ...]) -> tuple[str, str, int] | None:
    """Calls run() or discard() of each call, once. Returns the first rejection as the arguments of a GLib.Error."""

def call_interruptibly[T](function: Callable[[], T]) -> T:
    """An exception from a signal handler interrupts the waits for capacity in `function`, and is raised here."""

def retain_thread_state() -> None:
    """For a callback from C: keeps the calling thread's interpreter state, instead of creating one for each call."""

def close() -> None:
    """After this call, no pool thread enters the interpreter."""
