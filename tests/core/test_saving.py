import io
import json
import pickle
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pytest

from mixdiag import InputError, load
from mixdiag.core.saving import FORMAT_VERSION, confidential, migration, model_bytes, saved


@saved("test.holder")
@dataclass(frozen=True)
class Holder:
    value: Any
    students: Any = confidential()


@pytest.fixture
def reload(tmp_path):
    def from_bytes(data):
        (tmp_path / "model.npz").write_bytes(data)
        return load(tmp_path)

    return from_bytes


def archive(header, **arrays):
    file = io.BytesIO()
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return file.getvalue()


def test_plain_values_keep_their_types(reload):
    value = {("a", 1): [None, True, 1.5, float("inf"), "é"], 2: frozenset("ab"), "inner": Holder((), None)}
    assert reload(model_bytes(Holder(value, None))).value == value


def test_arrays_and_tables_come_back_equal(reload):
    frame = pd.DataFrame(
        {
            "text": ["007", None],
            "count": pd.array([1, None], "Int8"),
            "level": pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
            "number": [np.nan, 0.1],
        },
        index=pd.Index(["same", "same"], name="item"),
    )
    arrays = [np.eye(2, dtype=np.float32), np.array([["a", None], [1, "b"]], object), np.array(["x"])]
    new_frame, series, new_arrays = reload(model_bytes(Holder((frame, frame["level"], arrays), None))).value
    pd.testing.assert_frame_equal(new_frame, frame)
    pd.testing.assert_series_equal(series, frame["level"])
    for new, old in zip(new_arrays, arrays, strict=True):
        np.testing.assert_array_equal(new, old, strict=True)


def test_students_leave_no_trace(reload):
    assert model_bytes(Holder(1, ["Ann"])) == model_bytes(Holder(1, ["Bo"]))
    assert reload(model_bytes(Holder(1, ["Ann"]))).students is None


def test_no_damaged_byte_changes_a_number_silently(reload):
    values = np.arange(20.0)
    data = model_bytes(Holder(values, None))
    n_refused = 0
    for position in range(len(data)):
        for damaged in (data[:position], data[:position] + bytes([data[position] ^ 0x10]) + data[position + 1 :]):
            try:
                assert reload(damaged).value.tolist() == values.tolist()
            except InputError as error:
                assert "damaged" in str(error)
                n_refused += 1
    assert n_refused > len(data)


def test_a_newer_format_asks_for_an_upgrade(reload):
    with pytest.raises(InputError, match=rf"format version {FORMAT_VERSION + 1}.*Upgrade"):
        reload(archive({"format_version": FORMAT_VERSION + 1, "model": {"something": "new"}}))


@pytest.mark.parametrize(
    "model",
    [5, {"list": []}, {"object": ["test.holder", {"other": 1}]}, {"object": ["this.s", {}]}, {"object": [1, 2]}],
    ids=str,
)
def test_a_header_that_is_no_model_is_refused_and_imports_nothing(reload, model):
    with pytest.raises(InputError, match="not a mixdiag model"):
        reload(archive({"format_version": FORMAT_VERSION, "model": model}))
    assert "this" not in sys.modules


def test_a_renamed_field_is_migrated(tmp_path):
    @saved("test.renamed")
    @dataclass(frozen=True)
    class Renamed:
        n_students: int

    @migration("test.renamed", to_version=2)
    def rename(fields):
        return {"n_students": fields["n"]}

    header = {"format_version": 1, "model": {"object": ["test.renamed", {"n": 30}]}}
    np.savez(tmp_path / "model.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    assert load(tmp_path) == Renamed(30)


def test_pickles_are_not_opened(reload):
    header = {"format_version": FORMAT_VERSION, "model": {"object": ["test.holder", {"value": {"array": "a"}}]}}
    for data in (pickle.dumps([1]), archive(header, a=np.array([{}], object))):
        with pytest.raises(InputError, match="not a mixdiag model"):
            reload(data)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no model\.npz here"):
        load(tmp_path)
