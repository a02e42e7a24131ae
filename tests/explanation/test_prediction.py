from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixdiag as md

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")


@pytest.mark.parametrize("options", [{}, {"explain": "slip"}, {"residual": False}])
def test_intervals_cover_items_that_no_one_answered(simulator, options):
    exam, new = simulator(n_items=60, seed=2), simulator(n_items=600, n_students=1, seed=3)
    predictions = (
        md.IEHODINA(exam.qmatrix, method="mode", **options).fit(exam.responses, exam.features).predict(new.features)
    )
    for name, truth in new.items.assign(quality=1 - new.items.sum(axis=1)).items():
        assert 0.88 < truth.between(predictions[f"{name}_lower"], predictions[f"{name}_upper"]).mean() < 0.997
    assert np.corrcoef(predictions["slip"], new.items["slip"])[0, 1] > 0.8


def test_a_prediction_does_not_depend_on_the_other_items(exam, explained):
    pd.testing.assert_frame_equal(
        explained.predict(exam.features.iloc[[7, 2]]), explained.predict(exam.features).iloc[[7, 2]]
    )


def test_extrapolation_is_flagged_and_blanks_are_refused(exam, explained):
    with pytest.warns(md.MixdiagWarning, match="extrapolation"):
        predictions = explained.predict(exam.features.head(2).assign(length=[20, 200]))
    assert list(predictions["outside_range"]) == ["", "length"]
    assert (predictions["quality_lower"] > 0).all()
    with pytest.raises(md.InputError, match='"length" is blank for "item_1"'):
        explained.predict(exam.features.head(2).assign(length=[20, np.nan]))


def test_a_saved_model_is_whole_but_for_the_students(exam, explained, tmp_path: Path):
    explained.save(tmp_path)
    loaded = md.load(tmp_path)
    assert (loaded.summary(), loaded.facts()) == (explained.summary(), explained.facts())
    for name, table in explained.tables().items():
        pd.testing.assert_frame_equal(loaded.tables()[name], table)
    pd.testing.assert_frame_equal(loaded.predict(exam.features), explained.predict(exam.features))
    with np.load(tmp_path / "model.npz") as archive:
        assert b"s0001" not in archive["header"].tobytes()
    with pytest.raises(md.InputError, match="nothing about single students"):
        _ = loaded.profiles
