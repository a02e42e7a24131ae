"""Matching students on what the anchor items say of them.

A group first gets its own class distribution. Without it, every student would be drawn towards everyone's mean, and a
real difference in mastery or ability would pass for DIF. Students who are alike are then summed into cells, so that
the regressions that follow cost the same for any number of students.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from mixdiag.latent import likelihood
from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.latent.checks.item_fit import RestPredictor
from mixdiag.numerics.newton import Derivatives, maximize

_PREDICTION_EDGES = np.linspace(-3.5, 3.5, 15)  # in logits
_REST_SCORE_EDGES = np.linspace(-1.5, 1.5, 7)
_N_CELLS = (len(_PREDICTION_EDGES) + 1) * (len(_REST_SCORE_EDGES) + 1)
_LOGITS_PER_SHARE = 4.0  # puts the rest score on about the scale of the prediction
_TRAIT_PRECISION = 0.1  # a weak prior, for a group that has nobody in some class


class Cells(NamedTuple):
    """Students who are alike. Each field has one value per cell."""

    trials: np.ndarray  # how many independent right-or-wrong answers their scores are worth
    share: np.ndarray  # of the item's points, that they earned
    prediction: np.ndarray  # the logit of the share that the anchors predict
    rest_score: np.ndarray  # on the other anchors, less what everyone earns there


@dataclass(frozen=True, eq=False)
class Matched:
    """One group, matched. The first axis of every list and array is the items."""

    cells: list[Cells]
    n_students: np.ndarray
    information: np.ndarray  # about a shift of the item's log-odds
    matching_variance: np.ndarray  # what error in the group's distribution adds to a shift's variance, outside anchors
    anchors_variance: float  # of the anchors' mean shift, as a multiple of what independent shifts would give


class Group:
    """Some of the students of a fit, who can be matched on any set of anchor items."""

    def __init__(self, fit: ClassFit, rows: np.ndarray) -> None:
        weights = fit.weights[rows]
        effective = weights * weights.sum() / (weights @ weights)
        self.rows = rows
        self.fit = replace(fit.take(rows), weights=effective)
        self._coefficients = np.zeros(fit.traits.shape[1])

    def anchored(self, anchors: np.ndarray) -> tuple[ClassFit, np.ndarray]:
        """The group on the anchors alone, with its own class distribution; and that distribution's information.

        The distribution is the model's, which may differ by form or background, times a log-linear function of the
        traits.
        """
        fit = replace(self.fit, scores=np.where(anchors, self.fit.scores, np.int8(-1)))
        traits = fit.traits
        information = precision = _TRAIT_PRECISION * np.eye(traits.shape[1])

        def moved(rows: slice | np.ndarray, coefficients: np.ndarray) -> np.ndarray:
            return softmax(np.log(np.maximum(fit.priors(rows), 1e-12)) + traits @ coefficients, axis=-1)

        def evaluate(coefficients: np.ndarray) -> tuple[float, Derivatives]:
            def sums(block: Block) -> tuple[np.ndarray, ...]:
                shares = moved(block.rows, coefficients)
                posterior, marginal = likelihood.posterior(block.log_likelihoods, shares)
                gradients = posterior @ traits - shares @ traits
                return block.weights @ marginal, block.weights @ gradients, (gradients.T * block.weights) @ gradients

            value, gradient, outer_product = fit.total(sums)

            def derivatives() -> tuple[np.ndarray, np.ndarray]:
                nonlocal information
                information = outer_product + precision
                return gradient - precision @ coefficients, information

            return float(value - coefficients @ precision @ coefficients / 2), derivatives

        self._coefficients = maximize(evaluate, self._coefficients, tolerance=0.005, longest_step=2.0).values
        return replace(fit, prior=partial(moved, coefficients=self._coefficients)), information

    def match(self, anchors: np.ndarray, *, by_rest_score: bool = True) -> Matched:
        """Sum the students into cells of like prediction and, if `by_rest_score`, like score on the other anchors."""
        fit, trait_information = self.anchored(anchors)
        predict = _Predictor(fit, anchors)
        n_items = len(fit.items)
        tops = fit.n_categories - 1
        usual = fit.means @ self.fit.proportions

        def sums(block: Block) -> tuple[np.ndarray, ...]:
            scores = self.fit.scores[block.rows]
            weight = (scores >= 0) * block.weights[:, None]
            mean, variance = predict(block)
            share = (mean / tops).clip(1e-3, 1 - 1e-3)
            prediction = logit(share)
            rest_score = _rest_scores(block.scores, usual, tops) * by_rest_score
            cell = np.digitize(prediction, _PREDICTION_EDGES) * (len(_REST_SCORE_EDGES) + 1)
            cell += np.digitize(rest_score, _REST_SCORE_EDGES) + _N_CELLS * np.arange(n_items)
            by_cell = [
                np.bincount(cell.ravel(), (weight * values).ravel(), n_items * _N_CELLS)
                for values in (1.0, scores / tops, prediction, rest_score)
            ]
            by_item = [scores >= 0, weight * share * (1 - share), weight**2 * variance / tops**2]
            residuals = weight * anchors * (scores - mean) / tops
            return (
                np.reshape(by_cell, (4, n_items, _N_CELLS)),
                np.array([values.sum(axis=0) for values in by_item]),
                # The derivative of an item's predicted total in the traits' coefficients is a posterior covariance.
                (weight.T @ block.posterior * fit.means - (weight * mean).T @ block.posterior) @ fit.traits,
                np.array([np.sum(residuals.sum(axis=1) ** 2), np.sum(residuals**2)]),
            )

        by_cell, (n_students, binomial, actual), sensitivity, (together, apart) = fit.total(sums)
        trials_per_weight = binomial / np.maximum(actual, 1e-300)
        sensitivity /= np.maximum(binomial * tops, 1e-300)[:, None]
        return Matched(
            cells=[_cells(by_cell[:, item], trials_per_weight[item]) for item in range(n_items)],
            n_students=n_students.round().astype(int),
            information=binomial * trials_per_weight,
            matching_variance=np.vecdot(sensitivity, np.linalg.solve(trait_information, sensitivity.T).T) * ~anchors,
            anchors_variance=together / max(apart, 1e-300),
        )

    def residuals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weighted residuals, their derivatives in a shift, and their variances: (students, items) each."""
        anchors = np.ones(len(self.fit.items), bool)
        fit = self.anchored(anchors)[0]
        predict = _Predictor(fit, anchors)

        def of_block(block: Block) -> np.ndarray:
            scores = self.fit.scores[block.rows]
            weight = (scores >= 0) * block.weights[:, None]
            mean, variance = predict(block)
            return np.array([weight * (scores - mean), weight * variance, weight**2 * variance])

        residuals, slopes, variances = np.concatenate(list(fit.each_block(of_block)), axis=1)
        return residuals, slopes, variances


class _Predictor:
    """The mean and variance of every score, given the student's scores on the other anchors."""

    def __init__(self, anchored: ClassFit, anchors: np.ndarray) -> None:
        self._from_rest = RestPredictor(anchored)
        self._others = ~anchors
        self._means = anchored.means[~anchors].T
        self._squares = anchored.variances[~anchors].T + self._means**2

    def __call__(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self._from_rest(block)
        mean[:, self._others] = block.posterior @ self._means
        variance[:, self._others] = np.maximum(block.posterior @ self._squares - mean[:, self._others] ** 2, 1e-12)
        return mean, variance


def _rest_scores(scores: np.ndarray, usual: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """For each student and item, by how much the other scores pass the `usual` ones."""
    excess = (scores - usual) * (scores >= 0)
    possible = tops * (scores >= 0)
    other_points = np.maximum(possible.sum(axis=1, keepdims=True) - possible, 1)
    return _LOGITS_PER_SHARE * (excess.sum(axis=1, keepdims=True) - excess) / other_points


def _cells(sums: np.ndarray, trials_per_weight: float) -> Cells:
    weight, *totals = sums[:, sums[0] > 0]
    return Cells(weight * trials_per_weight, *(total / weight for total in totals))
