"""Simulated scores for the tests of IRT and of the checks, drawn without any of the code under test."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def _frame(scores):
    ids = pd.Index([f"s{i}" for i in range(len(scores))], name="student")
    return pd.DataFrame(scores, ids, [f"item_{j + 1}" for j in range(scores.shape[1])], dtype=float)


def irt_scores(rng, n_students, *, tops, equal_slopes=False, guessing=0.0, mean=0.0, shift=0.0):
    """Scores, and the true items. `tops` has each item's highest score; `shift` is added to the logits."""
    abilities = mean + rng.normal(size=n_students)
    slopes = np.ones(len(tops)) if equal_slopes else rng.uniform(0.8, 1.8, len(tops))
    difficulties = rng.permutation(np.linspace(-1.2, 1.2, len(tops)))
    columns = []
    shifts = np.broadcast_to(shift, (n_students, len(tops))).T
    for top, slope, difficulty, shifted in zip(tops, slopes, difficulties, shifts, strict=True):
        thresholds = difficulty + 0.8 * (np.arange(top) - (top - 1) / 2)
        logits = np.cumsum([0 * abilities, *(slope * (abilities - b) + shifted for b in thresholds)], axis=0)
        drawn = (rng.random(n_students) > softmax(logits, axis=0).cumsum(axis=0)).sum(axis=0)
        columns.append(np.maximum(drawn, rng.random(n_students) < guessing))
    scores = _frame(np.column_stack(columns))
    return scores, pd.DataFrame({"difficulty": difficulties, "discrimination": slopes}, scores.columns)


def qmatrix(n_items, n_attributes=3):
    """Single attributes twice, then the pairs, over and over."""
    single = np.eye(n_attributes, dtype=int)
    rows = [*single, *single, *(a + b for a, b in itertools.combinations(single, 2))]
    items = pd.Index([f"item_{j + 1}" for j in range(n_items)], name="item")
    return pd.DataFrame(np.resize(rows, (n_items, n_attributes)), items, list("abcdefghijklmnop"[:n_attributes]))


def diagnostic_scores(rng, n_students, q, *, model="lcdm", mean=0.0, chain=False, top=1, shift=0.0):
    """Scores under correlated attributes. With `chain` each needs the one before; `shift` is added to the logits."""
    level = mean + rng.normal(size=n_students)
    mastery = level[:, None] + rng.normal(size=(n_students, q.shape[1])) > (-0.6 if chain else 0.0)
    mastery = np.cumprod(mastery, axis=1) if chain else mastery
    share = mastery @ q.to_numpy().T / q.to_numpy().sum(axis=1)
    gain = {"lcdm": share * (0.4 + 0.6 * share), "crum": share, "dina": share == 1, "dino": share > 0}[model]
    success = expit(rng.uniform(-1.9, -1.1, len(q)) + rng.uniform(2.6, 3.4, len(q)) * gain + shift)
    return _frame(np.cumprod(rng.random((top, *success.shape)) < success, axis=0).sum(axis=0))


def with_booklets(scores, n_blocks=4):
    """Each student keeps two neighbouring blocks of items."""
    block = np.arange(scores.shape[1]) * n_blocks // scores.shape[1]
    return scores.where((block - np.arange(len(scores))[:, None]) % n_blocks < 2)
