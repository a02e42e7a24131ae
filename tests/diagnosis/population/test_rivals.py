import numpy as np
import pytest
from scipy.special import ndtr

import mixdiag as md
from mixdiag.diagnosis.uncertainty.rivals import find_rivals
from mixdiag.latent.likelihood import log_likelihoods, posterior
from tests.irt.simulated_surveys import Q, diagnostic_answers, schools

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def misfit(data):
    """Real answers, which four attributes can account for in several ways."""
    model = md.LCDM(data / "probability/qmatrix.csv", method="ml", starts=24)
    return model.fit(data / "probability/responses.csv", groups=["a", "b"] * 252)


def test_a_rival_counts_by_its_chance_of_winning_in_another_sample(misfit):
    problem = misfit.problem
    best = max(misfit.ends, key=lambda end: end.objective)

    def described(end):
        of_items, of_structure = problem.split(end.parameters)
        success = problem.items.cell_probabilities(of_items)[problem.items.cells]
        proportions = problem.structure.proportions(of_structure)[misfit.sample.rows]
        by_student = posterior(log_likelihoods(misfit.sample.scores, success), proportions)[1]
        return by_student, proportions.mean(axis=0) @ problem.structure.patterns

    rival = max(misfit.ends, key=lambda end: np.abs(described(end)[1] - described(best)[1]).max())
    gaps, changes = (own - other for own, other in zip(described(rival), described(best), strict=True))
    chance = ndtr(gaps.sum() / (gaps.std() * np.sqrt(len(gaps))))
    rivals = find_rivals(misfit.inference.derivatives, [best, rival], misfit.sample)
    assert rivals.chances == pytest.approx([chance], abs=0.02)
    variances = rivals.variances(lambda d: problem.structure.patterns.T @ d.of_proportions())
    assert variances == pytest.approx(rivals.chances * changes**2, abs=1e-5)


def test_rivals_widen_intervals_and_say_so(misfit):
    rates = misfit.attributes
    assert (rates["se"] / rates["se_sampling"]).max() > 1.5
    assert any("are widened" in caution for caution in misfit.facts()["cautions"])
    differences = misfit.structure_tables["group_differences"]
    assert (differences["se"] > differences["se_sampling"]).all()
    assert list(differences["upper"] - differences["difference"]) == pytest.approx(list(1.96 * differences["se"]), 1e-3)


def test_a_model_that_fits_has_the_usual_errors():
    rng = np.random.default_rng(0)
    fit = md.LCDM(Q, method="ml").fit(diagnostic_answers(rng, schools(rng, 20, 30)))
    assert "se_sampling" not in fit.attributes
