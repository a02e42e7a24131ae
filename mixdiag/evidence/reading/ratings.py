"""Predicting the score that a rater would give, and how far off that may be."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mixdiag.core.saving import saved
from mixdiag.evidence.reading.ridge import Ridge

FEWEST_RATED = 30

_PENALTY = 0.35
_MOST_LEVELS = 15  # with more distinct scores, the scale is continuous
_MOST_BANDS = 6


@saved("evidence.rater")
@dataclass(frozen=True, kw_only=True, eq=False)
class Rater:
    """The raters' scores of one prompt, as predicted from the text.

    Attributes
    ----------
    ridge : Ridge
        Gives a raw prediction.
    bands : ndarray, (3, bands)
        In bands of the raw prediction: its mean, the mean score, and the standard deviation of the scores about it.
    levels, cuts : ndarray
        The scores that occur and the raw predictions between them; empty on a continuous scale.
    mean, sd : float
        Of the scores.
    """

    ridge: Ridge
    bands: np.ndarray
    levels: np.ndarray
    cuts: np.ndarray
    mean: float
    sd: float

    @classmethod
    def fit(cls, features: sparse.csr_array, length: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> "Rater":
        """From the rated answers. The bands and cuts rest on predictions that did not see the answer's own score."""
        ridge = Ridge.fit(features, length, scores[:, None], folds, _PENALTY)
        raw = ridge.predict(features, length, folds)[:, 0]
        bands = np.array_split(np.argsort(raw), np.clip(len(raw) // FEWEST_RATED, 2, _MOST_BANDS))
        centres = np.array([[raw[band].mean(), scores[band].mean()] for band in bands]).T
        errors = scores - _expected(raw, centres)
        levels, counts = np.unique(scores, return_counts=True)
        if len(levels) > _MOST_LEVELS:
            levels, counts = levels[:0], counts[:0]
        return cls(
            ridge=ridge,
            bands=np.vstack([centres, [np.sqrt(np.mean(errors[band] ** 2)) for band in bands]]),
            levels=levels,
            cuts=np.quantile(raw, np.cumsum(counts)[:-1] / len(raw)),  # each score is given as often as raters gave it
            mean=float(scores.mean()),
            sd=float(scores.std()),
        )

    def predict(self, features: sparse.csr_array, length: np.ndarray, folds: np.ndarray) -> dict[str, np.ndarray]:
        """Each answer's `predicted_score` on the raters' scale, its `expected_score`, and the `sd` about that."""
        raw = self.ridge.predict(features, length, folds)[:, 0]
        expected = _expected(raw, self.bands)
        if len(self.levels):
            expected = expected.clip(self.levels[0], self.levels[-1])
        return {
            "predicted_score": self.levels[np.searchsorted(self.cuts, raw)] if len(self.levels) else expected,
            "expected_score": expected,
            "sd": np.interp(raw, self.bands[0], self.bands[2]),
        }


def _expected(raw: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """The line through the bands' means, bent to meet each of them."""
    spread = bands[0] - bands[0].mean()
    slope = spread @ bands[1] / max(spread @ spread, 1e-12)
    return slope * raw + np.interp(raw, bands[0], bands[1] - slope * bands[0])


def agreement(scores: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """The quadratic weighted `kappa`, in the form that also holds on a continuous scale, and the share `exact`."""
    by_chance = scores.var() + predicted.var() + (scores.mean() - predicted.mean()) ** 2
    return {"kappa": 1 - np.mean((scores - predicted) ** 2) / by_chance, "exact": float(np.mean(scores == predicted))}
