"""The LCDM family: the whole of `fit`, on data already in memory, and whole commands.

Cases named "defaults" run beside release 0.1.0, if MIXDIAG_BASELINE names a folder with its source. The others are from
one start, beside R's CDM and Python's mirt. R's GDINA is not packaged where CDM is, so its time is estimated from that
of 0.1.0 or of CDM here, and their ratio in earlier side-by-side runs.
"""

import os
import sys
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from subprocess import run
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

import mixdiag as md
from mixdiag.data import as_test
from mixdiag.latent.likelihood import ResponsePatterns, expected_counts
from tests.benchmarks.harness import DATA, Case, NotInstalled, Run, in_r, timed

GDINA_OVER_CDM = {"ecpe": 0.65 / 2.9, "dtmr": 0.32 / 1.0, "50,000 x 60 x 6": 5.7 / 23.7}
NINE, HARD_NINE = "1,500 x 37 x 9", "1,500 x 37 x 9, hard"
GDINA_OVER_BASELINE = {"ecpe": 0.45 / 0.044, "spisa": 0.30 / 0.11, NINE: 18 / 11, HARD_NINE: 18 / 11}
SOURCES = {"ours": Path(__file__).parents[2], "0.1.0": os.environ.get("MIXDIAG_BASELINE")}
DEFAULT_FIT = """
import statistics, sys, time, warnings
import mixdiag as md
from mixdiag.data import as_test
warnings.simplefilter("ignore")
responses, qmatrix = as_test(sys.argv[1] + "/responses.csv", sys.argv[1] + "/qmatrix.csv")
md.LCDM(qmatrix, starts=1, max_iterations=5).fit(responses)  # loads the compiled code
times = []
while sum(times) < 0.5:
    started = time.perf_counter()
    fit = md.LCDM(qmatrix).fit(responses)
    times.append(time.perf_counter() - started)
print(statistics.median(times), fit.log_likelihood)
"""
LCDM_IN_R = 'gdina(x, q, linkfct="logit", progress=FALSE)'
OTHER_MODELS = [  # data, name, our options, CDM's call, mirt's model
    ("fraction", "DINA", {"model": "dina"}, "din(x, q, progress=FALSE)", "DINA"),
    ("fraction", "DINA to 0.001", {"model": "dina", "tolerance": 1e-3}, "din(x, q, progress=FALSE)", "DINA"),
    ("ecpe", "DINA", {"model": "dina"}, "din(x, q, progress=FALSE)", "DINA"),
    ("ecpe", "DINO", {"model": "dino"}, 'din(x, q, rule="DINO", progress=FALSE)', "DINO"),
    ("ecpe", "C-RUM", {"model": "crum"}, 'gdina(x, q, rule="ACDM", linkfct="logit", progress=FALSE)', None),
    ("ecpe", "reduced RUM", {"model": "rrum"}, 'gdina(x, q, rule="RRUM", progress=FALSE)', None),
    ("ecpe", "NIDA", {"model": "nida"}, None, None),
    (
        "fraction",
        "higher-order DINA",
        {"model": "dina", "structure": "higher-order"},
        'gdina(x, q, rule="DINA", HOGDINA=1, progress=FALSE)',
        None,
    ),
]
_scratch = TemporaryDirectory()


