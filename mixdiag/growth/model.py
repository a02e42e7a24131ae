"""The specification of a transition model, and its fit."""

import time as clock
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Unpack

from mixdiag.core.arguments import check_choice, check_number, check_whole_number
from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import Layout, QMatrix, Responses, as_test, check_limit, match_names
from mixdiag.diagnosis.estimation.item_models import ITEM_MODELS, model_name
from mixdiag.diagnosis.estimation.specification import item_models
from mixdiag.diagnosis.reporting.facts import exclusion_facts
from mixdiag.growth.design import Design
from mixdiag.growth.estimation.fitting import MAX_ATTRIBUTES, Estimator
from mixdiag.growth.estimation.inference import Inference
from mixdiag.growth.estimation.transitions import STRUCTURES
from mixdiag.growth.panel import Panel, by_student, ordered_times, with_matched_ids
from mixdiag.growth.parameters import StudentPaths
from mixdiag.growth.reporting.items import invariance, item_probabilities
from mixdiag.growth.reporting.shares import Shares
from mixdiag.growth.reporting.summary import GrowthFacts, cautions
from mixdiag.growth.result import TDCMResult
from mixdiag.latent.nominal import right_or_wrong
from mixdiag.latent.sample import Population, gather_students
from mixdiag.latent.survey_options import SurveyOptions, check_survey_options, shows_survey_options, survey_columns
from mixdiag.stats.criteria import information_criteria

MAX_GROUPS = 20
MAX_CELLS = 2 * 10**8  # students x occasions x (2 x items + 8 x attributes)

_LOGIT_MODELS = [name for name, model in ITEM_MODELS.items() if model.link == "logit"]


