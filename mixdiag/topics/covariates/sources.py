"""The forms that covariates come in: a table, a fitted diagnosis, or a table of mastery probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError
from mixdiag.core.inputs import TableSource
from mixdiag.core.results import Result
from mixdiag.data import as_covariates, check_limit
from mixdiag.data.limits import MAX_ATTRIBUTES
from mixdiag.diagnosis import LCDMResult, Mastery
from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.latent.survey import Survey

CovariateSource: TypeAlias = TableSource | Result | Mastery
CovariateSources: TypeAlias = CovariateSource | Sequence[CovariateSource] | None
"""A diagnosis, a table by student, or a list of both."""

MAX_CLASS_PROBABILITIES = 20_000_000
_SURE = 1e-9
_ITEMS_ONLY = "p_{}_items"  # beside probabilities that used writing too


@dataclass(frozen=True, eq=False)
class Source:
    """Variables by student. With `mastery`, they are its attributes' probabilities, in its order of students."""

    name: str
    table: pd.DataFrame
    mastery: Mastery | None = None
    is_fitted: bool = False
    survey: Survey | None = None  # of the diagnosis whose other columns these are; they enter only by name
    responses: np.ndarray | None = None  # that diagnosis's students x items, with -1 for a blank


def as_sources(covariates: CovariateSources) -> list[Source]:
    """Read one source of covariates, or a list of them."""
    return [source for each in as_list(covariates) for source in _read(each)]


def attributes_in(table: pd.DataFrame) -> list[str]:
    """The attributes of a table of profiles: each has a column of its name, and one of its probability."""
    return [name for name in table if f"p_{name}" in table and not _is_items_only(name, table)]


def other_columns(table: pd.DataFrame) -> pd.DataFrame:
    """What the user has added to a table of profiles."""
    forms = ("{}", "{}_items", "p_{}", "p_{}_lower", "p_{}_upper", _ITEMS_ONLY)
    reported = [form.format(name) for name in attributes_in(table) for form in forms]
    return table.drop(columns=[*reported, "profile", "profile_probability", "used_writing"], errors="ignore")


def _is_items_only(name: str, table: pd.DataFrame) -> bool:
    return any(f"p_{name}" == _ITEMS_ONLY.format(other) for other in table)


def _read(given: CovariateSource) -> list[Source]:
    if isinstance(given, LCDMResult):
        sample = given.students.sample
        columns = Source("the diagnosis", sample.extras, survey=given.model.population, responses=sample.scores)
        return [*_read(given.mastery), columns]
    if isinstance(given, Result):
        if (held := getattr(given, "mastery", getattr(given, "profiles", None))) is None:
            raise InputError(f"{given!r} holds no mastery. Give a diagnosis, or a table by student.")
        return _read(held)
    if isinstance(given, Mastery):
        _check_size(*given.posterior.shape)
        table = pd.DataFrame(given.posterior @ given.patterns, index=given.ids, columns=list(given.attributes))
        return [Source("the diagnosis", table, given, is_fitted=True)]
    table = as_covariates(given)
    name = table.attrs.get("source", "the covariates")
    attributes = attributes_in(table)
    if not attributes:
        return [Source(name, table)]
    probabilities = _probabilities(table, attributes, name)
    is_open = [each for each in attributes if f"p_{each}_lower" in table]
    mastery = _independent_mastery(probabilities, is_open)
    return [Source(name, probabilities, mastery), Source(name, other_columns(table))]


def _probabilities(table: pd.DataFrame, attributes: list[str], name: str) -> pd.DataFrame:
    columns = [column if (column := _ITEMS_ONLY.format(each)) in table else f"p_{each}" for each in attributes]
    written = table[columns].dropna()
    numbers = written.apply(pd.to_numeric, errors="coerce").astype(float)
    for row, column in np.argwhere(~((numbers >= 0) & (numbers <= 1)).to_numpy())[:1]:
        raise InputError(
            f'{name}, student "{written.index[row]}", column "{written.columns[column]}": found '
            f'"{written.iloc[row, column]}", but a probability of mastery lies between 0 and 1. If the column is '
            "something else, give it a name that does not start with p_."
        )
    return numbers.set_axis(attributes, axis="columns")


def _independent_mastery(probabilities: pd.DataFrame, is_open: list[str]) -> Mastery:
    """All that a table can say: it lacks the item parameters, and how one student's attributes go together."""
    check_limit(probabilities.shape[1], MAX_ATTRIBUTES, "attributes", "Use fewer.")
    _check_size(len(probabilities), 2 ** probabilities.shape[1])
    patterns = class_patterns(probabilities.shape[1])
    mastered = probabilities.to_numpy().clip(_SURE, 1 - _SURE)
    log_posterior = np.log(mastered) @ patterns.T + np.log1p(-mastered) @ ~patterns.T
    posterior = np.exp(log_posterior)
    reason = 'the test cannot tell some masters of "{}" from non-masters'
    return Mastery(
        attributes=tuple(probabilities),
        patterns=patterns,
        ids=probabilities.index,
        posterior=posterior,
        log_likelihoods=log_posterior - np.log(posterior.mean(axis=0)),
        class_proportions=posterior.mean(axis=0),
        scores=mastered.mean(axis=1),
        weights=np.ones(len(posterior)),
        undetermined={name: reason.format(name) for name in is_open},
        item_influence=lambda sensitivity: np.zeros(len(sensitivity)),
    )


def _check_size(n_students: int, n_classes: int) -> None:
    what = "class probabilities (students x profiles) as covariates"
    check_limit(n_students * n_classes, MAX_CLASS_PROBABILITIES, what, "Diagnose fewer attributes.")
