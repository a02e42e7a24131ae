"""Students' class probabilities under a model, and how far their classification can be trusted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing
from mixdiag.core.parallel import map_blocks, single_threaded_blas
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.diagnosis.estimation.structures import softmax
from mixdiag.diagnosis.parameters import ClassModel, Draws
from mixdiag.diagnosis.posterior import ClassPosterior
from mixdiag.diagnosis.profiles import ProfileReader, class_numbers, profile_labels
from mixdiag.diagnosis.verdicts import has_evidence
from mixdiag.latent.likelihood import row_blocks
from mixdiag.latent.sample import Sample
from mixdiag.stats.tetrachoric import tetrachoric

Value = TypeVar("Value")

_WIDEST_POSTERIOR = 256  # classes; above this the table lists each student's likeliest
_LISTED_CLASSES = 32
_LEAST_LISTED = 1e-4  # a probability
_MOST_CONFUSED = 1024  # classes, above which too few students share a profile to estimate its consistency


class Calibration(Protocol):
    """What a fit knows of its own uncertainty. It is asked only once a student's result is needed."""

    @property
    def draws(self) -> Draws | None:
        """The posterior draws to average over."""

    @property
    def other_qmatrices(self) -> Draws | None:
        """If the Q-matrix was learned: the models under those that resampled students gave."""

    @property
    def arbitrary(self) -> tuple[str, ...]:
        """The attributes on which the design permits no verdict."""


class _Listing(NamedTuple):
    """The likeliest classes of each student."""

    students: np.ndarray
    classes: np.ndarray
    probabilities: np.ndarray


class _Tally(NamedTuple):
    """What one pass over the students gives."""

    readings: np.ndarray  # (students, ...) of `ProfileReader.read`
    verdicts: np.ndarray  # (students, attributes)
    posterior: np.ndarray | _Listing
    called: np.ndarray  # (2, attributes, classes) expected students who are called non-masters, and masters
    profiles: np.ndarray  # (sets of twins, classes) expected students who are given each profile


