"""The limited-information test M2 (Maydeu-Olivares and Joe), for booklets, weights and partial credit.

The moments are the share of students who reach each score of each item, and the mean product of the scores of each
pair. With right-or-wrong items that is M2; with partial credit it is Cai and Monroe's C2. Each moment is taken over the
students who were given its items, and the covariance of two moments follows from the students whom they share.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.special import chdtrc, chdtri, chndtr, chndtrinc

from mixdiag.latent.checks.fitted import ClassFit
from mixdiag.latent.checks.forms import Overlap, distinct_forms
from mixdiag.latent.checks.pairs import FEWEST_PER_PAIR, PairSums

MAX_MOMENTS = 5_200  # 100 items given to everyone; the covariance matrix then takes 216 MB
_MAX_WORK = 1e11  # multiplications for one part of the covariance matrix
_MAX_JACOBIAN = 2**24  # moments times parameters
_MAX_FREE_CLASSES = 2_048
_SPARSE = 0.25  # a pair whose count has less variance of its own than this is far from normal
_NORMAL = 2.0  # the variance from which a single residual is near normal far into its tails
_CHUNK = 1_024
_ALIASED = 1e-11  # the share of a direction's squared length that the others must leave, for it to count


class Withheld(Exception):
    """A statistic cannot be trusted or afforded here. The message completes "It is not given, because ..."."""


class HiddenMisfit(Withheld):
    """The model misfits in the directions that M2 takes for error in the estimates, and so leaves out."""


@dataclass(frozen=True)
class M2:
    m2: float
    m2_df: int
    m2_p_value: float
    rmsea: float
    rmsea_lower: float  # of the 90% interval
    rmsea_upper: float
    m2_pairs: int


@dataclass(frozen=True, eq=False)
class _Moments:
    """The moment of reaching a category has its item as `first` and `second`; that of a pair has category -1."""

    categories: np.ndarray
    first: np.ndarray
    second: np.ndarray

    @property
    def is_pair(self) -> np.ndarray:
        return self.categories < 0

    def take(self, positions: np.ndarray) -> "_Moments":
        return _Moments(self.categories[positions], self.first[positions], self.second[positions])

    def by_class(self, fit: ClassFit, reached: np.ndarray, classes: slice) -> np.ndarray:
        """Their expectations: (moments, classes)."""
        products = fit.means[self.first, classes] * fit.means[self.second, classes]
        products[~self.is_pair] = reached[self.categories[~self.is_pair], classes]
        return products

    def of_item(self, item: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positions of the item's own moments, those of its pairs, and the other item of each pair."""
        on_first, on_second = self.first == item, self.second == item
        pairs = np.flatnonzero(on_first ^ on_second)
        return np.flatnonzero(on_first & on_second), pairs, self.first[pairs] + self.second[pairs] - item


def m2(
    fit: ClassFit, sums: PairSums, category_weights: np.ndarray, class_weights: np.ndarray, design_effect: float
) -> tuple[M2, np.ndarray]:
    """Test the model, or raise `Withheld`. The second value is each pair's standardised residual: (items, items).

    `category_weights` is the weight of the students in each category. `class_weights` is the typical weight of a
    student in each class: classes with heavy weights add more than their share to the variance. `design_effect` is
    the factor by which clusters raise the variance of the residuals.
    """
    moments = _choose_moments(fit, sums)
    single = moments.categories[~moments.is_pair]
    reached = np.concatenate([_at_least(item) for item in fit.probabilities])
    weight = sums.weight[moments.first, moments.second]
    observed = sums.products[moments.first, moments.second]
    per_item = np.split(category_weights, fit.first_category[1:])
    observed[~moments.is_pair] = np.concatenate([_at_least(item) for item in per_item])[single]
    expected = ((fit.means * fit.proportions) @ fit.means.T)[moments.first, moments.second]
    expected[~moments.is_pair] = reached[single] @ fit.proportions

    overlap = _overlap(fit, moments)
    columns = np.column_stack(
        [observed - weight * expected, weight[:, None] * _jacobian(fit, moments, reached, expected)]
    )
    shares = fit.proportions * class_weights / (fit.proportions @ class_weights)
    try:
        whitened = overlap.whiten(_Covariance(fit, moments, reached, expected, shares), columns)
    except LinAlgError:
        raise Withheld("some items' scores follow exactly from others' under the fitted model") from None
    taken, unwhitened = _absorbed(whitened[:, 0], whitened[:, 1:], columns[:, 1:])
    if (df := len(expected) - len(taken)) < 1:
        raise Withheld(f"the model can reproduce any values of the {len(expected):,} item and item-pair moments")
    statistic = max(whitened[:, 0] @ whitened[:, 0] - taken @ taken, 0.0) / design_effect
    # Under a true model the estimates leave less than a chi-square in their own directions. Far more means that the
    # linear correction leads out of the model, past a boundary or along a flat direction, and M2 would look too good.
    if len(taken) and taken @ taken / design_effect - chdtri(len(taken), 0.001) > max(statistic - df, 0.0):
        raise HiddenMisfit("most of the misfit is of a kind that it cannot see, so it would flatter the model")
    effective_students = np.mean(weight**2 / sums.squared_weight[moments.first, moments.second])
    test = _with_rmsea(float(statistic), df, float(effective_students / design_effect), len(expected) - len(single))
    return test, _standardized(fit, moments, sums, shares, columns[:, 0] - unwhitened @ taken, unwhitened)