def simulated(n_students, n_items, n_attributes, *, conjunctive=False, hard=False):
    """Scores, a Q-matrix and the true mastery. Attributes correlate, and guesses and slips are 0.1 to 0.3.

    Items require one to three attributes. If `hard`, none is kept to one and some require four, which gives several
    maxima.
    """
    rng = np.random.default_rng(0)
    required = np.tile(np.eye(n_attributes, dtype=int), (n_items // n_attributes + 1, 1))[:n_items]
    for row in required[0 if hard else 2 * n_attributes :]:
        row[rng.choice(n_attributes, rng.integers(3 + hard), replace=False)] = 1
    mastered = rng.random((n_students, n_attributes)) < expit(1.5 * rng.normal(size=(n_students, 1)))
    scores = np.empty((n_students, n_items), np.int8)
    for item, (guess, slip) in enumerate(rng.uniform(0.1, 0.3, (n_items, 2))):
        share = mastered[:, required[item] > 0].mean(axis=1)
        scores[:, item] = rng.random(n_students) < guess + (1 - slip - guess) * (share == 1 if conjunctive else share)
    items = pd.Index([f"item_{j + 1}" for j in range(n_items)], name="item")
    return pd.DataFrame(scores, columns=items), pd.DataFrame(required, items).add_prefix("skill_"), mastered


def write_simulated(folder, *sizes, **options):
    scores, qmatrix, _ = simulated(*sizes, **options)
    folder.mkdir(exist_ok=True)
    qmatrix.to_csv(folder / "qmatrix.csv")
    scores.to_csv(folder / "responses.csv", index_label="student")
    return folder


@cache
def folder_of(name):
    if " x " not in name:
        return DATA / name
    size, _, kind = name.partition(", ")
    shape = map(int, size.replace(",", "").split(" x "))
    return write_simulated(Path(_scratch.name, name), *shape, conjunctive=bool(kind), hard=kind == "hard")


@cache
def loaded(name):
    return as_test(folder_of(name) / "responses.csv", folder_of(name) / "qmatrix.csv")


def ours(name, starts=1, **options):
    responses, qmatrix = loaded(name)
    model = md.LCDM(qmatrix, method="ml", starts=starts, **options)
    with warnings.catch_warnings(action="ignore"):
        return timed(lambda: model.fit(responses), lambda fit: fit.log_likelihood)


def on_cores(jobs, name, starts):
    with md.parallel(jobs):
        return ours(name, starts)


def _reading(name):
    return f"""q <- read.csv("{folder_of(name)}/qmatrix.csv", row.names=1)
    all <- read.csv("{folder_of(name)}/responses.csv"); x <- all[, rownames(q)]\n"""


def cdm(name, call):
    return in_r(
        "CDM",
        _reading(name) + f'time <- system.time(fit <- {call})\ncat("\\n", time[3], format(fit$loglike, digits=12))',
    )


def gdina_estimate(name):
    return Run(cdm(name, LCDM_IN_R).seconds * GDINA_OVER_CDM[name])


def mirt(name, model):
    import mirt

    responses, qmatrix = loaded(name)
    scores, required = responses.scores.astype(int), qmatrix.matrix.astype(int)

    def log_likelihood(outcome):
        fitted, proportions = outcome
        success = np.array([fitted.probability(fitted.attribute_patterns, j) for j in range(len(required))], float)
        return expected_counts(ResponsePatterns.from_steps(responses.scores), success, proportions).log_likelihood

    if model == "GDINA":
        from mirt.models.cdm_advanced import fit_gdina

        return timed(lambda: fit_gdina(scores, required), log_likelihood)
    return timed(lambda: mirt.fit_cdm(scores, required, model=model), log_likelihood)


def our_command():
    inputs = [DATA / "ecpe" / "responses.csv", "--qmatrix", DATA / "ecpe" / "qmatrix.csv"]
    with TemporaryDirectory() as out:
        command = [sys.executable, "-m", "pipelines.cli", "fit-lcdm", *inputs, "--out", out, "--no-report", "--quiet"]
        return timed(lambda: run(command, check=True))


def r_command():
    script = f"""setwd("{_scratch.name}"); fit <- {LCDM_IN_R}
    write.csv(fit$coef, "parameters.csv"); write.csv(fit$pattern, "profiles.csv")
    write.csv(fit$posterior, "posterior.csv")
    invisible(capture.output(accuracy <- cdm.est.class.accuracy(fit), checks <- IRT.modelfit(fit)))
    cat("\\n", 0, 0)"""
    return replace(timed(lambda: in_r("CDM", _reading("ecpe") + script)), fit=None)


def python_of(version, *arguments):
    """Run Python on one version's source, away from the working folder, which would come first on the path."""
    if SOURCES[version] is None:
        raise NotInstalled(version)
    environment = os.environ | {"PYTHONPATH": str(Path(SOURCES[version]).resolve())}
    command = [sys.executable, *arguments]
    return run(command, cwd=_scratch.name, env=environment, check=True, capture_output=True, text=True).stdout


def default_fit(version, name):
    return Run(*map(float, python_of(version, "-c", DEFAULT_FIT, folder_of(name)).split()))


def gdina_from_baseline(name):
    return Run(default_fit("0.1.0", name).seconds * GDINA_OVER_BASELINE[name])


def cases_at_the_defaults():
    for name in GDINA_OVER_BASELINE:
        peers = {"0.1.0": partial(default_fit, "0.1.0", name), "GDINA (estimated)": partial(gdina_from_baseline, name)}
        yield Case(f"defaults, estimation, {name}", partial(default_fit, "ours", name), peers)


def cases():
    yield from cases_at_the_defaults()
    for name in ("ecpe", "dtmr", "timss2011_aut", "50,000 x 60 x 6"):
        peers = {"CDM": partial(cdm, name, LCDM_IN_R), "mirt": partial(mirt, name, "GDINA")}
        if name in GDINA_OVER_CDM:
            peers["GDINA (estimated)"] = partial(gdina_estimate, name)
        as_peers_fit = partial(ours, name, monotone=False)
        yield Case(f"LCDM, {name}", as_peers_fit, peers, peer_repeats=1 if " x " in name else 3)
        yield Case(f"monotone LCDM, {name}", partial(ours, name))
    for name, title, options, call, in_mirt in OTHER_MODELS:
        peers = {"CDM": partial(cdm, name, call)} if call else {}
        peers |= {"mirt": partial(mirt, name, in_mirt)} if in_mirt else {}
        yield Case(f"{title}, {name}", partial(ours, name, **options), peers)
    large = "500,000 x 60 x 6"
    for title, starts in {"one start": 1, "default starts": None}.items():
        one_core = {"one core": partial(on_cores, 1, large, starts)}
        yield Case(f"LCDM, {large}, {title}, two cores", partial(on_cores, 2, large, starts), one_core, 5)
    yield Case("fit-lcdm on ecpe, whole process", our_command, {"R script with CDM": r_command})
