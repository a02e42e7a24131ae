"""Item parameters in the form that is usually reported, with standard errors by the delta method."""

import numpy as np
import pandas as pd

from mixdiag.irt.estimation.free_parameters import Parameters
from mixdiag.irt.parameters import GUESSING, SLOPE, Curves


def item_table(curves: Curves, parameters: Parameters, covariance: np.ndarray | None = None) -> pd.DataFrame:
    """One row per item. `covariance` begins with the numbered parameters; without it, there are no errors.

    A threshold is the ability at which a score and the one below are equally likely; the difficulty is their mean.
    """
    varies = parameters.free
    numbers = parameters.numbers
    items = np.arange(len(curves.top))
    blocks = np.full((*varies.shape, varies.shape[1]), np.nan)
    if covariance is not None:
        blocks = np.where(varies[:, :, None] & varies[:, None], covariance[numbers[:, :, None], numbers[:, None]], 0.0)
        blocks[~varies.any(axis=1)] = np.nan

    def location(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = curves.slopes * (upper - lower)
        value = (curves.intercepts[items, lower] - curves.intercepts[items, upper]) / scale
        gradient = np.zeros(curves.values.shape)
        gradient[:, SLOPE] = -value / curves.slopes
        gradient[items, 1 + lower] = 1 / scale
        gradient[items, 1 + upper] = -1 / scale
        defined = curves.possible[items, lower] & curves.possible[items, upper]
        variance = np.einsum("jp,jpq,jq->j", gradient, blocks, gradient)
        return np.where(defined, value, np.nan), np.where(defined, np.sqrt(np.abs(variance)), np.nan)

    columns = {"difficulty": location(curves.possible.argmax(axis=1), curves.top)}
    slope_error = np.where(varies[:, SLOPE], np.sqrt(blocks[:, SLOPE, SLOPE]), np.nan)
    columns["discrimination"] = curves.slopes, slope_error
    if parameters.model == "3pl":
        guessing = curves.guessing
        error = guessing * (1 - guessing) * np.sqrt(blocks[:, GUESSING, GUESSING])
        columns["guessing"] = guessing, np.where(varies[:, GUESSING], error, np.nan)
    for level in curves.levels[1:] if curves.top.max() > 1 else ():
        columns[f"threshold_{level}"] = location(np.full_like(items, level - 1), np.full_like(items, level))
    named = {name + suffix: pair[i] for name, pair in columns.items() for i, suffix in enumerate(("", "_se"))}
    return pd.DataFrame(named | {"max_score": curves.top})


def curve_tables(curves: Curves, items: tuple[str, ...], mean: float, sd: float) -> dict[str, pd.DataFrame]:
    """`response_curves` by item and the whole test's `information`, around the `mean` of ability."""
    abilities = mean + max(sd, 1.0) * np.linspace(-4, 4, 41)
    at = curves.at(abilities)
    expected = curves.levels @ at.probabilities
    information = at.information()
    by_item = {
        "item": np.repeat(items, len(abilities)),
        "ability": np.tile(abilities, len(items)),
        "expected_score": expected.ravel(),
        "information": information.ravel(),
    }
    whole = {"ability": abilities, "expected_score": expected.sum(axis=0), "information": information.sum(axis=0)}
    return {
        "response_curves": pd.DataFrame(by_item),
        "information": pd.DataFrame(whole).assign(se=information.sum(axis=0) ** -0.5),
    }
