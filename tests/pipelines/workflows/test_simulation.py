import numpy as np
import pandas as pd
import pytest

import mixdiag as md
import pipelines
from corpora.published import dina_rasch_tables
from pipelines.replication.studies import dina_rasch

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def drawn(*arguments, **options):
    step = pipelines.simulate(*arguments, **options)
    responses, truth = (step.student_tables[name].set_index("student").astype(float) for name in ("responses", "truth"))
    return responses, truth, step.tables["qmatrix"].set_index("item") if step.tables else None


@pytest.mark.parametrize(
    ("model", "with_one_of_two"),
    [("dina", 0.1), ("dino", 0.9), ("crum", 0.5), ("rrum", 0.3), ("lcdm", 0.325), ("nida", 0.09)],
)
def test_diagnostic_scores_follow_their_model(model, with_one_of_two):
    scores, truth, q = drawn(
        model=model, n_students=20_000, n_items=9, guess=0.1, slip=0.1, mastery_rate=[0.3, 0.5, 0.7]
    )
    np.testing.assert_allclose(truth.mean(), [0.3, 0.5, 0.7], atol=0.015)
    ends = [0.01, 0.81] if model == "nida" else [0.1, 0.9]
    np.testing.assert_allclose(
        scores["item_7"].groupby(truth @ q.loc["item_7"]).mean(), [ends[0], with_one_of_two, ends[1]], atol=0.02
    )


def test_a_hierarchy_and_a_correlation_shape_the_population():
    _, truth, _ = drawn(n_students=20_000, hierarchy="attribute_1 > attribute_2", correlation=0.5)
    assert (truth["attribute_2"] <= truth["attribute_1"]).all()
    assert (truth["attribute_1"] * truth["attribute_3"]).mean() == pytest.approx(1 / 3, abs=0.01)  # 1/4 + asin(r)/2pi


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl", "pcm", "gpcm"])
def test_an_irt_fit_its_folder_and_its_table_draw_alike(model, tmp_path):
    scores, truth, _ = drawn(model=model, n_students=3000, n_items=15)
    fit = md.IRT(model).fit(scores)
    assert fit.abilities["ability"].corr(truth["ability"]) > 0.75
    assert np.abs(fit.parameters["difficulty"] - np.linspace(-2, 2, 15)).mean() < 0.2
    fit.save(tmp_path)
    again = drawn(tmp_path, n_students=3000)[0]
    pd.testing.assert_frame_equal(again, drawn(fit, n_students=3000)[0])
    assert (drawn(model=model, parameters=fit.items, n_students=3000)[0] == again).mean(axis=None) > 0.98


def test_a_diagnosis_and_its_table_of_terms_give_the_same_items(cli):
    cli("simulate", "--model", "rrum", "--items", 12, "--students", 2000, "--no-report")
    cli("fit-lcdm", "simulated/responses.csv", "--qmatrix", "simulated/qmatrix.csv", "--model", "rrum", "--no-report")
    first, _, q = drawn("lcdm", n_students=20_000, n_items=15)
    assert q.index[-1].endswith("_copy2") and np.ptp(q.sum()) == 0
    second = drawn(qmatrix="simulated/qmatrix.csv", parameters="lcdm/parameters.csv", n_students=20_000)[0]
    np.testing.assert_allclose(first.mean()[:12], second.mean(), atol=0.03)


def test_published_tables_serve_as_parameters():
    tables = dina_rasch_tables()
    scores, truth, _ = drawn(model="nida", qmatrix=tables.qmatrix, parameters=tables.nida_skills, n_students=20_000)
    np.testing.assert_allclose(scores["5"].groupby(truth["skill5"]).mean(), [0.1, 0.6], atol=0.02)


def test_a_design_study_finds_the_designs_that_are_enough():
    with md.parallel(1):
        step = pipelines.simulate(model="dina", n_items=[3, 30], n_students=[100, 1000], runs=3, target=0.75)
    designs = step.tables["designs"].set_index(["n_items", "n_students"])
    assert designs.loc[(30, 1000), "success_rmse"] < designs.loc[(30, 100), "success_rmse"] / 2
    assert designs.loc[3, "not_identified"].eq(1).all()
    assert step.facts["enough"] == [{"n_items": 30, "n_students": 100}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--guess", 0.9], "guess is above"),
        (["--slip", 2], "from 0 to 1"),
        (["--model", "2pl", "--guess", 0.1], "cannot be combined"),
        (["--model", "4pl"], "Choose from"),
        (["--students", "1,000"], "write a thousand"),
        (["--students", 10**9], "limit"),
        (["--attributes", 30], "limit"),
        (["--items", 2], "cannot cover"),
        (["--mastery-rate", "0.5,0.5"], "one for each"),
        (["nowhere"], "no model.npz"),
    ],
)
def test_bad_options_are_explained(cli, arguments, message):
    assert message in cli("simulate", *arguments, exit_code=2).stderr


def test_the_replication_matches_the_published_study(monkeypatch):
    monkeypatch.setattr(dina_rasch, "_MODELS", ("rasch",))
    with md.parallel(1):
        table = pipelines.replicate("dina-rasch").tables["correlations"]
    correlations = table.set_index(["condition", "against"])["correlation"]
    assert correlations["dina", "hit"] == pytest.approx(-0.41, abs=0.02)
    assert correlations["dina", "guess"] == pytest.approx(-0.10, abs=0.03)
    assert correlations["nida", "published ability by pattern"] > 0.99


def test_free_slopes_settle_on_few_of_the_independent_skills():
    with md.parallel(1):
        tables = pipelines.replicate("dina-rasch", runs=2, conditions=("dina",)).tables
    table, slopes = tables["discrimination_on_one_skill"], tables["runs"].query("quantity == 'discrimination'")
    assert (slopes.groupby(["model", "run"])["value"].sum() > 0).all()
    assert table["model"].tolist() == ["2pl", "3pl"]
    assert (table["largest_share"] > 0.4).all()


def test_a_design_study_repeats_no_finished_run_and_reuses_none_of_another_model(cli):
    def study(*options):
        notes = cli("simulate", "--items", 9, "--students", 100, "--jobs", 1, "--no-report", *options).stderr
        return notes, pd.read_csv("design-study/runs.csv")

    study("--runs", 2)
    notes, extended = study("--runs", 3)
    assert "Resuming: 2 of 3" in notes
    assert "Resuming" not in study("--runs", 3, "--guess", 0.3)[0]
    fresh = pipelines.simulate(n_items=9, n_students=100, runs=3).tables["runs"]
    pd.testing.assert_frame_equal(extended, fresh, check_dtype=False)
