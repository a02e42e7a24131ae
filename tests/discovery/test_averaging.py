from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mixdiag import LCDM
from mixdiag.discovery.averaging import averaged
from mixdiag.discovery.resampling import Resamples
from tests.discovery.truths import simulate

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def test():
    responses, qmatrix, _ = simulate(3, "dina", np.random.default_rng(0), n_students=300)
    return responses, qmatrix


def resamples_of(qmatrix, shifts=0.0, odds=1.0):
    """One resample. In the order of the classes, the first attribute is mastered in the last four."""
    proportions = np.ones(8) * odds
    return Resamples(
        items=tuple(qmatrix.index),
        levels=np.ones(len(qmatrix), int),
        shifts=np.zeros((1, len(qmatrix), 8)) + shifts,
        proportions=proportions[None] / proportions.sum(),
        proposed_proportions=np.full(8, 1 / 8),
    )


def fitted(responses, qmatrix, hierarchy=(), **options):
    return LCDM(qmatrix, model="dina", method="ml", starts=1, hierarchy=hierarchy).fit(responses, **options)


def test_resamples_that_agree_change_nothing(test):
    diagnosis = fitted(*test)
    pd.testing.assert_frame_equal(averaged(diagnosis, test[1], resamples_of(test[1])).profiles, diagnosis.profiles)


@pytest.mark.parametrize("columns", [[2, 1, 0], [2, 0]])
def test_shifts_follow_their_attribute_and_spare_edited_items(test, columns):
    responses, qmatrix = test
    copy = qmatrix.iloc[:, columns].add_prefix("my_")
    copy.iloc[0] = 1
    copy = copy[copy.any(axis=1)]
    diagnosis = fitted(responses[copy.index], copy)
    model = diagnosis.model
    others = averaged(diagnosis, qmatrix, resamples_of(qmatrix, -0.02 * (np.arange(8) >= 4))).other_qmatrices

    is_as_learned = copy.sum(axis=1) == qmatrix.loc[copy.index].sum(axis=1)
    expected = -0.02 * np.outer(is_as_learned, model.patterns[:, -1])
    assert not is_as_learned.iloc[0]
    assert others.success[0].take(others.cells) - model.success == pytest.approx(expected)


def test_a_share_that_is_near_zero_in_the_proposal_is_not_inflated(test):
    diagnosis = fitted(*test)
    proposed = np.append(1e-4, np.full(7, (1 - 1e-4) / 7))
    resampled = np.append(0.0101, np.full(7, (1 - 0.0101) / 7))
    resamples = replace(resamples_of(test[1]), proportions=resampled[None], proposed_proportions=proposed)
    moved = averaged(diagnosis, test[1], resamples).other_qmatrices.proportions[0]
    assert moved[0] == pytest.approx(diagnosis.model.common_prior[0] + 0.01)


def test_proportions_move_in_every_group_and_keep_the_hierarchy(test):
    responses, qmatrix = test
    groups = pd.Series(np.arange(300) % 2, name="form")
    diagnosis = fitted(responses, qmatrix, "skill_2 > skill_3", groups=groups, use_background=True)
    result = averaged(diagnosis, qmatrix, resamples_of(qmatrix, odds=np.repeat([1, 3], 4)))

    own = diagnosis.posterior.to_numpy()
    prior = diagnosis.model.common_prior
    moved = own * (1 + np.where(diagnosis.model.patterns[:, 0], 1, -1) / 16 / prior).clip(0.05)
    assert own.shape[1] == 6
    assert result.posterior.to_numpy() == pytest.approx((2 * own + moved / moved.sum(axis=1, keepdims=True)) / 3)
