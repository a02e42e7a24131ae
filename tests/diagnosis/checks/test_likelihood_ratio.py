from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from tests.simulated_tests import diagnostic_scores, qmatrix, with_booklets

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

Q = qmatrix(18)
SCORES = diagnostic_scores(np.random.default_rng(1), 500, Q)
YEAR = pd.DataFrame({"year": np.resize(["x", "y", "z"], 500), "age": np.arange(500) % 7}, SCORES.index)


@pytest.fixture(autouse=True)
def one_core():
    with md.parallel(1):
        yield


def fit(scores=SCORES, q=Q, *, data=None, **options):
    return md.LCDM(q, starts=2, **options).fit(scores, students=YEAR, **data or {})


@pytest.mark.parametrize(
    ("reduced", "full", "df"),
    [
        ({"hierarchy": "a > b"}, {}, 4),
        ({"hierarchy": "a > b > c"}, {"hierarchy": "a > b"}, 6),
        ({"drop": {"item_7": "a:b"}}, {}, 1),
        ({"model": "crum"}, {}, 6),
        ({"model": "dina"}, {"drop": {"item_7": "a"}}, 11),
        ({"model": "nida"}, {"model": "rrum"}, 36),
        ({"structure": "independent"}, {"structure": "higher-order"}, 3),
        ({}, {"data": {"groups": "year"}}, 14),
        ({"structure": "independent", "data": {"groups": "year"}}, {"data": {"formula": "year"}}, 4),
        ({"data": {"formula": "age"}}, {"data": {"formula": "age + year"}}, 6),
        ({"q": Q.mask(np.outer(Q.index == "item_7", Q.columns == "b"), 0)}, {}, 2),
    ],
)
def test_the_special_case_is_found_whichever_comes_first(reduced, full, df):
    narrow, wide = fit(**reduced), fit(**full)
    test = md.likelihood_ratio(narrow, wide, draws=1)
    assert (test.reduced, test.df) == ("first", df)
    assert test.statistic == pytest.approx(2 * (wide.log_likelihood - narrow.log_likelihood))
    assert md.likelihood_ratio(wide, narrow, draws=1).reduced == "second"


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"model": "dina"}, {"model": "crum"}, 'Neither.*item "item_7"'),
        ({"model": "rrum"}, {"model": "crum"}, "Neither"),
        ({"model": "nida"}, {"model": "dina"}, "Neither"),
        ({"hierarchy": "a > b"}, {"hierarchy": "b > a"}, "Neither.*hierarchy"),
        ({"hierarchy": "a > b"}, {"structure": "higher-order"}, "Neither.*saturated"),
        ({"model": "dina", "monotone": False}, {}, "Neither.*lower"),
        ({"data": {"formula": "age"}}, {"data": {"groups": "year"}}, "Neither.*covariates"),
        ({"max_iterations": 3}, {"model": "dina"}, "converged"),
        ({"order": 1}, {"model": "crum"}, "same model"),
        ({"scores": SCORES[1:]}, {"model": "dina"}, "499 and 500 students"),
        ({"data": {"cluster": "age"}}, {"model": "dina"}, "clusters"),
    ],
)
def test_fits_that_cannot_be_tested_are_refused(first, second, message):
    with pytest.raises(md.InputError, match=message):
        md.likelihood_ratio(fit(**first), fit(**second), draws=1)


def test_a_false_hierarchy_is_rejected_and_a_true_one_is_not():
    chained = diagnostic_scores(np.random.default_rng(2), 500, Q, chain=True, top=2)
    false, true = (
        md.likelihood_ratio(fit(scores, hierarchy="a > b > c"), fit(scores), draws=19) for scores in (SCORES, chained)
    )
    assert false.p_value == 0.05 < true.p_value


def test_the_order_of_students_items_and_attributes_does_not_move_the_p_value():
    scores = with_booklets(diagnostic_scores(np.random.default_rng(3), 600, Q, model="crum"), 3)
    tests = [
        md.likelihood_ratio(md.LCDM(q, model="crum").fit(table), md.LCDM(q).fit(table), draws=29)
        for table, q in [(scores, Q), (scores[::-1], Q.iloc[::-1, ::-1])]
    ]
    assert 1 / 30 < tests[0].p_value == tests[1].p_value < 1


def test_the_command_tests_against_a_folder(cli):
    SCORES.to_csv("responses.csv")
    Q.to_csv("qmatrix.csv")
    cli("fit-lcdm", "--no-report")
    printed = cli("fit-lcdm", "--structure", "independent", "--against", "lcdm", "--out", "simple", "--jobs", 1).stdout
    assert "The simpler model (this fit) is rejected" in printed
    assert pd.read_csv("simple/lcdm/likelihood_ratio.csv").loc[0, ["df", "p_value"]].tolist() == [4, 0.005]
    assert "Test against an earlier fit" in Path("simple/lcdm/report.html").read_text(encoding="utf-8")
