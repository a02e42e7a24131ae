"""R-hat and effective sample sizes (Vehtari et al., 2021), for hundreds of quantities in one pass."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.special import ndtri

from mixdiag.core.parallel import map_blocks

MAX_R_HAT = 1.01
_TAIL_SHARE = 0.4  # of the effective sample size asked for, which the tails must reach
_TAILS = (0.05, 0.95)
_QUANTITIES_AT_ONCE = 32


@dataclass(frozen=True)
class Mixing:
    """One value per monitored quantity."""

    r_hat: np.ndarray
    ess: np.ndarray
    ess_tail: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Mixing":
        """Measure draws given as chains x draws x quantities."""
        half = values.shape[1] // 2
        halves = np.concatenate([values[:, :half], values[:, -half:]]).transpose(2, 0, 1)
        blocks = np.split(halves, range(_QUANTITIES_AT_ONCE, len(halves), _QUANTITIES_AT_ONCE))
        return cls(*np.hstack(list(map_blocks(_measure, blocks))))

    def shortfall(self, ess: int) -> float:
        """About how many times as many draws are needed; 1 or less when these are adequate."""
        ratios = (self.r_hat - 1) / (MAX_R_HAT - 1), ess / self.ess, _TAIL_SHARE * ess / self.ess_tail
        return float(np.nan_to_num(np.max(ratios), nan=np.inf))


@np.errstate(all="ignore")
def _measure(draws: np.ndarray) -> np.ndarray:
    """From quantities x chains x draws to the three rows of `Mixing`."""
    draws = np.ascontiguousarray(draws)
    low, median, high = np.quantile(draws, [_TAILS[0], 0.5, _TAILS[1]], axis=(1, 2), keepdims=True)
    bulk = _normal_scores(draws)
    folded = _normal_scores(np.abs(draws - median))
    r_hat = np.maximum(_r_hat(bulk), _r_hat(folded))
    ess_tail = np.minimum(_effective_size(draws <= low), _effective_size(draws <= high))
    return np.array([r_hat, _effective_size(bulk), ess_tail])


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """Each draw's rank among all chains, as a normal quantile. Ties, left by rejected moves, get adjacent ranks."""
    pooled = draws.reshape(len(draws), -1)
    size = pooled.shape[1]
    scores = np.empty(pooled.shape)
    np.put_along_axis(scores, pooled.argsort(axis=1), ndtri((np.arange(size) + 5 / 8) / (size + 1 / 4)), axis=1)
    return scores.reshape(draws.shape)


def _variances(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within chains, and the estimate of the whole variance that adds that between them."""
    length = draws.shape[2]
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (length - 1) / length + draws.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(draws: np.ndarray) -> np.ndarray:
    within, whole = _variances(draws)
    return np.sqrt(whole / within)


def _effective_size(draws: np.ndarray) -> np.ndarray:
    """Autocorrelations are summed in pairs of lags for as long as these are positive and falling (Geyer, 1992)."""
    draws = draws.astype(np.float32)
    _, n_chains, length = draws.shape
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(draws - draws.mean(axis=2, keepdims=True), padded)
    autocovariance = fft.irfft((np.abs(spectrum) ** 2).mean(axis=1), padded)[:, :length] / length
    within, whole = _variances(draws)
    correlations = 1 - (within[:, None] - autocovariance) / whole[:, None]
    correlations[:, 0] = 1
    pairs = correlations[:, : length - length % 2].reshape(len(draws), -1, 2).sum(axis=2)
    falling = np.minimum.accumulate(pairs, axis=1).clip(min=0)
    size = n_chains * length
    return size / np.maximum(2 * falling.sum(axis=1, dtype=float) - 1, 1 / np.log10(size))
