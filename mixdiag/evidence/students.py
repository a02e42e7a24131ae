"""Students classified from their items and their writing, and the confidential tables about them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypedDict, TypeVar

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.diagnosis.classification import Classification
from mixdiag.evidence.reading.reader import UNTRUSTED
from mixdiag.evidence.weighing.odds import SURPRISE, Odds, with_evidence
from mixdiag.evidence.weighing.readings import Readings

Value = TypeVar("Value")

_MANY_UNTRUSTED = 0.1  # of the answers
_LEAST_CHANCE = 0.05  # that a rating changes a verdict, for the answer to be worth a rater's time


class WriterFacts(TypedDict):
    """How much writing there was, and whether any probability rests on it."""

    verdicts_use_writing: bool
    n_writers: int
    n_texts: int
    n_texts_listed: int | None  # None where the writers are too few to be described


@dataclass(frozen=True, eq=False, kw_only=True)
class WithWriting(Classification):
    """A classification in which writing counts too.

    Attributes
    ----------
    by_items : Classification
        The same students from their items alone.
    readings : Readings
        What was read in their answers.
    odds : Odds
        What that is worth.
    """

    by_items: Classification
    readings: Readings
    odds: Odds

    @classmethod
    def of(cls, by_items: Classification, readings: Readings, odds: Odds) -> "WithWriting":
        """Add writing to a classification."""
        shared = {field.name: getattr(by_items, field.name) for field in fields(Classification)}
        return cls(**shared, by_items=by_items, readings=readings, odds=odds)

    @cached_property
    def log_odds(self) -> np.ndarray:
        """Students x attributes: what writing adds."""
        return self.readings.evidence(self.odds, self.model.steps.expand(self.sample.scores))

    def _by_block(self, read: Callable[[slice, np.ndarray], Value]) -> Iterator[Value]:
        log_odds, patterns = self.log_odds, self.model.patterns[self._posterior_of.classes]
        return super()._by_block(lambda rows, known: read(rows, with_evidence(known, log_odds[rows], patterns)))

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """The table of `profiles.csv`, which ends with what the items alone say and with `used_writing`."""
        names = [name for attribute in self.model.qmatrix.attributes for name in (f"p_{attribute}", attribute)]
        alone = self.by_items.profiles[names].add_suffix("_items")
        return pd.concat([super().profiles, alone], axis=1).assign(used_writing=self.log_odds.any(axis=1))

    def n_changed(self) -> np.ndarray:
        """By attribute, how many verdicts are not those of the items alone."""
        names = list(self.model.qmatrix.attributes)
        now, alone = (table[names].fillna(-1).to_numpy(int) for table in (self.profiles, self.by_items.profiles))
        return (now != alone).sum(axis=0)

    def facts(self) -> WriterFacts:
        """The entries of `summary.json`."""
        n_writers = int(self.readings.table["student"].nunique())
        n_listed = int((self.readings.table["reason"] != "").sum())
        return {
            "verdicts_use_writing": bool(self.log_odds.any()),
            "n_writers": n_writers,
            "n_texts": len(self.readings.table),
            "n_texts_listed": n_listed if n_writers >= FEWEST_STUDENTS else None,
        }

    def writing_cautions(self) -> Iterator[str]:
        """A caution if many texts are unlike those that the model knows."""
        reasons = self.readings.table["reason"]
        if self.facts()["n_texts_listed"] and (share := reasons.isin(UNTRUSTED).mean()) > _MANY_UNTRUSTED:
            yield (
                f"{share:.0%} of the texts are unlike the usual answers, and raise nobody's probability. Check that "
                "they answer the same prompt, and read writing_review.csv."
            )

    def tables(self) -> dict[str, pd.DataFrame]:
        """`writing_evidence` and `writing_review`; with raters' scores, `predicted_scores` and `rate_next`."""
        answers, attributes = self.readings.table, self.model.qmatrix.attributes
        answers = answers.sort_values(["student", "prompt"]).astype({"words": int})
        evidence = pd.DataFrame(self.log_odds, self.sample.ids, [f"log_odds_{name}" for name in attributes])
        tables = {
            "writing_evidence": evidence[self.readings.has_writing].reset_index(),
            "writing_review": self._by_id(answers[answers["reason"] != ""], "reason", "words"),
        }
        if len(rated := answers.dropna(subset="expected_score")):
            unrated = rated[rated["score"].isna()]
            unrated = unrated.assign(chance_of_change=self._chance_of_change(unrated))
            wanted = unrated[(unrated["chance_of_change"] >= _LEAST_CHANCE) | unrated["reason"].isin(UNTRUSTED)]
            wanted = wanted.sort_values("chance_of_change", ascending=False, kind="stable")
            tables["predicted_scores"] = self._by_id(rated, "score", "predicted_score", "expected_score", "sd")
            tables["rate_next"] = self._by_id(wanted, "chance_of_change", "predicted_score", "sd", "reason")
        return tables

    def _by_id(self, answers: pd.DataFrame, *columns: str) -> pd.DataFrame:
        has_prompts = (self.readings.table["prompt"] != "").any()
        shown = answers[["prompt", *columns] if has_prompts else list(columns)]
        return shown.set_axis(self.sample.ids[answers["student"]]).reset_index(allow_duplicates=True)

    def _chance_of_change(self, unrated: pd.DataFrame) -> np.ndarray:
        """For each answer, the chance that its rating would turn the verdict that is nearest to turning."""
        mastery = self.profiles[[f"p_{name}" for name in self.model.qmatrix.attributes]].to_numpy()
        distances = np.abs(logit(mastery[unrated["student"]]))
        spreads = np.outer(np.sqrt(unrated["variance"]), self.odds.slopes[SURPRISE])
        return np.asarray(ndtr(-distances / np.maximum(spreads, 1e-9)).max(axis=1))
