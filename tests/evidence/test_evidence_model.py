import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import mixdiag as md
from mixdiag.evidence import WritingEvidence
from mixdiag.evidence.reading.ratings import agreement
from mixdiag.evidence.reading.words import hashed
from mixdiag.evidence.weighing.held_out import HeldOut
from mixdiag.evidence.weighing.odds import BOUND

PASSAGE = " ".join(
    f"{first} {verb} {second} {ending}."
    for (first, second), verb, ending in zip(
        product(["the river", "the mill", "the town", "a boat"], ["the farmer", "the water", "the fish"]),
        ["is near", "helps", "needs"] * 4,
        ["because the evidence shows it in spring", "which explains the flood of May"] * 6,
        strict=True,
    )
)
FOREIGN = (
    "Volcanoes erupt when molten rock rises through cracks, and their ash clouds ground planes on distant continents."
)


def right(made, profiles, column="p_shown"):
    return ((profiles[column] > 0.5) == made.truth["shown"].loc[profiles.index]).mean()


def statuses(result):
    return result.gain["status"].tolist()


def test_writing_removes_wrong_verdicts_and_claims_no_more(made, fitted):
    gain = fitted.gain.set_index("attribute").loc["shown"]
    # The diagnosis is sampled, and its seed moves a few verdicts near one half.
    others = [WritingEvidence().fit(md.LCDM(made.qmatrix).fit(made.responses, seed=n), made.texts) for n in (1, 2, 3)]
    before = np.mean([right(made, fit.profiles, "p_shown_items") for fit in (fitted, *others)])
    after = np.mean([right(made, fit.profiles) for fit in (fitted, *others)])
    assert 1 - after < 0.7 * (1 - before)
    assert gain["accuracy_with_writing"] == pytest.approx(after, abs=0.025)
    assert gain["accuracy_items"] == pytest.approx(made.diagnosis.attributes["accuracy"][0])
    assert gain["accuracy_items"] < gain["accuracy_length_only"] < gain["accuracy_with_writing"]
    assert gain["lower"] > 0
    assert gain["n_changed"] == (fitted.profiles["shown"] != fitted.profiles["shown_items"]).sum() > 20


def test_evidence_as_strong_as_two_items_is_worth_two(made):
    """Each student's "texts" spell out their answers to two more items of the same quality."""
    rng = np.random.default_rng(0)
    is_master = rng.random(4000) < 0.5
    scores = (rng.random((4000, 6)) < np.where(is_master, 0.78, 0.26)[:, None]).astype(int)
    responses = pd.DataFrame(scores[:, :4], columns=made.qmatrix.index[:4]).rename("s{}".format)
    texts = pd.Series(
        [" ".join(f"{'wr'[x] * 3}{j}" for j, x in enumerate(row)) for row in scores[:, 4:]], responses.index
    )
    result = WritingEvidence().fit(md.LCDM(made.qmatrix.iloc[:4, :1]).fit(responses), texts)
    assert result.gain["items_worth"][0] == pytest.approx(2, abs=0.4)


def test_sharpening_keeps_the_share_of_masters_where_the_items_put_it(made):
    diagnosis = md.LCDM(made.qmatrix, method="ml").fit(made.responses)
    result, rates = WritingEvidence().fit(diagnosis, made.texts), diagnosis.attributes.iloc[0]
    assert rates["lower"] < result.profiles["p_shown"].mean() < rates["upper"]
    assert result.writing.odds.by_outcome[:, :4].any()
    assert not result.writing.odds.by_outcome[:, 4:].any()
    pd.testing.assert_frame_equal(result.classify(made.responses, writing=made.texts), result.profiles)


def test_given_item_parameters_are_left_as_they_are(made):
    diagnosis = md.LCDM(made.qmatrix, fixed=made.diagnosis, method="ml").fit(made.responses)
    odds = WritingEvidence().fit(diagnosis, made.texts).writing.odds
    assert odds.is_used[0]
    assert odds.by_outcome is None


def test_a_skill_that_only_correlates_gets_no_evidence_of_its_own(fitted):
    assert statuses(fitted)[0] == "used" != statuses(fitted)[1]
    assert not fitted.student_tables()["writing_evidence"]["log_odds_other"].any()


