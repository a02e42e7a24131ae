"""A fitted item response model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, TypedDict

import numpy as np
import pandas as pd

from mixdiag.core.arguments import check_whole_number
from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.results import DEFAULT_SEED, Result
from mixdiag.core.saving import Fields, migration, saved
from mixdiag.data import Layout, Responses, as_responses, check_limit
from mixdiag.irt.abilities import draw_abilities, estimate_abilities
from mixdiag.irt.distribution import AbilityModel
from mixdiag.irt.estimation.marginal import equivalent_students
from mixdiag.irt.fitted import IRTFit
from mixdiag.irt.parameters import Curves
from mixdiag.irt.reporting.item_table import item_table
from mixdiag.irt.reporting.population import PopulationTables, population_lines
from mixdiag.latent.checks import CheckFacts, Checks, ClassFit, run_checks
from mixdiag.latent.checks.dif import check_cohort, dif, student_groups
from mixdiag.latent.checks.dif.cohorts import CohortChecks
from mixdiag.latent.checks.options import option_table
from mixdiag.latent.sample import Population, Sample
from mixdiag.latent.student_columns import StudentTables
from mixdiag.stats.criteria import information_criteria

TITLES = {"rasch": "Rasch", "2pl": "2PL", "3pl": "3PL", "pcm": "Partial-credit", "gpcm": "Generalised partial-credit"}
MAX_PLAUSIBLE_VALUES = 100


class Reliability(TypedDict):
    """The share of the variance of each estimate of ability that is not error."""

    eap_reliability: float
    wle_reliability: float | None


class IRTFacts(Reliability, CheckFacts):
    """The entries of `summary.json`."""

    model: str
    method: str
    converged: bool
    fit_seconds: float
    iterations: int
    log_likelihood: float
    n_parameters: int
    aic: float | None
    bic: float | None
    n_students: int
    n_excluded: int
    n_items: int
    n_fixed_items: int
    items_set_aside: list[str]
    n_nodes: int
    mean: float
    variance: float
    weights: str | None
    cluster: str | None
    n_clusters: int | None
    strata: str | None
    replicate_method: str | None
    groups: str | None
    covariates: list[str]
    forms_differ: bool
    ability_estimate: str
    cautions: list[str]


@saved("irt.result")
@dataclass(frozen=True, kw_only=True, eq=False)
class IRTResult(IRTFit, Result):
    """Item parameters and abilities. Whatever estimation does not need is worked out when first asked for.

    Attributes
    ----------
    model, method : str
        As in `IRT`; `model` is `pcm` or `gpcm` where scores above 1 made it so.
    item_names, set_aside, fixed_items, half_points : tuple of str
        The items of the model; those whose scores do not vary; those kept from an earlier calibration; and those whose
        scores count half points.
    curves : Curves
        The items' response curves.
    mean, sd : float
        Of ability, over all students.
    population : Population
        The columns of weights, clusters, groups and covariates.
    forms : Forms or None
        The forms, if their students differ in ability.
    distribution : Distribution or None
        How ability depends on the group, the covariates and the form.
    used_background : bool
        Whether those entered `abilities`.
    log_likelihood : float
        Conditional on the total scores if `method` is conditional.
    n_parameters, n_students, n_excluded, n_nodes, iterations : int
        The numbers of parameters, of students analysed and left out, of quadrature nodes, and of EM steps.
    n_clusters : int or None
        The number of clusters for which errors allow.
    converged : bool
        Whether estimation reached its tolerance.
    fit_seconds : float
        The time that it took.
    estimation_cautions : tuple of str
        What `fit` raised as warnings.
    conditional_covariance : ndarray or None
        Of the conditional estimates.
    sample : Sample or None
        The students. A saved model has none.
    """

    kind: ClassVar[str] = "irt"
    saved_properties: ClassVar[tuple[str, ...]] = (
        "parameters",
        "reliability",
        "ability_distribution",
        "population_tables",
        "checks",
    )

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Difficulty, discrimination, guessing and thresholds with their standard errors, by item."""
        replicates = self._sample.replicates
        table = item_table(self.curves, self._parameters, None if replicates else self._covariance)
        if replicates:
            names = [name for name in table if f"{name}_se" in table]
            again = np.array([item_table(each.curves, self._parameters)[names] for each in self._replicates])
            errors = np.sqrt(replicates.scale * ((again - table[names].to_numpy()) ** 2).sum(axis=0))
            table[[f"{name}_se" for name in names]] = np.where(errors > 1e-12, errors, np.nan)
        if self.fixed_items:
            table["status"] = np.where(np.isin(self.item_names, self.fixed_items), "fixed", "estimated")
        return table.set_axis(pd.Index(self.item_names, name="item"))

    @property
    def estimates(self) -> pd.DataFrame:
        """`parameters` without the standard errors, which take time."""
        table = item_table(self.curves, self._parameters).filter(regex="(?<!_se)$")
        return table.set_axis(pd.Index(self.item_names, name="item"))

    @property
    def items(self) -> pd.DataFrame:
        """`parameters` and the fit of each item."""
        return self.parameters.join(self.checks.items.set_index("item"))

    @cached_property
    def population_tables(self) -> dict[str, pd.DataFrame]:
        """Those of `groups`, `group_differences` and `covariate_effects` that apply. Forms may be the groups."""
        population = self.population
        if not population.predictors and self.forms is None:
            return {}
        at = self._classes
        sample = self._sample
        replicates = [each.values for each in self._replicates]
        covariance = np.zeros(0) if replicates else self._covariance[-len(at.values) :, -len(at.values) :]
        estimates = PopulationTables(at.abilities, at.values, covariance, replicates, sample)
        tables = {}
        if population.groups is not None:
            tables = estimates.groups(population.groups, population.group_names, np.asarray(sample.rows))
        elif self.forms is not None:
            tables = estimates.groups("form", self.forms.names(self.item_names), self.forms.population_of(at.scores))
        if population.regression is not None:
            tables["covariate_effects"] = estimates.covariate_effects(population.regression.columns)
        return tables

    @cached_property
    def abilities(self) -> pd.DataFrame:
        """By student: `ability` and `se`, `wle` and `wle_se`, the total `score`, and `n_answered`.

        `ability` is the posterior mean (EAP) under the distribution of all students together. Where forms differ in
        ability, nobody belongs to that distribution, and `ability` is the WLE, which needs none.
        """
        return self._reported(self._estimates, self.used_background)

    @cached_property
    def _estimates(self) -> pd.DataFrame:
        return self._estimates_of(self._sample, self.used_background)

    def plausible_values(self, count: int = 5, *, seed: int = DEFAULT_SEED) -> pd.DataFrame:
        """Draws of each student's ability, for statistics about populations and never for judging a student.

        They allow for the groups, covariates and forms of this fit, and for the uncertainty of its parameters.

        Parameters
        ----------
        count : int, default 5
            The number of draws.
        seed : int, default 0
            Of the random numbers.

        Returns
        -------
        DataFrame
            By id, with the columns `pv_1`, `pv_2`, ...
        """
        check_whole_number("plausible_values", count)
        check_limit(count, MAX_PLAUSIBLE_VALUES, "plausible values", "Five to twenty are usual.")
        at = self._classes
        free = self._parameters.free
        draws = {}
        with single_threaded_blas():
            variances, directions = np.linalg.eigh(np.nan_to_num(self._covariance))
            root = directions * np.sqrt(variances.clip(0)) @ directions.T
            for number in range(1, count + 1):
                rng = np.random.default_rng([seed, number])
                change = root @ rng.standard_normal(len(root))
                values = self.curves.values.copy()
                values[free] += change[self._parameters.numbers[free]]
                means, sds = at.abilities.moments(at.values + change[-len(at.values) :])
                curves = Curves(values, self.curves.top)
                rows = at.abilities.rows
                draws[f"pv_{number}"] = draw_abilities(curves, means[rows], sds[rows], at.scores, rng)
        return pd.DataFrame(draws, self._sample.ids)

    @cached_property
    def reliability(self) -> Reliability:
        """The share of the variance of each estimate that is not error, in this sample."""
        abilities = self._estimates
        weights = self._sample.student_weights()

        def variances(estimate: str, error: str) -> tuple[float, float]:
            known = abilities[estimate].notna().to_numpy()
            values, errors = abilities.loc[known, [estimate, error]].to_numpy().T
            spread = np.average((values - np.average(values, weights=weights[known])) ** 2, weights=weights[known])
            return float(spread), float(np.average(errors**2, weights=weights[known]))

        eap, eap_error = variances("ability", "se")
        wle, wle_error = variances("wle", "wle_se")
        return {
            "eap_reliability": eap / max(eap + eap_error, 1e-300),
            "wle_reliability": max(1 - wle_error / wle, 0.0) if wle > 0 else None,
        }

    @cached_property
    def ability_distribution(self) -> pd.DataFrame:
        """A histogram of the abilities, for a map of students against items."""
        edges = self.mean + self.sd * np.linspace(-4, 4, 33)
        abilities = self.abilities["ability"].clip(edges[0], edges[-1])
        shares = np.histogram(abilities, edges, weights=self._sample.weights)[0] / self.n_students
        return pd.DataFrame({"lower": edges[:-1], "upper": edges[1:], "share": shares})

    @cached_property
    def checks(self) -> Checks:
        """M2, item pairs, item fit and person fit."""
        return run_checks(self.as_classes(), self._sample.ids)

    def dif(
        self, groups: ColumnSource, *, students: TableSources | None = None, layout: Layout | None = None
    ) -> pd.DataFrame:
        """Test each item for differential functioning.

        Parameters
        ----------
        groups : str or Series
            A column's name, or each student's group by id.
        students : files or tables, optional
            Further tables in which to find that column.
        layout : Layout, optional
            How to read them.

        Returns
        -------
        DataFrame
            A row for each item and each group but the reference.
        """
        return dif(self.as_classes(), student_groups(self._sample, groups, students, layout))

    def options(self, responses: TableSource | Responses, *, layout: Layout | None = None) -> pd.DataFrame:
        """How often each option was chosen, and by whom.

        Parameters
        ----------
        responses : file or table
            The chosen options to which this model was fitted.
        layout : Layout, optional
            How to read them, with the answer key.

        Returns
        -------
        DataFrame
            A row for each option of each item that has a key.
        """
        read = as_responses(responses, layout, items=(*self.item_names, *self.set_aside))
        return option_table(self.as_classes(), self._sample.ids, read)

    def score(
        self,
        responses: TableSource | Responses,
        *,
        use_background: bool = False,
        students: TableSources | None = None,
        layout: Layout | None = None,
    ) -> pd.DataFrame:
        """The abilities of new students, who may have been given any of the items.

        Parameters
        ----------
        responses : file or table
            Their scores.
        use_background : bool, default False
            Draw each ability towards the mean of the student's group, covariates and form.
        students : files or tables, optional
            Further tables in which to find those groups or covariates.
        layout : Layout, optional
            How to read the files.

        Returns
        -------
        DataFrame
            Like `abilities`.
        """
        sample = self.read(responses, layout, use_background=use_background, students=students)
        return self.abilities_of(sample, use_background=use_background)

    def read(
        self,
        responses: TableSource | Responses,
        layout: Layout | None = None,
        *,
        use_background: bool = False,
        students: TableSources | None = None,
    ) -> Sample:
        """New students' scores on the fitted items. The parameters are those of `score`."""
        population = self.population.without_design() if use_background else Population()
        items = (*self.item_names, *self.set_aside)
        given = as_responses(responses, layout, items=items, allow_absent=True, half_points=self.half_points)
        tables = StudentTables(given, layout)
        tables.add(students)
        for name in population.predictors:
            tables.columns[name] = tables.columns[str(tables.find(name, "distribution of ability"))]
        sample = Sample.gather(tables, population.predictors).answering(len(self.item_names)).placed(population)
        scores = self._modelled(sample).scores
        for item in np.flatnonzero(scores.max(axis=0) > self.curves.top)[:1]:
            row = scores[:, item].argmax()
            raise InputError(
                f'{given.source}, student "{sample.ids[row]}", column "{self.item_names[item]}": found '
                f"{scores[row, item]}, but the model knows scores up to {self.curves.top[item]}. Mend it, or fit again."
            )
        if self.set_aside:
            warn(f"The items {listing(self.set_aside)} were set aside in the fit, and do not count towards ability.")
        return sample

    def abilities_of(self, sample: Sample, *, use_background: bool = False) -> pd.DataFrame:
        """The abilities of a `sample` from `read`, which was given the same `use_background`."""
        return self._reported(self._estimates_of(sample, use_background), use_background)

    def _estimates_of(self, sample: Sample, use_background: bool) -> pd.DataFrame:
        modelled = self._modelled(sample)
        scores = modelled.scores
        means = np.array([self.mean])
        sds = np.array([self.sd])
        examples: np.ndarray | slice = slice(None)
        kinds = examples
        if use_background and self.distribution is not None:
            means, sds = self.distribution.of_students(modelled, self.population, self.forms)
        elif self._parameters.equal_slopes:
            examples, kinds = equivalent_students(scores)
        with single_threaded_blas():
            table = estimate_abilities(self.curves, means, sds, scores[examples]).iloc[kinds].set_axis(sample.ids)
        points = np.where(np.isin([*self.item_names, *self.set_aside], self.half_points), 0.5, 1)
        score = sample.scores.clip(0) @ points if self.half_points else sample.scores.clip(0).sum(axis=1)
        return table.assign(score=score, n_answered=(sample.scores >= 0).sum(axis=1))

    def _reported(self, estimates: pd.DataFrame, use_background: bool) -> pd.DataFrame:
        if self.forms is None or use_background:
            return estimates
        return estimates.assign(
            ability=estimates["wle"].fillna(estimates["ability"]), se=estimates["wle_se"].fillna(estimates["se"])
        )

    def as_classes(self) -> ClassFit:
        """The model and its students as the checks see them."""
        return self._classes.standardized().fit()

    def check_cohort(self, sample: Sample) -> CohortChecks:
        """Check the items and the students of a `sample` from `read` against this calibration."""
        sample = replace(self._modelled(sample), rows=None, design=np.ones((1, 1)))
        abilities = AbilityModel.of(sample, Population(), None, anchored=False)
        values = abilities.values_for(self.mean, self.sd)
        fit = self._classes_of(sample, self._parameters, abilities, values).standardized().fit()
        if self.forms is None:
            return check_cohort(fit, sample.ids, self.checks)
        # Each form's students have their own distribution of ability, which must not pass for drift.
        forms = self.forms.population_of(sample.scores)
        by_form = []
        for rows in (forms == form for form in np.unique(forms)):
            own = replace(fit, scores=fit.scores[rows], weights=fit.weights[rows], survey=None)
            by_form.append(check_cohort(own, sample.ids[rows], self.checks))
        items = pd.concat([each.items for each in by_form], ignore_index=True)
        items = items.sort_values("p_value", kind="stable").drop_duplicates("item").sort_index(ignore_index=True)
        items["p_adjusted"] = (items["p_adjusted"] * len(by_form)).clip(upper=1)
        items.loc[items["p_adjusted"] >= 0.05, "drift"] = ""
        person_fit = pd.concat([each.person_fit for each in by_form]).reindex(sample.ids)
        return replace(by_form[0], items=items, person_fit=person_fit)

    @property
    def cautions(self) -> tuple[str, ...]:
        """What should not be trusted: `estimation_cautions`, and those about errors, reliability and fit."""
        found = list(self.estimation_cautions)
        if self.parameters["difficulty_se"].isna().all() and len(self.fixed_items) < len(self.item_names):
            found.append(
                Caution(
                    Concern.IDENTIFICATION,
                    "The data do not determine the item parameters: there are no standard errors. Try a simpler model.",
                )
            )
        return (*found, *self.reliability_cautions, *self.checks.cautions)

    @property
    def reliability_cautions(self) -> tuple[str, ...]:
        """Those of `cautions` that hold for any student whom this model scores."""
        if (reliability := self.reliability["eap_reliability"]) >= 0.7:
            return ()
        return (
            Caution(
                Concern.RELIABILITY,
                f"Reliability is {reliability:.2f}: the abilities are too uncertain to judge single students by.",
            ),
        )

    def facts(self) -> IRTFacts:
        """The entries of `summary.json`."""
        criteria = information_criteria(self.log_likelihood, self.n_parameters, self.n_students)
        is_marginal = self.method == "marginal"  # a conditional likelihood is of other data, and must not be ranked
        population = self.population
        return {
            "model": self.model,
            "method": self.method,
            "converged": self.converged,
            "fit_seconds": self.fit_seconds,
            "iterations": self.iterations,
            "log_likelihood": self.log_likelihood,
            "n_parameters": self.n_parameters,
            "aic": criteria["aic"] if is_marginal else None,
            "bic": criteria["bic"] if is_marginal else None,
            "n_students": self.n_students,
            "n_excluded": self.n_excluded,
            "n_items": len(self.item_names),
            "n_fixed_items": len(self.fixed_items),
            "items_set_aside": list(self.set_aside),
            "n_nodes": self.n_nodes,
            "mean": self.mean,
            "variance": self.sd**2,
            "weights": population.weights,
            "cluster": population.cluster,
            "n_clusters": self.n_clusters,
            "strata": population.strata,
            "replicate_method": population.replicate_method,
            "groups": population.groups,
            "covariates": list(population.covariates),
            "forms_differ": self.forms is not None,
            "ability_estimate": "eap" if self.forms is None or self.used_background else "wle",
            **self.reliability,
            **self.checks.facts(),
            "cautions": list(self.cautions),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that name no student, by file name."""
        abilities = self.mean + max(self.sd, 1.0) * np.linspace(-4, 4, 41)
        at = self.curves.at(abilities)
        expected = self.curves.levels @ at.probabilities
        information = at.information()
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
            **self.population_tables,
            **self.checks.tables(),
        }

    def student_tables(self) -> dict[str, pd.DataFrame]:
        """The confidential tables, by file name."""
        if self.sample is None:
            return {}
        excluded = self.sample.excluded
        return {"abilities": self.abilities.reset_index(), **self.checks.student_tables(), "excluded": excluded}

    def summary(self) -> str:
        """The findings, short enough for a terminal."""
        facts = self.facts()
        difficulty = self.parameters["difficulty"]
        left_out = f" ({self.n_excluded:,} left out)" if self.n_excluded else ""
        criteria = f"; AIC {facts['aic']:,.1f}, BIC {facts['bic']:,.1f}" if self.method == "marginal" else ""
        fixed = f" ({len(self.fixed_items):,} fixed)" if self.fixed_items else ""
        lines = [
            f"{TITLES[self.model]} model by {self.method} likelihood: {self.n_students:,} students{left_out}, "
            f"{len(self.item_names):,} items{fixed}.",
            f"Log-likelihood {self.log_likelihood:,.2f} with {self.n_parameters:,} parameters{criteria}.",
            f"Ability has mean {self.mean:z.2f} and standard deviation {self.sd:.2f}; "
            f"reliability is {facts['eap_reliability']:.2f}.",
            f"Difficulty runs from {difficulty.min():.2f} ({difficulty.idxmin()}) "
            f"to {difficulty.max():.2f} ({difficulty.idxmax()}).",
            self.checks.summary(),
        ]
        if self.forms is not None:
            estimate = "" if self.used_background else " A student's ability is the WLE, which uses none of them."
            lines.append(f"The students of each form have their own distribution of ability.{estimate}")
        lines += population_lines(self.population_tables)
        return "\n".join(line for line in lines if line)


@migration("irt.result", to_version=2)
def _with_one_population(fields: Fields) -> Fields:
    return fields | {"population_tables": {}}
