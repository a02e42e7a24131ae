"""How many students must stand behind anything that may be passed on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mixdiag.core.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

FEWEST_STUDENTS = 10
"""No shareable table, figure, page or model names or describes fewer students than this."""

FEWEST_AUTHORS = 5
"""Nothing shareable holds, readably, a word that fewer students than this wrote."""

POOLED = "(small groups)"


def rare_items(items: Sequence[str], scores: "np.ndarray") -> list[str]:
    """The `items` whose estimates describe a small group: under `FEWEST_STUDENTS` answered, and under half of all.

    `scores` is students x items, with -1 for a blank.
    """
    if scores.min() >= 0:
        return []
    enough = min(FEWEST_STUDENTS, len(scores) / 2)
    return [item for item, n_answers in zip(items, (scores >= 0).sum(axis=0), strict=True) if 0 < n_answers < enough]


def check_enough_to_fit(n_students: int) -> None:
    """Refuse a fit whose estimates would describe fewer than `FEWEST_STUDENTS` students."""
    if n_students < FEWEST_STUDENTS:
        raise InputError(
            f"There are {n_students} students, and a fit needs {FEWEST_STUDENTS} or more: that of fewer would give "
            "away their answers. Score them with a model that was fitted to more."
        )


def pool_small_groups(labels: "pd.Series", students: "pd.Series | None" = None) -> "pd.Series":
    """Replace the label of each group of fewer than `FEWEST_STUDENTS` students by `POOLED`.

    A pool that is still too small takes in the next smallest group, since else its members could be worked out from the
    totals. So every label may become `POOLED`, which leaves nothing to compare.

    Parameters
    ----------
    labels : Series
        Each row's group. Blanks stay blank.
    students : Series, optional
        Each row's student, in the same order. By default every row is another student.

    Returns
    -------
    Series
        The labels, unchanged if no group is small.
    """
    import pandas as pd  # the command line's help reads the limits above, and must not wait for it

    owners = range(len(labels)) if students is None else students.to_numpy()
    rows = pd.DataFrame({"label": labels.to_numpy(), "student": owners})
    sizes = rows.groupby("label")["student"].nunique().sort_values(kind="stable")
    n_pooled = int((sizes < FEWEST_STUDENTS).sum())
    if n_pooled == 0:
        return labels
    in_pool = rows["label"].isin(sizes.index[:n_pooled])
    if rows.loc[in_pool, "student"].nunique() < FEWEST_STUDENTS:
        in_pool = rows["label"].isin(sizes.index[: n_pooled + 1])
    return labels.astype(object).mask(in_pool.to_numpy(), POOLED)
