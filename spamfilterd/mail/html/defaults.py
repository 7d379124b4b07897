"""How browsers show an element before any CSS: by its tag, and by old attributes like bgcolor."""

from turbohtml import Element

from spamfilterd.mail.html.colours import attribute_colour
from spamfilterd.mail.html.declarations import UNKNOWN, Properties


def _each(tags: str, **properties: str) -> dict[str, Properties]:
    style = {name.replace("_", "-"): value for name, value in properties.items()}
    return dict.fromkeys(tags.split(), style)


# Their text is code or a label, so it is no trick that it does not show.
_CODE = "style script title iframe noembed noframes"
_NOT_RENDERED = "template datalist rp desc metadata"
NEVER_SHOWN = frozenset(f"{_CODE} {_NOT_RENDERED}".split())
# A browser shows these in place of the text inside them, but many mail clients do not.
_STAND_INS = "video audio canvas object meter progress select svg"
BLOCKS = (
    "html body address article aside blockquote center dd details dialog dir div dl dt fieldset"
    " figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu"
    " nav ol p plaintext pre search section summary ul xmp br option optgroup text"
)
TAG_STYLES: dict[str, Properties] = {
    **_each(BLOCKS, display="block"),
    **_each("button textarea marquee", display="inline-block"),
    **_each("table", display="table", text_indent="0"),
    **_each("thead tbody tfoot", display="table-row-group"),
    **_each("tr", display="table-row"),
    **_each("td th", display="table-cell"),
    **_each("caption", display="table-caption"),
    **_each(_NOT_RENDERED, display="none"),
    **_each(_STAND_INS, display=UNKNOWN),
}

BOXED_TAGS = frozenset(tag for tag, style in TAG_STYLES.items() if style["display"] != "none")
# The elements that `presentation` or an unusual entry in TAG_STYLES has something to say of.
STYLING_ATTRIBUTES = "[bgcolor],[background],[hidden],[popover]"
STYLED_TAGS = frozenset({"body", "font", "details", "summary", "dialog", "bdo"}).union(
    _NOT_RENDERED.split(), _STAND_INS.split()
)
_TAKES_BACKGROUND = ("body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee")
_MAX_VALUE_CHARS = 128


def presentation(element: Element, tag: str) -> str:
    """The CSS that an element's attributes stand for."""
    css = ""
    if tag == "font":
        css = f"color:{_colour(element, 'color')};"
        if (element.attr("size") or "").strip().lstrip("+-")[:1].isdigit():
            css += "font-size:medium;"
    elif tag in _TAKES_BACKGROUND:
        css = f"background-color:{_colour(element, 'bgcolor')};"
        if element.attr("background"):
            css += "background-image:url();"
        if tag == "body":
            css += f"color:{_colour(element, 'text')};"
    elif tag == "bdo":
        is_backwards = (element.attr("dir") or "").lower() == "rtl"
        css = f"unicode-bidi:bidi-override;direction:{'rtl' if is_backwards else 'ltr'};"
    elif tag == "summary" and not element.matches(":first-of-type"):
        css = "display:none;" if element.matches("details:not([open]) > *") else ""
    is_closed = tag == "dialog" and element.attr("open") is None
    if is_closed or element.attr("hidden") is not None or element.attr("popover") is not None:
        css += "display:none"
    return css


def link_css(body: Element | None) -> str:
    return f"color:{(body and _colour(body, 'link')) or '#0000ee'};"


def _colour(element: Element, name: str) -> str:
    value = element.attr(name)
    return attribute_colour(value[:_MAX_VALUE_CHARS]) if value else ""
