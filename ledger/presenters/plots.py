"""Geometry for the plots, in percent of their box.

The templates draw it as SVG with no script. Text keeps its size at any width, and colours come
from the stylesheet, so one drawing serves phones, dark mode and offline exports.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from editor.evidence import Estimate
from ledger.templatetags.figures import MINUS

Point = tuple[float, Estimate]


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    low: float
    high: float
    upward: bool = False

    def at(self, value: float) -> str:
        share = (value - self.low) / (self.high - self.low)
        return f"{100 * (1 - share if self.upward else share):.2f}"

    @property
    def labels(self) -> list[tuple[str, str]]:
        return [(self.at(tick), f"{tick:,g}".replace("-", MINUS)) for tick in self.ticks]


def axis(values: Iterable[float], upward: bool = False, whole: bool = False) -> Axis:
    """Covers the values with about five round ticks. An axis of `whole` numbers is not widened."""
    numbers = list(values)
    low, high = min(numbers), max(numbers)
    if high - low < 1e-12:
        low, high = low - 1, high + 1
    rough = max((high - low) / 5, whole)
    power = 10 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [round(index * step, 14) for index in range(first, last + 1)]
    if whole:
        return Axis([tick for tick in ticks if low <= tick <= high], low, high, upward)
    return Axis(ticks, ticks[0], ticks[-1], upward)


@dataclass(frozen=True)
class Mark:
    """An estimate placed on an axis, with its interval if it has one."""

    at: str
    low: str
    high: str
    across: str = ""


def mark(on: Axis, found: Estimate, across: str = "") -> Mark:
    low, high = ("" if end is None else on.at(end) for end in (found.low, found.high))
    return Mark(on.at(found.value), low, high, across)


def extent(estimates: Iterable[Estimate]) -> list[float]:
    return [v for e in estimates for v in (e.value, e.low, e.high) if v is not None]


@dataclass(frozen=True)
class Series:
    name: str
    marks: list[Mark]

    @property
    def path(self) -> str:
        return " ".join(f"{mark.across},{mark.at}" for mark in self.marks)


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    x: Axis
    y: Axis
    series: list[Series]


def chart(
    title: str, x_title: str, series: dict[str, list[Point]], include: Sequence[float] = (0,)
) -> Chart:
    """`include` are values that the y axis must reach."""
    points = [point for line in series.values() for point in line]
    x = axis((at for at, _ in points), whole=x_title == "layer")
    y = axis([*include, *extent(found for _, found in points)], upward=True)
    lines = [
        Series(name, [mark(y, found, x.at(at)) for at, found in sorted(line, key=lambda p: p[0])])
        for name, line in series.items()
    ]
    return Chart(title, x_title, x, y, lines)


def by_layer(
    title: str,
    series: dict[str, Iterable[tuple[int, float | None]]],
    include: Sequence[float] = (0,),
) -> Chart | None:
    points: dict[str, list[Point]] = {
        name: [(layer, Estimate(value=value)) for layer, value in line if value is not None]
        for name, line in series.items()
    }
    return chart(title, "layer", points, include) if any(points.values()) else None
