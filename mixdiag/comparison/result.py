"""Several models of the same responses, side by side."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import pandas as pd

from mixdiag.comparison import fits, relations
from mixdiag.core.errors import InputError
from mixdiag.data import QMatrix
from mixdiag.diagnosis import LCDMResult
from mixdiag.irt import IRTResult
from mixdiag.latent.sample import Population

_OPEN_MASTERY = "Its items have no mastery rate here, and students for whom it is open have no number of skills."


class ComparisonFacts(TypedDict):
    converged: bool
    fit_seconds: float
    n_students: int
    n_excluded: int
    models: list[str]
    best_by_aic: str
    best_by_bic: str
    related_diagnosis: str | None
    attributes: list[str]
    cautions: list[str]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison:
    """What `compare_models` found.

    Attributes
    ----------
    results : dict of str to LCDMResult or IRTResult
        Each fitted model.
    refusals : tuple of str
        Why the others were not fitted.
    likelihood_ratios : DataFrame
        The test of each model against each one that contains it.
    qmatrix : QMatrix
        The attributes of the items.
    population : Population
        The columns of weights and clusters.
    fit_seconds : float
        The time that the fits and their tests took.
    search_gain : float
        The log-likelihood that a Q-matrix learned from these students gains by chance. AIC and BIC allow for it.
    """

    results: dict[str, LCDMResult | IRTResult]
    refusals: tuple[str, ...]
    likelihood_ratios: pd.DataFrame
    qmatrix: QMatrix
    population: Population
    fit_seconds: float
    search_gain: float = 0.0

    @cached_property
    def models(self) -> pd.DataFrame:
        """Each model's parameters, log-likelihood, AIC, BIC and overall fit."""
        return fits.model_table(self.results, self.search_gain)

    @cached_property
    def excluded(self) -> pd.DataFrame:
        """The students who were left out, with the reason."""
        first = next(iter(self.results.values()))
        return first.student_tables()["excluded"] if isinstance(first, IRTResult) else first.excluded

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that name no student. Abilities and IRT items are related to the first diagnostic model."""
        item_models = {} if isinstance(self._item_models, list) else {"item_models": self._item_models}
        return {"models": self.models, "likelihood_ratios": self.likelihood_ratios, **item_models, **self._relations}

    def facts(self) -> ComparisonFacts:
        """The entries of `summary.json`."""
        by_model = self.models.set_index("model")
        cautions = [
            *self.refusals,
            *fits.cautions(self.models, self.likelihood_ratios, is_complex=self.population.is_complex),
            *(self._item_models if isinstance(self._item_models, list) else ()),
        ]
        if self.search_gain:
            cautions.append(
                "The Q-matrix was learned from these students, so the diagnostic models' AIC and BIC are raised by "
                f"{2 * self.search_gain:,.0f}. M2 and RMSEA are not; the held-out comparison in learned-q is fairer."
            )
        if self._related:
            cautions += [f"{text} {_OPEN_MASTERY}" for text in self._diagnoses[self._related].undetermined.values()]
        return {
            "converged": bool(by_model["converged"].all()),
            "fit_seconds": self.fit_seconds,
            "n_students": next(iter(self.results.values())).n_students,
            "n_excluded": len(self.excluded),
            "models": list(self.results),
            "best_by_aic": str(by_model["aic"].idxmin()),
            "best_by_bic": str(by_model["bic"].idxmin()),
            "related_diagnosis": self._related,
            "attributes": list(self.qmatrix.attributes),
            "cautions": cautions,
        }

    def summary(self) -> str:
        """The findings, short enough for a terminal."""
        tables, facts = self.tables(), self.facts()
        n_items, n_attributes = self.qmatrix.matrix.shape
        shown = tables["models"][["model", "n_parameters", "log_likelihood", "aic", "bic", "rmsea", "srmsr"]]
        formats = dict.fromkeys(("log_likelihood", "aic", "bic"), "{:,.1f}".format)
        lines = [
            f"{facts['n_students']:,} students, {n_items} items, {n_attributes} attributes",
            "",
            shown.to_string(index=False, formatters=formats, float_format="{:.3f}".format, na_rep="-"),
            "",
            f"Lowest AIC: {facts['best_by_aic']}. Lowest BIC: {facts['best_by_bic']}.",
        ]
        if len(tests := tables.get("item_models", pd.DataFrame())):
            counts = tests.loc[tests["chosen"], "model"].value_counts().sort_index()
            simpler = "".join(f", {count} as {model}" for model, count in counts.items())
            lines.append(
                f"Of {tests['item'].nunique()} items with several attributes, {counts.sum()} could be simpler{simpler}."
            )
        if "correlations" in tables and len(known := tables["correlations"].dropna()):
            first = known[known["model"] == known["model"].iloc[0]]
            parts = [
                f"{row.quantity} with {row.against.replace('_', ' ')} {row.correlation:.2f}"
                for row in first.head(6).itertuples()
            ]
            lines.append(
                f"Correlations, {first['model'].iloc[0]} against {facts['related_diagnosis']}: {'; '.join(parts)}."
            )
        return "\n".join(lines)

    @property
    def _diagnoses(self) -> dict[str, LCDMResult]:
        return {name: fit for name, fit in self.results.items() if isinstance(fit, LCDMResult)}

    @property
    def _scales(self) -> dict[str, IRTResult]:
        return {name: fit for name, fit in self.results.items() if isinstance(fit, IRTResult)}

    @property
    def _related(self) -> str | None:
        return next(iter(self._diagnoses), None) if self._scales else None

    @cached_property
    def _relations(self) -> dict[str, pd.DataFrame]:
        return relations.tables(self._diagnoses[self._related], self._scales) if self._related else {}

    @cached_property
    def _item_models(self) -> pd.DataFrame | list[str]:
        """The item-level Wald tests, or else any caution that says why there are none."""
        try:
            return self._diagnoses["lcdm"].compare_items() if "lcdm" in self._diagnoses else []
        except InputError as error:
            return [f"There are no item-level tests. {error}"]
