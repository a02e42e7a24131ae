"""Simulate a small test, and store what R's CDM and TAM, and JAGS, make of it: python -m tests.references

`RSCRIPT` names R's program. The tests then need neither these programs nor real data.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from tests.benchmarks.time_diagnosis import write_simulated
from tests.benchmarks.time_explanation import run_jags

HERE = Path(__file__).parent
SIMULATED = HERE / "simulated"

_SCRIPT = """
suppressMessages({library(CDM); library(TAM)})
scores <- read.csv("responses.csv", row.names=1)
q <- as.matrix(read.csv("qmatrix.csv", row.names=1))
show <- function(name, ...) cat("result", name, format(c(...), digits=12), "\\n")
rules <- list(lcdm=c("GDINA", "logit"), dina=c("DINA", "identity"), dino=c("DINO", "identity"),
              crum=c("ACDM", "logit"), rrum=c("ACDM", "log"))
for (name in names(rules)) {
  fit <- gdina(scores, q, rule=rules[[name]][1], linkfct=rules[[name]][2], method="ML", conv.crit=1e-7,
               dev.crit=1e-7, maxit=5000, progress=FALSE, calc.se=FALSE)
  show(name, fit$loglike, fit$Npars, fit$skill.patt[, ncol(fit$skill.patt)])
}
control <- list(nodes=seq(-6, 6, length=61), conv=1e-7, convD=1e-7, progress=FALSE)
fit <- tam.mml(scores, control=control, verbose=FALSE)
show("rasch", -fit$deviance / 2, fit$ic$np, fit$xsi$xsi)
fit <- tam.mml.2pl(scores, control=control, verbose=FALSE)
show("2pl", -fit$deviance / 2, fit$ic$np, fit$xsi$xsi / fit$B[, 2, 1])
cat("versions CDM", as.character(packageVersion("CDM")), "TAM", as.character(packageVersion("TAM")), "\\n")
"""


def from_r():
    rscript = os.environ.get("RSCRIPT", "Rscript")
    done = subprocess.run([rscript, "-"], input=_SCRIPT, cwd=SIMULATED, stdout=subprocess.PIPE, text=True, check=True)
    results = {}
    for kind, *words in filter(None, map(str.split, done.stdout.splitlines())):
        if kind == "versions":
            results["versions"] = " ".join(words)
        elif kind == "result":
            log_likelihood, n_parameters, *values = map(float, words[1:])
            results[words[0]] = {"log_likelihood": log_likelihood, "n_parameters": n_parameters, "values": values}
    return results


def from_jags():
    draws = run_jags(SIMULATED, n_draws=6000)[2]
    ess = array_stats.ess(draws.to_numpy().T[:, None])
    return pd.DataFrame({"mean": draws.mean(), "sd": draws.std(), "ess": ess}).round(5).rename_axis("parameter")


if __name__ == "__main__":
    write_simulated(SIMULATED, 400, 15, 3)
    items = pd.read_csv(SIMULATED / "qmatrix.csv")[["item"]]
    items.assign(length=np.random.default_rng(0).normal(size=len(items)).round(2)).to_csv(
        SIMULATED / "items.csv", index=False
    )
    (HERE / "r.json").write_text(json.dumps(from_r(), indent=1) + "\n")
    from_jags().to_csv(HERE / "jags.csv")
