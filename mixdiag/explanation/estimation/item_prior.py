"""The prior of the items' guessing and slipping logits, whose sum is negative exactly when g < 1 - s."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mixdiag.explanation.estimation.bivariate import cut_off_normal
from mixdiag.explanation.estimation.priors import Priors
from mixdiag.mcmc import distributions
from mixdiag.mcmc.tape import Node, Tape

PARAMETERS = ("guess", "slip")

Nodes = dict[str, Node]


@dataclass(frozen=True)
class Anchor:
    """What the responses alone say about one parameter of each item: a logit and its variance."""

    logits: np.ndarray
    variances: np.ndarray


class Basis:
    """The features, centred, scaled and rotated into orthogonal columns after the intercept.

    Coefficients that share one normal prior keep it under rotation, and the data then inform each separately.
    """

    def __init__(self, features: np.ndarray, priors: Priors) -> None:
        n_items, self.n_features = features.shape
        means = features.mean(axis=0)
        units = features.std(axis=0, ddof=1) if priors.standardised else np.ones(self.n_features)
        scaled = (features - means) / units
        rotation = np.linalg.svd(scaled, full_matrices=n_items < self.n_features)[2].T
        self.columns = np.column_stack([np.ones(n_items), scaled @ rotation])  # items x terms
        squares = (self.columns**2).sum(axis=0)
        self.squares = np.maximum(squares, 1e-12)
        # Rotated coefficients times this matrix are the intercept and slopes of the features as given.
        self.to_given = np.eye(self.n_features + 1)
        self.to_given[1:, 1:] = rotation.T / units
        self.to_given[1:, 0] = -self.to_given[1:, 1:] @ means


class Regression:
    """One item parameter's regression on the features."""

    def __init__(self, basis: Basis, anchor: Anchor, priors: Priors, *, residual: bool) -> None:
        self.basis, self.priors, self.residual = basis, priors, residual
        weights = 1 / (anchor.variances + (0.1 if residual else 0.0))
        root = np.sqrt(weights)
        self.least_squares = np.linalg.lstsq(basis.columns * root[:, None], anchor.logits * root, rcond=1e-7)[0]
        self.error_variance = float(np.average(anchor.variances, weights=weights))
        self.is_slope = (np.arange(basis.n_features + 1) > 0).astype(float)
        self.prior_mean = Node(priors.intercept_mean * (1 - self.is_slope))

    def log_residual_sd(self, tape: Tape) -> Node:
        unit = len(self.basis.columns) ** -0.5
        if self.priors.residual_sd is None:
            return distributions.log_root_inverse_gamma(tape, start=0.7, unit=unit)
        return distributions.log_half_normal(tape, self.priors.residual_sd, start=0.7, unit=unit)

    def mean(self, tape: Tape, name: str, nodes: Nodes, *, upper: Node | None = None) -> Node:
        """Each item's predicted logit, below `upper` if that is given. The regression's parameters go in `nodes`."""
        log_squares = np.log(self.basis.squares)
        if self.residual:
            nodes[f"log_residual_sd_{name}"] = log_sd = self.log_residual_sd(tape)
            total = (variance := np.exp(2 * log_sd.value)) + self.error_variance
            log_precision = tape.derive(log_squares - np.log(total), (log_sd, -2 * variance / total))
        else:
            log_precision = Node(log_squares - np.log(self.error_variance))
        prior = self.prior_mean, self._log_prior_sd(tape, name, nodes), self.least_squares, log_precision
        if upper is None:
            coefficients = distributions.normal(tape, tape.take(len(self.is_slope)), *prior)
        else:
            coefficients = self._coefficients_below(tape, upper, *prior)
        nodes[f"coefficients_{name}"] = Node(coefficients.value @ self.basis.to_given)
        return coefficients @ self.basis.columns.T

    def _log_prior_sd(self, tape: Tape, name: str, nodes: Nodes) -> Node:
        of_intercept = np.log(self.priors.intercept_sd) * (1 - self.is_slope)
        if self.priors.coefficient_sd is not None:
            return Node(of_intercept + np.log(self.priors.coefficient_sd) * self.is_slope)
        scale = self.priors.explained_sd / np.sqrt(self.basis.n_features)
        nodes[f"log_coefficient_sd_{name}"] = log_sd = distributions.log_half_normal(
            tape, scale, start=scale / 2, unit=0.5
        )
        return log_sd * self.is_slope + of_intercept

    def _coefficients_below(
        self, tape: Tape, upper: Node, mean: Node, log_sd: Node, anchor: np.ndarray, log_precision: Node
    ) -> Node:
        """Coefficients whose intercept leaves every item below `upper`, whatever the slopes."""
        identity = np.eye(len(anchor))

        def part(node: Node, columns: slice) -> Node:
            return Node(node.value[columns]) if node.gradient is None else node @ identity[:, columns]

        def draw(columns: slice, bound: Node | None) -> Node:
            z = tape.take(len(anchor[columns]))
            prior = part(mean, columns), part(log_sd, columns), anchor[columns], part(log_precision, columns)
            return distributions.normal(tape, z, *prior, bound) @ identity[columns]

        slopes = draw(slice(1, None), None)
        room = upper - slopes @ self.basis.columns.T
        tightest = np.arange(room.value.shape[1]) == room.value.argmin(axis=1)[:, None]
        least = tape.transform(room, room.value.min(axis=1, keepdims=True), lambda gradient: gradient * tightest)
        return draw(slice(0, 1), least) + slopes