@dataclass(frozen=True, eq=False)
class Classification:
    """Students under a model.

    Parameters
    ----------
    model : ClassModel
        The estimates.
    sample : Sample
        The students.
    calibration : Calibration, optional
        The fit that gave the estimates. Without it they are taken as known.
    use_background : bool, default False
        Whether the students' groups or covariates enter their results.
    cautions : tuple of str
        What reading new responses found.
    """

    model: ClassModel
    sample: Sample
    calibration: Calibration | None = None
    use_background: bool = False
    cautions: tuple[str, ...] = ()

    def priors(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The proportions of the classes among students with these groups or covariates; one row if there are none."""
        if self.sample.rows is None:
            return self.model.common_prior[None]
        return softmax(self.sample.design[self.sample.rows[rows]] @ self.model.logits)

    @cached_property
    def _answered(self) -> np.ndarray:
        """Students x attributes: whether the student attempted a modelled step that requires the attribute."""
        steps = self.model.steps
        return has_evidence(steps.expand(self.sample.scores) >= 0, steps.needs(self.model.qmatrix))

    @cached_property
    def evidence(self) -> np.ndarray:
        """Students x attributes: whether the student's answers can show mastery of the attribute."""
        arbitrary = self.calibration.arbitrary if self.calibration else ()
        return self._answered & ~np.isin(self.model.qmatrix.attributes, arbitrary)

    @cached_property
    def reader(self) -> ProfileReader:
        """Turns class probabilities into the columns of `profiles`."""
        return ProfileReader(self.model.patterns, self.model.qmatrix.attributes, self.model.twins)

    @cached_property
    def _posterior_of(self) -> ClassPosterior:
        if (fit := self.calibration) is None:
            return ClassPosterior(self.model, None, use_background=self.use_background)
        return ClassPosterior(self.model, fit.draws, fit.other_qmatrices, use_background=self.use_background)

    def _by_block(self, read: Callable[[slice, np.ndarray], Value]) -> Iterator[Value]:
        """Yield `read(rows, posterior)` by block of students, over the classes that are not empty."""
        sample, posterior_of = self.sample, self._posterior_of

        def read_block(rows: slice) -> Value:
            design = sample.design[sample.rows[rows]] if self.use_background and sample.rows is not None else None
            return read(rows, posterior_of(self.model.steps.expand(sample.scores[rows]), design))

        with single_threaded_blas():
            widest = max(len(posterior_of.classes), len(self.model.steps))
            yield from map_blocks(read_block, row_blocks(len(sample.ids), widest, at_least=128))

    def posterior(self) -> np.ndarray:
        """Students x classes."""
        if isinstance(kept := self._tally.posterior, np.ndarray):
            return kept
        result = np.zeros((len(self.sample.ids), len(self.model.patterns)))
        classes = self._posterior_of.classes

        def fill(rows: slice, posterior: np.ndarray) -> None:
            result[rows, classes] = posterior

        list(self._by_block(fill))
        return result

    def posterior_table(self) -> pd.DataFrame:
        """A column for each class, or with many classes a row for each of a student's likeliest."""
        kept, patterns = self._tally.posterior, self.model.patterns
        if isinstance(kept, np.ndarray):
            return pd.DataFrame(kept, self.sample.ids, profile_labels(patterns), copy=False).reset_index()
        listed, kinds = np.unique(kept.classes, return_inverse=True)
        columns = {"profile": profile_labels(patterns[listed])[kinds], "probability": kept.probabilities}
        return pd.DataFrame(columns, self.sample.ids[kept.students]).reset_index()

    @cached_property
    def _tally(self) -> _Tally:
        classes = self._posterior_of.classes
        reader, evidence, weights = self.reader.among(classes), self.evidence, self.sample.student_weights()
        n_students, (n_classes, n_attributes) = len(weights), self.model.patterns.shape
        n_sets = reader.twins.max() + 1 if n_classes <= _MOST_CONFUSED else 0
        is_wide = n_classes > max(min(_WIDEST_POSTERIOR, 2**27 // n_students), 2 * _LISTED_CLASSES)
        whole = np.empty((0 if is_wide else n_students, n_classes))

        def tally(rows: slice, posterior: np.ndarray) -> _Tally:
            readings = reader.read(posterior, evidence[rows])
            verdicts = reader.verdicts(readings, evidence[rows])
            if not is_wide:
                whole[rows] = posterior
            called = np.hstack([verdicts == 0, verdicts == 1]) * weights[rows, None]
            given = (reader.twins[readings[:, :1].astype(int)] == np.arange(n_sets)) * weights[rows, None]
            kept = _likeliest(posterior, rows.start, classes) if is_wide else whole
            readings[:, 0] = classes[readings[:, 0].astype(int)]
            return _Tally(readings, verdicts.astype(np.float16), kept, called.T @ posterior, given.T @ posterior)

        by_student = []
        called, profiles = np.zeros((2 * n_attributes, len(classes))), np.zeros((n_sets, len(classes)))
        for block in self._by_block(tally):
            by_student.append(block[:3])
            called += block.called
            profiles += block.profiles
        readings, verdicts, listings = zip(*by_student, strict=True)
        kept = _Listing(*map(np.concatenate, zip(*listings, strict=True))) if is_wide else whole
        return _Tally(np.vstack(readings), np.vstack(verdicts), kept, called.reshape(2, n_attributes, -1), profiles)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """The table of `profiles.csv`, indexed by id."""
        return self.reader.table(self._tally.readings, self.evidence).set_axis(self.sample.ids)

    def profile_counts(self) -> dict[str, np.ndarray]:
        """For each set of twins, the students whose verdicts spell its profile, and those whose likeliest it is."""
        tally, reader = self._tally, self.reader
        firsts = np.unique(reader.twins, return_index=True)[1]
        is_known = ~reader.is_open[firsts]
        profiles = class_numbers(np.hstack([is_known, reader.patterns[firsts] & is_known]))
        spelled = pd.Series(class_numbers(np.hstack([~np.isnan(tally.verdicts), tally.verdicts == 1])))
        likeliest = reader.twins[tally.readings[self.evidence.all(axis=1), 0].astype(int)]
        return {
            "n_classified": spelled.value_counts().reindex(profiles, fill_value=0).to_numpy(),
            "n_most_likely": np.bincount(likeliest, minlength=len(firsts)),
        }

    @cached_property
    @single_threaded_blas()
    def attribute_quality(self) -> pd.DataFrame:
        """By attribute, among the students who have a verdict: the share of masters, and how far it can be trusted.

        It is blank where they are too few to be described.
        """
        tally, weights = self._tally, self.sample.student_weights()
        best = tally.readings[:, 0].astype(int)
        rows = []
        for k, is_in_profile in enumerate(self.model.patterns.T):
            mastery = tally.readings[:, 2 + k].clip(0, 1)
            has_verdict = ~np.isnan(tally.verdicts[:, k])
            shares = weights * has_verdict / max(weights @ has_verdict, 1e-300)
            called = tally.called[:, k]
            by_class = np.maximum(called.sum(axis=0), 1e-300)
            rows.append(
                {
                    "n_no_verdict": np.count_nonzero(~has_verdict),
                    "classified_masters": shares @ (tally.verdicts[:, k] == 1),
                    "accuracy": shares @ np.maximum(mastery, 1 - mastery),
                    "accuracy_in_profile": shares @ np.where(is_in_profile[best], mastery, 1 - mastery),
                    "consistency": (called**2 / by_class).sum() / by_class.sum(),
                    "once": shares @ mastery,
                    "twice": shares @ mastery**2,
                }
            )
        table = pd.DataFrame(rows)
        once, twice = table.pop("once").to_numpy(), table.pop("twice").to_numpy()
        table["reliability"] = tetrachoric(once, once, twice)
        table.loc[len(weights) - table["n_no_verdict"] < FEWEST_STUDENTS, "classified_masters":] = np.nan
        return table

    def profile_quality(self) -> tuple[float, float]:
        """The accuracy of the most likely profile, and its consistency where every profile is whole."""
        tally = self._tally
        accuracy = float(np.average(tally.readings[:, 1], weights=self.sample.weights))
        if not tally.profiles.size or not self.evidence.all():
            return accuracy, np.nan
        by_class = np.maximum(tally.profiles.sum(axis=0), 1e-300)
        return accuracy, float((tally.profiles**2 / by_class).sum() / by_class.sum())

    def evidence_cautions(self) -> Iterator[str]:
        """A caution for each attribute on which some students have no verdict for want of evidence."""
        if self.calibration and (arbitrary := self.calibration.arbitrary):
            yield Caution(
                Concern.IDENTIFICATION,
                f"Nobody has a verdict on {listing(arbitrary)}: the test does not determine who has mastered what.",
            )
        for name, column in zip(self.model.qmatrix.attributes, self._answered.T, strict=True):
            if not column.any():
                yield f'No item that requires "{name}" was answered, so nobody has a verdict on it.'
            elif count := np.count_nonzero(~column):
                yield Caution(
                    Concern.DETAIL,
                    f'{count:,} of {len(column):,} students answered no item that requires "{name}", so they have no '
                    "verdict on it.",
                )


def _likeliest(posterior: np.ndarray, first_student: int, classes: np.ndarray) -> _Listing:
    students, columns = np.divmod(np.flatnonzero(posterior >= _LEAST_LISTED), posterior.shape[1])
    probabilities = posterior[students, columns]
    order = np.lexsort([-probabilities, students])
    kept = order[np.arange(len(order)) - np.searchsorted(students, students) < _LISTED_CLASSES]
    return _Listing(first_student + students[kept], classes[columns[kept]], probabilities[kept])
