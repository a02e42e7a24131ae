"""Structural EM (Friedman, 1997): each item takes the attributes and the model that suit it best, given the others.

Candidates are fitted to expected counts, but judged by the likelihood itself. Expected counts lean towards the model
that made them, so that by them alone an item would rarely leave the attributes that it started with.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixdiag.discovery.search.fitting import ENTRY_COST, Answers, Guess, Solution, fit
from mixdiag.discovery.search.step_models import ADDITIVE, MODELS, StepModels, is_distinct

ROUGH = 1.0  # the tolerance of a fit during the search, in log-likelihood
_MOST_ROUNDS = 12
_IMPOSSIBLE = 1e9
_NEGLIGIBLE = 1e-20  # a class probability; denormal numbers are slow
_OWN_ITEMS = 3  # for each attribute, which identifies the LCDM (Gu & Xu, 2021)


@dataclass(frozen=True, eq=False)
class Rules:
    """What a Q-matrix may hold. Both arrays are (items, attributes)."""

    given: np.ndarray  # entries that are 1
    is_open: np.ndarray  # entries to be learned; all others are 0
    per_item: int  # the most attributes of an item, unless more are given

    def widened(self, n_attributes: int) -> "Rules":
        """With further attributes, which are open for every item."""
        more = ((0, 0), (0, n_attributes - self.given.shape[1]))
        return Rules(np.pad(self.given, more), np.pad(self.is_open, more, constant_values=True), self.per_item)

    def permit(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of these rows (items x candidates x attributes) is allowed."""
        sizes = rows.sum(axis=2)
        most = np.maximum(self.given.sum(axis=1), self.per_item)[:, None]
        return ((rows == self.given[:, None]) | self.is_open[:, None]).all(axis=2) & (sizes > 0) & (sizes <= most)


def most_attributes(n_items: int) -> int:
    """How many attributes can each have items of their own."""
    return n_items // _OWN_ITEMS


def climb(answers: Answers, rules: Rules | None, guess: Guess) -> Solution:
    """Move all items at once and refit, for as long as that gains. Without `rules` only the item models change."""
    best = fit(answers, _moved(answers, rules, guess), guess, tolerance=ROUGH)
    for _ in range(_MOST_ROUNDS):
        steps = _moved(answers, rules, best)
        if (steps.needs == best.needs).all() and (steps.models == best.models).all():
            break
        solution = fit(answers, steps, best, tolerance=ROUGH)
        if solution.score <= best.score:
            break
        best = solution
    return best


def _moved(answers: Answers, rules: Rules | None, guess: Guess) -> StepModels:
    """The best attributes for each item, and the best model for each step."""
    if rules is None:
        rows = guess.needs[:, None]
        return StepModels(guess.needs, _scores(answers, guess, rows, _models(answers, rows))[:, 0].argmax(axis=1))
    items = answers.items
    rows, is_allowed = _neighbours(guess.needs[answers.firsts], rules)
    scores = _scores(answers, guess, rows[items], (_models(answers, rows) & is_allowed[:, :, None])[items])
    by_row = np.add.reduceat(scores.max(axis=2), answers.firsts) - ENTRY_COST * rows.sum(axis=2)
    chosen = _kept_apart(rows, by_row, _identifying(rows, by_row))[items]
    return StepModels(rows[items, chosen], scores[np.arange(len(items)), chosen].argmax(axis=1))


def _models(answers: Answers, rows: np.ndarray) -> np.ndarray:
    """Which of `MODELS` to try for each of the `rows`, on a last axis."""
    sizes = rows.sum(axis=2)
    is_tried = is_distinct(sizes)
    if answers.is_additive:
        is_tried[sizes > 1] = np.arange(len(MODELS)) == ADDITIVE
    return is_tried


def _neighbours(matrix: np.ndarray, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Each item's row, those with one entry changed, and those with one learned entry; and which are worth trying."""
    own = matrix[:, None]
    single = np.eye(matrix.shape[1], dtype=bool)
    rows = np.concatenate([own, own ^ single, rules.given[:, None] | single], axis=1)
    is_new = np.ones(rows.shape[:2], bool)
    is_new[:, -len(single) :] = (rows[:, -len(single) :] != own).sum(axis=2) > 1
    return rows, rules.permit(rows) & is_new


def _scores(answers: Answers, guess: Guess, rows: np.ndarray, is_tried: np.ndarray) -> np.ndarray:
    """By step, candidate row and model: the log-likelihood gained if that step alone changed, less its cost."""
    steps, candidates, models = np.nonzero(is_tried)
    counts = answers.counts(guess.success, guess.proportions)
    tried = StepModels(rows[steps, candidates], models)
    success = tried.success(tried.maximize(counts.successes[steps], counts.failures[steps]))
    if_passed = (success / guess.success[steps]).astype(np.float32)
    if_failed = ((1 - success) / (1 - guess.success[steps])).astype(np.float32)

    classes = guess.read(answers.patterns.steps)[0].clip(_NEGLIGIBLE).astype(np.float32)
    weights = answers.patterns.weights.astype(np.float32)
    ends = np.searchsorted(steps, np.arange(len(rows) + 1))
    gains = np.zeros(len(steps))
    for step, outcomes in enumerate(answers.outcomes):
        own = slice(ends[step], ends[step + 1])
        for patterns, ratios in zip(outcomes, (if_passed, if_failed), strict=True):
            gains[own] += weights[patterns] @ np.log(classes[patterns] @ ratios[own].T)
    scores = np.full(is_tried.shape, -_IMPOSSIBLE)
    scores[is_tried] = gains - tried.n_parameters * answers.parameter_costs[steps]
    return scores


def _identifying(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The best candidate for each item, such that each attribute has three items of its own where the rules allow."""
    chosen = scores.argmax(axis=1)
    with_attribute = np.where(rows, scores[:, :, None], -_IMPOSSIBLE)
    losses = scores.max(axis=1, keepdims=True) - with_attribute.max(axis=1)
    items, places = linear_sum_assignment(np.tile(losses, _OWN_ITEMS))
    attributes = places % rows.shape[2]
    is_possible = losses[items, attributes] < _IMPOSSIBLE / 2
    chosen[items[is_possible]] = with_attribute.argmax(axis=1)[items, attributes][is_possible]
    return chosen


def _kept_apart(rows: np.ndarray, scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`chosen`, but where two attributes have the same items, the item that loses least tells them apart."""
    items = np.arange(len(rows))
    for one, other in combinations(range(rows.shape[2]), 2):
        differs = rows[:, :, one] != rows[:, :, other]
        if differs[items, chosen].any():
            continue
        losses = np.where(differs, scores[items, chosen][:, None] - scores, _IMPOSSIBLE)
        item, candidate = np.unravel_index(losses.argmin(), losses.shape)
        if losses[item, candidate] < _IMPOSSIBLE / 2:
            chosen[item] = candidate
    return chosen
