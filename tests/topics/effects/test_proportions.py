import numpy as np
import pytest

import mixdiag as md
from mixdiag.topics.effects.proportions import measure_topics
from mixdiag.topics.estimation.matching import match_topics
from mixdiag.topics.estimation.priors import default_smoothing
from mixdiag.topics.estimation.starts import fit_topics
from mixdiag.topics.simulation import simulate_counts


def test_the_proportions_of_a_small_corpus_have_the_true_scale():
    rng = np.random.default_rng(0)
    truth = simulate_counts(rng, n_documents=200)
    used = np.flatnonzero(truth.counts.sum(axis=0))
    corpus = md.Corpus.from_counts(truth.counts[:, used], map(str, used))
    state = fit_topics(corpus.counts, 4, rng).fit.state
    order = match_topics(truth.topic_words[:, used], state.topic_words)
    centred = truth.proportions - truth.proportions.mean(axis=0)

    def slope(rng):
        measured = measure_topics(corpus, state, default_smoothing(corpus.counts, 4), rng).proportions[:, order]
        return np.vdot(centred, measured) / np.vdot(centred, centred)

    assert slope(None) > 1.15
    assert slope(rng) == pytest.approx(1, abs=0.04)
