import errno
import json
import os
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixdiag import InputError, Layout
from mixdiag.data import as_covariates
from pipelines.folders import checksum, read_folder, swap, write_files
from pipelines.folders.tables import csv_chunks
from pipelines.step import Step
from tests.validation.interruptions import visible_files


class Pageless(Step):
    def report_files(self):
        return {}


def step(version, **more):
    table = pd.DataFrame({"id": ["a"], "version": [version]})
    fields = {"folder": "lcdm", "text": "", "facts": {}, "tables": {"items": table, f"only_{version}": table}}
    return Pageless(**fields | {"beside": {"profiles": table}} | more)


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_second_run_replaces_its_own_files_and_keeps_the_users(out):
    step(1, tables={"figures/one": pd.DataFrame()}).write()
    added = {"lcdm/notes.txt": b"mine", "lcdm/drafts/a/b.txt": b"deep", "other.csv": b"beside"}
    for name, content in added.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    Path("lcdm/empty").mkdir()
    Path("lcdm").chmod(0o700)
    step(2).write(overwrite=True)
    files = visible_files(out)
    assert set(files) == {*added, "profiles.csv", "lcdm/items.csv", "lcdm/only_2.csv", "lcdm/summary.json"}
    assert added.items() <= files.items()
    assert Path("lcdm/empty").is_dir()
    assert not Path("lcdm/figures").exists()
    assert Path("lcdm").stat().st_mode & 0o777 == 0o700
    assert not any(path.is_symlink() for path in out.rglob("*"))


@pytest.mark.parametrize("name", ["profiles.csv", "lcdm/items.csv", "lcdm/only_1.csv", "lcdm/summary.json"])
def test_an_edited_file_is_replaced_only_when_asked(out, name):
    step(1).write()
    Path(name).write_text(Path(name).read_text().replace("version", "edition"))
    before = visible_files(out)
    with pytest.raises(InputError, match=rf"{name} has been edited.*overwrite=True"):
        step(2).write()
    assert visible_files(out) == before
    step(2).write(overwrite=True)
    assert read_folder("lcdm").is_whole()


def test_foreign_files_and_inputs_are_not_replaced():
    Path("profiles.csv").write_text("from another program")
    with pytest.raises(InputError, match=r"profiles\.csv was not written by mixdiag"):
        step(1).write()
    assert not Path("lcdm").exists()
    step(1).write(overwrite=True)
    with pytest.raises(InputError, match=r"profiles\.csv is an input"):
        step(2, inputs=[["lcdm/../profiles.csv"]]).write()


def test_a_folder_is_never_replaced_by_a_file():
    Path("profiles.csv/inside").mkdir(parents=True)
    with pytest.raises(InputError, match="a file must go where"):
        step(1).write(overwrite=True)
    assert Path("profiles.csv/inside").is_dir()


def test_plain_files_are_guarded_in_the_same_way(out):
    write_files(out, {"a.csv": pd.DataFrame({"x": [1]}), "sources/b.txt": "one"})
    write_files(out, {"sources/c.txt": b"two"})
    write_files(out, {"a.csv": "again", "sources/b.txt": "three"})
    assert visible_files(out) == {"a.csv": b"again", "sources/b.txt": b"three", "sources/c.txt": b"two"}
    Path("a.csv").write_text("edited")
    with pytest.raises(InputError, match="edited since"):
        write_files(out, {"a.csv": "new"})


def test_a_full_disk_leaves_the_earlier_results(out, monkeypatch):
    step(1).write()
    before, calls = visible_files(out), count()

    def fill_up(descriptor):
        if next(calls) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(InputError, match="No space left"):
        step(2).write()
    assert visible_files(out) == before
    assert not (out / swap.STAGE).exists()


def test_a_file_that_cannot_be_deleted_does_not_undo_or_deny_the_change(out, monkeypatch):
    step(1).write()
    unlink = os.unlink

    def refuse(path, **options):  # as Windows does while a file is open or read-only
        if str(path).endswith("only_1.csv") and not str(path).startswith(os.sep):
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", refuse)
        step(2).write()
    assert list(read_folder("lcdm").tables) == ["items", "only_2"]
    step(3).write()
    assert not list(out.rglob("only_1.csv"))


def test_other_scores_are_replaced_only_when_asked(out):
    step(1, folder="scores", supersedes=False).write()
    step(1, folder="scores", supersedes=False).write()
    before = visible_files(out)
    with pytest.raises(InputError, match="another model or other data"):
        step(2, folder="scores", supersedes=False).write()
    assert visible_files(out) == before
    step(2, folder="scores", supersedes=False).write(overwrite=True)
    assert "only_2" in read_folder("scores").tables


