"""Tables that summarise draws."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from mixdiag.explanation.estimation.drawing import Fit, reported
from mixdiag.explanation.estimation.item_prior import PARAMETERS
from mixdiag.explanation.estimation.posterior import Draws

_INTERVAL = (0.025, 0.975)
_TRACE_LENGTH = 100  # draws a chain
_TRACES_OF_A_KIND = 6


def with_intercept(features: pd.DataFrame) -> np.ndarray:
    return np.column_stack([np.ones(len(features)), features.to_numpy(dtype=float)])


def estimate_and_interval(name: str, values: np.ndarray, widened: np.ndarray | None = None) -> pd.DataFrame:
    """The columns `<name>`, `<name>_lower` and `<name>_upper`, from draws x quantities.

    The interval is that of the `widened` draws, if there are any.
    """
    lower, upper = np.quantile(values if widened is None else widened, _INTERVAL, axis=0)
    return pd.DataFrame({name: values.mean(axis=0), f"{name}_lower": lower, f"{name}_upper": upper})


def in_order(table: pd.DataFrame, **orders: Sequence[str]) -> pd.DataFrame:
    """The rows sorted by the named columns, each in the order given for it."""
    keys = [pd.Index(order).get_indexer(table[column]) for column, order in orders.items()]
    return table.iloc[np.lexsort(keys[::-1])].reset_index(drop=True)


def parameter_table(
    fit: Fit, widened: Draws, *, items: pd.Index, attributes: pd.Index, terms: Sequence[str]
) -> pd.DataFrame:
    """Every parameter's summary, in the order of the draws' columns. SDs and intervals are of the `widened` draws."""
    draws = reported(widened)
    names = {"guess": items, "slip": items, "slope": attributes, "attribute_intercept": attributes}
    names |= {f"coefficients_{parameter}": terms for parameter in PARAMETERS}
    values = np.hstack(list(draws.values()))
    table = pd.DataFrame([(kind, name) for kind in draws for name in names.get(kind, [""])], columns=["kind", "name"])
    table["estimate"] = np.hstack([drawn.mean(axis=0) for drawn in reported(fit.draws).values()])
    table["sd"] = values.std(axis=0, ddof=1)
    table["lower"], table["upper"] = np.quantile(values, _INTERVAL, axis=0)
    for column in ("r_hat", "ess", "ess_tail"):
        table[column] = getattr(fit.sample.mixing, column) if fit.sample else np.nan
    return table


def labels(parameters: pd.DataFrame) -> list[str]:
    """Names such as `guess[item_1]` for the rows of the parameter table."""
    return [f"{kind}[{name}]" if name else kind for kind, name in zip(parameters.kind, parameters.name, strict=True)]


def coefficient_table(parameters: pd.DataFrame, draws: Draws, features: pd.DataFrame) -> pd.DataFrame:
    """The regressions' rows of the parameter table, with each effect per SD of its feature and its sign's chance."""
    table = parameters[parameters["kind"].str.startswith("coefficients_")].drop(columns="ess_tail")
    positive = [share for kind in table["kind"].unique() for share in (draws[kind] > 0).mean(axis=0)]
    table = table.rename(columns={"kind": "parameter", "name": "term"})
    table["parameter"] = table["parameter"].str.removeprefix("coefficients_")
    for column in ("estimate", "lower", "upper"):
        table[f"{column}_per_sd"] = table[column] * features.std().reindex(table["term"]).to_numpy()
    return table.assign(p_positive=np.array(positive, dtype=float))


def trace_table(fit: Fit, parameters: pd.DataFrame) -> pd.DataFrame:
    """Thinned chains of the parameters that mix worst, the slowest first: some of each kind."""
    if fit.sample is None:
        return pd.DataFrame(columns=["parameter", "chain", "draw", "value"])
    n_chains, n_draws, _ = fit.sample.points.shape
    shown = parameters.sort_values("ess", kind="stable").groupby("kind").head(_TRACES_OF_A_KIND)
    kept = np.arange(0, n_draws, -(-n_draws // _TRACE_LENGTH))
    values = np.hstack(list(reported(fit.draws).values()))[:, shown.index].T.reshape(-1, n_chains, n_draws)
    rows = pd.MultiIndex.from_product(
        [labels(shown), range(1, n_chains + 1), kept + 1], names=["parameter", "chain", "draw"]
    )
    return rows.to_frame(index=False).assign(value=values[..., kept].ravel())


def item_table(logits: Draws, widened: Draws | None = None) -> pd.DataFrame:
    """Guess, slip and quality, from the logits' draws x items. Intervals are of the `widened` draws, if any."""

    def quantities(draws: Draws) -> Draws:
        guess, slip = expit(draws["guess"]), expit(draws["slip"])
        return {"guess": guess, "slip": slip, "quality": 1 - slip - guess}

    spread = quantities(widened) if widened else {}
    parts = [estimate_and_interval(name, values, spread.get(name)) for name, values in quantities(logits).items()]
    return pd.concat(parts, axis=1)


