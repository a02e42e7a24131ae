"""The simulation study of the IE-HO-DINA paper: features that are right, too many or too few.

Unlike the paper's, every run draws new features and residuals: intervals must cover over items as well as students.
"""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from mixdiag.core.errors import MixdiagWarning
from mixdiag.data import as_test
from mixdiag.diagnosis.profiles import profile_labels
from mixdiag.explanation import IEHODINA, ItemExplanation
from mixdiag.explanation.simulation import simulate_items, simulate_students
from mixdiag.explanation.two_step import two_step
from pipelines.replication.running import SimulationStudy

N_STUDENTS = 1802
ITEMS_PER_ATTRIBUTE = {"A1": 20, "A2": 12, "A3": 5}
ONLY_IN_ONE_BOOKLET = (11, 12)  # the other 14 items are in both
RESIDUAL_SD = 0.65  # the features then explain 60% of the logits' variance
HIGH_QUALITY = 0.65
# Monte Carlo error averages out over the runs, so each has short chains.
SHORT_CHAINS: dict[str, Any] = {"chains": 4, "max_draws": 800, "checks": False}

_GUESS = np.array([0.6, 0.3, 0.3, 0, 0, 0, 0.6, 0])
FEATURES = pd.DataFrame(
    {"distribution": ["Normal(0, 1)"] * 6 + ["Bernoulli(0.5)"] * 2, "guess": _GUESS, "slip": 0 - _GUESS},
    index=pd.Index([f"feature_{number}" for number in range(1, 9)], name="term"),
)
COEFFICIENTS = pd.concat([pd.DataFrame({"guess": -2.4, "slip": -1.8}, ["intercept"]), FEATURES[["guess", "slip"]]])

_ALL, _TRUE = list(FEATURES.index), list(FEATURES.index[_GUESS > 0])
_STRONG, _WEAK = list(FEATURES.index[_GUESS == 0.6]), list(FEATURES.index[_GUESS == 0.3])
# name: specification, what is explained, whether there is a residual, features
MODELS = {
    "HO-DINA": ("no features", "none", False, []),
    "IE-HO-DINA-g-8": ("over-specified", "guess", False, _ALL),
    "IE-HO-DINA-s-8": ("over-specified", "slip", False, _ALL),
    "IE-HO-DINA-g-R-8": ("over-specified", "guess", True, _ALL),
    "IE-HO-DINA-s-R-8": ("over-specified", "slip", True, _ALL),
    "IE-HO-DINA-gs-R-8": ("over-specified", "both", True, _ALL),
    "IE-HO-DINA-2-g-strong": ("under-specified", "guess", False, _STRONG),
    "IE-HO-DINA-2-s-strong": ("under-specified", "slip", False, _STRONG),
    "IE-HO-DINA-2-g-weak": ("under-specified", "guess", False, _WEAK),
    "IE-HO-DINA-2-s-weak": ("under-specified", "slip", False, _WEAK),
}
TWO_STEPS = {"Two-step-4": ("correct", _TRUE), "Two-step-8": ("over-specified", _ALL)}


def run(condition: str, rng: np.random.Generator) -> pd.DataFrame:
    """Simulate one test, fit every model to it, and set each estimate beside its true value."""
    qmatrix, features, items, profiles, responses = _simulate(rng)
    scores, demands = as_test(responses, qmatrix)
    rows = []
    for name, (_, explain, residual, used) in MODELS.items():
        # Without a residual, 1,802 students make the posterior normal.
        method = "mcmc" if residual or explain == "none" else "mode"
        seed = int(rng.integers(2**32))
        model = IEHODINA(demands, explain=explain, residual=residual, method=method, seed=seed, **SHORT_CHAINS)
        with warnings.catch_warnings(action="ignore", category=MixdiagWarning):
            result = model.fit(scores, features[used] if used else None)
        rows += [part.assign(model=name) for part in _recovery(result, items, profiles)]
        if explain == "none":
            logits = {key: logit(result.items[key]) for key in ("guess", "slip")}
            for label, (_, chosen) in TWO_STEPS.items():
                rows.append(_coefficients(two_step(logits, features[chosen])[0]).assign(model=label))
    return pd.concat(rows, ignore_index=True)


