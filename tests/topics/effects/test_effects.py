import json

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.features.design.matrices import Design
from mixdiag.topics.effects.naive import naive_estimates
from mixdiag.topics.effects.proportions import word_scores
from mixdiag.topics.estimation.inference import State, infer
from mixdiag.topics.simulation import simulate_counts
from pipelines.replication.studies import topic_effects
from pipelines.replication.studies.topic_effects import Condition, draw_students, draw_test

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def sample():
    rng = np.random.default_rng(0)
    students, means = draw_students(Condition(confounder=True), 900, rng)
    responses, qmatrix = draw_test(students, 18, rng)
    counts = simulate_counts(rng, means=means, length=60, n_words=150).counts
    corpus = md.Corpus.from_counts(counts, [f"w{v}" for v in range(150)], ids=students.index)
    return students, responses, qmatrix, corpus


@pytest.fixture(scope="module")
def topics(sample):
    students, responses, qmatrix, corpus = sample
    covariates = [md.LCDM(qmatrix).fit(responses), students[["background"]]]
    return md.STM(n_topics=4, resamples=0).fit(
        corpus.take(students["integration"].to_numpy() + np.arange(900) % 3 > 0), covariates
    )


def corrected(result):
    return result.effects().query("method == 'corrected'").set_index(["term", "topic"])


def test_proportions_are_unbiased_even_for_two_word_documents():
    rng = np.random.default_rng(0)
    words, truth = rng.dirichlet(np.full(30, 0.3), 3), np.array([0.8, 0.15, 0.05])
    proportions = rng.multinomial(2, truth @ words, 40_000) / 2 @ word_scores(words, np.full(3, 1 / 3))
    assert np.allclose(proportions.sum(axis=1), 1)
    assert proportions.mean(axis=0) == pytest.approx(truth, abs=0.01)


def test_the_corrected_effect_is_near_the_truth_and_the_naive_one_is_shrunk():
    runs = pd.concat(topic_effects.run("base", np.random.default_rng(seed)) for seed in range(4))
    largest = runs.query("term == 'integration' and topic == 1").groupby("method")[["estimate", "true"]].mean()
    ratio = largest["estimate"] / largest["true"]
    assert ratio["corrected"] == pytest.approx(1, abs=0.15)
    assert ratio["naive"] < 0.75


@pytest.mark.parametrize(("name", "key"), [("gadarian", "gadarian_k3"), ("classe_jungle", "classe_jungle_k4")])
def test_naive_effects_match_r_stm(data, reference, name, key):
    expected = json.loads((reference / "stm.json").read_text())[key]
    counts = md.Corpus.from_ldac(data / name / "counts.ldac", data / name / "vocab.txt").counts
    words = pd.read_csv(reference / f"stm_{key}_topic_words.csv", index_col=0).to_numpy().T
    table = pd.read_csv(data / name / "covariates.csv")
    design = Design.learn(table, expected["prevalence"]).matrix(table)
    gamma, sigma = np.array(expected["gamma"]), np.array(expected["sigma"])
    state = State(words, infer(counts, words, design @ gamma, sigma).eta, gamma, sigma)
    ours = naive_estimates(counts, state, design).combinations(np.eye(design.shape[1]))
    estimate, se = (np.ravel([topic[field] for topic in expected["effects_local"]]) for field in ("estimate", "se"))
    assert (np.abs(ours["estimate"] - estimate) < se / 2).all()
    assert ours["se"].to_numpy() == pytest.approx(se, rel=0.2)


def test_one_topic_has_the_numbers_that_it_has_among_all(topics):
    pd.testing.assert_frame_equal(topics.effects(2), topics.effects().query("topic == 2").reset_index(drop=True))


def test_effects_of_a_term_cancel_over_the_topics(topics):
    sums = corrected(topics)["estimate"].groupby("term").sum()
    assert sums.drop("intercept").abs().max() < 1e-9


def test_a_contrast_in_one_attribute_is_its_effect(topics):
    contrast = topics.contrast({"integration": 1}, {"integration": 0})
    assert np.allclose(contrast[["estimate", "se"]], corrected(topics).loc["integration", ["estimate", "se"]])
    with pytest.raises(md.InputError, match='no column "age"'):
        topics.contrast({"age": 1}, {"age": 0})


def test_expected_use_stays_between_0_and_1(topics):
    for table in (topics.by_profile(), topics.expected({"background": 40})):
        assert (table["lower"] >= 0).all() and (table["upper"] <= 1).all()
        assert np.allclose(table.groupby("setting")["estimate"].sum(), 1)


def test_only_the_attribute_with_an_effect_fails_its_joint_test(topics):
    p_values = topics.tables()["joint_tests"].set_index("variable")["p_adjusted"]
    assert set(p_values.index[p_values < 0.05]) == {"integration", "background"}


def test_the_share_left_out_is_given_by_mastery(topics):
    shares = topics.tables()["left_out_by_mastery"].query("attribute == 'integration'")["share_left_out"]
    assert shares.tolist() == pytest.approx([1 / 3, 0], abs=0.05)


def test_a_saved_model_keeps_its_effects(topics, tmp_path):
    topics.save(tmp_path)
    pd.testing.assert_frame_equal(md.load(tmp_path).effects(), topics.effects())
    pd.testing.assert_frame_equal(md.load(tmp_path).by_profile(), topics.by_profile())


