"""Item response curves. One form holds them all: the generalised partial-credit model with a floor for guessing."""

from dataclasses import dataclass, replace

import numpy as np

from mixdiag.core.saving import saved

IMPOSSIBLE = -500.0  # the intercept of a score that nobody obtains, and the logit of no guessing
SLOPE = 0
INTERCEPTS = slice(1, -1)
GUESSING = -1


@saved("irt.curves")
@dataclass(frozen=True, eq=False)
class Curves:
    """P(score h) = (1 - c) softmax_h(h * slope * ability + intercept_h) + c [h = 1], for each item."""

    values: np.ndarray  # (items, slope + one intercept per score from 0 + logit of c)
    top: np.ndarray  # (items,) the highest score

    @property
    def slopes(self) -> np.ndarray:
        return self.values[:, SLOPE]

    @property
    def intercepts(self) -> np.ndarray:
        return self.values[:, INTERCEPTS]

    @property
    def guessing(self) -> np.ndarray:
        return np.where(self.values[:, GUESSING] > IMPOSSIBLE, 1 / (1 + np.exp(-self.values[:, GUESSING])), 0.0)

    @property
    def levels(self) -> np.ndarray:
        """The scores 0, 1, ... up to the highest of any item."""
        return np.arange(self.values.shape[1] - 2)

    @property
    def possible(self) -> np.ndarray:
        """(items, scores): which scores occur."""
        return self.intercepts > IMPOSSIBLE

    @property
    def in_range(self) -> np.ndarray:
        """(items, scores): which scores are at most the item's highest."""
        return self.levels <= self.top[:, None]

    @property
    def difficulties(self) -> np.ndarray:
        """The ability at which an item's lowest and highest scores are equally likely, guessing apart."""
        items = np.arange(len(self.top))
        lowest = self.possible.argmax(axis=1)
        return (self.intercepts[items, lowest] - self.intercepts[items, self.top]) / (self.slopes * (self.top - lowest))

    def draw(self, abilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The scores (students, items) of students with these abilities."""
        scores = np.empty((len(abilities), len(self.top)), np.int8)
        for item in range(len(self.top)):
            alone = Curves(self.values[item : item + 1], self.top[item : item + 1])
            at_most = alone.at(abilities).probabilities[0, : self.top[item]].cumsum(axis=0)
            scores[:, item] = (rng.random(len(abilities)) >= at_most).sum(axis=0)
        return scores

    def rescaled(self, location: float, scale: float) -> "Curves":
        """The same curves as functions of z, where the present ability is `location + scale * z`."""
        values = self.values.copy()
        values[:, INTERCEPTS] += self.possible * self.slopes[:, None] * (self.levels * location)
        values[:, SLOPE] *= scale
        return replace(self, values=values)

    def log_unguessed(self, abilities: np.ndarray) -> np.ndarray:
        """Log probabilities before guessing: (items, scores, abilities)."""
        logits = self.slopes[:, None, None] * np.outer(self.levels, abilities) * self.in_range[:, :, None]
        logits += self.intercepts[:, :, None]
        logits -= np.where(self.possible[:, :, None], logits, -np.inf).max(axis=1, keepdims=True)
        np.minimum(logits, np.where(self.possible, 0.0, IMPOSSIBLE / 5)[:, :, None], out=logits)
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))

    def at(self, abilities: np.ndarray) -> "CurveValues":
        log_unguessed = self.log_unguessed(abilities)
        unguessed = np.exp(log_unguessed)
        if not self.guessing.any():
            return CurveValues(self, abilities, unguessed, unguessed, log_unguessed, np.ones((1, 1, 1)))
        guessing = self.guessing[:, None, None]
        log_known = log_unguessed + np.log1p(-guessing)
        logs = log_known.copy()
        guessed = guessing[:, 0, 0] > 0
        logs[guessed, 1] = np.logaddexp(logs[guessed, 1], np.log(guessing[guessed, 0]))
        return CurveValues(self, abilities, unguessed, np.exp(logs), logs, np.exp(log_known - logs))


@dataclass(frozen=True, eq=False)
class CurveValues:
    """Curves at given abilities. The arrays are (items, scores, abilities)."""

    curves: Curves
    abilities: np.ndarray
    unguessed: np.ndarray
    probabilities: np.ndarray
    log_probabilities: np.ndarray
    known: np.ndarray  # the share of each probability that does not come from guessing

    @property
    def deviations(self) -> np.ndarray:
        """Each score less the mean score before guessing."""
        return self.curves.levels[:, None] - (self.curves.levels @ self.unguessed)[:, None]

    def ability_gradient(self) -> np.ndarray:
        """d log probability / d ability."""
        return self.curves.slopes[:, None, None] * self.deviations * self.known

    def information(self) -> np.ndarray:
        """Fisher information about ability: (items, abilities)."""
        return (self.probabilities * self.ability_gradient() ** 2).sum(axis=1)

    def parameter_gradient(self) -> np.ndarray:
        """d log probability / d `curves.values`: (items, parameters, scores, abilities)."""
        n_items, n_scores, n_abilities = self.probabilities.shape
        gradient = np.zeros((n_items, n_scores + 2, n_scores, n_abilities))
        gradient[:, SLOPE] = self.deviations * self.abilities
        gradient[:, INTERCEPTS] = np.eye(n_scores)[:, :, None] - self.unguessed[:, :, None]
        if (guessing := self.curves.guessing[:, None, None]).any():
            gradient *= self.known[:, None]
            gradient[:, GUESSING] = 1 - self.known - guessing
        return gradient


def nodes_for(curves: Curves, means: np.ndarray, sds: np.ndarray, longest_form: int) -> np.ndarray:
    """Even nodes that reach six standard deviations beyond each mean.

    They are close enough for the narrowest posterior and the steepest curve: a fixed number fails on long tests.
    """
    low = (means - 6 * sds).min()
    high = (means + 6 * sds).max()
    probes = np.linspace((means - 4 * sds).min(), (means + 4 * sds).max(), 33)
    information = np.sort(curves.at(probes).information(), axis=0)[-longest_form:].sum(axis=0)
    steepest = max(np.abs(curves.slopes).max(), 1e-9)
    spacing = min(0.4 * sds.max(), 1.2 / np.sqrt(sds.min() ** -2 + information.max()), 1.5 / steepest)
    return np.linspace(low, high, min(8 * int(np.ceil(((high - low) / spacing + 1) / 8 - 1e-9)), 1024))
