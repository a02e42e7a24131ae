"""The options that students chose, by mastery: wrong keys, and distractors that mislead masters or tempt nobody.

Mastery is judged from each student's other items, so that a wrong key cannot vouch for itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtr

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.data import Responses
from mixdiag.latent.checks.fitted import Block, ClassFit, picked
from mixdiag.numerics.acceleration import accelerate
from mixdiag.stats.significance import adjusted

LIKELY_KEY = "likely key"
DOUBTFUL_KEY = "doubtful key"
ATTRACTS_MASTERS = "attracts masters"
RARE = "rarely chosen"

_LEVEL = 0.01  # stricter than usual, since a false alarm would have a teacher change a right key
_BINS = 20  # of the probability of mastery
_RARE_SHARE = 0.02
_USEFUL_SHARE = 0.05  # a rare option must be chosen significantly less often than this


class OptionFacts(TypedDict):
    likely_keys: dict[str, str]


@dataclass(frozen=True, eq=False)
class OptionFindings:
    """The findings of `table`, which is from `option_table`."""

    table: pd.DataFrame

    @property
    def cautions(self) -> tuple[str, ...]:
        """On likely wrong keys, and distractors that attract masters. They are passed on, and so name no option."""
        found: list[str] = []
        if likely := self._named(LIKELY_KEY):
            found.append(
                Caution(
                    Concern.WRONG_ITEMS,
                    f"The key is probably wrong for {likely}: students who do well on the other items prefer another "
                    "option, which options.csv names. Check the key, and fit again.",
                )
            )
        if attractive := self._named(ATTRACTS_MASTERS):
            found.append(
                f"A distractor attracts the stronger students in {attractive}. It may be a second right answer, or the "
                "item may mislead. See options.csv."
            )
        return tuple(found)

    def facts(self) -> OptionFacts:
        """The option that should be the key, for each item whose key is probably wrong."""
        rows = self.table[self.table["flag"] == LIKELY_KEY]
        return {"likely_keys": dict(zip(rows["item"], rows["option"], strict=True))}

    def tables(self) -> dict[str, pd.DataFrame]:
        """The table, by its file name."""
        return {"options": self.table}

    def summary(self) -> str:
        """The findings, with each option that should be a key."""
        counts = self.table["flag"].value_counts()
        likely = [f"  {item}: the key should probably be {key}" for item, key in self.facts()["likely_keys"].items()]
        first = (
            f"Options of {self.table['item'].nunique()} items. Likely wrong keys: {counts.get(LIKELY_KEY, 0)}; "
            f"distractors that attract masters: {counts.get(ATTRACTS_MASTERS, 0)}; "
            f"rarely chosen: {counts.get(RARE, 0)}."
        )
        return "\n".join([first, *likely])

    def _named(self, flag: str) -> str:
        rows = self.table[self.table["flag"] == flag].sort_values("p_value", kind="stable")
        return listing(rows["item"].unique())


class _Options(NamedTuple):
    """One item's options, and which students and classes go with them."""

    labels: tuple[str, ...]
    is_key: np.ndarray  # (options,)
    chosen: np.ndarray  # (students,) positions among the labels, -1 for a blank
    masters: np.ndarray  # (classes,) 1 for those who should know the answer, else 0


def option_table(
    fit: ClassFit, ids: pd.Index, responses: Responses, masters: Mapping[str, np.ndarray] | None = None
) -> pd.DataFrame:
    """A row for each option of each item that has a key, and that 10 students answered.

    Parameters
    ----------
    fit : ClassFit
        The model and its students.
    ids : Index
        Those students.
    responses : Responses
        Their responses, read with a key. Items that the fit set aside, as when nobody chose the key, are kept.
    masters : mapping of str to ndarray, optional
        For each item, which classes should know its answer. By default the stronger half of the students should.
    """
    items = _keyed_items(ids, responses, masters or dict.fromkeys(responses.items, _stronger_half(fit)))
    answered = {name: item for name, item in items.items() if np.count_nonzero(item.chosen >= 0) >= FEWEST_STUDENTS}
    if not answered:
        return pd.DataFrame()
    mastery = _mastery_from_other_items(fit, answered)
    table = pd.concat(
        [_item_rows(name, item, own, fit) for (name, item), own in zip(answered.items(), mastery.T, strict=True)],
        ignore_index=True,
    )
    z = table.pop("z")
    table["p_value"] = ndtr(-z).where(~table["is_key"])
    table["p_adjusted"] = adjusted(table["p_value"], "holm")

    attracts = table["p_adjusted"] < _LEVEL
    key_z = z.fillna(0).where(table["is_key"]).groupby(table["item"]).transform("max")
    is_best = z == z.groupby(table["item"]).transform("max")
    # A key that masters do prefer is not replaced: the distractor may be a second right answer.
    is_likely = attracts & is_best & (key_z < 2)
    is_doubtful = table["is_key"] & is_likely.groupby(table["item"]).transform("any")
    expected = (table["share"] * table["n_students"]).round()
    is_rare = (table["share"] < _RARE_SHARE) & (bdtr(expected, table["n_students"], _USEFUL_SHARE) < 0.05)
    flags = {LIKELY_KEY: is_likely, DOUBTFUL_KEY: is_doubtful, ATTRACTS_MASTERS: attracts}
    flags[RARE] = is_rare & ~table["is_key"]
    flag = pd.Series(np.select(list(flags.values()), list(flags), default=""))
    return table.assign(flag=flag.where(flag != ""))


