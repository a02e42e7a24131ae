"""Finding columns among the covariates and beside the texts, and joining them to documents."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError, listing
from mixdiag.data import Layout, exclusions, join_students, usable
from mixdiag.diagnosis import Mastery
from mixdiag.features import Corpus
from mixdiag.features.design.matrices import used_variables
from mixdiag.topics.covariates.sources import Source


@dataclass(frozen=True, kw_only=True, eq=False)
class Joined:
    """Documents with their columns."""

    corpus: Corpus  # the documents that stay; its `excluded` lists everyone else
    rows: np.ndarray  # their positions in the corpus as given
    table: pd.DataFrame  # documents x variables, with mastery as probabilities
    mastery: Mastery | None
    mastery_rows: np.ndarray  # each document's student in `mastery`
    mastery_is_complete: bool  # it came from a fitted model, and not from a table of probabilities


def known_columns(corpus: Corpus, sources: Iterable[Source]) -> pd.DataFrame:
    """An empty table with every column that can be named."""
    names = [*(name for source in sources for name in source.table), *corpus.extras]
    return pd.DataFrame(columns=list(dict.fromkeys(names)))


def spelled(name: str, known: pd.DataFrame) -> str:
    """The column of `known` that `name` means."""
    return used_variables(known, None, [name])[0]


def column_of(corpus: Corpus, sources: Sequence[Source], name: str) -> pd.Series:
    """The column `name` in the order of the documents, blank where it is not known. Nobody is left out for it."""
    name = spelled(name, known_columns(corpus, sources))
    return join(corpus, sources, [], optional=[name]).table[name]


def with_ids(corpus: Corpus, sources: Sequence[Source]) -> Corpus:
    """Counts that came without ids line up with the first table, row by row."""
    if not (corpus.by_position and sources):
        return corpus
    first = sources[0]
    if len(first.table) != corpus.n_read or first.is_fitted:
        raise InputError(
            f"{corpus.source} has {corpus.n_read:,} documents and no ids, so the first covariates must be a table with "
            f"one row for each, in the same order. {first.name} has {len(first.table):,} students"
            f"{', and is a diagnosis' if first.is_fitted else ''}."
        )
    return corpus.with_ids(first.table.index)


def join(
    corpus: Corpus,
    sources: Sequence[Source],
    needed: Sequence[str],
    *,
    optional: Sequence[str] = (),
    labels: Collection[str | None] = (),
    weights: str | None = None,
    layout: Layout | None = None,
    elsewhere: Iterable[str] = (),
) -> Joined:
    """Join the `needed` and `optional` columns by id. A blank in the former, or a weight of 0, leaves a document out.

    With a `layout` the needed columns are checked, of which the `labels` hold mere names. Students who wrote
    `elsewhere`, on another prompt, are not listed as lacking a text.
    """
    homes = {name: _home(name, sources, corpus) for name in [*needed, *optional]}
    diagnoses = [source for source in sources if source.mastery is not None and source in homes.values()]
    if len(diagnoses) > 1:
        raise InputError(f"Mastery comes from {listing(source.name for source in diagnoses)}. Give one diagnosis.")
    set_aside = list(dict.fromkeys([*corpus.excluded.iloc[:, 0], *elsewhere]))
    found: dict[Source, np.ndarray] = {}
    unmatched = []
    for source in (source for source in sources if source in homes.values()):
        match = join_students(
            corpus.ids,
            source.table.index,
            left_source=corpus.source,
            right_source=source.name,
            set_aside=set_aside,
            were_tested=source in diagnoses,
        )
        found[source] = np.full(len(corpus), -1)
        found[source][match.left_rows] = match.right_rows
        if any(homes[name] is source for name in needed):
            unmatched.append(match.excluded[~match.excluded.iloc[:, 0].isin(set_aside)])
    columns = {
        name: corpus.extras[name].array if home is None else home.table[name].array.take(found[home], allow_fill=True)
        for name, home in homes.items()
    }
    table = pd.DataFrame(columns, index=corpus.ids)

    mastery_rows = found[diagnoses[0]] if diagnoses else np.zeros(len(corpus), int)
    stays = mastery_rows >= 0 if any(homes[name] in diagnoses for name in needed) else np.ones(len(corpus), bool)
    rows = np.flatnonzero(stays)
    table = table.iloc[rows]
    if layout is not None and (observed := [name for name in needed if homes[name] not in diagnoses]):
        table = table.assign(**dict(usable(table[observed], layout, labels=labels).items()))
    reasons = {f'"{name}" is blank': table[name].isna().to_numpy() for name in needed}
    if weights:
        reasons[f'zero in "{weights}"'] = (table[weights] == 0).to_numpy(bool, na_value=False)
    leaves = np.any([np.zeros(len(table), bool), *reasons.values()], axis=0)
    if leaves.all():
        raise InputError(f"No student has a text and a value for each of {listing(needed)}. Use fewer covariates.")

    rows = rows[~leaves]
    kept = corpus if len(rows) == len(corpus) else corpus.take(rows)
    later = [listed[~listed.iloc[:, 0].isin(kept.ids)] for listed in unmatched if len(listed)]
    later += [exclusions(table.index[blank], reason) for reason, blank in reasons.items() if blank.any()]
    if later:
        more = pd.concat(later)
        kept = replace(
            kept, excluded=pd.concat([kept.excluded, more.drop_duplicates(more.columns[0])], ignore_index=True)
        )
    return Joined(
        corpus=kept,
        rows=rows,
        table=table[~leaves],
        mastery=diagnoses[0].mastery if diagnoses else None,
        mastery_rows=mastery_rows[rows],
        mastery_is_complete=any(source.is_fitted for source in diagnoses),
    )


def _home(name: str, sources: Sequence[Source], corpus: Corpus) -> Source | None:
    """The source of a column, or None for the corpus's own."""
    homes = [source for source in sources if name in source.table]
    if len(given := [home for home in homes if home.survey is None]) > 1:
        raise InputError(f'Column "{name}" is in {listing(home.name for home in given)}. Keep it in one of them.')
    if given or name in corpus.extras:
        return given[0] if given else None
    if not homes:
        raise InputError(f'The model needs the covariate "{name}", which none of the tables has. Add its table.')
    return homes[0]
