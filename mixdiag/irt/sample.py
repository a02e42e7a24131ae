"""The students of an IRT fit."""

from typing import Any

from mixdiag.data import Layout, Responses
from mixdiag.latent.sample import Population, Sample
from mixdiag.latent.student_columns import StudentTables


def gather(
    responses: Responses, *, weights: Any, cluster: Any, students: Any, layout: Layout | None
) -> tuple[Sample, Population]:
    """The students who have their weight and cluster, where those are used, and whose weight is not zero."""
    tables = StudentTables(responses, layout)
    tables.add(students)
    population = Population(weights=tables.find(weights, "weights"), cluster=tables.find(cluster, "cluster"))
    sample = Sample.gather(tables, population.variables)
    if population.weights is not None and (weightless := sample.placed(population).student_weights() == 0).any():
        sample = sample.without(weightless, "weight is zero")
    return sample, population
