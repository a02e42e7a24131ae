from itertools import product

import numpy as np
import pandas as pd
import pytest

from mixdiag import Analyzer, Corpus, InputError
from mixdiag.features import as_sources, measure_borrowing

SOURCES = {
    "passage": "Young turtles follow the moon from the nest to the sea. It would be a long and dangerous journey.",
    "prompt": "Explain why turtles follow the moon.",
}


def borrowed_words(text, sources=SOURCES):
    essay = measure_borrowing(Corpus.from_texts(pd.Series([text]), min_students=1), sources).essays.iloc[0]
    return {name: round(share * essay["words"]) for name, share in essay.items() if "_" in name and share}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I think YOUNG turtles, follow the moon often", {"copied_passage": 5}),
        ("Yuong turtels folow teh moon from the nset", {"copied_passage": 8}),
        ("turtles follow the stars", {}),
        ("it would be a shame", {}),
        ("why turtles follow the moon", {"copied_prompt": 5}),
        ('It says "Young turtles follow the moon" from the nest', {"quoted_passage": 5, "copied_passage": 3}),
        ("It says “young turtles follow the moon.”", {"quoted_passage": 5}),
        ("It says `` young turtles follow the moon '' .", {"quoted_passage": 5}),
        ("The turtles' text says 'young turtles follow the moon'", {"quoted_passage": 5}),
        (
            '"Oops young turtles follow the moon. See "a long and dangerous journey"',
            {"copied_passage": 5, "quoted_passage": 5},
        ),
        ('"these are my own words in quotes"', {}),
    ],
)
def test_copied_and_quoted_words_are_counted(text, expected):
    assert borrowed_words(text) == expected


def test_runs_match_a_brute_force_search():
    rng, pool = np.random.default_rng(0), ["apple", "brick", "cloud", "drum", "eagle"]
    source = rng.choice(pool, 80).tolist()
    essays = [rng.choice(pool, rng.integers(1, 14)).tolist() for _ in range(600)]
    runs = {tuple(source[i : i + 4]) for i in range(len(source) - 3)}
    covered = [{i + j for i, j in product(range(len(e)), range(4)) if tuple(e[i : i + 4]) in runs} for e in essays]
    found = measure_borrowing(Corpus.from_texts(pd.Series(map(" ".join, essays))), {"s": " ".join(source)}).essays
    assert (found["copied"] * found["words"]).round().tolist() == [len(places) for places in covered]
    np.testing.assert_allclose(found[["copied", "quoted", "own"]].sum(axis=1), 1)


def test_a_topics_borrowing_weighs_each_word_by_the_topics_part_in_it():
    corpus = Corpus.from_texts(pd.Series(["apple brick apple brick", "brick"]))
    assert corpus.words == ("brick",)
    table = measure_borrowing(corpus, {"s": "apple brick apple brick"}).by_topic([[0.8, 0.2], [0.4, 0.6]], [[1], [1]])
    np.testing.assert_allclose(table["borrowed"], [1.6 / 2.0, 0.4 / 1.0])


def test_an_essays_shares_do_not_depend_on_the_analyzer_or_on_other_essays(study):
    texts = study.texts["text"].iloc[:60]
    together = measure_borrowing(
        Corpus.from_texts(texts, analyzer=Analyzer(spelling=True, phrases=True)), study.sources
    )
    alone = measure_borrowing(Corpus.from_texts(texts.iloc[3:4], min_students=1), dict(reversed(study.sources.items())))
    pd.testing.assert_frame_equal(alone.essays, together.essays.loc[alone.essays.index])


def test_planted_copying_and_quoting_are_recovered(study):
    found = measure_borrowing(Corpus.from_texts(study.texts), study.sources).essays
    planted = study.truth.borrowing.loc[found.index]
    assert found.corrwith(planted).min() > 0.99
    assert (found - planted).mean().abs().max() < 0.005


def test_sources_are_named_by_file_and_must_be_usable(tmp_path):
    for name in ("a.txt", "a.md"):
        (tmp_path / name).write_text("Some words.")
    assert as_sources(tmp_path / "a.txt") == {"a": "Some words."}
    with pytest.raises(InputError, match="Rename"):
        as_sources([tmp_path / "a.txt", tmp_path / "a.md"])
    with pytest.raises(InputError, match="no words"):
        as_sources({"a": " 12 "})
    with pytest.raises(InputError, match="counts have lost"):
        measure_borrowing(Corpus.from_counts([[1]], ["a"]), SOURCES)
