"""Parallel work whose result does not depend on the number of workers.

One fit is cut into fixed blocks that run on threads (`map_blocks`); many fits are tasks (`map_tasks`).
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import chain, islice
from multiprocessing.pool import ThreadPool  # whose tasks, unlike an executor's, Ctrl-C does not wait for
from operator import call
from typing import Any, TypeVar

from mixdiag.core.errors import InputError
from mixdiag.core.progress import advance, reporting

Item = TypeVar("Item")
Value = TypeVar("Value")

_CONNECT_SECONDS = 10
_AHEAD = 4  # blocks for each core
_REUSED_BYTES = 31 * 2**20  # just under the most that glibc will keep

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_on_cluster: ContextVar[bool] = ContextVar("on_cluster", default=False)


def n_jobs() -> int:
    """The number of cores that the current work may use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _jobs.get() or usable or 1


def is_on_cluster() -> bool:
    """Whether independent fits now go to a Dask scheduler."""
    return _on_cluster.get()


@contextmanager
def parallel(jobs: int | None = None, *, scheduler: str | None = None) -> Iterator[None]:
    """Inside the block, use `jobs` cores (all by default), and send independent fits to a Dask `scheduler`.

    Parameters
    ----------
    jobs : int, optional
        The number of cores. Results do not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}, but it must be 1 or more.")
    with ExitStack() as stack:
        if scheduler is not None:
            stack.enter_context(_connect(scheduler))
        stack.callback(_jobs.reset, _jobs.set(jobs))
        stack.callback(_on_cluster.reset, _on_cluster.set(scheduler is not None))
        yield


def _connect(scheduler: str) -> AbstractContextManager[object]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask. Install it with: pip install ".[cluster]"') from None
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f'No Dask scheduler answers at "{scheduler}". Start one with: dask scheduler') from error


class _SingleThreadedBlas:
    """Holds BLAS to one thread while any fit runs: its threads spin beside ours, and would change the rounding."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                self._limit = _blas().limit(limits=1, user_api="blas")
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._limit.restore_original_limits()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


single_threaded_blas = _SingleThreadedBlas()


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """One pool per size; keyed by process too, because a forked child inherits the pool but not its threads."""
    bytes(_REUSED_BYTES)  # glibc returns each block's arrays to the system, unless it has once freed a larger one
    return ThreadPoolExecutor(size, initializer=_jobs.set, initargs=(1,))


def map_blocks(function: Callable[[Item], Value], blocks: Iterable[Item]) -> Iterator[Value]:
    """Yield `function(block)` in order, computed on threads. The blocks must not depend on `n_jobs`.

    Only a few blocks are taken ahead of the one that is awaited, so neither they nor their results pile up.
    """
    blocks, size = iter(blocks), n_jobs()
    first = list(islice(blocks, _AHEAD * size))
    if size == 1 or len(first) < 2:
        yield from map(function, chain(first, blocks))
        return
    pool = _pool(size, os.getpid())
    takes_part = len(first) <= size  # then this thread works too, which is quicker than waking and awaiting another
    waiting = deque(pool.submit(function, block) for block in first[takes_part:])
    try:
        if takes_part:
            alone = copy_context()
            alone.run(_jobs.set, 1)
            yield alone.run(function, first[0])
        while waiting:
            value = waiting.popleft().result()
            waiting.extend(pool.submit(function, block) for block in islice(blocks, 1))
            yield value
    finally:
        for future in waiting:
            future.cancel()


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Do `work` on another thread during the block, or before it if there is one core."""
    with single_threaded_blas():
        if n_jobs() == 1:
            work()
            yield
            return
        with ThreadPool(1) as pool:
            done = pool.apply_async(copy_context().run, [work])
            yield
            done.get()


def map_tasks(
    function: Callable[[Item], Value], items: Iterable[Item], *, label: str, processes: bool = False
) -> Iterator[Value]:
    """Yield `function(item)` in order, for independent fits: starts, chains, resamples, simulation runs.

    Tasks run on threads, or in `processes` when they are many and spend their time in Python, or on the cluster.
    So `function` must pickle, and each item carries its own seed.
    """
    items = list(items)
    values: Iterable[Value]
    with ExitStack() as stack:
        if len(items) < 2 or (n_jobs() == 1 and not _on_cluster.get()):
            values = map(function, items)
        else:
            stack.enter_context(single_threaded_blas())  # here, since only one thread may set the limit and lift it
            values = _distribute(function, items, processes)
        for done, value in enumerate(values, start=1):
            advance(label, done, len(items))
            yield value


def _distribute(function: Callable[[Item], Value], items: list[Item], processes: bool) -> Iterator[Value]:
    tasks = [partial(_alone, function, item) for item in items]
    if not processes and not _on_cluster.get():
        with ThreadPool(min(n_jobs(), len(tasks))) as pool:
            yield from pool.imap(call, tasks)
        return

    from joblib import Parallel, delayed, parallel_config

    backend = "dask" if _on_cluster.get() else "loky"
    with parallel_config(backend):
        run = Parallel(-1 if backend == "dask" else n_jobs(), return_as="generator")
    # joblib would scatter a large argument to one Dask worker, and lose it with that worker. A partial is sent again.
    yield from run(delayed(task)() for task in tasks)


def _alone(function: Callable[[Item], Value], item: Item) -> Value:
    with parallel(1), reporting(None), single_threaded_blas():
        return function(item)
