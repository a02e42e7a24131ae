"""What a fit found, as tables and facts that name no student."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import option
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.saving import saved
from mixdiag.data import losses
from mixdiag.features import Corpus
from mixdiag.features.text.tokens import students_using
from mixdiag.topics.estimation.matching import SAME_USE, correlations
from mixdiag.topics.estimation.search import RULE
from mixdiag.topics.fitting import Estimation
from mixdiag.topics.reporting import quality, usage
from mixdiag.topics.reporting.facts import LengthFacts, SearchFacts, TopicFacts
from mixdiag.topics.reporting.prediction import FEWEST_SCORED, centred_within, correlation, score_prediction

if TYPE_CHECKING:
    from mixdiag.features import Borrowing

_SAME_SCORES = 0.98
_TINY_TOPIC = 50  # words in the whole corpus


@saved("topics.findings")
@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    """All that needs the students' data to work out, and is kept without them."""

    facts: TopicFacts
    tables: Mapping[str, pd.DataFrame]
    cautions: tuple[str, ...]


def describe(estimation: Estimation, borrowing: "Borrowing | None") -> Findings:
    """Gather the findings of a finished fit."""
    model = estimation.outcome.model
    proportions = estimation.scores.proportions
    corpus = estimation.covariates.corpus
    # Two halves of one topic come back in every resample, though how it is split does not.
    is_distinct = (correlations(proportions.T, proportions.T) >= SAME_USE).sum(axis=1) == 1
    stable = pd.array((estimation.stability >= SAME_USE) & is_distinct, "boolean")
    if not estimation.resamples:
        stable[:] = pd.NA
    in_starts = estimation.topics.start_correlations()
    each_topic = {
        "topic": np.arange(estimation.n_topics) + 1,
        "proportion": proportions.mean(axis=0),
        "stable": stable,
        "stability": estimation.stability,
        "coherence": quality.semantic_coherence(model.topic_words, quality.presence(corpus.counts)),
        "exclusivity": quality.exclusivity(model.topic_words),
        "starts_found": (in_starts >= SAME_USE).sum(axis=0),
    }
    each_start = {
        "start": np.arange(len(in_starts)) + 1,
        "agreement": in_starts.mean(axis=1),
        "topics_found": (in_starts >= SAME_USE).sum(axis=1),
    }
    reasons = corpus.excluded["reason"].value_counts().sort_index()
    tables = {
        "topic_summary": pd.DataFrame(each_topic),
        "topic_use": usage.topic_use(proportions),
        "topic_correlations": usage.topic_correlations(proportions),
        "starts": pd.DataFrame(each_start),
        "exclusions": pd.DataFrame({"reason": reasons.index, "n": reasons.to_numpy()}),
        **_score_tables(estimation),
    }
    if estimation.search is not None:
        tables["search"] = estimation.search.table
    if model.content is not None:
        tables["content_words"] = model.content.table(corpus.words)
    if borrowing is not None:
        tables["borrowing_by_source"] = borrowing.by_source()
        tables["borrowing_by_topic"] = borrowing.by_topic(proportions, model.topic_words)
    facts = _facts(estimation)
    facts["n_stable"] = int(stable.sum()) if estimation.resamples else None
    facts["sources"] = [] if borrowing is None else list(borrowing.sources)
    cautions = fit_cautions(estimation)
    if estimation.resamples and not estimation.is_noise and 2 * stable.sum() < len(stable):
        cautions.append(
            f"{'Most topics do not come' if stable.any() else 'No topic comes'} back whenever a fifth of the students "
            "is left out. Other students would give other topics, so nothing is concluded from the unstable ones."
        )
    return Findings(facts=facts, tables=tables, cautions=tuple(cautions))


def fit_cautions(estimation: Estimation) -> list[str]:
    """The cautions that are known as soon as the fit ends."""
    fit = estimation.outcome.fit
    corpus = estimation.covariates.corpus
    cautions = [*corpus.cautions, *(estimation.search.cautions if estimation.search else ())]
    if prompt := estimation.covariates.request.prompt:
        cautions.append(
            f'The texts answer different prompts ("{prompt}"), so the topics mostly tell prompts apart. Every effect '
            f"holds the prompt fixed. For each prompt's own topics, use {option('prompt', prompt)}."
        )
    if _is_an_item(estimation):
        cautions.append(
            Caution(
                Concern.WRONG_MODEL,
                "The texts' score is an item of the diagnosis, so mastery was partly read from these very texts, and "
                "its effects on them are overstated. Diagnose without that item.",
            )
        )
    if not fit.converged:
        cautions.append(
            Caution(
                Concern.CONVERGENCE,
                f"The topics had not settled after {fit.iterations:,} iterations. Raise {option('max_iterations')}.",
            )
        )
    remedy = " Try fewer topics." if estimation.search is None and estimation.n_topics > 2 else ""
    words = corpus.counts.sum(axis=1) @ estimation.scores.proportions
    if estimation.is_noise:
        cautions.append(
            Caution(
                Concern.WRONG_MODEL,
                "The topics predict held-out words no better than plain word frequencies, so they may be noise, and "
                f"none counts as stable. The texts may be too few, too short or too much alike.{remedy}",
            )
        )
    elif (words < _TINY_TOPIC).any():
        text = f"A topic has under {_TINY_TOPIC} words in all, so only its first few top words mean much.{remedy}"
        cautions.append(Caution(Concern.DETAIL, text))
    return cautions


