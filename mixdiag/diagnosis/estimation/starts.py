"""The search for the highest maximum: a race of starts, which goes on while they end in different places.

Starts run in rounds. Each sees only the maxima of earlier rounds, so the result does not depend on the number of cores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mixdiag.data import QMatrix
from mixdiag.diagnosis.estimation.em import Climb, Problem, best_of, by_height, for_each_start
from mixdiag.diagnosis.estimation.item_blocks import Form
from mixdiag.latent.likelihood import SAME_MAXIMUM, ResponsePatterns, mean_posterior
from mixdiag.latent.steps import Steps
from mixdiag.numerics.acceleration import FixedPoint

# All of these are in units of log-likelihood.
_STAGES = (1.0, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4)  # the recent gains at which a start is judged
_HOPELESS = 50  # times its recent gain, behind the best
_NEAR = 2.0  # below a known maximum, from where a start may join it
_DISTINCT = 0.25  # between maxima that call for more starts
_RIVALLING = 10.0  # below the best

_REPEATS = 3  # of the best maximum
_STARTS_PER_MAXIMUM = 10
_MOST_STARTS = 120
_STUDENTS_PER_START = 10  # in a small sample, maxima are many and differ by noise
_MANY_CELLS = 2 * 10**7  # response patterns x classes, above which only two starts are a must
_MOST_WORK = 4 * 10**8  # iterations x (cells + overhead), after which no further start is tried
_OVERHEAD = 40_000  # the cells that cost as much as the rest of an iteration
_SUBSAMPLE = 20_000  # students
_STUDENTS_PER_CLASS = 50  # the fewest with which a subsample stands for all
_MOST_RIVALS = 5
_COMPARED_CELLS = 2**23


class Rival(NamedTuple):
    """A solution that is nearly as likely as the best."""

    gap: float  # how far its (penalised) log-likelihood is below the best
    n_starts: int  # that ended there
    profiles_changed: float  # the share of students whose verdict on some attribute differs from that at the best


@dataclass(frozen=True)
class Search:
    """What the starts found."""

    best: FixedPoint
    rivals: tuple[Rival, ...]  # the nearest first
    ends: tuple[FixedPoint, ...]  # where each start ended or was dropped

    @property
    def objectives(self) -> tuple[float, ...]:
        """The (penalised) log-likelihood at each of the `ends`."""
        return tuple(float(end.objective) for end in self.ends)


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
    """Climb from the `earlier` parameters, and from so many fresh `starts`: by default, as many as it takes."""
    names = [(qmatrix.items[item], level) for item, level in zip(steps.items, steps.levels, strict=True)]
    fresh = partial(Problem.starts, step_ranks=_ranks(names), attribute_ranks=_ranks(qmatrix.attributes), seed=seed)
    race = partial(_race, tolerance=tolerance, max_iterations=max_iterations)
    trial = _subsample(problem)
    ends = [race(trial, [], start) for start in earlier]
    n_tried = 0
    while size := _next_round(trial, ends, n_tried, starts):
        ends += for_each_start(trial, partial(race, trial, _maxima(ends)), fresh(trial, n_tried + size, first=n_tried))
        n_tried += size
    if trial is not problem:
        on_all: dict[float, FixedPoint] = {}  # starts that joined a maximum share its objective
        for end in sorted(ends, key=lambda end: -end.objective):
            if end.objective not in on_all:
                on_all[end.objective] = race(problem, _maxima(list(on_all.values())), end.parameters)
        ends = [on_all[end.objective] for end in ends]
    best = best_of(ends)
    return Search(best, _rivals(problem, best, ends), tuple(ends))


def _subsample(problem: Problem) -> Problem:
    """Where students are very many, the same problem for a systematic sample of them, on which to race the starts."""
    patterns = problem.patterns
    if len(patterns.weights) < 3 * _SUBSAMPLE or len(problem.equivalents) * _STUDENTS_PER_CLASS > _SUBSAMPLE:
        return problem
    drawn = np.diff(np.floor(patterns.weights.cumsum() * _SUBSAMPLE / patterns.weights.sum()), prepend=0)
    rows = np.flatnonzero(drawn)
    sampled = ResponsePatterns.from_steps(patterns.steps[rows], weights=drawn[rows], groups=patterns.groups[rows])
    return problem.with_patterns(sampled)


def _ranks(names: Sequence[str] | Sequence[tuple[str, int]]) -> np.ndarray:
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))


def _next_round(problem: Problem, ends: list[FixedPoint], n_tried: int, asked: int | None) -> int:
    """How many starts to try next."""
    if not ends:
        return 1
    if asked is not None:
        return min(asked - n_tried, max(n_tried, 8))
    if n_tried < (fewest := _fewest_starts(problem)):
        return fewest - n_tried
    objectives = np.sort([end.objective for end in ends])
    n_maxima = 1 + np.count_nonzero(np.diff(objectives) > _DISTINCT)
    is_repeated = np.count_nonzero(objectives > objectives[-1] - _DISTINCT) >= _REPEATS
    if is_repeated and (n_maxima == 1 or len(ends) >= _STARTS_PER_MAXIMUM * n_maxima):
        return 0
    work = sum(end.iterations for end in ends) * (problem.n_cells + _OVERHEAD)
    affordable = int(len(ends) * _MOST_WORK / work)
    most = min(_MOST_STARTS, len(problem.patterns.index) // _STUDENTS_PER_START, affordable)
    return max(min(most - n_tried, 4), 0)


def _fewest_starts(problem: Problem) -> int:
    if problem.n_cells > _MANY_CELLS:
        return 2
    # Several maxima come from the rarer mastery patterns of items with several attributes.
    forms = {form for form in problem.items.forms if isinstance(form, Form)}
    is_simple = all(len(form.design) <= 2 and form.terms[-1].mask.bit_count() <= 1 for form in forms)
    return _REPEATS if is_simple else 6


def _maxima(ends: list[FixedPoint]) -> list[FixedPoint]:
    """One of each maximum that was climbed to the top, highest first."""
    return [group[0] for group in by_height((end for end in ends if end.converged), SAME_MAXIMUM)]


def _race(
    problem: Problem, known: list[FixedPoint], start: np.ndarray, *, tolerance: float, max_iterations: int
) -> FixedPoint:
    """Climb until the start joins a `known` maximum, falls hopelessly behind, or reaches a top of its own."""
    way = Climb(problem, start, max_iterations)
    for gain in _STAGES if known else ():
        if gain <= tolerance or not way.rise(gain):
            break
        height = way.point.objective
        for maximum in known:
            if 0 < maximum.objective - height < _NEAR and _is_on_slope(problem, way.point.parameters, height, maximum):
                return maximum._replace(iterations=way.iterations)
        if known[0].objective - height > _HOPELESS * gain:
            return FixedPoint(way.point.parameters, height, way.iterations, converged=False)
    return way.finish(tolerance)


def _is_on_slope(problem: Problem, parameters: np.ndarray, height: float, maximum: FixedPoint) -> bool:
    """Whether half the way to the maximum closes about three quarters of the gap, as it does on a quadratic hill."""
    halfway = problem.evaluate((parameters + maximum.parameters) / 2).objective
    return 0 <= (maximum.objective - halfway) / (maximum.objective - height) < 0.45


def _rivals(problem: Problem, best: FixedPoint, ends: list[FixedPoint]) -> tuple[Rival, ...]:
    near = (end for end in ends if 2 * SAME_MAXIMUM < best.objective - end.objective < _RIVALLING)
    groups = by_height(near, _DISTINCT)
    if not groups:
        return ()
    stride = -(-problem.n_cells // _COMPARED_CELLS)  # patterns are in a haphazard order within their groups
    rows = np.arange(0, len(problem.patterns.weights), stride)
    at_best = _verdicts(problem, best, rows)
    weights = problem.patterns.weights[rows] / problem.patterns.weights[rows].sum()
    return tuple(
        Rival(
            gap=float(best.objective - group[0].objective),
            n_starts=len(group),
            profiles_changed=float(weights @ (_verdicts(problem, group[0], rows) != at_best).any(axis=1)),
        )
        for group in groups[:_MOST_RIVALS]
    )


def _verdicts(problem: Problem, solution: FixedPoint, rows: np.ndarray) -> np.ndarray:
    """Whether each of these response patterns is more likely a master's than not, by attribute."""
    success, proportions = problem.probabilities(solution.parameters)
    groups = problem.patterns.groups[rows]
    priors = proportions[0] if len(proportions) == 1 else proportions[groups]
    return mean_posterior(problem.patterns.steps[rows], [(success, priors)]) @ problem.structure.patterns > 0.5
