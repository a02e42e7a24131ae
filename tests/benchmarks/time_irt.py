"""IRT estimation against R's TAM and Python's mirt, and replicate errors against R's CDM.

The fit is the marginal log-likelihood. For replicates it is the mean error of the mastery rates, by Fay's formula.
"""

from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import mixdiag as md
from mixdiag.data import as_responses
from mixdiag.diagnosis.reporting.class_tables import shares_of
from tests.benchmarks.harness import DATA, Case, in_r, timed


@cache
def responses(name):
    if name != "50,000 x 60":
        return as_responses(DATA / name / "responses.csv")
    rng = np.random.default_rng(0)
    logits = rng.lognormal(0, 0.3, 60) * (rng.normal(size=(50_000, 1)) - rng.normal(size=60))
    return as_responses((rng.logistic(size=logits.shape) < logits).astype(int))


def ours(name, model):
    given = responses(name)
    return timed(lambda: md.IRT(model).fit(given), lambda fit: fit.log_likelihood)


def tam(name, model):
    function = {"rasch": "tam.mml", "2pl": "tam.mml.2pl"}[model]
    with TemporaryDirectory() as folder:
        responses(name).to_frame().to_csv(path := Path(folder) / "scores.csv", index=False)
        # The first call loads TAM's code, and is not timed.
        return in_r(
            "TAM",
            f"""
            scores <- as.matrix(read.csv("{path.as_posix()}"))
            invisible({function}(scores, control=list(maxiter=2), verbose=FALSE))
            seconds <- system.time(fit <- {function}(scores, verbose=FALSE))[["elapsed"]]
            cat(seconds, format(-fit$deviance / 2, digits=12), "\\n")
            """,
        )


def python_mirt(name, model):
    import mirt

    scores = responses(name).scores.astype(int)
    fit = partial(mirt.fit_mirt, scores, model={"rasch": "1PL", "2pl": "2PL"}[model], compute_standard_errors=False)
    return timed(fit, lambda result: result.log_likelihood)


def our_replicates(model):
    """One start, then the refits under PISA's 80 replicate weights. The scores are right or wrong, as CDM needs."""
    table = pd.read_csv(DATA / "pisa2000" / "responses.csv")
    items = table.filter(regex="^R").columns
    table[items] = (table[items] == table[items].max()).astype(int)
    specification = md.LCDM(DATA / "pisa2000" / "qmatrix.csv", model=model, starts=1)
    design = {"weights": "W_FSTUWT", "replicate_weights": "W_FSTR*", "replicate_method": "fay"}

    def mastery_rates():
        fit = specification.fit(table, **design)
        return shares_of(fit.students, fit.inference).rates()

    return timed(mastery_rates, lambda rates: rates["se"].mean())


def cdm_replicates(model):
    options = {"dina": 'rule="DINA"', "lcdm": 'linkfct="logit"'}[model]
    return in_r(
        "CDM",
        f"""
        all <- read.csv("{(DATA / "pisa2000" / "responses.csv").as_posix()}")
        q <- read.csv("{(DATA / "pisa2000" / "qmatrix.csv").as_posix()}", row.names=1)
        x <- as.data.frame(lapply(all[, rownames(q)], function(item) 1 * (item == max(item))))
        replicates <- as.matrix(all[, grep("^W_FSTR", names(all))])
        design <- structure(list(wgt=all$W_FSTUWT, wgtrep=replicates, fayfac=1 / 20, RR=80), class="IRT.repDesign")
        seconds <- system.time({{
            fit <- gdina(x, q, {options}, weights=all$W_FSTUWT, reduced.skillspace=FALSE, progress=FALSE)
            refits <- IRT.jackknife(fit, design)
        }})[["elapsed"]]
        rates <- refits$jpartable$partype == "margprobs"
        changes <- refits$parsM[rates, ] - refits$jpartable$value[rates]
        cat("\\n", seconds, mean(sqrt(design$fayfac * rowSums(changes^2))), "\\n")
        """,
    )


def cases():
    for model in ("dina", "lcdm"):
        peers = {"CDM": partial(cdm_replicates, model)}
        yield Case(f"Replicate weights, {model}, pisa2000", partial(our_replicates, model), peers, peer_repeats=1)
    for name in ("ecpe", "timss2011_aut", "50,000 x 60"):
        for model in ("rasch", "2pl"):
            peers = {"TAM": partial(tam, name, model), "mirt": partial(python_mirt, name, model)}
            yield Case(f"IRT {model}, {name}", partial(ours, name, model), peers)
