import numpy as np
import pytest

import mixdiag as md
from mixdiag.diagnosis.checks import diagnostic
from mixdiag.latent.checks.item_fit import RestPredictor
from tests.simulated_tests import diagnostic_scores, irt_scores, qmatrix

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def test_predictions_are_those_of_the_posterior_without_the_item():
    q = qmatrix(9)
    scores = diagnostic_scores(np.random.default_rng(0), 300, q, top=2)
    result = md.LCDM(q, method="ml", starts=1, prior=1).fit(scores)
    fit = diagnostic.as_classes(result)
    mean, variance = RestPredictor(fit)(fit.block(slice(None)))
    others = fit.scores.copy()
    others[:, 4] = -1
    without = type(fit)(**{name: getattr(fit, name) for name in fit.__dataclass_fields__} | {"scores": others})
    chances = without.block(slice(None)).posterior @ fit.probabilities[4].T
    np.testing.assert_allclose(mean[:, 4], chances @ [0, 1, 2])
    np.testing.assert_allclose(variance[:, 4], chances @ [0, 1, 4] - mean[:, 4] ** 2)
    np.testing.assert_allclose(fit.block(slice(None)).posterior, result.posterior)


def test_an_item_of_noise_misfits_the_rasch_model():
    rng = np.random.default_rng(1)
    scores = irt_scores(rng, 1500, tops=[1] * 25, equal_slopes=True)[0].assign(item_3=rng.integers(2, size=1500))
    items = md.IRT().fit(scores).items
    assert items["infit"].idxmax() == items["rmsd"].idxmax() == "item_3"
    assert items.loc["item_3", "fit_p_adjusted"] < 1e-6
    assert items["infit"].drop("item_3").between(0.93, 1.05).all()


def test_students_who_answer_at_random_have_low_person_fit():
    rng, q = np.random.default_rng(2), qmatrix(36)
    scores = diagnostic_scores(rng, 1500, q)
    scores.iloc[:40] = rng.integers(2, size=(40, 36))
    scores.iloc[-1, 3:] = np.nan
    flagged = (p_values := md.LCDM(q, starts=1).fit(scores).checks.person_fit["p_value"]) < 0.05
    assert flagged[:40].mean() > 0.7
    assert 0.01 < flagged[40:].mean() < 0.06
    assert np.isnan(p_values.iloc[-1])


def test_an_item_that_needs_another_attribute_misfits_and_every_count_agrees():
    true = qmatrix(27)
    given = true.copy()
    given.iloc[7] = [1, 0, 0]
    checks = md.LCDM(given, starts=1).fit(diagnostic_scores(np.random.default_rng(3), 1500, true)).checks
    assert checks.items.loc[checks.items["misfit"], "item"].tolist() == ["item_8"]
    assert checks.statistics["n_misfitting_items"] == 1
    assert 'curves: "item_8". Review them. Validate the Q-matrix' in checks.cautions[0]


@pytest.mark.parametrize(
    ("options", "advice"), [({"model": "dino"}, "LCDM with all its terms"), ({"hierarchy": "a > b > c"}, "hierarchy")]
)
def test_advice_names_the_restriction_that_the_model_has(options, advice):
    q = qmatrix(18)
    scores = diagnostic_scores(np.random.default_rng(4), 1500, q, model="dina")
    assert advice in md.LCDM(q, starts=1, **options).fit(scores).checks.cautions[0]


def test_an_item_that_few_students_answered_is_not_described():
    scores = irt_scores(np.random.default_rng(5), 300, tops=[1] * 10)[0]
    scores["item_1"] = np.append([0, 1, 0, 1, 1], np.full(295, np.nan))
    checks = md.IRT().fit(scores).checks
    assert "item_1" not in set(checks.item_curves["item"])
    assert checks.items.set_index("item").loc["item_1", ["rmsd", "infit", "outfit"]].isna().all()
