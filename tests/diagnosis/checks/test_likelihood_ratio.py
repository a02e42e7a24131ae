from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.diagnosis.checks.likelihood_ratios import _simulated_gain, null_distribution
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


def test_an_ample_sample_needs_no_refits_to_know_the_boundary():
    scores = diagnostic_scores(np.random.default_rng(4), 900, Q, model="dina")
    dina, full = (md.LCDM(Q, model=model, starts=1).fit(scores) for model in ("dina", "lcdm"))
    method, simulate = null_distribution(dina, full, 199, 0)
    refits = [_simulated_gain(dina.at_maximum(), full.at_maximum(), 0, draw) for draw in range(30)]
    assert method == "large-sample"
    assert np.mean(list(simulate(range(300)))) == pytest.approx(np.mean(refits), abs=0.8)
    assert np.mean(refits) < 4  # the chi-square on 12 degrees of freedom would give 6


def test_away_from_boundaries_the_large_sample_statistic_is_chi_square_in_any_order():
    scores = diagnostic_scores(np.random.default_rng(5), 3000, Q, model="crum")
    gains = [
        list(
            null_distribution(*(md.LCDM(q, model=m, starts=1).fit(scores) for m in ("crum", "lcdm")), 9, 0)[1](
                range(400)
            )
        )
        for q in (Q, Q.iloc[::-1, ::-1])
    ]
    assert 2 * np.mean(gains[0]) == pytest.approx(6, abs=0.5)
    assert gains[0] == pytest.approx(gains[1], abs=0.01)
