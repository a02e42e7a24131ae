"""The covariance of the estimates, from the observed information of the marginal likelihood."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from mixdiag.irt.classes import AsClasses
from mixdiag.irt.estimation.free_parameters import STEEPEST, Parameters
from mixdiag.irt.estimation.marginal import equivalent_students
from mixdiag.irt.parameters import SLOPE, Curves
from mixdiag.latent.checks.fitted import Block
from mixdiag.latent.checks.gradients import ItemGradients
from mixdiag.latent.checks.information import gradient_sums
from mixdiag.numerics.inverse import ScaledSpectrum
from mixdiag.stats.survey import SurveyDesign

_NUDGE = 1e-5
_NO_SPREAD = 0.01  # a standard deviation of ability, in logits


def parameter_covariance(model: AsClasses, *, sandwich: bool) -> np.ndarray:
    """Of the numbered item parameters, then the ability's values. It is NaN where the data do not determine them.

    `model` is on the reported scale, so its equal slopes are no parameter.
    """
    parameters = model.parameters
    abilities = model.abilities
    values = model.values
    nodes = model.nodes
    if parameters.equal_slopes and not sandwich:
        examples, kinds = equivalent_students(model.scores, abilities.rows)
        abilities = replace(abilities, rows=abilities.rows[examples])
        model = replace(
            model,
            abilities=abilities,
            scores=model.scores[examples],
            weights=np.bincount(kinds).astype(float),
            survey=SurveyDesign(len(examples)),
        )
    fit = model.fit()
    of_items = ItemGradients(fit)
    mean, sd = abilities.pooled(values)
    # Longer tests have narrower posteriors, over which the gradients are nearly linear.
    degree = int(np.clip(2 + 90 * len(fit.scores) / np.count_nonzero(fit.scores >= 0), 3, 16))

    def gradients(block: Block, weighting: np.ndarray) -> np.ndarray:
        of_values = abilities.gradients(values, nodes, abilities.rows[block.rows], weighting)
        return np.hstack([of_items.by_entry(block.scores, weighting), of_values])

    def sums(block: Block) -> tuple[np.ndarray, ...]:
        sizes = block.posterior * block.weights[:, None]
        projections = (gradients(block, weighting) for weighting in _polynomials(block, (nodes - mean) / sd, degree))
        complete = abilities.derivatives(values, nodes, sizes, abilities.rows[block.rows])[1]
        return block.chosen.T @ sizes, complete, np.asarray(sum(each.T @ each for each in projections))

    def to_parameters(by_entry: np.ndarray) -> np.ndarray:
        for _ in range(2):
            by_entry = np.hstack([of_items.to_parameters(by_entry[:, : -len(values)]), by_entry[:, -len(values) :]]).T
        return by_entry

    counts, of_population, missing = fit.total(sums)
    complete = block_diag(_complete_information(model.curves, parameters, counts, nodes), of_population)
    information = to_parameters(complete - missing)

    held = np.zeros(len(information), bool)
    held[parameters.numbers[parameters.free[:, SLOPE] & (np.abs(model.curves.slopes) >= STEEPEST), SLOPE]] = True
    holds_sd = not parameters.equal_slopes or not _NO_SPREAD < sd < STEEPEST
    of_values = abilities.free_directions(values, holds_sd=holds_sd)
    directions = block_diag(np.eye(parameters.count)[:, ~held[: parameters.count]], of_values)
    spectrum = ScaledSpectrum(directions.T @ information @ directions, accuracy=1e-7)  # it rests on finite differences
    if spectrum.rank < directions.shape[1]:
        return np.full(information.shape, np.nan)
    covariance = directions @ spectrum.inverse() @ directions.T
    if sandwich:
        meat = gradient_sums(fit, lambda block: gradients(block, block.posterior)).variance
        covariance = covariance @ to_parameters(meat) @ covariance
    covariance[held] = covariance[:, held] = np.nan
    return covariance


def _polynomials(block: Block, nodes: np.ndarray, degree: int) -> Iterator[np.ndarray]:
    """The first polynomials that are orthonormal under each student's posterior, times it and the root of the weight.

    A gradient is smooth in ability, so its posterior covariance (Louis's missing information) is the sum of its squared
    projections on a few of them. That costs `degree` products, not one per node.
    """
    posterior = block.posterior
    roots = np.sqrt(block.weights)[:, None]
    previous = np.zeros_like(posterior)
    polynomial = np.ones_like(posterior)
    norm = np.zeros((len(posterior), 1))
    for _ in range(degree):
        centre = ((posterior * polynomial**2) @ nodes)[:, None]
        previous, polynomial = polynomial, (nodes - centre) * polynomial - norm * previous
        norm = np.sqrt(np.vecdot(posterior, polynomial**2))[:, None]
        polynomial /= np.where(norm > 1e-6, norm, np.inf)
        yield posterior * polynomial * roots


def _complete_information(curves: Curves, parameters: Parameters, counts: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The information if abilities were known, with that of the priors: (entries, entries), a block for each item."""
    padded = np.zeros((*curves.in_range.shape, len(nodes)))
    padded[curves.in_range] = counts

    def gradient(nudge: np.ndarray) -> np.ndarray:
        at = Curves(curves.values + nudge * parameters.free, curves.top).at(nodes)
        return np.einsum("jphq,jhq->jp", at.parameter_gradient(), padded)

    units = np.eye(curves.values.shape[1])
    blocks = np.stack([(gradient(-_NUDGE * unit) - gradient(_NUDGE * unit)) / (2 * _NUDGE) for unit in units], axis=1)
    blocks += units * parameters.prior[1][:, None]
    item, column = np.nonzero(parameters.free)
    return np.where(item[:, None] == item, blocks[item[:, None], column[:, None], column], 0.0)
