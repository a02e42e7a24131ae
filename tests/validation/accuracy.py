"""The accuracy that a diagnosis of a small sample claims, beside its real one: python -m tests.validation.accuracy

With the argument `models` it tries the other models, and new students; with `ml`, maximum likelihood in the classes of
30. With the folder of the outside data, it predicts held-out answers of real classes.
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, softmax

import mixdiag as md

ROWS = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 4 + [[1, 1, 0], [1, 0, 1], [0, 1, 1]]
QMATRIX = pd.DataFrame(ROWS, [f"q{j:02}" for j in range(len(ROWS))], ["a", "b", "c"])
PATTERNS = np.array([[c >> 2 & 1, c >> 1 & 1, c & 1] for c in range(8)])
CORRELATIONS = [0, 0.5]  # tetrachoric, of the attributes

# The ranges of guess and of slip. The prior is centred on .32 for both.
ITEMS = {
    "strong": ((0.1, 0.3), (0.1, 0.3)),
    "weak": ((0.2, 0.4), (0.2, 0.4)),
    "near perfect": ((0.02, 0.08), (0.02, 0.08)),
    "easy": ((0.45, 0.65), (0.02, 0.1)),
    "hard": ((0.02, 0.1), (0.4, 0.6)),
    "uneven": ((0.02, 0.5), (0.02, 0.5)),
}
TRUTHS = ("dina", "additive")
RUNS = {20: 36, 30: 30, 100: 12, 300: 6}
CLOSE_RUNS = {("weak", 20): 150, ("weak", 30): 70, ("weak", 100): 100, ("weak", 300): 10, ("uneven", 30): 80}
EXTREME_RATES = {".9": (0.9, 0.9, 0.9), ".1": (0.1, 0.1, 0.1), "one .9": (0.9, 0.5, 0.5)}
EXTREME_RUNS = {30: 14, 100: 6}
SEED = 2  # the priors were chosen on other classes
MODELS = {
    **{name: {"model": name} for name in ("lcdm", "dina", "dino", "crum", "rrum", "nida")},
    **{name: {"structure": name} for name in ("independent", "higher-order")},
    "hierarchy": {"hierarchy": "a > b > c"},
    "not monotone": {"monotone": False},
    "partial credit": {},
    "blanks": {},
    "groups": {},
    "covariates": {},
}


def class_proportions(rates, correlation):
    abilities, weights = np.polynomial.hermite_e.hermegauss(41)
    chances = ndtr((ndtri(rates) + np.sqrt(correlation) * abilities[:, None]) / np.sqrt(1 - correlation))[:, None]
    return weights @ np.where(PATTERNS, chances, 1 - chances).prod(axis=2) / weights.sum()


def one_class(n_students, items, truth, run, rates=(0.5, 0.5, 0.5), **options):
    """Sums over the verdicts of one simulated class.

    The posterior under the true parameters stands in for the true mastery: the same expectation, with less noise.
    """
    rng = np.random.default_rng([run, n_students, truth == "dina", SEED])
    guess, slip = (rng.uniform(*limits, (len(ROWS), 1)) for limits in ITEMS[items])
    share = QMATRIX.to_numpy() @ PATTERNS.T / QMATRIX.to_numpy().sum(axis=1, keepdims=True)
    success = guess + (1 - slip - guess) * (share == 1 if truth == "dina" else share)
    proportions = class_proportions(rates, CORRELATIONS[run % 2])
    scores = rng.binomial(1, success.T[rng.choice(8, n_students, p=proportions)])
    true = softmax(scores @ np.log(success) + (1 - scores) @ np.log(1 - success) + np.log(proportions), 1) @ PATTERNS

    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        fit = md.LCDM(QMATRIX, **options).fit(pd.DataFrame(scores, columns=QMATRIX.index), seed=run)
    found = fit.profiles[["p_a", "p_b", "p_c"]].to_numpy()
    right = np.where(found > 0.5, true, 1 - true)
    is_sure = np.maximum(found, 1 - found) > 0.99
    shares = fit.attributes[np.equal(rates, rates[0])]
    return {
        "claimed": fit.attributes["accuracy"].mean(),
        "real": right.mean(),
        "brier": (true * (1 - found) ** 2 + (1 - true) * found**2).mean(),
        "floor": (true * (1 - true)).mean(),  # the Brier score under the true parameters
        "sure": is_sure.mean(),
        "sure and wrong": (is_sure * (1 - right)).mean(),
        "rate": shares["mastery_rate"].mean(),
        "covered": ((shares["lower"] < rates[0]) & (rates[0] < shares["upper"])).mean(),
    }


def condition(n_students, items, truth, runs, **options):
    """The means over classes, and the Monte Carlo errors of some."""
    table = pd.DataFrame(one_class(n_students, items, truth, run, **options) for run in range(runs))
    gap, means = table["claimed"] - table["real"], table.mean()
    sure = max(means["sure"], 1e-300)
    wrong = means["sure and wrong"] / sure
    return {
        **means.drop("sure and wrong"),
        "brier se": table["brier"].sem(),
        "wrong if sure": wrong,
        "wrong se": (table["sure and wrong"] - wrong * table["sure"]).sem() / sure,
        "gap": gap.mean(),
        "gap se": gap.sem(),
    }


def other_model(name, run, n_students=30):
    """Claimed less real accuracy in a class and in new students, and whether the rates' intervals cover."""
    rng = np.random.default_rng(run)
    background = np.arange(n_students + 200) % 2
    level = (rng.normal(size=len(background)) + background - 0.5) * (name != "independent")
    mastery = level[:, None] + rng.normal(size=(len(level), 3)) > -0.6 * (name == "hierarchy")
    mastery = mastery.cumprod(axis=1) if name == "hierarchy" else mastery
    required = QMATRIX.to_numpy()
    share = mastery @ required.T / required.sum(axis=1)
    guess, slip = rng.uniform(0.1, 0.35, (2, len(ROWS)))
    chances = guess + (1 - slip - guess) * {"dina": share == 1, "dino": share > 0}.get(name, share)
    if name == "nida":
        chances = np.where(required, np.where(mastery, 1 - slip[:3], guess[:3])[:, None], 1).prod(axis=2)
    steps = rng.random((1 + (name == "partial credit"), *chances.shape)) < chances
    scores = pd.DataFrame(steps.cumprod(axis=0).sum(axis=0), columns=QMATRIX.index)
    scores = scores.mask(rng.random(scores.shape) < 0.3 * (name == "blanks"))
    own = pd.Series(background, name="x")[:n_students]
    given = {name: own if name == "groups" else own.to_frame()} if name in ("groups", "covariates") else {}
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        fit = md.LCDM(QMATRIX, starts=1, **MODELS[name]).fit(scores[:n_students], seed=run, **given)
        both = {
            "class": fit.profiles,
            "new students": fit.classify(scores[n_students:].clip(upper=scores[:n_students].max(), axis=1)),
        }
    found = {}
    for label, profiles in both.items():
        chances = profiles[["p_a", "p_b", "p_c"]].to_numpy()
        is_right = (chances > 0.5) == mastery[profiles.index.astype(int)]
        found[label] = np.maximum(chances, 1 - chances).mean() - is_right.mean()
    rates = mastery.mean(axis=0)
    return found | {"covered": ((fit.attributes["lower"] < rates) & (rates < fit.attributes["upper"])).mean()}


