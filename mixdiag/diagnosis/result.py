"""A fitted diagnostic model. Everything beyond the estimates is worked out when it is first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, cast

import numpy as np
import pandas as pd

from mixdiag.core.errors import listing, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.parallel import meanwhile
from mixdiag.core.privacy import rare_items
from mixdiag.core.progress import note
from mixdiag.core.results import Result
from mixdiag.core.saving import Fields, migration, saved
from mixdiag.data import Layout, Responses, as_responses, check_limit
from mixdiag.diagnosis.checks import diagnostic
from mixdiag.diagnosis.checks.qmatrix import QValidation, validate_qmatrix
from mixdiag.diagnosis.classification import Classification
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.diagnosis.mastery import Mastery
from mixdiag.diagnosis.new_students import new_students
from mixdiag.diagnosis.population.errors import rival_cautions
from mixdiag.diagnosis.population.tables import population_summary, population_tables
from mixdiag.diagnosis.profiles import profile_labels, shared_evenly
from mixdiag.diagnosis.reporting import class_tables, item_tables, student_tables
from mixdiag.diagnosis.reporting.cautions import fit_cautions, lasting_cautions, quality_cautions
from mixdiag.diagnosis.reporting.facts import Diagnostics, LCDMFacts, diagnostics, model_facts
from mixdiag.diagnosis.reporting.summary import group_lines, summary_lines
from mixdiag.latent.checks import Checks, run_checks
from mixdiag.latent.checks.dif import dif, student_groups
from mixdiag.latent.likelihood import log_likelihoods
from mixdiag.latent.nominal import credit
from mixdiag.stats.criteria import information_criteria

MAX_POSTERIOR_CELLS = 2**28


@saved("diagnosis.result")
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LCDMResult(LCDMFit, Result):
    """A fitted diagnostic model. Tables, profiles and checks are worked out when they are first asked for.

    Attributes
    ----------
    profiles, posterior : DataFrame
        By id: each attribute's probability and verdict, with the most likely profile; and each profile's probability.
    attributes, classes, correlations : DataFrame
        Mastery rates with the quality of the verdicts, the profiles' proportions, and how attributes go together.
    items, parameters, probabilities : DataFrame
        Guess and slip, the terms of the item models, and the chances of success by mastery.
    excluded : DataFrame
        Who was left out, and why.
    mastery : Mastery
        The diagnosis as a covariate of other models.
    checks : Checks
        The fit of the model, of items and their pairs, and of students.
    specification : LCDM
        The options, as they were resolved against the Q-matrix.
    model : ClassModel
        The estimates as chances and proportions.
    estimates : ndarray
        The same as one vector: the items' parameters, then the structure's.
    method : {"ml", "bayes"}
        Whether the estimates are those of maximum likelihood, or posterior means.
    averaged : float
        How far students' probabilities are averaged over the posterior of the parameters, from 0 to 1.
    other_qmatrices : Draws or None
        If the Q-matrix was learned from these students: the resamples' models, over which they are averaged too.
    log_likelihood, aic, bic : float
        At the maximum, under either method.
    n_parameters, n_students : int
        The free parameters, and the students analysed.
    converged : bool
        Whether the best start converged.
    iterations : int
        The EM steps that it took.
    start_objectives : tuple of float
        The log-likelihood, with any prior, at which each start ended.
    rivals : tuple
        For each lower maximum: how far below the best, how many starts ended there, and the share of profiles changed.
    fit_seconds : float
        How long the estimation took.
    use_background : bool
        Whether groups or covariates entered the students' own results.
    seed : int
        Of the starts and the posterior draws.
    sample : Sample or None
        The students. A saved model has none.
    ends : tuple or None
        The parameters at which each start ended, for the errors of mastery rates. They are not saved.

    See Also
    --------
    LCDM : The model, with an example.
    """

    kind: ClassVar[str] = "lcdm"
    saved_properties: ClassVar[tuple[str, ...]] = (
        "parameters",
        "items",
        "probabilities",
        "classes",
        "attributes",
        "correlations",
        "structure_tables",
        "undetermined",
        "diagnostics",
        "checks",
        "draws",
        "arbitrary",
    )

    def with_students(self, table: pd.DataFrame) -> "LCDMResult":
        """A loaded result with its students put back, from the `table` that `student_tables` calls `scores`."""
        whole = replace(self, sample=student_tables.sample_from(self.model, table))
        vars(whole).update({name: getattr(self, name) for name in self.saved_properties})
        return whole

    # Students

    @property
    def profiles(self) -> pd.DataFrame:
        """By id: each attribute's probability and verdict (1, 0 or blank), and the most likely profile."""
        return self.students.profiles

    @property
    def posterior(self) -> pd.DataFrame:
        """By id, the probability of each class."""
        return pd.DataFrame(self._posterior, self.students.sample.ids, profile_labels(self.model.patterns))

    @cached_property
    def _posterior(self) -> np.ndarray:
        n_cells = self.n_students * len(self.model.patterns)
        check_limit(n_cells, MAX_POSTERIOR_CELLS, "students times profiles", "Use the attributes' probabilities.")
        return self.students.posterior()

    @property
    def excluded(self) -> pd.DataFrame:
        """Who was left out, and why."""
        return self.students.sample.excluded

    @property
    def rare_items(self) -> list[str]:
        """The items whose estimates describe too few students to be passed on."""
        return rare_items(self.model.qmatrix.items, self.students.sample.scores)

    @cached_property
    def mastery(self) -> Mastery:
        """The diagnosis as a covariate of other models."""
        sample = self.students.sample
        most = credit(self.model.steps.highest, self.model.qmatrix).clip(1)
        possible = np.einsum("ij,j->i", sample.scores >= 0, most, dtype=np.int32)
        # An outcome is regressed at the mean parameters. Its effects would be too small at the maximum, whose items
        # seem better than they are, and too large under the students' averaged probabilities.
        success, proportions = self.model.success, self.model.proportions
        if self.method == "ml" and (draws := self.draws):
            success = success + draws.share * (draws.success.mean(axis=0)[draws.cells] - success)
            means = shared_evenly(draws.proportions.mean(axis=0, keepdims=True), self.model.twins)[0]
            proportions = proportions + draws.share * (means - proportions)
        return Mastery(
            attributes=self.model.qmatrix.attributes,
            patterns=self.model.patterns,
            ids=sample.ids,
            posterior=self._posterior,
            log_likelihoods=log_likelihoods(self.model.steps.expand(sample.scores), success),
            class_proportions=proportions,
            scores=credit(sample.scores, self.model.qmatrix).clip(0).sum(axis=1) / possible,
            weights=sample.student_weights(),
            undetermined=self.undetermined,
            item_influence=self.inference.item_influence,
        )

    def classification(
        self,
        responses: TableSource | Responses,
        *,
        students: TableSources | None = None,
        use_background: bool = False,
        layout: Layout | None = None,
    ) -> Classification:
        """New students under this model, with all that `score` writes. The parameters are those of `classify`."""
        sample, cautions = new_students(
            self.model, responses, students=students, use_background=use_background, layout=layout
        )
        return Classification(self.model, sample, self, use_background, cautions)

    def classify(
        self,
        responses: TableSource | Responses,
        *,
        students: TableSources | None = None,
        use_background: bool = False,
        layout: Layout | None = None,
    ) -> pd.DataFrame:
        """Diagnose new students, with the same allowance for the uncertainty of the parameters.

        Parameters
        ----------
        responses : path, table or Responses
            Their scores. Items that they were not given may be absent.
        students : path, table or sequence of them, optional
            Tables in which to find their groups or covariates, if those are used and not beside the responses.
        use_background : bool, default False
            Whether the model's groups or covariates enter the students' results.
        layout : Layout, optional
            How to read the files.

        Returns
        -------
        DataFrame
            As `profiles`.
        """
        classified = self.classification(responses, students=students, use_background=use_background, layout=layout)
        warn(*classified.cautions, *classified.evidence_cautions())
        if len(excluded := classified.sample.excluded):
            note(f"{len(excluded):,} students are not classified: {listing(excluded['reason'].unique())}.")
        return classified.profiles

    # Tables

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Each term of each item, with its standard error and, under maximum likelihood, its Wald test."""
        table = item_tables.parameter_table(self.model, self.inference, self.specification.fixed)
        # A posterior mean is drawn towards the other items, so its distance from zero tests nothing.
        return table.assign(p_value=np.nan) if self.method == "bayes" else table

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each item's guess, slip and discrimination."""
        return item_tables.item_table(self.model, self.inference, list(self.item_models.values()))

    @cached_property
    def probabilities(self) -> pd.DataFrame:
        """Each item's chance of success, by mastery of its attributes."""
        return item_tables.probability_table(self.model, self.inference)

    @cached_property
    def classes(self) -> pd.DataFrame:
        """Each profile's estimated proportion, and the students who are given it."""
        return class_tables.class_table(self.students, self.inference)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """Each attribute's mastery rate, accuracy, consistency and reliability."""
        return class_tables.attribute_table(self.students, self.inference)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The correlation of each pair of attributes."""
        return class_tables.correlation_table(self.students, self.inference, self.undetermined)

    @cached_property
    def structure_tables(self) -> dict[str, pd.DataFrame]:
        """Those of `structure`, `covariate_effects`, `groups`, `group_classes` and `group_differences` that apply."""
        tables = population_tables(class_tables.shares_of(self.students, self.inference))
        if "groups" in tables:
            tables["groups"] = class_tables.without_arbitrary_rates(tables["groups"])
        return tables

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("parameters", "items", "probabilities", "classes", "attributes", "correlations")
        qmatrix = self.model.qmatrix.to_table()
        checked = {"items": self.items.merge(self.checks.items, how="left", on="item"), **self.checks.tables()}
        return {name: getattr(self, name) for name in names} | self.structure_tables | {"qmatrix": qmatrix} | checked

    def student_tables(self) -> dict[str, pd.DataFrame]:
        if self.sample is None:
            return {}
        own = {
            "posterior": self.students.posterior_table(),
            "scores": student_tables.score_table(self.model, self.sample, self.model.population.variables),
            "excluded": self.excluded,
        }
        return own | self.checks.student_tables()

    # Checks

    @cached_property
    def checks(self) -> Checks:
        """M2, item pairs, item fit and person fit."""
        return run_checks(diagnostic.as_classes(self, merged=True), self.students.sample.ids)

    def dif(
        self, groups: ColumnSource, *, students: TableSources | None = None, layout: Layout | None = None
    ) -> pd.DataFrame:
        """Test each item for differential functioning.

        Parameters
        ----------
        groups : str or Series
            The name of a column, or a Series by id.
        students : path, table or sequence of them, optional
            Further tables in which to find that column.
        layout : Layout, optional
            How to read them.
        """
        return dif(diagnostic.as_classes(self), student_groups(self.students.sample, groups, students, layout))

    def options(self, responses: TableSource | Responses, *, layout: Layout | None = None) -> pd.DataFrame:
        """Each option's share among masters and non-masters, with flags.

        Parameters
        ----------
        responses : path, table or Responses
            The chosen options that were fitted.
        layout : Layout, optional
            How to read them, with their key.
        """
        return diagnostic.options(self, as_responses(responses, layout, items=self.model.qmatrix))

    def validate_qmatrix(self) -> QValidation:
        """The changes to the Q-matrix that the data suggest."""
        return validate_qmatrix(diagnostic.as_classes(self), self.model.qmatrix, self.model.patterns, self.item_models)

    def compare_items(self) -> pd.DataFrame:
        """Wald tests of DINA, DINO, C-RUM and the reduced RUM against the saturated model, item by item."""
        return diagnostic.compare_items(self)

    # Findings

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return information_criteria(self.log_likelihood, self.n_parameters, self.n_students)["aic"]

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return information_criteria(self.log_likelihood, self.n_parameters, self.n_students)["bic"]

    @property
    def identifiability(self) -> str:
        """`identified`, `not identified` or `undetermined`."""
        return self.diagnostics["identifiability"] if self.sample is None else self.identification.verdict[0]

    @cached_property
    def undetermined(self) -> dict[str, str]:
        """A sentence for each attribute whose mastery rate or item parameters the design does not determine."""
        return class_tables.undetermined_attributes(self.students, self.inference)

    @cached_property
    def fit_cautions(self) -> list[str]:
        """The cautions that `fit` raises as warnings. `facts` adds those about standard errors."""
        return list(fit_cautions(self))

    @property
    def lasting_cautions(self) -> list[str]:
        """The cautions that hold for anyone whom this model scores."""
        verdict = self.diagnostics["identifiability"], self.diagnostics["identifiability_reason"]
        return [*lasting_cautions(self, *verdict), *quality_cautions(self, self.attributes, self.correlations)]

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The facts that need the students."""
        cautions = list(self.fit_cautions)
        inference = self.inference  # which the checks may need too
        with meanwhile(lambda: self.checks):
            cautions += inference.cautions()
            cautions += rival_cautions(self.attributes)
            cautions += quality_cautions(self, self.attributes, self.correlations)
            cautions += self.students.evidence_cautions()
        return diagnostics(self, self.undetermined, [*cautions, *self.checks.cautions])

    def facts(self) -> LCDMFacts:
        found = self.diagnostics  # first, since it works out the rest side by side
        facts = {**model_facts(self), "undetermined": self.undetermined, **self.checks.facts(), **found}
        return cast(LCDMFacts, facts)

    def summary(self) -> str:
        models = self.item_models.values()
        lines = summary_lines(self.facts(), models, self.attributes, self.classes, self.checks.summary())
        lines += [*group_lines(self.structure_tables.get("groups")), *population_summary(self.structure_tables)]
        return "\n".join(lines).rstrip()

    def __repr__(self) -> str:
        return f"<LCDMResult: {self.n_students:,} students, log-likelihood {self.log_likelihood:,.2f}>"


@migration("diagnosis.result", to_version=2)
def _without_draws(fields: Fields) -> Fields:
    """Release 0.1.0 averaged nothing, and let groups and covariates into every student's result."""
    return fields | {
        "draws": None,
        "arbitrary": tuple(name for name, reason in fields["undetermined"].items() if "does not determine" in reason),
        "use_background": bool(fields["model"].population.predictors),
        "diagnostics": {"losses": [], **fields["diagnostics"]},
    }
