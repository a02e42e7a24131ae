import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.comparison import compare_models, fits
from tests.simulated_tests import diagnostic_scores, qmatrix

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

Q = qmatrix(18)
SCORES = diagnostic_scores(np.random.default_rng(0), 400, Q, model="dina")


@pytest.fixture(scope="module")
def comparison():
    with md.parallel(1):
        return compare_models(SCORES, Q, draws=59)


def test_the_p_value_is_that_of_likelihood_ratio(comparison):
    tests = comparison.likelihood_ratios.set_index(["reduced", "full"])
    with md.parallel(1):
        alone = md.likelihood_ratio(md.LCDM(Q, model="dina").fit(SCORES), md.LCDM(Q).fit(SCORES), draws=59)
    assert tests.loc[("dina", "lcdm"), ["p_value", "draws"]].tolist() == [alone.p_value, alone.draws]
    assert alone.p_value > 0.05 and 20 <= alone.draws < 59
    assert tests.loc[("dino", "lcdm"), ["p_value", "draws"]].tolist() == [1 / 60, 0]


def test_nida_keeps_its_own_row_where_every_item_has_one_attribute():
    simple = Q[Q.sum(axis=1) == 1]
    results = compare_models(SCORES[simple.index], simple, models="nida,lcdm,dina,dino", draws=1).results
    assert results["nida"].n_parameters < results["dina"].n_parameters == results["dino"].n_parameters
    assert results["dino"].log_likelihood == pytest.approx(results["lcdm"].log_likelihood, abs=0.01)


def test_nested_models_are_found(comparison):
    pairs = {*((name, "lcdm") for name in ("dina", "dino", "crum", "rrum", "nida")), ("nida", "rrum"), ("rasch", "2pl")}
    assert set(fits.nested_pairs(comparison.results)) == pairs


def test_refitting_reaches_the_maxima_of_fits_made_alone(comparison):
    for name in ("dino", "crum", "nida"):
        alone = md.LCDM(Q, model=name).fit(SCORES)
        assert comparison.results[name].log_likelihood > alone.log_likelihood - 0.01


def test_a_slow_bootstrap_waits_to_be_asked_for(monkeypatch):
    monkeypatch.setattr(fits, "_MOST_BOOTSTRAP_CELLS", 0)
    unasked, asked = (compare_models(SCORES, Q, models="dina,lcdm", draws=draws) for draws in (None, 3))
    assert unasked.likelihood_ratios["p_value"].isna().all()
    assert "draws=199" in unasked.facts()["cautions"][0]
    assert asked.likelihood_ratios["draws"].tolist() == [3]


def test_groups_of_students_agree_between_tables_and_are_never_small():
    tables = compare_models(SCORES[:90], Q, models="dina,rasch").tables()
    by_profile, by_number = tables["ability_by_profile"], tables["ability_by_number_of_skills"]
    assert by_profile["n"].min() >= 10 and by_profile["n"].sum() < 90
    assert pd.Series.equals(by_profile.iloc[0, 2:], by_number.iloc[0, 2:])


def test_models_that_cannot_differ_are_fitted_once():
    simple = Q[Q.sum(axis=1) == 1]
    results = compare_models(SCORES[simple.index], simple, models="lcdm,rrum,nida", draws=1).results
    assert results["rrum"] is results["lcdm"] is not results["nida"]
    assert results["rrum"].log_likelihood == pytest.approx(
        md.LCDM(simple, model="rrum").fit(SCORES[simple.index]).log_likelihood
    )


def test_the_overall_fit_is_that_of_the_full_checks(comparison):
    row, checks = comparison.models.set_index("model").loc["2pl"], comparison.results["2pl"].checks
    assert row[["m2", "srmsr"]].tolist() == pytest.approx([checks.statistics["m2"], checks.statistics["srmsr"]])
    assert not comparison.models["notes"].str.contains("bayes").any()
