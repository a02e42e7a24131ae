import numpy as np
import pytest

from mixdiag.stats.significance import adjusted


@pytest.mark.parametrize(("method", "theirs"), [("holm", "holm"), ("bh", "fdr_bh")])
def test_matches_statsmodels_and_skips_tests_not_made(method, theirs):
    from statsmodels.stats.multitest import multipletests

    p_values = np.random.default_rng(0).random((6, 5)) ** 4
    p_values[1, 2], p_values[3, 0] = np.nan, p_values[0, 0]
    made = ~np.isnan(p_values)
    ours = adjusted(p_values, method)
    np.testing.assert_allclose(ours[made], multipletests(p_values[made], method=theirs)[1])
    assert np.isnan(ours[1, 2])
    assert adjusted([], method).size == 0
