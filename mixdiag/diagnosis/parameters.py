"""A diagnostic model with known parameters: what classifies new students, and what data is drawn from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mixdiag.core.errors import InputError, listing
from mixdiag.core.inputs import TableSource
from mixdiag.core.saving import saved
from mixdiag.data import QMatrix, as_qmatrix
from mixdiag.diagnosis.estimation.em import equivalence_sets
from mixdiag.diagnosis.estimation.specification import given_parameters, given_success, item_models
from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.latent.sample import Population
from mixdiag.latent.steps import Steps


@saved("diagnosis.model")
@dataclass(frozen=True, kw_only=True, eq=False)
class ClassModel:
    """A diagnostic model with known parameters. It holds nothing about any student.

    Attributes
    ----------
    qmatrix : QMatrix
        Which attributes each item requires.
    steps : Steps
        The steps of the items' scores that are modelled.
    patterns : ndarray of bool, (classes, attributes)
        The permitted profiles.
    success : ndarray, (steps, classes)
        Each class's chance of passing each step.
    proportions : ndarray, (classes,)
        In the whole population.
    logits : ndarray, (design columns, classes)
        The proportions among those with one row of groups or covariates are `softmax(row @ logits)`.
    twins : ndarray of int, (classes,)
        Classes with one number cannot be told apart, and share their proportion evenly.
    population : Population
        The columns that weight, group and describe the students.
    pooled : ndarray, (classes,), or None
        Where some group was not tested on some attribute: the proportions as estimated without groups.
    """

    qmatrix: QMatrix
    steps: Steps
    patterns: np.ndarray
    success: np.ndarray
    proportions: np.ndarray
    logits: np.ndarray
    twins: np.ndarray
    population: Population = field(default_factory=Population)
    pooled: np.ndarray | None = None

    @property
    def common_prior(self) -> np.ndarray:
        """The class probabilities from which every student starts, whatever their group."""
        return self.proportions if self.pooled is None else self.pooled

    @classmethod
    def from_parameters(
        cls,
        qmatrix: TableSource | QMatrix,
        parameters: pd.DataFrame,
        proportions: ArrayLike | None = None,
        *,
        model: str | Mapping[str, str] = "lcdm",
    ) -> "ClassModel":
        """Build a model from given item parameters.

        Parameters
        ----------
        qmatrix : path, table or QMatrix
            Which attributes each item requires.
        parameters : DataFrame
            A table like `parameters.csv`: item, term, estimate, and optionally step and model.
        proportions : array-like, optional
            Of the profiles in binary order, from `[00..0]` to `[11..1]`. By default they are equal.
        model : str or mapping, default "lcdm"
            The item model, where the table names none.
        """
        qmatrix = as_qmatrix(qmatrix)
        patterns = class_patterns(len(qmatrix.attributes))
        given = given_parameters(parameters, qmatrix, item_models(model, qmatrix))
        by_step = dict(sorted(given_success(given, qmatrix, np.arange(len(patterns))).items()))
        if absent := [item for j, item in enumerate(qmatrix.items) if (j, 1) not in by_step]:
            raise InputError(f"The item parameters have nothing for {listing(absent)} of the Q-matrix.")
        items, levels = np.array(list(by_step)).T
        highest = np.zeros(len(qmatrix.items), np.int8)
        np.maximum.at(highest, items, levels.astype(np.int8))
        shares = np.ones(len(patterns)) if proportions is None else np.asarray(proportions, float)
        if shares.shape != (len(patterns),) or not (shares >= 0).all() or not 0 < shares.sum() < np.inf:
            raise InputError(f"The class proportions must be {len(patterns)} numbers, none of them negative.")
        shares = shares / shares.sum()
        return cls(
            qmatrix=qmatrix,
            steps=Steps(items, levels, np.zeros_like(highest), highest),
            patterns=patterns,
            success=np.array(list(by_step.values())),
            proportions=shares,
            logits=np.log(np.maximum(shares, 1e-300))[None],
            twins=np.arange(len(patterns)),
        )

    def draw(self, n_students: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Simulate `n_students` of the whole population with `rng`: scores (students x items), and their classes."""
        classes = rng.choice(len(self.patterns), n_students, p=self.proportions / self.proportions.sum())
        return self.steps.draw(self.success, classes, rng), classes


@saved("diagnosis.draws")
@dataclass(frozen=True, kw_only=True, eq=False)
class Draws:
    """Draws from the posterior of a `ClassModel`'s parameters, over which students' probabilities are averaged.

    Attributes
    ----------
    cells : ndarray of int, (steps, classes)
        The column of `success` that holds each class's chance on each step.
    success : ndarray, (draws, cells)
        The chances of success.
    proportions : ndarray, (draws, classes)
        The class proportions in the whole population.
    logits : ndarray, (draws, design columns, classes), or None
        As the model's, if it has groups or covariates.
    share : float
        The weight of the average. The rest goes to the probabilities under the model's own estimates.
    has_mixed : bool
        Whether the chains agreed on the students' probabilities, with each other and over time.
    batch : int
        How many successive draws are merged into their mean before students are classified. It is above 1 only where
        students times classes run into millions, and the chances of success then hardly vary.
    """

    cells: np.ndarray
    success: np.ndarray
    proportions: np.ndarray
    logits: np.ndarray | None
    share: float = 1.0
    has_mixed: bool = True
    batch: int = 1

    def in_batches(self) -> "Draws":
        """With each `batch` of draws replaced by its mean."""
        if self.batch == 1:
            return self

        def means(draws: np.ndarray) -> np.ndarray:
            return np.array([part.mean(axis=0) for part in np.array_split(draws, max(len(draws) // self.batch, 1))])

        logits = None if self.logits is None else means(self.logits)
        return replace(self, success=means(self.success), proportions=means(self.proportions), logits=logits, batch=1)


def draw_responses(success: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Simulate right (1) and wrong (0) answers, where each student's chances are known.

    Parameters
    ----------
    success : ndarray, (students, items)
        Each student's chance of answering each item right.
    rng : Generator
        The source of random numbers.
    """
    n_students, n_items = success.shape
    return Steps.right_or_wrong(n_items).draw(success.T, np.arange(n_students), rng)


def alike_classes(success: np.ndarray) -> np.ndarray:
    """Number the sets of classes that have the same chance on every step."""
    return equivalence_sets(np.rint(success * 1e6))