def test_a_design_that_is_not_identified_gets_no_number(sample):
    _, responses, qmatrix, corpus = sample
    mastery = md.LCDM(qmatrix.iloc[[0, 1, 2, 7]]).fit(responses.iloc[:, [0, 1, 2, 7]])
    effects = md.STM(n_topics=4, resamples=0).fit(corpus, mastery).effects()
    assert effects[["estimate", "se", "p_value"]].isna().all(axis=None)
    assert effects["note"].str.contains("not identified").all()


def test_an_attribute_measured_too_weakly_gets_no_number(sample):
    students, _, _, corpus = sample
    weak = 0.5 + 0.02 * (students["idea"] - 0.5) + np.random.default_rng(0).normal(0, 0.06, len(students))
    effects = corrected(
        md.STM(n_topics=4, resamples=0).fit(corpus, pd.DataFrame({"p_idea": weak, "idea": weak.round()}))
    )
    assert effects.loc["idea", "estimate"].isna().all()
    assert effects.loc["idea", "note"].str.contains("too weakly").all()


def test_profiles_of_0_and_1_are_observed_covariates(sample):
    students, _, _, corpus = sample
    result = md.STM(n_topics=4, resamples=0).fit(corpus, students[["integration"]])
    assert result.facts()["effects"]["mastery"] is None
    assert corrected(result).loc["integration", "p_adjusted"].min() < 1e-6


def test_clusters_widen_the_errors_of_a_school_level_covariate():
    rng = np.random.default_rng(0)
    students, means = draw_students(Condition(clustered=True), 1050, rng)
    counts = simulate_counts(rng, means=means, length=50, n_words=120).counts
    corpus = md.Corpus.from_counts(counts, [f"w{v}" for v in range(120)], ids=students.index)
    table = students[["school"]].assign(urban=students["school"] % 2)
    plain, robust = (md.STM(4, resamples=0).fit(corpus, table, cluster=c, prevalence="urban") for c in ("none", None))
    assert robust.facts()["effects"]["cluster"] == "school"
    assert (corrected(robust).loc["urban", "se"] / corrected(plain).loc["urban", "se"]).mean() > 1.6


def test_weights_give_the_populations_mean(sample):
    students, _, _, corpus = sample
    table = students[["integration"]].assign(weight=1 + 1e6 * students["integration"])
    by_group = md.STM(n_topics=4, resamples=0).fit(corpus, table, prevalence="integration").expected({"integration": 1})
    weighted = md.STM(n_topics=4, resamples=0).fit(corpus, table, prevalence="1", weights="weight")
    assert np.allclose(corrected(weighted).loc["intercept", "estimate"], by_group["estimate"], atol=1e-4)


def test_profiles_that_a_hierarchy_rules_out_get_no_topic_use(sample):
    _, responses, qmatrix, corpus = sample
    mastery = md.LCDM(qmatrix, hierarchy="idea>structure").fit(responses)
    table = md.STM(n_topics=4, resamples=0).fit(corpus, mastery, prevalence="structure + idea").by_profile()
    assert set(table["setting"]) == {"structure=0, idea=0", "structure=0, idea=1", "structure=1, idea=1"}


def test_the_order_of_essays_and_words_changes_no_effect_or_permutation_test(sample):
    students, _, _, corpus = sample
    counts, words, found = corpus.counts[:150], np.array(corpus.words), []
    for rng in map(np.random.default_rng, (0, 1)):
        rows, columns = rng.permutation(150), rng.permutation(len(words))
        shuffled = md.Corpus.from_counts(counts[rows][:, columns], words[columns], ids=corpus.ids[rows])
        table = students[["idea"]].assign(room=np.arange(900) % 25)
        result = md.STM(n_topics=4, resamples=0).fit(shuffled, table, cluster="room")
        found.append(np.r_[corrected(result)["estimate"], result.permutation_test(39)["p_value"]])
    assert found[0] == pytest.approx(found[1], abs=1e-8)


def test_a_weight_of_zero_leaves_the_essay_out_and_a_negative_one_is_refused(sample):
    students, _, _, corpus = sample
    table = students[["integration"]].assign(weight=np.arange(len(students)) % 3)
    fit = md.STM(n_topics=2, starts=1).fit(corpus, table, weights="weight")
    assert fit.corpus.excluded["reason"].value_counts().to_dict() == {'zero in "weight"': 300}
    with pytest.raises(md.InputError, match="zero or more"):
        md.STM(n_topics=2).fit(corpus, table.assign(weight=table["weight"] - 1), weights="weight")


def test_the_mirrored_tests_of_two_topics_count_once(sample):
    students, _, _, corpus = sample
    table = students[[]].assign(noise=np.random.default_rng(1).normal(size=len(students)))
    rows = corrected(md.STM(n_topics=2, starts=1).fit(corpus, table)).loc["noise"]
    assert rows["p_adjusted"].tolist() == pytest.approx([rows["p_value"].iloc[0]] * 2)


def test_an_essay_that_is_an_item_of_the_diagnosis_raises_a_caution(sample):
    _, responses, qmatrix, corpus = sample
    with pytest.warns(md.MixdiagWarning, match="an item of the diagnosis"):
        covariates = [md.LCDM(qmatrix).fit(responses), responses[["item_2"]]]
        md.STM(2, starts=1).fit(corpus, covariates, prevalence="idea", score_column="item_2")