def held_out_loss(responses, qmatrix, run, **options):
    """The log loss and Brier score on a fifth of the answers of 30 random students, from a fit to the rest."""
    rng = np.random.default_rng(run)
    scores = responses.sample(30, random_state=run).astype(float)
    is_held = (rng.random(scores.shape) < 0.2) & scores.notna().to_numpy()
    with warnings.catch_warnings(action="ignore", category=md.MixdiagWarning):
        fit = md.LCDM(qmatrix, **options).fit(scores.mask(is_held))
    items = fit.model.steps.items
    predicted = (fit.posterior.to_numpy() @ fit.model.success.T).clip(0.01, 0.99)  # which spares maximum likelihood
    kept = scores.index.astype(str).get_indexer(fit.posterior.index.astype(str))
    errors = np.abs(scores.to_numpy()[kept][:, items] - predicted)[is_held[kept][:, items]]
    return {"log loss": -np.log(1 - errors).mean(), "brier": (errors**2).mean()}


def real_classes(folder, **options):
    qmatrix = pd.read_csv(folder / "qmatrix.csv", index_col=0)
    responses = pd.read_csv(folder / "responses.csv", index_col=0)[qmatrix.index]
    return pd.DataFrame(held_out_loss(responses, qmatrix, run, **options) for run in range(40))


if __name__ == "__main__":
    if sys.argv[1:] == ["models"]:
        rows = {name: pd.DataFrame(other_model(name, run) for run in range(30)).mean() for name in MODELS}
    elif sys.argv[1:] == ["ml"]:
        rows = {
            (items, truth): condition(30, items, truth, CLOSE_RUNS.get((items, 30), RUNS[30]), method="ml")
            for items, truth in product(ITEMS, TRUTHS)
        }
    elif sys.argv[1:]:
        cases = [(name, method) for name in ("ecpe", "probability") for method in ("ml", "auto")]
        rows = {(name, method): real_classes(Path(sys.argv[1], name), method=method).mean() for name, method in cases}
    else:
        rows = {}
        for items, n, truth in product(ITEMS, RUNS, TRUTHS):
            rows[".5", items, n, truth] = condition(n, items, truth, CLOSE_RUNS.get((items, n), RUNS[n]), starts=1)
        for name, items, n, truth in product(EXTREME_RATES, ["strong", "weak"], EXTREME_RUNS, TRUTHS):
            rows[name, items, n, truth] = condition(
                n, items, truth, EXTREME_RUNS[n], rates=EXTREME_RATES[name], starts=1
            )
    print(pd.DataFrame(rows).T.round(4).to_string())
