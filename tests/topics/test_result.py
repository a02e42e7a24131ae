"""What is reported of writing as classes produce it."""

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
import pipelines
from mixdiag.topics.reporting.usage import score_groups
from mixdiag.topics.simulation import simulate_counts
from pipelines.workflows.topics import score

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
IDS = pd.Index([f"s{row}" for row in range(400)], name="student")


@pytest.fixture(scope="module")
def by_length(write):
    """Longer essays score higher and say more of one theme. The score adds nothing to the length."""
    rng = np.random.default_rng(0)
    size = rng.normal(size=400)
    texts = write(
        rng, (0.5 + 0.15 * size + rng.uniform(-0.3, 0.3, 400)).clip(0, 1), lengths=(50 * 1.4**size).astype(int)
    )
    scores = np.digitize(size + 0.5 * rng.normal(size=400), [-1, 0, 1])
    table = pd.DataFrame({"score": scores, "text": texts}, IDS)
    return table, md.STM(2).fit(table, prevalence="score")


def corrected(result, term):
    return result.effects().query(f"method == 'corrected' and term == '{term}'")


def test_an_effect_of_length_vanishes_at_equal_length(by_length):
    table, result = by_length
    effect = corrected(result, "score").iloc[0]
    assert effect["p_adjusted"] < 1e-10
    assert effect["lower_equal_length"] < 0 < effect["upper_equal_length"]
    assert "not clear" in result.summary()
    slope = np.polyfit(table["score"], table["text"].str.split().str.len(), 1)[0]
    assert result.tables()["length_effects"]["estimate"][1] == pytest.approx(slope)


def test_topics_that_only_follow_length_add_nothing_to_predicting_the_score(by_length):
    r = by_length[1].tables()["score_prediction"].set_index("predictors")["r"]
    assert r["length"] == pytest.approx(by_length[1].facts()["length"]["r_score"], abs=0.02)
    assert 0.3 < r["topics"] < r["length"] - 0.2
    assert r["topics and length"] == pytest.approx(r["length"], abs=0.01)


def test_proportions_never_lean_on_the_score_unless_that_is_asked_for(by_length):
    table, result = by_length
    assert result.proportions.equals(md.STM(2).fit(table[["text"]]).proportions)
    reversed_scores = table.assign(score=3 - table["score"])
    pd.testing.assert_frame_equal(result.transform(reversed_scores), result.proportions, atol=1e-9)
    assert (result.transform(reversed_scores, use_background=True) - result.proportions).abs().max(axis=None) > 0.03


def test_non_answers_make_no_effect_and_are_counted_by_group_and_mastery(write):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"group": np.repeat(["a", "b"], 200), "text": write(rng, rng.beta(1, 1, 400))}, IDS)
    table.iloc[[*range(20), *range(200, 300)], 1] = "I don't know"
    chance = np.where(table["text"] == "I don't know", 0.0, 1.0)
    chance[20:50] = chance[300:330] = 0
    result = md.STM(2).fit(table, pd.DataFrame({"idea": chance, "p_idea": chance}, IDS), prevalence="group + idea")
    assert corrected(result, "group[b]")["p_value"].min() > 0.05
    shares = result.tables()["non_answers"].set_index("level")["share"].to_dict()
    assert shares == pytest.approx({"": 0.3, "a": 0.1, "b": 0.5, "master": 0, "non-master": 2 / 3}, abs=1e-6)
    assert result.tables()["non_answer_effects"]["p_adjusted"].max() < 1e-3


def test_a_spare_topic_is_not_stable_and_gives_no_finding():
    counts = simulate_counts(np.random.default_rng(0), n_documents=500, n_topics=3, n_words=200).counts
    corpus = md.Corpus.from_counts(counts, [f"w{word}" for word in range(200)])
    assert md.STM(3).fit(corpus).stable.all()
    spare = md.STM(8).fit(corpus)
    assert spare.stable.sum() <= 3
    use = spare.proportions.iloc[:, spare.stable.argmin()].rename("use").to_frame()
    with_effect = md.STM(8).fit(corpus, use)
    topic = spare.stable.idxmin()
    assert corrected(with_effect, "use").set_index("topic")["p_adjusted"][topic] < 0.05
    assert f"use on topic {topic}:" not in with_effect.summary()
    assert md.STM(3, resamples=0).fit(corpus).stable.isna().all()


