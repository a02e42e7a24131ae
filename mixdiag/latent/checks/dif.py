"""Differential item functioning: do groups score differently on an item, given their other answers?

Each group first gets its own class distribution, so that a real difference in mastery or ability is not taken for DIF.
The test is then a score test on the residuals of `item_fit`, for a shift (uniform DIF) and a tilt (non-uniform DIF),
with the groups' distributions and all items' common parameters partialled out. Nothing is refitted item by item.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import betainc, softmax

from mixdiag.core.errors import InputError, listing
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.data import Layout, Responses, check_limit, exclusions
from mixdiag.latent import likelihood
from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.latent.checks.gradients import generalized_inverse
from mixdiag.latent.checks.information import GradientSums, gradient_sums
from mixdiag.latent.checks.item_fit import RestPredictor
from mixdiag.latent.sample import Sample
from mixdiag.latent.student_columns import StudentTables
from mixdiag.stats.significance import adjusted

SMALLEST_GROUP = 30
MAX_ITEMS_TIMES_GROUPS = 2_000
# Of a group's total score on an item, for its shift and its tilt to be tested. In a small group the tilt may rest on
# one student.
_LEAST_VARIANCE = (2.0, 60.0)
_FEW = 30.0  # up to this variance, squared residuals are not trusted to measure it
_TILT_PRECISION = 0.1  # a weak prior keeps the tilt finite when a group has nobody in a class


def student_groups(sample: Sample, groups: Any, students: Any, layout: Layout | None) -> pd.Series:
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
    """Test every item. `groups` has each student's group, in the order of `fit`; those without one are left out.

    There is one row for each item and each group but the largest, which is the reference.
    """
    names, codes = _number_groups(groups)
    check_limit(len(names) * len(fit.items), MAX_ITEMS_TIMES_GROUPS, "items times groups", "Compare fewer groups.")
    with single_threaded_blas():
        members = [_subset(fit, codes == group) for group in range(len(names))]
        members = [replace(member, proportions=_own_proportions(member)) for member in members]
        own = np.stack([np.stack(_own_sums(member), axis=1) for member in members], axis=1)  # (items, groups, sums)
        shares = np.stack([member.proportions for member in members])
        sums = _moment_sums(_subset(fit, codes >= 0), codes[codes >= 0], shares)
        statistic, df, p_values = _Tests(sums, own, int(np.sum(codes >= 0))).purified()

    with np.errstate(invalid="ignore"):
        residuals = own[:, :, 2] / own[:, :, 1]
    p_adjusted = adjusted(p_values, "holm")
    by_item = {"statistic": statistic, "df": df, "p_value": p_values, "p_adjusted": p_adjusted}
    return pd.DataFrame(
        {
            "item": np.repeat(fit.items, len(names) - 1),
            "group": np.tile(names[1:], len(fit.items)),
            "reference": names[0],
            "n_students": own[:, 1:, 0].ravel().round().astype(int),
            "difference": (residuals[:, 1:] - residuals[:, :1]).ravel(),
            **{name: np.repeat(values, len(names) - 1) for name, values in by_item.items()},
        }
    )


def _number_groups(groups: pd.Series) -> tuple[list[str], np.ndarray]:
    labels = groups.dropna().convert_dtypes().astype(str)
    sizes = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    column = f'"{groups.name}"' if groups.name else "the groups"
    if len(sizes) < 2:
        raise InputError(f"DIF compares two groups or more, but {column} holds {listing(sizes.index) or 'no value'}.")
    if (small := sizes.index[sizes < SMALLEST_GROUP]).size:
        raise InputError(
            f"In {column}, {listing(small)} have fewer than {SMALLEST_GROUP} students, too few to test DIF. Merge "
            "such groups, or leave their cells blank to set them aside."
        )
    codes = np.full(len(groups), -1)
    codes[groups.notna().to_numpy()] = sizes.index.get_indexer(labels)
    return list(sizes.index), codes


def _subset(fit: ClassFit, rows: np.ndarray) -> ClassFit:
    clusters = None if fit.clusters is None else np.unique(fit.clusters[rows], return_inverse=True)[1]
    return replace(fit, scores=fit.scores[rows], weights=fit.weights[rows], clusters=clusters, prior=None)


def _own_proportions(member: ClassFit) -> np.ndarray:
    """The group's class distribution: everyone's, tilted along the traits, by Newton's method."""
    traits, base = member.traits, np.log(np.maximum(member.proportions, 1e-12))

    def evaluate(tilt: np.ndarray) -> tuple[float, np.ndarray]:
        shares = softmax(base + traits @ tilt)

        def sums(block: Block) -> tuple[np.ndarray, ...]:
            posterior, marginal = likelihood.posterior(block.log_likelihoods, shares)
            gradients = posterior @ traits - shares @ traits
            return block.weights @ marginal, block.weights @ gradients, (gradients.T * block.weights) @ gradients

        value, gradient, information = member.total(sums)
        information += _TILT_PRECISION * np.eye(len(tilt))
        step = np.linalg.solve(information, gradient - _TILT_PRECISION * tilt)
        return float(value) - _TILT_PRECISION * tilt @ tilt / 2, step / max(1.0, np.abs(step).max(initial=0) / 2)

    tilt = np.zeros(traits.shape[1])
    value, step = evaluate(tilt)
    for _ in range(60):
        new_value, new_step = evaluate(tilt + step)
        gain = new_value - value
        if gain > 0:
            tilt, value, step = tilt + step, new_value, new_step
        else:
            step = step / 2
        if abs(gain) < 1e-3:
            break
    return softmax(base + traits @ tilt)


