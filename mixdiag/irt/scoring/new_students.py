"""Reading the responses of students whom a model was not fitted to, and checking them against it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.inputs import TableSource, TableSources
from mixdiag.data import Layout, Responses, as_responses
from mixdiag.irt.distribution import AbilityModel
from mixdiag.irt.fitted import IRTFit
from mixdiag.latent.checks import Checks
from mixdiag.latent.checks.dif import check_cohort
from mixdiag.latent.checks.dif.cohorts import CohortChecks
from mixdiag.latent.sample import Population, Sample
from mixdiag.latent.student_columns import StudentTables


def read_students(
    fit: IRTFit,
    responses: TableSource | Responses,
    layout: Layout | None,
    *,
    use_background: bool,
    students: TableSources | None,
) -> Sample:
    """Their scores on the fitted items. The parameters are those of `IRTResult.score`."""
    population = fit.population.without_design() if use_background else Population()
    items = (*fit.item_names, *fit.set_aside)
    given = as_responses(responses, layout, items=items, allow_absent=True, half_points=fit.half_points)
    tables = StudentTables(given, layout)
    tables.add(students)
    tables.require(population.predictors, "distribution of ability")
    sample = Sample.gather(tables, population.predictors).answering(len(fit.item_names)).placed(population)
    scores = fit.modelled(sample).scores
    for item in np.flatnonzero(scores.max(axis=0) > fit.curves.top)[:1]:
        row = scores[:, item].argmax()
        raise InputError(
            f'{given.source}, student "{sample.ids[row]}", column "{fit.item_names[item]}": found '
            f"{scores[row, item]}, but the model knows scores up to {fit.curves.top[item]}. Mend it, or fit again."
        )
    if fit.set_aside:
        warn(f"The items {listing(fit.set_aside)} were set aside in the fit, and do not count towards ability.")
    return sample


def cohort_checks(model: IRTFit, sample: Sample, calibration: Checks) -> CohortChecks:
    """Check the items and the students of a `sample` against the `model`, whose own checks are `calibration`."""
    sample = replace(model.modelled(sample), rows=None, design=np.ones((1, 1)))
    abilities = AbilityModel.of(sample, Population(), None, anchored=False)
    values = abilities.values_for(model.mean, model.sd)
    fit = model.classes_of(sample, model.free_parameters, abilities, values).standardized().fit()
    if model.forms is None:
        return check_cohort(fit, sample.ids, calibration)
    # Each form's students have their own distribution of ability, which must not pass for drift.
    forms = model.forms.population_of(sample.scores)
    by_form = []
    for rows in (forms == form for form in np.unique(forms)):
        own = replace(fit, scores=fit.scores[rows], weights=fit.weights[rows], survey=None)
        by_form.append(check_cohort(own, sample.ids[rows], calibration))
    items = pd.concat([each.items for each in by_form], ignore_index=True)
    items = items.sort_values("p_value", kind="stable").drop_duplicates("item").sort_index(ignore_index=True)
    items["p_adjusted"] = (items["p_adjusted"] * len(by_form)).clip(upper=1)
    items.loc[items["p_adjusted"] >= 0.05, "drift"] = np.nan
    person_fit = pd.concat([each.person_fit for each in by_form]).reindex(sample.ids)
    return replace(by_form[0], items=items, person_fit=person_fit)
