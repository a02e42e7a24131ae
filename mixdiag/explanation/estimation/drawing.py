"""From scores and features to draws from the posterior."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mixdiag.explanation.estimation.item_prior import PARAMETERS, Anchor, ItemPrior, rough_anchors
from mixdiag.explanation.estimation.posterior import Draws, Measurement, Posterior
from mixdiag.explanation.estimation.priors import Priors
from mixdiag.mcmc.hamiltonian import Chains
from mixdiag.mcmc.laplace import at_mode
from mixdiag.mcmc.sampling import Sample, sample

_PAIRS_FOR_VARIANCES = 200
_PAIRS_AROUND_MODE = 1000
_CELLS_TO_RUN_APART = 2**21  # patterns x groups, from which a chain's own overhead no longer counts


@dataclass(frozen=True, kw_only=True)
class Fit:
    draws: Draws  # chain after chain
    converged: bool
    sample: Sample | None = None  # None for the approximation at the mode

    def thinned(self, most: int) -> Draws:
        """At most `most` draws: evenly spaced along the chains, or whole mirrored pairs around the mode."""
        n_draws = len(self.draws["guess"])
        rows = np.linspace(0, n_draws - 1, min(most, n_draws)).round().astype(int) if self.sample else slice(most)
        return {name: values[rows] for name, values in self.draws.items()}


def estimates_without_features(measurement: Measurement, priors: Priors) -> tuple[dict[str, Anchor], bool]:
    """Each item's logits at the mode of the plain HO-DINA model, with their variances; and whether it was reached."""
    posterior = Posterior(measurement, ItemPrior(rough_anchors(measurement.n_answers), priors), priors)
    gaussian, reached = at_mode(posterior, np.zeros(posterior.size))
    mode = posterior.parameters(gaussian.centre[None])
    # A fixed seed: this only propagates the curvature through the change of coordinates.
    around = posterior.parameters(gaussian.draw(_PAIRS_FOR_VARIANCES, np.random.default_rng(0)))
    return {name: Anchor(mode[name][0], around[name].var(axis=0)) for name in PARAMETERS}, reached


def approximate(posterior: Posterior, rng: np.random.Generator) -> Fit:
    """Draw from the normal approximation at the mode."""
    gaussian, reached = at_mode(posterior, np.zeros(posterior.size))
    return Fit(draws=posterior.parameters(gaussian.draw(_PAIRS_AROUND_MODE, rng)), converged=reached)


def start_chains(posterior: Posterior, n_chains: int, rng: np.random.Generator) -> Chains:
    """Chains scattered around the mode, not yet warmed up."""
    return Chains(posterior, at_mode(posterior, np.zeros(posterior.size))[0], n_chains, rng)


def sample_posterior(posterior: Posterior, rng: np.random.Generator, *, n_chains: int, ess: int, max_draws: int) -> Fit:
    """Draw by Markov chain Monte Carlo until every parameter has `ess` effective draws."""
    draws: Draws = {}

    def monitored(points: np.ndarray) -> np.ndarray:
        draws.update(posterior.parameters(points))
        return np.hstack(list(reported(draws).values()))

    apart = posterior.measurement.n_cells > _CELLS_TO_RUN_APART
    drawn = sample(start_chains(posterior, n_chains, rng), monitored, ess=ess, max_draws=max_draws, apart=apart)
    return Fit(draws=draws, converged=drawn.adequate, sample=drawn)


def reported(draws: Draws) -> Draws:
    """The draws on the scales that users read: probabilities for logits, and SDs for their logarithms."""
    return {
        name.removeprefix("log_"): expit(values) if name in PARAMETERS else np.exp(values) if "log_" in name else values
        for name, values in draws.items()
    }
