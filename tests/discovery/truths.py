"""Simulated tests whose Q-matrix is known."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment


def simulate(n_attributes, truth, rng, *, n_students=1000, correlation=0.3, pure=2):
    """Five items an attribute, `pure` of which need it alone; guess and slip from .1 to .3."""
    n_items = 5 * n_attributes
    matrix = np.zeros((n_items, n_attributes), bool)
    for item, row in enumerate(matrix):
        own = item % n_attributes
        n_others = 0 if item < pure * n_attributes else min(1 + (item >= 4 * n_attributes), n_attributes - 1)
        row[[own, *rng.choice(np.delete(np.arange(n_attributes), own), n_others, replace=False)]] = True
    shared = np.sqrt(correlation) * rng.normal(size=(n_students, 1))
    abilities = shared + np.sqrt(1 - correlation) * rng.normal(size=(n_students, n_attributes))
    mastery = abilities > rng.uniform(-0.5, 0.5, n_attributes)
    share = mastery.astype(float) @ matrix.T / matrix.sum(axis=1)
    levels = {"dina": share == 1, "additive": share, "dino": share > 0}
    models = rng.choice(list(levels), n_items) if truth == "mixed" else [truth] * n_items
    level = np.column_stack([levels[model][:, item] for item, model in enumerate(models)])
    guess, slip = rng.uniform(0.1, 0.3, (2, n_items))
    scores = rng.random(level.shape) < guess + (1 - slip - guess) * level
    items = pd.Index([f"q{item + 1:02}" for item in range(n_items)], name="item")
    qmatrix = pd.DataFrame(matrix.astype(int), items, [f"skill_{k + 1}" for k in range(n_attributes)])
    return pd.DataFrame(scores.astype(int), columns=list(items)), qmatrix, mastery


def rasch(n_items, rng, *, n_students=1000, sd=1.0):
    scores = sd * rng.normal(size=(n_students, 1)) + rng.logistic(size=(n_students, n_items)) > rng.normal(size=n_items)
    return pd.DataFrame(scores.astype(int), columns=[f"q{item + 1:02}" for item in range(n_items)])


def matched(learned, true):
    """The learned column for each true one, and the share of entries that are then right."""
    agreement = (np.asarray(true, bool)[:, :, None] == np.asarray(learned, bool)[:, None, :]).mean(axis=0)
    rows, columns = linear_sum_assignment(agreement, maximize=True)
    return columns, agreement[rows, columns].mean()
