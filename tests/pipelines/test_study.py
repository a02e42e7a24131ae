import datetime
import json
import re
import tomllib

import pandas as pd
import pytest

import mixdiag as md
import pipelines
from pipelines.folders import write_files
from pipelines.study.template import recognised, study_toml

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

_STUDY = """
skip = ["compare-models"]
[shared]
starts = 1
[fit-lcdm]
model = "dina"
[fit-stm]
topics = 2
"""


@pytest.fixture
def folder(study, tmp_path):
    files = study.files()
    small = {name: files[name][:150] for name in ("responses.csv", "texts.csv", "qmatrix.csv")}
    return write_files(tmp_path / "study", small | {"study.toml": _STUDY})


def _fitted(folder, **options):
    with md.parallel(1):
        outcome = pipelines.run(folder, **options)
    outcome.write(report=False)
    return set(outcome.fitted)


def _edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_only_the_steps_that_a_change_reaches_are_fitted_again(folder):
    assert _fitted(folder) == {"lcdm", "irt", "stm"}
    assert _fitted(folder) == set()
    folder = folder.rename(folder.with_name("moved"))
    assert _fitted(folder) == set()
    first = (folder / "stm/effects.csv").read_bytes()
    (folder / "stm/topics.csv").unlink()
    assert _fitted(folder) == {"stm"}
    assert (folder / "stm/effects.csv").read_bytes() == first  # from the diagnosis on disk, as from the fresh one
    _edit(folder / "texts.csv", " the ", " a ")
    assert _fitted(folder) == {"stm"}
    _edit(folder / "study.toml", '"dina"', '"crum"')
    assert _fitted(folder) == {"lcdm", "stm"}
    assert _fitted(folder, seed=1) == _fitted(folder, seed=1, refit=True) == {"lcdm", "irt", "stm"}


def test_steps_in_other_processes_give_the_same_tables_notes_and_warnings(folder, caplog):
    def outcome(jobs):
        caplog.clear()
        with md.parallel(jobs), caplog.at_level("INFO", "mixdiag"), pytest.warns(md.MixdiagWarning) as caught:
            study = pipelines.run(folder)
        return study, sorted(caplog.messages), sorted(str(each.message) for each in caught)

    (alone, *said_alone), (beside, *said_beside) = outcome(1), outcome(2)
    assert said_beside == said_alone
    assert list(beside.fitted) == list(alone.fitted)
    assert "scipy" in beside.fitted["irt"].facts["versions"]  # noted in the other process
    for name, table in alone.fitted["irt"].tables.items():
        pd.testing.assert_frame_equal(beside.fitted["irt"].tables[name], table, check_exact=True)


def test_a_fault_in_another_process_names_its_step(folder):
    _edit(folder / "study.toml", "[fit-stm]\ntopics = 2", '[fit-irt]\ngroups = "absent"')
    _edit(folder / "study.toml", '"compare-models"', '"compare-models", "fit-stm"')
    with md.parallel(2), pytest.raises(md.InputError, match=r"(?s)absent.*This stopped fit-irt"):
        pipelines.run(folder)


@pytest.mark.parametrize("name", ["stop.txt", "names"])
def test_a_file_that_an_option_names_counts_as_an_input(folder, name):
    (folder / name).write_text("council")
    _edit(folder / "study.toml", "topics = 2", f'topics = 2\nstop = "{name}"')
    _fitted(folder)
    (folder / name).write_text("council evidence")
    assert _fitted(folder) == {"stm"}


def test_topics_are_named_without_fitting(folder, monkeypatch):
    _fitted(folder)
    monkeypatch.setattr(md.STM, "fit", None)
    for setting, names in {'name = {2 = "Copying"}': ["", "Copying"], "": ["", ""]}.items():
        (folder / "study.toml").write_text(_STUDY + setting)
        _fitted(folder)
        summary = json.loads((folder / "stm/summary.json").read_text(encoding="utf-8"))
        assert summary["topic_names"] == names
        assert any(name.endswith("texts.csv") for name in summary["inputs"])
        assert _fitted(folder) == set()


def test_run_the_commands_and_python_agree(folder, cli, tmp_path):
    cli("run", folder / "study.toml", "--no-report", "--out", "run")
    cli(
        "fit-lcdm",
        folder / "responses.csv",
        "--qmatrix",
        folder / "qmatrix.csv",
        "--model",
        "dina",
        "--starts",
        1,
        "--no-report",
    )
    cli("fit-stm", folder / "texts.csv", "--covariates", "profiles.csv", "--topics", 2, "--starts", 1, "--no-report")
    tables = [
        pd.read_csv(folder / f"{name}.csv", keep_default_na=name != "texts")
        for name in ("responses", "qmatrix", "texts")
    ]
    options = {"fit-lcdm": {"model": "dina", "starts": 1}, "fit-stm": {"starts": 1}}
    outcome = pipelines.mixed_format(*tables, n_topics=2, skip=["compare-models", "fit-irt"], options=options)
    outcome.write("python", report=False)
    assert outcome.topics.n_topics == 2
    for name in ("profiles.csv", "lcdm/parameters.csv", "stm/effects.csv", "stm/proportions.csv"):
        assert (
            (tmp_path / name).read_bytes()
            == (tmp_path / "run" / name).read_bytes()
            == (tmp_path / "python" / name).read_bytes()
        )


