"""What a block of CSS might do to the visibility of text, boiled down to the bits of one integer.

This is the quick first pass over a page. It tracks the set of brightnesses that the ink and the
paper may have, and a few warning signs. Text with no sign, whose ink cannot be near its paper, is
shown for certain; that is nearly all text. Only the rest goes through the full cascade. So a
doubt here must set a bit, and may never clear one. Never raises.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from spamfilterd.mail.html.colours import FAINT_CONTRAST, Colour
from spamfilterd.mail.html.declarations import (
    CACHED_CHARS,
    INHERIT,
    UNKNOWN,
    WELL_ENCLOSED,
    Properties,
    is_followed,
    parse_declaration,
    split_declarations,
    without_comments,
)
from spamfilterd.mail.html.geometry import (
    CRAMPED_PIXELS,
    FAR_PIXELS,
    HARMLESS_FILTER,
    LEGIBLE_SCALE,
)
from spamfilterd.mail.html.lengths import TINY_FONT_PIXELS, pixels

# A change is the bits that it keeps and the bits that it adds. A block's normal declarations make
# one, and its important ones another.
Change = tuple[int, int]
Changes = tuple[Change, Change]
NO_CHANGE: Change = (-1, 0)
NO_CHANGES: Changes = (NO_CHANGE, NO_CHANGE)

_LEVELS = 12  # of brightness, with a bit each for the ink and the paper
_LEVEL_WIDTH = 766 / _LEVELS
INK = (1 << _LEVELS) - 1
_PAPER = INK << _LEVELS
(
    # These are passed on to the elements inside.
    SMALL_FONT, UNUSUAL, _SHRUNK, FADED, BACKWARDS, MAYBE_GONE, GONE,
    # These are about one element alone: the values that it may have, and what it may inherit.
    NO_BOX, INLINE, BLOCK, _HIDES_FOR_SOME, _SHOWS_FOR_SOME, _CLIPS, _THIN,
    MAKES_BLOCKS, _OUTER_INK, _OUTER_PAPER, _OUTER_FONT, _NO_GRADIENT, _FIRST_GRADIENT_LEVEL,
) = (1 << bit for bit in range(2 * _LEVELS, 2 * _LEVELS + 20))  # fmt: skip
_GRADIENT = INK * _FIRST_GRADIENT_LEVEL  # the levels of an opaque gradient, which covers the paper
DISPLAY = NO_BOX | INLINE | BLOCK | _HIDES_FOR_SOME | _SHOWS_FOR_SOME
COLOURS = INK | _PAPER | _OUTER_INK | _OUTER_PAPER
_STATE = NO_BOX - 1
_SIGNS = SMALL_FONT | UNUSUAL | BACKWARDS | MAYBE_GONE | GONE
_FACETS = ((_OUTER_INK, INK), (_OUTER_PAPER, _PAPER), (_OUTER_FONT, SMALL_FONT | _SHRUNK))

# Text may be shrunk a little, or faded a little, and still be plain. Done twice, each becomes the
# warning sign that stands MILD_TO_SIGN bits below it.
MILD, MILD_TO_SIGN = _SHRUNK | FADED, 2
_MILD_FONT_SHARE, _MILD_OPACITY = 0.75, 0.6
_FAINT_INK_ALPHA = 0.4  # below this, a mild fade may be enough to make it faint


class Step(NamedTuple):
    """From the state that an element inherits to its own."""

    kept: int = _STATE
    added: int = 0
    display: int = 0  # the values that styles may give it


# The commonest declarations are recognised without being parsed.
_PLAIN_SIZE = re.compile(
    r"(?:(?:margin|padding)[a-z-]*+:"
    r"(?> *+(?:[12]?\d?\d(?:\.\d+)?p[xt]|\d(?:\.\d+)?(?:r?em|%)|0|auto))++"
    r"|(?:m..-)?(?:width|height|line-height): *+(?:[1-9]\d++(?:\.\d+)?(?:p[xt]|%)|auto)"
    r"|line-height: *+[1-9](?:\.\d+)?(?:em)?) *+(?:!important)?"
)
_PLAIN_COLOUR = re.compile(r"(color|background-color): *+#([0-9a-f]{6}) *+(!important)?")
# Templates repeat their styles, within a message and across senders. Keeping only each one's hash,
# which Python keys with a secret, makes room for many.
_inline_steps: dict[int, Step] = {}
known_step = _inline_steps.get  # what `inline_step` has found before, by the hash of the style
_KEPT_STYLES = 10_000
_CUT_SHORT = (-1, 0, 0)
_OFFSETS = ("margin", "padding", "left", "top", "right", "bottom", "text-indent")
_SIZES = ("width", "height")
_HARMLESS = {
    "visibility": ("visible", INHERIT), "opacity": ("1", "100%"), "zoom": ("normal",),
    "unicode-bidi": ("normal", "embed", "isolate"), "position": ("static", "relative"),
    "-webkit-text-fill-color": (INHERIT, "currentcolor"),
    "transform": ("scale(1)", "translate(-50%, -50%)", "translate(-50%,-50%)"),
}  # fmt: skip
_NEVER_HIDE = ("direction", "text-shadow", "background-clip", "text-stroke", "text-stroke-width")


def is_plain(state: int) -> bool:
    """Whether every reader sees text that is in this state."""
    ink = state & INK
    if state & FADED:  # it needs two more levels between it and the paper
        ink |= ink << 1 | ink << 2 | ink >> 1 | ink >> 2
    return not (state & _SIGNS or ink & state >> _LEVELS & INK)


def as_possible(added: int) -> Change:
    """The change by a rule that only some readers get."""
    if added & NO_BOX:
        return -1, added & ~NO_BOX | _HIDES_FOR_SOME
    return -1, added | _SHOWS_FOR_SOME if added & DISPLAY else added


def matters(changes: Changes) -> bool:
    """What can only make a font larger is passed over."""
    return bool((changes[0][1] | changes[1][1]) & ~_OUTER_FONT)


def only_shows(changes: Changes) -> bool:
    return not (changes[0][1] | changes[1][1]) & ~(BLOCK | MAKES_BLOCKS | _OUTER_FONT)


def inline_step(style: str) -> Step | None:
    """For an element with nothing but a style attribute. None if it needs a closer look."""
    if step := _inline_steps.get(hash(style)):
        return step
    step = _step(changes_of(style))
    if step.display & NO_BOX:  # a rule might undo that
        return None
    if len(_inline_steps) >= _KEPT_STYLES:
        _inline_steps.clear()
    _inline_steps[hash(style)] = step
    return step


def layered_step(
    weakest: Change, presentation: str, ruled: tuple[Changes, ...], style: str
) -> Step:
    make = _layered_step if len(style) <= CACHED_CHARS else _layered_step.__wrapped__
    return make(weakest, presentation, ruled, style)


@lru_cache(maxsize=1024)
def _layered_step(
    weakest: Change, presentation: str, ruled: tuple[Changes, ...], style: str
) -> Step:
    inline = changes_of(style)
    changes = [weakest, changes_of(presentation)[0]] if presentation else [weakest]
    for importance in (0, 1):
        # The rules come in no order, so the value of any of them may be the one that wins.
        kept, added = NO_CHANGE
        for rule in ruled:
            kept, added = kept & rule[importance][0], added | rule[importance][1]
        changes += ((kept, added), inline[importance])
    return _step(changes)


@lru_cache(maxsize=1024)
def _finished(own: int) -> Step:
    if not own & _NO_GRADIENT:  # then a gradient is sure to cover the paper
        own &= ~(_PAPER | _OUTER_PAPER)
    gradient_levels = (own & _GRADIENT) // _FIRST_GRADIENT_LEVEL
    own |= gradient_levels << _LEVELS  # where the paper's levels are
    kept = _SIGNS & ~SMALL_FONT | FADED
    for inherits, facet in _FACETS:
        if own & inherits:
            kept |= facet
    if own & NO_BOX:
        own |= MAYBE_GONE if own & _SHOWS_FOR_SOME else UNUSUAL if own & (INLINE | BLOCK) else GONE
    elif own & _HIDES_FOR_SOME:
        own |= MAYBE_GONE
    if own & _CLIPS and own & _THIN:
        own |= UNUSUAL
    return Step(kept, own & _STATE, own & (DISPLAY | MAKES_BLOCKS))


def _step(changes: Iterable[Change]) -> Step:
    """The changes come weakest first."""
    own = _OUTER_INK | _OUTER_PAPER | _OUTER_FONT | _NO_GRADIENT
    for kept, added in changes:
        own = own & kept | added
    return _finished(own)


def changes_of(block: str) -> Changes:
    look_up = _declared if len(block) <= CACHED_CHARS else _declared.__wrapped__
    found = list(filter(None, map(look_up, without_comments(block).split(";"))))
    if _CUT_SHORT in found:  # seldom, so the careful way to split is tried second
        found = list(filter(None, map(_declared_whole, split_declarations(block))))
    changes = [NO_CHANGE, NO_CHANGE]
    for place, kept, added in found:
        before = changes[place]
        changes[place] = before[0] & kept, before[1] & kept | added
    return changes[0], changes[1]


@lru_cache(maxsize=3072)
def _declared(text: str) -> tuple[int, int, int] | None:
    return _declared_whole(text) if WELL_ENCLOSED.fullmatch(text) else _CUT_SHORT


def _declared_whole(text: str) -> tuple[int, int, int] | None:
    """One declaration's place in Changes, and its change."""
    if "\\" not in text and not is_followed(text.partition(":")[0].strip().lower()):
        return None
    text = text.strip(" \t\r\n").lower()
    if _PLAIN_SIZE.fullmatch(text):
        return None
    if plain := _PLAIN_COLOUR.fullmatch(text):
        return bool(plain[3]), *change_of({plain[1]: Colour(*bytes.fromhex(plain[2]))})
    if not (parsed := parse_declaration(text)):
        return None
    place, (kept, added) = parsed[0], change_of(parsed[1])
    if (kept, added) == NO_CHANGE:
        return None
    return (1, -1, added) if place == 2 else (place, kept, added)  # only in quirks mode


