"""The whole search: several starts for each number of attributes, until more attributes stop paying."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import comb

from mixdiag.discovery.search.fitting import Answers, Guess, Solution, fit
from mixdiag.discovery.search.moves import ROUGH, Rules, climb
from mixdiag.discovery.search.starts import (
    anchored,
    as_loaded,
    conjoined,
    facing,
    factor_loadings,
    item_effects,
    levelled,
    turned,
    with_one_fewer,
    with_one_more,
)
from mixdiag.discovery.search.step_models import StepModels, is_distinct

_FINE = 0.02  # the tolerance of a last fit, in log-likelihood
_CONTENDING = 40.0  # below the best score, within which a number of attributes is worth more work
_PATIENCE = 2  # numbers of attributes in a row that gain nothing
_FROM_LOADINGS = (anchored, levelled, turned)
_MOST_RESTARTS = 12


def best_of(solutions: Iterable[Solution]) -> Solution:
    """The highest score among those in which no two attributes have the same items."""
    return max(solutions, key=lambda each: (len(set(map(bytes, each.needs.T))) == each.n_attributes, each.score))


def finished(answers: Answers, solution: Solution) -> Solution:
    """The same model, fitted closely."""
    return fit(answers, StepModels(solution.needs, solution.models), solution, tolerance=_FINE)


def fit_given(answers: Answers, needs: np.ndarray) -> Solution:
    """Fit a Q-matrix (steps x attributes) as it is, with the item models chosen as in the search."""
    sizes = needs.sum(axis=1, keepdims=True)
    guesses = [Guess.of(answers, needs, 2.5 * needs / sizes**power) for power in (0.5, 2)]
    mixed = finished(answers, best_of(climb(answers, None, guess) for guess in guesses))
    additive = finished(answers.additive, climb(answers.additive, None, mixed))
    return additive if _is_better(answers, additive, mixed) else mixed


def _is_better(answers: Answers, additive: Solution, mixed: Solution) -> bool:
    """By the AIC, with a charge for the models that each mixed step chose among."""
    n_models = is_distinct(mixed.needs.sum(axis=1)).sum(axis=1)
    return additive.score > finished(answers.additive, mixed).score - _cost_of_choosing(n_models)


def _cost_of_choosing(n_candidates: np.ndarray) -> float:
    """The best of many gains by chance. This is the extended BIC's charge for that (Chen & Chen, 2008)."""
    return float(np.log(n_candidates).sum()) / 2


def from_factors(answers: Answers, rules: Rules) -> Solution:
    """The best climb from a factor analysis, and from the given entries if there are any."""
    factors = facing(factor_loadings(answers, rules.given.shape[1]), rules)
    guesses = [as_loaded(answers, rules, factors), anchored(answers, rules, factors)]
    if rules.given.any():
        guesses.append(as_loaded(answers, rules, np.where(rules.given.any(axis=0), 0.5 * rules.given, factors)))
    return best_of(climb(answers, rules, guess) for guess in guesses)


def shaken(answers: Answers, rules: Rules, best: Solution) -> Solution:
    """Start again from the solution's own loadings, in each of several ways, until none of them gains."""
    n_ways = 1 + len(_FROM_LOADINGS)
    n_failures = 0
    for number in range(_MOST_RESTARTS):
        if way := number % n_ways:
            guess = _FROM_LOADINGS[way - 1](answers, rules, item_effects(answers, best))
        else:
            guess = conjoined(answers, rules, best)
        solution = best_of([best, climb(answers, rules, guess)])
        n_failures = 0 if solution.score > best.score + ROUGH else n_failures + 1
        best = solution
        if n_failures == n_ways:
            break
    return best


def search(answers: Answers, rules: Rules, sizes: Sequence[int]) -> dict[int, Solution]:
    """The best Q-matrix found for each of the numbers of attributes `sizes`, ascending, as far as they were tried.

    Where each attribute adds a little, the BIC cannot afford the small effects, and takes DINA or DINO items, which
    have further attributes at no cost, but predict badly. So additive items get a search of their own, by the AIC,
    with no more attributes than the BIC admits.
    """
    mixed = _with_mixed_items(answers, rules, sizes)
    leader = best_of(mixed.values())
    additive = _with_additive_items(answers.additive, rules, leader)
    if not _is_better(answers, additive, leader):
        return mixed
    smaller = [solution for size, solution in mixed.items() if size < leader.n_attributes]
    found = [*(_with_additive_items(answers.additive, rules, solution) for solution in smaller), additive]
    return {solution.n_attributes: _charged_for_rows(answers, solution) for solution in found}


def _with_additive_items(answers: Answers, rules: Rules, mixed: Solution) -> Solution:
    rules = rules.widened(mixed.n_attributes)
    guesses = [mixed, turned(answers, rules, item_effects(answers, mixed))]
    return finished(answers, best_of(climb(answers, rules, guess) for guess in guesses))


def _charged_for_rows(answers: Answers, solution: Solution) -> Solution:
    """With more attributes, each item picks its row from more."""
    n_rows = comb(solution.n_attributes, solution.needs[answers.firsts].sum(axis=1))
    return replace(solution, score=solution.score - _cost_of_choosing(n_rows))


def _with_mixed_items(answers: Answers, rules: Rules, sizes: Sequence[int]) -> dict[int, Solution]:
    n_given = rules.given.shape[1]
    found: dict[int, Solution] = {}

    def attempt(size: int, loadings: np.ndarray) -> None:
        widened = rules.widened(size)
        found[size] = best_of([found[size], climb(answers, widened, as_loaded(answers, widened, loadings))])

    def leader() -> int:
        return best_of(found[size] for size in found if size in sizes).n_attributes

    # A solution grown from a smaller one is often the best, so smaller ones are found even if nobody asked for them.
    for size in range(max(min(sizes[0], 2), n_given), sizes[-1] + 1):
        found[size] = from_factors(answers, rules.widened(size))
        for loadings in with_one_more(answers, found[size - 1]) if size - 1 in found else ():
            attempt(size, loadings)
        if size in sizes and size - leader() >= _PATIENCE:
            break
    for size in sorted(set(found) & set(sizes), reverse=True):
        if size + 1 in found and size >= leader() - 1:
            for loadings in with_one_fewer(answers, found[size + 1], n_given):
                attempt(size, loadings)
        if size == leader() - 1 or found[size].score > found[leader()].score - _CONTENDING:
            found[size] = finished(answers, shaken(answers, rules.widened(size), found[size]))
    return {size: found[size] for size in found if size in sizes}