@dataclass(frozen=True, eq=False)
class TDCM:
    """The transition diagnostic classification model: mastery on two or more occasions, under the same item models.

    Parameters
    ----------
    qmatrix : path, table or QMatrix
        Which attributes each item requires, with the items of all forms.
    model : str or mapping, default "lcdm"
        One of lcdm, dina, dino and crum; or these by item, with `"*"` for the other items.
    order : int, optional
        The most attributes in one interaction of the LCDM. By default there is no limit.
    structure : {"auto", "saturated", "pairwise"}, default "auto"
        `"saturated"` gives every move between profiles its own probability, by maximum likelihood. `"pairwise"` has
        terms for attributes and their pairs only, and weak priors. `"auto"` is saturated where students are ample.
    free : str or sequence of str, optional
        Items that have parameters of their own on each occasion.
    starts : int, optional
        How many starts to try. By default as many as it takes to find the best maximum repeatedly.
    tolerance : float, default 1e-5
        The gain in log-likelihood below which iteration stops.
    max_iterations : int, default 5000
        The most EM steps.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> qmatrix = pd.DataFrame({"add": [1] * 8}, index=[f"q{j}" for j in range(8)])
    >>> mastery = np.r_[np.arange(200) < 60, np.arange(200) < 140]
    >>> scores = np.random.default_rng(0).binomial(1, np.where(mastery, 0.9, 0.1), (8, 400)).T
    >>> responses = pd.DataFrame(scores, columns=qmatrix.index)
    >>> responses = responses.assign(student=[f"s{i}" for i in range(200)] * 2, time=np.repeat(["pre", "post"], 200))
    >>> TDCM(qmatrix).fit(responses, time="time").mastery["mastery_rate"].round(1).tolist()
    [0.3, 0.7]
    """

    qmatrix: TableSource | QMatrix
    _: KW_ONLY
    model: str | Mapping[str, str] = "lcdm"
    order: int | None = None
    structure: str = "auto"
    free: str | Sequence[str] = ()
    starts: int | None = None
    tolerance: float = 1e-5
    max_iterations: int = 5000

    def __post_init__(self) -> None:
        for name in self.model.values() if isinstance(self.model, Mapping) else [self.model]:
            check_choice("model", model_name(name), _LOGIT_MODELS)
        check_choice("structure", self.structure, ("auto", *STRUCTURES))
        for name in ("order", "starts"):
            if getattr(self, name) is not None:
                check_whole_number(name, getattr(self, name))
        check_whole_number("max_iterations", self.max_iterations)
        check_number("tolerance", self.tolerance, least=1e-10)

    @shows_survey_options
    def fit(
        self,
        responses: TableSource | Responses,
        *,
        time: str = "time",
        times: str | Sequence[str] | None = None,
        groups: ColumnSource | None = None,
        use_background: bool = False,
        students: TableSources | None = None,
        layout: Layout | None = None,
        seed: int = DEFAULT_SEED,
        **survey: Unpack[SurveyOptions[ColumnSource]],
    ) -> TDCMResult:
        """Estimate the model.

        A column is given by its name, in the responses or in `students`, or as a Series by id. A student who changes
        school or class counts in the first.

        Parameters
        ----------
        responses : path, table or Responses
            Scores, with a row for each student and occasion. A blank means not given, and rows may be absent.
        time : str, default "time"
            The column of occasions.
        times : str or sequence of str, optional
            The occasions in order. By default numbers and dates are sorted, and words keep the order of the file.
        groups : str or Series, optional
            Groups whose growth is compared with that of the first, such as control and treatment.
        use_background : bool, default False
            Whether the groups enter each student's own path.
        students : path, table or sequence of them, optional
            Further tables, with a row for each student, in which to find named columns.
        layout : Layout, optional
            How to read the files.
        seed : int, default 0
            The seed of the random starts and of the posterior draws.

        Returns
        -------
        TDCMResult
        """
        check_survey_options(survey)
        beside = [*survey_columns(survey), groups]
        responses, qmatrix = as_test(responses, self.qmatrix, layout, beside=beside, time=time)
        responses = with_matched_ids(responses)
        qmatrix = right_or_wrong(qmatrix)
        order = ordered_times(responses, times)
        sample, population = gather_students(
            by_student(responses, order, constant=[groups, survey.get("weights")]),
            groups=groups,
            students=students,
            layout=layout,
            **survey,
        )
        if use_background and groups is None:
            raise InputError(f"{option('use_background', True)} needs {option('groups')}.")
        population = population.learn(sample.extras, None)
        _check_sizes(qmatrix, len(sample.ids), len(order), population)
        panel = Panel.of(responses, order, sample.placed(population))
        design = Design.found_in(panel.scores, qmatrix, time, order, self._free_items(qmatrix))
        with single_threaded_blas():
            result = self._estimate(design, panel, population, use_background, seed)
        warn(*result.facts()["cautions"])
        return result

    def _free_items(self, qmatrix: QMatrix) -> list[str]:
        given = [self.free] if isinstance(self.free, str) else list(self.free)
        names = [part.strip() for name in given for part in ([name] if name in qmatrix.items else name.split(","))]
        found = match_names(names, qmatrix.items)
        if unknown := [name for name, at in zip(names, found, strict=True) if at is None]:
            raise InputError(f"The Q-matrix has no item {listing(unknown)} to set free.")
        return [qmatrix.items[at] for at in found if at is not None]

    def _estimate(
        self, design: Design, panel: Panel, population: Population, use_background: bool, seed: int
    ) -> TDCMResult:
        started = clock.perf_counter()
        qmatrix, sample = design.qmatrix, panel.sample
        estimator = Estimator(
            models=item_models(self.model, qmatrix),
            order=self.order,
            structure=self.structure,
            starts=self.starts,
            tolerance=self.tolerance,
            max_iterations=self.max_iterations,
            seed=seed,
        )
        fullest = pooled = estimator.fit(design, panel)
        free = self._free_items(qmatrix)

        def refit(changed: list[str]) -> Inference:
            freed = Design.found_in(panel.scores, qmatrix, design.time, design.times, [*free, *changed])
            return estimator.fit(freed, panel).inference

        tests, if_freed = invariance(pooled.inference, refit)
        changed = tests["item"][tests["changed"]].tolist()
        tables = Shares(pooled.inference).tables()
        tables["invariance"] = tests
        tables["item_probabilities"] = item_probabilities(pooled.inference)
        tables["qmatrix"] = qmatrix.to_table()
        if changed:
            changes = Shares(if_freed).changes()
            tables["changes"].insert(len(changes.columns) - 1, "change_if_freed", changes["change"])
        if len(population.group_names) > 1:
            fullest = estimator.fit(design, panel, by_group=True, earlier=pooled)
            tables |= Shares(fullest.inference).group_tables(population.group_names)
        background = population.without_design() if use_background else Population()
        paths = StudentPaths(estimator.scoring_model(fullest if use_background else pooled, background), panel)

        problem, point = fullest.inference.problem, fullest.inference.point
        models = set(estimator.models.values())
        criteria = information_criteria(point.log_likelihood, problem.n_parameters, len(sample.ids))
        n_complete = int(pooled.inference.evidence.any(axis=1).all(axis=0).sum())
        p_values = tests["p_adjusted"].dropna()
        facts: GrowthFacts = {
            "model": models.pop() if len(models) == 1 else "mixed",
            "attributes": list(qmatrix.attributes),
            "time": design.time,
            "times": list(design.times),
            "n_students": len(sample.ids),
            "n_items": len(qmatrix.items),
            "n_complete": n_complete if n_complete >= FEWEST_STUDENTS else None,
            "structure": problem.transitions.name,
            "log_likelihood": point.log_likelihood,
            "n_parameters": problem.n_parameters,
            "aic": criteria["aic"],
            "bic": criteria["bic"],
            "converged": pooled.converged and fullest.converged,
            "iterations": fullest.iterations,
            "averaged": len(paths.model.success) > 1,
            "free_items": free,
            "changed_items": changed,
            "equal_items_p_value": float(p_values.min()) if len(p_values) else None,
            "groups": population.groups,
            "use_background": use_background,
            "weights": population.weights,
            "cluster": population.cluster,
            "n_clusters": sample.survey.n_units if population.cluster else None,
            "strata": population.strata,
            "replicate_method": population.replicate_method,
            **exclusion_facts(sample),
            "fit_seconds": clock.perf_counter() - started,
            "cautions": [*sample.cautions(population), *paths.unused_answers()],
        }
        facts["cautions"][:0] = cautions(tables, facts)
        return TDCMResult(model=paths.model, found_tables=tables, found_facts=facts, students=paths)


def _check_sizes(qmatrix: QMatrix, n_students: int, n_times: int, population: Population) -> None:
    attributes = qmatrix.attributes
    if taken := [name for name in attributes if name == "time" or name in [f"p_{other}" for other in attributes]]:
        raise InputError(f"The results use the name {listing(taken)} for something else. Rename it in the Q-matrix.")
    check_limit(len(attributes), MAX_ATTRIBUTES, "attributes to follow over time", "Fit parts of the test apart.")
    check_limit(len(population.group_names), MAX_GROUPS, "groups", f"For schools, use {option('cluster')}.")
    n_cells = n_students * n_times * (2 * len(qmatrix.items) + 8 * len(attributes))
    check_limit(n_cells, MAX_CELLS, "numbers about students", "Fit a sample of the students, and score the rest.")
