import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipelines.folders import write_files
from pipelines.replication.studies.item_features import STUDY

FOLDER = Path("item-explanations")


def write_exam(exam):
    for name, table in [("responses", exam.responses), ("qmatrix", exam.qmatrix), ("items", exam.features)]:
        table.to_csv(f"{name}.csv")


def test_stems_are_explained_and_new_stems_scored(cli, study):
    write_files(Path.cwd(), study.files())
    cli("fit-lcdm", "--no-report")
    diagnosed = Path("profiles.csv").read_bytes()
    cli("explain-items", "--method", "mode", "--lcdm", "lcdm", "--no-report")
    assert Path("profiles.csv").read_bytes() == diagnosed
    ours, theirs = pd.read_csv(FOLDER / "profiles.csv"), pd.read_csv("profiles.csv")
    assert list(ours) == list(theirs)
    assert (ours["profile"] == theirs["profile"]).mean() == pytest.approx(0.95, abs=0.015)
    assert ours.filter(regex="^p_").corrwith(theirs.filter(regex="^p_")).min() > 0.99
    effects = pd.read_csv(FOLDER / "coefficients.csv", index_col=["parameter", "term"])
    assert effects.loc[("guess", "long_word_share"), "upper"] < 0 < effects.loc[("slip", "long_word_share"), "lower"]
    assert (
        pd.read_csv(FOLDER / "lcdm_coefficients.csv", index_col=[0, 1]).loc[("intercept", "long_word_share"), "upper"]
        < 0
    )

    stems = ["Why do the birds fly at night?", "Which statement characterizes nocturnal migration accurately?"]
    pd.DataFrame({"item": ["plain", "dense"], "stem": stems, "choose_two": 0}).to_csv("new.csv", index=False)
    cli("score", FOLDER, "new.csv", "--no-report")
    scores = pd.read_csv("scores/items.csv", index_col="item")
    assert scores.loc["plain", "slip"] < scores.loc["dense", "slip"]

    pd.read_csv("items.csv").assign(stem=lambda items: items["stem"].mask(items.index == 4)).to_csv(
        "gap.csv", index=False
    )
    assert "has no stem" in cli("explain-items", "--items", "gap.csv", exit_code=2).output


def test_the_papers_five_models_are_compared(cli, simulator):
    write_exam(simulator(residual_sd=0.7, n_items=18, n_students=400))
    options = "--features", "length,jargon", "--chains", 4, "--max-draws", 200, "--no-report"
    cli("explain-items", "--compare", "--explain", "slip", *options)
    models = pd.read_csv(FOLDER / "models.csv", index_col="model")
    assert models["n_parameters"].to_dict() == {
        "HO-DINA": 42,
        "IE-HO-DINA-g": 27,
        "IE-HO-DINA-g-R": 28,
        "IE-HO-DINA-s": 27,
        "IE-HO-DINA-s-R": 28,
    }
    assert (
        set(models.nlargest(2, "dic").index)
        == set(models.nsmallest(2, "elpd_loo").index)
        == {"IE-HO-DINA-g", "IE-HO-DINA-s"}
    )
    guessing = pd.read_csv(FOLDER / "guess_coefficients.csv").query("term == 'length'").set_index("model")["se"]
    assert guessing["IE-HO-DINA-g"] < 0.5 * guessing["two-step"]
    assert guessing["IE-HO-DINA-g-R"] == pytest.approx(guessing["two-step"], rel=0.3)
    agreement = pd.read_csv(FOLDER / "agreement.csv", index_col=[0, 1]).loc["HO-DINA", "guess_correlation"]
    assert agreement["IE-HO-DINA-g"] < 0.9 < agreement["IE-HO-DINA-g-R"]
    facts = json.loads((FOLDER / "summary.json").read_text())
    assert facts["dic"] == pytest.approx(models.loc["IE-HO-DINA-s-R", "dic"])
    assert {"converged", "fit_seconds", "min_ess", "max_r_hat", "ppp", "elpd_loo"} <= set(facts)


def test_a_model_without_features_needs_no_items_and_cannot_score(cli, exam):
    write_exam(exam)
    Path("items.csv").rename("new.csv")
    cli("explain-items", "--explain", "none", "--method", "mode", "--no-report")
    assert pd.read_csv(FOLDER / "coefficients.csv").empty
    assert "cannot predict" in cli("score", FOLDER, "new.csv", exit_code=2).output


def test_one_run_of_the_study_shows_the_papers_pattern():
    tables = STUDY.summarize(STUDY.run("paper", np.random.default_rng(0)))
    errors = tables["item_parameters"].query("parameter == 'guess'").set_index("model")["rmse"]
    assert errors["IE-HO-DINA-g-R-8"] < 0.5 * errors["IE-HO-DINA-g-8"] < 0.5 * errors["IE-HO-DINA-2-g-weak"]
    widths = tables["coefficients"].query("parameter == 'slip'").set_index("model")["interval_width"]
    assert widths["IE-HO-DINA-s-8"] < 0.4 * widths["IE-HO-DINA-s-R-8"]
    assert (tables["classification"]["pccr"] > 0.8).all()