def test_the_posterior_is_the_items_times_bounded_odds(made, fitted):
    added = fitted.student_tables()["writing_evidence"].set_index("student")["log_odds_shown"]
    moved = logit(fitted.profiles["p_shown"]) - logit(made.diagnosis.profiles["p_shown"])
    np.testing.assert_allclose(moved[added.index], added, atol=1e-6)
    assert added.abs().max() == BOUND
    np.testing.assert_allclose(fitted.posterior[["[10]", "[11]"]].sum(axis=1), fitted.profiles["p_shown"])


def test_other_models_see_the_items_alone(made, fitted):
    np.testing.assert_array_equal(fitted.mastery.posterior, made.diagnosis.mastery.posterior)


def test_the_telling_wording_is_shown(fitted):
    patterns = fitted.tables()["writing_patterns"]
    assert (
        patterns["pattern"][0] in "because the evidence shows it. which explains the flood. since the author argues so"
    )
    assert patterns["n_students"].min() >= 10


def test_strangers_essays_leave_the_verdicts_alone(made):
    strangers = made.texts.sample(frac=1, random_state=0).set_axis(made.texts.index)
    result = WritingEvidence().fit(made.diagnosis, strangers)
    assert statuses(result) == ["adds nothing"] * 2
    assert "Writing is not used" in result.summary()
    assert not result.facts()["verdicts_use_writing"]
    pd.testing.assert_frame_equal(result.profiles[made.diagnosis.profiles.columns], made.diagnosis.profiles)


def test_students_without_a_text_keep_the_items_result(made):
    texts = made.texts.iloc[100:].copy()
    texts.iloc[:50] = ""
    profiles = WritingEvidence().fit(made.diagnosis, texts).profiles
    assert profiles["used_writing"].tolist() == [False] * 150 + [True] * 550
    np.testing.assert_allclose(profiles["p_shown"][:150], profiles["p_shown_items"][:150])


def test_the_order_of_the_rows_changes_nothing(made, fitted):
    again = WritingEvidence().fit(made.diagnosis, made.texts.iloc[::-1])
    pd.testing.assert_frame_equal(again.profiles, fitted.profiles)


def test_a_second_answer_adds_evidence(made, fitted):
    both = pd.concat([made.texts.assign(question="one"), made.second_texts.assign(question="two")])
    result = WritingEvidence().fit(made.diagnosis, both)
    assert right(made, result.profiles) > right(made, fitted.profiles) + 0.01
    assert result.gain["accuracy_with_writing"][0] == pytest.approx(right(made, result.profiles), abs=0.025)


def test_several_answers_are_joined_only_when_asked(made, fitted):
    both = pd.concat([made.texts, made.second_texts])
    with pytest.raises(md.InputError, match="several texts for a student"):
        WritingEvidence().fit(made.diagnosis, both)
    with pytest.raises(md.InputError, match="several texts for a student"):
        fitted.classify(made.responses, writing=both)
    assert WritingEvidence(prompt="none").fit(made.diagnosis, both).facts()["n_texts"] == len(made.texts)


@pytest.mark.parametrize("known_by", ["name", "other column", "scores", "foretelling"])
def test_an_answer_that_is_an_item_is_not_counted_twice(made, known_by):
    responses = made.responses.assign(essay=made.texts["text"].str.contains("evidence").astype(int))
    qmatrix = pd.concat([made.qmatrix, pd.DataFrame({"shown": [1], "other": [0]}, ["essay"])])
    columns = {
        "name": {"item_id": "Essay"},
        "other column": {"part": "essay"},
        "scores": {"score": responses["essay"]},
        "foretelling": {},
    }[known_by]
    result = WritingEvidence().fit(md.LCDM(qmatrix).fit(responses), made.texts.assign(**columns))
    assert statuses(result) == ["already counted as items"] * 2
    assert result.facts()["n_texts_also_items"] == len(responses)
    assert not result.classify(responses, writing=made.texts.assign(**columns))["used_writing"].any()


def test_writing_does_not_rescue_a_skill_that_the_items_leave_open(made):
    with pytest.warns(md.MixdiagWarning):
        diagnosis = md.LCDM(made.qmatrix.iloc[:2, :1]).fit(made.responses.iloc[:, :2])
    result = WritingEvidence().fit(diagnosis, made.texts)
    assert statuses(result) == ["withheld: the items do not determine the skill"]
    assert not result.profiles["used_writing"].any()
    assert result.identifiability == "not identified"


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
@pytest.mark.parametrize(("n_students", "status"), [(25, "too few texts"), (150, "used")])
def test_it_builds_on_the_bayesian_fit_of_a_small_class(made, n_students, status):
    diagnosis = md.LCDM(made.qmatrix, method="bayes").fit(made.responses.iloc[:n_students])
    result = WritingEvidence().fit(diagnosis, made.texts.iloc[:n_students])
    assert statuses(result)[0] == status
    np.testing.assert_allclose(result.profiles["p_shown_items"], diagnosis.profiles["p_shown"])
    assert right(made, result.profiles) >= right(made, diagnosis.profiles)
    pd.testing.assert_frame_equal(
        result.classify(made.responses.iloc[:n_students], writing=made.texts), result.profiles
    )


