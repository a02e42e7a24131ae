"""The posterior density of the IE-HO-DINA model, with attributes and ability summed out."""

from collections import defaultdict

import numpy as np
from scipy.special import expit, logit

from mixdiag.core.parallel import map_blocks, n_jobs
from mixdiag.diagnosis.estimation.higher_order import higher_order_proportions
from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.explanation.estimation.item_prior import ItemPrior, Nodes
from mixdiag.explanation.estimation.priors import Priors
from mixdiag.latent.likelihood import ResponsePatterns, expected_counts, mean_posterior, row_blocks
from mixdiag.mcmc import distributions
from mixdiag.mcmc.tape import Tape

Draws = dict[str, np.ndarray]
"""Parameter values by name, each draws x width. `guess` and `slip` are logits."""

_LOGISTIC_VARIANCE = 2.89  # of the normal distribution closest to the logistic
_POINTS_AT_ONCE = 256
_LEAST_COLUMNS = 128
_CELLS_FOR_THREADS = 2**14  # patterns x groups, from which points are worth sharing among threads


class Measurement:
    """The HO-DINA model of some responses. Profiles that the items cannot tell apart share one group."""

    def __init__(self, patterns: ResponsePatterns, qmatrix: np.ndarray) -> None:
        self.patterns = patterns
        self.profiles = class_patterns(qmatrix.shape[1])
        self._profiles = self.profiles.astype(float)
        demands, kind_of_item = np.unique(qmatrix, axis=0, return_inverse=True)
        able, self.group = np.unique(self._profiles @ demands.T == demands.sum(axis=1), axis=0, return_inverse=True)
        self.able = np.ascontiguousarray(able.T[kind_of_item])  # items x groups: has all that the item needs
        self._applies = np.arange(len(qmatrix))[:, None] + len(qmatrix) * self.able  # of the guesses, then the slips
        self._sides = np.stack([~self.able, self.able], axis=2).astype(float)
        self._by_group = np.argsort(self.group, kind="stable")
        self._group_starts = np.flatnonzero(np.diff(self.group[self._by_group], prepend=-1))
        self.n_answers = patterns.weights @ (patterns.steps >= 0)
        self.n_cells = len(patterns.weights) * self.able.shape[1]

    def blocks(self, n_columns: int) -> list[slice]:
        """The patterns in blocks that are small enough for `n_columns` numbers each, and long enough for the kernel."""
        return row_blocks(len(self.patterns.weights), max(n_columns, _LEAST_COLUMNS), at_least=256)

    def success(self, guess: np.ndarray, slip: np.ndarray) -> np.ndarray:
        """From logits (... x items) to probabilities of success (... x items x groups)."""
        return expit(np.concatenate([guess, -slip], axis=-1)).take(self._applies, axis=-1)

    def proportions(self, slopes: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """Each profile's share of the population: draws x profiles."""
        return higher_order_proportions(self._profiles, slopes, intercepts)[0]

    def grouped(self, proportions: np.ndarray) -> np.ndarray:
        """From the shares of profiles (... x profiles) to those of groups."""
        return np.add.reduceat(proportions[..., self._by_group], self._group_starts, axis=-1)

    def gradients(
        self, rows: slice, guess: np.ndarray, slip: np.ndarray, slopes: np.ndarray, intercepts: np.ndarray
    ) -> np.ndarray:
        """Of each of some patterns' log-likelihood, in these four parameters. Guess and slip are probabilities."""
        steps = self.patterns.steps[rows]
        success = self.success(logit(guess), logit(slip))[:, self.group]
        proportions, jacobian = higher_order_proportions(self._profiles, slopes, intercepts)
        profiles = mean_posterior(steps, [(success, proportions)])
        able = profiles @ self.able[:, self.group].T.astype(float)
        right = steps == 1
        wrong = steps == 0
        of_guess = (1 - able) * (right / guess - wrong / (1 - guess))
        of_slip = able * (wrong / slip - right / (1 - slip))
        return np.hstack([of_guess, of_slip, profiles @ jacobian])

    def add_likelihood(self, tape: Tape, nodes: Nodes) -> None:
        guess, slip, slopes, intercepts = (nodes[name] for name in ("guess", "slip", "slope", "attribute_intercept"))
        success = self.success(guess.value, slip.value)
        n_points, n_attributes = slopes.value.shape
        proportions, jacobian = higher_order_proportions(self._profiles, slopes.value, intercepts.value)
        grouped = self.grouped(proportions)
        log_likelihood = np.full((n_points, 1), -np.inf)
        students = np.zeros(grouped.shape)
        outcomes = np.zeros((2, *success.shape))  # right, then wrong
        totals = tape.log_density + grouped.sum(axis=1) + (guess.value + slip.value).sum(axis=1)
        finite = np.flatnonzero(np.isfinite(totals))

        def count(points: np.ndarray) -> None:
            for point in points.tolist():
                counts = expected_counts(self.patterns, success[point], grouped[point])
                outcomes[0, point], outcomes[1, point], students[point], log_likelihood[point] = counts

        n_threads = min(n_jobs(), len(finite)) if self.n_cells > _CELLS_FOR_THREADS else 1
        list(map_blocks(count, np.array_split(finite, n_threads) if n_threads > 1 else [finite]))
        in_profiles = (students / grouped)[:, self.group] * proportions
        of_structure = (in_profiles[:, None] @ jacobian)[:, 0]
        surplus = outcomes[0] - (outcomes[0] + outcomes[1]) * success
        of_unable, of_able = (surplus.transpose(1, 0, 2) @ self._sides).T
        tape.add(
            log_likelihood,
            (guess, of_unable),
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
