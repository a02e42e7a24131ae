"""A subset of item features that can be told apart, with the reason for each one that is dropped."""

import re

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError

# Every measure of wording. Of two that are related the one named first is kept. Those of the IE-HO-DINA paper lead.
MEASURES = (
    "word_count", "long_word_share", "difficult_word_count", "adjective_count", "adverb_count", "word_frequency",
    "function_word_share", "difficult_word_share", "number_count", "negation_count", "option_count", "key_extra_words",
    "key_extra_stem_overlap", "option_similarity", "mean_sentence_length", "word_rarity", "symbol_count",
    "sentence_count", "command_count", "question_count", "proper_noun_count", "pronoun_count", "noun_share",
    "verb_share", "option_stem_overlap", "option_word_count", "option_length_sd", "option_long_word_share",
    "option_wordless_share", "rarest_word_rarity", "type_token_ratio", "mean_word_length", "longest_word_length",
    "noun_count", "verb_count", "preposition_count", "conjunction_count", "comma_count", "long_word_count",
    "function_word_count", "distinct_term_count", "distinct_word_count", "letter_count",
)  # fmt: skip

_ITEMS_PER_FEATURE = 4
_MAX_VIF = 5
_FEWEST_THAT_DIFFER = 3
_EXACT = 1e-9

IS_STATISTIC = "named like a statistic of the answers"
_STATISTIC = re.compile(
    r"p(val(ue)?|plus)?|(p|prop(ortion)?|percent(age)?|pct|share|n)(correct|right)|facility|meanscore|ri[tr]"
    r"|(point)?biserial|r?p(t)?bis|itemtotal.*|irt[abc]|[abc]param(eter)?|(in|out)fit"
)
_STATISTIC_OR_RATING = re.compile(r"(item|irt)?(difficulty|discrimination|guess(ing)?|slip(ping)?|quality)")


def bare(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def statistics_among(values: pd.DataFrame) -> list[str]:
    """The columns named like results, which would explain the answers by themselves. Whole numbers may be ratings."""
    fractional = [name for name, column in values.items() if (column % 1 > 0).any()]
    # Without stems, a and b may just be the names of ready features.
    is_calibrated = "word_count" in values and {"a", "b"} <= set(map(bare, map(str, fractional)))
    return [
        name
        for name in values
        if _STATISTIC.fullmatch(key := bare(name))
        or (name in fractional and (_STATISTIC_OR_RATING.fullmatch(key) or (is_calibrated and key in ("a", "b", "c"))))
    ]


def screen_features(values: pd.DataFrame, max_correlation: float = 0.3) -> pd.DataFrame:
    """Decide on each column of items x features `values`: `feature`, `kept`, `reason`. No response is looked at.

    The user's own columns stay unless they are results, have blanks, are constant, or follow exactly from each other.
    Measures are then added in order of preference while they correlate less than `max_correlation` with each measure
    already kept, up to one feature in all for every four items, but with room for at least two measures.
    """
    if not 0 < max_correlation <= 1:
        raise InputError(f"The largest correlation is {max_correlation}, but it must be above 0 and at most 1.")
    measures = [name for name in MEASURES if name in values]
    kept: list[str] = []
    reasons = dict.fromkeys(statistics_among(values), IS_STATISTIC)
    for name in sorted(name for name in values if name not in MEASURES and name not in reasons):
        reasons[name] = _unusable(values[name]) or _explained(values, name, kept, 1 / _EXACT)
        kept += [name] * (not reasons[name])
    n_given = len(kept)
    most = max(len(values) // _ITEMS_PER_FEATURE, n_given + 2)
    for name in measures:
        reasons[name] = (
            _unusable(values[name])
            or _nearly_constant(values[name])
            or _correlated(values, name, kept[n_given:], max_correlation)
            or _explained(values, name, kept, _MAX_VIF)
            or (f"{most} features are as many as {len(values)} items can bear" if len(kept) >= most else "")
        )
        kept += [name] * (not reasons[name])
    return pd.DataFrame([(name, name in kept, reasons[name]) for name in values], columns=["feature", "kept", "reason"])


def variance_inflation(target: pd.Series, others: pd.DataFrame) -> float:
    """1 / (1 - R²) of `target` on `others`: infinite when they explain it exactly."""
    centred = (target - target.mean()).to_numpy()
    predictors = ((others - others.mean()) / others.std()).to_numpy()
    residuals = centred - predictors @ np.linalg.lstsq(predictors, centred)[0]
    unexplained = (residuals @ residuals) / (centred @ centred)
    return 1 / unexplained if unexplained > _EXACT else np.inf


def _unusable(column: pd.Series) -> str:
    if n_blank := column.isna().sum():
        return f"blank for {n_blank} of {len(column)} items"
    return "the same for every item" if np.ptp(column) <= _EXACT * column.abs().max() else ""


def _nearly_constant(column: pd.Series) -> str:
    n_differing = len(column) - column.value_counts().iloc[0]
    return f"the same for all but {n_differing} of the items" if n_differing < _FEWEST_THAT_DIFFER else ""


def _correlated(values: pd.DataFrame, name: str, kept: list[str], max_correlation: float) -> str:
    if not kept:
        return ""
    correlations = np.corrcoef(values[[name, *kept]].to_numpy(dtype=float), rowvar=False)[0, 1:].round(9)
    closest = np.abs(correlations).argmax()
    if abs(correlations[closest]) < max_correlation:
        return ""
    return f"correlates {correlations[closest]:.2f} with {kept[closest]}"


def _explained(values: pd.DataFrame, name: str, kept: list[str], max_vif: float) -> str:
    if (vif := variance_inflation(values[name], values[kept])) < max_vif:
        return ""
    return "follows exactly from the features kept" if np.isinf(vif) else f"has VIF {vif:.1f} beside the features kept"
