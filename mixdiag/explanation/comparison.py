"""The paper's five models side by side."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, MixdiagWarning, option, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.progress import advance
from mixdiag.core.results import students_needed
from mixdiag.data import Layout, Responses
from mixdiag.explanation.estimation.item_prior import PARAMETERS
from mixdiag.explanation.estimation.scores import read_test
from mixdiag.explanation.model import IEHODINA, fit_test
from mixdiag.explanation.result import ItemExplanation
from mixdiag.features import ItemFeatures

PAPER_MODELS = (("none", False), ("guess", False), ("guess", True), ("slip", False), ("slip", True))
_OF_EACH_MODEL = ("n_parameters", "ppp", "ppp_item_pairs", "dic", "p_dic", "elpd_loo", "p_loo", "converged")


@dataclass(frozen=True)
class ModelComparison:
    """Fitted `models` by name. `chosen` is the one that was specified, which may be a sixth."""

    models: dict[str, ItemExplanation]
    chosen: ItemExplanation

    @property
    def cautions(self) -> list[str]:
        failed = [name for name, model in self.models.items() if not model.converged and model is not self.chosen]
        return [f"{name} has not converged, so its figures are not to be trusted." for name in failed]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The paper's Tables 1 to 3, and the agreement between the models."""
        return {
            "models": self._fit_table(),
            **{f"{name}_coefficients": self._coefficient_table(name) for name in PARAMETERS},
            "agreement": self._agreement_table(),
        }

    def summary(self) -> str:
        columns = ["model", "n_parameters", "ppp", "ppp_item_pairs", "dic", "elpd_difference", "elpd_difference_se"]
        return "Models:\n" + self._fit_table()[columns].to_string(index=False, float_format="{:.2f}".format)

    def _fit_table(self) -> pd.DataFrame:
        best = max(self.models.values(), key=lambda model: students_needed(model.student_elpd, "comparison").sum())
        rows = []
        for name, model in self.models.items():
            differences = students_needed(model.student_elpd, "comparison") - best.student_elpd
            rows.append(
                {"model": name, "explained": " and ".join(model.explained) or "none", "residual": model.residual}
                | {key: model.statistics.get(key) for key in _OF_EACH_MODEL}
                | {
                    "elpd_difference": differences.sum(),
                    "elpd_difference_se": differences.std() * len(differences) ** 0.5,
                }
            )
        return pd.DataFrame(rows)

    def _coefficient_table(self, parameter: str) -> pd.DataFrame:
        tables = {"two-step": self.models["HO-DINA"].two_step}
        tables |= {name: model.coefficients.rename(columns={"sd": "se"}) for name, model in self.models.items()}
        rows = pd.concat({name: table for name, table in tables.items() if len(table)}, names=["model"])
        rows = rows[rows["parameter"] == parameter].reset_index()
        rows = rows[["model", "term", "estimate", "se", "lower", "upper"]]
        return rows.assign(excludes_zero=rows["lower"] * rows["upper"] > 0)

    def _agreement_table(self) -> pd.DataFrame:
        return pd.DataFrame(_agreement(*pair) for pair in combinations(self.models.values(), 2))


def _agreement(first: ItemExplanation, second: ItemExplanation) -> dict[str, object]:
    attributes = list(first.findings["attributes"]["attribute"])
    same_mastery = first.profiles[attributes].fillna(-1) == second.profiles[attributes].fillna(-1)
    return {
        "model_1": first.name,
        "model_2": second.name,
        **{f"{name}_correlation": np.corrcoef(first.items[name], second.items[name])[0, 1] for name in PARAMETERS},
        "same_profile": (first.profiles["profile"] == second.profiles["profile"]).mean(),
        "same_mastery": same_mastery.mean(axis=None),
    }


def compare_explanations(
    model: IEHODINA,
    responses: Responses | TableSource,
    features: ItemFeatures | TableSource | None,
    *,
    cluster: ColumnSource | None = None,
    students: TableSources | None = None,
    layout: Layout | None = None,
) -> ModelComparison:
    """Fit `model`, and the paper's five models with the same features, priors and other settings.

    Parameters
    ----------
    model : IEHODINA
        The model whose settings all share.
    responses, features, cluster, students, layout
        As for `IEHODINA.fit`.

    Returns
    -------
    ModelComparison
    """
    if model.method != "mcmc" or not model.checks:
        raise InputError(
            f"Comparison needs DIC, LOO and PPP, so leave out {option('method', 'mode')} and {option('checks', False)}."
        )
    test = read_test(
        responses, model.qmatrix, dichotomize=model.dichotomize, cluster=cluster, students=students, layout=layout
    )
    chosen = fit_test(model, test, features, layout)
    same: Sequence[str] = chosen.facts()["features"]
    own = (model.explain, chosen.residual)
    models = {}
    with warnings.catch_warnings(action="ignore", category=MixdiagWarning):  # their misfit is what the tables show
        for done, (explain, residual) in enumerate(PAPER_MODELS, start=1):
            priors = chosen.priors if chosen.explained else model.priors
            other = replace(model, explain=explain, residual=residual, features=same, priors=priors)
            fitted = chosen if (explain, residual) == own else fit_test(other, test, features, layout)
            models[fitted.name] = fitted
            advance("Comparing models", done, len(PAPER_MODELS))
    comparison = ModelComparison(models | {chosen.name: chosen}, chosen)
    warn(*comparison.cautions)
    return comparison
