"""The posterior of the simulated `hodina_sim`, beside the one that JAGS drew."""

import numpy as np
import pandas as pd

import mixdiag as md


def beside_jags(data, reference, **sampling):
    """The result; and by parameter the gap in means and the Monte Carlo error, in JAGS's SDs, and the ratio of SDs."""
    folder = data / "hodina_sim"
    model = md.IEHODINA(folder / "qmatrix.csv", explain="guess", priors="paper", checks=False, **sampling)
    result = model.fit(folder / "responses.csv", folder / "items.csv")
    jags = pd.read_csv(reference / "hodina_sim_g_r_jags.csv", index_col="parameter")
    draws = result.draws.assign(residual_variance=result.draws["residual_sd_guess"] ** 2)
    names = draws.columns.str.replace("coefficients_guess", "gamma").str.replace("attribute_", "")
    draws = draws.set_axis(names.str.replace("[", "_").str.rstrip("]"), axis="columns")[jags.index]
    errors = np.sqrt(1 / jags["ess"] + 1 / result.statistics["min_ess"])
    return result, (draws.mean() - jags["mean"]) / jags["sd"], errors, draws.std() / jags["sd"]
