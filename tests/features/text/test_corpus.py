from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixdiag import Analyzer, Corpus, InputError, Layout

AS_WRITTEN = Analyzer(language="none")
ESSAYS = pd.DataFrame(
    {
        "text": [
            "Mills pollute rivers. The mills' pollution kills fish, says Zebedee Zebedee.",
            "",
            "Pollution from a mill harms the river.",
            "It is 42!",
            "Quokkas",
            "None",
            "None of the fish swim in rivers.",
        ],
        "score": [3, 0, 2, 1, 1, 0, None],
    },
    index=pd.Index(["007", "b", "c", "d", "e", "f", "g"], name="student"),
)


def small(texts, **options):
    return Corpus.from_texts(texts, min_students=2, **options)


def table(corpus):
    return pd.DataFrame(corpus.counts.toarray(), index=corpus.ids, columns=corpus.words)


def reasons(corpus):
    return dict(corpus.excluded.to_numpy())


def test_counts_are_by_term_and_shown_as_the_commonest_word():
    counts = table(small(ESSAYS))
    assert list(counts.columns) == ["fish", "mills", "none", "pollution", "rivers"]
    assert counts.loc["007"].tolist() == [1, 2, 0, 2, 1]
    assert counts.loc["f"].tolist() == [0, 0, 1, 0, 0]


def test_everyone_is_kept_or_excluded_with_a_reason():
    corpus = small(ESSAYS)
    assert list(corpus.ids) == list(corpus.texts.index) == list(corpus.extras.index) == ["007", "c", "f", "g"]
    assert corpus.positions.tolist() == [0, 2, 5, 6]
    assert list(corpus.excluded.columns) == ["student", "reason"]
    assert ["blank" in reasons(corpus)["b"], "stop words" in reasons(corpus)["d"], "rare" in reasons(corpus)["e"]] == [
        1
    ] * 3
    assert not corpus.selected_by_text


def test_the_papers_filters_are_options():
    corpus = small(ESSAYS, min_score=1, min_length=4, min_count=3)
    assert table(corpus).to_dict("index") == {"007": {"mills": 2, "pollution": 2}, "c": {"mills": 1, "pollution": 1}}
    assert [reasons(corpus)[id_] for id_ in "fg"] == ['"score" is under 1', '"score" is blank']
    assert "fewer than 4" in reasons(corpus)["e"]
    assert corpus.selected_by_text


def test_students_are_counted_and_not_their_answers():
    answers = pd.Series(["Zebedee saw fish", "Zebedee ate fish", "fish", ""], index=["a", "a", "b", "b"])
    corpus = small(answers, layout=Layout(long=True))
    assert corpus.words == ("fish",)
    assert corpus.excluded.to_numpy().tolist() == [["b", "one answer only: the text is blank", 4]]


def test_word_spans_point_to_every_counted_word():
    corpus = small(pd.Series(["The paper mill’s fish", "Fish, paper mills"]), analyzer=Analyzer(keep="paper mill"))
    spans = corpus.word_spans()
    found = [corpus.texts.iloc[row.document][row.start : row.end] for row in spans.itertuples()]
    assert found == ["paper mill’s", "fish", "Fish", "paper mills"]
    assert spans["column"].tolist() == [1, 0, 0, 1]


def test_counts_equal_scikit_learns_across_blocks():
    from sklearn.feature_extraction.text import CountVectorizer

    rng = np.random.default_rng(0)
    pool = ["Ab", "cd,", "ef-gh", "(ij)", "kl.", "--", "ab/cd"]
    texts = pd.Series([" ".join(["zz", *rng.choice(pool, rng.integers(9))]) for _ in range(1300)])
    vectorizer = CountVectorizer()
    theirs = Corpus.from_counts(vectorizer.fit_transform(texts), vectorizer.get_feature_names_out())
    ours = Corpus.from_texts(texts, analyzer=AS_WRITTEN)
    assert ours.words == theirs.words
    assert (ours.counts != theirs.counts).nnz == 0


@given(st.lists(st.text(max_size=30), min_size=1, max_size=6), st.randoms())
def test_any_text_is_counted_alike_in_any_order_and_when_scored_again(texts, random):
    texts = pd.Series([*texts, "paper mill", "paper mills"]).rename(str)
    corpus = Corpus.from_texts(texts, min_students=1)
    shuffled = Corpus.from_texts(texts.loc[random.sample(list(texts.index), len(texts))], min_students=1)
    pd.testing.assert_frame_equal(table(corpus), table(shuffled).loc[corpus.ids])
    pd.testing.assert_frame_equal(table(corpus), table(corpus.vocabulary.count(texts)))
    for text in texts:
        assert "".join(piece for piece, _ in corpus.vocabulary.mark(text, corpus.words)) == text


