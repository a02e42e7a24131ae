"""The specification of an item response model, and fitting it."""

import time
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np

from mixdiag.core.arguments import check_choice, check_number, check_whole_number
from mixdiag.core.errors import InputError, listing, option, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.privacy import check_enough_to_fit
from mixdiag.core.progress import note
from mixdiag.core.saving import MODEL_FILE, load
from mixdiag.data import Layout, Responses, as_items, as_responses
from mixdiag.irt.anchors import Anchors, curves_from
from mixdiag.irt.estimation.calibration import calibrate, check_linked
from mixdiag.irt.estimation.conditional import fit_conditional
from mixdiag.irt.estimation.free_parameters import MODELS
from mixdiag.irt.reporting.cautions import estimation_cautions
from mixdiag.irt.result import IRTResult
from mixdiag.latent.sample import gather_students, named_columns
from mixdiag.latent.steps import Steps
from mixdiag.latent.survey_options import SurveyOptions, check_survey_options, shows_survey_options, survey_columns

_FOR_PARTIAL_CREDIT = {"rasch": "pcm", "2pl": "gpcm"}
_FEWEST_ITEMS = {"rasch": 2, "pcm": 2, "2pl": 3, "gpcm": 3, "3pl": 4}


@dataclass(frozen=True, eq=False)
class IRT:
    """An item response model with one ability.

    Parameters
    ----------
    model : {"rasch", "2pl", "3pl", "pcm", "gpcm"}, default "rasch"
        Scores above 1 are never dichotomised: for such items `rasch` means the partial-credit model, and `2pl` and
        `3pl` the generalised one.
    method : {"marginal", "conditional"}, default "marginal"
        The likelihood. Only `rasch` and `pcm` have a conditional one.
    fixed : IRTResult, folder or table, optional
        An earlier calibration, or a table like its `items.csv`. Its items keep their parameters, and set the scale.
    equivalent_forms : bool, default False
        Take the students of all forms to be equally able, as when forms are handed out at random. By default linked
        forms get their own distributions where they differ, and forms that nothing links are refused.
    tolerance : float, default 1e-6
        The gain in log-likelihood below which iteration stops.
    max_iterations : int, default 2000
        The most EM steps from one start.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> ability = rng.normal(size=(2000, 1))
    >>> scores = ability + rng.logistic(size=(2000, 9)) > np.linspace(-2, 2, 9)
    >>> fit = IRT("rasch").fit(scores.astype(int))
    >>> fit.parameters["difficulty"].round().tolist()[::4]  # doctest: +ELLIPSIS
    [-2.0, ...0.0, 2.0]
    """

    model: str = "rasch"
    _: KW_ONLY
    method: str = "marginal"
    fixed: IRTResult | TableSource | None = None
    equivalent_forms: bool = False
    tolerance: float = 1e-6
    max_iterations: int = 2_000

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", {"1pl": "rasch"}.get(name := str(self.model).lower(), name))
        check_choice("model", self.model, MODELS)
        check_choice("method", self.method, ("marginal", "conditional"))
        check_number("tolerance", self.tolerance, least=1e-15)
        check_whole_number("max_iterations", self.max_iterations)
        if not isinstance(self.equivalent_forms, bool | np.bool_):
            raise InputError(f"equivalent_forms is {self.equivalent_forms!r}, but it must be True or False.")
        if self.method == "conditional" and self.model not in ("rasch", "pcm"):
            raise InputError(
                f"Only rasch and pcm have a conditional likelihood. Fit {self.model} by the marginal method."
            )

    @shows_survey_options
    def fit(
        self,
        responses: TableSource | Responses,
        *,
        groups: ColumnSource | None = None,
        covariates: TableSources | None = None,
        formula: str | None = None,
        use_background: bool = False,
        counts: ColumnSource | None = None,
        students: TableSources | None = None,
        layout: Layout | None = None,
        **survey: Unpack[SurveyOptions[ColumnSource]],
    ) -> IRTResult:
        """Estimate the items, and the distribution of ability.

        A column is given by its name, in the responses or in `students`, or as a Series by id.

        Parameters
        ----------
        responses : file or table
            Scores, students by items. A blank means not given.
        groups : column, optional
            Groups that share the items and have their own mean and standard deviation.
        covariates : files or tables, optional
            Tables by id, on whose columns ability is regressed.
        formula : str, optional
            The terms of that regression, if not every column as a main effect.
        use_background : bool, default False
            Let groups, covariates and forms enter each student's own ability too.
        counts : column, optional
            How many students gave each row's answers.
        students : files or tables, optional
            Further tables in which to find columns.
        layout : Layout, optional
            How to read the files, where that is ambiguous.

        Returns
        -------
        IRTResult
        """
        check_survey_options(survey)
        beside = named_columns(*survey_columns(survey), counts, groups, formula=formula)
        responses = as_responses(responses, layout, beside=beside)
        sample, population = gather_students(
            responses,
            counts=counts,
            groups=groups,
            covariates=covariates,
            formula=formula,
            students=students,
            layout=layout,
            **survey,
        )
        needs_marginal = population.weights or population.replicate_weights or population.predictors
        if self.method == "conditional" and (needs_marginal or self.fixed is not None):
            raise InputError(
                "The conditional method takes no weights, groups, covariates or fixed items. "
                f"Use {option('method', 'marginal')}."
            )
        started = time.perf_counter()
        anchors = self._anchors(responses, sample.scores, layout)
        found = Steps.found_in(sample.scores)
        modelled = found.highest > found.lowest
        if anchors is not None:
            modelled |= anchors.held
            anchors = replace(anchors, held=anchors.held[modelled])
        elif modelled.sum() < _FEWEST_ITEMS[self.model]:
            raise InputError(
                f"{responses.source}: the {self.model} model needs {_FEWEST_ITEMS[self.model]} items whose scores "
                f"vary, and there are {modelled.sum()}. Add items or students."
            )
        names = np.array(responses.items, object)
        items = names[modelled]
        set_aside = tuple(names[~modelled])
        if set_aside:
            sample = replace(sample, scores=sample.scores[:, np.argsort(~modelled, kind="stable")])
        sample = sample.answering(len(items))
        check_enough_to_fit(len(sample.ids))
        population = population.learn(sample.extras, formula)
        sample = sample.placed(population)
        scores = np.ascontiguousarray(sample.scores[:, : len(items)])
        model = self._for_scores(max(found.highest[modelled].max(), 1 if anchors is None else anchors.curves.top.max()))
        if not self.equivalent_forms:
            check_linked(scores, items, anchors)

        with single_threaded_blas():
            evidence, (estimate, *others), forms = calibrate(
                sample,
                scores,
                population,
                model,
                anchors,
                equivalent_forms=self.equivalent_forms,
                tolerance=self.tolerance,
                max_iterations=self.max_iterations,
            )
            covariance = None
            if self.method == "conditional":
                estimate, covariance = fit_conditional(scores, evidence, estimate, sample.survey)
        abilities = evidence.abilities
        mean, sd = abilities.pooled(estimate.values)
        unit = sd if abilities.reference is None else abilities.pooled(estimate.values, abilities.reference)[1]
        result = IRTResult(
            model=model,
            method=self.method,
            item_names=tuple(items),
            set_aside=set_aside,
            fixed_items=() if anchors is None else tuple(items[anchors.held]),
            half_points=tuple(responses.half_points),
            curves=estimate.curves,
            mean=round(mean, 12) + 0.0,
            sd=round(sd, 12),
            population=population,
            forms=forms,
            distribution=abilities.distribution(estimate.values),
            used_background=use_background,
            log_likelihood=estimate.log_likelihood,
            n_parameters=estimate.n_parameters,
            n_students=len(scores),
            n_excluded=len(sample.excluded),
            n_clusters=None if sample.clusters is None else sample.survey.n_units,
            n_nodes=estimate.n_nodes,
            iterations=estimate.iterations,
            converged=estimate.converged,
            fit_seconds=time.perf_counter() - started,
            estimation_cautions=(
                *sample.cautions(population),
                *estimation_cautions(estimate, others, unit, items, set_aside),
            ),
            conditional_covariance=covariance,
            sample=sample,
        )
        warn(*result.estimation_cautions)
        return result

    def _for_scores(self, highest: int) -> str:
        """The model, for items whose scores go up to `highest`."""
        if highest <= 1 or self.model in ("pcm", "gpcm"):
            return self.model
        model = _FOR_PARTIAL_CREDIT.get(self.model, self.model)
        note(f"Scores above 1 keep their partial credit, by the {'pcm' if model == 'pcm' else 'gpcm'} model.")
        return model

    def _anchors(self, responses: Responses, scores: np.ndarray, layout: Layout | None) -> Anchors | None:
        source = self.fixed
        if source is None:
            return None
        if isinstance(source, str | PathLike) and (Path(source).is_dir() or Path(source).name == MODEL_FILE):
            source = load(source)
            if not isinstance(source, IRTResult):
                raise InputError(f"{self.fixed} holds another kind of model. Name the folder that fit-irt wrote.")
        if isinstance(source, IRTResult):
            common = set(source.item_names) & set(responses.items)
            if unlike := sorted(common & (set(source.half_points) ^ set(responses.half_points))):
                raise InputError(
                    f"{listing(unlike)} have half points in one calibration and not in the other. Double their scores "
                    "in both, or leave them out of the fixed items."
                )
            anchors = Anchors.among(responses.items, scores, source.item_names, source.curves)
        else:
            table = as_items(source, layout)
            anchors = Anchors.among(responses.items, scores, list(table.index), curves_from(table))
        anchors.check_suit(self.model)
        return anchors
