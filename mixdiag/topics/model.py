"""The specification of a structural topic model."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral
from time import perf_counter
from typing import Any, Unpack, overload

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.core.arguments import check_number, check_whole_number
from mixdiag.core.errors import InputError, option, warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import Layout, Texts, as_texts, check_limit
from mixdiag.data.limits import MAX_TOPICS
from mixdiag.features import Corpus
from mixdiag.features.borrowing.sources import Sources
from mixdiag.features.borrowing.sources import as_sources as read_passages
from mixdiag.latent.survey_options import SurveyOptions, check_survey_options, shows_survey_options
from mixdiag.topics.by_prompt import Answers, PromptResults, fit_prompts
from mixdiag.topics.covariates.joining import column_of
from mixdiag.topics.covariates.prevalence import NO_PROMPT, Covariates, gather_covariates
from mixdiag.topics.covariates.sources import CovariateSources
from mixdiag.topics.estimation.content import Groups
from mixdiag.topics.estimation.counts import Sorted, most_topics
from mixdiag.topics.estimation.em import MAX_ITERATIONS
from mixdiag.topics.estimation.priors import default_smoothing
from mixdiag.topics.estimation.search import CANDIDATES, search_topics
from mixdiag.topics.estimation.starts import RESAMPLES, STARTS
from mixdiag.topics.fitting import Estimation
from mixdiag.topics.reporting.findings import fit_cautions
from mixdiag.topics.reporting.usage import score_groups
from mixdiag.topics.result import STMResult

Writing = TableSource | Texts | Corpus

MAX_STARTS = 100
MAX_DOCUMENT_CELLS = 50_000_000
MAX_WORD_CELLS = 5_000_000


@dataclass(frozen=True)
class STM:
    """A structural topic model.

    Parameters
    ----------
    n_topics : int, str or iterable of int, optional
        A number, or the candidates to search among: `range(2, 9)` or `"2-8"`. By default 2 to 20.
    starts : int, default 16
        The quick starts from whose consensus the fit begins. Eight cost what one does, so the number is rounded up to
        a multiple of eight.
    tol : float, optional
        EM stops when an iteration gains less than this share of the bound. By default 1e-7, or where the starts
        disagree 3e-5 to 2e-4.
    max_iterations : int, default 2000
        A fit that gets this far has not converged.
    smoothing : float, optional
        Imagined uses of each word; 0 for none. By default the texts' length sets it.
    joint : bool, default False
        Let the covariates shape the topics' words. Otherwise these are learned from the texts alone, and then held.
    resamples : int, default 10
        Fits without a fifth of the students. A topic is stable if it comes back in all. With 0 that is not known.
    seed : int, default 0
        For starts, held-out words and resamples.

    Examples
    --------
    >>> texts = ["turtles nest on the dark beach", "the bank lends money to the factory"] * 30
    >>> topics = STM(n_topics=2).fit(texts)
    >>> topics.proportions.shape
    (60, 2)
    >>> topics.tables()["topic_summary"]["stable"].tolist()
    [True, True]
    """

    n_topics: int | str | Iterable[int] | None = None
    _: KW_ONLY
    starts: int = STARTS
    tol: float | None = None
    max_iterations: int = MAX_ITERATIONS
    smoothing: float | None = None
    joint: bool = False
    resamples: int = RESAMPLES
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        candidates = _candidates(self.n_topics)
        object.__setattr__(self, "n_topics", candidates if len(candidates) > 1 else candidates[0])
        for name, least in {"starts": 1, "max_iterations": 1, "resamples": 0, "seed": 0}.items():
            check_whole_number(name, getattr(self, name), least=least)
        check_limit(max(self.starts, self.resamples), MAX_STARTS, "starts or resamples", "Ask for fewer.")
        if self.tol is not None:
            check_number("tol", self.tol, least=np.finfo(float).tiny, most=0.5)
        if self.smoothing is not None:
            check_number("smoothing", self.smoothing, most=1000)

    @overload
    def fit(
        self, corpus: Writing, covariates: CovariateSources = ..., *, prompt: None = ..., **more: Any
    ) -> STMResult: ...

    @overload
    def fit(
        self, corpus: Writing, covariates: CovariateSources = ..., *, prompt: str | None, **more: Any
    ) -> STMResult | PromptResults: ...

    @shows_survey_options  # type: ignore[misc]
    def fit(
        self,
        corpus: Writing,
        covariates: CovariateSources = None,
        *,
        prevalence: str | None = None,
        prompt: str | None = None,
        content: str | None = None,
        score_column: str | None = None,
        sources: Sources = (),
        question: str | Sequence[str] | None = None,
        layout: Layout | None = None,
        count: Callable[[Texts], Corpus] = Corpus.from_texts,
        **survey: Unpack[SurveyOptions[str]],
    ) -> STMResult | PromptResults:
        """Find the topics of written answers. Columns may be those of the covariates, or stand beside the texts.

        The sampling design bears on the effects alone, and is by default that of the diagnosis.

        Parameters
        ----------
        corpus : Corpus, path or table
            Counts, or texts by student.
        covariates : diagnosis, table or list of them, optional
            What topic use may depend on, by student.
        prevalence : str, optional
            A formula in the columns, such as `"inference * group"`. By default each covariate is a main effect.
        prompt : str, optional
            The column that says what each text answers: each prompt then gets its own topics. Without it such a
            column is recognised, and held fixed in every effect. `"none"` says that there is none.
        content : str, optional
            The groups, or the attribute, by which the topics' words may differ.
        score_column : str, optional
            The rubric score. By default a numeric column of the texts that is named `score`.
        sources : paths or mapping, optional
            The passages and questions that students may borrow from.
        question : str or list of str, optional
            The names of the sources that set the task. By default they are told from their text.
        layout : Layout, optional
            How to read the texts, and what blanks in the covariates mean.
        count : callable, default Corpus.from_texts
            What makes a `Corpus` of texts, as of each prompt's.

        Returns
        -------
        STMResult, or with `prompt` PromptResults
        """
        check_survey_options(survey)
        if sparse.issparse(corpus):
            raise InputError("Counts need their words. Fit Corpus.from_counts(matrix, words) instead.")
        gather = partial(
            gather_covariates,
            covariates=covariates,
            formula=prevalence,
            find_prompts=prompt is None,
            also=[content] if content else [],
            layout=layout,
            **survey,
        )
        questions = [question] if isinstance(question, str) else question

        def fit_one(counted: Corpus, passages: Sources, elsewhere: Sequence[str] | None = None) -> STMResult:
            known = gather(counted, elsewhere=elsewhere)
            known = replace(known, corpus=known.corpus.without_unused_words())
            borrowing = None
            if passages:
                from mixdiag.features import measure_borrowing

                lacking = set(read_passages(sources)) - set(read_passages(passages)) if questions else set()
                own = questions and [name for name in questions if name not in lacking]
                borrowing = measure_borrowing(known.corpus, passages, question=own)
            estimation = self._estimate(known, _rubric(known, score_column))
            names = ("",) * estimation.n_topics
            return STMResult(model=estimation.outcome.model, names=names, estimation=estimation, borrowing=borrowing)

        if prompt is not None and prompt.casefold() != NO_PROMPT:
            return fit_prompts(Answers.of(corpus, prompt, layout), count, sources, fit_one)
        result = fit_one(corpus if isinstance(corpus, Corpus) else count(as_texts(corpus, layout)), sources)
        assert result.estimation is not None
        warn(*fit_cautions(result.estimation))
        return result

    def _estimate(self, known: Covariates, rubric: pd.Series | None) -> Estimation:
        corpus = known.corpus
        candidates = _candidates(self.n_topics)
        _check_size(corpus, candidates)
        groups = None
        cells = np.full(len(corpus), -1)
        for content in known.request.also:
            is_mastery = any(each.mastery and content in each.mastery.attributes for each in known.request.sources)
            groups = Groups.learn(known.table[content], is_mastery=is_mastery)
            cells = groups.cells(known.table[content])
        with single_threaded_blas():
            began = perf_counter()
            ordered = Sorted.of(corpus.counts, corpus.words)
            search = None
            if len(candidates) > 1:
                search = search_topics(ordered.counts, candidates, np.random.default_rng([self.seed, 1]))
            numbers = filter(None, [search.recommended, search.runner_up]) if search else candidates
            fits = {
                n_topics: Estimation(
                    covariates=known,
                    ordered=ordered,
                    n_topics=n_topics,
                    search=search,
                    starts=self.starts,
                    resamples=self.resamples,
                    tol=self.tol,
                    smoothing=default_smoothing(corpus.counts, n_topics) if self.smoothing is None else self.smoothing,
                    max_iterations=self.max_iterations,
                    joint=self.joint and known.matrix.shape[1] > 1,
                    seed=self.seed,
                    groups=groups,
                    cells=cells,
                    rubric=rubric,
                    began=began,
                )
                for n_topics in numbers
            }
            if search and search.runner_up:
                search = search.settled({n_topics: fit.topics.agreement for n_topics, fit in fits.items()})
            estimation = fits[search.recommended].chosen_by(search) if search else fits[candidates[0]]
            estimation.outcome  # noqa: B018  (the fit itself)
        return estimation


def _candidates(n_topics: int | str | Iterable[int] | None) -> tuple[int, ...]:
    """The numbers of topics that 4, "2-20", "3,5,8-10" or a list stands for."""
    spans: list[tuple[int, int]]
    if n_topics is None:
        return CANDIDATES
    if isinstance(n_topics, str):
        found = [re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", part) for part in n_topics.split(",")]
        spans = [(int(each[1]), int(each[2] or each[1])) if each else (0, 0) for each in found]
    elif isinstance(n_topics, range) and n_topics.step == 1:
        spans = [(n_topics.start, n_topics.stop - 1)]
    else:
        spans = [(each, each) for each in (n_topics if isinstance(n_topics, Iterable) else [n_topics])]
    if not spans or not all(isinstance(low, Integral) and 2 <= int(low) <= high for low, high in spans):
        raise InputError(f'The number of topics is "{n_topics}". Give a whole number from 2, or a range such as 2-20.')
    check_limit(max(high for _, high in spans), MAX_TOPICS, "topics", "Ask for fewer.")
    return tuple(sorted({each for low, high in spans for each in range(low, high + 1)}))


def _rubric(known: Covariates, column: str | None) -> pd.Series | None:
    """Each document's score."""
    if column:
        scores = column_of(known.corpus, known.request.sources, column)
        score_groups(scores)  # refuses a column that holds no scores
        return scores
    extras = known.corpus.extras
    usual = (values for name, values in extras.items() if str(name).lower() == "score")
    return next((values for values in usual if pd.api.types.is_numeric_dtype(values) and values.count()), None)


def _check_size(corpus: Corpus, candidates: tuple[int, ...]) -> None:
    n_documents, n_words = corpus.counts.shape
    limit = most_topics(corpus.counts)
    if candidates[0] > limit:
        remedy = f"Ask for at most {limit}" if limit > 1 else f"Check the column of texts ({option('text')})"
        raise InputError(
            f"{corpus.source}: {n_documents:,} texts with {n_words:,} different words cannot bear {candidates[0]} "
            f"topics. Each needs two words, and two texts of two words or more. {remedy}, or give more texts."
        )
    if (n_students := corpus.ids.nunique()) < FEWEST_STUDENTS:
        raise InputError(
            f"{corpus.source} has texts of {n_students} students, and results that may be passed on describe no fewer "
            f"than {FEWEST_STUDENTS}. Give more texts."
        )
    most = min(candidates[-1], limit)
    check_limit(n_documents * most, MAX_DOCUMENT_CELLS, "texts x topics", "Ask for fewer topics.")
    remedy = f"Ask for fewer topics, or raise {option('min_count')}."
    check_limit(n_words * most, MAX_WORD_CELLS, "words x topics", remedy)
