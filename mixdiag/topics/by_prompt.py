"""Answers to several prompts, of which each has its own topics, sources and effects."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from mixdiag.core.cautions import introduced
from mixdiag.core.errors import InputError, MixdiagWarning, listing, option, warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.progress import note
from mixdiag.core.results import Result
from mixdiag.core.saving import confidential, saved
from mixdiag.data import Layout, Texts, as_texts, exclusions, losses
from mixdiag.features import Corpus
from mixdiag.features.borrowing.sources import Sources, as_sources
from mixdiag.topics.covariates.joining import spelled
from mixdiag.topics.covariates.sources import CovariateSources
from mixdiag.topics.reporting.facts import PromptFacts
from mixdiag.topics.reporting.summaries import summarize
from mixdiag.topics.result import STMResult

Tables = dict[str, pd.DataFrame]

_OWN_SOURCE = 0.25  # of the most that any prompt's essays borrow from it
_PROMPTS_IN_FULL = 4


@dataclass(frozen=True)
class Answers:
    """Texts or counts, and the prompt that each answers."""

    whole: Texts | Corpus
    column: str
    prompts: np.ndarray  # "" where blank

    @classmethod
    def of(cls, source: TableSource | Texts | Corpus, column: str, layout: Layout | None) -> "Answers":
        """Read `source`, in which a student may have a row for each prompt."""
        whole = source if isinstance(source, Corpus) else as_texts(source, replace(layout or Layout(), long=True))
        column = spelled(column, whole.extras)
        labels = whole.extras[column].astype(str).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
        return cls(whole, column, labels.fillna("").to_numpy(object))

    @property
    def ids(self) -> pd.Index:
        return self.whole.extras.index

    @property
    def names(self) -> list[str]:
        """The prompts, in the order of their column's values."""
        first = pd.Series(self.whole.extras[self.column].array, self.prompts).dropna().drop_duplicates()
        return list(first.sort_values().index)

    def to(self, prompt: str) -> Texts | Corpus:
        """The answers to one prompt."""
        rows = self.prompts == prompt
        if isinstance(self.whole, Corpus):
            none = self.whole.excluded[:0]
            own = replace(self.whole.take(rows), excluded=none, non_answers=None, read_extras=None)
            return replace(own, positions=np.arange(len(own)), n_read=len(own))
        return replace(self.whole, texts=self.whole.texts[rows], extras=self.whole.extras[rows])

    def student_tables(self, parts: Mapping[str, Tables]) -> Tables:
        """The prompts' student tables in one, with texts numbered as in the input, and all other texts as excluded."""
        numbers = 1 + (self.whole.positions if isinstance(self.whole, Corpus) else np.arange(len(self.prompts)))

        def renumbered(prompt: str, table: pd.DataFrame) -> pd.DataFrame:
            if "text_number" not in table:
                return table
            own = pd.Series(numbers[self.prompts == prompt], dtype="Int64").rename(lambda place: place + 1)
            return table.assign(text_number=table["text_number"].map(own))

        each = {
            prompt: {name: renumbered(prompt, table) for name, table in own.items()} for prompt, own in parts.items()
        }
        tables = stacked(each, place=1)
        unused = ~pd.Index(self.prompts).isin(list(parts))
        others = exclusions(self.ids[unused], "its prompt is blank, or has no topics")
        others = others.assign(prompt=self.prompts[unused], text_number=numbers[unused])
        earlier = [self.whole.excluded] if isinstance(self.whole, Corpus) else []
        tables["excluded"] = pd.concat([tables["excluded"], others, *earlier], ignore_index=True)
        return tables


def stacked(parts: Mapping[str, Mapping[str, pd.DataFrame]], place: int = 0) -> Tables:
    """Each prompt's tables under one another, with the column `prompt` at `place`.

    Tests were adjusted within their prompt, and are adjusted here for the number of prompts too (Bonferroni).
    """
    tables = {}
    for name in dict.fromkeys(name for own in parts.values() for name in own):
        pieces = {
            prompt: own[name].drop(columns="prompt", errors="ignore") for prompt, own in parts.items() if name in own
        }
        table = pd.concat(pieces.values(), ignore_index=True)
        table.insert(place, "prompt", np.repeat(list(pieces), [len(piece) for piece in pieces.values()]))
        if "topic_name" in table:
            table["topic_name"] = table["topic_name"].fillna("")
        for column in table.filter(regex="^p_adjusted"):
            table[column] = (table[column] * len(pieces)).clip(upper=1)
        tables[name] = table
    return tables


