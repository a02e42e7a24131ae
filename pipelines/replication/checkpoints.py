"""Simulation runs, in parallel, that resume where they stopped."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import joblib
import pandas as pd

import mixdiag
from mixdiag.core.parallel import map_tasks
from mixdiag.core.progress import note

Task = TypeVar("Task")


def resumable(run: Callable[[Task], pd.DataFrame], tasks: Sequence[Task], folder: str | Path | None) -> pd.DataFrame:
    """The rows of all tasks, each of which holds all that its run depends on. Finished runs are kept in `folder`."""
    files = [Path(folder) / f"{joblib.hash((mixdiag.__version__, task))}.json" for task in tasks] if folder else []
    done = {number: file.read_text() for number, file in enumerate(files) if file.is_file()}
    if done:
        note(f"Resuming: {len(done):,} of {len(tasks):,} runs were finished earlier, and are read from {folder}.")
    left = [number for number in range(len(tasks)) if number not in done]
    finished = map_tasks(partial(_as_json, run), [tasks[n] for n in left], label="Simulating", processes=True)
    for number, rows in zip(left, finished, strict=True):
        done[number] = rows
        if files:
            files[number].parent.mkdir(parents=True, exist_ok=True)
            files[number].with_suffix(".part").write_text(rows)
            files[number].with_suffix(".part").replace(files[number])
    return pd.concat([pd.DataFrame(**json.loads(done[number])) for number in sorted(done)], ignore_index=True)


def _as_json(run: Callable[[Task], pd.DataFrame], task: Task) -> str:
    return run(task).to_json(orient="split", index=False, double_precision=15)
