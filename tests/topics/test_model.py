from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from corpora import simulated_study
from mixdiag.topics.reporting.usage import score_groups
from mixdiag.topics.simulation import simulate_counts

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def study():
    return simulated_study(n_students=700)


@pytest.fixture(scope="module")
def result(study):
    return md.STM(4).fit(study.texts, study.truth.profiles, sources=study.sources)


def counted(n_documents=300, n_words=120, **options):
    counts = simulate_counts(np.random.default_rng(0), n_documents=n_documents, n_words=n_words, **options).counts
    return pd.DataFrame(counts.toarray()).rename(index="s{}".format, columns="w{}".format)


def fit_counts(table, *covariates, n_topics=4, **options):
    return md.STM(n_topics, **options).fit(md.Corpus.from_counts(table), *covariates)


def test_the_simulated_writing_patterns_are_recovered(study, result):
    true = study.truth.proportions.loc[result.proportions.index]
    correlations = np.corrcoef(result.proportions.T, true.T)[:4, 4:]
    assert sorted(correlations.argmax(axis=1)) == [0, 1, 2, 3]
    assert correlations.max(axis=1).min() > 0.75
    assert result.facts()["converged"]


def test_covariates_do_not_shape_the_topics_unless_the_fit_is_joint(study, result):
    assert md.STM(4).fit(result.corpus).topic_words.equals(result.topic_words)
    joint = md.STM(4, joint=True).fit(result.corpus, study.truth.profiles)
    assert not joint.topic_words.equals(result.topic_words)
    ours, theirs = (each.effects().query("method == 'corrected'")["estimate"].to_numpy() for each in (result, joint))
    assert np.sort(ours) == pytest.approx(np.sort(theirs))


def test_scoring_the_training_essays_gives_the_fit_and_one_essay_scores_as_in_a_batch(study, result):
    again = result.transform(study.texts, study.truth.profiles)
    pd.testing.assert_frame_equal(again, result.proportions, atol=1e-9)
    one = result.corpus.texts.iloc[[5]]
    pd.testing.assert_frame_equal(result.transform(one), again.loc[one.index], atol=1e-12)


def test_new_essays_need_no_covariates_and_report_unknown_words(study, result):
    texts = result.corpus.texts.iloc[:20].copy()
    texts.iloc[0] += " Zygote quasar."
    some = result.score(texts, study.truth.profiles.loc[texts.index[:10]], use_background=True)
    assert some.used_covariates.tolist() == [True] * 10 + [False] * 10
    assert some.proportions[10:] == pytest.approx(result.transform(texts).to_numpy()[10:])
    assert some.proportions == pytest.approx(result.proportions.to_numpy()[:20], abs=0.1)
    assert some.corpus.unknown_share[0] > 0


def test_a_saved_model_is_whole_but_for_the_students(result, tmp_path):
    named = result.named({2: "Own words"})
    named.save(tmp_path)
    loaded = md.load(tmp_path)
    assert loaded.summary() == named.summary()
    assert loaded.facts() == named.facts()
    for name, table in named.tables().items():
        pd.testing.assert_frame_equal(loaded.tables()[name], table)
    with np.load(tmp_path / "model.npz") as archive:
        assert b"S00" not in archive["header"].tobytes()
    with pytest.raises(md.InputError, match="single students"):
        loaded.typical_essays()


def test_names_reach_every_table_of_topics_and_select_topics(result):
    named = result.named({"2": "Own words"})
    for table in (*named.tables().values(), *named.student_tables().values()):
        assert "topic" not in table or set(table["topic_name"][table["topic"] == 2]) == {"Own words"}
    assert named.effects("Own words").equals(named.effects().query("topic == 2").reset_index(drop=True))
    assert "Topic 2, Own words" in named.summary()
    assert "Own words" not in result.summary()
    for wrong in ({5: "x"}, {1: "Own words"}, {1: "3"}, ["too", "few"]):
        with pytest.raises(md.InputError):
            named.named(wrong)


def test_typical_essays_are_the_heaviest_users_with_top_words_marked(study, result):
    essays = result.typical_essays(2, n=4)
    assert list(essays.index) == list(result.proportions["topic_2"].nlargest(4).index)
    first = essays.iloc[0]
    assert first["text"] == study.texts["text"][essays.index[0]] == first["marked"].replace("**", "")
    words = [first["text"][slice(*map(int, span.split(":")))] for span in first["spans"].split()]
    assert words == first["marked"].split("**")[1::2]
    assert result.top_words()["topic_2"][1] in words
    assert result.essay(essays.index[0], 2) == first["marked"]


