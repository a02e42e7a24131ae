"""Formats, and the ways in which people and programs save one table."""

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

from mixdiag import InputError, Layout
from mixdiag.data import as_covariates, as_responses, as_test, as_texts, read_text

PLAIN = "student,q1,q2,q3\n007,1,0,2\n08,0,,1\nZoé,1,1,0\n"
FRAME = pd.DataFrame({"student": ["007", "08", "Zoé"], "q1": [1, 0, 1], "q2": [0, np.nan, 1], "q3": [2, 1, 0]})


def assert_is_the_table(responses):
    assert list(responses.ids) == ["007", "08", "Zoé"]
    assert [item.lower() for item in responses.items] == ["q1", "q2", "q3"]
    assert responses.scores.tolist() == [[1, 0, 2], [0, -1, 1], [1, 1, 0]]
    assert responses.extras.empty
    assert set(responses.excluded["reason"]) <= {"a summary row, not a student"}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


SPELLINGS = {
    "plain": PLAIN,
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "windows": PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "separator hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "titles": "Spring test,,,\n,,,\n" + PLAIN,
    "export details": "Exported,2024\nSchool,West\nTeacher,Ann\n" + PLAIN,
    "group headings": ",Reading,,Maths\n" + PLAIN,
    "repeated group headings": "Who,Reading,Reading,Maths\n" + PLAIN,
    "empty rows": PLAIN.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in PLAIN.splitlines()),
    "separator after the data only": PLAIN.replace("\n", ",\n").replace("q3,", "q3"),
    "spaces and capitals": PLAIN.replace(",", " , ").replace("student", "STUDENT").replace("q", "Q"),
    "decomposed accent": PLAIN.replace("é", "e\u0301"),
    "totals": PLAIN + "Total,2,1,3\n",
    "points possible": PLAIN.replace("007", "Max points,1,1,2\n007"),
    "several summaries": PLAIN.replace("007", "Answer key,1,1,2\n007")
    + "Class average,0.7,0.5,1\nSD,0.5,0.7,1\nN,3,2,3\n",
    "the range": PLAIN + "Min,0,0,0\nMax,1,1,2\n",
    "a row of labels": PLAIN.replace("007", "Student number,Add,Carry,Explain\n007"),
    "Qualtrics": PLAIN.replace(
        "007", "Who,Add,Carry,Explain\n" + ",".join(['"{""ImportId"":""QID1""}"'] * 4) + "\n007"
    ),
    "two files joined": PLAIN.replace("Zoé", "student,q1,q2,q3\nZoé"),
    "other spellings of scores": "student;q1;q2;q3\n007;TRUE;0.0;2,0\n08;false;NA;1\nZoé;1e0;１;0\n",
    "write.csv": '"","student","q1","q2","q3"\n"1","007",1,0,2\n"2","08",0,NA,1\n"3","Zoé",1,1,0\n',
    "write.csv, ids as row names": '"","q1","q2","q3"\n"007",1,0,2\n"08",0,NA,1\n"Zoé",1,1,0\n',
    "write.table": "q1\tq2\tq3\n007\t1\t0\t2\n08\t0\tNA\t1\nZoé\t1\t1\t0\n",
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_of_a_table_reads_the_same(file, content):
    assert_is_the_table(as_responses(file(content)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "mac_roman"])
def test_usual_encodings_are_recognised(file, encoding):
    essay = "The café’s owner didn’t say “no” – she said it’s très bien, and the mill stayed open."
    name = file(f'id,text\r\n1,"{essay}"\r\n', encoding=encoding)
    assert as_texts(name).texts["1"] == essay
    assert read_text(name) == f'id,text\n1,"{essay}"\n'


def test_an_accent_at_the_end_of_a_long_file_decides_the_encoding(file):
    rows = "".join(f"{number},plain words here\n" for number in range(20_000))
    assert as_texts(file(f"id,text\n{rows}last,naïve\n")).texts["last"] == "naïve"


