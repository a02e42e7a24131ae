"""Progress and notes. The library never prints: it calls back, and logs notes to the `mixdiag` logger."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ProgressCallback = Callable[[str, int, int | None], None]

_callback: ContextVar[ProgressCallback | None] = ContextVar("progress", default=None)

note = logging.getLogger("mixdiag").info


@contextmanager
def reporting(callback: ProgressCallback | None) -> Iterator[None]:
    """Inside the block, call `callback(task, done, total)` as work advances; `total` is None when unknown.

    Parameters
    ----------
    callback : callable or None
        It takes the name of the task and two numbers. None silences an outer one.
    """
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


def advance(task: str, done: int, total: int | None = None) -> None:
    """Tell the current callback, if there is one, how far `task` has come."""
    if callback := _callback.get():
        callback(task, done, total)
