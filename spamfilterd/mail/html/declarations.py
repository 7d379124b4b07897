"""The CSS declarations that bear on whether text can be seen, checked and spelt out as longhands.

An invalid declaration is dropped, as browsers drop it, so that an earlier one stays in force. One
that may be valid but is beyond us gets the value UNKNOWN. Never raises; time is linear.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from spamfilterd.mail.html.colours import TRANSPARENT, parse_colour
from spamfilterd.mail.html.lengths import NUMBER, lacks_unit, pixels

Properties = dict[str, Any]  # colours are Colours, and all else is text in lower case
_Parser = Callable[[str, str], Properties]

UNKNOWN = "?"
INHERIT = "inherit"
CACHED_CHARS = 1000  # longer text is parsed each time, so that the caches stay small


class Style(NamedTuple):
    """One block of declarations. Styles are shared, so none may be changed."""

    normal: Properties
    important: Properties
    in_quirks_mode: Properties  # such as `font-size:12`, which some clients follow


STRING = r""""(?>[^"\\\n]++|\\[\s\S])*+"?|'(?>[^'\\\n]++|\\[\s\S])*+'?"""
BARE_URL = r"\((?<=[uU][rR][lL]\()[^\"')]*+\)"
_UP_TO_COMMENT = re.compile(
    rf"((?>[^/\"'(\\]++|{STRING}|{BARE_URL}|\\.?|\(|/(?!\*))*+)(?:/\*(?>[^*]++|\*(?!/))*+(?:\*/)?)?"
)
_BRACKETS = rf"[(\[{{](?>[^()\[\]{{}}\"']++|{STRING}|\([^()]*+\))*+[)\]}}]?"
_DECLARATION = re.compile(rf"(?>[^;\"'(\[{{\\]++|{STRING}|{_BRACKETS}|\\.?)++")
# No string or bracket in such a text holds a semicolon or is left open.
WELL_ENCLOSED = re.compile(r"""(?>[^"'(\[{\\]++|"[^"\\;]*+"|'[^'\\;]*+'|\([^()\[{\\;]*+\))*+""")
_ESCAPE = re.compile(r"\\(?:0{0,4}([46][1-9a-f]|[57][0-9a])(?![0-9a-f]) ?|([g-z-]))")
_IMPORTANT = re.compile(r"!\s*+important\Z")
_SPACE = " \t\n\r\f"
_TERM = re.compile(r"(?>[^\s(]++|\((?>[^()]++|\([^()]*+\))*+\)?)++", re.ASCII)
_GRADIENT_COLOUR = re.compile(r"#\w+|(?:rgb|hsl)a?\([^)]*\)|\b[a-z]+\b(?![-(])")
_SYSTEM_COLOUR = re.compile(
    r"(?:(?:in)?active|app|background|button|canvas|caption|field|graytext|highlight|info|linktext"
    r"|mark|menu|scrollbar|selected|threed|visited|window|accent|-webkit-)[a-z-]*"
)
_BACKGROUND_WORD = re.compile(
    rf"(?:none|(?:no-)?repeat(?:-[xy])?|space|round|scroll|fixed|local|left|right|top|bottom|center"
    rf"|cover|contain|auto|(?:border|padding|content)-box|{NUMBER}(?:[a-z]+|%)|0|[/,])+"
)
_FONT = re.compile(
    r"(?:(?:normal|italic|oblique|small-caps|bold|bolder|lighter|[1-9]00)\s+){0,4}"
    r"([^\s/]+)(?:\s*/\s*\S+)?\s+[\"'a-z-].*",
    re.DOTALL,
)
_NAMED_SIZE = re.compile(r"(?:x{1,3}-)?(?:small|large)|medium|initial")
_RELATIVE_SIZES = {"smaller": "83%", "larger": "120%"}
_SIZE_WORDS = ("auto", "none", "normal", "min-content", "max-content", "fit-content")
_RESETS = (INHERIT, "unset", "revert", "revert-layer", "initial")
_INHERITED = ("color", "-webkit-text-fill-color", "font-size", "font", "visibility", "text-indent")


