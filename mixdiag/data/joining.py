"""Joining students by id, and recording who was left out."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.progress import note
from mixdiag.data.columns.names import NUMBERED

SUMMARY_ROW = "a summary row, not a student"
LISTED = "listed, but "  # opens the reason of someone who is in a further table only, such as a whole school's roll

_NOTABLE_LOSS = 0.05
_LEADING_ZEROS = r"^0+(\d+)$"


def exclusions(ids: pd.Index, reason: str | Iterable[str]) -> pd.DataFrame:
    """The rows of `excluded.csv` for `ids`: the id under its own name, and one reason or one each."""
    reasons = [reason] * len(ids) if isinstance(reason, str) else list(reason)
    return pd.DataFrame({ids.name or "id": ids.array, "reason": reasons}, dtype="str")


def losses(excluded: pd.DataFrame, n_kept: int) -> list[str]:
    """A sentence for each reason that left out over 5% of the students. It gives counts, and names nobody.

    Those who are only listed in a further table had nothing to analyse, and do not count.

    Parameters
    ----------
    excluded : DataFrame
        The id and `reason` of everyone who was left out, as in `excluded.csv`.
    n_kept : int
        The number of students, or texts, that were analysed.

    Returns
    -------
    list of str
        The largest loss comes first. Smaller losses get one sentence if they are over 5% together.
    """
    counts = excluded["reason"].value_counts()
    counts = counts[[why != SUMMARY_ROW and not why.startswith(LISTED) for why in counts.index]]
    total = n_kept + counts.sum()
    notable = counts[counts > _NOTABLE_LOSS * total].to_dict()
    if (rest := counts.sum() - sum(notable.values())) > _NOTABLE_LOSS * total:
        notable["various reasons, which excluded.csv gives"] = rest
    return [f"{count:,} of {total:,} ({count / total:.0%}) were left out: {why}." for why, count in notable.items()]


@dataclass(frozen=True)
class Join:
    """The students that two inputs share: `left[left_rows]` and `right[right_rows]` are the same people.

    Attributes
    ----------
    left_rows, right_rows : ndarray
        Positions in each input.
    excluded : DataFrame
        Everyone who is in one input only, under the name of the left ids.
    """

    left_rows: np.ndarray
    right_rows: np.ndarray
    excluded: pd.DataFrame


def join_students(
    left: pd.Index,
    right: pd.Index,
    *,
    left_source: str,
    right_source: str,
    set_aside: Iterable[str] = (),
    were_tested: bool = False,
) -> Join:
    """Match students by id, also across lost leading zeros and letter case where that merges nobody.

    Parameters
    ----------
    left, right : Index
        The ids. The result has the order of `left`, and ids may repeat there only.
    left_source, right_source : str
        What messages call the inputs.
    set_aside : iterable of str, optional
        Those who were in the left input but are excluded already, so that they are not listed again.
    were_tested : bool, default False
        The students on the right took the test, so that each who is not on the left is a loss. Else they are a roll.

    Returns
    -------
    Join
    """
    left = left.astype("str")
    right = right.astype("str")
    if not right.is_unique:
        raise InputError(f"{right_source}: the ids {listing(right[right.duplicated()].unique())} appear twice.")
    as_read = left.append(pd.Index(list(set_aside), dtype="str", name=left.name))
    found = right.get_indexer(as_read)
    if (found < 0).any():
        found = _despite_lost_zeros(as_read, right, found, left_source, right_source)
    if (found < 0).any():
        found = _despite_letter_case(as_read, right, found, left_source, right_source)
    is_matched = np.zeros(len(right), bool)
    is_matched[found[found >= 0]] = True
    found = found[: len(left)]
    left_rows = np.flatnonzero(found >= 0)
    if not len(left_rows):
        raise InputError(
            f"{left_source} and {right_source} have no student in common. The first has ids such as "
            f'{listing(left[:3])} in "{left.name}", and the second {listing(right[:3])} in "{right.name}". '
            f"Write the ids alike in both, or name the id columns with {option('id')}."
        )
    _check_row_numbers(left, as_read, right, left_source, right_source)
    left_name, right_name = PurePath(left_source).name, PurePath(right_source).name  # reasons are passed on
    if not were_tested and (~is_matched).mean() > _NOTABLE_LOSS:  # else `losses` says it
        note(f"{(~is_matched).sum():,} of the {len(right):,} students of {right_name} are not in {left_name}.")
    only_right = f"not in {left_name}" if were_tested else f"{LISTED}not in {left_name}"
    unmatched = [
        exclusions(left[found < 0].unique(), f"not in {right_name}"),
        exclusions(right[~is_matched].rename(left.name), only_right),
    ]
    return Join(left_rows, found[left_rows], pd.concat(unmatched, ignore_index=True))


def _despite_lost_zeros(left: pd.Index, right: pd.Index, found: np.ndarray, *sources: str) -> np.ndarray:
    """A spreadsheet makes 7 of 007. That is undone only if one side has no such zeros left, and no two ids merge."""
    bare_left, bare_right = (ids.str.replace(_LEADING_ZEROS, r"\1", regex=True) for ids in (left, right))
    left_is_bare = bare_left.equals(left)
    if left_is_bare == bare_right.equals(right):
        return found
    stripped, whole = sources if left_is_bare else sources[::-1]
    if not bare_right.is_unique or bare_left.nunique() < left.nunique():
        raise InputError(
            f"{stripped} has no ids with leading zeros, but in {whole} some differ only by those zeros, so they "
            f"cannot be told apart. Export {stripped} again, with the id column formatted as text."
        )
    note(f"The ids in {stripped} have lost their leading zeros, and were matched to {whole} without them.")
    return bare_right.get_indexer(bare_left)


def _despite_letter_case(left: pd.Index, right: pd.Index, found: np.ndarray, *sources: str) -> np.ndarray:
    """Match `ab12` to `AB12`, unless either side has two ids that differ only by case."""
    folded_left = left.str.casefold()
    folded_right = right.str.casefold()
    spellings = folded_left[~left.duplicated()]
    is_shared = folded_left.isin(spellings[spellings.duplicated()])
    alone = np.flatnonzero(~folded_right.duplicated(keep=False))
    at = np.append(alone, -1)[folded_right[alone].get_indexer(folded_left)]
    is_new = (found < 0) & (at >= 0) & ~is_shared
    if is_new.any():
        note(f"{is_new.sum():,} ids in {sources[0]} were matched to {sources[1]} in another letter case.")
    return np.where(is_new, at, found)


def _check_row_numbers(kept: pd.Index, left: pd.Index, right: pd.Index, left_source: str, right_source: str) -> None:
    """Row numbers may meet real ids only where those count the same rows: else the wrong students would be paired."""
    if NUMBERED not in (left.name, right.name):
        return
    sides = [(left_source, left), (right_source, right)]
    (numbered, rows), (other, ids) = sides if left.name == NUMBERED else sides[::-1]
    if left.nunique() == len(right) and set(left) ^ set(right) == {"0", str(len(right))}:
        raise InputError(
            f"There are no ids in {numbered}, and one of it and {other} counts its students from 0 and the other "
            "from 1. Give both the same id column or index."
        )
    row_numbers, id_numbers = (pd.to_numeric(each, errors="coerce") for each in (rows, ids))
    rising = [pd.to_numeric(each, errors="coerce").is_monotonic_increasing for each in (kept, right)]
    rows_in_order, in_order = rising if left.name == NUMBERED else rising[::-1]
    is_count = rows_in_order and row_numbers.max() - row_numbers.min() < rows.nunique()
    if not is_count and set(rows) == set(ids):
        return  # shuffled, or with the very same gaps: an index that holds the ids but has no name
    end_alike = row_numbers.max() == id_numbers.max()
    if ids.name == NUMBERED:
        if not end_alike and row_numbers.min() == id_numbers.min() == 1:  # files, in which a lost row shifts the rest
            raise InputError(
                f"There are no ids in {numbered} or {other}, and they have {row_numbers.max():,} and "
                f"{id_numbers.max():,} rows, so a row need not be the same student in both. Give both an id column."
            )
        if not end_alike:  # a filtered DataFrame keeps its labels, but these may also be different tables
            warn(
                f"There are no ids in {numbered} or {other}, and they end at different rows. They were matched by "
                "row number: check that a row is the same student in both."
            )
    elif row_numbers.min() == id_numbers.min() and ((end_alike and in_order) or set(ids) < set(rows)):
        warn(f"There are no ids in {numbered}, so its row numbers were matched to the ids of {other}. Check this.")
    else:
        raise InputError(
            f'There are no ids in {numbered}, and its row numbers are not the "{ids.name}" of {other}. Give both the '
            "same id column, or in Python the same named index."
        )
