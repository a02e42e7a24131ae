"""The tables about items."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.diagnosis.profiles import profile_labels
from mixdiag.growth.estimation.inference import DriftTest, Inference
from mixdiag.stats.significance import adjusted

_LEVEL = 0.05
_MOST_REFITS = 3  # for the last, all items that clearly changed are set free at once


def item_probabilities(inference: Inference) -> pd.DataFrame:
    """The chance of passing each step, by mastery of what it requires."""
    design, problem = inference.design, inference.problem
    n_answers = inference.n_answers.sum(axis=0)
    errors = inference.cell_errors()
    rows = []
    for version in np.argsort(design.version_steps, kind="stable"):
        if n_answers[:, version].sum() < FEWEST_STUDENTS:
            continue
        step, needs = design.version_steps[version], design.needs[version]
        row = [design.qmatrix.items[design.steps.items[step]], design.steps.levels[step]]
        is_free = np.count_nonzero(design.version_steps == step) > 1
        row += [design.times[n_answers[:, version].argmax()] if is_free else "all"]
        patterns, classes = np.unique(problem.transitions.patterns[:, needs], axis=0, return_index=True)
        cells = problem.items.cells[version, classes]
        for pattern, label, cell in zip(patterns, profile_labels(patterns), cells, strict=True):
            mastered = ", ".join(np.array(design.qmatrix.attributes)[needs][pattern]) or "none"
            rows.append([*row, label, mastered, inference.linearization.cells[cell], errors[cell]])
    return pd.DataFrame(rows, columns=["item", "step", "time", "pattern", "mastered", "probability", "se"])


def invariance(inference: Inference, refit: Callable[[list[str]], Inference]) -> tuple[pd.DataFrame, Inference]:
    """A row for each item that is held equal over occasions, with the test that it is; and the fit without that fault.

    An item that changed makes the others of its attributes seem to change the other way. So the clearest of each
    attribute is set free by `refit`, which takes the names of items, and the rest are tested again.
    """
    qmatrix = inference.design.qmatrix
    found: dict[int, DriftTest] = {}
    freed: list[int] = []
    for remaining in reversed(range(_MOST_REFITS)):
        tests = inference.drift_tests()
        found |= tests
        clear = [item for item, test in tests.items() if test.p_value * len(tests) < _LEVEL]
        if not clear:
            break
        is_taken = np.zeros(len(qmatrix.attributes), bool)
        for item in sorted(clear, key=lambda item: (found[item].p_value, -found[item].statistic)):
            if not remaining or not (is_taken & qmatrix.matrix[item]).any():
                freed.append(item)
            is_taken |= qmatrix.matrix[item]
        inference = refit([qmatrix.items[item] for item in freed])
    rows = [(qmatrix.items[item], *found[item]) for item in sorted(found)]
    table = pd.DataFrame(rows, columns=["item", *DriftTest._fields])
    return table.assign(p_adjusted=adjusted(table["p_value"]), changed=np.isin(sorted(found), freed)), inference
