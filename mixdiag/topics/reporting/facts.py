"""The shape of a topic model's `summary.json`."""

from typing import TypedDict

from mixdiag.topics.effects.results import EffectFacts


class SearchFacts(TypedDict):
    """How the number of topics was chosen."""

    rule: str
    recommended: int
    n_documents: int
    threshold: float | None


class LengthFacts(TypedDict):
    """The texts' length in words, and the correlation of its logarithm with the rubric score."""

    mean: float
    median: float
    r_score: float | None


class TopicFacts(TypedDict, total=False):
    """The facts of one set of topics. A model saved by an earlier release lacks some."""

    n_topics: int
    n_stable: int | None
    topic_names: list[str]
    n_documents: int
    n_students: int
    n_read: int
    n_excluded: int
    n_non_answers: int
    n_shortened: int
    n_words: int
    n_tokens: int
    min_students: int  # behind each word. Under 5, the words may name a child
    losses: list[str]
    length: LengthFacts
    bound: float
    iterations: int
    converged: bool
    repaired_hessians: int
    starts: int
    resamples: int
    tol: float
    smoothing: float
    joint: bool
    terms: list[str]
    content: str | None
    prompt_column: str | None
    score_column: str | None
    sources: list[str]
    cosine: float
    held_out: float
    held_out_one_topic: float
    fit_seconds: float
    search: SearchFacts | None
    effects: EffectFacts
    cautions: list[str]


class PromptFacts(TypedDict):
    """The facts of topics that were fitted prompt by prompt."""

    prompt_column: str
    prompts: dict[str, TopicFacts]
    n_documents: int
    n_students: int
    n_excluded: int
    losses: list[str]
    cautions: list[str]
