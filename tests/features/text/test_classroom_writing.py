import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixdiag import Analyzer, Corpus, InputError, Layout
from mixdiag.features.text import filters
from mixdiag.features.text.languages import LANGUAGES, closed_classes, negations
from mixdiag.features.text.languages.detection import detect_language
from mixdiag.features.text.languages.non_answers import is_non_answer


def counted(texts, row=0, **settings):
    corpus = Corpus.from_texts(pd.Series(texts), analyzer=Analyzer(**settings))
    return {word: n for word, n in zip(corpus.words, corpus.counts.toarray()[row].tolist(), strict=True) if n}


@pytest.mark.parametrize(
    "text",
    ["I don’t know", "I dont know.", "i do n't no", "IDK", 'don"t know', "No idea", "dunno, sorry", "N/A", "???",
     "I'm not sure why", "I didn't read it", "I have no idea what to write", "idk idk idk"],
)  # fmt: skip
def test_non_answers_are_recognised(text):
    assert is_non_answer(text, "en")


@pytest.mark.parametrize("text", ["No", "Nothing", "He didn't know", "I don't know, maybe he lied", "I know", "42"])
def test_short_answers_are_answers(text):
    assert not is_non_answer(text, "en")


def test_non_answers_are_counted_apart():
    texts = pd.DataFrame({"text": ["We know mills"] * 5 + ["I don't know"] * 6 + [""], "group": ["a"] * 6 + ["b"] * 6})
    corpus = Corpus.from_texts(texts)
    assert corpus.words == ("know", "mills")
    assert corpus.excluded["reason"].value_counts().to_dict() == {filters.NON_ANSWER: 6, filters.BLANK: 1}
    assert corpus.non_answers.groupby(corpus.read_extras["group"]).sum().to_dict() == {"a": 1, "b": 5}
    assert corpus.vocabulary.count(texts).non_answers.sum() == 6
    assert len(Corpus.from_texts(texts, analyzer=Analyzer(drop_non_answers=False))) == 11
    assert is_non_answer("Não sei.", "pt")


def test_markup_and_tags_are_no_words():
    html = (
        '<style>p {font: arial}</style><p><span style="font-family: Arial">Mi<b>lls</b>&nbsp;harm</span></p><p>fish</p>'
    )
    assert counted([html] * 5) == {"mills": 1, "harm": 1, "fish": 1}
    assert counted(["@CAPS1's mill, [NAME], [Student Name] and <PERSON_2> [sic]"] * 5) == {"mill": 1, "sic": 1}
    assert counted(["cost<b and profit>tax"] * 5) == {"cost": 1, "profit": 1, "tax": 1}


def test_negation_counts_however_it_is_written():
    for text in (
        "It shouldn't glow",
        "It should not glow",
        "it shouldnt glow",
        'it shouldn"t glow',
        "It should n't glow",
    ):
        assert counted([text] * 5) == {"should": 1, "not": 1, "glow": 1}
    assert counted(["It isn't lit"] * 5, negation=False) == {"lit": 1}
    assert Corpus.from_texts(pd.Series(["It isn't lit"] * 5)).lengths.tolist() == [3] * 5


def test_a_text_pasted_many_times_counts_once():
    essay = "mills pollute the river and then the fish die while owners profit from paper"
    texts = pd.Series([" ".join([essay] * 100), *[essay] * 9])
    corpus = Corpus.from_texts(texts)
    assert (corpus.counts.toarray() == 1).all()
    assert (corpus.n_shortened, corpus.lengths[0]) == (1, 14)
    assert (corpus.vocabulary.count(texts[:1]).counts.toarray() == 1).all()


def test_no_student_outweighs_the_others_with_many_answers():
    texts = pd.Series(["mills pollute rivers daily"] * 1009, index=["a"] * 1000 + list("bcdefghij"))
    corpus = Corpus.from_texts(texts, layout=Layout(long=True))
    assert corpus.counts[corpus.ids == "a"].sum(axis=0) == pytest.approx([50] * 4, abs=3)


def test_the_language_is_detected_and_keeps_its_nouns():
    text = "O poder do estado não vem de um rei, porque é o povo que escolhe."
    assert set(counted([text] * 5)) == {"poder", "estado", "não", "vem", "rei", "povo", "escolhe"}
    assert "que" in counted([text] * 5, language="en")
    with pytest.raises(InputError, match='language "vi"'):
        counted(["Quyền lực của nhà nước thuộc về nhân dân và do nhân dân quyết định."] * 5)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("es", "Los campesinos trabajaban la tierra y pagaban impuestos al faraón."),
        ("de", "Die Bauern arbeiteten auf den Feldern und zahlten dem König Steuern."),
        ("fr", "Les paysans travaillaient la terre et payaient des impôts au roi."),
        ("nl", "De boeren werkten op het land en betaalden belasting aan de koning."),
        ("fi", "Talonpojat viljelivät maata, maksoivat veroja kuninkaalle."),
        ("ru", "Крестьяне работали на земле и платили налоги царю."),
        ("en", "becuase he wos hidding in the van and thay dint see him"),
    ],
)
def test_languages_are_told_apart(language, text):
    assert detect_language([text] * 5, "the texts") == language


def test_every_language_has_function_words_and_negations():
    assert all(len(closed_classes(language)) > 40 and negations(language) for language in LANGUAGES)


@given(st.lists(st.sampled_from([*"aİ .'’\"¨ﬁ½\n\u00ad", "n't", "N'T", " 's", "do", "@AB1"]), max_size=12).map("".join))
def test_every_token_has_a_place(text):
    located, places = Analyzer().locate([text, "", text])
    tokens = Analyzer().tokenize([text])
    assert (located.forms, located.codes.tolist()) == (tokens.forms, 2 * tokens.codes.tolist())
    assert places.tolist() == 2 * places[: len(tokens.codes)].tolist()


def test_words_are_placed_between_any_kind_of_space():
    spaces = [character for character in map(chr, range(sys.maxunicode + 1)) if character.isspace()]
    text = "😀".join(f"{space}word{space}" for space in spaces)
    _, places = Analyzer().locate([text])
    assert [text[start:end] for start, end in places] == ["word"] * len(spaces)
