"""Adding what students write to a diagnosis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.progress import note
from mixdiag.data import Layout, Texts, check_limit
from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.result import MAX_POSTERIOR_CELLS
from mixdiag.evidence import findings
from mixdiag.evidence.parameters import WritingModel
from mixdiag.evidence.reading.answers import SCORE_NAMES, Answers, read_answers
from mixdiag.evidence.reading.ratings import FEWEST_RATED
from mixdiag.evidence.reading.reader import FEWEST_ANSWERS, Learnt, learn_reader
from mixdiag.evidence.reading.screening import source_runs
from mixdiag.evidence.result import WritingFacts, WritingResult
from mixdiag.evidence.students import WithWriting
from mixdiag.evidence.weighing.decision import Decision, decide
from mixdiag.evidence.weighing.fairness import FEWEST_IN_GROUP
from mixdiag.evidence.weighing.odds import BOUND
from mixdiag.evidence.weighing.readings import Readings
from mixdiag.features.borrowing.sources import Sources, as_sources
from mixdiag.latent.checks.dif import student_groups

_MOST_CELLS = MAX_POSTERIOR_CELLS // 4


@dataclass(frozen=True, kw_only=True)
class WritingEvidence:
    """Diagnosis from items and writing together. No rater is needed, and any raters' scores are used.

    The items define the skills. Writing counts on those for which it foretells the responses, and moves the odds of
    mastery by at most 20 to 1.

    Parameters
    ----------
    sources : paths or mapping, optional
        The passages and prompts that students had before them. What is pasted from them earns nothing.
    prompt : str, optional
        The column that says which question a text answers, or "none" to join each student's texts. By default one
        that holds items' names, or has a name such as `item`, `question_id` or `prompt`.
    score_column : str, optional
        The column of raters' scores, in which a blank is an unrated answer, or "none". By default `score`.

    Examples
    --------
    >>> import mixdiag as md
    >>> from corpora import simulated_study
    >>> study = simulated_study(n_students=600)
    >>> diagnosis = md.LCDM(study.qmatrix, model="dina").fit(study.responses)
    >>> result = WritingEvidence(score_column="none").fit(diagnosis, study.texts)
    >>> gain = result.gain.set_index("attribute").loc["inference"]
    >>> gain["status"], bool(gain["accuracy_with_writing"] > gain["accuracy_items"])
    ('used', True)
    """

    sources: Sources = ()
    prompt: str | None = None
    score_column: str | None = None

    def __post_init__(self) -> None:
        for name in ("prompt", "score_column"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{name} is {value!r}, but it must be the name of a column.")
        object.__setattr__(self, "sources", as_sources(self.sources))

    def fit(
        self,
        diagnosis: LCDMResult,
        writing: TableSource | Texts,
        *,
        groups: ColumnSource | None = None,
        students: TableSources | None = None,
        layout: Layout | None = None,
    ) -> WritingResult:
        """Learn what the writing says of the skills that the items measure.

        Parameters
        ----------
        diagnosis : LCDMResult
            The fit to the items, with its students. Its seed also deals the folds.
        writing : path, table or Texts
            The texts by id. A student may have none, or several.
        groups : str or Series, optional
            Writing is withheld from any skill on which it favours one of these groups. By default they are the
            groups of the diagnosis, if it has any.
        students : path, table or sequence of them, optional
            Further tables in which to find the groups.
        layout : Layout, optional
            How to read the files.

        Returns
        -------
        WritingResult
        """
        if not isinstance(diagnosis, LCDMResult):
            raise InputError("Writing is added to a diagnosis. Pass the result of LCDM(qmatrix).fit(responses) first.")
        sample, qmatrix = diagnosis.students.sample, diagnosis.model.qmatrix
        n_cells = len(sample.ids) * len(diagnosis.model.patterns)
        check_limit(n_cells, _MOST_CELLS, "students times profiles", "Fit a sample of them, and score the rest.")
        groups = diagnosis.model.population.groups if groups is None else groups
        labels = None if groups is None else student_groups(sample, groups, students, layout)
        answers = read_answers(
            writing,
            sample,
            qmatrix.items,
            prompt=self.prompt,
            score_column=self.score_column or SCORE_NAMES,
            layout=layout,
            seed=diagnosis.seed,
        )
        sources = source_runs(as_sources(self.sources).values())
        with single_threaded_blas():
            found = _Attempt.of(diagnosis, answers, answers.repeating_items(sample, qmatrix.items), sources, labels)
            if found.decision.foretold_items:
                found = _Attempt.of(diagnosis, answers, found.with_foretold_items(diagnosis), sources, labels)
        result = _result(diagnosis, answers, found, sources, labels)
        warn(*result.writing_facts["writing_cautions"])
        return result


@dataclass(frozen=True, kw_only=True)
class _Attempt:
    """The writing as read and weighed, given which prompts are also items."""

    item_of_prompt: Mapping[str, str]
    answers: Answers
    learnt: dict[str, Learnt]
    readings: Readings
    decision: Decision

    @classmethod
    def of(
        cls,
        diagnosis: LCDMResult,
        answers: Answers,
        item_of_prompt: Mapping[str, str],
        sources: np.ndarray,
        groups: pd.Series | None,
    ) -> "_Attempt":
        by_items, qmatrix = diagnosis.students, diagnosis.model.qmatrix
        answers = answers.without_scored(by_items.sample, qmatrix.items, item_of_prompt)
        mastery = by_items.posterior() @ diagnosis.model.patterns
        learnt = {
            str(prompt): learn_reader(table, mastery, sources)
            for prompt, table in answers.table.groupby("prompt")
            if len(table) >= FEWEST_ANSWERS
        }
        readings = Readings.gather([block for one in learnt.values() for block in one.readings], *mastery.shape)
        decision = decide(diagnosis, readings, groups)
        return cls(item_of_prompt=item_of_prompt, answers=answers, learnt=learnt, readings=readings, decision=decision)

    def with_foretold_items(self, diagnosis: LCDMResult) -> dict[str, str]:
        """Also take each foretold item for the prompt whose answers go most closely with its scores."""
        found = dict(self.item_of_prompt)
        answers = self.readings.table
        said = self.decision.odds.evidence(self.readings.of_answers())[:, self.decision.odds.is_used]
        for item in self.decision.foretold_items:
            scores = diagnosis.students.sample.scores[answers["student"], diagnosis.model.qmatrix.items.index(item)]
            by_prompt = (
                pd.DataFrame(said).assign(score=scores)[scores >= 0].groupby(answers["prompt"].array[scores >= 0])
            )
            closeness = by_prompt.corr()["score"].drop("score", level=1).fillna(0)
            found[closeness.idxmax()[0]] = item
        return found


def _result(
    diagnosis: LCDMResult, given: Answers, found: _Attempt, sources: np.ndarray, groups: pd.Series | None
) -> WritingResult:
    decision, attributes = found.decision, diagnosis.model.qmatrix.attributes
    writers = WithWriting.of(diagnosis.students, found.readings, decision.odds)
    statuses = dict(zip(attributes, _statuses(diagnosis, found), strict=True))
    tables = {
        "writing_gain": findings.gain_table(writers, decision.length_odds, [*statuses.values()]).join(
            decision.held_out
        ),
        "writing_patterns": findings.pattern_table(found.learnt, decision.odds, attributes),
        "writing_agreement": findings.agreement_table(found.readings.table),
        "writing_fairness": decision.fairness,
    }
    if n_repeated := len(given.table) - len(found.answers.table):
        items = listing(dict.fromkeys(found.item_of_prompt.values()))
        note(f"{n_repeated:,} texts are already scored as {items}, so they are not counted again.")
    facts: WritingFacts = {
        **writers.facts(),
        "writing_status": statuses,
        "writing_bound": BOUND,
        "writing_groups": None if groups is None else str(groups.name),
        "n_texts_also_items": n_repeated,
        "n_writers_without_responses": given.n_unmatched,
        "writing_cautions": [*_cautions(found, groups), *writers.writing_cautions()],
    }
    model = WritingModel(
        readers={prompt: one.reader for prompt, one in found.learnt.items()},
        odds=decision.odds,
        sources=sources,
        item_of_prompt=found.item_of_prompt,
        prompt_column=given.prompt_column,
        score_column=given.score_column,
        seed=diagnosis.seed,
    )
    own = {field.name: getattr(diagnosis, field.name) for field in fields(LCDMResult)}
    tables = {name: table for name, table in tables.items() if table is not None and len(table)}
    result = WritingResult(**own, writing=model, writing_tables=tables, writing_facts=facts, writers=writers)
    # What the diagnosis has already worked out holds for this result too.
    vars(result).update({name: value for name, value in vars(diagnosis).items() if name not in vars(result)})
    return result


def _statuses(diagnosis: LCDMResult, found: _Attempt) -> Iterator[str]:
    decision = found.decision
    unfair = set() if decision.fairness is None else set(decision.fairness.query("is_unfair")["attribute"])
    gains = decision.held_out["lower"] > 0
    for name, is_used, gains_anyway in zip(
        diagnosis.model.qmatrix.attributes, decision.odds.is_used, gains, strict=True
    ):
        reasons = {
            findings.USED: is_used,
            findings.UNDETERMINED: name in diagnosis.undetermined,
            findings.UNFAIR: name in unfair,
            findings.ALREADY_ITEMS: not found.learnt and bool(found.item_of_prompt),
            findings.TOO_FEW: not found.learnt,
            findings.THROUGH_OTHERS: decision.odds.is_used.any() and gains_anyway,
        }
        yield next((status for status, holds in reasons.items() if holds), findings.NO_GAIN)


def _cautions(found: _Attempt, groups: pd.Series | None) -> Iterator[str]:
    answers, fairness = found.answers.table, found.decision.fairness
    if n_unread := int((~answers["prompt"].isin([*found.learnt, *found.item_of_prompt])).sum()):
        yield f"{n_unread:,} texts are not used: learning to read a prompt takes {FEWEST_ANSWERS} students' answers."
    if n_ignored := answers.loc[found.readings.table.index, "score"].count() - found.readings.table["score"].count():
        yield (
            f"{n_ignored:,} raters' scores are not used: a prompt needs {FEWEST_RATED}, and not all alike. To count "
            "fewer, make them an item of the responses and the Q-matrix."
        )
    if fairness is None or groups is None:
        return
    if found.decision.odds.is_used.any() and fairness.empty:
        yield (
            f'Writing was not tested for fairness: "{groups.name}" has no two groups of {FEWEST_IN_GROUP} writers. '
            f"Merge groups, or name others with {option('dif')}."
        )
    for row in fairness.query("is_unfair").drop_duplicates("attribute").itertuples():
        favoured, other = (row.group, row.reference) if row.difference > 0 else (row.reference, row.group)
        yield (
            f'At equal mastery of "{row.attribute}", writing favours "{favoured}" over "{other}", so it is withheld '
            "from that skill for everyone. See writing_fairness.csv."
        )
