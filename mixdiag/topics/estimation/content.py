"""Content covariates: a topic's words may differ between groups.

In group g, topic k gives word v a probability proportional to base[k, v] * ratio[g, k, v]. The prior on the ratios is
a spike and slab: they are exactly 1 unless the evidence outweighs a penalty, and are then hardly shrunk. A word may
differ in the same way in every topic, or in single topics.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtri, xlogy

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.privacy import FEWEST_STUDENTS, POOLED, pool_small_groups
from mixdiag.core.progress import advance
from mixdiag.core.saving import saved
from mixdiag.data import check_limit
from mixdiag.stats.grouping import summing_matrix
from mixdiag.topics.estimation.em import MAX_ITERATIONS, NEWTON_TOLERANCE, unigram_log_likelihood
from mixdiag.topics.estimation.inference import SMALLEST_PROBABILITY, Documents, State
from mixdiag.topics.estimation.priors import PrevalenceRegression, covariance, normalized, smoothed_counts
from mixdiag.topics.reporting.quality import with_entries, word_probabilities

MAX_GROUPS = 20
MAX_GROUP_CELLS = 20_000_000

_MASTERY_LEVELS = ("non-master", "master")
_MASTERY_STEPS = 20
_FALSE_WORDS = 0.25  # expected in the whole model, of each of the two kinds, when groups do not differ
_SLAB_COUNT = 0.5
_SCREENING_ITERATIONS = 5
_CHOOSING_ITERATION = 40
_LEAST_USE = 0.2  # of an equal share of a word, below which a topic is not said to use it
_TOLERANCE = 1e-6


@saved("topics.groups")
@dataclass(frozen=True, kw_only=True)
class Groups:
    """The levels of a content covariate. Documents fall in *cells*: a level, or for mastery a rounded probability."""

    variable: str
    levels: tuple[str, ...]
    is_mastery: bool

    @classmethod
    def learn(cls, values: pd.Series, *, is_mastery: bool) -> "Groups":
        """The groups in `values`, which is indexed by student. Those of few students are pooled."""
        if is_mastery:
            levels: tuple[str, ...] = _MASTERY_LEVELS
            by_student = values[~values.index.duplicated()]
            fewest = min(by_student.sum(), (1 - by_student).sum())
        else:
            levels = tuple(sorted(set(pool_small_groups(pd.Series(_as_levels(values)), values.index.to_series()))))
            fewest = 0 if levels == (POOLED,) else FEWEST_STUDENTS
        if round(fewest) < FEWEST_STUDENTS:
            raise InputError(
                f'The content covariate "{values.name}" has {values.nunique():,} different values, which do not make '
                f"two groups of {FEWEST_STUDENTS} or more students. Give a column of larger groups."
            )
        groups = cls(variable=str(values.name), levels=levels, is_mastery=is_mastery)
        if len(levels) > MAX_GROUPS or len(set(groups.cells(values))) < 2:
            raise InputError(
                f'The content covariate "{values.name}" has {values.nunique():,} different values, but it must have 2 '
                f"to {MAX_GROUPS}. Give a column of groups, or an attribute."
            )
        return groups

    @property
    def memberships(self) -> np.ndarray:
        """(cells, levels): the probability of each level."""
        mastery = np.linspace(0, 1, _MASTERY_STEPS + 1)
        return np.column_stack([1 - mastery, mastery]) if self.is_mastery else np.eye(len(self.levels))

    def cells(self, values: pd.Series) -> np.ndarray:
        """Each document's cell, or -1 where the value is blank."""
        if self.is_mastery:
            return np.nan_to_num(np.round(values.to_numpy(dtype=float) * _MASTERY_STEPS), nan=-1).astype(int)
        known = values.notna().to_numpy()
        cells = np.full(len(values), -1)
        cells[known] = pd.Index(self.levels).get_indexer(levels := _as_levels(values[known]))
        if POOLED in self.levels:
            cells[known & (cells < 0)] = self.levels.index(POOLED)
        elif unseen := sorted(set(levels) - set(self.levels)):
            raise InputError(f'Column "{self.variable}" holds {listing(unseen)}. The model has {listing(self.levels)}.')
        return cells


def _as_levels(values: pd.Series) -> list[str]:
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values]


