"""A true model from a saved fit, a table of parameters, or a few numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from mixdiag.core.errors import InputError, listing
from mixdiag.core.inputs import TableSource
from mixdiag.data import Layout, QMatrix, as_qmatrix, check_limit, match_names
from mixdiag.data.columns.names import numbered
from mixdiag.data.columns.variables import variables
from mixdiag.data.items import find_item_names, identify_items
from mixdiag.data.limits import MAX_ATTRIBUTES, MAX_SCORE
from mixdiag.data.reading.sources import open_table
from mixdiag.diagnosis import LCDM, ClassModel, LCDMResult
from mixdiag.diagnosis.estimation.higher_order import NODE_WEIGHTS, NODES
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS, required_by, to_predictor
from mixdiag.diagnosis.estimation.specification import permitted_classes, prerequisites
from mixdiag.diagnosis.profiles import class_numbers, class_patterns
from mixdiag.irt import IRTResult
from mixdiag.irt.parameters import IMPOSSIBLE, Curves
from mixdiag.simulation.truths import DiagnosticTruth, IRTTruth, Truth

_EDGE = 1e-9


@dataclass(frozen=True, kw_only=True)
class DiagnosticOptions:
    """What describes a diagnostic model where no table does."""

    attributes: int = 3
    guess: float = 0.2
    slip: float = 0.2
    mastery_rate: float | Sequence[float] = 0.5
    correlation: float = 0.5
    hierarchy: str | Sequence[tuple[str, str]] = ()


def from_fit(fit: object) -> Truth:
    if isinstance(fit, IRTResult):
        return IRTTruth(fit.model, fit.item_names, fit.curves, fit.mean, fit.sd)
    if not isinstance(fit, LCDMResult):
        raise InputError(
            "Responses are simulated from a diagnostic or an IRT model. Name a folder such as lcdm or irt."
        )
    population = fit.model.population
    # Students are drawn from the groups mixed, which only the saturated structure is sure to describe.
    structure = "saturated" if population.groups or population.covariates else fit.specification.structure
    return DiagnosticTruth(
        fit.model, replace(cast(LCDM, fit.specification), fixed=None, errors=None, starts=2, structure=structure)
    )


def read_parameters(source: TableSource, layout: Layout) -> pd.DataFrame:
    """A table by item or attribute, whose names may repeat; its headings are in lower case."""
    table = open_table(source, layout, "items")
    found = identify_items(table, find_item_names(table), repeats=True)
    frame = variables(found.table, found.ids, layout)
    return frame.rename(columns=lambda name: name.strip().lower())


def _column(
    table: pd.DataFrame, name: str, low: float = -np.inf, high: float = np.inf, *, blanks: bool = False
) -> np.ndarray:
    source = table.attrs["source"]
    if name not in table:
        raise InputError(f'{source} has no column "{name}". It has {listing(table.columns) or "none"}.')
    values = pd.to_numeric(table[name], errors="coerce").to_numpy(float)
    faulty = ~(np.isfinite(values) & (values >= low) & (values <= high)) & ~(blanks & table[name].isna().to_numpy())
    for row in np.flatnonzero(faulty)[:1]:
        limits = f" from {low:g} to {high:g}" if np.isfinite(low) else ""
        raise InputError(
            f'{source}, row "{table.index[row]}", column "{name}": found "{table[name].iloc[row]}", '
            f"but it must be a number{limits}."
        )
    return values


def _rows(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The one row of each of `names`."""
    if table.index.has_duplicates:
        raise InputError(
            f"{table.attrs['source']} has several rows for {listing(table.index[table.index.duplicated()])}."
        )
    found = match_names(names, list(table.index))
    if absent := [name for name, row in zip(names, found, strict=True) if row is None]:
        raise InputError(f"{table.attrs['source']} has no row for {listing(absent)}. It has {listing(table.index, 5)}.")
    return table.iloc[found]


