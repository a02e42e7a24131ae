"""A fitted item response model."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.privacy import rare_items
from mixdiag.core.results import DEFAULT_SEED, Result
from mixdiag.core.saving import Fields, migration, saved
from mixdiag.data import Layout, Responses, as_responses
from mixdiag.irt.fitted import IRTFit
from mixdiag.irt.reporting.facts import IRTFacts, irt_facts, summary_text
from mixdiag.irt.reporting.item_table import curve_tables, item_table
from mixdiag.irt.reporting.population import PopulationTables
from mixdiag.irt.scoring.new_students import cohort_checks, read_students
from mixdiag.irt.scoring.students import Reliability, estimates_of, plausible_values, reliability, reported
from mixdiag.latent.checks import Checks, ClassFit, run_checks
from mixdiag.latent.checks.dif import dif, student_groups
from mixdiag.latent.checks.dif.cohorts import CohortChecks
from mixdiag.latent.checks.options import option_table
from mixdiag.latent.sample import Sample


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
        replicates = self.students.replicates
        table = item_table(self.curves, self.free_parameters, None if replicates else self.covariance)
        if replicates:
            names = [name for name in table if f"{name}_se" in table]
            again = np.array([item_table(each.curves, self.free_parameters)[names] for each in self._replicates])
            errors = np.sqrt(replicates.scale * ((again - table[names].to_numpy()) ** 2).sum(axis=0))
            table[[f"{name}_se" for name in names]] = np.where(errors > 1e-12, errors, np.nan)
        if self.fixed_items:
            table["status"] = np.where(np.isin(self.item_names, self.fixed_items), "fixed", "estimated")
        return table.set_axis(pd.Index(self.item_names, name="item"))

    @property
    def estimates(self) -> pd.DataFrame:
        """`parameters` without the standard errors, which take time."""
        table = item_table(self.curves, self.free_parameters).filter(regex="(?<!_se)$")
        return table.set_axis(pd.Index(self.item_names, name="item"))

    @property
    def items(self) -> pd.DataFrame:
        """`parameters` and the fit of each item."""
        return self.parameters.join(self.checks.items.set_index("item"))

    @property
    def rare_items(self) -> list[str]:
        """The items whose estimates describe too few students to be passed on."""
        return rare_items((*self.item_names, *self.set_aside), self.students.scores)

    @cached_property
    def population_tables(self) -> dict[str, pd.DataFrame]:
        """Those of `groups`, `group_differences` and `covariate_effects` that apply. Forms may be the groups."""
        population = self.population
        if not population.predictors and self.forms is None:
            return {}
        at = self.latent_classes
        sample = self.students
        replicates = [each.values for each in self._replicates]
        covariance = np.zeros(0) if replicates else self.covariance[-len(at.values) :, -len(at.values) :]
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
        return reported(self, self._estimates, self.used_background)

    @cached_property
    def _estimates(self) -> pd.DataFrame:
        return estimates_of(self, self.students, self.used_background)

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
        return plausible_values(self, count, seed)

    @cached_property
    def reliability(self) -> Reliability:
        """The share of the variance of each estimate that is not error, in this sample."""
        return reliability(self._estimates, self.students.student_weights())

    @cached_property
    def ability_distribution(self) -> pd.DataFrame:
        """A histogram of the abilities, for a map of students against items."""
        edges = self.mean + self.sd * np.linspace(-4, 4, 33)
        abilities = self.abilities["ability"].clip(edges[0], edges[-1])
        shares = np.histogram(abilities, edges, weights=self.students.weights)[0] / self.n_students
        return pd.DataFrame({"lower": edges[:-1], "upper": edges[1:], "share": shares})

    @cached_property
    def checks(self) -> Checks:
        """M2, item pairs, item fit and person fit."""
        return run_checks(self.as_classes(), self.students.ids)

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
        return dif(self.as_classes(), student_groups(self.students, groups, students, layout))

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
        return option_table(self.as_classes(), self.students.ids, read)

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
        return read_students(self, responses, layout, use_background=use_background, students=students)

    def abilities_of(self, sample: Sample, *, use_background: bool = False) -> pd.DataFrame:
        """The abilities of a `sample` from `read`, which was given the same `use_background`."""
        return reported(self, estimates_of(self, sample, use_background), use_background)

    def as_classes(self) -> ClassFit:
        """The model and its students as the checks see them."""
        return self.latent_classes.standardized().fit()

    def check_cohort(self, sample: Sample) -> CohortChecks:
        """Check the items and the students of a `sample` from `read` against this calibration."""
        return cohort_checks(self, sample, self.checks)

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
        return irt_facts(self, self.reliability, self.checks.facts(), self.cautions)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that name no student, by file name."""
        return {
            "items": self.items.reset_index(),
            **curve_tables(self.curves, self.item_names, self.mean, self.sd),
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
        difficulties = self.parameters["difficulty"]
        return summary_text(self.facts(), difficulties, self.checks.summary(), self.population_tables)


@migration("irt.result", to_version=2)
def _with_one_population(fields: Fields) -> Fields:
    return fields | {"population_tables": {}}
