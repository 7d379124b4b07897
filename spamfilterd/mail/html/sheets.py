"""A page's style sheets, as rules that are filed under the id, class or tag that they select.

Never raises. Time is linear, and `cost` says beforehand how much it will be.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter

from spamfilterd.mail.html.declarations import STRING, URL, Style, parse_style, without_comments
from spamfilterd.mail.html.media import applies
from spamfilterd.mail.html.selectors import parse_selectors

_CACHED_SHEET_CHARS = 30_000
_UP_TO_BRACE = re.compile(r"([^{}]*+)([{}]|\Z)")
_UP_TO_BRACE_PAST_STRINGS = re.compile(
    rf"((?>[^{{}}\"'\\uU]++|{STRING}|{URL}|\\.?|[uU])*+)([{{}}]|\Z)"
)
_BRACE_MAY_BE_TEXT = re.compile(r"[\"'(\\]")
_STATEMENTS = re.compile(rf"(?:\s*+@[\w-]++(?>[^;\"'(]++|{STRING}|\([^)]*+\))*+;)++")
_GENERATED_TEXT = re.compile(r"""content\s*:\s*(?:"([^"]+)"|'([^']+)')""")


@dataclass(slots=True, eq=False)
class Rule:
    """One selector with its declarations. Rules are compared by identity, which is quick."""

    rank: tuple[int, int]  # its specificity, and then its place
    test: str  # as in Selector
    needs_test: bool
    condition: str  # "" if every reader gets it. Rules with the same condition apply together
    block: str
    _style: Style | None = None

    @property
    def style(self) -> Style:
        """Parsed on first use, as most of a template's rules match nothing."""
        self._style = self._style or parse_style(self.block)
        return self._style


class StyleSheet:
    def __init__(self, sources: tuple[tuple[str, str], ...]) -> None:
        """Each source is the text of a <style> element, and the at-rule that it stands under."""
        self.rules: dict[str, list[Rule]] = {}
        self.generated_text: list[str] = []  # what ::before and ::after add to the page
        self._count = 0
        for css, at_rule in sources:
            self._add_source(
                without_comments(css).replace("<!--", " ").replace("-->", " "), at_rule
            )
        self.has_ids = any(key[0] == "#" for key in self.rules)

    def candidates(self, tag: str, classes: str, name: str) -> list[Rule]:
        """The rules that are filed under anything that an element has, weakest first."""
        rules = self.rules
        found = [*rules.get("*", ()), *rules.get(tag, ())]
        for one in set(classes.lower().split()):
            found += rules.get("." + one, ())
        if name:
            found += rules.get("#" + name.lower(), ())
        found.sort(key=_RANK)
        return found

    def _add_source(self, css: str, at_rule: str) -> None:
        # For each open brace: the selectors that its declarations are for, and their condition.
        enclosing = [("", _condition("", at_rule) if at_rule else "")]
        pieces = _UP_TO_BRACE_PAST_STRINGS if _BRACE_MAY_BE_TEXT.search(css) else _UP_TO_BRACE
        is_damaged = False
        for text, brace in pieces.findall(css):
            selectors, condition = enclosing[-1]
            if brace != "{":
                self._add_rule(selectors, condition, text)
                is_damaged = len(enclosing) == 1  # a stray brace spoils the rule after it
                del enclosing[max(1, len(enclosing) - 1) :]
                continue
            if selectors:  # a nested rule, which only newer clients follow
                block, _, text = text.rpartition(";")
                self._add_rule(selectors, condition, block)
                condition = condition if condition is None else "nested"
                text = text.replace("&", "*")
            elif ";" in text and (statements := _STATEMENTS.match(text)):
                text = text[statements.end() :]
            if is_damaged and condition is not None:
                condition, is_damaged = "damaged", False
            text = text.strip()
            if text.startswith("@"):
                enclosing.append((selectors[:200], _condition(condition, text)))
            else:
                enclosing.append((text, condition))

    def _add_rule(self, selectors: str, condition: str | None, block: str) -> None:
        if not selectors or condition is None or ":" not in block:
            return
        if "content" in block:
            self.generated_text += map("".join, _GENERATED_TEXT.findall(block))
        self._count += 1
        for key, test, needs_test, specificity, is_certain in parse_selectors(selectors):
            when = condition or ("" if is_certain else "uncertain")
            rule = Rule((specificity, self._count), test, needs_test, when, block)
            self.rules.setdefault(key, []).append(rule)


_RANK = attrgetter("rank")
_cached_sheet = lru_cache(maxsize=32)(StyleSheet)


def _condition(outer: str | None, at_rule: str) -> str | None:
    """None if no reader gets the rules."""
    answer = applies(at_rule) if len(at_rule) < 500 else None
    if outer is None or answer is False:
        return None
    return outer if answer else (outer + at_rule)[-500:]


def cost(css: str) -> int:
    """Of parsing a sheet, in the steps of MAX_STYLE_STEPS."""
    return len(css) // 16 + 4 * (css.count("{") + css.count(",")) + sum(map(css.count, "};"))


def style_sheet(sources: tuple[tuple[str, str], ...]) -> StyleSheet:
    """A sender's template has the same sheets in each message, so the latest ones are kept."""
    is_small = sum(len(css) + len(at_rule) for css, at_rule in sources) <= _CACHED_SHEET_CHARS
    return _cached_sheet(sources) if is_small else StyleSheet(sources)
