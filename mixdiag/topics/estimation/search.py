"""Choosing the number of topics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.core.errors import InputError
from mixdiag.core.parallel import map_tasks, single_threaded_blas
from mixdiag.core.saving import saved
from mixdiag.topics.estimation.counts import most_topics
from mixdiag.topics.estimation.em import Fit
from mixdiag.topics.estimation.matching import agreement
from mixdiag.topics.estimation.merging import with_spares
from mixdiag.topics.estimation.priors import default_smoothing
from mixdiag.topics.estimation.spectral import WordMap, map_words
from mixdiag.topics.estimation.starts import fit_topics, sample_rows
from mixdiag.topics.reporting import quality
from mixdiag.topics.reporting.quality import HeldOut

CANDIDATES = tuple(range(2, 21))
RESAMPLES = 2
RULE = (
    "Each topic is charged a share of the largest gain per topic in held-out likelihood over a single topic: a tenth "
    "if that likelihood is highest in the upper half of the candidates, and else a twentieth. "
    "The fewest topics within one standard error of the best net likelihood are recommended."
)

_CHARGE_IF_RISING = 0.1
_CHARGE_IF_PEAKED = 0.05  # an early peak speaks for the model, and a high charge would hide a small topic
_UNSTABLE = 0.5
_TOLERANCE = 1e-5
_ROUGH_TOLERANCE = 1e-4
_MEASURES = ("held_out", "net_gain", "net_gain_se", "coherence", "exclusivity", "cosine", "dispersion", "stability")


@saved("topics.search")
@dataclass(frozen=True, kw_only=True, eq=False)
class TopicSearch:
    """Every candidate's measures, and the number that `RULE` recommends."""

    table: pd.DataFrame
    recommended: int
    n_documents: int
    cautions: tuple[str, ...]


@dataclass(frozen=True)
class _Part:
    """Counts with the word map that all candidates start from."""

    counts: sparse.csr_array
    words: WordMap

    @classmethod
    def of(cls, counts: sparse.csr_array, most: int) -> "_Part":
        return cls(counts, map_words(counts, with_spares(most)))

    def fit(self, n_topics: int, tol: float, smoothing: float | None) -> Fit:
        no_chance = np.random.default_rng(0)  # a single start draws nothing
        return fit_topics(
            self.counts, n_topics, no_chance, starts=1, tol=tol, smoothing=smoothing, words=self.words
        ).fit


def search_topics(
    counts: sparse.csr_array,
    candidates: Sequence[int],
    rng: np.random.Generator,
    *,
    resamples: int = RESAMPLES,
    smoothing: float | None = None,
) -> TopicSearch:
    """Fit each candidate to the same words, and to both halves of `resamples` random splits of the documents."""
    counts = counts[sample_rows(counts.shape[0], max(candidates))]
    held_out = HeldOut.split(counts, rng)
    limit = most_topics(held_out.training) if held_out.test.nnz else 0
    bearable = sorted((n_topics for n_topics in candidates if n_topics <= limit), reverse=True)  # longest task first
    if not bearable:
        raise InputError(
            f"{counts.shape[0]:,} texts with {counts.shape[1]:,} different words are too few to compare "
            f"{min(candidates)} or more topics. Name one small number with --topics, or give more texts."
        )
    with single_threaded_blas():
        splits = [np.array_split(rng.permutation(counts.shape[0]), 2) for _ in range(resamples)]
        halves = [[_Part.of(counts[rows], bearable[0]) for rows in split] for split in splits]
        judge = partial(_judge, _Part.of(held_out.training, bearable[0]), held_out, halves, smoothing)
        judged = dict(zip(bearable, map_tasks(judge, bearable, label="Comparing numbers of topics"), strict=True))

    table = pd.DataFrame([row for row, _ in judged.values()], index=bearable).sort_index()
    one_topic = held_out.score_one_topic(smoothing or default_smoothing(held_out.training, bearable[-1])).sum()
    added = table.index.to_numpy() - 1
    gain = table["held_out"] - one_topic
    charge = _CHARGE_IF_RISING if gain.idxmax() > np.median(table.index) else _CHARGE_IF_PEAKED
    table["net_gain"] = net = gain - charge * max((gain / added).max(), 0) * added
    table["net_gain_se"] = [_standard_error(judged[each][1] - judged[net.idxmax()][1]) for each in table.index]
    recommended = int((net + table["net_gain_se"] >= net.max()).idxmax())

    cautions = []
    if (stability := table["stability"][recommended]) < _UNSTABLE:
        cautions.append(
            f"Separate halves of the texts give different topics (stability {stability:.2f} for {recommended}). "
            "Other students would give others again: do not lean on any one topic."
        )
    if recommended == max(candidates):
        cautions.append(f"The largest candidate, {recommended} topics, did best. Search higher numbers with --topics.")
    table = table[[*_MEASURES, "iterations"]].reindex(sorted(candidates)).astype({"iterations": "Int64"})
    table["recommended"] = table.index == recommended
    table["note"] = np.where(table.index > limit, "too many topics for these texts", "")
    table = table.rename_axis("n_topics").reset_index()
    return TopicSearch(table=table, recommended=recommended, n_documents=counts.shape[0], cautions=tuple(cautions))


def _judge(
    training: _Part, held_out: HeldOut, halves: list[list[_Part]], smoothing: float | None, n_topics: int
) -> tuple[dict[str, Any], np.ndarray]:
    fit = training.fit(n_topics, _TOLERANCE, smoothing)
    proportions, topic_words = fit.state.proportions, fit.state.topic_words
    scores = held_out.score(proportions, topic_words)
    pairs = [[half.fit(n_topics, _ROUGH_TOLERANCE, smoothing).state.topic_words for half in pair] for pair in halves]
    row = {
        "held_out": scores.sum(),
        "coherence": quality.semantic_coherence(topic_words, training.counts).mean(),
        "exclusivity": quality.exclusivity(topic_words).mean(),
        "cosine": quality.mean_cosine(topic_words),
        "dispersion": quality.residual_dispersion(training.counts, proportions, topic_words),
        "stability": np.mean([agreement(*pair) for pair in pairs]) if pairs else np.nan,
        "iterations": fit.iterations,
    }
    return row, scores


def _standard_error(differences: np.ndarray) -> float:
    """Of the sum of the documents' differences."""
    return float(differences.std() * np.sqrt(len(differences)))


def held_out_check(
    counts: sparse.csr_array, n_topics: int, rng: np.random.Generator, smoothing: float | None
) -> dict[str, float]:
    """The mean log probability of held-out words under `n_topics` topics and under one, from a quick fresh fit."""
    held_out = HeldOut.split(counts[sample_rows(counts.shape[0], n_topics)], rng)
    if not held_out.test.nnz or n_topics > min(held_out.training.shape):
        return {"held_out": np.nan, "held_out_one_topic": np.nan}
    smoothing = default_smoothing(held_out.training, n_topics) if smoothing is None else smoothing
    state = _Part.of(held_out.training, n_topics).fit(n_topics, _ROUGH_TOLERANCE, smoothing).state
    return {
        "held_out": float(held_out.score(state.proportions, state.topic_words).sum()),
        "held_out_one_topic": float(held_out.score_one_topic(smoothing).sum()),
    }
