"""Paired measurements, and the Markdown table that reports them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

Result = TypeVar("Result")
HEADING = (
    "| Work | Beside | Ours | Theirs | Ratio (range) | Target | Met |\n"
    "|---|---|--:|--:|--:|--:|---|"
)


def in_turn(
    rounds: int, ours: Callable[[int], Result], theirs: Callable[[int], Result]
) -> Iterator[tuple[Result, Result]]:
    """Each round's pair of results. Who goes first alternates, which cancels drift."""
    for number in range(rounds):
        if number % 2:
            other = theirs(number)
            yield ours(number), other
        else:
            yield ours(number), theirs(number)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")


@dataclass
class Ratio:
    """A row judged by the median of ours / theirs over the rounds."""

    work: str
    beside: str
    unit: str
    pairs: list[tuple[float, float]]
    at_most: float | None = None
    under: float | None = None  # a bound on our own figure

    def __str__(self) -> str:
        ratios = [ours / theirs for ours, theirs in self.pairs]
        ratio = median(ratios)
        spread = f" ({min(ratios):.3f} to {max(ratios):.3f})" if len(ratios) > 1 else ""
        target = met = ""
        if self.at_most:
            target, met = f"at most {self.at_most:.3g}", "yes" if ratio <= self.at_most else "no"
        if self.under:
            is_met = median(ours for ours, _ in self.pairs) < self.under
            target, met = f"under {self.under:,g} {self.unit}", "yes" if is_met else "no"
        sides = [f"{figure(median(side))} {self.unit}" for side in zip(*self.pairs, strict=True)]
        cells = [self.work, self.beside, *sides, f"**{ratio:.3f}**{spread}", target, met]
        return f"| {' | '.join(cells)} |"


@dataclass
class Bound:
    """A row with no rival, judged by its median."""

    work: str
    unit: str
    values: list[float]
    under: float

    def __str__(self) -> str:
        value = median(self.values)
        met = "yes" if value < self.under else "no"
        target = f"under {self.under:,g} {self.unit}"
        return f"| {self.work} | | {figure(value)} {self.unit} | | | {target} | {met} |"


Rows = Iterator[Ratio | Bound]
