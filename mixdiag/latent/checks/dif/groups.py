"""Differential item functioning: do groups score differently on an item, when their other answers are alike?"""

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.inputs import ColumnSource, TableSources
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.data import Layout, Responses, check_limit, exclusions
from mixdiag.latent.checks.dif.anchoring import ClusterEffects, purified
from mixdiag.latent.checks.dif.clusters import cluster_effects
from mixdiag.latent.checks.dif.mantel_haenszel import mantel_haenszel, score_strata
from mixdiag.latent.checks.dif.matching import Group
from mixdiag.latent.checks.fitted import ClassFit
from mixdiag.latent.sample import Sample
from mixdiag.latent.student_columns import StudentTables
from mixdiag.stats.significance import adjusted, interval

SMALLEST_GROUP = 30
MAX_ITEMS_TIMES_GROUPS = 2_000


def student_groups(
    sample: Sample, groups: ColumnSource, students: TableSources | None, layout: Layout | None
) -> pd.Series:
    """Each student's group. `groups` is a Series by id, or names a column of the responses or of `students`."""
    nobody = exclusions(sample.ids[:0], ())
    responses = Responses(
        ids=sample.ids, items=(), scores=sample.scores, extras=sample.extras, excluded=nobody, source="the responses"
    )
    tables = StudentTables(responses, layout)
    tables.add(students)
    name = str(tables.find(groups, "groups"))
    return tables.columns[name].rename(name)


def dif(fit: ClassFit, groups: pd.Series) -> pd.DataFrame:
    """Test every item for a shift (uniform DIF) and for another slope (non-uniform DIF).

    Parameters
    ----------
    fit : ClassFit
        The model and its students.
    groups : Series
        Each student's group, in the order of `fit`. Blanks, and groups of under 30 students, are left out.

    Returns
    -------
    DataFrame
        A row for each item and each group but the largest, which is the reference.
    """
    names, codes = _number_groups(groups)
    n_items = len(fit.items)
    check_limit(len(names) * n_items, MAX_ITEMS_TIMES_GROUPS, "items times groups", "Compare fewer groups.")
    members = [Group(fit, np.flatnonzero(codes == code)) for code in range(len(names))]
    with single_threaded_blas():
        effects = ClusterEffects.none(n_items) if fit.design.is_independent else cluster_effects(members, fit.design)
        tests = purified(lambda anchors: [member.match(anchors) for member in members], effects)[0]

    def by_row(by_item: np.ndarray) -> np.ndarray:
        return np.repeat(by_item, len(names) - 1)

    tops = by_row(fit.n_categories - 1)
    difference, se = tests.difference.ravel() * tops, tests.se.ravel() * tops
    n_students = pd.Series(tests.n_students[:, 1:].ravel(), dtype="Int64")
    p_adjusted = adjusted(tests.p_value, "holm")
    kinds = pd.Series(np.where(tests.is_uniform, "uniform", "non-uniform")).where(p_adjusted < 0.05)
    table = pd.DataFrame(
        {
            "item": by_row(np.array(fit.items)),
            "group": np.tile(names[1:], n_items),
            "reference": names[0],
            "n_students": n_students.where(n_students >= FEWEST_STUDENTS),
            "difference": difference,
            "se": se,
            **interval(difference, se, by_row(tests.error_df)),
            "log_odds": tests.log_odds.ravel(),
            "statistic": by_row(np.where(tests.is_uniform, *tests.statistics.T)),
            "df": by_row(tests.df),
            "p_value": by_row(tests.p_value),
            "p_adjusted": by_row(p_adjusted),
            "kind": by_row(kinds.to_numpy()),
        }
    )
    return table.join(_mantel_haenszel_table(fit, codes, effects))


def _number_groups(groups: pd.Series) -> tuple[list[str], np.ndarray]:
    """The groups that can be compared, largest first, and each student's place among them, or -1."""
    labels = groups.dropna().convert_dtypes().astype(str)
    sizes = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    names = sizes.index[sizes >= SMALLEST_GROUP]
    column = f'"{groups.name}"' if groups.name else "the groups"
    if len(names) < 2:
        raise InputError(
            f"DIF compares two groups or more, of at least {SMALLEST_GROUP} students each, but {column} has "
            f"{'only ' + listing(names) if len(names) else 'none'} of that size. Merge groups, or name another column."
        )
    if len(names) < len(sizes):
        nameable = sizes.index[sizes.between(FEWEST_STUDENTS, SMALLEST_GROUP - 1)]
        examples = f", such as {listing(nameable)}," if len(nameable) else ""
        warn(f"In {column}, groups of under {SMALLEST_GROUP} students{examples} are left out of the tests of DIF.")
    codes = np.full(len(groups), -1)
    codes[groups.notna().to_numpy()] = names.get_indexer(labels)
    return list(names), codes


def _mantel_haenszel_table(fit: ClassFit, codes: np.ndarray, effects: ClusterEffects) -> pd.DataFrame:
    strata = score_strata(fit.scores)
    pairs = [np.flatnonzero((codes == 0) | (codes == focal)) for focal in range(1, codes.max() + 1)]
    results = []
    for scores, factor, df in zip(fit.scores.T, *effects, strict=True):
        for pair in pairs:
            rows = pair[scores[pair] >= 0]
            students = scores[rows], codes[rows] > 0, strata[rows], fit.weights[rows]
            results.append(mantel_haenszel(*students, factor=factor, df=df))
    return pd.DataFrame(results)
