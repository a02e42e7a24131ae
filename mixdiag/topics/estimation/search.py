"""Choosing the number of topics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np
import pandas as pd
from scipy import sparse

from mixdiag.core.errors import InputError, option
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.saving import saved
from mixdiag.topics.estimation.counts import most_topics
from mixdiag.topics.estimation.matching import Consensus
from mixdiag.topics.estimation.mixtures import Runs
from mixdiag.topics.estimation.spectral import WordMap, map_words
from mixdiag.topics.estimation.starts import map_fits, sample_rows
from mixdiag.topics.reporting import quality

CANDIDATES = tuple(range(2, 21))

_WITH_SPARES = 4 / 3  # times the highest candidate: where the starts begin
_BLOCKS = 2  # of eight starts
_FIRST_PASSES = 14  # stopping early avoids overfitting, and would flatter the first numbers on the way
_PASSES_AFTER_MERGING = 3
_NEARLY_ALL = 0.98
_MOST = 0.8
_CLEAR = 0.88
_UNSTABLE = 0.55
_CLOSE = 0.013  # about how far a share of the gain moves from sample to sample
_CLEARLY_BETTER = 0.02  # in the starts' agreement
_DISPERSION_DOCUMENTS = 500

RULE = (
    f"Every word is held out once. The fewest topics that give {_NEARLY_ALL:.0%} of the best gain in held-out "
    f"likelihood over a single topic are chosen if separate starts agree on them (a mean correlation of {_CLEAR}). "
    f"Otherwise the fewest that give {_MOST:.0%} of it are, or fewer while the starts' agreement is under {_UNSTABLE}. "
    "Of two numbers that are nearly tied, the one on which starts agree more is taken."
)


@saved("topics.search")
@dataclass(frozen=True, kw_only=True, eq=False)
class TopicSearch:
    """Every candidate's measures, and the number that `RULE` recommends."""

    table: pd.DataFrame
    recommended: int
    n_documents: int
    cautions: tuple[str, ...]
    threshold: float | None = None  # the share of the best gain that the rule asked for
    runner_up: int | None = None  # the number that other students could as well have given

    def settled(self, agreements: Mapping[int, float]) -> "TopicSearch":
        """With the tie broken by the starts' agreement in a fit of each number. A close loser stays the runner-up.

        If they agree on both, the larger is taken.
        """
        loser, winner = sorted(agreements, key=lambda n_topics: (min(agreements[n_topics], _CLEAR), n_topics))
        is_close = agreements[winner] < min(agreements[loser] + _CLEARLY_BETTER, _CLEAR)
        return replace(
            self,
            table=self.table.assign(recommended=self.table["n_topics"] == winner),
            recommended=winner,
            runner_up=loser if is_close else None,
        )


def search_topics(counts: sparse.csr_array, candidates: Sequence[int], rng: np.random.Generator) -> TopicSearch:
    """Merge starts with many topics down to one, and judge each number on the way.

    The way is the same for all candidates up to 20, so that the choice belongs to the corpus and not to their range.
    """
    counts = counts[sample_rows(counts.shape[0], max(candidates))]
    limit = most_topics(counts)
    bearable = sorted(n_topics for n_topics in candidates if n_topics <= limit)
    if not bearable:
        raise InputError(
            f"{counts.shape[0]:,} texts with {counts.shape[1]:,} different words are too few to compare "
            f"{min(candidates)} or more topics. Name one small number with {option('n_topics', flag='--topics')}, or "
            "give more texts."
        )
    highest = min(max(*bearable, *CANDIDATES), limit)
    most = min(ceil(_WITH_SPARES * highest), counts.shape[1])
    numbers = sorted({*range(1, min(highest, max(CANDIDATES)) + 1), *bearable, (highest + most) // 2}, reverse=True)
    with single_threaded_blas():
        descend = partial(_descend, counts, map_words(counts, most), most, numbers)
        work = counts.nnz * sum(numbers)
        blocks = map_fits(descend, rng.spawn(_BLOCKS), work=work, label="Comparing numbers of topics")

    table = pd.concat(blocks).groupby(level=0).mean()
    gain = table["held_out"] - table["held_out"][1]
    table.insert(1, "gain_share", gain / gain.max() if gain.max() > 0 else np.nan)
    wanted, threshold = _choose(table.loc[2:], highest)
    recommended = max((n_topics for n_topics in bearable if n_topics <= wanted), default=bearable[0])
    runner_up = _runner_up(table["gain_share"], wanted) if threshold == _MOST else None
    cautions = []
    if wanted > max(candidates):
        cautions.append(
            f"These texts bear more topics than the largest candidate, {max(candidates)}. Search higher numbers with "
            f"{option('n_topics', flag='--topics')}."
        )
    table = table.reindex(sorted(candidates))
    table.loc[table.index > limit] = np.nan
    table["recommended"] = table.index == recommended
    table["note"] = np.where(table.index > limit, "too many topics for these texts", "")
    return TopicSearch(
        table=table.rename_axis("n_topics").reset_index(),
        recommended=recommended,
        n_documents=counts.shape[0],
        cautions=tuple(cautions),
        threshold=threshold,
        runner_up=runner_up if runner_up in bearable and wanted == recommended else None,
    )


def _choose(table: pd.DataFrame, highest: int) -> tuple[int, float]:
    """Apply `RULE`. Returns the number of topics, and the share of the gain that was asked for."""
    nearly_all = int((table["gain_share"] >= _NEARLY_ALL).idxmax())
    if nearly_all <= highest and table["stability"][nearly_all] >= _CLEAR:
        return nearly_all, _NEARLY_ALL
    enough = table.loc[: (table["gain_share"] >= _MOST).idxmax()]
    return int(max(enough.index[enough["stability"] >= _UNSTABLE], default=2)), _MOST


def _runner_up(shares: pd.Series, chosen: int) -> int | None:
    """The neighbouring number, if the gain reaches `_MOST` only just after the number before or only just at this."""
    gaps = {chosen - 1: _MOST - shares[chosen - 1], chosen + 1: shares[chosen] - _MOST}
    nearest = min(gaps, key=gaps.__getitem__)
    return nearest if 0 <= gaps[nearest] < _CLOSE else None


def _descend(
    counts: sparse.csr_array, words: WordMap, most: int, numbers: Sequence[int], rng: np.random.Generator
) -> pd.DataFrame:
    """The measures of one block of starts at each of the falling `numbers` of topics."""
    runs = Runs(counts, words, most, rng)
    runs.advance(_FIRST_PASSES)
    present = quality.presence(counts)
    some = np.unique(np.linspace(0, counts.shape[0] - 1, _DISPERSION_DOCUMENTS).astype(int))
    rows = {}
    for n_topics in numbers:
        runs.merge(n_topics)
        runs.advance(_PASSES_AFTER_MERGING)
        rows[n_topics] = {"held_out": runs.held_out()}
        if n_topics > 1:
            consensus = Consensus.of(runs.topic_words, runs.proportions)
            topic_words = consensus.topic_words
            rows[n_topics] |= {
                "stability": consensus.agreement,
                "coherence": quality.semantic_coherence(topic_words, present).mean(),
                "exclusivity": quality.exclusivity(topic_words).mean(),
                "cosine": quality.mean_cosine(topic_words),
                "dispersion": quality.residual_dispersion(counts, consensus.proportions, topic_words, some),
            }
    return pd.DataFrame.from_dict(rows, orient="index").sort_index()
