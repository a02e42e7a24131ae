import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.core.errors import command_line, option
from mixdiag.core.privacy import POOLED, pool_small_groups
from tests.simulated_tests import diagnostic_scores, qmatrix


@pytest.mark.parametrize(
    ("arguments", "keyword", "flag"),
    [
        (("max_draws",), "max_draws=", "--max-draws"),
        (("model", "dina"), 'model="dina"', "--model dina"),
        (("formula", "a + b"), 'formula="a + b"', '--formula "a + b"'),
        (("monotone", False), "monotone=False", "--no-monotone"),
    ],
)
def test_an_option_is_named_as_its_user_types_it(arguments, keyword, flag):
    with command_line():
        assert option(*arguments) == flag
    assert option(*arguments) == keyword


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"a": 10, "b": 12}, {"a": 10, "b": 12}),
        ({"a": 30, "b": 6, "c": 4}, {"a": 30, POOLED: 10}),
        ({"a": 30, "b": 12, "c": 1}, {"a": 30, POOLED: 13}),
    ],
)
def test_no_group_and_no_pool_is_under_ten(sizes, expected):
    labels = pd.Series([label for label, size in sizes.items() for _ in range(size)])
    assert pool_small_groups(labels).value_counts().to_dict() == expected


def test_students_are_counted_and_not_rows():
    labels = pd.Series(["a"] * 20 + ["b"] * 15 + ["Ann's"] * 40)
    students = pd.Series([*range(35), *[99] * 40])
    assert set(pool_small_groups(labels, students)) == {"a", POOLED}


@pytest.mark.parametrize("model", [md.LCDM(qmatrix(12)), md.IRT(), md.IEHODINA(qmatrix(12), explain="none")])
def test_no_model_is_fitted_to_nine_students(model):
    with pytest.raises(md.InputError, match="There are 9 students, and a fit needs 10"):
        model.fit(diagnostic_scores(np.random.default_rng(0), 9, qmatrix(12)))
