"""What a fit found, as tables and facts that name no student."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixdiag.core.saving import saved
from mixdiag.topics.estimation.fitting import SAME_TOPIC, Estimation
from mixdiag.topics.estimation.search import RULE, TopicSearch
from mixdiag.topics.reporting import quality, usage

if TYPE_CHECKING:
    from mixdiag.features import Borrowing

_TINY_TOPIC = 50  # words in the whole corpus


@saved("topics.findings")
@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    """All that needs the students' data to work out, and is kept without them."""

    facts: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    cautions: tuple[str, ...]


def describe(
    estimation: Estimation,
    search: TopicSearch | None,
    rubric: pd.Series | None,
    borrowing: "Borrowing | None",
    more_facts: Mapping[str, Any],
) -> Findings:
    """Gather the findings of a finished fit; `rubric` has each document's score group."""
    (model, _), proportions, corpus = estimation.outcome, estimation.scores.proportions, estimation.covariates.corpus
    each_topic = {
        "topic": np.arange(estimation.n_topics) + 1,
        "proportion": proportions.mean(axis=0),
        "coherence": quality.semantic_coherence(model.topic_words, corpus.counts),
        "exclusivity": quality.exclusivity(model.topic_words),
        "starts_found": (estimation.start_agreements() >= SAME_TOPIC).sum(axis=0),
    }
    reasons = corpus.excluded["reason"].value_counts().sort_index()
    tables = {
        "topic_summary": pd.DataFrame(each_topic),
        "topic_use": usage.topic_use(proportions),
        "topic_correlations": usage.topic_correlations(proportions),
        "starts": estimation.start_table(),
        "exclusions": pd.DataFrame({"reason": reasons.index, "n": reasons.to_numpy()}),
    }
    if search is not None:
        tables["search"] = search.table
    if rubric is not None:
        tables["topic_use_by_score"] = usage.topic_use_by_score(proportions, rubric)
    if model.content is not None:
        tables["content_words"] = model.content.table(corpus.words)
    if borrowing is not None:
        tables["borrowing_by_source"] = borrowing.by_source()
        tables["borrowing_by_topic"] = borrowing.by_topic(proportions, model.topic_words)
    facts = {
        **_facts(estimation),
        **more_facts,
        "search": search and {"rule": RULE, "recommended": search.recommended, "n_documents": search.n_documents},
        "score_column": None if rubric is None else rubric.name,
        "sources": [] if borrowing is None else list(borrowing.sources),
    }
    cautions = (*corpus.cautions, *(search.cautions if search else ()), *_cautions(facts, tables["topic_summary"]))
    return Findings(facts=facts, tables=tables, cautions=cautions)


def _facts(estimation: Estimation) -> dict[str, Any]:
    (model, fit), corpus = estimation.outcome, estimation.covariates.corpus
    return {
        "n_topics": estimation.n_topics,
        "n_documents": len(corpus),
        "n_students": corpus.ids.nunique(),
        "n_read": corpus.n_read,
        "n_excluded": len(corpus.excluded),
        "n_words": len(corpus.words),
        "n_tokens": int(model.word_totals.sum()),
        "bound": fit.bound,
        "iterations": fit.iterations,
        "converged": fit.converged,
        "repaired_hessians": fit.repaired,
        "starts": estimation.starts,
        "tol": estimation.tol,
        "smoothing": estimation.smoothing,
        "joint": estimation.joint,
        "terms": list(model.prevalence.columns),
        "content": estimation.groups and estimation.groups.variable,
        "cosine": quality.mean_cosine(model.topic_words),
    }


def _cautions(facts: Mapping[str, Any], topics: pd.DataFrame) -> list[str]:
    cautions = []
    if not facts["converged"]:
        cautions.append(f"The topics had not settled after {facts['iterations']:,} iterations. Raise --max-iterations.")
    if not facts["held_out"] > facts["held_out_one_topic"]:
        cautions.append(
            f"These {facts['n_topics']} topics predict held-out words no better than plain word frequencies, so they "
            "may be noise. Try fewer topics, or longer or more texts."
        )
    if facts["starts"] > 1 and len(lone := topics["topic"][topics["starts_found"] < 2]):
        cautions.append(
            f"The {facts['starts']} starts disagree: no two of them found topic {', '.join(map(str, lone))}. "
            "Other topics fit about as well. Try more --starts, or fewer topics."
        )
    if len(tiny := topics["topic"][topics["proportion"] * facts["n_tokens"] < _TINY_TOPIC]):
        cautions.append(f"Topic {', '.join(map(str, tiny))}: under {_TINY_TOPIC} words in all. Try fewer topics.")
    return cautions