def test_ratings_count_and_the_unrated_are_predicted(made, fitted):
    fifth = made.scores.where(np.arange(len(made.scores)) % 5 == 0)
    partly, fully = (WritingEvidence().fit(made.diagnosis, made.texts.assign(score=s)) for s in (fifth, made.scores))
    assert right(made, fully.profiles) > right(made, partly.profiles) > right(made, fitted.profiles) - 0.01
    for result in (partly, fully):
        assert result.gain["accuracy_with_writing"][0] == pytest.approx(right(made, result.profiles), abs=0.03)
    predicted = partly.student_tables()["predicted_scores"].set_index("student").loc[fifth.isna()]
    errors = made.scores[predicted.index] - predicted["expected_score"]
    assert errors.std() == pytest.approx(predicted["sd"].mean(), rel=0.2)
    unseen = agreement(made.scores[predicted.index].to_numpy(), predicted["predicted_score"].to_numpy())
    assert partly.tables()["writing_agreement"]["kappa"][0] == pytest.approx(unseen["kappa"], abs=0.1)
    wanted = partly.student_tables()["rate_next"]["student"]
    assert fifth[wanted].isna().all()
    assert right(made, partly.profiles.loc[wanted[:60]]) < right(made, partly.profiles) - 0.1
    unrated = fully.classify(made.responses, writing=made.texts)
    assert np.maximum(unrated["p_shown"], 1 - unrated["p_shown"]).mean() == pytest.approx(
        right(made, unrated), abs=0.03
    )


def test_kappa_is_scikit_learns():
    from sklearn.metrics import cohen_kappa_score

    one, other = np.random.default_rng(0).integers(4, size=(2, 200))
    other = (one + other) // 2 + (other == 3) * (one == 2)
    assert agreement(one, other)["kappa"] == pytest.approx(cohen_kappa_score(one, other, weights="quadratic"))


@pytest.mark.parametrize(("score", "message"), [(99, "missing="), ("good", "must be a number")])
def test_a_score_that_is_none_is_refused(made, score, message):
    scores = made.scores.astype(object)
    scores.iloc[3] = score
    with pytest.raises(md.InputError, match=message):
        WritingEvidence().fit(made.diagnosis, made.texts.assign(score=scores))


@pytest.mark.parametrize("marker", ["", " innit"])
def test_a_groups_marker_is_caught_but_its_true_lead_is_not_blamed(made, marker):
    in_x = np.random.default_rng(0).random(len(made.truth)) < np.where(made.truth["shown"], 0.8, 0.25)
    groups = pd.Series(np.where(in_x, "x", "y"), made.truth.index, name="home")
    texts = made.texts["text"] + np.where(in_x, marker, "")
    if not marker:
        assert statuses(WritingEvidence().fit(made.diagnosis, texts, groups=groups))[0] == "used"
        return
    with pytest.warns(md.MixdiagWarning, match='favours "x" over "y"'):
        result = WritingEvidence().fit(made.diagnosis, texts, groups=groups)
    assert statuses(result)[0] == "withheld: favours a group"
    assert not result.profiles["used_writing"].any()


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
@pytest.mark.parametrize("trick", ["doubled", "passage", "passage unknown", "shuffled", "foreign"])
def test_tricks_earn_nothing_and_are_listed(made, fitted, trick):
    weak = made.truth.index[~made.truth["shown"]][:100]
    own, rng = made.texts["text"][weak], np.random.default_rng(0)
    strong = made.texts["text"][made.truth["shown"]].iloc[:100].set_axis(weak)
    changed = {
        "doubled": own + " " + own,
        "passage": own + " " + PASSAGE,
        "passage unknown": own + " " + PASSAGE,
        "shuffled": strong.map(lambda text: " ".join(rng.permutation(text.split()))),
        "foreign": own.map(lambda _: " ".join(rng.permutation(FOREIGN.split()))),
    }[trick]
    model = fitted
    if trick == "passage":
        model, weak = WritingEvidence(sources={"passage": PASSAGE}).fit(made.diagnosis, made.texts), weak[:3]
    honest = model.classify(made.responses.loc[weak], writing=own[weak])
    students = model.writing.add_to(model.classification(made.responses.loc[weak]), changed[weak], None)
    baseline = honest["p_shown_items" if trick == "foreign" else "p_shown"]
    assert (students.profiles["p_shown"] - baseline).mean() < 0.02
    if "passage" not in trick:
        assert len(students.tables()["writing_review"]) >= 90


