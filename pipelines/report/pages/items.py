"""The item writers' page: a view of each item. Only its secure form has stems, keys and options."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from mixdiag.plots.diagnosis import is_undetermined
from mixdiag.plots.wording import counted, joined, names, number, percent, quoted, sentences, when
from pipelines.report.item_faults import (
    WEAK_ITEM,
    Cause,
    causes,
    chances_of,
    fault_in_words,
    high_parameters,
    is_uncertain,
    is_worth_revising,
    item_step,
    items_by_option,
    items_of,
)
from pipelines.report.pages.essays import Pieces
from pipelines.report.pages.rendering import render
from pipelines.report.pages.site import Site
from pipelines.report.parts import Report
from pipelines.report.results import Results

_MOST_BARS = 8
_TITLES = {"guess": "Easy without the skills", "slip": "Hard even with the skills"}
_OPTION_FAULTS = {
    "likely key": ("The key may be wrong", "Option {} behaves like the right answer.", True),
    "doubtful key": ("The key is doubtful", "Stronger students do not prefer the key, {}.", True),
    "attracts masters": (
        "A distractor attracts masters",
        "Stronger students choose option {} more often than others do.",
        True,
    ),
    "rarely chosen": ("A distractor does no work", "Hardly anyone chooses option {}.", False),
}
_ETS_CLASSES = {"A": "negligible", "B": "moderate", "C": "large"}
# The words of a stem that a feature counts, where they can be pointed at.
_POINTED_AT = {
    "long_word": re.compile(r"([^\W\d_]{6,})"),
    "comma": re.compile(r"(,)(?!\d)"),
    "number": re.compile(r"(\d+(?:[.,]\d+)*)"),
    "negation": re.compile(
        r"\b(no|not|never|none|neither|nor|cannot|nothing|nobody|except|\w+n['’]t)\b", re.IGNORECASE
    ),
}


Row = Mapping[str, Any]
"""A row of a table."""


class Fault(NamedTuple):
    title: str
    text: str
    is_serious: bool = False
    cause: Cause | None = None


class Option(NamedTuple):
    label: str
    text: str
    is_key: bool
    shares: tuple[float, float, float]  # of all, of masters and of non-masters


@dataclass(frozen=True, kw_only=True)
class ItemView:
    name: str
    skills: str
    quality: float
    bars: list[tuple[str, float]]
    figures: list[tuple[str, str]]
    faults: list[Fault]
    stem: Pieces
    key: str
    options: list[Option]

    @property
    def concern(self) -> tuple[int, int]:
        return sum(fault.is_serious for fault in self.faults), len(self.faults)


def items_page(report: Report, site: Site, *, secure: bool) -> str:
    items = _Items(report, secure=secure)
    views = [items.view(row) for row in items.rows]
    flagged = sorted(
        (view for view in views if view.faults), key=lambda view: (-view.concern[0], view.quality, -view.concern[1])
    )
    chapter = next(part.chapter.title for part in report.parts if part.results is items.step)
    return render(
        "items",
        site,
        "stems" if secure else "items",
        views=views,
        flagged=flagged,
        chapter=chapter,
        n_uncertain=sum(row["is_uncertain"] for row in items.rows),
        has_marks=any(is_marked for view in views for _, is_marked in view.stem),
    )


def _by_item(table: pd.DataFrame | None) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for row in [] if table is None else table.to_dict("records"):
        found.setdefault(str(row["item"]), []).append(row)
    return found


class _Items:
    """What a report's steps know of the items. Each figure is taken from the first step that has it."""

    def __init__(self, report: Report, *, secure: bool) -> None:
        step = item_step(report.steps)
        assert step is not None
        self.step: Results = step
        items = items_of(step)
        arbitrary = items.columns.intersection(["guess", "slip"])
        items = items.assign(**items[arbitrary].mask(is_undetermined(items), axis=0))
        quality = 1 - items.reindex(columns=["guess", "slip"]).astype(float).sum(axis=1, skipna=False)
        items = items.assign(quality=quality, is_weak=is_worth_revising(quality), is_uncertain=is_uncertain(items))
        self.rows = items.to_dict("records")
        self._changed = growth.facts["changed_items"] if (growth := report.step("growth")) else ()
        tested = next((each for each in report.steps if "dif" in each.tables), step)
        self._dif, self._dif_items = _by_item(tested.tables.get("dif")), tested.facts.get("dif_items", ())
        self._dif_by_total = tested.facts.get("dif_items_by_total_score", ())
        self._by_option = items_by_option(step)
        self._irt = _by_item(irt.tables["items"] if (irt := report.step("irt")) else None)
        self._chances = _by_item(chances_of(step))
        self._suggested = _by_item(step.tables.get("qmatrix_validation"))
        pairs = step.table("item_pairs")
        pairs = pairs[pairs["misfit"].eq(True)] if "misfit" in pairs else pd.DataFrame(columns=["item", "other_item"])
        self._pairs = _by_item(pd.concat([pairs, pairs.rename(columns={"item": "other_item", "other_item": "item"})]))
        self._causes = causes(report.step("item-explanations"))
        tables = {
            name: each.secure_tables[name] for each in reversed(report.steps) for name in each.secure_tables if secure
        }
        self._stems, self._options = _by_item(tables.get("stems")), _by_item(tables.get("options"))

    def view(self, row: Row) -> ItemView:
        name = str(row["item"])
        quality = row["quality"]
        faults = [
            *self._option_faults(name),
            *self._unfairness(name, is_binary=row.get("max_score") == 1),
            *self._weakness(row, quality),
            *self._misfit(row),
        ]
        wording = self._stems.get(name, [{}])[0]
        return ItemView(
            name=name,
            skills=_text(row.get("attributes")),
            quality=2.0 if pd.isna(quality) else quality,
            bars=list(self._bars(row)),
            figures=[pair for pair in self._figures(row, quality) if pair[1]],
            faults=sorted(faults, key=lambda fault: not fault.is_serious),
            stem=_marked(_text(wording.get("stem")), [fault.cause for fault in faults if fault.cause]),
            key=_text(wording.get("key")),
            options=_options(wording, self._options.get(name, [])),
        )

    def _bars(self, row: Row) -> Iterator[tuple[str, float]]:
        chances = [each for each in self._chances.get(str(row["item"]), []) if each.get("status") != "undetermined"]
        has_steps = any(each["step"] > 1 for each in chances)
        if 0 < len(chances) <= _MOST_BARS:
            for each in chances:
                held = f"with {each['mastered']}" if "1" in each["pattern"] else "without its skills"
                yield when(has_steps, f"step {each['step']}, ") + held, each["probability"]
        elif pd.notna(row.get("guess")) and pd.notna(row.get("slip")):
            yield from (("without its skills", row["guess"]), ("with all its skills", 1 - row["slip"]))

    def _figures(self, row: Row, quality: float) -> Iterator[tuple[str, str]]:
        name = str(row["item"])
        yield "Quality", when(pd.notna(quality), number(quality) + when(row["is_uncertain"], " (uncertain)"))
        n_answers = row.get("n_responses", row.get("n_students"))
        yield "Answers", when(pd.notna(n_answers), number(n_answers, 0))
        if pd.notna(row.get("mean_score")) and name not in self._by_option:
            is_binary = row["max_score"] == 1
            yield (
                ("Right", percent(row["mean_score"]))
                if is_binary
                else ("Mean", f"{row['mean_score']:.1f} of {row['max_score']:g}")
            )
        for irt in self._irt.get(name, []):
            yield "Difficulty", when(pd.notna(irt["difficulty"]), f"{number(irt['difficulty'])} logits")
        if pd.notna(row.get("rmsd")):
            yield (
                "Fit",
                f"{'misfits' if row.get('misfit') is True else 'no misfit found'} (RMSD {number(row['rmsd'], 3)})",
            )
        if any(pd.notna(each["p_value"]) for each in self._dif.get(name, [])):
            yield (
                "Between groups",
                "differs" if name in (*self._dif_items, *self._dif_by_total) else "no difference found",
            )

    def _weakness(self, row: Row, quality: float) -> Iterator[Fault]:
        if row.get("status") == "set aside":
            yield Fault("Set aside", "Everyone has the same score, so the item tells nothing of skills.", True)
        if not row["is_weak"] or row["is_uncertain"]:
            return
        if quality < WEAK_ITEM:
            text = f"{percent(1 - row['slip'])} get it right with its skills, and {percent(row['guess'])} without."
            yield Fault("Tells little", text, True)
        for name, value in high_parameters(row["guess"], row["slip"]):
            cause = self._causes.get((str(row["item"]), name))
            if cause or quality >= WEAK_ITEM:  # else it has just been said
                yield Fault(_TITLES[name], sentences(fault_in_words(name, value), cause and cause.text), False, cause)

    def _unfairness(self, name: str, *, is_binary: bool) -> Iterator[Fault]:
        if name not in self._dif_items:
            if name in self._dif_by_total:
                dif = max(self._dif[name], key=lambda each: abs(each["mh_delta"]) if pd.notna(each["mh_delta"]) else 0)
                ahead, behind = (dif["group"], dif["reference"])[:: 1 if dif["mh_delta"] > 0 else -1]
                text = (
                    f"Among students with the same total score, {quoted(ahead)} does much better on it than "
                    f"{quoted(behind)} (ETS class C). That may be a real difference in the skill that it measures."
                )
                yield Fault("Differs at equal total score", text, True)
            return
        dif = max(
            (each for each in self._dif[name] if pd.notna(each["difference"])), key=lambda each: abs(each["difference"])
        )
        ahead, behind = (dif["group"], dif["reference"])[:: 1 if dif["difference"] > 0 else -1]
        size = _ETS_CLASSES.get(dif.get("ets_class", ""))
        gap = abs(dif["difference"])
        lead = (
            f"gets it right {100 * gap:.0f} percentage points more often"
            if is_binary
            else f"scores {number(gap)} points more on it"
        )
        text = sentences(
            f"Among students of equal standing, {quoted(ahead)} {lead} than {quoted(behind)} "
            f"({counted(dif['n_students'], 'student')} of {quoted(dif['group'])} answered).",
            dif.get("kind") == "non-uniform" and "The gap differs between weaker and stronger students.",
            size and f"By the ETS rule the difference is {size} (class {dif['ets_class']}).",
        )
        yield Fault("Works differently between groups", text, dif.get("ets_class") != "A")

    def _misfit(self, row: Row) -> Iterator[Fault]:
        name = str(row["item"])
        if row.get("misfit") is True:
            yield Fault("Misfits", "Answers to it do not follow the model. Check which skills it needs.", True)
        if name in self._changed:
            yield Fault("Changed over time", "It did not work alike on all occasions. It may have become known.", True)
        if partners := [each["other_item"] for each in self._pairs.get(name, [])]:
            yield Fault("Tied to other items", f"The model does not explain how it goes with {names(partners, 4)}.")
        for each in self._suggested.get(name, []):
            if each["bic_gain"] > 0:
                yield Fault("May need other skills", f"The answers fit better if it requires {each['suggested']}.")

    def _option_faults(self, name: str) -> Iterator[Fault]:
        options = self._options.get(name, [])
        has_likely_key = any(each["flag"] == "likely key" for each in options)
        for flag, (title, text, is_serious) in _OPTION_FAULTS.items():
            labels = [each["option"] for each in options if each["flag"] == flag]
            if labels and not (has_likely_key and flag == "doubtful key"):
                yield Fault(title, text.format(joined(labels, conjunction="or")), is_serious)


def _text(value: object) -> str:
    return "" if pd.isna(value) else str(value)


def _marked(stem: str, found: list[Cause]) -> Pieces:
    """With the words marked that a harmful feature counts."""
    counted_things = (cause.feature.rpartition("_")[0] for cause in found if cause.value > cause.average)
    pattern = next((_POINTED_AT[thing] for thing in counted_things if thing in _POINTED_AT), None)
    pieces = pattern.split(stem) if pattern else [stem]
    return [(piece, bool(n % 2)) for n, piece in enumerate(pieces) if piece]


def _options(wording: Row, chosen: list[Row]) -> list[Option]:
    texts = {name.removeprefix("option_"): _text(text) for name, text in wording.items() if name.startswith("option_")}
    counts = {str(each["option"]): each for each in chosen}
    keys = re.split(r"[,;\s]+", _text(wording.get("key")))
    return [
        Option(
            label,
            texts.get(label, ""),
            counts[label]["is_key"] is True if label in counts else label in keys,
            tuple(
                counts.get(label, {}).get(name, float("nan"))
                for name in ("share", "share_masters", "share_non_masters")
            ),
        )
        for label in {**{label: None for label, text in texts.items() if text}, **counts}
    ]
