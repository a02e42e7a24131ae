import numpy as np
import pandas as pd

from mixdiag.discovery.wording import Stems


def test_a_word_of_every_stem_labels_no_attribute_whatever_the_effects():
    items = tuple(f"q{number}" for number in range(16))
    stems = ["Find the area."] * 8 + ["Find the cost."] * 8
    read = Stems.read(pd.DataFrame({"item": items, "stem": stems}), items, "english", None)
    for sizes in np.random.default_rng(0).random((50, 16, 1)):
        effects = pd.DataFrame(sizes * np.eye(2).repeat(8, axis=0), items, ["first", "second"])
        assert list(read.labels(effects)["suggested_label"].unique()) == ["area", "cost"]
