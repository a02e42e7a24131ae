"""A new cohort against a calibration: have items drifted, and do the students answer as the model expects?

Drift is DIF between the cohort and the calibration's students. A saved model does not hold those, so they are stood in
for by students like the cohort's who follow the calibration's item curves, and are as many as the calibration had
of such students.
"""

from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import pandas as pd
from scipy.special import bdtrc, expit, logit

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.latent.checks.dif.anchoring import ClusterEffects, ItemTests, purified
from mixdiag.latent.checks.dif.matching import Cells, Group, Matched
from mixdiag.latent.checks.fitted import ClassFit
from mixdiag.latent.checks.person_fit import person_fit, unusual_share
from mixdiag.latent.checks.report import Checks
from mixdiag.stats.significance import adjusted, interval

# With enough students every item has drifted a little, so drift must be large as well as significant.
_LARGE_SHIFT = 0.5  # in logits
_LARGE_GAP = 0.1  # between two curves, as a share of the points


class CohortFacts(TypedDict):
    drifting_items: list[str]
    unusual_students: float | None
    unusual_students_in_calibration: float | None


@dataclass(frozen=True, kw_only=True, eq=False)
class CohortChecks:
    """How well new students fit a calibrated model.

    Attributes
    ----------
    items : DataFrame
        By item, the `observed` mean score against that `expected` of the calibration, their test, and the kind of
        `drift`: easier, harder, reversed or other slope. It is empty for fewer than 10 students.
    person_fit : DataFrame
        By student, `lz` and its one-sided `p_value`.
    calibration_share : float or None
        The share of the calibration's students whose answers were unusual.
    """

    items: pd.DataFrame
    person_fit: pd.DataFrame
    calibration_share: float | None

    @property
    def cautions(self) -> tuple[str, ...]:
        """What should not be trusted in the cohort's results."""
        found: list[str] = []
        for drift, finding in _FINDINGS.items():
            if names := self._drifting(drift):
                found.append(
                    Caution(
                        Concern.WRONG_ITEMS,
                        f"{finding.format(listing(names))} To score without such items, leave their columns out.",
                    )
                )
        if (share := unusual_share(self.person_fit)) is not None:
            usual = max(self.calibration_share or 0.0, 0.05)
            n_students = self.person_fit["p_value"].count()
            if share > 2 * usual and bdtrc(round(share * n_students) - 1, n_students, usual) < 0.01:
                found.append(
                    f"{share:.0%} of these students have unusual patterns of answers, where up to {usual:.0%} are "
                    "expected. Check that the items were given and scored as in the calibration."
                )
        return tuple(found)

    def facts(self) -> CohortFacts:
        """The entries for `summary.json`."""
        return {
            "drifting_items": self._drifting(*_FINDINGS),
            "unusual_students": unusual_share(self.person_fit),
            "unusual_students_in_calibration": self.calibration_share,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that name no student."""
        return {"item_drift": self.items} if len(self.items) else {}

    def student_tables(self) -> dict[str, pd.DataFrame]:
        """The confidential tables."""
        return {"person_fit": self.person_fit.reset_index()}

    def summary(self) -> str:
        """The findings in one line."""
        if not len(self.items):
            return "Too few students answered each item to check it for drift."
        names = self._drifting(*_FINDINGS)
        found = f"{len(names)} drifted: {listing(names)}" if names else "none drifted"
        return f"Of {len(self.items)} items checked against the calibration, {found}."

    def _drifting(self, *kinds: str) -> list[str]:
        return list(self.items[self.items["drift"].isin(kinds)].sort_values("p_value", kind="stable")["item"])


_FINDINGS = {
    "reversed": "On {}, stronger students now do worse than weaker ones. Check the key or the coding.",
    "easier": "{} became easier than in the calibration, as items do that have leaked or been practised.",
    "harder": "{} became harder than in the calibration. Check the wording, the key and what was taught.",
    "other slope": "On {}, strong and weak students no longer differ as they did in the calibration.",
}


def check_cohort(fit: ClassFit, ids: pd.Index, calibration: Checks) -> CohortChecks:
    """Check new students against a calibration. That they are stronger or weaker is not taken for misfit.

    Parameters
    ----------
    fit : ClassFit
        The calibrated items and class proportions, with the new students' scores.
    ids : Index
        The new students.
    calibration : Checks
        The checks of the calibration, which say how many students it had, and how they fitted.
    """
    cohort = Group(fit, np.arange(len(ids)))
    curves = dict(list(calibration.item_curves.groupby("item")))
    tops = fit.n_categories - 1
    matched: Matched

    def match(anchors: np.ndarray) -> list[Matched]:
        nonlocal matched
        matched = cohort.match(anchors, by_rest_score=False)
        by_item = zip(matched.cells, fit.items, tops, strict=True)
        cells = [_as_calibrated(own, curves.get(item), top) for own, item, top in by_item]
        n_students = matched.n_students * [len(own.trials) > 0 for own in cells]
        return [replace(matched, cells=cells, n_students=n_students, matching_variance=np.zeros(len(tops))), matched]

    with single_threaded_blas():
        tests, anchors = purified(match, ClusterEffects.none(len(tops)))
        students = person_fit(replace(cohort.fit, prior=cohort.anchored(anchors)[0].prior), ids)
    items = _drift_table(fit, matched, tests)
    return CohortChecks(
        items=items[(tests.df > 0) & (matched.n_students >= FEWEST_STUDENTS)].reset_index(drop=True),
        person_fit=students,
        calibration_share=calibration.statistics["unusual_students"],
    )


def _as_calibrated(cells: Cells, bands: pd.DataFrame | None, top: int) -> Cells:
    """The cells as the calibration's students would have filled them, with whatever misfit the item had then."""
    if bands is None or not len(cells.trials):
        return Cells(*np.zeros((4, 0)))
    predicted, observed, se = (bands[name].to_numpy() / top for name in ("predicted", "observed", "se"))
    predicted, observed = predicted.clip(1e-3, 1 - 1e-3), observed.clip(1e-3, 1 - 1e-3)
    trials = predicted * (1 - predicted) / se**2
    misfit = np.interp(cells.prediction, logit(predicted), logit(observed) - logit(predicted))
    # A weaker cohort rests on the calibration's weak students alone, so the calibration counts for fewer than it had.
    shares = cells.trials / cells.trials.sum()
    nearest = np.abs(expit(cells.prediction)[:, None] - predicted).argmin(axis=1)
    effective_trials = 1 / np.sum(np.bincount(nearest, shares, len(trials)) ** 2 / trials)
    return cells._replace(trials=shares * effective_trials, share=expit(cells.prediction + misfit))


def _drift_table(fit: ClassFit, matched: Matched, tests: ItemTests) -> pd.DataFrame:
    tops = fit.n_categories - 1
    observed = tops * [cells.trials @ cells.share / (cells.trials.sum() + 1e-300) for cells in matched.cells]
    difference, se, log_odds = tests.difference[:, 0] * tops, tests.se[:, 0] * tops, tests.log_odds[:, 0]
    p_adjusted = adjusted(tests.p_value, "holm")
    # Each kind is judged at the level that the item's adjusted p-value was held to.
    is_shifted, is_sloped = (tests.p_values < 0.05 / max(int(np.count_nonzero(tests.df)), 1)).T
    is_shifted = (is_shifted | tests.is_uniform) & (np.abs(log_odds) >= _LARGE_SHIFT)
    is_sloped = (is_sloped | ~tests.is_uniform) & (tests.slope_gap[:, 0] >= _LARGE_GAP)
    is_falling = np.array([_trend(cells) < -2 for cells in matched.cells])
    drift = np.select(
        [is_sloped & is_falling, is_shifted & (log_odds > 0), is_shifted, is_sloped], list(_FINDINGS), default=""
    )
    return pd.DataFrame(
        {
            "item": fit.items,
            "n_students": matched.n_students,
            "expected": observed - difference,
            "observed": observed,
            "difference": difference,
            "se": se,
            **interval(difference, se),
            "log_odds": log_odds,
            "p_value": tests.p_value,
            "p_adjusted": p_adjusted,
            "drift": pd.Series(drift).where((p_adjusted < 0.05) & (drift != "")),
        }
    )


def _trend(cells: Cells) -> float:
    """The z of the test that scores rise with their prediction (Cochran and Armitage)."""
    total = max(float(cells.trials.sum()), 1e-300)
    mean = cells.trials @ cells.share / total
    centred = cells.prediction - cells.trials @ cells.prediction / total
    return cells.trials @ (centred * cells.share) / np.sqrt(max(mean * (1 - mean) * cells.trials @ centred**2, 1e-12))
