"""How students move between profiles from one occasion to the next.

A student's state is the mastery of each attribute when it was last tested, and 0 before it ever was. So an attribute
that is not tested on an occasion stays as it is, and has no parameters there. The first occasion is a move from the
empty profile: its table has one row, and each later table a row for every profile.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from mixdiag.diagnosis.estimation.structures import softmax
from mixdiag.diagnosis.profiles import class_numbers, class_patterns
from mixdiag.numerics.newton import Derivatives, maximize

Tables = Sequence[np.ndarray]  # for each occasion, earlier states x states

EMPTY = 0.05  # expected students, below which a move or an answer is on the boundary
_LEAST = 1e-12  # the probability of a move that is possible
_REVIVED = 0.03  # expected students in a move that is tried again

# The mean and standard deviation of the normal priors, in log odds.
_LEVEL = (0.0, 2.5)
_PERSISTENCE = (2.0, 2.0)
_ASSOCIATION = (0.75, 1.5)
_TRANSFER = (0.25, 1.0)


class Transitions(ABC):
    """A family of transition tables, whose parameters are one vector. `tested` is bool, occasions x attributes."""

    name: str
    precision: np.ndarray  # of each parameter's prior
    n_parameters: int

    def __init__(self, tested: np.ndarray) -> None:
        self.tested = tested
        self.patterns = class_patterns(tested.shape[1])
        self.tested_before = np.cumsum(tested, axis=0) > tested
        states = np.arange(len(self.patterns))
        self.possible = [(states[:, None] ^ states) & untested == 0 for untested in class_numbers(~tested)]
        self.possible[0] = self.possible[0][:1]

    @abstractmethod
    def start(self) -> np.ndarray:
        """Parameters under which every possible move is equally likely."""

    @abstractmethod
    def tables(self, values: np.ndarray) -> list[np.ndarray]:
        """The probabilities of the moves."""

    @abstractmethod
    def maximize(self, moves: Tables, values: np.ndarray) -> np.ndarray:
        """The M-step, from the expected numbers of students who make each move."""

    @abstractmethod
    def score(self, moves: Tables, tables: Tables) -> np.ndarray:
        """The gradient of the log-likelihood, in the log odds that `shifted` changes."""

    @abstractmethod
    def shifted(self, values: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The parameters, with `change` added to their log odds."""

    @abstractmethod
    def interior(self, moves: Tables) -> np.ndarray:
        """The positions of the log odds that are free: neither on the boundary, nor fixed by the others."""

    @abstractmethod
    def search_gradient(self, moves: Tables, tables: Tables, values: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The gradient of the objective by `position`, where EM would take `step`."""

    def log_prior(self, values: np.ndarray) -> float:
        """Up to a constant."""
        return 0.0

    def position(self, values: np.ndarray) -> np.ndarray:
        """The coordinates of the search."""
        return values

    def values_at(self, position: np.ndarray) -> np.ndarray:
        """The inverse of `position`."""
        return position

    def revived(self, values: np.ndarray, moves: Tables) -> np.ndarray:
        """The parameters, with those probabilities lifted that are almost 0 but growing."""
        return values


class Saturated(Transitions):
    """Every move has its own probability, and these are the parameters (Madison & Bradshaw, 2018)."""

    name = "saturated"

    def __init__(self, tested: np.ndarray) -> None:
        super().__init__(tested)
        self._floor = _LEAST * np.vstack(self.possible)
        self._rows = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, self.possible)]))]
        self.precision = np.zeros(self._floor.size)
        self.n_parameters = int(2 ** self.tested_before.sum(axis=1) @ (2 ** tested.sum(axis=1) - 1))

    def _normalised(self, odds: np.ndarray) -> np.ndarray:
        odds = odds.reshape(self._floor.shape) * (self._floor > 0) + self._floor
        return (odds / odds.sum(axis=1, keepdims=True)).ravel()

    def start(self) -> np.ndarray:
        return self._normalised(self._floor)

    def tables(self, values: np.ndarray) -> list[np.ndarray]:
        stacked = values.reshape(self._floor.shape)
        return [stacked[rows] for rows in self._rows]

    def maximize(self, moves: Tables, values: np.ndarray) -> np.ndarray:
        return self._normalised(np.concatenate(moves))

    def score(self, moves: Tables, tables: Tables) -> np.ndarray:
        counts = np.concatenate(moves)
        return (counts - counts.sum(axis=1, keepdims=True) * np.concatenate(tables)).ravel()

    def shifted(self, values: np.ndarray, change: np.ndarray) -> np.ndarray:
        odds = (values * np.exp(change)).reshape(self._floor.shape)
        return (odds / odds.sum(axis=1, keepdims=True)).ravel()

    def interior(self, moves: Tables) -> np.ndarray:
        counts = np.concatenate(moves)
        counts[np.arange(len(counts)), counts.argmax(axis=1)] = 0
        return np.flatnonzero(counts > EMPTY)

    def search_gradient(self, moves: Tables, tables: Tables, values: np.ndarray, step: np.ndarray) -> np.ndarray:
        return 4 * np.concatenate(moves).sum(axis=1).repeat(len(self.patterns)) * step

    def position(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(values)

    def values_at(self, position: np.ndarray) -> np.ndarray:
        return self._normalised(position**2)

    def revived(self, values: np.ndarray, moves: Tables) -> np.ndarray:
        counts = np.concatenate(moves)
        expected = counts.sum(axis=1, keepdims=True) * values.reshape(counts.shape)
        is_growing = (counts < _REVIVED / 3) & (counts > 1.01 * expected)
        return self._normalised(np.where(is_growing, _REVIVED, expected)) if is_growing.any() else values


class Pairwise(Transitions):
    """The log odds of a move are a sum over attributes and pairs of them, with weak normal priors.

    Each tested attribute has a level, an association with each other one, and an effect of each earlier mastery.
    """

    name = "pairwise"

    def __init__(self, tested: np.ndarray) -> None:
        super().__init__(tested)
        self._features, priors = zip(*map(self._terms, range(len(tested))), strict=True)
        self._places = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, priors)]))]
        self._mean, deviations = np.concatenate(priors).T
        self.precision = deviations**-2
        self.n_parameters = len(self._mean)
        self._offsets = [np.where(possible, 0, -np.inf) for possible in self.possible]

    def _terms(self, time: int) -> tuple[np.ndarray, list[tuple[float, float]]]:
        """The features of the moves (earlier states x states x terms), and each term's prior."""
        centred = self.patterns.T - 0.5
        now, before = np.flatnonzero(self.tested[time]), np.flatnonzero(self.tested_before[time])
        terms = [(centred[k], _LEVEL) for k in now]
        terms += [(centred[j] * centred[k], _ASSOCIATION) for j, k in combinations(now, 2)]
        terms += [
            (np.outer(centred[j], centred[k]), _PERSISTENCE if j == k else _TRANSFER) for j in before for k in now
        ]
        features = [np.broadcast_to(feature, self.possible[time].shape) for feature, _ in terms]
        return np.stack(features, axis=2), [prior for _, prior in terms]

    def _table(self, time: int, own: np.ndarray) -> np.ndarray:
        return softmax(self._features[time] @ own + self._offsets[time])

    def _score(self, time: int, counts: np.ndarray, table: np.ndarray) -> np.ndarray:
        residuals = counts - counts.sum(axis=1, keepdims=True) * table
        return residuals.ravel() @ self._features[time].reshape(table.size, -1)

    def start(self) -> np.ndarray:
        return np.zeros(self.n_parameters)

    def tables(self, values: np.ndarray) -> list[np.ndarray]:
        return [self._table(time, values[place]) for time, place in enumerate(self._places)]

    def maximize(self, moves: Tables, values: np.ndarray) -> np.ndarray:
        return np.concatenate([self._improved(t, moves[t], values[place]) for t, place in enumerate(self._places)])

    def _improved(self, time: int, counts: np.ndarray, start: np.ndarray) -> np.ndarray:
        features, place = self._features[time], self._places[time]
        precision, sizes = self.precision[place], counts.sum(axis=1, keepdims=True)

        def evaluate(own: np.ndarray) -> tuple[float, Derivatives]:
            table, distances = self._table(time, own), own - self._mean[place]

            def derivatives() -> tuple[np.ndarray, np.ndarray]:
                deviations = (features - table[:, None] @ features) * np.sqrt(sizes * table)[:, :, None]
                root = deviations.reshape(table.size, -1)
                return self._score(time, counts, table) - precision * distances, root.T @ root + np.diag(precision)

            return float(np.vdot(counts, np.log(table + 1e-300)) - precision @ distances**2 / 2), derivatives

        return maximize(evaluate, start, tolerance=0, most_steps=1, longest_step=2.0).values

    def score(self, moves: Tables, tables: Tables) -> np.ndarray:
        return np.concatenate([self._score(time, moves[time], table) for time, table in enumerate(tables)])

    def shifted(self, values: np.ndarray, change: np.ndarray) -> np.ndarray:
        return values + change

    def interior(self, moves: Tables) -> np.ndarray:
        return np.arange(self.n_parameters)

    def search_gradient(self, moves: Tables, tables: Tables, values: np.ndarray, step: np.ndarray) -> np.ndarray:
        return self.score(moves, tables) - self.precision * (values - self._mean)

    def log_prior(self, values: np.ndarray) -> float:
        return -float(self.precision @ (values - self._mean) ** 2) / 2


STRUCTURES: dict[str, type[Transitions]] = {"saturated": Saturated, "pairwise": Pairwise}
