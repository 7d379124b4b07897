"""CSS and HTML colours, as far as it takes to tell that two look alike. Never raises."""

import colorsys
import re
from functools import lru_cache
from typing import NamedTuple

import webcolors


class Colour(NamedTuple):
    red: float
    green: float
    blue: float
    alpha: float = 1.0


WHITE = Colour(255, 255, 255)
BLACK = Colour(0, 0, 0)
TRANSPARENT = Colour(0, 0, 0, 0.0)

# Text is hidden up to the first contrast, and doubtful up to the second.
NO_CONTRAST, FAINT_CONTRAST = 36, 75  # #f3f3f3 and #e6e6e6 on white

_NEWER_NAMES = {"transparent": TRANSPARENT, "rebeccapurple": Colour(102, 51, 153)}
_HEX = re.compile(r"#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")
_NUMBER = r"\s*+([+-]?(?:\d{1,9}(?:\.\d+)?|\.\d+))(%|deg|)\s*+"
_WITH_COMMAS = re.compile(rf"(rgb|hsl)a?\({_NUMBER},{_NUMBER},{_NUMBER}(?:,{_NUMBER})?\)")
_WITH_SPACES = re.compile(
    rf"(rgb|hsl)a?\({_NUMBER}(?<=\s){_NUMBER}(?<=\s){_NUMBER}(?:/{_NUMBER})?\)"
)


def parse_colour(value: str) -> Colour | None:
    """A CSS colour in lower case. None if it is no colour, or not of a kind that is known here."""
    if match := _HEX.fullmatch(value):
        digits = match[1] if len(match[1]) > 4 else "".join(digit * 2 for digit in match[1])
        red, green, blue, *alpha = bytes.fromhex(digits)
        return Colour(red, green, blue, alpha[0] / 255 if alpha else 1.0)
    if match := _WITH_COMMAS.fullmatch(value) or _WITH_SPACES.fullmatch(value):
        return _from_function(match)
    try:
        return _NEWER_NAMES.get(value) or Colour(*webcolors.name_to_rgb(value))
    except ValueError:
        return None


def _from_function(match: re.Match[str]) -> Colour | None:
    is_rgb, numbers, units = match[1] == "rgb", match.groups()[1::2], match.groups()[2::2]
    if is_rgb:
        is_plain = units[0] == units[1] == units[2] != "deg"
    else:
        is_plain = units[0] != "%" and units[1] == units[2] == "%"
    if not is_plain or units[3] == "deg":
        return None
    first, second, third, alpha = (
        min(1.0, max(0.0, float(number or 1) / (100 if unit == "%" else whole)))
        for number, unit, whole in zip(numbers, units, (255, 255, 255, 1), strict=True)
    )
    if not is_rgb:
        first, second, third = colorsys.hls_to_rgb(float(numbers[0]) / 360 % 1, third, second)
    return Colour(255 * first, 255 * second, 255 * third, alpha)


@lru_cache(maxsize=256)
def attribute_colour(value: str) -> str:
    """The CSS for a colour in an attribute such as bgcolor, where almost any text is a colour."""
    try:
        return "#{:02x}{:02x}{:02x}".format(*webcolors.html5_parse_legacy_color(value))
    except (ValueError, IndexError):
        return ""


def painted_over(top: Colour, behind: Colour) -> Colour:
    if top.alpha == 1:
        return top
    red, green, blue = (b + top.alpha * (t - b) for t, b in zip(top[:3], behind[:3], strict=True))
    return Colour(red, green, blue)


def contrast(ink: Colour, paper: Colour) -> float:
    """The difference summed over the channels: 765 for black on white."""
    return ink[3] * (abs(ink[0] - paper[0]) + abs(ink[1] - paper[1]) + abs(ink[2] - paper[2]))
