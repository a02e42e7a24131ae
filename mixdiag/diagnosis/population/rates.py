"""The shares of the population that hold each profile and master each attribute, in all and by group."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mixdiag.diagnosis.bayes.estimates import PosteriorInference, share_interval
from mixdiag.diagnosis.estimation.structures import LogLinear, Saturated
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.diagnosis.population.errors import error_columns
from mixdiag.diagnosis.profiles import profile_labels
from mixdiag.diagnosis.uncertainty.derivatives import EMPTY, Derivatives
from mixdiag.diagnosis.uncertainty.inference import Inference
from mixdiag.stats.significance import adjusted, interval, t_test

OPEN = 0.001  # the share of students with open mastery, above which a mastery rate is undetermined

Sums = Callable[[np.ndarray], np.ndarray]  # from something by class, to its sums over some sets of classes


@dataclass(frozen=True, eq=False)
class Shares:
    """The tables of shares. A `group` is a row of the design; None is everyone."""

    model: ClassModel
    inference: Inference
    is_open: np.ndarray  # (classes, attributes): the items cannot tell whether that class masters it

    def classes(self, group: int | None = None) -> pd.DataFrame:
        """A row for each profile, or each set of profiles that cannot be told apart."""
        model = self.model
        _, firsts, sizes = np.unique(model.twins, return_index=True, return_counts=True)
        order = np.argsort(model.twins, kind="stable")
        starts = sizes.cumsum() - sizes
        mastered = model.patterns[firsts] & ~self.is_open[firsts]
        described = {
            "profile": profile_labels(model.patterns[firsts], self.is_open[firsts]),
            "n_mastered": mastered.sum(axis=1),
            "n_classes": sizes,
        }
        return pd.DataFrame(described | self._shares(lambda x: np.add.reduceat(x[order], starts), group, mastered))

    def rates(self, group: int | None = None) -> pd.DataFrame:
        """A row for each attribute."""
        patterns = self.model.patterns
        is_open = self.is_open
        shares = self._shares(lambda by_class: patterns.T @ by_class, group, np.eye(patterns.shape[1], dtype=bool))
        table = pd.DataFrame({"attribute": self.model.qmatrix.attributes} | shares)
        if is_open.any():
            proportions = self.model.proportions if group is None else self.inference.derivatives.proportions[group]
            table["rate_lower"] = proportions @ (patterns & ~is_open)
            table["rate_upper"] = proportions @ (patterns | is_open)
            is_undetermined = proportions @ is_open > OPEN
            table.loc[is_undetermined, table.filter(["se", "se_sampling", "lower", "upper"]).columns] = np.nan
            table.loc[is_undetermined, "status"] = "undetermined"
        return table.rename(columns={"proportion": "mastery_rate"})

    def group_tables(self) -> dict[str, pd.DataFrame]:
        """`groups`, `group_classes` and, for two groups or more, `group_differences`."""
        names = self.model.population.group_names
        sizes = np.bincount(np.asarray(self.inference.sample.rows))
        rates = [self.rates(group).assign(n_students=size) for group, size in enumerate(sizes)]
        tables = {
            "groups": _stacked(names, rates),
            "group_classes": _stacked(names, [self.classes(group) for group in range(len(names))]),
        }
        if len(names) > 1:
            table = _stacked(names[1:], [self._differences(group, rates) for group in range(1, len(names))])
            table.insert(0, "attribute", table.pop("attribute"))
            table.insert(1, "variable", self.model.population.groups)
            table.insert(len(table.columns) - 1, "p_adjusted", adjusted(table["p_value"]))
            tables["group_differences"] = table
        return tables

    def _differences(self, group: int, rates: list[pd.DataFrame]) -> pd.DataFrame:
        """The mastery rates of `group` less those of the first group."""
        patterns = self.model.patterns
        own = rates[group]
        reference = rates[0]
        contrast = np.zeros(len(rates))
        contrast[[0, group]] = -1, 1

        def gradients(d: Derivatives) -> np.ndarray:
            return d.padded(structure=patterns.T @ d.of_proportions(contrast))

        errors, status = self.inference.standard_errors(
            gradients,
            on_boundary=((own["status"] == "boundary") & (reference["status"] == "boundary")).to_numpy(),
            about=np.eye(patterns.shape[1], dtype=bool),
        )
        is_open = ((own["status"] == "undetermined") | (reference["status"] == "undetermined")).to_numpy()
        differences = np.where(is_open, np.nan, own["mastery_rate"] - reference["mastery_rate"])
        errors, freedom = self._for_few_clusters(np.where(is_open, np.nan, errors), contrast)
        spread = error_columns(self.inference, gradients, errors)
        test = t_test(differences, spread["se"], freedom)
        columns = {
            "attribute": own["attribute"],
            "reference": self.model.population.group_names[0],
            "rate": own["mastery_rate"].mask(is_open),
            "reference_rate": reference["mastery_rate"].mask(is_open),
            "difference": differences,
            **spread,
            "lower": test["lower"].clip(-1),
            "upper": test["upper"].clip(max=1),
            "p_value": test["p_value"],
            "status": np.where(is_open, "undetermined", status),
        }
        return pd.DataFrame(columns)

    def _shares(self, sums: Sums, group: int | None, about: np.ndarray) -> dict[str, np.ndarray]:
        inference = self.inference
        at = inference.derivatives
        structure = at.problem.structure
        sizes = at.problem.sizes if group is None else at.problem.sizes * (np.arange(len(at.proportions)) == group)
        mixture = sizes / sizes.sum()
        shares = sums(mixture @ at.proportions)
        can_empty = isinstance(structure, Saturated) or (isinstance(structure, LogLinear) and structure.associated)

        def gradients(d: Derivatives) -> np.ndarray:
            return d.padded(structure=sums(d.of_proportions(mixture)))

        errors, status = inference.standard_errors(
            gradients,
            on_boundary=(np.minimum(shares, 1 - shares) * sizes.sum() <= EMPTY) & can_empty,
            about=about,
            by_row=sums(at.proportions.T).T - shares if group is None and len(sizes) > 1 else None,
        )
        freedom = inference.degrees_of_freedom
        if group is not None:
            errors, freedom = self._for_few_clusters(errors, mixture)
        spread = error_columns(inference, gradients, errors)
        limits = share_interval if isinstance(inference, PosteriorInference) else partial(interval, shares=True)
        return {"proportion": shares, **spread, **limits(shares, spread["se"], freedom), "status": status}

    def _for_few_clusters(self, errors: np.ndarray, contrast: np.ndarray) -> tuple[np.ndarray, float]:
        sample = self.inference.sample
        loadings = (contrast / self.inference.derivatives.problem.sizes)[sample.rows] * sample.student_weights()
        factor, freedom = sample.survey.adjustment(loadings)
        return errors * factor, freedom


def _stacked(names: tuple[str, ...], tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, keys=names, names=["group", None]).reset_index("group").reset_index(drop=True)
