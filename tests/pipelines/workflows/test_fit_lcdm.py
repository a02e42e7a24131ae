import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corpora
import mixdiag as md
from pipelines.workflows.diagnosis import fit_lcdm, read_diagnosis
from tests.diagnosis.simulated import QMATRIX, responses


@pytest.fixture
def study(cli):
    scores = responses(500).rename(lambda name: name[1:].zfill(4))
    scores.to_csv("responses.csv")
    QMATRIX.to_csv("qmatrix.csv", index_label="item")
    rng = np.random.default_rng(0)
    students = {"school": rng.integers(30, size=500), "weight": rng.uniform(1, 9, 500), "year": ["07", "8b"] * 250}
    pd.DataFrame(students, scores.index).to_csv("students.csv")
    return scores


def test_the_command_writes_the_documented_files(cli, study):
    assert "Identifiability: identified" in cli("fit-lcdm", "--no-report").stdout
    cli("fit-lcdm", "--no-report")
    profiles = pd.read_csv("profiles.csv", dtype={"id": str})
    assert profiles["id"].str.lstrip("'").tolist() == study.index.tolist()
    assert profiles["a"].tolist() == (profiles["p_a"] > 0.5).tolist()
    np.testing.assert_allclose(pd.read_csv("lcdm/posterior.csv", index_col="id").sum(axis=1), 1, atol=1e-6)
    assert {"item", "term", "estimate", "se", "p_value"} <= set(pd.read_csv("lcdm/parameters.csv"))
    assert {"item", "guess", "slip"} <= set(pd.read_csv("lcdm/items.csv"))
    facts = json.loads(Path("lcdm/summary.json").read_text())
    assert (facts["converged"], facts["n_students"], facts["n_parameters"]) == (True, 500, 45)


def test_options_reach_the_model(cli, study):
    options = ["--model", "crum", "--model", "q9=dina", "--drop", "q12=c", "--hierarchy", "a > b", "--prior", 1]
    cli("fit-lcdm", *options, "--no-report")
    model = md.LCDM(QMATRIX, model={"*": "crum", "q9": "dina"}, drop={"q12": "c"}, hierarchy="a > b", prior=1)
    assert md.load("lcdm").log_likelihood == pytest.approx(model.fit(study).log_likelihood)

    cli("fit-lcdm", "--fixed", "lcdm", "--out", "later", "--no-report")
    assert md.load("later/lcdm").n_parameters == 7
    cli("fit-lcdm", "--fixed", "lcdm/parameters.csv", "--out", "from-table", "--no-report")
    assert md.load("from-table/lcdm").log_likelihood == pytest.approx(md.load("later/lcdm").log_likelihood)
    Path("models.csv").write_text("item,model\nq12,dino\n")
    cli("fit-lcdm", "--model", "models.csv", "--no-report")
    assert md.load("lcdm").items["model"].tolist() == ["lcdm"] * 12 + ["dino"]
    assert "lcdm, dina" in cli("fit-lcdm", "--model", "dinner", exit_code=2).stderr


@pytest.mark.parametrize("structure", [{}, {"groups": "year"}, {"formula": "year + weight"}])
def test_a_folder_gives_back_the_fit_and_scores_new_students(cli, study, structure):
    step = fit_lcdm(students="students.csv", weights="weight", cluster="school", starts=1, **structure)
    step.write(report=False)
    fresh, loaded, read = step.result, md.load("lcdm"), read_diagnosis("lcdm")
    assert loaded.sample is None
    assert loaded.summary() == fresh.summary()
    pd.testing.assert_frame_equal(loaded.parameters, fresh.parameters)
    pd.testing.assert_frame_equal(read.profiles, fresh.profiles)
    sensitivity = fresh.mastery.posterior**2
    np.testing.assert_allclose(read.mastery.item_influence(sensitivity), fresh.mastery.item_influence(sensitivity))

    cli("score", "lcdm", "responses.csv", "--covariates", "students.csv", "--no-report")
    assert Path("scores/profiles.csv").read_text() == Path("profiles.csv").read_text()


def test_the_simulated_study_is_identified_and_its_profiles_are_recovered():
    simulated = corpora.simulated_study()
    fit = md.LCDM(simulated.qmatrix).fit(simulated.responses)
    truth = simulated.truth.profiles.loc[fit.profiles.index, list(fit.model.qmatrix.attributes)]
    assert fit.identifiability == "identified"
    assert (fit.profiles[truth.columns] == truth).mean().min() > 0.85


def test_a_damaged_search_is_named_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "learned-q").mkdir()
    for name in ("folds.csv", "entries.csv", "model.npz"):
        (tmp_path / "learned-q" / name).write_text("damaged")
    with pytest.raises(md.InputError, match=r"model\.npz is damaged.*Run learn-q again.*move .*learned-q elsewhere"):
        fit_lcdm(responses(100), QMATRIX, model="dina", method="ml", starts=1)
