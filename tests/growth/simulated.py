"""Simulated students on several occasions, whose learning follows no model that `TDCM` fits."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit


class Followed(NamedTuple):
    responses: pd.DataFrame
    qmatrix: pd.DataFrame
    mastery: np.ndarray  # occasions x students x attributes
    treated: np.ndarray


def qmatrix_of(n_attributes, per_attribute=5):
    """The last item of each attribute requires the next attribute too."""
    needs = np.tile(np.eye(n_attributes, dtype=int), (per_attribute, 1))
    needs[-n_attributes:] |= np.roll(np.eye(n_attributes, dtype=int), 1, axis=1)
    items = pd.Index([f"q{j + 1}" for j in range(len(needs))], name="item")
    return pd.DataFrame(needs, items, [f"a{k + 1}" for k in range(n_attributes)])


def mastery_paths(rng, n_students, n_times, n_attributes, *, effect=0.0, class_size=0, start=-0.7, loss=-2.0):
    """A lasting ability, and the class, raise the first mastery and every gain. Every second class is treated."""
    classes = np.arange(n_students) // (class_size or 1)
    treated = classes % 2 == 1
    ability = rng.normal(size=(n_students, 1))
    of_class = rng.normal(0, 0.6 * bool(class_size), (n_times, classes[-1] + 1, 1))[:, classes]
    paths = [rng.random((n_students, n_attributes)) < expit(1.2 * ability + start + of_class[0])]
    for time in range(1, n_times):
        gain = expit(0.7 * ability - 0.5 + effect * treated[:, None] + of_class[time])
        paths.append(rng.random(paths[0].shape) < np.where(paths[-1], 1 - expit(loss - 0.5 * ability), gain))
    return np.array(paths), classes, treated


def followed(seed, n_students, n_times=2, n_attributes=2, *, errors=(0.1, 0.25), drift=None, absent=0.0, **learning):
    """`drift` maps the positions of items to a shift of their log odds after the first occasion.

    Those who scored low on an occasion miss the next with twice the chance `absent`, and the others never.
    """
    rng = np.random.default_rng(seed)
    qmatrix = qmatrix_of(n_attributes)
    mastery, classes, treated = mastery_paths(rng, n_students, n_times, n_attributes, **learning)
    guess, slip = rng.uniform(*errors, (2, len(qmatrix)))
    chances = guess + (1 - slip - guess) * (mastery @ qmatrix.to_numpy().T / qmatrix.sum(axis=1).to_numpy()) ** 2
    for item, shift in (drift or {}).items():
        chances[1:, :, item] = expit(np.log(chances[1:, :, item] / (1 - chances[1:, :, item])) + shift)
    scores = (rng.random(chances.shape) < chances).astype(int)
    known = {"student": [f"s{i}" for i in range(n_students)], "arm": np.where(treated, "taught", "control")}
    if learning.get("class_size"):
        known["class"] = [f"c{number}" for number in classes]
    tables, is_low = [], np.zeros(n_students, bool)
    for time, own in enumerate(scores):
        is_present = rng.random(n_students) >= 2 * absent * is_low
        tables.append(
            pd.DataFrame(known | {"time": time + 1} | dict(zip(qmatrix.index, own.T, strict=True)))[is_present]
        )
        is_low = is_present & (own.mean(axis=1) < 0.5)
    return Followed(pd.concat(tables, ignore_index=True), qmatrix, mastery, treated)
