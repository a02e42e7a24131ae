"""The order of rows and columns, the file format, and the students' ids change no result."""

import io
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipelines
from corpora.simulated import simulated_study
from mixdiag import InputError
from pipelines.folders import read_folder, write_files
from tests.validation.tiny_study import FITS, NEW_DATA, run

TABLES = {name: table for name, table in simulated_study(0, n_students=150).files().items() if name.endswith(".csv")}
INPUTS = {
    "lcdm": "responses.{0} --qmatrix qmatrix.{0}",
    "irt": "responses.{0}",
    "stm": "texts.{0}",
    "item-features": "items.{0}",
    "item-explanations": "responses.{0} --qmatrix qmatrix.{0} --items items.{0}",
}
NEW_IDS = dict(zip(TABLES["responses.csv"]["student"], np.random.default_rng(0).permutation(150), strict=True))
NEW_IDS = {old: f"{number:03}" if number % 2 else f"=Zoé {number}" for old, number in NEW_IDS.items()}


def rows_shuffled(name, table, rng):
    return table.sample(frac=1, random_state=rng)


def columns_shuffled(name, table, rng):
    """But for the attributes, whose order is that of the digits in a profile."""
    if name == "qmatrix.csv":
        return table[[*table.columns[1:], "item"]]
    return table.sample(frac=1, axis="columns", random_state=rng)


def renamed(name, table, rng):
    return table.assign(student=table["student"].map(NEW_IDS)) if "student" in table else table


def fit(kind, folder, change=lambda name, table, rng: table, suffix="csv"):
    rng = np.random.default_rng(0)
    tables = {name: change(name, table, rng) for name, table in TABLES.items()}
    with chdir(write_files(folder, tables)):
        for name, table in tables.items() if suffix != "csv" else ():
            getattr(table, {"xlsx": "to_excel"}.get(suffix, f"to_{suffix}"))(f"{name[:-3]}{suffix}", index=False)
        run(f"{FITS[kind].replace('.csv', f'.{suffix}')} {INPUTS[kind].format(suffix)} --no-report")
    return read_folder(folder / kind)


def in_order(table):
    """Rows sorted by their labels, under the original ids, and without what only points into the input files."""
    table = table.drop(columns="text_number", errors="ignore").replace({"reason": {r"\.\w+$": ""}}, regex=True)
    table = table.replace({"student": {new: old for old, new in NEW_IDS.items()}}).sort_index(axis="columns")
    for pair in (["item_1", "item_2"], ["item", "other_item"]):
        if set(pair) <= set(table):
            table[pair] = np.sort(table[pair].to_numpy(), axis=1)
    labels = [name for name in table if table[name].dtype.kind != "f"]
    return table.sort_values(labels, kind="stable", ignore_index=True)


@pytest.fixture(scope="module", params=list(FITS))
def fitted(request, tmp_path_factory):
    return fit(request.param, tmp_path_factory.mktemp("study"))


@pytest.mark.parametrize(
    ("change", "suffix"), [(rows_shuffled, "csv"), (columns_shuffled, "xlsx"), (renamed, "parquet")]
)
def test_the_same_data_written_otherwise_gives_the_same_tables(fitted, tmp_path, change, suffix):
    other, differences = fit(fitted.path.name, tmp_path, change, suffix), []
    for group in ("tables", "student_tables", "beside"):
        for name, table in getattr(fitted, group).items():
            try:
                pd.testing.assert_frame_equal(in_order(getattr(other, group)[name]), in_order(table), atol=1e-6)
            except AssertionError as error:
                differences.append(f"{name}: {str(error)[:300]}")
    assert not differences, "\n".join(differences)


def test_only_the_student_tables_name_students_or_quote_them(fitted):
    shared = [(fitted.path / name).read_bytes() for name in ("summary.json", *(f"{t}.csv" for t in fitted.tables))]
    with zipfile.ZipFile(io.BytesIO((fitted.path / "model.npz").read_bytes())) as archive:
        shared += [archive.read(name) for name in archive.namelist()]
    everything = b"".join(shared)
    private = [*NEW_IDS, *(text[:60] for text in TABLES["texts.csv"]["text"] if len(text) > 60)]
    assert [text for text in private if any(text.encode(e) in everything for e in ("utf-8", "utf-32-le"))] == []


def test_score_finds_the_workflow_of_a_saved_model(fitted, cli):
    kind = fitted.path.name
    if kind not in NEW_DATA:
        with pytest.raises(InputError, match="no model that scores new data"):
            pipelines.score(fitted.path, "new.csv")
        return
    cli("score", fitted.path, new_data := fitted.path.parent / NEW_DATA[kind], "--no-report")
    scores = read_folder("scores")
    assert {Path(name) for name in scores.facts["inputs"]} == {fitted.path, new_data}
    assert {"profiles", "abilities", "proportions", "items"} & {*scores.tables, *scores.student_tables}
