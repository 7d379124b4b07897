"""Whether an element's text can be seen, given its own properties and what it inherits."""

from enum import IntEnum
from typing import NamedTuple

from spamfilterd.mail.html import colours
from spamfilterd.mail.html.colours import Colour
from spamfilterd.mail.html.declarations import INHERIT, UNKNOWN, Properties
from spamfilterd.mail.html.geometry import FAR_PIXELS, Box, judge_box, may_move_back
from spamfilterd.mail.html.lengths import (
    TINY_FONT_PIXELS,
    UNREADABLE_FONT_PIXELS,
    USUAL_FONT_PIXELS,
    pixels,
)


class Sight(IntEnum):
    SHOWN = 0
    DOUBTFUL = 1
    SHIFTED = 2  # hidden, unless the text is long enough, or so aligned, as to come back into view
    HIDDEN = 3


class Look(NamedTuple):
    """What an element passes on to those inside it. The defaults are those of an empty page."""

    sight: Sight = Sight.SHOWN  # of the text directly inside it
    display: str = "block"
    box: Box = Box.IN_SIGHT  # the worst of its own box and those around it
    invisible: bool = False
    indented: bool = False  # its line starts far off the screen
    passes_on_indent: bool = False
    font_pixels: float = USUAL_FONT_PIXELS
    opacity: float = 1.0
    ink: Colour | str = colours.BLACK  # or UNKNOWN
    fill: Colour | str = "currentcolor"  # -webkit-text-fill-color, which overrides the ink
    paper: Colour | str = colours.WHITE  # or UNKNOWN
    decorated: bool = False  # a picture, a shadow or an outline may set the text off its paper
    backwards: bool = False
    body_ink: Colour | str = colours.BLACK


REMOVED = Look(Sight.HIDDEN, "none", Box.GONE)

_FADED = 0.05
_DECORATIONS = ("text-shadow", "text-stroke", "text-stroke-width", "background-clip")
_RARE = frozenset({*_DECORATIONS, "animation", "animation-name", "unicode-bidi"})
_LAYS_OUT_CHILDREN = ("flex", "inline-flex", "grid", "inline-grid", "-webkit-box", "-webkit-flex")
FOLDED = "folded"  # our own display value, for a <details> that shows only its summary


def look_inside(outer: Look, tag: str, style: Properties) -> Look:
    _, around, box, invisible, indented, indent, font, opacity, ink, fill, paper, decorated = outer[
        :12
    ]
    display = style.get("display", "inline")
    if display == "none" or box is Box.GONE or (around == FOLDED and tag != "summary"):
        return REMOVED
    if display.startswith("inline") and _is_laid_out_as_block(style, around):
        display = "block"
    is_unsure = display in (UNKNOWN, "table-column", "table-column-group")

    if (size := style.get("font-size", INHERIT)) != INHERIT:
        stated = pixels(size, font, font)
        font, is_unsure = (USUAL_FONT_PIXELS, True) if stated is None else (stated, is_unsure)
    if (visibility := style.get("visibility", INHERIT)) != INHERIT:
        invisible = visibility in ("hidden", "collapse")
        is_unsure |= visibility == UNKNOWN
    if "opacity" in style:
        share = pixels(style["opacity"], whole=1)
        opacity *= 1 if share is None else min(1, max(0, share))
        is_unsure |= share is None
    if (stated_indent := style.get("text-indent", INHERIT)) != INHERIT:
        indent = (pixels(stated_indent, font) or 0) <= -FAR_PIXELS
        is_unsure |= stated_indent == UNKNOWN
    # Only a block has an indent of its own. All else stays on the line that it is in.
    indented = indented or (indent and display != "inline") if "inline" in display else indent

    if (colour := style.get("color", INHERIT)) != INHERIT:
        ink = colour
    if (colour := style.get("-webkit-text-fill-color", INHERIT)) != INHERIT:
        fill = colour
    if "background-color" in style or "background-image" in style:
        paper, decorated = _background(style, ink, paper, decorated)

    if box >= Box.SHIFTED and may_move_back(style):
        box = Box.DOUBTFUL
    box = max(box, judge_box(style, display, font))
    if opacity <= _FADED:
        box = Box.GONE
    backwards = outer.backwards and display == "inline"
    if not _RARE.isdisjoint(style):
        decorated |= any(style.get(name, "none") != "none" for name in _DECORATIONS)
        if "override" in style.get("unicode-bidi", ""):
            backwards = style.get("direction") == "rtl"
        if style.get("animation", style.get("animation-name", "none")) != "none":
            # An animation can change any property, so nothing that this element says is sure.
            return outer._replace(sight=Sight.DOUBTFUL, display=display, box=Box.DOUBTFUL)
    if is_unsure:
        box = max(box, Box.DOUBTFUL)

    if invisible or box >= Box.OUT_OF_SIGHT or font <= UNREADABLE_FONT_PIXELS or display == FOLDED:
        sight = Sight.HIDDEN
    else:
        sight = _legibility(ink if fill == "currentcolor" else fill, paper, opacity, decorated)
        if box is Box.SHIFTED or indented:
            sight = max(sight, Sight.SHIFTED)
        elif box is Box.DOUBTFUL or font <= TINY_FONT_PIXELS:
            sight = max(sight, Sight.DOUBTFUL)
    return Look(
        sight, display, box, invisible, indented, indent, font, opacity, ink, fill, paper,
        decorated, backwards, ink if tag == "body" else outer.body_ink,
    )  # fmt: skip


def _is_laid_out_as_block(style: Properties, around: str) -> bool:
    if around in _LAYS_OUT_CHILDREN or style.get("float", "none") != "none":
        return True
    return style.get("position") in ("absolute", "fixed")


def _background(
    style: Properties, ink: Colour | str, paper: Colour | str, decorated: bool
) -> tuple[Colour | str, bool]:
    image = style.get("background-image", "none")
    # A gradient is judged by its first colour. The others may differ, as a picture's may.
    for layer in (style.get("background-color"), image):
        layer = ink if layer == "currentcolor" else layer
        if isinstance(layer, Colour):
            if layer.alpha == 1:
                paper, decorated = layer, False
            elif isinstance(paper, Colour):
                paper = colours.painted_over(layer, paper)
        elif layer == UNKNOWN:
            paper = UNKNOWN
    return paper, decorated or image != "none"


def _legibility(ink: Colour | str, paper: Colour | str, opacity: float, decorated: bool) -> Sight:
    if isinstance(ink, str) or isinstance(paper, str):
        return Sight.DOUBTFUL
    contrast = colours.contrast(ink, paper) * opacity
    if contrast > colours.FAINT_CONTRAST:
        return Sight.SHOWN
    return Sight.DOUBTFUL if decorated or contrast > colours.NO_CONTRAST else Sight.HIDDEN
