"""Learning a Q-matrix, and correcting a diagnosis that uses it on the same students."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from mixdiag.core.errors import InputError, warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.progress import note
from mixdiag.core.results import DEFAULT_SEED, students_needed
from mixdiag.core.saving import MODEL_FILE, load
from mixdiag.data import Layout, QMatrix, Responses, as_test
from mixdiag.diagnosis import LCDMResult
from mixdiag.diagnosis.reporting.facts import LCDMFacts
from mixdiag.diagnosis.reporting.summary import summary_lines
from mixdiag.discovery.names import FOLDER, LEARNED_PREFIX
from mixdiag.latent.sample import Sample
from pipelines.folders import read_folder
from pipelines.step import Step

if TYPE_CHECKING:
    from mixdiag.discovery.correction import Search


def learn_q(
    responses: TableSource | Responses = "responses.csv",
    qmatrix: TableSource | QMatrix | None = None,
    items: TableSource | None = None,
    *,
    attributes: int | str | Sequence[int] | None = None,
    per_item: int = 3,
    folds: int = 5,
    resamples: int = 20,
    language: str = "en",
    layout: Layout | None = None,
    seed: int = DEFAULT_SEED,
) -> Step:
    """Propose a Q-matrix from the responses. The step writes `learned-q/`.

    Parameters
    ----------
    responses : file or table
        The scores.
    qmatrix : file or table, optional
        A partial Q-matrix to complete, or a whole one to compare with.
    items : file or table, optional
        The items' stems.
    attributes, per_item, folds, resamples
        As for `mixdiag.QLearner`.
    language : str, default "en"
        The language of the stems.
    layout : Layout, optional
        How to read the files, where that is ambiguous.
    seed : int, default 0
        The random seed.

    Returns
    -------
    Step
    """
    from mixdiag.discovery import QLearner

    read, given = (responses, None) if qmatrix is None else as_test(responses, qmatrix, layout, partial=True)
    if given is not None and _was_learned_from(cast(Responses, read), given, [qmatrix, responses]):
        note("The Q-matrix given was itself learned, so it is no fair rival on these students, and is left out.")
        qmatrix = given = None
    learner = QLearner(given, attributes=attributes, per_item=per_item, folds=folds, resamples=resamples)
    result = learner.fit(read, items=items, language=language, layout=layout, seed=seed)
    settings = {"attributes": None if attributes is None else str(attributes), "per_item": per_item, "folds": folds}
    return Step.of(
        result,
        tables=result.tables() | ({} if result.labels is None else {"attribute_stems": result.labels}),
        inputs=[responses, qmatrix, items, layout and layout.key],
        settings=settings | {"resamples": resamples, "language": language, "layout": layout},
        seed=seed,
    )


def _was_learned_from(responses: Responses, qmatrix: QMatrix, sources: Sequence[object]) -> bool:
    """Whether a whole Q-matrix comes from a search, and no record shows that this had other students."""
    from mixdiag.discovery.correction import are_same_students

    lies_in_search = isinstance(sources[0], str | PathLike) and Path(sources[0]).absolute().parent.name == FOLDER
    is_partial = qmatrix.unknown is not None and qmatrix.unknown.any()
    if is_partial or not (lies_in_search or _has_learned_names(qmatrix)):
        return False
    students = [_folds(place) for place in _searches(sources)]
    return not students or any(are_same_students(folds, responses, qmatrix.items) for folds in students)


def _has_learned_names(qmatrix: QMatrix) -> bool:
    return any(re.fullmatch(rf"{LEARNED_PREFIX}\d+", name) for name in qmatrix.attributes)


def averaged_over_search(diagnosis: LCDMResult, sources: Sequence[object]) -> LCDMResult:
    """`diagnosis`, with probabilities that allow for the search if its Q-matrix was learned from the same students.

    `sources` are the Q-matrix and the responses as they were given. The search's folder is looked for around those
    that are files, and in the working folder.
    """
    search = search_behind(diagnosis.model.qmatrix, sources, students_needed(diagnosis.sample, "students"))
    return search.averaged(diagnosis) if search else diagnosis


def with_search_allowed_for(step: Step, diagnosis: LCDMResult, sources: Sequence[object]) -> Step:
    """`step`, which holds a `diagnosis` from `averaged_over_search`, with its figures of fit corrected likewise."""
    qmatrix = diagnosis.model.qmatrix
    if search := search_behind(qmatrix, sources, students_needed(diagnosis.sample, "students")):
        return _corrected(step, diagnosis, search)
    if not _has_learned_names(qmatrix) or search_behind(qmatrix, sources):
        return step
    return with_search_noted(step, qmatrix, sources)


def with_search_noted(step: Step, qmatrix: QMatrix, sources: Sequence[object]) -> Step:
    """`step`, which takes its Q-matrix as known, with a caution if that was learned."""
    if search_behind(qmatrix, sources):
        caution = (
            "This Q-matrix is, or is close to, one that learn-q found. On the students that it was learned from, these "
            f"results overstate fit and accuracy: go by the held-out comparison in {FOLDER}, and by fit-lcdm."
        )
    elif _has_learned_names(qmatrix):
        caution = (
            f"This Q-matrix seems to come from learn-q, but no folder {FOLDER} beside it records that search. If it "
            "was learned from these students, fit and accuracy are overstated: put that folder beside the Q-matrix."
        )
    else:
        return step
    warn(caution)
    return replace(step, facts={**step.facts, "cautions": [caution, *step.facts["cautions"]]})


def search_behind(qmatrix: QMatrix, sources: Sequence[object], students: Sample | None = None) -> "Search | None":
    """The search that proposed this Q-matrix, if there was one; with `students`, only one that learned from them."""
    for place in _searches(sources):
        from mixdiag.discovery.correction import are_same_students

        search = _saved_search(place)
        if search.was_given(qmatrix) or not search.resembles(qmatrix):
            continue
        if students is None or are_same_students(_folds(place), students, qmatrix.items):
            return search
    return None


def _searches(sources: Sequence[object]) -> Iterator[Path]:
    places = [Path(source).expanduser().absolute().parent for source in sources if isinstance(source, str | PathLike)]
    beside = [place / FOLDER for place in (*places, Path.cwd())]
    for place in dict.fromkeys([*places[:1], *beside]):
        if all((place / name).is_file() for name in ("folds.csv", "entries.csv", MODEL_FILE)):
            yield place


def _saved_search(place: Path) -> "Search":
    try:
        return load(place).search
    except InputError as error:
        raise InputError(
            f"{error} This step reads it to see whether learn-q found the Q-matrix from the same students, which would "
            f"flatter the results. Run learn-q again; or, if the Q-matrix is not from there, move {place} elsewhere."
        ) from error


def _folds(place: Path) -> pd.DataFrame:
    return read_folder(place).student_tables["folds"]


def _corrected(step: Step, diagnosis: LCDMResult, search: "Search") -> Step:
    def text(facts: LCDMFacts) -> str:
        models = diagnosis.item_models.values()
        of_fit = replace(diagnosis.checks, statistics=facts).summary()
        return "\n".join(summary_lines(facts, models, diagnosis.attributes, diagnosis.classes, of_fit)).rstrip()

    cautions = list(search.cautions())
    warn(*cautions)
    facts = {**step.facts, **search.corrected_fit(diagnosis), "cautions": [*cautions, *step.facts["cautions"]]}
    return replace(step, text=step.text.replace(text(diagnosis.facts()), text(cast(LCDMFacts, facts))), facts=facts)
