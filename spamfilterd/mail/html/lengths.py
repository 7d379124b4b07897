"""CSS lengths, in pixels. Never raises."""

import re

USUAL_FONT_PIXELS = 16.0
UNREADABLE_FONT_PIXELS, TINY_FONT_PIXELS = 2.0, 5.0  # hidden, and doubtful
SCREEN_PIXELS = 1000.0  # what a percentage is taken to be a share of, where nothing else is known

NUMBER = r"[+-]?(?:\d{1,12}(?:\.\d{1,30})?|\.\d{1,30})(?:e[+-]?\d)?"
_LENGTH = re.compile(rf"({NUMBER})([a-z]*|%)|calc\(\s*({NUMBER})([a-z]+|%)\s*\)")
_PIXELS = {
    "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.945, "rem": 16,
    "vw": 10, "vh": 10, "vmin": 10, "vmax": 10,
    "": 1,  # only old pages may leave the unit out: see `lacks_unit`
}  # fmt: skip
_FONT_SHARES = {"em": 1.0, "ex": 0.5, "ch": 0.5}
_BARE_NUMBER = re.compile(rf"(?<!\S){NUMBER}(?!\S)")


def pixels(
    value: str, font_pixels: float = USUAL_FONT_PIXELS, whole: float = SCREEN_PIXELS
) -> float | None:
    """None for a keyword, or for anything else that is not a plain length."""
    length = _LENGTH.fullmatch(value)
    if not length:
        return None
    number, unit = float(length[1] or length[3]), length[2] or length[4] or ""
    if unit in _PIXELS:
        return number * _PIXELS[unit]
    if unit in _FONT_SHARES:
        return number * _FONT_SHARES[unit] * font_pixels
    return number * whole / 100 if unit == "%" else None


def lacks_unit(value: str) -> bool:
    """Whether a length counts only in quirks mode, which some mail clients use and some do not."""
    return any(map(float, _BARE_NUMBER.findall(value)))
