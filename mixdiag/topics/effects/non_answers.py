"""Who wrote no answer. Such texts are kept out of the topics, and are a finding of their own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_STUDENTS, pool_small_groups
from mixdiag.features import Corpus
from mixdiag.topics.covariates.prevalence import Covariates
from mixdiag.topics.effects.corrected import Corrected
from mixdiag.topics.effects.results import tested_terms

_Count = tuple[str, str, float, float]  # variable, level, texts, non-answers

_MOST_VALUES = 12  # of a number that is taken as groups


def non_answer_tables(covariates: Covariates) -> dict[str, pd.DataFrame]:
    """`non_answers`, by mastery and group, and `non_answer_effects` of the terms; neither if there are none."""
    corpus = covariates.corpus
    if corpus.non_answers is None or corpus.read_extras is None or not corpus.non_answers.any():
        return {}
    flags = corpus.non_answers.to_numpy(float)
    every_text = Corpus.from_counts(np.ones((len(flags), 1)), ["text"], ids=corpus.non_answers.index)
    everyone = covariates.request.covariates_of(replace(every_text, extras=corpus.read_extras, source=corpus.source))
    rows: list[_Count] = [("", "", len(flags), flags.sum())]
    flags = flags[everyone.rows]
    corrected = Corrected(everyone)
    rows += [*_by_mastery(corrected, flags), *_by_group(everyone, flags)]
    counts = pd.DataFrame(rows, columns=["variable", "level", "texts", "non_answers"])
    tables = {"non_answers": counts.assign(share=counts["non_answers"] / counts["texts"])}
    # A handful of non-answers gives no valid test, and their mean on a covariate could be worked out from a slope.
    if everyone.prevalence.variables and everyone.table.index[flags > 0].nunique() >= FEWEST_STUDENTS:
        tables["non_answer_effects"] = tested_terms(corrected.estimate(flags[:, None])[0])
        tables["non_answer_effects"].insert(0, "term", everyone.prevalence.columns)
    return tables


def _by_mastery(corrected: Corrected, flags: np.ndarray) -> Iterator[_Count]:
    """Expected counts. The shares come from a regression on the probability of mastery, which misclassifies nobody."""
    covariates = corrected.covariates
    if corrected.not_identified:
        return
    for name in covariates.prevalence.attributes:
        masters = covariates.table[name].to_numpy(float)
        statuses = np.column_stack([1 - masters, masters])
        if statuses[~covariates.table.index.duplicated()].sum(axis=0).round().min() >= FEWEST_STUDENTS:
            texts = statuses.sum(axis=0)
            counts = (np.linalg.lstsq(statuses, flags)[0] * texts).clip(0, flags.sum())
            yield from zip([name] * 2, ["non-master", "master"], texts.round(1), counts.round(1), strict=True)


def _by_group(covariates: Covariates, flags: np.ndarray) -> Iterator[_Count]:
    request = covariates.request
    table = covariates.table.assign(**dict(covariates.prevalence.design.values(covariates.table).items()))
    for name in dict.fromkeys([*request.variables, *request.also, *filter(None, [request.prompt])]):
        column = table[name]
        is_attribute = covariates.mastery is not None and name in covariates.mastery.attributes
        if is_attribute or (pd.api.types.is_numeric_dtype(column) and column.nunique() > _MOST_VALUES):
            continue
        labels = column.astype(str).str.removesuffix(".0")
        groups = pool_small_groups(labels, table.index.to_series()).to_numpy()
        for level, own in pd.Series(flags).groupby(groups):
            yield name, str(level), len(own), own.sum()
