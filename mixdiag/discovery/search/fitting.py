"""Fitting one Q-matrix, with few enough parameters that Q-matrices of different sizes can be compared."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations

import numpy as np
from scipy.special import expit, logit

from mixdiag.diagnosis.profiles import class_numbers, class_patterns
from mixdiag.discovery.search.step_models import StepModels
from mixdiag.latent.likelihood import ExpectedCounts, ResponsePatterns, expected_counts, log_likelihoods, posterior
from mixdiag.numerics.acceleration import accelerate
from mixdiag.numerics.newton import newton_step

ENTRY_COST = 0.5  # in log-likelihood; it settles ties between models with as many parameters
_CLASS_COST = 0.25  # for each further class proportion that a diagnosis with free proportions must estimate
_LEAST_GAIN = 0.001  # a student, from an effect of about .05. The AIC would admit smaller ones in a large sample
IMAGINARY = 0.5  # right answers on each step, and as many wrong ones, spread over the classes
_PRECISION = 0.1  # of the normal prior on the log-linear terms of the class proportions
_LONGEST_STEP = 2.0
_MOST_ITERATIONS = 200


@dataclass(frozen=True, eq=False)
class Answers:
    """The responses that a search sees, and the terms on which it models them."""

    patterns: ResponsePatterns
    items: np.ndarray  # (steps,) each step's item, numbered from 0 without gaps
    is_additive: bool = False  # all items are, and the AIC chooses their attributes; else the BIC chooses models too

    @classmethod
    def of(cls, steps: np.ndarray, items: np.ndarray) -> "Answers":
        """From students x steps: 1 passed, 0 failed, -1 not attempted."""
        return cls(ResponsePatterns.from_steps(steps), items)

    @cached_property
    def additive(self) -> "Answers":
        """The same responses, to be modelled as additive."""
        return replace(self, is_additive=True)

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each item's first step."""
        return np.flatnonzero(np.diff(self.items, prepend=-1))

    @cached_property
    def attempts(self) -> np.ndarray:
        """By step."""
        return self.patterns.weights @ (self.patterns.steps >= 0)

    @cached_property
    def rates(self) -> np.ndarray:
        """The share of attempts that succeed, by step."""
        return (self.patterns.weights @ (self.patterns.steps == 1) + IMAGINARY) / (self.attempts + 2 * IMAGINARY)

    @cached_property
    def parameter_costs(self) -> np.ndarray:
        """What a parameter of each step costs, in log-likelihood."""
        of_bic = np.maximum(np.log(np.maximum(self.attempts, 1)) / 2, 1)
        return (_LEAST_GAIN * self.attempts).clip(1, of_bic) if self.is_additive else of_bic

    @cached_property
    def outcomes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each step, the patterns that pass it and those that fail it."""
        return [(np.flatnonzero(step == 1), np.flatnonzero(step == 0)) for step in self.patterns.steps.T]

    def counts(self, success: np.ndarray, proportions: np.ndarray, spread: np.ndarray | None = None) -> ExpectedCounts:
        """The E-step, with the imaginary answers added: evenly over the classes, or in the shares `spread`."""
        counts = expected_counts(self.patterns, success, proportions)
        extra = IMAGINARY / success.shape[1] if spread is None else IMAGINARY * spread
        objective = counts.log_likelihood + (extra * np.log(success * (1 - success))).sum()
        return ExpectedCounts(counts.successes + extra, counts.failures + extra, counts.classes, objective)


@dataclass(frozen=True, eq=False)
class Guess:
    """Parameters from which a search can go on."""

    needs: np.ndarray  # (steps, attributes)
    success: np.ndarray  # (steps, classes)
    terms: np.ndarray  # of the class proportions

    @classmethod
    def of(cls, answers: Answers, needs: np.ndarray, effects: np.ndarray) -> "Guess":
        """Equal classes, and these main `effects` (steps x attributes) on the logits."""
        n_attributes = needs.shape[1]
        success = expit(logit(answers.rates)[:, None] + effects @ (class_patterns(n_attributes) - 0.5).T)
        return cls(needs, success, np.zeros(_pairwise_design(n_attributes).shape[1]))

    @property
    def n_attributes(self) -> int:
        return self.needs.shape[1]

    @cached_property
    def proportions(self) -> np.ndarray:
        return _proportions(self.terms, self.n_attributes)

    def read(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These students' class probabilities, and their log-likelihoods."""
        return posterior(log_likelihoods(steps, self.success), self.proportions)


