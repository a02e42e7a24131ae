"""A fitted IE-HO-DINA model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.results import DEFAULT_SEED, Result, students_needed
from mixdiag.core.saving import confidential, saved
from mixdiag.data import Layout
from mixdiag.explanation.parameters import Predictor
from mixdiag.explanation.reporting.facts import ExplanationFacts, Statistics
from mixdiag.features import ItemFeatures
from mixdiag.features.items.stem_extractor import FeatureExtractor

_WORST_ITEMS = 5
_MOST_COEFFICIENTS = 12  # of one parameter, in the summary


@saved("explanation.result")
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ItemExplanation(Result):
    """Item parameters, the features that explain them, checks of the model, and students' profiles.

    Attributes
    ----------
    explained : tuple of str
        Which of `"guess"` and `"slip"` the features explain.
    residual : bool
        Whether items may differ from what their features predict.
    priors, method : str
        The priors and the method that were used.
    features : DataFrame or None
        The features used, a row for each item.
    extractor, predictor
        What `predict` uses to measure new items, and to predict them.
    draws : DataFrame
        Up to 4,000 draws, chain after chain, with a column for each row of `parameters`. They are not widened for
        clusters.
    findings : dict of DataFrame
        The tables, which are also the properties `items`, `coefficients` and so on.
    statistics : dict
        Sizes, convergence and fit.
    cautions : tuple of str
        What should not be trusted.
    student_profiles, student_elpd, excluded
        Each student's diagnosis and leave-one-out density, and who was left out. A loaded model has None.
    """

    kind: ClassVar[str] = "item-explanations"

    explained: tuple[str, ...]
    residual: bool
    priors: str
    method: str
    features: pd.DataFrame | None
    extractor: FeatureExtractor | None
    predictor: Predictor | None
    draws: pd.DataFrame
    findings: dict[str, pd.DataFrame]
    statistics: Statistics
    cautions: tuple[str, ...] = ()
    student_profiles: pd.DataFrame | None = confidential()
    student_elpd: pd.Series | None = confidential()
    excluded: pd.DataFrame | None = confidential()

    @property
    def name(self) -> str:
        """The model's name in the paper, such as IE-HO-DINA-g-R."""
        letters = "".join(name[0] for name in self.explained)
        return f"IE-HO-DINA-{letters}{'-R' * self.residual}" if letters else "HO-DINA"

    @property
    def converged(self) -> bool:
        """Whether the chains mixed, or the mode was reached."""
        return self.statistics["converged"]

    @property
    def coefficients(self) -> pd.DataFrame:
        """Each feature's effect on the logit of guess or slip, per unit of the feature."""
        return self.findings["coefficients"]

    @property
    def items(self) -> pd.DataFrame:
        """Guess, slip and quality (1 - slip - guess) by item, and the feature that costs it most."""
        return self.findings["items"].set_index("item")

    @property
    def parameters(self) -> pd.DataFrame:
        """Every parameter, with its R-hat and effective sample size."""
        return self.findings["parameters"]

    @property
    def contributions(self) -> pd.DataFrame:
        """What each item owes to each feature."""
        return self._needing_features("contributions")

    @property
    def two_step(self) -> pd.DataFrame:
        """The least-squares regression of the estimates without features."""
        return self._needing_features("two_step")

    @property
    def variance_explained(self) -> pd.DataFrame:
        """The share of the variance of guess and slip that the features explain."""
        return self._needing_features("variance_explained")

    @property
    def cold_start(self) -> pd.DataFrame:
        """How well the features predict an item that was left out, against no features."""
        return self._needing_features("cold_start")

    @property
    def profiles(self) -> pd.DataFrame:
        """Each student's probabilities of mastery and most likely profile."""
        return students_needed(self.student_profiles, "profiles")

    def predict(self, items: ItemFeatures | TableSource, *, layout: Layout | None = None) -> pd.DataFrame:
        """Guess, slip and quality of new items, with 95% prediction intervals, from their stems or features.

        Parameters
        ----------
        items : ItemFeatures, DataFrame or file
            The new items' stems or features.
        layout : Layout, optional
            How to read the file, where that is ambiguous.
        """
        if self.predictor is None or self.extractor is None or self.features is None:
            raise InputError(
                f"This model explains nothing by features, so it cannot predict. Fit with {option('explain', 'both')}."
            )
        names = list(self.features.columns)
        if isinstance(items, ItemFeatures):
            values = items.values[list(items.resolve(names))]
            if unlike := [name for name in names if items.extractor.recipe(name) != self.extractor.recipe(name)]:
                raise InputError(
                    f"The new items' {listing(unlike)} came from other categories or settings than in the fit. "
                    "Pass their table or stems, and not the result of item_features."
                )
        else:
            values = self.extractor.transform(items, layout, names)
        for name, column in values.items():
            if column.isna().any():
                raise InputError(
                    f'The feature "{name}" is blank for {listing(column.index[column.isna()])}. Fill it in.'
                )
        predictions = self.predictor.predict(values, np.random.default_rng(DEFAULT_SEED))
        beyond = (values < self.features.min()) | (values > self.features.max())
        predictions["outside_range"] = [", ".join(values.columns[row]) for row in beyond.to_numpy()]
        warn(*self.prediction_cautions(predictions))
        return predictions.rename_axis("item")

    def prediction_cautions(self, predictions: pd.DataFrame) -> list[str]:
        """Why these predictions may not be believed.

        Parameters
        ----------
        predictions : DataFrame
            The result of `predict`.
        """
        cautions: list[str] = [] if self.converged else [Caution(Concern.CONVERGENCE, "The model had not converged.")]
        for row in self.cold_start[self.cold_start["verdict"] != "better"].itertuples():
            cautions.append(
                f"On items left out of the fit, the features predicted {row.parameter} "
                f"{'not clearly better' if row.verdict == 'unclear' else 'no better'} than the average item does "
                f"(error {row.rmse:.3f} against {row.rmse_baseline:.3f}). Do not rank new items by it."
            )
        for name in {"guess", "slip"} - set(self.explained):
            cautions.append(f"The model does not explain {name}: its prediction is that for an average item.")
        if len(beyond := predictions.index[predictions["outside_range"] != ""]):
            cautions.append(f"Features outside the fitted items' range make {listing(beyond)} an extrapolation.")
        return cautions

    def facts(self) -> ExplanationFacts:
        """The entries of `summary.json`."""
        return {
            "model": self.name,
            "explained": list(self.explained),
            "residual": self.residual,
            "priors": self.priors,
            "method": self.method,
            "features": [] if self.features is None else list(self.features.columns),
            **self.statistics,
            "cautions": list(self.cautions),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.findings | ({} if self.features is None else {"features": self.features.reset_index()})

    def student_tables(self) -> dict[str, pd.DataFrame]:
        if self.student_profiles is None or self.excluded is None:
            return {}
        return {"profiles": self.student_profiles.reset_index(), "excluded": self.excluded}

    def summary(self) -> str:
        sections = [self._headline(), self._effects(), self.cold_start_summary(), self._worst_items()]
        return "\n\n".join(section for section in sections if section)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.statistics['n_students']:,} students, {self.statistics['n_items']:,} items>"

    def _needing_features(self, table: str) -> pd.DataFrame:
        if table not in self.findings:
            raise InputError(f'This {self.name} model has no "{table}": that needs features, and something explained.')
        return self.findings[table]

    def _headline(self) -> str:
        facts = self.statistics
        excluded = f" ({facts['n_excluded']:,} more excluded)" if facts["n_excluded"] else ""
        size = (
            f"{facts['n_students']:,} students{excluded}, {facts['n_items']} items, {facts['n_attributes']} attributes"
        )
        lines = [f"{self.name}, {self.priors} priors: {size}."]
        if self.method == "mode":
            lines.append("A normal approximation at the posterior mode.")
        else:
            lines.append(
                f"{'Converged' if self.converged else 'NOT converged'}: {facts['n_draws']:,} draws, at least "
                f"{facts['min_ess']:,.0f} effective, R-hat at most {facts['max_r_hat']:.3f}."
            )
        if facts.get("cluster"):
            lines.append(f'Intervals allow for the {facts["n_clusters"]:,} clusters in "{facts["cluster"]}".')
        if facts["ppp"] is not None:
            pairs = "" if facts["ppp_item_pairs"] is None else f", of item pairs {facts['ppp_item_pairs']:.2f}"
            lines.append(f"PPP {facts['ppp']:.2f}{pairs}; DIC {facts['dic']:,.1f}; elpd_loo {facts['elpd_loo']:,.1f}.")
        return "\n".join(lines)

    def _effects(self) -> str:
        table = self.coefficients if self.explained else self.findings.get("two_step", self.coefficients)
        if (table := table[table["term"] != "intercept"]).empty:
            return ""
        clarity = table["estimate"].abs() / (table["upper"] - table["lower"])
        shown = table[clarity.groupby(table["parameter"]).rank(ascending=False, method="first") <= _MOST_COEFFICIENTS]
        marked = shown[["parameter", "term", "estimate", "lower", "upper"]].copy()
        marked[""] = np.where(marked["lower"] * marked["upper"] > 0, "*", "")
        title = "Effects" if self.explained else "Two-step effects"
        return (
            f"{title} on the logit, per unit of the feature (* the 95% interval excludes 0)"
            f"{'; the clearest only' if len(shown) < len(table) else ''}:\n"
            + marked.to_string(index=False, float_format="{:.3g}".format)
        )

    def cold_start_summary(self) -> str:
        """Whether the features predict unseen items, in a sentence for each parameter."""
        if "cold_start" not in self.findings:
            return ""
        return "\n".join(
            f"In items left out, the features explain {max(row.r2_loo, 0):.0%} of the variance of {row.parameter}: "
            f"error {row.rmse:.3f} against {row.rmse_baseline:.3f} without them ({row.verdict})."
            for row in self.cold_start.itertuples()
        )

    def _worst_items(self) -> str:
        worst = self.findings["items"].nsmallest(_WORST_ITEMS, "quality")
        table = worst.filter(["item", "guess", "slip", "quality", "main_feature", "main_feature_level"])
        text = table.to_string(index=False, float_format="{:.2f}".format, na_rep="")
        return f"Items of the lowest quality (1 - slip - guess):\n{text}"
