"""Intervals that allow for students who came in schools or classes.

The posterior takes students as independent. Each student moves a posterior mean by its covariance with that student's
log-likelihood (the infinitesimal jackknife), so the variance of those moves under the design says how far the
estimate would vary among samples of clusters. Draws are spread out by what that adds.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from mixdiag.explanation.estimation.drawing import reported
from mixdiag.explanation.estimation.item_prior import PARAMETERS
from mixdiag.explanation.estimation.posterior import Draws, Measurement
from mixdiag.stats.survey import SurveyDesign

_UPPER_LEVEL = 0.975
_OF_LIKELIHOOD = (*PARAMETERS, "slope", "attribute_intercept")


@dataclass(frozen=True)
class Clustering:
    """How the gradient of the log-likelihood varies among samples, with the clusters and without."""

    deviations: np.ndarray  # draws x the likelihood's parameters, less their means
    clustered: np.ndarray  # parameters x parameters
    independent: np.ndarray
    degrees_of_freedom: float

    @classmethod
    def of(cls, measurement: Measurement, draws: Draws, design: SurveyDesign) -> "Clustering":
        # The log-likelihood is nearer linear in probabilities than in their logits.
        values = reported({name: draws[name] for name in _OF_LIKELIHOOD})
        means = [value.mean(axis=0) for value in values.values()]
        blocks = measurement.blocks(max(len(measurement.profiles), 2 * len(means[0])))

        def variance(design: SurveyDesign) -> np.ndarray:
            totals = design.totals(kinds=measurement.patterns.index)
            return totals.variance(totals.part(measurement.gradients(rows, *means), rows) for rows in blocks)

        deviations = np.hstack(list(values.values())) - np.hstack(means)
        return cls(deviations, variance(design), variance(SurveyDesign(design.n_rows)), design.degrees_of_freedom)

    def stretch(self, values: np.ndarray) -> np.ndarray:
        """By how much to lengthen the intervals of `values` (draws x quantities): never by less than 1.

        Only the part of a variance that comes from the students grows, and not that from the prior or from the items'
        residuals. That part is estimated from the clusters, so it also gets their t quantile in place of the normal's.
        """
        sensitivity = values.T @ self.deviations / len(values)
        independent = ((sensitivity @ self.independent) * sensitivity).sum(axis=1)
        clustered = ((sensitivity @ self.clustered) * sensitivity).sum(axis=1)
        for_few = (stdtrit(self.degrees_of_freedom, _UPPER_LEVEL) / ndtri(_UPPER_LEVEL)) ** 2
        excess = for_few * np.maximum(clustered, independent) - independent
        return np.sqrt(1 + np.nan_to_num(excess / np.maximum(values.var(axis=0), independent)))

    def widened(self, values: np.ndarray) -> np.ndarray:
        """`values` (draws x quantities), each spread out around its mean."""
        means = values.mean(axis=0)
        return means + self.stretch(values) * (values - means)

    def widened_shares(self, shares: np.ndarray) -> np.ndarray:
        """The same for probabilities, by way of their logits."""
        return expit(self.widened(logit(shares)))

    def widened_draws(self, draws: Draws) -> Draws:
        """The draws to take intervals from. They serve for one parameter at a time, and not for sums of several."""
        names = [name for name in draws if name in (*PARAMETERS, "attribute_intercept") or "coefficients" in name]
        slopes = np.exp(self.widened(np.log(draws["slope"])))
        return draws | {name: self.widened(draws[name]) for name in names} | {"slope": slopes}

    def added_variance(self, values: np.ndarray) -> np.ndarray:
        """What the clusters add to the variance of each of `values`."""
        return (self.stretch(values) ** 2 - 1) * values.var(axis=0)
