import numpy as np
import pandas as pd
import pytest

import mixdiag as md
import pipelines

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
LONG = md.Layout(long=True)
SOURCES = {"one": "price bank loan profit factory worker", "other": "rocket planet orbit comet galaxy crater"}


@pytest.fixture(scope="module")
def texts(two_prompts):
    copied = two_prompts["question"].map({"a": SOURCES["one"], "b": SOURCES["other"]})
    rare = two_prompts[:3].assign(question="Zebedee's make-up")
    return pd.concat([two_prompts.assign(text=two_prompts["text"] + " " + copied.to_numpy()), rare])


@pytest.fixture(scope="module")
def fitted(texts):
    return md.STM(2).fit(texts, prompt="question", prevalence="score", sources=SOURCES)


def score_effects(result):
    return result.tables()["effects"].query("method == 'corrected' and term != 'intercept'")


def test_each_prompt_is_fitted_as_it_would_be_alone_and_has_its_own_sources(texts, fitted):
    alone = md.STM(2).fit(texts[texts["question"] == "b"], prevalence="score")
    pd.testing.assert_frame_equal(fitted["b"].proportions, alone.proportions)
    assert [facts["sources"] for facts in fitted.facts()["prompts"].values()] == [["one"], ["other"]]
    together = score_effects(fitted).query("prompt == 'b'")["p_adjusted"]
    assert together.to_numpy() == pytest.approx(np.minimum(2 * score_effects(alone)["p_adjusted"], 1))


def test_every_row_says_which_answer_it_is(texts, fitted):
    for table in fitted.student_tables().values():
        assert list(table.columns[:2]) == ["student", "prompt"]
    essays = fitted.student_tables()["essays"]
    assert essays["text"].tolist() == texts["text"].iloc[essays["text_number"] - 1].tolist()
    assert fitted.student_tables()["excluded"]["text_number"].tolist() == [241, 242, 243]


def test_a_prompt_of_few_students_is_left_out_unnamed(fitted):
    assert "3 texts are left out" in fitted.facts()["cautions"][0]
    assert "Zebedee" not in f"{fitted.facts()} {fitted.summary()}"


@pytest.mark.parametrize("odd", [0, 3])
def test_a_prompt_is_fitted_without_the_term_that_it_cannot_estimate(two_prompts, odd):
    texts = two_prompts.assign(age=np.arange(240) % 7, passed=np.r_[np.arange(120) % 2, np.arange(120) < odd])
    options = {"n_topics": 2, "prompt": "question", "resamples": 0}
    step = pipelines.fit_stm(texts, prevalence="passed * age", contrasts=["passed=1 vs passed=0"], **options)
    terms = score_effects(step.result).groupby("prompt")["term"].agg(set)
    assert terms.to_dict() == {"a": {"passed", "age", "passed:age"}, "b": {"age"}}
    assert set(step.tables["contrasts"]["prompt"]) == {"a"}
    assert 'Prompt "b": no effect of "passed"' in step.facts["cautions"][0]
    with pytest.raises(md.InputError, match="same for everyone"):
        pipelines.fit_stm(texts.assign(passed=1), prevalence="passed", **options)


def test_prompts_are_saved_named_and_scored(texts, tmp_path):
    folder = pipelines.fit_stm(texts, n_topics=2, prompt="question").write(tmp_path, report=False)
    named = pipelines.name_topics(folder, {"b:1": "Up, and away"})
    assert named.tables["topic_summary"]["topic_name"].tolist() == ["", "", "Up, and away", ""]
    assert "Topic 1, Up, and away" in named.text
    scored = pipelines.score(named, texts).student_tables["proportions"]
    pd.testing.assert_frame_equal(scored, named.student_tables["proportions"], atol=1e-8, check_dtype=False)
    with pytest.raises(md.InputError, match='"a:1"'):
        named.result.named({1: "Whose"})


@pytest.mark.parametrize("name", ["question", "form"])
def test_a_column_of_prompts_is_recognised_by_name_or_by_the_words_and_held_fixed(two_prompts, name):
    texts = two_prompts.rename(columns={"question": name})
    with pytest.warns(md.MixdiagWarning, match="different prompts"):
        held = md.STM(4).fit(texts, prevalence="score", layout=LONG)
    assert held.facts()["prompt_column"] == name
    assert set(score_effects(held)["term"]) == {"score"}
    assert score_effects(held)["p_adjusted"].min() > 0.05
    assert held.permutation_test(99)["p_value"].min() > 0.01
    assert "topic_use_by_score" not in held.tables()
    assert held.tables()["score_prediction"]["r"].max() < 0.2
    assert list(held.student_tables()["proportions"].columns[:3]) == ["student", "text_number", "prompt"]


def test_without_the_prompt_held_the_score_would_compare_prompts(two_prompts):
    pooled = md.STM(4, resamples=0).fit(two_prompts, prevalence="score", prompt="none", layout=LONG)
    assert score_effects(pooled)["p_adjusted"].max() < 1e-6


def test_a_covariate_that_follows_from_the_prompt_is_refused(two_prompts):
    with pytest.raises(md.InputError, match="compare one prompt"):
        md.STM(4).fit(two_prompts.assign(hard=np.repeat([0, 1], 120)), prevalence="hard", layout=LONG)
