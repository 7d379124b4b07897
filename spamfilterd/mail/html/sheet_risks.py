"""What the quick first pass needs of a page's style sheets: the few rules that could hide text.

A sender's template brings the same sheets with each message, and reading them costs more than all
the rest of a page. So what was found is kept, in up to _CACHE_BYTES. Never raises.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spamfilterd.mail.html import risks
from spamfilterd.mail.html.selectors import is_plain_list, keys_of, parse_selectors
from spamfilterd.mail.html.sheets import Sources, written_rules

_CACHE_BYTES = 1_500_000
_BYTES_FOR_A_RISK = 250
_GENERATED_TEXT = re.compile(r"""content\s*:\s*(?:"([^"]+)"|'([^']+)')""")
# How a link looks while it is pointed at casts no doubt on its text.
_LINK_IN_USE = re.compile(
    r"(?>[^,]*?(?<![\w.#-])a(?:\.[\w-]++)?:(?:hover|focus|active)\s*+(?:,|\Z))++"
)
_DARK_MODE = re.compile(
    r"@media\s*(?:(?:only )?screen and )?\(\s*prefers-color-scheme\s*:\s*dark\s*\)"
)


class Risk(NamedTuple):
    test: str  # a selector for the HTML library
    changes: risks.Changes
    only_shows: bool  # then it matters only to an element that another rule removes, or in a word


class SheetRisks:
    __slots__ = ("_by_class", "_others", "generated_text", "size")

    def __init__(self, sources: Sources) -> None:
        self.generated_text: list[str] = []  # what ::before and ::after add to the page
        self._by_class: dict[str, tuple[Risk, ...]] = {}
        self._others: list[Risk] = []
        self.size = _BYTES_FOR_A_RISK
        for selectors, condition, block in written_rules(sources):
            if "content" in block:
                self.generated_text += map("".join, _GENERATED_TEXT.findall(block))
                self.size += len(block)
            changes = risks.changes_of(block)
            if risks.matters(changes):
                for keys, risk in _risks_of(selectors, condition, changes):
                    self._add(keys, risk)

    def _add(self, keys: list[str], risk: Risk) -> None:
        self.size += _BYTES_FOR_A_RISK * len(keys) + len(risk.test)
        for key in keys:
            if key[0] == "." and len(known := self._by_class.get(key[1:], ())) < 100:
                self._by_class[key[1:]] = (*known, risk)
            else:
                self._others.append(risk)

    @property
    def needs_classes(self) -> bool:
        return bool(self._by_class)

    def for_page(self, classes: Iterable[str]) -> set[Risk]:
        """Those that may match on a page with these classes, which are in lower case."""
        return set(self._others).union(*filter(None, map(self._by_class.get, classes)))


def _risks_of(
    selectors: str, condition: str, changes: risks.Changes
) -> Iterator[tuple[list[str], Risk]]:
    only_shows = risks.only_shows(changes)
    if _LINK_IN_USE.fullmatch(selectors) and not (changes[0][1] | changes[1][1]) & risks.DISPLAY:
        return
    if is_plain_list(selectors):
        changes = _only_possible(changes, condition) if condition else changes
        yield keys_of(selectors), Risk(selectors, changes, only_shows)
        return
    for key, test, _, is_certain in parse_selectors(selectors):
        its_changes = (
            changes if is_certain and not condition else _only_possible(changes, condition)
        )
        yield [key], Risk(test, its_changes, only_shows)


def _only_possible(changes: risks.Changes, condition: str) -> risks.Changes:
    """A rule that may not apply overrides nothing. Dark mode's colours cast no doubt on a text."""
    ignored = risks.COLOURS if "dark" in condition and _DARK_MODE.fullmatch(condition) else 0
    return risks.as_possible(changes[0][1] & ~ignored), risks.as_possible(changes[1][1] & ~ignored)


class _Cache:
    """By the hash of the sheets, which Python keys with a secret, so as not to keep their text."""

    def __init__(self) -> None:
        self._found: dict[int, SheetRisks] = {}
        self._size = 0

    def get(self, sources: Sources) -> SheetRisks:
        key = hash(sources)
        if (found := self._found.get(key)) is None:
            found = SheetRisks(sources)
            if self._size + found.size > _CACHE_BYTES:
                self._found, self._size = {}, 0
            if found.size <= _CACHE_BYTES:
                self._found[key] = found
                self._size += found.size
        return found


sheet_risks = _Cache().get
