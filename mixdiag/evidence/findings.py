"""What writing gained, which patterns carry it, and how well raters' scores are predicted."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import logit

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.evidence.reading.ratings import agreement
from mixdiag.evidence.reading.reader import Learnt
from mixdiag.evidence.students import WithWriting
from mixdiag.evidence.weighing.odds import WORDING, Odds, with_evidence

USED = "used"
NO_GAIN = "adds nothing"
THROUGH_OTHERS = "through other skills"
UNFAIR = "withheld: favours a group"
UNDETERMINED = "withheld: the items do not determine the skill"
ALREADY_ITEMS = "already counted as items"
TOO_FEW = "too few texts"

_PATTERNS_EACH_WAY = 12
_SURE = 1e-9


def gain_table(students: WithWriting, length_odds: Odds, statuses: Sequence[str]) -> pd.DataFrame:
    """By attribute: the accuracy that the model claims without writing, with length alone and with writing."""
    by_items, model = students.by_items, students.model
    weights = students.sample.student_weights()
    posterior = by_items.posterior()
    alone = posterior @ model.patterns
    both = with_evidence(posterior, students.log_odds, model.patterns) @ model.patterns
    by_length = WithWriting.of(by_items, students.readings, length_odds).log_odds
    length = with_evidence(posterior, by_length, model.patterns) @ model.patterns
    n_items = model.qmatrix.matrix[np.unique(model.steps.items)].sum(axis=0)
    shares = weights[:, None] * students.evidence / np.maximum(weights @ students.evidence, _SURE)
    accuracies = {
        f"accuracy_{name}": (shares * np.maximum(mastery, 1 - mastery)).sum(axis=0)
        for name, mastery in {"items": alone, "with_writing": both, "length_only": length}.items()
    }
    table = pd.DataFrame(
        {
            "attribute": model.qmatrix.attributes,
            **accuracies,
            "status": statuses,
            "n_items": n_items,
            "items_worth": n_items * (_separation(both, shares) / _separation(alone, shares) - 1).clip(min=0),
            "n_changed": students.n_changed(),
        }
    )
    is_blank = (table["status"] == UNDETERMINED) | (students.evidence.sum(axis=0) < FEWEST_STUDENTS)
    table.loc[is_blank, [*accuracies, "items_worth"]] = np.nan
    return table


def _separation(mastery: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Masters' mean log-odds less non-masters' (Jeffreys's divergence), which adds up over independent items."""
    rates = (shares * mastery).sum(axis=0)
    covariances = (shares * (mastery - rates) * logit(mastery.clip(_SURE, 1 - _SURE))).sum(axis=0)
    return np.maximum(covariances / np.maximum(rates * (1 - rates), _SURE), _SURE)


def pattern_table(learnt: Mapping[str, Learnt], odds: Odds, attributes: Sequence[str]) -> pd.DataFrame:
    """The words and pairs that move most evidence each way, with the `log_odds` that each adds to an average text."""
    parts = []
    for prompt, one in learnt.items():
        patterns = one.patterns
        weights = one.reader.mastery.weights.mean(axis=0)[patterns["column"]] @ odds.slopes[WORDING:]
        for attribute, column in zip(attributes, weights.T, strict=True):
            parts.append(patterns.assign(attribute=attribute, prompt=prompt, log_odds=column * patterns["value"]))
    columns = ["attribute", "prompt", "pattern", "log_odds", "n_students"]
    if not parts:
        return pd.DataFrame(columns=columns)
    table = pd.concat(parts, ignore_index=True).query("log_odds != 0")
    table = table.assign(reach=table["log_odds"].abs() * np.sqrt(table["n_students"]), raises=table["log_odds"] > 0)
    table = table.sort_values(["reach", "pattern"], ascending=False)
    table = table.groupby(["attribute", "raises"]).head(_PATTERNS_EACH_WAY)
    order = np.lexsort([-table["log_odds"], pd.Index(attributes).get_indexer(table["attribute"])])
    return table.iloc[order][columns].reset_index(drop=True)


def agreement_table(answers: pd.DataFrame) -> pd.DataFrame:
    """By prompt, the cross-validated agreement of the predicted scores with the raters'."""
    rows = []
    for prompt, scored in answers.dropna(subset="expected_score").groupby("prompt"):
        rated = scored.dropna(subset="score")
        figures = agreement(rated["score"].to_numpy(), rated["predicted_score"].to_numpy())
        rmse = np.sqrt(np.mean((rated["score"] - rated["expected_score"]) ** 2))
        rows.append({"prompt": prompt, "n_answers": len(scored), "n_rated": len(rated), **figures, "rmse": rmse})
    return pd.DataFrame(rows)


def summary_lines(tables: Mapping[str, pd.DataFrame], n_writers: int, n_listed: int | None) -> Iterator[str]:
    """The findings for a terminal."""
    gain = tables["writing_gain"]
    if not (gain["status"] == USED).any():
        reasons = "; ".join(gain["status"].unique())
        yield f"Writing is not used ({reasons}). The verdicts are those of the items alone."
    else:
        shown = {
            "attribute": "attribute",
            "accuracy_items": "items",
            "accuracy_length_only": "+ length",
            "accuracy_with_writing": "+ writing",
            "held_out_gain": "held-out gain",
            "items_worth": "items' worth",
            "n_changed": "changed",
            "status": "writing",
        }
        yield f"The verdicts also use the writing of {n_writers:,} students. Their accuracy, from:"
        formats = {"items' worth": "{:.1f}".format}
        table = gain[list(shown)].rename(columns=shown)
        yield table.to_string(index=False, float_format="{:.3f}".format, formatters=formats, na_rep="-")
    if (rated := tables.get("writing_agreement")) is not None:
        yield (
            f"Raters scored {rated['n_rated'].sum():,} of {rated['n_answers'].sum():,} answers. Predicted scores "
            f"agree with theirs at a cross-validated quadratic kappa of {rated['kappa'].mean():.2f}."
        )
    if n_listed:
        yield f"Texts that a person should read: {n_listed:,}, in writing_review.csv."
