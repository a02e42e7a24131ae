"""From a design and its students to a maximum."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixdiag.core.errors import option
from mixdiag.data import check_limit
from mixdiag.diagnosis.estimation.item_blocks import ItemBlocks
from mixdiag.diagnosis.estimation.specification import step_forms
from mixdiag.growth.design import Design
from mixdiag.growth.estimation.em import Problem, climb
from mixdiag.growth.estimation.inference import Inference
from mixdiag.growth.estimation.likelihood import blocks_of
from mixdiag.growth.estimation.stacked import Stacked
from mixdiag.growth.estimation.transitions import STRUCTURES
from mixdiag.growth.panel import Panel
from mixdiag.growth.parameters import TransitionModel
from mixdiag.latent.sample import Population

MAX_ATTRIBUTES = 8
MAX_PARAMETERS = 5000

# Saturated transitions are the default only where each group has so many students, and so many for each possible path.
_AMPLE_STUDENTS = 1000
_AMPLE_PER_PATH = 3
_MOST_AVERAGED = 1000  # students
_MOST_DRAWS = 100


class Fit(NamedTuple):
    """A maximum, and what was needed to find it."""

    inference: Inference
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
        groups = sample.rows if by_group and sample.rows is not None else np.zeros(len(sample.ids), int)
        items = self._items(design)
        blocks = blocks_of(outcomes, items.cells.shape[1], sample.weights, groups)
        structures = _default_structures(design, outcomes, groups) if self.structure == "auto" else [self.structure]
        problems = [Problem(blocks, items, STRUCTURES[name](design.tested)) for name in structures]
        remedy = f"Use fewer groups, occasions or attributes, or {option('structure', 'pairwise')}."
        check_limit(problems[0].n_parameters, MAX_PARAMETERS, "parameters", remedy)

        if earlier is None:
            start = Stacked.of(design, outcomes, sample).best_items(items, starts=self.starts, seed=self.seed)
        else:
            start = earlier.inference.point.parameters[: items.n_parameters]
        for problem in problems:
            best = climb(problem, problem.start_from(start), self.tolerance, self.max_iterations)
            inference = Inference(problem, problem.evaluate(best.parameters), design, sample, outcomes)
            if problem is problems[-1] or inference.linearization.is_determined:
                break
        return Fit(inference, best.iterations, best.converged)

    def scoring_model(self, fit: Fit, population: Population) -> TransitionModel:
        """The estimates; or in a small sample, draws from their posterior, over which students' paths are averaged."""
        inference = fit.inference
        at, problem, sample = inference.linearization, inference.problem, inference.sample
        success, transitions = at.cells[None], at.of_groups[None]
        if problem.transitions.precision.any() and len(sample.ids) <= _MOST_AVERAGED:
            success = Stacked.of(inference.design, inference.outcomes, sample).item_draws(problem.items, self.seed)
            success = success[:: -(-len(success) // _MOST_DRAWS)]
            transitions = at.transition_draws(len(success), np.random.default_rng(self.seed))
        return TransitionModel(
            design=inference.design,
            structure=problem.transitions.name,
            cells=problem.items.cells,
            success=success,
            transitions=transitions,
            is_determined=inference.determined_attributes(),
            population=population,
        )

    def _items(self, design: Design) -> ItemBlocks:
        qmatrix, steps = design.qmatrix, design.version_steps
        classes = np.arange(2 ** len(qmatrix.attributes))
        forms = step_forms(qmatrix, design.steps, classes, models=self.models, order=self.order, drop={}, fixed=None)
        return ItemBlocks([forms[step] for step in steps], design.steps.levels[steps], monotone=True)


def _default_structures(design: Design, outcomes: np.ndarray, groups: np.ndarray) -> list[str]:
    """Those to try until the answers determine one: saturated first, if each group has ample complete students."""
    is_complete = design.evidence(outcomes)[design.tested].all(axis=0)
    fewest = np.bincount(groups, is_complete).min()
    n_paths = 2.0 ** design.tested.sum()
    return ["saturated", "pairwise"] if fewest >= max(_AMPLE_STUDENTS, _AMPLE_PER_PATH * n_paths) else ["pairwise"]
