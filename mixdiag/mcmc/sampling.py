"""Sampling until the draws are adequate: rank-normalised R-hat, effective sample sizes and divergences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixdiag.mcmc.hamiltonian import Chains, Stretch

MAX_R_HAT = 1.01
_LEAST_FIRST_DRAWS = 300  # per chain; with fewer, R-hat exceeds its limit by chance
_DRAWS_PER_EFFECTIVE = 3
_RETUNINGS = 3
_POOR_EFFICIENCY = 0.1  # effective draws per draw
_TAIL_SHARE = 0.4  # of the effective sample size asked for, which the tails must reach


@dataclass(frozen=True)
class Mixing:
    """One value per monitored quantity."""

    r_hat: np.ndarray
    ess: np.ndarray
    ess_tail: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Mixing":
        """Measure draws given as chains x draws x quantities (Vehtari et al., 2021)."""
        from arviz_stats.base import array_stats

        by_quantity = np.ascontiguousarray(values.transpose(2, 0, 1))
        tail = array_stats.ess(by_quantity, method="tail", prob=(0.05, 0.95))
        return cls(array_stats.rhat(by_quantity), array_stats.ess(by_quantity), tail)

    def shortfall(self, ess: int) -> float:
        """About how many times as many draws are needed; 1 or less when these are adequate."""
        ratios = (self.r_hat - 1) / (MAX_R_HAT - 1), ess / self.ess, _TAIL_SHARE * ess / self.ess_tail
        return float(np.nan_to_num(np.max(ratios), nan=np.inf))


@dataclass(frozen=True)
class Sample:
    points: np.ndarray  # chains x draws x coordinates
    mixing: Mixing
    divergences: int
    adequate: bool


def sample(chains: Chains, monitored: Callable[[np.ndarray], np.ndarray], *, ess: int, max_draws: int) -> Sample:
    """Draw until each of the `monitored` quantities (from points to points x quantities) has `ess` effective draws.

    After divergences or slow mixing, the draws so far serve as further warm-up. `max_draws` counts all chains.
    """
    chains.warm_up()
    most = max(max_draws // chains.n_chains, 8)
    first = min(max(_DRAWS_PER_EFFECTIVE * ess // chains.n_chains, _LEAST_FIRST_DRAWS), most)

    def judge(stretches: list[Stretch]) -> Sample:
        points = chains.gaussian.points(np.concatenate([stretch.z for stretch in stretches], axis=1))
        mixing = Mixing.of(monitored(points.reshape(-1, points.shape[2])).reshape(*points.shape[:2], -1))
        divergences = sum(stretch.divergences for stretch in stretches)
        return Sample(points, mixing, divergences, mixing.shortfall(ess) <= 1 and divergences == 0)

    drawn = judge(stretches := [chains.run(first)])
    retunings = 0
    while not drawn.adequate:
        n_draws = drawn.points.shape[1]
        slow = not drawn.mixing.ess.min() > _POOR_EFFICIENCY * chains.n_chains * n_draws
        if retunings < _RETUNINGS and (drawn.divergences or (slow and not retunings)):
            chains.retune(stretches[-1], more_careful=drawn.divergences > 0)
            retunings, stretches = retunings + 1, [chains.run(first)]
        elif n_draws < most and (shortfall := drawn.mixing.shortfall(ess)) > 1:
            stretches.append(chains.run(min(int(n_draws * np.clip(1.2 * shortfall - 1, 0.4, 2)), most - n_draws)))
        else:
            break
        drawn = judge(stretches)
    return drawn
