"""The specification of a structural topic model."""

import re
import time
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from mixdiag.core.arguments import check_whole_number
from mixdiag.core.errors import InputError, warn
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.progress import note
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import check_limit
from mixdiag.data.limits import MAX_TOPICS
from mixdiag.features import Corpus
from mixdiag.topics.covariates.columns import column_of, is_attribute
from mixdiag.topics.covariates.prevalence import gather_covariates
from mixdiag.topics.estimation.content import Groups
from mixdiag.topics.estimation.counts import Sorted, most_topics
from mixdiag.topics.estimation.em import MAX_ITERATIONS, default_tolerance
from mixdiag.topics.estimation.fitting import Estimation
from mixdiag.topics.estimation.priors import default_smoothing
from mixdiag.topics.estimation.search import CANDIDATES, RESAMPLES, held_out_check, search_topics
from mixdiag.topics.estimation.starts import STARTS
from mixdiag.topics.reporting.findings import describe
from mixdiag.topics.reporting.usage import score_groups
from mixdiag.topics.result import STMResult

MAX_STARTS = 100
MAX_DOCUMENT_CELLS = 50_000_000
MAX_WORD_CELLS = 5_000_000


@dataclass(frozen=True)
class STM:
    """A structural topic model.

    `n_topics` is a number, or the candidates to search among: `range(2, 9)` or `"2-8"`; by default 2 to 20. The topics'
    words are learned from the texts alone, and then held while the covariates are fitted; `joint` fits all together.
    `smoothing` is the number of imagined uses of each word: 0 turns it off, and by default the texts' length sets it.
    `resamples` is the number of splits into halves by which a search measures stability.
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
        if self.tol is not None and not 0 < self.tol < 1:
            raise InputError(f"tol is {self.tol}, but it must lie between 0 and 1, such as 1e-7.")
        if self.smoothing is not None and not 0 <= self.smoothing <= 1000:
            raise InputError(f"smoothing is {self.smoothing}, but it must lie between 0 and 1000.")

    def fit(
        self,
        corpus: Any,
        covariates: Any = None,
        *,
        prevalence: str | None = None,
        cluster: str | None = None,
        weights: str | None = None,
        content: str | None = None,
        score_column: str | None = None,
        sources: Any = (),
    ) -> STMResult:
        """Fit a `Corpus`, or texts by student, which are then counted with the default analyzer.

        `covariates` is a diagnosis, a table by student, or a list of both; `prevalence` is a formula in them (by
        default, main effects). `cluster`, `weights`, `content` (the groups whose wording may differ) and `score_column`
        name columns of the covariates or of the texts. `sources` are the passages that students may borrow from.
        """
        if sparse.issparse(corpus):
            raise InputError("Counts need their words. Fit Corpus.from_counts(matrix, words) instead.")
        corpus = corpus if isinstance(corpus, Corpus) else Corpus.from_texts(corpus)
        also = [content] if content else []
        known = gather_covariates(corpus, covariates, formula=prevalence, cluster=cluster, weights=weights, also=also)
        known = replace(known, corpus=known.corpus.without_unused_words())
        corpus, candidates = known.corpus, _candidates(self.n_topics)
        _check_size(corpus, candidates)
        score_column = score_column or _usual_score_column(corpus)
        rubric = score_groups(column_of(corpus, covariates, score_column)) if score_column else None
        groups, cells = None, np.full(len(corpus), -1)
        if content:
            values = column_of(corpus, covariates, content)
            groups = Groups.learn(values, is_mastery=is_attribute(covariates, str(values.name)))
            cells = groups.cells(values)
        borrowing = None
        if sources:
            from mixdiag.features import measure_borrowing

            borrowing = measure_borrowing(corpus, sources)

        with single_threaded_blas():
            started = time.perf_counter()
            ordered, search, n_topics = Sorted.of(corpus.counts, corpus.words), None, candidates[0]
            rng = np.random.default_rng([self.seed, 1])
            if len(candidates) > 1:
                note(f"Comparing {candidates[0]} to {candidates[-1]} topics. Name a number with --topics to skip this.")
                search = search_topics(
                    ordered.counts, candidates, rng, resamples=self.resamples, smoothing=self.smoothing
                )
                n_topics = search.recommended
            estimation = Estimation(
                covariates=known,
                ordered=ordered,
                n_topics=n_topics,
                starts=self.starts,
                tol=self.tol or default_tolerance(n_topics),
                smoothing=default_smoothing(corpus.counts, n_topics) if self.smoothing is None else self.smoothing,
                max_iterations=self.max_iterations,
                joint=self.joint and known.matrix.shape[1] > 1,
                seed=self.seed,
                groups=groups,
                cells=cells,
            )
            model, _ = estimation.outcome
            seconds = time.perf_counter() - started
            held_out = held_out_check(ordered.counts, n_topics, np.random.default_rng([self.seed, 2]), self.smoothing)
            findings = describe(estimation, search, rubric, borrowing, {**held_out, "fit_seconds": seconds})
        warn(*findings.cautions)
        names = ("",) * n_topics
        return STMResult(model=model, findings=findings, names=names, estimation=estimation, borrowing=borrowing)


def _candidates(n_topics: int | str | Iterable[int] | None) -> tuple[int, ...]:
    """The numbers of topics that 4, "2-20", "3,5,8-10" or a list stands for."""
    spans: list[tuple[Any, Any]]
    if n_topics is None:
        return CANDIDATES
    if isinstance(n_topics, str):
        found = [re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", part) for part in n_topics.split(",")]
        spans = [(int(each[1]), int(each[2] or each[1])) if each else (None, None) for each in found]
    elif isinstance(n_topics, range) and n_topics.step == 1:
        spans = [(n_topics.start, n_topics.stop - 1)]
    else:
        spans = [(each, each) for each in (n_topics if isinstance(n_topics, Iterable) else [n_topics])]
    if not spans or not all(isinstance(low, Integral) and 2 <= int(low) <= high for low, high in spans):
        raise InputError(f'The number of topics is "{n_topics}". Give a whole number from 2, or a range such as 2-20.')
    check_limit(max(high for _, high in spans), MAX_TOPICS, "topics", "Ask for fewer.")
    return tuple(sorted({each for low, high in spans for each in range(low, high + 1)}))


def _usual_score_column(corpus: Corpus) -> str | None:
    numbers = corpus.extras.select_dtypes("number").dropna(axis="columns", how="all")
    return next((name for name in numbers if str(name).lower() == "score"), None)


def _check_size(corpus: Corpus, candidates: tuple[int, ...]) -> None:
    (n_documents, n_words), limit = corpus.counts.shape, most_topics(corpus.counts)
    if candidates[0] > limit:
        remedy = f"Ask for at most {limit}" if limit > 1 else "Check the column of texts (--text)"
        raise InputError(
            f"{corpus.source}: {n_documents:,} texts with {n_words:,} different words cannot bear {candidates[0]} "
            f"topics. Each needs two words, and two texts of two words or more. {remedy}, or give more texts."
        )
    most = min(candidates[-1], limit)
    check_limit(n_documents * most, MAX_DOCUMENT_CELLS, "texts x topics", "Ask for fewer topics.")
    check_limit(n_words * most, MAX_WORD_CELLS, "words x topics", "Ask for fewer topics, or raise --min-count.")
