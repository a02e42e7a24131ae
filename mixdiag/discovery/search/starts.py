"""Where a search begins: loadings (items x attributes, none negative) that say roughly which items go together."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixdiag.diagnosis.profiles import class_patterns
from mixdiag.discovery.search.fitting import Answers, Guess, Solution, fit
from mixdiag.discovery.search.moves import ROUGH, Rules
from mixdiag.discovery.search.step_models import ADDITIVE, DINA, StepModels

_LOGITS_PER_LOADING = 4.0
_MINOR = 0.5  # of an item's largest loading, below which an entry starts as 0
_ANCHORS = 2  # items for each attribute
_IMPLIED = 0.8  # the share of one attribute's masters who have another
_AXIS_ROUNDS = 3
_ROTATIONS = 30
_SHRINKAGE = 10  # students; a pair of items that few took together counts for little


def _correlations(answers: Answers, expected: np.ndarray) -> np.ndarray:
    """Between the items' first steps, of what is left after taking the `expected` scores away; zero on the diagonal."""
    steps = answers.patterns.steps[:, answers.firsts]
    weights = answers.patterns.weights[:, None]
    taken = (steps >= 0).astype(float)
    rates = answers.rates[answers.firsts]
    residuals = taken * (steps - expected) / np.sqrt(rates * (1 - rates))
    correlations = (weights * residuals).T @ residuals / ((weights * taken).T @ taken + _SHRINKAGE)
    np.fill_diagonal(correlations, 0)
    return correlations


def factor_loadings(answers: Answers, n_attributes: int) -> np.ndarray:
    """Principal axes, rotated by varimax. Pairs of items that share no booklet take the value that the axes imply."""
    observed = _correlations(answers, answers.rates[answers.firsts])
    filled = observed + np.diag(np.abs(observed).max(axis=1))
    for _ in range(_AXIS_ROUNDS):
        values, vectors = np.linalg.eigh(filled)
        loadings = vectors[:, -n_attributes:] * np.sqrt(values[-n_attributes:].clip(1e-6))
        filled = np.where(observed == 0, loadings @ loadings.T, observed)
    directions = loadings / np.linalg.norm(loadings, axis=1, keepdims=True).clip(0.2)
    rotation = np.eye(n_attributes)
    for _ in range(_ROTATIONS):
        rotated = directions @ rotation
        left, _, right = np.linalg.svd(directions.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0)))
        rotation = left @ right
    loadings = loadings @ rotation
    return (loadings * np.sign((loadings**3).sum(axis=0))).clip(0)


def item_effects(answers: Answers, solution: Solution) -> np.ndarray:
    """Loadings: how much mastery raises the chance of success, on average over the other attributes."""
    signs = 2.0 * class_patterns(solution.n_attributes) - 1
    effects = (2 * solution.success @ signs / len(signs)).clip(0) * solution.needs
    return np.maximum.reduceat(effects, answers.firsts)


def with_one_more(answers: Answers, solution: Solution) -> list[np.ndarray]:
    """The solution's loadings, and a new attribute for the items whose residuals go together most, on either side."""
    success = solution.success[answers.firsts]
    expected = solution.read(answers.patterns.steps)[0] @ success.T
    axis = np.linalg.eigh(_correlations(answers, expected))[1][:, -1]
    loadings = item_effects(answers, solution)
    sides = [(sign * axis / np.abs(axis).max()).clip(0)[:, None] for sign in (1, -1)]
    return [np.hstack([loadings * (1 - 0.7 * side), 0.5 * side]) for side in sides]


def _shared_mastery(solution: Solution) -> np.ndarray:
    """The share of the masters of each attribute (rows) who have each other one."""
    patterns = class_patterns(solution.n_attributes)
    both = (patterns.T * solution.proportions) @ patterns
    return both / both.diagonal()[:, None] - np.eye(len(both))


