"""The posterior density of the IE-HO-DINA model, with attributes and ability summed out."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mixdiag.core.parallel import map_blocks, n_jobs
from mixdiag.diagnosis.estimation.higher_order import higher_order_proportions
from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.explanation.estimation.item_prior import ItemPrior, Nodes
from mixdiag.explanation.estimation.priors import Priors
from mixdiag.latent.likelihood import ResponsePatterns, expected_counts, row_blocks
from mixdiag.mcmc import distributions
from mixdiag.mcmc.tape import Tape

Draws = dict[str, np.ndarray]
"""Parameter values by name, each draws x width. `guess` and `slip` are logits."""

_LOGISTIC_VARIANCE = 2.89  # of the normal distribution closest to the logistic
_POINTS_AT_ONCE = 256
_CELLS_FOR_THREADS = 2**14  # patterns x groups, from which points are worth sharing among threads


class Booklet(NamedTuple):
    """Some response patterns, without the items that are blank in all of them."""

    rows: np.ndarray
    items: np.ndarray
    steps: np.ndarray  # rows x items


class Measurement:
    """The HO-DINA model of some responses. Profiles that the items cannot tell apart share one group."""

    def __init__(self, patterns: ResponsePatterns, qmatrix: np.ndarray) -> None:
        self.patterns = patterns
        self.profiles = class_patterns(qmatrix.shape[1])
        self._profiles = self.profiles.astype(float)
        demands, kind_of_item = np.unique(qmatrix, axis=0, return_inverse=True)
        able, self.group = np.unique(self._profiles @ demands.T == demands.sum(axis=1), axis=0, return_inverse=True)
        self.able = np.ascontiguousarray(able.T[kind_of_item])  # items x groups: has all that the item needs
        self.n_answers = patterns.weights @ (patterns.steps >= 0)
        self.n_cells = len(patterns.weights) * self.able.shape[1]

    def booklets(self, n_columns: int) -> list[Booklet]:
        """Blocks of patterns with much the same items, small enough for `n_columns` numbers each."""
        answered = self.patterns.steps >= 0
        order = self._by_items_answered
        blocks = row_blocks(len(order), n_columns if answered.mean() > 0.5 else max(n_columns, 1024), at_least=64)
        parts = []
        for rows in (order[block] for block in blocks):
            items = np.flatnonzero(answered[rows].any(axis=0))
            parts.append(Booklet(rows, items, self.patterns.steps[np.ix_(rows, items)]))
        return parts

    @cached_property
    def _by_items_answered(self) -> np.ndarray:
        return np.lexsort(np.packbits(self.patterns.steps >= 0, axis=1).T)

    def success(self, guess: np.ndarray, slip: np.ndarray, items: np.ndarray | slice = slice(None)) -> np.ndarray:
        """From logits (... x items) to probabilities of success (... x items x groups), of all items or some."""
        return np.where(self.able[items], expit(-slip[..., items, None]), expit(guess[..., items, None]))

    def proportions(self, slopes: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """Each profile's share of the population, for one draw."""
        return higher_order_proportions(self._profiles, slopes, intercepts)[0]

    def grouped(self, proportions: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, proportions)

    def add_likelihood(self, tape: Tape, nodes: Nodes) -> None:
        guess, slip, slopes, intercepts = (nodes[name] for name in ("guess", "slip", "slope", "attribute_intercept"))
        success = self.success(guess.value, slip.value)
        n_points, n_attributes = slopes.value.shape
        proportions, jacobian = higher_order_proportions(self._profiles, slopes.value, intercepts.value)
        grouped = np.array(list(map(self.grouped, proportions)))
        log_likelihood, students = np.full((n_points, 1), -np.inf), np.zeros(grouped.shape)
        successes, failures = np.zeros((2, *success.shape))
        finite = np.flatnonzero(np.isfinite(tape.log_density + grouped.sum(axis=1) + success.sum(axis=(1, 2))))

        def count(points: np.ndarray) -> None:
            for point in points.tolist():
                counts = expected_counts(self.patterns, success[point], grouped[point])
                successes[point], failures[point], students[point], log_likelihood[point] = counts

        n_threads = min(n_jobs(), len(finite)) if self.n_cells > _CELLS_FOR_THREADS else 1
        list(map_blocks(count, np.array_split(finite, n_threads) if n_threads > 1 else [finite]))
        in_profiles = (students / grouped)[:, self.group] * proportions
        of_structure = (in_profiles[:, None] @ jacobian)[:, 0]
        surplus = successes - (successes + failures) * success
        of_able = (surplus * self.able).sum(axis=2)
        tape.add(
            log_likelihood,
            (guess, surplus.sum(axis=2) - of_able),
            (slip, -of_able),
            (slopes, of_structure[:, :n_attributes]),
            (intercepts, of_structure[:, n_attributes:]),
        )


class Posterior:
    """A log density, with its gradient, over unconstrained coordinates of about unit scale."""

    def __init__(self, measurement: Measurement, items: ItemPrior, priors: Priors) -> None:
        self.measurement, self.items, self.priors = measurement, items, priors
        self.n_attributes = measurement.profiles.shape[1]
        self.size = items.size + 2 * self.n_attributes
        self._unit = min(4 / np.sqrt(measurement.patterns.weights.sum()), 0.5)

    @np.errstate(all="ignore")
    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tape = Tape(points)
        self.measurement.add_likelihood(tape, self._build(tape))
        return tape.log_density, tape.gradient()

    @np.errstate(all="ignore")
    def parameters(self, points: np.ndarray) -> Draws:
        """The model's parameters at `points`."""
        parts = defaultdict(list)
        for start in range(0, len(points), _POINTS_AT_ONCE):
            tape = Tape(points[start : start + _POINTS_AT_ONCE])
            for name, node in self._build(tape).items():
                parts[name].append(node.value)
            tape.discard()
        return {name: np.vstack(values) for name, values in parts.items()}

    def _build(self, tape: Tape) -> Nodes:
        return self.items.build(tape) | self._structure(tape)

    def _structure(self, tape: Tape) -> Nodes:
        """Slopes and intercepts. The data fix mastery rates well, so an intercept's coordinate is its rate's logit."""
        log_slopes = distributions.log_half_normal(
            tape, self.priors.attribute_slope_sd, width=self.n_attributes, start=1.5, unit=self._unit
        )
        slopes = log_slopes.exp()
        share = slopes.value**2 / (_LOGISTIC_VARIANCE + slopes.value**2)
        log_stretch = tape.derive(np.log(self._unit) - 0.5 * np.log1p(-share), (log_slopes, share))
        intercepts = distributions.placed(tape, tape.take(self.n_attributes), distributions.ZERO, log_stretch)
        force = intercepts.value / self.priors.attribute_intercept_sd**2
        tape.add(-0.5 * force * intercepts.value, (intercepts, -force))
        return {"slope": slopes, "attribute_intercept": intercepts}
