import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corpora
import mixdiag as md
import pipelines
from pipelines.folders import write_files

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
FIT = ("fit-stm", "--topics", 4, "--starts", 1, "--no-report")


@pytest.fixture(scope="module")
def diagnosed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diagnosed")
    write_files(folder, corpora.simulated_study(n_students=300).files())
    pipelines.fit_lcdm(folder / "responses.csv", folder / "qmatrix.csv").write(folder, report=False)
    return folder


@pytest.fixture
def run(diagnosed, cli):
    shutil.copytree(diagnosed, ".", dirs_exist_ok=True)
    return cli


def written():
    return pd.read_csv("stm/effects.csv"), json.loads(Path("stm/summary.json").read_text())["effects"]["mastery"]


def test_python_and_the_command_line_give_the_same_effects(run):
    outcome = run(
        *FIT, "--covariates", "profiles.csv", "--contrast", "inference=1 vs inference=0", "--permutations", 19
    )
    assert "Using the item parameters and responses in lcdm" in outcome.stderr
    expected = md.STM(4, starts=1).fit("texts.csv", md.LCDM("qmatrix.csv").fit("responses.csv")).effects()
    numbers = ["estimate", "se", "lower", "upper", "p_value", "p_adjusted"]
    assert np.allclose(written()[0][numbers], expected[numbers], atol=1e-9, equal_nan=True)
    inference = expected.query("method == 'corrected' and term == 'inference'")["estimate"]
    assert np.allclose(pd.read_csv("stm/contrasts.csv")["estimate"], inference)
    assert pd.read_csv("stm/permutations.csv")["p_value"].min() == 0.05


def test_profiles_that_a_spreadsheet_saved_again_still_stand_for_their_diagnosis(run):
    run(*FIT, "--covariates", "profiles.csv")
    before = written()[0]
    pd.read_csv("profiles.csv", dtype={"student": str}).round(3)[::-1].to_csv("profiles.csv", index=False, sep=";")
    run(*FIT, "--covariates", "profiles.csv")
    pd.testing.assert_frame_equal(written()[0], before)


def test_other_profiles_do_not_borrow_the_diagnosis_beside_them(run):
    profiles = pd.read_csv("profiles.csv", dtype={"student": str})
    profiles.assign(student=profiles["student"][::-1].to_numpy()).to_csv("other.csv", index=False)
    assert "leave out the uncertainty of the item parameters" in run(*FIT, "--covariates", "other.csv").stderr
    assert written()[1] == "probabilities alone"
    assert (
        "does not hold the profiles" in run(*FIT, "--covariates", "other.csv", "--mastery", "lcdm", exit_code=2).stderr
    )


def test_the_folder_alone_is_enough(run):
    run(*FIT, "--mastery", "lcdm", "--prevalence", "details * inference")
    effects, mastery = written()
    assert mastery == "item parameters and responses"
    assert "details:inference" in set(effects["term"])


def test_a_contrast_that_cannot_be_read_is_explained(run):
    assert "Write it like" in run(*FIT, "--contrast", "inference", exit_code=2).stderr


def test_edited_results_are_refused_before_any_fitting(run):
    with Path("profiles.csv").open("a") as file:
        file.write("my note\n")
    outcome = run("fit-lcdm", exit_code=2)
    assert "profiles.csv has been edited" in outcome.stderr
    assert "Read responses.csv" not in outcome.stderr
