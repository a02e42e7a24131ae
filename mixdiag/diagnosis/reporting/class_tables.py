"""The tables about attributes, profiles and their structure."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mixdiag.diagnosis.classification import Classification
from mixdiag.diagnosis.estimation.structures import HigherOrder, LogLinear, Saturated
from mixdiag.diagnosis.profiles import profile_labels
from mixdiag.diagnosis.reporting.item_tables import undetermined_items
from mixdiag.diagnosis.reporting.optimism import Optimism
from mixdiag.diagnosis.uncertainty.derivatives import EMPTY, Derivatives
from mixdiag.diagnosis.uncertainty.inference import Inference
from mixdiag.stats.tetrachoric import tetrachoric

_OPEN = 0.001  # the share of students with open mastery, above which a mastery rate is undetermined

Sums = Callable[[np.ndarray], np.ndarray]  # from something by class, to its sums over some sets of classes


def _shares(inference: Inference, sums: Sums, mixture: np.ndarray | None, about: np.ndarray) -> dict[str, np.ndarray]:
    """Sums of class proportions with their errors, in the sample or in a `mixture` of the design's rows."""
    at = inference.derivatives
    sizes = at.problem.sizes if mixture is None else mixture * at.problem.sizes
    expected, structure = sums(sizes @ at.proportions), at.problem.structure
    can_empty = isinstance(structure, Saturated) or (isinstance(structure, LogLinear) and structure.associated)
    errors, status = inference.standard_errors(
        lambda d: d.padded(structure=sums(d.of_proportions(sizes / sizes.sum()))),
        on_boundary=(np.minimum(expected, sizes.sum() - expected) <= EMPTY) & can_empty,
        about=about,
    )
    if mixture is None and len(sizes) > 1:
        errors = np.sqrt(errors**2 + _variance_of_mixture(inference, sums(at.proportions.T).T - expected / sizes.sum()))
    return {"proportion": expected / sizes.sum(), "se": errors, "status": status}


def _variance_of_mixture(inference: Inference, deviations: np.ndarray) -> np.ndarray:
    """What the sampling of groups or covariates adds to the mean of values (design rows x quantities) about zero."""
    sample = inference.identification.sample
    shares, rows = sample.student_weights() / len(sample.ids), np.asarray(sample.rows)
    if sample.clusters is None:
        return np.bincount(rows, shares**2, len(deviations)) @ deviations**2
    from scipy.sparse import csr_array

    totals = csr_array((shares, (sample.clusters, rows))) @ deviations
    return (totals**2).sum(axis=0) * len(totals) / (len(totals) - 1)


def _by_group(students: Classification, table: Callable[[np.ndarray | None], pd.DataFrame]) -> pd.DataFrame:
    names = students.model.population.group_names
    parts = {name: table(mixture) for name, mixture in zip(names, np.eye(len(names)), strict=True)}
    return pd.concat(parts, names=["group", None]).reset_index("group").reset_index(drop=True)


def _class_shares(students: Classification, inference: Inference, mixture: np.ndarray | None) -> pd.DataFrame:
    model = students.model
    _, firsts, sizes = np.unique(model.twins, return_index=True, return_counts=True)
    order, is_open = np.argsort(model.twins, kind="stable"), students.reader.is_open[firsts]
    described = {
        "profile": profile_labels(model.patterns[firsts], is_open),
        "n_mastered": (model.patterns[firsts] & ~is_open).sum(axis=1),
        "n_classes": sizes,
    }
    starts, mastered = sizes.cumsum() - sizes, model.patterns[firsts] & ~is_open
    return pd.DataFrame(described | _shares(inference, lambda x: np.add.reduceat(x[order], starts), mixture, mastered))


def class_table(students: Classification, inference: Inference) -> pd.DataFrame:
    """A row for each profile, or each set of profiles that cannot be told apart."""
    return _class_shares(students, inference, None).assign(n_most_likely=students.most_likely_counts())


def group_class_table(students: Classification, inference: Inference) -> pd.DataFrame:
    return _by_group(students, lambda mixture: _class_shares(students, inference, mixture))


def _rates(students: Classification, inference: Inference, mixture: np.ndarray | None) -> pd.DataFrame:
    model, is_open, at = students.model, students.reader.is_open, inference.derivatives
    shares = _shares(inference, model.patterns.T.__matmul__, mixture, np.eye(model.patterns.shape[1], dtype=bool))
    table = pd.DataFrame({"attribute": model.qmatrix.attributes} | shares)
    proportions = model.proportions if mixture is None else mixture @ at.proportions
    if is_open.any():
        table["rate_lower"] = proportions @ (model.patterns & ~is_open)
        table["rate_upper"] = proportions @ (model.patterns | is_open)
        table.loc[proportions @ is_open > _OPEN, ["se", "status"]] = np.nan, "undetermined"
    return table.rename(columns={"proportion": "mastery_rate"})


