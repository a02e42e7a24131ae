"""Whether the design can determine the parameters, whatever the number of students.

Conditions on the Q-matrix (Gu & Xu, 2019, 2021) prove that it can; failing them proves nothing. The rank of the scores
at a generic point, away from any boundary, proves that it cannot; a full rank shows only that no nearby parameters fit
as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from mixdiag.core.errors import listing
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.diagnosis.estimation.em import Problem, equivalence_sets
from mixdiag.diagnosis.estimation.item_blocks import Form
from mixdiag.diagnosis.estimation.structures import Saturated
from mixdiag.diagnosis.uncertainty.derivatives import MAX_FREE_CLASSES, Derivatives
from mixdiag.diagnosis.uncertainty.information import MAX_CELLS, Information
from mixdiag.latent.fragments import encode
from mixdiag.latent.likelihood import ResponsePatterns
from mixdiag.latent.sample import Sample
from mixdiag.latent.steps import Steps

IDENTIFIED = "identified"
NOT_IDENTIFIED = "not identified"
UNDETERMINED = "undetermined"
_MOST_BOOKLETS = 200


def _matching(offers: Sequence[Sequence[int]], n_attributes: int, copies: int) -> set[int] | None:
    """Steps such that each attribute has `copies` of its own, where `offers[s]` lists those that step s can serve."""
    able = [[s for s, offer in enumerate(offers) if k in offer] for k in range(n_attributes)]
    serving: dict[int, int] = {}

    def assign(attribute: int, tried: set[int]) -> bool:
        for step in sorted(able[attribute], key=lambda s: (s in serving, len(offers[s]))):
            if step not in tried:
                tried.add(step)
                if step not in serving or assign(serving[step], tried):
                    serving[step] = attribute
                    return True
        return False

    return set(serving) if all(assign(k, set()) for k in range(n_attributes) for _ in range(copies)) else None


def _meets_dina_conditions(required: np.ndarray) -> bool:
    """Each attribute has an item of its own and three in all, and the other items tell the attributes apart."""
    is_single = required.sum(axis=1) == 1
    if not required[is_single].any(axis=0).all() or required.sum(axis=0).min() < 3:
        return False
    others = np.delete(required, (required & is_single[:, None]).argmax(axis=0), axis=0)
    return len({column.tobytes() for column in others.T}) == required.shape[1]


@dataclass(frozen=True, eq=False)
class Identification:
    problem: Problem
    required: np.ndarray  # (steps, attributes)
    steps: Steps
    sample: Sample
    attributes: tuple[str, ...]

    @cached_property
    def _offers(self) -> list[list[int]]:
        """For each step, the attributes that have an effect of their own on it."""
        n_attributes = self.required.shape[1]
        forms = self.problem.items.forms
        of_forms = {
            form: [n_attributes - term.mask.bit_length() for term in form.terms if term.mask.bit_count() == 1]
            for form in {form for form in forms if isinstance(form, Form)}
        }
        return [
            of_forms[form]
            if isinstance(form, Form) and form.model != "nida"
            else np.flatnonzero(required & (required.sum() == 1)).tolist()
            for form, required in zip(forms, self.required, strict=True)
        ]

    def _identifies(self, together: np.ndarray) -> bool:
        """Whether these steps, given together, meet a sufficient condition."""
        forms = [self.problem.items.forms[s] for s in together]
        required = self.required[together]
        models = {form.model if isinstance(form, Form) else "fixed" for form in forms}
        if models in ({"dina"}, {"dino"}) and _meets_dina_conditions(required):
            return True
        offers = [self._offers[s] for s in together]
        if _matching(offers, required.shape[1], 3):
            return True
        if (used := _matching(offers, required.shape[1], 2)) is None or len(used) == len(together):
            return False
        rest = self.problem.items.cells[np.delete(together, sorted(used))]
        return equivalence_sets(rest).max() + 1 == rest.shape[1]

    def _booklets(self, firsts: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Sets of items that were given together, by first step, with the group that took them. Longest first."""
        patterns = self.problem.patterns
        design = self.problem.structure.design
        groups = patterns.groups * (len(design) == design.shape[1])  # under a regression, rows share their parameters
        if patterns.steps.min() >= 0:
            return [(group, firsts) for group in range(groups[-1] + 1)]
        given = patterns.steps.take(firsts, axis=1) >= 0
        hashes = encode(given.view(np.int8), 8)[1]
        distinct = np.unique(hashes * (int(groups.max()) + 1) + groups, return_index=True)[1]
        distinct = distinct[np.argsort(-given[distinct].sum(axis=1), kind="stable")]
        if len(distinct) > _MOST_BOOKLETS:  # scattered blanks: keep the longest with each item, and of each group
            of_groups = np.unique(groups[distinct], return_index=True)[1]
            distinct = distinct[np.union1d(given[distinct].argmax(axis=0), of_groups)]
        return [(groups[row], firsts[given[row]]) for row in distinct]

    def _meets_conditions(self) -> bool:
        """Whether every item and group is identified: by a booklet on its own, or by its link to identified items.

        Only first steps count, because a later step is seen only after a pass on the one before.
        """
        firsts = np.flatnonzero(np.diff(self.steps.items, prepend=-1))
        waiting = self._booklets(firsts)
        known = self.problem.items.cells[:, 0] >= self.problem.items.n_free_cells
        groups = {group for group, _ in waiting}
        for attempt in range(len(waiting)):
            unsettled = []
            for group, together in waiting:
                is_linked = _matching([self._offers[s] for s in together[known[together]]], self.required.shape[1], 1)
                if is_linked or (attempt == 0 and self._identifies(together)):
                    known[together] = True
                    groups.discard(group)
                    if known[firsts].all() and not groups:
                        return True
                else:
                    unsettled.append((group, together))
            if len(unsettled) == len(waiting):
                break
            waiting = unsettled
        return False

    @cached_property
    def _swaps(self) -> list[tuple[int, int]]:
        """The pairs of attributes that could swap names and leave the model as it is."""
        forms = self.problem.items.forms
        patterns = self.problem.structure.patterns
        last = self.required.shape[1] - 1
        columns = [column.tobytes() for column in self.required.T]
        found = []
        for one, other in combinations(range(last + 1), 2):
            if columns[one] != columns[other] or patterns[:, one].sum() != patterns[:, other].sum():
                continue  # an item or the hierarchy tells them apart
            pair = 1 << (last - one) | 1 << (last - other)
            masks = [
                {term.mask for term in form.terms} if isinstance(form := forms[s], Form) else set()
                for s in np.flatnonzero(self.required[:, one]).tolist()
            ]
            if all(own and own == {m ^ pair if (m & pair).bit_count() == 1 else m for m in own} for own in masks):
                found.append((one, other))
        return found

    @property
    def exchangeable(self) -> tuple[int, ...]:
        """The attributes that could swap names with another."""
        return tuple(sorted({attribute for pair in self._swaps for attribute in pair}))

    def is_swapped(self, sets: np.ndarray) -> np.ndarray:
        """For each set of attributes (sets x attributes), whether such a swap would make it another set."""
        first, second = np.array(self._swaps, int).reshape(-1, 2).T
        return (sets[:, first] != sets[:, second]).any(axis=1)

    @cached_property
    def verdict(self) -> tuple[str, str]:
        """The verdict, and its reason in a sentence."""
        problem = self.problem
        if problem.has_equivalents and isinstance(problem.structure, Saturated):
            n_sets = problem.equivalents.max() + 1
            n_classes = len(problem.equivalents)
            return NOT_IDENTIFIED, f"The items tell only {n_sets:,} of the {n_classes:,} profiles apart."
        if self.exchangeable:
            names = listing(self.attributes[k] for k in self.exchangeable)
            return NOT_IDENTIFIED, f"The same items require {names}, so their names could be swapped."
        if self._meets_conditions():
            return IDENTIFIED, "The Q-matrix meets a sufficient condition."
        if (generic := self.generic) is None:
            return (
                UNDETERMINED,
                "The Q-matrix meets no sufficient condition, and the model is too large for a rank test.",
            )
        if generic.rank < generic.at.n_parameters:
            return (
                NOT_IDENTIFIED,
                f"The model has {generic.at.n_parameters} parameters, but its rank is {generic.rank}.",
            )
        if not problem.items.n_parameters:
            return IDENTIFIED, "The item parameters are fixed, and the class proportions have full rank."
        return UNDETERMINED, "The model has full rank, but the Q-matrix meets no sufficient condition."

    @cached_property
    def generic(self) -> Information | None:
        """The scores of simulated students who took the same booklets, at random parameters; None if too large."""
        items = self.problem.items
        structure = self.problem.structure
        rng = np.random.default_rng(0)
        n_free_classes = (
            len(structure.design) * self.problem.equivalents.max() if isinstance(structure, Saturated) else 0
        )
        if items.n_cells > MAX_CELLS or n_free_classes > MAX_FREE_CLASSES:
            return None
        low = rng.uniform(0.1, 0.25, (2, len(self.steps)))
        of_items = items.start(low[0], 1 - low[1], rng.uniform(-0.08, 0.08, items.n_cells))
        of_structure = structure.start(rng.uniform(-0.3, 0.3, int(self.required.shape[1])))
        counts = structure.proportions(of_structure) * rng.lognormal(0, 0.5, len(structure.patterns))
        of_structure = structure.maximize(counts, of_structure)

        chosen = self._takers(max(1000, 5 * min(items.n_parameters + structure.n_parameters, MAX_CELLS)), rng)
        rows = None if self.sample.rows is None else self.sample.rows[chosen]
        classes = rng.integers(len(structure.patterns), size=len(chosen))  # the rank needs variety, not realism
        scores = self.steps.draw(items.cell_probabilities(of_items)[items.cells], classes, rng)
        scores[self.sample.scores[chosen] < 0] = -1
        simulated = Problem(ResponsePatterns.from_steps(self.steps.expand(scores), groups=rows), items, structure)
        equivalents = (
            self.problem.equivalents if isinstance(structure, Saturated) else np.arange(len(structure.patterns))
        )
        with single_threaded_blas():
            at = Derivatives(simulated, np.append(of_items, of_structure), equivalents, hold=False)
            return None if at.holds_proportions else Information(at)

    def _takers(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Students to copy the blanks and groups of: half as they come, half with each booklet equally likely."""
        sample = self.sample
        booklets = ResponsePatterns.from_steps((sample.scores >= 0).view(np.int8), groups=sample.rows)
        examples = np.empty(len(booklets.weights), int)
        examples[booklets.index] = np.arange(len(sample.ids))
        common = rng.choice(examples, size, p=booklets.weights / booklets.weights.sum())
        return np.append(common, np.resize(rng.permutation(examples), max(size, min(len(examples), 20_000))))
