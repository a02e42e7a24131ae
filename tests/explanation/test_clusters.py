import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from tests.explanation.schools import QMATRIX, Schools, simulate


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
def test_a_school_column_widens_the_interval_of_a_mastery_rate_to_that_of_the_schools_means():
    rng = np.random.default_rng(0)
    schools = np.repeat(np.arange(40), 25)
    mastered = rng.random(1000) < rng.beta(2, 2, 40)[schools]
    scores = rng.random((1000, 12)) < np.where(mastered, 0.9, 0.1)[:, None]
    responses = pd.DataFrame(scores.astype(int)).add_prefix("q").assign(school=[f"s{school}" for school in schools])
    model = md.IEHODINA(pd.DataFrame({"skill": 1}, responses.columns[:12]), explain="none", method="mode")

    def width(**options):
        rate = model.fit(responses, **options).findings["attributes"].iloc[0]
        return rate["mastery_rate_upper"] - rate["mastery_rate_lower"]

    assert width() == pytest.approx(2 * 2.02 * mastered.reshape(40, 25).mean(axis=1).std(ddof=1) / 40**0.5, rel=0.1)
    assert width(cluster="none") == pytest.approx(2 * 1.96 * 0.5 / 1000**0.5, rel=0.1)


@pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")
def test_intervals_of_effects_and_items_are_as_wide_as_the_estimates_vary_when_schools_are_left_out():
    responses, features, _ = simulate(Schools(10, 0.1, 0.5, by_feature=0.5), np.random.default_rng(0))
    model = md.IEHODINA(QMATRIX, explain="none", method="mode")
    result = model.fit(responses, features)
    independent = model.fit(responses, features, cluster="none")
    without = [model.fit(responses[responses["school"] != f"s{k}"], features, cluster="none") for k in range(10)]

    def jackknife(estimates):
        return 9 * np.var(list(estimates), axis=0) * (2.262 / 1.96) ** 2  # with the t quantile of 10 schools

    assert (result.facts()["cluster"], result.facts()["n_clusters"]) == ("school", 10)
    pd.testing.assert_series_equal(result.parameters["estimate"], independent.parameters["estimate"])
    of_items = jackknife(fit.parameters["estimate"][:48] for fit in without) ** 0.5
    assert np.median(result.parameters["sd"][:48] / of_items) == pytest.approx(1, abs=0.12)
    assert np.median(independent.parameters["sd"][:48] / of_items) < 0.65
    added = result.two_step["se"] ** 2 - independent.two_step["se"] ** 2
    assert added.sum() == pytest.approx(jackknife(fit.two_step["estimate"] for fit in without).sum(), rel=0.25)