def without_comments(css: str) -> str:
    return " ".join(_UP_TO_COMMENT.findall(css)) if "/*" in css else css


def split_declarations(block: str) -> list[str]:
    block = without_comments(block)
    return block.split(";") if WELL_ENCLOSED.fullmatch(block) else _DECLARATION.findall(block)


def parse_style(block: str) -> Style:
    return _parse_style(block) if len(block) <= CACHED_CHARS else _parse_style.__wrapped__(block)


@lru_cache(maxsize=256)
def _parse_style(block: str) -> Style:
    style = Style({}, {}, {})
    for text in split_declarations(block):
        if parsed := parse_declaration(text):
            style[parsed[0]].update(parsed[1])
    return style


def is_followed(name: str) -> bool:
    return name in _PARSERS


def parse_declaration(text: str) -> tuple[int, Properties] | None:
    """Its place in a Style, and its longhands."""
    return _parse_declaration(text) if len(text) < 200 else _parse_declaration.__wrapped__(text)


@lru_cache(maxsize=512)
def _parse_declaration(text: str) -> tuple[int, Properties] | None:
    text = text.lower()
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: found[2] or chr(int(found[1], 16)).lower(), text)
    name, _, value = text.partition(":")
    name, value = name.strip(_SPACE), value.strip(_SPACE)
    if not (parser := _PARSERS.get(name)):
        return None
    place = 0
    if "!" in value and (important := _IMPORTANT.search(value)):
        place, value = 1, value[: important.start()].rstrip(_SPACE)
    if value in _RESETS and value != "initial" and name in _INHERITED:
        return place, {"font-size" if name == "font" else name: INHERIT}
    if "var(" in value or (value in _RESETS and parser is not _colour):
        return place, _by_keyword(name, parser, value)
    if not value:
        return None
    if parser in (_length, _sides, _font_size) and lacks_unit(value):
        place = 2
    elif parser is _colour and not parse_colour(value) and parse_colour("#" + value):
        place, value = 2, "#" + value
    return place, parser(name, value)


def _by_keyword(name: str, parser: _Parser, value: str) -> Properties:
    """A property that is reset, or that takes its value from elsewhere."""
    if name in ("font", "font-size"):
        return {"font-size": "16px" if value == "initial" else UNKNOWN}
    if parser is _background:
        return {"background-color": UNKNOWN} if "var(" in value else parser(name, "none")
    if parser is _sides:
        return parser(name, "0")
    if "var(" in value or (value == INHERIT and name == "opacity"):
        return {name: UNKNOWN}
    return {name: {"display": "inline", "opacity": "1", "visibility": "visible"}.get(name, "none")}


def _one_of(words: str) -> _Parser:
    allowed = frozenset(words.split())
    return lambda name, value: {name: value} if allowed.issuperset(value.split(" ")) else {}


def _as_written(name: str, value: str) -> Properties:
    return {name.removeprefix("-webkit-"): value}


def _colour(name: str, value: str) -> Properties:
    if colour := parse_colour(value):
        return {name: colour}
    if value == "currentcolor":
        return {name: INHERIT if name == "color" else value}
    if value in _RESETS:
        return {name: TRANSPARENT} if name == "background-color" else _colour(name, "black")
    if value in ("windowtext", "canvastext"):  # Word writes the first for plain black
        return _colour(name, "black")
    return {name: UNKNOWN} if "(" in value or _SYSTEM_COLOUR.fullmatch(value) else {}


def _background(name: str, value: str) -> Properties:
    """The image is "none", "picture", or the first colour of a gradient."""
    found: Properties = {"background-color": TRANSPARENT, "background-image": "none"}
    for term in _TERM.findall(value[:CACHED_CHARS]):
        if "gradient(" in term:
            colours = map(parse_colour, _GRADIENT_COLOUR.findall(term)[:8])
            found["background-image"] = next(filter(None, colours), "picture")
        elif "url(" in term or "image-set(" in term:
            found["background-image"] = "picture"
        elif term == "text":
            found["background-clip"] = term
        elif not _BACKGROUND_WORD.fullmatch(term[:40]):
            colour = _colour("background-color", term)
            if not colour or found["background-color"] is not TRANSPARENT:
                return {}
            found |= colour
    return found if name == "background" else {name: found[name]}


