"""Design matrices from formulas: numbers, factors, splines and their interactions."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.privacy import FEWEST_STUDENTS, POOLED, pool_small_groups
from mixdiag.core.progress import note
from mixdiag.core.saving import saved
from mixdiag.data import check_unmixed
from mixdiag.features.design.dates import as_dates, days_since
from mixdiag.features.design.formulas import Mention, parse_formula
from mixdiag.features.design.privacy import check_cells, public_quantiles

Formula = str | Sequence[tuple[Mention, ...]]

MAX_LEVELS = 200
MAX_COLUMNS = 500
_CUBIC = 3


@saved("features.factor")
@dataclass(frozen=True)
class Factor:
    """How one variable becomes columns, with all that was learned from the data.

    Attributes
    ----------
    variable : str
        The column of the table.
    kind : {"number", "levels", "spline", "log", "polynomial"}
        How it is used.
    levels : tuple of str
        Its labels, the reference first. If one is `POOLED`, that stands for every label which is not here.
    keeps_reference : bool
        Whether the reference has a column too.
    knots : tuple of float
        Of a spline, with the outer ones repeated.
    degree : int
        Of a polynomial.
    means : tuple of float
        Of its columns, in the data.
    origin : str or None
        For dates, the day from which days are counted.
    """

    variable: str
    kind: str
    levels: tuple[str, ...] = ()
    keeps_reference: bool = False
    knots: tuple[float, ...] = ()
    degree: int = 1
    means: tuple[float, ...] = ()
    origin: str | None = None

    @property
    def columns(self) -> list[str]:
        match self.kind:
            case "levels":
                return [f"{self.variable}[{level}]" for level in self.levels[not self.keeps_reference :]]
            case "spline":
                return [f"s({self.variable})[{i}]" for i in range(1, len(self.knots) - _CUBIC - 1)]
            case "log":
                return [f"log({self.variable})"]
        return [self.variable, *(f"{self.variable}^{power}" for power in range(2, self.degree + 1))]

    def values(self, column: pd.Series) -> pd.Series:
        """`column` as the model sees it: labels with the small groups pooled, or numbers, which for dates are days."""
        if self.kind == "levels":
            labels = _labels(column)
            return labels.where(labels.isin(self.levels) | column.isna(), POOLED) if POOLED in self.levels else labels
        return column if self.origin is None else days_since(self.origin, column)

    def matrix(self, column: pd.Series) -> np.ndarray:
        """The factor's columns for these values, rows x columns."""
        if self.kind == "levels":
            codes = pd.Index(self.levels).get_indexer(labels := self.values(column))
            if (codes < 0).any():
                raise InputError(
                    f'Column "{self.variable}" has the level {listing(labels[codes < 0].unique())}, which the model '
                    f"does not know. Its levels are {listing(self.levels, 20)}."
                )
            return (codes[:, None] == np.arange(not self.keeps_reference, len(self.levels))).astype(float)
        values = _numbers(self.values(column))
        if self.kind == "spline":
            from scipy.interpolate import BSpline

            # A cubic is no guide beyond the data, so values outside its range count as the nearest end.
            inside = np.clip(values, self.knots[0], self.knots[-1])
            return BSpline.design_matrix(inside, np.array(self.knots), _CUBIC).toarray()[:, 1:]
        if self.kind == "log":
            if (values <= 0).any():
                raise InputError(f"log({self.variable}) needs positive values, but found {values.min():g}.")
            return np.log(values)[:, None]
        return values[:, None] ** np.arange(1, self.degree + 1)


