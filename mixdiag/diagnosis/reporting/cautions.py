"""What should not be trusted about a fit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing, option
from mixdiag.diagnosis.bayes.choice import averaged_share
from mixdiag.diagnosis.estimation.starts import Rival
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.diagnosis.uncertainty.identifiability import NOT_IDENTIFIED, UNDETERMINED
from mixdiag.latent.nominal import credit

_STUDENTS_PER_PARAMETER = 5
_RELIABLE = 0.7
_ALIKE = 0.95  # a tetrachoric correlation
_NO_GAIN = 0.03  # in the chance of success
_WEAK_GAIN = 0.15
_SOUND_GAIN = 0.3
_WEAK_CORRELATION = 0.15  # of an item with the others on its attributes
_CLOSE_RIVAL = 3.0  # in log-likelihood
_MANY_CHANGED = 0.05  # of the students


def fit_cautions(fit: LCDMFit) -> Iterator[str]:
    """Those that cost next to nothing to find."""
    yield from fit.students.sample.cautions(fit.model.population)
    yield from _about_the_search(fit)
    yield from _about_the_design(fit, *fit.identification.verdict)
    yield from _about_the_sample(fit)
    yield from _about_the_items(fit)
    yield from _about_the_keys(fit)
    yield from _about_the_attributes(fit)


def quality_cautions(fit: LCDMFit, attributes: pd.DataFrame, correlations: pd.DataFrame) -> Iterator[str]:
    """Those that need the draws or the tables."""
    if fit.draws is not None and not fit.draws.has_mixed:
        yield Caution(
            Concern.CONVERGENCE,
            "The chains of posterior draws did not agree, so verdicts that are not clear can "
            "change with the seed. The data hardly decide between solutions: merge attributes, or fit a simpler model.",
        )
    if len(weak := attributes.loc[attributes["reliability"] < _RELIABLE, "attribute"]):
        yield Caution(
            Concern.RELIABILITY,
            f"The reliability of {listing(weak)} is below {_RELIABLE}, too low to judge single students by. "
            "More or better items would raise it.",
        )
    alike = correlations[(correlations["correlation"] > _ALIKE) & (correlations["status"] == "estimated")]
    if len(alike):
        alike = alike.sort_values("correlation", ascending=False, kind="stable")
        yield Caution(
            Concern.RELIABILITY,
            f"These attributes correlate above {_ALIKE}, so the test hardly tells them apart, and a verdict on one "
            f"mostly repeats the other: {listing(alike['attribute'] + ' with ' + alike['other'], 6)}. Merge them, or "
            "add items that require one without the other.",
        )


def lasting_cautions(fit: LCDMFit, identifiability: str, reason: str) -> Iterator[str]:
    """Those of `fit_cautions` that hold for anyone whom the model scores. They need no students."""
    if not fit.converged and fit.averaged < 1:
        yield Caution(Concern.CONVERGENCE, "The fit did not converge.")
    yield from _about_the_design(fit, identifiability, reason)
    if has_few_students(fit):
        yield from _about_the_sample(fit)
    yield from _about_the_attributes(fit)


def has_few_students(fit: LCDMFit) -> bool:
    """Whether the probabilities of mastery rest on estimates that are too uncertain to be taken as known."""
    if fit.averaged >= 0.5:
        return False
    by_default = averaged_share("auto", fit.n_students, fit.n_parameters)
    return by_default == 1 or fit.students_per_parameter < _STUDENTS_PER_PARAMETER


def _about_the_search(fit: LCDMFit) -> Iterator[str]:
    if fit.method == "bayes":  # the maximum serves only the information criteria
        return
    if not fit.converged:
        prior = "" if fit.specification.prior else f", or try {option('prior', 1)}"
        yield Caution(
            Concern.CONVERGENCE,
            f"No convergence in {fit.iterations:,} iterations. Raise {option('max_iterations')}{prior}.",
        )
    if fit.starts_at_best == 1 and len(fit.start_objectives) > 1:
        yield (
            f"Only one of {len(fit.start_objectives)} starts reached the highest log-likelihood, so a higher one "
            f"may exist. Raise {option('starts')}."
        )
    if fit.identification.verdict[0] == NOT_IDENTIFIED:  # rivals follow from that, which has its own caution
        return
    close = [rival for rival in map(Rival._make, fit.rivals) if rival.gap < _CLOSE_RIVAL]
    rival = max(close, key=lambda rival: rival.profiles_changed, default=None)
    if rival is not None and rival.profiles_changed > _MANY_CHANGED:
        consequence = (
            "The students' probabilities allow for such doubt, but the items' estimates are those of one solution."
            if fit.averaged == 1
            else f"{option('method', 'bayes')} allows for such doubt."
        )
        yield (
            f"Another solution fits almost as well ({rival.gap:.1f} lower in log-likelihood), and would change the "
            f"profile of {rival.profiles_changed:.0%} of the students. {consequence}"
        )


def _about_the_design(fit: LCDMFit, verdict: str, reason: str) -> Iterator[str]:
    if fit.model.twins.max() + 1 < len(fit.model.twins):
        opening = (
            f"The model is not identified. {reason}" if verdict == NOT_IDENTIFIED else "Some profiles respond alike."
        )
        yield Caution(
            Concern.IDENTIFICATION,
            f"{opening} Where that leaves a student's mastery open, the profiles give bounds and no 0 or 1. "
            "Items that require one attribute each would close the gap.",
        )
    elif verdict == NOT_IDENTIFIED:
        qmatrix = fit.model.qmatrix
        own_items = qmatrix.matrix[qmatrix.matrix.sum(axis=1) == 1].sum(axis=0)
        remedy = (
            "Each attribute needs three items or so of its own."
            if own_items.min() < 3
            else "Some students, in every group, need to answer items on all attributes."
        )
        yield Caution(
            Concern.IDENTIFICATION,
            f"The model is not identified. {reason} Other parameters fit equally well, and what the data do not "
            f"determine has the status undetermined and no standard error. {remedy}",
        )
    if verdict == UNDETERMINED:
        yield Caution(
            Concern.IDENTIFICATION,
            f"Whether the model is identified is undetermined. {reason} Compare the results of several seeds.",
        )


def _about_the_sample(fit: LCDMFit) -> Iterator[str]:
    size = f"With {fit.students_per_parameter:.1f} students per parameter"
    if has_few_students(fit):
        yield Caution(
            Concern.RELIABILITY,
            f"{size}, maximum likelihood overstates the probabilities of mastery, the accuracy and the reliability. "
            f"Fit with {option('method', 'bayes')}.",
        )
    elif fit.method == "ml" and fit.students_per_parameter < _STUDENTS_PER_PARAMETER:
        yield (
            f"{size}, the intervals of the estimates are too narrow. The students' probabilities allow for that, and "
            f"{option('method', 'bayes')} makes the intervals do so."
        )


def _gains(fit: LCDMFit) -> tuple[np.ndarray, np.ndarray]:
    """The modelled items, and what mastery adds to the chance on each one's best step.

    By step and not by full credit, which may be rare even for masters of a sound item.
    """
    model = fit.model
    modelled, firsts = np.unique(model.steps.items, return_index=True)
    return modelled, np.maximum.reduceat(model.success[:, -1] - model.success[:, 0], firsts)


def _about_the_keys(fit: LCDMFit) -> Iterator[str]:
    """Items that clearly go against the others on their attributes, or not with them. A low gain may be noise."""
    modelled, gains = _gains(fit)
    qmatrix, scores = fit.model.qmatrix, credit(fit.students.sample.scores, fit.model.qmatrix)
    margin = ndtri(1 - 0.025 / len(modelled))
    if not (is_doubtful := gains < _SOUND_GAIN).any():
        return
    by_item = np.ascontiguousarray(scores.T)
    flat = []
    for item, gain in zip(modelled[is_doubtful], gains[is_doubtful], strict=True):
        related = modelled[qmatrix.matrix[modelled] @ qmatrix.matrix[item] & (modelled != item)]
        correlation, n_students = _rest_correlation(by_item[item], by_item[related])
        highest = np.arctanh(correlation) + margin / np.sqrt(max(n_students - 3, 1e-9))
        if highest < (_WEAK_CORRELATION if gain < _NO_GAIN else 0):
            flat.append(qmatrix.items[item])
    if flat:
        yield Caution(
            Concern.SUSPECT_ITEMS,
            f"Masters do no better than others on {listing(flat)}. Check the answer key and the Q-matrix.",
        )


def _rest_correlation(own: np.ndarray, others: np.ndarray) -> tuple[float, int]:
    """The correlation of an item's scores with the mean of those on `others`, and how many students have both."""
    others, own = others.compress(own >= 0, axis=1), own[own >= 0]
    n_answered = (others >= 0).sum(axis=0)
    has_both = n_answered > 0
    pair = np.array([own[has_both], others.clip(0).sum(axis=0)[has_both] / n_answered[has_both]])
    if not pair.size or not np.ptp(pair, axis=1).all():
        return 0.0, 0
    return float(np.corrcoef(pair)[0, 1].clip(-0.999, 0.999)), pair.shape[1]


