import subprocess
import sys

import pandas as pd
from textblob.en.taggers import PatternTagger

from mixdiag.features.items.parts_of_speech import _textblob_tagger
from mixdiag.features.items.stem_measures import Stem


def test_the_tags_are_those_of_textblobs_own_tagger(data):
    stems = pd.read_csv(data / "naep_items" / "items.csv")["stem"]
    sentences = [sentence for text in stems for sentence in Stem.parse(text, "en").sentences]
    ours, theirs = _textblob_tagger(), PatternTagger().tag
    assert len(sentences) > 1000
    for tokens in sentences:
        assert list(map(tuple, ours(tokens))) == theirs(" ".join(tokens), tokenize=False)


def test_measuring_stems_loads_neither_nltk_nor_textstat():
    script = (
        "import sys, mixdiag; mixdiag.item_features(['Name a bird.', 'Why do turtles nest?']);"
        "assert not {'nltk', 'textstat', 'sklearn', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
