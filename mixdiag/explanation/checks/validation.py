"""Whether features predict items that the regression has not seen, by leaving one item out at a time.

The targets are the estimates of the model without features. With these taken as normal around the true logits, the
coefficients integrate out, and the two SDs are summed over a grid: so nothing of an item informs its own prediction.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri, softmax

from mixdiag.explanation.estimation.item_prior import Anchor, Basis
from mixdiag.explanation.estimation.priors import Priors

_RESIDUAL_GRID = (np.arange(30) + 0.5) / 30  # quantiles of the prior
_COEFFICIENT_GRID = (np.arange(10) + 0.5) / 10
_CLEAR_GAIN = 2.0  # standard errors


@dataclass(frozen=True)
class LeftOut:
    """Each item's logit as predicted from the other items."""

    logits: np.ndarray
    variances: np.ndarray  # of the item's estimate around that prediction


def leave_items_out(estimates: Anchor, features: np.ndarray, priors: Priors) -> LeftOut:
    """Predict each of `estimates` from the others, by the regression with a residual and these priors."""
    basis = Basis(features, priors)
    deviations = estimates.logits - priors.intercept_mean
    errors, variances, log_weights = [], [], []
    for prior_variances in _coefficient_variances(priors, basis.n_features):
        scaled = basis.columns * np.sqrt(prior_variances)
        for residual_variance in _residual_variances(priors):
            # Woodbury's identity for the inverse of diag(1 / weights) + scaled scaled'.
            weights = 1 / (residual_variance + estimates.variances)
            root = np.linalg.cholesky(np.eye(scaled.shape[1]) + (scaled.T * weights) @ scaled)
            half = np.linalg.solve(root, scaled.T * weights)
            pull = weights * deviations - (half @ deviations) @ half
            precision = np.maximum(weights - (half**2).sum(axis=0), 1e-12)
            log_all = 0.5 * (np.log(weights).sum() - deviations @ pull) - np.log(np.diag(root)).sum()
            log_weights.append(log_all - 0.5 * (np.log(precision) - pull**2 / precision))
            errors.append(pull / precision)
            variances.append(1 / precision)
    shares = softmax(log_weights, axis=0)
    error = (shares * errors).sum(axis=0)
    return LeftOut(estimates.logits - error, (shares * (variances + (errors - error) ** 2)).sum(axis=0))


def _residual_variances(priors: Priors) -> np.ndarray:
    if priors.residual_sd is None:
        return -1 / np.log(_RESIDUAL_GRID)
    return (priors.residual_sd * ndtri((1 + _RESIDUAL_GRID) / 2)) ** 2


def _coefficient_variances(priors: Priors, n_features: int) -> list[np.ndarray]:
    if priors.coefficient_sd is None and n_features:
        sds = priors.explained_sd / np.sqrt(n_features) * ndtri((1 + _COEFFICIENT_GRID) / 2)
    else:
        sds = np.array([priors.coefficient_sd or 0.0])
    return [np.r_[priors.intercept_sd, np.full(n_features, sd)] ** 2 for sd in sds]


def validate(estimates: dict[str, Anchor], features: pd.DataFrame, priors: Priors) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Errors of prediction with features and without, per parameter; and the predictions per item."""
    rows, by_item = [], {}
    for parameter, target in estimates.items():
        with_features = leave_items_out(target, features.to_numpy(), priors)
        baseline = leave_items_out(target, np.empty((len(features), 0)), priors)
        squares, baseline_squares = ((target.logits - guess.logits) ** 2 for guess in (with_features, baseline))
        gains = baseline_squares - squares
        gain_in_errors = gains.mean() / (gains.std(ddof=1) / np.sqrt(len(gains)))
        rows.append(
            {
                "parameter": parameter,
                "rmse": _rmse(expit(target.logits), expit(with_features.logits)),
                "rmse_baseline": _rmse(expit(target.logits), expit(baseline.logits)),
                "rmse_logit": np.sqrt(squares.mean()),
                "rmse_logit_baseline": np.sqrt(baseline_squares.mean()),
                "r2_loo": 1 - squares.sum() / baseline_squares.sum(),
                "coverage": np.mean(squares < ndtri(0.975) ** 2 * with_features.variances),
                "verdict": _verdict(gain_in_errors),
            }
        )
        by_item[f"{parameter}_without_features"] = expit(target.logits)
        by_item[f"{parameter}_left_out"] = expit(with_features.logits)
    return pd.DataFrame(rows), pd.DataFrame(by_item, index=features.index)


def _verdict(gain_in_errors: float) -> str:
    if gain_in_errors > _CLEAR_GAIN:
        return "better"
    return "unclear" if gain_in_errors > 0 else "no better"


def _rmse(actual: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean((actual - predicted) ** 2)))