def change_of(properties: Properties) -> Change:
    kept, added = NO_CHANGE
    for name, value in properties.items():
        if name == "color":
            kept, added = kept & ~(INK | _OUTER_INK), added | _ink(value)
        elif name == "background-color":
            kept, added = kept & ~(_PAPER | _OUTER_PAPER), added | _paper(value)
        elif name == "background-image":
            kept, added = kept & ~(_GRADIENT | _NO_GRADIENT), added | _image(value)
        elif name == "font-size":
            kept, added = kept & ~(SMALL_FONT | _SHRUNK | _OUTER_FONT), added | _font(value)
        elif name == "display":
            kept, added = kept & ~DISPLAY, added | _display(value)
        else:
            added |= _other(name, value)
    return kept, added


def _levels(colour: Colour, margin: float) -> int:
    """The levels within `margin` of a colour's. No contrast is less than the one in brightness."""
    brightness = colour.red + colour.green + colour.blue
    lowest = int(max(0, brightness - margin) / _LEVEL_WIDTH)
    highest = int(min(765, brightness + margin) / _LEVEL_WIDTH)
    return ((2 << highest) - (1 << lowest)) & INK


def _ink(value: Colour | str) -> int:
    if isinstance(value, str):
        return _OUTER_INK if value == INHERIT else UNUSUAL
    if value.alpha < _FAINT_INK_ALPHA:
        return INK
    return _levels(value, FAINT_CONTRAST / value.alpha - FAINT_CONTRAST)


