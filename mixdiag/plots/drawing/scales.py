"""The limits of an axis, and its ticks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mixdiag.plots.drawing.picture import Axis
from mixdiag.plots.drawing.text import width_of, wrapped

TICK_SIZE = 12.0
_MARGIN = 0.06  # of the marks' range, beyond them
_LEAST_SLOT = 48  # pixels, in which a name can be broken into lines

Limits = tuple[float, float]


@dataclass(frozen=True)
class Scale:
    """The values at the start and the end of an axis (left to right, bottom to top), and the ticks' lines of text."""

    limits: Limits
    ticks: dict[float, list[str]]
    has_grid: bool = True

    def share(self, values: np.ndarray | float) -> np.ndarray:
        """How far along the axis the values lie, from 0 to 1."""
        return (np.asarray(values) - self.limits[0]) / (self.limits[1] - self.limits[0])

    @property
    def widest(self) -> float:
        return max((width_of(line, TICK_SIZE) for lines in self.ticks.values() for line in lines), default=0.0)

    @property
    def n_lines(self) -> int:
        return max(map(len, self.ticks.values()), default=0)


def limits_of(axis: Axis, coordinates: Iterable[np.ndarray]) -> Limits:
    if axis.names:
        return -0.5, len(axis.names) - 0.5
    values = np.concatenate([[], *(each.ravel() for each in coordinates)])
    fixed = [limit for limit in (axis.low, axis.high) if limit is not None]
    values = np.append(values[np.isfinite(values)], fixed)
    least, most = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    margin = _MARGIN * (most - least) if most - least > 1e-12 * abs(most) else 0.1 * abs(most) or 0.5
    low = least - margin if axis.low is None else axis.low
    high = most + margin if axis.high is None else axis.high
    return float(low), float(high)


def scale_of(axis: Axis, limits: Limits, length: float, *, upright: bool = False) -> Scale:
    """With as many ticks as `length` pixels have room for."""
    if axis.names:
        slot = length / len(axis.names)
        fits = upright or max(width_of(name, TICK_SIZE) for name in axis.names) < slot - 3
        every = 1 if fits else math.ceil(_LEAST_SLOT / slot)
        room = math.inf if fits else every * slot - 4
        ticks = {float(n): wrapped(axis.names[n], room, TICK_SIZE) for n in range(0, len(axis.names), every)}
        return Scale(limits, ticks, has_grid=False)
    power = math.floor(math.log10((limits[1] - limits[0]) / 12))
    for step in (factor * 10.0**exponent for exponent in range(power, power + 3) for factor in (1, 2, 2.5, 5)):
        is_quarter = round(step / 10.0 ** math.floor(math.log10(step)), 1) == 2.5
        if (axis.whole and step % 1) or (is_quarter and not axis.percent):
            continue
        scale = Scale(limits, _ticks(limits, step, percent=axis.percent))
        if length * step / (limits[1] - limits[0]) >= (30 if upright else max(scale.widest + 14, length / 7)):
            return scale
    return Scale(limits, _ticks(limits, max(step, 1), percent=axis.percent))


def _ticks(limits: Limits, step: float, *, percent: bool) -> dict[float, list[str]]:
    first = math.ceil(limits[0] / step - 1e-9)
    last = math.floor(limits[1] / step + 1e-9)
    factor, unit = (100, "%") if percent else (1, "")
    digits = len(np.format_float_positional(factor * step, 6, fractional=False, trim="-").partition(".")[2])
    pattern = f"z,.{digits}f" if digits < 6 and step < 1e8 else "z.3g"
    return {n * step: [f"{factor * n * step:{pattern}}{unit}".replace("-", "−")] for n in range(first, last + 1)}
