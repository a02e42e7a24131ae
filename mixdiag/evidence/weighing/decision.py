"""Deciding on which attributes writing counts: where it foretells held-out responses, and favours no group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.classification import Classification
from mixdiag.evidence.reading.reader import FEWEST_ANSWERS
from mixdiag.evidence.weighing.fairness import fairness_table
from mixdiag.evidence.weighing.held_out import HELD_OUT_COLUMNS, HeldOut
from mixdiag.evidence.weighing.odds import WORDING, Calibration, Odds, fit_odds
from mixdiag.evidence.weighing.readings import Readings
from mixdiag.evidence.weighing.sharpening import sharpened

_WRITERS = (2_000, 20_000)  # the odds are estimated on all writers up to a number in this range
_MOSTLY = 0.5
_MOST_CELLS = 2**21  # writers times classes


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The odds that are used, and the grounds.

    Attributes
    ----------
    odds, length_odds : Odds
        Of all the writing, and of its length alone.
    held_out : DataFrame
        By attribute, the variance of held-out responses that is predicted, and the `p_value` of writing.
    fairness : DataFrame or None
        The comparisons of groups.
    foretold_items : list of str
        The items that seem to be scores of the writing itself.
    """

    odds: Odds
    length_odds: Odds
    held_out: pd.DataFrame
    fairness: pd.DataFrame | None
    foretold_items: list[str]


def decide(diagnosis: LCDMResult, readings: Readings, groups: pd.Series | None) -> Decision:
    """Fit the odds of the attributes that the items determine, and again without any that fail a check."""
    students = diagnosis.students
    model, sample = students.model, students.sample
    attributes = model.qmatrix.attributes
    allowed = {k for k, name in enumerate(attributes) if name not in diagnosis.undetermined}
    most_students = np.clip(_MOST_CELLS // len(model.patterns), *_WRITERS)
    rows = readings.usual_writers[:most_students]
    if len(rows) < FEWEST_ANSWERS:
        nothing = Odds.none(np.zeros(len(attributes)))
        held_out = pd.DataFrame(np.nan, range(len(attributes)), [*HELD_OUT_COLUMNS, "p_value"])
        return Decision(odds=nothing, length_odds=nothing, held_out=held_out, fairness=None, foretold_items=[])
    prior = _prior(students)
    data = _calibration(students, prior, readings, rows)
    length_odds = fit_odds(data, allowed, length_only=True)[0]
    by_length = length_odds.evidence(data.predictors)
    odds, p_values = fit_odds(data, allowed)
    comparisons = []
    foretold: set[int] = set()
    while True:
        evidence = odds.evidence(data.predictors)
        kinds = {"items": 0 * evidence, "length_only": by_length, "with_writing": evidence}
        held_out = HeldOut.of(model, sample.scores[rows], data.prior, data.weights, kinds)
        explained = held_out.explained(model.steps.needs(model.qmatrix))
        foretold.update(model.steps.items[held_out.foretold_steps(evidence)])
        fails = explained["held_out_gain"].to_numpy() <= 0
        if groups is not None:
            clusters = None if sample.clusters is None else sample.clusters[rows]
            comparisons.append(fairness_table(data, _parts(data, odds, attributes), groups.iloc[rows], clusters))
            fails |= np.isin(attributes, comparisons[-1].query("is_unfair")["attribute"])
        if not (fails & odds.is_used).any():
            break
        # An attribute that was passed over must not now take the withheld evidence second hand.
        odds = fit_odds(data, np.flatnonzero(odds.is_used & ~fails).tolist())[0]
    # Given parameters are not ours to change, an average over them has no one value to correct, and many need none.
    if diagnosis.specification.fixed is None and diagnosis.averaged < _MOSTLY and len(sample.ids) <= most_students:
        odds = sharpened(odds, diagnosis, data, rows, prior)
    fairness = None
    if comparisons:
        fairness = pd.concat(comparisons).drop_duplicates(["attribute", "evidence", "group"], keep="last")
    return Decision(
        odds=odds,
        length_odds=length_odds,
        held_out=explained.assign(p_value=p_values),
        fairness=None if fairness is None else fairness.reset_index(drop=True),
        foretold_items=[model.qmatrix.items[item] for item in sorted(foretold)],
    )


def _prior(students: Classification) -> np.ndarray:
    """Students x classes: the probabilities before any response."""
    posterior, weights = students.posterior(), students.sample.student_weights()
    prior = students.priors() if students.use_background else weights @ posterior / weights.sum()
    return np.broadcast_to(prior, posterior.shape)


def _calibration(students: Classification, prior: np.ndarray, readings: Readings, rows: np.ndarray) -> Calibration:
    weights = students.sample.student_weights()[rows]
    return Calibration(
        predictors=readings.predictors(rows),
        posterior=students.posterior()[rows],
        prior=prior[rows],
        patterns=students.model.patterns,
        weights=weights * weights.sum() / (weights @ weights),
    )


def _parts(data: Calibration, odds: Odds, attributes: tuple[str, ...]) -> dict[tuple[str, str], np.ndarray]:
    """All the evidence, and that of wording alone: a group's own words would be lost in the noise of length."""
    whole = odds.evidence(data.predictors)
    wording = data.predictors.values[:, WORDING:] @ odds.slopes[WORDING:]
    return {
        (attributes[k], name): part[:, k]
        for k in np.flatnonzero(odds.is_used)
        for name, part in {"all": whole, "wording": wording}.items()
        if part[:, k].any()
    }
