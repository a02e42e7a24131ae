"""The two logits of an item, as a bivariate normal that is cut off where their sum is zero: at g = 1 - s."""

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from mixdiag.mcmc.distributions import ZERO, placed
from mixdiag.mcmc.tape import Node, Tape

Pair = tuple[Node, Node]


def cut_off_normal(
    tape: Tape, means: Pair, log_sds: Pair, correlation: Node, anchors: np.ndarray, precisions: np.ndarray
) -> Pair:
    """Both logits, with their normalised prior. The data alone would put them near `anchors` (2 x items).

    The coordinates count SDs in the posterior that this implies: first for the sum, which alone meets the cut, and
    then for the first logit given the sum. So neither a small SD nor a poor item makes a funnel or a wall.
    """
    variances = (log_sds[0] * 2).exp(), (log_sds[1] * 2).exp()
    covariance = (log_sds[0] + log_sds[1]).exp() * correlation
    determinant = variances[0] * variances[1] - covariance * covariance

    # The posterior's covariance matrix is [[first, covariance], [covariance, second]] / divisor.
    first, second = variances[0] + determinant * precisions[1], variances[1] + determinant * precisions[0]
    divisor = first * precisions[0] + variances[1] * precisions[1] + 1
    first_with_sum, second_with_sum = first + covariance, second + covariance
    of_sum = first_with_sum + second_with_sum
    excess = (means[0] - anchors[0]) * precisions[0] / divisor, (means[1] - anchors[1]) * precisions[1] / divisor
    prior_sum = means[0] + means[1]
    sum_centre = prior_sum - first_with_sum * excess[0] - second_with_sum * excess[1]
    total = placed(tape, tape.take(anchors.shape[1]), sum_centre, (of_sum / divisor).log_root(), ZERO)
    centre = means[0] - first * excess[0] - covariance * excess[1] + first_with_sum / of_sum * (total - sum_centre)
    logit = placed(tape, tape.take(anchors.shape[1]), centre, (determinant / of_sum).log_root())
    logits = logit, total - logit

    _add_normal(tape, (logits[0] - means[0], logits[1] - means[1]), variances, covariance, determinant)
    _divide_by_share_inside(tape, prior_sum, variances[0] + variances[1] + covariance * 2)
    return logits


def _add_normal(tape: Tape, residuals: Pair, variances: Pair, covariance: Node, determinant: Node) -> None:
    x, y, inverse = residuals[0].value, residuals[1].value, 1 / determinant.value
    force_x = (variances[1].value * x - covariance.value * y) * inverse
    force_y = (variances[0].value * y - covariance.value * x) * inverse
    square = force_x * x + force_y * y
    tape.add(
        0.5 * (np.log(inverse) - square),
        (residuals[0], -force_x),
        (residuals[1], -force_y),
        (variances[0], -0.5 * inverse * y**2),
        (variances[1], -0.5 * inverse * x**2),
        (covariance, inverse * x * y),
        (determinant, 0.5 * inverse * (square - 1)),
    )


def _divide_by_share_inside(tape: Tape, mean: Node, variance: Node) -> None:
    sd = np.sqrt(variance.value)
    margin = -mean.value / sd
    log_inside = log_ndtr(margin)
    push = np.exp(-0.5 * margin**2 - log_inside) / (np.sqrt(2 * np.pi) * sd)
    tape.add(-log_inside, (mean, push), (variance, push * margin / (2 * sd)))


def constrained_logits(
    means: np.ndarray, sds: np.ndarray, correlation: np.ndarray, uniform: np.ndarray, normal: np.ndarray
) -> np.ndarray:
    """Guess and slip logits from a bivariate normal that is cut off at g = 1 - s.

    `means`, `sds` and the result have guess and slip on their first axis; `uniform` and `normal` are random numbers.
    """
    covariance = correlation * sds[0] * sds[1]
    sum_mean, sum_sd = means.sum(axis=0), np.sqrt((sds**2).sum(axis=0) + 2 * covariance)
    z = ndtri_exp(np.log(uniform) + log_ndtr(-sum_mean / sum_sd))
    loading = (sds[0] ** 2 + covariance) / sum_sd
    guess = means[0] + loading * z + np.sqrt(np.maximum(sds[0] ** 2 - loading**2, 0)) * normal
    return np.stack([guess, sum_mean + sum_sd * z - guess])


def share_cut_off(means: np.ndarray, sds: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """The share of the uncut normal in which g > 1 - s. Arguments are as for `constrained_logits`."""
    return ndtr(means.sum(axis=0) / np.sqrt((sds**2).sum(axis=0) + 2 * correlation * sds[0] * sds[1]))