def with_one_fewer(answers: Answers, solution: Solution, n_kept: int) -> list[np.ndarray]:
    """The solution's loadings, without the attribute that is most like the others. The first `n_kept` all stay.

    Its items go to the nearest attribute; or to two, for it may stand for their conjunction.
    """
    shared = _shared_mastery(solution)
    loadings = item_effects(answers, solution)
    starts = []
    for likeness, n_heirs in ((shared * shared.T, 1), (shared, 2)):
        heirs = _ranks(likeness, axis=1) < n_heirs
        gone = n_kept + (likeness * heirs).sum(axis=1)[n_kept:].argmax()
        starts.append(np.delete(loadings + np.outer(loadings[:, gone], heirs[gone]), gone, axis=1))
    return starts


def facing(loadings: np.ndarray, rules: Rules) -> np.ndarray:
    """The loadings with their columns in the order that agrees best with what is given."""
    shares = (rules.given.sum(axis=0) + 0.5) / ((~rules.is_open).sum(axis=0) + 1)
    known = np.where(rules.is_open, 0, rules.given - shares)
    return loadings[:, linear_sum_assignment(known.T @ loadings, maximize=True)[1]]


def _ranks(values: np.ndarray, axis: int) -> np.ndarray:
    """0 for the largest."""
    return np.argsort(np.argsort(-values, axis=axis, kind="stable"), axis=axis)


def _within(rules: Rules, loadings: np.ndarray, minor: float = _MINOR) -> tuple[np.ndarray, np.ndarray]:
    """The loadings as far as the rules allow them, and the Q-matrix of the large ones."""
    loadings = np.where(rules.given, loadings.clip(0.2), loadings.clip(1e-6) * rules.is_open)
    is_large = loadings >= minor * loadings.max(axis=1, keepdims=True)
    has_room = _ranks(np.where(rules.given, np.inf, loadings), axis=1) < rules.per_item
    return loadings, rules.given | (is_large & has_room)


def _guess(answers: Answers, matrix: np.ndarray, loadings: np.ndarray) -> Guess:
    return Guess.of(answers, matrix[answers.items], _LOGITS_PER_LOADING * loadings[answers.items])


def as_loaded(answers: Answers, rules: Rules, loadings: np.ndarray) -> Guess:
    """Each item with its large loadings."""
    loadings, matrix = _within(rules, loadings)
    return _guess(answers, matrix, loadings * matrix)


def anchored(answers: Answers, rules: Rules, loadings: np.ndarray) -> Guess:
    """Each attribute as its purest items measure it. Else an attribute may come to stand for a conjunction."""
    loadings, matrix = _within(rules, loadings, _MINOR / 2)
    purity = loadings / (loadings.sum(axis=1, keepdims=True) + 0.15)
    return _guess(answers, matrix, 0.6 * matrix * (_ranks(purity, axis=0) < _ANCHORS))


def levelled(answers: Answers, rules: Rules, loadings: np.ndarray) -> Guess:
    """All items as equally good."""
    matrix = _within(rules, loadings, _MINOR / 2)[1]
    return _guess(answers, matrix, 0.5 * matrix / matrix.sum(axis=1, keepdims=True))


def turned(answers: Answers, rules: Rules, loadings: np.ndarray) -> Guess:
    """After a fit in which every open entry has a main effect, so that the attributes can turn freely."""
    allowed = (rules.given | rules.is_open)[answers.items]
    steps = StepModels(allowed, np.where(allowed.sum(axis=1) > 1, ADDITIVE, DINA))
    dense = fit(answers, steps, as_loaded(answers, rules, loadings), tolerance=2 * ROUGH)
    matrix = _within(rules, item_effects(answers, dense), _MINOR / 2)[1]
    return Guess(matrix[answers.items], dense.success, dense.terms)


def conjoined(answers: Answers, rules: Rules, solution: Solution) -> Guess:
    """Each item as needing all its attributes, and those that their masters nearly all have."""
    loadings = item_effects(answers, solution)
    loadings += _IMPLIED * loadings @ (_shared_mastery(solution) > _IMPLIED)
    needs = _within(rules, loadings, _MINOR / 2)[1][answers.items]
    lacks_any = needs @ ~class_patterns(solution.n_attributes).T
    return Guess(needs, np.where(lacks_any, 0.2, 0.8), np.zeros_like(solution.terms))
