import numpy as np
import pandas as pd
import pytest

from mixdiag import InputError, Layout, MixdiagWarning
from mixdiag.data import as_responses


def cohort(n=40, **columns):
    """Six items of 0 and 1, and further columns, repeated to length."""
    scores = np.random.default_rng(0).integers(0, 2, (n, 6))
    frame = pd.DataFrame(scores, columns=[f"q{j}" for j in range(1, 7)]).assign(student=[f"s{i}" for i in range(n)])
    return frame.assign(**{name: np.resize(np.array(values, object), n) for name, values in columns.items()})


@pytest.mark.parametrize("code", [9, 7, 4, -99, 99, ".", "-", 0.3])
def test_a_code_among_scores_is_never_guessed_at(code):
    frame = cohort(q2=[0, 1, code, 1])
    with pytest.raises(InputError, match=rf'row 2, column "q2": found "{code}".*--missing.*--wrong'):
        as_responses(frame)
    assert as_responses(frame, Layout(missing=code)).scores[:4, 1].tolist() == [0, 1, -1, 1]
    assert as_responses(frame, Layout(wrong=[code])).scores[:4, 1].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("scores", [[0, 1, 2], [0, 2], [1, 2, 3, 4], list(range(11))])
def test_partial_credit_needs_no_option(scores):
    assert set(as_responses(cohort(q2=scores)).scores[:, 1]) == set(scores)


def test_a_high_score_is_accepted_once_the_user_vouches_for_it():
    frame = cohort(q2=[0, 5])
    with pytest.raises(InputError, match="--max-score 5"):
        as_responses(frame)
    assert as_responses(frame, Layout(max_score=5)).scores.max() == 5
    with pytest.raises(InputError, match="from 0 to 5"):
        as_responses(cohort(q2=[0, 5, 9]), Layout(max_score=5))


def test_a_code_can_be_meant_for_one_item():
    scores = as_responses(cohort(q1=[0, 1, 9], q2=range(10)), Layout(missing="q1=9")).scores
    assert scores[:, :2].max(axis=0).tolist() == [1, 9]


def test_a_code_for_the_scores_leaves_an_age_of_nine_alone():
    extras = as_responses(
        cohort(q1=[0, 1, 9], age=[9, 10, 11], sex=[0, 1, 9]), Layout(missing=9), beside=["sex"]
    ).extras
    assert extras["age"].notna().all()
    assert extras["sex"].isna().sum() == 13


def test_an_absent_student_is_excluded_and_nobody_shifts(file):
    for content, absent, present in [("id,a,b\nx,1,0\ny,,\nz,0,1\n", "y", "xz"), ("a,b\n1,0\n,\n0,1\n", "2", "13")]:
        responses = as_responses(file(content))
        assert list(responses.ids) == list(present)
        assert responses.scores.tolist() == [[1, 0], [0, 1]]
        assert responses.excluded.to_numpy().tolist() == [[absent, "no responses"]]


def test_columns_about_the_student_are_not_taken_for_items():
    beside = {
        "sex": [1, 2],
        "gender": ["M", "F"],
        "grade": [5, 4],
        "SchoolID": [1] * 15 + [2] * 15 + [3] * 10,
        "town": ["Ayr", "Rye"],
        "Gesamt": cohort().iloc[:, :6].sum(axis=1),
        "reading_age": [8, 9],
        "income": np.arange(40) * 1.5,
        "q1_time": range(3, 12),
        "q7_text": ["The mill must stay open."],
    }
    responses = as_responses(cohort(**beside))
    assert responses.items == ("q1", "q2", "q3", "q4", "q5", "q6")
    assert list(responses.extras) == list(beside)


def test_a_column_that_could_be_an_item_is_asked_about():
    frame = cohort(urban=[0, 1])
    with pytest.raises(InputError, match=r"--not-items urban.*--item-columns"):
        as_responses(frame)
    assert len(as_responses(frame, Layout(not_items="Urban")).items) == 6
    assert len(as_responses(frame, Layout(item_columns="q*")).items) == 6
    assert len(as_responses(frame, Layout(item_columns="*")).items) == 7
    with pytest.raises(InputError, match='no column "urbn"'):
        as_responses(frame, Layout(not_items="urbn"))


def test_items_in_the_rows_are_not_taken_for_students(file):
    with pytest.raises(InputError, match="Transpose"):
        as_responses(file("item,s1,s2\nq1,1,0\nq2,0,1\n"))


def test_an_item_full_of_faults_is_refused_rather_than_dropped():
    with pytest.raises(InputError, match='column "q6": found "99"'):
        as_responses(cohort(q6=[99, 99, 99, 1]))


def test_named_items_are_matched_loosely_and_the_rest_is_named():
    frame = cohort().rename(columns={"q1": "Q 1", "q2": "Q.2"})
    with pytest.warns(MixdiagWarning, match=r'"q4", "q5", "q6" look like items.* name them with --not-items'):
        responses = as_responses(frame, items=["q3", "q1", "q2"])
    assert responses.scores.tolist() == frame[["q3", "Q 1", "Q.2"]].to_numpy().tolist()
    with pytest.raises(InputError, match='no column for the items "q9"'):
        as_responses(frame, items=["q1", "q9"])


