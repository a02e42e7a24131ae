"""Are the effects of mastery on topics right? Tests and essays are simulated, then analysed with default settings."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from mixdiag.core.errors import MixdiagWarning
from mixdiag.diagnosis import LCDM
from mixdiag.diagnosis.parameters import draw_responses
from mixdiag.features import Corpus
from mixdiag.features.design.matrices import Design
from mixdiag.topics import STM
from mixdiag.topics.estimation.inference import to_proportions
from mixdiag.topics.estimation.matching import match_topics
from mixdiag.topics.estimation.priors import neutral_covariance
from mixdiag.topics.simulation import simulate_counts
from pipelines.replication.running import SimulationStudy

_SKILLS = ["idea", "structure", "integration"]
_Q_ROWS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 2 + [[1, 1, 0], [1, 0, 1], [0, 1, 1]])
_N_TOPICS = 4
_SCHOOL_SIZE = 35
_POPULATION = 2_000_000
# Shifts of the topics' log odds. Mastering the third skill lowers the first topic's share by about 0.17.
_BY_MASTERY = np.array([-1.2, 0.0, -0.3])
_BY_COVARIATE = np.array([-0.3, 0.2, 0.0])
_BY_BOTH_SKILLS = np.array([0.0, 0.6, 0.0])


@dataclass(frozen=True)
class Condition:
    students: int = 2100
    items: int = 9
    words: int = 128
    effect: bool = True
    confounder: bool = False
    interaction: bool = False
    clustered: bool = False
    missing_by: str | None = None
    concentration: float = 0.1

    @property
    def formula(self) -> str:
        return " + ".join([*_SKILLS, *["background"] * self.confounder, *["idea:integration"] * self.interaction])

    @property
    def active_terms(self) -> list[str]:
        further = ["background"] * self.confounder + ["idea:integration"] * self.interaction
        return ["integration", *further] if self.effect else []


CONDITIONS = {
    "base": Condition(),
    "30 items": Condition(items=30),
    "500 students": Condition(students=500),
    "150 students": Condition(students=150),
    "30 words": Condition(words=30),
    "confounder": Condition(confounder=True),
    "missing by mastery": Condition(missing_by="mastery"),
    "missing by score": Condition(missing_by="score"),
    "clustered": Condition(clustered=True),
    "no effect": Condition(effect=False),
    "interaction": Condition(interaction=True),
    "300 students, 15 words": Condition(students=300, words=15),
    "overlapping topics": Condition(concentration=0.3),
}


def draw_students(condition: Condition, n_students: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Mastery, background and school of each student, and the mean log odds of their topics."""
    school = np.arange(n_students) // _SCHOOL_SIZE
    background, general = rng.standard_normal((2, n_students))
    means = np.zeros((n_students, _N_TOPICS - 1))
    if condition.confounder:
        general = 0.7 * background + np.sqrt(0.51) * general
        means += np.outer(background, _BY_COVARIATE)
    if condition.clustered:
        general = 0.6 * rng.standard_normal(school[-1] + 1)[school] + 0.8 * general
        means += 0.5 * rng.standard_normal((school[-1] + 1, _N_TOPICS - 1))[school]
    mastery = general[:, None] + rng.standard_normal((n_students, len(_SKILLS))) > 0
    means += condition.effect * np.outer(mastery[:, 2] - 0.5, _BY_MASTERY)
    means += condition.interaction * np.outer(mastery[:, 0] & mastery[:, 2], _BY_BOTH_SKILLS)
    students = pd.DataFrame(mastery.astype(float), columns=_SKILLS).assign(background=background, school=school)
    return students, means


