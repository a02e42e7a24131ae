import pytest

from mixdiag.core.saving import _encode
from mixdiag.features import item_features
from mixdiag.features.items.stem_measures import Stem


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("The gate shuts late.It opens soon.When is that?", 3),
        ("A train leaves at 6 p.m. Friday. When is it back?", 2),
        ("Mr. Cole buys 1.5 kg. How much is that?", 2),
        ("Ida moved to the U.K. She is nine.", 2),
        ("Find n. x is half of n.", 2),
        ("Look at square B. Which side is red?", 2),
        ("A. A. Milne wrote it. Who read it?", 2),
        ("Visit example.org and read, e.g. The Mill.", 1),
        ("<p>Read the story</p><p>Who wins?</p>", 2),
    ],
)
def test_sentences_are_counted_as_a_reader_would(text, count):
    assert len(Stem.parse(text, "en").sentences) == count


def test_stems_and_keys_are_in_no_table_or_saved_model():

    items = {"item": ["a", "b"], "stem": ["Name a quokka.", "Add."], "options": ["x|y", "u|v"], "key_index": [1, 0]}
    features = item_features(items)
    assert features.stems.iloc[0].to_dict() == {
        "item": "a",
        "stem": "Name a quokka.",
        "key": "B",
        "option_A": "x",
        "option_B": "y",
    }
    assert "quokka" not in str(_encode(features, {})) + "".join(t.to_csv() for t in features.tables().values())
