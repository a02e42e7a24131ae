import inspect

import numpy as np
import pytest

import mixdiag as md
import pipelines

SCORES = np.eye(4, dtype=int)


@pytest.mark.parametrize("function", [md.IRT.fit, md.TDCM.fit, pipelines.fit_irt, pipelines.fit_growth])
def test_help_shows_each_survey_option_among_the_parameters(function):
    parameters = inspect.signature(function).parameters
    assert "survey" not in parameters
    assert (parameters["strata"].default, parameters["fay"].default) == (None, 0.5)
    assert "\nfay : float, default 0.5\n    Fay's factor.\n\nReturns\n" in inspect.getdoc(function)


def test_a_mistyped_keyword_is_refused():
    with pytest.raises(TypeError, match='Did you mean "weights"'):
        md.IRT().fit(SCORES, weight="w")
    with pytest.raises(TypeError, match="covariates"):
        md.TDCM(SCORES).fit(SCORES, covariates="age.csv")
