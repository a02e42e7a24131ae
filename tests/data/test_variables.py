"""Covariates: numbers, labels and blanks."""

import numpy as np
import pandas as pd
import pytest

from mixdiag import InputError, Layout
from mixdiag.data import as_covariates, as_items, check_unmixed, find_column, usable


@pytest.fixture
def column(file):
    def read(*cells, separator=";", other="1", **layout):
        rows = "".join(f'{number}{separator}"{cell}"{separator}{other}\n' for number, cell in enumerate(cells))
        values = as_covariates(file(f"id{separator}x{separator}y\n{rows}"), Layout(**layout))["x"]
        check_unmixed(values)
        return values

    return read


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "−2", "1,234"], [1.5, -2, 1.234]),
        (["1.5", "1,234", "1,234.5"], [1.5, 1234, 1234.5]),
        (["1.234,5", "1.234", "2 000"], [1234.5, 1234, 2000]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["0.125", "1.234", "1e3"], [0.125, 1.234, 1000]),
        (["1", "NA", ".", "", "#N/A"], [1, *[np.nan] * 4]),
        (["TRUE", "false"], [1, 0]),
    ],
)
def test_numbers_are_read_by_the_marks_of_their_column(column, cells, numbers):
    np.testing.assert_array_equal(column(*cells), numbers)


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_a_number_that_reads_two_ways_is_settled_by_the_file_or_the_user(column, cell):
    with pytest.raises(InputError, match="--decimal"):
        column(cell)
    small, large = cell[1], ",.".replace(cell[1], "")
    assert column(cell, decimal=small).item() == column(cell, other=f"0{small}5").item() == 1.234
    assert column(cell, decimal=large).item() == column(cell, other=f"0{large}5").item() == 1234


def test_a_point_in_a_file_with_commas_is_a_decimal_point(column):
    assert column("1.234", separator=",").item() == 1.234


@pytest.mark.parametrize("stray", ["about 9", "inf", "9,5", "12%", "1_0"])
def test_a_stray_cell_does_not_turn_numbers_into_a_factor(column, stray):
    with pytest.raises(InputError, match=f'row of "2", column "x": found "{stray}" in a column of numbers'):
        column("8.5", "9.5", stray)
    items = as_items(pd.DataFrame({"item": list("abc"), "x": ["8.5", "9.5", stray]}))
    with pytest.raises(InputError, match=f'"c", column "x": found "{stray}"'):
        check_unmixed(items["x"])


def test_labels_stay_labels(column):
    assert list(column("007", "010", "12")) == ["007", "010", "12"]
    assert list(column("10", "2", "K", categories="x").cat.categories) == ["K", "2", "10"]
    assert list(column("NA", "EU", categories="x")) == ["NA", "EU"]
    check_unmixed(column("north", "south", "3"))


def test_the_order_of_a_factor_is_kept():
    level = pd.Categorical(["high", "low", None], ["low", "mid", "high"], ordered=True)
    read = as_covariates(pd.DataFrame({"level": level}))["level"]
    assert list(read.cat.categories) == ["low", "high"]
    assert read.isna().tolist() == [False, False, True]


def test_spellings_of_one_label_are_merged_but_short_codes_are_not(column):
    assert list(column("girl", "Girl", "girl.", "girl", "a", "A")) == ["girl"] * 4 + ["a", "A"]


def test_a_code_is_blank_only_where_it_stands_apart_or_the_column_is_named(column, notes):
    assert column("0", "1", "9", missing=9).isna().tolist() == [False, False, True]
    assert column("100", "90000", "-99", missing=-99).isna().tolist() == [False, False, True]
    assert column("red", "?", missing="?").isna().tolist() == [False, True]
    assert column("9", "10", missing="x=9").isna().tolist() == [True, False]
    assert column("9", "10", "11", missing=9).notna().all()
    assert "--missing x=9" in notes.text


@pytest.mark.parametrize("cells", ["0 1 9", "1 2 3 4 5 9", "9 10 -99", "10 11 99", "0 1 98 99", "2.5 40 999"])
def test_a_customary_code_far_from_the_other_values_is_refused(column, cells):
    with pytest.raises(InputError, match=r"far from all the other values.*--missing x=.*--numbers x"):
        column(*cells.split())
    assert column(*cells.split(), numbers="x").tolist() == list(map(float, cells.split()))


@pytest.mark.parametrize("cells", ["7 8 9", "6 9", "55 70 99", "0 2 5 9", "-9 -3 4", "95 96 99"])
def test_such_a_number_among_its_like_is_real(column, cells):
    assert column(*cells.split()).tolist() == list(map(float, cells.split()))


def test_a_column_in_doubt_blocks_only_when_it_is_used(file):
    table = as_covariates(file("id,sex,semester,ell\na,f,1,0\nb,m,2,1\nc,f,>10,9\n"))
    assert usable(table[["sex", "ell"]], labels=["ell"])["sex"].tolist() == ["f", "m", "f"]
    for name, cell in [("semester", ">10"), ("ell", "9")]:
        with pytest.raises(InputError, match=f'table.csv, row of "c", column "{name}": found "{cell}"'):
            usable(table[[name]])


def test_a_mostly_blank_column_is_asked_about():
    table = pd.DataFrame({"support": ["IEP", None, None, "ELL", None], "ell": [1, None, None, 1, None]})
    with pytest.raises(InputError, match=r"blank or absent for 3 of 5.*--blanks support=none"):
        usable(table)
    filled = usable(table, Layout(blanks="support=none,ell=0"))
    assert filled.to_dict("list") == {"support": ["IEP", "none", "none", "ELL", "none"], "ell": [1, 0, 0, 1, 0]}
    assert usable(table, Layout(blanks="*=exclude")).equals(table)


def test_an_unknown_column_is_answered_with_the_known_ones():
    table = pd.DataFrame(columns=["School ID", "age"])
    assert find_column(table, "school_id") == "School ID"
    with pytest.raises(InputError, match='Choose from "School ID", "age"'):
        find_column(table, "class")
