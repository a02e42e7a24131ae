import io
import logging

import numpy as np
import pandas as pd
import pytest

import mixdiag as md
from mixdiag import Analyzer, Corpus
from mixdiag.core.saving import model_bytes, write_model

WARMING = pd.Series(["Global warming is real. Climate changes. A global change of climate, not the end"] * 5)


def counts(corpus):
    return dict(zip(corpus.words, corpus.counts.toarray()[0].tolist(), strict=True))


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"merge": "warming=global warming,climate change"}, {"warming": 2, "global": 1, "climate": 1, "change": 1}),
        ({"stop": "global warming"}, {"warming": None, "global": 1, "climate": 2}),
        ({"stop": "Global Warming"}, {"warming": None, "global": None}),
        ({"stop": "real global"}, {"real": None, "global": None}),
        ({"keep": "change of climate"}, {"change of climate": 1, "climate": 1}),
    ],
)
def test_lists_take_phrases_and_a_saved_model_counts_them_alike(lists, expected, tmp_path):
    corpus = Corpus.from_texts(WARMING, analyzer=Analyzer(**lists))
    assert {word: counts(corpus).get(word) for word in expected} == expected
    write_model(corpus.vocabulary, tmp_path / "model.npz")
    assert counts(md.load(tmp_path).count(WARMING)) == counts(corpus)


def test_a_list_that_matches_nothing_is_reported_with_the_file_that_was_meant(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stop.txt").write_text("climate")
    with caplog.at_level(logging.INFO, "mixdiag"):
        corpus = Corpus.from_texts(WARMING, analyzer=Analyzer(stop="stop"))
    assert '"stop" matched no word' in caplog.text and "stop.txt" in caplog.text
    assert "matched no word" in corpus.cautions[0]


def test_no_name_is_saved(tmp_path):
    (roster := tmp_path / "roster.txt").write_text("Quillon Abernathy\nOttoline Smith-Vance\n")
    texts = ["The field has fish, says Quillon"] * 6 + ["Fielding Fielding Zebedee Yarrow Xanthe fish, Marlowe"] * 4
    analyzer = Analyzer(stop=roster, keep="yarrow", merge="xanthe=fish,wystan", spelling=True, phrases=True)
    corpus = Corpus.from_texts(pd.Series(texts), analyzer=analyzer, sources={"passage": "Marlowe met Ulric."})
    header = np.load(io.BytesIO(model_bytes(corpus.vocabulary)))["header"].tobytes().decode()
    passed_on = f"{header} {corpus.vocabulary.analyzer.settings()} {corpus.cautions}".lower()
    names = "quillon abernath ottolin smith vanc fielding zebede yarrow xanth wystan marlow ulric"
    assert [name for name in names.split() if name in passed_on] == []
    assert corpus.words == ("field", "fish", "says")
    assert corpus.vocabulary.analyzer.settings()["stop"] == 5
    assert corpus.counts[[-1]].toarray().tolist() == [[2, 2, 0]]


def test_asking_for_rare_words_is_cautioned():
    corpus = Corpus.from_texts(pd.Series(["Zebedee fish", *["fish"] * 5]), min_students=1)
    assert "1 words that fewer than 5 students wrote" in corpus.cautions[0]
