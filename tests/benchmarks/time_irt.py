"""Rasch and 2PL estimation against R's TAM and Python's mirt. The fit is the marginal log-likelihood."""

from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mixdiag as md
from mixdiag.data import as_responses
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


def cases():
    for name in ("ecpe", "timss2011_aut", "50,000 x 60"):
        for model in ("rasch", "2pl"):
            peers = {"TAM": partial(tam, name, model), "mirt": partial(python_mirt, name, model)}
            yield Case(f"IRT {model}, {name}", partial(ours, name, model), peers)
