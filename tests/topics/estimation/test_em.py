import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from mixdiag.topics.estimation import starts
from mixdiag.topics.estimation.em import fit_em
from mixdiag.topics.estimation.matching import agreement, match_topics
from mixdiag.topics.estimation.priors import PrevalenceRegression, neutral_covariance
from mixdiag.topics.estimation.spectral import corner_topics, map_words
from mixdiag.topics.estimation.starts import fit_topics
from mixdiag.topics.simulation import simulate_counts

GAMMA = np.array([[0.3, 0.0, -0.2], [0.8, -0.5, 0.0]])


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(1)
    design = np.column_stack([np.ones(2100), rng.integers(2, size=2100)])
    truth = simulate_counts(rng, means=design @ GAMMA)
    fit = fit_topics(truth.counts, 4, rng).fit
    return truth, design, fit.state.reorder(match_topics(truth.topic_words, fit.state.topic_words))


def test_simulated_topics_and_proportions_are_recovered(study):
    truth, _, state = study
    assert agreement(truth.topic_words, state.topic_words).min() > 0.97
    assert np.abs(state.proportions - truth.proportions).mean() < 0.035


def test_the_topics_are_neither_drawn_together_nor_driven_apart(study):
    truth, _, state = study
    weighted = state.topic_words / state.topic_words.mean(axis=0)
    coordinates = truth.topic_words @ weighted.T @ np.linalg.inv(state.topic_words @ weighted.T)
    assert (np.trace(coordinates) - 1) / 3 == pytest.approx(1, abs=0.03)


def test_coefficients_and_covariance_are_recovered_with_the_words_held(study):
    truth, design, state = study
    fit = fit_em(truth.counts, replace(state, topic_words=truth.topic_words), design, freeze_words=True)
    assert np.array_equal(fit.state.topic_words, truth.topic_words)
    assert fit.state.gamma == pytest.approx(GAMMA, abs=0.15)
    assert fit.state.sigma == pytest.approx(neutral_covariance(4), abs=0.3)


def test_the_default_tolerance_stops_at_the_fixed_point(study):
    truth, _, state = study
    assert np.abs(fit_em(truth.counts, state, tol=1e-12).state.proportions - state.proportions).mean() < 2e-4


def test_a_fit_that_runs_out_of_iterations_says_so(study):
    assert not fit_topics(study[0].counts, 4, np.random.default_rng(0), starts=1, max_iterations=2).fit.converged


@pytest.mark.parametrize("seed", range(5))
def test_short_essays_lose_no_topic(seed):
    truth = simulate_counts(rng := np.random.default_rng(seed), length=30)
    assert agreement(truth.topic_words, fit_topics(truth.counts, 4, rng).fit.state.topic_words).min() > 0.9


def test_starts_that_are_run_on_a_sample_end_at_the_same_fit(study, monkeypatch):
    truth, _, state = study
    monkeypatch.setattr(starts, "_SAMPLE_DOCUMENTS", 400)
    monkeypatch.setattr(starts, "_SAMPLE_DOCUMENTS_PER_TOPIC", 1)
    best = fit_topics(truth.counts, 4, np.random.default_rng(0))
    assert len(best.starts.rows) == 400
    order = match_topics(state.topic_words, best.fit.state.topic_words)
    assert np.abs(best.fit.state.proportions[:, order] - state.proportions).mean() < 5e-4


def test_shrinkage_ignores_the_units_of_covariates_and_spares_real_effects():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(300), rng.normal(size=(300, 8))])
    noise, units = rng.normal(size=(300, 3)), np.r_[1, 1e6, np.ones(7)]

    def slopes(design, eta):
        return PrevalenceRegression(design).coefficients(eta, np.eye(3))[1:]

    assert slopes(design * units, noise) * units[1:, None] == pytest.approx(slopes(design, noise))
    assert np.linalg.norm(slopes(design, noise)) < 0.6 * np.linalg.norm(np.linalg.lstsq(design, noise)[0][1:])
    assert slopes(design, noise + design[:, 1:2] * 2)[0] == pytest.approx(2, abs=0.15)


def test_the_start_for_25_000_words_takes_little_memory():
    truth = simulate_counts(np.random.default_rng(0), n_documents=3000, n_words=25_000)
    tracemalloc.start()
    topics = corner_topics(map_words(truth.counts, 26), 26, 8, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert topics.sum(axis=2, dtype=float) == pytest.approx(1)
