import numpy as np
import pandas as pd
import pytest

from mixdiag import InputError, Layout
from mixdiag.data import as_items, as_qmatrix, as_responses, as_test

RESPONSES = pd.DataFrame({"id": ["a", "b"], "q3": [1, 0], "q1": [0, 0], "q2": [1, 1]})
FORMS = {
    "ones and zeros": "item,add,carry\nq1,1,0\nq2,0,1\nq3,1,1\n",
    "x and blank": "item,add,carry\nq1,x,\nq2,,X\nq3,x,x\n",
    "ones and blanks": "item,add,carry\nq1,1,\nq2,,1\nq3,1,1\n",
    "row names": '"","add","carry"\n"q1",TRUE,FALSE\n"q2",FALSE,TRUE\n"q3",TRUE,TRUE\n',
    "names last, with stems": "add,carry,stem,task\n1,0,1 + 2?,q1\n0,1,9 + 2?,q2\n1,1,19 + 2?,q3\n",
    "a list": 'item,skills\nq1,add\nq2,Carry\nq3,"carry; add"\n',
    "lists from Python": "item,skills\nq1,['add']\nq2,['carry']\nq3,\"['carry', 'add']\"\n",
    "lists from R": 'item,skills\nq1,add\nq2,carry\nq3,"c(""add"", ""carry"")"\n',
    "a column per skill": "item,skill 1,skill 2\nq1,add,\nq2,carry,\nq3,carry,add\n",
    "a row per skill": "item,attribute\nq1,add\nq2,carry\nq3,add\nq3,carry\n",
    "a marked row per skill": "item,skill,q\nq1,add,1\nq1,carry,0\nq2,add,0\nq2,carry,1\nq3,add,1\nq3,carry,1\n",
    "transposed": ",q1,q2,q3\nadd,1,0,1\ncarry,0,1,1\n",
    "transposed and headed": "skill,q1,q2,q3\nadd,1,0,1\ncarry,0,1,1\n",
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_test(file, content):
    responses, qmatrix = as_test(RESPONSES, file(content))
    assert responses.items == qmatrix.items == ("q1", "q2", "q3")
    assert [name.lower() for name in qmatrix.attributes] == ["add", "carry"]
    assert qmatrix.matrix.tolist() == [[True, False], [False, True], [True, True]]
    assert responses.scores.tolist() == [[0, 1, 1], [0, 1, 0]]


def test_skills_may_be_listed_in_a_mapping_or_by_number(file):
    for source in ({"q1": ["a"], "q2": ["b"], "q3": ["a", "b"]}, file("item,skills\nq1,1\nq2,2\nq3,1 2\n")):
        assert as_qmatrix(source).matrix.astype(int).tolist() == [[1, 0], [0, 1], [1, 1]]


def test_an_attribute_may_have_any_name(file):
    assert as_qmatrix(file("item,id,skill1,points,total\nq1,1,0,1,2\nq2,0,1,0,1\n")).attributes == (
        "id",
        "skill1",
        "points",
    )


def test_only_a_qmatrix_without_names_is_matched_by_position(file):
    rows = [[1, 0], [0, 1], [1, 1]]
    unnamed = [np.array(rows), as_qmatrix(rows), file("1,0\n0,1\n1,1\n"), file(",a,b\n1,1,0\n2,0,1\n3,1,1\n", "r.csv")]
    for source in unnamed:
        responses, qmatrix = as_test(RESPONSES, source)
        assert responses.items == qmatrix.items == ("q3", "q1", "q2")
        assert qmatrix.matrix.astype(int).tolist() == rows
    with pytest.raises(InputError, match=r"2 rows without the names.*3 items"):
        as_test(RESPONSES, np.eye(2))
    with pytest.raises(InputError, match='no column for the items "item_1"'):
        as_test(RESPONSES, file("item,a\nitem_1,1\nitem_2,1\nitem_3,1\n"))


def test_numbered_rows_are_matched_by_their_numbers(file):
    for source in (file("task,a,b\n2,0,1\n3,1,1\n1,1,0\n"), pd.DataFrame({"a": [0, 1, 1], "b": [1, 1, 0]}, [2, 3, 1])):
        assert as_test(RESPONSES, source)[0].scores.tolist() == RESPONSES[["q2", "q3", "q1"]].to_numpy().tolist()


def test_an_array_of_scores_takes_the_names_of_the_qmatrix(file):
    assert as_test(np.eye(3), file(FORMS["x and blank"]))[0].items == ("q1", "q2", "q3")
    with pytest.raises(InputError, match="4 columns without names cannot be matched to 3 items"):
        as_test(np.eye(4), "table.csv")


def test_items_that_are_numbers_match_after_r_and_excel(file):
    scores = file("id,X1,X2,X10\n1,1,0,1\n2,0,0,1\n", "r.csv")
    assert as_test(scores, file("item,a\n10,1\n01,1\n2,1\n"))[0].scores.tolist() == [[1, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,a,b\nq1,1,0\nq2,0,0\nq3,1,1\n", 'the items "q2" need no attribute'),
        ("item,a,b\nq1,1,0\nq2,1,0\nq3,1,0\n", 'no item needs the attributes "b"'),
        ("item,a,b\nq1,x,\nq2,x,\nq3,x,\n", 'no item needs the attributes "b"'),
        ("item,a,b\nq1,1,0\nq2,1,2\nq3,1,1\n", 'row 3, column "b": found "2"'),
        ("item,a,b\nq1,1,\nq2,1,?\nq3,1,\n", 'row 3, column "b": found "?"'.replace("?", r"\?")),
        ("item,a,b\nq1,1,0\nq2,1,\nq3,1,1\n", 'row 3, column "b": found a blank'),
        ("item,a,b\nq1,1,.5\nq2,1,.25\nq3,1,.5\nq4,1,0\n", 'row 2, column "b"'),
        ("item,skill,a,b\nq1,add,1,0\nq2,add,0,1\n", "Delete the one or the other"),
        ("item,skill1,skill2\nq1,2,1\nq2,2,\nq3,3,\n", "Delete the one or the other"),
        ("item,a\nq1,1\nq1,1\n", '"q1" appears twice'),
        ("item,stem\nq1,Why is it so then?\n", "no attributes"),
    ],
)
def test_faults_are_named(file, content, message):
    with pytest.raises(InputError, match=message):
        as_qmatrix(file(content))


def test_items_are_fetched_by_name_and_stems_stay_text(file):
    name = file("stem,Item,length\nNA,Q 2,1\n12,Q 1,2.5\n,Q 3,\n")
    items = as_items(name, items=["q1", "q2"])
    assert items.to_dict() == {"stem": {"q1": "12", "q2": "NA"}, "length": {"q1": 2.5, "q2": 1.0}}
    with pytest.raises(InputError, match='no row for the items "q4"'):
        as_items(name, items=["q4"])


def test_brackets_are_no_part_of_a_skill(file):
    qmatrix = as_qmatrix(file('item,skills\nq1,[1]\nq2,[2]\nq3,"[1, 2]"\n'))
    assert qmatrix.attributes == ("attribute_1", "attribute_2")


@pytest.mark.parametrize(
    "content",
    ["item,step,a,b\nq1,2,0,1\nq1,1,1,0\nq2,1,1,1\n", "item,Step,skills\nq1,1,a\nq1,2,b\nq2,1,a;b\n"],
)
def test_each_step_has_its_own_attributes(file, content):
    qmatrix = as_test({"q1": [0, 2], "q2": [1, 0]}, file(content))[1]
    assert [needs.astype(int).tolist() for needs in qmatrix.step_needs] == [[[1, 0], [0, 1]], [[1, 1]]]
    assert qmatrix.matrix.all()
    assert as_qmatrix(qmatrix.to_table()).to_table().equals(qmatrix.to_table())
    assert len(qmatrix.take([1]).step_needs[0]) == 1
    with pytest.raises(InputError, match='"q2" has 2 steps, but the Q-matrix gives it 1'):
        as_test({"q1": [0, 2], "q2": [2, 0]}, qmatrix)


def test_a_skipped_step_is_refused(file):
    with pytest.raises(InputError, match='"q1" has the steps "1", "3"'):
        as_qmatrix(file("item,step,a\nq1,1,1\nq1,3,1\n"))


def test_the_key_of_a_qmatrix_by_option_is_the_option_that_needs_most(file):
    name = file("item,option,a,b\nq1,A,0,0\nq1,B,1,1\nq1,C,1,0\nq2,A,0,1\nq2,B,0,0\n")
    chosen = pd.DataFrame({"q1": ["c", "B", None], "q2": ["A", "B", "A"]})
    responses, qmatrix = as_test(chosen, name)
    assert responses.scores.tolist() == [[0, 1], [1, 0], [-1, 1]]
    assert responses.choices.chosen.tolist() == [[2, 0], [1, 1], [-1, 0]]
    assert responses.choices.labels == qmatrix.option_labels == (("A", "B", "C"), ("A", "B"))
    assert as_test(chosen, name, Layout(key={"q1": "C"}))[0].scores[:, 0].tolist() == [1, 0, -1]
    with pytest.raises(InputError, match=r'found "D", but the Q-matrix has the options "A", "B", "C"'):
        as_responses({"q1": "D", "q2": "A"}, items=qmatrix, allow_absent=True)


@pytest.mark.parametrize(
    ("content", "unknown"),
    [
        ("item,a,b\nq1,1,0\nq2,,1\nq3,,\n", [[0, 0], [1, 0], [1, 1]]),
        ("item,a,b\nq1,x,\nq2,?,x\nq3,,\n", [[0, 0], [1, 0], [1, 1]]),
        ("item,a,b\nq1,1,\nq2,0,\nq3,1,\n", [[0, 1], [0, 1], [0, 1]]),
        ("item,skills\nq1,a\nq2,b\nq3,\n", [[0, 0], [0, 0], [1, 1]]),
    ],
)
def test_a_partial_qmatrix_says_what_is_open(file, content, unknown):
    assert as_qmatrix(file(content), partial=True).unknown.astype(int).tolist() == unknown
    with pytest.raises(InputError):
        as_qmatrix("table.csv")
