"""Reading the responses of students whom a model was not fitted to."""

from dataclasses import replace

import numpy as np

from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.inputs import TableSource, TableSources
from mixdiag.data import Layout, Responses, as_responses
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.latent.nominal import as_modelled
from mixdiag.latent.sample import Population, Sample
from mixdiag.latent.student_columns import StudentTables


def new_students(
    model: ClassModel,
    responses: TableSource | Responses,
    *,
    students: TableSources | None = None,
    use_background: bool = False,
    layout: Layout | None = None,
) -> tuple[Sample, tuple[str, ...]]:
    """Read responses to a model's items, and what is to be said of them. The parameters are those of `classify`."""
    responses = as_modelled(as_responses(responses, layout, items=model.qmatrix, allow_absent=True), model.qmatrix)
    if model.qmatrix.option_labels:
        responses = replace(responses, scores=model.steps.without_unseen_options(responses.scores, model.success))
    modelled = np.isin(np.arange(len(responses.items)), model.steps.items)
    highest = responses.scores.max(axis=0)
    for item in np.flatnonzero((highest > model.steps.highest) & modelled)[:1]:
        student = responses.ids[responses.scores[:, item].argmax()]
        raise InputError(
            f'{responses.source}, student "{student}", column "{responses.items[item]}": found '
            f"{highest[item]}, but the model knows scores up to {model.steps.highest[item]}."
        )
    cautions: tuple[str, ...] = ()
    if (unused := ~modelled & (highest >= 0)).any():
        cautions = (
            f"The model has no parameters for {listing(np.array(responses.items)[unused])}; they are not used.",
        )
    check_background(model.population, use_background)
    population = model.population.without_design() if use_background else Population()
    tables = StudentTables(responses, layout)
    tables.add(students)
    tables.require(population.variables, "model's class proportions")
    return Sample.gather(tables, population.variables).attempting(model.steps).placed(population), cautions


def check_background(population: Population, use_background: bool) -> None:
    """Refuse to use groups or covariates that the model does not have."""
    if use_background and not population.predictors:
        raise InputError(
            f"{option('use_background', True)} needs a model with groups or covariates, and this has none."
        )