def _is_an_item(estimation: Estimation) -> bool:
    """Whether nearly every text's score is also its writer's score on one item of the diagnosis."""
    covariates = estimation.covariates
    scores = _numbers(estimation.rubric)
    given = [source.responses for source in covariates.request.sources if source.responses is not None]
    if scores is None or covariates.mastery is None or len(given) != 1 or not covariates.mastery_is_complete:
        return False
    responses = given[0][covariates.mastery_rows]
    n_both = ((responses >= 0) & ~np.isnan(scores)[:, None]).sum(axis=0)
    return bool(((responses == scores[:, None]).sum(axis=0) >= _SAME_SCORES * np.maximum(n_both, FEWEST_SCORED)).any())


def _score_tables(estimation: Estimation) -> dict[str, pd.DataFrame]:
    rubric = estimation.rubric
    if rubric is None or rubric.dropna().index.nunique() < FEWEST_STUDENTS:
        return {}
    tables = {}
    if estimation.covariates.request.prompt is None:  # else it would compare one prompt with another
        tables["topic_use_by_score"] = usage.topic_use_by_score(
            estimation.scores.proportions, usage.score_groups(rubric)
        )
    if (scores := _numbers(rubric)) is not None and rubric.dropna().index.nunique() >= FEWEST_SCORED:
        corpus = estimation.covariates.corpus
        rng = np.random.default_rng([estimation.seed, 3])
        proportions = estimation.from_texts.proportions
        tables["score_prediction"] = score_prediction(corpus, proportions, scores, _prompts(estimation), rng)
    return tables


def _numbers(rubric: pd.Series | None) -> np.ndarray | None:
    if rubric is None or not pd.api.types.is_numeric_dtype(rubric) or rubric.nunique() < 2:
        return None
    return rubric.to_numpy(float, na_value=np.nan)


def _prompts(estimation: Estimation) -> np.ndarray:
    table = estimation.covariates.table
    prompt = estimation.covariates.request.prompt
    return pd.factorize(table[prompt])[0] if prompt else np.zeros(len(table), int)


def _length(estimation: Estimation) -> LengthFacts:
    lengths = estimation.covariates.corpus.lengths
    with_score = None
    if (scores := _numbers(estimation.rubric)) is not None and (known := ~np.isnan(scores)).sum() >= FEWEST_STUDENTS:
        both = np.column_stack([np.log1p(lengths), scores])[known]
        with_score = correlation(*centred_within(both, _prompts(estimation)[known]).T)
    return {"mean": float(lengths.mean()), "median": float(np.median(lengths)), "r_score": with_score}


def _min_students(corpus: Corpus) -> int:
    """The limit by which the words were chosen. Of words from elsewhere, the students who used the rarest."""
    if corpus.limits is not None:
        return int(corpus.limits["min_students"] or 0)
    return int(students_using(corpus.counts, pd.factorize(corpus.ids)[0]).min())


def _facts(estimation: Estimation) -> TopicFacts:
    outcome = estimation.outcome
    corpus = estimation.covariates.corpus
    chosen: SearchFacts | None = None
    if search := estimation.search:
        chosen = {
            "rule": RULE,
            "recommended": search.recommended,
            "n_documents": search.n_documents,
            "threshold": search.threshold,
        }
    return {
        "n_topics": estimation.n_topics,
        "n_documents": len(corpus),
        "n_students": corpus.ids.nunique(),
        "n_read": corpus.n_read,
        "n_excluded": len(corpus.excluded),
        "n_non_answers": 0 if corpus.non_answers is None else int(corpus.non_answers.sum()),
        "n_shortened": corpus.n_shortened,
        "n_words": len(corpus.words),
        "n_tokens": int(outcome.model.word_totals.sum()),
        "min_students": _min_students(corpus),
        "losses": losses(corpus.excluded, len(corpus)),
        "length": _length(estimation),
        "bound": float(estimation.posterior.bounds.sum()),
        "iterations": outcome.fit.iterations,
        "converged": outcome.fit.converged,
        "repaired_hessians": estimation.posterior.repaired,
        "starts": len(estimation.topics.starts.topic_words),
        "resamples": estimation.resamples,
        "tol": estimation.topics.tol,
        "smoothing": estimation.smoothing,
        "joint": estimation.joint,
        "terms": list(outcome.model.prevalence.columns),
        "content": estimation.groups.variable if estimation.groups else None,
        "prompt_column": estimation.covariates.request.prompt,
        "score_column": None if estimation.rubric is None else str(estimation.rubric.name),
        "cosine": quality.mean_cosine(outcome.model.topic_words),
        "held_out": estimation.topics.starts.held_out,
        "held_out_one_topic": estimation.topics.starts.held_out_one_topic,
        "fit_seconds": outcome.seconds,
        "search": chosen,
    }
