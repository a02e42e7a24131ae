"""Against R's GDINA 2.11.0 and CDM 8.4-2 on real data."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.diagnosis.estimation.em import Problem

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.core.errors.MixdiagWarning")

FREE = {"monotone": False}
ENTRIES = {
    "ecpe_lcdm_monotone": ("ecpe", {}),
    "ecpe_lcdm_unconstrained": ("ecpe", FREE),
    "dtmr_lcdm_monotone": ("dtmr", {}),
    "dtmr_lcdm_unconstrained": ("dtmr", FREE | {"errors": "outer-product"}),
    "ecpe_dina": ("ecpe", FREE | {"model": "dina"}),
    "ecpe_dino": ("ecpe", FREE | {"model": "dino"}),
    "ecpe_llm": ("ecpe", FREE | {"model": "crum"}),
    "ecpe_rrum": ("ecpe", FREE | {"model": "rrum"}),
    "ecpe_hierarchy_lexical_cohesive_morphosyntactic": (
        "ecpe",
        FREE | {"hierarchy": "lexical > cohesive > morphosyntactic"},
    ),
    "fraction_dina": ("fraction", FREE | {"model": "dina"}),
    "timss2011_aut_lcdm": ("timss2011_aut", FREE),
    "mindca_lcdm": ("mindca", FREE),
    "mindca_sequential": ("mindca", FREE),
}


@pytest.fixture(scope="module")
def theirs(reference):
    return json.loads((reference / "diagnostic.json").read_text())


@cache
def fit(data, entry):
    folder, options = ENTRIES[entry]
    file = "responses_partial_credit.csv" if "sequential" in entry else "responses.csv"
    return md.LCDM(data / folder / "qmatrix.csv", **options).fit(data / folder / file)


@pytest.mark.parametrize("entry", ENTRIES)
def test_the_maximum_is_as_high_with_as_many_parameters(data, theirs, entry):
    ours = fit(data, entry)
    assert ours.converged
    assert -0.02 < ours.log_likelihood - theirs[entry]["log_likelihood"] < 0.1
    assert ours.n_parameters == theirs[entry]["n_parameters"]
    assert ours.identifiability == ("not identified" if "fraction" in entry else "identified")


@pytest.mark.parametrize("entry", ["ecpe_lcdm_monotone", "dtmr_lcdm_unconstrained"])
def test_probabilities_and_accuracy_agree(data, theirs, entry):
    ours, expected = fit(data, entry), theirs[entry]
    probabilities = ours.probabilities.set_index(["item", "pattern"])["probability"]
    for item, values in expected["items"].items():
        for pattern, value in values["probability"].items():
            assert probabilities[item, f"[{pattern[2:-1]}]"] == pytest.approx(value, abs=0.001)
    proportions = {f"[{label}]": value for label, value in expected["class_proportions"].items()}
    assert ours.classes.set_index("profile")["proportion"].to_dict() == pytest.approx(proportions, abs=0.001)
    first = ours.profiles.filter(regex="^p_").head()
    np.testing.assert_allclose(first, expected["first_5_mastery_probabilities"], atol=0.001)
    assert ours.facts()["profile_accuracy"] == pytest.approx(expected["profile_accuracy"], abs=0.0002)
    np.testing.assert_allclose(ours.attributes["accuracy_in_profile"], expected["attribute_accuracy"], atol=0.0002)


def test_outer_product_standard_errors_agree(data, theirs):
    expected = np.concatenate([item["se"] for item in theirs["dtmr_lcdm_unconstrained"]["items"].values()])
    np.testing.assert_allclose(fit(data, "dtmr_lcdm_unconstrained").parameters["se"], expected, rtol=0.01)


def test_guess_and_slip_agree(data, theirs):
    items = fit(data, "fraction_dina").items
    for name in ("guess", "slip"):
        np.testing.assert_allclose(items[name], theirs["fraction_dina"][name], atol=0.002)


def test_the_weighted_fit_agrees(data, theirs):
    folder, expected = data / "timss2011_aut", theirs["timss2011_aut_dina_weighted"]
    model = md.LCDM(folder / "qmatrix.csv", model="dina", monotone=False, starts=1)
    ours = model.fit(folder / "responses.csv", students=folder / "students.csv", weights="weight", cluster="school")
    assert -0.02 < ours.log_likelihood - expected["log_likelihood"] < 0.1
    for name in ("guess", "slip"):
        np.testing.assert_allclose(ours.items[name].head(), expected[f"first_5_{name}"], atol=0.002)
    assert ours.items["guess_se"].head().notna().all()


def test_no_reported_mastery_depends_on_the_start_where_profiles_cannot_be_told_apart(data, monkeypatch):
    model = md.LCDM(data / "fraction" / "qmatrix.csv", model="dina", starts=1)
    usual = model.fit(data / "fraction" / "responses.csv")
    assert len(usual.classes) == 58
    assert usual.profiles["alpha3"].isna().any()
    assert usual.profiles["alpha7"].notna().all()
    starts, ranks = Problem.starts, (np.arange(20), np.arange(8))
    for start in range(1, 4):
        monkeypatch.setattr(Problem, "starts", lambda *given, n=start, **_: starts(given[0], n + 1, *ranks, 0, first=n))
        other = model.fit(data / "fraction" / "responses.csv")
        assert other.estimates.tolist() != usual.estimates.tolist()
        pd.testing.assert_frame_equal(other.profiles, usual.profiles, atol=0.005)