def group_table(students: Classification, inference: Inference) -> pd.DataFrame:
    """Mastery rates by group."""
    return _by_group(students, lambda mixture: _rates(students, inference, mixture))


def attribute_table(students: Classification, inference: Inference, optimism: Optimism) -> pd.DataFrame:
    """A row for each attribute: its mastery rate, and the quality of its classification."""
    model, at = students.model, inference.derivatives
    table = _rates(students, inference, None)
    table.insert(1, "n_items", model.qmatrix.matrix[np.unique(model.steps.items)].sum(axis=0))
    quality = students.attribute_quality.assign(optimism=optimism.accuracy)
    quality["accuracy"] -= np.nan_to_num(optimism.accuracy)
    quality["accuracy_in_profile"] -= np.nan_to_num(optimism.accuracy_in_profile)
    quality.loc[table["attribute"].isin(undetermined_attributes(students, inference))] = np.nan
    table = table.join(quality)
    for block in [block for block in at.problem.items.blocks if block.regression.is_shared][:1]:
        guess, hit = np.exp(at.terms[block.parameters].reshape(-1, 2).cumsum(axis=1)).T
        skills = pd.DataFrame({"guess": guess, "slip": 1 - hit}, block.regression.names[1::2])
        table = table.join(skills, on="attribute")
    return table


def undetermined_attributes(students: Classification, inference: Inference) -> dict[str, str]:
    """A sentence for each attribute whose mastery rate or items the design does not determine."""
    model, found = students.model, {}
    has_rate = inference.is_identified(lambda d: d.padded(structure=model.patterns.T @ d.of_proportions()))
    in_doubt = model.qmatrix.matrix[undetermined_items(model, inference)].any(axis=0) | ~has_rate
    in_doubt[list(inference.identification.exchangeable)] = True
    open_shares = model.proportions @ students.reader.is_open
    for name, doubted, share in zip(model.qmatrix.attributes, in_doubt, open_shares, strict=True):
        if share > _OPEN:
            found[name] = f'For {share:.1%} of students, the items cannot tell whether "{name}" is mastered.'
        elif doubted:
            found[name] = f'The test does not determine the mastery rate of "{name}", or the parameters of its items.'
    return found


def correlation_table(students: Classification, inference: Inference, undetermined: dict[str, str]) -> pd.DataFrame:
    """The tetrachoric and the plain correlation of each pair of attributes, in the population."""
    model, names = students.model, np.array(students.model.qmatrix.attributes)
    both = model.patterns.T * model.proportions @ model.patterns
    rates, (first, second) = both.diagonal(), np.triu_indices(len(names), 1)
    spreads, doubted = np.sqrt(np.maximum(rates * (1 - rates), 1e-300)), np.isin(names, list(undetermined))
    pairs = (model.patterns[:, first] & model.patterns[:, second]).T
    is_known = inference.is_identified(lambda d: d.padded(structure=pairs @ d.of_proportions()))
    correlations = tetrachoric(rates[first], rates[second], both[first, second])
    phi = (both - np.outer(rates, rates))[first, second] / (spreads[first] * spreads[second])
    return pd.DataFrame(
        {
            "attribute": names[first],
            "other": names[second],
            "correlation": correlations,
            "phi": np.where(np.isnan(correlations), np.nan, phi),
            "status": np.where(doubted[first] | doubted[second] | ~is_known, "undetermined", "estimated"),
        }
    )


def structure_table(students: Classification, inference: Inference, scaling: np.ndarray) -> pd.DataFrame | None:
    """The slopes and intercepts of a higher-order structure, or the coefficients of covariates per unit as given.

    The structure's design is the covariates' times `scaling`.
    """
    at, population, attributes = inference.derivatives, students.model.population, students.model.qmatrix.attributes
    structure = at.problem.structure
    if isinstance(structure, HigherOrder):
        levels = {"group": population.group_names or [""], "term": ["slope", "intercept"], "attribute": attributes}
        reported = np.eye(structure.n_parameters)
    elif isinstance(structure, LogLinear) and population.regression is not None:
        first = int(structure.associated)
        levels = {"group": [""], "term": population.regression.columns[first:], "attribute": attributes}
        reported = np.kron(scaling[first:, first:], np.eye(len(attributes)))
        reported = np.pad(reported, [(0, 0), (structure.n_intercepts, 0)])
    else:
        return None

    def gradients(d: Derivatives) -> np.ndarray:
        return d.padded(structure=reported[:, d.free_structure])

    estimates = reported @ at.structure_values
    errors, status = inference.standard_errors(
        gradients,
        on_boundary=np.abs(reported) @ ~at.free_structure > 0,
        about=np.resize(np.eye(len(attributes), dtype=bool), (len(reported), len(attributes))),
    )
    table = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
    table = table[["group"] * bool(population.group_names) + ["attribute", "term"]]
    return table.assign(estimate=estimates, se=errors, **inference.wald(estimates, errors), status=status)
