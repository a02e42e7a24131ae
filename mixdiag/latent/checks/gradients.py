"""Each student's gradient of the log-likelihood, from which information matrices and score tests are built."""

import numpy as np

from mixdiag.latent.checks.fitted import ClassFit, picked


class ItemGradients:
    """Gradients with respect to the item parameters.

    An entry is one parameter as it acts on one item, so a parameter that items share has several entries.
    """

    def __init__(self, fit: ClassFit) -> None:
        numbers, gradients = zip(*(fit.gradient(item) for item in range(len(fit.items))), strict=True)
        self.entry_item = np.repeat(np.arange(len(fit.items)), [len(own) for own in numbers])
        self.entry_parameter = np.concatenate(numbers).astype(int)
        self.n_parameters = int(self.entry_parameter.max(initial=-1)) + 1
        sizes = fit.n_categories[self.entry_item]
        self._first = np.cumsum(sizes) - sizes
        tables = np.split(fit.table, fit.first_category[1:])
        self._log_gradients = np.concatenate(
            [(gradient / table).reshape(-1, table.shape[1]) for gradient, table in zip(gradients, tables, strict=True)]
        )

    def by_entry(self, scores: np.ndarray, posterior: np.ndarray) -> np.ndarray:
        """The gradient within each class, summed with the weights `posterior`: (students, entries)."""
        scores = scores[:, self.entry_item]
        return picked(posterior @ self._log_gradients.T, self._first, scores) * (scores >= 0)

    def to_parameters(self, by_entry: np.ndarray) -> np.ndarray:
        """Sum the last axis, of entries, into one of parameters."""
        summed = np.zeros((self.n_parameters, *by_entry.T.shape[1:]))
        np.add.at(summed, self.entry_parameter, by_entry.T)
        return summed.T