def test_topic_use_by_score_matches_the_proportions_and_a_blank_score_excludes_nobody(study, result):
    scores = study.texts["score"].loc[result.proportions.index]
    table = result.tables()["topic_use_by_score"].query("topic == 1")
    assert table["median"].to_numpy() == pytest.approx(result.proportions["topic_1"].groupby(scores).median())
    marks = pd.DataFrame({"mark": np.linspace(0, 1, len(scores) - 50)}, index=scores.index[50:])
    banded = md.STM(4).fit(result.corpus, marks, prevalence="~ 1", score_column="mark")
    assert len(banded.proportions) == len(scores)
    assert banded.findings.tables["topic_use_by_score"].query("topic == 1")["n"].sum() == len(marks)


def test_scores_that_are_mostly_equal_keep_their_bands_and_blank_ones_are_refused():
    bands = score_groups(pd.Series([0.0] * 80 + list(range(1, 21))))
    assert list(bands.cat.categories) == ["0", "1 or more"]
    with pytest.raises(md.InputError, match="blank"):
        score_groups(pd.Series([np.nan] * 3))


def test_each_source_is_tied_to_the_topic_that_copies_it(study, result):
    copied = result.borrowing.essays
    assert np.corrcoef(copied["copied"], study.truth.borrowing["copied"][copied.index])[0, 1] >= 0.95
    for source, rows in result.tables()["borrowing_by_topic"].groupby("source"):
        planted = study.truth.borrowing.loc[copied.index, [f"copied_{source}", f"quoted_{source}"]].sum(axis=1)
        assert rows["borrowed"].argmax() == result.proportions.corrwith(planted).argmax()
    assert "copied" in set(result.tables()["borrowing_effects"]["measure"])


def test_gensim_takes_the_topics(result):
    assert (result.coherence("c_npmi") > 0).all()


@pytest.mark.parametrize("n_topics", [4, "3-5"])
def test_the_order_of_rows_and_columns_the_ids_and_the_cores_change_no_result(n_topics):
    table = counted()
    shuffled = table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    with md.parallel(1):
        first = fit_counts(table, n_topics=n_topics)
    with md.parallel(2):
        second = fit_counts(shuffled.rename(index="x{}".format), n_topics=n_topics)
    assert second.topic_words[first.topic_words.columns].equals(first.topic_words)
    assert second.proportions.to_numpy() == pytest.approx(first.proportions.loc[shuffled.index].to_numpy(), abs=1e-9)
    assert first.findings.facts["held_out"] == second.findings.facts["held_out"]


def test_another_seed_gives_the_topics_in_the_same_order(result):
    other = md.STM(4, seed=7).fit(result.corpus)
    assert other.topic_words.to_numpy() == pytest.approx(result.topic_words.to_numpy(), abs=1e-3)


def test_a_search_goes_on_as_if_its_number_had_been_given():
    searched = fit_counts(counted(), n_topics="2-6")
    assert searched.topic_words.equals(fit_counts(counted()).topic_words)
    assert list(searched.search["n_topics"]) == [2, 3, 4, 5, 6]


def test_135_texts_bear_two_covariates_and_twelve_topics():
    table = counted(135, 400, length=40)
    covariates = pd.DataFrame(np.random.default_rng(0).normal(size=(135, 2)), index=table.index, columns=["a", "b"])
    result = fit_counts(table, covariates, n_topics=12)
    assert result.facts()["converged"]
    assert np.isfinite(result.effects()[["estimate", "se"]]).all(axis=None)


def test_topics_in_noise_are_called_noise():
    with pytest.warns(md.MixdiagWarning) as caught:
        result = fit_counts(counted(concentration=1e6))
    assert any("no better than plain word frequencies" in str(each.message) for each in caught)
    assert not result.stable.any()


def test_several_answers_of_a_student_count_as_one_cluster(study, result):
    once = result.corpus
    thrice = replace(once.take(np.tile(np.arange(len(once)), 3)), n_read=3 * len(once))
    repeated = md.STM(4).fit(thrice, study.truth.profiles)
    errors = [each.effects().query("method == 'corrected'")["se"].mean() for each in (result, repeated)]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)
    assert repeated.facts()["n_students"] == len(once)


@pytest.mark.parametrize("n_topics", [1, 0, 2.5, True, "many", "5-3", "2-", [], 201, range(2, 10**12)])
def test_impossible_numbers_of_topics_are_refused(n_topics):
    with pytest.raises(md.InputError):
        md.STM(n_topics)


def test_more_topics_than_the_texts_can_bear_are_refused():
    with pytest.raises(md.InputError, match="at most 5"):
        fit_counts(counted(10), n_topics=6)
