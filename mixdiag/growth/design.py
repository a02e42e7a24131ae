"""What was tested when: the part of a transition model that is settled before anything is estimated."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from mixdiag.core.errors import InputError, listing
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.saving import saved
from mixdiag.data import QMatrix
from mixdiag.diagnosis.estimation.assembly import modelled_steps
from mixdiag.diagnosis.verdicts import has_evidence
from mixdiag.latent.steps import Steps


@saved("growth.design")
@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """The items, the occasions, and which attributes were tested on each.

    Attributes
    ----------
    qmatrix : QMatrix
        Which attributes each item requires.
    steps : Steps
        The steps of the items' scores that are modelled.
    time : str
        The column of occasions.
    times : tuple of str
        The occasions, in order.
    tested : ndarray of bool, (occasions, attributes)
        Whether 10 students or more answered an item that requires the attribute.
    versions : ndarray of int, (occasions, steps)
        The row of the chances of success that applies. A step has one for all occasions, unless its item is free.
    """

    qmatrix: QMatrix
    steps: Steps
    time: str
    times: tuple[str, ...]
    tested: np.ndarray
    versions: np.ndarray

    @classmethod
    def found_in(
        cls, scores: np.ndarray, qmatrix: QMatrix, time: str, times: Sequence[str], free: Collection[str]
    ) -> "Design":
        """The design of `scores` (occasions x students x items), in which the `free` items may change over time."""
        steps = modelled_steps(qmatrix, scores.reshape(-1, scores.shape[2]), None)
        needs = steps.needs(qmatrix)
        attempted = np.array([steps.expand(each) >= 0 for each in scores])
        while True:
            tested = np.array([has_evidence(each, needs).sum(axis=0) >= FEWEST_STUDENTS for each in attempted])
            usable = attempted & ~(~tested @ needs.T)[:, None]
            if np.array_equal(usable, attempted):
                break
            attempted = usable
        if empty := [name for name, row in zip(times, tested, strict=True) if not row.any()]:
            raise InputError(
                f'Fewer than {FEWEST_STUDENTS} students were tested on {listing(empty)} in column "{time}", and '
                "results about so few would give away their answers. Correct the occasion, or remove its rows."
            )
        given = attempted.any(axis=1)
        is_again = given & (given.cumsum(axis=0) > 1) & np.isin(np.array(qmatrix.items)[steps.items], list(free))
        versions = np.tile(np.arange(len(steps)), (len(times), 1))
        versions[is_again] = len(steps) + np.arange(is_again.sum())
        return cls(qmatrix=qmatrix, steps=steps, time=time, times=tuple(times), tested=tested, versions=versions)

    @property
    def version_steps(self) -> np.ndarray:
        """The step of each version."""
        return np.unique(self.versions, return_index=True)[1] % len(self.steps)

    @property
    def needs(self) -> np.ndarray:
        """Versions x attributes: what each requires."""
        return self.steps.needs(self.qmatrix)[self.version_steps]

    @property
    def intervals(self) -> list[tuple[int, int, int]]:
        """(attribute, earlier occasion, later occasion), from each test of an attribute to its next."""
        tests = [np.flatnonzero(column).tolist() for column in self.tested.T]
        return [(k, times[at - 1], times[at]) for k, times in enumerate(tests) for at in range(1, len(times))]

    def outcomes(self, scores: np.ndarray) -> np.ndarray:
        """Occasions x students x versions: 1 passed, 0 failed, -1 not attempted or about what was not `tested`."""
        outcomes = np.full((*scores.shape[:2], self.versions.max() + 1), -1, np.int8)
        for time, is_usable in enumerate(~(~self.tested @ self.steps.needs(self.qmatrix).T)):
            outcomes[time][:, self.versions[time, is_usable]] = self.steps.expand(scores[time])[:, is_usable]
        return outcomes

    def evidence(self, outcomes: np.ndarray) -> np.ndarray:
        """Occasions x attributes x students: whether the student answered an item that requires it then."""
        return np.array([has_evidence(each >= 0, self.needs).T for each in outcomes])
