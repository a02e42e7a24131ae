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


def measured(text, sources, **options):
    return measure_borrowing(Corpus.from_texts(pd.Series([text]), min_students=1), sources, **options)


@pytest.mark.parametrize("name", ["assignment", "prompt"])
def test_the_question_is_told_by_its_text_and_loses_ties_whatever_it_is_called(name):
    sources = {"passage": SOURCES["passage"], name: '"Young turtles follow the moon." Explain why the author says so.'}
    borrowing = measured('I explain why the author says "young turtles follow the moon" here', sources)
    assert borrowing.essays.iloc[0][["copied", "quoted", "restated", "own"]].tolist() == [0, 5 / 12, 5 / 12, 2 / 12]
    assert dict(borrowing.by_source()[["source", "role"]].to_numpy()) == {"passage": "passage", name: "question"}
    assert measured("explain why the author says", sources, question=[]).essays["copied"].item() == 1


def test_ties_between_passages_do_not_go_by_name():
    short, long = "Young turtles follow the moon.", "Young turtles follow the moon at night."
    assert borrowed_words("young turtles follow the moon", {"a": short, "b": long}) == {"copied_b": 5}
    assert borrowed_words("young turtles follow the moon", {"b": short, "a": long}) == {"copied_a": 5}


def test_a_name_is_one_word():
    source = {"s": "A mast was put on the top of the Empire State Building in the United States of America."}
    assert borrowed_words("I like the Empire State Building and the United States of America", source) == {}
    assert borrowed_words("see the top of the empire state building", source) == {"copied_s": 7}
    title = "Rough Road: Do Not Exceed Limits"
    assert borrowed_words(f"In {title} by Jo Lee", {"s": f"{title}\nby Jo Lee\nIt was hot."}) == {}


def test_spans_are_offsets_into_the_text():
    text = "<p>@CAPS1 did n't ﬁnd ¨Young turtles follow the moon¨, from the nest.</p> Why turtles follow the moon?"
    corpus = Corpus.from_texts(pd.Series({"ann": "", "bo": text}), min_students=1)
    spans = measure_borrowing(corpus, SOURCES).spans
    assert [(row.way, corpus.texts["bo"][row.start : row.end]) for row in spans.itertuples()] == [
        ("quoted", "Young turtles follow the moon"),
        ("copied", "from the nest"),
        ("restated", "Why turtles follow the moon"),
    ]
    assert spans.iloc[0, :2].tolist() == ["bo", 2]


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
        ('See the "moon from the nest"', {"quoted_passage": 4}),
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
    corpus = Corpus.from_texts(pd.Series(["apple brick apple brick", "brick"]), min_students=2)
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
    of_prompt = planted[["copied_prompt", "quoted_prompt"]]
    planted = planted.assign(
        copied=planted["copied_passage_a"] + planted["copied_passage_b"],
        quoted=planted["quoted_passage_a"] + planted["quoted_passage_b"],
        restated=of_prompt.sum(axis=1),
    )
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
