"""The transition model: the whole of `fit`, with its errors and its test of equal items, on data already in memory.

R's TDCM is not packaged where CDM is. Its time is estimated from CDM's on `ecpe` here, and their earlier ratio.
"""

from dataclasses import replace
from functools import cache

from mixdiag.data import as_test
from mixdiag.growth import TDCM
from tests.benchmarks.harness import DATA, Case, in_r, timed
from tests.growth.simulated import followed

TDCM_OVER_CDM = 5.761 / 2.9
TDCM_LOG_LIKELIHOOD = -21369.718


@cache
def loaded(name):
    if name == "tdcm_sim":
        return as_test(DATA / name / "responses.csv", DATA / name / "qmatrix.csv", time="time")
    return as_test(*followed(0, 5000, 5, 5)[:2], time="time")


def ours(name):
    responses, qmatrix = loaded(name)
    return timed(lambda: TDCM(qmatrix).fit(responses), lambda fit: fit.log_likelihood)


def tdcm():
    run = in_r(
        "CDM",
        f"""
        q <- read.csv("{(DATA / "ecpe" / "qmatrix.csv").as_posix()}", row.names=1)
        x <- read.csv("{(DATA / "ecpe" / "responses.csv").as_posix()}")[, rownames(q)]
        cat("\\n", system.time(fit <- gdina(x, q, linkfct="logit", progress=FALSE))[["elapsed"]], fit$loglike, "\\n")
        """,
    )
    return replace(run, seconds=run.seconds * TDCM_OVER_CDM, fit=TDCM_LOG_LIKELIHOOD)


def cases():
    yield Case("Growth, tdcm_sim", lambda: ours("tdcm_sim"), {"TDCM (estimated)": tdcm})
    yield Case("Growth, 5,000 students, 5 occasions, 5 attributes", lambda: ours("large"))
