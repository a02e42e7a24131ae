"""Placing a picture on a sheet of a given width, with text of one size whatever that width is.

Places are in pixels from the top left. Labels are broken into lines, never cut.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mixdiag.plots.drawing.marks import INK, SOFT, Anchor, Mark, Style
from mixdiag.plots.drawing.picture import Panel, Picture
from mixdiag.plots.drawing.scales import TICK_SIZE, Limits, Scale, limits_of, scale_of
from mixdiag.plots.drawing.text import printable, width_of, wrapped

WIDE, NARROW = 680, 330  # the text of a printed page, and of a phone
FONT, LINE = 13.0, 16.0
LABEL_GAP = 9.0  # between an axis and its labels

_EDGE = 18.0  # room for half of a tick's label
_GAP = 32.0
_MOST_LABEL_SHARE = 0.36
_AROUND = ((1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1))


@dataclass(frozen=True)
class Text:
    """One line, with its middle at the height `y`."""

    x: float
    y: float
    text: str
    anchor: Anchor = "start"
    size: float = FONT
    colour: str = INK
    bold: bool = False


@dataclass(frozen=True, kw_only=True)
class Frame:
    """A panel in its place. Its marks are in the units of its scales."""

    left: float
    top: float
    width: float
    height: float
    x: Scale
    y: Scale
    marks: Sequence[Mark]
    has_rows: bool = False
    gaps: Sequence[Limits] = ()  # stretches of y that hold the labels of rows, and so no grid

    def across(self, x: np.ndarray | float) -> np.ndarray:
        return self.left + self.width * self.x.share(x)

    def down(self, y: np.ndarray | float) -> np.ndarray:
        return self.top + self.height * (1 - self.y.share(y))


@dataclass
class Sheet:
    """A picture in its places. It grows downwards as parts are added."""

    width: float
    height: float = 2.0
    frames: list[Frame] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    swatches: list[tuple[float, float, Style]] = field(default_factory=list)

    def write(self, lines: Sequence[str], first: Text) -> None:
        """Add `lines`, each like `first`, from its place down."""
        self.texts += [replace(first, y=first.y + LINE * n, text=line) for n, line in enumerate(lines)]

    def add_caption(self, caption: str, *, centred: bool) -> None:
        lines = wrapped(caption, self.width - 4, TICK_SIZE)
        middle = (self.frames[-1].left + self.frames[-1].width + min(f.left for f in self.frames)) / 2 if centred else 0
        half = max((width_of(line, TICK_SIZE) / 2 for line in lines), default=0)
        x = float(np.clip(middle, half, self.width - half)) if centred else 1
        self.write(lines, Text(x, self.height + LINE / 2, "", "middle" if centred else "start", TICK_SIZE, SOFT))
        self.height += LINE * len(lines) + 3 * bool(lines)


def lay_out(picture: Picture, width: float = WIDE) -> Sheet:
    sheet = Sheet(width)
    _add_key(sheet, picture)
    if picture.rows:
        _add_row_panels(sheet, picture)
    else:
        sheet.add_caption(picture.y.label and f"↑ {picture.y.label}", centred=False)
        _add_panels(sheet, picture)
    sheet.add_caption(picture.x.label, centred=True)
    for frame in sheet.frames:
        sheet.texts += _texts_inside(frame)
    return sheet


def _add_key(sheet: Sheet, picture: Picture) -> None:
    x, depth = 0.0, 0.0
    for name, style in picture.key.items():
        lines = wrapped(name, sheet.width - 20, TICK_SIZE) or [""]
        width = 18 + max(width_of(line, TICK_SIZE) for line in lines)
        if x and x + width > sheet.width:
            sheet.height += depth
            x, depth = 0.0, 0.0
        sheet.swatches.append((x + 7, sheet.height + LINE / 2, style))
        sheet.write(lines, Text(x + 18, sheet.height + LINE / 2, "", size=TICK_SIZE))
        x += width + 14
        depth = max(depth, LINE * len(lines) + 2)
    sheet.height += depth + 4 * bool(depth)


def _limits(picture: Picture, name: str) -> list[Limits]:
    """For each panel, the limits of the axis "x" or "y"."""
    axis = getattr(picture, name)
    coordinates = [[getattr(mark, name) for mark in panel.marks] for panel in picture.panels]
    if axis.shared:
        return [limits_of(axis, (each for panel in coordinates for each in panel))] * len(coordinates)
    return [limits_of(axis, panel) for panel in coordinates]


def _columns(n_panels: int, room: float, pitch: float) -> int:
    """As many panels abreast as fit, but no more than an even grid needs."""
    n_lines = -(-n_panels // max(int((room + _GAP) // (pitch + _GAP)), 1))
    return -(-n_panels // n_lines)


def _add_titles(sheet: Sheet, panels: Sequence[Panel], lefts: Sequence[float], width: float) -> None:
    depth = 0.0
    for panel, left in zip(panels, lefts, strict=False):
        lines = wrapped(panel.title, min(width + _GAP / 2, sheet.width - left) / 1.08, FONT)
        sheet.write(lines, Text(left, sheet.height + LINE / 2, "", bold=True))
        depth = max(depth, LINE * len(lines))
    sheet.height += depth + 3 * bool(depth)


def _close_line(sheet: Sheet, frames: Sequence[Frame]) -> None:
    sheet.frames += frames
    sheet.height = frames[0].top + frames[0].height + 7 + LINE * max(frame.x.n_lines for frame in frames)


def _add_panels(sheet: Sheet, picture: Picture) -> None:
    y_scales = [scale_of(picture.y, limits, picture.height, upright=True) for limits in _limits(picture, "y")]
    x_limits = _limits(picture, "x")
    margin = max(max(scale.widest for scale in y_scales) + LABEL_GAP + 1, _EDGE)
    columns = _columns(len(picture.panels), sheet.width - _EDGE, picture.least_width + margin - _GAP / 2)
    pitch = sheet.width / columns
    width = pitch - margin - _EDGE
    lefts = [margin + column * pitch for column in range(columns)]
    for start in range(0, len(picture.panels), columns):
        panels = picture.panels[start : start + columns]
        _add_titles(sheet, panels, lefts, width)
        frames = []
        for number, (panel, left) in enumerate(zip(panels, lefts, strict=False), start):
            x = scale_of(picture.x, x_limits[number], width)
            marks = [_within(mark, x.limits, y_scales[number].limits) for mark in panel.marks]
            top, y = sheet.height + 7, y_scales[number]
            frames.append(Frame(left=left, top=top, width=width, height=picture.height, x=x, y=y, marks=marks))
        _close_line(sheet, frames)


@dataclass(frozen=True)
class _Rows:
    """The rows of a panel: each label's lines, and each row's top and the middle of its marks, from the panel's top."""

    labels: list[list[str]]
    tops: np.ndarray
    middles: np.ndarray
    band: float
    height: float

    @classmethod
    def of(cls, picture: Picture, room: float, *, labels_above: bool) -> "_Rows":
        labels = [wrapped(label, room, FONT) for label in picture.rows]
        depths = LINE * np.array([max(len(lines), 1) for lines in labels])
        band = picture.row_height - 6 * labels_above
        heights = depths + band + 5 if labels_above else np.maximum(band, depths + 3 + 4 * (depths > LINE))
        tops = np.cumsum(heights) - heights
        middles = tops + (depths + 2 + band / 2 if labels_above else heights / 2)
        return cls(labels, tops, middles, band, float(heights.sum()) + 3)

    def placed(self, mark: Mark) -> Mark:
        """`mark` with y in pixels."""
        row = np.rint(np.clip(mark.y, 0, len(self.tops) - 1)).astype(int)
        return replace(mark, y=self.middles[row] + (mark.y - row) * self.band)


