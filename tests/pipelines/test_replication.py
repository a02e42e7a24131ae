import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from pipelines.replication import running as replication


@pytest.fixture
def calls(monkeypatch):
    made = []

    def run(condition, rng):
        made.append(condition)
        if len(made) == 5:
            raise KeyboardInterrupt
        return pd.DataFrame({"value": [rng.random(), np.nan], "label": ["007", "NA"]})

    def summarize(rows):
        return {"means": rows.groupby("condition", as_index=False)["value"].mean()}

    study = replication.SimulationStudy(conditions=("a", "b"), runs=3, run=run, summarize=summarize)
    monkeypatch.setattr(replication, "_study", lambda name: study)
    with md.parallel(1):
        yield made


def test_an_interrupted_study_resumes_and_gives_the_same_table(calls, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        replication.replicate("topic-effects", checkpoints=tmp_path)
    resumed = replication.replicate("topic-effects", checkpoints=tmp_path).tables["runs"]
    assert len(calls) == 5 + 2
    pd.testing.assert_frame_equal(resumed, replication.replicate("topic-effects").tables["runs"])
    assert resumed["value"].nunique() == 6
    assert set(resumed["label"]) == {"007", "NA"}


def test_unknown_studies_and_conditions_list_the_known_ones(calls):
    with pytest.raises(md.InputError, match='Choose from "topic-effects"'):
        replication.replicate("nothing")
    with pytest.raises(md.InputError, match='Choose from "a", "b"'):
        replication.replicate("topic-effects", conditions=("c",))
