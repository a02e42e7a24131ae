"""The outer-product information of a model, and the variance of its total gradient under the sampling design."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.stats.survey import Part


@dataclass(frozen=True, eq=False)
class GradientSums:
    """Sums over students of their gradients `u`, with weights `w`."""

    information: np.ndarray  # sum of w u u'
    variance: np.ndarray  # of the sum of w u, under the design; `information` for independent students of equal weight


def gradient_sums(fit: ClassFit, gradients: Callable[[Block], np.ndarray]) -> GradientSums:
    """Sum `gradients(block)`, which is (students, parameters), over all students."""
    design = fit.design
    totals = None if design.is_independent and not np.ptp(fit.weights) else design.totals(fit.weights)
    information = np.zeros(())

    def sums(block: Block) -> tuple[np.ndarray, Part | None]:
        values = gradients(block)
        rooted = values * np.sqrt(block.weights)[:, None]
        part = None if totals is None else totals.part(values, block.rows)
        return rooted.T @ rooted, part

    def parts() -> Iterator[Part]:
        nonlocal information
        for block_information, part in fit.each_block(sums):
            information = information + block_information
            if part is not None:
                yield part

    if totals is None:
        list(parts())
        return GradientSums(information, information)
    variance = totals.variance(parts())  # which also sums `information`
    return GradientSums(information, variance)
