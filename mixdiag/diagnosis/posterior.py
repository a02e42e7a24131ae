"""From students' answers to the probabilities of their classes."""

from collections.abc import Iterator

import numpy as np

from mixdiag.diagnosis.estimation.structures import softmax
from mixdiag.diagnosis.parameters import ClassModel, Draws
from mixdiag.diagnosis.profiles import shared_evenly
from mixdiag.diagnosis.verdicts import has_evidence
from mixdiag.latent.likelihood import ResponsePatterns, expected_counts, mean_posterior
from mixdiag.latent.sample import Sample

_MANY_CLASSES = 1024
_EMPTY = 1e-12  # a class's proportion
_POOLING_STEPS = 200


class ClassPosterior:
    """Bayes's rule under a model's estimates, or its average over `draws` of them.

    Under a learned Q-matrix, that is averaged in turn with Bayes's rule under the `others` that might have been found.
    Of very many classes, maximum likelihood leaves most empty. Probabilities are then given for `classes` alone.
    """

    def __init__(
        self, model: ClassModel, draws: Draws | None, others: Draws | None = None, *, use_background: bool
    ) -> None:
        self.model = model
        self.draws = draws and draws.in_batches()
        self.others = others
        self.classes = np.arange(len(model.patterns))
        if draws is None and others is None and len(self.classes) > _MANY_CLASSES and not use_background:
            self.classes = np.flatnonzero(model.common_prior > _EMPTY)
        self._success = model.success.take(self.classes, axis=1)

    def __call__(self, steps: np.ndarray, design: np.ndarray | None = None) -> np.ndarray:
        """Students x classes, from their outcomes on the steps and, if it is to be used, their rows of the design."""
        own = self._under_own_qmatrix(steps, design)
        if (others := self.others) is None:
            return own
        return others.share * self._averaged(steps, design, others) + (1 - others.share) * own

    def _averaged(self, steps: np.ndarray, design: np.ndarray | None, draws: Draws) -> np.ndarray:
        return shared_evenly(mean_posterior(steps, _models(draws, design)), self.model.twins)

    def _under_own_qmatrix(self, steps: np.ndarray, design: np.ndarray | None) -> np.ndarray:
        if (draws := self.draws) is None:
            return self._at_estimates(steps, design)
        averaged = self._averaged(steps, design, draws)
        if draws.share == 1:
            return averaged
        return draws.share * averaged + (1 - draws.share) * self._at_estimates(steps, design)

    def _at_estimates(self, steps: np.ndarray, design: np.ndarray | None) -> np.ndarray:
        prior = self.model.common_prior[self.classes] if design is None else softmax(design @ self.model.logits)
        return mean_posterior(steps, [(self._success, prior)])


def _models(draws: Draws, design: np.ndarray | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for number, chances in enumerate(draws.success):
        prior = draws.proportions[number]
        if design is not None and draws.logits is not None:
            prior = softmax(design @ draws.logits[number])
        yield chances.take(draws.cells), prior


def pooled_proportions(model: ClassModel, sample: Sample) -> np.ndarray | None:
    """The class proportions without groups, if a group answered no item on some attribute; else None.

    That group's own proportions are partly arbitrary, and so is their mean with the others'. No verdict may rest on it.
    """
    if sample.rows is None or model.population.groups is None or sample.scores.min() >= 0:
        return None
    steps = model.steps.expand(sample.scores)
    evidence = has_evidence(steps >= 0, model.steps.needs(model.qmatrix))
    if all(np.bincount(sample.rows, column).all() for column in evidence.T):
        return None
    patterns = ResponsePatterns.from_steps(steps, weights=sample.weights)
    proportions = np.full(len(model.patterns), 1 / len(model.patterns))
    for _ in range(_POOLING_STEPS):
        proportions = expected_counts(patterns, model.success, proportions).classes / patterns.weights.sum()
    return proportions
