"""One column of the covariates or of the texts, for each document."""

from typing import Any

import pandas as pd

from mixdiag.features import Corpus
from mixdiag.topics.covariates.prevalence import gather_covariates
from mixdiag.topics.covariates.sources import as_sources


def column_of(corpus: Corpus, covariates: Any, name: str) -> pd.Series:
    """The column `name` in the order of the documents, blank where it is not known. Nobody is left out for it."""
    if name in corpus.extras and not any(name in source.table for source in as_sources(covariates)):
        return corpus.extras[name]
    joined = gather_covariates(corpus, covariates, formula="~ 1", also=[name])
    return joined.table.iloc[:, 0].set_axis(joined.rows).reindex(range(len(corpus))).set_axis(corpus.ids)


def is_attribute(covariates: Any, name: str) -> bool:
    """Whether the column `name` holds probabilities of mastery."""
    return any(source.mastery and name in source.mastery.attributes for source in as_sources(covariates))
