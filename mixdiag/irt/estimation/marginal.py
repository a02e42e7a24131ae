"""Marginal maximum likelihood by EM. Quadrature nodes are the latent classes, and each score is a chain of steps."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mixdiag.irt.estimation.free_parameters import FLAT, STEEPEST, Parameters
from mixdiag.irt.parameters import INTERCEPTS, SLOPE, Curves, CurveValues, nodes_needed
from mixdiag.latent.checks.forms import distinct_forms
from mixdiag.latent.likelihood import SAME_MAXIMUM, ResponsePatterns, expected_counts, row_blocks
from mixdiag.latent.steps import Steps
from mixdiag.numerics.acceleration import accelerate
from mixdiag.numerics.quadrature import normal_grid

_EXTRA_STARTS = 4


def score_totals(scores: np.ndarray, weights: np.ndarray, n_scores: int) -> np.ndarray:
    """The weight of the students with each score on each item: (items, scores)."""
    return np.stack([np.einsum("i,ij->j", weights, scores == score) for score in range(n_scores)], axis=1)


def equivalent_students(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With equal slopes, only the items given and the total score bear on ability.

    Returns one student of each such kind, and each student's kind.
    """
    totals = np.maximum(scores, 0).sum(axis=1, dtype=int)
    return np.unique(distinct_forms(scores)[1] * (totals.max() + 1) + totals, True, True)[1:]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The responses, reduced to what the model's likelihood depends on."""

    parameters: Parameters
    patterns: ResponsePatterns
    totals: np.ndarray  # (items, scores)
    uncounted: np.ndarray  # (items, scores): the students' totals less those of the patterns that stand for them
    longest_form: int

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray, model: str) -> "Evidence":
        totals = score_totals(scores, weights, int(scores.max()) + 1)
        parameters, uncounted = Parameters(model, totals > 0), np.zeros_like(totals)
        if parameters.equal_slopes:
            examples, kinds = equivalent_students(scores)
            scores, weights = scores[examples], np.bincount(kinds, weights)
            uncounted = totals - score_totals(scores, weights, totals.shape[1])
        items, below = np.nonzero(np.arange(totals.shape[1]) < parameters.top[:, None])
        steps = Steps(items, below + 1, np.zeros_like(parameters.top), parameters.top).expand(scores)
        patterns = ResponsePatterns.from_steps(np.ascontiguousarray(steps), weights=weights)
        return cls(parameters, patterns, totals, uncounted, int((scores >= 0).sum(axis=1).max()))

    def expect(self, at: CurveValues, node_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The E-step: counts as (items, scores, nodes), the nodes' sizes, and the log-likelihood."""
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
    curves: Curves  # for the reported ability, which has this mean and standard deviation
    mean: float
    sd: float
    log_likelihood: float
    n_parameters: int
    n_nodes: int
    iterations: int
    converged: bool


def fit_marginal(evidence: Evidence, *, tolerance: float, max_iterations: int) -> list[Estimate]:
    """Estimate the items under a normal ability. Returns the estimate from each start, the best first."""
    climb = partial(_climb, evidence, tolerance=tolerance, max_iterations=max_iterations)
    start = evidence.parameters.start(evidence.totals)
    found = [climb(start)]
    # Many flat items are the sign of a test that measures several things, any of which "ability" may settle on.
    if not evidence.parameters.equal_slopes and np.mean(found[0][1].curves.slopes < FLAT) > 0.1:
        for slopes in _principal_slopes(evidence):
            values = start.values.copy()
            values[:, SLOPE] = np.maximum(slopes, FLAT)
            found.append(climb(Curves(values, start.top)))
    # With guessing, a scale that runs backwards is no mirror image and may fit better, but it is not an ability.
    found = [pair for pair in found if pair[1].curves.slopes.sum() > 0] or found
    highest = max(objective for objective, _ in found)
    return [estimate for _, estimate in sorted(found, key=lambda pair: pair[0] < highest - SAME_MAXIMUM)]


def _principal_slopes(evidence: Evidence) -> np.ndarray:
    """Slopes in proportion to each of the first principal components of the scores: (starts, items)."""
    patterns, top = evidence.patterns, evidence.parameters.top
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


def _climb(evidence: Evidence, curves: Curves, *, tolerance: float, max_iterations: int) -> tuple[float, Estimate]:
    """The log-posterior and the estimate reached from `curves`; the quadrature is refined until it suits them."""
    parameters, n_nodes, iterations = evidence.parameters, 0, 0
    while (needed := nodes_needed(curves, evidence.longest_form)) > n_nodes:
        n_nodes = needed
        update = partial(_em_step, evidence, curves, *normal_grid(n_nodes))
        found = accelerate(update, curves.values[parameters.free], tolerance=tolerance, max_iterations=max_iterations)
        curves, iterations = _with(curves, parameters, found.parameters), iterations + found.iterations
    log_likelihood = found.objective - _log_prior(curves, parameters)
    if curves.slopes.sum() < 0 and not curves.guessing.any():
        curves = curves.rescaled(0.0, -1.0)  # the mirror image fits equally well
    sd = max(float(curves.slopes[0]), 1e-6) if parameters.equal_slopes else 1.0
    if parameters.equal_slopes:
        curves.values[:, SLOPE] = 1.0
    estimate = Estimate(curves, 0.0, sd, log_likelihood, parameters.count, n_nodes, iterations, found.converged)
    return found.objective, estimate


def _with(curves: Curves, parameters: Parameters, free_values: np.ndarray) -> Curves:
    values = curves.values.copy()
    values[parameters.free] = np.clip(free_values, -400.0, 400.0)
    values[:, SLOPE] = np.clip(values[:, SLOPE], -STEEPEST, STEEPEST)
    return Curves(values, curves.top)


def _log_prior(curves: Curves, parameters: Parameters) -> float:
    means, precisions = parameters.prior
    return -float(np.sum(precisions * (curves.values - means) ** 2)) / 2


def _em_step(
    evidence: Evidence, template: Curves, nodes: np.ndarray, node_weights: np.ndarray, free_values: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the next free values, and the log-posterior of the present ones."""
    parameters = evidence.parameters
    curves = _with(template, parameters, free_values)
    at = curves.at(nodes)
    counts, node_sizes, log_likelihood = evidence.expect(at, node_weights)
    following = Curves(curves.values + _scoring_step(evidence, at, counts), curves.top)
    if parameters.model != "3pl" and np.abs(following.slopes).max() < STEEPEST:
        # Parameter expansion: plain EM is slowest in the mean and spread of ability, which this moves at once.
        following = following.rescaled(*_moments(nodes, node_sizes))
    following = _with(template, parameters, following.values[parameters.free])
    return following.values[parameters.free], log_likelihood + _log_prior(curves, parameters)


def _moments(nodes: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    mean = float(sizes @ nodes / sizes.sum())
    return mean, float(np.sqrt(sizes @ (nodes - mean) ** 2 / sizes.sum()))


def _scoring_step(evidence: Evidence, at: CurveValues, counts: np.ndarray) -> np.ndarray:
    """The M-step: one step of Fisher scoring for all items at once, shaped like `Curves.values`."""
    parameters, curves = evidence.parameters, at.curves
    n_items, width = curves.values.shape
    log_gradient = at.parameter_gradient().reshape(n_items, width, -1)
    expected = (at.probabilities * counts.sum(axis=1, keepdims=True)).reshape(n_items, 1, -1)
    means, precisions = parameters.prior
    gradient = (log_gradient @ counts.reshape(n_items, -1, 1))[:, :, 0] - precisions * (curves.values - means)
    gradient[:, INTERCEPTS] += evidence.uncounted
    information = (log_gradient * expected) @ log_gradient.mT

    own = parameters.free.copy()
    pushed_out = (np.abs(curves.slopes) >= STEEPEST) & (gradient[:, SLOPE] * curves.slopes > 0)
    own[:, SLOPE] = ~pushed_out & (not parameters.equal_slopes)
    system = information * (own[:, :, None] & own[:, None]) + np.eye(width) * (precisions + ~own + 1e-9)[:, None]
    solved = np.linalg.solve(system, np.stack([gradient, information[:, SLOPE]], axis=2) * own[:, :, None])
    step = solved[:, :, 0]
    if parameters.equal_slopes:
        # The common slope couples the items; it is solved first, from the Schur complement.
        left = np.sum(gradient[:, SLOPE]) - np.sum(information[:, SLOPE] * step)
        curvature = np.sum(information[:, SLOPE, SLOPE]) - np.sum(information[:, SLOPE] * solved[:, :, 1])
        change = 0.0 if pushed_out.all() else np.clip(left / curvature, -1, 1)
        step = np.clip(step - change * solved[:, :, 1], -2, 2)
        step[:, SLOPE] = change
        return step
    return step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1.0)


def fit_population(evidence: Evidence, curves: Curves, mean: float, sd: float, n_nodes: int) -> tuple[float, float]:
    """The mean and standard deviation of a normal ability, for fixed items; the search starts at `mean` and `sd`."""
    nodes, node_weights = normal_grid(n_nodes)

    def update(point: np.ndarray) -> tuple[np.ndarray, float]:
        abilities = point[0] + point[1] * nodes
        _, sizes, log_likelihood = evidence.expect(curves.at(abilities), node_weights)
        return np.array(_moments(abilities, sizes)), log_likelihood

    found = accelerate(update, np.array([mean, sd])).parameters
    return float(found[0]), max(abs(float(found[1])), 1e-6)
