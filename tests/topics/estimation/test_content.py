import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mixdiag as md
from mixdiag.topics.estimation.matching import match_topics
from mixdiag.topics.estimation.priors import normalized
from mixdiag.topics.simulation import simulate_counts

WORDS = [f"w{number:03}" for number in range(200)]
IN_TOPIC, EVERYWHERE, RATIO = [0, 1, 2], [3, 4], 3.0


def planted(second, seed=0):
    """The second group uses three words of the first topic, and two words of all topics, three times as often."""
    rng = np.random.default_rng(seed)
    weights = rng.gamma(0.15, size=(3, 200))
    weights[:, :5] = 0.25
    changed = weights.copy()
    changed[0, IN_TOPIC] *= RATIO
    changed[:, EVERYWHERE] *= RATIO
    topics = normalized(np.array([weights, changed]))
    parts = [simulate_counts(rng, means=np.full((len(second), 2), g * 0.5), topic_words=topics[g]) for g in (0, 1)]
    counts = sparse.vstack([part.counts for part in parts], format="csr")[np.arange(len(second)) + second * len(second)]
    return md.Corpus.from_counts(counts, WORDS, ids=[f"s{row}" for row in range(len(second))]), topics


def recovered_ratios(result, topics):
    topics = topics[:, :, pd.Index(WORDS).get_indexer(result.corpus.words)]
    order = match_topics(topics.mean(axis=0), result.model.topic_words)
    first, second = result.model.content.topic_words[:, order]
    return np.log(second / first), np.log(topics[1] / topics[0])


@pytest.fixture(scope="module")
def fitted():
    second = np.arange(1200) % 2
    corpus, topics = planted(second)
    table = pd.DataFrame({"id": corpus.ids, "group": np.array(["a", "b"])[second]})
    return md.STM(3).fit(corpus, table, content="group"), topics, table


def test_planted_differences_are_recovered_and_hardly_any_others(fitted):
    result, topics, _ = fitted
    estimated, true = recovered_ratios(result, topics)
    assert estimated[:, :5] == pytest.approx(true[:, :5], abs=0.3)
    scopes = result.tables()["content_words"].groupby("word")["scope"].first()
    assert scopes[WORDS[:5]].tolist() == ["this topic"] * 3 + ["all topics"] * 2
    assert len(scopes) <= 7


def test_a_meaningless_group_differs_in_hardly_any_word(fitted):
    result, _, table = fitted
    shuffled = table.assign(group=np.random.default_rng(0).permutation(table["group"]))
    assert (
        md.STM(3).fit(result.corpus, shuffled, content="group").findings.tables["content_words"]["word"].nunique() <= 2
    )


def test_a_student_s_repeated_answers_are_not_further_evidence(fitted):
    result, _, table = fitted
    repeated = result.corpus.take(np.tile(np.arange(200), 6))
    shuffled = table.assign(group=np.random.default_rng(0).permutation(table["group"]))
    found = md.STM(3, starts=1).fit(repeated, shuffled, content="group").findings.tables["content_words"]
    assert found["word"].nunique() <= 2


def test_uncertain_mastery_does_not_dampen_the_differences():
    rng = np.random.default_rng(0)
    probability = rng.beta(0.7, 0.7, 2000)
    corpus, topics = planted((rng.random(2000) < probability).astype(int))
    profiles = pd.DataFrame({"id": corpus.ids, "p_skill": probability, "skill": (probability > 0.5).astype(int)})
    result = md.STM(3).fit(corpus, profiles, content="skill")
    estimated, true = recovered_ratios(result, topics)
    assert result.model.content.groups.levels == ("non-master", "master")
    assert estimated[:, EVERYWHERE].mean() == pytest.approx(true[:, EVERYWHERE].mean(), abs=0.12)


def test_a_saved_model_scores_with_groups_and_without(fitted, tmp_path):
    result, _, table = fitted
    result.save(tmp_path)
    loaded = md.load(tmp_path)
    assert loaded.transform(result.corpus).to_numpy() == pytest.approx(result.proportions.to_numpy(), abs=1e-9)
    assert (
        1e-4
        < np.abs(loaded.transform(result.corpus, table, use_background=True) - result.proportions).to_numpy().mean()
        < 0.02
    )
    with pytest.raises(md.InputError, match='"c"'):
        loaded.transform(result.corpus, table.assign(group="c"), use_background=True)


def test_a_measurement_is_refused_as_groups(fitted):
    result, _, table = fitted
    with pytest.raises(md.InputError, match="1,200 different values"):
        md.STM(3).fit(result.corpus, table.assign(age=np.linspace(9, 12, 1200)), content="age")
