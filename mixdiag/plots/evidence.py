"""Figures of writing as evidence: what it gained, and the patterns that carry it."""

from collections.abc import Iterator

import pandas as pd

from mixdiag.plots.drawing import Axis, Chart, Facts, Panel, Picture, Tables, marks
from mixdiag.plots.drawing.marks import BLUE, GREY, ORANGE, SKY, Style
from mixdiag.plots.wording import number, percent

_EVIDENCE = {
    "accuracy_items": ("items alone", Style(ORANGE, "square", 3.6)),
    "accuracy_length_only": ("and the texts’ length", Style(SKY, "diamond", 3.2)),
    "accuracy_with_writing": ("and the writing", Style(BLUE)),
}
_PATTERNS_EACH_WAY = 7
_MOST_SKILLS = 4


def charts(tables: Tables, facts: Facts) -> Iterator[Chart]:
    if not facts.get("verdicts_use_writing") or "writing_gain" not in tables:
        return
    yield _gain(tables["writing_gain"].dropna(subset="accuracy_items"))
    if "writing_patterns" in tables:
        by_skill = list(tables["writing_patterns"].groupby("attribute", sort=False))
        for place, (skill, patterns) in enumerate(by_skill[:_MOST_SKILLS], start=1):
            yield _patterns(f"writing_patterns_{place}", str(skill), patterns)


def _gain(gain: pd.DataFrame) -> Chart:
    rows = range(len(gain))
    before, after = gain["accuracy_items"], gain["accuracy_with_writing"]
    drawn = [marks.segments(before, rows, after, rows, GREY)]
    drawn += [marks.dots(gain[column], rows, style) for column, (_, style) in _EVIDENCE.items()]
    values = [f"{percent(old, 1)} to {percent(new, 1)}" for old, new in zip(before, after, strict=True)]
    low = max(0.5, (gain[list(_EVIDENCE)].min(axis=None) - 0.02) // 0.05 * 0.05)
    picture = Picture(
        panels=[Panel(drawn, values=values)],
        rows=list(gain["attribute"]),
        x=Axis(label="Verdicts that are right", low=low, high=1, percent=True),
        key=dict(_EVIDENCE.values()),
    )
    text = "The share of verdicts that the model expects to be right, from each kind of evidence."
    return Chart("writing_gain", "What writing adds", text, picture)


def _patterns(name: str, skill: str, patterns: pd.DataFrame) -> Chart:
    shown = patterns.reindex(patterns["log_odds"].abs().sort_values(ascending=False).index)
    shown = shown.groupby(shown["log_odds"] > 0).head(_PATTERNS_EACH_WAY).sort_values("log_odds", ascending=False)
    labels = [
        f"{pattern} ({prompt})" if pd.notna(prompt) and prompt != "" else str(pattern)
        for pattern, prompt in shown[["pattern", "prompt"]].to_numpy()
    ]
    values = [number(value, signed=True) for value in shown["log_odds"]]
    panel = Panel([marks.rule(x=0), *marks.bars([shown["log_odds"]])], values=values)
    picture = Picture(panels=[panel], rows=labels, x=Axis(label="Change in the log-odds of mastery"))
    text = "The words and pairs that move the evidence most, at equal length. They go with mastery; none causes it."
    return Chart(name, f"Wording that tells of {skill}", text, picture)
