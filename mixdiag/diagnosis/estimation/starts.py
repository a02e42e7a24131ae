"""The search for the highest maximum, from several starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixdiag.data import QMatrix
from mixdiag.diagnosis.estimation.em import Problem, best_of, estimate
from mixdiag.latent.steps import Steps
from mixdiag.numerics.acceleration import FixedPoint

_MANY_CELLS = 2 * 10**7  # response patterns x classes, above which fewer starts are tried by default


class Rival(NamedTuple):
    """A lower maximum."""

    gap: float  # how far its (penalised) log-likelihood is below the best
    n_starts: int  # that ended there
    profiles_changed: float  # the share of students whose verdict on some attribute differs from that at the best


@dataclass(frozen=True)
class Search:
    """What the starts found."""

    best: FixedPoint
    objectives: tuple[float, ...]  # the (penalised) log-likelihood at which each start ended
    rivals: tuple[Rival, ...]  # the nearest first


def search(
    problem: Problem,
    qmatrix: QMatrix,
    steps: Steps,
    *,
    starts: int | None = None,
    seed: int = 0,
    tolerance: float = 1e-5,
    max_iterations: int = 10_000,
    earlier: Sequence[np.ndarray] = (),
) -> Search:
    """Climb from the `earlier` parameters and from fresh `starts`."""
    n_starts = starts or (6 if len(problem.patterns.weights) * len(problem.equivalents) <= _MANY_CELLS else 2)
    names = [(qmatrix.items[item], level) for item, level in zip(steps.items, steps.levels, strict=True)]
    fresh = problem.starts(n_starts, _ranks(names), _ranks(qmatrix.attributes), seed)
    solutions = estimate(problem, [*earlier, *fresh], tolerance=tolerance, max_iterations=max_iterations)
    return Search(best_of(solutions), tuple(float(solution.objective) for solution in solutions), ())


def _ranks(names: Sequence[str] | Sequence[tuple[str, int]]) -> np.ndarray:
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))
