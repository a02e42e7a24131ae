"""Models that earlier releases saved still open, and still give their scores."""

import json
import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mixdiag import load
from mixdiag.core.saving import FORMAT_VERSION
from tests.saved_models.fields import saved_fields
from tests.validation.tiny_study import run

HERE = Path(__file__).parent
STORED = sorted(HERE.glob("format_*/*/"))
RESULTS = [folder for folder in STORED if folder.name != "topic-search"]


def test_every_saved_class_has_the_fields_of_its_format():
    """If this fails: raise `FORMAT_VERSION`, add a migration, and run `python -m tests.saved_models`."""
    assert saved_fields() == json.loads((HERE / f"format_{FORMAT_VERSION}" / "fields.json").read_bytes())


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_class_of_a_format_has_a_stored_model_that_opens_whole(version):
    stored = set()
    for file in HERE.glob(f"format_{version}/*/model.npz"):
        load(file)
        stored |= set(re.findall(r'"object": \["([\w.]+)"', np.load(file)["header"].tobytes().decode()))
    assert stored == set(json.loads((HERE / f"format_{version}" / "fields.json").read_bytes()))


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
@pytest.mark.parametrize("folder", RESULTS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_stored_model_opens_and_scores_as_it_did(folder, tmp_path):
    model = load(folder)
    assert folder.name.startswith(model.kind)
    assert model.summary() and model.facts() and model.tables()
    files = list(folder.glob("expected_*.csv"))
    assert files or model.kind in ("item-features", "learned-q")
    if files:
        with chdir(folder):
            run(f"score . {(folder / 'arguments.txt').read_text()} --no-report --out '{tmp_path.as_posix()}'")
    for file in files:
        expected = pd.read_csv(file)
        scores = pd.read_csv(tmp_path / "scores" / file.name.removeprefix("expected_"))
        pd.testing.assert_frame_equal(scores[expected.columns], expected, atol=1e-6)
