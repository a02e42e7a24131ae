"""Small simulated tests with known parameters."""

import numpy as np
import pandas as pd

from mixdiag.diagnosis.profiles import class_patterns

ROWS = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 3 + [[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]]
QMATRIX = pd.DataFrame(ROWS, [f"q{j}" for j in range(len(ROWS))], ["a", "b", "c"])
PATTERNS = class_patterns(3)
PROPORTIONS = np.array([0.22, 0.08, 0.1, 0.1, 0.09, 0.08, 0.11, 0.22])


def success(model="lcdm", qmatrix=QMATRIX, low=0.15, high=0.88):
    """Items x classes, written from each model's textbook form."""
    required = qmatrix.to_numpy()
    share = required @ class_patterns(required.shape[1]).T / required.sum(axis=1, keepdims=True)
    logit = lambda p: np.log(p / (1 - p))  # noqa: E731
    return {
        "lcdm": low + (high - low) * share**1.5,
        "dina": np.where(share == 1, high, low),
        "dino": np.where(share > 0, high, low),
        "crum": 1 / (1 + np.exp(-logit(low) - share * (logit(high) - logit(low)))),
        "rrum": high * (low / high) ** (1 - share),
    }[model]


def answers(chances, classes, rng, qmatrix=QMATRIX):
    scores = rng.random((len(classes), len(chances))) < chances.T[classes]
    return pd.DataFrame(scores.astype(int), pd.Index([f"s{i}" for i in range(len(classes))], name="id"), qmatrix.index)


def responses(n_students=1500, model="lcdm", seed=0, proportions=PROPORTIONS):
    rng = np.random.default_rng(seed)
    return answers(success(model), rng.choice(8, n_students, p=proportions), rng)
