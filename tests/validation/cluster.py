"""Each kind of independent work on a local Dask cluster, beside the same without it: python -m tests.validation.cluster

The data are simulated, and just large enough to be sent. Last, a worker is killed part-way through a study.
"""

import os
import signal
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import mixdiag as md
import pipelines
from corpora import simulated_study
from tests.benchmarks.time_diagnosis import write_simulated

RUNS = 12


def simulated(*sizes):
    with TemporaryDirectory() as folder:
        write_simulated(Path(folder), *sizes)
        return [pd.read_csv(Path(folder, name), index_col=0) for name in ("responses.csv", "qmatrix.csv")]


def starts():
    responses, qmatrix = simulated(1500, 37, 9)
    return md.LCDM(qmatrix, method="ml").fit(responses).classes


def chains_of_a_diagnosis():
    responses, qmatrix = simulated(600, 30, 5)
    return md.LCDM(qmatrix, method="bayes", starts=1).fit(responses).profiles


def chains_of_an_explanation():
    responses, qmatrix = simulated(8800, 32, 8)
    return md.IEHODINA(qmatrix, explain="none", chains=2, ess=100).fit(responses).tables()["items"]


def replicate_weights():
    responses, qmatrix = simulated(2000, 30, 4)
    weights = np.random.default_rng(0).choice([0.5, 1.5], (len(responses), 40))
    responses = responses.join(pd.DataFrame(weights, responses.index).add_prefix("replicate_")).assign(weight=1.0)
    survey = {"weights": "weight", "replicate_weights": "replicate_*", "replicate_method": "fay"}
    return md.LCDM(qmatrix, model="dina").fit(responses, **survey).attributes


def permutations():
    texts = simulated_study(n_students=2000).texts
    return md.STM(n_topics=4).fit(texts, prevalence="~ C(school)", cluster="none").permutation_test(400)


def search_for_a_qmatrix():
    return pipelines.learn_q(simulated(500, 15, 3)[0], resamples=4).tables["qmatrix"]


def simulation_study():
    return pipelines.replicate("topic-effects", runs=RUNS, conditions=("500 students",)).tables["runs"]


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def main():
    warnings.simplefilter("ignore")
    kinds = [starts, chains_of_a_diagnosis, chains_of_an_explanation, replicate_weights, permutations]
    with (
        LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for work in [*kinds, search_for_a_qmatrix, simulation_study]:
            expected = work()
            before = tasks_done(client)
            with md.parallel(scheduler=cluster.scheduler_address):
                pd.testing.assert_frame_equal(work(), expected, check_exact=True)
            n_tasks = tasks_done(client) - before
            assert n_tasks, f"{work.__name__} sent nothing to the cluster"
            print(f"{work.__name__}: the same table, from {n_tasks} tasks", flush=True)

        worker = min(client.run(os.getpid).values())

        def kill(task, done, total):
            if done == RUNS // 3:
                os.kill(worker, signal.SIGKILL)

        with md.parallel(scheduler=cluster.scheduler_address), md.reporting(kill):
            pd.testing.assert_frame_equal(simulation_study(), expected, check_exact=True)
        print("simulation_study with a worker killed: the same table")


if __name__ == "__main__":
    main()
