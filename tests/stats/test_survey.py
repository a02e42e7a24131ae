import numpy as np
import pytest

from mixdiag.stats.significance import interval
from mixdiag.stats.survey import Replicates, SurveyDesign


def by_the_textbook(values, clusters, strata):
    variance = 0
    for stratum in np.unique(strata):
        totals = np.array([values[clusters == c].sum(axis=0) for c in np.unique(clusters[strata == stratum])])
        variance = variance + len(totals) * np.cov(totals.T)
    return variance


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("stratified", [False, True])
def test_variance_is_the_textbook_one_whole_in_blocks_and_by_kind(clustered, stratified):
    rng = np.random.default_rng(0)
    clusters = rng.permutation(120) // (5 if clustered else 1)
    strata = clusters % 3 * stratified
    kinds, weights, distinct = rng.permutation(120) % 30, rng.lognormal(size=120), rng.normal(1, size=(30, 2))
    design = SurveyDesign(120, clusters if clustered else None, strata if stratified else None)
    expected = by_the_textbook(distinct[kinds] * weights[:, None], clusters, strata)

    np.testing.assert_allclose(design.variance(distinct[kinds], weights), expected)
    np.testing.assert_allclose(design.variances(distinct[kinds], weights), expected.diagonal())
    totals = design.totals(weights, kinds)
    parts = [totals.part(distinct[rows], rows) for rows in (slice(0, 11), slice(11, 30))]
    np.testing.assert_allclose(totals.variance(parts), expected)


def test_a_jackknife_of_clusters_gives_a_total_the_variance_of_the_clusters():
    values, clusters = np.random.default_rng(1).normal(2, size=(60, 2)), np.arange(60) // 6
    factors = (clusters[:, None] != np.arange(10)) * 10 / 9
    replicated = SurveyDesign(60, replicates=Replicates(factors, 0.9, 9))
    np.testing.assert_allclose(replicated.variance(values), SurveyDesign(60, clusters).variance(values))


def test_a_stratum_with_one_cluster_adds_its_distance_from_the_mean_cluster():
    design = SurveyDesign(3, np.arange(3), np.array([0, 0, 1]))
    assert design.variances(np.array([[1.0], [3.0], [8.0]])) == pytest.approx([4 + 16])
    assert design.degrees_of_freedom == 1


def test_intervals_use_the_degrees_of_freedom_and_keep_shares_inside():
    assert interval(1.0, 0.5, 4)["upper"] == pytest.approx(1 + 0.5 * 2.776445)
    ends = interval(0.02, 0.02, shares=True)
    assert 0 < ends["lower"] < 0.02 < 0.06 < ends["upper"] < 1


def test_a_contrast_of_whole_clusters_has_their_degrees_of_freedom():
    clusters = np.arange(2000) // 100
    design = SurveyDesign(2000, clusters)
    assert design.adjustment(np.ones(2000)) == pytest.approx((1, 19))
    assert design.adjustment(1.0 * (clusters < 3))[1] == pytest.approx(2)
    assert design.adjustment(np.where(clusters < 10, 1.0, -1))[1] == pytest.approx(18, abs=0.05)
    assert design.adjustment(np.resize([1.0, -1], 2000)) == pytest.approx((1, 19))
    assert np.isnan(design.adjustment(1.0 * (clusters == 0))[0])
    for others in (1, 2, 4):
        against_one = np.where(clusters == 0, -1, (clusters <= others) / others)
        assert np.isnan(design.adjustment(against_one)[0])
