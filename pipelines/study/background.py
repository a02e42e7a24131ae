"""Steps that run in other processes, beside the diagnosis. A small study's time goes to Python, on one core a step."""

import logging
import multiprocessing
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection

from mixdiag.core.errors import command_line, is_on_command_line
from mixdiag.core.parallel import n_jobs, parallel
from mixdiag.core.progress import note
from pipelines.folders.summary import versions_in_use
from pipelines.step import Step


@contextmanager
def in_background(
    work: Mapping[str, Callable[[], Step]], *, first: Callable[[], None] | None = None
) -> Iterator[dict[str, Callable[[], Step]]]:
    """Start each piece of `work`, which must pickle, and give for each a function that waits for its step.

    That function also repeats the step's notes and warnings, and raises its error. Unfinished work ends with the block.
    `first` goes before any work, and nobody waits for it.
    """
    if not work:
        yield {}
        return
    from joblib.externals.loky import ProcessPoolExecutor

    stopped, stop = multiprocessing.Pipe()
    # Fresh processes, unlike those that joblib keeps, have this one's working folder.
    pool = ProcessPoolExecutor(
        min(len(work), n_jobs() - 1), initializer=_end_with, initargs=(os.getpid(), stopped, stop)
    )
    try:
        if first:
            pool.submit(first)
        futures = {name: pool.submit(_recorded, each, n_jobs(), is_on_command_line()) for name, each in work.items()}
        yield {name: partial(_replayed, future) for name, future in futures.items()}
    except BaseException:
        stop.send(None)  # the pool's own `kill_workers` prints a traceback if work is still waiting
        pool.shutdown()
        raise
    pool.shutdown(wait=False)


def _end_with(parent: int, stopped: Connection, stop: Connection) -> None:
    """End this process and its own workers once `stopped` has a message, or if `parent` is killed.

    `stop` is the pipe's other end. It is held here, since its closing would count as a message.
    """

    def watch(_: Connection) -> None:
        while os.getppid() == first_parent and not stopped.poll(1):
            pass
        for worker in multiprocessing.active_children():
            worker.terminate()
        os._exit(1)

    first_parent = parent if os.name == "posix" else os.getppid()  # on Windows a launcher may stand between
    threading.Thread(target=watch, args=(stop,), daemon=True).start()


def _recorded(work: Callable[[], Step], jobs: int, on_command_line: bool) -> tuple[Step, list[str | Warning]]:
    said: list[str | Warning] = []

    def keep(record: logging.LogRecord) -> bool:
        said.append(record.getMessage())
        return False  # so that this process shows nothing

    logger = logging.getLogger("mixdiag")
    logger.setLevel(logging.INFO)
    logger.filters = [keep]
    with command_line() if on_command_line else nullcontext(), parallel(jobs), warnings.catch_warnings(action="always"):
        warnings.showwarning = lambda message, *_, **__: said.append(message)
        step = work()
    return replace(step, facts={"versions": versions_in_use(), **step.facts}), said


def _replayed(future: "Future[tuple[Step, list[str | Warning]]]") -> Step:
    step, said = future.result()
    for message in said:
        if isinstance(message, Warning):
            warnings.warn(message, stacklevel=2)
        else:
            note(message)
    return step
