import unicodedata

import pytest

from mixdiag import Analyzer, InputError
from mixdiag.features.text.languages import LANGUAGES, lemmas, stems
from mixdiag.features.text.tokens import MARKS, tokenize


def words(text, language="en"):
    tokens = tokenize([text], language)
    return [tokens.forms[code] for code in tokens.codes if code >= len(MARKS)]


def terms(text, **settings):
    analyzer = Analyzer(**settings)
    return [term for term in analyzer.terms(words(text, analyzer.language)) if term]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("They don’t, (the) mill’s; “it”", "They don't the mill's it"),
        ("he did n't , she wo n't and it 's `` real ''", "he didn't she won't and it's real"),
        ("DID N'T", "didn't"),
        (unicodedata.normalize("NFD", "café naïve"), "café naïve"),
        ("ﬁsh ＭＩＬＬ", "fish mill"),
        ("pol\u00adlution\u00a0and\u200bwater", "pollution and water"),
        ("mills—rivers/lakes,fish.Trees well-known", "mills rivers lakes fish trees well known"),
    ],
)
def test_ways_of_writing_give_the_plain_words(written, plain):
    assert words(written) == plain.lower().split()


def test_numbers_and_words_with_marks_stay_whole():
    assert words("5,631 + 2.5 = CO2; the letter 's' too") == ["5,631", "2.5", "co2", "the", "letter", "s", "too"]
    assert words("किताबें पढ़ना", "hi") == ["किताबें", unicodedata.normalize("NFKC", "पढ़ना")]


def test_inflections_and_derivations_share_a_term():
    assert len(set(terms("pollution polluter polluted pollutants"))) == 1
    assert len(set(terms("done do doing did", stop_words=False))) == 1
    assert terms("children thought gone") == terms("child thinks going")
    assert terms("children polluters", lemmas=False, stems=False) == ["children", "polluters"]


def test_stop_words_are_the_closed_classes_alone():
    assert terms("The mill should not, and can't, be 3 x there; dont. Shouldn't") == ["mill", "should", "not", "should"]


def test_the_users_lists_apply_to_every_form():
    assert terms("Mills are not B", keep="not, b", stop=["mill"]) == ["not", "b"]
    assert len(set(terms("timber timberlands woods logs", merge=["timber=timberland", "log: wood, timberland"]))) == 1


def test_lists_mean_the_same_in_every_form(tmp_path):
    (file := tmp_path / "merge.txt").write_text("Timber: timberland, wood\n\n")
    forms = [
        file,
        [file],
        "timber=timberland,wood",
        {"timber": ["timberland", "wood"]},
        [("timber", "timberland", "wood")],
    ]
    assert {Analyzer(merge=form) for form in forms} == {Analyzer(merge=forms[-1])}
    assert Analyzer(merge={"wood": "timber"}).merge == (("timber", "wood"),)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"language": "klingon"}, "Choose from ca"),
        ({"stop": "stop.txt"}, "neither a word or phrase nor a file"),
        ({"keep": "mill", "stop": "Mill"}, "both"),
        ({"merge": ["timber"]}, "one word"),
        ({"language": "none", "spelling": True}, "dictionary"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(InputError, match=message):
        Analyzer(**settings)


def test_other_languages_have_their_own_stop_words_clitics_and_stems():
    assert terms("Los niños y la niña", language="Spanish") == ["niñ", "niñ"]
    assert terms("L’eau, qu'elle; les eaux", language="fr") == ["eau", "eau"]
    assert words("IŞIK İz", "tr") == ["ışık", "iz"]
    assert terms("the 水 mills", language="none") == ["the", "水", "mills"]


def test_every_language_has_a_stemmer_and_no_word_vanishes():
    for language in LANGUAGES:
        assert all(stems(["s", "test"], language))
    assert lemmas(["", "went"], "en") == ["", "go"]
