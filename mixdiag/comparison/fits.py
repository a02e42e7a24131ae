"""The fit of several models to the same data, and tests between those that are nested."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mixdiag.core.errors import listing
from mixdiag.diagnosis import LCDMResult
from mixdiag.irt import IRTResult
from mixdiag.stats.criteria import information_criteria

# The 3PL is absent: it has priors, and the 2PL lies on its boundary.
_NESTED = (
    *((reduced, "lcdm") for reduced in ("dina", "dino", "crum", "rrum", "nida")),
    ("nida", "rrum"),
    ("rasch", "2pl"),
    ("pcm", "gpcm"),
)
_ROUNDING = 0.05  # of a log-likelihood


def model_table(results: Mapping[str, LCDMResult | IRTResult]) -> pd.DataFrame:
    """One row per model. Standard errors are not needed for it, and are not worked out."""
    rows = []
    for name, fit in results.items():
        own = fit.fit_cautions if isinstance(fit, LCDMResult) else fit.estimation_cautions
        statistics = {key: fit.checks.statistics[key] for key in ("m2", "m2_df", "m2_p_value", "rmsea", "srmsr")}
        rows.append(
            {
                "model": name,
                "family": "diagnostic" if isinstance(fit, LCDMResult) else "irt",
                "n_parameters": fit.n_parameters,
                "n_distinguishable_classes": fit.model.twins.max() + 1 if isinstance(fit, LCDMResult) else None,
                "log_likelihood": fit.log_likelihood,
                **information_criteria(fit.log_likelihood, fit.n_parameters, fit.n_students),
                **{key: np.nan if value is None else value for key, value in statistics.items()},
                "converged": fit.converged,
                "notes": " ".join([*own, *fit.checks.cautions, *fit.checks.withheld]),
            }
        )
    return pd.DataFrame(rows).astype({"m2_df": "Int64", "n_distinguishable_classes": "Int64"})


def likelihood_ratios(models: pd.DataFrame, *, tested: bool) -> pd.DataFrame:
    """A test of each reduced model against a fuller one, unless they are the same model for this Q-matrix."""
    fits = models.set_index("model")[["log_likelihood", "n_parameters"]]
    rows = [(a, b, *(fits.loc[b] - fits.loc[a]) * [2, 1]) for a, b in _NESTED if a in fits.index and b in fits.index]
    table = pd.DataFrame(rows, columns=["reduced", "full", "statistic", "df"]).astype({"statistic": float, "df": int})
    table = table[table["df"] > 0].reset_index(drop=True)
    # If the models can tell different profiles apart, their parameter counts do not give the degrees of freedom.
    classes = models.set_index("model")["n_distinguishable_classes"].fillna(0)
    alike = classes[table["reduced"]].to_numpy() == classes[table["full"]].to_numpy()
    valid = (table["statistic"] > -2 * _ROUNDING) & alike & tested
    return table.assign(p_value=np.where(valid, chdtrc(table["df"], table["statistic"].clip(lower=0)), np.nan))


def cautions(models: pd.DataFrame, *, is_complex: bool) -> Iterator[str]:
    log_likelihood = models.set_index("model")["log_likelihood"]
    if not models["converged"].all():
        yield f"These models did not converge: {listing(models.loc[~models['converged'], 'model'])}."
    for reduced, full in _NESTED:
        if log_likelihood.get(reduced, np.nan) > log_likelihood.get(full, np.nan) + _ROUNDING:
            yield f"{full} fits worse than {reduced}, which it contains, so it missed its maximum. Raise --starts."
    if models["n_distinguishable_classes"].nunique() > 1:
        yield (
            "The diagnostic models differ in the profiles that they can tell apart. Their parameter counts include "
            "proportions that the data do not determine, so AIC and BIC are harsh on them, and some likelihood "
            "ratios have no p-value. With --structure higher-order the comparison is fair."
        )
    if is_complex:
        yield "With weights or clusters, likelihood ratios have no p-values, and AIC and BIC are only a rough guide."
    if notes := models.loc[models["bic"].idxmin(), "notes"]:
        yield f"On {models.loc[models['bic'].idxmin(), 'model']}, which has the lowest BIC: {notes}"
