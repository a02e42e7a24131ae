"""The two-step procedure for an LCDM: its intercepts and main effects, regressed on item features."""

from typing import TYPE_CHECKING

import pandas as pd

from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.data import match_names
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS
from mixdiag.explanation.two_step import two_step
from mixdiag.features import ItemFeatures

if TYPE_CHECKING:
    from mixdiag.diagnosis import LCDMResult

_INFINITE_LOGIT = 8.0  # an estimate beyond it stands for a probability of 0 or 1


def explain_lcdm(diagnosis: "LCDMResult", features: pd.DataFrame | ItemFeatures) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Regress each item's intercept, and the mean of its main effects, on its features.

    An item that needs several attributes shares its discrimination among them, so their number is held fixed as the
    further term `n_attributes`.

    Parameters
    ----------
    diagnosis : LCDMResult
        The fitted model.
    features : DataFrame or ItemFeatures
        Numbers, with a row for each item.

    Returns
    -------
    coefficients, variance_explained : DataFrame
        The coefficients have t intervals.
    """
    values = features.values[list(features.screened)] if isinstance(features, ItemFeatures) else features.astype(float)
    table, qmatrix = diagnosis.parameters, diagnosis.model.qmatrix
    rows = match_names(qmatrix.items, list(values.index))
    found = {item: row for item, row in zip(qmatrix.items, rows, strict=True) if row is not None}
    values = values.iloc[list(found.values())].set_axis(list(found)).dropna()
    values = values.assign(n_attributes=pd.Series(qmatrix.matrix.sum(axis=1), list(qmatrix.items)))

    on_logits = table["model"].isin([name for name, model in ITEM_MODELS.items() if model.link == "logit"])
    is_binary = table.groupby("item")["step"].transform("nunique") <= 1
    usable = on_logits & is_binary & table["item"].isin(values.index)
    usable &= (table["status"] != "undetermined") & (table["estimate"].abs() < _INFINITE_LOGIT)
    parts = []
    for name, terms in [("intercept", ["intercept"]), ("main_effect", qmatrix.attributes)]:
        wanted = table["term"].isin(terms)
        whole = usable[wanted].groupby(table["item"], sort=False).all()
        whole = whole.reindex(table["item"].unique(), fill_value=False)
        estimates = table[wanted].groupby("item")["estimate"].mean()[whole.index[whole]]
        if not whole.all():
            warn(
                f"The regression of the LCDM's {name.replace('_', ' ')}s leaves out {listing(whole.index[~whole])}: an "
                "item needs such a term (in DINA, one attribute), features, "
                "right-or-wrong scores, a logit link, and finite, determined estimates."
            )
        varying = values.loc[:, values.loc[estimates.index].nunique() > 1]
        parts.append(two_step({name: estimates}, varying))
    if not (parts := [part for part in parts if len(part[0])]):
        raise InputError(
            "Too few of the LCDM's items can be regressed on these features. Check that it was fitted to the same "
            f"items, with a logit link, and name fewer features with {option('features')}."
        )
    coefficients, fits = (pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True))
    return coefficients, fits
