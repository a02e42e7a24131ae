"""What should not be trusted about a fit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixdiag.core.errors import listing
from mixdiag.diagnosis.fitted import LCDMFit
from mixdiag.diagnosis.uncertainty.identifiability import NOT_IDENTIFIED, UNDETERMINED

_STUDENTS_PER_PARAMETER = 5
_OPTIMISTIC = 0.04
_RELIABLE = 0.7
_FLAT, _WEAK = 0.01, 0.15  # gains in the chance of success


def has_few_students(result: LCDMFit, attributes: pd.DataFrame) -> bool:
    """For the number of parameters, or for items so weak that the correction of accuracy falls short."""
    return _has_many_parameters(result) or bool((attributes["optimism"] > _OPTIMISTIC).any())


def _has_many_parameters(result: LCDMFit) -> bool:
    return result.students_per_parameter < _STUDENTS_PER_PARAMETER


def fit_cautions(result: LCDMFit) -> Iterator[str]:
    """Those that cost next to nothing to find."""
    yield from result.students.sample.cautions(result.model.population)
    yield from _about_the_search(result)
    yield from _about_the_design(result)
    yield from _about_the_items(result)
    yield from _about_the_effects(result)


def quality_cautions(result: LCDMFit, attributes: pd.DataFrame) -> Iterator[str]:
    """Those that need the students' classification."""
    if len(weak := attributes.loc[attributes["reliability"] < _RELIABLE, "attribute"]):
        yield (
            f"The reliability of {listing(weak)} is below {_RELIABLE}, too low to judge single students by. "
            "More or better items would raise it."
        )
    if has_few_students(result, attributes) and not _has_many_parameters(result):
        yield (
            f"{result.n_students:,} students are few for items this weak: the probabilities of mastery and the "
            "reliability are overstated, and the accuracy may be too. Try a simpler --model."
        )
    yield from result.students.unmeasured_cautions()


def _about_the_search(result: LCDMFit) -> Iterator[str]:
    if not result.converged:
        yield f"No convergence in {result.iterations:,} iterations. Raise --max-iterations, or try --prior 1."
    if result.starts_at_best == 1 and len(result.start_objectives) > 1:
        yield (
            f"Only one of {len(result.start_objectives)} starts reached the highest log-likelihood, so a higher one "
            "may exist. Raise --starts."
        )


def _about_the_design(result: LCDMFit) -> Iterator[str]:
    verdict, reason = result.identification.verdict
    if result.model.twins.max() + 1 < len(result.model.twins):
        opening = (
            f"The model is not identified. {reason}" if verdict == NOT_IDENTIFIED else "Some profiles respond alike."
        )
        yield (
            f"{opening} Where that leaves a student's mastery open, the profiles give bounds and no 0 or 1. "
            "Items that require one attribute each would close the gap."
        )
    elif verdict == NOT_IDENTIFIED:
        yield (
            f"The model is not identified. {reason} Other mastery rates and classifications fit equally well, and what "
            "the data do not determine has no standard error. Each attribute needs three items or so of its own."
        )
    if verdict == UNDETERMINED:
        yield f"Whether the model is identified is undetermined. {reason} Compare the results of several seeds."
    if _has_many_parameters(result):
        yield (
            f"With {result.students_per_parameter:.1f} students per parameter, the probabilities of mastery and the "
            "reliability are overstated, the accuracy may be too, and intervals are too narrow. Try a simpler --model, "
            "or --fixed."
        )


def _about_the_effects(result: LCDMFit) -> Iterator[str]:
    """By step and not by full credit, which may be rare even for masters of a sound item."""
    model, qmatrix = result.model, result.model.qmatrix
    modelled, firsts = np.unique(model.steps.items, return_index=True)
    gains = np.maximum.reduceat(model.success[:, -1] - model.success[:, 0], firsts)
    if len(flat := modelled[gains < _FLAT]):
        names = listing(np.array(qmatrix.items)[flat])
        yield f"Masters do no better than others on {names}. Check the answer key and the Q-matrix."
    # Such an attribute can copy another, and then has that one's accuracy and reliability.
    if (unmeasured := ~qmatrix.matrix[modelled[gains >= _WEAK]].any(axis=0)).any():
        yield (
            f"No item that requires {listing(np.array(qmatrix.attributes)[unmeasured])} separates masters from others "
            f"by {_WEAK} in the chance of success. Whatever the reliability, do not report that mastery."
        )


def _about_the_items(result: LCDMFit) -> Iterator[str]:
    model, steps = result.model, result.model.steps
    items = np.array(model.qmatrix.items)
    n_steps = np.bincount(steps.items, minlength=len(items))
    if (n_steps == 0).any():
        yield (
            f"Set aside, as nobody answered them or all have the same score: {listing(items[n_steps == 0])}. "
            "The other items are fitted."
        )
    if (gaps := (n_steps > 0) & (n_steps < steps.highest)).any():
        yield (
            f"Nobody has one of the scores between 0 and the highest on {listing(items[gaps])}, so the step from that "
            "score is left out. Check that they are scored from 0, and that no code for a blank is read as a score."
        )
    if not result.specification.monotone:
        effects = model.success.mean(axis=0) @ (model.patterns - model.patterns.mean(axis=0))
        if (effects < 0).any() and not result.specification.hierarchy:
            yield (
                f"Masters of {listing(np.array(model.qmatrix.attributes)[effects < 0])} do worse than others, so the "
                "labels are probably reversed. Fit the monotone model."
            )
