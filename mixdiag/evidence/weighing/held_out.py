"""Predicting each item's responses from the other items, with writing and without."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.stats.significance import interval

HELD_OUT_COLUMNS = (
    "held_out_items",
    "held_out_length_only",
    "held_out_with_writing",
    "held_out_gain",
    "se",
    "lower",
    "upper",
)

_SURE = 1e-6
_SAME_ANSWER = (0.2, 4.0)  # the correlation and its z above which writing knows more of an item than its skills explain


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """The errors of predictions of steps, each made without its item.

    Attributes
    ----------
    errors : mapping of ndarray, (writers, steps)
        By kind of evidence; 0 where the step was not attempted. `mean` knows nothing of the student.
    attempted : ndarray of bool, (writers, steps)
    weights : ndarray, (writers,)
    """

    errors: Mapping[str, np.ndarray]
    attempted: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        model: ClassModel,
        scores: np.ndarray,
        prior: np.ndarray,
        weights: np.ndarray,
        evidence: Mapping[str, np.ndarray],
    ) -> "HeldOut":
        """`evidence` holds the log-odds that each kind adds, as writers x attributes."""
        steps = model.steps.expand(scores)
        attempted, passed = steps >= 0, steps == 1
        success = model.success.clip(_SURE, 1 - _SURE)
        outcomes = np.stack([steps == 0, passed], axis=2).astype(float)
        log_chances = np.log(np.stack([1 - success, success], axis=1))
        joint = np.log(np.maximum(prior, 1e-300)) + np.tensordot(outcomes, log_chances)
        factors = {name: np.exp(log_odds @ model.patterns.T) for name, log_odds in evidence.items()}
        predicted = {name: np.zeros(steps.shape) for name in factors}
        for item in np.unique(model.steps.items):
            own = np.flatnonzero(model.steps.items == item)
            rest = joint - np.tensordot(outcomes[:, own], log_chances[own])
            rest = np.exp(rest - rest.max(axis=1, keepdims=True))
            reached = np.cumprod(np.vstack([np.ones(len(model.patterns)), success[own[:-1]]]), axis=0)
            for name, factor in factors.items():
                classes = rest * factor
                predicted[name][:, own] = classes @ (reached * success[own]).T / (classes @ reached.T)
        predicted["mean"] = weights @ passed / np.maximum(weights @ attempted, _SURE)
        errors = {name: (passed - chances) * attempted for name, chances in predicted.items()}
        return cls(errors=errors, attempted=attempted, weights=weights)

    def explained(self, needs: np.ndarray) -> pd.DataFrame:
        """By attribute, the share of its steps' variance that is predicted. `needs` is steps x attributes."""
        squares = {name: self.weights[:, None] * (errors**2 @ needs) for name, errors in self.errors.items()}
        total = np.maximum(squares.pop("mean").sum(axis=0), _SURE)
        table = pd.DataFrame({f"held_out_{name}": 1 - part.sum(axis=0) / total for name, part in squares.items()})
        gains = squares["items"] - squares["with_writing"]
        gain = gains.sum(axis=0) / total
        se = gains.std(axis=0) * np.sqrt(len(gains)) / total
        return table.assign(held_out_gain=gain, se=se, **interval(gain, se))

    def foretold_steps(self, evidence: np.ndarray) -> np.ndarray:
        """The steps whose errors the writing still predicts: most likely they are scores of that very writing."""
        used = evidence[:, evidence.std(axis=0) > 0]
        counts = np.maximum(self.attempted.sum(axis=0), 1)
        errors = self.errors["with_writing"]
        errors = (errors - errors.sum(axis=0) / counts) * self.attempted
        products = errors.T @ ((used - used.mean(axis=0)) / used.std(axis=0))
        correlations = products.max(axis=1, initial=0) / np.sqrt(np.maximum(counts * (errors**2).sum(axis=0), _SURE))
        least, least_z = _SAME_ANSWER
        return np.flatnonzero((correlations > least) & (correlations * np.sqrt(counts) > least_z))
