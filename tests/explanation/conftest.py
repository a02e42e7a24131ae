from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.explanation.simulation import simulate_items, simulate_students


def simulate(*, n_items=24, n_students=600, residual_sd=0.3, seed=0):
    """Three attributes; `length` raises guessing, `jargon` raises slipping, and `noise` does nothing."""
    rng = np.random.default_rng(seed)
    names = pd.Index([f"item_{number}" for number in range(n_items)], name="item")
    demands = np.vstack([np.eye(3, dtype=int), np.eye(3, dtype=int), 1 - np.eye(3, dtype=int)])
    qmatrix = pd.DataFrame(demands[np.arange(n_items) % 9], names, ["add", "carry", "borrow"])
    features = pd.DataFrame(rng.normal([20, 0, 0], [5, 1, 1], (n_items, 3)), names, ["length", "jargon", "noise"])
    means = np.array([-3.8 + 0.1 * features["length"], -2 + 0.6 * features["jargon"]])
    items = simulate_items(means, np.full(2, residual_sd), -0.3, rng)
    profiles, scores = simulate_students(
        qmatrix.to_numpy(),
        items,
        slopes=np.full(3, 1.5),
        intercepts=np.array([0.8, 0, -0.5]),
        n_students=n_students,
        rng=rng,
    )
    ids = pd.Index([f"s{number:04}" for number in range(n_students)], name="student")
    return SimpleNamespace(
        qmatrix=qmatrix,
        features=features,
        responses=pd.DataFrame(scores, ids, names).mask(rng.random(scores.shape) < 0.1),
        items=pd.DataFrame(items.T, names, ["guess", "slip"]),
        profiles=pd.DataFrame(profiles, ids, qmatrix.columns),
    )


@pytest.fixture(scope="session")
def simulator():
    return simulate


@pytest.fixture(scope="session")
def exam():
    return simulate()


@pytest.fixture(scope="session")
def explained(exam):
    return md.IEHODINA(exam.qmatrix).fit(exam.responses, exam.features)
