"""The students of an IRT fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.data import Layout, Responses, as_responses, exclusions, find_column


@dataclass(frozen=True, eq=False)
class Sample:
    responses: Responses
    weights: np.ndarray  # mean 1
    clusters: np.ndarray | None

    @classmethod
    def of(cls, responses: Responses) -> "Sample":
        return cls(responses, np.ones(len(responses.ids)), None)

    @classmethod
    def read(cls, responses: Any, layout: Layout | None, *, weights: Any, cluster: Any) -> "Sample":
        return cls.of(as_responses(responses, layout))

    @property
    def is_complex(self) -> bool:
        return self.clusters is not None or bool(np.ptp(self.weights))

    def column(self, source: Any, layout: Layout | None) -> pd.Series:
        return source

    def on_items(self, kept: np.ndarray) -> "Sample":
        return self