def test_new_texts_report_their_unknown_words():
    new = small(ESSAYS).vocabulary.count(pd.Series({"x": "The polluted lake", "y": "lakes ponds bays", "z": "fish"}))
    assert new.unknown_share.tolist() == [0.5, 0]
    assert reasons(new) == {"y": "the model knows none of the words"}
    assert "67%" in new.cautions[0]


def test_a_corpus_is_recounted_in_another_vocabulary():
    vocabulary = small(ESSAYS).vocabulary
    from_text = vocabulary.count(Corpus.from_texts(ESSAYS, min_students=1))
    pd.testing.assert_frame_equal(table(from_text), table(small(ESSAYS)))
    assert set(reasons(from_text)) == set("bde")
    ready = Corpus.from_counts([[1, 2, 1], [0, 0, 3]], ["rivers", "fish", "moon"])
    assert table(vocabulary.count(ready)).to_numpy().tolist() == [[2, 0, 0, 0, 1]]
    with pytest.raises(InputError, match="ready counts"):
        ready.vocabulary.count(ESSAYS)


def test_taking_rows_keeps_everything_in_step():
    some = small(ESSAYS).take([2, 1])
    assert list(some.ids) == list(some.texts.index) == ["f", "c"]
    assert some.without_unused_words().words == ("mills", "none", "pollution", "rivers")


def test_gensim_goes_both_ways():
    corpus = small(ESSAYS)
    pd.testing.assert_frame_equal(table(Corpus.from_gensim(*corpus.to_gensim(), ids=corpus.ids)), table(corpus))
    assert corpus.token_lists()[1] == ["pollution", "mills", "rivers"]
    assert Counter(corpus.token_lists()[0]) == Counter(table(corpus).iloc[0].to_dict())


@pytest.fixture
def ldac(tmp_path):
    def read(counts):
        (tmp_path / "counts.ldac").write_text(counts)
        (tmp_path / "vocab.txt").write_text("mill\nNA\nfish\n")
        return Corpus.from_ldac(tmp_path / "counts.ldac", tmp_path / "vocab.txt")

    return read


def test_an_empty_ldac_document_shifts_nobody(ldac):
    corpus = ldac("2 2:1 0:3\n0\n1 1:4\n")
    assert corpus.by_position
    named = corpus.with_ids(pd.Index(["a", "b", "c"], name="student"))
    assert table(named).to_dict("index") == {"a": {"mill": 3, "NA": 0, "fish": 1}, "c": {"mill": 0, "NA": 4, "fish": 0}}
    assert list(reasons(named)) == ["b"]
    with pytest.raises(InputError, match="3 documents, but 2 ids"):
        corpus.with_ids(["a", "b"])


def test_a_vocabulary_that_is_longer_than_the_counts_need_is_questioned(ldac):
    assert "uses none after the first 2" in ldac("2 0:1 1:3\n").cautions[0]
    assert not ldac("2 0:1 2:3\n").cautions


@pytest.mark.parametrize("line", ["2 0:1", "1 3:1", "1 0:1.5", "1 0:-1", "hello", "\n1 0:1"])
def test_a_bad_ldac_line_is_named(ldac, line):
    with pytest.raises(InputError, match="line 2"):
        ldac(f"1 0:1\n{line}\n")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Corpus.from_counts([[0.5, 1]], ["a", "b"]), "tf-idf"),
        (lambda: Corpus.from_counts([[1, 1]], ["a"]), "one per column"),
        (lambda: Corpus.from_counts([[1, 1]], ["a", "a"]), "repeats"),
        (lambda: Corpus.from_gensim([[(5, 1)]], {0: "a"}), "dictionary lacks"),
        (lambda: Corpus.from_texts(pd.Series(["apples", "pears"])), "min_students"),
        (lambda: Corpus.from_texts(ESSAYS, min_score=1, score_column="mark"), 'it has "score"'),
        (lambda: Corpus.from_texts(ESSAYS.assign(score="B"), min_score=1), 'found "B"'),
    ],
)
def test_bad_input_is_explained(make, message):
    with pytest.raises(InputError, match=message):
        make()
