import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space

import mixdiag as md
from mixdiag.diagnosis.checks import diagnostic
from mixdiag.latent.checks import forms
from tests.simulated_tests import diagnostic_scores, irt_scores, qmatrix, with_booklets

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


def fitted(scores, q, *, options=None, **data):
    return md.LCDM(q, starts=1, **options or {}).fit(scores, **data)


def m2_by_enumeration(result):
    """Browne's statistic from the table of all response patterns, with a numerical Jacobian."""
    fit, problem, steps = diagnostic.as_classes(result), result.problem, result.model.steps
    patterns = np.array(list(itertools.product(*(range(top + 1) for top in steps.highest))), np.int8)
    passed = steps.expand(patterns)[:, :, None]
    singles = [(j, level) for j, top in enumerate(steps.highest) for level in range(1, top + 1)]
    given = fit.scores >= 0
    pairs = [(j, k) for j, k in itertools.combinations(range(len(fit.items)), 2) if (given[:, j] & given[:, k]).any()]

    def moments(scores):
        return np.column_stack(
            [*(scores[:, j] >= level for j, level in singles), *(scores[:, j] * scores[:, k] for j, k in pairs)]
        ).astype(float)

    def probabilities(estimates):
        of_items, of_structure = problem.split(estimates)
        success = problem.items.cell_probabilities(of_items)[problem.items.cells]
        shares = problem.structure.proportions(of_structure)[0]
        return (
            np.where(passed == 1, success, np.where(passed == 0, 1 - success, 1)).prod(axis=1) @ shares / shares.sum()
        )

    table, chances = moments(patterns), probabilities(result.estimates)
    steps_away = 1e-6 * np.eye(len(result.estimates))
    jacobian = (
        np.array([probabilities(result.estimates + h) - probabilities(result.estimates - h) for h in steps_away])
        @ table
    )
    has = np.column_stack([*(given[:, j] for j, _ in singles), *(given[:, j] & given[:, k] for j, k in pairs)]).astype(
        float
    )
    sizes = has.sum(axis=0)
    residuals = (moments(fit.scores) * has).sum(axis=0) / sizes - chances @ table
    covariance = np.cov(table.T, aweights=chances, ddof=0) * (has.T @ has) / np.outer(sizes, sizes)
    free = null_space(jacobian, rcond=1e-7)
    return residuals @ free @ np.linalg.solve(free.T @ covariance @ free, free.T @ residuals), free.shape[1]


@pytest.mark.parametrize(
    ("options", "top", "blanks"),
    [
        ({}, 1, None),
        ({"model": "crum"}, 2, "booklets"),
        ({"model": "nida", "structure": "independent"}, 1, "scattered"),
        ({"hierarchy": "a > b"}, 2, "scattered"),
    ],
)
def test_m2_matches_enumeration(options, top, blanks):
    rng, q = np.random.default_rng(0), qmatrix(8, 2)
    scores = diagnostic_scores(rng, 4000, q, top=top, chain="hierarchy" in options)
    scores = {
        None: scores,
        "booklets": with_booklets(scores),
        "scattered": scores.mask(rng.random(scores.shape) < 0.2),
    }[blanks]
    result = fitted(scores, q, options={"prior": 1, **options})
    statistic, df = m2_by_enumeration(result)
    assert result.checks.statistics["m2_df"] == df
    assert result.checks.statistics["m2"] == pytest.approx(statistic, rel=1e-5)


def test_eliminating_booklets_changes_nothing(monkeypatch):
    scores = with_booklets(irt_scores(np.random.default_rng(1), 1200, tops=[1, 2] * 8)[0])
    by_booklet = md.IRT("gpcm").fit(scores).checks.statistics["m2"]
    monkeypatch.setattr(forms, "_MOST_BOOKLETS", 0)
    assert md.IRT("gpcm").fit(scores).checks.statistics["m2"] == pytest.approx(by_booklet)


def test_booklets_use_the_pairs_given_together():
    q = qmatrix(24)
    scores = with_booklets(diagnostic_scores(np.random.default_rng(2), 2000, q))
    checks = fitted(scores, q).checks
    observed = scores.corr().stack().dropna()
    assert len(checks.pairs) == checks.statistics["m2_pairs"] == (len(observed) - 24) / 2
    np.testing.assert_allclose(
        checks.pairs["observed"], observed[list(zip(checks.pairs["item"], checks.pairs["other_item"], strict=True))]
    )
    assert checks.statistics["m2_p_value"] > 0.01
    assert not checks.cautions


def test_whole_weights_act_like_repeated_students():
    rng, q = np.random.default_rng(3), qmatrix(12)
    scores = diagnostic_scores(rng, 500, q)
    weights = pd.Series(rng.integers(1, 4, 500), scores.index)
    weighted = fitted(scores, q, weights=weights).checks
    repeated = fitted(scores.loc[scores.index.repeat(weights)].reset_index(drop=True), q).checks
    assert weighted.statistics["srmsr"] == pytest.approx(repeated.statistics["srmsr"], rel=1e-3)
    np.testing.assert_allclose(weighted.items["infit"], repeated.items["infit"], rtol=1e-3)
    assert weighted.statistics["m2"] < repeated.statistics["m2"] / 2  # but they are not taken for more evidence


