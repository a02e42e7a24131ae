"""Finding ids, and joining by them."""

import pandas as pd
import pytest

from mixdiag import InputError, Layout, MixdiagWarning
from mixdiag.data import as_covariates, as_responses, as_texts, join_students, losses


def join(left, right, names=("id", "id")):
    left, right = (pd.Index(list(ids), dtype="str", name=name) for ids, name in zip((left, right), names, strict=True))
    return join_students(left, right, left_source="texts.csv", right_source="profiles.csv")


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("q1,Student ID,q2\n1,0,0\n0,1,1\n", ["0", "1"]),  # looks like an item
        ("q1,q2,kid\n1,0,ann\n0,1,bo\n", ["ann", "bo"]),
        ("nr,q1,q2\n1,1,0\n2,0,1\n3,1,1\n4,0,0\n", ["1", "2", "3", "4"]),
        ("q1,q2,q3\n0,1,0\n1,0,1\n2,1,1\n", ["1", "2", "3"]),  # q1 differs for everyone, and is an item
        ("school_id,student,q1\n1,a,0\n2,b,1\n", ["a", "b"]),
        ("id,q1\n12.0,1\n1e+05,0\nNA,1\n12E3,1\n", ["12", "100000", "NA", "12E3"]),
        ("id,q1\n1.10,1\n1.1,0\n1.0,1\n", ["1.10", "1.1", "1.0"]),
        ("id,q1\n12345678901234567890,1\n12345678901234567891,0\n", ["12345678901234567890", "12345678901234567891"]),
    ],
)
def test_the_id_column_is_found_and_kept_as_text(file, content, ids):
    responses = as_responses(file(content))
    assert list(responses.ids) == ids
    assert all(item.startswith("q") for item in responses.items)


def test_two_possible_id_columns_are_asked_about(file):
    name = file("id,student,q1\n1,a,0\n2,b,1\n")
    with pytest.raises(InputError, match=r'It could be "id", "student"\. Say which with --id'):
        as_responses(name)
    assert list(as_responses(name, Layout(id="pupil,Student")).ids) == ["a", "b"]
    with pytest.raises(InputError, match='no column "pupil"'):
        as_responses(name, Layout(id="pupil"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,age\na,9\nb,9\na,10\n", '"a" appears twice, in rows 2 and 4'),
        ("id,age\na,9\n,9\n", "row 3.*every row needs its id"),
        ("id,age\n1.23457E+11,9\n1.23458E+11,9\n", "rounded this id"),
        ("age,sex\n9,f\n9,m\n10,f\n", "no id column to join by"),
    ],
)
def test_faulty_ids_are_refused(file, content, message):
    with pytest.raises(InputError, match=message):
        as_covariates(file(content))


def test_a_measurement_is_not_taken_for_the_id():
    covariates = as_covariates(pd.DataFrame({"income": [31000, 45000, 28000]}))
    assert list(covariates) == ["income"]


def test_the_labels_of_a_filtered_table_still_name_its_students():
    frame = pd.DataFrame({"q1": [1, 0, 1], "text": ["one answer", "two answers", "three answers"]})
    responses, texts = as_responses(frame), as_texts(frame["text"][1:])
    assert list(responses.ids[1:]) == list(texts.texts.index)


def test_a_join_follows_ids_and_lists_the_unmatched_of_both_sides():
    joined = join("cabbx", "abcy")
    assert (joined.left_rows.tolist(), joined.right_rows.tolist()) == ([0, 1, 2, 3], [2, 0, 1, 1])
    assert joined.excluded.to_numpy().tolist() == [
        ["x", "not in profiles.csv"],
        ["y", "listed, but not in texts.csv"],
    ]
    assert losses(joined.excluded, 3) == ["1 of 4 (25%) were left out: not in profiles.csv."]


def test_no_overlap_shows_ids_from_both():
    with pytest.raises(InputError, match=r'"S1", "S2".*"1", "2"'):
        join(["S1", "S2"], "12")


def test_zeros_lost_in_a_spreadsheet_still_join():
    assert join(["007", "010", "120"], ["120", "7", "10"]).right_rows.tolist() == [1, 2, 0]
    assert join(["120", "7", "0"], ["007", "000", "120"]).right_rows.tolist() == [2, 0, 1]


def test_ids_that_differ_by_zeros_are_never_merged():
    assert join(["007", "008"], ["7", "008"]).left_rows.tolist() == [1]
    with pytest.raises(InputError, match="differ only by those zeros"):
        join(["007", "07"], ["7"])


def test_row_numbers_do_not_meet_ids_silently():
    with pytest.warns(MixdiagWarning, match="row numbers"):
        join("123", "13", names=("row", "student"))
    with pytest.warns(MixdiagWarning, match="end at different rows"):
        join("012", "0123", names=("row", "row"))
    with pytest.raises(InputError, match="have 3 and 4 rows"):
        join("123", "1234", names=("row", "row"))
    with pytest.raises(InputError, match="from 0 and the other from 1"):
        join("012", "123", names=("row", "student"))


