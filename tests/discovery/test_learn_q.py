import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mixdiag
import pipelines
from mixdiag.latent.likelihood import log_likelihoods, posterior
from pipelines.cli import main
from tests.discovery.truths import simulate

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A small sample, on which the search has much to gain by chance; and new students with the same ids."""
    folder = tmp_path_factory.mktemp("study")
    responses, qmatrix, _ = simulate(3, "additive", np.random.default_rng(0), n_students=400)
    responses[:200].to_csv(folder / "responses.csv", index_label="id")
    responses[200:].reset_index(drop=True).to_csv(folder / "new.csv", index_label="id")
    qmatrix.to_csv(folder / "own.csv")
    pd.DataFrame({"item": qmatrix.index, "stem": "Count the zebras."}).to_csv(folder / "items.csv", index=False)
    files = [folder / "responses.csv", "--qmatrix", folder / "own.csv", "--items", folder / "items.csv"]
    options = ["--attributes", "3", "--folds", "2", "--resamples", "4", "--jobs", "1", "--out", folder]
    outcome = CliRunner().invoke(main, ["learn-q", *map(str, files + options)])
    assert outcome.exit_code == 0, outcome.output
    return folder


def diagnosed(responses, qmatrix):
    return pipelines.fit_lcdm(responses, qmatrix, method="ml", starts=1)


def test_the_folder_has_the_proposal_and_keeps_stems_off_the_report(study):
    facts = json.loads((study / "learned-q/summary.json").read_text())
    assert facts["n_attributes"] == 3
    assert list(facts["contents"]["secure_tables"]) == ["attribute_stems"]
    report = (study / "learned-q/report.html").read_text(encoding="utf-8")
    assert "The learned Q-matrix" in report
    assert "zebra" not in report + str(facts)


def test_a_diagnosis_of_the_same_students_is_corrected(study):
    step = diagnosed(study / "responses.csv", study / "learned-q/qmatrix.csv")
    search = mixdiag.load(study / "learned-q")
    gain = search.facts()["search_gain"]
    assert gain > 5
    assert step.facts["bic"] == pytest.approx(step.result.bic + 2 * gain)
    assert step.facts["m2_p_value"] < step.result.facts()["m2_p_value"]
    assert step.facts["rmsea"] > step.result.facts()["rmsea"]
    assert f"BIC {step.facts['bic']:,.1f}" in step.text


def test_the_doubt_reaches_probabilities_and_the_saved_model(study, tmp_path):
    files = study / "responses.csv", study / "learned-q/qmatrix.csv"
    step = diagnosed(*files)
    plain = mixdiag.LCDM(files[1], method="ml", starts=1).fit(files[0])
    probabilities = step.beside["profiles"].filter(like="p_learned").to_numpy()
    sureness = np.maximum(probabilities, 1 - probabilities)
    assert list(step.tables["attributes"]["accuracy"]) == pytest.approx(list(sureness.mean(axis=0)), abs=1e-4)
    assert (sureness.mean(axis=0) < plain.attributes["accuracy"]).all()

    others = step.result.other_qmatrices
    resampled = [
        posterior(log_likelihoods(plain.sample.scores, chances.take(others.cells)), proportions)[0]
        for chances, proportions in zip(others.success, others.proportions, strict=True)
    ]
    expected = (2 * plain.posterior.to_numpy() + np.mean(resampled, axis=0)) / 3
    assert probabilities == pytest.approx(expected @ plain.model.patterns, abs=1e-4)

    step.result.save(tmp_path)
    scored = mixdiag.load(tmp_path).classify(files[0])
    assert scored.filter(like="p_learned").to_numpy() == pytest.approx(probabilities, abs=1e-4)


def test_the_gain_from_writing_starts_from_the_corrected_accuracy(study):
    files = study / "responses.csv", study / "learned-q/qmatrix.csv"
    texts = pd.DataFrame({"id": range(200), "text": ["I counted the zebras.", "The lions ran away quickly."] * 100})
    gain = pipelines.fit_lcdm(*files, writing=texts, method="ml", starts=1).tables["writing_gain"]
    assert list(gain["accuracy_items"]) == pytest.approx(list(diagnosed(*files).tables["attributes"]["accuracy"]))


def test_a_comparison_charges_the_diagnostic_models_for_the_search(study):
    files = study / "responses.csv", study / "learned-q/qmatrix.csv"
    models = pipelines.compare_models(*files, models="dina,rasch", starts=1).tables["models"]
    added = models["aic"] + 2 * models["log_likelihood"] - 2 * models["n_parameters"]
    assert list(added) == pytest.approx([2 * mixdiag.load(study / "learned-q").facts()["search_gain"], 0], abs=1e-6)


def test_a_renamed_and_edited_copy_is_still_known(study):
    copy = pd.read_csv(study / "learned-q/qmatrix.csv", index_col="item").iloc[::-1, ::-1].set_axis(list("abc"), axis=1)
    copy.iloc[0] = 1
    copy.to_csv(study / "copy.csv")
    assert diagnosed(study / "responses.csv", study / "copy.csv").result.other_qmatrices is not None


@pytest.mark.parametrize(("responses", "qmatrix"), [("new.csv", "learned-q/qmatrix.csv"), ("responses.csv", "own.csv")])
def test_new_students_and_the_own_qmatrix_need_no_correction(study, responses, qmatrix):
    step = diagnosed(study / responses, study / qmatrix)
    assert step.facts["bic"] == step.result.bic
    assert step.result.other_qmatrices is None
    assert "learn" not in " ".join(step.facts["cautions"]).replace("learned_", "")


def test_a_learned_qmatrix_without_its_record_is_a_caution(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    step = diagnosed(pd.read_csv(study / "responses.csv"), pd.read_csv(study / "learned-q/qmatrix.csv"))
    assert "seems to come from learn-q" in step.facts["cautions"][0]


@pytest.mark.parametrize(("responses", "is_rival"), [("responses.csv", False), ("new.csv", True)])
def test_a_learned_qmatrix_is_a_rival_only_on_new_students(study, responses, is_rival):
    with mixdiag.parallel(1):
        step = pipelines.learn_q(study / responses, study / "learned-q/qmatrix.csv", attributes=2, folds=2, resamples=2)
    assert ("given" in list(step.tables["comparison"]["model"])) == is_rival


def test_a_study_learns_only_on_request(study):
    responses = study / "responses.csv"
    options = {"learn-q": {"attributes": 2, "folds": 2, "resamples": 2}}
    with mixdiag.parallel(1):
        assert list(pipelines.mixed_format(responses).fitted) == ["irt"]
        assert list(pipelines.mixed_format(responses, options=options).fitted) == ["learned-q", "irt"]


def test_a_missing_qmatrix_points_to_learn_q(study):
    with pytest.raises(mixdiag.InputError, match="learn-q"):
        pipelines.fit_lcdm(study / "responses.csv", study / "qmatrix.csv")
