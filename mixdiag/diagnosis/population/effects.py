"""What covariates go with mastery: marginal effects on the share who master, and the structure's own coefficients."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from mixdiag.diagnosis.estimation.assembly import scaling
from mixdiag.diagnosis.estimation.structures import HigherOrder, LogLinear, softmax
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.diagnosis.population.errors import error_columns
from mixdiag.diagnosis.uncertainty.derivatives import Derivatives
from mixdiag.diagnosis.uncertainty.inference import Inference
from mixdiag.stats.significance import adjusted, t_test

if TYPE_CHECKING:
    from mixdiag.features.design.matrices import Design

_NUDGE = 1e-5  # standard deviations of a covariate
_SEPARATED = 4.0  # logits for each standard deviation: a coefficient or an error above this has run off


class _Change(NamedTuple):
    """Everyone's covariates, with one of them set to two values that are `size` apart."""

    variable: str
    term: str
    reference: str
    before: pd.DataFrame
    after: pd.DataFrame
    size: float = 1.0
    sd: float = np.nan


def _changes(regression: "Design", table: pd.DataFrame, shares: np.ndarray) -> Iterator[_Change]:
    factors = {factor.variable: factor for term in regression.terms for factor in term}
    for name, factor in factors.items():
        if factor.kind == "levels":
            reference, *levels = factor.levels
            for level in levels:
                before = table.assign(**{name: reference})
                after = table.assign(**{name: level})
                yield _Change(name, f"{name}[{level}]", reference, before, after)
            continue
        values = table[name].to_numpy(float)
        if len(distinct := np.unique(values)) == 2:
            low, high = distinct
            yield _Change(name, name, f"{low:g}", table.assign(**{name: low}), table.assign(**{name: high}), high - low)
        else:
            sd = float(np.sqrt(shares @ (values - shares @ values) ** 2))
            yield _Change(name, name, "", table, table.assign(**{name: values + _NUDGE * sd}), _NUDGE * sd, sd)


def covariate_effects(model: ClassModel, inference: Inference) -> pd.DataFrame | None:
    """Average marginal effects: how the share who master changes with one covariate, the others as they are.

    Unlike a coefficient, such an effect does not hold the other attributes fixed, and is finite under separation.
    """
    regression = model.population.regression
    sample = inference.sample
    at = inference.derivatives
    if regression is None:
        return None
    structure = at.problem.structure
    to_scaled = scaling(sample, model.population)
    logits = structure.logits(at.structure_values)
    covariates = regression.values(sample.extras[regression.variables])
    # Students in one row of the design differ at most in a covariate that an interaction multiplies by zero.
    kinds = covariates.groupby(regression.variables, sort=False).ngroup().to_numpy()
    examples = np.unique(kinds, return_index=True)[1]
    rows = np.asarray(sample.rows)[examples]
    shares = np.bincount(kinds, sample.student_weights()) / len(kinds)
    row_shares = at.problem.sizes / at.problem.sizes.sum()
    gram = structure.design.T * row_shares @ structure.design

    def effect_of(change: _Change) -> pd.DataFrame:
        before, after = (regression.matrix(table) @ to_scaled for table in (change.before, change.after))
        own = (softmax(after @ logits) - softmax(before @ logits)) @ structure.patterns / change.size
        estimates = shares @ own
        by_row = np.column_stack([np.bincount(rows, shares * column) for column in own.T]) / row_shares[:, None]

        def gradients(d: Derivatives) -> np.ndarray:
            moved = d.of_mastery_rates(after, shares) - d.of_mastery_rates(before, shares)
            return d.padded(structure=moved / change.size)

        errors, status = inference.standard_errors(
            gradients,
            on_boundary=np.zeros(len(estimates), bool),
            about=np.eye(len(estimates), dtype=bool),
            by_row=by_row - estimates,
        )
        loadings = structure.design @ np.linalg.solve(gram, shares @ (after - before))  # as in a linear regression
        factor, freedom = sample.survey.adjustment(loadings[sample.rows] * sample.student_weights())
        spread = error_columns(inference, gradients, errors * factor)
        test = t_test(estimates, spread["se"], freedom)
        described = {"attribute": model.qmatrix.attributes, "term": change.term}
        return pd.DataFrame(described).assign(
            variable=change.variable,
            reference=change.reference,
            estimate=estimates,
            **spread,
            lower=test["lower"],
            upper=test["upper"],
            p_value=test["p_value"],
            sd=change.sd,
            status=status,
        )

    changes = _changes(regression, covariates.iloc[examples], shares)
    table = pd.concat(map(effect_of, changes), ignore_index=True)
    table.insert(list(table).index("p_value") + 1, "p_adjusted", adjusted(table["p_value"]))
    return table


def structure_table(model: ClassModel, inference: Inference) -> pd.DataFrame | None:
    """The slopes and intercepts of a higher-order structure, or the coefficients of covariates per unit as given."""
    at = inference.derivatives
    population = model.population
    attributes = model.qmatrix.attributes
    structure = at.problem.structure
    if isinstance(structure, HigherOrder):
        levels = {"group": population.group_names or [""], "term": ["slope", "intercept"], "attribute": attributes}
        reported = np.eye(structure.n_parameters)
        spreads = np.zeros(len(reported))
    elif isinstance(structure, LogLinear) and population.regression is not None:
        first = int(structure.associated)
        levels = {"group": [""], "term": population.regression.columns[first:], "attribute": attributes}
        reported = np.kron(scaling(inference.sample, population)[first:, first:], np.eye(len(attributes)))
        reported = np.pad(reported, [(0, 0), (structure.n_intercepts, 0)])
        spreads = np.repeat(inference.sample.design.std(axis=0)[first:], len(attributes))
    else:
        return None
    estimates = reported @ at.structure_values
    errors, status = inference.standard_errors(
        lambda d: d.padded(structure=reported @ d.of_structure_values),
        on_boundary=np.abs(reported) @ ~at.free_structure > 0,
        about=np.resize(np.eye(len(attributes), dtype=bool), (len(reported), len(attributes))),
    )
    separated = np.fmax(errors, np.abs(estimates) * (status != "estimated")) * spreads > _SEPARATED
    estimates[separated] = errors[separated] = np.nan
    table = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
    table = table[["group", "attribute", "term"] if population.group_names else ["attribute", "term"]]
    status = np.where(separated, "separated", status)
    return table.assign(estimate=estimates, se=errors, **inference.wald(estimates, errors), status=status)