def _residuals(fit: ClassFit, predict: RestPredictor, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Residuals and their variances, zero at blanks, and the predicted share of the points, centred on one half."""
    mean, variance = predict(block)
    given = block.scores >= 0
    return (block.scores - mean) * given, variance * given, mean / (fit.n_categories - 1) - 0.5


def _own_sums(member: ClassFit) -> list[np.ndarray]:
    """By item: students, weight, residual, variance, and how far the squared residuals fall short of their variance."""
    predict = RestPredictor(member)

    def sums(block: Block) -> tuple[np.ndarray, ...]:
        residual, variance, level = _residuals(member, predict, block)
        given, weights = block.scores >= 0, block.weights
        shortfalls = (weights**2 @ ((variance - residual**2) * level**power) for power in range(3))
        return given.sum(axis=0), weights @ given, weights @ residual, variance.sum(axis=0), *shortfalls

    return member.total(sums)


def _moment_sums(fit: ClassFit, codes: np.ndarray, shares: np.ndarray) -> GradientSums:
    """Sums of a vector that has, in the student's own group, two moments per item and then the traits' gradient."""
    fit = replace(fit, prior=lambda rows: shares[codes[rows]])
    predict, expected_traits = RestPredictor(fit), shares @ fit.traits

    def moments(block: Block) -> np.ndarray:
        residual, _, level = _residuals(fit, predict, block)
        groups = codes[block.rows]
        of_items = np.stack([residual, residual * level], axis=2).reshape(len(groups), -1)
        vector = np.hstack([of_items, block.posterior @ fit.traits - expected_traits[groups]])
        placed = np.zeros((len(groups), len(shares), vector.shape[1]))
        placed[np.arange(len(groups)), groups] = vector
        return placed.reshape(len(groups), -1)

    return gradient_sums(fit, moments)


@dataclass(frozen=True)
class _Test:
    statistic: float = np.nan
    df: int = 0
    p_value: float = np.nan


class _Tests:
    """The items' tests, from the moments with the common parameters partialled out."""

    def __init__(self, sums: GradientSums, own: np.ndarray, n_students: int) -> None:
        n_items, n_groups = own.shape[:2]
        position = np.arange(len(sums.total)).reshape(n_groups, -1)
        of_items = position[:, : 2 * n_items].reshape(n_groups, n_items, 2)
        unit = np.eye(len(sums.total))
        nuisance = np.hstack(
            [
                unit[:, position[:, : 2 * n_items]].sum(axis=1),  # each item, over all groups
                unit[:, position[:, 2 * n_items :].ravel()],  # each group's class distribution
                # Each group, over all items: classes cannot hold all of a difference in ability that is continuous.
                unit[:, of_items[1:]].sum(axis=2).reshape(len(unit), -1),
            ]
        )
        inverse, rank = generalized_inverse(nuisance.T @ sums.information @ nuisance)
        # The moments of an item sum over groups to a common one, so any one group can be left out of its test.
        is_tested = own[:, :, 3:4] >= _LEAST_VARIANCE  # (items, groups, shift and tilt)
        is_tested &= is_tested.cumsum(axis=1) > 1
        columns = [of_items[:, item][is_tested[item]] for item in range(n_items)]
        tested = unit[:, np.concatenate(columns)]
        self._contrasts = tested - nuisance @ (inverse @ (nuisance.T @ sums.information @ tested))
        self._total = self._contrasts.T @ sums.total
        self._information = self._contrasts.T @ sums.information @ self._contrasts
        self._variance = self._contrasts.T @ sums.variance @ self._contrasts
        self._sizes = np.sqrt(np.diag(sums.information)[np.concatenate(columns)])
        self._columns = np.split(np.arange(tested.shape[1]), np.cumsum([len(own) for own in columns])[:-1])
        self._units = sums.n_units
        self._leverage = rank / n_students  # the share of the variance that partialling removes by chance
        self._shortfalls = [self._shortfall(own[item], of_items[:, item].ravel(), item) for item in range(n_items)]

    def _shortfall(self, own: np.ndarray, rows: np.ndarray, item: int) -> np.ndarray:
        """What squared residuals leave out when a rare answer happens not to occur, which would else look like DIF."""
        values, vectors = np.linalg.eigh(own[:, [[4, 5], [5, 6]]])
        values *= _FEW / np.maximum(own[:, 3:4], _FEW)  # in a large group a shortfall is mere noise
        missing = block_diag(*(vectors * np.maximum(values, 0)[:, None]) @ vectors.mT)
        contrasts = self._contrasts[np.ix_(rows, self._columns[item])]
        return contrasts.T @ missing @ contrasts

    def purified(self) -> tuple[np.ndarray, ...]:
        """Test all items, freeing those with clear DIF one at a time, so that they do not taint the others."""
        freed: list[int] = []
        while True:
            anchors = [item for item in range(len(self._columns)) if item not in freed]
            tests = self._test(anchors, freed)
            p_values = np.nan_to_num([test.p_value for test in tests], nan=1.0)
            if p_values.min() * len(p_values) >= 0.05 or len(freed) >= len(self._columns) // 3:
                break
            freed.append(anchors[np.lexsort(([-np.nan_to_num(test.statistic) for test in tests], p_values))[0]])
        by_item = dict(zip(anchors, tests, strict=True))
        by_item |= {item: self._test([item], [other for other in freed if other != item])[0] for item in freed}
        ordered = [by_item[item] for item in range(len(self._columns))]
        return tuple(np.array([getattr(test, name) for test in ordered]) for name in ("statistic", "df", "p_value"))

    def _test(self, items: list[int], freed: list[int]) -> list[_Test]:
        free = np.concatenate([self._columns[item] for item in freed] or [np.zeros(0, int)])
        slopes = generalized_inverse(self._information[np.ix_(free, free)])[0] @ self._information[free]
        tests = []
        for item in items:
            own = self._columns[item]
            both, contrast = np.concatenate([own, free]), np.vstack([np.eye(len(own)), -slopes[:, own]])
            scale = 1 / np.maximum(self._sizes[own], 1e-150)
            variance = contrast.T @ self._variance[np.ix_(both, both)] @ contrast + self._shortfalls[item]
            values, vectors = np.linalg.eigh(variance * np.outer(scale, scale))
            kept = values > 1e-8
            if not 0 < (df := int(kept.sum())) < self._units:
                tests.append(_Test())
                continue
            components = vectors[:, kept].T @ (scale * (contrast.T @ self._total[both]))
            statistic = float(components**2 @ (1 / values[kept])) * max(1 - self._leverage, 0.0)
            # Hotelling's distribution: chi-square for many students, and wider for few clusters.
            p_value = betainc((self._units - df) / 2, df / 2, max(1 - statistic / self._units, 0.0))
            tests.append(_Test(statistic, df, float(p_value)))
        return tests
