"""How often the search recommends the true number of topics, on corpora simulated from the model."""

import numpy as np
import pandas as pd

from mixdiag.topics.search import CANDIDATES, search_topics
from mixdiag.topics.simulation import simulate_counts
from pipelines.replication import SimulationStudy


def _run(condition: str, rng: np.random.Generator) -> pd.DataFrame:
    n_topics = int(condition.removesuffix("-topics"))
    # Stability is reported by a search but takes no part in its rule, so the resamples are saved.
    search = search_topics(simulate_counts(rng, n_topics=n_topics).counts, CANDIDATES, rng, resamples=0)
    return pd.DataFrame({"true": [n_topics], "recommended": [search.recommended]})


def _summarize(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    miss = rows["recommended"] - rows["true"]
    by_condition = rows.assign(right=miss == 0, too_few=miss < 0, too_many=miss > 0).groupby("condition", sort=False)
    shares = by_condition[["right", "too_few", "too_many"]].mean()
    return {"recommendations": pd.concat([by_condition.size().rename("runs"), shares], axis="columns").reset_index()}


STUDY = SimulationStudy(
    conditions=("3-topics", "4-topics", "6-topics", "10-topics"), runs=25, run=_run, summarize=_summarize
)
