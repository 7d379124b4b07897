"""A page's style sheets, as rules that are filed under the id, class or tag that they select.

Never raises. Time is linear.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from spamfilterd.mail.html.declarations import BARE_URL, STRING, without_comments
from spamfilterd.mail.html.media import applies
from spamfilterd.mail.html.selectors import WRAPPER_NAMES, keys_of, may_match, parse_selectors

# The text of each <style> element, and the at-rule that it stands under.
Sources = tuple[tuple[str, str], ...]

_MAX_NESTING_CHARS = 200  # of selectors with rules nested in them, which each use them anew
_UP_TO_BRACE = rf"(?>[^{{}}\"'(\\]++|{STRING}|{BARE_URL}|\\.?|\()*+"
# A whole rule with nothing nested in it; or else whatever comes before the next brace.
_RULE_OR_BRACE = re.compile(rf"({_UP_TO_BRACE})(?:\{{({_UP_TO_BRACE})(\}})|([{{}}]|\Z))")
_GENERATED_TEXT = re.compile(r"""content\s*:\s*(?:"([^"]+)"|'([^']+)')""")
_STATEMENTS = re.compile(rf"(?>\s*+@[\w-]++(?>[^;\"'(]++|{STRING}|\([^)]*+\))*+;)++")


class Rule(NamedTuple):
    """One selector with its declarations. Rules sort from the weakest to the strongest."""

    specificity: int
    place: int
    test: str  # as in Selector
    condition: str  # "" if every reader gets it. Rules with the same condition apply together
    block: str


class StyleSheet:
    """Most of a template's rules match nothing, so each is read no further than the page needs."""

    def __init__(self, sources: Sources, names: frozenset[str]) -> None:
        """`names` are the page's classes and ids, in lower case and as selectors write them."""
        self.sources, self.names = sources, names
        self._parsed: dict[int, list[tuple[str, Rule]]] = {}
        self._rules: dict[str, list[Rule]] = {}

    @cached_property
    def _written(self) -> list[tuple[str, str, str]]:
        return list(written_rules(self.sources))

    @cached_property
    def relevant(self) -> list[tuple[str, str, str]]:
        """The written rules, without those for a class or an id that the page lacks."""
        names = self.names | WRAPPER_NAMES
        return [rule for rule in self._written if may_match(rule[0], names)]

    @cached_property
    def _places(self) -> dict[str, set[int]]:
        """In `relevant`, by key."""
        places: dict[str, set[int]] = {}
        for place, (selectors, _, _) in enumerate(self.relevant):
            for key in keys_of(selectors):
                places.setdefault(key, set()).add(place)
        return places

    @cached_property
    def may_reveal(self) -> bool:
        """Whether a rule might show an element whose own style has `visibility:hidden`."""
        css = "".join([css for css, _ in self.sources]).lower()
        return "visibility" in css or "animation" in css or "\\" in css

    def generated_text(self) -> list[str]:
        """What ::before and ::after may add to the page."""
        blocks = [block for _, _, block in self._written if "content" in block]
        return ["".join(found) for block in blocks for found in _GENERATED_TEXT.findall(block)]

    def candidates(self, keys: set[str]) -> list[Rule]:
        """The rules under any of an element's keys, weakest first."""
        found = []
        for key in keys & self._places.keys():
            if key not in self._rules:
                parsed = (pair for place in self._places[key] for pair in self._parse(place))
                self._rules[key] = [rule for its_key, rule in parsed if its_key == key]
            found += self._rules[key]
        return sorted(found)

    def _parse(self, place: int) -> list[tuple[str, Rule]]:
        if place not in self._parsed:
            selectors, condition, block = self.relevant[place]
            self._parsed[place] = [
                (
                    key,
                    Rule(
                        specificity, place, test, condition or ("" if is_sure else "unsure"), block
                    ),
                )
                for key, test, specificity, is_sure in parse_selectors(selectors)
            ]
        return self._parsed[place]


def written_rules(sources: Sources) -> Iterator[tuple[str, str, str]]:
    """The selectors, condition and declarations of each rule that some reader gets."""
    for css, at_rule in sources:
        css = without_comments(css)
        if "<!--" in css or "-->" in css:
            css = css.replace("<!--", " ").replace("-->", " ")
        for selectors, condition, block in _rules_in(css, at_rule):
            if selectors and condition is not None and ":" in block:
                yield selectors, condition, block


def _rules_in(css: str, at_rule: str) -> Iterator[tuple[str, str | None, str]]:
    # For each open brace: the selectors that its declarations are for, and their condition.
    enclosing = [("", _condition("", at_rule) if at_rule else "")]
    is_damaged = False
    for text, block, closed, brace in _RULE_OR_BRACE.findall(css):
        selectors, condition = enclosing[-1]
        if not closed and brace != "{":
            yield selectors, condition, text
            is_damaged = len(enclosing) == 1  # a stray brace spoils the rule after it
            del enclosing[max(1, len(enclosing) - 1) :]
            continue
        if selectors:  # a nested rule, which only newer clients follow
            before, _, text = text.rpartition(";")
            yield selectors, condition, before
            text, condition = text.replace("&", "*"), None if condition is None else "nested"
        elif ";" in text and (statements := _STATEMENTS.match(text)):
            text = text[statements.end() :]
        if is_damaged and condition is not None:
            condition, is_damaged = "damaged", False
        text = text.strip()
        if text[:1] == "@":
            text, condition = selectors, _condition(condition, text)
        if closed:
            yield text, condition, block
        else:
            enclosing.append((text[-_MAX_NESTING_CHARS:], condition))


def _condition(outer: str | None, at_rule: str) -> str | None:
    """None if no reader gets the rules."""
    answer = applies(at_rule) if len(at_rule) < 500 else None
    if outer is None or answer is False:
        return None
    return outer if answer else (outer + at_rule)[-500:]
