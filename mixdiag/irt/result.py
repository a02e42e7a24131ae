"""A fitted item response model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.results import Result, students_needed
from mixdiag.core.saving import confidential, saved
from mixdiag.data import Layout, as_responses
from mixdiag.irt.abilities import estimate_abilities
from mixdiag.irt.estimation.free_parameters import Parameters
from mixdiag.irt.estimation.marginal import equivalent_students
from mixdiag.irt.item_table import item_table
from mixdiag.irt.parameters import Curves
from mixdiag.irt.sample import on_items
from mixdiag.irt.uncertainty import as_classes, parameter_covariance
from mixdiag.latent.checks import Checks, ClassFit, run_checks
from mixdiag.latent.checks.dif import dif, student_groups
from mixdiag.latent.sample import Sample
from mixdiag.latent.student_columns import StudentTables
from mixdiag.stats.criteria import information_criteria

TITLES = {"rasch": "Rasch", "2pl": "2PL", "3pl": "3PL", "pcm": "Partial-credit", "gpcm": "Generalised partial-credit"}


@saved("irt.result")
@dataclass(frozen=True, kw_only=True, eq=False)
class IRTResult(Result):
    """Item parameters and abilities. Whatever estimation does not need is worked out when first asked for."""

    kind: ClassVar[str] = "irt"
    saved_properties: ClassVar[tuple[str, ...]] = ("parameters", "reliability", "ability_distribution", "checks")

    model: str
    method: str
    item_names: tuple[str, ...]
    set_aside: tuple[str, ...]  # items whose scores do not vary
    curves: Curves
    mean: float  # of ability
    sd: float
    log_likelihood: float  # conditional on the total scores when `method` is conditional
    n_parameters: int
    n_students: int
    n_excluded: int
    n_nodes: int
    iterations: int
    converged: bool
    fit_seconds: float
    estimation_cautions: tuple[str, ...]
    conditional_covariance: np.ndarray | None
    sample: Sample | None = confidential()

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Difficulty, discrimination, guessing and thresholds with their standard errors, by item."""
        parameters, sample = self._parameters, self._sample
        if self.conditional_covariance is not None:
            covariance = np.pad(self.conditional_covariance, (1, 0))
        else:
            fit, is_complex = self.as_classes(), sample.weights is not None or sample.clusters is not None
            if parameters.equal_slopes and not is_complex:
                examples, kinds = equivalent_students(fit.scores)
                fit = replace(fit, scores=fit.scores[examples], weights=np.bincount(kinds).astype(float))
            with single_threaded_blas():
                covariance = parameter_covariance(self._standardized, parameters, fit, sandwich=is_complex)
        return item_table(self.curves, parameters, covariance).set_axis(pd.Index(self.item_names, name="item"))

    @property
    def items(self) -> pd.DataFrame:
        """`parameters` and the fit of each item."""
        return self.parameters.join(self.checks.items.set_index("item"))

    @cached_property
    def abilities(self) -> pd.DataFrame:
        """By student: `ability` (EAP) and `se`, `wle` and `wle_se`, the total `score`, and `n_answered`."""
        return self.abilities_of(self._sample)

    @cached_property
    def reliability(self) -> dict[str, float | None]:
        """The share of the variance of each estimate that is not error, in this sample."""
        abilities, weights = self.abilities, self._sample.student_weights()

        def variances(estimate: str, error: str) -> tuple[float, float]:
            known = abilities[estimate].notna().to_numpy()
            values, errors = abilities.loc[known, [estimate, error]].to_numpy().T
            spread = np.average((values - np.average(values, weights=weights[known])) ** 2, weights=weights[known])
            return float(spread), float(np.average(errors**2, weights=weights[known]))

        (eap, eap_error), (wle, wle_error) = variances("ability", "se"), variances("wle", "wle_se")
        return {
            "eap_reliability": eap / max(eap + eap_error, 1e-300),
            "wle_reliability": max(1 - wle_error / wle, 0.0) if wle > 0 else None,
        }

    @cached_property
    def ability_distribution(self) -> pd.DataFrame:
        """A histogram of the EAP abilities, for a map of students against items."""
        edges = self.mean + self.sd * np.linspace(-4, 4, 33)
        abilities = self.abilities["ability"].clip(edges[0], edges[-1])
        shares = np.histogram(abilities, edges, weights=self._sample.weights)[0] / self.n_students
        return pd.DataFrame({"lower": edges[:-1], "upper": edges[1:], "share": shares})

    @cached_property
    def checks(self) -> Checks:
        """M2, item pairs, item fit and person fit."""
        return run_checks(self.as_classes(), self._sample.ids)

    def dif(self, groups: Any, *, students: Any = None, layout: Layout | None = None) -> pd.DataFrame:
        """Test each item for differential functioning. `groups` is a Series by id, or a column's name."""
        return dif(self.as_classes(), student_groups(self._sample, groups, students, layout))

    def score(self, responses: Any, *, layout: Layout | None = None) -> pd.DataFrame:
        """The abilities of new students, who may have been given any of the items."""
        return self.abilities_of(self.read(responses, layout))

    def read(self, responses: Any, layout: Layout | None = None) -> Sample:
        """New students' scores on the fitted items."""
        given = as_responses(responses, layout, items=(*self.item_names, *self.set_aside), allow_absent=True)
        sample = on_items(
            Sample.gather(StudentTables(given, layout), ()), np.arange(len(given.items)) < len(self.item_names)
        )
        scores = sample.scores
        for item in np.flatnonzero(scores.max(axis=0) > self.curves.top)[:1]:
            row = scores[:, item].argmax()
            raise InputError(
                f'{given.source}, student "{sample.ids[row]}", column "{self.item_names[item]}": found '
                f"{scores[row, item]}, but the model knows scores up to {self.curves.top[item]}. Mend it, or fit again."
            )
        if self.set_aside:
            warn(f"The items {listing(self.set_aside)} were set aside in the fit, and do not count towards ability.")
        return sample

    def as_classes(self) -> ClassFit:
        """The model and its students as the checks see them."""
        sample = self._sample
        data = self.item_names, sample.scores, sample.student_weights(), sample.clusters
        return as_classes(self._standardized, self._parameters, self.n_nodes, *data)

    @property
    def cautions(self) -> tuple[str, ...]:
        found = list(self.estimation_cautions)
        if self.parameters["difficulty_se"].isna().all():
            found.append(
                "The data do not determine the item parameters: there are no standard errors. Try a simpler model."
            )
        if (reliability := self.reliability["eap_reliability"] or 0.0) < 0.7:
            found.append(
                f"Reliability is {reliability:.2f}: the abilities are too uncertain to judge single students by."
            )
        return (*found, *self.checks.cautions)

    def facts(self) -> dict[str, Any]:
        criteria = information_criteria(self.log_likelihood, self.n_parameters, self.n_students)
        return {
            "model": self.model,
            "method": self.method,
            "converged": self.converged,
            "fit_seconds": self.fit_seconds,
            "iterations": self.iterations,
            "log_likelihood": self.log_likelihood,
            "n_parameters": self.n_parameters,
            # A conditional likelihood is of other data than a marginal one, and must not be ranked beside it.
            **(criteria if self.method == "marginal" else dict.fromkeys(criteria)),
            "n_students": self.n_students,
            "n_excluded": self.n_excluded,
            "n_items": len(self.item_names),
            "items_set_aside": list(self.set_aside),
            "n_nodes": self.n_nodes,
            "mean": self.mean,
            "variance": self.sd**2,
            **self.reliability,
            **self.checks.facts(),
            "cautions": list(self.cautions),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        abilities = self.mean + max(self.sd, 1.0) * np.linspace(-4, 4, 41)
        at = self.curves.at(abilities)
        expected, information = self.curves.levels @ at.probabilities, at.information()
        by_item = {
            "item": np.repeat(self.item_names, len(abilities)),
            "ability": np.tile(abilities, len(self.item_names)),
            "expected_score": expected.ravel(),
            "information": information.ravel(),
        }
        whole = {"ability": abilities, "expected_score": expected.sum(axis=0), "information": information.sum(axis=0)}
        return {
            "items": self.items.reset_index(),
            "response_curves": pd.DataFrame(by_item),
            "information": pd.DataFrame(whole).assign(se=information.sum(axis=0) ** -0.5),
            "ability_distribution": self.ability_distribution,
            **self.checks.tables(),
        }

    def student_tables(self) -> dict[str, pd.DataFrame]:
        if self.sample is None:
            return {}
        excluded = self.sample.excluded
        return {"abilities": self.abilities.reset_index(), **self.checks.student_tables(), "excluded": excluded}

    def summary(self) -> str:
        facts, difficulty = self.facts(), self.parameters["difficulty"]
        left_out = f" ({self.n_excluded:,} left out)" if self.n_excluded else ""
        criteria = f"; AIC {facts['aic']:,.1f}, BIC {facts['bic']:,.1f}" if self.method == "marginal" else ""
        lines = [
            f"{TITLES[self.model]} model by {self.method} likelihood: {self.n_students:,} students{left_out}, "
            f"{len(self.item_names):,} items.",
            f"Log-likelihood {self.log_likelihood:,.2f} with {self.n_parameters:,} parameters{criteria}.",
            f"Ability has mean {self.mean:.2f} and standard deviation {self.sd:.2f}; "
            f"reliability is {facts['eap_reliability']:.2f}.",
            f"Difficulty runs from {difficulty.min():.2f} ({difficulty.idxmin()}) "
            f"to {difficulty.max():.2f} ({difficulty.idxmax()}).",
            self.checks.summary(),
        ]
        return "\n".join(line for line in lines if line)

    @property
    def _sample(self) -> Sample:
        return students_needed(self.sample, "responses or abilities")

    @property
    def _parameters(self) -> Parameters:
        return Parameters(self.model, self.curves.possible)

    @property
    def _standardized(self) -> Curves:
        return self.curves.rescaled(self.mean, self.sd)

    def abilities_of(self, sample: Sample) -> pd.DataFrame:
        """The abilities of students from `read`."""
        scores = sample.scores
        examples, kinds = equivalent_students(scores) if self._parameters.equal_slopes else (slice(None),) * 2
        with single_threaded_blas():
            table = estimate_abilities(self.curves, self.mean, self.sd, scores[examples]).iloc[kinds]
        table = table.assign(score=np.maximum(scores, 0).sum(axis=1), n_answered=(scores >= 0).sum(axis=1))
        return table.set_axis(sample.ids)
