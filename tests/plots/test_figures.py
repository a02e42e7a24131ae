import matplotlib
import numpy as np
import pandas as pd
import pytest
from mixdiag.plots.canvas import fitted, text_width

import mixdiag as md
from mixdiag.plots import charts
from mixdiag.plots.diagnosis import mastery_rates
from tests.plots.layout import drawn_texts, layout_faults

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def diagnosis(study):
    return md.LCDM(study.qmatrix, starts=1).fit(study.responses)


def test_a_result_plots_its_own_estimates_and_a_loaded_one_the_same(diagnosis, tmp_path):
    assert list(diagnosis.figures()) == ["mastery", "profiles", "items"]
    (dots,) = diagnosis.plot().axes[0].lines
    np.testing.assert_allclose(dots.get_xdata(), diagnosis.attributes["mastery_rate"])
    diagnosis.save(tmp_path)
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):  # the user's settings change nothing
        loaded = md.load(tmp_path).plot("items").svg()
    assert loaded == diagnosis.plot("items").svg()


def test_every_one_of_174_items_is_named_and_no_name_overlaps(diagnosis):
    tables = diagnosis.tables()
    rows = tables["probabilities"]
    many = pd.concat(rows.assign(item=f"$M{copy}$" + rows["item"]) for copy in range(6))
    many = many[many["item"].isin(many["item"].unique()[:174])]
    figures = [chart.draw() for chart in charts("lcdm", tables | {"probabilities": many}, diagnosis.facts())[2:]]
    assert {text for figure in figures for text, _ in drawn_texts(figure)} >= set(many["item"])
    assert [layout_faults(figure) for figure in figures] == [[]] * 4


def test_an_undetermined_rate_has_bounds_or_nothing():
    table = pd.DataFrame(
        {
            "attribute": ["known", "open", "arbitrary"],
            "mastery_rate": [0.02, 0.5, 0.4],
            "se": [0.02, np.nan, 0.01],
            "status": ["estimated", "undetermined", "estimated"],
            "rate_lower": [0.02, 0.3, 0.4],
            "rate_upper": [0.02, 0.7, 0.4],
        }
    )
    known, open_, arbitrary = mastery_rates(table, {"undetermined": ["arbitrary"]})[
        ["lower", "mastery_rate", "upper"]
    ].to_numpy()
    assert 0 < known[0] < known[1] < known[2] < 1
    np.testing.assert_array_equal(open_, [0.3, np.nan, 0.7])
    assert np.isnan(arbitrary).all()


def test_a_long_name_keeps_both_ends_and_loses_control_characters():
    shown = fitted("first\x00\n" + "W" * 100 + " part 12", 1.5)
    assert shown.startswith("first W")
    assert shown.endswith("12")
    assert text_width(shown) <= 1.5
