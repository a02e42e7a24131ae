"""The race of starts, and refitting from an earlier solution."""

import pickle

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.diagnosis.estimation import em, starts
from mixdiag.diagnosis.estimation.assembly import carried_over
from mixdiag.diagnosis.estimation.em import climb
from mixdiag.diagnosis.estimation.item_models import INTERCEPT, ITEM_MODELS, ItemModel, Term
from tests.diagnosis.simulated import QMATRIX, responses

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")


def one_ability():
    """Five attributes forced on a single ability, which gives many maxima."""
    rng = np.random.default_rng(1)
    required = np.eye(5, dtype=int)[np.arange(15) % 5] | np.eye(5, dtype=int)[rng.integers(5, size=15)]
    logits = 1.3 * rng.normal(size=(300, 1)) + rng.normal(size=15)
    return required, (rng.logistic(size=logits.shape) < logits).astype(int)


def test_starts_stop_at_six_when_all_agree():
    fit = md.LCDM(QMATRIX, method="ml").fit(responses())
    assert fit.starts_at_best == len(fit.start_objectives) == 6
    assert not fit.rivals


def test_starts_go_on_while_they_differ_and_a_rival_changes_the_profiles_that_it_says():
    required, scores = one_ability()
    fit, first = (md.LCDM(required, method="ml", starts=n).fit(scores) for n in (None, 1))
    assert len(fit.start_objectives) > 6
    assert fit.log_likelihood > first.log_likelihood + 0.5

    ends = [em.FixedPoint(each.estimates, each.log_likelihood, 1, True) for each in (fit, first)]
    (rival,) = starts._rivals(fit.problem, ends[0], ends)
    verdicts = [each.posterior.to_numpy() @ each.model.patterns > 0.5 for each in (fit, first)]
    assert rival.gap == pytest.approx(fit.log_likelihood - first.log_likelihood)
    assert rival.profiles_changed == pytest.approx((verdicts[0] != verdicts[1]).any(axis=1).mean())


def test_the_race_is_the_same_on_several_cores_and_its_tasks_can_be_sent_away(monkeypatch):
    required, scores = one_ability()
    model = md.LCDM(required, method="ml", starts=12)
    alone = model.fit(scores)
    map_tasks = em.map_tasks
    monkeypatch.setattr(em, "_THREADS_PAY", 0)
    monkeypatch.setattr(em, "map_tasks", lambda work, *a, **k: map_tasks(pickle.loads(pickle.dumps(work)), *a, **k))
    with md.parallel(2):
        assert model.fit(scores).start_objectives == alone.start_objectives


@pytest.mark.parametrize("structure", ["saturated", "independent"])
def test_a_race_on_a_subsample_ends_at_the_maximum_of_all(monkeypatch, structure):
    scores = responses(6000).assign(school=np.where(np.arange(6000) < 12, "small", "large"))
    model = md.LCDM(QMATRIX, method="ml", structure=structure)
    whole = model.fit(scores, groups="school")
    monkeypatch.setattr(starts, "_SUBSAMPLE", 400)
    assert starts._subsample(whole.problem).sizes.sum() == pytest.approx(400, abs=1)
    assert model.fit(scores, groups="school").log_likelihood == pytest.approx(whole.log_likelihood, abs=0.01)


def test_the_best_maximum_of_pisa_is_found(data):
    folder = data / "pisa2000"
    model = md.LCDM(folder / "qmatrix.csv", method="ml")
    fit = model.fit(folder / "responses.csv", weights="W_FSTUWT", groups="female")
    assert fit.log_likelihood > -16253.15 - 1
    assert max(changed for _, _, changed in fit.rivals) > 0.1


def test_a_refit_under_other_weights_equals_a_fit_to_the_students_that_they_keep():
    scores = responses(1200)
    fit = md.LCDM(QMATRIX, model="crum", method="ml").fit(scores)
    kept = np.arange(1200) % 10 > 0
    refit = climb(fit.problem.with_patterns(fit.problem.patterns.reweighted(kept)), fit.estimates)
    fresh = md.LCDM(QMATRIX, model="crum", method="ml").fit(scores[kept])
    assert refit.objective == pytest.approx(fresh.log_likelihood, abs=1e-3)


@pytest.mark.parametrize("other", [{"model": "dina"}, {"hierarchy": "a > b"}, {"structure": "higher-order"}])
def test_a_start_carries_over_between_models_in_both_directions(other):
    fits = [md.LCDM(QMATRIX, method="ml", **options).fit(responses()) for options in ({}, other)]
    for source, target in (fits, fits[::-1]):
        refit = climb(target.problem, carried_over(target.problem, source.model))
        assert refit.objective == pytest.approx(target.log_likelihood, abs=0.01)


def test_a_new_item_model_needs_only_its_entry(monkeypatch):
    def any_and_all(required, order):
        names, bits = zip(*required, strict=True)
        both = [Term(":".join(names), sum(bits))] if len(names) > 1 else []
        return [INTERCEPT, Term("|".join(names), sum(bits), needs_all=False), *both]

    monkeypatch.setitem(ITEM_MODELS, "toy", ItemModel("Toy", "logit", any_and_all))
    scores = responses(600)
    dina, toy, lcdm = (md.LCDM(QMATRIX, model=name, method="ml").fit(scores) for name in ("dina", "toy", "lcdm"))
    assert dina.log_likelihood < toy.log_likelihood < lcdm.log_likelihood
    assert toy.tables()["parameters"].query("item == 'q12'")["term"].tolist() == ["intercept", "a|b|c", "a:b:c"]
    fixed = md.LCDM(QMATRIX, fixed=toy, method="ml").fit(scores)
    pd.testing.assert_frame_equal(fixed.profiles, toy.profiles, atol=1e-3)
