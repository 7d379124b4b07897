"""Whether an element's box is out of sight: moved away, clipped, or scaled to nothing.

Nothing is laid out, so only the plain cases are called hidden. Whatever else might hide text is
called doubtful. Never raises; each value is looked at once.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

from spamfilterd.mail.html.declarations import UNKNOWN, Properties
from spamfilterd.mail.html.lengths import NUMBER, pixels

FAR_PIXELS = 900  # a box that is moved this far is off a screen
_SLIVER_PIXELS = 1  # no text can be read through a box this thin
CRAMPED_PIXELS = 6
_VANISHING_SCALE = 0.1
LEGIBLE_SCALE = 0.4


class Box(IntEnum):
    """Of several findings, the greatest holds."""

    IN_SIGHT = 0
    DOUBTFUL = 1
    SHIFTED = 2  # it starts far to the left, so that long or right-aligned text may still show
    OUT_OF_SIGHT = 3  # though a descendant can be moved back into view
    GONE = 4


_BEYOND_US = ("mask", "mask-image", "mix-blend-mode", "rotate", "contain", "all")
_RARE = frozenset(
    {"position", "overflow-x", "overflow-y", "transform", "scale", "translate", "zoom", "filter"}
    | {"clip-path", "content-visibility", "letter-spacing", *_BEYOND_US}
)
MAY_BE_LARGE = re.compile(r"\d{3}|\d\d(?:r?em|in|cm|v|pc|%)|\de\+?\d|\din|[?(]")
_SPACINGS = ("margin-left", "margin-top", "padding-left")
_FUNCTION = re.compile(r"\s*([a-z0-9]+)\(([^()]*)\)\s*")
_FADED = re.compile(r"opacity\(\s*0*(?:\.0+)?%?\s*\)")
HARMLESS_FILTER = re.compile(r"none|progid:.*|alpha\(.*|(?:drop-shadow|grayscale)\([^()]*\)")
_EMPTY_SHAPE = re.compile(
    r"inset\(\s*(?:[5-9]\d|100)%\s*\)|circle\(\s*0(?:px|%)?(?: at [\w% ]+)?\)"
)
_EMPTY_RECTANGLE = re.compile(r"rect\(\s*(?:(?:0|[01]px)(?:\s*,\s*|\s+)){3}(?:0|[01]px)\s*\)")


def judge_box(style: Properties, display: str, font_pixels: float) -> Box:
    """`display` is the one that the element is laid out with."""
    if _RARE.isdisjoint(style) and not _has_large_spacing(style):
        return Box.IN_SIGHT
    return max(_findings(style, display, font_pixels), default=Box.IN_SIGHT)


def may_move_back(style: Properties) -> bool:
    """Whether an element may show although the box around it is out of sight."""
    moves = style.get("position", "static") != "static" or "transform" in style
    return moves or "translate" in style or _has_large_spacing(style)


def _has_large_spacing(style: Properties) -> bool:
    return any(MAY_BE_LARGE.search(style[name]) for name in _SPACINGS if name in style)


def _findings(style: Properties, display: str, font_pixels: float) -> Iterator[Box]:
    if any(style.get(name, "none") not in ("none", "normal") for name in _BEYOND_US):
        yield Box.DOUBTFUL
    if (pixels(style.get("letter-spacing", ""), font_pixels) or 0) < -font_pixels / 4:
        yield Box.DOUBTFUL
    if (zoom := pixels(style.get("zoom", ""), whole=1)) and zoom < LEGIBLE_SCALE:
        yield Box.DOUBTFUL  # browsers differ in how small they will draw text
    if display == "contents":  # it has no box
        return
    if not HARMLESS_FILTER.fullmatch(effect := style.get("filter", "none")):
        yield Box.GONE if _FADED.fullmatch(effect) else Box.DOUBTFUL
    if (shape := style.get("clip-path", "none")) != "none":
        yield Box.GONE if _EMPTY_SHAPE.fullmatch(shape) else Box.DOUBTFUL
    yield _moved(style, display, font_pixels)
    if display != "inline":  # an inline box has no size of its own, and cannot be transformed
        yield from _transformed(style, font_pixels)
        if not display.startswith(("table", "inline-table")):  # a table grows to fit its content
            yield _clipped(style, "height", "overflow-y", ("top", "bottom"), font_pixels)
            yield _clipped(style, "width", "overflow-x", ("left", "right"), font_pixels)
        if style.get("content-visibility") == "hidden":
            yield Box.DOUBTFUL if "table" in display else Box.GONE


def _moved(style: Properties, display: str, font_pixels: float) -> Box:
    def length(name: str) -> float:
        return pixels(style.get(name, ""), font_pixels) or 0.0

    position = style.get("position", "static")
    is_placed = position in ("absolute", "fixed")
    if is_placed and (clip := style.get("clip", "auto")) != "auto":
        return Box.GONE if _EMPTY_RECTANGLE.fullmatch(clip) else Box.DOUBTFUL
    left = top = 0.0
    if is_placed or position == "relative":
        left, top = length("left") or -length("right"), length("top") or -length("bottom")
        if UNKNOWN in map(style.get, ("left", "top")) or style.get("z-index", "").startswith("-"):
            return Box.DOUBTFUL
    margin = 0.0 if display.startswith("table-") else length("margin-left")
    across = left + margin + length("padding-left")
    down = top + length("margin-top")
    in_pixels = "%" not in style.get("left", "") + style.get("top", "")
    if in_pixels and "left" in style and left <= -FAR_PIXELS and across <= -FAR_PIXELS:
        return Box.OUT_OF_SIGHT if left <= -2 * FAR_PIXELS else Box.SHIFTED
    if in_pixels and "top" in style and max(top, down + length("padding-top")) <= -FAR_PIXELS:
        return Box.OUT_OF_SIGHT if top <= -2 * FAR_PIXELS else Box.SHIFTED
    if across <= -FAR_PIXELS and margin <= -FAR_PIXELS and display != "inline":
        return Box.SHIFTED
    is_far = min(across, down) <= -FAR_PIXELS / 3 or across >= FAR_PIXELS or top >= 2 * FAR_PIXELS
    return Box.DOUBTFUL if is_far or style.get("margin-left") == UNKNOWN else Box.IN_SIGHT


def _clipped(
    style: Properties, size: str, overflow: str, sides: tuple[str, str], font_pixels: float
) -> Box:
    if style.get(overflow, "visible") in ("visible", "none"):
        other = style.get("overflow-x" if overflow == "overflow-y" else "overflow-y", "visible")
        if other in ("visible", "none", "clip"):  # any other clips both ways
            return Box.IN_SIGHT
    stated = [style.get(name, "") for name in (size, "max-" + size)]
    lengths = [pixels(value, font_pixels) for value in stated]
    smallest = min((length for length in lengths if length is not None), default=FAR_PIXELS)
    if smallest >= CRAMPED_PIXELS:
        line = pixels(style.get("line-height", ""), font_pixels) if size == "height" else None
        is_flat = line is not None and line < (0.4 if style["line-height"][-1].isdigit() else 4)
        return Box.DOUBTFUL if is_flat or UNKNOWN in stated else Box.IN_SIGHT
    # Text shows in a box's padding, and a percentage of an unknown height counts for nothing.
    widening = (style.get(name, "0") for name in ("min-" + size, *(f"padding-{s}" for s in sides)))
    is_shut = all(pixels(value) == 0 for value in widening) and "0%" not in stated
    return Box.OUT_OF_SIGHT if smallest <= _SLIVER_PIXELS and is_shut else Box.DOUBTFUL


def _transformed(style: Properties, font_pixels: float) -> Iterator[Box]:
    functions = [
        f"{name}({','.join(style[name].split())})"
        for name in ("translate", "scale")
        if style.get(name, "none") != "none"
    ]
    if style.get("transform", "none") != "none":
        functions.append(style["transform"])
    if not functions:
        return
    single = _FUNCTION.fullmatch(" ".join(functions)[:200])
    name, arguments = (single[1], single[2].replace(" ", "").split(",")) if single else ("", [])
    if len(arguments) > (1 if name.endswith(("x", "y")) else 2):
        yield Box.DOUBTFUL
    elif name in ("scale", "scalex", "scaley") and all(re.fullmatch(NUMBER, a) for a in arguments):
        scale = min(abs(float(argument)) for argument in arguments)
        if scale < LEGIBLE_SCALE:
            is_dust = scale * font_pixels <= _VANISHING_SCALE * 16
            yield Box.GONE if scale == 0 else Box.OUT_OF_SIGHT if is_dust else Box.DOUBTFUL
    elif name in ("translate", "translatex", "translatey"):
        moves = [pixels(argument, font_pixels) for argument in arguments]
        if None in moves or max(abs(move or 0) for move in moves) >= FAR_PIXELS:
            is_plain = all(argument == "0" or argument.endswith("px") for argument in arguments)
            is_away = is_plain and min(move or 0 for move in moves) <= -2 * FAR_PIXELS
            yield Box.OUT_OF_SIGHT if is_away else Box.DOUBTFUL
    else:
        yield Box.DOUBTFUL