@dataclass(frozen=True, eq=False)
class Solution(Guess):
    """A fitted Q-matrix."""

    models: np.ndarray  # (steps,) positions in `MODELS`
    n_parameters: int
    score: float  # the log-likelihood less the costs of parameters and entries: about -BIC / 2, or -AIC / 2
    is_additive: bool  # as the answers to which it was fitted

    def in_order(self, n_given: int) -> "Solution":
        """With the attributes after the first `n_given` in the order of their items."""
        learned = sorted(range(n_given, self.n_attributes), key=lambda k: (~self.needs[:, k]).tolist())
        return self.reordered(np.array([*range(n_given), *learned]))

    def reordered(self, order: np.ndarray) -> "Solution":
        """The same model, whose attribute k is the present `order[k]`."""
        classes = np.argsort(class_numbers(class_patterns(self.n_attributes)[:, order]))
        design = _pairwise_design(self.n_attributes)
        terms = np.linalg.lstsq(design, (design @ self.terms)[classes])[0]
        return replace(self, needs=self.needs[:, order], success=self.success[:, classes], terms=terms)


@cache
def _pairwise_design(n_attributes: int) -> np.ndarray:
    """Classes x terms: each attribute, and each pair. Free proportions would make every new attribute too dear."""
    centred = class_patterns(n_attributes) - 0.5
    pairs = [centred[:, one] * centred[:, other] for one, other in combinations(range(n_attributes), 2)]
    return np.column_stack([centred, *pairs])


def _proportions(terms: np.ndarray, n_attributes: int) -> np.ndarray:
    logits = _pairwise_design(n_attributes) @ terms
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


def fit(answers: Answers, steps: StepModels, guess: Guess, *, tolerance: float) -> Solution:
    """Accelerated EM, from the parameters of any model with as many attributes."""
    n_attributes = steps.needs.shape[1]
    design = _pairwise_design(n_attributes)
    n_students = answers.patterns.weights.sum()
    n_values = int(steps.n_parameters.sum())
    is_free = np.ones(len(guess.terms), bool)
    prior = _PRECISION * np.eye(len(guess.terms))

    def update(parameters: np.ndarray) -> tuple[np.ndarray, float]:
        values = parameters[:n_values]
        terms = parameters[n_values:]
        proportions = _proportions(terms, n_attributes)
        counts = answers.counts(steps.success(values), proportions)
        means = proportions @ design
        gradient = counts.classes @ design - n_students * means - _PRECISION * terms
        information = n_students * ((design.T * proportions) @ design - means[:, None] * means) + prior
        move = newton_step(gradient, information, is_free)
        move /= max(np.abs(move).max() / _LONGEST_STEP, 1)
        following = np.concatenate([steps.maximize(counts.successes, counts.failures, values), terms + move])
        return following, counts.log_likelihood - _PRECISION * (terms @ terms) / 2

    def repair(proposal: np.ndarray, plain: np.ndarray) -> np.ndarray:
        return proposal.clip(plain - _LONGEST_STEP, plain + _LONGEST_STEP)

    counts = answers.counts(guess.success, guess.proportions)
    start = np.append(steps.maximize(counts.successes, counts.failures), guess.terms)
    found = accelerate(update, start, tolerance=tolerance, max_iterations=_MOST_ITERATIONS, repair=repair)
    success = steps.success(found.parameters[:n_values])
    terms = found.parameters[n_values:]
    cost = steps.n_parameters @ answers.parameter_costs + len(terms) * np.log(n_students) / 2
    cost += _CLASS_COST * (len(design) - 1 - len(terms)) + ENTRY_COST * steps.needs[answers.firsts].sum()
    return Solution(
        needs=steps.needs,
        models=steps.models,
        success=success,
        terms=terms,
        n_parameters=n_values + len(terms),
        score=float(found.objective - cost),
        is_additive=answers.is_additive,
    )
