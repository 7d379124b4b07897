"""The open elements of an HTML page, closed as a browser would close them, in linear time.

No tree is built, because repairing misnested tags as the standard says takes quadratic time.
"""

from collections import defaultdict
from dataclasses import dataclass

from spamfilterd.mail.html.visibility import Look


def _tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


_CLOSES_PARAGRAPH = _tags(
    "address article aside blockquote center dd details dir div dl dt fieldset figcaption figure"
    " footer form h1 h2 h3 h4 h5 h6 header hr li main menu nav ol p pre section summary table ul"
)
_HEADINGS = _tags("h1 h2 h3 h4 h5 h6")
_ROW_GROUPS = _tags("tbody thead tfoot")
_CELLS = ("td", "th", "caption")
TABLE_PARTS = _ROW_GROUPS | {"tr", *_CELLS}
HOLDS_NO_TEXT = _ROW_GROUPS | {"table", "tr"}
BREAKS_WORDS = _CLOSES_PARAGRAPH | TABLE_PARTS | _tags("br option button textarea select")
VOID = _tags("area base br col embed frame head hr img input link meta param source track wbr")
NEVER_SHOWN = _tags("style script title template iframe noembed noframes")

# The open elements that a start tag ends, and the one that shields them, as a table always does.
ENDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    **dict.fromkeys(_CLOSES_PARAGRAPH, (("p",), ("button",))),
    **dict.fromkeys(_CELLS, (_CELLS, ())),
    **dict.fromkeys(_ROW_GROUPS, ((*_ROW_GROUPS, "tr", *_CELLS), ())),
    **dict.fromkeys(("dd", "dt"), (("dd", "dt", "p"), ("dl",))),
    "tr": (("tr", *_CELLS), ()),
    "li": (("li", "p"), ("ul", "ol")),
    "a": (("a",), ()),
    "option": (("option",), ()),
}


@dataclass(slots=True)
class Element:
    """Shared by all the elements of a page that have the same start tag and inherit alike."""

    tag: str
    look: Look
    text_look: Look  # text in a table but outside its cells is shown ahead of the table
    breaks_words: bool
    depths: list[int]  # where elements with this tag are open
    children: dict[str, "Element"]  # by their start tags' source


class OpenElements:
    def __init__(self) -> None:
        self.stack = [Element("", Look(), Look(), False, [], {})]
        self.depths: defaultdict[str, list[int]] = defaultdict(list)

    def end_implied(self, starting: str) -> Element:
        """Close what the start tag `starting` ends, and return the element that it goes into."""
        endable, shields = ENDS[starting]
        for tag in endable:
            if self.depths[tag]:
                self._close(tag, shields)
        return self.stack[-1]

    def end_misnested(self, tag: str) -> Element:
        """An end tag that is not the innermost element's. Returns the innermost that is left."""
        if tag in _HEADINGS and self.stack[-1].tag in _HEADINGS:
            tag = self.stack[-1].tag
        if self.depths[tag]:
            self._close(tag, ())
        return self.stack[-1]

    def _close(self, tag: str, shields: tuple[str, ...]) -> None:
        depth = self.depths[tag][-1]
        for shield in ("table", *shields):
            if (at := self.depths[shield]) and at[-1] > depth:
                return
        while len(self.stack) > depth:
            self.stack.pop().depths.pop()