class ItemPrior:
    """Builds both logits of every item: jointly, or an explained one first and then the other below its negative."""

    def __init__(
        self,
        anchors: dict[str, Anchor],
        priors: Priors,
        *,
        features: np.ndarray | None = None,
        explained: tuple[str, ...] = (),
        residual: bool = True,
    ) -> None:
        self.anchors, self.residual = anchors, residual
        self.order = PARAMETERS[::-1] if explained == ("slip",) else PARAMETERS
        self.regressions: dict[str, Regression] = {}
        if features is not None and explained:
            basis = Basis(features, priors)
            self.regressions = {name: Regression(basis, anchors[name], priors, residual=residual) for name in explained}
        self.n_items = len(anchors["guess"].logits)

    @property
    def size(self) -> int:
        """The number of coordinates that `build` takes."""
        own = self.n_items * (2 if self.residual else 2 - len(self.regressions))
        for regression in self.regressions.values():
            own += len(regression.is_slope) + self.residual + (regression.priors.coefficient_sd is None)
        return own + (self.residual and len(self.regressions) == 2)

    def build(self, tape: Tape) -> Nodes:
        """The logits, by the names `guess` and `slip`, and the parameters that they depend on."""
        if self.residual and len(self.regressions) == 2:
            return self._jointly(tape)
        nodes: Nodes = {}
        first, second = self.order
        if first not in self.regressions:
            nodes[first] = self._uniform(tape, first, None)
        elif self.residual:
            prior = self.regressions[first].mean(tape, first, nodes), nodes[f"log_residual_sd_{first}"]
            anchor = self.anchors[first].logits, Node(-np.log(self.anchors[first].variances))
            nodes[first] = distributions.normal(tape, tape.take(self.n_items), *prior, *anchor)
        else:
            nodes[first] = self.regressions[first].mean(tape, first, nodes)
        if second in self.regressions:
            nodes[second] = self.regressions[second].mean(tape, second, nodes, upper=-nodes[first])
        else:
            nodes[second] = self._uniform(tape, second, -nodes[first])
        return nodes

    def _uniform(self, tape: Tape, name: str, upper: Node | None) -> Node:
        return distributions.uniform_logit(tape, self.anchors[name].logits, self.anchors[name].variances, upper)

    def _jointly(self, tape: Tape) -> Nodes:
        nodes: Nodes = {}
        guess_mean, slip_mean = (self.regressions[name].mean(tape, name, nodes) for name in PARAMETERS)
        nodes["residual_correlation"] = distributions.correlation(tape, unit=self.n_items**-0.5)
        nodes["guess"], nodes["slip"] = cut_off_normal(
            tape,
            (guess_mean, slip_mean),
            (nodes["log_residual_sd_guess"], nodes["log_residual_sd_slip"]),
            nodes["residual_correlation"],
            np.array([self.anchors[name].logits for name in PARAMETERS]),
            1 / np.array([self.anchors[name].variances for name in PARAMETERS]),
        )
        return nodes


def rough_anchors(n_answers: np.ndarray) -> dict[str, Anchor]:
    """Anchors for a first fit, from the number of answers to each item: guess and slip near 0.2."""
    logits = np.full(len(n_answers), -1.4)
    return dict.fromkeys(PARAMETERS, Anchor(logits, 1 / (1 + 0.5 * n_answers * expit(logits) * expit(-logits))))
