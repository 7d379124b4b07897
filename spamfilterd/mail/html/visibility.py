"""Whether an element's text can be seen, given its own styling and what it inherits."""

import re
from typing import NamedTuple

from spamfilterd.mail.html import colours
from spamfilterd.mail.html.colours import Colour, parse_colour
from spamfilterd.mail.html.css import Declarations


class Look(NamedTuple):
    """The inherited state."""

    is_hidden: bool = False
    removed: bool = False  # nothing inside can bring the text back
    invisible: bool = False
    font_pixels: float = 16.0
    ink: Colour = colours.BLACK
    paper: Colour = colours.WHITE


_LENGTH = re.compile(r"(-?(?:\d{1,9}(?:\.\d*)?|\.\d+))(px|pt|r?em|ex|%|in|cm|mm|)(?![\w.])")
_FONT_SHORTHAND_SIZE = re.compile(r"(?<!\S)(?:[\d.]++(?:px|pt|r?em|%)|0(?![\d.]))")
_SHORTHAND_COLOUR = re.compile(r"#\w+|\w+\([^)]*\)|^\w+$")
_PIXELS = {"px": 1, "": 1, "pt": 4 / 3, "rem": 16, "in": 96, "cm": 38, "mm": 3.8}
_FONT_SHARES = {"em": 1, "ex": 0.5, "%": 0.01}
_INHERITING = ("inherit", "unset", "currentcolor", "")
_TAKES_BGCOLOR = frozenset({"body", "table", "tbody", "thead", "tfoot", "tr", "td", "th"})
_MAY_REMOVE = {"opacity", "text-indent", "position", "overflow", "overflow-x", "overflow-y"}
_UNREADABLE_PIXELS = 2.0
_OFF_SCREEN_PIXELS = -900


def look_inside(outer: Look, tag: str, attributes: dict[str, str], style: Declarations) -> Look:
    """`outer` is not removed."""
    _, _, invisible, font_pixels, ink, paper = outer
    if tag == "a":
        ink = colours.LINK_BLUE if "href" in attributes else ink
    elif tag == "font":
        ink = _colour(attributes.get("color", "").lower(), ink)
        font_pixels = 16.0 if "size" in attributes else font_pixels
    elif tag in _TAKES_BGCOLOR:
        if "bgcolor" in attributes:
            paper = _paper(attributes["bgcolor"].lower(), paper)
        if attributes.get("background"):
            paper = colours.UNKNOWN
        if tag == "body":
            ink = _colour(attributes.get("text", "").lower(), ink)
    removed = "hidden" in attributes and "display" not in style
    pictured = False
    for name, value in style.items():
        if name == "color":
            ink = _colour(value, outer.ink)
        elif name == "font-size":
            font_pixels = _pixels(value, outer.font_pixels)
        elif name == "display":
            removed |= value == "none"
        elif name == "background-color":
            paper = _paper(value, outer.paper)
        elif name == "background" or name == "background-image":
            if "url(" in value or "gradient(" in value or value == "unknown":
                pictured = True
            elif name == "background":
                found = _SHORTHAND_COLOUR.search(value[:200])
                paper = _paper(found[0], outer.paper) if found else colours.UNKNOWN
        elif name == "font":
            size = _FONT_SHORTHAND_SIZE.search(value)
            font_pixels = _pixels(size[0] if size else value, outer.font_pixels)
        elif name == "visibility":
            invisible = value.startswith(("hidden", "collapse"))
        elif name in _MAY_REMOVE:
            removed |= _takes_out_of_sight(name, value, style)
    if pictured:
        paper = colours.UNKNOWN
    is_hidden = (
        removed
        or invisible
        or font_pixels <= _UNREADABLE_PIXELS
        or colours.is_unreadable(ink, paper)
    )
    return tuple.__new__(Look, (is_hidden, removed, invisible, font_pixels, ink, paper))


def _takes_out_of_sight(name: str, value: str, style: Declarations) -> bool:
    if name == "opacity":
        return _pixels(value, 1.0) <= 0.05
    if name == "text-indent":
        return _pixels(value, 16.0) <= _OFF_SCREEN_PIXELS
    if name == "position":
        offsets = (_pixels(style[side], 16.0) for side in ("left", "top") if side in style)
        return not value.startswith("static") and min(offsets, default=0) <= _OFF_SCREEN_PIXELS
    sides = ("height", "max-height", "width", "max-width")
    sizes = (_pixels(style[side], 1000.0) for side in sides if side in style)
    return value.startswith("hidden") and 0 <= min(sizes, default=-1) <= 1


def _pixels(value: str, inherited: float) -> float:
    """A length. One that we cannot work out, like `large`, is big enough to read."""
    length = _LENGTH.match(value)
    if not length:
        return inherited if value in _INHERITING else 16.0
    number, unit = float(length[1]), length[2]
    return number * (_PIXELS.get(unit) or _FONT_SHARES[unit] * inherited)


def _colour(value: str, inherited: Colour) -> Colour:
    value = value.strip()[:60]
    return inherited if value in _INHERITING else parse_colour(value)


def _paper(value: str, behind: Colour) -> Colour:
    colour = _colour(value, behind)
    return behind if colour is colours.TRANSPARENT else colour
