"""Students' class probabilities under a model, and how far their classification can be trusted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.parallel import map_blocks, single_threaded_blas
from mixdiag.data import Layout, as_responses
from mixdiag.diagnosis.estimation.structures import softmax
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.diagnosis.profiles import ProfileReader, profile_labels
from mixdiag.diagnosis.verdicts import has_evidence
from mixdiag.latent.likelihood import log_likelihoods, posterior, row_blocks
from mixdiag.latent.sample import Sample
from mixdiag.latent.student_columns import StudentTables
from mixdiag.stats.tetrachoric import tetrachoric

Value = TypeVar("Value")

_WIDEST_POSTERIOR = 256  # classes; above this the table lists each student's likeliest
_LISTED_CLASSES = 32
_MOST_CONFUSED = 1024  # classes, above which too few students share a profile to estimate its consistency


class _Tally(NamedTuple):
    readings: np.ndarray  # (students, ...) of `ProfileReader.read`
    classes: np.ndarray  # (classes,) expected students
    masters: np.ndarray  # (attributes, classes) of them, those classified as masters
    profiles: np.ndarray  # (sets of twins, classes) of them, those given each profile


@dataclass(frozen=True, eq=False)
class Classification:
    model: ClassModel
    sample: Sample
    cautions: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, model: ClassModel, responses: Any, students: Any = None, layout: Layout | None = None
    ) -> "Classification":
        """Read new responses, and the groups or covariates that the model needs from them or from `students`."""
        responses = as_responses(responses, layout, items=model.qmatrix.items, allow_absent=True)
        modelled = np.isin(np.arange(len(responses.items)), model.steps.items)
        for row, item in np.argwhere((responses.scores > model.steps.highest) & modelled)[:1]:
            raise InputError(
                f'{responses.source}, student "{responses.ids[row]}", column "{responses.items[item]}": found '
                f"{responses.scores[row, item]}, but the model knows scores up to {model.steps.highest[item]}."
            )
        cautions: tuple[str, ...] = ()
        if (unused := ~modelled & (responses.scores.max(axis=0) >= 0)).any():
            cautions = (
                f"The model has no parameters for {listing(np.array(responses.items)[unused])}; they are not used.",
            )
        population = model.population.without_design()
        tables = StudentTables(responses, layout)
        tables.add(students)
        for name in population.variables:
            tables.columns[name] = tables.columns[str(tables.find(name, "model's class proportions"))]
        sample = Sample.gather(tables, population.variables).attempting(model.steps).placed(population)
        return cls(model, sample, (*cautions, *cls(model, sample).unmeasured_cautions()))

    def unmeasured_cautions(self) -> Iterator[str]:
        """A caution for each attribute on which some students answered no item."""
        qmatrix, items = self.model.qmatrix, np.unique(self.model.steps.items)
        if self.sample.scores.min() >= 0:
            return
        for name, required in zip(qmatrix.attributes, qmatrix.matrix[items].T, strict=True):
            if count := np.count_nonzero(self.sample.scores.take(items[required], axis=1).max(axis=1, initial=-1) < 0):
                yield (
                    f'{count:,} students answered no item that requires "{name}". Their mastery of it is inferred from '
                    "the other attributes alone; do not report it to them."
                )

    @cached_property
    def evidence(self) -> np.ndarray:
        """Students x attributes: whether the student answered a modelled item that requires the attribute."""
        items = np.unique(self.model.steps.items)
        return has_evidence((self.sample.scores >= 0).take(items, axis=1), self.model.qmatrix.matrix[items])

    def log_likelihoods(self, rows: slice = slice(None)) -> np.ndarray:
        """log P(responses | class), students x classes."""
        return log_likelihoods(self.model.steps.expand(self.sample.scores[rows]), self.model.success)

    def priors(self, rows: slice = slice(None)) -> np.ndarray:
        """The class proportions that apply to these students: students x classes, or one row for all."""
        design = self.sample.design if self.sample.rows is None else self.sample.design[self.sample.rows[rows]]
        return softmax(design @ self.model.logits)

    def by_block(self, read: Callable[[slice, np.ndarray], Value]) -> Iterator[Value]:
        """Yield `read(rows, posterior)` for blocks of students, so that no students x classes matrix need exist."""
        blocks = row_blocks(len(self.sample.ids), len(self.model.patterns), at_least=128)
        with single_threaded_blas():
            yield from map_blocks(lambda r: read(r, posterior(self.log_likelihoods(r), self.priors(r))[0]), blocks)

    def posterior(self) -> np.ndarray:
        """Students x classes."""
        result = np.empty((len(self.sample.ids), len(self.model.patterns)))
        list(self.by_block(result.__setitem__))
        return result

    def posterior_table(self) -> pd.DataFrame:
        """A column for each class, or with many classes a row for each of a student's likeliest."""
        labels = profile_labels(self.model.patterns)
        if len(labels) <= max(min(_WIDEST_POSTERIOR, 2**27 // len(self.sample.ids)), 2 * _LISTED_CLASSES):
            return pd.DataFrame(self.posterior(), self.sample.ids, labels, copy=False).reset_index()

        def likeliest(rows: slice, probabilities: np.ndarray) -> pd.DataFrame:
            classes = np.argpartition(-probabilities, _LISTED_CLASSES, axis=1)[:, :_LISTED_CLASSES]
            classes = np.take_along_axis(classes, np.argsort(-np.take_along_axis(probabilities, classes, 1)), 1)
            shares = np.take_along_axis(probabilities, classes, 1).ravel()
            ids = self.sample.ids[rows].repeat(_LISTED_CLASSES)
            return pd.DataFrame({"profile": labels[classes.ravel()], "probability": shares}, ids)[shares >= 1e-4]

        return pd.concat(self.by_block(likeliest)).reset_index()

    @cached_property
    def reader(self) -> ProfileReader:
        return ProfileReader(self.model.patterns, self.model.qmatrix.attributes, self.model.twins)

    @cached_property
    def _tally(self) -> _Tally:
        reader, weights = self.reader, self.sample.student_weights()
        n_classes, n_attributes = self.model.patterns.shape
        n_sets = reader.twins.max() + 1 if n_classes <= _MOST_CONFUSED else 0

        def tally(rows: slice, probabilities: np.ndarray) -> _Tally:
            readings, weighted = reader.read(probabilities, self.evidence[rows]), probabilities * weights[rows, None]
            given = reader.twins[readings[:, :1].astype(int)] == np.arange(n_sets)
            is_master = readings[:, 2 : 2 + n_attributes] > 0.5
            return _Tally(readings, weighted.sum(axis=0), is_master.T @ weighted, given.T @ weighted)

        readings, sums = [], [np.zeros(())] * 3
        for block in self.by_block(tally):
            readings.append(block.readings)
            sums = [total + part for total, part in zip(sums, block[1:], strict=True)]
        return _Tally(np.vstack(readings), *sums)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """The table of `profiles.csv`, indexed by id."""
        return self.reader.table(self._tally.readings, self.evidence).set_axis(self.sample.ids)

    def most_likely_counts(self) -> np.ndarray:
        """How many students have each set of twins as their most likely profile."""
        twins = self.model.twins
        return np.bincount(twins[self._tally.readings[:, 0].astype(int)], minlength=twins.max() + 1)

    @cached_property
    def attribute_quality(self) -> pd.DataFrame:
        """By attribute: the share classified as masters, accuracy, consistency and reliability."""
        tally, weights = self._tally, self.sample.student_weights() / len(self.sample.ids)
        mastery = tally.readings[:, 2 : 2 + self.model.patterns.shape[1]].clip(0, 1)
        called = tally.masters / np.maximum(tally.classes, 1e-300)  # P(classified as master | class)
        rates, in_profile = weights @ mastery, self.model.patterns[tally.readings[:, 0].astype(int)]
        return pd.DataFrame(
            {
                "classified_masters": weights @ (mastery > 0.5),
                "accuracy": weights @ np.maximum(mastery, 1 - mastery),
                "accuracy_in_profile": weights @ np.where(in_profile, mastery, 1 - mastery),
                "consistency": (called**2 + (1 - called) ** 2) @ tally.classes / tally.classes.sum(),
                "reliability": tetrachoric(rates, rates, weights @ mastery**2),
            }
        )

    def profile_quality(self) -> dict[str, float]:
        """The accuracy and consistency of the most likely profile."""
        tally = self._tally
        agreeing = (tally.profiles**2 / np.maximum(tally.classes, 1e-300)).sum() if tally.profiles.size else np.nan
        return {
            "profile_accuracy": float(np.average(tally.readings[:, 1], weights=self.sample.weights)),
            "profile_consistency": float(agreeing / tally.classes.sum()),
        }
