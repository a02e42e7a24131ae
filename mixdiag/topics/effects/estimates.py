"""Coefficients with their errors, and the tables that are read from them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.saving import saved
from mixdiag.stats.significance import t_test

TOO_FEW = f"fewer than {FEWEST_STUDENTS} students stand behind it, and so few are not described"


@saved("topics.estimates")
@dataclass(frozen=True)
class Estimates:
    """One regression per outcome. A term with a note has no error or test; the note says why."""

    coefficients: np.ndarray  # terms x outcomes; NaN where even the estimate is withheld
    covariances: np.ndarray  # outcomes x terms x terms
    degrees_of_freedom: np.ndarray  # terms
    notes: tuple[str, ...]  # terms

    @classmethod
    def withheld(cls, n_terms: int, n_outcomes: int, reason: str) -> "Estimates":
        """No estimate for any term."""
        blank = np.full((n_terms, n_outcomes), np.nan)
        return cls(blank, np.zeros((n_outcomes, n_terms, n_terms)), np.ones(n_terms), (reason,) * n_terms)

    def without(self, too_few: np.ndarray) -> "Estimates":
        """With nothing left of the terms that rest on `too_few` students (a mask), nor of the intercept beside them."""
        if not too_few.any():
            return self
        hidden = too_few | (np.arange(len(too_few)) == 0)
        return replace(
            self,
            coefficients=np.where(hidden[:, None], np.nan, self.coefficients),
            covariances=self.covariances * np.outer(~hidden, ~hidden),
            notes=tuple(TOO_FEW if hide else note for hide, note in zip(hidden, self.notes, strict=True)),
        )

    def combinations(self, weights: np.ndarray) -> pd.DataFrame:
        """Each row of `weights` (combinations x terms) times the coefficients: by outcome, then by combination."""
        uses = weights != 0
        estimate = (weights @ np.nan_to_num(self.coefficients)).T
        estimate[(uses @ np.isnan(self.coefficients)).T] = np.nan
        notes = [next((note for note in np.array(self.notes)[row] if note), "") for row in uses]
        parts = weights @ self.covariances * weights  # outcomes x combinations x terms, summing to the variance
        se = np.sqrt(parts.sum(axis=2).clip(0))
        se[:, [bool(note) for note in notes]] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            # Each term's degrees of freedom count by its part in the variance.
            freedom = np.fmax((np.abs(parts).sum(axis=2) / (np.abs(parts) @ self.degrees_of_freedom**-0.5)) ** 2, 1)
            columns = {"estimate": estimate, "se": se, **t_test(estimate, se, freedom)}
        table = pd.DataFrame({name: columns[name].ravel() for name in ("estimate", "se", "lower", "upper", "p_value")})
        return table.assign(note=[str(note) for note in notes] * len(estimate))