def draw_test(students: pd.DataFrame, n_items: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Responses and Q-matrix. An item's logit rises from guessing to not slipping with the skills mastered."""
    names = [f"item_{j + 1}" for j in range(n_items)]
    qmatrix = np.resize(_Q_ROWS, (n_items, len(_SKILLS)))
    errors = rng.uniform(0.15, 0.3, (2, n_items))
    lowest, highest = np.log(errors / (1 - errors)) * [[1], [-1]]
    progress = (students[_SKILLS].to_numpy() @ qmatrix.T / qmatrix.sum(axis=1)) ** 1.5
    right = draw_responses(expit(lowest + (highest - lowest) * progress), rng)
    return pd.DataFrame(right, columns=names), pd.DataFrame(qmatrix, index=names, columns=_SKILLS)


@cache
def true_effects(condition: Condition) -> pd.DataFrame:
    """Terms x topics: the regression of true proportions on true mastery, in a very large population."""
    rng = np.random.default_rng(0)
    students, means = draw_students(condition, _POPULATION, rng)
    noise = rng.standard_normal(means.shape) @ np.linalg.cholesky(neutral_covariance(_N_TOPICS)).T
    design = Design.learn(students[:1000], condition.formula)
    matrix = design.matrix(students)
    proportions = (to_proportions(means + noise) + to_proportions(means - noise)) / 2
    effects = pd.DataFrame(np.linalg.solve(matrix.T @ matrix, matrix.T @ proportions), index=design.columns)
    return effects.drop("intercept").mul(effects.index[1:].isin(condition.active_terms), axis="index")


def run(name: str, rng: np.random.Generator) -> pd.DataFrame:
    condition = CONDITIONS[name]
    students, means = draw_students(condition, condition.students, rng)
    responses, qmatrix = draw_test(students, condition.items, rng)
    writers = np.flatnonzero(rng.random(len(students)) >= _chance_of_no_essay(condition, students, responses))
    essays = simulate_counts(rng, means=means[writers], length=condition.words, concentration=condition.concentration)
    used = np.flatnonzero(essays.counts.sum(axis=0))
    corpus = Corpus.from_counts(essays.counts[:, used], [f"word{v}" for v in used], ids=writers)
    with warnings.catch_warnings(action="ignore", category=MixdiagWarning):
        diagnosis = LCDM(qmatrix).fit(responses.rename_axis("id"))
        covariates = [diagnosis, students[["background", "school"]].rename_axis("id")]
        cluster = "school" if condition.clustered else "none"
        topics = STM(n_topics=_N_TOPICS, resamples=0).fit(
            corpus, covariates, prevalence=condition.formula, cluster=cluster
        )
        effects = topics.effects().query("term != 'intercept'")
    true_topic = np.argsort(match_topics(essays.topic_words[:, used], topics.model.topic_words))[effects["topic"] - 1]
    truth = true_effects(condition)
    true = truth.to_numpy()[truth.index.get_indexer(effects["term"]), true_topic]
    columns = ["method", "term", "estimate", "se", "lower", "upper", "p_value"]
    return effects[columns].assign(topic=true_topic + 1, true=true)


def _chance_of_no_essay(condition: Condition, students: pd.DataFrame, responses: pd.DataFrame) -> np.ndarray:
    match condition.missing_by:
        case "mastery":
            return np.where(students["integration"] == 1, 0.05, 0.45)
        case "score":
            return np.where(responses.mean(axis="columns") < 0.4, 0.6, 0.05)
    return np.zeros(len(students))


def summarize(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """One row for each condition and method. Rates are pooled over the coefficients that were given."""

    def figures(group: pd.DataFrame) -> pd.Series:
        given = group.dropna(subset="p_value")
        covered = given["true"].between(given["lower"], given["upper"])
        is_zero = given["true"] == 0
        largest = given.query("term == 'integration' and topic == 1 and true != 0")
        return pd.Series(
            {
                "true_effect": largest["true"].mean(),
                "mean_estimate": largest["estimate"].mean(),
                "relative_bias": largest["estimate"].mean() / largest["true"].mean() - 1,
                "coverage": covered.mean(),
                "coverage_of_nonzero": covered[~is_zero].mean(),
                "zero_rejected": (given["p_value"][is_zero] < 0.05).mean(),
                "withheld": 1 - len(given) / len(group),
            }
        )

    return {"recovery": rows.groupby(["condition", "method"], sort=False).apply(figures).reset_index()}


STUDY = SimulationStudy(conditions=tuple(CONDITIONS), runs=300, run=run, summarize=summarize)
