"""From the responses and what the user knows to the arrays of a search, and from its solution back to a Q-matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixdiag.core.errors import InputError, option
from mixdiag.data import QMatrix, Responses
from mixdiag.diagnosis.estimation.em import Problem
from mixdiag.diagnosis.estimation.item_blocks import ItemBlocks
from mixdiag.diagnosis.estimation.specification import step_forms
from mixdiag.diagnosis.estimation.structures import Saturated
from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.diagnosis.uncertainty.identifiability import Identification
from mixdiag.discovery.names import LEARNED_PREFIX
from mixdiag.discovery.search.fitting import Answers, Solution
from mixdiag.discovery.search.moves import Rules, most_attributes
from mixdiag.latent.likelihood import ResponsePatterns
from mixdiag.latent.sample import Sample
from mixdiag.latent.steps import Steps

MOST_ATTRIBUTES = 10
_USUAL_SIZES = range(2, 9)


@dataclass(frozen=True, eq=False)
class Design:
    """The students and steps that a search models. Items on which all have the same score are not among them."""

    responses: Responses
    partial: QMatrix | None  # its entries are kept
    own: QMatrix | None  # it is a rival

    @cached_property
    def steps(self) -> Steps:
        return Steps.found_in(self.responses.scores)

    @cached_property
    def modelled(self) -> np.ndarray:
        """The positions of the items that vary."""
        return np.unique(self.steps.items)

    @cached_property
    def items(self) -> list[str]:
        return [self.responses.items[position] for position in self.modelled]

    @cached_property
    def passes(self) -> np.ndarray:
        """Students x steps: 1 passed, 0 failed, -1 not attempted."""
        return np.ascontiguousarray(self.steps.expand(self.responses.scores))

    @cached_property
    def answers(self) -> Answers:
        return Answers.of(self.passes, np.searchsorted(self.modelled, self.steps.items))

    @cached_property
    def sample(self) -> Sample:
        """The students, with their scores on the items that vary."""
        responses = self.responses
        scores = responses.scores[:, self.modelled]
        return Sample(ids=responses.ids, scores=scores, extras=responses.extras, left_out=(responses.excluded,))

    def rules(self, per_item: int) -> Rules:
        """What is given, and what is open."""
        if self.partial is None or self.partial.unknown is None:
            nothing = np.zeros((len(self.modelled), 0), bool)
            return Rules(nothing, nothing, per_item)
        return Rules(self.partial.matrix[self.modelled], self.partial.unknown[self.modelled], per_item)

    def sizes(self, asked: Sequence[int] | None) -> list[int]:
        """The numbers of attributes to try: of those `asked`, all that so many items can identify."""
        n_given = len(self.partial.attributes) if self.partial else 0
        asked = asked or ([n_given] if n_given else _USUAL_SIZES)
        if asked[-1] < n_given:
            raise InputError(
                f"The partial Q-matrix has {n_given} attributes, and all are kept. Raise {option('attributes')}, or "
                "delete columns."
            )
        most = max(most_attributes(len(self.modelled)), n_given)
        if not (sizes := [size for size in asked if n_given <= size <= most]):
            raise InputError(
                f"{self.responses.source} has {len(self.modelled)} items whose scores vary, and {asked[0]} attributes "
                f"need three items each to be identified. Add items, or lower {option('attributes')}."
            )
        return sizes

    def qmatrix(self, solution: Solution) -> QMatrix:
        """The solution with names. An item that does not vary is listed only if an attribute was given for it."""
        given = self.partial.attributes if self.partial else ()
        matrix = np.zeros((len(self.responses.items), solution.n_attributes), bool)
        if self.partial:
            matrix[:, : len(given)] = self.partial.matrix
        matrix[self.modelled] = solution.needs[self.answers.firsts]
        numbered = (f"{LEARNED_PREFIX}{number + 1}" for number in range(2 * solution.n_attributes))
        names = (*given, *(name for name in numbered if name not in given))[: solution.n_attributes]
        whole = QMatrix(
            items=self.responses.items, attributes=names, matrix=matrix, half_points=self.responses.half_points
        )
        return whole.take(np.flatnonzero(matrix.any(axis=1)))

    def identifiability(self, solution: Solution) -> tuple[str, str]:
        """The verdict and the reason that a diagnosis by the LCDM will give, with these booklets."""
        qmatrix = self.qmatrix(solution)
        qmatrix = qmatrix.take(np.isin(qmatrix.items, self.items))
        steps = Steps.found_in(self.sample.scores)
        patterns = class_patterns(solution.n_attributes)
        models = dict.fromkeys(qmatrix.items, "lcdm")
        forms = step_forms(qmatrix, steps, np.arange(len(patterns)), models=models, order=None, drop={}, fixed=None)
        items = ItemBlocks(forms, steps.levels, monotone=True)
        problem = Problem(ResponsePatterns.from_steps(self.passes), items, Saturated(patterns, np.ones((1, 1))))
        return Identification(problem, solution.needs, steps, self.sample, qmatrix.attributes).verdict