def _length(name: str, value: str) -> Properties:
    size = pixels(value)
    if size is None:
        return {name: UNKNOWN} if "(" in value else {name: value} if value in _SIZE_WORDS else {}
    is_size = name.endswith(("width", "height", "size")) or name.startswith("padding")
    return {} if size < 0 and is_size else {name: value}


def _sides(name: str, value: str) -> Properties:
    terms = _TERM.findall(value)
    if not 1 <= len(terms) <= 4 or not all(_length(name, term) for term in terms):
        return {}
    top, right, bottom, left = [*terms, terms[1]] if len(terms) == 3 else (terms * 4)[:4]
    prefix = "" if name == "inset" else name + "-"
    sides = {"top": top, "right": right, "bottom": bottom, "left": left}
    return {prefix + side: UNKNOWN if "(" in term else term for side, term in sides.items()}


def _font_size(name: str, value: str) -> Properties:
    if name == "font":
        if not (parts := _FONT.fullmatch(value[:200])) or lacks_unit(parts[1]):
            return {}
        value = parts[1]
    if _NAMED_SIZE.fullmatch(value):
        return {"font-size": "16px"}
    return {} if value in _SIZE_WORDS else _length("font-size", _RELATIVE_SIZES.get(value, value))


def _opacity(name: str, value: str) -> Properties:
    is_number = re.fullmatch(rf"{NUMBER}%?", value)
    return {name: value} if is_number else {name: UNKNOWN} if "(" in value else {}


def _display(name: str, value: str) -> Properties:
    return {} if "none" in value and value != "none" else _DISPLAYS(name, value)


def _overflow(name: str, value: str) -> Properties:
    words = value.split()
    if len(words) > 2 or not {"visible", "hidden", "clip", "scroll", "auto"}.issuperset(words):
        return {}
    return (
        {"overflow-x": words[0], "overflow-y": words[-1]} if name == "overflow" else {name: value}
    )


_DISPLAYS = _one_of(
    "none inline block inline-block list-item flex inline-flex grid inline-grid flow flow-root"
    " contents table inline-table table-row table-cell table-row-group table-header-group"
    " table-footer-group table-caption table-column table-column-group ruby -webkit-box"
    " -webkit-inline-box -webkit-flex"
)
_UNCHECKED = (
    "transform -webkit-transform scale translate rotate zoom clip clip-path -webkit-clip-path all"
    " filter mask mask-image -webkit-mask -webkit-mask-image mix-blend-mode animation contain"
    " animation-name -webkit-animation background-clip -webkit-background-clip text-shadow"
    " -webkit-text-stroke -webkit-text-stroke-width line-height z-index"
)
_SIDES = ("top", "right", "bottom", "left")
_PARSERS: dict[str, _Parser] = {
    "display": _display,
    "visibility": _one_of("visible hidden collapse"),
    "content-visibility": _one_of("visible hidden auto"),
    "position": _one_of("static relative absolute fixed sticky"),
    "float": _one_of("none left right"),
    "direction": _one_of("ltr rtl"),
    "unicode-bidi": _one_of("normal embed isolate plaintext bidi-override isolate-override"),
    "opacity": _opacity,
    **dict.fromkeys(("overflow", "overflow-x", "overflow-y"), _overflow),
    **dict.fromkeys(("color", "background-color", "-webkit-text-fill-color"), _colour),
    **dict.fromkeys(("background", "background-image"), _background),
    **dict.fromkeys(("font", "font-size"), _font_size),
    **dict.fromkeys(("margin", "padding", "inset"), _sides),
    **{f"{box}{side}": _length for box in ("", "margin-", "padding-") for side in _SIDES},
    **{f"{end}{size}": _length for end in ("", "min-", "max-") for size in ("width", "height")},
    **dict.fromkeys(("text-indent", "letter-spacing"), _length),
    **dict.fromkeys(_UNCHECKED.split(), _as_written),
}
