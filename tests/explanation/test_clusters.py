import numpy as np
import pandas as pd
import pytest

import mixdiag as md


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
