"""The run of one Markov chain: compiled sweeps over students and items, in turns with updates of the class prior."""

import math
from typing import NamedTuple

import numpy as np

from mixdiag.diagnosis.bayes.class_prior import ClassPrior
from mixdiag.diagnosis.bayes.sweeps import Chain, Items, Students, sweep

_WARM_UP = 0.25  # the share of a chain that is dropped
_ANSWERS_PER_MOVE = 100  # that a sweep reads for each move of the items, above which the items get two passes
_ITEM_ADAPTATION, _CLASS_ADAPTATION = 0.1, 0.2
_RESCALING = 12  # turns between fits of the class prior's proposals
_REVERSING = 5  # turns between those in which students try the reverse of their whole profile, which costs most


class Length(NamedTuple):
    n_turns: int
    n_sweeps: int  # in each turn
    room: int  # the most draws, those of the warm-up included


class Draw(NamedTuple):
    success: np.ndarray  # (cells,)
    logits: np.ndarray  # (design columns, classes)


class Run:
    """It starts from the items' `state`, and from students in random classes. `fixed` are the other cells' chances."""

    def __init__(
        self, students: Students, items: Items, state: np.ndarray, fixed: np.ndarray, prior: ClassPrior, seed: list[int]
    ) -> None:
        self._students = students
        self._items = items
        self._prior = prior
        self._rng = np.random.default_rng(seed)
        self._n_turns = 0
        self._spacing = 1  # turns for each draw
        self._draws: list[Draw] = []

        classes = self._rng.integers(len(students.outcomes), size=len(students.weights))
        members = np.zeros(prior.odds.shape)
        np.add.at(members, (students.rows, classes), students.weights)
        chances = np.append(np.full(len(items.links), 0.5), fixed).clip(1e-12, 1 - 1e-12)
        logs = np.log(np.column_stack([1 - chances, chances])).ravel()
        starts = students.starts[-1].astype(int)  # of the last move, which lists all answers
        owners = np.repeat(np.arange(len(classes)), np.diff(starts))
        outcomes = students.outcomes[classes[owners], students.answers[starts[0] :]]
        self._chain = Chain(
            state=state.copy(),
            logs=logs,
            step_sizes=np.full(len(items.moves), 0.5),
            classes=classes.astype(np.uint32),
            members=members,
            counts=np.bincount(outcomes, students.weights[owners], len(logs)),
            trial_state=state.copy(),
            trial_logs=logs.copy(),
            chances=np.empty_like(logs),
            inverses=np.empty_like(logs),
        )

    @property
    def draws(self) -> list[Draw]:
        """Those after the warm-up, evenly spaced."""
        return self._draws[math.ceil(_WARM_UP * len(self._draws)) :]

    def until(self, length: Length) -> "Run":
        """Go on until the chain has this `length`. The first call's warm-up tunes the steps."""
        n_turns, n_sweeps, room = length
        while n_turns > room * self._spacing:
            self._spacing *= 2
            del self._draws[1::2]
        n_tuning = 0 if self._n_turns else _WARM_UP * n_turns
        for turn in range(self._n_turns, n_turns):
            self._take_turn(turn, n_sweeps, is_tuning=turn < n_tuning)
            if turn % self._spacing == 0:
                logits = self._prior.draw_logits(self._chain.members, self._rng)
                self._draws.append(Draw(np.exp(self._chain.logs[1::2]), logits))
        self._n_turns = n_turns
        return self

    def _take_turn(self, turn: int, n_sweeps: int, *, is_tuning: bool) -> None:
        chain, students, items, prior, rng = self._chain, self._students, self._items, self._prior, self._rng
        if is_tuning and turn % _RESCALING == 0:
            prior.rescale(chain.members.sum(axis=1))
        n_moves = students.neighbours.shape[1] - (turn % _REVERSING > 0)
        n_passes = 1 + (len(students.answers) > _ANSWERS_PER_MOVE * len(items.moves))
        of_students = (n_sweeps, n_moves, len(chain.classes))
        of_items = (n_sweeps * n_passes, len(items.moves))
        noise = rng.random(of_students), rng.standard_normal(of_items), rng.standard_exponential(of_items)
        sweep(chain, students, items, prior.odds, prior.urn, is_tuning * _ITEM_ADAPTATION, *noise)
        prior.update(chain.members, rng, is_tuning * _CLASS_ADAPTATION)
