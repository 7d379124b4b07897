"""What a reader sees of HTML: its visible text, its links, and what it tried to hide.

The tokens come from a WHATWG tokenizer. Past MAX_HTML_TOKENS, styles are no longer followed and
all the remaining text counts as visible.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Any

from turbohtml import TokenType, tokenize

from spamfilterd.mail import limits
from spamfilterd.mail.html.css import StyleSheet
from spamfilterd.mail.html.elements import (
    BREAKS_WORDS,
    ENDS,
    HOLDS_NO_TEXT,
    NEVER_SHOWN,
    TABLE_PARTS,
    VOID,
    Element,
    OpenElements,
)
from spamfilterd.mail.html.visibility import Look, look_inside
from spamfilterd.mail.links import link_host, names_another_site
from spamfilterd.mail.sampling import sample
from spamfilterd.mail.unicode import normalise

Token = Any  # turbohtml's, whose fields are optional where we know the token's type

PREHEADER_CHARS = 300  # hidden text ahead of all other, for the inbox's preview, is no trick
_NOSCRIPT = re.compile(r"<(/?)noscript", re.IGNORECASE)
_TEXT, _START_TAG = TokenType.TEXT, TokenType.START_TAG
_PAGE, _REMOVED = Look(), Look(is_hidden=True, removed=True)
_PROPER_PARENTS = {"td": "tr", "tr": "tbody", "tbody": "table"}
_NEEDS_MORE = VOID | {"a"}


class HtmlReader:
    """Reads the HTML parts of one message, which share its limits."""

    def __init__(self) -> None:
        self.hosts: list[str] = []
        self.image_hosts: list[str] = []
        self.has_misleading_link = False
        self.hidden_chars = 0
        self.limits: set[str] = set()
        self._tokens_left = limits.MAX_HTML_TOKENS
        self._style_chars_left = limits.MAX_STYLE_CHARS
        self._style_rules_left = limits.MAX_STYLE_RULES

    def read(self, html: str) -> str:
        rest, tokens, tags = self._tokenize(html)
        if "noscript" in tags:  # the tokenizer passes over it, but mail clients run no scripts
            rest, tokens, tags = self._tokenize(_NOSCRIPT.sub(r"<\1span", html))
        self._tokens_left -= len(tokens)
        sheet = self._style_sheet(tokens, tags)
        text = self._visible_text(tokens, tags, sheet)
        self._style_rules_left = sheet.rules_left
        if sheet.rules_left <= 0:
            self.limits.add("style")
        if not self._tokens_left:
            self.limits.add("html")
            text += _all_text(rest)
        return text

    def _tokenize(self, html: str) -> tuple[Iterator[Token], list[Token], list[str]]:
        stream = tokenize(html, capture_source=True)
        tokens = list(islice(stream, self._tokens_left))
        return stream, tokens, list(map(attrgetter("tag"), tokens))

    def _style_sheet(self, tokens: list[Token], tags: list[str]) -> StyleSheet:
        """Read ahead of the text, since a rule also applies to what came before it."""
        sheet, index = StyleSheet(self._style_rules_left), 0
        for _ in range(tags.count("style")):
            index = tags.index("style", index) + 1
            opening = tokens[index - 1]
            if opening.type is _START_TAG and index < len(tokens) and not tags[index]:
                css = tokens[index].data
                if self._afford_style(css):
                    sheet.add(css, opening.attr("media", ""))
        if "style" in self.limits:  # the rules that were not read might reveal text
            sheet.rules_left = 0
        return sheet

    def _afford_style(self, css: str) -> bool:
        if len(css) <= self._style_chars_left:
            self._style_chars_left -= len(css)
            return True
        self.limits.add("style")
        return False

    def _visible_text(self, tokens: list[Token], tags: list[str], sheet: StyleSheet) -> str:
        """One loop with the common cases in line: this is where HTML mail's time goes."""
        shown: list[str] = []
        hidden: list[str] = []
        preheader: list[str] = []
        has_text = False
        link_target, link_start = "", 0
        elements = OpenElements()
        stack, paragraphs, tables = elements.stack, elements.depths["p"], elements.depths["table"]
        top = stack[-1]
        children_of: defaultdict[tuple[Look, Look], dict[str, Element]] = defaultdict(dict)
        for token, tag in zip(tokens, tags, strict=True):
            if not tag:
                if token.type is not _TEXT:
                    continue
                data = token.data
                if not top.text_look.is_hidden:
                    shown.append(data)
                    has_text = has_text or not data.isspace()
                elif data.isspace():
                    if not top.text_look.removed:
                        shown.append(" ")
                elif top.tag not in NEVER_SHOWN:
                    (hidden if has_text else preheader).append(data)
            elif token.type is _START_TAG:
                if tag in TABLE_PARTS:
                    if not tables:
                        continue
                    if top.tag != _PROPER_PARENTS.get(tag):
                        top = elements.end_implied(tag)
                elif tag in ENDS and (paragraphs or (tag != "div" and tag != "table")):
                    top = elements.end_implied(tag)
                if (element := top.children.get(token.source)) is None:
                    outer = top.look if tag in TABLE_PARTS else top.text_look
                    look = self._look(token, tag, outer, sheet)
                    text_look = top.text_look if tag in HOLDS_NO_TEXT else look
                    breaks = tag in BREAKS_WORDS and not look.removed
                    element = top.children[token.source] = Element(
                        tag,
                        look,
                        text_look,
                        breaks,
                        elements.depths[tag],
                        children_of[look, text_look],
                    )
                if element.breaks_words:
                    shown.append(" ")
                if tag in _NEEDS_MORE:
                    seen = not (element.look.removed or element.look.invisible)
                    if tag != "a":
                        if tag == "img" and seen:
                            self.image_hosts.append(link_host(token.attr("src", "")))
                            shown.append(f" {alt} " if (alt := token.attr("alt")) else "")
                        continue
                    if seen:
                        link_target, link_start = link_host(token.attr("href", "")), len(shown)
                        self.hosts.append(link_target)
                element.depths.append(len(stack))
                stack.append(top := element)
            else:
                if link_target and tag == "a":
                    link_text = "".join(shown[link_start : link_start + 20])
                    if "." in link_text and names_another_site(link_text, link_target):
                        self.has_misleading_link = True
                    link_target = ""
                if tag == "body" or tag == "html":  # what follows goes into them all the same
                    continue
                if top.tag == tag:
                    if top.breaks_words:
                        shown.append(" ")
                    stack.pop().depths.pop()
                    top = stack[-1]
                else:
                    inner, top = top, elements.end_misnested(tag)
                    if tag in BREAKS_WORDS and (top is not inner or tag in ("p", "br")):
                        shown.append(" ")
        opening = _readable_length(preheader)
        self.hidden_chars += _readable_length(hidden) + (opening > PREHEADER_CHARS) * opening
        return "".join(shown)

    def _look(self, token: Token, tag: str, outer: Look, sheet: StyleSheet) -> Look:
        if outer.removed or tag in NEVER_SHOWN:
            return _REMOVED
        attributes = dict(token.attrs)
        if not self._afford_style(attributes.get("style", "") + attributes.get("class", "")):
            return _PAGE
        style = sheet.declarations(tag, attributes)
        return look_inside(outer, tag, attributes, style) if style or attributes else outer


def _readable_length(pieces: list[str]) -> int:
    """Exact for a short text. A long one has words enough in its opening, or else is sampled."""
    text = " ".join(pieces)
    opening = len(normalise(text[: 4 * PREHEADER_CHARS])[0]) if text else 0
    if opening > 2 * PREHEADER_CHARS or len(text) <= 4 * PREHEADER_CHARS:
        return opening
    return len(normalise(sample(text))[0])


def _all_text(tokens: Iterable[Token]) -> str:
    text, skipping = io.StringIO(), False
    for token in tokens:
        if tag := token.tag:
            skipping = tag in NEVER_SHOWN and token.type is _START_TAG
            if tag in BREAKS_WORDS:
                text.write(" ")
        elif not skipping and token.type is _TEXT:
            text.write(token.data)
    return text.getvalue()
