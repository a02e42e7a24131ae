"""An item response model as a latent-class model, whose classes are the quadrature nodes."""

from dataclasses import dataclass, replace

import numpy as np

from mixdiag.irt.distribution import AbilityModel
from mixdiag.irt.estimation.free_parameters import Parameters
from mixdiag.irt.parameters import Curves
from mixdiag.latent.checks.fitted import ClassFit
from mixdiag.stats.survey import SurveyDesign

_REMEDIES = {
    "rasch": "Try the 2PL.",
    "pcm": "Try the generalised partial-credit model.",
    "fixed": "The fixed item parameters may not hold for these students: try estimating them.",
}
_SEVERAL_ABILITIES = "The test may measure more than one ability: try a diagnostic model."


@dataclass(frozen=True, kw_only=True, eq=False)
class AsClasses:
    """Curves, a distribution of ability and nodes, all on one scale, with the students."""

    items: tuple[str, ...]
    curves: Curves
    parameters: Parameters
    abilities: AbilityModel
    values: np.ndarray  # of `abilities`
    nodes: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    survey: SurveyDesign

    def standardized(self) -> "AsClasses":
        """On the scale where all students together have mean 0 and standard deviation 1, so equal slopes are free."""
        mean, sd = self.abilities.pooled(self.values)
        return replace(
            self,
            curves=self.curves.rescaled(mean, sd),
            parameters=replace(self.parameters, unit_slope=False),
            values=self.abilities.rescaled(self.values, mean, sd),
            nodes=(self.nodes - mean) / sd,
        )

    def fit(self) -> ClassFit:
        """The model as the checks see it."""
        parameters = self.parameters
        abilities = self.abilities
        at = self.curves.at(self.nodes)
        gradients = at.parameter_gradient() * at.probabilities[:, None]
        sizes = self.curves.top + 1
        priors = abilities.node_weights(self.values, self.nodes)

        def gradient(item: int) -> tuple[np.ndarray, np.ndarray]:
            free = parameters.free[item]
            return parameters.numbers[item, free], gradients[item, free, : sizes[item]]

        return ClassFit(
            items=self.items,
            probabilities=tuple(item[:size] for item, size in zip(at.probabilities, sizes, strict=True)),
            gradient=gradient,
            proportions=abilities.shares @ priors,
            proportion_gradient=self._proportion_gradient(priors),
            traits=np.column_stack([self.nodes, self.nodes**2 / 2]),
            scores=self.scores,
            weights=self.weights,
            survey=self.survey,
            remedy=_REMEDIES.get("fixed" if parameters.held is not None else parameters.model, _SEVERAL_ABILITIES),
            prior=None if len(priors) == 1 else lambda students: priors[abilities.rows[students]],
        )

    def _proportion_gradient(self, priors: np.ndarray) -> np.ndarray:
        """The directions in which the ability's free values move the distribution of all students together."""
        abilities = self.abilities
        means, sds = abilities.moments(self.values)
        standard = (self.nodes - means[:, None]) / sds[:, None]
        of_means = abilities.for_means.T * (abilities.shares / sds) @ (priors * standard)
        of_sds = abilities.for_sds.T * abilities.shares @ (priors * (standard**2 - 1))
        moved = abilities.free_directions(self.values).T @ np.vstack([of_means, of_sds])
        _, sizes, directions = np.linalg.svd(moved, full_matrices=False)
        return (directions * sizes[:, None])[sizes > 1e-4]
