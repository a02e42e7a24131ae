"""The demo's files, analysed by the plain commands, give back what was planted."""

import json
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from corpora import simulated_study
from pipelines.cli import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    commands = (
        "example demo",
        "fit-lcdm --writing texts.csv --score-column none --sources passage_a.txt passage_b.txt prompt.txt",
        "fit-stm --covariates profiles.csv --topics 2-7 --content group "
        "--sources passage_a.txt passage_b.txt prompt.txt",
        "explain-items",
    )
    with chdir(folder := tmp_path_factory.mktemp("demo")):
        for command in commands:
            outcome = CliRunner().invoke(main, [*command.split(), "--no-report", "--jobs=1"], catch_exceptions=False)
            assert outcome.exit_code == 0, outcome.output
    return folder


@pytest.fixture(scope="module")
def likeness(folder, study):
    """The correlation of each fitted topic's proportions (rows, by number) with each writing pattern's."""
    fitted = pd.read_csv(folder / "stm/proportions.csv", index_col="student")
    return study.truth.proportions.apply(fitted.corrwith).set_axis(range(1, fitted.shape[1] + 1))


def test_a_seed_fixes_the_study():
    first, again, other = (simulated_study(seed, n_students=50).files() for seed in (1, 1, 2))
    assert all(first[name].equals(again[name]) for name in first if name.endswith(".csv"))
    assert not first["texts.csv"].equals(other["texts.csv"])


def test_the_study_has_the_flaws_of_a_real_one(study):
    assert study.responses.shape == (2323, 30)
    assert 0 < study.responses.isna().all(axis=1).sum() < study.responses.isna().any(axis=1).sum()
    assert len(study.truth.borrowing) == (study.texts["text"] != "").sum() < len(study.texts) < 2323


def test_profiles_are_identified_and_recovered(folder, study):
    assert json.loads((folder / "lcdm/summary.json").read_text())["identifiability"] == "identified"
    profiles = pd.read_csv(folder / "profiles.csv", index_col="student")
    profiles = profiles[study.truth.profiles.columns + "_items"].set_axis(study.truth.profiles.columns, axis=1)
    right = (profiles == study.truth.profiles.loc[profiles.index]).mean()
    claimed = pd.read_csv(folder / "lcdm/attributes.csv", index_col="attribute")["accuracy"]
    assert right.between(0.85, 0.9).all()
    assert (claimed - right).abs().max() < 0.02
    items = pd.read_csv(folder / "lcdm/items.csv", index_col="item")[["guess", "slip"]]
    assert (items - study.truth.items).abs().max(axis=None) < 0.06


def test_writing_shows_the_skills_that_shape_it(folder, study):
    profiles = pd.read_csv(folder / "profiles.csv", index_col="student")[study.truth.profiles.columns]
    right = (profiles == study.truth.profiles.loc[profiles.index]).mean()
    claimed = pd.read_csv(folder / "lcdm/writing_gain.csv", index_col="attribute")["accuracy_with_writing"]
    assert (right[["details", "inference"]] > 0.9).all()
    assert (claimed - right).abs().max() < 0.02


def test_the_search_finds_the_four_writing_patterns(likeness):
    assert sorted(likeness.idxmax()) == list(likeness.index) == [1, 2, 3, 4]
    assert likeness.max().min() > 0.95


def test_effects_have_their_planted_direction_and_size(folder, study, likeness):
    effects = pd.read_csv(folder / "stm/effects.csv").query("method == 'corrected'").set_index(["term", "topic"])
    planted = study.truth.effects.rename(columns=likeness.idxmax()).stack()
    found, clear = effects.loc[planted.index], planted.abs() > 0.04
    assert clear.sum() == 8
    assert (np.sign(found["estimate"]) == np.sign(planted))[clear].all()
    assert (found["p_adjusted"][clear] < 0.05).all()
    assert ((found["estimate"] - planted).abs() < 3 * found["se"]).all()


def test_the_correction_of_effects_shows(folder, study, likeness):
    effects = pd.read_csv(folder / "stm/effects.csv").set_index(["method", "term", "topic"])["estimate"]
    planted = study.truth.effects.rename(columns=likeness.idxmax()).stack()
    errors = {method: (effects[method].loc[planted.index] - planted).abs().max() for method in ("corrected", "naive")}
    assert errors["corrected"] < 0.02 < 0.05 < errors["naive"]


def test_each_copying_topic_is_tied_to_its_source(folder, likeness):
    borrowed = pd.read_csv(folder / "stm/borrowing_by_topic.csv", index_col=["topic", "source"])["borrowed"]
    topic = likeness.idxmax()
    assert set(borrowed.index[borrowed > 0.5]) == {(topic["copying_a"], "passage_a"), (topic["copying_b"], "passage_b")}
    assert borrowed[topic["argument"]].idxmax() == "prompt"
    assert borrowed[topic["everyday"]].sum() < 0.02


def test_each_groups_own_words_are_found(folder, study, likeness):
    words = pd.read_csv(folder / "stm/content_words.csv")
    words = words[(words["topic"] == likeness["everyday"].idxmax()) & (words["log_ratio"] > 0)]
    assert words.groupby("level")["word"].agg(set).to_dict() == {
        group: set(own) for group, own in study.truth.group_words.items()
    }


def test_the_wordings_effects_on_guess_and_slip_are_found(folder, study):
    coefficients = pd.read_csv(folder / "item-explanations/coefficients.csv", index_col=["term", "parameter"])
    planted = study.truth.coefficients.stack()
    found = coefficients.loc[planted.index]
    assert ((found["estimate"] - planted).abs() < 3 * found["sd"]).all()
    assert ((found["lower"] > 0) | (found["upper"] < 0))[planted != 0].all()
