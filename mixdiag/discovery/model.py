"""The specification of a search for a Q-matrix, and running it."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral
from operator import call
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from mixdiag.core.arguments import check_whole_number
from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.parallel import map_tasks, single_threaded_blas
from mixdiag.core.privacy import rare_items
from mixdiag.core.progress import advance, note
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import Layout, QMatrix, Responses, as_responses, as_test, check_limit
from mixdiag.diagnosis.reporting.facts import exclusion_facts
from mixdiag.diagnosis.uncertainty.identifiability import NOT_IDENTIFIED
from mixdiag.discovery import findings, held_out, tables
from mixdiag.discovery.design import MOST_ATTRIBUTES, Design
from mixdiag.discovery.names import LEARNED, STABLE
from mixdiag.discovery.resampling import Resamples, resample
from mixdiag.discovery.result import QLearnerResult
from mixdiag.discovery.search.fitting import Answers, Solution
from mixdiag.discovery.search.moves import most_attributes
from mixdiag.discovery.search.sizes import search
from mixdiag.discovery.wording import Stems

Value = TypeVar("Value")

FEWEST_TO_LEARN = 50  # students
MOST_STUDENTS = 10_000


@dataclass(frozen=True, eq=False)
class QLearner:
    """A search for the Q-matrix that the responses support.

    Parameters
    ----------
    qmatrix : path, table or QMatrix, optional
        With blank cells or rows, or `?`: those are learned, and the rest is kept. Without any: a Q-matrix is learned
        afresh, and compared with this one.
    attributes : int, range or str, optional
        The number of attributes, or the numbers to choose among, such as `"2-6"`. By default 2 to 8, or as many as a
        partial Q-matrix has.
    per_item : int, default 3
        The most attributes of one item, unless more are given.
    folds : int, default 5
        The parts of the students that are held out in turn.
    resamples : int, default 20
        The bootstrap samples behind each entry's stability.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> mastery = rng.random((300, 2)) < 0.5
    >>> chances = np.where(mastery.repeat(4, axis=1), 0.9, 0.1)
    >>> responses = pd.DataFrame(rng.binomial(1, chances), columns=[f"q{j}" for j in range(8)])
    >>> learned = QLearner(resamples=5).fit(responses)
    >>> learned.recommendation
    'learned'
    >>> learned.qmatrix.matrix.T.astype(int).tolist()
    [[1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1, 1, 1]]
    """

    qmatrix: TableSource | QMatrix | None = None
    _: KW_ONLY
    attributes: int | str | Sequence[int] | None = None
    per_item: int = 3
    folds: int = 5
    resamples: int = 20

    def __post_init__(self) -> None:
        _sizes(self.attributes)
        check_whole_number("per_item", self.per_item)
        check_whole_number("folds", self.folds, least=2)
        check_limit(self.folds, FEWEST_TO_LEARN, "folds", "Five or ten are usual.")
        check_whole_number("resamples", self.resamples, least=2)

    def fit(
        self,
        responses: TableSource | Responses,
        *,
        items: TableSource | None = None,
        language: str = "en",
        layout: Layout | None = None,
        seed: int = DEFAULT_SEED,
    ) -> QLearnerResult:
        """Search, and check what is found on held-out and resampled students.

        Parameters
        ----------
        responses : path, table or Responses
            Scores, with a row for each student and a column for each item. A blank means not given.
        items : path or table, optional
            The items' stems, from which labels are suggested. Items without responses get suggested attributes.
        language : str, default "en"
            The language of the stems.
        layout : Layout, optional
            How to read the files.
        seed : int, default 0
            The seed of the folds and resamples. The Q-matrix depends on it only beyond 10,000 students.

        Returns
        -------
        QLearnerResult
        """
        check_whole_number("seed", seed, least=0)
        rng = np.random.default_rng(seed)
        design = self._design(responses, layout, rng)
        stems = None if items is None else Stems.read(items, design.responses.items, language, layout)
        with single_threaded_blas():
            result = self._learn(design, rng)
        result = result if stems is None else _with_stems(result, stems, design)
        warn(*result.facts()["cautions"])
        return result

    def _design(self, source: TableSource | Responses, layout: Layout | None, rng: np.random.Generator) -> Design:
        """With the students shuffled in a way that does not depend on their order in the input."""
        if self.qmatrix is None:
            responses, given = as_responses(source, layout), None
        else:
            responses, given = as_test(source, self.qmatrix, layout, partial=True)
            remedy = f"Merge attributes, or leave out {option('qmatrix')}."
            check_limit(len(given.attributes), MOST_ATTRIBUTES, "attributes in the Q-matrix", remedy)
        if (n_students := len(responses.ids)) < FEWEST_TO_LEARN:
            raise InputError(
                f"{responses.source} has {n_students} students, too few to learn a Q-matrix from: it takes "
                f"{FEWEST_TO_LEARN} at the very least, and several hundred to do it well."
            )
        if n_students > MOST_STUDENTS:
            note(f"The Q-matrix is learned from {MOST_STUDENTS:,} of the {n_students:,} students, drawn at random.")
        order = np.lexsort(responses.scores.T)
        responses = responses.take(rng.permutation(order)[:MOST_STUDENTS])
        if given is None or given.unknown is None or not given.unknown.any():
            return Design(responses, None, given)
        if given.step_needs or given.option_labels:
            raise InputError("A Q-matrix is learned by item. Give the partial one a single row for each item.")
        if (is_idle := ~(given.matrix | given.unknown).any(axis=0)).any():
            names = listing(np.array(given.attributes)[is_idle])
            raise InputError(f"In the partial Q-matrix no item may need {names}. Leave cells blank, or delete it.")
        return Design(responses, given, None)

    def _learn(self, design: Design, rng: np.random.Generator) -> QLearnerResult:
        started = time.perf_counter()
        sizes = design.sizes(_sizes(self.attributes))
        rules = design.rules(self.per_item)
        passes = design.passes
        items = design.answers.items
        own = None if design.own is None else design.steps.needs(design.own)
        fold_of = np.arange(len(passes)) % self.folds
        splits = [(Answers.of(passes[fold_of != k], items), passes[fold_of == k]) for k in range(self.folds)]

        searches: list[Callable[[], object]] = [partial(search, design.answers, rules, sizes)]
        searches += [partial(held_out.predict, *split, rules, sizes, own) for split in splits]
        first, *rest = _run("Searching (stage 1 of 2)", searches)
        found = cast(dict[int, Solution], first)
        folds = cast(list[held_out.Fold], rest)
        solution, (verdict, reason) = _best_identified(design, found)
        solution = solution.in_order(rules.given.shape[1])
        rules = rules.widened(solution.n_attributes)
        draws = rng.integers(len(passes), size=(self.resamples, len(passes)))
        again = [partial(resample, passes, items, rules, solution, drawn) for drawn in draws]
        resamples = _run("Resampling (stage 2 of 2)", again)

        predicted = {
            model: np.concatenate([fold.log_likelihoods[model] for fold in folds]) for model in folds[0].log_likelihoods
        }
        total = float(predicted[LEARNED].sum())
        qmatrix = design.qmatrix(solution)
        made = {
            "qmatrix": qmatrix.to_table(),
            "entries": tables.entry_table(design, rules, solution, resamples),
            "attributes": tables.attribute_table(design, solution, resamples),
            "comparison": held_out.comparison(predicted),
            "sizes": tables.size_table(found, solution, folds),
        }
        if design.own is not None:
            made["given_qmatrix"] = design.own.to_frame().reset_index()
        recommendation = held_out.recommendation(predicted)
        facts: findings.DiscoveryFacts = {
            "recommendation": recommendation,
            "advice": findings.advice(recommendation, made["comparison"]),
            "n_attributes": solution.n_attributes,
            "is_additive": solution.is_additive,
            "attributes": list(qmatrix.attributes),
            "n_students": len(passes),
            **exclusion_facts(design.sample),
            "n_items": len(design.items),
            "set_aside": [item for item in design.responses.items if item not in design.items],
            "rare_items": rare_items(design.responses.items, design.responses.scores),
            "n_given_entries": int((~rules.is_open).sum()),
            "n_unstable_entries": int((made["entries"]["stability"] < STABLE).sum()),
            "identifiability": verdict,
            "identifiability_reason": reason,
            "n_folds": self.folds,
            "n_resamples": self.resamples,
            "held_out_log_likelihood": total,
            "search_gain": max(sum(held_out.with_hindsight(*split, solution) for split in splits) - total, 0.0),
            "stems": None,
            "converged": True,
            "fit_seconds": time.perf_counter() - started,
            "cautions": [],
        }
        could_grow = (
            sizes[0] < solution.n_attributes == sizes[-1] < min(most_attributes(len(design.items)), MOST_ATTRIBUTES)
        )
        facts["cautions"] += findings.cautions(made, facts, could_grow=could_grow)
        students = {"folds": _fold_table(design.responses, fold_of), "excluded": design.sample.excluded}
        return QLearnerResult(
            qmatrix=qmatrix,
            found_tables=made,
            found_facts=facts,
            resamples=_kept(design, solution, resamples),
            labels=None,
            students=students,
        )


def _sizes(attributes: int | str | Sequence[int] | None) -> list[int] | None:
    if attributes is None:
        return None
    sizes: Sequence[object] = [attributes] if np.isscalar(attributes) else cast(Sequence[int], attributes)
    if isinstance(attributes, str) and (ends := re.fullmatch(r"\s*(\d{1,3})\s*(?:[-–:]\s*(\d{1,3})\s*)?", attributes)):
        sizes = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    if not len(sizes) or not all(isinstance(size, Integral) and 1 <= int(size) <= MOST_ATTRIBUTES for size in sizes):
        raise InputError(
            f"{option('attributes', attributes)} is no number from 1 to {MOST_ATTRIBUTES}, nor a range such as 2-6."
        )
    return sorted(set(map(int, cast(Sequence[int], sizes))))


def _run(label: str, tasks: Sequence[Callable[[], Value]]) -> list[Value]:
    advance(label, 0, len(tasks))
    return list(map_tasks(call, tasks, label=label, processes=True))


def _best_identified(design: Design, found: Mapping[int, Solution]) -> tuple[Solution, tuple[str, str]]:
    reasons = []
    for solution in sorted(found.values(), key=lambda each: -each.score):
        if (verdict := design.identifiability(solution))[0] != NOT_IDENTIFIED:
            return solution, verdict
        reasons.append(verdict[1])
    remedy = "Leave more cells blank, or merge attributes." if design.partial else f"Lower {option('attributes')}."
    raise InputError(f"No identified Q-matrix was found. {reasons[0]} {remedy}")


def _kept(design: Design, solution: Solution, resamples: Sequence[Solution]) -> Resamples:
    return Resamples(
        items=tuple(design.responses.items[position] for position in design.steps.items),
        levels=design.steps.levels,
        shifts=np.array([each.success - solution.success for each in resamples], np.float32),
        proportions=np.array([each.proportions for each in resamples]),
        proposed_proportions=solution.proportions,
    )


def _fold_table(responses: Responses, fold_of: np.ndarray) -> pd.DataFrame:
    """The scores are steps of credit, by which a later diagnosis knows these students again."""
    table = replace(responses, half_points=()).to_frame()
    table.insert(0, "fold", fold_of + 1, allow_duplicates=True)
    return table.sort_index().reset_index(allow_duplicates=True)


def _with_stems(result: QLearnerResult, stems: Stems, design: Design) -> QLearnerResult:
    effects = result.entries.pivot(index="item", columns="attribute", values="effect")
    new_items, rates = stems.suggestions(result.qmatrix, design.responses.items)
    facts = result.facts()
    facts["stems"] = rates
    return replace(
        result,
        found_tables=result.found_tables | ({"new_items": new_items} if len(new_items) else {}),
        found_facts=facts,
        labels=stems.labels(effects[list(result.qmatrix.attributes)]),
    )
