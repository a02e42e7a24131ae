"""The workflow of `mixdiag replicate`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.results import DEFAULT_SEED
from pipelines.replication.checkpoints import resumable
from pipelines.replication.figures import CHARTS
from pipelines.step import Step

STUDIES = ("topic-effects", "item-features", "dina-rasch", "topic-count")


@dataclass(frozen=True, kw_only=True)
class SimulationStudy:
    """A study is `STUDY` in the module of its name under `studies`."""

    conditions: tuple[str, ...]
    runs: int  # per condition, unless the user says otherwise
    run: Callable[[str, np.random.Generator], pd.DataFrame]  # one run of one condition, as rows
    summarize: Callable[[pd.DataFrame], Mapping[str, pd.DataFrame]]  # from all rows, with `condition` and `run`


def replicate(
    name: str,
    *,
    runs: int | None = None,
    conditions: tuple[str, ...] = (),
    seed: int = DEFAULT_SEED,
    checkpoints: str | Path | None = None,
) -> Step:
    """Run a simulation study. The step writes `replication-<name>/`.

    Parameters
    ----------
    name : {"topic-effects", "item-features", "dina-rasch", "topic-count"}
        The study.
    runs : int, optional
        Runs for each condition; by default the study's own number.
    conditions : tuple of str, optional
        Only these of its conditions.
    seed : int, default 0
        The random seed.
    checkpoints : folder, optional
        Where finished runs are kept, so that they are not repeated.

    Returns
    -------
    Step
    """
    if name not in STUDIES:
        raise InputError(f'There is no study "{name}". Choose from {listing(STUDIES)}.')
    study = _study(name)
    if unknown := [condition for condition in conditions if condition not in study.conditions]:
        raise InputError(f"{name} has no condition {listing(unknown)}. Choose from {listing(study.conditions, 20)}.")
    runs, conditions = runs or study.runs, conditions or study.conditions
    tasks = [(name, condition, run, seed) for run in range(1, runs + 1) for condition in conditions]
    rows = resumable(_run, tasks, checkpoints)
    tables = dict(study.summarize(rows))
    text = "\n\n".join(f"{title}\n{table.round(3).to_string(index=False)}" for title, table in tables.items())
    settings = {"study": name, "runs": runs, "conditions": list(conditions)}
    return Step(
        folder=f"replication-{name}",
        text=f"Simulated data, {runs} runs per condition.\n\n{text}",
        facts={"study": name, "cautions": []},
        tables={**tables, "runs": rows},
        settings=settings,
        charts=CHARTS.get(name),
        seed=seed,
    )


Task = tuple[str, str, int, int]  # study, condition, run, seed


def _study(name: str) -> SimulationStudy:
    return import_module(f"pipelines.replication.studies.{name.replace('-', '_')}").STUDY


def _run(task: Task) -> pd.DataFrame:
    name, condition, run, seed = task
    rows = _study(name).run(condition, np.random.default_rng([seed, crc32(condition.encode()), run]))
    rows.insert(0, "run", run)
    rows.insert(0, "condition", condition)
    return rows
