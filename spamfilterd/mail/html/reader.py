"""What readers see of HTML: its visible text, its doubtful text, its links, and what it hides.

The tree is the one that a browser builds. Never raises. What lies past the limits on tags or
styles is skimmed, and all of that is doubtful.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from turbohtml import Element, NodeFilter, NodeIterator, Text

from spamfilterd.mail.html.defaults import NEVER_SHOWN
from spamfilterd.mail.html.page import Page, TooMuchStyle
from spamfilterd.mail.html.page_links import add_links
from spamfilterd.mail.html.risks import BACKWARDS, GONE, UNUSUAL, is_plain
from spamfilterd.mail.html.skimming import skim
from spamfilterd.mail.html.visibility import Sight
from spamfilterd.mail.limits import Budget
from spamfilterd.mail.links import Links
from spamfilterd.mail.sampling import sample, tidied
from spamfilterd.mail.unicode import NO_LETTERS, backwards, normalise

PREHEADER_CHARS = 300  # hidden text ahead of all other, for the inbox's preview, is no trick
_TAGS_FOR_A_PAGE = 20  # what even an empty page costs
_GAP = " "  # no piece of text is blank
_SHOWN = Sight.SHOWN  # looking it up in the enum each time is slow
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
        try:
            page = Page(html, budget)
            reader = _PageReader(page, html)
            text = reader.read()
            text.labels = add_links(page, reader.anchors, links)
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
    def __init__(self, page: Page, html: str) -> None:
        self.for_outlook: list[str] = []  # the HTML in conditional comments
        self.anchors: list[Element] = []  # those whose text might be an address
        self._page, self._html = page, html
        self._hidden: list[str] = []
        self._preheader: list[str] = []
        self._has_shifted_text = False

    def read(self) -> PageText:
        """One loop, with the common cases in line."""
        page = self._page
        pieces: list[str] = []
        doubtful_places: list[int] = []
        node: Any
        before = blank = None  # the last piece that was seen, and the last blank one since
        for node in NodeIterator(page.tree, _TEXT_AND_COMMENTS):
            data = node.data
            if type(node) is not Text:
                if data[:1] == "[" and (condition := _FOR_OUTLOOK.match(data)):
                    self.for_outlook.append(data[condition.end() :])
                continue
            if data.isspace():
                blank = node
                continue
            parent: Any = node.parent
            if type(parent) is not Element or parent.tag in NEVER_SHOWN:
                continue
            sight = _SHOWN
            if not is_plain(state := page.state(parent)):
                if NO_LETTERS.fullmatch(data):  # a spacer, which needs no closer look
                    continue
                if (sight := self._sight(node, data, is_first=not before)) is Sight.HIDDEN:
                    continue
                if state & BACKWARDS and page.view(parent).usual.backwards:
                    data = backwards(data)
            if before and (
                pieces[-1][-1].isspace()
                or data[0].isspace()
                or (blank and not page.states.get(blank.parent, GONE) & (GONE | UNUSUAL))
                or self._are_parted(before, node, pieces[-1][-1].isalnum() and data[0].isalnum())
            ):
                pieces.append(_GAP)
            if sight is not _SHOWN:
                doubtful_places.append(len(pieces))
            pieces.append(data)
            before, blank = node, None
            if "." in data and (anchor := parent.closest("a")):
                self.anchors.append(anchor)
        text = _sorted_out(pieces, doubtful_places)
        text.doubtful += page.risks.generated_text
        if sum(map(len, self._preheader)) > PREHEADER_CHARS:
            opening = _readable_length(self._preheader)
            text.hidden_chars = opening if opening > PREHEADER_CHARS else 0
        if self._hidden:
            text.hidden_chars += _readable_length(self._hidden)
        return text

    def _sight(self, node: Text, data: str, is_first: bool) -> Sight:
        sight = self._page.sight(node.parent)
        if sight is Sight.SHIFTED:
            sight = Sight.HIDDEN if self._stays_away(node, data) else Sight.DOUBTFUL
        if sight is Sight.HIDDEN:
            (self._preheader if is_first else self._hidden).append(data)
        return sight

    def _stays_away(self, node: Any, data: str) -> bool:
        """Text that starts off the screen may yet reach it, by wrapping or by alignment."""
        is_first, self._has_shifted_text = not self._has_shifted_text, True
        if not is_first or len(data) > _ONE_LINE_CHARS:
            return False
        # What does not open its block may be on a later line, which has no indent.
        while node.previous_sibling is None and not self._page.is_block(node.parent):
            node = node.parent
        return node.previous_sibling is None and not _ALIGNED_RIGHT.search(self._html)

    def _are_parted(self, node: Any, later: Text, inside_word: bool) -> bool:
        """Whether a space, or the edge of a block, lies between two pieces of text."""
        page, inner = self._page, None
        passed: list[Element] = []
        while True:
            if inner is None:
                while node.next_sibling is None:
                    node = node.parent
                    if page.is_block(node):
                        return True
                    passed.append(node)
            node, inner = node.next_sibling if inner is None else inner, None
            if type(node) is Text:
                if node == later:
                    # A rule may yet make a block of one of them. That matters only in a word.
                    return inside_word and any(map(page.is_made_block, passed))
                if NO_LETTERS.fullmatch(node.data) and any(map(str.isspace, node.data[:100])):
                    return True
            elif (
                type(node) is Element and node.tag not in NEVER_SHOWN and not page.is_removed(node)
            ):
                if page.is_block(node) or (node.tag == "img" and node.attr("alt")):
                    return True
                passed.append(node)
                inner = next(iter(node), None)


def _sorted_out(pieces: list[str], doubtful_places: list[int]) -> PageText:
    """A doubtful piece takes with it those that it touches, though these count as shown too.

    Otherwise a word could be kept from both texts, by making every other letter doubtful.
    """
    doubtful, end = [], 0
    for place in doubtful_places:
        if place >= end:
            start, end = place, place + 1
            while start and pieces[start - 1] != _GAP:
                start -= 1
            while end < len(pieces) and pieces[end] != _GAP:
                end += 1
            doubtful.append("".join(pieces[start:end]))
    for place in doubtful_places:
        pieces[place] = ""
    return PageText("".join(pieces), doubtful)


def _readable_length(pieces: list[str]) -> int:
    """Exact for a short text. A long one has words enough in its opening, or else is sampled."""
    text = " ".join(pieces)
    opening = len(normalise(text[: 4 * PREHEADER_CHARS])[0]) if text else 0
    if opening > 2 * PREHEADER_CHARS or len(text) <= 4 * PREHEADER_CHARS:
        return opening
    return len(normalise(sample(tidied(text)))[0])
