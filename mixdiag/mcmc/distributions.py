"""Random variables built from unconstrained coordinates. Each adds its prior and its Jacobian to the tape.

The coordinates are chosen so that the posterior is close to a standard normal. That choice affects speed alone.
"""

import numpy as np
from scipy.special import erf, erfinv, expit, log_ndtr, ndtr, ndtri, ndtri_exp

from mixdiag.mcmc.tape import Node, Tape

ZERO = Node(0.0)
_OUT_OF_REACH = 9.0  # SDs: a bound this far away changes nothing in double precision


def placed(tape: Tape, z: Node, centre: Node, log_scale: Node, upper: Node | None = None) -> Node:
    """`centre + scale * z` with a flat prior. Given `upper`, `z` first moves to its quantile in a cut-off normal."""
    scale = np.exp(log_scale.value)
    if upper is None:
        offset = scale * z.value
        ones = np.ones(z.value.shape)
        tape.add(log_scale.value * ones, (log_scale, ones))
        return tape.derive(centre.value + offset, (z, scale), (centre, 1.0), (log_scale, offset))
    room = (upper.value - centre.value) / scale
    moved, log_by_z, by_room, hazard = _cut_off(z.value, room)
    by_z, push = np.exp(log_by_z), moved * by_room + hazard
    tape.add(
        log_scale.value + log_by_z,
        (z, moved * by_z - z.value),
        (upper, push / scale),
        (centre, -push / scale),
        (log_scale, 1 - push * room),
    )
    partials = (z, scale * by_z), (upper, by_room), (centre, 1 - by_room), (log_scale, scale * (moved - by_room * room))
    return tape.derive(centre.value + scale * moved, *partials)


def _cut_off(z: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The value with `z`'s quantile in a standard normal below `room`, the log of its derivative in `z`, its
    derivative in `room`, and the derivative of log Phi(room)."""
    result = np.zeros((4, *z.shape))
    result[0] = z
    near = ~((room > _OUT_OF_REACH) & (room - z > _OUT_OF_REACH / 2))
    z, room = z[near], room[near]
    log_below, log_inside = log_ndtr(z), log_ndtr(room)
    lower_tail = log_below + log_inside
    upper_tail = np.logaddexp(log_ndtr(-z), log_below + log_ndtr(-room))
    moved = np.sign(upper_tail - lower_tail) * ndtri_exp(np.minimum(lower_tail, upper_tail))
    result[:, near] = (
        moved,
        0.5 * (moved**2 - z**2) + log_inside,
        np.exp(0.5 * (moved**2 - room**2) + log_below),
        np.exp(-0.5 * room**2 - log_inside) / np.sqrt(2 * np.pi),
    )
    return result


def normal(
    tape: Tape, z: Node, mean: Node, log_sd: Node, anchor: np.ndarray, log_precision: Node, upper: Node | None = None
) -> Node:
    """A normal variable, which the data alone would put near `anchor` with the given precision.

    `z` counts SDs from the posterior mean that this implies. So the variable is non-centred where the prior is tight
    and centred where the data are, and a small SD makes no funnel. With `upper`, the caller normalises the prior.
    """
    prior_share = expit(-2 * log_sd.value - log_precision.value)
    data_share = 1 - prior_share
    shrinkage = prior_share * (anchor - mean.value)
    pull = data_share * shrinkage
    shape = np.zeros(z.value.shape)
    centre = tape.derive(anchor - shrinkage + shape, (mean, prior_share), (log_sd, 2 * pull), (log_precision, pull))
    log_scale = tape.derive(
        log_sd.value + 0.5 * np.log(prior_share) + shape, (log_sd, prior_share), (log_precision, -0.5 * data_share)
    )
    variable = placed(tape, z, centre, log_scale, upper)
    sd = np.exp(log_sd.value)
    deviation = (variable.value - mean.value) / sd
    force, square = deviation / sd, deviation**2
    tape.add(-0.5 * square - log_sd.value, (variable, -force), (mean, force), (log_sd, square - 1))
    return variable


def uniform_logit(tape: Tape, anchor: np.ndarray, variances: np.ndarray, upper: Node | None = None) -> Node:
    """The logit of a probability that is uniform from 0 to 1, or to the probability whose logit is `upper`."""
    logit = placed(tape, tape.take(len(anchor)), Node(anchor), Node(0.5 * np.log(variances)), upper)
    probability = expit(logit.value)
    tape.add(2 * np.log(probability) - logit.value, (logit, 1 - 2 * probability))
    if upper is not None:
        limit = expit(upper.value)
        tape.add(-np.log(limit), (upper, limit - 1))
    return logit


def log_half_normal(tape: Tape, sd: float, *, width: int = 1, start: float, unit: float) -> Node:
    """The logarithm of a half-normal variable. It is `start` at z = 0, and `unit * z` moves its normal quantile."""
    z = tape.take(width)
    quantile = ndtri(erf(start / sd / np.sqrt(2))) + unit * z.value
    # Each form loses its digits in the other's tail.
    in_sds = np.where(quantile < 0, np.sqrt(2) * erfinv(ndtr(quantile)), -ndtri_exp(log_ndtr(-quantile) - np.log(2)))
    tape.add(-0.5 * quantile**2, (z, -unit * quantile))
    return tape.derive(np.log(sd * in_sds), (z, unit * np.exp(0.5 * (in_sds**2 - quantile**2)) / (2 * in_sds)))


def log_root_inverse_gamma(tape: Tape, *, start: float, unit: float) -> Node:
    """The logarithm of an SD whose square is InvGamma(1, 1), as `log(start) + unit * z`."""
    z = tape.take(1)
    log_sd = tape.derive(np.log(start) + unit * z.value, (z, unit))
    precision = np.exp(-2 * log_sd.value)
    tape.add(-2 * log_sd.value - precision, (log_sd, 2 * precision - 2))
    return log_sd


def correlation(tape: Tape, *, unit: float) -> Node:
    """A correlation with the LKJ(2) prior, whose density is proportional to 1 - r^2."""
    z = tape.take(1)
    value = np.tanh(unit * z.value)
    tape.add(2 * np.log1p(-(value**2)), (z, -4 * unit * value))
    return tape.derive(value, (z, unit * (1 - value**2)))