def _standardized(
    fit: ClassFit, moments: _Moments, sums: PairSums, shares: np.ndarray, residuals: np.ndarray, absorbed: np.ndarray
) -> np.ndarray:
    """The pairs' residuals over their standard errors, without the variance that the estimates have `absorbed`."""
    pair = moments.first[moments.is_pair], moments.second[moments.is_pair]
    squares = fit.variances + fit.means**2
    expected = (fit.means * fit.proportions) @ fit.means.T
    variance = (squares * shares) @ squares.T - 2 * expected * ((fit.means * shares) @ fit.means.T) + expected**2
    variance = (variance * sums.squared_weight)[pair] - np.sum(absorbed[moments.is_pair] ** 2, axis=1)
    z = np.full(expected.shape, np.nan)
    z[pair] = residuals[moments.is_pair] / np.sqrt(np.where(variance >= _NORMAL, variance, np.nan))
    return z


def _at_least(by_score: np.ndarray) -> np.ndarray:
    return by_score[::-1].cumsum(axis=0)[::-1]


def _choose_moments(fit: ClassFit, sums: PairSums) -> _Moments:
    # A score that nobody obtains would repeat the moment of the next, and the lowest obtained is reached by everyone.
    common = (fit.table @ fit.proportions) * np.diag(sums.students)[fit.category_item] > _SPARSE
    common_so_far = np.concatenate([np.cumsum(item) for item in np.split(common, fit.first_category[1:])])
    categories = np.flatnonzero(common & (common_so_far > 1))
    own_variance = sums.students * ((fit.variances * fit.proportions) @ fit.variances.T)
    usable = (sums.students >= FEWEST_PER_PAIR) & (own_variance >= _SPARSE) & (sums.weight > 0)
    first, second = np.nonzero(np.triu(usable, k=1))
    if not len(first):
        raise Withheld("no pair of items was answered by enough students")
    items = fit.category_item[categories]
    return _Moments(np.append(categories, np.full(len(first), -1)), np.append(items, first), np.append(items, second))


def _overlap(fit: ClassFit, moments: _Moments) -> Overlap:
    """Who enters which moment, if the test can be afforded."""
    forms, form_of_student = distinct_forms(fit.scores)
    overlap = Overlap(forms, np.bincount(form_of_student, fit.weights**2), moments.first, moments.second)
    booklets, shared = overlap.parts()
    sizes = np.array([len(shared), *(len(own) + len(linked) for own, linked in booklets)], float)
    count, n_classes, is_free = len(moments.first), len(fit.proportions), fit.proportion_gradient is None
    if (
        sizes.max() > MAX_MOMENTS
        or count * (len(fit.table) + is_free * min(n_classes, _MAX_FREE_CLASSES)) > _MAX_JACOBIAN
    ):
        raise Withheld(f"{count:,} item and item-pair moments are too many for it")
    if sizes @ sizes * n_classes > _MAX_WORK or (is_free and n_classes > _MAX_FREE_CLASSES):
        raise Withheld(f"{n_classes:,} classes are too many for a test of {count:,} item and item-pair moments")
    if sizes @ sizes * len(forms) > _MAX_WORK:
        raise Withheld(f"the blanks fall in {len(forms):,} different patterns, too many for a test of this length")
    return overlap


def _class_chunks(fit: ClassFit) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, len(fit.proportions), _CHUNK)]


