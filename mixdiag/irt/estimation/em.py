"""One step of EM, for the items and for the distribution of ability."""

from typing import NamedTuple

import numpy as np

from mixdiag.irt.distribution import NARROWEST, AbilityModel
from mixdiag.irt.estimation.evidence import Evidence
from mixdiag.irt.estimation.free_parameters import STEEPEST, Parameters
from mixdiag.irt.parameters import INTERCEPTS, SLOPE, Curves, CurveValues

_HALVINGS = 6
_LARGEST = 400.0  # size of an intercept
_LONGEST_MOVE = 2.0  # of any parameter, in one accelerated step


class Iterate(NamedTuple):
    """A point of the search, with its E-step and M-step."""

    at: CurveValues  # the curves, at the nodes
    values: np.ndarray  # of the `AbilityModel`
    log_likelihood: float
    objective: float  # with the priors
    position: np.ndarray  # the curves' free values, then `values`
    step: np.ndarray  # where EM would go, less `position`
    gradient: np.ndarray  # of the objective


def evaluate(evidence: Evidence, nodes: np.ndarray, curves: Curves, values: np.ndarray) -> Iterate:
    """One E-step and M-step."""
    parameters = evidence.parameters
    abilities = evidence.abilities
    at = curves.at(nodes)
    counts, sizes, log_likelihood = evidence.expect(at, abilities.node_weights(values, nodes))
    item_step, item_gradient = _scoring_step(evidence, at, counts)
    following = Curves(curves.values + item_step, curves.top)
    expands = abilities.reference is not None and _can_expand(parameters, following)
    next_values, gradient = _ability_step(abilities, values, nodes, sizes, expands=expands)
    if abilities.reference is not None:
        mean, sd = abilities.pooled(next_values, abilities.reference)
        following = following.rescaled(mean, sd if expands else 1.0)  # no prior or bound depends on the origin
    following, next_values = _bounded(evidence, following, next_values)
    position = np.append(curves.values[parameters.free], values)
    means, precisions = parameters.prior
    return Iterate(
        at,
        values,
        log_likelihood,
        objective=log_likelihood - float(np.sum(precisions * (curves.values - means) ** 2)) / 2,
        position=position,
        step=np.append(following.values[parameters.free], next_values) - position,
        gradient=np.append(item_gradient[parameters.free], gradient),
    )


def move(evidence: Evidence, point: Iterate, change: np.ndarray | None) -> Iterate:
    """Evaluate a feasible point near `point.position + change`; for None, the one that EM goes to."""
    change = point.step if change is None else change / max(np.abs(change).max() / _LONGEST_MOVE, 1.0)
    of_items, values = np.split(point.position + change, [-len(point.values)])
    curves = Curves(point.at.curves.values.copy(), point.at.curves.top)
    curves.values[evidence.parameters.free] = of_items
    return evaluate(evidence, point.at.abilities, *_bounded(evidence, curves, values))


def _bounded(evidence: Evidence, curves: Curves, values: np.ndarray) -> tuple[Curves, np.ndarray]:
    """The curves and the ability's values within their bounds, and with the reference standardised."""
    abilities = evidence.abilities
    of_items = np.where(evidence.parameters.free, curves.values.clip(-_LARGEST, _LARGEST), curves.values)
    of_items[:, SLOPE] = of_items[:, SLOPE].clip(-STEEPEST, STEEPEST)
    of_means, of_sds = abilities.split(values)
    log_sds = abilities.for_sds @ of_sds
    if np.abs(log_sds).max() > -np.log(NARROWEST):
        sds = np.exp(log_sds.clip(np.log(NARROWEST), -np.log(NARROWEST)))
        values = abilities.values_for(abilities.for_means @ of_means, sds)
    if abilities.reference is not None:
        values = abilities.rescaled(values, *abilities.pooled(values, abilities.reference))
    return Curves(of_items, curves.top), values


def _ability_step(
    abilities: AbilityModel, values: np.ndarray, nodes: np.ndarray, sizes: np.ndarray, *, expands: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The ability's values after one step of Fisher scoring, and the gradient before it."""
    gradient, information = abilities.derivatives(values, nodes, sizes, expected=True)
    directions = np.eye(len(values)) if expands else abilities.free_directions(values, holds_mean=False)
    step = directions @ np.linalg.solve(directions.T @ information @ directions, gradient @ directions)
    return values + step / max(np.abs(abilities.for_sds @ abilities.split(step)[1]).max() / 0.5, 1.0), gradient


def _can_expand(parameters: Parameters, curves: Curves) -> bool:
    """Parameter expansion: plain EM is slowest in the mean and spread of ability, which rescaling moves at once.

    That changes the likelihood of no student, unless slopes have a prior or are at their bound.
    """
    return parameters.model != "3pl" and bool(np.abs(curves.slopes).max() < STEEPEST)


def _scoring_step(evidence: Evidence, at: CurveValues, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One step of Fisher scoring for all items at once, and the gradient. Both are shaped like `Curves.values`."""
    parameters = evidence.parameters
    curves = at.curves
    n_items, width = curves.values.shape
    log_gradient = at.parameter_gradient().reshape(n_items, width, -1)
    expected = (at.probabilities * counts.sum(axis=1, keepdims=True)).reshape(n_items, 1, -1)
    means, precisions = parameters.prior
    gradient = (log_gradient @ counts.reshape(n_items, -1, 1))[:, :, 0] - precisions * (curves.values - means)
    gradient[:, INTERCEPTS] += evidence.uncounted
    information = (log_gradient * expected) @ log_gradient.mT

    own = parameters.free.copy()
    pull = gradient[:, SLOPE].sum() if parameters.shares_slope else gradient[:, SLOPE]
    pushed_out = (np.abs(curves.slopes) >= STEEPEST) & (pull * curves.slopes > 0)
    gradient[pushed_out, SLOPE] = 0
    own[:, SLOPE] &= ~pushed_out & (not parameters.equal_slopes)
    system = information * (own[:, :, None] & own[:, None]) + np.eye(width) * (precisions + ~own + 1e-9)[:, None]
    solved = np.linalg.solve(system, np.stack([gradient, information[:, SLOPE]], axis=2) * own[:, :, None])
    step = solved[:, :, 0]
    if parameters.shares_slope:
        # The common slope couples the items; it is solved first, from the Schur complement.
        left = np.sum(gradient[:, SLOPE]) - np.sum(information[:, SLOPE] * step)
        curvature = np.sum(information[:, SLOPE, SLOPE]) - np.sum(information[:, SLOPE] * solved[:, :, 1])
        change = 0.0 if pushed_out.all() else np.clip(left / curvature, -1, 1)
        step = np.clip(step - change * solved[:, :, 1], -2, 2)
        step[:, SLOPE] = change
        return step, gradient
    step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1.0)
    return _shortened(step, parameters, at, counts) if parameters.model == "3pl" else step, gradient


def _shortened(step: np.ndarray, parameters: Parameters, at: CurveValues, counts: np.ndarray) -> np.ndarray:
    """`step`, halved for the items on which it would lose: with guessing, scoring can overshoot back and forth."""
    means, precisions = parameters.prior

    def expected(at: CurveValues) -> np.ndarray:
        prior = np.sum(precisions * (at.curves.values - means) ** 2, axis=1) / 2
        return np.sum(counts * at.log_probabilities, axis=(1, 2)) - prior

    before = expected(at)
    for _ in range(_HALVINGS):
        loses = expected(Curves(at.curves.values + step, at.curves.top).at(at.abilities)) < before - 1e-9
        if not loses.any():
            break
        step[loses] /= 2
    return step