@saved("features.design")
@dataclass(frozen=True)
class Design:
    """A rule that turns a table into a matrix whose first column is the intercept.

    Attributes
    ----------
    terms : tuple of tuple of Factor
        Each term is the product of its factors.

    Examples
    --------
    >>> students = pd.DataFrame({"group": ["a", "b"] * 10, "age": range(20)})
    >>> Design.learn(students, "~ group + age").columns
    ['intercept', 'group[b]', 'age']
    """

    terms: tuple[tuple[Factor, ...], ...]

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        formula: Formula | None = None,
        *,
        columns: Iterable[str] | None = None,
        students: pd.Index | pd.Series | np.ndarray | None = None,
        of_students: bool = True,
    ) -> "Design":
        """Learn levels and knots from `table`, so that none of them describes fewer than 10 students.

        Parameters
        ----------
        table : DataFrame
            The variables.
        formula : str or list of terms, optional
            Such as "~ group * s(age)", or parsed. Without it, each of `columns` is a main effect.
        columns : iterable of str, optional
            By default, all.
        students : array-like, optional
            Each row's student. By default, the index.
        of_students : bool, default True
            False where the rows are not people, so that nothing is pooled.

        Returns
        -------
        Design
        """
        mentions = _mentions(table, formula, columns)
        owners = pd.factorize(table.index if students is None else students)[0] if of_students else None
        present = {frozenset(term) for term in [(), *mentions]}
        terms = []
        for term in mentions:
            # A factor needs its reference level only where the model lacks the term that would stand for it.
            lacking = {mention: frozenset(term) - {mention} not in present for mention in term}
            terms.append(tuple(_fitted_factor(m, table[m.variable], owners, lacking[m]) for m in term))
            if owners is not None:
                check_cells(pd.DataFrame({f.variable: f.values(table[f.variable]).array for f in terms[-1]}), owners)
        width = sum(np.prod([len(factor.columns) for factor in term], dtype=float) for term in terms)
        if width > MAX_COLUMNS:
            raise InputError(f"The covariates make {width:,.0f} columns, and the limit is {MAX_COLUMNS}. Use fewer.")
        return cls(tuple(terms))

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(factor.variable for term in self.terms for factor in term))

    @property
    def columns(self) -> list[str]:
        names = (":".join(parts) for term in self.terms for parts in product(*(factor.columns for factor in term)))
        return ["intercept", *names]

    def values(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table` as the model sees it: small groups are pooled, and dates are days. `matrix` takes either form."""
        factors = {factor.variable: factor for term in self.terms for factor in term if factor.variable in table}
        changed = {name: f.values(table[name]) for name, f in factors.items() if f.origin or POOLED in f.levels}
        return table.assign(**changed)

    def involves(self, variable: str) -> np.ndarray:
        """Which columns depend on `variable`."""
        used = [any(factor.variable == variable for factor in term) for term in self.terms]
        widths = [int(np.prod([len(factor.columns) for factor in term])) for term in self.terms]
        return np.repeat([False, *used], [1, *widths])

    def matrix(self, table: pd.DataFrame, *, without: Collection[str] = ()) -> np.ndarray:
        """The design matrix, rows x columns. The variables in `without` count as 1 in every product."""
        _check_names([name for name in self.variables if name not in without], table)

        def part(factor: Factor) -> np.ndarray:
            if factor.variable in without:
                return np.ones((len(table), len(factor.columns)))
            return factor.matrix(_complete(table[factor.variable]))

        return self._products(part, len(table))

    def row(self, values: Mapping[str, object]) -> np.ndarray:
        """The row of someone with these values, and the data's means for all else."""
        _check_names(values, pd.DataFrame(columns=self.variables))

        def part(factor: Factor) -> np.ndarray:
            if factor.variable in values:
                return factor.matrix(pd.Series([values[factor.variable]], index=["the setting"], name=factor.variable))
            return np.array([factor.means])

        return self._products(part, 1)[0]

    def _products(self, part: Callable[[Factor], np.ndarray], n_rows: int) -> np.ndarray:
        blocks = [np.ones((n_rows, 1))]
        for term in self.terms:
            block = blocks[0]
            for columns in map(part, term):
                block = (block[:, :, None] * columns[:, None, :]).reshape(n_rows, block.shape[1] * columns.shape[1])
            blocks.append(block)
        return np.hstack(blocks)


def used_variables(table: pd.DataFrame, formula: Formula | None, columns: Iterable[str] | None = None) -> list[str]:
    """The columns that `Design.learn` would use, so that rows with blanks can be set aside first."""
    return list(dict.fromkeys(mention.variable for term in _mentions(table, formula, columns) for mention in term))


def check_rank(matrix: np.ndarray, names: Sequence[str]) -> None:
    """Refuse a design matrix in which a column is constant or follows from others, and name them."""
    if len(matrix) < len(names):
        raise InputError(f"There are {len(names)} coefficients but only {len(matrix)} rows. Use fewer covariates.")
    lengths = np.linalg.norm(matrix, axis=0)
    triangle = np.asarray(np.linalg.qr(matrix / np.where(lengths > 0, lengths, 1), mode="r"))
    for j in np.flatnonzero(np.abs(np.diag(triangle)) < 1e-7)[:1]:
        if np.ptp(matrix[:, j]) <= 1e-7 * np.abs(matrix[:, j]).max():
            raise InputError(f'"{names[j]}" is the same for everyone, so it can have no effect. Leave it out.')
        loadings = np.linalg.solve(triangle[:j, :j], triangle[:j, j])
        others = [names[i] for i in range(1, j) if abs(loadings[i]) > 1e-6]
        raise InputError(
            f'"{names[j]}" follows exactly from {listing(others)}, so their effects cannot be told apart. '
            "Leave one of them out."
        )


def _mentions(table: pd.DataFrame, formula: Formula | None, columns: Iterable[str] | None) -> list[tuple[Mention, ...]]:
    if formula is None:
        terms: list[tuple[Mention, ...]] = [(Mention(name),) for name in (table if columns is None else columns)]
    else:
        terms = parse_formula(formula) if isinstance(formula, str) else list(formula)
    spelling = {str(name).casefold(): name for name in table}

    def as_in_table(mention: Mention) -> Mention:
        name = mention.variable
        return mention if name in table else replace(mention, variable=spelling.get(name.casefold(), name))

    terms = [tuple(map(as_in_table, term)) for term in terms]
    _check_names([mention.variable for term in terms for mention in term], table)
    return terms


def _check_names(names: Iterable[str], table: pd.DataFrame) -> None:
    if unknown := [name for name in dict.fromkeys(names) if name not in table]:
        raise InputError(f"There is no column {listing(unknown)}. The columns are: {listing(table, 30) or 'none'}.")


def _fitted_factor(mention: Mention, column: pd.Series, owners: np.ndarray | None, keeps_reference: bool) -> Factor:
    if owners is not None:
        owners = owners[column.notna()]
    column = column.dropna()
    origin = None
    if mention.transform != "levels":
        check_unmixed(column)
        if (dates := as_dates(column)) is not None:
            origin = f"{dates.mean():%Y-%m}-01"
            column = days_since(origin, dates)
    factor = replace(_learn_factor(mention, column, owners), keeps_reference=keeps_reference, origin=origin)
    return replace(factor, means=tuple(factor.matrix(column).mean(axis=0).tolist()))


def _learn_factor(mention: Mention, column: pd.Series, owners: np.ndarray | None) -> Factor:
    name = mention.variable
    argument = mention.argument
    kind = mention.transform or ("number" if pd.api.types.is_numeric_dtype(column) else "levels")
    if kind == "levels":
        return Factor(name, kind, levels=_levels(column, mention, owners))
    if kind in ("number", "log"):
        return Factor(name, kind)
    lowest, default = (_CUBIC, 5) if kind == "spline" else (1, 2)
    size = default if argument is None else argument
    distinct = np.unique(values := _numbers(column))
    if not isinstance(size, int) or not lowest <= size < min(len(distinct), 31):
        raise InputError(
            f'A {kind} in "{name}" cannot have {size} degrees of freedom: it needs {lowest} to 30, and fewer than '
            f"the column's {len(distinct)} distinct values."
        )
    if kind == "polynomial":
        return Factor(name, kind, degree=size)
    shares = np.linspace(0, 1, size - 1)
    knots = np.quantile(values, shares) if owners is None else public_quantiles(values, shares, owners)
    if knots[0] == knots[-1]:
        raise InputError(f'There are too few students for a spline in "{name}". Use it as a plain number.')
    if (np.diff(knots) <= 0).any():  # heavy ties
        knots = np.quantile(distinct, shares) if owners is None else np.linspace(knots[0], knots[-1], len(knots))
    return Factor(name, kind, knots=tuple(np.pad(knots, _CUBIC, mode="edge").tolist()))


def _levels(column: pd.Series, mention: Mention, owners: np.ndarray | None) -> tuple[str, ...]:
    name = mention.variable
    distinct = column.drop_duplicates()
    ordered = isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(column)
    levels = list(_labels(distinct.sort_values()) if ordered else _labels(distinct).sort_values().unique())
    if len(levels) < 2:
        raise InputError(f'"{name}" is the same for everyone, so it can have no effect. Leave it out.')
    if len(levels) > min(MAX_LEVELS, max(2, len(column) // 2)):
        raise InputError(
            f'Column "{name}" has {len(levels):,} different values in {len(column):,} rows: too many for a factor '
            f"(the limit is {MAX_LEVELS}, with two rows a level). Leave it out by naming the columns to use."
        )
    if owners is not None and POOLED in (kept := set(pool_small_groups(_labels(column), pd.Series(owners)))):
        levels = [*(level for level in levels if level in kept - {POOLED}), POOLED]
        if len(levels) < 2:
            raise InputError(
                f'"{name}" does not make two groups of {FEWEST_STUDENTS} or more students, and results that may be '
                "passed on describe no fewer. Leave it out by naming the columns to use."
            )
        note(f'In "{name}", the groups of fewer than {FEWEST_STUDENTS} students were pooled as "{POOLED}".')
    if mention.argument is not None:
        if (reference := _labels(pd.Series([mention.argument])).iloc[0]) not in levels:
            raise InputError(f'Column "{name}" has no level "{reference}". Its levels are {listing(levels, 20)}.')
        levels.sort(key=lambda level: level != reference)
    return tuple(levels)


def _labels(column: pd.Series) -> pd.Series:
    """Levels as text, so that 1, 1.0 and "1" are one level."""
    return column.astype(str).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def _numbers(column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float)
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(
            f'Column "{column.name}" must hold numbers, but has "{column.iloc[bad[0]]}" for "{column.index[bad[0]]}".'
        )
    return values


def _complete(column: pd.Series) -> pd.Series:
    if column.isna().any():
        raise InputError(f'Column "{column.name}" is blank for {listing(column.index[column.isna()])}. Fill it in.')
    return column
