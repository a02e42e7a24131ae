"""From the students to an estimate: linking the forms, and choosing whether they share one distribution of ability."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, rel_entr

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.progress import note
from mixdiag.data import check_limit
from mixdiag.irt.anchors import Anchors
from mixdiag.irt.distribution import AbilityModel
from mixdiag.irt.estimation.evidence import Evidence
from mixdiag.irt.estimation.free_parameters import Parameters
from mixdiag.irt.estimation.marginal import Estimate, climb, fit_marginal
from mixdiag.latent.checks.forms import linked_to_first
from mixdiag.latent.sample import Population, Sample
from mixdiag.latent.survey_forms import Forms, find_forms

MAX_PARAMETERS = 4_000  # their information matrix is held whole
MAX_ROWS = 300_000  # each has its own distribution over the nodes
_FORMS_DIFFER = 0.01  # the level of the test
_ROUGH = 0.1  # the tolerance of the fit that it needs
_LARGE = 0.2  # the standard deviation of the forms' means, in those of ability


def check_linked(scores: np.ndarray, items: np.ndarray, anchors: Anchors | None) -> None:
    """Refuse items that no chain of common students or fixed items joins."""
    if anchors is not None:
        scores = np.vstack([scores, anchors.held.astype(scores.dtype) - 1])
    if not (linked := linked_to_first(scores)).all():
        raise InputError(
            f"No common item or student links {listing(items[linked], 3)} with {listing(items[~linked], 3)}, so harder "
            "items cannot be told from weaker students. Fit each form alone. If forms were handed out at random, so "
            f"that their students are equally able, pass {option('equivalent_forms', True)}."
        )


def calibrate(
    sample: Sample,
    scores: np.ndarray,
    population: Population,
    model: str,
    anchors: Anchors | None,
    *,
    equivalent_forms: bool,
    tolerance: float,
    max_iterations: int,
) -> tuple[Evidence, list[Estimate], Forms | None]:
    """The evidence, the estimate from each start (the best first), and the forms if they differ in ability."""
    weights = sample.student_weights()
    parameters = Parameters.for_scores(model, scores, anchors)
    check_limit(parameters.count, MAX_PARAMETERS, "item parameters", "Fit a simpler model, or fewer items.")
    shared = AbilityModel.of(sample, population, None, anchored=anchors is not None)
    check_limit(len(shared.shares), MAX_ROWS, "different combinations of covariates", "Round the covariates.")
    evidence = Evidence.of(scores, weights, parameters, shared)
    start = parameters.start(evidence.totals)
    start = start if anchors is None else anchors.placed_in(start)
    estimates = fit_marginal(evidence, start, tolerance=tolerance, max_iterations=max_iterations)
    if equivalent_forms or (forms := find_forms(scores)) is None:
        return evidence, estimates, None

    own = AbilityModel.of(replace(sample, scores=scores), population, forms, anchored=anchors is not None)
    if own.n_values == shared.n_values:  # the groups are the forms
        return evidence, estimates, forms
    by_form = Evidence.of(scores, weights, parameters, own)
    row_in_shared = np.empty(len(own.shares), int)
    row_in_shared[own.rows] = shared.rows
    values = own.values_for(*(moment[row_in_shared] for moment in shared.moments(estimates[0].values)))
    freer = climb(by_form, estimates[0].curves, values, tolerance=_ROUGH, max_iterations=max_iterations)
    statistic = 2 * (freer.objective - estimates[0].objective) / np.mean(weights**2)
    df = own.n_values - shared.n_values
    if chdtrc(df, max(statistic, 0)) >= _FORMS_DIFFER:
        return evidence, estimates, None
    # Booklets handed out at random differ a little too, since an item is harder at the end of one than at the start of
    # the next. Own distributions would add up those errors along the chain of links.
    moved = own.moments(freer.values)[0] - own.moments(values)[0]
    spread = np.sqrt(own.shares @ (moved - own.shares @ moved) ** 2) / own.pooled(freer.values)[1]
    penalty = np.log(len(scores))
    if spread < _LARGE and statistic < df * penalty:
        note(
            f"The students of the {forms.populations.max() + 1} forms differ little, and share one distribution of "
            f"ability. To give each its own, name a column of forms with {option('groups')}."
        )
        return evidence, estimates, None
    if _gain_from_routing(scores, weights, forms) > freer.objective - estimates[0].objective - df * penalty / 2:
        note("The answers to the common items seem to have decided the forms, which therefore share one distribution.")
        return evidence, estimates, None
    best = climb(by_form, freer.curves, freer.values, tolerance=tolerance, max_iterations=max_iterations)
    return by_form, [replace(best, iterations=freer.iterations + best.iterations)], forms


def _gain_from_routing(scores: np.ndarray, weights: np.ndarray, forms: Forms) -> float:
    """What the forms gain in log-likelihood, less BIC's penalty, by depending on the total of the items in all.

    That is the rival account of why their students differ: a multistage test, in which chance may have a part.
    """
    common = forms.items.all(axis=0)
    if not common.any():
        return -np.inf
    totals = np.unique(scores[:, common].clip(0).sum(axis=1, dtype=int), return_inverse=True)[1]
    counts = np.zeros((totals.max() + 1, forms.populations.max() + 1))
    np.add.at(counts, (totals, forms.population_of(scores)), weights)
    independent = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(rel_entr(counts, independent).sum() - df * np.log(len(scores)) / 2)