def _add_row_panels(sheet: Sheet, picture: Picture) -> None:
    """Labels stand to the left of the rows or, where that would squeeze the marks, above them."""
    values = max((width_of(value, TICK_SIZE) + _EDGE for panel in picture.panels for value in panel.values), default=0)
    longest = max(width_of(printable(label), FONT) for label in picture.rows) + 1
    margin = max(min(longest, _MOST_LABEL_SHARE * sheet.width) + LABEL_GAP, _EDGE)
    room = sheet.width - margin - (0 if values else _EDGE)
    is_above = room - values < picture.least_width or (sheet.width < WIDE and longest > margin)
    if is_above:
        margin = _EDGE
        room = sheet.width - 2 * _EDGE
    rows = _Rows.of(picture, sheet.width - values - 4 if is_above else margin - LABEL_GAP, labels_above=is_above)
    columns = 1 if is_above else _columns(len(picture.panels), room, picture.least_width + values)
    pitch = (room + _GAP) / columns
    width = pitch - _GAP - (0 if is_above else values)
    lefts = [margin + column * pitch for column in range(columns)]
    x_limits = _limits(picture, "x")

    for start in range(0, len(picture.panels), columns):
        panels = picture.panels[start : start + columns]
        sheet.height += 8 * bool(start)
        _add_titles(sheet, panels, [1] if is_above else lefts, pitch - _GAP)
        frames = []
        for number, (panel, left) in enumerate(zip(panels, lefts, strict=False), start):
            is_labelled = number == start and not is_above
            y = Scale((rows.height, 0), dict(zip(rows.middles, rows.labels, strict=True)) if is_labelled else {})
            x = scale_of(picture.x, x_limits[number], width)
            gaps = list(zip(rows.tops, rows.middles - rows.band / 2, strict=True)) if is_above else []
            marks = [_within(rows.placed(mark), x.limits, y.limits) for mark in panel.marks]
            frame = Frame(
                left=left, top=sheet.height, width=width, height=rows.height, x=x, y=y, marks=marks, has_rows=True,
                gaps=gaps,
            )  # fmt: skip
            frames.append(frame)
            right = sheet.width - 1 if is_above else left + width + values - 1
            levels = sheet.height + (rows.tops + 2 + LINE / 2 if is_above else rows.middles)
            sheet.texts += [Text(right, *pair, "end", TICK_SIZE) for pair in zip(levels, panel.values, strict=False)]
            for level, lines in zip(levels, rows.labels if is_above else (), strict=False):
                sheet.write(lines, Text(1, level, ""))
        _close_line(sheet, frames)


