"""Joining students by id, and recording who was left out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing


def exclusions(ids: pd.Index, reason: str | Iterable[str]) -> pd.DataFrame:
    """The rows of `excluded.csv` for `ids`: the id under its own name, and one reason or one each."""
    reasons = [reason] * len(ids) if isinstance(reason, str) else list(reason)
    return pd.DataFrame({ids.name or "id": ids.array, "reason": reasons}, dtype="str")


@dataclass(frozen=True)
class Join:
    """The students that two inputs share: `left[left_rows]` and `right[right_rows]` are the same people."""

    left_rows: np.ndarray
    right_rows: np.ndarray
    excluded: pd.DataFrame


def join_students(left: pd.Index, right: pd.Index, *, left_source: str, right_source: str) -> Join:
    """Match by id, in the order of `left`. Ids may repeat in `left` only."""
    found = right.get_indexer(left)
    left_rows = np.flatnonzero(found >= 0)
    if not len(left_rows):
        raise InputError(f"{left_source} ({listing(left[:3])}) and {right_source} ({listing(right[:3])}) share no id.")
    unmatched = [
        exclusions(left[found < 0].unique(), f"not in {right_source}"),
        exclusions(right[~right.isin(left)].rename(left.name), f"not in {left_source}"),
    ]
    return Join(left_rows, found[left_rows], pd.concat(unmatched, ignore_index=True))
