import formulaic
import numpy as np
import pandas as pd
import pytest

from mixdiag import InputError, load
from mixdiag.core.saving import write_model
from mixdiag.features.design.matrices import Design, check_rank


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {"x": rng.uniform(1, 9, 60), "g": rng.choice(list("abc"), 60), "my grade": rng.integers(3, 6, 60)}
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    "formula", ["x * g", "x:g", "g / x", "C(`my grade`) * g", "bs(x, df=6) + g", "poly(x, 3)", "log(x) + g:x"]
)
def test_the_matrix_spans_what_formulaic_builds(table, formula):
    design = Design.learn(table, formula, of_students=False)
    ours, theirs = design.matrix(table), formulaic.model_matrix(formula, table).to_numpy(dtype=float)
    assert ours.shape == theirs.shape == (60, len(design.columns))
    assert np.allclose(ours @ np.linalg.lstsq(ours, theirs)[0], theirs)


def test_a_saved_design_gives_one_new_row_the_columns_of_the_fit(table, tmp_path):
    design = Design.learn(table, "~ s(x) + C(G, 'b')")
    write_model(design, tmp_path / "model.npz")
    assert design.columns[-2:] == ["g[a]", "g[c]"]
    assert np.allclose(load(tmp_path).matrix(table.iloc[[7]]), design.matrix(table)[7])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + z", 'no column "z". The columns are: "x", "g"'),
        ("C(g, 'z')", 'no level "z". Its levels are "a", "b", "c"'),
        ("print(x)", "not known"),
        ("log(x, 10)", "not known"),
        ("bs(x, degree=3)", "not known"),
        ("x +", "cannot be read"),
        ("g ~ x", "right-hand side only"),
        ("x - 1", "intercept"),
        ("s(g)", "must hold numbers"),
        ("s(`my grade`)", "3 distinct values"),
    ],
)
def test_a_bad_formula_is_explained(table, formula, message):
    with pytest.raises(InputError, match=message):
        Design.learn(table, formula)


def test_a_stray_word_does_not_turn_numbers_into_a_factor(table):
    with pytest.raises(InputError, match='found "absent"'):
        Design.learn(pd.DataFrame({"age": ["absent", *table["my grade"].astype(str)]}))


def test_aliased_and_constant_columns_are_named(table):
    for extra, message in [(2 * table.x + 1, '"z" follows exactly from "x",'), (4, '"z" is the same for everyone')]:
        design = Design.learn(wider := table.assign(z=extra))
        with pytest.raises(InputError, match=message):
            check_rank(design.matrix(wider), design.columns)


def test_small_groups_are_pooled_and_never_saved(tmp_path):
    names = ["Emma"] * 12 + ["Noah"] * 15 + [f"Quill{letter}" for letter in "abcdefghijk"]
    design = Design.learn(table := pd.DataFrame({"name": names}))
    assert design.columns == ["intercept", "name[Noah]", "name[(small groups)]"]
    assert design.matrix(table).sum(axis=0).tolist() == [38, 15, 11]
    assert "Quill" not in repr(design)
    assert set(design.values(table)["name"]) == {"Emma", "Noah", "(small groups)"}


def test_students_are_counted_and_not_rows():
    roster = pd.DataFrame({"name": np.repeat(list("abcdef"), 30)}, index=np.repeat(range(6), 30))
    with pytest.raises(InputError, match="two groups of 10"):
        Design.learn(roster)
    assert len(Design.learn(roster, students=np.arange(180)).columns) == 6


@pytest.mark.parametrize("formula", ["flag", "a * b"])
def test_a_term_that_sets_a_few_students_apart_is_refused(formula):
    table = pd.DataFrame(
        {"flag": [1] * 2 + [0] * 58, "a": ["x"] * 30 + ["y"] * 30, "b": ["u"] * 28 + ["v"] * 17 + ["u"] * 15}
    )
    with pytest.raises(InputError, match="fewer than 10 students"):
        Design.learn(table, formula)


def test_no_knot_is_one_students_value(table):
    knots = Design.learn(table, "s(x)").terms[0][0].knots
    assert not set(knots) & set(table["x"])
    assert knots[-1] == pytest.approx(table["x"].nlargest(10).mean())


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "number", "datetime"])
def test_dates_are_a_trend_in_days(form):
    days = pd.Series(pd.date_range("2023-12-01", periods=60))
    forms = {"datetime": days, "number": days.dt.strftime("%Y%m%d").astype(int)}
    table = pd.DataFrame({"date": forms[form] if form in forms else days.dt.strftime(form)})
    assert Design.learn(table).matrix(table)[:, 1].tolist() == list(range(60))
    spline = Design.learn(table, "s(date)")
    assert np.array_equal(spline.matrix(table), spline.matrix(spline.values(table)))
    assert len(spline.columns) == 6


def test_dates_that_read_two_ways_are_refused():
    with pytest.raises(InputError, match="day and month are in doubt"):
        Design.learn(pd.DataFrame({"date": ["01/02/2024", "03/04/2024"] * 10}))