@pytest.mark.parametrize("separator", ";\t")
def test_commas_and_quotes_in_long_essays_do_not_hide_the_separator(file, separator):
    essays = ["Well, yes, I think so, too.", 'He said, "no", twice,\nand left, too. ' * 400 + "End.", "No, not, ever."]
    pd.DataFrame({"id": [1, 2, 3], "text": essays}).to_csv("t.csv", sep=separator, index=False)
    assert list(as_texts("t.csv").texts) == essays


def test_a_given_encoding_is_used_and_checked(file):
    name = file("id,text\n1,Łódź\n", encoding="cp1250")
    assert as_texts(name, Layout(encoding="cp1250")).texts["1"] == "Łódź"
    with pytest.raises(InputError, match="not utf-8 text"):
        as_texts(name, Layout(encoding="utf-8"))


def test_columns_separated_by_spaces_need_no_header(file):
    responses = as_responses(file(" 101  1 0 1\n 102  0 0 1\n 103  1 1 0\n", "mplus.dat"))
    assert list(responses.ids) == ["101", "102", "103"]
    assert responses.scores.tolist() == [[1, 0, 1], [0, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("content", "n_students"),
    [("name,1,2\nBo,1,1\n", 1), ("3,1,2\n1,0,1\n", 1), ("101,1,2\n102,1,1\n", 2), ("Ann,1,0\nBo,0,1\n", 2)],
)
def test_numbered_items_are_told_from_a_first_student(file, content, n_students):
    assert len(as_responses(file(content)).ids) == n_students


WRITERS = {
    "t.xlsx": lambda name: FRAME.to_excel(name, index=False, startrow=2, startcol=1),
    "t.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("student").to_parquet,
    "t.sav": lambda name: pyreadstat.write_sav(FRAME, name, variable_value_labels={"q1": {0: "no", 1: "yes"}}),
    "t.dta": lambda name: FRAME.to_stata(name, write_index=False, version=118, value_labels={"q1": {0: "no"}}),
    "t.rds": lambda name: rdata.write_rds(name, FRAME.astype({"student": object})),
    "t.RData": lambda name: rdata.write_rda(name, {"scores": FRAME.astype({"student": object})}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_the_same_and_is_refused_when_cut_short(file, tmp_path, name):
    WRITERS[name](name)
    assert_is_the_table(as_responses(name))
    with pytest.raises(InputError, match=name):
        as_responses(file((tmp_path / name).read_bytes()[:90], name))


def test_objects_from_python_read_as_the_file_does():
    for source in (FRAME, FRAME.set_index("student"), FRAME.set_index("student").rename_axis(None), dict(FRAME)):
        assert_is_the_table(as_responses(source))


def test_codes_that_spss_declares_missing_are_blank_unless_called_wrong(file):
    frame = pd.DataFrame({"id": [1, 2, 3], "q1": [1, 9, 8], "q2": [0, 1, 1]})
    pyreadstat.write_sav(frame, "t.sav", missing_ranges={"q1": [8, 9]})
    assert as_responses("t.sav").scores[:, 0].tolist() == [1, -1, -1]
    assert as_responses("t.sav", Layout(wrong=9)).scores[:, 0].tolist() == [1, 0, -1]


def test_nominal_codes_of_spss_are_labels_as_covariates_and_scores_as_items(file):
    frame = pd.DataFrame({"id": [11, 12, 13], "school": [1, 2, 3], "q1": [0, 1, 2], "year": [1, 2, 3]})
    labels = {name: {code: f"level {code}" for code in frame[name]} for name in ("school", "q1", "year")}
    measures = {"school": "nominal", "q1": "nominal", "year": "ordinal"}
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels=labels, variable_measure=measures)
    covariates = as_covariates("t.sav")
    assert not pd.api.types.is_numeric_dtype(covariates["school"])
    assert pd.api.types.is_numeric_dtype(covariates["year"])
    assert as_responses("t.sav", items=["q1"]).scores[:, 0].tolist() == [0, 1, 2]


def test_the_sheet_is_found_by_name_or_asked_for(file):
    scores, skills = [["id", "q1", "q2"], [1, 1, 0], [2, 0, 1]], [["item", "add"], ["q2", 1], ["q1", 1]]
    assert as_responses(workbook(Notes=[["Hello"]], Sheet1=scores, Sheet2=[])).items == ("q1", "q2")
    book = workbook(Q_matrix=skills, Responses=scores)
    assert as_test(book, book)[0].items == ("q2", "q1")
    book = workbook(Spring=scores, Skills=skills)
    with pytest.raises(InputError, match=r'"Spring", "Skills" with --sheet'):
        as_responses(book)
    with pytest.raises(InputError, match='no sheet "Autumn"'):
        as_responses(book, Layout(sheet="Autumn"))
    assert as_responses(book, Layout(sheet="spring")).items == ("q1", "q2")
    assert as_test(book, book, Layout(sheet="responses=Spring,qmatrix=Skills"))[1].attributes == ("add",)


@pytest.mark.parametrize(
    ("cell", "shown"), [("#DIV/0!", 'row 3, column "q2": found "#DIV/0!"'), ("=B2", '"C3" were never calculated')]
)
def test_a_cell_without_a_value_is_not_taken_for_a_blank(file, cell, shown):
    with pytest.raises(InputError, match=shown):
        as_responses(workbook(Sheet1=[["id", "q1", "q2"], [1, 1, 0], [2, 0, cell]]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN + "9,1,0\n", r"row 5: .* has 3 cells, but the table has 4"),
        (PLAIN + "9,1,0,1,1\n", r"row 5: .* has 5 cells"),
        (PLAIN + "".join(f"s{n},1,0,1\n" for n in range(9_000)) + "9,1", r"row 9005: .* has 2 cells"),
        ("id,age\n1,9,5\n2,10,5\n", "column 3: found .* no name"),
        (PLAIN.replace("q3", "Q1"), 'columns 2 and 4 are both named "q1"'),
        ('id,text\n1,"Open quote\n2,fine\n3,"also fine"\n', "row 2: a cell starts with a quote"),
        ('id,text\n1,fine\n2,"never closed\n3,fine\n', "row 3: a cell starts with a quote"),
        ("", "is empty"),
        ("student,q1\n", "no rows of data"),
        (bytes(range(256)) * 4, "not a text file"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_broken_table_is_refused_at_its_fault(file, content, message):
    with pytest.raises(InputError, match=message):
        as_covariates(file(content))


def test_an_absent_file_is_answered_with_its_neighbours(file):
    file(PLAIN, "responses.tsv")
    with pytest.raises(InputError, match=r'no such file.*"responses\.tsv"'):
        as_responses("responses.csv")


def test_one_line_says_what_was_read(file, notes):
    as_responses(file("Title\n\n" + PLAIN.replace(",", ";")))
    assert notes.messages == [
        'Read table.csv (semicolons, utf-8, table from row 3): 3 students by "student", 3 items; '
        'partial credit up to 2 on "q3".'
    ]


@given(st.integers(0, 2**32), st.sampled_from(",;\t"), st.booleans())
def test_order_separator_shape_and_ids_change_no_score(tmp_path_factory, seed, separator, long):
    rng = np.random.default_rng(seed)
    ids = list({"".join(rng.choice(list('0017aZé ,;"='), 5)).strip() + str(i) for i in range(12)})
    scores = pd.DataFrame(rng.integers(-1, 3, (len(ids), 5)), sorted(ids), [f"q{j}" for j in range(5)]).assign(q0=0)
    table = scores.mask(scores < 0).rename_axis("student").reset_index()
    table = table.melt("student", var_name="item", value_name="score") if long else table
    table = table.sample(frac=1, random_state=rng).sample(frac=1, axis="columns", random_state=rng)
    table.to_csv(path := tmp_path_factory.mktemp("table") / "t.csv", sep=separator, index=False)
    responses = as_responses(path, items=list(scores))
    assert responses.scores.tolist() == scores.loc[responses.ids].to_numpy().tolist()
    assert len(responses.ids) == len(scores)
