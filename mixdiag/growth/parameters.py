"""A transition model with known parameters, and the paths of students under it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.core.inputs import TableSource, TableSources
from mixdiag.core.parallel import map_blocks, single_threaded_blas
from mixdiag.core.saving import saved
from mixdiag.data import Layout, Responses, as_responses
from mixdiag.diagnosis.verdicts import verdict_column, verdicts
from mixdiag.growth.design import Design
from mixdiag.growth.estimation.likelihood import Block, Paths, blocks_of
from mixdiag.growth.estimation.transitions import STRUCTURES
from mixdiag.growth.panel import Panel, by_student, with_matched_ids
from mixdiag.latent.sample import Population, Sample
from mixdiag.latent.student_columns import StudentTables

MOVES = ("not_yet", "gained", "lost", "kept")
"""From mastery 0 to 0, 0 to 1, 1 to 0, and 1 to 1."""


@saved("growth.model")
@dataclass(frozen=True, kw_only=True, eq=False)
class TransitionModel:
    """What gives students their paths. It holds nothing about any student.

    Attributes
    ----------
    design : Design
        The items and occasions.
    structure : {"saturated", "pairwise"}
        The family of the transitions.
    cells : ndarray of int, (versions of steps, classes)
        The column of `success` that holds each class's chance on each step.
    success : ndarray, (draws, cells)
        The chances of success: the estimates, or in a small sample draws from their posterior.
    transitions : ndarray, (draws, groups, parameters)
        Likewise, the parameters of the transitions.
    is_determined : ndarray of bool, (occasions, attributes)
        Whether the items can tell who masters the attribute then.
    population : Population
        The groups, if they enter students' own results.
    """

    design: Design
    structure: str
    cells: np.ndarray
    success: np.ndarray
    transitions: np.ndarray
    is_determined: np.ndarray
    population: Population = field(default_factory=Population)

    def read(
        self, responses: TableSource | Responses, students: TableSources | None = None, layout: Layout | None = None
    ) -> Panel:
        """New students' responses, on some or all of the occasions. `students` may hold their groups."""
        design = self.design
        responses = as_responses(responses, layout, items=design.qmatrix, allow_absent=True, time=design.time)
        responses = with_matched_ids(responses)
        is_modelled = np.isin(np.arange(len(responses.items)), design.steps.items)
        for item in np.flatnonzero((responses.scores.max(axis=0) > design.steps.highest) & is_modelled)[:1]:
            row = responses.scores[:, item].argmax()
            raise InputError(
                f'{responses.source}, student "{responses.ids[row]}", column "{responses.items[item]}": found '
                f"{responses.scores[row, item]}, but the model knows scores up to {design.steps.highest[item]}."
            )
        tables = StudentTables(by_student(responses, design.times, self.population.variables), layout)
        tables.add(students)
        tables.require(self.population.variables, "model's groups")
        sample = Sample.gather(tables, self.population.variables).placed(self.population)
        return Panel.of(responses, design.times, sample)


@dataclass(frozen=True, eq=False)
class StudentPaths:
    """Students under a model. Each probability rests on all of the student's answers, earlier and later ones too.

    Parameters
    ----------
    model : TransitionModel
        The estimates.
    panel : Panel
        The students.
    """

    model: TransitionModel
    panel: Panel

    @cached_property
    def _outcomes(self) -> np.ndarray:
        return self.model.design.outcomes(self.panel.scores)

    @cached_property
    def evidence(self) -> np.ndarray:
        """Occasions x attributes x students: whether the student was tested, by items that can tell."""
        return self.model.design.evidence(self._outcomes) & self.model.is_determined[:, :, None]

    @cached_property
    def mastery(self) -> np.ndarray:
        """The probabilities of mastery (now, before, at both times) x occasions x attributes x students."""
        model = self.model
        structure = STRUCTURES[model.structure](model.design.tested)
        groups = self.panel.sample.rows if model.population.groups else None
        blocks = blocks_of(self._outcomes, model.cells.shape[1], groups=groups)

        def averaged(block: Block) -> np.ndarray:
            total = np.zeros((3, *model.design.tested.shape, len(block.rows)))
            for success, values in zip(model.success, model.transitions[:, block.group], strict=True):
                total += Paths(block, block.emissions(success[model.cells]), structure.tables(values)).mastery
            return total / len(model.success)

        mastery = np.empty((3, *self.evidence.shape))
        with single_threaded_blas():
            for block, found in zip(blocks, map_blocks(averaged, blocks), strict=True):
                mastery[..., block.rows] = found.clip(0, 1)
        return mastery

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """A row for each student and occasion. What the student was not tested on is blank."""
        design, ids = self.model.design, self.panel.sample.ids
        probabilities = np.where(self.evidence, self.mastery[0], np.nan).transpose(2, 0, 1)
        probabilities = probabilities.reshape(-1, probabilities.shape[2])
        columns: dict[str, object] = {"time": np.tile(design.times, len(ids))}
        for name, column, given in zip(
            design.qmatrix.attributes, probabilities.T, verdicts(probabilities).T, strict=True
        ):
            columns[f"p_{name}"] = column
            columns[name] = verdict_column(given)
        return pd.DataFrame(columns, ids.repeat(len(design.times))).reset_index(allow_duplicates=True)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """A row for each student who was tested on an attribute on one occasion and on its next."""
        design = self.model.design
        attributes, earlier, later = np.array(design.intervals, int).reshape(-1, 3).T
        is_retested = self.evidence[earlier, attributes] & self.evidence[later, attributes]
        students, intervals = np.nonzero(is_retested.T)
        now, before, both = self.mastery[:, later[intervals], attributes[intervals], students]
        chances = np.column_stack([1 - now - before + both, now - both, before - both, both]).clip(0, 1)
        has_verdict = (verdicts(chances) == 1).any(axis=1)
        columns = {
            "attribute": np.array(design.qmatrix.attributes)[attributes[intervals]],
            "from_time": np.array(design.times)[earlier[intervals]],
            "to_time": np.array(design.times)[later[intervals]],
            "change": pd.array(np.where(has_verdict, np.array(MOVES, object)[chances.argmax(axis=1)], None), "str"),
            **{f"p_{move}": column for move, column in zip(MOVES, chances.T, strict=True)},
        }
        return pd.DataFrame(columns, self.panel.sample.ids[students]).reset_index(allow_duplicates=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The confidential tables."""
        return {"profiles": self.profiles, "student_changes": self.changes, "excluded": self.panel.sample.excluded}

    def unused_answers(self) -> list[str]:
        """Cautions about answers that the model cannot use."""
        design = self.model.design
        is_given = self.panel.scores.max(axis=1) >= 0
        needs = is_given[:, design.steps.items] @ design.steps.needs(design.qmatrix)
        found = [
            f'Too few students were tested on "{design.qmatrix.attributes[k]}" at "{design.times[time]}" to model it, '
            "so answers to its items then are not used."
            for time, k in np.argwhere(needs & ~design.tested)
        ]
        is_given[:, design.steps.items] = False
        if len(items := np.array(design.qmatrix.items)[is_given.any(axis=0)]):
            found.append(f"All students of the fit had the same score on {listing(items)}, which are not used.")
        return found
