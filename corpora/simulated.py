"""A simulated mixed-format study, with the true values that an analysis should recover."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from corpora.streetlights import material
from corpora.streetlights.essays import PATTERNS, SOURCES, group_words, write_essays
from mixdiag.core.errors import InputError
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.features.items.stem_measures import token_features

SKILLS = ("details", "vocabulary", "inference")

_STUDENTS_PER_SCHOOL = 58
_CLASSES_OF_A_SCHOOL = ("a", "b")
_SCHOOL_SHARE_OF_ABILITY = 0.1
# The log-odds of mastering each skill, at average ability and per standard deviation of it.
_SKILL_EASINESS = np.array([0.7, 0.2, -0.3])
_SKILL_SLOPE = 1.4

# The log-odds of a guess and of a slip, and per unit of each feature away from its mean over the items. The items are
# as weak as a classroom test's: they get about 87% of verdicts right.
_MEAN_LOG_ODDS = pd.Series({"guess": -0.68, "slip": -0.87})
_FEATURE_EFFECTS = pd.DataFrame(
    {"guess": [0.0, -2.2, -0.7], "slip": [0.025, 2.0, 0.0]}, index=["word_count", "long_word_share", "choose_two"]
)
_ITEM_RESIDUAL_SD = 0.15
_ONE_OF_TWO_SKILLS = 0.12  # the share of an item's rise in log-odds that one of its two skills brings

# The log-weight of each writing pattern (columns), for no mastery and for each skill.
_PATTERN_BASE = np.array([-0.7, 0.85, 0.0, 0.0])
_PATTERN_EFFECTS = np.array([[0.1, -1.1, 0.45, 0.45], [0.4, -0.2, 0.0, 0.0], [1.2, 0.0, -0.5, -0.5]])
_PATTERN_SD = 0.7
_PATTERN_SCHOOL_SD = 0.15
_MEDIAN_SENTENCES = 18

_ABSENT = 0.003  # of students
_SKIPPED = 0.005  # of answers
_NO_ESSAY = 0.02
_BLANK_ESSAY = 0.01


@dataclass(frozen=True, kw_only=True)
class Truth:
    """What the data were drawn from. Tables of students are indexed by id, and those of items by name."""

    profiles: pd.DataFrame  # students x skills, 0 or 1
    items: pd.DataFrame  # guess, slip
    coefficients: pd.DataFrame  # features x (guess, slip): log-odds per unit
    proportions: pd.DataFrame  # students x writing patterns
    effects: pd.DataFrame  # skills x writing patterns: the regression of `proportions` on `profiles`
    borrowing: pd.DataFrame  # of each written essay: words, and the shares copied, quoted and own, also by source
    group_words: Mapping[str, list[str]]  # the words of the everyday pattern that each group prefers


@dataclass(frozen=True, kw_only=True)
class SimulatedStudy:
    """The inputs of a study, indexed by student or item, and their `truth`."""

    responses: pd.DataFrame
    qmatrix: pd.DataFrame
    items: pd.DataFrame  # stem, choose_two
    texts: pd.DataFrame  # school, group, score, text
    students: pd.DataFrame  # school, group
    classes: pd.DataFrame  # class
    sources: Mapping[str, str]
    truth: Truth

    def files(self) -> dict[str, pd.DataFrame | str]:
        """The files of the study folder, by name. Tables are written without their index."""
        names = ("responses", "qmatrix", "items", "texts", "students", "classes")
        tables = {f"{name}.csv": getattr(self, name).reset_index() for name in names}
        return tables | {f"{name}.txt": text for name, text in self.sources.items()}


def simulated_study(seed: int = DEFAULT_SEED, *, n_students: int = 2323) -> SimulatedStudy:
    """Simulate a reading test of 30 items on three skills, and an essay on two passages."""
    if n_students < 10:
        raise InputError(f"n_students is {n_students}, but a study needs 10 or more.")
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"S{number:04}" for number in range(1, n_students + 1)], name="student")
    n_schools = max(n_students // _STUDENTS_PER_SCHOOL, 2)
    school = rng.integers(n_schools, size=n_students)
    groups = rng.choice(sorted(group_words()), n_students)
    students = pd.DataFrame({"school": [f"school_{number + 1:02}" for number in school], "group": groups}, index=ids)
    profiles = pd.DataFrame(_draw_profiles(school, n_schools, rng), index=ids, columns=SKILLS)

    items = pd.read_csv(io.StringIO(material("items.csv")), index_col="item")
    qmatrix = items["skills"].str.get_dummies(" ")[list(SKILLS)]
    parameters = _draw_item_parameters(items, rng)
    responses = _draw_responses(profiles, qmatrix, parameters, rng)

    proportions = _draw_proportions(profiles, school, n_schools, rng)
    texts, borrowing = _draw_texts(students, proportions, rng)
    design = np.column_stack([np.ones(n_students), profiles])
    truth = Truth(
        profiles=profiles,
        items=parameters,
        coefficients=_FEATURE_EFFECTS.copy(),
        proportions=proportions,
        effects=pd.DataFrame(np.linalg.lstsq(design, proportions)[0][1:], index=SKILLS, columns=PATTERNS),
        borrowing=borrowing,
        group_words=group_words(),
    )
    return SimulatedStudy(
        responses=responses,
        qmatrix=qmatrix,
        items=items[["stem", "choose_two"]],
        texts=texts,
        students=students,
        classes=_classes(students["school"]),
        sources={name: material(f"{name}.txt") for name in SOURCES},
        truth=truth,
    )


def _classes(schools: pd.Series) -> pd.DataFrame:
    """Deal each school's students to its classes in turn."""
    letters = np.take(_CLASSES_OF_A_SCHOOL, schools.groupby(schools).cumcount(), mode="wrap")
    return (schools.str.removeprefix("school_") + letters).to_frame("class")


