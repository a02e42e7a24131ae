import numpy as np
import pandas as pd
import pytest

import mixdiag as md

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")


def fit(exam, items, **options):
    return md.IEHODINA(exam.qmatrix, method="mode", **options).fit(exam.responses, items)


@pytest.mark.parametrize("features", [None, "all"])
def test_statistics_of_the_answers_are_not_features(exam, features):
    shares = exam.responses.mean()
    items = exam.features.assign(**{"P-value": shares, "difficulty": -shares, "Correct option": list("ABC") * 8})
    result = fit(exam, items, features=features)
    assert list(result.features) == list(md.item_features(items).screened) == ["jargon", "length", "noise"]
    assert any('"P-value" is left out' in caution for caution in result.cautions)


def test_a_rating_is_a_feature_and_irt_parameters_beside_stems_are_not(exam):
    items = exam.features.set_axis(list("abc"), axis="columns").assign(difficulty=[1, 2, 3] * 8)
    assert md.item_features(items).screened == ("a", "b", "c", "difficulty")
    assert md.item_features(items.assign(stem="Add the numbers.")).screened == ("difficulty",)


def test_a_feature_that_follows_the_answers_gets_a_caution(exam):
    items = exam.features.assign(p_value=exam.responses.mean(), pilot=-np.log(exam.responses.mean()))
    for options, name in [({}, "pilot"), ({"features": ["p_value"]}, "p_value")]:
        result = fit(exam, items, **options)
        assert name in result.features
        assert any(f'"{name}" correlates' in caution for caution in result.cautions)


@pytest.mark.parametrize("unanswered", ["drag", "zoom"])
def test_a_category_that_no_one_answered_is_not_taken_for_another(exam, unanswered):
    items = exam.features.assign(format=["mc", "open"] * 12)
    bank = pd.concat([items, items.head(2).assign(format=unanswered).set_axis(["new_1", "new_2"])]).rename_axis("item")
    result = fit(exam, bank)
    pd.testing.assert_frame_equal(result.coefficients, fit(exam, items).coefficients)
    pd.testing.assert_frame_equal(result.predict(md.item_features(items)), result.predict(items))
    with pytest.raises(md.InputError, match=f'level "{unanswered}"'):
        result.predict(bank)
    with pytest.raises(md.InputError, match="other categories or settings"):
        result.predict(md.item_features(bank))


def test_new_stems_must_be_measured_as_the_fitted_ones_were(exam, tmp_path):
    stems = pd.Series(["Add " + "the " * number + "apples." for number in range(24)], exam.qmatrix.index)
    fit(exam, stems, features=["word_frequency"]).save(tmp_path)
    loaded = md.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.predict(md.item_features(stems)), loaded.predict(stems))
    with pytest.raises(md.InputError, match="other categories or settings"):
        loaded.predict(md.item_features(stems, frequencies={"the": 5, "add": 2}))


def with_noise(features, n_columns, seed=0):
    noise = np.random.default_rng(seed).standard_normal((len(features), n_columns))
    return features.join(pd.DataFrame(noise, features.index).add_prefix("z"))


def test_effects_are_shrunk_only_when_items_are_few_and_never_silently(exam):
    result = fit(exam, with_noise(exam.features, 9))
    assert (result.priors, result.cautions) == ("weak", ())
    for shrunk in (fit(exam, with_noise(exam.features, 10)), fit(exam, exam.features, priors="shrinkage")):
        assert shrunk.priors == "shrinkage"
        assert any("understated" in caution for caution in shrunk.cautions)
