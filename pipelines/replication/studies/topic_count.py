"""How often the search recommends the true number of topics, on corpora simulated from the model."""

import numpy as np
import pandas as pd

from mixdiag.topics.estimation.search import CANDIDATES, search_topics
from mixdiag.topics.simulation import simulate_counts
from pipelines.replication.running import SimulationStudy

_ESSAYS = 2100
_UNEVEN_SPREAD = 2.5  # in log odds: the topics then run from about 40% of the words down to 4%


def _run(condition: str, rng: np.random.Generator) -> pd.DataFrame:
    n_topics = int(condition.partition("-")[0])
    log_weights = np.linspace(_UNEVEN_SPREAD * condition.endswith("uneven"), 0, n_topics)
    counts = simulate_counts(rng, means=np.tile(log_weights[:-1], (_ESSAYS, 1))).counts
    search = search_topics(counts, CANDIDATES, rng)
    return pd.DataFrame({"true": [n_topics], "recommended": [search.recommended]})


def _summarize(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    miss = rows["recommended"] - rows["true"]
    by_condition = rows.assign(right=miss == 0, too_few=miss < 0, too_many=miss > 0).groupby("condition", sort=False)
    shares = by_condition[["right", "too_few", "too_many"]].mean()
    return {"recommendations": pd.concat([by_condition.size().rename("runs"), shares], axis="columns").reset_index()}


STUDY = SimulationStudy(
    conditions=("3-topics", "4-topics", "6-topics", "10-topics", "6-topics-uneven"),
    runs=20,
    run=_run,
    summarize=_summarize,
)
