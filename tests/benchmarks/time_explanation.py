"""IE-HO-DINA-g-R with the paper's priors, against JAGS: seconds per 1,000 effective draws of the worst parameter.

Both run on one core and are judged by the same rank-normalised bulk ESS. JAGS runs once, for about two minutes, and
its time is scaled up; its warm-up, far shorter than the paper's, is counted once. The fit shown is the ESS reached.
"""

import shutil
import subprocess
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import mixdiag as md
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.data import as_test
from mixdiag.explanation.estimation.drawing import estimates_without_features, reported, start_chains
from mixdiag.explanation.estimation.item_prior import ItemPrior
from mixdiag.explanation.estimation.posterior import Posterior
from mixdiag.explanation.estimation.priors import PRIORS
from mixdiag.explanation.estimation.scores import binary_test
from tests.benchmarks.harness import DATA, Case, NotInstalled, Run

FOLDER = DATA / "hodina_sim"
JAGS_WARM_UP, JAGS_DRAWS = 400, 2400
MONITORED = ("slope", "intercept", "guess", "slip", "coefficient", "precision")


def inputs(data=FOLDER):
    responses, qmatrix = as_test(data / "responses.csv", data / "qmatrix.csv")
    return responses, qmatrix, pd.read_csv(data / "items.csv", index_col="item").loc[list(qmatrix.items)]


def whole_fit():
    responses, qmatrix, features = inputs()
    with md.parallel(1):
        facts = md.IEHODINA(qmatrix, explain="guess", priors="paper", checks=False).fit(responses, features).facts()
    return Run(1000 * facts["fit_seconds"] / facts["min_ess"], round(facts["min_ess"]))


def sampling_alone():
    responses, qmatrix, features = inputs()
    test, priors = binary_test(responses, qmatrix), PRIORS["paper"]
    with md.parallel(1), single_threaded_blas():
        anchors, _ = estimates_without_features(test.measurement, priors)
        items = ItemPrior(anchors, priors, features=features.loc[test.items].to_numpy(), explained=("guess",))
        chains = start_chains(posterior := Posterior(test.measurement, items, priors), 8, np.random.default_rng(0))
        chains.warm_up()
        started = time.perf_counter()
        points = chains.points(chains.run(500).z)
        values = np.hstack(list(reported(posterior.parameters(points.reshape(4000, -1))).values()))
        seconds = time.perf_counter() - started
    ess = array_stats.ess(values.T.reshape(-1, 8, 500)).min()
    return Run(1000 * seconds / ess, round(ess))


def r_dump(**values):
    lines = []
    for name, value in values.items():
        value = np.asarray(value, dtype=float)
        numbers = f"c({', '.join(map(repr, value.ravel(order='F').tolist()))})"
        lines.append(f"{name} <- " + (f"structure({numbers}, .Dim = c{value.shape})" if value.ndim == 2 else numbers))
    return "\n".join(lines) + "\n"


def jags_data(data):
    responses, qmatrix, features = inputs(data)
    student, item = np.nonzero(responses.scores >= 0)
    demands, demand = np.unique(qmatrix.matrix, axis=0, return_inverse=True)
    design = np.column_stack([np.ones(len(features)), features])
    return r_dump(
        n_students=len(responses.ids),
        n_items=len(design),
        n_attributes=demands.shape[1],
        n_demands=len(demands),
        n_answers=len(item),
        n_terms=design.shape[1],
        score=responses.scores[student, item],
        student=student + 1,
        item=item + 1,
        demand=demand + 1,
        demands=demands,
        design=design,
    )


@cache
def run_jags(data=FOLDER, n_draws=JAGS_DRAWS):
    """Seconds of compilation and warm-up, seconds of sampling, and the draws."""
    if shutil.which("jags") is None:
        raise NotInstalled("jags")
    _, qmatrix, _ = inputs(data)
    n_items, n_attributes = qmatrix.matrix.shape
    starts = r_dump(guess_logit=np.full(n_items, -1.5), slip=np.full(n_items, 0.2), slope=np.full(n_attributes, 1.5))
    script = [
        f'model in "{Path(__file__).with_name("ie_ho_dina.jags")}"',
        *('data in "data.R"', "compile, nchains(1)", 'parameters in "starts.R"', "initialize"),
        f"update {JAGS_WARM_UP}",
        *(f"monitor {name}" for name in MONITORED),
        # The times at which these two files are written bracket the sampling.
        *('samplers to "warm.txt"', f"update {n_draws}", 'samplers to "done.txt"', "coda *", "exit\n"),
    ]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data.R").write_text(jags_data(data))
        (folder / "starts.R").write_text(starts + '".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- 1\n')
        (folder / "script.txt").write_text("\n".join(script))
        done = subprocess.run(["jags", "script.txt"], cwd=folder, capture_output=True, text=True)
        if not (folder / "CODAindex.txt").exists():
            raise RuntimeError(done.stdout + done.stderr)
        started, warm, ended = ((folder / file).stat().st_mtime for file in ("script.txt", "warm.txt", "done.txt"))
        names = [line.split()[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
        draws = np.loadtxt(folder / "CODAchain1.txt", usecols=1).reshape(len(names), n_draws)
    return warm - started, ended - warm, pd.DataFrame(draws.T, columns=names)


def jags(*, count_warm_up):
    warm_up, sampling, draws = run_jags()
    ess = array_stats.ess(draws.to_numpy().T[:, None]).min()
    return Run(count_warm_up * warm_up + 1000 * sampling / ess, round(ess))


def cases():
    name = "IE-HO-DINA-g-R, hodina_sim, per 1,000 effective draws"
    yield Case(f"{name}: warm-up not counted", sampling_alone, {"JAGS": lambda: jags(count_warm_up=False)}, 1)
    yield Case(f"{name}: warm-up and diagnostics counted", whole_fit, {"JAGS": lambda: jags(count_warm_up=True)}, 1)
