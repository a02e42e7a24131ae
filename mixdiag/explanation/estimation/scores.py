"""The scores as the model takes them.

Items and attributes are put in an order that follows from the data, so that neither the order of a file nor its names
reach the sampler.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.privacy import check_enough_to_fit
from mixdiag.data import Layout, QMatrix, Responses, as_test, check_limit, exclusions
from mixdiag.explanation.estimation.posterior import Measurement
from mixdiag.latent.likelihood import ResponsePatterns
from mixdiag.latent.sample import ONLY_SET_ASIDE, gather_students
from mixdiag.stats.survey import SurveyDesign

MAX_EXPLAINED_ITEMS = 1_000
_ITEMS_TO_IDENTIFY = 3  # an attribute of a DINA model needs them (Xu & Zhang, 2016)


class Clusters(NamedTuple):
    """The schools or classes of a test's students."""

    column: str
    design: SurveyDesign


@dataclass(frozen=True, kw_only=True)
class BinaryTest:
    """Right-or-wrong scores of the students and items that can be analysed."""

    given: QMatrix  # in the user's order, which the results follow
    ids: pd.Index
    items: pd.Index
    attributes: pd.Index
    scores: np.ndarray  # students x items, -1 for a blank
    qmatrix: np.ndarray  # items x attributes
    excluded: pd.DataFrame
    cautions: tuple[str, ...]
    clusters: Clusters | None = None

    @cached_property
    def measurement(self) -> Measurement:
        return Measurement(ResponsePatterns.from_steps(self.scores), self.qmatrix)


def binary_test(responses: Responses, qmatrix: QMatrix, dichotomize: str | None = None) -> BinaryTest:
    """Set aside what holds no information, from responses whose items are in the Q-matrix's order."""
    check_limit(len(qmatrix.items), MAX_EXPLAINED_ITEMS, "items", "Explain parts of the item bank separately.")
    scores, names = _dichotomized(responses, dichotomize), np.array(qmatrix.items, dtype=object)
    right, wrong = (scores == 1).sum(axis=0), (scores == 0).sum(axis=0)
    varies = (right > 0) & (wrong > 0)
    cautions = []
    if not varies.all():
        cautions.append(f"Set aside, because all answers are right, all wrong or all blank: {listing(names[~varies])}.")
    items = np.lexsort((names.astype(str), qmatrix.matrix.sum(axis=1), wrong, right))
    items = items[varies[items]]
    items = items[_by_booklet(scores.take(items, axis=1) >= 0)]
    matrix, attribute_names = qmatrix.matrix[items], np.array(qmatrix.attributes, dtype=object)
    if (unmeasured := ~matrix.any(axis=0)).any():
        raise InputError(
            f"{responses.source}: no item of the attribute {listing(attribute_names[unmeasured])} has both right and "
            "wrong answers. Check the scores, or take the attribute and its items out of the Q-matrix."
        )
    if (thin := matrix.sum(axis=0) < _ITEMS_TO_IDENTIFY).any():
        cautions.append(
            f"Fewer than {_ITEMS_TO_IDENTIFY} items measure {listing(attribute_names[thin])}. Such an attribute's "
            "mastery, and its items' guess and slip, rest on the priors and on the other attributes."
        )
    attributes = np.lexsort((attribute_names.astype(str), *matrix))
    scores = scores.take(items, axis=1)
    answered = (scores >= 0).any(axis=1)
    silent = exclusions(responses.ids[~answered], ONLY_SET_ASIDE)
    return BinaryTest(
        given=qmatrix,
        ids=responses.ids[answered],
        items=pd.Index(names[items], name="item"),
        attributes=pd.Index(attribute_names[attributes], name="attribute"),
        scores=scores[answered],
        qmatrix=matrix[:, attributes],
        excluded=pd.concat([responses.excluded, silent], ignore_index=True),
        cautions=tuple(cautions),
    )


def read_test(
    responses: Responses | TableSource,
    qmatrix: QMatrix | TableSource,
    *,
    dichotomize: str | None,
    cluster: ColumnSource | None,
    students: TableSources | None,
    layout: Layout | None,
) -> BinaryTest:
    """The test with its clusters, if it has any. Arguments are as for `IEHODINA` and its `fit`."""
    scores, matrix = as_test(responses, qmatrix, layout)
    test = binary_test(scores, matrix, dichotomize)
    check_enough_to_fit(len(test.ids))
    sample, population = gather_students(scores, cluster=cluster, students=students, layout=layout)
    if population.cluster is None:
        return test
    return replace(test, clusters=Clusters(population.cluster, population.design_of(sample.extras.reindex(test.ids))))


def _by_booklet(answered: np.ndarray) -> list[int]:
    """An order in which each item follows the one that was most nearly given to the same students.

    The likelihood works on runs of adjacent items and skips blank runs, so this order makes it several times cheaper.
    """
    n_items = answered.shape[1]
    if answered.all():
        return list(range(n_items))
    students = np.packbits(answered, axis=0).T.copy()  # items x bytes
    order = [0]
    left = list(range(1, n_items))
    while left:
        differences = np.bitwise_count(students[left] ^ students[order[-1]]).sum(axis=1)
        order.append(left.pop(differences.argmin()))
    return order


def _dichotomized(responses: Responses, rule: str | None) -> np.ndarray:
    scores = responses.scores
    highest = scores.max(axis=0)
    if (highest <= 1).all():
        return scores
    if rule is None:
        raise InputError(
            f"{responses.source}: {listing(np.array(responses.items)[highest > 1])} has partial credit (scores up to "
            f"{highest.max()}), but this model takes right or wrong. Say what counts as right: "
            f"{option('dichotomize', 'full')} (an item's highest score) or {option('dichotomize', 'any')} (any credit)."
        )
    is_right = scores >= (np.maximum(highest, 1) if rule == "full" else 1)
    return np.where(scores < 0, scores, is_right).astype(np.int8)
