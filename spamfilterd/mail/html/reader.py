"""What readers see of HTML: its visible text, its doubtful text, its links, and what it hides.

The tree is the one that a browser builds. Never raises. What lies past the limits on tags or
styles is skimmed, and all of that is doubtful.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from turbohtml import Document, Element, NodeFilter, NodeIterator, Text, parse

from spamfilterd.mail.html.cascade import Cascade, TooMuchStyle, View
from spamfilterd.mail.html.defaults import NEVER_SHOWN
from spamfilterd.mail.html.page_links import add_links
from spamfilterd.mail.html.skimming import skim
from spamfilterd.mail.html.visibility import Sight
from spamfilterd.mail.limits import Budget
from spamfilterd.mail.links import Links
from spamfilterd.mail.sampling import sample
from spamfilterd.mail.unicode import backwards, normalise

PREHEADER_CHARS = 300  # hidden text ahead of all other, for the inbox's preview, is no trick
_TAGS_FOR_A_PAGE = 20  # what even an empty page costs
_NEVER_SHOWN = frozenset(NEVER_SHOWN.split())
_INLINE_FILE = re.compile(r";base64,[\w+/=]{1000,}+")
_STYLE_TAG = re.compile(r"<style", re.IGNORECASE)
_FOR_OUTLOOK = re.compile(r"\[if (?!\(? ?! ?\(?mso)[^\]]{0,80}?(?i:mso|vml|ie)[^\]]{0,80}\]>")
_ALIGNED_RIGHT = re.compile(r"(?i)(?:align|float|dir|direction)\W{1,4}(?:right|end|rtl)")
_ONE_LINE_CHARS = 100  # that fit in the least distance that counts as off the screen
_TEXT_AND_COMMENTS = NodeFilter.SHOW_TEXT | NodeFilter.SHOW_COMMENT


@dataclass(slots=True)
class PageText:
    shown: str = ""
    doubtful: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # doubtful too: alt text and the like
    hidden_chars: int = 0


def read_html(html: str, links: Links, budget: Budget) -> PageText:
    """Links are added to `links`."""
    html, rest = _within_limits(html, budget)
    text = PageText()
    if html:
        page = parse(html, positions=False, allow_declarative_shadow_roots=False)
        try:
            reader = _PageReader(page, html, Cascade(page, len(html), budget))
            text = reader.read()
            text.labels = add_links(page, reader.cascade, reader.link_texts, links)
            rest = "".join(reader.for_outlook) + rest
        except TooMuchStyle:
            budget.note_passed("style")
            text, rest = PageText(), html + rest
    if rest:
        skimmed, urls = skim(rest, budget)
        text.doubtful.append(skimmed)
        for url in dict.fromkeys(urls):
            links.add(links.destinations(url))
    return text


def _within_limits(html: str, budget: Budget) -> tuple[str, str]:
    """As much of the page as may be built into a tree, and the rest."""
    if len(html) > budget.tree_chars:
        html = _INLINE_FILE.sub(";", html)
    tags = html.count("<") + _TAGS_FOR_A_PAGE
    cut = len(html)
    if tags > budget.tree_tags or cut > budget.tree_chars:
        budget.note_passed("style")
        opening = html[: max(0, budget.tree_chars)]
        unread = opening.split("<", max(0, budget.tree_tags))[-1]
        cut = max(0, len(opening) - len(unread) - 1)
        if _STYLE_TAG.search(html, cut):  # it might hide or reveal what comes before it
            return "", html
    budget.tree_tags -= tags
    budget.tree_chars -= cut
    return html[:cut], html[cut:]


class _PageReader:
    def __init__(self, page: Document, html: str, cascade: Cascade) -> None:
        self.cascade = cascade
        self.for_outlook: list[str] = []  # the HTML in conditional comments
        self.link_texts: list[Text] = []  # those that might be part of an address
        self._page, self._html = page, html
        self._has_shifted_text = False

    def read(self) -> PageText:
        seen: list[tuple[Text, str, View]] = []
        hidden: list[str] = []
        preheader: list[str] = []
        view_of = self.cascade.view
        node: Any
        for node in NodeIterator(self._page, _TEXT_AND_COMMENTS):
            data = node.data
            if data.isspace():
                continue
            if type(node) is not Text:
                if condition := _FOR_OUTLOOK.match(data):
                    self.for_outlook.append(data[condition.end() :])
                continue
            view = view_of(node.parent)
            if view.sight < Sight.SHIFTED or self._may_come_back(node, data, view):
                if view.in_link and "." in data:
                    self.link_texts.append(node)
                seen.append((node, backwards(data) if view.usual.backwards else data, view))
            elif isinstance(node.parent, Element) and node.parent.tag not in _NEVER_SHOWN:
                (hidden if seen else preheader).append(data)
        text = self._joined(seen)
        text.doubtful += self.cascade.sheet.generated_text
        opening = _readable_length(preheader)
        text.hidden_chars = _readable_length(hidden) + (opening > PREHEADER_CHARS) * opening
        return text

    def _may_come_back(self, node: Text, data: str, view: View) -> bool:
        """Whether text that starts off the screen may reach it, by wrapping or by alignment."""
        if view.sight is Sight.HIDDEN:
            return False
        # A later piece may be on a later line, which has no indent.
        is_first, self._has_shifted_text = not self._has_shifted_text, True
        if not is_first or len(data) > _ONE_LINE_CHARS or node.previous_sibling is not None:
            return True
        return _ALIGNED_RIGHT.search(self._html) is not None

    def _joined(self, seen: list[tuple[Text, str, View]]) -> PageText:
        """Pieces with no gap between them make a run, which is doubtful if any of them is.

        Otherwise a word could be kept from both texts, by making every other letter doubtful.
        """
        shown: list[str] = []
        doubtful: list[str] = []
        run: list[str] = []
        is_doubtful, before = False, None
        for node, data, view in seen:
            if before and (
                run[-1][-1].isspace() or data[0].isspace() or self._are_parted(before, node)
            ):
                if is_doubtful:
                    doubtful.append("".join(run))
                shown.append(" ")
                run, is_doubtful = [], False
            run.append(data)
            if view.sight is Sight.SHOWN:
                shown.append(data)
            else:
                is_doubtful = True
            before = node
        if is_doubtful:
            doubtful.append("".join(run))
        return PageText("".join(shown), doubtful)

    def _are_parted(self, node: Any, later: Text) -> bool:
        """Whether a space, or the edge of a block, lies between two pieces of text."""
        view_of = self.cascade.view
        inner = None
        while True:
            if inner is None:
                while node.next_sibling is None:
                    node = node.parent
                    if view_of(node).breaks_words:
                        return True
            node, inner = node.next_sibling if inner is None else inner, None
            if type(node) is Text:
                if node == later:
                    return False
                if node.data.isspace() and not view_of(node.parent).is_removed:
                    return True
            elif type(node) is Element and not (view := view_of(node)).is_removed:
                if view.breaks_words or (node.tag == "img" and node.attr("alt")):
                    return True
                inner = next(iter(node), None)


def _readable_length(pieces: list[str]) -> int:
    """Exact for a short text. A long one has words enough in its opening, or else is sampled."""
    text = " ".join(pieces)
    opening = len(normalise(text[: 4 * PREHEADER_CHARS])[0]) if text else 0
    if opening > 2 * PREHEADER_CHARS or len(text) <= 4 * PREHEADER_CHARS:
        return opening
    return len(normalise(sample(text))[0])
