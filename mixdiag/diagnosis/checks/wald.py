"""Item-level Wald tests: could a simpler model stand in for the saturated one (de la Torre and Lee)?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, null_space
from scipy.special import chdtrc

from mixdiag.core.parallel import single_threaded_blas
from mixdiag.data import QMatrix, check_limit
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS, probability_slope, required_by, to_predictor
from mixdiag.diagnosis.profiles import class_numbers
from mixdiag.latent.checks.fitted import Block, ClassFit
from mixdiag.latent.checks.gradients import ItemGradients
from mixdiag.latent.checks.information import gradient_sums
from mixdiag.numerics.inverse import generalized_inverse
from mixdiag.stats.significance import adjusted

REDUCED_MODELS = ("dina", "dino", "crum", "rrum")
MAX_PARAMETERS = 3_000


class Cells(NamedTuple):
    """The parameters of one saturated step, which are the success probabilities of its latent groups."""

    numbers: np.ndarray
    success: np.ndarray
    patterns: np.ndarray  # (parameters, attributes): one profile of each group
    needs: np.ndarray  # (attributes,)


def compare_items(fit: ClassFit, qmatrix: QMatrix, cells: dict[str, list[Cells]]) -> pd.DataFrame:
    """One row for each item and reduced model that restricts it; `chosen` marks the simplest that is not rejected."""
    cells = {item: steps for item, steps in cells.items() if any(len(step.numbers) > 2 for step in steps)}
    covariance, undetermined = item_covariance(fit) if cells else np.zeros((2, 0))
    rows = []
    for item, steps in cells.items():
        numbers = np.concatenate([step.numbers for step in steps])
        for model in REDUCED_MODELS:
            restrictions = list(_restrictions(model, qmatrix.attributes, steps, edge=0.5 / len(fit.scores)))
            if not (df := sum(len(gap) for gap, _ in restrictions)):
                continue
            gaps = np.concatenate([gap for gap, _ in restrictions])
            jacobian = block_diag(*(part for _, part in restrictions))
            inverse, rank = generalized_inverse(jacobian @ covariance[np.ix_(numbers, numbers)] @ jacobian.T)
            testable = rank == df and not undetermined[numbers].any()
            rows.append((item, model, gaps @ inverse @ gaps if testable else np.nan, df))
    table = pd.DataFrame(rows, columns=["item", "model", "statistic", "df"]).astype({"statistic": float, "df": int})
    table["p_value"] = chdtrc(table["df"], table["statistic"])
    table["p_adjusted"] = table.groupby("model")["p_value"].transform(adjusted)
    # The adjustment would favour the simpler model here, so the choice goes by the plain p-value.
    kept = table[table["p_value"] >= 0.05].sort_values(["df", "p_value"], ascending=False, kind="stable")
    return table.assign(chosen=table.index.isin(kept.drop_duplicates("item").index))


def _restrictions(
    model: str, attributes: Sequence[str], steps: list[Cells], *, edge: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each step, the contrasts that `model` makes zero, and their Jacobian in the success probabilities."""
    link = ITEM_MODELS[model].link
    for _, success, patterns, needs in steps:
        if not (required := required_by(needs.tolist(), attributes)):
            continue
        classes = class_numbers(patterns)
        design = np.array([term.applies(classes) for term in ITEM_MODELS[model].terms(required, 1)])
        contrasts, inside = null_space(design.astype(float)).T, success.clip(edge, 1 - edge)
        if model in ("dina", "dino"):  # equal probabilities need no link, and the test is better without one
            yield contrasts @ success, contrasts
        else:
            yield contrasts @ to_predictor(inside, link), contrasts / probability_slope(inside, link)


def item_covariance(fit: ClassFit) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of the item parameters, none held on a boundary, and which of them the data leave open."""
    gradients = ItemGradients(fit)
    check_limit(gradients.n_parameters + fit.traits.shape[1], MAX_PARAMETERS, "parameters", "Test fewer items at once.")

    def by_student(block: Block) -> np.ndarray:
        of_items = gradients.to_parameters(gradients.by_entry(block.scores, block.posterior))
        return np.hstack([of_items, (block.posterior - fit.priors(block.rows)) @ fit.traits])

    with single_threaded_blas():
        sums = gradient_sums(fit, by_student)
        inverse = generalized_inverse(sums.information)[0]
        covariance = inverse @ sums.variance @ inverse
    return covariance, np.abs(np.einsum("pq,qp->p", inverse, sums.information) - 1) > 1e-3
