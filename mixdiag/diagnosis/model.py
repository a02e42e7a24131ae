"""The specification of a diagnostic model, and its fit."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack, cast

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.privacy import check_enough_to_fit
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.core.saving import MODEL_FILE, load, saved
from mixdiag.data import Layout, QMatrix, Responses, as_test, match_names
from mixdiag.data.reading.sources import open_table
from mixdiag.diagnosis.bayes.choice import averaged_share, estimation_method
from mixdiag.diagnosis.bayes.estimates import posterior_mean
from mixdiag.diagnosis.bayes.sampling import sample_posterior
from mixdiag.diagnosis.estimation.assembly import assemble, carried_over, class_model, modelled_steps, polished
from mixdiag.diagnosis.estimation.specification import (
    dropped_terms,
    given_parameters,
    item_models,
    prerequisites,
)
from mixdiag.diagnosis.estimation.starts import search
from mixdiag.diagnosis.new_students import check_background
from mixdiag.diagnosis.posterior import pooled_proportions
from mixdiag.diagnosis.result import LCDMResult
from mixdiag.diagnosis.specification import Specification
from mixdiag.latent.nominal import as_modelled
from mixdiag.latent.sample import Population, Sample, gather_students
from mixdiag.latent.steps import Steps
from mixdiag.latent.survey import NO_CLUSTER
from mixdiag.latent.survey_forms import with_forms_as_groups
from mixdiag.latent.survey_options import SurveyOptions, check_survey_options, shows_survey_options, survey_columns

_STARTS_BESIDE_BAYES = 6  # the maximum then serves only the information criteria


@saved("diagnosis.lcdm")
@dataclass(frozen=True, eq=False)
class LCDM(Specification):
    """The log-linear cognitive diagnosis model and its family.

    Parameters
    ----------
    qmatrix : path, table or QMatrix
        Which attributes each item requires.
    model : str or mapping, default "lcdm"
        One of lcdm, dina, dino, crum, rrum and nida; or these by item, with `"*"` for the other items.
    order : int, optional
        The most attributes in one interaction of the LCDM. By default there is no limit.
    drop : mapping, optional
        Terms to leave out, by item: `{"item_4": ["idea:integration"]}`.
    monotone : bool, default True
        Whether mastering an attribute may never lower the chance of success.
    structure : {"saturated", "independent", "higher-order"}, default "saturated"
        How attributes go together.
    hierarchy : str or sequence, optional
        Prerequisites, as `"add > multiply > divide"` or as pairs.
    fixed : LCDMResult, path or DataFrame, optional
        Item parameters to keep: an earlier result, its folder, or a table like its `parameters`.
    method : {"auto", "ml", "bayes"}, default "auto"
        `"ml"` is marginal maximum likelihood. `"bayes"` gives posterior means, and averages each student's
        probabilities over the uncertainty of the parameters. `"auto"` is `"bayes"` up to 500 students, and then
        gives maximum-likelihood estimates, while it goes on averaging until the sample is ample. It gives those sooner
        with `prior` or `errors`, and from 100 students with weights or with clusters that were asked for.
    prior : float, default 0
        The weight, in students, of a weak prior that keeps maximum-likelihood estimates off 0 and 1.
    errors : {"observed", "outer-product", "robust"}, optional
        The standard errors of maximum likelihood. By default robust under a survey design, and else observed.
    starts : int, optional
        How many starts to try. By default as many as it takes to find the best maximum repeatedly; six where the
        estimates are posterior means.
    tolerance : float, default 1e-5
        The gain in log-likelihood below which iteration stops.
    max_iterations : int, default 10000
        The most EM steps from one start.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> qmatrix = pd.DataFrame({"add": [1, 0] * 6, "divide": [0, 1] * 6}, index=[f"q{j}" for j in range(12)])
    >>> rng = np.random.default_rng(0)
    >>> mastery = rng.random((40, 2)) < 0.5
    >>> chances = np.where(mastery @ qmatrix.T, 0.9, 0.1)
    >>> responses = pd.DataFrame(rng.binomial(1, chances), columns=qmatrix.index)
    >>> fit = LCDM(qmatrix).fit(responses)
    >>> fit.method
    'bayes'
    >>> bool((fit.profiles[["add", "divide"]] == mastery).mean(axis=None) > 0.9)
    True
    """

    @shows_survey_options
    def fit(
        self,
        responses: TableSource | Responses,
        *,
        counts: ColumnSource | None = None,
        groups: ColumnSource | None = None,
        covariates: TableSources | None = None,
        formula: str | None = None,
        use_background: bool = False,
        students: TableSources | None = None,
        layout: Layout | None = None,
        start: LCDMResult | None = None,
        seed: int = DEFAULT_SEED,
        **survey: Unpack[SurveyOptions[ColumnSource]],
    ) -> LCDMResult:
        """Estimate the model.

        A column is given by its name, or as a Series by id.

        Parameters
        ----------
        responses : path, table or Responses
            Scores, with a row for each student and a column for each item. A blank means not given.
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
        start : LCDMResult, optional
            A fit of another model to the same responses and attributes, whose solution is one more start.
        seed : int, default 0
            The seed of the random starts and of the posterior draws.

        Returns
        -------
        LCDMResult
        """
        check_survey_options(survey)
        named = [*survey_columns(survey), counts, groups]
        if survey.get("cluster") is None and self.errors not in (None, "robust"):
            survey["cluster"] = NO_CLUSTER
        responses, qmatrix = as_test(responses, self.qmatrix, layout, beside=named)
        sample, population = gather_students(
            as_modelled(responses, qmatrix),
            counts=counts,
            groups=groups,
            covariates=covariates,
            formula=formula,
            students=students,
            layout=layout,
            **survey,
        )
        check_background(population, use_background)
        resolved = self._resolved(qmatrix, population)
        steps = modelled_steps(qmatrix, sample.scores, cast(pd.DataFrame | None, resolved.fixed))
        sample = sample.attempting(steps)
        check_enough_to_fit(len(sample.ids))
        sample, population = with_forms_as_groups(sample, population, qmatrix.items)
        population = population.learn(sample.extras, formula)
        with single_threaded_blas():
            sample = sample.placed(population)
            result = self._estimate(resolved, steps, sample, population, start, use_background, seed)
            warn(*result.fit_cautions)
        return result

    def _estimate(
        self,
        resolved: "LCDM",
        steps: Steps,
        sample: Sample,
        population: Population,
        start: LCDMResult | None,
        use_background: bool,
        seed: int,
    ) -> LCDMResult:
        started = time.perf_counter()
        qmatrix, n_students = cast(QMatrix, resolved.qmatrix), len(sample.ids)
        problem = assemble(resolved, steps, sample, population)
        n_parameters = problem.items.n_parameters + problem.structure.n_parameters
        averaged = averaged_share(self.method, n_students, n_parameters)
        method = estimation_method(self, population, n_students, averaged)

        found = search(
            problem,
            qmatrix,
            steps,
            starts=self.starts or (_STARTS_BESIDE_BAYES if method == "bayes" else None),
            seed=seed,
            tolerance=self.tolerance,
            max_iterations=self.max_iterations,
            earlier=[carried_over(problem, start.model)] if start else [],
        )
        estimates, twins, log_likelihood = polished(problem, found.best)
        model = class_model(qmatrix, steps, problem, estimates, twins, sample, population)
        known: dict[str, object] = {"problem": problem}
        if method == "bayes":
            known["draws"] = draws = sample_posterior(problem, model, sample, monotone=self.monotone, seed=seed)
            estimates, twins = posterior_mean(problem, sample, draws)
            model = class_model(qmatrix, steps, problem, estimates, twins, sample, population)

        result = LCDMResult(
            specification=resolved,
            model=replace(model, pooled=pooled_proportions(model, sample)),
            estimates=estimates,
            method=method,
            averaged=averaged,
            log_likelihood=log_likelihood,
            n_parameters=n_parameters,
            n_students=n_students,
            converged=found.best.converged,
            iterations=found.best.iterations,
            start_objectives=found.objectives,
            rivals=tuple((rival.gap, rival.n_starts, rival.profiles_changed) for rival in found.rivals),
            fit_seconds=time.perf_counter() - started,
            use_background=use_background,
            seed=seed,
            sample=sample,
            ends=found.ends,
        )
        vars(result).update(known)  # where `cached_property` looks first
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


def _parameter_table(source: object) -> pd.DataFrame:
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