def test_a_copied_essay_is_listed_and_a_few_students_are_not_described(made, fitted):
    longest = max(made.texts["text"][:20], key=len)
    texts = pd.Series([longest, longest, made.texts["text"].iloc[30]], made.texts.index[:3])
    students = fitted.writing.add_to(fitted.classification(made.responses.iloc[:3]), texts, None)
    assert students.tables()["writing_review"]["reason"].tolist() == ["another student has the same text"] * 2
    assert students.facts()["n_texts_listed"] is None


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
@pytest.mark.parametrize("text", ["", "...", "I don't know", PASSAGE])
def test_texts_that_are_all_alike_are_not_used(made, text):
    texts = made.texts.assign(text=text, score=made.scores * np.nan)
    texts.iloc[0, 0] = "The river is near the mill."
    result = WritingEvidence().fit(made.diagnosis, texts)
    assert "Writing is not used" in result.summary()
    assert not result.classify(made.responses, writing=texts)["used_writing"].any()


def test_honest_texts_are_seldom_listed(fitted):
    reasons = fitted.student_tables()["writing_review"]["reason"]
    assert (reasons != "most of it is pasted").sum() < 5  # the made-up essays do share their few sentences


def test_the_saved_model_scores_alike_and_holds_no_rare_word(made, tmp_path):
    texts = made.texts.copy()
    texts.iloc[:4] += " Zebedee said so."
    result = WritingEvidence(sources={"passage": "Quillon wrote this passage of seven words"}).fit(
        made.diagnosis, texts
    )
    result.save(tmp_path)
    loaded = md.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.classify(made.responses, writing=texts), result.profiles)
    pd.testing.assert_frame_equal(loaded.classify(made.responses), made.diagnosis.profiles)
    assert loaded.summary() == result.summary()
    with np.load(tmp_path / "model.npz") as archive:
        header = json.dumps(json.loads(archive["header"].tobytes())).lower()
        keys = np.concatenate([array for array in archive.values() if array.dtype == np.uint64])
        assert all(len(made.texts) not in array.shape for array in archive.values())
    assert not any(word in header for word in ("zebedee", "quillon", '"s17"'))
    assert np.isin(hashed(["zebedee", "river"]), keys).tolist() == [False, True]


def test_saved_hashes_keep_their_meaning():
    assert hashed(["river"]).tolist() == [8111171371416521479]


def test_new_texts_must_answer_a_known_prompt(made):
    result = WritingEvidence().fit(made.diagnosis, made.texts.assign(prompt="rivers"))
    with pytest.raises(md.InputError, match='the model reads "rivers"'):
        result.classify(made.responses, writing=made.texts.assign(prompt="volcanoes"))


def test_many_answers_are_read_in_blocks(made, monkeypatch):
    diagnosis = md.LCDM(made.qmatrix, method="ml").fit(made.responses)  # free of the sampler's noise
    fitted = WritingEvidence().fit(diagnosis, made.texts)
    monkeypatch.setattr("mixdiag.evidence.reading.reader.BLOCK", 400)
    result = WritingEvidence().fit(diagnosis, made.texts)
    assert result.profiles["used_writing"].mean() > 0.98
    assert right(made, result.profiles) == pytest.approx(right(made, fitted.profiles), abs=0.02)


def test_a_held_out_response_is_predicted_as_by_enumeration(made):
    model, scores = made.diagnosis.model, made.responses.to_numpy(np.int8)[:5]
    evidence = np.random.default_rng(0).normal(size=(5, 2))
    held_out = HeldOut.of(model, scores, model.proportions[None], np.ones(5), {"any": evidence})
    for i, j in product(range(5), range(8)):
        chances = np.where(scores[i, :, None] == 1, model.success, 1 - model.success)
        joint = model.proportions * np.delete(chances, j, axis=0).prod(axis=0) * np.exp(model.patterns @ evidence[i])
        assert held_out.errors["any"][i, j] == pytest.approx(scores[i, j] - joint @ model.success[j] / joint.sum())
