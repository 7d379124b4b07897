"""The `[[rules]]` of the settings, checked and ready to match.

Building raises SpamfilterError, which names the rule and its mistake. Matching raises nothing. It
searches each part that some rule names once for each thousand of its patterns.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.rules import patterns, values
from spamfilterd.checks.rules.values import Mail
from spamfilterd.settings.rules import RULE_PARTS, RuleSettings

if TYPE_CHECKING:
    from spamfilterd.checks.rules.search import Search

MAX_RULES = 20_000
ACTIONS = ("accept", "tag", "quarantine", "reject")
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")  # it goes into headers and the log as it is


class Rule(NamedTuple):
    name: str
    points: float
    action: str  # or "" if it has points
    parts: int  # how many it names, all of which must match

    @property
    def is_favour(self) -> bool:
        return self.points < 0 or self.action == "accept"


class Hit(NamedTuple):
    rule: Rule
    is_for_all: bool  # false if its `to` fits only some of the recipients


class Rules:
    def __init__(self, given: Sequence[RuleSettings]) -> None:
        if len(given) > MAX_RULES:
            raise SpamfilterError(
                f"there are over {MAX_RULES:,} rules: give one rule a list of patterns instead"
            )
        self._rules: list[Rule] = []
        self._searches: dict[str, Search] = {}  # by part
        self.names: dict[str, None] = {}
        for settings in given:
            try:
                self._add(settings)
            except ValueError as error:
                raise SpamfilterError(f"rule {settings.name!r}: {error}") from None
        for part, search in self._searches.items():
            try:
                search.compile()
            except ValueError as error:
                raise SpamfilterError(f"rules: {part}: {error}") from None
        self._values = dict(values.VALUES)
        of_headers = (one for rule in given for one in rule.patterns().get("header", ()))
        if None not in (names := set(map(patterns.field_name, of_headers))):
            self._values["header"] = partial(values.header, names=names)  # which saves time
        self._by_recipient = self._searches.pop("to", None)
        self._favours = {number for number, rule in enumerate(self._rules) if rule.is_favour}

    def __len__(self) -> int:
        return len(self._rules)

    def _add(self, settings: RuleSettings) -> None:
        from spamfilterd.checks.rules.search import Search, fits_anything  # which loads RE2

        parts = settings.patterns()
        _check(settings, parts)
        if settings.name in self.names:
            raise ValueError("another rule has this name")
        rule = Rule(
            settings.name, settings.points or 0.0, (settings.action or "").lower(), len(parts)
        )
        for part, written in parts.items():
            search = self._searches.setdefault(part, Search())
            for pattern in written:
                try:
                    expression = patterns.expression(part, pattern)
                    search.add(expression, len(self._rules))
                    if patterns.is_regex(pattern) and fits_anything(expression):
                        raise ValueError('it fits any text. If that is meant, write "*"')
                except ValueError as error:
                    raise ValueError(f"{part} pattern '{pattern[:100]}': {error}") from None
        self._rules.append(rule)
        self.names[rule.name] = None

    def match(self, mail: Mail) -> list[Hit]:
        """In the order of the settings."""
        matched: list[int] = []  # each rule's number, once for each part that matches
        for part, search in self._searches.items():
            read = self._values[part]
            found = search.owners(seen := read(mail, False))
            # A favour must also be found among the fewer values that may count for a message.
            if (favours := found & self._favours) and (trusted := read(mail, True)) != seen:
                found -= favours - search.owners(trusted)
            matched += found
        only_for_some: set[int] = set()
        if self._by_recipient:
            each = list(map(self._by_recipient.owners, values.recipients(mail)))
            matched += (for_any := set.union(*each))
            only_for_some = for_any - set.intersection(*each)
        if not matched:
            return []
        return [
            Hit(self._rules[number], number not in only_for_some)
            for number, parts in sorted(Counter(matched).items())
            if parts == self._rules[number].parts
        ]


def _check(settings: RuleSettings, parts: dict[str, tuple[str, ...]]) -> None:
    if not _NAME.fullmatch(settings.name):
        raise ValueError("a name is up to 64 ASCII letters, digits and _.- with no spaces")
    if not parts:
        raise ValueError(f"it matches nothing: give one of {', '.join(RULE_PARTS)}")
    for part, written in parts.items():
        if not written:
            raise ValueError(f"{part} has no pattern, so the rule can never match")
    if (settings.points is None) == (settings.action is None):
        raise ValueError("give either points or an action")
    if settings.action is not None and settings.action.lower() not in ACTIONS:
        choices = ", ".join(f'"{action}"' for action in ACTIONS)
        raise ValueError(f"action {settings.action!r} is not one of {choices}")