def contribution_table(draws: Draws, features: pd.DataFrame) -> pd.DataFrame:
    """For each item and feature, what the item owes to its value not being the test's average."""
    quality = expit(-draws["slip"]) - expit(draws["guess"])
    parts = []
    for term, (feature, column) in enumerate(features.items(), start=1):
        deviations = (column - column.mean()).to_numpy()
        shifts = {
            name: draws[key][:, [term]] * deviations if (key := f"coefficients_{name}") in draws else np.zeros((1, 1))
            for name in PARAMETERS
        }
        if_average = expit(shifts["slip"] - draws["slip"]) - expit(draws["guess"] - shifts["guess"])
        part = pd.DataFrame({"item": features.index, "feature": feature, "value": column.to_numpy()})
        for name in PARAMETERS:
            part[f"{name}_effect"] = shifts[name].mean(axis=0) if f"coefficients_{name}" in draws else np.nan
        part = part.join(estimate_and_interval("quality_effect", quality - if_average))
        parts.append(part.assign(p_harmful=((quality < if_average) & (deviations != 0)).mean(axis=0)))
    return pd.concat(parts, ignore_index=True)


def main_features(contributions: pd.DataFrame, n_coefficients: int) -> pd.DataFrame:
    """By item, the feature that costs it most quality, and whether the item's value is high or low.

    A feature is named only if its harm is clear at a level that allows for the search among all the coefficients.
    """
    averages = contributions.groupby("feature")["value"].transform("mean")
    table = contributions.assign(level=np.where(contributions["value"] > averages, "high", "low"))
    harmful = table[table["p_harmful"] >= 1 - _INTERVAL[0] / n_coefficients]
    worst = harmful.sort_values("quality_effect", kind="stable").drop_duplicates("item").set_index("item")
    names = ["main_feature", "main_feature_level", "main_feature_value", "main_feature_effect"]
    return worst[["feature", "level", "value", "quality_effect"]].set_axis(names, axis="columns")


def variance_explained(draws: Draws, features: pd.DataFrame) -> pd.DataFrame:
    """The share of the logits' variance that is not residual, draw by draw (Gelman & Pardoe, 2006).

    Uncertainty in the coefficients counts against it, as in an adjusted R-squared.
    """
    names = [name for name in PARAMETERS if f"log_residual_sd_{name}" in draws]
    shares = np.empty((len(draws["guess"]), len(names)))
    for column, name in enumerate(names):
        residuals = draws[name] - draws[f"coefficients_{name}"] @ with_intercept(features).T
        shares[:, column] = 1 - residuals.var(axis=1) / draws[name].var(axis=1)
    return estimate_and_interval("r2_model", shares).assign(parameter=pd.array(names, dtype="str"))
