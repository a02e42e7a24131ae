"""The forward-backward recursions. Their cost is occasions x classes^2 a student. Students lie along the last axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixdiag.diagnosis.profiles import class_patterns

_BLOCK_CELLS = 2**15  # students x classes
_FEWEST_IN_BLOCK = 512  # students


class Emissions(NamedTuple):
    """P(an occasion's answers | class), up to a factor for each student."""

    likelihoods: list[np.ndarray]  # for each occasion, classes x students
    log_factors: np.ndarray  # (students,)


@dataclass(frozen=True, eq=False)
class Block:
    """The answers of some students of one group."""

    group: int
    rows: np.ndarray  # the students' positions
    weights: np.ndarray
    steps: list[np.ndarray]  # for each occasion, the steps that any of them attempted
    outcomes: list[np.ndarray]  # for each occasion, (failures then successes on those steps) x students

    def emissions(self, success: np.ndarray) -> Emissions:
        """Under the chances `success`, which are steps x classes."""
        log_failure, log_success = np.log1p(-success), np.log(success)
        likelihoods, log_factors = [], np.zeros(len(self.rows))
        for steps, outcomes in zip(self.steps, self.outcomes, strict=True):
            logs = np.concatenate([log_failure[steps], log_success[steps]]).T @ outcomes
            largest = logs.max(axis=0)
            logs -= largest
            likelihoods.append(np.exp(logs, out=logs))
            log_factors += largest
        return Emissions(likelihoods, log_factors)


def blocks_of(
    outcomes: np.ndarray, n_classes: int, weights: np.ndarray | None = None, groups: np.ndarray | None = None
) -> list[Block]:
    """Cut `outcomes` (occasions x students x steps: 1, 0, or -1 for a blank) into blocks that fit the cache."""
    n_students = outcomes.shape[1]
    weights = np.ones(n_students) if weights is None else weights
    groups = np.zeros(n_students, int) if groups is None else groups
    blocks = []
    for group in np.unique(groups).tolist():
        members = np.flatnonzero(groups == group)
        n_blocks = -(-len(members) // max(_BLOCK_CELLS // n_classes, _FEWEST_IN_BLOCK))
        for rows in np.array_split(members, n_blocks):
            answers = outcomes[:, rows].transpose(0, 2, 1)
            steps = [np.flatnonzero(each.max(axis=1) >= 0) for each in answers]
            given = [each[taken] for each, taken in zip(answers, steps, strict=True)]
            indicators = [np.concatenate([each == 0, each == 1]).astype(float, order="C") for each in given]
            blocks.append(Block(group, rows, weights[rows], steps, indicators))
    return blocks


class Paths:
    """The posterior of the paths of a `block`, given its `emissions` and the transition `tables`."""

    def __init__(self, block: Block, emissions: Emissions, tables: Sequence[np.ndarray]) -> None:
        self.block = block
        self.tables = tables
        self._forward = [np.ones((1, len(block.rows)))]  # P(state | answers so far), before each occasion
        self._ahead = []  # P(this and later answers | state), over their probability given the earlier answers
        self.log_likelihoods = emissions.log_factors
        for table, likelihoods in zip(tables, emissions.likelihoods, strict=True):
            predicted = table.T @ self._forward[-1]
            totals = np.einsum("cs,cs->s", predicted, likelihoods)
            self._ahead.append(likelihoods * (1 / totals))
            self._forward.append(np.multiply(predicted, self._ahead[-1], out=predicted))
            self.log_likelihoods = self.log_likelihoods + np.log(totals)
        self.states = self._forward[1:]  # P(state | all answers), on each occasion
        for time in reversed(range(len(tables) - 1)):
            backward = tables[time + 1] @ self._ahead[time + 1]
            self._ahead[time] *= backward
            self.states[time] = np.multiply(self.states[time], backward, out=backward)

    def moves(self) -> list[np.ndarray]:
        """For each occasion, the expected weight of the students who make each move."""
        return [
            table * ((before * self.block.weights) @ ahead.T)
            for table, before, ahead in zip(self.tables, self._forward, self._ahead, strict=False)
        ]

    def answers(self, n_steps: int) -> np.ndarray:
        """The expected weight of the answers: occasions x (failures, successes) x steps x classes."""
        block = self.block
        counts = np.zeros((len(self.states), 2, n_steps, len(self.states[0])))
        for own, steps, outcomes, states in zip(counts, block.steps, block.outcomes, self.states, strict=True):
            own[:, steps] = (outcomes @ (states * block.weights).T).reshape(2, len(steps), len(states))
        return counts

    @cached_property
    def mastery(self) -> np.ndarray:
        """The probabilities of mastery (now, before, at both times) x occasions x attributes x students.

        "Before" is when the attribute was last tested.
        """
        n_attributes = len(self.states[0]).bit_length() - 1
        patterns = class_patterns(n_attributes).T
        mastery = np.zeros((3, len(self.states), n_attributes, len(self.block.rows)))
        now, before, both = mastery
        for time, states in enumerate(self.states):
            now[time] = patterns.astype(float) @ states
        before[1:] = now[:-1]
        for k, masters in enumerate(map(np.flatnonzero, patterns)):
            for time in range(1, len(self.states)):
                staying = self.tables[time][masters[:, None], masters] @ self._ahead[time][masters]
                both[time, k] = np.einsum("cs,cs->s", self._forward[time][masters], staying)
        return mastery
