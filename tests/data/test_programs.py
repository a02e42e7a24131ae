"""Files as other programs write them."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
import xlsxwriter

from mixdiag import InputError, Layout
from mixdiag.data import as_covariates, as_responses
from mixdiag.data.reading import delimited


def book(formula_value=None):
    with xlsxwriter.Workbook("book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row, cells in enumerate([["id", "school", "q1"], ["a", "", 0], ["b", "", 1], ["c", "East", 1]]):
            sheet.write_row(row, 0, cells)
        sheet.merge_range("B2:B3", "West")
        if formula_value is not None:
            sheet.write_formula("C4", "=1-C2", value=formula_value)
    return "book.xlsx"


def test_a_formula_saved_with_a_zero_in_place_of_its_value_is_refused(file):
    with pytest.raises(InputError, match=r'"C4" were never calculated.*Open it.*and save it'):
        as_responses(book(formula_value=0))
    assert as_responses(book(formula_value=1)).scores[2, 0] == 1


def test_a_merged_cell_holds_for_each_of_its_rows(file):
    assert as_covariates(book())["school"].tolist() == ["West", "West", "East"]


def test_the_main_part_of_a_workbook_may_have_any_name(file):
    workbook = openpyxl.Workbook()
    for cells in [["id", "q1"], ["a", 0], ["b", 1]]:
        workbook.active.append(cells)
    workbook.save("usual.xlsx")
    with zipfile.ZipFile("usual.xlsx") as usual, zipfile.ZipFile("other.xlsx", "w") as other:
        for name in usual.namelist():
            other.writestr(name.replace("workbook.", "main."), usual.read(name).replace(b"workbook.xml", b"main.xml"))
    assert as_responses("other.xlsx").scores.tolist() == [[0], [1]]


@pytest.mark.parametrize("wrong", ["9", "M*=9"])
def test_an_omitted_code_of_spss_is_wrong_on_items_and_missing_elsewhere(file, wrong):
    frame = pd.DataFrame({"id": list("abc"), "M1": [1, 9, 6], "M2": [0, 1, 1], "sex": [1, 2, 9]})
    pyreadstat.write_sav(frame, "t.sav", missing_ranges={"M1": [6, 9], "sex": [9]})
    responses = as_responses("t.sav", Layout(wrong=wrong), items=["M1", "M2"])
    assert responses.scores[:, 0].tolist() == [1, 0, -1]
    assert responses.extras["sex"].isna().tolist() == [False, False, True]


def test_long_ids_from_r_keep_their_digits_and_a_function_beside_the_table_is_passed_over(file):
    frame = pd.DataFrame({"id": np.array([3100000001, 3100000002]).view(float), "q1": [1.0, 0.0]}, [5, 3])
    data = rdata.conversion.convert_python_to_r_data({"scores": frame, "helper": 1.0}, file_type="rda")
    classed = rdata.conversion.convert_python_to_r_object(pd.DataFrame({"x": [1.0]})).attributes
    while classed.tag.value.value != b"class":
        classed = classed.value[1]
    classed.value[0].value[0].value = b"integer64"
    nil = rdata.conversion.convert_python_to_r_object(None)
    classed.value = (classed.value[0], nil)
    ids = data.object.value[0].value[0]
    ids.attributes = classed
    ids.info.object = ids.info.attributes = True
    helper = data.object.value[1].value[0]
    helper.info.type = rdata.parser.RObjectType.CLO
    with pytest.MonkeyPatch.context() as patch:  # the library cannot write a function
        patch.setattr(rdata.parser, "parse_file", lambda path: data)
        assert list(as_responses(file("", "work.RData")).ids) == ["3100000001", "3100000002"]


QUIZZES = {
    "Canvas": (
        "name,id,attempt,71: Add 1 and 2,1.0,72: Why?,2.0,n correct,n incorrect,score\n"
        "Ann,11,1,3,1.0,So,1.5,1,1,2.5\nBo,12,1,4,0.0,No,2.0,1,1,2\n",
        ("71", "72"),
    ),
    "Google Forms": (
        "Username,Total score,Class,Class [Score],Add,Add [Score],Add [Feedback],Why,Why [Score]\n"
        "a@x.example,2.50 / 3,1,-- / 0,3,1.00 / 1,,So,1.50 / 2\n"
        "b@x.example,2.00 / 3,2,-- / 0,4,0.00 / 1,,No,2.00 / 2\n",
        ("Add", "Why"),
    ),
}


@pytest.mark.parametrize(("content", "items"), QUIZZES.values(), ids=QUIZZES)
def test_the_export_of_a_quiz_is_read(file, content, items):
    responses = as_responses(file(content))
    assert responses.items == items
    assert responses.to_frame().to_numpy().tolist() == [[1, 1.5], [0, 2]]


@pytest.mark.parametrize(
    "last",
    ["z,1,0,West", "z,,NA,", '"z",1,0,"NA"', '"z,y",1,0,"a ""b"""', "Zoé , 1,0,'=1", "\nz,1,0,a", "z,1,0," + "x" * 70],
)
@pytest.mark.parametrize("header", ["id,q1,q2,school", '"id","q1","q2","school"', "Title\r\n\r\nid,q1,q2,school"])
def test_a_large_file_reads_as_a_small_one(file, monkeypatch, header, last):
    name = file(header + "\r\n" + "".join(f"student{n:03},{n % 2},1,East\r\n" for n in range(70)) + last)
    small = as_responses(name)
    monkeypatch.setattr(delimited, "_LARGE_BYTES", 0)
    large = as_responses(name)
    assert large.to_frame().equals(small.to_frame())
    assert large.extras.equals(small.extras)


def test_a_short_row_and_a_long_one_do_not_cancel_in_a_large_file(file, monkeypatch):
    monkeypatch.setattr(delimited, "_LARGE_BYTES", 0)
    with pytest.raises(InputError, match=r"row 3: .* has 2 cells"):
        as_responses(file("id,q1,q2\na,1,0\nb,1\nc,1,0,1\n"))