def test_steps_without_their_inputs_are_skipped_and_their_pages_go(folder):
    _edit(folder / "study.toml", '"compare-models"', '"compare-models", "fit-irt"')
    pipelines.run(folder).write()
    assert (folder / "confidential/essays.html").is_file()
    (folder / "texts.csv").unlink()
    pipelines.run(folder).write()
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "fit-stm (no texts)" in page
    assert 'id="stm"' not in page
    assert not (folder / "confidential/essays.html").exists()


def test_a_single_command_brings_the_studys_pages_up_to_date(folder, cli):
    _edit(folder / "study.toml", '"compare-models"', '"compare-models", "fit-irt"')
    pipelines.run(folder).write()
    pages = [folder / name for name in ("report.html", "tables.xlsx", "confidential/students.html")]
    before = [page.read_bytes() for page in pages]
    assert datetime.date.today().isoformat() in json.loads((folder / "lcdm/summary.json").read_bytes())["date"]

    refit = ["fit-lcdm", folder / "responses.csv", "--qmatrix", folder / "qmatrix.csv", "--out", folder]
    cli(*refit, "--model", "dino")
    assert all(page.read_bytes() != earlier for page, earlier in zip(pages, before, strict=True))
    cli("name-topics", "2=Hedgehogs, mostly", "--out", folder)
    report = pages[0].read_text(encoding="utf-8")
    assert "Hedgehogs, mostly" in report
    assert "DINO" in report
    assert "rests on an earlier diagnosis" in report

    cli(*refit, "--no-report")
    assert not any(page.exists() for page in pages)
    cli(*refit)
    assert "Hedgehogs, mostly" in pages[0].read_text(encoding="utf-8")


def test_a_refused_step_is_named_and_nothing_is_written(folder, cli):
    _edit(folder / "study.toml", "topics = 2", 'topics = 2\ncluster = "district"')
    assert "This stopped fit-stm" in cli("run", folder, exit_code=2).output
    assert not (folder / "lcdm").exists()


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("title = My study", "not valid TOML.*line 1"),
        ("[fit_lcdm]\nmodle = 'dina'", r'\[fit-lcdm\]: there is no setting "modle". Did you mean "model"'),
        ("[fit-lcdm]\nstarts = 'many'", r"\[fit-lcdm\].*--starts.*many"),
        ("[fit-lcdm]\nmonotone = 'no'", "true or false"),
        ("[fit-lcdm]\nout = 'elsewhere'", 'no setting "out"'),
        ("[fit-lcdm]\nmodel = true", "text or a number"),
        ("[shared]\ndecimal = ';'", "decimal"),
        ("[inputs]\ntexts = 'esays.csv'", 'there is no file "esays.csv"'),
        ("[inputs]\ntexts = 3", "must name a file"),
        ("seed = 'one'", "a whole number"),
        ("skip = ['topics']", 'no step "topics"'),
        ("[inputs]\nresponses = ''\ntexts = ''", "no step has its inputs"),
    ],
)
def test_a_fault_in_the_study_file_is_named(folder, toml, message):
    (folder / "study.toml").write_text(toml)
    with pytest.raises(md.InputError, match=message):
        pipelines.run(folder)


def test_init_names_the_files_and_keeps_an_edited_study_file(folder, cli):
    (folder / "study.toml").unlink()
    (folder / "responses.csv").rename(folder / 'Grade "8" scores.CSV')
    cli("init", folder)
    given = tomllib.loads((folder / "study.toml").read_text())
    assert given["inputs"] == {"responses": 'Grade "8" scores.CSV', "qmatrix": "qmatrix.csv", "texts": "texts.csv"}
    _edit(folder / "study.toml", "seed = 0", "seed = 1")
    assert "edited" in cli("init", folder, exit_code=2).output


def test_init_guesses_at_no_ambiguous_file():
    files = [
        "scores_2023.csv",
        "scores_2024.csv",
        "Q-matrix.xlsx",
        "essays/",
        "students.csv",
        "passage_1.txt",
        "notes.txt",
    ]
    assert recognised(files) == {"qmatrix": "Q-matrix.xlsx", "texts": "essays", "sources": ["passage_1.txt"]}


def test_every_suggested_setting_is_one_that_run_takes(tmp_path):
    from pipelines.stages import STAGES
    from pipelines.study.command_options import Call
    from pipelines.study.study_file import read_study_file

    for name in ("responses.csv", "qmatrix.csv", "texts.csv", "items.csv", "students.csv", "passage.txt"):
        (tmp_path / name).touch()
    (tmp_path / "study.toml").write_text(re.sub(r"^# ([a-z-]+ = )", r"\1", study_toml({}), flags=re.MULTILINE))
    plan = read_study_file(tmp_path)
    calls = {
        stage.command: Call.of(stage.command, plan.options(stage), tmp_path, "").context.params for stage in STAGES
    }
    assert (calls["fit-stm"]["spelling"], calls["fit-irt"]["layout_missing"]) == (True, ("9", "-99"))
