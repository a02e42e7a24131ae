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
    design = Design.learn(table, formula)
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