@pytest.mark.parametrize("prepare", [lambda frame: frame, as_responses])
def test_a_shorter_form_is_blank_on_the_other_items(prepare):
    with pytest.warns(MixdiagWarning, match='lacks the items "q9"'):
        responses = as_responses(prepare(cohort()), items=["q9", *cohort().columns[:6]], allow_absent=True)
    assert (responses.scores[:, 0] == -1).all()
    assert (responses.scores[:, 1:] == cohort().iloc[:, :6]).all(axis=None)


OPTIONS = "id,q1,q2,essay3\n1,A,c,2\n2,B,,0\n3,a,D,1\n"


def test_chosen_options_are_scored_by_a_key_in_any_form(file):
    with pytest.raises(InputError, match=r'row 2, column "q1": found "A".*--key'):
        as_responses(file(OPTIONS))
    keys = [
        {"Q1": "a", "q2": "C|B"},
        pd.Series({"q2": "C", "q1": "A"}),
        file("item,stem,key\nq2,Why is it so?,C\nq1,Who did it?,A\nessay3,Explain it.,\n", "items.csv"),
        file("q1,q2\nA,C\n", "row.csv"),
    ]
    for key in keys:
        assert as_responses("table.csv", Layout(key=key)).scores.tolist() == [[1, 1, 2], [0, -1, 0], [1, 0, 1]]


def test_a_key_for_an_unknown_item_is_pointed_out(file):
    with pytest.warns(MixdiagWarning, match='keys for "q33"'):
        as_responses(file(OPTIONS), Layout(key={"q1": "A", "q2": "C", "q33": 2}))


@pytest.mark.parametrize("code", ["9", "*", "X", "AB"])
def test_a_code_among_options_is_not_silently_wrong(file, code):
    name, key = file(OPTIONS.replace("B", code)), {"q1": "A", "q2": "C"}
    with pytest.raises(InputError, match=r'row 3, column "q1".*no option'):
        as_responses(name, Layout(key=key))
    assert as_responses(name, Layout(key=key, wrong=code)).scores[1, 0] == 0


def test_numbered_options_are_not_taken_for_partial_credit():
    frame = cohort(**{f"q{j}": [1, 2, 3, 4] for j in range(1, 7)})
    with pytest.raises(InputError, match=r"never 0.*--key"):
        as_responses(frame)
    assert as_responses(frame, Layout(key=dict.fromkeys(frame.columns[:6], 3))).scores[:4, 0].tolist() == [0, 0, 1, 0]


LONG = "student,school,item,score,seconds\nb,West,q10,1,4\na,East,q2,0,5\nb,West,q2,2,7\nc,East,q10,,9\n"


def test_long_form_reads_as_wide_form(file):
    responses = as_responses(file(LONG))
    assert (list(responses.ids), responses.items) == (["b", "a"], ("q2", "q10"))
    assert responses.scores.tolist() == [[2, 1], [0, -1]]
    assert responses.extras.to_dict() == {"school": {"b": "West", "a": "East"}}
    assert list(responses.excluded["student"]) == ["c"]


def test_faults_in_long_form_are_named(file):
    with pytest.raises(InputError, match='student "b" has the item "q2" twice, in rows 4 and 6'):
        as_responses(file(LONG + "b,West,q2,1,3\n"))
    with pytest.raises(InputError, match='student "d", column "q2": found "9"'):
        as_responses(file(LONG + "d,West,q2,9,3\n"))
    with pytest.raises(InputError, match='columns named "item" and "score"'):
        as_responses(file(LONG.replace("item", "task")), Layout(long=True))


def test_the_users_table_is_left_as_it_was():
    frame = cohort(q2=[0, 1, 9])
    as_responses(frame, Layout(missing=9))
    pd.testing.assert_frame_equal(frame, cohort(q2=[0, 1, 9]))


def test_a_subscore_under_any_name_is_not_taken_for_an_item():
    frame = cohort()
    frame["q7"] = frame[["q1", "q3", "q4"]].sum(axis=1)
    with pytest.raises(InputError, match=r'"q7" are sums of other items.*--not-items q7'):
        as_responses(frame)
    assert len(as_responses(frame, Layout(not_items="q7")).items) == 6
    assert len(as_responses(frame, Layout(item_columns="q*")).items) == 7


def test_partial_credit_items_that_go_together_are_no_totals():
    rng = np.random.default_rng(0)
    for n_students in (20, 40, 400):
        chances = 1 / (1 + np.exp(rng.normal(0, 2, 30) - rng.normal(0, 3, (n_students, 1))))
        scores = pd.DataFrame(rng.binomial(np.resize([1, 1, 2], 30), chances)).add_prefix("q")
        assert len(as_responses(scores).items) == 30


@pytest.mark.parametrize("row", [{"q2": 0, "q1": 1}, pd.Series({"q2": 0, "q1": 1}), [1, 0], np.array([1, 0])])
def test_one_students_scores_need_no_table(row):
    assert as_responses(row, items=["q1", "q2"]).scores.tolist() == [[1, 0]]