def test_labels_are_three_frex_words(by_length):
    result = by_length[1]
    assert result.tables()["topic_summary"]["label"][0] == ", ".join(result.top_words("frex", 3)["topic_1"])


def test_rare_scores_join_a_neighbour_and_students_count_once():
    scores = pd.Series([0] * 30 + [1] * 30 + [2] * 12 + [3], [*range(60), *[60, 61] * 6, 62])
    assert list(score_groups(scores).cat.categories) == ["0", "1 or more"]


def test_nothing_describes_a_small_group(by_length):
    table, _ = by_length
    groups = np.array(["a", "b"] * 194 + ["Zebedee"] * 6 + ["Xanthe"] * 6)
    age = np.r_[[14] * 3, np.resize([10, 11, 12], 397)]
    contrasts = ["age=12, group=a vs age=10, group=a", "age=14 vs age=10"]
    step = pipelines.fit_stm(
        table.assign(group=groups, age=age), n_topics=2, prevalence="group + age", content="group", contrasts=contrasts
    )
    assert step.result.model.content.groups.levels == ("(small groups)", "a", "b")
    usual, rare = (rows for _, rows in step.tables["contrasts"].groupby("contrast"))
    assert usual["n_first"].tolist() == [((groups == "a") & (age == 12)).sum()] * 2
    assert usual["estimate"].notna().all()
    assert rare[["estimate", "n_first"]].isna().all(axis=None)
    assert "topic_use" not in pipelines.score(step, table[:9]).tables


def test_few_masters_are_not_described(by_length):
    chance = (np.arange(400) < 6) * 0.98 + np.linspace(0, 0.001, 400)
    result = md.STM(2).fit(by_length[0], pd.DataFrame({"idea": chance.round(), "p_idea": chance}, IDS))
    assert result.effects()["estimate"].isna().all()
    assert result.by_profile()["estimate"].isna().all()


def test_a_mostly_blank_covariate_stops_the_fit_and_a_smaller_loss_is_among_the_facts(by_length):
    table, _ = by_length
    with pytest.raises(md.InputError, match="What does a blank mean"):
        md.STM(2).fit(table.assign(support=["IEP", "ELL", None, None] * 100), prevalence="support")
    result = md.STM(2).fit(table.assign(age=[*range(9), None] * 40), prevalence="age")
    assert result.facts()["losses"] == ['40 of 400 (10%) were left out: "age" is blank.']


def test_profiles_that_used_writing_enter_by_their_items_alone(by_length):
    table, result = by_length
    items = np.random.default_rng(0).uniform(size=400)
    plain = pd.DataFrame({"p_idea": items, "idea": items.round()}, IDS)
    sharpened = plain.add_suffix("_items").assign(p_idea=result.proportions["topic_1"], idea=1, used_writing=True)
    first, second = (md.STM(2).fit(table, profiles).effects() for profiles in (plain, sharpened))
    pd.testing.assert_frame_equal(first, second)


def test_a_column_added_to_the_profiles_is_a_covariate_whatever_its_name(by_length):
    table, _ = by_length
    idea, minutes = np.random.default_rng(0).uniform(size=(2, 400))
    profiles = pd.DataFrame({"p_idea": idea, "idea": idea.round(), "writing_time": minutes}, IDS)
    assert md.STM(2).fit(table, profiles).model.variables == ["idea", "writing_time"]


def test_new_essays_borrowing_is_measured(by_length):
    _, result = by_length
    passage = "the turtle swims beneath the silver moon tonight"
    new = pd.Series([passage, "turtle bank"], ["x", "y"])
    borrowed = score(result, new, sources={"passage": passage}).student_tables["borrowing"]
    assert borrowed["copied"].tolist() == [1, 0]


def test_a_text_that_was_handed_in_twice_is_shown_once():
    texts = ["turtles nest on the dark beach", "turtles nest", "the bank lends money", "the bank lends"] * 15
    shown = md.STM(2, resamples=0).fit(texts).typical_essays(n=2)
    assert sorted(shown["text"]) == sorted(set(texts))
