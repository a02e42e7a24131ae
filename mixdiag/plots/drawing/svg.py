"""A sheet as SVG, for a page or a file. Text stays text."""

from collections.abc import Iterator
from html import escape

import numpy as np

from mixdiag.plots.drawing.layout import LABEL_GAP, LINE, Frame, Sheet, Text
from mixdiag.plots.drawing.marks import FAINT, GREY, INK, SOFT, Mark, Style
from mixdiag.plots.drawing.scales import TICK_SIZE
from mixdiag.plots.drawing.text import printable

_FONTS = "Arial, Helvetica, 'Liberation Sans', sans-serif"
_TO_BASELINE = 0.35  # of the font's size, from the middle of a line
# From the centre of a dot of radius r: a is r, b is 2r, c is 1.25r.
_OUTLINES = {
    "circle": "m-{a:g},0a{a:g},{a:g} 0 1 0 {b:g},0a{a:g},{a:g} 0 1 0 -{b:g},0",
    "square": "m-{a:g},-{a:g}h{b:g}v{b:g}h-{b:g}z",
    "block": "m-6,-5h12v10h-12z",
    "diamond": "m0,-{c:g}l{c:g},{c:g}l-{c:g},{c:g}l-{c:g},-{c:g}z",
    "triangle": "m0,-{c:g}l{a:g},{b:g}h-{b:g}z",
}


def svg(sheet: Sheet, alternative: str) -> str:
    """The SVG element. `alternative` is what a screen reader says of it."""
    size = f'width="{sheet.width:g}" height="{sheet.height:.0f}" viewBox="0 0 {sheet.width:g} {sheet.height:.0f}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" aria-label="{escape(printable(alternative))}" '
        f'font-family="{_FONTS}" font-size="{TICK_SIZE:g}" fill="{INK}">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        *(part for frame in sheet.frames for part in _frame(frame)),
        *(_dots(np.array([x]), np.array([y]), style) for x, y, style in sheet.swatches),
        *map(_text, sheet.texts),
        "</svg>",
    ]
    return "\n".join(parts)


def _text(text: Text) -> str:
    attributes = f'x="{text.x:.1f}" y="{text.y + _TO_BASELINE * text.size:.1f}"'
    attributes += f' text-anchor="{text.anchor}"' * (text.anchor != "start")
    attributes += f' font-size="{text.size:g}"' * (text.size != TICK_SIZE)
    attributes += f' fill="{text.colour}"' * (text.colour != INK)
    attributes += ' font-weight="bold"' * text.bold
    return f"<text {attributes}>{escape(text.text, quote=False)}</text>"


def _frame(frame: Frame) -> Iterator[str]:
    bottom = frame.top + frame.height
    columns = {float(frame.across(value)): lines for value, lines in frame.x.ticks.items()}
    levels = {float(frame.down(value)): lines for value, lines in frame.y.ticks.items()}
    grid = [f"M{x:.1f},{frame.top:.1f}V{bottom:.1f}" for x in columns if frame.x.has_grid]
    grid += [f"M{frame.left:.1f},{y:.1f}h{frame.width:.1f}" for y in levels if not frame.has_rows]
    yield _stroke("".join(grid), Style(FAINT, size=1))
    yield _stroke(f"M{frame.left:.1f},{bottom:.1f}h{frame.width:.1f}", Style(GREY, size=1))
    yield from (_mark(mark, frame) for mark in frame.marks if len(mark.x) and mark.kind != "labels")
    if frame.gaps:
        strips = (
            f"M{frame.left - 2:.1f},{frame.top + a:.1f}h{frame.width + 4:.1f}v{b - a:.1f}H{frame.left - 2:.1f}z"
            for a, b in frame.gaps
        )
        yield f'<path d="{"".join(strips)}" fill="#fff"/>'
    for x, lines in columns.items():
        for n, line in enumerate(lines):
            yield _text(Text(x, bottom + 4 + LINE * (n + 0.5), line, "middle", TICK_SIZE, SOFT))
    for y, lines in levels.items():
        for n, line in enumerate(lines):
            text = Text(frame.left - LABEL_GAP, y + LINE * (n - (len(lines) - 1) / 2), line, "end")
            yield _text(text if frame.has_rows else Text(text.x, text.y, line, "end", TICK_SIZE, SOFT))


def _mark(mark: Mark, frame: Frame) -> str:
    x, y = frame.across(mark.x), frame.down(mark.y)
    if mark.kind == "dots":
        return _dots(x[:, 0], y[:, 0], mark.style)
    if mark.kind == "line":
        points = zip((x[:, 0] - frame.left).tolist(), (y[:, 0] - frame.top).tolist(), strict=True)
        path = _stroke("M" + " ".join(f"{across:.1f},{down:.1f}" for across, down in points), mark.style)
        window = f'x="{frame.left:.1f}" y="{frame.top:.1f}" width="{frame.width:.1f}" height="{frame.height:.1f}"'
        return f"<svg {window}>{path}</svg>"
    ends = np.hstack([x, y]).tolist()
    if mark.kind == "segments":
        return _stroke("".join(f"M{x0:.1f},{y0:.1f}L{x1:.1f},{y1:.1f}" for x0, x1, y0, y1 in ends), mark.style)
    outline = "".join(f"M{x0:.1f},{y0:.1f}H{x1:.1f}V{y1:.1f}H{x0:.1f}z" for x0, x1, y0, y1 in ends)
    return f'<path d="{outline}" fill="{mark.style.colour}"/>'


def _opacity(style: Style) -> str:
    return f' opacity="{style.opacity:g}"' * (style.opacity < 1)


def _stroke(path: str, style: Style) -> str:
    dashes = ' stroke-dasharray="5 4"' * style.dashed
    return (
        f'<path d="{path}" fill="none" stroke="{style.colour}" stroke-width="{style.size:g}"{dashes}{_opacity(style)}/>'
    )


def _dots(x: np.ndarray, y: np.ndarray, style: Style) -> str:
    outline = _OUTLINES[style.shape].format(a=style.size, b=2 * style.size, c=1.25 * style.size)
    path = "".join(f"M{across:.1f},{down:.1f}{outline}" for across, down in zip(x.tolist(), y.tolist(), strict=True))
    paint = f'fill="#fff" stroke="{style.colour}" stroke-width="1.4"' if style.hollow else f'fill="{style.colour}"'
    return f'<path d="{path}" {paint}{_opacity(style)}/>'