def _draw_profiles(school: np.ndarray, n_schools: int, rng: np.random.Generator) -> np.ndarray:
    ability = rng.normal(0, np.sqrt(_SCHOOL_SHARE_OF_ABILITY), n_schools)[school]
    ability += rng.normal(0, np.sqrt(1 - _SCHOOL_SHARE_OF_ABILITY), len(school))
    return rng.binomial(1, expit(_SKILL_EASINESS + _SKILL_SLOPE * ability[:, None]))


def _draw_item_parameters(items: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    features = token_features(items["stem"], "en").join(items["choose_two"])[_FEATURE_EFFECTS.index]
    log_odds = _MEAN_LOG_ODDS + (features - features.mean()) @ _FEATURE_EFFECTS
    return expit(log_odds + rng.normal(0, _ITEM_RESIDUAL_SD, log_odds.shape))


def _draw_responses(
    profiles: pd.DataFrame, qmatrix: pd.DataFrame, parameters: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    mastered = profiles @ qmatrix.T  # students x items: how many of the item's skills
    rise = (mastered > 0) * np.where(mastered == qmatrix.sum(axis=1), 1, _ONE_OF_TWO_SKILLS)
    lowest, highest = logit(parameters["guess"]), -logit(parameters["slip"])
    right = expit(lowest + rise * (highest - lowest)) > rng.random(rise.shape)
    blank = (rng.random(rise.shape) < _SKIPPED) | (rng.random((len(rise), 1)) < _ABSENT)
    return right.astype("Int8").mask(blank).rename_axis(columns=None)


def _draw_proportions(
    profiles: pd.DataFrame, school: np.ndarray, n_schools: int, rng: np.random.Generator
) -> pd.DataFrame:
    weights = _PATTERN_BASE + profiles.to_numpy() @ _PATTERN_EFFECTS
    weights += rng.normal(0, _PATTERN_SCHOOL_SD, (n_schools, len(PATTERNS)))[school]
    weights += rng.normal(0, _PATTERN_SD, weights.shape)
    return pd.DataFrame(softmax(weights, axis=1), index=profiles.index, columns=PATTERNS)


def _draw_texts(
    students: pd.DataFrame, proportions: pd.DataFrame, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    n_students = len(students)
    n_sentences = np.maximum(rng.lognormal(np.log(_MEDIAN_SENTENCES), 0.45, n_students).round(), 2)
    # Rounding at a random offset gives each pattern its share of the sentences, on average exactly.
    edges = np.floor(proportions.to_numpy().cumsum(axis=1) * n_sentences[:, None] + rng.random((n_students, 1)))
    essays, borrowing = write_essays(np.diff(edges, prepend=0).astype(int), students["group"].tolist(), rng)
    merit = (
        1.6
        + 3 * proportions["argument"]
        - 1.3 * proportions["everyday"]
        + 0.6 * np.log(n_sentences / _MEDIAN_SENTENCES)
    )
    scores = (merit + rng.normal(0, 0.45, n_students)).round().clip(0, 4).astype(int)
    fate = rng.random(n_students)
    missing, written = fate < _NO_ESSAY, fate >= _NO_ESSAY + _BLANK_ESSAY
    texts = students.assign(score=scores * written, text=np.where(written, np.array(essays, dtype=object), ""))
    return texts[~missing].astype({"text": "str"}), borrowing.set_axis(students.index)[written]
