"""From a design and its students to a maximum."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mixdiag.core.errors import option
from mixdiag.core.parallel import map_tasks
from mixdiag.data import check_limit
from mixdiag.diagnosis.estimation import em as static
from mixdiag.diagnosis.estimation.item_blocks import ItemBlocks
from mixdiag.diagnosis.estimation.specification import step_forms
from mixdiag.diagnosis.estimation.starts import search
from mixdiag.diagnosis.estimation.structures import Saturated
from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.growth.design import Design
from mixdiag.growth.estimation.em import Problem, climb
from mixdiag.growth.estimation.inference import Inference
from mixdiag.growth.estimation.likelihood import blocks_of
from mixdiag.growth.estimation.transitions import STRUCTURES
from mixdiag.growth.panel import Panel
from mixdiag.latent.likelihood import ResponsePatterns
from mixdiag.latent.steps import Steps

MAX_ATTRIBUTES = 8
MAX_PARAMETERS = 5000

# Saturated transitions are the default only where each group has so many students, and so many for each possible path.
_AMPLE_STUDENTS = 1000
_AMPLE_PER_PATH = 3
_START_TOLERANCE = 0.01


class Fit(NamedTuple):
    """A maximum, and what was needed to find it."""

    inference: Inference
    outcomes: np.ndarray  # (occasions, students, versions of steps)
    iterations: int
    converged: bool


@dataclass(frozen=True, kw_only=True)
class Estimator:
    """The options of `TDCM` that concern estimation, with the item model resolved by item."""

    models: Mapping[str, str]
    order: int | None
    structure: str
    starts: int | None
    tolerance: float
    max_iterations: int
    seed: int

    def fit(self, design: Design, panel: Panel, *, by_group: bool = False, earlier: Fit | None = None) -> Fit:
        """Fit the model, from the item parameters of an `earlier` fit of the same design if there is one."""
        sample = panel.sample
        outcomes = design.outcomes(panel.scores)
        evidence = design.evidence(outcomes)
        groups = sample.rows if by_group and sample.rows is not None else np.zeros(len(sample.ids), int)
        n_classes = 2 ** len(design.qmatrix.attributes)
        forms = step_forms(
            design.qmatrix,
            design.steps,
            np.arange(n_classes),
            models=self.models,
            order=self.order,
            drop={},
            fixed=None,
        )
        steps = design.version_steps
        items = ItemBlocks([forms[step] for step in steps], design.steps.levels[steps], monotone=True)
        structure = _default_structure(design, evidence, groups) if self.structure == "auto" else self.structure
        blocks = blocks_of(outcomes, n_classes, sample.weights, groups)
        problem = Problem(blocks, items, STRUCTURES[structure](design.tested))
        remedy = f"Use fewer groups, occasions or attributes, or {option('structure', 'pairwise')}."
        check_limit(problem.n_parameters, MAX_PARAMETERS, "parameters", remedy)

        if earlier is None:
            of_items = self._item_starts(design, items, outcomes, sample.student_weights())
        else:
            of_items = [earlier.inference.point.parameters[: items.n_parameters]]
        ascend = partial(climb, problem, tolerance=self.tolerance, max_iterations=self.max_iterations)
        best = static.best_of(list(map_tasks(ascend, map(problem.start_from, of_items), label="Growth starts")))
        inference = Inference(problem, problem.evaluate(best.parameters), design, sample, evidence)
        return Fit(inference, outcomes, best.iterations, best.converged)

    def _item_starts(
        self, design: Design, items: ItemBlocks, outcomes: np.ndarray, weights: np.ndarray
    ) -> list[np.ndarray]:
        """The best items of a model in which occasions are independent groups, since that is quick to search."""
        n_times = len(design.times)
        times, students = np.nonzero(outcomes.max(axis=2) >= 0)
        patterns = ResponsePatterns.from_steps(outcomes[times, students], weights=weights[students], groups=times)
        structure = Saturated(class_patterns(len(design.qmatrix.attributes)), np.eye(n_times))
        problem = static.Problem(patterns, items, structure, prior=1.0)
        own, steps = design.steps, design.version_steps
        versions = Steps(own.items[steps], own.levels[steps], own.lowest, own.highest)
        found = search(
            problem, design.qmatrix, versions, starts=self.starts, seed=self.seed, tolerance=_START_TOLERANCE
        )
        return [problem.split(found.best.parameters)[0]]


def _default_structure(design: Design, evidence: np.ndarray, groups: np.ndarray) -> str:
    """Saturated where every group has ample students who took every test."""
    is_complete = evidence[design.tested].all(axis=0)
    fewest = np.bincount(groups, is_complete).min()
    n_paths = 2.0 ** design.tested.sum()
    return "saturated" if fewest >= max(_AMPLE_STUDENTS, _AMPLE_PER_PATH * n_paths) else "pairwise"
