"""Guess and slip for items that no one has answered."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixdiag.core.saving import saved
from mixdiag.explanation.estimation.bivariate import constrained_logits, share_cut_off
from mixdiag.explanation.estimation.item_prior import PARAMETERS, Anchor
from mixdiag.explanation.estimation.posterior import Draws
from mixdiag.explanation.reporting.summaries import item_table, with_intercept

_ITEMS_AT_ONCE = 200


@saved("explanation.predictor")
@dataclass(frozen=True, kw_only=True, eq=False)
class Predictor:
    """Draws of the distribution of a new item's logits."""

    features: tuple[str, ...]
    coefficients: np.ndarray  # guess and slip x draws x terms
    residual_sds: np.ndarray  # guess and slip x draws
    correlations: np.ndarray  # draws

    @classmethod
    def of(
        cls, draws: Draws, features: pd.DataFrame, estimates: dict[str, Anchor], rng: np.random.Generator
    ) -> "Predictor":
        """Where the model has no regression or no residual for a parameter, the fitted items' spread stands in."""
        design, n_draws = with_intercept(features), len(draws["guess"])
        coefficients, sds, residuals = [], [], []
        for name in PARAMETERS:
            if (explained := draws.get(f"coefficients_{name}")) is None:
                explained, n_terms = np.zeros((n_draws, design.shape[1])), 1
                explained[:, 0] = estimates[name].logits.mean()
            else:
                n_terms = design.shape[1]
            residuals.append(estimates[name].logits - design @ explained.mean(axis=0))
            if (log_sd := draws.get(f"log_residual_sd_{name}")) is not None:
                sds.append(np.exp(log_sd[:, 0]))
            else:
                # A t distribution, widened for the error in the mean that these draws leave out.
                freedom = max(len(design) - n_terms, 1)
                squares = (residuals[-1] ** 2).sum() * (1 + n_terms / len(design))
                sds.append(np.sqrt(squares / rng.chisquare(freedom, n_draws)))
            coefficients.append(explained)
        observed = np.full((n_draws, 1), np.clip(np.corrcoef(residuals)[0, 1], -0.99, 0.99))
        return cls(
            features=tuple(features.columns),
            coefficients=np.array(coefficients),
            residual_sds=np.array(sds),
            correlations=draws.get("residual_correlation", observed)[:, 0],
        )

    def predict(self, features: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Means and 95% prediction intervals of guess, slip and quality, for each row of `features`."""
        # All items share their random numbers, so that none's result depends on which others are in the file.
        shape = (len(self.correlations), 1)
        noise = 1 - rng.random(shape), rng.standard_normal(shape)
        logits = (constrained_logits(*normal, *noise) for normal in self._normals(features))
        parts = [item_table({"guess": guess, "slip": slip}) for guess, slip in logits]
        return pd.concat(parts).set_axis(features.index)

    def share_cut_off(self, features: pd.DataFrame) -> float:
        """How much of these items' distribution the constraint g < 1 - s removes, on average."""
        return float(np.hstack([share_cut_off(*normal).mean(axis=0) for normal in self._normals(features)]).mean())

    def _normals(self, features: pd.DataFrame) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Means, SDs and correlation of the logits before the cut, for some items at a time."""
        design = with_intercept(features[list(self.features)])
        for start in range(0, len(design), _ITEMS_AT_ONCE):
            means = self.coefficients @ design[start : start + _ITEMS_AT_ONCE].T
            yield means, self.residual_sds[..., None], self.correlations[:, None]
