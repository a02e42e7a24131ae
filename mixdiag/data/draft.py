"""Readers for clean files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.saving import saved
from mixdiag.data.joining import exclusions
from mixdiag.data.layout import Layout
from mixdiag.data.limits import MAX_ATTRIBUTES, check_limit


@dataclass(frozen=True, kw_only=True, eq=False)
class Responses:
    ids: pd.Index
    items: tuple[str, ...]
    scores: np.ndarray
    extras: pd.DataFrame
    excluded: pd.DataFrame
    source: str


@saved("data.qmatrix")
@dataclass(frozen=True, kw_only=True, eq=False)
class QMatrix:
    items: tuple[str, ...]
    attributes: tuple[str, ...]
    matrix: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Texts:
    texts: pd.Series
    extras: pd.DataFrame
    source: str


def read_text(path: str | Path) -> str:
    return Path(path).read_text(encoding="utf-8-sig")


def _table(source: Any, key: str | None, names: tuple[str, ...], prefix: str) -> pd.DataFrame:
    name = "the table"
    if isinstance(source, str | Path):
        name = str(source)
        if not Path(source).is_file():
            raise InputError(f"{source}: there is no such file.")
        frame = pd.read_csv(source, converters=dict.fromkeys((key, *names), str))
    elif isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source)
    else:
        frame = pd.DataFrame(np.asarray(source)).rename(columns=lambda j: f"{prefix}_{j + 1}")
    if column := next((c for c in (key, *names) if c in frame.columns), None):
        frame = frame.set_index(column)
    elif isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        frame.index = pd.Index([f"item_{i + 1}" if "item" in names else i + 1 for i in range(len(frame))])
    frame.index = frame.index.astype(str).rename(frame.index.name or names[0])
    frame.columns = frame.columns.astype(str)
    frame.attrs["source"] = name
    return frame


def as_covariates(source: Any, layout: Layout | None = None) -> pd.DataFrame:
    return _table(source, (layout or Layout()).id, ("id", "student"), "item")


def as_items(source: Any, layout: Layout | None = None) -> pd.DataFrame:
    return _table(source, None, ("item",), "attribute")


def as_qmatrix(source: Any, layout: Layout | None = None) -> QMatrix:
    if isinstance(source, QMatrix):
        return source
    frame = as_items(source)
    check_limit(frame.shape[1], MAX_ATTRIBUTES, "attributes", "Merge some.")
    return QMatrix(items=tuple(frame.index), attributes=tuple(frame.columns), matrix=frame.to_numpy() == 1)


def as_responses(source: Any, layout: Layout | None = None, *, items: Any = None) -> Responses:
    if isinstance(source, Responses):
        if items is None or tuple(items) == source.items:
            return source
        scores = np.where(source.scores < 0, np.nan, source.scores)
        source = pd.DataFrame(scores, index=source.ids, columns=source.items).join(source.extras)
    frame = as_covariates(source, layout)
    items = list(frame.select_dtypes(["number", "bool"]).columns if items is None else items)
    if absent := [item for item in items if item not in frame.columns]:
        raise InputError(f"{frame.attrs['source']} has no column for the items {listing(absent)}.")
    scores = frame[items].fillna(-1).to_numpy(np.int8)
    kept = (scores >= 0).any(axis=1)
    return Responses(
        ids=frame.index[kept],
        items=tuple(items),
        scores=np.ascontiguousarray(scores[kept]),
        extras=frame.drop(columns=items)[kept],
        excluded=exclusions(frame.index[~kept], "no responses"),
        source=frame.attrs["source"],
    )


def as_test(responses: Any, qmatrix: Any, layout: Layout | None = None) -> tuple[Responses, QMatrix]:
    qmatrix = as_qmatrix(qmatrix, layout)
    return as_responses(responses, layout, items=qmatrix.items), qmatrix


def as_texts(source: Any, layout: Layout | None = None) -> Texts:
    if isinstance(source, Texts):
        return source
    frame = as_covariates(pd.Series(source) if isinstance(source, list | tuple | dict) else source, layout)
    column = (layout or Layout()).text or ("text" if "text" in frame.columns else frame.columns[-1])
    texts = frame[column].fillna("").astype(str)
    return Texts(texts=texts, extras=frame.drop(columns=column), source=frame.attrs["source"])
