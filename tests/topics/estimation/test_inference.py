import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.stats import multivariate_normal

import mixdiag as md
from mixdiag.topics.estimation.inference import EXACT, Documents, State, infer, to_proportions
from mixdiag.topics.estimation.priors import neutral_covariance
from mixdiag.topics.simulation import simulate_counts


def log_joint(eta, counts, topic_words, mean, sigma):
    return np.log(to_proportions(eta) @ topic_words) @ counts + multivariate_normal(mean, sigma).logpdf(eta)


def small(n_topics, length=25):
    rng = np.random.default_rng(n_topics)
    truth = simulate_counts(rng, n_documents=3, n_topics=n_topics, n_words=30, length=length, concentration=0.5)
    root = rng.normal(size=(n_topics - 1, n_topics - 1)) / n_topics
    return truth, rng.normal(size=(3, n_topics - 1)), root @ root.T + np.eye(n_topics - 1) / 2


@pytest.mark.parametrize("n_topics", [2, 3, 4, 5, 8, 9, 17])
def test_modes_curvatures_and_bounds_are_those_of_the_log_posterior(n_topics):
    truth, means, sigma = small(n_topics)
    posterior = infer(truth.counts, truth.topic_words, means, sigma, covariances=True)
    steps = 1e-3 * np.eye(n_topics - 1)
    for row, counts in enumerate(truth.counts.toarray()):

        def loss(eta, counts=counts, mean=means[row]):
            return -log_joint(eta, counts, truth.topic_words, mean, sigma)

        mode = optimize.minimize(loss, means[row]).x
        corners = np.array([[mode + a + b, mode + a - b, mode - a + b, mode - a - b] for a in steps for b in steps])
        hessian = (loss(corners) @ [1, -1, -1, 1] / 4e-6).reshape(len(steps), -1)
        laplace = -loss(mode) - np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2
        assert posterior.eta[row] == pytest.approx(mode, abs=1e-4)
        assert posterior.covariances[row] == pytest.approx(np.linalg.inv(hessian), abs=1e-4)
        assert posterior.bounds[row] == pytest.approx(laplace, abs=1e-4)


def test_the_bound_of_a_long_document_is_close_to_its_integral():
    truth, means, sigma = small(2, length=400)
    grid = np.linspace(-10, 10, 4001)[:, None]
    values = log_joint(grid, truth.counts.toarray()[0], truth.topic_words, means[0], sigma)
    integral = np.logaddexp.reduce(values) + np.log(0.005)
    assert infer(truth.counts, truth.topic_words, means, sigma).bounds[0] == pytest.approx(integral, abs=0.02)


def test_expected_counts_share_out_every_token():
    truth, means, sigma = small(5)
    expected = Documents(truth.counts).e_step(truth.topic_words, means, sigma, means, tolerance=EXACT, word_counts=True)
    joint = expected.posterior.proportions[:, :, None] * truth.topic_words
    shares = joint / joint.sum(axis=1, keepdims=True)
    assert expected.word_counts == pytest.approx(np.einsum("dv,dkv->kv", truth.counts.toarray(), shares))


def test_a_hessian_that_is_not_positive_definite_is_repaired_and_counted():
    # The words call for more of the first topic, and the prior for less: the posterior has two peaks, and a trough at
    # the start, where the slope of the log-likelihood equals that of the prior.
    topic_words, counts = np.array([[0.9, 0.1], [0.1, 0.9]]), sparse.csr_array([[60, 0]])
    trough, share = np.array([[-3.0]]), 1 / (1 + np.exp(3))
    slope = 60 * 0.8 * share * (1 - share) / (0.1 + 0.8 * share)
    posterior = infer(counts, topic_words, trough - slope, np.eye(1), start=trough, covariances=True)
    assert posterior.repaired == 1
    assert np.isfinite(posterior.bounds).all()
    assert (np.linalg.eigvalsh(posterior.covariances) > 0).all()


def test_extreme_documents_and_starts_reach_the_same_finite_mode():
    topic_words = np.array([[1.0, 0, 0], [0, 1.0, 0], [0, 0.5, 0.5]])
    counts = sparse.csr_array([[100_000, 0, 0], [0, 0, 1], [1, 50_000, 2], [0, 0, 0]])
    near = infer(counts, topic_words, np.zeros(2), neutral_covariance(3))
    far = infer(counts, topic_words, np.zeros(2), neutral_covariance(3), start=np.tile([-40.0, 40.0], (4, 1)))
    assert far.eta == pytest.approx(near.eta, abs=1e-6)
    assert np.isfinite(near.bounds).all()


def test_reordering_topics_changes_nothing_else():
    truth, means, sigma = small(4)
    before = infer(truth.counts, truth.topic_words, means[0], sigma)
    order = np.array([3, 0, 2, 1])
    state = State(truth.topic_words, before.eta, means[:1], sigma).reorder(order)
    after = infer(truth.counts, state.topic_words, state.gamma, state.sigma)
    assert after.proportions == pytest.approx(before.proportions[:, order])
    assert state.eta == pytest.approx(after.eta)
    assert after.bounds == pytest.approx(before.bounds)


def test_the_number_of_cores_changes_no_bit():
    truth = simulate_counts(np.random.default_rng(0), n_documents=4000)
    documents, eta = Documents(truth.counts), np.zeros((4000, 3))
    results = []
    for jobs in (1, 3):
        with md.parallel(jobs):
            results.append(documents.e_step(truth.topic_words, eta, np.eye(3), eta, tolerance=0.5, word_counts=True))
    assert len(documents.blocks(4)) > 1
    assert np.array_equal(results[0].word_counts, results[1].word_counts)
    assert np.array_equal(results[0].covariance_sum, results[1].covariance_sum)
