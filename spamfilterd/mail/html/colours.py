"""CSS and HTML colours, as far as it takes to tell that two look the same."""

import colorsys
import re
from functools import lru_cache

Colour = tuple[int, int, int]

WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
LINK_BLUE: Colour = (0, 0, 238)
TRANSPARENT: Colour = (-1000, -1000, -1000)
UNKNOWN: Colour = (1000, 1000, 1000)  # an image, or a value that we cannot work out

# The basic names, and those that are close to white. Any other name is UNKNOWN.
_NAMES = {
    "white": "ffffff", "black": "000000", "red": "ff0000", "green": "008000", "blue": "0000ff",
    "yellow": "ffff00", "gray": "808080", "grey": "808080", "silver": "c0c0c0", "navy": "000080",
    "maroon": "800000", "purple": "800080", "fuchsia": "ff00ff", "magenta": "ff00ff",
    "lime": "00ff00", "olive": "808000", "teal": "008080", "aqua": "00ffff", "cyan": "00ffff",
    "orange": "ffa500", "snow": "fffafa", "ivory": "fffff0", "whitesmoke": "f5f5f5",
    "ghostwhite": "f8f8ff", "floralwhite": "fffaf0", "mintcream": "f5fffa", "azure": "f0ffff",
    "aliceblue": "f0f8ff", "honeydew": "f0fff0", "seashell": "fff5ee",
}  # fmt: skip
_HEX = re.compile(r"#?([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")
_NUMBER = r"(\d{1,3}(?:\.\d+)?|\.\d+)(%?)(?:deg)?"
_FUNCTION = re.compile(
    rf"(rgb|hsl)a?\(\s*{_NUMBER}[\s,]+{_NUMBER}[\s,]+{_NUMBER}(?:[\s,/]+{_NUMBER})?\s*\)"
)
_FAINT = 0.05
_ALIKE = 36  # summed over the channels; #f3f3f3 on white is just within it


@lru_cache(maxsize=1024)
def parse_colour(value: str) -> Colour:
    """`value` is in lower case, and short."""
    if value in ("transparent", "none"):
        return TRANSPARENT
    if match := _HEX.fullmatch(_NAMES.get(value, value)):
        digits = match[1] if len(match[1]) > 4 else "".join(digit * 2 for digit in match[1])
        red, green, blue, *alpha = bytes.fromhex(digits)
        return _blend((red, green, blue), alpha[0] / 255 if alpha else 1)
    if match := _FUNCTION.fullmatch(value):
        scales = (255, 255, 255, 1) if match[1] == "rgb" else (360, 100, 100, 1)
        first, second, third, opacity = (
            min(1.0, float(match[2 * n + 2] or 1) / (100 if match[2 * n + 3] else scale))
            for n, scale in enumerate(scales)
        )
        if match[1] == "hsl":
            first, second, third = colorsys.hls_to_rgb(first, third, second)
        return _blend((round(255 * first), round(255 * second), round(255 * third)), opacity)
    return UNKNOWN


def _blend(colour: Colour, opacity: float) -> Colour:
    return TRANSPARENT if opacity <= _FAINT else colour if opacity > 0.9 else UNKNOWN


def is_unreadable(ink: Colour, paper: Colour) -> bool:
    if ink is TRANSPARENT:
        return True
    distance = abs(ink[0] - paper[0]) + abs(ink[1] - paper[1]) + abs(ink[2] - paper[2])
    return distance <= _ALIKE and ink is not UNKNOWN