def _simulate(rng: np.random.Generator) -> tuple[pd.DataFrame, ...]:
    attributes = np.repeat(list(ITEMS_PER_ATTRIBUTE), list(ITEMS_PER_ATTRIBUTE.values()))
    names = pd.Index([f"item_{number + 1}" for number in range(len(attributes))], name="item")
    qmatrix = pd.get_dummies(pd.Series(attributes, names), dtype=int)
    values = np.column_stack([rng.standard_normal((len(names), 6)), rng.random((len(names), 2)) < 0.5])
    means = COEFFICIENTS.to_numpy().T @ np.column_stack([np.ones(len(names)), values]).T
    guess_and_slip = simulate_items(means, np.full(2, RESIDUAL_SD), 0.0, rng)
    structure = {"slopes": np.array([1.5, 1.75, 2.0]), "intercepts": np.array([0.0, 0.25, 0.5])}
    profiles, scores = simulate_students(
        qmatrix.to_numpy(), guess_and_slip, n_students=N_STUDENTS, rng=rng, **structure
    )
    responses = pd.DataFrame(scores.astype(float), columns=names)
    shuffled, (first, second) = rng.permutation(len(names)), ONLY_IN_ONE_BOOKLET
    responses.iloc[::2, shuffled[:first]] = np.nan
    responses.iloc[1::2, shuffled[-second:]] = np.nan
    items = pd.DataFrame(guess_and_slip.T, names, ["guess", "slip"])
    return qmatrix, pd.DataFrame(values, names, _ALL), items, pd.DataFrame(profiles, columns=qmatrix.columns), responses


def _coefficients(table: pd.DataFrame) -> pd.DataFrame:
    truth = [COEFFICIENTS.loc[term, name] for term, name in zip(table["term"], table["parameter"], strict=True)]
    return table[["parameter", "term", "estimate", "lower", "upper"]].assign(truth=truth, quantity="coefficient")


def _recovery(result: ItemExplanation, items: pd.DataFrame, profiles: pd.DataFrame) -> Iterator[pd.DataFrame]:
    if result.explained:
        yield _coefficients(result.coefficients)
    for name in result.explained or items.columns:
        table = result.items[[name, f"{name}_lower", f"{name}_upper"]].set_axis(["estimate", "lower", "upper"], axis=1)
        table = table.assign(truth=items[name], true_quality=1 - items.sum(axis=1), parameter=name, quantity="item")
        yield table.rename_axis("term").reset_index()
    found = result.profiles
    rates = {"pccr": np.mean(found["profile"].to_numpy() == profile_labels(profiles.to_numpy()))}
    rates |= {f"accr_{name}": np.mean(found[name].to_numpy() == column.to_numpy()) for name, column in profiles.items()}
    rates["min_ess"] = result.statistics["min_ess"] or np.nan
    yield pd.DataFrame({"quantity": "rate", "term": list(rates), "estimate": list(rates.values())})


def _accuracy(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    error = rows["estimate"] - rows["truth"]
    covers = (rows["lower"] <= rows["truth"]) & (rows["truth"] <= rows["upper"])
    parts = rows[by].assign(bias=error, rmse=error**2, coverage=covers, interval_width=rows["upper"] - rows["lower"])
    table = parts.groupby(by, observed=True).mean().reset_index()
    return table.assign(rmse=np.sqrt(table["rmse"]))


def summarize(rows: pd.DataFrame) -> Mapping[str, pd.DataFrame]:
    """The paper's Tables 4 to 8 and the figures of its plots, with the coverage of 95% intervals."""
    specifications = [(name, kind, "both", True, used) for name, (kind, used) in TWO_STEPS.items()]
    specifications += [(name, *specification) for name, specification in MODELS.items()]
    models = pd.DataFrame(specifications, columns=["model", "specification", "explained", "residual", "features"])
    rows = rows.assign(model=pd.Categorical(rows["model"], models["model"]))
    coefficients, items, rates = (rows[rows["quantity"] == name] for name in ("coefficient", "item", "rate"))
    quality = np.where(items["true_quality"] >= HIGH_QUALITY, "high", "low")
    by_term = coefficients.groupby(["model", "parameter", "term"], observed=True)["estimate"]
    return {
        "features": FEATURES.reset_index(),
        "models": models.assign(features=[" ".join(name[-1] for name in used) for used in models["features"]]),
        "coefficients": _accuracy(coefficients[coefficients["term"] != "intercept"], ["model", "parameter"]),
        "item_parameters": _accuracy(items, ["model", "parameter"]),
        "item_quality": _accuracy(items.assign(quality=quality), ["model", "parameter", "quality"]),
        "classification": rates.pivot_table("estimate", "model", "term", observed=True).reset_index(),
        "coefficients_by_term": by_term.agg(["mean", "std"])
        .join(coefficients.groupby(["model", "parameter", "term"], observed=True)["truth"].first())
        .reset_index(),
    }


STUDY = SimulationStudy(conditions=("paper",), runs=100, run=run, summarize=summarize)