def _about_the_attributes(fit: LCDMFit) -> Iterator[str]:
    model, qmatrix = fit.model, fit.model.qmatrix
    gains = model.success[:, -1] - model.success[:, 0]
    # Such an attribute can copy another, and then has that one's accuracy and reliability.
    if (unmeasured := ~model.steps.needs(qmatrix)[gains >= _WEAK_GAIN].any(axis=0)).any():
        yield Caution(
            Concern.WRONG_MODEL,
            f"No item that requires {listing(np.array(qmatrix.attributes)[unmeasured])} separates masters from others "
            f"by {_WEAK_GAIN} in the chance of success. Whatever the reliability, do not report that mastery.",
        )
    if not fit.specification.monotone and not fit.specification.hierarchy:
        effects = model.success.mean(axis=0) @ (model.patterns - model.patterns.mean(axis=0))
        if (effects < 0).any():
            yield Caution(
                Concern.WRONG_MODEL,
                f"Masters of {listing(np.array(qmatrix.attributes)[effects < 0])} do worse than others, so the "
                "labels are probably reversed. Fit the monotone model.",
            )


def _about_the_items(fit: LCDMFit) -> Iterator[str]:
    steps = fit.model.steps
    items = np.array(fit.model.qmatrix.items)
    n_steps = np.bincount(steps.items, minlength=len(items))
    if (n_steps == 0).any():
        yield (
            f"Set aside, as nobody answered them or all have the same score: {listing(items[n_steps == 0])}. "
            "The other items are fitted."
        )
    if (gaps := (n_steps > 0) & (n_steps < steps.highest)).any() and not fit.model.qmatrix.option_labels:
        yield (
            f"Nobody has one of the scores between 0 and the highest on {listing(items[gaps])}, so the step from that "
            "score is left out. Check that they are scored from 0, and that no code for a blank is read as a score."
        )
