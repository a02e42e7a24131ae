import numpy as np
import pytest

import mixdiag as md
from tests.simulated_tests import diagnostic_scores, qmatrix

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.mark.parametrize(("model", "top"), [("lcdm", 1), ("dina", 1), ("dino", 1), ("lcdm", 2)])
def test_planted_errors_in_the_qmatrix_are_mended_and_nothing_else(model, top):
    true = qmatrix(27)
    given = true.copy()
    given.iloc[[0, 7, 11]] = [[1, 1, 0], [1, 0, 0], [0, 1, 0]]
    scores = diagnostic_scores(np.random.default_rng(6), 1500, true, model=model, top=top)
    validation = md.LCDM(given, model=model, starts=1).fit(scores).validate_qmatrix()
    np.testing.assert_array_equal(validation.suggested.matrix, true)
    changed = validation.changes[validation.changes["bic_gain"] > 0]
    assert changed[["item", "add", "drop"]].to_numpy().tolist() == [
        ["item_1", "", "b"],
        ["item_8", "c", ""],
        ["item_12", "c", "b"],
    ]


@pytest.mark.parametrize("model", ["dina", "dino", "crum"])
def test_wald_tests_choose_the_true_item_model(model):
    q = qmatrix(27)
    table = md.LCDM(q, starts=1).fit(diagnostic_scores(np.random.default_rng(7), 3000, q, model=model)).compare_items()
    assert table["item"].nunique() == 9
    assert (table.loc[table["chosen"], "model"] == model).sum() >= 7
    assert not table.loc[table["model"] != model, "chosen"].sum() > 1


def test_wald_statistic_is_the_squared_z_of_the_interaction():
    q = qmatrix(18)
    fit = md.LCDM(q, starts=1, errors="outer-product").fit(diagnostic_scores(np.random.default_rng(8), 3000, q))
    terms, table = fit.parameters[fit.parameters["term"].str.contains(":")], fit.compare_items()
    np.testing.assert_allclose(
        table.loc[table["model"] == "crum", "statistic"], (terms["estimate"] / terms["se"]) ** 2, rtol=1e-3
    )
