import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.irt.simulated_surveys import irt_answers, jackknife_weights, schools


@pytest.fixture
def run(cli):
    rng = np.random.default_rng(0)
    students = schools(rng, 16, 25).assign(track=rng.integers(2, size=400))
    students.loc["s0", "group"] = "Zebedee"
    students.loc["s1":"s11", "group"] = ["few", "fewer"] * 5 + ["few"]
    students["school"] = students["school"].map("Elmwood {}".format)
    answers = irt_answers(rng, students, slope=0.5)
    answers.join(students["track"]).to_csv("responses.csv")
    weights = jackknife_weights(students.assign(school=np.arange(400) // 25))
    students.drop(columns=["level", "track"]).join(weights).to_csv("students.csv")
    return lambda *arguments, **options: cli(*arguments, "--no-report", "--jobs", 1, **options)


def test_groups_are_compared_under_default_clusters_and_no_small_group_or_school_is_named(run):
    outcome = run(
        "fit-irt", "--students", "students.csv", "--groups", "group", "--dif", "track", "--plausible-values", 3
    )
    assert 'allow for the 16 clusters in "school"' in outcome.stderr
    assert pd.read_csv("irt/groups.csv")["group"].tolist() == ["a", "b", "(small groups)"]
    assert list(pd.read_csv("irt/plausible_values.csv")) == ["student", "pv_1", "pv_2", "pv_3"]
    with np.load("irt/model.npz") as archive:
        saved = b"".join(archive[name].tobytes() for name in archive)
    passed_on = saved + b"".join(Path("irt", name).read_bytes() for name in ("summary.json", "group_differences.csv"))
    assert not [
        name for name in ("Zebedee", "Elmwood") for code in ("utf-8", "utf-32-le") if name.encode(code) in passed_on
    ]
    run("score", "irt", "responses.csv")
    pd.testing.assert_frame_equal(pd.read_csv("scores/abilities.csv"), pd.read_csv("irt/abilities.csv"))


def test_a_regression_takes_replicate_weights(run):
    design = "--weights", "weight", "--replicate-weights", "rep_*", "--replicate-method", "jk2"
    run("fit-irt", "--students", "students.csv", "--formula", "x + track", *design)
    effects = pd.read_csv("irt/covariate_effects.csv", index_col="term")
    assert (effects["lower"] < [0.5, 0]).all() and (effects["upper"] > [0.5, 0]).all()
    assert json.loads(Path("irt/summary.json").read_text())["replicate_method"] == "jk2"


@pytest.mark.parametrize("earlier", ["irt", "irt/items.csv"])
def test_items_are_fixed_from_a_folder_or_its_table(run, earlier):
    run("fit-irt", "--model", "2pl", "--not-items", "track")
    run("fit-irt", "--model", "2pl", "--not-items", "track", "--fixed", earlier, "--out", "later")
    facts = json.loads(Path("later/irt/summary.json").read_text())
    assert facts["n_fixed_items"] == 12
    assert (facts["mean"], facts["variance"]) == pytest.approx((0, 1), abs=0.002)