def _stronger_half(fit: ClassFit) -> np.ndarray:
    """What share of each class lies above the median of the expected total score."""
    order = np.argsort(fit.means.sum(axis=0), kind="stable")
    shares = np.maximum(fit.proportions[order], 1e-300)
    return ((shares.cumsum() - 0.5) / shares).clip(0, 1)[order.argsort()]


def _keyed_items(ids: pd.Index, responses: Responses, masters: Mapping[str, np.ndarray]) -> dict[str, _Options]:
    if (choices := responses.choices) is None:
        raise InputError(f"{responses.source} was read without an answer key. Give one with {option('key')}.")
    rows = responses.ids.get_indexer(ids)
    if rows.min() < 0:  # a row that counts for several students has given them the ids row/1, row/2 and so on
        rows = responses.ids.get_indexer(ids.str.rsplit("/", n=1).str[0])
    if rows.min() < 0:
        raise InputError(f"{responses.source} lacks some of the fitted students. Give the responses that were fitted.")
    chosen = choices.chosen[rows]
    by_item = zip(responses.items, choices.labels, choices.is_key, chosen.T, strict=True)
    return {name: _Options(labels, is_key, own, masters[name]) for name, labels, is_key, own in by_item if labels}


def _mastery_from_other_items(fit: ClassFit, items: Mapping[str, _Options]) -> np.ndarray:
    """The probability that each student is among each item's masters: (students, items)."""
    masters = np.array([item.masters for item in items.values()], float)
    places = pd.Index(fit.items).get_indexer(list(items))
    is_fitted = places >= 0
    by_fitted_item = np.zeros_like(fit.means)
    by_fitted_item[places[is_fitted]] = masters[is_fitted]
    inverse = 1 / fit.table  # takes the score obtained out of the posterior
    among_masters = inverse * by_fitted_item[fit.category_item]

    def of_block(block: Block) -> np.ndarray:
        part, whole = (
            picked(block.posterior @ x.T, fit.first_category, block.scores) for x in (among_masters, inverse)
        )
        return np.where(is_fitted, (part / whole)[:, places], block.posterior @ masters.T).astype(np.float32)

    return np.concatenate(list(fit.each_block(of_block)))


def _item_rows(name: str, item: _Options, mastery: np.ndarray, fit: ClassFit) -> pd.DataFrame:
    """`z` tests that the choice of an option goes with mastery."""
    given = item.chosen >= 0
    chosen, weights, mastery = item.chosen[given].astype(int), fit.weights[given], mastery[given].astype(float)
    n_options = len(item.labels)
    shares = np.bincount(chosen, weights, n_options) / weights.sum()
    centred = weights * (mastery - np.average(mastery, weights=weights))
    variances = shares * (1 - shares) * (centred @ centred)
    if not fit.design.is_independent:
        influence = np.zeros((len(given), n_options))
        influence[given] = centred[:, None] * ((chosen[:, None] == np.arange(n_options)) - shares)
        variances = np.maximum(variances, fit.design.variances(influence))
    # A handful of students who chose an option make no normal total.
    is_tested = (np.bincount(chosen, minlength=n_options) >= 5) & (variances > 1e-6)
    z = np.bincount(chosen, centred, n_options) / np.sqrt(np.where(is_tested, variances, np.nan))

    by_mastery = np.full((2, n_options), np.nan)
    if min(mastery.sum(), len(mastery) - mastery.sum()) >= FEWEST_STUDENTS:
        by_mastery = _shares_by_mastery(chosen, weights, mastery, n_options)
    columns = {
        "item": name,
        "option": item.labels,
        "is_key": item.is_key,
        "n_students": len(chosen),
        "share": shares,
        "share_masters": by_mastery[0],
        "share_non_masters": by_mastery[1],
        "z": z,
    }
    return pd.DataFrame(columns)


def _shares_by_mastery(chosen: np.ndarray, weights: np.ndarray, mastery: np.ndarray, n_options: int) -> np.ndarray:
    """The options' shares among masters and non-masters, by EM. Plain weighted shares would blur the two."""
    cells = np.minimum(mastery * _BINS, _BINS - 1).astype(int) * n_options + chosen
    masters, others = (np.bincount(cells, weights * own, _BINS * n_options) for own in (mastery, 1 - mastery))
    start = np.reshape([masters, others], (2, _BINS, n_options))
    counts = start.sum(axis=0)
    priors = start / np.maximum(counts, 1e-300)

    def normalized(flat: np.ndarray, _: object = None) -> np.ndarray:
        table = np.maximum(flat, 1e-12).reshape(2, n_options)
        return (table / table.sum(axis=1, keepdims=True)).ravel()

    def update(flat: np.ndarray) -> tuple[np.ndarray, float]:
        joint = priors * flat.reshape(2, 1, n_options)
        likelihoods = np.maximum(joint.sum(axis=0), 1e-300)
        return normalized((joint * (counts / likelihoods)).sum(axis=1)), float(np.sum(counts * np.log(likelihoods)))

    best = accelerate(update, normalized(start.sum(axis=1)), tolerance=1e-4, max_iterations=200, repair=normalized)
    return best.parameters.reshape(2, n_options).round(9)
