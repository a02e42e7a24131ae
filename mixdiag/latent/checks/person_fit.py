"""Person fit: is a student's pattern of scores less likely than those of others in the same class?"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.latent.checks.fitted import Block, ClassFit

_FEWEST_ANSWERS = 5


class PersonFit:
    """The standardised log-likelihood lz, averaged over the student's posterior. Low values are surprising patterns.

    The average has mean zero exactly, and is divided by its spread for a known class, which is at least its own. So
    students are flagged somewhat less often than the level says.
    """

    def __init__(self, fit: ClassFit) -> None:
        self._mean = fit.expectation(fit.log_table)
        centred = fit.log_table - self._mean[fit.category_item]
        self._variance, self._third = fit.expectation(centred**2), fit.expectation(centred**2 * centred)

    def __call__(self, block: Block) -> np.ndarray:
        """A normal deviate for each student; NaN for those with too few answers."""

        def averaged(values: np.ndarray) -> np.ndarray:
            return np.vecdot(block.posterior, block.given @ values)

        mean = np.vecdot(block.posterior, block.log_likelihoods) - averaged(self._mean)
        variance = np.maximum(averaged(self._variance), 1e-12)
        skewness = np.minimum(averaged(self._third) / variance**1.5, -1e-3)
        # Log-likelihoods have a long lower tail: Wilson and Hilferty's cube root makes it normal.
        deviate = 6 / skewness * (np.cbrt(1 + skewness * mean / np.sqrt(variance) / 2) - 1) + skewness / 6
        return np.where(block.given.sum(axis=1) >= _FEWEST_ANSWERS, deviate, np.nan)


def person_fit(fit: ClassFit, ids: pd.Index) -> pd.DataFrame:
    """`lz` and its one-sided `p_value` for the students of `fit`, who are `ids`."""
    return person_table(np.concatenate(list(fit.each_block(PersonFit(fit)))), ids)


def person_table(lz: np.ndarray, ids: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"lz": lz, "p_value": ndtr(lz)}, index=ids)


def unusual_share(students: pd.DataFrame) -> float | None:
    """The share of a `person_table` that is flagged at 5%; None if it would describe too few students."""
    p_values = students["p_value"]
    return float((p_values < 0.05).sum() / p_values.count()) if p_values.count() >= FEWEST_STUDENTS else None
