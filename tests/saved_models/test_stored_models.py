"""Models that earlier releases saved still open, and still give their scores."""

from pathlib import Path

import pandas as pd
import pytest

import pipelines
from mixdiag import load
from tests.validation.tiny_study import NEW_DATA

STORED = sorted(Path(__file__).parent.glob("format_*/*/"))
RESULTS = [folder for folder in STORED if folder.name != "topic-search"]


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
@pytest.mark.parametrize("folder", RESULTS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_stored_model_opens_and_scores_as_it_did(folder):
    model = load(folder)
    assert folder.name.startswith(model.kind)
    assert model.summary() and model.facts() and model.tables()
    if model.kind in NEW_DATA:
        step = pipelines.score(folder, folder / NEW_DATA[model.kind], covariates=list(folder.glob("students.csv")))
        files = list(folder.glob("expected_*.csv"))
        assert files
        for file in files:
            scores = {**step.tables, **step.student_tables}[file.stem.removeprefix("expected_")]
            expected = pd.read_csv(file, dtype=dict(scores.dtypes))
            scores = scores[expected.columns].reset_index(drop=True).replace("", None)  # as CSV gives it back
            pd.testing.assert_frame_equal(scores, expected, atol=1e-6)