def _jacobian(fit: ClassFit, moments: _Moments, reached: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The derivatives of the expected moments: (moments, parameters)."""
    parts = []
    for item in range(len(fit.items)):
        own, pairs, others = moments.of_item(item)
        numbers, gradient = fit.gradient(item)
        gradient = gradient * fit.proportions
        of_own = _at_least(gradient.sum(axis=2).T)[fit.category_score[moments.categories[own]]]
        of_pairs = (np.arange(gradient.shape[1]) @ gradient) @ fit.means[others].T
        parts.append((np.concatenate([own, pairs]), numbers, np.vstack([of_own, of_pairs.T])))
    of_items = np.zeros((len(expected), max(numbers.max(initial=-1) for _, numbers, _ in parts) + 1))
    for rows, numbers, values in parts:
        of_items[np.ix_(rows, numbers)] += values
    if fit.proportion_gradient is None:
        return np.hstack([of_items, moments.by_class(fit, reached, slice(None)) - expected[:, None]])
    gradient = fit.proportion_gradient
    of_classes = sum(moments.by_class(fit, reached, chunk) @ gradient[:, chunk].T for chunk in _class_chunks(fit))
    return np.column_stack([of_items, of_classes])


class _Covariance:
    """The covariance of one student's moments: between classes, plus within them where two moments share an item."""

    def __init__(
        self, fit: ClassFit, moments: _Moments, reached: np.ndarray, expected: np.ndarray, shares: np.ndarray
    ) -> None:
        self._fit, self._moments, self._reached, self._expected, self._shares = fit, moments, reached, expected, shares
        self._within = [self._within_classes(item) for item in range(len(fit.items))]
        both_vary = (fit.variances * shares) @ fit.variances.T
        self._diagonal = both_vary[moments.first, moments.second] * moments.is_pair

    def __call__(self, part: np.ndarray) -> np.ndarray:
        """Of the moments at the positions `part`."""
        moments = self._moments.take(part)
        covariance = np.diag(self._diagonal[part])
        for chunk in _class_chunks(self._fit):
            deviations = moments.by_class(self._fit, self._reached, chunk) - self._expected[part, None]
            covariance += (deviations * self._shares[chunk]) @ deviations.T
        place_in_part = np.full(len(self._expected), -1)
        place_in_part[part] = np.arange(len(part))
        for item in np.union1d(moments.first, moments.second):
            positions, within = self._within[item]
            is_used = place_in_part[positions] >= 0
            places = place_in_part[positions[is_used]]
            covariance[places[:, None], places] += within[is_used][:, is_used]
        return covariance

    def _within_classes(self, item: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the moments that hold this item, and the covariance that its score gives them."""
        fit, shares = self._fit, self._shares
        own, pairs, others = self._moments.of_item(item)
        probabilities, partners = fit.probabilities[item], fit.means[others]
        levels = fit.category_score[self._moments.categories[own]]
        at_least = _at_least(probabilities)
        both_reached = (at_least @ shares)[np.maximum.outer(levels, levels)]
        among_own = both_reached - (at_least[levels] * shares) @ at_least[levels].T
        with_score = _at_least(probabilities * (np.arange(len(probabilities))[:, None] - fit.means[item]))[levels]
        across = (with_score * shares) @ partners.T
        among_pairs = (partners * (fit.variances[item] * shares)) @ partners.T
        within = np.vstack([np.hstack([among_own, across]), np.hstack([across.T, among_pairs])])
        return np.append(own, pairs), within


def _absorbed(residuals: np.ndarray, columns: np.ndarray, companions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`residuals` in an orthonormal basis of the span of `columns`, and that basis's combinations of `companions`.

    Aliased parameters, as under a hierarchy, cost no degree of freedom.
    """
    products = columns.T @ columns
    sizes = np.sqrt(np.diag(products)).clip(1e-150)
    if not products.any():
        return residuals[:0], companions[:, :0]
    triangle, order, rank, _ = dpstrf(products / np.outer(sizes, sizes), tol=_ALIASED)
    kept = order[:rank] - 1
    combinations = np.zeros((len(sizes), rank))
    combinations[kept] = solve_triangular(triangle[:rank, :rank], np.eye(rank), check_finite=False) / sizes[kept, None]
    return residuals @ columns @ combinations, companions @ combinations


def _with_rmsea(statistic: float, df: int, n_students: float, n_pairs: int) -> M2:
    def rmsea(noncentrality: float) -> float:
        return float(np.sqrt(max(noncentrality, 0.0) / (n_students * df)))

    lower, upper = (
        chndtrinc(statistic, df, below) if chndtr(statistic, df, 0) > below else 0 for below in (0.95, 0.05)
    )
    return M2(statistic, df, float(chdtrc(df, statistic)), rmsea(statistic - df), rmsea(lower), rmsea(upper), n_pairs)
