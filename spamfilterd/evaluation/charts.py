"""Small inline SVG charts for the report and the console. Their size is bounded."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from spamfilterd.evaluation.metrics import Scores, confusion

WIDTH, HEIGHT = 520, 330
LEFT, RIGHT, TOP, BOTTOM = 62, 22, 30, 46
BINS = 50
MAX_COLUMN_NAMES = 7


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    logarithmic: bool = False
    unit: str = ""
    names: Sequence[str] = ()  # of the values 0, 1, 2 and so on, for an axis of columns

    def fraction(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if self.logarithmic:
            return log10(value / self.low) / log10(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[float]:
        if self.names:  # from the last backwards
            return list(range(len(self.names) - 1, -1, -ceil(len(self.names) / MAX_COLUMN_NAMES)))
        if self.logarithmic:
            powers = range(ceil(log10(self.low) - 1e-9), floor(log10(self.high) + 1e-9) + 1)
            return [10.0**power for power in powers]
        rough = (self.high - self.low) / 7
        step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** floor(log10(rough))) >= rough)
        return [step * n for n in range(ceil(self.low / step), floor(self.high / step) + 1)]

    def label(self, tick: float) -> str:
        if self.names:
            return self.names[int(tick)]
        return f"{tick / 1000:g}k" if tick >= 10_000 else f"{tick:g}{self.unit}"


class Chart:
    """Series take their colour from a CSS class: ham, tagged, spam, rejected or mark."""

    def __init__(self, title: str, x: Axis, y: Axis) -> None:
        self.title, self.x, self.y = title, x, y
        self.shapes: list[str] = []
        self.legend_end = LEFT
        for tick in x.ticks():
            if not x.names:
                self.line([(tick, y.low), (tick, y.high)], "grid")
            self._text(self._at(tick, 0)[0], HEIGHT - BOTTOM + 17, x.label(tick))
        for tick in y.ticks():
            self.line([(x.low, tick), (x.high, tick)], "grid")
            self._text(LEFT - 7, self._at(0, tick)[1] + 4, y.label(tick), "end")
        self._text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 8, x.title)
        self.shapes.append('<g transform="rotate(-90)">')
        self._text((BOTTOM - HEIGHT - TOP) / 2, 13, y.title)
        self.shapes.append("</g>")

    def _at(self, x: float, y: float) -> tuple[int, int]:
        return (
            round(LEFT + self.x.fraction(x) * (WIDTH - LEFT - RIGHT)),
            round(HEIGHT - BOTTOM - self.y.fraction(y) * (HEIGHT - TOP - BOTTOM)),
        )

    def _text(self, x: float, y: float, text: str, anchor: str = "middle") -> None:
        self.shapes.append(f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>')

    def line(self, points: Iterable[tuple[float, float]], style: str) -> None:
        pixels = dict.fromkeys("{},{}".format(*self._at(x, y)) for x, y in points)
        self.shapes.append(f'<polyline class="{style}" points="{" ".join(pixels)}"/>')

    def dot(self, x: float, y: float, style: str) -> None:
        self.shapes.append(
            '<circle class="{}" cx="{}" cy="{}" r="4"/>'.format(style, *self._at(x, y))
        )

    def bar(
        self, left: float, right: float, top: float, style: str, bottom: float = 0, tip: str = ""
    ) -> None:
        (x0, y0), (x1, y1) = self._at(left, top), self._at(right, bottom)
        size = f'x="{x0}" y="{y0}" width="{x1 - x0}" height="{y1 - y0}"'
        self.shapes.append(f'<rect class="{style}" {size}><title>{escape(tip)}</title></rect>')

    def legend(self, name: str, style: str) -> None:
        self.shapes.append(f'<circle class="{style}" cx="{self.legend_end + 4}" cy="13" r="4"/>')
        self._text(self.legend_end + 14, 17, name, "start")
        self.legend_end += 34 + 7 * len(name)

    def html(self) -> Markup:
        title = escape(self.title)
        return Markup(
            f'<figure><figcaption>{title}</figcaption><svg viewBox="0 0 {WIDTH} {HEIGHT}" '
            f'role="img" aria-label="{title}">{"".join(self.shapes)}</svg></figure>'
        )


def column_chart(
    title: str, counted: str, names: Sequence[str], series: Mapping[tuple[str, str], Sequence[int]]
) -> str:
    """A stacked column for each name. `series` has the counts for each legend and style."""
    tallest = max(7, *map(sum, zip(*series.values(), strict=True)))
    chart = Chart(
        title, Axis("", -0.5, len(names) - 0.5, names=names), Axis(counted, 0, 1.08 * tallest)
    )
    bottoms, half = [0] * len(names), min(0.34, len(names) / 16)
    for (legend, style), counts in series.items():
        chart.legend(legend, style)
        for at, count in enumerate(counts):
            if count:
                tip = f"{names[at]}: {count:,} {legend.lower()}"
                chart.bar(at - half, at + half, bottoms[at] + count, style, bottoms[at], tip)
                bottoms[at] += count
    return chart.html()


def roc_chart(ham: Scores, spam: Scores, threshold: float) -> str:
    cuts = np.unique(np.concatenate([ham, spam]))[::-1]
    flagged, caught = (
        100 - 100 * np.sort(scores).searchsorted(cuts) / len(scores) for scores in (ham, spam)
    )
    counts = confusion(ham, spam, threshold)
    here = 100 * counts.false_positives / len(ham), 100 * counts.spam_right / len(spam)
    lowest = min(here[1], 100 * float(np.mean(spam > ham.max())))
    chart = Chart(
        "ROC curve",
        Axis(
            "False positives (log scale; none at the left edge)",
            10 ** floor(log10(50 / len(ham))),
            100,
            True,
            "%",
        ),
        Axis("Spam caught", min(10 * floor(lowest / 10), 90), 100, unit="%"),
    )
    chart.line([(0, 0), *zip(flagged.tolist(), caught.tolist(), strict=True)], "spam")
    chart.dot(*here, "mark")
    chart.legend(f"spam from {threshold:g}", "mark")
    return chart.html()


def histogram_chart(
    ham: Scores, spam: Scores, threshold: float, title: str = "Score histograms"
) -> str:
    # Outliers such as GTUBE's 1000 would squeeze everything else into one bar.
    low, high = np.percentile(np.concatenate([ham, spam]), [1, 99], method="nearest")
    low, high = min(low, threshold - 5), min(max(high, threshold + 5), threshold + 100)
    width = (high - low) / BINS
    edges = threshold + width * np.arange(
        floor((low - threshold) / width), ceil((high - threshold) / width) + 1
    )
    heights = {
        label: np.histogram(scores.clip(edges[0], edges[-1]), edges)[0]
        for label, scores in (("ham", ham), ("spam", spam))
    }
    tallest = max(10, *(int(counts.max()) for counts in heights.values()))
    chart = Chart(
        title,
        Axis("Points (the end bars hold the outliers)", edges[0], edges[-1]),
        Axis("Messages (log scale)", 0.5, 1.2 * tallest, logarithmic=True),
    )
    for label, counts in heights.items():
        chart.legend(label, label)
        for index in np.flatnonzero(counts):
            chart.bar(edges[index], edges[index + 1], counts[index], label)
    chart.line([(threshold, chart.y.low), (threshold, chart.y.high)], "mark")
    chart.legend(f"spam from {threshold:g}", "mark")
    return chart.html()


def search_chart(parameter: str, chosen: float, curve: Sequence[dict[str, Any]]) -> str:
    """The error at each value that training tried for a parameter."""
    series = {
        name: style
        for name, style in (("training", "ham"), ("validation", "spam"))
        if name in curve[0]
    }
    values = [point["value"] for point in curve]
    worst = max(100 * point[name] for point in curve for name in series)
    chart = Chart(
        f"Error against {parameter}, during training",
        Axis(f"{parameter} (log scale)", min(values), max(values), logarithmic=True),
        Axis("Error", 0, max(1.1 * worst, 1), unit="%"),
    )
    for name, style in series.items():
        points = [(point["value"], 100 * point[name]) for point in curve]
        chart.line(points, style)
        chart.legend(name, style)
        for point in points:
            chart.dot(*point, style)
    chart.line([(chosen, 0), (chosen, chart.y.high)], "mark")
    chart.legend(f"chosen: {chosen:g}", "mark")
    return chart.html()
