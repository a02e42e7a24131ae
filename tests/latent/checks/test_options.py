import re

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.data import Layout, as_responses
from mixdiag.diagnosis.checks import diagnostic
from mixdiag.latent.checks.options import OptionFindings, option_table
from tests.simulated_tests import diagnostic_scores, qmatrix

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


Q = qmatrix(18)


def chosen_options(seed, n_students):
    """A is right throughout."""
    rng = np.random.default_rng(seed)
    scores = diagnostic_scores(rng, n_students, Q)
    return pd.DataFrame(np.where(scores, "A", rng.choice(list("BCD"), scores.shape)), scores.index, scores.columns)


def options_of(answers, model="lcdm", **wrong_keys):
    key = pd.DataFrame({"item": Q.index, "key": [wrong_keys.get(item, "A") for item in Q.index]})
    responses = as_responses(answers, Layout(key=key))
    if model == "lcdm":
        result = md.LCDM(Q, starts=1).fit(responses)
        return result, diagnostic.options(result, responses)
    result = md.IRT(model).fit(responses)
    return result, option_table(result.as_classes(), result.abilities.index, responses)


@pytest.mark.parametrize("model", ["lcdm", "rasch"])
def test_planted_faults_are_flagged_and_nothing_else(model):
    answers = chosen_options(0, 800)
    answers["item_2"] = (
        answers["item_2"].replace("B", "C").mask((answers["item_2"] == "A") & (np.arange(800) < 400), "B")
    )
    answers["item_3"] = answers["item_3"].replace("D", "C")
    answers["item_4"] = answers["item_4"].replace("B", "C")  # so that nobody chooses its wrong key
    table = options_of(answers, model, item_1="C", item_4="B")[1]
    assert table.set_index(["item", "option"])["flag"].dropna().to_dict() == {
        ("item_1", "A"): "likely key",
        ("item_1", "C"): "doubtful key",
        ("item_2", "B"): "attracts masters",
        ("item_3", "D"): "rarely chosen",
        ("item_4", "A"): "likely key",
        ("item_4", "B"): "doubtful key",
    }
    assert OptionFindings(table).facts() == {"likely_keys": {"item_1": "A", "item_4": "A"}}
    assert "item_1: the key should probably be A" in OptionFindings(table).summary()
    assert '"item_1"' in OptionFindings(table).cautions[0]
    assert not re.search(r"\w \(?[A-D]\b", " ".join(OptionFindings(table).cautions))  # which are passed on


def test_the_keys_share_among_masters_is_one_less_the_slip():
    result, table = options_of(chosen_options(1, 800))
    keys = table[table["is_key"]]
    np.testing.assert_allclose(keys["share_masters"][:6], 1 - result.items["slip"][:6], atol=0.01)
    np.testing.assert_allclose(keys["share_non_masters"][:6], result.items["guess"][:6], atol=0.01)


def test_a_class_is_not_told_to_check_a_right_key():
    for seed in range(10):
        assert options_of(chosen_options(seed, 30), "rasch")[1]["flag"].isna().all()


def test_few_masters_are_not_described():
    table = options_of(chosen_options(2, 15), "rasch")[1]
    assert table[["share_masters", "share_non_masters"]].isna().all(axis=None)
