"""Attributes that the test measures and the formula leaves out.

The probabilities of two attributes go together more closely than their mastery does, because each borrows from the
other's items. Regressed on one probability alone, an outcome would take over too much of the other attribute's effect.
So the part of each omitted attribute that the formula's true terms do not explain is held fixed. Without measurement
error that would change no coefficient.
"""

from dataclasses import dataclass

import numpy as np

from mixdiag.topics.effects.class_logits import Features

_ALIASED = 1e-7


@dataclass(frozen=True)
class Omitted:
    """The omitted attributes, and their regression on the terms that true mastery would give."""

    terms: Features  # of documents
    patterns: np.ndarray  # classes x omitted attributes
    inverse_gram: np.ndarray  # terms x terms
    slopes: np.ndarray  # terms x omitted attributes
    columns: np.ndarray  # documents x omitted attributes: the expected residuals

    @classmethod
    def learn(cls, terms: Features, patterns: np.ndarray, posterior: np.ndarray, weights: np.ndarray) -> "Omitted":
        """`posterior` is documents x classes. Attributes whose probabilities follow from the others are passed over."""
        design = terms.per_student(posterior)
        both = np.hstack([design, posterior @ patterns])
        own_length = np.abs(np.diag(np.linalg.qr(both, mode="r"))[design.shape[1] :])
        patterns = patterns[:, np.flatnonzero(own_length > _ALIASED * np.sqrt(len(both)))]
        mass = posterior * weights[:, None]
        inverse_gram = np.linalg.inv(terms.cross_products(mass))
        slopes = inverse_gram @ ((mass.T @ terms.of_students) * terms.of_classes).T @ patterns
        return cls(terms, patterns, inverse_gram, slopes, posterior @ patterns - design @ slopes)

    def by_mass(self, coefficients: np.ndarray, term: int) -> np.ndarray:
        """Documents x classes: the derivative of the coefficient `term` by weight times posterior, through `slopes`.

        `coefficients` are those of `columns`.
        """
        residuals = self.patterns @ coefficients - self.terms.combine(self.slopes @ coefficients)
        return self.terms.combine(self.inverse_gram[term]) * residuals

    def by_posterior(self, by_design: np.ndarray) -> np.ndarray:
        """Turn a derivative by the terms and `columns` side by side into one by the posterior, with `slopes` held."""
        by_terms, by_columns = np.hsplit(by_design, [len(self.slopes)])
        by_terms = (by_terms - by_columns @ self.slopes.T) * self.terms.of_students
        return by_terms @ self.terms.of_classes.T + by_columns @ self.patterns.T
