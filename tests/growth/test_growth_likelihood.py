"""The recursions against enumeration of all paths, and the linearisation against refits."""

from itertools import product

import numpy as np
import pytest

from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.growth import TDCM
from mixdiag.growth.estimation.likelihood import Paths, blocks_of
from mixdiag.growth.estimation.transitions import Pairwise, Saturated
from tests.growth.simulated import followed


def test_recursions_equal_a_sum_over_all_paths():
    rng = np.random.default_rng(0)
    outcomes = rng.integers(-1, 2, (3, 7, 5)).astype(np.int8)
    outcomes[1, 0] = -1
    success, weights = rng.uniform(0.1, 0.9, (5, 4)), rng.uniform(0.5, 2, 7)
    tables = [rng.dirichlet(np.ones(4), rows) for rows in (1, 4, 4)]
    (block,) = blocks_of(outcomes, 4, weights)
    paths = Paths(block, block.emissions(success), tables)

    emissions = np.exp((outcomes == 1) @ np.log(success) + (outcomes == 0) @ np.log(1 - success))
    joint = np.zeros((7, 4, 4, 4))
    for a, b, c in product(range(4), repeat=3):
        prior = tables[0][0, a] * tables[1][a, b] * tables[2][b, c]
        joint[:, a, b, c] = prior * emissions[0, :, a] * emissions[1, :, b] * emissions[2, :, c]
    likelihoods = joint.sum(axis=(1, 2, 3))
    last_two = joint.sum(axis=1) / likelihoods[:, None, None]
    masters = class_patterns(2).astype(float)
    assert paths.log_likelihoods == pytest.approx(np.log(likelihoods))
    assert paths.moves()[2] == pytest.approx(np.tensordot(weights, last_two, 1))
    assert pytest.approx(joint.sum(axis=(2, 3)) / likelihoods[:, None] @ masters) == paths.mastery[0, 0].T
    assert paths.mastery[2, 2] == pytest.approx(np.einsum("sbc,bk,ck->ks", last_two, masters, masters))
    assert paths.answers(5)[1, 1] == pytest.approx((outcomes[1] == 1).T * weights @ last_two.sum(axis=2))


@pytest.mark.parametrize("family", [Saturated, Pairwise])
def test_an_untested_attribute_cannot_change(family):
    structure = family(np.array([[True, False], [False, True]]))
    first, second = structure.tables(structure.start())
    assert first == pytest.approx(np.array([[0.5, 0, 0.5, 0]]))
    assert second[2] == pytest.approx([0, 0, 0.5, 0.5])
    assert structure.n_parameters == 3


def test_standard_errors_equal_those_of_a_jackknife_over_classes():
    data = followed(0, 1000, class_size=100)
    model = TDCM(data.qmatrix, structure="saturated", starts=1, tolerance=1e-8)

    def estimates(responses, column):
        with pytest.warns(match="only (9|10) clusters"):
            fit = model.fit(responses)
        return np.r_[fit.changes[column or "change"], fit.transitions[column or "probability"]]

    classes = data.responses["class"]
    left_out = np.array([estimates(data.responses[classes != name], None) for name in classes.unique()])
    assert estimates(data.responses, "se") == pytest.approx(3 * left_out.std(axis=0), rel=0.1)
