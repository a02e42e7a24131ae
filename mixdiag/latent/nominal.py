"""Chosen options as scores, so that a Q-matrix by option goes through the likelihood of steps.

An item's options are ranked by how many attributes they need, which puts the key last. Step s is then the choice of an
option of rank s or more, among those of rank s - 1 or more. These steps can give the options any probabilities, so the
ranking assumes nothing.
"""

from dataclasses import replace

import numpy as np

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.data import QMatrix, Responses


def ranked_options(qmatrix: QMatrix, item: int) -> list[int]:
    """The positions of an item's options, by rank.

    A blank that counts as wrong has rank 0. If every option needs an attribute, it has that rank to itself, as -1.
    """
    sizes = qmatrix.option_needs[item].sum(axis=1)
    ranked = np.lexsort((qmatrix.option_labels[item], sizes)).tolist()
    return [-1, *ranked] if sizes.min() else ranked


def top_ranks(qmatrix: QMatrix) -> np.ndarray:
    """By item, the highest rank."""
    return np.array([len(ranked_options(qmatrix, item)) - 1 for item in range(len(qmatrix.items))], np.int8)


def key_ranks(qmatrix: QMatrix) -> np.ndarray:
    """By item, the lowest rank of a right option: one that needs all the item's attributes."""
    n_keys = [(needs == row).all(axis=1).sum() for needs, row in zip(qmatrix.option_needs, qmatrix.matrix, strict=True)]
    return top_ranks(qmatrix) + 1 - np.array(n_keys, np.int8)


def as_modelled(responses: Responses, qmatrix: QMatrix) -> Responses:
    """The responses that `qmatrix` models: under one by option, with the ranks of the chosen options as scores."""
    if not qmatrix.option_labels:
        return responses
    if (choices := responses.choices) is None:
        raise InputError(f"The Q-matrix has a row for each option, but {responses.source} holds no chosen options.")
    scores = responses.scores.copy()
    for item in np.flatnonzero(scores.max(axis=0) >= 0).tolist():
        if choices.labels[item] != qmatrix.option_labels[item]:
            raise InputError(
                f'The Q-matrix gives "{qmatrix.items[item]}" the options {listing(qmatrix.option_labels[item])}, '
                f"but {responses.source} was read with {listing(choices.labels[item]) or 'none'}. Read it with the "
                "Q-matrix, or give the table itself."
            )
        ranked = ranked_options(qmatrix, item)
        _check_key(qmatrix, item, choices.is_key[item])
        rank_of = np.zeros(len(ranked) + 1, np.int8)  # the last is for no option
        rank_of[ranked] = np.arange(len(ranked))
        scores[:, item] = np.where(scores[:, item] < 0, -1, rank_of[choices.chosen[:, item]])
    return replace(responses, scores=scores)


def _check_key(qmatrix: QMatrix, item: int, is_key: np.ndarray) -> None:
    needs_all = (qmatrix.option_needs[item] == qmatrix.matrix[item]).all(axis=1)
    labels = np.array(qmatrix.option_labels[item])
    if (lacking := is_key & ~needs_all).any():
        raise InputError(
            f'The key of "{qmatrix.items[item]}" is {listing(labels[lacking])}, but in the Q-matrix another option '
            "needs an attribute that it does not. Correct the key, or mark for it all that the item needs."
        )
    if (alike := needs_all & ~is_key).any():
        warn(
            f'Option {listing(labels[alike])} of "{qmatrix.items[item]}" needs all that the key does, so it counts as '
            "right in the item's mean score, guess and slip. Mark for a wrong option only what choosing it shows."
        )


def credit(scores: np.ndarray, qmatrix: QMatrix) -> np.ndarray:
    """The steps of credit behind modelled `scores`: 1 for the key, and 0 for any other option."""
    return np.where(scores < 0, scores, scores >= key_ranks(qmatrix)) if qmatrix.option_labels else scores


def right_or_wrong(qmatrix: QMatrix) -> QMatrix:
    """The Q-matrix without its options, for a model of the scores alone."""
    return replace(qmatrix, option_labels=(), option_needs=())