def irt_truth(model: str, table: pd.DataFrame | None, n_items: int) -> IRTTruth:
    """From a table like `irt/items.csv`; or `n_items` with difficulties from -2 to 2, and 0 to 2 points if partial."""
    if table is None:
        difficulty = np.linspace(-2, 2, n_items)
        table = pd.DataFrame({"difficulty": difficulty}, numbered("item", n_items))
        table = table.assign(
            discrimination=np.resize([0.8, 1.2, 1.6], n_items) if model not in ("rasch", "pcm") else 1.0
        )
        table = table.assign(guessing=0.2) if model == "3pl" else table
        table = table.assign(threshold_1=difficulty - 0.5, threshold_2=difficulty + 0.5) if "pcm" in model else table
        table.attrs["source"] = "the default items"
    table = _rows(table, list(table.index.unique()))
    names = [f"threshold_{level}" for level in range(1, MAX_SCORE + 1)]
    thresholds = np.column_stack(
        [_column(table, name, blanks=True) if name in table else np.full(len(table), np.nan) for name in names]
    )
    if (plain := np.isnan(thresholds).all(axis=1)).any():
        thresholds[plain, 0] = _column(table[plain], "difficulty")
    top = np.isfinite(thresholds).sum(axis=1)
    if (gaps := np.isfinite(thresholds.cumsum(axis=1)).sum(axis=1) < top).any():
        raise InputError(f"{table.attrs['source']}: {listing(table.index[gaps])} lack a threshold below their highest.")
    slopes = _column(table, "discrimination", -10, 10) if "discrimination" in table else np.ones(len(table))
    guessing = np.nan_to_num(_column(table, "guessing", 0, 0.99, blanks=True)) if "guessing" in table else 0 * slopes
    if (faulty := (guessing > 0) & (top > 1)).any():
        raise InputError(
            f"{table.attrs['source']}: {listing(table.index[faulty])} have partial credit, so no guessing."
        )
    intercepts = np.nan_to_num(-slopes[:, None] * thresholds[:, : top.max()].cumsum(axis=1), nan=IMPOSSIBLE)
    logits = np.where(guessing > 0, to_predictor(np.maximum(guessing, _EDGE), "logit"), IMPOSSIBLE)
    return IRTTruth(model, tuple(table.index), Curves(np.column_stack([slopes, 0 * slopes, intercepts, logits]), top))


def diagnostic_truth(
    model: str,
    qmatrix: TableSource | None,
    table: pd.DataFrame | None,
    options: DiagnosticOptions,
    n_items: int,
    layout: Layout,
) -> DiagnosticTruth:
    """`table` has item, term and estimate, or guess and slip by item (by attribute for NIDA)."""
    matrix = _balanced_qmatrix(options.attributes, n_items) if qmatrix is None else as_qmatrix(qmatrix, layout)
    terms = (
        table.rename_axis("item").reset_index()
        if table is not None and "term" in table
        else _terms(model, matrix, table, options)
    )
    pairs = prerequisites(options.hierarchy or (), matrix.attributes)
    kept = permitted_classes(pairs, matrix.attributes)
    proportions = _proportions(matrix.attributes, pairs, options)
    whole = ClassModel.from_parameters(matrix, terms, proportions, model=model)
    true = replace(
        whole,
        patterns=whole.patterns[kept],
        success=whole.success[:, kept],
        proportions=whole.proportions[kept],
        logits=whole.logits[:, kept],
        twins=np.arange(len(kept)),
    )
    models = dict.fromkeys(matrix.items, model) | (
        dict(zip(terms["item"], terms["model"], strict=True)) if "model" in terms else {}
    )
    by_item = {item: models[item] for item in matrix.items}
    return DiagnosticTruth(true, LCDM(matrix, model=by_item, hierarchy=pairs, starts=2))


