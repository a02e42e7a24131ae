"""The shares who master, with their covariance under the sampling design, and the test that items stay the same."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from mixdiag.growth.design import Design
from mixdiag.growth.estimation.em import Iterate, Problem
from mixdiag.growth.estimation.likelihood import Block, Paths
from mixdiag.growth.estimation.linearization import Linearization
from mixdiag.latent.sample import Sample
from mixdiag.numerics.inverse import ScaledSpectrum

EVERYONE, RETESTED = range(2)
NOW, BEFORE, BOTH = range(3)

_MOSTLY_PRIOR = 0.5  # of the variance
_WIDE = 0.1  # the standard deviation of a share


class Estimate(NamedTuple):
    """A function of the shares. Its error is NaN if it is undetermined."""

    value: float
    se: float
    freedom: float
    is_determined: bool


@dataclass(frozen=True, eq=False)
class Inference:
    """What follows from the maximum `point` of `problem`.

    A share is the weighted mean of the students' posterior probabilities. Shares are indexed by group, by whom they
    describe (`EVERYONE`, or those `RETESTED` on the attribute since its last test), by kind (mastery `NOW`, `BEFORE`,
    or at `BOTH` times), by occasion and by attribute.
    """

    problem: Problem
    point: Iterate
    design: Design
    sample: Sample
    outcomes: np.ndarray  # (occasions, students, versions of steps)

    @cached_property
    def evidence(self) -> np.ndarray:
        """Occasions x attributes x students: who was tested."""
        return self.design.evidence(self.outcomes)

    @cached_property
    def n_answers(self) -> np.ndarray:
        """Groups x occasions x versions of steps: how many students attempted each."""
        return np.array([(self.outcomes[:, members] >= 0).sum(axis=1) for members in self.groups])

    @cached_property
    def groups(self) -> np.ndarray:
        """Groups x students: who belongs."""
        members = np.zeros((self.problem.n_groups, len(self.sample.ids)), bool)
        for block in self.problem.blocks:
            members[block.group, block.rows] = True
        return members

    @cached_property
    def members(self) -> np.ndarray:
        """(everyone, retested) x occasions x attributes x students: whom the shares describe."""
        retested = np.zeros_like(self.evidence)
        for k, earlier, later in self.design.intervals:
            retested[later, k] = self.evidence[earlier, k] & self.evidence[later, k]
        return np.array([np.ones_like(retested), retested])

    @cached_property
    def linearization(self) -> Linearization:
        weighted = {block: self.members[RETESTED][..., block.rows] * block.weights for block in self.problem.blocks}

        def sums(paths: Paths, residuals: np.ndarray) -> np.ndarray:
            of_everyone = paths.mastery @ paths.block.weights
            of_retested = np.einsum("atks,tks->atk", paths.mastery, weighted[paths.block])
            of_shifts = np.einsum("tvc,evc->tev", residuals, self._shifts)
            return np.concatenate([of_everyone.ravel(), of_retested.ravel(), of_shifts.ravel()])

        return Linearization(self.problem, self.point, sums)

    @cached_property
    def mastery(self) -> np.ndarray:
        """Kinds x occasions x attributes x students: the posterior probabilities at the estimates."""
        mastery = np.empty((3, *self.evidence.shape))
        for block in self.problem.blocks:
            mastery[..., block.rows] = self.linearization.paths(block).mastery
        return mastery

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The weight of those whom each share describes."""
        weights = self.groups * self.sample.student_weights()
        return np.einsum("gs,mtks->gmtk", weights, self.members)[:, :, None].repeat(3, axis=2).clip(1e-300)

    @cached_property
    def shares(self) -> np.ndarray:
        weights = self.groups * self.sample.student_weights()
        return np.array([(self.members[:, None] * self.mastery) @ own for own in weights]) / self._sizes

    def estimate(self, value: float, gradient: dict[tuple[int, int, int, int, int], float]) -> Estimate:
        """`value` with its error, given its derivative by each share on which it depends."""
        linearization, weights = self.linearization, self.sample.student_weights()
        slopes = np.zeros((1, len(linearization.covariance)))
        direct = np.zeros(len(weights))
        loadings = np.zeros(len(weights))
        for index, derivative in gradient.items():
            group, among, kind, time, k = index
            factor = derivative / self._sizes[index]
            is_member = self.groups[group] & self.members[among, time, k]
            direct += factor * is_member * (self.mastery[kind, time, k] - self.shares[index])
            slopes += factor * linearization.slopes[group, np.ravel_multi_index(index[1:], self.shares.shape[1:])]
            loadings[is_member] = weights[is_member] / self._sizes[index]
        survey = self.sample.survey
        sampled = survey.variances(direct[:, None] + linearization.influence(slopes), weights)[0]
        open_ = linearization.left_to_prior(slopes)[0, 0]
        factor, freedom = survey.adjustment(loadings)
        is_guess = open_ > max(_MOSTLY_PRIOR * (sampled + open_), _WIDE**2)
        is_determined = bool(linearization.spectrum.determines(slopes)[0]) and not is_guess
        se = np.sqrt(factor**2 * sampled + open_) if is_determined else np.nan
        return Estimate(value, float(se), min(freedom, np.count_nonzero(loadings) - 1), is_determined)

    def combination(self, coefficients: dict[tuple[int, int, int, int, int], float]) -> Estimate:
        """A weighted sum of shares."""
        return self.estimate(sum(self.shares[index] * factor for index, factor in coefficients.items()), coefficients)

    def cell_errors(self) -> np.ndarray:
        """The standard errors of the cells' chances of success; NaN on the boundary, or where undetermined."""
        at = self.linearization
        slopes = np.zeros((len(at.cells), len(at.covariance)))
        slopes[:, : at.directions.shape[1]] = at.directions * (at.cells * (1 - at.cells))[:, None]
        sampled = self.sample.survey.variances(at.influence(slopes), self.sample.weights)
        errors = np.sqrt(sampled + at.left_to_prior(slopes).diagonal())
        return np.where(at.spectrum.determines(slopes) & (np.abs(at.directions).max(axis=1) > 1e-9), errors, np.nan)

    @cached_property
    def _shifts(self) -> np.ndarray:
        """(non-masters, masters) x steps x classes: the two ways in which a step may change on an occasion."""
        return np.array([1 - self.problem.levels, self.problem.levels])

    def _shift_scores(self, block: Block) -> np.ndarray:
        """Students x occasions x (non-masters, masters) x steps: successes less their expectation."""
        success = self.linearization.success
        scores = np.zeros((len(block.steps), 2, len(success), len(block.rows)))
        for time, states in enumerate(self.linearization.paths(block).states):
            steps, (failed, passed) = block.steps[time], np.split(block.outcomes[time], 2)
            expected = (self._shifts * success)[:, steps] @ states
            scores[time][:, steps] = passed * (self._shifts[:, steps] @ states) - (passed + failed) * expected
        return scores.transpose(3, 0, 1, 2)

    def drift_tests(self, is_tested: np.ndarray) -> "DriftTests":
        """Score tests for shifts of the log odds of the steps and occasions in `is_tested` (occasions x steps)."""
        at, weights = self.linearization, self.sample.student_weights()
        chosen = np.repeat(is_tested[:, None], 2, axis=1)
        scores = np.empty((len(weights), chosen.sum()))
        for block in self.problem.blocks:
            scores[block.rows] = self._shift_scores(block)[:, chosen]
        slopes = at.slopes.sum(axis=0)[self.shares[0].size :][chosen.ravel()]
        survey = self.sample.survey
        covariance = survey.variance(scores + at.influence(slopes), weights) + at.left_to_prior(slopes)
        items = self.design.steps.items[self.design.version_steps[np.nonzero(chosen)[2]]]
        return DriftTests(items, weights @ scores, covariance, min(survey.degrees_of_freedom, len(weights) - 1))


class DriftTests(NamedTuple):
    """The scores of the items' shifts, and their covariance once all else is estimated."""

    items: np.ndarray  # of each score
    scores: np.ndarray
    covariance: np.ndarray
    freedom: float

    def test(self, item: int, freed: list[int]) -> tuple[float, int, float]:
        """Hotelling's statistic of `item`, with its degrees of freedom and p-value, given that `freed` items change."""
        given, given_rank = self._distance(freed)
        both, rank = self._distance([*freed, item])
        statistic, df = max(both - given, 0.0), rank - given_rank
        if df < 1 or (residual := self.freedom - rank + 1) < 1:
            return np.nan, 0, np.nan
        return statistic, df, float(fdtrc(df, residual, statistic / (self.freedom + given) * residual / df))

    def _distance(self, items: list[int]) -> tuple[float, int]:
        if not items:
            return 0.0, 0
        own = np.isin(self.items, items)
        spectrum = ScaledSpectrum(self.covariance[np.ix_(own, own)], least_diagonal=1.0, accuracy=1e-3)
        return float(self.scores[own] @ spectrum.inverse() @ self.scores[own]), spectrum.rank
