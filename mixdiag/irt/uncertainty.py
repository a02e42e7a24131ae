"""The covariance of the item parameters, from the observed information of the marginal likelihood."""

import numpy as np

from mixdiag.irt.estimation.free_parameters import STEEPEST, Parameters
from mixdiag.irt.parameters import SLOPE, Curves
from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.latent.checks.gradients import ItemGradients
from mixdiag.latent.checks.information import gradient_sums
from mixdiag.numerics.inverse import ScaledSpectrum
from mixdiag.numerics.quadrature import normal_grid

_NUDGE = 1e-5


def as_classes(
    standardized: Curves,
    parameters: Parameters,
    n_nodes: int,
    items: tuple[str, ...],
    scores: np.ndarray,
    weights: np.ndarray,
    clusters: np.ndarray | None,
) -> ClassFit:
    """The model as the checks see it, with quadrature nodes as classes."""
    nodes, node_weights = normal_grid(n_nodes)
    at = standardized.at(nodes)
    gradients, sizes = at.parameter_gradient() * at.probabilities[:, None], standardized.top + 1

    def gradient(item: int) -> tuple[np.ndarray, np.ndarray]:
        free = parameters.free[item]
        return parameters.numbers[item, free], gradients[item, free, : sizes[item]]

    return ClassFit(
        items=items,
        probabilities=tuple(item[:size] for item, size in zip(at.probabilities, sizes, strict=True)),
        gradient=gradient,
        proportions=node_weights,
        proportion_gradient=np.zeros((0, n_nodes)),
        traits=np.column_stack([nodes, nodes**2 / 2]),
        scores=scores,
        weights=weights,
        clusters=clusters,
    )


def parameter_covariance(standardized: Curves, parameters: Parameters, fit: ClassFit, *, sandwich: bool) -> np.ndarray:
    """(parameters, parameters), with NaN where the data do not determine them."""
    gradients = ItemGradients(fit)
    nodes = normal_grid(len(fit.proportions))[0]
    # Longer tests have narrower posteriors, over which the gradients are nearly linear.
    degree = int(np.clip(2 + 90 * len(fit.scores) / np.count_nonzero(fit.scores >= 0), 3, 16))

    def sums(block: Block) -> tuple[np.ndarray, np.ndarray]:
        counts = block.chosen.T @ (block.posterior * block.weights[:, None])
        return counts, _missing_information(block, gradients, nodes, degree)

    counts, missing = fit.total(sums)
    by_entry = _complete_information(standardized, parameters, counts, nodes) - missing
    information = gradients.to_parameters(gradients.to_parameters(by_entry).T)

    held = np.zeros(parameters.count, bool)
    held[parameters.numbers[np.abs(standardized.slopes) >= STEEPEST, SLOPE]] = True
    kept = np.ix_(~held, ~held)
    covariance = np.full(information.shape, np.nan)
    spectrum = ScaledSpectrum(information[kept], accuracy=1e-7)  # it rests on finite differences
    if spectrum.rank < np.count_nonzero(~held):
        return covariance
    covariance[kept] = spectrum.inverse()
    if sandwich:
        spread = gradient_sums(fit, lambda block: gradients.by_entry(block.scores, block.posterior))
        meat = gradients.to_parameters(gradients.to_parameters(spread.variance).T)[kept]
        covariance[kept] = covariance[kept] @ meat @ covariance[kept]
    return covariance


def _missing_information(block: Block, gradients: ItemGradients, nodes: np.ndarray, degree: int) -> np.ndarray:
    """The summed posterior covariance of the gradients (Louis): (entries, entries).

    A gradient is smooth in ability, so its covariance is the sum of its squared projections on the first few
    polynomials that are orthonormal under the student's posterior. That costs `degree` products, not one per node.
    """
    posterior, roots = block.posterior, np.sqrt(block.weights)[:, None]
    previous, polynomial, norm = np.zeros_like(posterior), np.ones_like(posterior), np.zeros((len(posterior), 1))
    missing = np.zeros((len(gradients.entry_item),) * 2)
    for _ in range(degree):
        centre = ((posterior * polynomial**2) @ nodes)[:, None]
        previous, polynomial = polynomial, (nodes - centre) * polynomial - norm * previous
        norm = np.sqrt(np.vecdot(posterior, polynomial**2))[:, None]
        polynomial /= np.where(norm > 1e-6, norm, np.inf)
        projections = gradients.by_entry(block.scores, posterior * polynomial * roots)
        missing += projections.T @ projections
    return missing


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
