"""What a reader sees of HTML: its visible text, its links, and what it tried to hide.

The tokens come from a WHATWG tokenizer. No tree is built, because repairing misnested tags as
the standard says takes quadratic time; a stack of open elements follows the styles instead.
Past MAX_HTML_TOKENS, styles are no longer followed and all the remaining text counts as visible.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from operator import attrgetter
from typing import Any

from turbohtml import Token, TokenType, tokenize

from spamfilterd.mail import limits
from spamfilterd.mail.css import StyleSheet
from spamfilterd.mail.links import link_host, names_another_site
from spamfilterd.mail.sampling import sample
from spamfilterd.mail.unicode import normalise
from spamfilterd.mail.visibility import Look, look_inside


def _tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


_CLOSES_PARAGRAPH = _tags(
    "address article aside blockquote center dd details dir div dl dt fieldset figcaption figure"
    " footer form h1 h2 h3 h4 h5 h6 header hr li main menu nav ol p pre section summary table ul"
)
_ROW_GROUPS = _tags("tbody thead tfoot")
_TABLE_PARTS = _ROW_GROUPS | _tags("tr td th caption")
_HOLDS_NO_TEXT = _ROW_GROUPS | _tags("table tr")
_BREAKS_WORDS = _CLOSES_PARAGRAPH | _TABLE_PARTS | _tags("br option button textarea select")
_VOID = _tags("area base br col embed frame head hr img input link meta param source track wbr")
_NEVER_SHOWN = _tags("style script title template iframe noembed noframes")
# A start tag ends an open element of these kinds, unless one of the second set came after it.
_ENDS = {
    **dict.fromkeys(_CLOSES_PARAGRAPH, (("p",), ("table", "button"))),
    **dict.fromkeys(("td", "th"), (("td", "th", "caption"), ("table",))),
    **dict.fromkeys(_ROW_GROUPS, ((*_ROW_GROUPS, "tr", "td", "th", "caption"), ("table",))),
    **dict.fromkeys(("dd", "dt"), (("dd", "dt", "p"), ("table", "dl"))),
    "tr": (("tr", "td", "th", "caption"), ("table",)),
    "li": (("li", "p"), ("table", "ul", "ol")),
    "a": (("a",), ("table",)),
    "option": (("option",), ()),
}
_NOSCRIPT = re.compile(r"<(/?)noscript", re.IGNORECASE)
_PREHEADER_CHARS = 300
_TEXT, _START_TAG = TokenType.TEXT, TokenType.START_TAG
_PAGE, _REMOVED = Look(), Look(is_hidden=True, removed=True)


class HtmlReader:
    """Reads the HTML parts of one message, which share its limits."""

    def __init__(self) -> None:
        self.hosts: list[str] = []
        self.image_hosts: list[str] = []
        self.has_misleading_link = False
        self.hidden_chars = 0
        self.limits: list[str] = []
        self._tokens_left = limits.MAX_HTML_TOKENS
        self._style_chars_left = limits.MAX_STYLE_CHARS

    def read(self, html: str) -> str:
        # Mail clients run no scripts, so they show what the tokenizer would pass over.
        stream = tokenize(_NOSCRIPT.sub(r"<\1span", html), capture_source=True)
        tokens = list(islice(stream, self._tokens_left))
        self._tokens_left -= len(tokens)
        tags = list(map(attrgetter("tag"), tokens))
        text = self._visible_text(tokens, tags, self._style_sheet(tokens, tags))
        if not self._tokens_left:
            self.limits.append("html")
            text += _all_text(stream)
        return text

    def _style_sheet(self, tokens: list[Any], tags: list[str]) -> StyleSheet:
        """Read ahead of the text, since a rule also applies to what came before it."""
        sheet, index = StyleSheet(), 0
        for _ in range(tags.count("style")):
            index = tags.index("style", index) + 1
            opening = tokens[index - 1]
            if opening.type is _START_TAG and index < len(tokens) and not tags[index]:
                css = tokens[index].data or ""
                if self._afford_style(css):
                    sheet.add(css, opening.attr("media", ""))
        if sheet.rules_left <= 0:
            self.limits.append("style")
        return StyleSheet() if "style" in self.limits else sheet

    def _afford_style(self, css: str) -> bool:
        if len(css) <= self._style_chars_left:
            self._style_chars_left -= len(css)
            return True
        self.limits.append("style")
        return False

    def _visible_text(self, tokens: list[Any], tags: list[str], sheet: StyleSheet) -> str:
        shown: list[str] = []
        hidden: list[str] = []
        preheader: list[str] = []
        has_text = False
        # Per open element: its tag, its look, and the look of the text directly inside it.
        stack: list[tuple[str, Look, Look]] = [("", _PAGE, _PAGE)]
        depths: defaultdict[str, list[int]] = defaultdict(list)
        tables = depths["table"]
        known: dict[tuple[str, Look], Look] = {}
        link_target, link_start = "", 0

        def close(depth: int) -> None:
            while len(stack) > depth:
                depths[stack.pop()[0]].pop()

        for token, tag in zip(tokens, tags, strict=True):
            if not tag:
                if token.type is not _TEXT:
                    continue
                data, top = token.data, stack[-1]
                if not top[2][0]:
                    shown.append(data)
                    has_text = has_text or not data.isspace()
                elif data.isspace():
                    if not top[2].removed:
                        shown.append(" ")
                elif top[0] not in _NEVER_SHOWN:
                    (hidden if has_text else preheader).append(data)
            elif token.type is _START_TAG:
                if tag in _ENDS:
                    if tag in _TABLE_PARTS and not tables:
                        continue
                    endable, barriers = _ENDS[tag]
                    for other in endable:
                        if (at := depths[other]) and not (tables and tables[-1] > at[-1]):
                            if not any(depths[b] and depths[b][-1] > at[-1] for b in barriers):
                                close(at[-1])
                _, outer, text_look = stack[-1]
                if tag not in _TABLE_PARTS:
                    outer = text_look
                key = (token.source, outer)
                if (look := known.get(key)) is None:
                    look = known[key] = self._look(token, tag, outer, sheet)
                if tag in _BREAKS_WORDS and not look[1]:
                    shown.append(" ")
                if tag in _VOID:
                    if tag == "img" and not look[1] and not look[2]:
                        shown.append(self._image_text(token, look))
                    continue
                if tag == "a" and not look[1]:
                    link_target, link_start = link_host(token.attr("href", "")), len(shown)
                    self.hosts.append(link_target)
                depths[tag].append(len(stack))
                # Text in a table but outside its cells is shown ahead of the table.
                stack.append((tag, look, text_look if tag in _HOLDS_NO_TEXT else look))
            elif tag != "body" and tag != "html":
                if tag == "a" and link_target:
                    link_text = "".join(shown[link_start : link_start + 20])
                    if "." in link_text and names_another_site(link_text, link_target):
                        self.has_misleading_link = True
                    link_target = ""
                if tag in _BREAKS_WORDS and not stack[-1][1][1]:
                    shown.append(" ")
                if stack[-1][0] == tag:
                    depths[tag].pop()
                    stack.pop()
                elif (at := depths[tag]) and not (tables and tables[-1] > at[-1]):
                    close(at[-1])
                elif tag[0] == "h" and tag[1:].isdigit() and stack[-1][0][1:].isdigit():
                    close(len(stack) - 1)  # any heading's end tag ends the open heading
        opening = _readable_length(preheader)
        self.hidden_chars += _readable_length(hidden) + (opening > _PREHEADER_CHARS) * opening
        return "".join(shown)

    def _look(self, token: Any, tag: str, outer: Look, sheet: StyleSheet) -> Look:
        if tag in _NEVER_SHOWN:
            return _REMOVED
        attributes = dict(token.attrs)
        if "style" in attributes and not self._afford_style(attributes["style"]):
            return outer if outer.removed else _PAGE
        style = sheet.declarations(tag, attributes)
        return look_inside(outer, tag, attributes, style) if style or attributes else outer

    def _image_text(self, token: Any, look: Look) -> str:
        self.image_hosts.append(link_host(token.attr("src", "")))
        return f" {alt} " if (alt := token.attr("alt")) else ""


def _readable_length(pieces: list[str]) -> int:
    return len(normalise(sample(" ".join(pieces)))[0]) if pieces else 0


def _all_text(tokens: Iterable[Token]) -> str:
    text, skipping = io.StringIO(), False
    for token in tokens:
        if tag := token.tag:
            skipping = tag in _NEVER_SHOWN and token.type is _START_TAG
            if tag in _BREAKS_WORDS:
                text.write(" ")
        elif not skipping and token.type is _TEXT:
            text.write(token.data or "")
    return text.getvalue()