def test_half_points_are_ordered_steps_also_for_a_class_without_any():
    responses = as_responses(cohort(q2=[0, 0.5, 1, 1.5]))
    assert responses.scores[:4, 1].tolist() == [0, 1, 2, 3]
    assert responses.to_frame()["q2"][:4].tolist() == [0, 0.5, 1, 1.5]
    for later in (cohort(q2=[0, 1]), as_responses(cohort(q2=[0, 1]))):
        scored = as_responses(later, items=responses.items, allow_absent=True, half_points=responses.half_points)
        assert scored.scores[:2, 1].tolist() == [0, 2]
    with pytest.raises(InputError, match="only whole points"):
        as_responses(cohort(q2=[0, 0.5]), items=responses.items, allow_absent=True)


def test_chosen_options_are_kept_but_rare_written_answers_are_not():
    frame = cohort(q1=list("ABCD"), q2=list("ABCD"), q3=list("ABC"), q4=["Paris"] * 25 + ["Rome"] * 14 + ["Quilliam"])
    responses = as_responses(frame, Layout(key={"q1": "A", "q2": "B", "q3": "C", "q4": "Paris"}))
    assert responses.choices.labels[2:5] == (tuple("ABCD"), ("paris", "rome", "(other answers)"), ())
    assert responses.choices.is_key[1].tolist() == [False, True, False, False]
    assert responses.take(np.array([39])).choices.chosen.tolist() == [[3, 3, 0, 2, -1, -1]]


WAVES = "student,wave,q1,q2\na,10,1,1\nb,10,0,1\na,9,0,0\nb,9,,\n"


def test_a_student_may_have_a_row_for_each_occasion(file):
    long = pd.read_csv(file(WAVES)).melt(["student", "wave"], var_name="item", value_name="score")
    for source in ("table.csv", long):
        responses = as_responses(source, time="Wave")
        assert (list(responses.ids), list(responses.times)) == (["a", "b", "a"], ["10", "10", "9"])
        assert list(responses.times.categories) == ["9", "10"]
        assert responses.scores.tolist() == [[1, 1], [0, 1], [0, 0]]
        assert responses.excluded.empty
        with pytest.raises(InputError, match="fit-growth --time COLUMN"):
            as_responses(source)
    with pytest.raises(InputError, match='student "a" has two rows for "9", 4 and 6'):
        as_responses(file(WAVES + "a,9,1,1\n"), time="wave")


def test_columns_with_another_use_are_no_items():
    frame = cohort(track=[0, 1], W1=[0, 2], W2=[2, 0], Freq=range(40)).drop(columns="student")
    responses = as_responses(frame, beside=["track", "w*", "Freq", "elsewhere", None])
    assert list(responses.extras) == ["track", "W1", "W2", "Freq"]


def able(n=400):
    """Scores that go with one ability, and that ability."""
    rng = np.random.default_rng(0)
    ability = rng.normal(size=n)
    return pd.DataFrame((ability[:, None] + rng.normal(size=(n, 12)) > 0).astype(int)).add_prefix("Q"), ability


def test_no_word_in_its_name_drops_an_item():
    names = ["Time 1", "Time 2", "Money 1", "Money 2", "Q12 total cost", *(f"Q{j}" for j in range(1, 8))]
    assert list(as_responses(able()[0].set_axis(names, axis=1)).items) == names
    names = "time age total sum mean weight grade class form year raw percent".split()  # noqa: SIM905
    assert list(as_responses(able()[0].set_axis(names, axis=1)).items) == names


def test_columns_beside_the_items_are_told_by_their_values_or_asked_about():
    frame, ability = able()
    sex = np.arange(400) % 2
    assert len(as_responses(frame.assign(**{"Gender (1=F)": sex, "Q1_conf": 1 + np.arange(400) % 5})).items) == 12
    for name, values in [("Q1_conf", 1 + (ability > 0)), ("essay", 1 + (ability > 0)), ("bonus", 1 * (ability > 0))]:
        with pytest.raises(InputError, match=f"--not-items {name}"):
            as_responses(frame.assign(**{name: values}))
    with pytest.raises(InputError, match="--not-items girl"):
        as_responses(frame.set_axis(list("abcdefghijkl"), axis=1).assign(girl=sex))
    with pytest.raises(InputError, match="--not-items urban"):
        as_responses(frame.set_axis(list("abcdefghijkl"), axis=1).assign(urban=sex))


def test_one_id_for_two_people_is_refused():
    rows = [(n, f"q{j}", (n + j) % 2, 10 + n % 2 + 4 * (j > 3), (n * j) % 3) for n in range(1, 9) for j in range(8)]
    long = pd.DataFrame(rows, columns=["id", "item", "score", "age", "hints"])
    with pytest.raises(InputError, match=r'student "1" has "age" 11 in row 0 and 15 in row 4.*two people'):
        as_responses(long)
    assert len(as_responses(long.drop(columns="age")).ids) == 8
    assert len(as_responses(long, Layout(not_items="age")).ids) == 8
