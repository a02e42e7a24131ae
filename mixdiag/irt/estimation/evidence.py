"""The responses as the marginal likelihood sees them.

Quadrature nodes are the latent classes, and each score is a chain of steps.
"""

from dataclasses import dataclass

import numpy as np

from mixdiag.irt.distribution import AbilityModel
from mixdiag.irt.estimation.free_parameters import Parameters
from mixdiag.irt.parameters import CurveValues
from mixdiag.latent.checks.forms import distinct_forms
from mixdiag.latent.likelihood import ResponsePatterns, expected_counts
from mixdiag.latent.steps import Steps


def score_totals(scores: np.ndarray, weights: np.ndarray, n_scores: int) -> np.ndarray:
    """The weight of the students with each score on each item: (items, scores)."""
    return np.stack([np.einsum("i,ij->j", weights, scores == score) for score in range(n_scores)], axis=1)


def equivalent_students(scores: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """With equal slopes, only the items given, the total score and the student's row of `rows` bear on ability.

    Returns one student of each such kind, and each student's kind.
    """
    totals = np.maximum(scores, 0).sum(axis=1, dtype=int)
    keys = distinct_forms(scores)[1] * (totals.max() + 1) + totals
    if rows is not None:
        keys = keys * (int(rows.max()) + 1) + rows
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The responses, reduced to what the model's likelihood depends on."""

    parameters: Parameters
    abilities: AbilityModel
    patterns: ResponsePatterns
    totals: np.ndarray  # (items, scores)
    uncounted: np.ndarray  # (items, scores): the students' totals less those of the patterns that stand for them
    longest_form: int

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray, parameters: Parameters, abilities: AbilityModel) -> "Evidence":
        totals = score_totals(scores, weights, parameters.possible.shape[1])
        uncounted = np.zeros_like(totals)
        rows = abilities.rows if len(abilities.shares) > 1 else None
        if parameters.equal_slopes:
            examples, kinds = equivalent_students(scores, rows)
            scores = scores[examples]
            weights = np.bincount(kinds, weights)
            rows = None if rows is None else rows[examples]
            uncounted = totals - score_totals(scores, weights, totals.shape[1])
        items, below = np.nonzero(np.arange(totals.shape[1]) < parameters.top[:, None])
        steps = Steps(items, below + 1, np.zeros_like(parameters.top), parameters.top).expand(scores)
        patterns = ResponsePatterns.from_steps(np.ascontiguousarray(steps), weights=weights, groups=rows)
        return cls(parameters, abilities, patterns, totals, uncounted, int((scores >= 0).sum(axis=1).max()))

    def expect(self, at: CurveValues, node_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The E-step: counts (items, scores, nodes), the nodes' sizes (like their weights), the log-likelihood."""
        at_least = np.cumsum(at.probabilities[:, ::-1], axis=1)[:, ::-1]
        is_step = at.curves.in_range[:, 1:]
        success = at_least[:, 1:][is_step] / np.maximum(at_least[:, :-1][is_step], 1e-300)
        expected = expected_counts(self.patterns, success, node_weights)
        counts = np.zeros_like(at_least)
        counts[:, :-1][is_step] = expected.failures
        counts[np.arange(len(counts)), at.curves.top] = expected.successes[np.cumsum(at.curves.top) - 1]
        return counts, expected.classes, expected.log_likelihood + float(np.sum(self.uncounted * at.curves.intercepts))