@pytest.mark.parametrize("ids", ["0124", "3210", "0123456", "123", "012a"])
def test_row_numbers_are_not_taken_for_other_ids(ids):
    with pytest.raises(InputError, match='row numbers are not the "student"'):
        join("0123", ids, names=("row", "student"))


def test_a_filtered_default_index_is_still_row_numbers():
    essays = pd.Series(["the mill", "a tree", "the fish", "a pond"] * 5)
    for filtered in (essays[essays != "a tree"], essays[essays != "the mill"]):
        assert as_texts(filtered).texts.index.name == "row"
        assert as_texts(filtered.to_dict()).texts.index.name == "id"
    for ids in (range(1, 21), range(101, 141, 2)):
        assert as_texts(essays.set_axis(ids)).texts.index.name == "id"


@pytest.mark.parametrize("labels", ["2031", "0257"])
def test_an_unnamed_index_of_the_same_ids_joins(labels):
    joined = join(labels, labels[::-1], names=("row", "student"))
    assert joined.right_rows.tolist() == [3, 2, 1, 0]


def test_a_form_sent_twice_is_named_by_its_login(file):
    logins = [f"kid{n}@school.example" for n in (1, 2, 3, 4, 2)]
    content = "Email Address,q1,q2\n" + "".join(f"{login},1,0\n" for login in logins)
    with pytest.raises(InputError, match=f'"{logins[1]}" appears twice'):
        as_responses(file(content))


def test_an_id_that_a_spreadsheet_made_a_date_of_is_pointed_out(file):
    with pytest.warns(MixdiagWarning, match='found "1-Mar".*made a date'):
        as_covariates(file("id,age\n3-45,9\n1-Mar,10\n3-46,9\n"))


@pytest.mark.parametrize("names", [("Max", "Ann", "Min"), ("Ann", "Key", "Bo")])
def test_children_named_like_summaries_are_kept(file, names):
    content = "name,q1,q2\n" + "".join(f"{name},1,0\n" for name in names) + "Class average,1,0\n"
    assert tuple(as_responses(file(content)).ids) == names


def test_ids_match_across_letter_case_unless_that_merges_two():
    assert join(["ab1", "AB2", "ab3"], ["AB3", "ab2", "AB1"]).right_rows.tolist() == [2, 1, 0]
    assert join(["x", "aB", "Ab", "cd"], ["x", "ab", "CD", "Cd"]).left_rows.tolist() == [0]


def test_students_who_were_tested_but_did_not_write_are_a_loss():
    wrote, tested = pd.Index(list("ab")), pd.Index(list("abcd"))
    joined = join_students(wrote, tested, left_source="texts.csv", right_source="profiles.csv", were_tested=True)
    assert losses(joined.excluded, 2) == ["2 of 4 (50%) were left out: not in texts.csv."]


def test_a_loss_of_over_a_twentieth_gets_a_sentence():
    excluded = join(map(str, range(100)), map(str, range(25, 102))).excluded
    assert losses(excluded, 75) == ["25 of 100 (25%) were left out: not in profiles.csv."]
    assert losses(excluded, 750) == []


CLASS = "name,q1,q2,q3\nAnn,1,0,1\nBo,0,0,1\nCy,1,1,0\nDee,1,0,0\nEd,0,1,1\n"


@pytest.mark.parametrize("row", ["Suma,1,0,1", "Summe,0,0,0", "Sum,0,1,0", "Max,1,1,1", "Zoe,1,1,1"])
def test_a_last_pupil_is_kept_whatever_her_name_means(file, row):
    assert as_responses(file(CLASS + row)).ids[-1] == row.split(",")[0]


@pytest.mark.parametrize("row", ["Yhteensä,3,2,3", "Keskiarvo,0.6,0.4,0.6", "Full marks,1,1,1"])
def test_a_summary_is_told_by_its_values(file, row):
    responses = as_responses(file(CLASS + row))
    assert list(responses.ids) == ["Ann", "Bo", "Cy", "Dee", "Ed"]
    assert list(responses.excluded["name"]) == ["Full marks"] * ("Full" in row)


def test_a_perfect_row_with_an_odd_id_is_asked_about(file):
    rows = "".join(f"s{n},{n % 2},{n // 2 % 2}\n" for n in range(12))
    with pytest.raises(InputError, match=r"Täydet pisteet.*highest score everywhere"):
        as_responses(file(f"id,q1,q2\nTäydet pisteet,1,1\n{rows}"))
    assert len(as_responses(file(f"id,q1,q2\nAnna,0,0\n{rows}Bo,1,0\n")).ids) == 14