def test_a_dependent_pair_is_found_and_named():
    rng, q = np.random.default_rng(4), qmatrix(18)
    scores = diagnostic_scores(rng, 1500, q)
    scores["item_2"] = scores["item_2"].where(rng.random(1500) < 0.6, scores["item_1"])
    checks = fitted(scores, q).checks
    assert checks.statistics["m2_p_value"] < 0.001
    assert checks.pairs.loc[checks.pairs["z"].idxmax(), ["item", "other_item"]].tolist() == ["item_1", "item_2"]
    assert any("item_1 with item_2" in caution for caution in checks.cautions)


@pytest.mark.parametrize("structure", ["saturated", "higher-order"])
@pytest.mark.parametrize("role", ["groups", "covariates"])
def test_groups_and_covariates_do_not_pass_for_misfit(role, structure):
    rng, q = np.random.default_rng(5), qmatrix(18)
    strong = rng.random(1500) < 0.5
    scores = diagnostic_scores(rng, 1500, q, mean=1.5 * strong - 0.7)
    structure = "saturated" if role == "covariates" else structure
    checks = fitted(
        scores,
        q,
        options={"structure": structure},
        **{role: pd.Series(strong.astype(int), scores.index, name="strong")},
    ).checks
    assert checks.statistics["m2_p_value"] > 0.01
    assert checks.statistics["n_misfitting_items"] == 0


def test_fixed_items_cost_no_degrees_of_freedom():
    q = qmatrix(12)
    scores = diagnostic_scores(np.random.default_rng(6), 800, q)
    free = fitted(scores, q)
    assert fitted(scores, q, options={"fixed": free}).checks.statistics["m2_df"] == 12 * 13 // 2 - 7


def test_blanks_that_depend_on_ability_withhold_the_pairs_but_not_item_fit():
    scores = irt_scores(np.random.default_rng(7), 2000, tops=[1] * 16)[0]
    strong = scores.iloc[:, :8].sum(axis=1) > 4
    scores.loc[strong, scores.columns[8:12]] = scores.loc[~strong, scores.columns[12:]] = np.nan
    checks = md.IRT("2pl").fit(scores).checks
    assert checks.statistics["m2"] is checks.statistics["srmsr"] is None
    assert "stronger or weaker" in checks.withheld[0]
    assert checks.statistics["n_misfitting_items"] == 0


def test_m2_does_not_pass_a_wrong_model_by_absorbing_its_misfit():
    rng = np.random.default_rng(10)
    one, other = (irt_scores(rng, 1500, tops=[1] * 7)[0] for _ in range(2))
    q = qmatrix(12, 2)
    two_abilities = md.IRT("3pl").fit(one.join(other.add_suffix("b")))
    false_hierarchy = fitted(diagnostic_scores(rng, 1500, q), q, options={"hierarchy": "a > b"})
    for checks in (two_abilities.checks, false_hierarchy.checks):
        assert checks.statistics["m2_p_value"] is None or checks.statistics["m2_p_value"] < 0.001
        assert checks.cautions[0].startswith("The model ")
    assert false_hierarchy.checks.statistics["m2_hides_misfit"]


def test_clusters_keep_the_tests_and_never_sharpen_them():
    rng, q = np.random.default_rng(8), qmatrix(12)
    scores = diagnostic_scores(rng, 900, q)
    scores["item_2"] = scores["item_2"].where(rng.random(900) < 0.5, scores["item_1"])
    plain = fitted(scores, q).checks
    clustered = fitted(scores, q, cluster=pd.Series(np.arange(900) // 20, scores.index)).checks
    assert plain.statistics["m2_p_value"] <= clustered.statistics["m2_p_value"] < 0.01
    assert clustered.pairs.loc[0, "p_adjusted"] < 0.01


def test_a_test_without_degrees_of_freedom_is_withheld():
    q = qmatrix(7).iloc[[0, 1, 2, 6]]
    checks = fitted(diagnostic_scores(np.random.default_rng(9), 800, q).set_axis(q.index, axis=1), q).checks
    assert checks.statistics["m2"] is None
    assert "reproduce any values" in checks.withheld[0]


@pytest.mark.parametrize(("entry", "lost_df"), [("ecpe_lcdm_monotone", 0), ("dtmr_lcdm_unconstrained", 2)])
def test_m2_and_srmsr_match_gdina(data, reference, entry, lost_df):
    """On dtmr, two directions of the parameters move no item or pair; GDINA counts them all the same."""
    theirs, folder = json.loads((reference / "diagnostic.json").read_text())[entry], data / entry[:4]
    ours = fitted(
        folder / "responses.csv", folder / "qmatrix.csv", options={"monotone": "monotone" in entry}
    ).checks.statistics
    assert ours["m2"] == pytest.approx(theirs["m2"], rel=0.01)
    assert ours["m2_df"] == theirs["m2_df"] + lost_df
    assert ours["srmsr"] == pytest.approx(theirs["srmsr"], abs=1e-4)
    assert ours["rmsea"] == pytest.approx(theirs["rmsea2"], abs=2e-4)


@pytest.mark.parametrize(
    ("name", "options"), [("timss2011_aut", {}), ("ecpe", {"hierarchy": "lexical > cohesive > morphosyntactic"})]
)
def test_statistics_are_finite_in_booklets_and_under_a_hierarchy(data, name, options):
    checks = fitted(data / name / "responses.csv", data / name / "qmatrix.csv", options=options).checks
    assert np.isfinite(list(checks.statistics.values())).all()
    assert np.isfinite(checks.items[["rmsd", "infit", "outfit"]]).all(axis=None)
