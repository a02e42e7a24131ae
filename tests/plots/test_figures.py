import subprocess
import sys
import xml.etree.ElementTree as ET

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mixdiag as md
from mixdiag.plots import charts
from mixdiag.plots.diagnosis import mastery_rates, of_the_key
from mixdiag.plots.drawing import Axis, Chart, Panel, Picture, marks
from mixdiag.plots.drawing.scales import scale_of
from mixdiag.plots.drawing.text import width_of, wrapped
from mixdiag.plots.wording import joined, number, percent, profile_in_words, significant
from tests.plots.layout import drawn_texts, layout_faults

pytestmark = pytest.mark.filterwarnings("ignore::mixdiag.MixdiagWarning")


@pytest.fixture(scope="module")
def diagnosis(study):
    return md.LCDM(study.qmatrix, starts=1).fit(study.responses)


def test_a_result_plots_its_own_estimates_and_a_loaded_one_the_same(diagnosis, tmp_path):
    figures = diagnosis.figures()
    assert list(figures) == ["mastery", "profiles", "items"]
    assert all(isinstance(figure, Figure) for figure in figures.values())
    (axes,) = diagnosis.plot().axes
    np.testing.assert_allclose(axes.lines[0].get_xdata(), diagnosis.attributes["mastery_rate"])
    intervals = np.array(axes.collections[-1].get_segments())[:, :, 0]
    np.testing.assert_allclose(intervals, diagnosis.attributes[["lower", "upper"]])
    diagnosis.save(tmp_path)
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):  # the user's settings change nothing
        loaded = md.load(tmp_path).plot("items").svg()
    assert loaded == diagnosis.plot("items").svg()


@pytest.mark.parametrize("width", [330, 680])
def test_a_dot_in_an_svg_stands_at_its_value_on_the_axis(width):
    picture = Picture(panels=[Panel([marks.dots([0.4], [0])])], rows=["a"], x=Axis(low=0, high=1, percent=True))
    root = ET.fromstring(Chart("name", "Title", "Text", picture).svg(width))
    ticks = {text.text: float(text.get("x")) for text in root.findall("{*}text")}
    (dot,) = (path for path in root.findall("{*}path") if path.get("fill") == marks.BLUE)
    assert float(dot.get("d")[1:].split(",")[0]) == pytest.approx(0.6 * ticks["0%"] + 0.4 * ticks["100%"], abs=0.1)


def test_a_design_study_is_drawn_with_a_line_for_each_number_of_students():
    designs = pd.DataFrame({"n_items": [10, 20] * 2, "n_students": [50, 50, 500, 500], "reliability_se": 0.01})
    designs["reliability"] = [0.6, 0.8, 0.7, 0.9]
    (chart,) = charts("design-study", {"designs": designs}, {"measure": "reliability", "target": 0.9})
    assert list(chart.picture.key) == ["50 students", "500 students"]
    lines = [mark.y.ravel().tolist() for mark in chart.picture.panels[0].marks if mark.kind == "line"]
    assert lines == [[0.6, 0.8], [0.7, 0.9]]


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
            "mastery_rate": [0.02, 0.5, 0.4],
            "lower": [0.01, np.nan, 0.3],
            "upper": [0.05, np.nan, 0.5],
            "status": ["estimated", "undetermined", "undetermined"],
            "rate_lower": [0.02, 0.3, np.nan],
            "rate_upper": [0.02, 0.7, np.nan],
        }
    )
    shown = mastery_rates(table)[["lower", "mastery_rate", "upper"]]
    np.testing.assert_array_equal(shown, [[0.01, 0.02, 0.05], [0.3, np.nan, 0.7], [np.nan] * 3])


def test_chances_by_option_give_the_chance_of_success_but_not_the_key():
    chances = pd.DataFrame({"item": "q", "step": [1, 2], "option": ["B", "D"], "probability": [0.2, 0.7]})
    assert of_the_key(chances).to_dict("records") == [{"item": "q", "step": 1, "probability": 0.7}]


def test_a_long_name_is_broken_into_lines_and_loses_only_control_characters():
    lines = wrapped("first\x00\n" + "W" * 40 + ", part 12", 150, 13)
    assert "".join(lines).replace(" ", "") == "first" + "W" * 40 + ",part12"
    assert max(width_of(line, 13) for line in lines) <= 150


@pytest.mark.parametrize("limits", [(0, 1), (-0.003, 0.012), (-5.49, -5.33), (1e5, 3e9), (1e-9, 4e-9), (1.7, 2.3)])
def test_ticks_say_their_values_and_have_room(limits):
    scale = scale_of(Axis(), limits, 300)
    said = [float(text.replace("−", "-").replace(",", "")) for (text,) in scale.ticks.values()]
    assert said == pytest.approx(list(scale.ticks))
    assert 2 <= len(said) <= 300 / scale.widest + 1


def test_numbers_never_round_to_certainty_or_to_a_signed_zero():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1, pd.NA)] == ["0%", "<1%", "50%", ">99%", "100%", "–"]
    assert [number(-0.001), number(-1234.5, 1), significant(0.00012345)] == ["0.00", "−1,234.5", "0.000123"]
    assert [joined("a"), joined("abc"), joined("abcde", 3)] == ["a", "a, b and c", "a, b and 3 more"]


def test_a_profile_is_told_by_its_skills():
    told = [profile_in_words(profile, "abc") for profile in ("[101]", "[000]", "[111]", "[1?0]")]
    assert told == ["a + c", "no skill", "every skill", "a; open: b"]


def test_pages_and_svg_files_need_no_matplotlib():
    program = "import sys, pipelines.report, mixdiag.plots.topics; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
