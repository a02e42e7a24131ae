"""The diagnostic model in which each occasion is an independent group. It is a quick way to learn the items."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixdiag.data import QMatrix
from mixdiag.diagnosis.bayes.sampling import sample_posterior
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.estimation.item_blocks import ItemBlocks
from mixdiag.diagnosis.estimation.starts import search
from mixdiag.diagnosis.estimation.structures import Saturated
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.growth.design import Design
from mixdiag.latent.likelihood import ResponsePatterns
from mixdiag.latent.sample import Sample
from mixdiag.latent.steps import Steps

_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Stacked:
    """A test with a right-or-wrong item for each version of a step, and a student for each student and occasion."""

    qmatrix: QMatrix
    steps: Steps
    sample: Sample

    @classmethod
    def of(cls, design: Design, outcomes: np.ndarray, sample: Sample) -> "Stacked":
        """From the `outcomes` (occasions x students x versions) of the students of `sample`."""
        steps = design.version_steps
        first_times = np.unique(design.versions, return_index=True)[1] // len(design.steps)
        items = np.array(design.qmatrix.items)[design.steps.items[steps]]
        names = tuple(map("{} {} {}".format, items, design.steps.levels[steps], first_times))
        times, students = np.nonzero(outcomes.max(axis=2) >= 0)
        rows = Sample(
            ids=pd.RangeIndex(len(times)),
            scores=outcomes[times, students],
            extras=pd.DataFrame(),
            left_out=(),
            weights=sample.student_weights()[students],
            rows=times,
            design=np.eye(len(design.times)),
        )
        qmatrix = QMatrix(items=names, attributes=design.qmatrix.attributes, matrix=design.needs)
        return cls(qmatrix, Steps.right_or_wrong(len(names)), rows)

    def _problem(self, items: ItemBlocks) -> Problem:
        sample = self.sample
        patterns = ResponsePatterns.from_steps(sample.scores, weights=sample.weights, groups=sample.rows)
        return Problem(patterns, items, Saturated(class_patterns(len(self.qmatrix.attributes)), sample.design), 1.0)

    def best_items(self, items: ItemBlocks, *, starts: int | None, seed: int) -> np.ndarray:
        """The parameters of `items` at the highest maximum."""
        problem = self._problem(items)
        found = search(problem, self.qmatrix, self.steps, starts=starts, seed=seed, tolerance=_TOLERANCE)
        return problem.split(found.best.parameters)[0]

    def item_draws(self, items: ItemBlocks, seed: int) -> np.ndarray:
        """Draws x cells of `items`: the chances of success, from their posterior under a learned prior."""
        problem = self._problem(items)
        n_classes = items.cells.shape[1]
        names = ClassModel(
            qmatrix=self.qmatrix,
            steps=self.steps,
            patterns=class_patterns(len(self.qmatrix.attributes)),
            success=np.full(items.cells.shape, 0.5),
            proportions=np.full(n_classes, 1 / n_classes),
            logits=np.zeros((1, n_classes)),
            twins=np.arange(n_classes),
        )
        draws = sample_posterior(problem, names, self.sample, monotone=True, seed=seed)
        return draws.success[:, draws.cells.ravel()[np.unique(items.cells, return_index=True)[1]]]
