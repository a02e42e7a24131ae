"""The fit of several models to the same data, and tests between those that are nested."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing, option
from mixdiag.core.parallel import map_blocks, single_threaded_blas
from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.checks.diagnostic import as_classes
from mixdiag.diagnosis.checks.likelihood_ratios import DRAWS, null_distribution, sequential_p_value
from mixdiag.diagnosis.checks.nesting import why_not_nested
from mixdiag.irt import IRTResult
from mixdiag.latent.checks import Checks, overall_checks
from mixdiag.stats.criteria import information_criteria

Fits = Mapping[str, LCDMResult | IRTResult]

# The 3PL is absent: it has priors, and the 2PL lies on its boundary.
_WITH_FREE_SLOPES = {"rasch": "2pl", "pcm": "gpcm"}
_ROUNDING = 0.05  # of a log-likelihood
_MOST_BOOTSTRAP_CELLS = 2 * 10**6  # students x items x classes, up to which samples are simulated unasked
_MOST_CHECKED_TOGETHER = 4 * 10**6  # students x items, above which one model's checks keep all cores busy


def model_table(results: Fits, search_gain: float) -> pd.DataFrame:
    """One row per model. Single items are checked only under that with the lowest BIC.

    `search_gain` is the log-likelihood that the diagnostic models owe to a Q-matrix learned from these students.
    """
    rows = {}
    for name, fit in results.items():
        is_diagnosis = isinstance(fit, LCDMResult)
        earned = fit.log_likelihood - search_gain * is_diagnosis
        rows[name] = {
            "model": name,
            "family": "diagnostic" if is_diagnosis else "irt",
            "n_parameters": fit.n_parameters,
            "n_distinguishable_classes": fit.model.twins.max() + 1 if isinstance(fit, LCDMResult) else None,
            "log_likelihood": fit.log_likelihood,
            **information_criteria(earned, fit.n_parameters, fit.n_students),
        }
    best = str(pd.Series({name: row["bic"] for name, row in rows.items()}).idxmin())
    for name, checks in _checks(results, best).items():
        fit = results[name]
        own = fit.fit_cautions if isinstance(fit, LCDMResult) else fit.estimation_cautions
        about_the_model = [text for text in own if option("method", "bayes") not in text]  # and not about verdicts
        statistics = {key: checks.statistics.get(key) for key in ("m2", "m2_df", "m2_p_value", "rmsea", "srmsr")}
        rows[name] |= {key: np.nan if value is None else value for key, value in statistics.items()}
        rows[name] |= {
            "converged": fit.converged,
            "notes": " ".join([*about_the_model, *checks.cautions, *checks.withheld]),
        }
    return pd.DataFrame(list(rows.values())).astype({"m2_df": "Int64", "n_distinguishable_classes": "Int64"})


def _checks(results: Fits, best: str) -> dict[str, Checks]:
    """All checks of the `best` model, and the overall ones of the others. Models that are the same share them."""
    originals = _originals(results)

    def check(name: str) -> Checks:
        fit = results[name]
        if name == originals[best]:
            return fit.checks
        return overall_checks(as_classes(fit, merged=True) if isinstance(fit, LCDMResult) else fit.as_classes())

    distinct = list(dict.fromkeys(originals.values()))
    sample = results[best].sample
    each = map_blocks if sample is not None and sample.scores.size <= _MOST_CHECKED_TOGETHER else map
    with single_threaded_blas():
        found = dict(zip(distinct, each(check, distinct), strict=True))
    return {name: found[original] for name, original in originals.items()}


def _originals(results: Fits) -> dict[str, str]:
    """For each model the first that is the same, as DINA and the LCDM are when every item has one attribute."""

    def is_same(one: LCDMResult | IRTResult, other: LCDMResult | IRTResult) -> bool:
        if not (isinstance(one, LCDMResult) and isinstance(other, LCDMResult)):
            return False
        is_level = one.n_parameters == other.n_parameters and abs(one.log_likelihood - other.log_likelihood) < _ROUNDING
        return is_level and not why_not_nested(one, other)

    return {
        name: next(first for first, other in results.items() if other is fit or is_same(other, fit))
        for name, fit in results.items()
    }


def nested_pairs(results: Fits) -> list[tuple[str, str]]:
    """Each model with each one that contains it; of models that are the same for this Q-matrix, the first."""
    pairs = []
    for name, other in permutations(dict.fromkeys(_originals(results).values()), 2):
        reduced, full = results[name], results[other]
        if isinstance(reduced, LCDMResult) and isinstance(full, LCDMResult):
            is_nested = reduced.n_parameters < full.n_parameters and not why_not_nested(reduced, full)
        else:
            is_nested = _WITH_FREE_SLOPES.get(name) == other and _has_forms(reduced) <= _has_forms(full)
        if is_nested:
            pairs.append((name, other))
    return pairs


def _has_forms(fit: LCDMResult | IRTResult) -> bool:
    return isinstance(fit, IRTResult) and fit.forms is not None


def likelihood_ratios(
    results: Fits, pairs: Sequence[tuple[str, str]], *, is_complex: bool, draws: int | None, seed: int
) -> pd.DataFrame:
    """The test of each of the nested `pairs`, with a `note` where it has no p-value."""
    rows = []
    for name, other in pairs:
        reduced, full = results[name], results[other]
        statistic = 2 * (full.log_likelihood - reduced.log_likelihood)
        df = full.n_parameters - reduced.n_parameters
        p_value, n_drawn, method, note = np.nan, 0, "", ""
        if is_complex:
            note = (
                "With weights or clusters, likelihood ratios have no p-values. If the students are independent, use "
                f"{option('cluster', 'none')}."
            )
        elif statistic < -2 * _ROUNDING:
            note = f"{other} fits worse than {name}, which it contains. Raise {option('starts')}."
        elif not (reduced.converged and full.converged):
            note = "A model that did not converge cannot be tested."
        elif not (isinstance(reduced, LCDMResult) and isinstance(full, LCDMResult)):
            p_value, method = float(chdtrc(df, max(statistic, 0.0))), "chi-square"
        else:
            method, simulate = null_distribution(reduced, full, draws or DRAWS, seed)
            if method == "bootstrap" and draws is None and _is_large(full):
                note = (
                    f"Some likelihood ratios need a bootstrap, which is slow here. Ask with {option('draws', DRAWS)}."
                )
            else:
                p_value, n_drawn = sequential_p_value(statistic / 2, simulate, draws or DRAWS)
        rows.append((name, other, statistic, df, p_value, n_drawn, method, note))
    table = pd.DataFrame(rows, columns=["reduced", "full", "statistic", "df", "p_value", "draws", "method", "note"])
    return table.astype({"statistic": float, "df": int, "p_value": float, "draws": int})


def _is_large(fit: LCDMResult) -> bool:
    return fit.n_students * fit.model.success.size > _MOST_BOOTSTRAP_CELLS


def cautions(models: pd.DataFrame, tests: pd.DataFrame, *, is_complex: bool) -> Iterator[str]:
    """About the `model_table` and the `likelihood_ratios`."""
    if not models["converged"].all():
        yield Caution(
            Concern.CONVERGENCE, f"These models did not converge: {listing(models.loc[~models['converged'], 'model'])}."
        )
    yield from filter(None, tests["note"].unique())
    if models["n_distinguishable_classes"].nunique() > 1:
        yield (
            "The diagnostic models differ in the profiles that they can tell apart. Their parameter counts include "
            "proportions that the data do not determine, so AIC and BIC are harsh on those that tell fewer apart."
        )
    if is_complex:
        yield "With weights or clusters, AIC and BIC are only a rough guide."
    if notes := models.loc[models["bic"].idxmin(), "notes"]:
        yield f"On the model with the lowest BIC: {notes}"
