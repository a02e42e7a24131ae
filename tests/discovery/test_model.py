import numpy as np
import pandas as pd
import pytest

import mixdiag
from mixdiag import InputError
from mixdiag.discovery import QLearner, held_out
from tests.discovery.truths import matched, rasch, simulate

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")

QUICK = {"folds": 2, "resamples": 3}


@pytest.fixture(autouse=True)
def one_core():
    with mixdiag.parallel(1):
        yield


@pytest.fixture(scope="module")
def test():
    return simulate(3, "dina", np.random.default_rng(0), correlation=0)[:2]


def test_the_true_qmatrix_is_found_and_kept(test, tmp_path):
    responses, qmatrix = test
    learned = QLearner(qmatrix, attributes="2-4", **QUICK).fit(responses)
    assert (learned.qmatrix.matrix == qmatrix.to_numpy(bool)).all()
    assert learned.recommendation == "given"
    assert learned.facts()["identifiability"] == "identified"
    assert learned.entries["stability"].mean() > 0.95
    assert list(learned.attributes["nearest_given"]) == list(qmatrix)
    learned.save(tmp_path)
    assert mixdiag.load(tmp_path).summary() == learned.summary()
    assert mixdiag.load(tmp_path).student_tables() == {}


def test_a_wrong_qmatrix_loses(test):
    responses, qmatrix = test
    wrong = qmatrix.set_axis(np.random.default_rng(0).permutation(qmatrix.index)).rename_axis("item")
    learned = QLearner(wrong, attributes=3, **QUICK).fit(responses)
    assert learned.recommendation == "learned"
    assert "than yours" in learned.summary().splitlines()[0]


def test_one_ability_is_said_first():
    learned = QLearner(attributes="2-3", **QUICK).fit(rasch(15, np.random.default_rng(0)))
    assert learned.recommendation == "one ability"
    assert learned.summary().startswith("One ability")


def test_what_is_given_is_kept_even_where_it_is_wrong(test):
    responses, qmatrix = test
    partial = qmatrix.astype(float)
    partial.iloc[5:] = np.nan
    partial.iloc[4] = [1, 0, np.nan]
    learned = QLearner(partial, **QUICK).fit(responses)
    found = learned.qmatrix.to_frame()
    assert list(found) == list(qmatrix)
    assert ((found == partial) | partial.isna()).all(axis=None)
    assert (found == qmatrix).iloc[5:].mean(axis=None) > 0.95
    assert (learned.entries.query("given")["stability"] == 1).all()


def test_attributes_are_added_to_a_partial_qmatrix(test):
    responses, qmatrix = test
    partial = qmatrix[["skill_2"]].astype(float)
    partial.iloc[9:] = np.nan
    learned = QLearner(partial, attributes="1-4", **QUICK).fit(responses)
    assert learned.qmatrix.attributes == ("skill_2", "learned_1", "learned_2")
    assert matched(learned.qmatrix.matrix, qmatrix)[1] > 0.95


def test_booklets_and_partial_credit():
    rng = np.random.default_rng(1)
    mastery = rng.random((900, 2)) < 0.5
    scores = rng.binomial(np.tile([1, 2, 1], 4), np.where(mastery.repeat(6, axis=1), 0.85, 0.2)).astype(float)
    scores[np.arange(900)[:, None] % 3 == np.arange(12) // 2 % 3] = np.nan
    responses = pd.DataFrame(scores).add_prefix("q").assign(q12=1)
    learned = QLearner(**QUICK).fit(responses)
    assert learned.qmatrix.matrix.T.tolist() == [[True] * 6 + [False] * 6, [False] * 6 + [True] * 6]
    assert learned.facts()["set_aside"] == ["q12"]


def test_held_out_students_take_no_part_in_their_search(test, monkeypatch):
    seen = []
    search = held_out.search
    monkeypatch.setattr(held_out, "search", lambda answers, *rest: seen.append(answers) or search(answers, *rest))
    folds = QLearner(attributes=2, **QUICK).fit(test[0]).student_tables()["folds"]
    for fold, answers in enumerate(seen, start=1):
        others = folds[folds["fold"] != fold].iloc[:, 2:].to_numpy(int)
        assert sorted(map(tuple, others)) == sorted(map(tuple, answers.patterns.steps[answers.patterns.index]))
    assert len(seen) == 2


def test_the_order_of_students_does_not_matter(test):
    first, second = (QLearner(attributes=2, **QUICK).fit(test[0][:200].iloc[::step]) for step in (1, -1))
    for name, table in first.tables().items():
        pd.testing.assert_frame_equal(table, second.tables()[name])


def test_stems_give_labels_and_attributes_for_new_items(tmp_path):
    rng = np.random.default_rng(2)
    mastery = rng.random((300, 2)) < 0.5
    responses = pd.DataFrame(rng.binomial(1, np.where(mastery.repeat(4, axis=1), 0.9, 0.1))).add_prefix("q")
    stems = [f"Find the area of this {shape}." for shape in ("square", "circle", "garden", "wall")]
    stems += [f"Find the cost of {goods}." for goods in ("apples", "pens", "stamps", "tickets")]
    items = pd.DataFrame({"item": [*responses, "new", "odd"], "stem": [*stems, "What do nuts cost?", "Who won?"]})
    learned = QLearner(**QUICK).fit(responses, items=items)
    assert list(learned.labels["suggested_label"].unique()) == ["area", "cost"]
    assert list(learned.tables()["new_items"]["suggested_attributes"]) == ["learned_2", ""]
    assert learned.facts()["stems"] == {"n_items": 8, "hit_rate": 1, "whole_row": 1, "commonest": 0.5}
    learned.save(tmp_path)
    passed_on = [mixdiag.load(tmp_path).summary(), learned.facts(), *(t.to_csv() for t in learned.tables().values())]
    assert "area" not in str(passed_on)


@pytest.mark.parametrize("attributes", [0, 11, "6-2", "many", 2.5, []])
def test_a_bad_number_of_attributes_is_refused(attributes):
    with pytest.raises(InputError, match="no number from 1 to 10"):
        QLearner(attributes=attributes)


def test_what_cannot_be_identified_is_refused(test):
    responses, qmatrix = test
    with pytest.raises(InputError, match="three items each"):
        QLearner(attributes=6).fit(responses)
    with pytest.raises(InputError, match="too few"):
        QLearner().fit(responses[:30])
    alike = qmatrix.assign(skill_2=qmatrix["skill_1"], skill_3=np.nan)
    with pytest.raises(InputError, match="No identified Q-matrix"):
        QLearner(alike, **QUICK).fit(responses)
