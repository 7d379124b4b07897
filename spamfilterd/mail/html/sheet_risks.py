"""What the quick first pass needs of a page's style sheets: the few rules that could hide text.

A sender's template brings the same sheets and classes with each message, so what was found is kept,
in up to _CACHE_BYTES. Never raises.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spamfilterd.mail.html import risks
from spamfilterd.mail.html.selectors import is_plain_list, parse_selectors
from spamfilterd.mail.html.sheets import StyleSheet

_CACHE_BYTES = 1_500_000
_BYTES_FOR_A_RISK = 250
# How a link looks while it is pointed at casts no doubt on its text.
_LINK_IN_USE = re.compile(
    r"(?>[^,]*?(?<![\w.#-])a(?:\.[\w-]++)?:(?:hover|focus|active)\s*+(?:,|\Z))++"
)
# Nor does a mild fade of any element, if it lasts only while that is pointed at.
_IN_USE = re.compile(
    r"(?>[\w\s.#>+~*-]*+:(?:hover|focus|active)(?![\w-])[\w\s.#>+~*:-]*+(?:,|\Z))++"
)
_DARK_MODE = re.compile(
    r"@media\s*(?:(?:only )?screen and )?\(\s*prefers-color-scheme\s*:\s*dark\s*\)"
)


class Risk(NamedTuple):
    test: str  # a selector for the HTML library
    changes: risks.Changes
    only_shows: bool  # then it matters only to an element that another rule removes, or in a word


class SheetRisks:
    __slots__ = ("found", "generated_text", "size")

    def __init__(self, sheet: StyleSheet) -> None:
        self.generated_text = sheet.generated_text()
        found: dict[Risk, None] = {}
        for selectors, condition, block in sheet.relevant:
            changes = risks.changes_of(block)
            if risks.matters(changes):
                found |= dict.fromkeys(_risks_of(selectors, condition, changes, sheet.names))
        self.found = tuple(found)
        texts = ["", *self.generated_text, *(risk.test for risk in found)]
        self.size = _BYTES_FOR_A_RISK * len(texts) + sum(map(len, texts))


def _risks_of(
    selectors: str, condition: str, changes: risks.Changes, names: frozenset[str]
) -> Iterator[Risk]:
    only_shows = risks.only_shows(changes)
    added = changes[0][1] | changes[1][1]
    if not added & risks.DISPLAY and _LINK_IN_USE.fullmatch(selectors):
        return
    if added == risks.FADED and _IN_USE.fullmatch(selectors):
        return
    if is_plain_list(selectors):
        changes = _only_possible(changes, condition) if condition else changes
        yield Risk(selectors, changes, only_shows)
        return
    for key, test, _, is_certain in parse_selectors(selectors):
        if key[0] == "." and key not in names:
            continue
        its_changes = (
            changes if is_certain and not condition else _only_possible(changes, condition)
        )
        yield Risk(test, its_changes, only_shows)


def _only_possible(changes: risks.Changes, condition: str) -> risks.Changes:
    """A rule that may not apply overrides nothing. Dark mode's colours cast no doubt on a text."""
    ignored = risks.COLOURS if "dark" in condition and _DARK_MODE.fullmatch(condition) else 0
    return risks.as_possible(changes[0][1] & ~ignored), risks.as_possible(changes[1][1] & ~ignored)


class _Cache:
    """By the hash of the sheets, which Python keys with a secret, so as not to keep their text."""

    def __init__(self) -> None:
        self._found: dict[int, SheetRisks] = {}
        self._size = 0

    def get(self, sheet: StyleSheet) -> SheetRisks:
        key = hash((sheet.sources, sheet.names))
        if (found := self._found.get(key)) is None:
            found = SheetRisks(sheet)
            if self._size + found.size > _CACHE_BYTES:
                self._found, self._size = {}, 0
            if found.size <= _CACHE_BYTES:
                self._found[key] = found
                self._size += found.size
        return found


sheet_risks = _Cache().get
