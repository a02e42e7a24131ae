"""Hamiltonian Monte Carlo for a density that is close to a known normal.

The normal part of the dynamics is a rotation, which is exact; only the remainder is integrated numerically (split
HMC). A quarter turn gives an independent draw, and takes one to three gradients. All chains move in one array.
The warm-up learns the normal, and a warp of each coordinate that brings the density closer to it.
"""

from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from mixdiag.core.parallel import map_tasks
from mixdiag.core.progress import advance
from mixdiag.mcmc.laplace import Density, Gaussian
from mixdiag.mcmc.warp import Warp

_TURN = (0.4 * np.pi, 0.7 * np.pi)  # a little over a quarter turn on average, which makes up for rejections
_LONGEST_TURN = 3.0  # times the usual one
_GOOD_EFFICIENCY = 0.35
_STEPS = (0.02, 2.2)  # the shortest and the longest
_DIVERGENT_ENERGY = 1000.0
_OVERDISPERSION = 1.5


@dataclass(frozen=True)
class Stretch:
    """Consecutive draws of all chains, in whitened coordinates."""

    z: np.ndarray  # chains x draws x coordinates
    gradients: np.ndarray
    divergences: int


class Chains:
    """The moving state of several chains, and the tuning that they share."""

    def __init__(self, density: Density, gaussian: Gaussian, n_chains: int, rng: np.random.Generator) -> None:
        self.density = density
        self.gaussian = gaussian
        self.warp = Warp.straight(gaussian.centre)
        self.n_chains = n_chains
        self.rng = rng
        self.step = 0.4
        self.length = 1.0
        self.target_acceptance = 0.85
        z = _OVERDISPERSION * rng.standard_normal((n_chains, len(gaussian.centre)))
        self._move_to(z)
        # Where the approximation is poor a start can be so far out that no step is accepted.
        peak = density(gaussian.centre[None])[0]
        for _ in range(20):
            if not (far := ~(peak - self._log_density < _OVERDISPERSION**2 * z.shape[1])).any():
                break
            self._move_to(np.where(far[:, None], 0.7 * self._z, self._z))

    def warm_up(self) -> None:
        """Leave the starts behind, fit the warp and the normal in each window, and tune the step."""
        self.run(10, tuning=True)
        for window in (20, 40):
            self.refit(self.run(window, tuning=True))
        self.run(20, tuning=True)

    def retune(self, stretch: Stretch, *, efficiency: float, more_careful: bool) -> None:
        """Learn from the latest stretch: a better normal, longer turns if it mixed slowly, and perhaps shorter steps.

        `efficiency` is its fewest effective draws per draw. A slow quantity moves as a random walk, whose efficiency
        grows as the square of the turn.
        """
        self.refit(stretch)
        self.length = float(np.clip(self.length * np.sqrt(_GOOD_EFFICIENCY / efficiency), 1, _LONGEST_TURN))
        if more_careful:
            self.target_acceptance = 1 - (1 - self.target_acceptance) / 2.5
        self.run(50, tuning=True)

    @np.errstate(all="ignore")
    def refit(self, stretch: Stretch) -> None:
        """Fit the warp, and then the normal, to the latest stretch."""
        size = self._z.shape[1]
        z = stretch.z.reshape(-1, size)
        gradients = stretch.gradients.reshape(-1, size)
        latest = self.points(self._z)
        u = self.gaussian.points(z)
        points, slope, pull = self.warp(u)
        by_point = (gradients @ self.gaussian.inverse_root.T - pull) / slope

        self.warp = self.warp.unskewing(u, (z + gradients) @ self.gaussian.root)
        u = self.warp.undo(points)
        _, slope, pull = self.warp(u)
        self.gaussian = self.gaussian.refined(u, by_point * slope + pull)
        self._move_to(self.gaussian.whiten(self.warp.undo(latest)))

    def points(self, z: np.ndarray) -> np.ndarray:
        """From whitened coordinates to those of the density."""
        return self.warp(self.gaussian.points(z))[0]

    def run(self, n_draws: int, *, tuning: bool = False) -> Stretch:
        """Draw from every chain. Draws made while `tuning` the step are not from the density."""
        z, gradients = np.empty((2, len(self._z), n_draws, self._z.shape[1]))
        divergences, log_steps = 0, []
        for draw in range(n_draws):
            energy_errors = self._transition()
            z[:, draw], gradients[:, draw] = self._z, self._gradient
            divergences += int((energy_errors > _DIVERGENT_ENERGY).sum())
            if tuning:
                surplus = np.exp(-np.maximum(energy_errors, 0)).mean() - self.target_acceptance
                self.step = float(np.clip(self.step * np.exp(3 * surplus / (draw + 4) ** 0.6), *_STEPS))
                log_steps.append(np.log(self.step))
            if draw % 10 == 9 or draw == n_draws - 1:
                advance("Warming up" if tuning else "Sampling", draw + 1, n_draws)
        if tuning:
            self.step = float(np.exp(np.mean(log_steps[n_draws // 3 :])))
        return Stretch(z, gradients, divergences)

    def run_apart(self, n_draws: int) -> Stretch:
        """Draw from every chain as a task of its own, with its own random numbers."""
        singles = [self._alone(chain, rng) for chain, rng in enumerate(self.rng.spawn(self.n_chains))]
        parts = list(map_tasks(partial(Chains.run, n_draws=n_draws), singles, label="Sampling"))
        z = np.concatenate([part.z for part in parts])
        self._move_to(z[:, -1])
        return Stretch(z, np.concatenate([part.gradients for part in parts]), sum(part.divergences for part in parts))

    def _alone(self, chain: int, rng: np.random.Generator) -> "Chains":
        single = copy(self)
        single.n_chains = 1
        single.rng = rng
        single._move_to(self._z[[chain]])
        return single

    def _evaluate(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, slope, pull = self.warp(self.gaussian.points(z))
        log_density, gradient = self.density(points)
        return log_density + np.log(slope).sum(axis=1), (gradient * slope + pull) @ self.gaussian.root.T

    def _move_to(self, z: np.ndarray) -> None:
        self._z = z
        self._log_density, self._gradient = self._evaluate(z)

    @np.errstate(all="ignore")
    def _transition(self) -> np.ndarray:
        """Make one move in each chain, and return the errors in energy."""
        turn = self.rng.uniform(_TURN[0], _TURN[1] * self.length)
        n_steps = int(np.ceil(turn / self.step))
        angle = turn / n_steps
        cosine, sine = np.cos(angle), np.sin(angle)
        z, gradient, momentum = self._z, self._gradient, self.rng.standard_normal(self._z.shape)
        energy = 0.5 * (momentum**2).sum(axis=1) - self._log_density
        for _ in range(n_steps):
            momentum = momentum + 0.5 * angle * (gradient + z)
            z, momentum = cosine * z + sine * momentum, cosine * momentum - sine * z
            log_density, gradient = self._evaluate(z)
            momentum = momentum + 0.5 * angle * (gradient + z)
        errors = 0.5 * (momentum**2).sum(axis=1) - log_density - energy
        errors[~np.isfinite(errors)] = np.inf
        accepted = self.rng.exponential(size=self.n_chains) > errors
        self._z = np.where(accepted[:, None], z, self._z)
        self._gradient = np.where(accepted[:, None], gradient, self._gradient)
        self._log_density = np.where(accepted, log_density, self._log_density)
        return errors
