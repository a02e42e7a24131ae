from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import spacy

import mixdiag as md
from mixdiag import Analyzer, InputError
from mixdiag.features import screen_features
from mixdiag.features.items.screening import MEASURES

ITEMS = pd.DataFrame(
    {
        "stem": ["Which animal migrates?", "What is 2 + 2?", "Explain why turtles nest.", "Name a bird."],
        "option_A": ["The animal that flies south", "4", None, None],
        "option_B": ["Moths", "5", None, None],
        "key": ["A", "b", None, None],
        "kind": ["choice", "choice", "open", "open"],
        "grade": [4, 4, 8, None],
    },
    index=pd.Index(["a", "b", "c", "d"], name="item"),
)


def measured(stem, **options):
    return md.item_features(pd.Series({"one": stem, "other": "Why?"}), **options).values.loc["one"]


def test_features_equal_a_direct_count():
    values = measured("Mr. Jones quickly bought 1,250 green apples, and he didn’t pay $3.50. What is x + y?")
    # mr jones quickly bought green apples and he didn't pay | what is
    expected = {
        "word_count": 12, "sentence_count": 2, "letter_count": 50, "long_word_count": 3, "long_word_share": 0.25,
        "number_count": 2, "symbol_count": 2, "comma_count": 1, "question_count": 1, "adjective_count": 1,
        "adverb_count": 1, "verb_count": 4, "function_word_count": 5, "negation_count": 1, "difficult_word_count": 1,
    }  # fmt: skip
    assert values[list(expected)].to_dict() == expected


@pytest.mark.parametrize(
    ("stem", "n_commands"),
    [("Circle the triangle.", 1), ("Now complete the table and round it.", 2), ("Mark bought a circle.", 0)],
)
def test_an_imperative_is_a_verb(stem, n_commands):
    values = measured(stem)
    assert values["command_count"] == n_commands
    assert values["verb_count"] == max(n_commands, 1)


def test_a_stem_of_symbols_has_finite_features():
    values = measured("5,631 + 286 = ____")
    assert values[values != 0].to_dict() == {"number_count": 2, "symbol_count": 2}


def test_options_give_the_same_features_in_every_form():
    wide = md.item_features(ITEMS).values
    assert wide.loc["a", ["option_count", "key_extra_words", "option_length_sd"]].tolist() == [2, 4, 2]
    assert wide.loc["a", "option_stem_overlap"] == pytest.approx(1 / 6)
    assert wide["option_wordless_share"].tolist() == [0, 1, 0, 0]
    listed = ITEMS.drop(columns=["option_A", "option_B", "key"]).assign(
        options=['["The animal that flies south", "Moths"]', "4 | 5", None, None], key_index=[0, 1, None, None]
    )
    for form in (
        listed,
        ITEMS.rename(columns={"option_A": "A", "option_B": "B"}).assign(C=None),
        ITEMS.iloc[::-1, ::-1],
    ):
        pd.testing.assert_frame_equal(md.item_features(form).values.loc[wide.index], wide)


def test_the_users_columns_are_features_and_a_saved_extractor_repeats_them(tmp_path):
    md.item_features(ITEMS).save(tmp_path)
    features = md.load(tmp_path)
    assert features.given == ("grade", "kind[open]")
    assert features.resolve(["Kind", "word_count"]) == ("kind[open]", "word_count")
    pd.testing.assert_frame_equal(features.extractor.transform(ITEMS.iloc[[2]]), features.values.iloc[[2]])
    assert features.extractor.transform(ITEMS["stem"], columns=["word_count"])["word_count"].tolist() == [3, 2, 4, 3]
    with pytest.raises(InputError, match='lacks the column "grade"'):
        features.extractor.transform(ITEMS["stem"])
    with pytest.raises(InputError, match='Did you mean "word_count"'):
        features.resolve(["wordcount"])


def test_the_users_frequencies_replace_wordfreqs():
    assert measured("The cat", frequencies={"the": 3, "Cat": 1})["word_frequency"] == 500_000
    assert measured("The cat")["word_rarity"] < measured("The ocelot")["word_rarity"]