@saved("topics.content")
@dataclass(frozen=True, kw_only=True, eq=False)
class Content:
    """Each group's topics."""

    groups: Groups
    topic_words: np.ndarray  # (levels, K, words)
    shares: np.ndarray  # (levels, K): the share of each topic's tokens that each group wrote
    everywhere: np.ndarray  # (words,): differs alike in all topics
    in_topic: np.ndarray  # (K, words): differs in this topic

    @property
    def pooled(self) -> np.ndarray:
        """(K, words): the topics of all groups together."""
        return np.einsum("gk,gkv->kv", self.shares, self.topic_words)

    def words_of_cells(self) -> np.ndarray:
        """(K, (cells + 1) * words), to go with `spread`. The last cell, for blanks, has the pooled topics."""
        return np.hstack([*np.tensordot(self.groups.memberships, self.topic_words, 1), self.pooled])

    def spread(self, counts: sparse.csr_array, cells: np.ndarray) -> sparse.csr_array:
        """The counts with a separate run of columns for each cell."""
        n_cells = len(self.groups.memberships) + 1
        n_words = counts.shape[1]
        columns = counts.indices + np.repeat(cells % n_cells * n_words, np.diff(counts.indptr)).astype(np.int32)
        return sparse.csr_array((counts.data, columns, counts.indptr), shape=(len(cells), n_cells * n_words))

    def table(self, words: tuple[str, ...]) -> pd.DataFrame:
        """The words that differ; `log_ratio` sets a group's probability against that of all groups together."""
        ratios = np.log(self.topic_words / self.pooled)
        uses = self.pooled > _LEAST_USE * self.pooled.mean(axis=0)
        level, topic, word = np.nonzero(np.broadcast_to(self.in_topic | (self.everywhere & uses), ratios.shape))
        columns = {
            "topic": topic + 1,
            "level": np.array(self.groups.levels)[level],
            "word": np.array(words)[word],
            "probability": self.topic_words[level, topic, word],
            "log_ratio": ratios[level, topic, word],
            "scope": np.where(self.everywhere[word], "all topics", "this topic"),
        }
        table = pd.DataFrame(columns).sort_values(["topic", "level", "log_ratio"], ascending=[True, True, False])
        return table.reset_index(drop=True)


def fit_content(
    counts: sparse.csr_array,
    start: State,
    groups: Groups,
    cells: np.ndarray,
    clusters: np.ndarray,
    design: np.ndarray,
    smoothing: float,
) -> tuple[Content, State, bool]:
    """Let the topics of `start` differ by group. Returns them, a state for `Content.spread`, and whether EM ended."""
    (n_topics, n_words) = start.topic_words.shape
    memberships = groups.memberships
    size = len(memberships) * start.topic_words.size
    check_limit(size, MAX_GROUP_CELLS, "groups x topics x words", f"Use fewer, or raise {option('min_count')}.")
    belonging = memberships[cells]
    content = Content(
        groups=groups,
        topic_words=np.repeat(start.topic_words[None], len(groups.levels), axis=0),
        shares=np.repeat(belonging.mean(axis=0)[:, None], n_topics, axis=1),
        everywhere=np.zeros(n_words, bool),
        in_topic=np.zeros((n_topics, n_words), bool),
    )
    # Repeated words add noise. Uncertain membership dampens a difference that is not yet in the model, and its noise.
    noise = _word_dispersion(counts, start, clusters)
    dampening = belonging.var(axis=0).sum() / (1 - (belonging.mean(axis=0) ** 2).sum())
    documents = Documents(content.spread(counts, cells))
    regression = PrevalenceRegression(design)
    eta = start.eta
    sigma = start.sigma
    gamma = regression.coefficients(eta, sigma)
    scales = np.ones_like(content.shares)
    enough = -_TOLERANCE * unigram_log_likelihood(counts)
    bounds = [np.nan] * 2
    for iteration in range(MAX_ITERATIONS):
        words = content.words_of_cells()
        expected = documents.e_step(
            words, design @ gamma, sigma, eta, tolerance=NEWTON_TOLERANCE, word_counts=True, bounds=True
        )
        eta = expected.posterior.eta
        gamma = regression.coefficients(eta, sigma)
        sigma = covariance(eta - design @ gamma, expected.covariance_sum)
        per_probability = (expected.word_counts / words).reshape(n_topics, -1, n_words)[:, :-1]
        tokens = content.topic_words * np.einsum("cg,kcv->gkv", memberships, per_probability) + SMALLEST_PROBABILITY
        m_step = _PoissonStep(tokens, normalized((tokens.sum(axis=2) / scales).T).T[:, :, None])
        if iteration < _SCREENING_ITERATIONS:
            # EM spreads a word's extra uses over all its topics, so where they belong shows only once all may differ.
            everywhere, in_topic = m_step.differences(noise * dampening)
            content = replace(content, in_topic=content.in_topic | everywhere | in_topic.any(axis=0))
        elif iteration == _CHOOSING_ITERATION:
            everywhere, in_topic = m_step.differences(noise)
            content = replace(content, everywhere=everywhere, in_topic=in_topic)
        rates = m_step.rates(content, smoothing)
        shares = normalized(tokens.sum(axis=2).T).T
        scales = rates.sum(axis=2)
        content = replace(content, topic_words=normalized(rates), shares=shares)
        bounds.append(expected.posterior.bounds.sum())
        advance("Fitting groups' words", iteration)
        if converged := iteration > _CHOOSING_ITERATION + 2 and bool(np.ptp(bounds[-3:]) < enough):
            break
    advance("Fitting groups' words", iteration, iteration)
    return content, State(content.words_of_cells(), eta, gamma, sigma), converged


