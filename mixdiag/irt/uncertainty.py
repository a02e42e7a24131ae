"""The covariance of the estimates, from the observed information of the marginal likelihood."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from mixdiag.irt.classes import AsClasses
from mixdiag.irt.estimation.evidence import equivalent_students
from mixdiag.irt.estimation.free_parameters import STEEPEST, Parameters
from mixdiag.irt.parameters import SLOPE, Curves
from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.latent.checks.forms import distinct_forms
from mixdiag.latent.checks.gradients import ItemGradients
from mixdiag.latent.checks.information import gradient_sums
from mixdiag.numerics.inverse import ScaledSpectrum
from mixdiag.stats.survey import SurveyDesign

_FEWEST_IN_SET = 256  # students
_MOST_SETS = 64
_NUDGE = 1e-5
_NO_SPREAD = 0.01  # a standard deviation of ability, in logits


def parameter_covariance(model: AsClasses, *, sandwich: bool) -> np.ndarray:
    """Of the numbered item parameters, then the ability's values. It is NaN where the data do not determine them.

    `model` is on the reported scale, so its equal slopes are no parameter.
    """
    parameters = model.parameters
    abilities = model.abilities
    values = model.values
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
    sd = abilities.pooled(values)[1]

    def to_parameters(by_entry: np.ndarray) -> np.ndarray:
        for _ in range(2):  # the columns, and then the rows
            by_entry = np.hstack([of_items.to_parameters(by_entry[:, : -len(values)]), by_entry[:, -len(values) :]]).T
        return by_entry

    information = to_parameters(_observed_information(model, fit, of_items.entry_item))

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
        sums = gradient_sums(fit, lambda block: _gradients(model, of_items, abilities.rows, block, block.posterior))
        covariance = covariance @ to_parameters(sums.variance) @ covariance
    covariance[held] = covariance[:, held] = np.nan
    return covariance


def _gradients(
    model: AsClasses, of_items: ItemGradients, rows: np.ndarray, block: Block, weighting: np.ndarray
) -> np.ndarray:
    """Students' gradients at each node, summed with `weighting`: in the items' entries, then the ability's values."""
    of_values = model.abilities.gradients(model.values, model.nodes, rows[block.rows], weighting)
    return np.hstack([of_items.by_entry(block.scores, weighting), of_values])


def _observed_information(model: AsClasses, fit: ClassFit, entry_item: np.ndarray) -> np.ndarray:
    """By Louis (1982): the information if abilities were known, less the posterior covariance of the gradients."""
    abilities = model.abilities
    nodes = model.nodes
    mean, sd = abilities.pooled(model.values)
    # Longer tests have narrower posteriors, over which the gradients are nearly linear.
    degree = int(np.clip(2 + 90 * len(fit.scores) / np.count_nonzero(fit.scores >= 0), 3, 16))

    def sums(of_items: ItemGradients, rows: np.ndarray, block: Block) -> tuple[np.ndarray, ...]:
        sizes = block.posterior * block.weights[:, None]
        weightings = _polynomials(block, (nodes - mean) / sd, degree)
        projections = (_gradients(model, of_items, rows, block, weighting) for weighting in weightings)
        complete = abilities.derivatives(model.values, nodes, sizes, rows[block.rows])[1]
        return block.chosen.T @ sizes, complete, np.asarray(sum(each.T @ each for each in projections))

    n_entries = len(entry_item)
    counts = np.zeros_like(fit.table)
    information = np.zeros((n_entries + abilities.n_values, n_entries + abilities.n_values))
    for students, items in _by_booklet(fit.scores):
        part = _restricted(fit, students, items)
        own_counts, complete, missing = part.total(partial(sums, ItemGradients(part), abilities.rows[students]))
        counts[np.isin(fit.category_item, items)] += own_counts
        is_own = np.append(np.isin(entry_item, items), np.ones(abilities.n_values, bool))
        information[np.ix_(is_own, is_own)] -= missing
        information[n_entries:, n_entries:] += complete
    information[:n_entries, :n_entries] += _complete_information(model.curves, model.parameters, counts, nodes)
    return information


def _by_booklet(scores: np.ndarray) -> list[tuple[np.ndarray | slice, np.ndarray]]:
    """Sets of students, each with the positions of the items that any of them was given.

    Where each student has few of the items, work on these sets passes over most of the blanks. Otherwise there is one.
    """
    n_sets = min(len(scores) // _FEWEST_IN_SET, _MOST_SETS)
    if n_sets < 2 or 2 * np.count_nonzero(scores >= 0) > scores.size:
        return [(slice(None), np.arange(scores.shape[1]))]
    sets = np.array_split(np.argsort(distinct_forms(scores)[1], kind="stable"), n_sets)
    return [(rows, np.flatnonzero(scores[rows].max(axis=0) >= 0)) for rows in sets]


def _restricted(fit: ClassFit, students: np.ndarray | slice, items: np.ndarray) -> ClassFit:
    """The same model for some of the students and items."""
    if isinstance(students, slice):
        return fit
    part = fit.take(students)
    return replace(
        part,
        items=tuple(fit.items[item] for item in items),
        probabilities=tuple(fit.probabilities[item] for item in items),
        gradient=lambda position: fit.gradient(items[position]),
        scores=part.scores[:, items],
    )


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