def _balanced_qmatrix(n_attributes: int, n_items: int) -> QMatrix:
    """Each attribute alone twice, then as many pairs, and so on in turn; the pairs go round all that there are."""
    check_limit(n_attributes, MAX_ATTRIBUTES, "attributes", "Simulate fewer.")
    if not 1 <= n_attributes <= n_items:
        raise InputError(f"{n_items} items cannot cover {n_attributes} attributes. Change either.")
    single = np.eye(n_attributes, dtype=bool)
    pairs = sorted(
        combinations(range(n_attributes), 2), key=lambda pair: min(gap := pair[1] - pair[0], n_attributes - gap)
    )
    paired = np.resize(np.array([single[a] | single[b] for a, b in pairs] or single), (n_items, n_attributes))
    rows = [
        row
        for start in range(0, n_items, n_attributes)
        for row in (*single, *single, *paired[start : start + n_attributes])
    ]
    return QMatrix(
        items=numbered("item", n_items), attributes=numbered("attribute", n_attributes), matrix=np.array(rows[:n_items])
    )


def _terms(model: str, qmatrix: QMatrix, table: pd.DataFrame | None, options: DiagnosticOptions) -> pd.DataFrame:
    """Terms under which success goes from guess to 1 - slip, every term but the intercept adding equally."""
    item_model = ITEM_MODELS[model]
    names = qmatrix.attributes if item_model.shared else qmatrix.items
    if table is None:
        table = pd.DataFrame({"guess": options.guess, "slip": options.slip}, list(names))
        table.attrs["source"] = "the guess and slip given"
    table = _rows(table, names)
    guess = _column(table, "guess", 0, 1)
    hit = _column(table, "hit", 0, 1) if "hit" in table and "slip" not in table else 1 - _column(table, "slip", 0, 1)
    if (backwards := hit < guess).any():
        raise InputError(f"{table.attrs['source']}: for {listing(table.index[backwards], 3)}, guess is above 1 - slip.")
    low, high = (to_predictor(values.clip(_EDGE, 1 - _EDGE), item_model.link) for values in (guess, hit))
    rows = []
    for position, (item, row) in enumerate(zip(qmatrix.items, qmatrix.matrix, strict=True)):
        order = row.sum() if row.sum() <= 8 else 2
        terms = item_model.terms(required_by(row, qmatrix.attributes), order)
        if item_model.shared:
            values = np.column_stack([low, high - low])[row].ravel()
        else:
            values = np.append(low[position], np.full(len(terms) - 1, (high - low)[position] / (len(terms) - 1)))
        rows += [(item, term.name, value) for term, value in zip(terms, values, strict=True)]
    return pd.DataFrame(rows, columns=["item", "term", "estimate"])


def _proportions(attributes: Sequence[str], pairs: Sequence[tuple[str, str]], options: DiagnosticOptions) -> np.ndarray:
    """Attributes cut from equally correlated normal variables; then nothing is kept without its prerequisites."""
    rates, correlation = np.atleast_1d(np.asarray(options.mastery_rate, float)), options.correlation
    if len(rates) not in (1, len(attributes)) or not ((rates > 0) & (rates < 1)).all():
        raise InputError(
            f"The mastery rate must be one number between 0 and 1, or one for each of {listing(attributes, 16)}."
        )
    if not 0 <= correlation <= 0.95:
        raise InputError(f"The correlation of the attributes is {correlation}, but it must be from 0 to 0.95.")
    mastery = ndtr(
        (ndtri(np.resize(rates, len(attributes))) + np.sqrt(correlation) * NODES[:, None]) / np.sqrt(1 - correlation)
    )
    mastery, patterns = mastery.clip(1e-15, 1 - 1e-15), class_patterns(len(attributes))
    shares = np.exp(patterns @ np.log(mastery).T + ~patterns @ np.log1p(-mastery).T) @ NODE_WEIGHTS
    for earlier, later in list(pairs) * len(attributes):
        patterns[:, attributes.index(later)] &= patterns[:, attributes.index(earlier)]
    return np.bincount(class_numbers(patterns), shares, len(patterns))
