"""A fitted diagnostic model. Everything beyond the estimates is worked out when it is first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mixdiag.core.errors import listing, warn
from mixdiag.core.progress import note
from mixdiag.core.results import Result
from mixdiag.core.saving import saved
from mixdiag.data import Layout, check_limit, exclusions
from mixdiag.diagnosis.checks import diagnostic
from mixdiag.diagnosis.checks.qmatrix import QValidation, validate_qmatrix
from mixdiag.diagnosis.classification import Classification
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.diagnosis.mastery import Mastery
from mixdiag.diagnosis.population.tables import population_summary, population_tables
from mixdiag.diagnosis.profiles import profile_labels
from mixdiag.diagnosis.reporting import class_tables, item_tables
from mixdiag.diagnosis.reporting.cautions import fit_cautions, has_few_students, quality_cautions
from mixdiag.diagnosis.reporting.optimism import Optimism, optimism
from mixdiag.latent.checks import Checks, run_checks
from mixdiag.latent.checks.dif import dif, student_groups
from mixdiag.latent.sample import Sample
from mixdiag.stats.criteria import information_criteria

MAX_POSTERIOR_CELLS = 2**28


@saved("diagnosis.result")
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LCDMResult(LCDMFit, Result):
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
    )

    @cached_property
    def optimism(self) -> Optimism:
        return optimism(self)

    def with_students(self, table: pd.DataFrame) -> "LCDMResult":
        """A loaded result with its students put back, from the table `scores` of `student_tables`."""
        population, table = self.model.population, table.set_index(table.columns[0])
        scores = np.column_stack([table[item].fillna(-1).to_numpy(np.int8) for item in self.model.qmatrix.items])
        nobody = exclusions(table.index[:0], "")
        sample = Sample(ids=table.index, scores=scores, extras=table[population.variables], left_out=(nobody,))
        whole = replace(self, sample=sample.placed(population))
        vars(whole).update({name: getattr(self, name) for name in self.saved_properties})
        return whole

    # Students

    @property
    def profiles(self) -> pd.DataFrame:
        """By id: each attribute's probability and 0 or 1, and the most likely profile."""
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
        return self.students.sample.excluded

    @cached_property
    def mastery(self) -> Mastery:
        """The diagnosis as a covariate of other models."""
        sample = self.students.sample
        possible = np.einsum("ij,j->i", sample.scores >= 0, self.model.steps.highest.clip(1), dtype=np.int32)
        return Mastery(
            attributes=self.model.qmatrix.attributes,
            patterns=self.model.patterns,
            ids=sample.ids,
            posterior=self._posterior,
            log_likelihoods=self.students.log_likelihoods(),
            class_proportions=self.model.proportions,
            scores=sample.scores.clip(0).sum(axis=1) / possible,
            weights=sample.student_weights(),
            undetermined=self.undetermined,
            item_influence=self.inference.item_influence,
        )

    def classify(self, responses: Any, *, students: Any = None, layout: Layout | None = None) -> pd.DataFrame:
        """The `profiles` of new students. Groups or covariates are found beside the responses, or in `students`."""
        classified = Classification.of(self.model, responses, students, layout)
        warn(*classified.cautions)
        if len(excluded := classified.sample.excluded):
            note(f"{len(excluded):,} students are not classified: {listing(excluded['reason'].unique())}.")
        return classified.profiles

    # Tables

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Each term of each item, with its standard error and Wald test."""
        return item_tables.parameter_table(self.model, self.inference, self.specification.fixed)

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
        """Each profile's estimated proportion, and the students for whom it is the most likely."""
        return class_tables.class_table(self.students, self.inference)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """Each attribute's mastery rate, accuracy, consistency and reliability."""
        return class_tables.attribute_table(self.students, self.inference, self.optimism)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        return class_tables.correlation_table(self.students, self.inference, self.undetermined)

    @cached_property
    def structure_tables(self) -> dict[str, pd.DataFrame]:
        """Those of `structure`, `covariate_effects`, `groups`, `group_classes` and `group_differences` that apply."""
        return population_tables(class_tables.shares_of(self.students, self.inference))

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("parameters", "items", "probabilities", "classes", "attributes", "correlations")
        qmatrix = self.model.qmatrix.to_frame().reset_index(allow_duplicates=True)
        checked = {"items": self.items.merge(self.checks.items, how="left", on="item"), **self.checks.tables()}
        return {name: getattr(self, name) for name in names} | self.structure_tables | {"qmatrix": qmatrix} | checked

    def student_tables(self) -> dict[str, pd.DataFrame]:
        if (sample := self.sample) is None:
            return {}
        columns = zip(self.model.qmatrix.items, sample.scores.T, strict=True)
        scores = pd.DataFrame({item: pd.arrays.IntegerArray(x.copy(), x < 0) for item, x in columns}, sample.ids)
        scores = scores.assign(**{name: sample.extras[name].array for name in self.model.population.variables})
        own = {"posterior": self.students.posterior_table(), "scores": scores.reset_index(), "excluded": self.excluded}
        return own | self.checks.student_tables()

    # Checks

    @cached_property
    def checks(self) -> Checks:
        """M2, item pairs, item fit and person fit."""
        return run_checks(diagnostic.as_classes(self, merged=True), self.students.sample.ids)

    def dif(self, groups: Any, *, students: Any = None, layout: Layout | None = None) -> pd.DataFrame:
        """Test each item for differential functioning. `groups` is a Series by id, or a column's name."""
        return dif(diagnostic.as_classes(self), student_groups(self.students.sample, groups, students, layout))

    def validate_qmatrix(self) -> QValidation:
        """The changes to the Q-matrix that the data suggest."""
        return validate_qmatrix(diagnostic.as_classes(self), self.model.qmatrix, self.model.patterns, self.item_models)

    def compare_items(self) -> pd.DataFrame:
        """Wald tests of DINA, DINO, C-RUM and the reduced RUM against the saturated model, item by item."""
        return diagnostic.compare_items(self)

    # Findings

    @property
    def aic(self) -> float:
        return information_criteria(self.log_likelihood, self.n_parameters, self.n_students)["aic"]

    @property
    def bic(self) -> float:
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

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        """The facts that need the students."""
        # Sets of twins have known probabilities; other undetermined attributes leave the profiles arbitrary.
        quality, is_arbitrary = (
            self.students.profile_quality(),
            self.undetermined and not self.students.reader.is_open.any(),
        )
        quality["profile_accuracy"] -= np.nan_to_num(self.optimism.profile_accuracy)
        clusters, reasons = self.students.sample.clusters, self.excluded["reason"].value_counts()
        return {
            "identifiability": self.identification.verdict[0],
            "identifiability_reason": self.identification.verdict[1],
            **(dict.fromkeys(quality, np.nan) if is_arbitrary else quality),
            "n_clusters": None if clusters is None else int(clusters.max()) + 1,
            "few_students": has_few_students(self, self.attributes),
            "n_excluded": int(reasons.sum()),
            "excluded_by_reason": {reason: int(count) for reason, count in reasons.items()},
            "cautions": [
                *self.fit_cautions,
                *self.inference.cautions(),
                *quality_cautions(self, self.attributes),
                *self.checks.cautions,
            ],
        }

    def facts(self) -> dict[str, Any]:
        models, population = set(self.item_models.values()), self.model.population
        return {
            "model": models.pop() if len(models) == 1 else "mixed",
            "structure": self.specification.structure,
            "hierarchy": [" > ".join(pair) for pair in self.specification.hierarchy],
            "monotone": self.specification.monotone,
            "prior": self.specification.prior,
            "standard_errors": self.specification.errors,
            **{role: getattr(population, role) for role in ("weights", "cluster", "groups")},
            "covariates": list(population.covariates),
            "attributes": list(self.model.qmatrix.attributes),
            "n_students": self.n_students,
            "n_items": len(np.unique(self.model.steps.items)),
            "n_partial_credit_items": int((np.bincount(self.model.steps.items) > 1).sum()),
            "n_classes": len(self.model.patterns),
            "n_distinguishable_classes": int(self.model.twins.max()) + 1,
            "n_parameters": self.n_parameters,
            "log_likelihood": self.log_likelihood,
            "aic": self.aic,
            "bic": self.bic,
            "converged": self.converged,
            "iterations": self.iterations,
            "starts": len(self.start_objectives),
            "start_objectives": list(self.start_objectives),
            "starts_at_best": self.starts_at_best,
            "fit_seconds": self.fit_seconds,
            "undetermined": self.undetermined,
            **self.checks.facts(),
            **self.diagnostics,
        }

    def summary(self) -> str:
        facts = self.facts()
        title = " and ".join(ITEM_MODELS[name].title for name in dict.fromkeys(self.item_models.values()))
        left_out = f" ({facts['n_excluded']:,} left out)" if facts["n_excluded"] else ""
        partial = f" ({n} with partial credit)" if (n := facts["n_partial_credit_items"]) else ""
        hierarchy = f" with {', '.join(facts['hierarchy'])}" if facts["hierarchy"] else ""
        shown = ["attribute", "n_items", "mastery_rate", "rate_lower", "rate_upper", "se", "accuracy", "reliability"]
        attributes = self.attributes.filter(shown).rename(columns=lambda name: name.replace("n_", "").replace("_", " "))
        commonest = self.classes.nlargest(4, "proportion")[["profile", "proportion"]].to_numpy()
        lines = [
            f"{title}: {self.n_students:,} students{left_out}, {facts['n_items']} items{partial}, "
            f"{len(attributes)} attributes, {facts['structure']} structure{hierarchy}",
            f"Log-likelihood {self.log_likelihood:,.2f} with {self.n_parameters:,} parameters; "
            f"AIC {self.aic:,.1f}, BIC {self.bic:,.1f}",
            f"{'Converged' if self.converged else 'NOT converged'}; "
            f"{self.starts_at_best} of {len(self.start_objectives)} starts reached this maximum",
            self.checks.summary(),
            f"Identifiability: {facts['identifiability']}. {facts['identifiability_reason']}",
            "",
            attributes.to_string(index=False, float_format="{:.3f}".format, na_rep="-"),
            "",
            "Commonest profiles: " + ", ".join(f"{label} {share:.1%}" for label, share in commonest),
        ]
        if np.isfinite(accuracy := facts["profile_accuracy"]):
            lines.append(f"The most likely profile is right for an estimated {accuracy:.1%} of students")
        return "\n".join([*lines, *population_summary(self.structure_tables)])

    def __repr__(self) -> str:
        return f"<LCDMResult: {self.n_students:,} students, log-likelihood {self.log_likelihood:,.2f}>"
