"""The specification of a diagnostic model, and its fit."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.core.saving import MODEL_FILE, load, saved
from mixdiag.data import Layout, QMatrix, Responses, as_test, match_names
from mixdiag.data.reading.sources import open_table
from mixdiag.diagnosis.estimation.assembly import assemble, class_model, modelled_steps, polished
from mixdiag.diagnosis.estimation.specification import (
    dropped_terms,
    given_parameters,
    item_models,
    prerequisites,
)
from mixdiag.diagnosis.estimation.starts import search
from mixdiag.diagnosis.result import LCDMResult
from mixdiag.diagnosis.specification import Specification
from mixdiag.latent.sample import Population, gather_students
from mixdiag.latent.survey import NO_CLUSTER


@saved("diagnosis.lcdm")
@dataclass(frozen=True, eq=False)
class LCDM(Specification):
    """The log-linear cognitive diagnosis model and its family, by marginal maximum likelihood.

    Parameters
    ----------
    qmatrix : Which attributes each item requires: a file, DataFrame or array.
    model : lcdm, dina, dino, crum, rrum or nida; or these by item, with `"*"` for the other items.
    order : The most attributes in one interaction of the LCDM. By default there is no limit.
    drop : Terms to leave out, by item: `{"item_4": ["idea:integration"]}`.
    monotone : Whether mastering an attribute may never lower the chance of success.
    structure : How attributes go together: saturated, independent or higher-order.
    hierarchy : Prerequisites, as `"add > multiply > divide"` or as pairs.
    fixed : Item parameters to keep: an earlier result, its folder, or a table like its `parameters`.
    prior : The weight of a weak prior, in students; 1 suits small samples.
    errors : observed, outer-product or robust. By default robust with weights or clusters, else observed.
    starts : How many starts to try. By default 6, or 2 on very large data.
    tolerance : The gain in log-likelihood below which iteration stops.
    max_iterations : The most EM steps from one start.
    """

    def fit(
        self,
        responses: TableSource | Responses,
        *,
        weights: ColumnSource | None = None,
        cluster: ColumnSource | None = None,
        strata: ColumnSource | None = None,
        replicate_weights: str | Sequence[str] | None = None,
        replicate_method: str | None = None,
        fay: float = 0.5,
        counts: ColumnSource | None = None,
        groups: ColumnSource | None = None,
        covariates: TableSources | None = None,
        formula: str | None = None,
        use_background: bool = False,
        students: TableSources | None = None,
        layout: Layout | None = None,
        seed: int = DEFAULT_SEED,
    ) -> LCDMResult:
        """Estimate the model.

        Parameters
        ----------
        responses : path, table or Responses
            Scores, with a row for each student and a column for each item. A blank means not given.
        weights : str or Series, optional
            Sampling weights: the name of a column, or a Series by id.
        cluster : str or Series, optional
            Schools or classes, for robust standard errors. By default a column with such a name, if there is one;
            `"none"` takes the students as independent.
        strata : str or Series, optional
            The strata within which clusters or students were sampled.
        replicate_weights : str or sequence of str, optional
            The columns of replicate weights, or a pattern such as `"W_FSTR*"`.
        replicate_method : {"fay", "brr", "jk1", "jk2"}, optional
            How those weights were made.
        fay : float, default 0.5
            Fay's factor.
        counts : str or Series, optional
            How many students gave each row of answers.
        groups : str or Series, optional
            Groups that share the item parameters and have their own class proportions.
        covariates : path, table or sequence of them, optional
            Tables by id, on whose columns mastery is regressed.
        formula : str, optional
            The terms of that regression, if not every column as a main effect.
        use_background : bool, default False
            Whether groups or covariates enter each student's own result. If not, they serve the estimates about the
            population alone, and two students with the same answers get the same result.
        students : path, table or sequence of them, optional
            Further tables in which to find named columns, beside the responses and the covariates.
        layout : Layout, optional
            How to read the files.
        seed : int, default 0
            The seed of the random starts and of the posterior draws.

        Returns
        -------
        LCDMResult
        """
        responses, qmatrix = as_test(responses, self.qmatrix, layout)
        sample, population = gather_students(
            responses,
            weights=weights,
            cluster=NO_CLUSTER if cluster is None and self.errors not in (None, "robust") else cluster,
            strata=strata,
            replicate_weights=replicate_weights,
            replicate_method=replicate_method,
            fay=fay,
            counts=counts,
            groups=groups,
            covariates=covariates,
            formula=formula,
            students=students,
            layout=layout,
        )
        resolved = self._resolved(qmatrix, population)
        steps = modelled_steps(qmatrix, sample.scores, resolved.fixed)
        sample = sample.attempting(steps)
        population = population.learn(sample.extras, formula)
        sample = sample.placed(population)

        with single_threaded_blas():
            started = time.perf_counter()
            problem = assemble(resolved, steps, sample, population)
            found = search(
                problem,
                qmatrix,
                steps,
                starts=self.starts,
                seed=seed,
                tolerance=self.tolerance,
                max_iterations=self.max_iterations,
            )
            best = found.best
            estimates, twins, log_likelihood = polished(problem, best)
            result = LCDMResult(
                specification=resolved,
                model=class_model(qmatrix, steps, problem, estimates, twins, sample, population),
                estimates=estimates,
                log_likelihood=log_likelihood,
                n_parameters=problem.items.n_parameters + problem.structure.n_parameters,
                n_students=len(sample.ids),
                converged=best.converged,
                iterations=best.iterations,
                start_objectives=found.objectives,
                fit_seconds=time.perf_counter() - started,
                rivals=tuple(tuple(rival) for rival in found.rivals),
                use_background=use_background,
                seed=seed,
                sample=sample,
            )
            vars(result)["problem"] = problem  # where `cached_property` looks first
            warn(*result.fit_cautions)
        return result

    def _resolved(self, qmatrix: QMatrix, population: Population) -> "LCDM":
        """The same specification in plain values, checked against the Q-matrix."""
        _check_attribute_names(qmatrix.attributes)
        is_complex = population.is_complex
        if is_complex and self.errors not in (None, "robust"):
            raise InputError(f'With weights or clusters only robust standard errors are valid, not "{self.errors}".')
        models, fixed = item_models(self.model, qmatrix), self.fixed
        if fixed is not None:
            table = _spelled_as(qmatrix.items, _parameter_table(fixed))
            fixed = given_parameters(table, qmatrix, models)
            if "status" in table and (arbitrary := set(table["item"][table["status"] == "undetermined"]) & set(models)):
                raise InputError(
                    f"The earlier fit did not determine the parameters of {listing(sorted(arbitrary))}, so they cannot "
                    "be taken as known. Remove their rows from a copy of its parameters.csv, and give that."
                )
            models |= dict(zip(fixed["item"], fixed["model"], strict=True))
        return replace(
            self,
            qmatrix=qmatrix,
            model=models,
            drop=dropped_terms(self.drop or {}, qmatrix),
            hierarchy=prerequisites(self.hierarchy or (), qmatrix.attributes),
            fixed=fixed,
            errors=self.errors or ("robust" if is_complex else "observed"),
        )


def _parameter_table(source: Any) -> pd.DataFrame:
    if isinstance(source, str | Path) and (Path(source).is_dir() or Path(source).name == MODEL_FILE):
        source = load(source)
    elif isinstance(source, str | Path):
        columns = open_table(source, Layout(), "items").columns
        return pd.DataFrame({column.name.casefold(): np.array(column.texts())[column.codes] for column in columns})
    if not isinstance(source, LCDMResult | pd.DataFrame):
        raise InputError("Fixed item parameters must come from an LCDM fit, or from a table like its parameters.csv.")
    return source if isinstance(source, pd.DataFrame) else source.parameters


def _spelled_as(items: Sequence[str], table: pd.DataFrame) -> pd.DataFrame:
    """Match item names as those of the responses are matched: an item that is missed would be estimated anew."""
    if "item" not in table:
        return table
    given = table["item"].astype(str)
    offered = list(given.unique())
    found = zip(items, match_names(items, offered), strict=True)
    spellings = {offered[position]: item for item, position in found if position is not None}
    return table.assign(item=given.map(lambda name: spellings.get(name, name)))


def _check_attribute_names(attributes: Sequence[str]) -> None:
    columns = Counter(
        ["intercept", "profile", "profile_probability", *attributes, *(f"p_{name}" for name in attributes)]
    )
    if taken := [name for name in attributes if columns[name] > 1]:
        raise InputError(f"The results use the name {listing(taken)} for something else. Rename it in the Q-matrix.")