def _within(mark: Mark, x_limits: Limits, y_limits: Limits) -> Mark:
    """`mark` with its ends held to the panel. A line keeps its course, and is cut off when it is drawn."""
    if mark.kind == "line":
        return mark
    return replace(mark, x=mark.x.clip(min(x_limits), max(x_limits)), y=mark.y.clip(min(y_limits), max(y_limits)))


def _texts_inside(frame: Frame) -> Iterator[Text]:
    """The panel's labels, and the names of its dots where they cover no dot and no other text."""
    taken = []  # the centres and half sizes of what stands in the panel
    named: list[tuple[np.ndarray, str]] = []
    for mark in frame.marks:
        points = np.column_stack([frame.across(mark.x[:, 0]), frame.down(mark.y[:, 0])])
        if mark.kind == "dots":
            taken += [(*point, mark.style.size - 1, mark.style.size - 1) for point in points]
            named += zip(points, map(printable, mark.texts), strict=False)
        for (x, y), text in zip(points + mark.offset, mark.texts if mark.kind == "labels" else (), strict=False):
            reach = width_of(text, TICK_SIZE) / 2
            taken.append((x + reach * {"start": 1, "middle": 0, "end": -1}[mark.anchor], y, reach, TICK_SIZE / 2))
            yield Text(x, y, printable(text), mark.anchor, TICK_SIZE, mark.style.colour)
    corner = np.array([frame.left, frame.top])
    far_corner = np.array([frame.left + frame.width, frame.top + frame.height])
    for point, name in named:
        half = np.array([width_of(name, TICK_SIZE) / 2 + 1, TICK_SIZE / 2])
        others = np.array(taken)
        for direction in _AROUND:
            place = point + np.multiply(direction, half + (5 if 0 in direction else 3.5))
            is_inside = (place - half >= corner).all() and (place + half <= far_corner).all()
            if is_inside and not (np.abs(others[:, :2] - place) < others[:, 2:] + half).all(axis=1).any():
                taken.append((*place, *half))
                yield Text(place[0], place[1], name, "middle", TICK_SIZE)
                break