def sources_by_prompt(corpora: Mapping[str, Corpus], sources: Sources) -> dict[str, dict[str, str]]:
    """Each prompt's sources: those from which its essays borrow, whatever the files are called."""
    from mixdiag.features import measure_borrowing

    texts = as_sources(sources)
    own: dict[str, dict[str, str]] = {prompt: {} for prompt in corpora}
    if texts:
        essays = [measure_borrowing(corpus, texts, question=()).by_source() for corpus in corpora.values()]
        shares = np.array([table["copied"] + table["quoted"] for table in essays])
        for prompt, uses in zip(corpora, shares >= _OWN_SOURCE * shares.max(axis=0), strict=True):
            own[prompt] = {name: text for (name, text), is_used in zip(texts.items(), uses, strict=True) if is_used}
    return own


@saved("topics.prompts")
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PromptResults(Result):
    """Topics that were fitted prompt by prompt. `results["essay 1"]` is that prompt's `STMResult`.

    Its tables are those of the prompts under one another, with a column `prompt`.

    Attributes
    ----------
    column : str
        The column that says which prompt a text answers.
    prompts : mapping of STMResult
        The result of each prompt that could be fitted.
    n_students, n_read : int
        The students who were analysed, and the texts that were read.
    cautions : tuple of str
        About the prompts that could not be fitted, or only without a term.
    answers : Answers or None
        The input. A saved model has none.
    """

    kind: ClassVar[str] = "stm"

    column: str
    prompts: Mapping[str, STMResult]
    n_students: int
    n_read: int
    cautions: tuple[str, ...]
    answers: Answers | None = confidential()

    def __repr__(self) -> str:
        return f"PromptResults({listing(self.prompts)})"

    def __getitem__(self, prompt: str | int) -> STMResult:
        if str(prompt) not in self.prompts:
            raise InputError(f'There is no prompt "{prompt}". The prompts are {listing(self.prompts)}.')
        return self.prompts[str(prompt)]

    def named(self, names: Mapping[str, str]) -> "PromptResults":
        """The same fits with names for their topics. Nothing is fitted again.

        Parameters
        ----------
        names : mapping
            From the prompt, a colon and the topic to its name: `{"essay 1:2": "Copying"}`.
        """
        by_prompt: dict[str, dict[str, str]] = {}
        for key, name in (names if isinstance(names, Mapping) else dict(enumerate(names, start=1))).items():
            prompt, colon, topic = str(key).rpartition(":")
            if not colon:
                raise InputError(f'Each prompt has its own topics. Say whose: "{next(iter(self.prompts))}:{topic}".')
            by_prompt.setdefault(prompt.strip(), {})[topic.strip()] = name
        changed = {prompt: self[prompt].named(own) for prompt, own in by_prompt.items()}
        return replace(self, prompts={**self.prompts, **changed})

    def sort(self, texts: TableSource | Texts | Corpus, layout: Layout | None = None) -> tuple[Answers, list[str]]:
        """Read new texts. Returns them, and those of their prompts that have topics.

        Parameters
        ----------
        texts : path, table or Corpus
            With the column of prompts.
        layout : Layout, optional
            How to read the file.
        """
        answers = Answers.of(texts, self.column, layout)
        known = [prompt for prompt in answers.names if prompt in self.prompts]
        if not known:
            raise InputError(f"No text answers a prompt of the model, which has {listing(self.prompts)}.")
        if n_unknown := int((~pd.Index(answers.prompts).isin(known)).sum()):
            warn(f"{n_unknown:,} texts answer a prompt for which the model has no topics, and are left out.")
        return answers, known

    def transform(
        self,
        texts: TableSource | Corpus,
        covariates: CovariateSources = None,
        *,
        use_background: bool = False,
        layout: Layout | None = None,
    ) -> pd.DataFrame:
        """The proportions of new texts in their own prompt's topics, by prompt and id.

        Parameters
        ----------
        texts : path, table or Corpus
            With the column of prompts.
        covariates, use_background
            As in `STMResult.transform`.
        layout : Layout, optional
            How to read the file.
        """
        answers, known = self.sort(texts, layout)
        return pd.concat(
            {
                prompt: self[prompt].transform(answers.to(prompt), covariates, use_background=use_background)
                for prompt in known
            },
            names=["prompt"],
        )

    def summary(self) -> str:
        tables = self.tables()
        parts = [f'{len(self.prompts)} prompts in "{self.column}", each with its own topics.']
        for prompt, result in self.prompts.items():
            own = {name: table[table["prompt"] == prompt].reset_index(drop=True) for name, table in tables.items()}
            text = summarize(result.facts(), {name: table for name, table in own.items() if len(table)})
            is_full = len(self.prompts) <= _PROMPTS_IN_FULL
            parts.append(f'\nPrompt "{prompt}": {text}' if is_full else f"  {prompt}: {text.partition(' (')[0]}")
        return "\n".join(parts)

    def facts(self) -> PromptFacts:
        each = {prompt: result.facts() for prompt, result in self.prompts.items()}
        concerned: dict[str, list[str]] = {}
        for prompt, facts in each.items():
            for caution in facts["cautions"]:
                concerned.setdefault(caution, []).append(prompt)
        n_documents = sum(facts["n_documents"] for facts in each.values())
        return {
            "prompt_column": self.column,
            "prompts": each,
            "n_documents": n_documents,
            "n_students": self.n_students,
            "n_excluded": self.n_read - n_documents,
            "losses": self._losses(n_documents),
            "cautions": [
                *self.cautions,
                *(introduced(f"Prompt {listing(some, 4)}", text) for text, some in concerned.items()),
            ],
        }

    def _losses(self, n_documents: int) -> list[str]:
        """Of all fitted prompts together."""
        counts = pd.concat(result.findings.tables["exclusions"] for result in self.prompts.values())
        return losses(pd.DataFrame({"reason": counts["reason"].repeat(counts["n"])}), n_documents)

    def tables(self) -> Tables:
        return stacked({prompt: result.tables() for prompt, result in self.prompts.items()})

    def student_tables(self) -> Tables:
        if self.answers is None:
            return {}
        return self.answers.student_tables({prompt: result.student_tables() for prompt, result in self.prompts.items()})


