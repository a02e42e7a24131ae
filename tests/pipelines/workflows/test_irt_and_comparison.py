import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipelines
from tests.simulated_tests import diagnostic_scores, qmatrix

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture
def study(cli):
    q, school = qmatrix(18), np.arange(800) % 2
    scores = diagnostic_scores(
        np.random.default_rng(0), 800, q, model="dina", shift=1.5 * np.outer(school, np.arange(18) == 3)
    )
    scores.astype(int).assign(school=np.where(school, "north", "south")).to_csv("responses.csv")
    q.to_csv("qmatrix.csv")
    return lambda *arguments, **options: cli(*arguments, "--no-report", "--jobs", 1, **options)


def test_fit_irt_writes_the_promised_files_and_scores_alike(study, cli):
    study("fit-irt", "--model", "2pl", "--dif", "school")
    facts = json.loads(Path("irt/summary.json").read_text())
    assert facts["converged"] and (facts["n_parameters"], facts["n_students"]) == (36, 800)
    assert facts["dif_items"] == ["item_4"]
    assert list(pd.read_csv("irt/items.csv"))[:2] == ["item", "difficulty"]
    study("score", "irt", "responses.csv")
    abilities = pd.read_csv("irt/abilities.csv")
    assert list(abilities)[:3] == ["student", "ability", "se"]
    pd.testing.assert_frame_equal(pd.read_csv("scores/abilities.csv"), abilities)


def test_fit_lcdm_writes_its_checks(study):
    outcome = study("fit-lcdm", "--model", "dina", "--dif", "school", "--validate-q")
    assert "M2" in outcome.stdout and 'Warning: "item_4"' in outcome.stderr  # the clearest DIF is named first
    assert {"infit", "rmsd", "guess"} <= set(pd.read_csv("lcdm/items.csv"))
    assert len(pd.read_csv("lcdm/item_pairs.csv")) == 153 and len(pd.read_csv("lcdm/person_fit.csv")) == 800
    pd.testing.assert_frame_equal(pd.read_csv("lcdm/qmatrix_suggested.csv"), pd.read_csv("qmatrix.csv"))
    assert "school" in study("fit-lcdm", "--dif", "shcool", exit_code=2).stderr


def test_comparison_prefers_the_true_model_and_relates_ability_to_mastery(study):
    study("compare-models", "--starts", 1)
    assert json.loads(Path("comparison/summary.json").read_text())["best_by_bic"] == "dina"
    tests = pd.read_csv("comparison/likelihood_ratios.csv").set_index(["reduced", "full"])
    assert tests.loc[("dina", "lcdm"), "df"] == 12
    assert tests.loc[("dina", "lcdm"), "p_value"] > 0.05 > tests.loc[("dino", "lcdm"), "p_value"]
    by_number = pd.read_csv("comparison/ability_by_number_of_skills.csv").query("model == 'rasch'")
    assert by_number["mean"].is_monotonic_increasing and by_number["n"].sum() == 800
    correlations = pd.read_csv("comparison/correlations.csv").set_index(["model", "quantity", "against"])["correlation"]
    assert correlations["rasch", "difficulty", "mastery_rate"] < -0.6


def test_comparison_counts_parameters_under_a_hierarchy_and_gives_weighted_ratios_no_p_value():
    q = qmatrix(18)
    scores = diagnostic_scores(np.random.default_rng(1), 600, q, chain=True, top=2)
    weights = pd.Series(np.arange(600) % 3, scores.index)
    step = pipelines.compare_models(
        scores, q, models="lcdm,dina,rasch,2pl", hierarchy="a > b > c", weights=weights, starts=1
    )
    models = step.tables["models"].set_index("model")
    assert models["n_parameters"].to_dict() == {"lcdm": 87, "dina": 75, "pcm": 37, "gpcm": 54}
    assert np.isfinite(models[["bic", "m2", "srmsr"]]).all(axis=None)
    assert step.tables["likelihood_ratios"]["p_value"].isna().all()
    assert (step.facts["n_students"], step.facts["n_excluded"]) == (400, 200)


def test_a_model_that_cannot_be_fitted_does_not_stop_the_others():
    q = qmatrix(3, 1)
    step = pipelines.compare_models(diagnostic_scores(np.random.default_rng(2), 300, q), q, models="dina,3pl,rasch")
    assert step.facts["models"] == ["dina", "rasch"]
    assert "3pl model was not fitted" in step.facts["cautions"][0]
