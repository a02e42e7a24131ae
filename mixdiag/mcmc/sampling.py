"""Sampling until the draws are adequate: rank-normalised R-hat, effective sample sizes and divergences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixdiag.mcmc.hamiltonian import Chains, Stretch
from mixdiag.mcmc.mixing import Mixing

_LEAST_FIRST_DRAWS = 300  # per chain; with fewer, R-hat exceeds its limit by chance
_DRAWS_PER_EFFECTIVE = 2
_RETUNINGS = 3
_POOR_EFFICIENCY = 0.1  # effective draws per draw


@dataclass(frozen=True)
class Sample:
    points: np.ndarray  # chains x draws x coordinates
    mixing: Mixing
    divergences: int
    adequate: bool


def sample(
    chains: Chains, monitored: Callable[[np.ndarray], np.ndarray], *, ess: int, max_draws: int, apart: bool = False
) -> Sample:
    """Draw until each of the `monitored` quantities (from points to points x quantities) has `ess` effective draws.

    The last call of `monitored` is for the points that are returned, chain after chain.
    After divergences or slow mixing, the draws so far serve as further warm-up. `max_draws` counts all chains.
    With `apart`, which pays for a slow density, each chain is a task of its own after the warm-up.
    """
    chains.warm_up()
    most = max(max_draws // chains.n_chains, 8)
    first = min(max(_DRAWS_PER_EFFECTIVE * ess // chains.n_chains, _LEAST_FIRST_DRAWS), most)

    def judge(stretches: list[Stretch]) -> Sample:
        points = chains.points(np.concatenate([stretch.z for stretch in stretches], axis=1))
        mixing = Mixing.of(monitored(points.reshape(-1, points.shape[2])).reshape(*points.shape[:2], -1))
        divergences = sum(stretch.divergences for stretch in stretches)
        return Sample(points, mixing, divergences, mixing.shortfall(ess) <= 1 and divergences == 0)

    run = chains.run_apart if apart else chains.run
    stretches = [run(first)]
    drawn = judge(stretches)
    retunings = 0
    while not drawn.adequate:
        n_draws = drawn.points.shape[1]
        efficiency = max(np.nan_to_num(drawn.mixing.ess.min()), 1) / (chains.n_chains * n_draws)
        slow = efficiency < _POOR_EFFICIENCY
        if retunings < _RETUNINGS and (drawn.divergences or (slow and not retunings)):
            chains.retune(stretches[-1], efficiency=efficiency, more_careful=drawn.divergences > 0)
            retunings += 1
            stretches = [run(first)]
        elif n_draws < most and (shortfall := drawn.mixing.shortfall(ess)) > 1:
            stretches.append(run(min(int(n_draws * np.clip(1.2 * shortfall - 1, 0.4, 2)), most - n_draws)))
        else:
            break
        drawn = judge(stretches)
    return drawn