def fit_prompts(
    answers: Answers,
    count: Callable[[Texts], Corpus],
    sources: Sources,
    fit: Callable[[Corpus, Sources, list[str]], STMResult],
) -> PromptResults:
    """Count and `fit(corpus, sources, other students)` each prompt. One that has too little text is left out."""
    failures: dict[str, InputError] = {}
    corpora = {}
    for prompt in answers.names:
        try:
            own = answers.to(prompt)
            corpora[prompt] = own if isinstance(own, Corpus) else count(own)
        except InputError as error:
            failures[prompt] = error
    results = {}
    for prompt, passages in sources_by_prompt(corpora, sources if corpora else ()).items():
        others = answers.ids.difference(answers.ids[answers.prompts == prompt]).tolist()
        try:
            # Each prompt's cautions are raised together below, under its name.
            with warnings.catch_warnings(action="ignore", category=MixdiagWarning):
                results[prompt] = fit(corpora[prompt], passages, others)
                results[prompt].facts()
        except InputError as error:
            failures[prompt] = error
    if not results:
        blank = InputError(f'Column "{answers.column}" is blank. Name another with {option("prompt")}.')
        raise next(iter(failures.values()), blank)

    sizes = answers.ids.to_series().groupby(answers.prompts).nunique()
    large = [prompt for prompt in failures if sizes[prompt] >= FEWEST_STUDENTS]
    cautions = []
    for prompt in large:
        note(f'Prompt "{prompt}" is left out. {failures[prompt]}')
    if large:
        cautions.append(f"No topics could be fitted for the prompt {listing(large)}. Fit it alone to see why.")
    cautions += _dropped_terms(results)
    if n_unnamed := int((~pd.Index(answers.prompts).isin([*results, *large])).sum()):
        cautions.append(
            f"{n_unnamed:,} texts are left out: their prompt is blank, or under {FEWEST_STUDENTS} students answered it."
        )
    fitted = PromptResults(
        column=answers.column,
        prompts=results,
        n_students=len({student for result in results.values() for student in result.corpus.ids}),
        n_read=answers.whole.n_read if isinstance(answers.whole, Corpus) else len(answers.prompts),
        cautions=tuple(cautions),
        answers=answers,
    )
    warn(*fitted.facts()["cautions"])
    return fitted


def _dropped_terms(results: Mapping[str, STMResult]) -> list[str]:
    """A caution for each term that some prompts cannot estimate. One that none can is a fault of the input."""
    reasons: dict[str, dict[str, InputError]] = {}
    for prompt, result in results.items():
        assert result.estimation is not None
        for term, error in result.estimation.covariates.request.dropped.items():
            reasons.setdefault(term, {})[prompt] = error
    for errors in reasons.values():
        if len(errors) == len(results):
            raise next(iter(errors.values()))
    return [
        f'Prompt {listing(errors, 4)}: no effect of "{term}" can be estimated, since too few students differ in it.'
        for term, errors in reasons.items()
    ]
