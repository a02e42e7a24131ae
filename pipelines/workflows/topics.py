"""The workflows of `mixdiag fit-stm` and `mixdiag name-topics`, and scoring new essays."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import pandas as pd

from mixdiag.core.arguments import as_list
from mixdiag.core.cautions import introduced
from mixdiag.core.errors import InputError, option, warn
from mixdiag.core.inputs import FilePath, TableSource
from mixdiag.core.privacy import FEWEST_AUTHORS, FEWEST_STUDENTS
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.core.saving import load
from mixdiag.data import Layout, losses
from mixdiag.diagnosis import LCDMResult
from mixdiag.features import Analyzer, Corpus, measure_borrowing
from mixdiag.features.borrowing.sources import Sources, source_files
from mixdiag.latent.survey_options import shows_survey_options, survey_settings, take_survey_options
from mixdiag.topics import STM, PromptResults, STMResult
from mixdiag.topics.by_prompt import Answers, Tables, sources_by_prompt, stacked
from mixdiag.topics.covariates.joining import column_of
from mixdiag.topics.covariates.sources import CovariateSource, CovariateSources, as_sources
from mixdiag.topics.effects.results import Setting
from mixdiag.topics.parameters import Scores
from mixdiag.topics.reporting.naming import Names, topic_title, with_names
from mixdiag.topics.reporting.usage import topic_use
from pipelines.folders import read_folder
from pipelines.step import Step
from pipelines.workflows.mastery import parse_contrast, read_covariates
from pipelines.workflows.roster import with_roster

_ABOUT_TOPICS = ["topic", "stable", "label", "words", "frex_words", "topic_name"]


@shows_survey_options
def fit_stm(
    texts: TableSource | Corpus = "texts.csv",
    covariates: CovariateSources = (),
    *,
    n_topics: int | str | Iterable[int] | None = None,
    prevalence: str | None = None,
    prompt: str | None = None,
    content: str | None = None,
    score_column: str | None = None,
    sources: Sources = (),
    question: Sequence[str] = (),
    mastery: FilePath | None = None,
    names: Names | None = None,
    contrasts: Sequence[str] = (),
    permutations: int | None = None,
    layout: Layout | None = None,
    vocab: str | Path | None = None,
    analyzer: Analyzer | None = None,
    min_count: int = 1,
    min_students: int = FEWEST_AUTHORS,
    min_length: int = 1,
    min_score: float | None = None,
    seed: int = DEFAULT_SEED,
    **model_options: float | bool | str | None,
) -> Step:
    """Fit topics and their effects. The step writes `stm/`.

    Parameters
    ----------
    texts : path, table or Corpus, default "texts.csv"
        Written answers, or LDA-C counts.
    covariates : paths, tables or a diagnosis, optional
        A file of profiles stands for the diagnosis that wrote it.
    n_topics, seed
        As in `mixdiag.STM`.
    prevalence, prompt, content, score_column, sources, question, layout
        As in `mixdiag.STM.fit`.
    mastery : path, optional
        The folder of the diagnosis, if it is not `lcdm` beside the profiles.
    names : mapping or list, optional
        For the topics, as in `STMResult.named`.
    contrasts : list of str, optional
        Such as `"a=1, b=1 vs a=0, b=0"`.
    permutations : int, optional
        Also test the effects by so many permutations.
    vocab : path, optional
        The words of LDA-C counts, one a line.
    analyzer, min_count, min_students, min_length, min_score
        As in `mixdiag.Corpus.from_texts`.
    **model_options
        The other parameters of `mixdiag.STM`.

    Returns
    -------
    Step
    """
    survey = take_survey_options(model_options)
    given = {name: value for name, value in model_options.items() if value is not None}
    model = STM(n_topics, seed=seed, **given)  # type: ignore[arg-type]  # it checks them
    layout = layout or Layout()
    compared = [parse_contrast(text) for text in contrasts]
    tables = as_list(covariates)
    known = read_covariates(tables, mastery, layout)
    filters = {"min_count": min_count, "min_students": min_students, "min_length": min_length, "min_score": min_score}
    writing = texts
    if isinstance(texts, Corpus) or vocab is not None or _is_ldac(texts):
        if analyzer not in (None, Analyzer()) or tuple(filters.values()) != (1, FEWEST_AUTHORS, 1, None):
            raise InputError("Ready counts are taken as they are. Drop the options for words and texts, or give texts.")
        writing = texts if isinstance(texts, Corpus) else _read_ldac(str(texts), vocab)
    columns = {"prevalence": prevalence, "content": content, "score_column": score_column}
    count = partial(Corpus.from_texts, analyzer=analyzer, score_column=score_column, sources=sources, **filters)  # type: ignore[arg-type]
    options = {"sources": sources, "question": question or None, "layout": layout, "count": count, **columns, **survey}
    fit: Callable[..., STMResult | PromptResults] = model.fit
    result = fit(writing, known, prompt=prompt, **options)
    result = result.named(names) if names else result  # type: ignore[arg-type]  # each checks the form of its names

    parts = _parts(result)
    asked = {key: _asked_tables(part, compared, permutations, parts.values()) for key, part in parts.items()}
    used = next(iter(parts.values())).model.vocabulary.analyzer
    settings = {
        **asdict(model),
        **columns,
        **survey_settings(survey),
        "prompt": prompt,
        "contrasts": list(contrasts),
        "permutations": permutations,
        "analyzer": used and used.settings(),
        **(filters if used else {}),
        **((isinstance(texts, Corpus) and texts.limits) or {}),
        "min_students": _min_students(result),
        "layout": layout,
    }
    diagnosis = next((each for each in known if isinstance(each, LCDMResult)), None)
    return Step.of(
        result,
        facts={**result.facts(), "diagnosis_log_likelihood": diagnosis and diagnosis.facts()["log_likelihood"]},
        tables=result.tables() | (stacked(asked) if isinstance(result, PromptResults) else asked[""]),
        inputs=[texts, vocab, tables, mastery, *source_files(sources)],
        settings=settings,
        seed=seed,
    )


def name_topics(folder: str | Path, names: Names) -> Step:
    """Put names into the saved model and every table of a folder that `fit_stm` wrote. Nothing is fitted again.

    Parameters
    ----------
    folder : path
        Such as `stm`.
    names : mapping or list
        Such as `{1: "Copying"}`. With prompts: `{"essay 1:2": "Copying"}`.

    Returns
    -------
    Step
    """
    result = load(folder)
    written = read_folder(folder)
    if not isinstance(result, STMResult | PromptResults):
        raise InputError(f"{folder} holds no topics. Name the folder that fit-stm wrote.")
    named = result.named(names)  # type: ignore[arg-type]  # each checks the form of its names
    facts = named.facts()
    return Step.of(
        named,
        folder=Path(folder).resolve().name,
        tables={name: _renamed(table, named) for name, table in written.tables.items()},
        student_tables={name: _renamed(table, named) for name, table in written.student_tables.items()},
        facts=written.facts | {key: value for key, value in facts.items() if key in ("topic_names", "prompts")},
        settings=written.facts["settings"],
        seed=written.facts["seed"],
    )


def score(
    model: STMResult | PromptResults,
    new_data: TableSource,
    *,
    covariates: Sequence[CovariateSource] = (),
    sources: Sources = (),
    classes: str | None = None,
    use_background: bool = False,
    layout: Layout | None = None,
) -> Step:
    """The topic proportions of new essays, or of LDA-C counts that have their `vocab.txt` beside them."""
    vocab = Path(str(new_data)).with_name("vocab.txt") if _is_ldac(new_data) else None
    texts = new_data if vocab is None else _read_ldac(str(new_data), vocab)
    known = read_covariates(covariates, None, layout)
    if isinstance(model, STMResult):
        scores = {"": model.score(texts, known, use_background=use_background, layout=layout)}
        step = _scored(model, scores[""], sources)
    else:
        answers, prompts = model.sort(texts, layout)
        scores = {each: model[each].score(answers.to(each), known, use_background=use_background) for each in prompts}
        step = _scored_by_prompt(model, answers, scores, sources)
    warn(*(caution for caution in step.facts["cautions"] if caution in model.facts()["cautions"]))
    if (fewest := _min_students(model)) < FEWEST_AUTHORS:  # the scores show the topics' words, so `share` must know
        step = replace(step, settings={"min_students": fewest})
    columns = pd.concat(_beside(each.corpus, known, classes) for each in scores.values())
    return with_roster(replace(step, inputs=[vocab, *source_files(sources)]), columns, classes=classes)


def _beside(corpus: Corpus, known: CovariateSources, classes: str | None) -> pd.DataFrame:
    """The columns beside the texts, and that of the `classes` wherever it is."""
    if classes is None:
        return corpus.extras
    column = column_of(corpus, as_sources(known), classes)
    return corpus.extras.assign(**{str(column.name): column.array})


def _scored(model: STMResult, scores: Scores, sources: Sources) -> Step:
    corpus = scores.corpus
    assert corpus.unknown_share is not None
    borrowing = measure_borrowing(corpus, sources) if sources else None
    own = model.tables()["topic_summary"]
    tables = {"topic_summary": own[own.columns.intersection(_ABOUT_TOPICS)]}
    facts = {
        "n_topics": model.n_topics,
        "topic_names": list(model.names),
        "n_documents": len(corpus),
        "n_excluded": len(corpus.excluded),
        "n_non_answers": 0 if corpus.non_answers is None else int(corpus.non_answers.sum()),
        "n_with_covariates": int(scores.used_covariates.sum()),
        "losses": losses(corpus.excluded, len(corpus)),
        "unknown_share": None,
        "sources": list(borrowing.sources) if borrowing else [],
        "cautions": [*corpus.cautions, *model.findings.cautions],
    }
    lines = [
        f"Scored {len(corpus):,} texts; {len(corpus.excluded):,} left out. On average the model does not know "
        f"{corpus.unknown_share.mean():.0%} of a text's words.",
        *(
            f"  {topic_title(topic, model.names)}: {share:.0%}"
            for topic, share in enumerate(scores.proportions.mean(axis=0), start=1)
        ),
    ]
    if corpus.ids.nunique() >= FEWEST_STUDENTS:
        facts["unknown_share"] = float(corpus.unknown_share.mean())
        tables["topic_use"] = with_names(topic_use(scores.proportions), model.names)
        if borrowing:
            tables["borrowing_by_source"] = borrowing.by_source()
    if borrowing:
        shares = borrowing.essays[["copied", "quoted", "restated"]].mean()
        lines.append(f"Word for word: {', '.join(f'{share:.0%} {way}' for way, share in shares.items())}.")
    student_tables = model.tables_of(scores, borrowing)
    return Step(folder="scores", text="\n".join(lines), facts=facts, tables=tables, student_tables=student_tables)


def _scored_by_prompt(model: PromptResults, answers: Answers, scores: Mapping[str, Scores], sources: Sources) -> Step:
    passages = sources_by_prompt({prompt: each.corpus for prompt, each in scores.items()}, sources)
    steps = {prompt: _scored(model[prompt], scores[prompt], passages[prompt]) for prompt in scores}
    student_tables = answers.student_tables({prompt: dict(step.student_tables) for prompt, step in steps.items()})
    facts = {
        "prompt_column": model.column,
        "prompts": {prompt: step.facts for prompt, step in steps.items()},
        "n_documents": len(student_tables["documents"]),
        "n_excluded": len(student_tables["excluded"]),
        "cautions": [
            introduced(f'Prompt "{prompt}"', text) for prompt, step in steps.items() for text in step.facts["cautions"]
        ],
    }
    return Step(
        folder="scores",
        text="\n".join(f'Prompt "{prompt}": {step.text}' for prompt, step in steps.items()),
        facts=facts,
        tables=stacked({prompt: step.tables for prompt, step in steps.items()}),
        student_tables=student_tables,
    )


def _parts(result: STMResult | PromptResults) -> Mapping[str, STMResult]:
    return result.prompts if isinstance(result, PromptResults) else {"": result}


def _min_students(result: STMResult | PromptResults) -> int:
    """The fewest students behind any word of the model; 0 if the release that saved it did not record that."""
    return min(part.findings.facts.get("min_students", 0) for part in _parts(result).values())


def _asked_tables(
    result: STMResult, compared: Sequence[tuple[Setting, Setting]], permutations: int | None, parts: Iterable[STMResult]
) -> Tables:
    """The contrasts and permutations of one of the `parts`, as far as it has the variables that others have."""
    own = result.model.prevalence.variables
    lacking = {name for part in parts for name in part.model.prevalence.variables} - set(own)
    tables = {}
    if compared := [(first, second) for first, second in compared if lacking.isdisjoint([*first, *second])]:
        tables["contrasts"] = pd.concat([result.contrast(*pair) for pair in compared], ignore_index=True)
    if permutations and (own or not lacking):
        tables["permutations"] = result.permutation_test(permutations)
    return tables


def _renamed(table: pd.DataFrame, result: STMResult | PromptResults) -> pd.DataFrame:
    if isinstance(result, STMResult):
        return with_names(table, result.names)
    if "topic" not in table or table.empty:
        return table
    parts = {str(prompt): rows for prompt, rows in table.groupby("prompt", sort=False)}
    renamed = pd.concat(with_names(rows, result[prompt].names) for prompt, rows in parts.items())
    return renamed.fillna({"topic_name": ""})


def _is_ldac(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".ldac"


def _read_ldac(counts: str | Path, vocab: str | Path | None) -> Corpus:
    if vocab is None:
        raise InputError(f"{counts} holds counts, which need their words. Name their file with {option('vocab')}.")
    return Corpus.from_ldac(counts, vocab)
