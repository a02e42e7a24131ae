"""The tables about items."""

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.diagnosis.profiles import profile_labels
from mixdiag.growth.estimation.inference import Inference
from mixdiag.stats.significance import adjusted

_LEVEL = 0.05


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


def invariance(inference: Inference) -> pd.DataFrame:
    """A row for each item that is held equal over occasions: the test that it is.

    An item that changed makes the others seem to change the other way. So the clearest one is set free, and the rest
    are tested again, until none is clear.
    """
    design = inference.design
    is_given = inference.n_answers.sum(axis=0) >= FEWEST_STUDENTS
    tests = inference.drift_tests(is_given & (is_given.cumsum(axis=0) > 1))
    waiting: list[int] = np.unique(tests.items).tolist()
    freed: list[int] = []
    found: dict[int, tuple[float, int, float]] = {}
    while waiting:
        found |= {item: tests.test(item, freed) for item in waiting}
        clearest = min(waiting, key=lambda item: (np.nan_to_num(found[item][2], nan=1), -found[item][0]))
        if not found[clearest][2] * len(waiting) < _LEVEL:
            break
        waiting.remove(clearest)
        freed.append(clearest)
    rows = [(design.qmatrix.items[item], *found[item]) for item in sorted(found)]
    table = pd.DataFrame(rows, columns=["item", "statistic", "df", "p_value"])
    return table.assign(p_adjusted=adjusted(table["p_value"]), changed=np.isin(sorted(found), freed))
