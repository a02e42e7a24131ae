import socket

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import mixdiag as md
from mixdiag.core.parallel import map_blocks, map_tasks, meanwhile, n_jobs, single_threaded_blas


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_tasks_come_back_in_order_and_report_progress(jobs):
    seen = []
    with md.parallel(jobs), md.reporting(lambda *update: seen.append(update)):
        assert list(map_tasks(abs, range(-4, 0), label="Work")) == [4, 3, 2, 1]
    assert seen == [("Work", done, 4) for done in (1, 2, 3, 4)]


def test_nested_work_neither_hangs_nor_oversubscribes():
    def task(_):
        square = np.ones((200, 200))
        return n_jobs(), max(blas_threads()), sum(map_blocks(lambda _: (square @ square)[0, 0], range(4)))

    with md.parallel(2):
        assert set(map_tasks(task, range(6), label="Work")) == {(1, 1, 800)}
        assert set(map_blocks(lambda _: sum(map_blocks(abs, range(4))), range(6))) == {6}


@pytest.mark.parametrize("n_blocks", [0, 1, 2, 3, 100])
def test_blocks_come_back_in_order_and_few_are_taken_ahead(n_blocks):
    taken = []
    with md.parallel(2):
        found = [(value, len(taken)) for value in map_blocks(abs, (taken.append(k) or -k for k in range(n_blocks)))]
    assert [value for value, _ in found] == list(range(n_blocks))
    assert all(n_taken <= value + 9 for value, n_taken in found)


def test_the_block_that_the_caller_takes_starts_no_threads_either():
    with md.parallel(2):
        assert list(map_blocks(lambda _: n_jobs(), range(2))) == [1, 1]
        assert n_jobs() == 2


@pytest.mark.parametrize("jobs", [1, 2])
def test_work_done_meanwhile_is_awaited_and_its_error_raised(jobs):
    done = []
    with md.parallel(jobs), meanwhile(lambda: done.append(n_jobs())):
        pass
    assert done == [jobs]
    with pytest.raises(ZeroDivisionError), md.parallel(jobs), meanwhile(lambda: 1 / 0):
        pass


def test_blas_gets_its_threads_back():
    with single_threaded_blas():
        pass
    before = blas_threads()
    with single_threaded_blas(), single_threaded_blas():
        assert 1 in blas_threads()
    assert blas_threads() == before


def test_an_absent_scheduler_is_a_clear_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("mixdiag.core.parallel._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(md.InputError, match="No Dask scheduler answers"), md.parallel(scheduler=address):
            pass


def test_tasks_run_on_the_cluster_that_is_named():
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", protocol="tcp", scheduler_port=0, **options) as cluster:
        with md.parallel(scheduler=cluster.scheduler_address):
            names = set(map_tasks(lambda _: distributed.get_worker().name, range(8), label="Work"))
        assert names <= set(cluster.workers)
