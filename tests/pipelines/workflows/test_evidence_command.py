"""`fit-lcdm --writing` on the simulated study, and the commands that go on from its folder."""

import json
from contextlib import chdir
from pathlib import Path
from shutil import copytree

import pandas as pd
import pytest
from click.testing import CliRunner

import mixdiag as md
from corpora import simulated_study
from pipelines.cli import main
from pipelines.folders import write_files
from pipelines.workflows.diagnosis import read_diagnosis

FIT = "fit-lcdm --model dina --method ml --starts 1 --jobs 1"
WRITING = "--writing texts.csv --sources passage_a.txt passage_b.txt"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("writing"), simulated_study(n_students=500).files())
    with chdir(folder):
        for command in (f"{FIT} {WRITING} --students students.csv --dif group", f"{FIT} --out alone --no-report"):
            outcome = CliRunner().invoke(main, [*command.split(), "--cluster=none"], catch_exceptions=False)
            assert outcome.exit_code == 0, outcome.output
    return folder


@pytest.fixture
def run(fitted, cli, tmp_path):
    copytree(fitted, tmp_path, dirs_exist_ok=True)
    return lambda command, **keywords: cli(*command.split(), "--no-report", "--jobs=1", **keywords)


def test_the_folder_says_that_writing_was_used(fitted):
    facts = json.loads((fitted / "lcdm/summary.json").read_text())
    assert facts["verdicts_use_writing"]
    assert {"texts.csv", "passage_a.txt"} <= set(facts["inputs"])
    assert not pd.read_csv(fitted / "lcdm/writing_fairness.csv")["is_unfair"].any()
    assert "The verdicts also use the students’ writing" in (fitted / "lcdm/report.html").read_text(encoding="utf-8")
    profiles, alone = (pd.read_csv(fitted / name) for name in ("profiles.csv", "alone/profiles.csv"))
    assert profiles["p_inference_items"].equals(alone["p_inference"])
    assert (profiles["inference"] != alone["inference"]).sum() > 10
    pd.testing.assert_frame_equal(
        read_diagnosis(fitted / "lcdm").profiles, read_diagnosis(fitted / "alone/lcdm").profiles
    )
    assert md.load(fitted / "lcdm").gain["accuracy_with_writing"].notna().all()


def test_scoring_the_same_students_gives_their_profiles_again(run):
    run("score lcdm responses.csv --writing texts.csv")
    assert Path("scores/profiles.csv").read_text() == Path("profiles.csv").read_text()
    assert "items alone" in run("score lcdm responses.csv --out plain").stderr
    assert Path("plain/scores/profiles.csv").read_text() == Path("alone/profiles.csv").read_text()
    assert "without writing" in run("score alone/lcdm responses.csv --writing texts.csv --out no", exit_code=2).stderr


@pytest.mark.parametrize("with_folder", [True, False])
def test_effects_on_topics_use_the_items_alone(run, with_folder):
    effects = []
    for place, source in enumerate([Path("profiles.csv"), Path("alone/profiles.csv")]):
        if not with_folder:
            Path(f"moved{place}").mkdir()
            source = source.rename(f"moved{place}/profiles.csv")
        run(f"fit-stm --topics 2 --starts 1 --covariates {source} --out topics{place}")
        effects.append(pd.read_csv(f"topics{place}/stm/effects.csv"))
    pd.testing.assert_frame_equal(*effects)


def test_other_commands_take_the_folder(run):
    run("fit-lcdm --fixed lcdm --starts 1 --out again")
    assert "used_writing" not in pd.read_csv("again/profiles.csv")
    run("simulate lcdm --students 50 --out drawn")
    assert len(pd.read_csv("drawn/simulated/responses.csv")) == 50