@pytest.fixture
def tiny_spacy_model(tmp_path, monkeypatch):
    """The name of an installed package whose pipeline knows five Spanish words."""
    pipeline = spacy.blank("es")
    ruler = pipeline.add_pipe("attribute_ruler")
    for word, tag in {"ana": "PROPN", "ha": "AUX", "comido": "VERB", "peras": "NOUN", "verdes": "ADJ"}.items():
        ruler.add([[{"LOWER": word}]], {"POS": tag})
    pipeline.to_disk(tmp_path / "pipeline")
    (tmp_path / "es_tiny.py").write_text(
        f"import spacy\ndef load(**options): return spacy.load({str(tmp_path / 'pipeline')!r}, **options)\n", "utf-8"
    )
    (about := tmp_path / "es_tiny-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: es_tiny\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(spacy.util, "get_installed_models", lambda: ["es_tiny"])  # spaCy lists them once, on import
    return "es_tiny"


def test_a_spacy_model_finds_the_parts_of_speech_also_after_saving(tiny_spacy_model, tmp_path):
    stems = pd.Series({"one": "Ana ha comido 3 peras verdes.", "other": "¿Peras o peras?"})
    features = md.item_features(stems, analyzer=Analyzer(language="es"), spacy_model=tiny_spacy_model)
    counts = features.values[["proper_noun_count", "verb_count", "noun_count", "adjective_count", "adverb_count"]]
    assert counts.to_numpy().tolist() == [[1, 2, 1, 1, 0], [0, 0, 2, 0, 0]]
    features.save(tmp_path / "saved")
    pd.testing.assert_frame_equal(md.load(tmp_path / "saved").extractor.transform(stems), features.values)


def test_a_spacy_model_is_never_loaded_from_a_path(tiny_spacy_model, tmp_path):
    with pytest.raises(InputError, match=r'not installed \(installed: "es_tiny"\)'):
        md.item_features(ITEMS, spacy_model=str(tmp_path / "pipeline"))


def test_another_language_gets_no_english_features():
    values = measured("¿Cuál es el área y el perímetro?", analyzer=Analyzer(language="es"))
    assert values[["word_count", "function_word_count"]].tolist() == [7, 5]
    assert not {"noun_count", "difficult_word_count"} & set(values.index)


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        (ITEMS.assign(stem=["Why?", " ", "Who?", "How?"]), {}, 'item "b" has no stem'),
        (ITEMS.assign(key="E"), {}, 'item "a", column "key": found "E"'),
        (pd.DataFrame({"item": list("abcdefghij"), "x": [*"123456789", "n/k"]}), {}, "n/k"),
        (ITEMS, {"layout": md.Layout(text="body")}, "body"),
        (ITEMS, {"spacy_model": "os"}, "not installed"),
        (ITEMS, {"frequencies": {"the": "many"}}, 'found "many"'),
    ],
)
def test_bad_items_are_explained(items, options, message):
    with pytest.raises(InputError, match=message):
        md.item_features(items, **options)


def test_the_screen_says_why_it_drops_each_feature():
    x, y, z = np.linalg.qr(np.c_[np.ones(40), np.random.default_rng(0).normal(size=(40, 3))])[0].T[1:]
    values = pd.DataFrame(
        {"letter_count": x + y / 9, "word_count": x, "adverb_count": np.arange(40) == 0, "noun_count": y,
         "mine": z, "mine_again": 2 * z, "same": 1.0, "gappy": np.r_[np.nan, x[1:]]}
    ).astype(float)  # fmt: skip
    assert screen_features(values).set_index("feature")["reason"].to_dict() == {
        "letter_count": "correlates 0.99 with word_count",
        "word_count": "",
        "adverb_count": "the same for all but 1 of the items",
        "noun_count": "",
        "mine": "",
        "mine_again": "follows exactly from the features kept",
        "same": "the same for every item",
        "gappy": "blank for 1 of 40 items",
    }


def test_vif_equals_statsmodels(study):
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    features = md.item_features(study.items)
    design = np.c_[features.values[list(features.screened)], np.ones(30)]
    theirs = [variance_inflation_factor(design, column) for column in range(len(features.screened))]
    np.testing.assert_allclose(features.descriptives()["vif"].dropna(), theirs)
    assert set(study.truth.coefficients.index) <= set(features.screened)


def test_every_measure_is_ranked_and_documented():
    assert set(md.item_features(ITEMS).linguistic) == set(MEASURES)
    page = (Path(__file__).parents[3] / "docs" / "methods" / "item-features.md").read_text(encoding="utf-8")
    assert [name for name in MEASURES if f"`{name}`" not in page] == []


def test_the_command_measures_every_naep_item(cli, data):
    cli("item-features", data / "naep_items" / "items.csv", "--no-report")
    values = pd.read_csv("item-features/features.csv", index_col="item")[list(MEASURES)]
    assert len(values) == 549
    assert np.isfinite(values).all(axis=None)
