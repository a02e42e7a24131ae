"""Abilities for given items: the posterior mean (EAP), Warm's weighted likelihood estimate (WLE), and draws."""

import numpy as np
import pandas as pd

from mixdiag.core.parallel import map_blocks
from mixdiag.irt.distribution import normal_weights
from mixdiag.irt.parameters import Curves, CurveValues, nodes_for
from mixdiag.latent.likelihood import posterior, row_blocks

# The WLE is read off a grid that is fine in the middle and reaches far into the tails.
_SPACING = 0.04
_GRID = np.arange(-90, 91) * _SPACING


def _to_ability(position: np.ndarray) -> np.ndarray:
    return 2 * np.sinh(position)


def estimate_abilities(curves: Curves, means: np.ndarray, sds: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """`ability` (EAP), `se`, `wle` and `wle_se` for each row of `scores`.

    The priors are normal, with `means` and `sds` that have one entry for all students, or one for each.
    """
    nodes = nodes_for(curves, means, sds, int((scores >= 0).sum(axis=1).max()))
    item, level = np.nonzero(curves.in_range)
    log_table = curves.at(nodes).log_probabilities[item, level]
    on_grid = curves.at(_to_ability(_GRID))
    gradient = on_grid.ability_gradient()[item, level]
    information = on_grid.information()
    skew = _warm_term(on_grid)

    def estimate(rows: slice) -> np.ndarray:
        chosen = (scores[rows][:, item] == level.astype(scores.dtype)).astype(float)
        given = (scores[rows] >= 0).astype(float)
        given = given[:1] if given.all() else given
        own = rows if len(means) > 1 else slice(None)
        shares = posterior(chosen @ log_table, normal_weights(means[own], sds[own], nodes))[0]
        eap = shares @ nodes
        total_information = np.maximum(given @ information, 1e-300)
        equation = chosen @ gradient
        equation += given @ skew / (2 * total_information)
        wle, wle_information = _root(equation, np.broadcast_to(total_information, equation.shape))
        return np.column_stack([eap, np.sqrt(np.maximum(shares @ nodes**2 - eap**2, 0)), wle, wle_information**-0.5])

    blocks = map_blocks(estimate, row_blocks(len(scores), max(len(_GRID), len(item))))
    return pd.DataFrame(np.concatenate(list(blocks)), columns=["ability", "se", "wle", "wle_se"])


def draw_abilities(
    curves: Curves, means: np.ndarray, sds: np.ndarray, scores: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One draw from each student's posterior, under normal priors with their own `means` and `sds`."""
    coarse = nodes_for(curves, means, sds, int((scores >= 0).sum(axis=1).max()))
    nodes = np.linspace(coarse[0], coarse[-1], 6 * len(coarse))
    item, level = np.nonzero(curves.in_range)
    log_table = curves.at(nodes).log_probabilities[item, level]
    quantiles = rng.random((len(scores), 1))

    def draw(rows: slice) -> np.ndarray:
        chosen = (scores[rows][:, item] == level.astype(scores.dtype)).astype(float)
        shares = posterior(chosen @ log_table, normal_weights(means[rows], sds[rows], nodes))[0]
        return nodes[(shares.cumsum(axis=1)[:, :-1] < quantiles[rows]).sum(axis=1)]

    drawn = np.concatenate(list(map_blocks(draw, row_blocks(len(scores), max(len(nodes), len(item))))))
    return drawn + (nodes[1] - nodes[0]) * rng.uniform(-0.5, 0.5, len(drawn))


def _warm_term(at: CurveValues) -> np.ndarray:
    """Warm's J, the sum over scores of P' P'' / P: (items, abilities)."""
    deviations = at.deviations
    slopes = at.curves.slopes[:, None]
    variance = (at.unguessed * deviations**2).sum(axis=1, keepdims=True)
    return slopes**3 * (at.probabilities * at.known**2 * deviations * (deviations**2 - variance)).sum(axis=1)


def _root(equation: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each row of `equation` falls through zero, and `information` there; both are given on the grid.

    With guessing there may be several roots: the one with the highest weighted likelihood is taken.
    """
    last_rise = np.cumsum(equation * np.cosh(_GRID), axis=1).argmax(axis=1)
    cell = np.clip(last_rise, 1, len(_GRID) - 3)
    around = np.arange(len(equation))[:, None], cell[:, None] + np.arange(-1, 3)
    to_cubic = np.linalg.inv(np.vander(np.arange(-1.0, 3.0), increasing=True))
    cubic = to_cubic @ equation[around].T
    log_information = to_cubic @ np.log(information[around]).T
    offset = np.full(len(cell), 0.5)
    for _ in range(4):
        slope = np.minimum(cubic[1] + offset * (2 * cubic[2] + 3 * offset * cubic[3]), -1e-300)
        offset = np.clip(offset - np.polynomial.polynomial.polyval(offset, cubic, tensor=False) / slope, 0, 1)
    root = np.where(last_rise == cell, _to_ability(_GRID[cell] + _SPACING * offset), np.nan)
    return root, np.where(
        last_rise == cell, np.exp(np.polynomial.polynomial.polyval(offset, log_information, False)), np.nan
    )
