"""Data drawn from the IE-HO-DINA model."""

import numpy as np
from scipy.special import expit

from mixdiag.explanation.estimation.bivariate import constrained_logits


def simulate_items(means: np.ndarray, sds: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Guess and slip (2 x items), whose logits scatter around `means` (2 x items) with g < 1 - s."""
    noise: tuple[np.ndarray, np.ndarray] = 1 - rng.random(means.shape[1:]), rng.standard_normal(means.shape[1:])
    return expit(constrained_logits(means, np.reshape(sds, (2, 1)), np.array(correlation), *noise))


def simulate_students(
    qmatrix: np.ndarray,
    guess_and_slip: np.ndarray,
    *,
    slopes: np.ndarray,
    intercepts: np.ndarray,
    n_students: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """True profiles (students x attributes) and scores (students x items)."""
    ability = rng.standard_normal((n_students, 1))
    profiles = rng.random((n_students, len(slopes))) < expit(ability * slopes + intercepts)
    able = profiles.astype(int) @ qmatrix.T == qmatrix.sum(axis=1)
    guess, slip = guess_and_slip
    return profiles, (rng.random(able.shape) < np.where(able, 1 - slip, guess)).astype(np.int8)