def _paper(value: Colour | str) -> int:
    if isinstance(value, str):
        return _PAPER
    margin = FAINT_CONTRAST + 765 * (1 - value.alpha)  # for what shows through it
    return _levels(value, margin) << _LEVELS if value.alpha else _OUTER_PAPER


def _image(value: Colour | str) -> int:
    if isinstance(value, Colour) and value.alpha == 1:
        return _levels(value, FAINT_CONTRAST) * _FIRST_GRADIENT_LEVEL
    return _NO_GRADIENT if value in ("none", "picture") else _NO_GRADIENT | UNUSUAL


def _font(value: str) -> int:
    if value == INHERIT:
        return _OUTER_FONT
    alone, relative = pixels(value, 0, 0), pixels(value, 1, 1)
    if alone is None or relative is None:
        return UNUSUAL
    if alone == relative:
        return SMALL_FONT if alone * _MILD_FONT_SHARE <= TINY_FONT_PIXELS else 0
    if relative >= 1:
        return _OUTER_FONT
    return _OUTER_FONT | _SHRUNK if relative >= _MILD_FONT_SHARE else SMALL_FONT


def _display(value: str) -> int:
    if value == UNKNOWN or "column" in value:
        return UNUSUAL | INLINE | BLOCK
    if "flex" in value or "grid" in value or "box" in value:
        return BLOCK | MAKES_BLOCKS  # of its children
    return NO_BOX if value == "none" else INLINE if value in ("inline", "contents") else BLOCK


def _other(name: str, value: Colour | str) -> int:
    if value in _HARMLESS.get(name, ()) or name in _NEVER_HIDE or value == "none":
        return 0
    if not isinstance(value, str) or value == UNKNOWN:
        return _THIN if name.endswith(_SIZES) else UNUSUAL
    if value == "auto" and not name.startswith("overflow"):
        return 0
    if name in ("position", "float"):
        return MAKES_BLOCKS
    if name == "unicode-bidi":
        return BACKWARDS
    if name.startswith("overflow"):
        return 0 if value == "visible" else _CLIPS
    if name == "opacity":
        return FADED if (pixels(value, whole=1) or 0) >= _MILD_OPACITY else UNUSUAL
    if name == "filter":
        return 0 if HARMLESS_FILTER.fullmatch(value) else UNUSUAL
    if name == "zoom":
        return 0 if (pixels(value, whole=1) or 0) >= LEGIBLE_SCALE else UNUSUAL
    size = pixels(value)
    if name == "line-height":
        return _THIN if size is not None and size < (0.4 if value[-1].isdigit() else 4) else 0
    if name.endswith(_SIZES):
        return _THIN if size is not None and size < CRAMPED_PIXELS else 0
    if name.startswith(_OFFSETS):
        # Three offsets can add up, and `right` and `bottom` move the other way.
        limit = FAR_PIXELS / (
            3 if name.startswith(("margin", "padding")) and value[0] != "-" else 9
        )
        return UNUSUAL if abs(size or 0) >= limit else 0
    if name == "letter-spacing":
        return UNUSUAL if (size or 0) < -1 else 0
    return UNUSUAL if name != "z-index" or value.startswith("-") else 0


EMPTY_PAGE = _ink(Colour(0, 0, 0)) | _paper(Colour(255, 255, 255))
