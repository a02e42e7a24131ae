"""The outer-product information of a model, and the variance of its total gradient under the sampling design."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.latent.checks.gradients import cluster_sums


@dataclass(frozen=True, eq=False)
class GradientSums:
    """Sums over students of their gradients `u`, with weights `w`."""

    total: np.ndarray  # sum of w u
    information: np.ndarray  # sum of w u u'
    variance: np.ndarray  # of `total`: sum of w^2 u u', or of the clusters' totals squared
    n_units: int  # students, or clusters


def gradient_sums(fit: ClassFit, gradients: Callable[[Block], np.ndarray]) -> GradientSums:
    """Sum `gradients(block)`, which is (students, parameters), over all students."""
    weighted = bool(np.ptp(fit.weights))

    def sums(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray | tuple[np.ndarray, np.ndarray]]:
        rooted = gradients(block) * np.sqrt(block.weights)[:, None]
        shares = rooted * np.sqrt(block.weights)[:, None]
        information = rooted.T @ rooted
        if fit.clusters is not None:
            return shares.sum(axis=0), information, cluster_sums(shares, fit.clusters[block.rows])
        return shares.sum(axis=0), information, shares.T @ shares if weighted else information

    total = information = variance = np.zeros(())
    n_units = len(fit.scores) if fit.clusters is None else int(fit.clusters.max()) + 1
    for block_total, block_information, spread in fit.each_block(sums):
        total, information = total + block_total, information + block_information
        if isinstance(spread, tuple):
            variance = variance if variance.ndim else np.zeros((n_units, len(total)))
            variance[spread[0]] += spread[1]
        else:
            variance = variance + spread
    if fit.clusters is not None:
        variance = variance.T @ variance
    return GradientSums(total, information, variance, n_units)
