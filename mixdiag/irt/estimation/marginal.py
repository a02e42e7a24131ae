"""Marginal maximum likelihood by EM. Quadrature nodes are the latent classes, and each score is a chain of steps."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mixdiag.irt.distribution import NARROWEST, AbilityModel
from mixdiag.irt.estimation.free_parameters import FLAT, STEEPEST, Parameters
from mixdiag.irt.parameters import INTERCEPTS, SLOPE, Curves, CurveValues, nodes_for
from mixdiag.latent.checks.forms import distinct_forms
from mixdiag.latent.likelihood import SAME_MAXIMUM, ResponsePatterns, expected_counts, row_blocks
from mixdiag.latent.steps import Steps
from mixdiag.numerics.acceleration import accelerate
from mixdiag.numerics.quadrature import normal_grid

_MOST_GRIDS = 8
_HALVINGS = 6
_EXTRA_STARTS = 4


def score_totals(scores: np.ndarray, weights: np.ndarray, n_scores: int) -> np.ndarray:
    """The weight of the students with each score on each item: (items, scores)."""
    return np.stack([np.einsum("i,ij->j", weights, scores == score) for score in range(n_scores)], axis=1)


def equivalent_students(scores: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """With equal slopes, only the items given, the total score and the student's row of `rows` bear on ability.

    Returns one student of each such kind, and each student's kind.
    """
    totals = np.maximum(scores, 0).sum(axis=1, dtype=int)
    keys = distinct_forms(scores)[1] * (totals.max() + 1) + totals
    if rows is not None:
        keys = keys * (int(rows.max()) + 1) + rows
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The responses, reduced to what the model's likelihood depends on."""

    parameters: Parameters
    abilities: AbilityModel
    patterns: ResponsePatterns
    totals: np.ndarray  # (items, scores)
    uncounted: np.ndarray  # (items, scores): the students' totals less those of the patterns that stand for them
    longest_form: int

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray, parameters: Parameters, abilities: AbilityModel) -> "Evidence":
        totals = score_totals(scores, weights, parameters.possible.shape[1])
        uncounted = np.zeros_like(totals)
        rows = abilities.rows if len(abilities.shares) > 1 else None
        if parameters.equal_slopes:
            examples, kinds = equivalent_students(scores, rows)
            scores = scores[examples]
            weights = np.bincount(kinds, weights)
            rows = None if rows is None else rows[examples]
            uncounted = totals - score_totals(scores, weights, totals.shape[1])
        items, below = np.nonzero(np.arange(totals.shape[1]) < parameters.top[:, None])
        steps = Steps(items, below + 1, np.zeros_like(parameters.top), parameters.top).expand(scores)
        patterns = ResponsePatterns.from_steps(np.ascontiguousarray(steps), weights=weights, groups=rows)
        return cls(parameters, abilities, patterns, totals, uncounted, int((scores >= 0).sum(axis=1).max()))

    def expect(self, at: CurveValues, node_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The E-step: counts (items, scores, nodes), the nodes' sizes (like their weights), the log-likelihood."""
        at_least = np.cumsum(at.probabilities[:, ::-1], axis=1)[:, ::-1]
        is_step = at.curves.in_range[:, 1:]
        success = at_least[:, 1:][is_step] / np.maximum(at_least[:, :-1][is_step], 1e-300)
        expected = expected_counts(self.patterns, success, node_weights)
        counts = np.zeros_like(at_least)
        counts[:, :-1][is_step] = expected.failures
        counts[np.arange(len(counts)), at.curves.top] = expected.successes[np.cumsum(at.curves.top) - 1]
        return counts, expected.classes, expected.log_likelihood + float(np.sum(self.uncounted * at.curves.intercepts))


@dataclass(frozen=True, eq=False)
class Estimate:
    curves: Curves  # for the reported ability
    values: np.ndarray  # of the `AbilityModel`
    log_likelihood: float
    objective: float  # with the priors
    n_parameters: int
    n_nodes: int
    iterations: int
    converged: bool


def fit_marginal(evidence: Evidence, start: Curves, *, tolerance: float, max_iterations: int) -> list[Estimate]:
    """Estimate the items and the distribution of ability. Returns the estimate from each start, the best first."""
    standard = evidence.abilities.values_for(0.0, 1.0)
    climb_from = partial(climb, evidence, values=standard, tolerance=tolerance, max_iterations=max_iterations)
    found = [climb_from(start)]
    # Many flat items are the sign of a test that measures several things, any of which "ability" may settle on.
    is_open = not evidence.parameters.equal_slopes and evidence.parameters.held is None
    if is_open and np.mean(found[0].curves.slopes < FLAT) > 0.1:
        for slopes in _principal_slopes(evidence):
            values = start.values.copy()
            values[:, SLOPE] = np.maximum(slopes, FLAT)
            found.append(climb_from(Curves(values, start.top)))
    # With guessing, a scale that runs backwards is no mirror image and may fit better, but it is not an ability.
    found = [estimate for estimate in found if estimate.curves.slopes.sum() > 0] or found
    highest = max(estimate.objective for estimate in found)
    return sorted(found, key=lambda estimate: estimate.objective < highest - SAME_MAXIMUM)


def _principal_slopes(evidence: Evidence) -> np.ndarray:
    """Slopes in proportion to each of the first principal components of the scores: (starts, items)."""
    patterns = evidence.patterns
    top = evidence.parameters.top
    first_steps = np.cumsum(top) - top
    means = evidence.totals @ np.arange(evidence.totals.shape[1]) / evidence.totals.sum(axis=1)
    products = np.zeros((len(top), len(top)))
    for rows in row_blocks(len(patterns.steps), patterns.steps.shape[1]):
        scores = np.add.reduceat(patterns.steps[rows] == 1, first_steps, axis=1, dtype=float)
        centred = (scores - means) * (patterns.steps[rows][:, first_steps] >= 0) * np.sqrt(patterns.weights[rows, None])
        products += centred.T @ centred
    scale = np.diag(products) ** -0.5
    components = np.linalg.eigh(products * np.outer(scale, scale))[1].T[::-1][:_EXTRA_STARTS]
    return (
        2 * components * np.sign((components**3).sum(axis=1, keepdims=True)) / np.abs(components).max(axis=1)[:, None]
    )


def climb(
    evidence: Evidence, curves: Curves, values: np.ndarray, *, tolerance: float = 1e-6, max_iterations: int = 2_000
) -> Estimate:
    """The maximum that EM reaches from `curves` and the ability's `values`; the nodes are refined until they suit it.

    Unless items are fixed, EM works on the scale on which the reference has mean 0 and standard deviation 1.
    """
    parameters = evidence.parameters
    abilities = evidence.abilities
    if abilities.reference is not None:
        curves, values = _standardized(abilities, curves, values)
    nodes = np.zeros(0)
    iterations = 0
    for _ in range(_MOST_GRIDS):
        needed = nodes_for(curves, *abilities.moments(values), evidence.longest_form)
        if len(nodes) and _covers(nodes, needed):
            break
        nodes = needed
        if abilities.is_standard:
            update = partial(_em_step, evidence, curves, *normal_grid(len(nodes)))
            start = curves.values[parameters.free]
        else:
            update = partial(_em_step_with_population, evidence, curves, nodes)
            start = np.append(curves.values[parameters.free], values)
        found = accelerate(update, start, tolerance=tolerance, max_iterations=max_iterations)
        iterations += found.iterations
        if abilities.is_standard:
            curves = _with(curves, parameters, found.parameters)
        else:
            curves, values = _unpacked(evidence, curves, found.parameters)
    log_likelihood = found.objective - _log_prior(curves, parameters)
    n_parameters = parameters.count + abilities.n_values - 2 * (abilities.reference is not None)
    if abilities.reference is not None:
        curves, values = _reported(evidence, curves, values)
    return Estimate(
        curves, values, log_likelihood, found.objective, n_parameters, len(nodes), iterations, found.converged
    )


def _covers(nodes: np.ndarray, needed: np.ndarray) -> bool:
    margin = (needed[-1] - needed[0]) / 24
    is_fine = nodes[1] - nodes[0] <= 1.01 * (needed[1] - needed[0])
    return bool(is_fine and nodes[0] <= needed[0] + margin and nodes[-1] >= needed[-1] - margin)


def _standardized(abilities: AbilityModel, curves: Curves, values: np.ndarray) -> tuple[Curves, np.ndarray]:
    mean, sd = abilities.pooled(values, abilities.reference)
    return curves.rescaled(mean, sd), abilities.rescaled(values, mean, sd)


def _reported(evidence: Evidence, curves: Curves, values: np.ndarray) -> tuple[Curves, np.ndarray]:
    """On the scale that is reported: it runs forwards, and equal slopes are 1."""
    means, sds = evidence.abilities.moments(values)
    if curves.slopes.sum() < 0 and not curves.guessing.any():
        curves, means = curves.rescaled(0.0, -1.0), -means  # the mirror image fits equally well
    unit = 1.0
    if evidence.parameters.equal_slopes:
        unit = max(float(curves.slopes[0]), 1e-6)
        curves.values[:, SLOPE] = 1.0
    return curves, evidence.abilities.values_for(unit * means, unit * sds)


def _with(curves: Curves, parameters: Parameters, free_values: np.ndarray) -> Curves:
    values = curves.values.copy()
    values[parameters.free] = np.clip(free_values, -400.0, 400.0)
    values[:, SLOPE] = np.clip(values[:, SLOPE], -STEEPEST, STEEPEST)
    return Curves(values, curves.top)


def _unpacked(evidence: Evidence, template: Curves, point: np.ndarray) -> tuple[Curves, np.ndarray]:
    """The curves and the ability's values in `point`, brought within bounds."""
    abilities = evidence.abilities
    values = point[-evidence.abilities.n_values :]
    log_sds = abilities.for_sds @ abilities.split(values)[1]
    if np.abs(log_sds).max() > -np.log(NARROWEST):
        bounded = np.exp(log_sds.clip(np.log(NARROWEST), -np.log(NARROWEST)))
        values = abilities.values_for(abilities.for_means @ abilities.split(values)[0], bounded)
    if abilities.reference is not None:
        values = abilities.rescaled(values, *abilities.pooled(values, abilities.reference))
    return _with(template, evidence.parameters, point[: -abilities.n_values]), values


def _log_prior(curves: Curves, parameters: Parameters) -> float:
    means, precisions = parameters.prior
    return -float(np.sum(precisions * (curves.values - means) ** 2)) / 2


def _em_step(
    evidence: Evidence, template: Curves, nodes: np.ndarray, node_weights: np.ndarray, free_values: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the next free values, and the log-posterior of the present ones, for a standard normal ability."""
    parameters = evidence.parameters
    curves = _with(template, parameters, free_values)
    at = curves.at(nodes)
    counts, node_sizes, log_likelihood = evidence.expect(at, node_weights)
    following = Curves(curves.values + _scoring_step(evidence, at, counts), curves.top)
    if _can_expand(parameters, following):
        following = following.rescaled(*_moments(nodes, node_sizes))
    following = _with(template, parameters, following.values[parameters.free])
    return following.values[parameters.free], log_likelihood + _log_prior(curves, parameters)


def _em_step_with_population(
    evidence: Evidence, template: Curves, nodes: np.ndarray, point: np.ndarray
) -> tuple[np.ndarray, float]:
    """`_em_step` where the distribution of ability is estimated too. Its values follow the items' in `point`."""
    parameters = evidence.parameters
    abilities = evidence.abilities
    curves, values = _unpacked(evidence, template, point)
    at = curves.at(nodes)
    counts, sizes, log_likelihood = evidence.expect(at, abilities.node_weights(values, nodes))
    following = Curves(curves.values + _scoring_step(evidence, at, counts), curves.top)
    expands = abilities.reference is not None and _can_expand(parameters, following)
    directions = np.eye(len(values)) if expands else abilities.free_directions(values, holds_mean=False)
    gradient, information = abilities.derivatives(values, nodes, sizes, expected=True)
    step = directions @ np.linalg.solve(directions.T @ information @ directions, gradient @ directions)
    values = values + step / max(np.abs(abilities.for_sds @ abilities.split(step)[1]).max() / 0.5, 1.0)
    if abilities.reference is not None:
        mean, sd = abilities.pooled(values, abilities.reference)
        following = following.rescaled(mean, sd if expands else 1.0)  # no prior or bound depends on the origin
    following, values = _unpacked(evidence, template, np.append(following.values[parameters.free], values))
    return np.append(following.values[parameters.free], values), log_likelihood + _log_prior(curves, parameters)


def _can_expand(parameters: Parameters, curves: Curves) -> bool:
    """Parameter expansion: plain EM is slowest in the mean and spread of ability, which rescaling moves at once.

    That changes the likelihood of no student, unless slopes have a prior or are at their bound.
    """
    return parameters.model != "3pl" and bool(np.abs(curves.slopes).max() < STEEPEST)


def _moments(nodes: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    mean = float(sizes @ nodes / sizes.sum())
    return mean, float(np.sqrt(sizes @ (nodes - mean) ** 2 / sizes.sum()))


def _scoring_step(evidence: Evidence, at: CurveValues, counts: np.ndarray) -> np.ndarray:
    """The M-step: one step of Fisher scoring for all items at once, shaped like `Curves.values`."""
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
    pushed_out = (np.abs(curves.slopes) >= STEEPEST) & (gradient[:, SLOPE] * curves.slopes > 0)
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
        return step
    step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1.0)
    return _shortened(step, parameters, at, counts) if parameters.model == "3pl" else step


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
