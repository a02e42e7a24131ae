"""The shares who master, with their covariance under the sampling design, and the test that items stay the same."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.growth.design import Design
from mixdiag.growth.estimation.em import Iterate, Problem
from mixdiag.growth.estimation.likelihood import Block, Paths
from mixdiag.growth.estimation.linearization import Linearization
from mixdiag.latent.sample import Sample
from mixdiag.numerics.inverse import ScaledSpectrum
from mixdiag.stats.survey import Totals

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


class DriftTest(NamedTuple):
    """The test that one item works alike on all occasions."""

    statistic: float
    df: int
    p_value: float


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

    @cached_property
    def _totals(self) -> Totals:
        return self.sample.survey.totals(self.sample.weights, diagonal=True)

    def estimate(self, value: float, gradient: dict[tuple[int, int, int, int, int], float]) -> Estimate:
        """`value` with its error, given its derivative by each share on which it depends."""
        linearization, weights = self.linearization, self.sample.student_weights()
        slopes = np.zeros((1, len(linearization.covariance)))
        direct = np.zeros(len(weights))
        loadings = np.zeros(len(weights))  # of each student in their group's mean; groups in contrast differ in sign
        for index, derivative in gradient.items():
            group, among, kind, time, k = index
            factor = derivative / self._sizes[index]
            is_member = self.groups[group] & self.members[among, time, k]
            direct += factor * is_member * (self.mastery[kind, time, k] - self.shares[index])
            slopes += factor * linearization.slopes[group, np.ravel_multi_index(index[1:], self.shares.shape[1:])]
            loadings[is_member] = np.copysign(weights[is_member], derivative) / self._sizes[index]
        survey = self.sample.survey
        sampled = self._totals.variance([self._totals.part(direct[:, None] + linearization.influence(slopes))])[0]
        unsettled = linearization.left_to_prior(slopes)[0, 0]
        factor, freedom = survey.adjustment(loadings)
        groups = {index[0] for index in gradient}
        if len(groups) > 1 and any(np.isnan(survey.adjustment(loadings * self.groups[group])[0]) for group in groups):
            factor = np.nan  # one cluster cannot stand for a group
        is_guess = unsettled > max(_MOSTLY_PRIOR * (sampled + unsettled), _WIDE**2)
        is_determined = bool(linearization.spectrum.determines(slopes)[0]) and not is_guess
        se = np.sqrt(factor**2 * sampled + unsettled) if is_determined else np.nan
        return Estimate(value, float(se), min(freedom, int(np.count_nonzero(loadings)) - 1), is_determined)

    def combination(self, coefficients: dict[tuple[int, int, int, int, int], float]) -> Estimate:
        """A weighted sum of shares."""
        return self.estimate(sum(self.shares[index] * factor for index, factor in coefficients.items()), coefficients)

    def determined_attributes(self) -> np.ndarray:
        """Occasions x attributes: whether the answers settle the share of masters among those who were tested."""
        is_determined = self.design.tested.copy()
        for time, k in np.argwhere(is_determined).tolist():
            # Where many were not tested, an open rate of everyone says nothing about those who were.
            if self.evidence[time, k].mean() >= 0.5:
                sizes = self._sizes[:, EVERYONE, NOW, time, k]
                overall = {(group, EVERYONE, NOW, time, k): size / sizes.sum() for group, size in enumerate(sizes)}
                is_determined[time, k] = self.combination(overall).is_determined
        return is_determined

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

    def drift_tests(self) -> dict[int, DriftTest]:
        """By position, for each item that is held equal over time: the score test that its log odds do not shift."""
        at, weights, survey = self.linearization, self.sample.student_weights(), self.sample.survey
        is_given = self.n_answers.sum(axis=0) >= FEWEST_STUDENTS
        chosen = np.repeat((is_given & (is_given.cumsum(axis=0) > 1))[:, None], 2, axis=1)
        items = self.design.steps.items[self.design.version_steps[np.nonzero(chosen)[2]]]
        scores = np.empty((len(weights), len(items)))
        for block in self.problem.blocks:
            scores[block.rows] = self._shift_scores(block)[:, chosen]
        slopes = at.slopes.sum(axis=0)[self.shares[0].size :][chosen.ravel()]
        covariance = survey.variance(scores + at.influence(slopes), weights) + at.left_to_prior(slopes)
        totals = weights @ scores
        freedom = min(survey.degrees_of_freedom, len(weights) - 1)
        owned = {item: items == item for item in np.unique(items).tolist()}
        return {item: _hotelling(totals[own], covariance[np.ix_(own, own)], freedom) for item, own in owned.items()}


def _hotelling(scores: np.ndarray, covariance: np.ndarray, freedom: float) -> DriftTest:
    """Directions that the model's own parameters absorb have no variance, and are left out."""
    spectrum = ScaledSpectrum(covariance, least_diagonal=1.0, accuracy=1e-3)
    statistic = float(scores @ spectrum.inverse() @ scores)
    df = spectrum.rank
    if df < 1 or (residual := freedom - df + 1) <= 1:
        return DriftTest(np.nan, 0, np.nan)
    return DriftTest(statistic, df, float(fdtrc(df, residual, statistic / freedom * residual / df)))
