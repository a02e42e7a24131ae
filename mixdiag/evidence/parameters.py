"""What is learnt about writing: all that is needed to weigh new students' texts, and nothing of any one student."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.inputs import TableSource
from mixdiag.core.saving import saved
from mixdiag.data import Layout, Texts
from mixdiag.diagnosis.classification import Classification
from mixdiag.evidence.reading.answers import NO_COLUMN, read_answers
from mixdiag.evidence.reading.reader import Reader
from mixdiag.evidence.students import WithWriting
from mixdiag.evidence.weighing.odds import Odds
from mixdiag.evidence.weighing.readings import Readings


@saved("evidence.model")
@dataclass(frozen=True, kw_only=True, eq=False)
class WritingModel:
    """Turns texts into evidence.

    Attributes
    ----------
    readers : mapping
        By prompt. The prompt is "" where the texts named none.
    odds : Odds
        What their readings are worth.
    sources : ndarray
        The hashes of the runs of words in the passages.
    item_of_prompt : mapping
        The prompts that are also items. An answer with a score on its item is not read.
    prompt_column, score_column : str
        The columns of the texts that were used; "none" or "" if there were none.
    seed : int
        Of the folds.
    """

    readers: Mapping[str, Reader]
    odds: Odds
    sources: np.ndarray
    item_of_prompt: Mapping[str, str]
    prompt_column: str
    score_column: str
    seed: int

    def add_to(self, by_items: Classification, writing: TableSource | Texts, layout: Layout | None) -> WithWriting:
        """Classify new students from their `writing` too. It needs no raters' scores, but uses those that it has."""
        sample = by_items.sample
        answers = read_answers(
            writing,
            sample,
            by_items.model.qmatrix.items,
            prompt=self.prompt_column,
            score_column=NO_COLUMN if self.score_column == NO_COLUMN else (self.score_column,),
            layout=layout,
            seed=self.seed,
        )
        table = answers.without_scored(sample, by_items.model.qmatrix.items, self.item_of_prompt).table
        unknown = sorted(set(table["prompt"]) - {*self.readers, *self.item_of_prompt}) if self.readers else []
        if unknown and len(unknown) == answers.table["prompt"].nunique():
            raise InputError(
                f"{answers.source} answers {listing(unknown)}, but the model reads {listing(self.readers)}."
            )
        if unknown:
            warn(f"The model cannot read answers to {listing(unknown)}, so they are not used.")
        blocks = [
            block
            for prompt, reader in self.readers.items()
            for block in reader.read(table[table["prompt"] == prompt], self.sources)
        ]
        return WithWriting.of(by_items, Readings.gather(blocks, len(sample.ids), len(self.odds.base)), self.odds)
