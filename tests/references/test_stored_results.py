"""Our results on a small simulated test, beside the stored ones of R's CDM and TAM (see r.json) and of JAGS 4.3.1."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixdiag as md

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

HERE = Path(__file__).parent
RESPONSES, QMATRIX, ITEMS = (HERE / "simulated" / f"{name}.csv" for name in ("responses", "qmatrix", "items"))
R = json.loads((HERE / "r.json").read_bytes())


@pytest.mark.parametrize("model", ["lcdm", "dina", "dino", "crum", "rrum"])
def test_a_diagnosis_is_that_of_cdm(model):
    fit = md.LCDM(QMATRIX, model=model, method="ml", monotone=False).fit(RESPONSES)
    assert fit.log_likelihood == pytest.approx(R[model]["log_likelihood"], abs=0.01)
    assert fit.n_parameters == R[model]["n_parameters"]
    assert fit.attributes["mastery_rate"].to_numpy() == pytest.approx(R[model]["values"], abs=0.002)


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_an_item_response_model_is_that_of_tam(model):
    fit = md.IRT(model).fit(RESPONSES)
    assert fit.log_likelihood == pytest.approx(R[model]["log_likelihood"], abs=0.01)
    assert fit.items["difficulty"].to_numpy() == pytest.approx(R[model]["values"], abs=0.002)


def test_the_posterior_of_an_item_explanation_is_that_of_jags():
    fit = md.IEHODINA(QMATRIX, explain="guess", priors="paper", checks=False).fit(RESPONSES, ITEMS)
    draws = fit.draws.assign(precision=fit.draws["residual_sd_guess"] ** -2)
    names = draws.columns.str.replace(r"item_|skill_|attribute_|s_guess", "", regex=True)
    counted_from_one = {f"{kind}[{k}]": f"{kind}[{k + 1}]" for kind in ("slope", "intercept") for k in range(3)}
    terms = {"coefficient[intercept]": "coefficient[1]", "coefficient[length]": "coefficient[2]"}
    jags = pd.read_csv(HERE / "jags.csv", index_col="parameter")
    draws = draws.set_axis(names, axis="columns").rename(columns=counted_from_one | terms)[jags.index]
    error = np.sqrt(1 / jags["ess"] + 1 / fit.statistics["min_ess"])
    assert ((draws.mean() - jags["mean"]).abs() / jags["sd"] / error).max() < 3.5
    assert ((draws.std() / jags["sd"] - 1).abs() / error).max() < 3.5
