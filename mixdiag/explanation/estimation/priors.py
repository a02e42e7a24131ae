"""The sets of priors on offer."""

from dataclasses import dataclass
from math import sqrt


@dataclass(frozen=True, kw_only=True)
class Priors:
    """Means and SDs of normal priors; those of positive quantities are half-normal."""

    standardised: bool = True  # whether coefficients are per SD of a feature, or per unit as given
    intercept_mean: float = -1.5  # the logit for an item with average features
    intercept_sd: float = 1.5
    coefficient_sd: float | None = 1.0  # None: one SD for all coefficients, learned from the items
    explained_sd: float = 1.0  # a learned SD is half-normal, with this over the root of the number of features
    residual_sd: float | None = 1.0  # None: the variance is InvGamma(1, 1)
    attribute_intercept_sd: float = 2.5
    attribute_slope_sd: float = 2.5


PRIORS = {
    "weak": Priors(),
    "shrinkage": Priors(coefficient_sd=None),
    "paper": Priors(
        standardised=False,
        intercept_mean=0.0,
        intercept_sd=1e3,
        coefficient_sd=1e3,
        residual_sd=None,
        attribute_intercept_sd=sqrt(2),
        attribute_slope_sd=sqrt(2),
    ),
}
