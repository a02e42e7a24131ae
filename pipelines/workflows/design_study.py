"""How many items and students does a design need? Simulate, fit and compare with the truth, many times over."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, MixdiagWarning
from mixdiag.simulation.truths import DiagnosticTruth, Truth
from pipelines.replication.checkpoints import resumable

_SIZES = ["n_items", "n_students"]


def _run(task: tuple[Truth, int, int, int]) -> pd.DataFrame:
    """One row. A run's random numbers depend on the seed, and on its own design and number alone."""
    truth, n_students, run, seed = task
    design = {"n_items": len(truth.items), "n_students": n_students, "run": run}
    try:
        with warnings.catch_warnings(action="ignore", category=MixdiagWarning):  # the table reports on these fits
            found = truth.assess(n_students, np.random.default_rng([seed, *design.values()]))
    except InputError as error:  # such as too few students for any item to vary
        return pd.DataFrame([design | {"fitted": False, "refusal": str(error)}])
    return pd.DataFrame([design | {"fitted": True} | found])


def study(
    truths: Sequence[Truth],
    n_students: Sequence[int],
    *,
    runs: int,
    target: float,
    seed: int,
    checkpoints: str | Path | None,
) -> tuple[dict[str, pd.DataFrame], dict[str, Any], str]:
    """The tables, facts and text of a design study."""
    tasks = [(truth, size, run, seed) for truth in truths for size in n_students for run in range(1, runs + 1)]
    rows = resumable(_run, tasks, checkpoints)
    if not rows["fitted"].any():
        raise InputError(f"No simulated test could be fitted. {rows['refusal'].iloc[0]}")
    rows = rows.drop(columns="refusal", errors="ignore")
    by_design = rows.drop(columns="run").astype(float).astype(dict.fromkeys(_SIZES, int)).groupby(_SIZES)
    designs, errors = by_design.mean(), by_design.sem()
    if isinstance(truths[0], DiagnosticTruth):
        accuracies = designs.filter(regex="^accuracy_")
        weakest = accuracies.fillna(0).to_numpy().argmin(axis=1)
        designs[measure := "lowest_attribute_accuracy"] = accuracies.min(axis=1)
        error = errors[accuracies.columns].to_numpy()[np.arange(len(designs)), weakest]
    else:
        error = errors[measure := "reliability"]
    designs[f"{measure}_se"] = error
    sound = (designs["fitted"] == 1) & (designs.get("not_identified", 0.0) == 0)
    designs["meets_target"] = (designs[measure] >= target) & sound
    designs = designs.reset_index()

    enough = designs[designs["meets_target"]].groupby("n_items")["n_students"].min()
    named = measure.replace("_", " ")
    if len(enough):
        ways = "; or ".join(f"{items} items and {students:,} students" for items, students in enough.items())
        verdict = f"The {named} reaches {target:g} with {ways}."
    else:
        verdict = f"In no sound design of these does the {named} reach {target:g}. Try more items, or better ones."
    shown = designs.filter(regex="^(?!accuracy_|fitted$|meets_target$)(?!.*_se$)")
    shown = shown.rename(columns=lambda name: name.removeprefix("n_").replace("attribute_", ""))
    text = f"{shown.to_string(index=False, float_format='{:.3f}'.format, na_rep='-')}\n\n{verdict}"
    facts = {"measure": measure, "target": target, "enough": enough.reset_index().to_dict("records")}
    return {"designs": designs, "runs": rows}, facts, text