def _word_dispersion(counts: sparse.csr_array, state: State, clusters: np.ndarray) -> np.ndarray:
    """Each word's residual variance over its mean, and at least 1. A cluster's documents count as one."""
    members = summing_matrix(clusters)
    proportions = normalized(members @ (state.proportions * counts.sum(axis=1)[:, None]))
    counts = members @ counts
    lengths = counts.sum(axis=1)
    means = np.repeat(lengths, np.diff(counts.indptr)) * word_probabilities(counts, proportions, state.topic_words)
    tokens = proportions * lengths[:, None]
    squared_means = (state.topic_words * (tokens.T @ tokens @ state.topic_words)).sum(axis=0)
    residual = with_entries(counts, counts.data * (counts.data - 2 * means)).sum(axis=0) + squared_means
    return np.maximum(residual / np.maximum(counts.sum(axis=0), 1), 1)


@dataclass(frozen=True)
class _PoissonStep:
    """The M-step. With the rates' normalisers moved into the `exposure`, each word is a small Poisson model."""

    tokens: np.ndarray  # (levels, K, words), expected
    exposure: np.ndarray  # (levels, K, 1); sums to 1 over the levels

    @cached_property
    def alike(self) -> np.ndarray:
        """The tokens to expect if the groups did not differ."""
        return self.exposure * self.tokens.sum(axis=0)

    @cached_property
    def common(self) -> np.ndarray:
        """(levels, 1, words): each word's ratio if it is the same in all topics, by proportional fitting."""
        used = self.tokens.sum(axis=1, keepdims=True)
        ratios = np.ones_like(used)
        for _ in range(3):
            without = (self.alike / (self.exposure * ratios).sum(axis=0)).sum(axis=1, keepdims=True)
            ratios = (used + _SLAB_COUNT) / (without + _SLAB_COUNT)
        return ratios

    def differences(self, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`everywhere` and `in_topic`: for each word, the kind of difference with the best penalised deviance."""
        tokens = self.tokens
        freedom = len(self.tokens) - 1
        each = 2 * xlogy(tokens, tokens / self.alike).sum(axis=0) / noise
        together = 2 * xlogy(tokens, self._scaled(self.common)).sum(axis=(0, 1)) / noise
        each -= chdtri(freedom, _FALSE_WORDS / each.size)
        together -= chdtri(freedom, _FALSE_WORDS / together.size)
        everywhere = together > np.maximum(each, 0).sum(axis=0)
        return everywhere, (each > 0) & ~everywhere

    def rates(self, content: Content, smoothing: float) -> np.ndarray:
        """(levels, K, words): the new topics, not yet normalised."""
        own = (self.tokens + _SLAB_COUNT) / (self.alike + _SLAB_COUNT)
        ratios = np.where(content.in_topic, own, np.where(content.everywhere, self.common, 1))
        return normalized(smoothed_counts(self.tokens.sum(axis=0), smoothing)) * self._scaled(ratios)

    def _scaled(self, ratios: np.ndarray) -> np.ndarray:
        return ratios / (self.exposure * ratios).sum(axis=0)
