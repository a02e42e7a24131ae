import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.topics.covariates.prevalence import gather_covariates
from mixdiag.topics.covariates.sources import as_sources


@pytest.fixture
def corpus():
    return md.Corpus.from_counts(np.ones((6, 2), int), ["tree", "mill"], ids=list("abcdef"))


def test_students_are_joined_by_id_and_the_rest_are_listed(corpus):
    table = pd.DataFrame({"age": [9, 8, np.nan, 7, 6, 5]}, index=list("zedcba"))
    covariates = gather_covariates(corpus, table, layout=md.Layout(blanks="age=exclude"))
    assert dict(zip(covariates.corpus.ids, covariates.matrix[:, 1], strict=True)) == {"a": 5, "b": 6, "c": 7, "e": 8}
    reasons = covariates.corpus.excluded.set_index("id")["reason"]
    assert sorted(reasons.index) == ["d", "f", "z"]
    assert reasons["d"] == '"age" is blank'


def test_a_column_outside_the_formula_excludes_nobody(corpus):
    table = pd.DataFrame({"age": range(6), "height": np.nan}, index=list("abcdef"))
    assert len(gather_covariates(corpus, table, formula="age").corpus) == 6


def test_profiles_enter_through_their_probabilities(corpus):
    chance = np.linspace(0.1, 0.9, 6)
    profiles = pd.DataFrame({"p_idea": chance, "idea": chance.round(), "profile": "[0]"}, index=list("abcdef"))
    covariates = gather_covariates(corpus, profiles)
    assert covariates.prevalence.columns == ["intercept", "idea"]
    assert covariates.matrix[:, 1] == pytest.approx(chance)


def test_new_documents_without_covariates_get_blank_rows(corpus):
    table = pd.DataFrame({"age": range(6)}, index=list("abcdef"))
    matrix = gather_covariates(corpus, table).prevalence.matrix_for(corpus, as_sources(table.iloc[[4, 1]]))
    assert np.array_equal(matrix[:, 1], [np.nan, 1, np.nan, np.nan, 4, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": range(6), "b": range(6)}, {}, '"b" follows exactly from "a"'),
        ({"a": range(6), "w": [1, 1, 1, 1, 1, -2]}, {"weights": "w"}, 'student "f": found "-2"'),
        ({"a": range(6), "school": 1}, {"cluster": "school"}, "two clusters or more"),
        ({"p_a": [0, 0, 0, 1, 1, 30], "a": 1}, {}, 'student "f", column "p_a"'),
        ({"p_a": 0.3, "a": 0, "p_b": 0.6, "b": 1}, {"formula": "a * b"}, "joint probabilities"),
    ],
)
def test_unusable_covariates_are_explained(corpus, columns, options, message):
    with pytest.raises(md.InputError, match=message):
        gather_covariates(corpus, pd.DataFrame(columns, index=list("abcdef")), **options)


def test_counts_without_ids_need_one_row_each():
    counts = md.Corpus.from_counts(np.ones((6, 2), int), ["tree", "mill"])
    with pytest.raises(md.InputError, match="6 documents and no ids"):
        gather_covariates(counts, pd.DataFrame({"age": range(5)}))


def test_an_empty_text_is_listed_once_when_its_id_has_lost_zeros():
    corpus = md.Corpus.from_counts([[1, 1], [0, 0], [2, 1], [1, 2]], ["tree", "mill"], ids=["1", "2", "3", "4"])
    table = pd.DataFrame({"age": [9, 8, 7, 5]}, index=["001", "002", "003", "004"])
    assert gather_covariates(corpus, table).corpus.excluded["id"].tolist() == ["2"]


@pytest.mark.parametrize("formula", [None, "arm"])
def test_a_few_classes_are_clusters_when_each_had_one_treatment(formula):
    corpus = md.Corpus.from_counts(np.ones((120, 2), int), ["tree", "mill"], ids=range(120))
    covariates = gather_covariates(
        corpus, pd.DataFrame({"class": np.arange(120) % 6, "arm": [0, 1] * 60}), formula=formula
    )
    assert covariates.request.survey.cluster == "class"
    assert covariates.prevalence.columns == ["intercept", "arm"]
