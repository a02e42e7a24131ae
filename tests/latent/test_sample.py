import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag.core.privacy import POOLED
from mixdiag.data import as_responses
from mixdiag.latent.sample import gather_students
from tests.irt.simulated_surveys import irt_answers, jackknife_weights, schools

STUDENTS = schools(np.random.default_rng(0), 12, 20)
RESPONSES = as_responses(irt_answers(np.random.default_rng(1), STUDENTS))


def gathered(students, **options):
    sample, population = gather_students(RESPONSES, students=students, **options)
    population = population.learn(sample.extras, options.get("formula"))
    return sample.placed(population), population


def only(**columns):
    return STUDENTS[[]].assign(**columns)


@pytest.mark.parametrize(("heavy", "count"), [(999, 1), (999, 30), (500, 1), (60, 3)])
def test_weights_that_are_a_missing_code_or_let_a_few_decide_are_refused(heavy, count):
    with pytest.raises(md.InputError, match=str(heavy)):
        gathered(only(w=np.where(np.arange(240) < count, heavy, 1)), weights="w")


def test_an_oversample_and_huge_weights_are_taken():
    weights = np.where(np.arange(240) < 60, 50.0, 1.0)
    for unit in (1, 2e306):
        np.testing.assert_allclose(gathered(only(w=weights * unit), weights="w")[0].weights, weights / weights.mean())


def test_small_groups_are_pooled_and_the_others_are_in_natural_order():
    labels = ["grade 10"] * 100 + ["grade 9"] * 100 + ["grade 2"] * 28 + ["Ann"] + ["Bo"] * 5 + ["Cy"] * 6
    sample, population = gathered(only(g=labels), groups="g")
    assert population.group_names == ("grade 2", "grade 9", "grade 10", POOLED)
    assert np.bincount(sample.rows).tolist() == [28, 100, 100, 12]
    with pytest.raises(md.InputError, match="groups of 10 or more") as refusal:
        gathered(only(g=["Ann"] + ["rest"] * 239), groups="g")
    assert "Ann" not in str(refusal.value)


def test_a_doubtful_column_blocks_only_when_it_is_used():
    students = STUDENTS.assign(semester=["1", "2", "3"] * 79 + [">10"] * 3)
    assert len(gathered(students, groups="group")[0].ids) == 240
    with pytest.raises(md.InputError, match="semester"):
        gathered(students, formula="semester")


@pytest.mark.parametrize("name", ["school", "CNTSCHID", "IDCLASS", "Class ID", "teacher_name"])
def test_a_column_named_for_schools_or_classes_is_the_cluster(name):
    sample, population = gathered(only(**{name: STUDENTS["school"]}))
    assert (population.cluster, sample.survey.n_units) == (name, 12)


def test_the_default_cluster_costs_no_student_and_is_never_what_is_compared():
    sample, _ = gathered(only(school=STUDENTS["school"].mask(np.arange(240) < 5)))
    assert (len(sample.ids), sample.survey.n_units) == (240, 17)
    assert gathered(STUDENTS, groups="school")[0].clusters is None
    assert gathered(STUDENTS, cluster="none")[0].clusters is None
    assert gathered(only(school_size=STUDENTS["school"]))[0].clusters is None
    assert gathered(None, covariates=STUDENTS[["school", "x"]])[1].covariates == ("x",)


def test_classes_are_read_within_a_few_schools_and_clusters_within_strata():
    reused = only(school=STUDENTS["school"] % 2, classroom=STUDENTS["zone"])
    assert gathered(reused)[0].survey.n_units == 12
    survey = gathered(reused, cluster="school", strata="classroom")[0].survey
    assert (survey.n_units, survey.degrees_of_freedom) == (12, 6)


def test_each_replicate_method_gives_a_total_its_design_variance():
    from scipy.linalg import hadamard

    signs = hadamard(8)[STUDENTS["zone"]] * np.where(STUDENTS["school"] % 2, 1, -1)[:, None]
    halves = jackknife_weights(STUDENTS.assign(weight=1)).to_numpy()
    factors = [("brr", 1 + signs), ("fay", 1 + signs / 2), ("jk2", halves), ("jk2", np.hstack([halves, 2 - halves]))]
    factors.append(("jk1", (STUDENTS[["school"]].to_numpy() != np.arange(1, 13)) * 12 / 11))
    values = STUDENTS[["x"]].to_numpy()
    for method, each in factors:
        students = STUDENTS.join(pd.DataFrame(each, STUDENTS.index).add_prefix("r").mul(STUDENTS["weight"], axis=0))
        sample, _ = gathered(students, weights="weight", replicate_weights="r*", replicate_method=method)
        linear = gathered(STUDENTS, cluster="school", strata=None if method == "jk1" else "zone")[0].survey
        np.testing.assert_allclose(
            sample.survey.variance(values, sample.weights), linear.variance(values, sample.weights)
        )


def test_replicate_weights_that_do_not_suit_their_method_are_refused():
    students = STUDENTS.join(jackknife_weights(STUDENTS))
    with pytest.raises(md.InputError, match='replicate_method="jk2"'):
        gathered(students, weights="weight", replicate_weights="rep_*", replicate_method="brr")
    with pytest.raises(md.InputError, match="go together"):
        gathered(students, weights="weight", replicate_weights="rep_*")


def test_counts_must_be_whole_and_not_too_many():
    with pytest.raises(md.InputError, match="whole number"):
        gathered(STUDENTS, counts="weight")
    with pytest.raises(md.InputError, match="limit"):
        gathered(only(n=1e300), counts="n")


def test_a_few_classes_are_clusters_only_where_whole_classes_are_compared():
    classes = STUDENTS["school"] % 4
    assert gathered(only(classroom=classes, g=STUDENTS["group"]), groups="g")[0].clusters is None
    sample, population = gathered(only(classroom=classes, g=np.where(classes == 0, "new", "old")), groups="g")
    assert sample.survey.n_units == 4
    assert any('"new" are in one cluster' in caution for caution in sample.cautions(population))
