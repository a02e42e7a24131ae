"""The prior of the item parameters, which is learned from the items, laid out for the sampler.

Each step has a curve that rises from the chance of a student with none of its attributes to that of one with all. Under
NIDA each attribute has one. On the logit scale a curve has a level, at its middle, and a gain from end to end:

    level = mean level + level spread * e        gain = mean gain * (1 + gain spread * f)

where e and f follow a t distribution, whose tails let a single item be unlike the rest. A monotone model takes the
absolute gain. Each cell has a position on its curve, from 0 to 1, and all positions that the item model permits are
equally likely. In saturated steps one shared bend moves them towards 0, as under DINA, or towards 1, as under DINO.
"""

from typing import NamedTuple

import numpy as np

from mixdiag.diagnosis.bayes.sweeps import BENT_LOGIT, FIRST_CURVE, LOG, LOGIT, SHARED_MOVES, Items
from mixdiag.diagnosis.estimation.item_blocks import Block, ItemBlocks

# Centre, scale and degrees of freedom.
_SHARED = [
    (0.2, 0.85, 8),  # mean level
    (0.6, 0.35, 8),  # level spread
    (1.45, 0.3, 2),  # mean gain: a guess and a slip of .33, so that strong items must show that they are
    (0.3, 0.12, 8),  # gain spread
    (0.4, 1.5, 8),  # bend
]
_DEVIATION = (0, 1, 4)
_ORDERED_POSITION = (0.5, 1e3, 8)  # flat, between the bounds that the orderings set
_FREE_POSITION = (0.5, 0.4, 4)
_NOMINAL_POSITION = (0.3, 1.0, 4)  # an option draws its own students far beyond the ends of the curve


class _Shape(NamedTuple):
    """One block. Parts and curves are numbered within it."""

    links: np.ndarray  # (cells,)
    cells: np.ndarray  # (parts,) ascending
    curves: np.ndarray  # (parts,)
    positions: np.ndarray  # (parts,) to start from
    directions: np.ndarray  # (directions, parts) in which the positions can move
    orderings: np.ndarray  # (pairs, 2) of parts
    is_nominal: bool = False


def _shape(block: Block, order: np.ndarray, *, is_monotone: bool) -> _Shape:
    """`order` lists the block's cells, numbered within it, as the sampler has them. The lowest comes first."""
    regression = block.regression
    design = regression.design[order]
    links = np.full(len(order), LOG if regression.link == "log" else LOGIT)
    if regression.is_shared:
        requires, masters = design[:, ::2], design[:, 1::2]
        attributes = np.lexsort(np.vstack([requires, masters]))
        cells, curves = np.nonzero(requires[:, attributes])
        positions = masters[:, attributes][cells, curves]
        return _Shape(links, cells, curves, positions, np.zeros((0, len(cells))), np.zeros((0, 2), int))

    n_terms = design.sum(axis=1) - 1
    positions = n_terms / n_terms.max() if n_terms.any() else np.full(len(order), 0.5)
    if regression.is_saturated:
        is_between = (n_terms > 0) & (n_terms < n_terms.max())
        directions = np.eye(len(order))[is_between]
        links = np.where(is_between & is_monotone & (not regression.is_nominal), BENT_LOGIT, LOGIT)
    else:
        # Every term is absent from the lowest cell and present in the highest, so a difference of two moves neither.
        effects = design[:, 1:].T[np.lexsort(design[:, 1:])]
        directions = np.diff(effects, axis=0)
    orderings = order.argsort()[regression.orderings]
    return _Shape(
        links, np.arange(len(order)), np.zeros(len(order), int), positions, directions, orderings, regression.is_nominal
    )


def item_prior(blocks: list[tuple[Block, np.ndarray]], *, is_monotone: bool) -> tuple[Items, np.ndarray]:
    """The sampler's form of `blocks`, each with the order of its cells; and the state to start from."""
    shapes = [_shape(block, order, is_monotone=is_monotone) for block, order in blocks]
    n_curves = sum(int(shape.curves.max()) + 1 for shape in shapes)
    n_cells = sum(len(shape.links) for shape in shapes)
    first_position = FIRST_CURVE + 2 * n_curves

    moves = [(k, k + 1, 0, n_cells, 0, 0, 0) for k in range(FIRST_CURVE)]
    moves += [(k, k + 1, 0, 0, 0, 0, 0) for k in range(SHARED_MOVES - FIRST_CURVE)]
    directions = [1.0]
    links: list[int] = []
    cells: list[int] = []
    curves: list[int] = []
    positions: list[float] = []
    orderings: list[list[int]] = []
    curve = FIRST_CURVE
    for shape in shapes:
        cell, position = len(links), first_position + len(positions)
        following = curve + 2 * (int(shape.curves.max()) + 1)
        moves += [(k, k + 1, cell, cell + len(shape.links), 0, 0, 0) for k in range(curve, following)]
        pairs = len(orderings), len(orderings) + len(shape.orderings)
        for direction in shape.directions:
            moved = np.flatnonzero(direction)
            start, stop = int(moved[0]), int(moved[-1]) + 1
            moves.append((position + start, position + stop, cell + start, cell + stop, *pairs, len(directions)))
            directions += direction[start:stop].tolist()
        links += shape.links.tolist()
        cells += (cell + shape.cells).tolist()
        curves += (curve + 2 * shape.curves).tolist()
        positions += shape.positions.tolist()
        orderings += (position + shape.orderings).tolist()
        curve = following

    usual = _ORDERED_POSITION if is_monotone else _FREE_POSITION
    of_positions = [_NOMINAL_POSITION if shape.is_nominal else usual for shape in shapes for _ in shape.positions]
    prior = np.array([*_SHARED, *[_DEVIATION] * (2 * n_curves), *of_positions], float)
    items = Items(
        is_monotone=is_monotone,
        links=np.array(links, np.int64),
        part_starts=np.searchsorted(cells, np.arange(n_cells + 1)).astype(np.int64),
        curves=np.array(curves, np.int64),
        first_position=first_position,
        prior=prior,
        moves=np.array(moves, np.int64),
        directions=np.array(directions),
        orderings=np.array(orderings, np.int64).reshape(-1, 2),
    )
    return items, np.append(prior[:first_position, 0], positions)


def ordered_blocks(items: ItemBlocks, steps: np.ndarray, classes: np.ndarray) -> list[tuple[Block, np.ndarray]]:
    """The blocks, each with its cells, as they first appear when `steps` and `classes` are taken in these orders."""
    ranks = steps.argsort()
    found = []
    for block in sorted(items.blocks, key=lambda block: ranks[block.steps].min()):
        cells = items.cells[sorted(block.steps, key=ranks.__getitem__)][:, classes]
        found.append((block, np.unique(cells, return_index=True)[1].argsort()))
    return found
