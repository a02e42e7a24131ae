"""A simulation study on a local Dask cluster, with a worker killed part-way: python -m tests.validation.cluster"""

import os
import signal

import pandas as pd
from distributed import Client, LocalCluster

import mixdiag as md
import pipelines

RUNS = 24


def study():
    return pipelines.replicate("topic-effects", runs=RUNS, conditions=("500 students",)).tables["runs"]


if __name__ == "__main__":
    expected = study()
    with LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        with Client(cluster) as client:
            worker = min(client.run(os.getpid).values())

        def kill(task, done, total):
            if done == RUNS // 3:
                os.kill(worker, signal.SIGKILL)

        for name, callback in [("both workers", None), ("one worker killed", kill)]:
            with md.parallel(scheduler=cluster.scheduler_address), md.reporting(callback):
                pd.testing.assert_frame_equal(study(), expected, check_exact=True)
            print(f"{name}: the same {len(expected)} rows as without a cluster")