def dies_at_line(last_line, write):
    """Run `write` in a child that ends without any clean-up before that line of the swap; say whether it did."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        return status == 9
    lines = count()

    def trace(frame, event, argument):
        if event == "line" and next(lines) == last_line:
            os._exit(9)
        return trace if frame.f_code.co_filename == swap.__file__ and frame.f_code.co_name[1] == "s" else None

    try:
        sys.settrace(trace)
        write()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("has_earlier", [True, False])
def test_death_at_any_line_of_the_swap_never_mixes_old_and_new(out, monkeypatch, has_earlier):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)

    def prepare(folder):
        (folder / "lcdm").mkdir(parents=True)
        (folder / "lcdm/notes.txt").write_text("mine")
        if has_earlier:
            step(1).write(folder)
        return folder

    old, new = visible_files(prepare(out / "old")), visible_files(step(2).write(prepare(out / "new")).parent)
    outcomes = set()
    for line in count():
        folder = prepare(out / str(line))
        if not dies_at_line(line, lambda folder=folder: step(2).write(folder)):
            break
        left = visible_files(folder)
        assert left.items() <= old.items() or left.items() <= new.items()
        swap.recover(folder)
        assert visible_files(folder) in (old, new)
        assert not any(path.is_symlink() for path in folder.rglob("*"))
        outcomes.add(visible_files(folder) == new)
    assert outcomes == {False, True}


def test_the_summary_is_strict_json_that_names_no_student():
    Path("responses.csv").write_text("id\nAnn\n")
    students = pd.DataFrame({"id": ["Ann"]})
    facts = {"rmsea": np.nan, "sizes": np.array([1.0, np.inf]), "converged": np.True_}
    settings = {"layout": Layout(missing=9), "groups": students}
    step(1, facts=facts, settings=settings, seed=3, inputs=["responses.csv", students, None]).write()
    text = Path("lcdm/summary.json").read_text()
    summary = json.loads(text, parse_constant=pytest.fail)
    assert "Ann" not in text
    assert (summary["rmsea"], summary["sizes"], summary["converged"], summary["seed"]) == (None, [1, None], True, 3)
    assert summary["settings"]["layout"]["missing"] == ["9"]
    assert summary["inputs"] == {"responses.csv": checksum("responses.csv")}
    assert summary["checksums"]["profiles.csv"] == checksum("profiles.csv")
    assert {"mixdiag", "python", "numpy"} <= set(summary["versions"])


def test_tables_read_back_as_they_were_written_until_they_are_edited():
    table = pd.DataFrame(
        {"=word": ["007", "null", "-x", None], "n": [1, 2, 3, 4], "x": [1 / 3, np.nan, 1e-300, -2], "b": [True] * 4}
    )
    tables = {"t": table, "none": table[:0][["=word"]], "bare": pd.DataFrame(), "one": table[["x"]]}
    folder = read_folder(replace(step(1), tables=tables).write())
    for name, written in tables.items():
        pd.testing.assert_frame_equal(folder.tables[name], written)
    Path("lcdm/t.csv").write_text("edited")
    assert not folder.is_whole()
    with pytest.raises(InputError, match="has changed"):
        folder.tables["t"]


def test_probabilities_are_right_to_ten_decimals():
    values = np.append(np.random.default_rng(0).random(50_000) ** 20, [0, 1, 0.5, 1e-5, 1 - 1e-12, 1e-11, -1e-17])
    lines = b"".join(csv_chunks(pd.DataFrame({"p": values}), round_probabilities=True)).split()
    assert np.abs(np.array(lines[1:], float) - values).max() <= 0.5001e-10
    assert lines[-7:] == [b"0.0", b"1.0", b"0.5", b"0.00001", b"1.0", b"0.0", b"0.0"]


def test_a_large_table_is_written_as_a_small_one_is(monkeypatch):
    rng = np.random.default_rng(0)
    ids = pd.array([*map(str, range(2_996)), "=1+1", "Łucja, the second", None, "x" * 100], "str")
    table = pd.DataFrame({"id": ids, "p": rng.random(3_000), "z": rng.normal(size=3_000), "q": rng.random(3_000)})
    table.loc[2_000:2_500, ["p", "z"]] = np.nan
    as_small = b"".join(csv_chunks(table, round_probabilities=True))
    monkeypatch.setattr("pipelines.folders.tables._MANY_ROWS", 1_000)
    monkeypatch.setattr("pipelines.folders.tables._CHUNK_BYTES", 10_000)
    chunks = list(csv_chunks(table, round_probabilities=True))
    assert len(chunks) > 40
    assert b"".join(chunks) == as_small


@given(st.lists(st.text("=+-@'\";,\t\na0é", min_size=1, max_size=6).map(lambda text: f"{text.strip()}x"), unique=True))
def test_ids_are_no_formulas_and_read_back_the_same(ids):
    ids = [*ids, "=1+1", "007", "-5", "'=a"]
    write_files(".", {"t.csv": pd.DataFrame({"id": ids, "n": -1})})
    written = pd.read_csv("t.csv", dtype=str, keep_default_na=False)["id"]
    assert list(written[written.str.match("[=+@-]")]) == ["-5"]
    assert list(as_covariates("t.csv").index) == ids
    pd.read_csv("t.csv", dtype=str).to_excel("t.xlsx", index=False)
    assert list(as_covariates("t.xlsx").index) == ids
