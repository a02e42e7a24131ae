import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mixdiag as md
from mixdiag.topics.estimation.search import TopicSearch, search_topics
from mixdiag.topics.reporting import quality
from mixdiag.topics.reporting.labels import top_columns, word_scores
from mixdiag.topics.simulation import simulate_counts


def simulated(n_topics, **sizes):
    return simulate_counts(
        np.random.default_rng(n_topics), n_topics=n_topics, **{"n_documents": 700, "n_words": 300} | sizes
    )


@pytest.mark.parametrize("n_topics", [3, 6])
def test_the_true_number_is_recommended_and_is_stable(n_topics):
    search = search_topics(simulated(n_topics).counts, range(2, 9), np.random.default_rng(0))
    table = search.table.set_index("n_topics")
    assert search.recommended == n_topics == table["recommended"].idxmax()
    assert table["stability"][n_topics] > 0.85 > table["stability"][8]
    assert not search.cautions


def test_a_search_that_ends_too_low_says_so():
    search = search_topics(simulated(6).counts, [2, 3], np.random.default_rng(0))
    assert "Search higher" in search.cautions[0]


def test_candidates_that_the_texts_cannot_bear_leave_the_others():
    counts = simulated(2, n_words=12, concentration=1).counts
    table = search_topics(counts, [2, 3, 30], np.random.default_rng(0)).table
    assert table["held_out"].notna().tolist() == [True, True, False]
    assert "too many" in table["note"].iloc[-1]
    with pytest.raises(md.InputError, match="too few"):
        search_topics(counts, [30, 31], np.random.default_rng(0))


def test_dispersion_is_near_one_for_the_true_model_and_higher_with_topics_missing():
    search = search_topics(simulated(6, concentration=0.3).counts, [2, 6], np.random.default_rng(0))
    too_few, true = search.table["dispersion"]
    assert true == pytest.approx(1, abs=0.05)
    assert too_few > true + 0.05


def test_coherence_follows_mimno_on_a_case_worked_by_hand():
    counts = sparse.csr_array([[2, 1, 0], [1, 0, 0], [5, 1, 1], [0, 1, 0], [1, 0, 0]])
    expected = np.log(2.01 / 4.01) + np.log(1.01 / 4.01) + np.log(1.01 / 3.01)
    assert quality.semantic_coherence(np.array([[0.5, 0.3, 0.2]]), quality.presence(counts)) == pytest.approx(
        [expected]
    )


def test_lift_and_score_on_a_case_worked_by_hand():
    topic_words, totals = np.array([[0.8, 0.2], [0.2, 0.8]]), np.array([30, 10])
    assert word_scores(topic_words, totals, "lift")[0] == pytest.approx([0.8 / 0.75, 0.2 / 0.25])
    assert word_scores(topic_words, totals, "score")[0] == pytest.approx([0.8 * np.log(2), -0.2 * np.log(2)])


def test_held_out_words_do_not_reward_topics_in_noise():
    table = search_topics(simulated(3, concentration=1e6).counts, range(2, 9), np.random.default_rng(0)).table
    assert table["gain_share"].isna().all()
    assert table["recommended"].idxmax() == 0


def test_the_choice_does_not_depend_on_the_range_of_candidates():
    counts = simulated(4).counts
    few, many = (search_topics(counts, each, np.random.default_rng(0)).table for each in ([3, 4, 5], range(2, 21)))
    assert few.equals(many[1:4].reset_index(drop=True))


@pytest.mark.parametrize(
    ("agreements", "expected"),
    [((0.8, 0.85), (5, None)), ((0.8, 0.81), (5, 4)), ((0.8, 0.7), (4, None)), ((0.99, 0.95), (5, None))],
)
def test_a_tie_goes_to_the_number_on_which_starts_agree_and_a_close_loser_is_kept(agreements, expected):
    table = pd.DataFrame({"n_topics": [4, 5], "recommended": [True, False]})
    tied = TopicSearch(table=table, recommended=4, n_documents=100, cautions=(), runner_up=5)
    settled = tied.settled(dict(zip((4, 5), agreements, strict=True)))
    assert (settled.recommended, settled.runner_up) == expected
    assert settled.table.query("recommended")["n_topics"].tolist() == [expected[0]]


@pytest.mark.parametrize("n_words", [1, 10, 40, 41])
def test_top_words_are_in_falling_order_with_ties_by_column(n_words):
    scores = np.random.default_rng(0).integers(-2, 3, (20, 40)).astype(np.float32)
    assert np.array_equal(top_columns(scores, n_words), np.argsort(-scores, kind="stable")[:, :n_words])
