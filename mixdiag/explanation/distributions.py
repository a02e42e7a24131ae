"""Random variables built from unconstrained coordinates. Each adds its prior and its Jacobian to the tape.

The coordinates are chosen so that the posterior is close to a standard normal. That choice affects speed alone.
"""

import numpy as np
from scipy.special import expit, log_expit

from mixdiag.explanation.tape import Node, Tape

ZERO = Node(0.0)


def placed(tape: Tape, z: Node, centre: Node, log_scale: Node, upper: Node | None = None) -> Node:
    """`centre + scale * z`, bent smoothly so that it stays below `upper`; with a flat prior."""
    scale = np.exp(log_scale.value)
    ones = np.ones(z.value.shape)
    if upper is None:
        offset = scale * z.value
        tape.add(log_scale.value * ones, (log_scale, ones))
        return tape.derive(centre.value + offset, (z, scale), (centre, 1.0), (log_scale, offset))
    room = (upper.value - centre.value) / scale
    log_slope = log_expit(room - z.value)
    slope = np.exp(log_slope)
    bent = 1 - slope
    offset = scale * (z.value + log_slope)
    push = bent / scale
    tape.add(log_scale.value + log_slope, (z, -bent), (upper, push), (centre, -push), (log_scale, 1 - bent * room))
    partials = (z, scale * slope), (upper, bent), (centre, slope), (log_scale, offset - bent * room * scale)
    return tape.derive(centre.value + offset, *partials)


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


def uniform_logit(tape: Tape, anchor: np.ndarray, log_precision: np.ndarray, upper: Node | None = None) -> Node:
    """The logit of a probability that is uniform from 0 to 1, or to the probability whose logit is `upper`."""
    logit = placed(tape, tape.take(len(anchor)), Node(anchor), Node(-0.5 * log_precision), upper)
    log_probability = log_expit(logit.value)
    tape.add(2 * log_probability - logit.value, (logit, 1 - 2 * np.exp(log_probability)))
    if upper is not None:
        tape.add(-log_expit(upper.value), (upper, -expit(-upper.value)))
    return logit


def log_half_normal(tape: Tape, sd: float, *, width: int = 1, start: float, unit: float) -> Node:
    """The logarithm of a half-normal variable, as `log(start) + unit * z`."""
    z = tape.take(width)
    log_value = tape.derive(np.log(start) + unit * z.value, (z, unit))
    square = np.exp(2 * log_value.value) / sd**2
    tape.add(log_value.value - 0.5 * square, (log_value, 1 - square))
    return log_value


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
