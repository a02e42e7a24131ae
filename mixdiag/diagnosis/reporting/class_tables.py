"""The tables about attributes, profiles and their structure."""

import numpy as np
import pandas as pd

from mixdiag.diagnosis.classification import Classification
from mixdiag.diagnosis.population.rates import OPEN, Shares
from mixdiag.diagnosis.reporting.item_tables import undetermined_items
from mixdiag.diagnosis.uncertainty.inference import Inference
from mixdiag.stats.tetrachoric import tetrachoric


def shares_of(students: Classification, inference: Inference) -> Shares:
    """The population's shares under the students' model."""
    return Shares(students.model, inference, students.reader.is_open)


def class_table(students: Classification, inference: Inference) -> pd.DataFrame:
    """A row for each profile, or each set of profiles that cannot be told apart."""
    return shares_of(students, inference).classes().assign(**students.profile_counts())


def attribute_table(students: Classification, inference: Inference) -> pd.DataFrame:
    """A row for each attribute: its mastery rate, and the quality of its classification."""
    model, at = students.model, inference.derivatives
    table = without_arbitrary_rates(shares_of(students, inference).rates())
    table.insert(1, "n_items", model.qmatrix.matrix[np.unique(model.steps.items)].sum(axis=0))
    quality = students.attribute_quality.copy()
    quality.loc[_in_doubt(students, inference, with_rates=model.pooled is None), "classified_masters":] = np.nan
    table = table.join(quality)
    if shared := [block for block in at.problem.items.blocks if block.regression.is_shared]:
        block = shared[0]  # NIDA's, for the first step
        guess, hit = np.exp(at.terms[block.parameters].reshape(-1, 2).cumsum(axis=1)).T
        skills = pd.DataFrame({"guess": guess, "slip": 1 - hit}, block.regression.names[1::2])
        table = table.join(skills, on="attribute")
    return table


def without_arbitrary_rates(table: pd.DataFrame) -> pd.DataFrame:
    """A table of mastery rates, blank where the data determine neither the rate nor bounds on it."""
    is_arbitrary = table["status"] == "undetermined"
    if "rate_lower" in table:
        is_arbitrary &= table["rate_upper"] - table["rate_lower"] <= OPEN
    return table.assign(mastery_rate=table["mastery_rate"].mask(is_arbitrary))


def _in_doubt(students: Classification, inference: Inference, *, with_rates: bool) -> np.ndarray:
    """By attribute, whether the design leaves open its items or its name, or `with_rates` its mastery rate."""
    model = students.model
    in_doubt = model.qmatrix.matrix[undetermined_items(model, inference)].any(axis=0)
    in_doubt[list(inference.identification.exchangeable)] = True
    if with_rates:
        in_doubt |= ~inference.is_identified(lambda d: d.padded(structure=model.patterns.T @ d.of_proportions()))
    return in_doubt | (model.proportions @ students.reader.is_open > OPEN)


def undetermined_attributes(students: Classification, inference: Inference) -> dict[str, str]:
    """A sentence for each attribute whose mastery rate or items the design does not determine."""
    model, found = students.model, {}
    in_doubt = _in_doubt(students, inference, with_rates=True)
    open_shares = model.proportions @ students.reader.is_open
    for name, doubted, share in zip(model.qmatrix.attributes, in_doubt, open_shares, strict=True):
        if share > OPEN:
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
