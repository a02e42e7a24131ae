"""The written answers of the students in a diagnosis, with their prompts and any raters' scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, option
from mixdiag.core.inputs import TableSource
from mixdiag.core.progress import note
from mixdiag.data import Layout, Texts, as_texts, find_column, join_students
from mixdiag.data.columns.names import first_named, name_key
from mixdiag.evidence.reading.words import hashed
from mixdiag.features.borrowing.sources import names_a_prompt
from mixdiag.latent.sample import Sample

NO_COLUMN = "none"
SCORE_NAMES = ("score",)
N_FOLDS = 10

_MOST_JOINED = 0.05  # of the rows; more repeated ids than this are answers to several prompts
_FEWEST_ALIKE = 20  # students, on whom a rating must agree with an item to be taken for it
_ALIKE = 0.98


@dataclass(frozen=True, kw_only=True, eq=False)
class Answers:
    """One answer for each student and prompt.

    Attributes
    ----------
    table : DataFrame
        `student` (a row of the sample), `prompt`, `text`, `score` (or NaN) and `fold`, in an order that the ids fix.
    source : str
        What messages call the input.
    prompt_column, score_column : str
        The columns that were read, as `read_answers` takes them.
    n_unmatched : int
        The writers who are not in the sample.
    """

    table: pd.DataFrame
    source: str
    prompt_column: str
    score_column: str
    n_unmatched: int

    def repeating_items(self, sample: Sample, items: Sequence[str]) -> dict[str, str]:
        """For each prompt whose answers are also an item of the test, that item: it has its name, or its scores."""
        by_name = {name_key(item): item for item in items}
        found = {}
        for prompt, answers in self.table.groupby("prompt"):
            rated = answers.dropna(subset="score")
            scores = sample.scores[rated["student"]]
            n_both = (scores >= 0).sum(axis=0)
            agreement = (scores == rated[["score"]].to_numpy()).sum(axis=0) / np.maximum(n_both, _FEWEST_ALIKE)
            if name_key(str(prompt)) in by_name:
                found[str(prompt)] = by_name[name_key(str(prompt))]
            elif agreement.max() >= _ALIKE:
                found[str(prompt)] = items[agreement.argmax()]
        return found

    def without_scored(self, sample: Sample, items: Sequence[str], item_of_prompt: Mapping[str, str]) -> "Answers":
        """Leave out the answers whose writers have a score on the item that they repeat."""
        columns = pd.Index(items).get_indexer(self.table["prompt"].map(item_of_prompt))
        is_scored = (columns >= 0) & (sample.scores[self.table["student"], columns] >= 0)
        return replace(self, table=self.table[~is_scored])


def read_answers(
    source: TableSource | Texts,
    sample: Sample,
    items: Sequence[str],
    *,
    prompt: str | None,
    score_column: str | Sequence[str],
    layout: Layout | None,
    seed: int,
) -> Answers:
    """Read the texts of the students in `sample`. Blank ones are no answers, and those to one prompt are joined.

    `prompt` is a column, "none", "" if there is one answer a student, or None to find out. `score_column` is a name
    that must be there, "none", or the names that it may have.
    """
    if not sample.ids.is_unique:
        raise InputError(f"Writing belongs to single students, so it cannot go with {option('counts')}.")
    texts = as_texts(source, replace(layout or Layout(), long=True))
    prompt = _find_prompt(texts, items) if prompt is None else prompt and _column(texts, prompt)
    if not prompt and texts.texts.index.duplicated().mean() > _MOST_JOINED:
        raise InputError(
            f"{texts.source} has several texts for a student, and no column that says what each answers. Fit with "
            f"{option('prompt', 'COLUMN')}, or with {option('prompt', NO_COLUMN)} to join texts that are not items."
        )
    score_column = _column(texts, score_column)
    join = join_students(texts.texts.index, sample.ids, left_source=texts.source, right_source="the responses")
    table = pd.DataFrame(
        {"prompt": _prompts(texts, prompt), "text": texts.texts.array, "score": _scores(texts, score_column)}
    )
    table = table.iloc[join.left_rows].assign(student=join.right_rows)
    table = _one_for_each_prompt(table[table["text"] != ""])
    # Folds go by the id, so that a student who is scored later meets the same weights, which never saw their items.
    keys = hashed((sample.ids.str.casefold().str.lstrip("0") + f" {seed}").tolist())[table["student"]]
    table = table.assign(fold=(keys % N_FOLDS).astype(int)).iloc[np.argsort(keys, kind="stable")]
    n_unmatched = texts.texts.index.nunique() - len(np.unique(join.right_rows))
    if n_unmatched:
        note(f"{texts.source}: {n_unmatched:,} writers have no responses. Writing alone diagnoses nobody.")
    return Answers(
        table=table.reset_index(drop=True),
        source=texts.source,
        prompt_column=prompt,
        score_column=score_column,
        n_unmatched=n_unmatched,
    )


def _find_prompt(texts: Texts, items: Sequence[str]) -> str:
    """The column that holds items' names, or else one that is named like a prompt; "" if there is none."""
    keys = {name_key(item) for item in items}
    columns = {str(name): values for name, values in texts.extras.items() if values.nunique() <= len(values) / 2}
    worded = {name: values.dropna().unique() for name, values in columns.items() if values.dtype.kind not in "iufb"}
    holding = [name for name, levels in worded.items() if keys & {name_key(str(level)) for level in levels}]
    return next(iter([*holding, *filter(names_a_prompt, columns)]), "")


def _column(texts: Texts, named: str | Sequence[str]) -> str:
    if isinstance(named, str):
        return NO_COLUMN if named.lower() == NO_COLUMN else find_column(texts.extras, named)
    found = first_named(named, list(texts.extras.columns))
    return NO_COLUMN if found is None else str(texts.extras.columns[found])


def _prompts(texts: Texts, column: str) -> np.ndarray:
    if column in ("", NO_COLUMN):
        return np.full(len(texts.texts), "", object)
    prompts = texts.extras[column]
    if len(unplaced := prompts[prompts.isna().to_numpy() & (texts.texts != "").to_numpy()]):
        raise InputError(f'{texts.source}, id "{unplaced.index[0]}": "{column}" is blank. Say what the text answers.')
    return prompts.convert_dtypes().astype("str").to_numpy(object)


def _scores(texts: Texts, column: str) -> np.ndarray:
    if column == NO_COLUMN:
        return np.full(len(texts.texts), np.nan)
    given = texts.extras[column]
    scores = pd.to_numeric(given.astype(object), errors="coerce").to_numpy(float)
    if len(wrong := given[~np.isfinite(scores) & given.notna().to_numpy()]):
        raise InputError(
            f'{texts.source}, id "{wrong.index[0]}", column "{column}": found "{wrong.iloc[0]}", but a rater\'s score '
            f"must be a number or blank. To use no scores, give {option('score_column', NO_COLUMN)}."
        )
    return scores


def _one_for_each_prompt(table: pd.DataFrame) -> pd.DataFrame:
    repeats = table.duplicated(["student", "prompt"], keep=False)
    if not repeats.any():
        return table
    parts = table[repeats].sort_values("text").groupby(["student", "prompt"], as_index=False)
    return pd.concat([table[~repeats], parts.agg({"text": "\n".join, "score": "mean"})])
