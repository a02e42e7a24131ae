import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from tests.diagnosis.simulated import QMATRIX, answers, responses, success

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")


def fitted(rows, model="lcdm", **options):
    qmatrix = pd.DataFrame([list(map(int, row)) for row in rows.split()]).rename("q{}".format)
    qmatrix.columns = list("abcd")[: qmatrix.shape[1]]
    rng, n_classes = np.random.default_rng(0), 2 ** qmatrix.shape[1]
    classes = np.where(rng.random(2300) < 0.5, rng.integers(n_classes, size=2300), rng.choice([0, n_classes - 1], 2300))
    return md.LCDM(qmatrix, model=model, **options).fit(answers(success(model, qmatrix), classes, rng, qmatrix))


def test_one_item_per_skill_and_one_on_two_is_not_identified():
    with pytest.warns(md.MixdiagWarning, match="not identified. The model has 16 parameters, but its rank is 13"):
        fit = fitted("100 010 001 101", drop={"q3": "a:c"})
    assert fit.facts()["identifiability"] == "not identified"
    assert fit.parameters[["se", "p_value"]].isna().all(axis=None)
    assert fit.attributes["se"].isna().all()
    assert set(fit.mastery.undetermined) == {"a", "b", "c"}
    assert fit.attributes["accuracy"].isna().all()
    assert "is right for" not in fit.summary()
    with pytest.raises(md.InputError, match="did not determine"):
        md.LCDM(fit.model.qmatrix, fixed=fit).fit(fit.sample.scores)


def test_only_what_is_undetermined_loses_its_standard_error():
    fit = fitted("100 100 100 010 010 010 001")
    assert fit.identifiability == "not identified"
    assert fit.parameters["se"].isna().tolist() == (fit.parameters["item"] == "q6").tolist()
    assert fit.attributes["status"].tolist() == ["estimated", "estimated", "undetermined"]
    assert list(fit.undetermined) == ["c"]


@pytest.mark.parametrize(
    ("rows", "model", "verdict"),
    [
        ("1 1 1", "lcdm", "identified"),
        ("1 1", "lcdm", "not identified"),
        ("10 01 10 01", "lcdm", "undetermined"),
        ("10 01 10 01 11", "lcdm", "identified"),
        ("100 010 001 110 101 011", "dina", "identified"),
        ("10 01 11 11 11", "dina", "not identified"),
        ("10 10 10 11 11 11", "dina", "not identified"),
        ("10 10 10 11 11 11", "lcdm", "identified"),
        ("110 110 110 110 110 110 001 001 001", "crum", "not identified"),
    ],
)
def test_verdicts_follow_the_known_conditions(rows, model, verdict):
    assert fitted(rows, model).identifiability == verdict


def test_booklets_that_never_join_two_attributes_leave_their_association_undetermined():
    qmatrix = QMATRIX.iloc[[0, 3, 6, 1, 4, 7], :2]
    scores = responses(3000)[qmatrix.index].astype(float)
    scores.iloc[:1500, :3] = scores.iloc[1500:, 3:] = np.nan
    fit = md.LCDM(qmatrix).fit(scores)
    assert fit.identifiability == "not identified"
    assert fit.classes["se"].isna().all()
    assert fit.attributes["se"].notna().all()
    assert fit.correlations["status"].tolist() == ["undetermined"]


def test_open_mastery_gets_bounds_and_no_zero_or_one():
    profiles = fitted("10 10 10 11 11 11", "dina").profiles
    lacks_a = profiles["p_a"] < 0.1
    assert profiles.loc[lacks_a, "b"].isna().all()
    assert (profiles.loc[lacks_a, "profile"] == "[0?]").all()
    np.testing.assert_allclose(profiles["p_b_upper"] - profiles["p_b_lower"], 1 - profiles["p_a"], atol=1e-9)
    assert "p_a_lower" not in profiles


def test_what_a_swap_of_names_would_change_has_no_standard_error():
    qmatrix = pd.DataFrame([[1, 1, 0]] * 10 + [[0, 0, 1]] * 4, columns=list("abc")).rename("q{}".format)
    rng = np.random.default_rng(0)
    of_pair = np.repeat([[0.1, 0.3, 0.7, 0.9], [0.1, 0.7, 0.3, 0.9]], 2, axis=1).repeat([6, 4], axis=0)
    chances = np.vstack([of_pair, np.tile([0.15, 0.85], (4, 4))])
    fit = md.LCDM(qmatrix).fit(answers(chances, rng.integers(8, size=3000), rng, qmatrix))

    def without_error(table, name):
        assert table["se"].isna().equals(table["status"] == "undetermined")
        return set(table.loc[table["se"].isna(), name])

    assert without_error(fit.parameters, "term") == without_error(fit.attributes, "attribute") == {"a", "b"}
    assert without_error(fit.probabilities, "mastered") == {"a", "b"}
    assert without_error(fit.classes, "profile") == {"[010]", "[011]", "[100]", "[101]"}


def test_a_group_that_lacks_the_last_items_is_not_taken_for_the_first_group():
    """The hash of a booklet without the last three of 16 items is 13 below that of the whole test."""
    qmatrix = pd.DataFrame([[1, 0]] * 13 + [[0, 1]] * 3, columns=list("ab")).rename("q{}".format)
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(14), 40)
    chances = np.where((rng.random((len(groups), 2)) < 0.5) @ qmatrix.T, 0.85, 0.15)
    scores = pd.DataFrame(rng.binomial(1, chances), columns=qmatrix.index, dtype=float)
    scores.iloc[groups == 13, 13:] = np.nan
    fit = md.LCDM(qmatrix, method="ml", starts=1).fit(scores, groups=groups)
    assert fit.identifiability == "not identified"
    assert list(fit.undetermined) == ["b"]
