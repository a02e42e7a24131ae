"""The workflows of `mixdiag fit-stm` and `mixdiag name-topics`, and scoring new essays."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, warn
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.core.saving import load
from mixdiag.data import Layout
from mixdiag.features import Analyzer, Corpus
from mixdiag.topics import STM, STMResult
from mixdiag.topics.reporting.naming import Names, with_names
from mixdiag.topics.reporting.summaries import topic_title
from mixdiag.topics.reporting.usage import topic_use
from pipelines.folders import read_folder
from pipelines.step import Step
from pipelines.workflows.mastery import parse_contrast, read_covariates


def fit_stm(
    texts: Any = "texts.csv",
    covariates: Any = (),
    *,
    n_topics: Any = None,
    layout: Layout | None = None,
    vocab: str | Path | None = None,
    mastery: Any = None,
    prevalence: str | None = None,
    cluster: str | None = None,
    weights: str | None = None,
    content: str | None = None,
    score_column: str | None = None,
    sources: Any = (),
    names: Names | None = None,
    contrasts: Sequence[str] = (),
    permutations: int | None = None,
    analyzer: Analyzer | None = None,
    min_count: int = 1,
    min_students: int = 2,
    min_length: int = 1,
    min_score: float | None = None,
    seed: int = DEFAULT_SEED,
    **model_options: Any,
) -> Step:
    """Fit topics to `texts`, or to LDA-C counts with their `vocab`. `model_options` are those of `mixdiag.STM`."""
    model = STM(n_topics, seed=seed, **{name: value for name, value in model_options.items() if value is not None})
    layout, analyzer = layout or Layout(), analyzer or Analyzer()
    compared = [parse_contrast(text) for text in contrasts]
    tables = as_list(covariates)
    known = read_covariates(tables, mastery, layout)
    filters: dict[str, Any] = {
        "min_count": min_count,
        "min_students": min_students,
        "min_length": min_length,
        "min_score": min_score,
    }
    if isinstance(texts, Corpus) or vocab is not None or _is_ldac(texts):
        if analyzer != Analyzer() or tuple(filters.values()) != (1, 2, 1, None):
            raise InputError("Ready counts are taken as they are. Drop the options for words and texts, or give texts.")
        corpus = texts if isinstance(texts, Corpus) else _read_ldac(texts, vocab)
    else:
        corpus = Corpus.from_texts(
            texts, analyzer=analyzer, layout=layout, score_column=score_column, sources=sources, **filters
        )
    columns = {"prevalence": prevalence, "cluster": cluster, "weights": weights, "content": content}
    result = model.fit(corpus, known, score_column=score_column, sources=sources, **columns)
    result = result.named(names) if names else result

    more = (
        {"contrasts": pd.concat([result.contrast(*pair) for pair in compared], ignore_index=True)} if compared else {}
    )
    if permutations:
        more["permutations"] = result.permutation_test(permutations)
    used = corpus.vocabulary.analyzer
    settings = {
        **asdict(model),
        **columns,
        "score_column": score_column,
        "contrasts": list(contrasts),
        "permutations": permutations,
        "analyzer": used and used.settings(),
        **(filters if used else {}),
        "layout": layout,
    }
    passages = (
        [each for each in sources.values() if isinstance(each, Path)] if isinstance(sources, Mapping) else sources
    )
    inputs = [texts, vocab, tables, mastery, passages]
    return Step.of(result, tables=result.tables() | more, inputs=inputs, settings=settings, seed=seed)


def name_topics(folder: str | Path, names: Names) -> Step:
    """Put `names` into the saved model and every table of the folder that `fit_stm` wrote. Nothing is fitted again."""
    result, written = load(folder), read_folder(folder)
    if not isinstance(result, STMResult):
        raise InputError(f"{folder} holds no topics. Name the folder that fit-stm wrote.")
    result = result.named(names)
    return Step.of(
        result,
        folder=Path(folder).resolve().name,
        tables={name: with_names(table, result.names) for name, table in written.tables.items()},
        student_tables={name: with_names(table, result.names) for name, table in written.student_tables.items()},
        facts=written.facts | {"topic_names": list(result.names)},
        settings=written.facts["settings"],
        seed=written.facts["seed"],
    )


def score(model: STMResult, new_data: Any, *, covariates: Sequence[Any] = (), layout: Layout | None = None) -> Step:
    """The topic proportions of new essays, or of LDA-C counts that have their `vocab.txt` beside them."""
    vocab = Path(new_data).with_name("vocab.txt") if _is_ldac(new_data) else None
    texts = new_data if vocab is None else _read_ldac(new_data, vocab)
    scores = model.score(texts, read_covariates(list(covariates), None, layout or Layout()), layout=layout)
    corpus, use = scores.corpus, topic_use(scores.proportions)
    assert corpus.unknown_share is not None
    warn(*model.findings.cautions)
    facts = {
        "n_topics": model.n_topics,
        "topic_names": list(model.names),
        "n_documents": len(corpus),
        "n_excluded": len(corpus.excluded),
        "n_with_covariates": int(scores.used_covariates.sum()),
        "unknown_share": float(corpus.unknown_share.mean()),
        "cautions": [*corpus.cautions, *model.findings.cautions],
    }
    lines = [
        f"Scored {len(corpus):,} texts; {len(corpus.excluded):,} left out. On average the model does not know "
        f"{facts['unknown_share']:.0%} of a text's words.",
        *(f"  {topic_title(row.topic, model.names)}: {row.mean:.0%}" for row in use.itertuples()),
    ]
    return Step(
        folder="scores",
        text="\n".join(lines),
        facts=facts,
        tables={"topic_use": with_names(use, model.names)},
        student_tables={name: with_names(table, model.names) for name, table in scores.student_tables().items()},
        inputs=[vocab],
    )


def _is_ldac(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".ldac"


def _read_ldac(counts: str | Path, vocab: str | Path | None) -> Corpus:
    if vocab is None:
        raise InputError(f"{counts} holds counts, which need their words. Name the vocabulary with --vocab FILE.")
    return Corpus.from_ldac(counts, vocab)
