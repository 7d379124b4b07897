"""A parsed page, and how each of its elements looks. Only those that are asked about are styled.

Raises TooMuchStyle once a message has used up MAX_STYLE_STEPS or MAX_STYLE_SECONDS.
"""

import time
from functools import lru_cache
from itertools import repeat
from typing import Any

from turbohtml import Doctype, Element, Node, parse

from spamfilterd.mail.html import cascade, defaults, risks
from spamfilterd.mail.html.cascade import View
from spamfilterd.mail.html.declarations import CACHED_CHARS
from spamfilterd.mail.html.geometry import Box
from spamfilterd.mail.html.risks import BLOCK, GONE, INK, INLINE, MAYBE_GONE, UNUSUAL, Step
from spamfilterd.mail.html.sheet_risks import Risk, sheet_risks
from spamfilterd.mail.html.sheets import Rule, Sources, StyleSheet
from spamfilterd.mail.html.visibility import FOLDED, Sight
from spamfilterd.mail.limits import Budget

_STEPS_FOR_A_LOOK = 8
_MAX_CANDIDATES = 200  # rules that one element is matched against
# The tags that a browser opens again, with all their attributes, after each misplaced end tag.
_REOPENED = frozenset({"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small"}).union(
    ("strike", "strong", "tt", "u")
)
_HARMLESS_COPIED_CHARS = 10_000_000
_TAG_CHANGES = {
    tag: risks.change_of(style)
    for tag, style in defaults.TAG_STYLES.items()
    if tag in defaults.STYLED_TAGS
} | {"details": (-1, UNUSUAL)}
_cached_view_inside = lru_cache(maxsize=256)(cascade.view_inside)
_NO_STEP = Step()


class TooMuchStyle(Exception):
    pass


class Page:
    def __init__(self, html: str, budget: Budget) -> None:
        self._budget = budget
        budget.start_style_clock()
        self.tree = tree = parse(html, positions=False, allow_declarative_shadow_roots=False)
        self._refuse_copies(len(html))
        self._sources = self._sheet_sources()
        self._sheet = StyleSheet(self._sources, self._names() if self._sources else frozenset())
        self.risks = sheet_risks(self._sheet)
        doctype = next((node for node in tree if type(node) is Doctype), None)
        self._is_quirky = doctype is None or bool(doctype.public_id and not doctype.system_id)
        self._body = tree.select_one("body")
        self._link_css = defaults.link_css(self._body)
        self.states: dict[Node | None, int] = {tree: risks.EMPTY_PAGE}
        self._views: dict[Node | None, View] = {tree: cascade.EMPTY_PAGE}
        self._ruled: dict[Element, tuple[risks.Changes, ...]] = {}
        self._showing: list[Risk] = []
        self._particular: set[Element] = set()  # more than a style attribute styles these
        self._steps = self._find_steps()

    def spend(self, steps: int) -> None:
        budget = self._budget
        budget.style_steps -= steps
        if budget.style_steps < 0 or (
            time.monotonic() > budget.style_alarm and budget.is_style_late()
        ):
            raise TooMuchStyle

    def sight(self, element: Node | None) -> Sight:
        """Of the text directly inside an element."""
        state = self.state(element)
        if risks.is_plain(state):
            return Sight.SHOWN
        if state & (GONE | MAYBE_GONE):
            return Sight.HIDDEN if state & GONE else Sight.DOUBTFUL
        return self.view(element).sight

    def is_in_sight(self, element: Element) -> bool:
        """Whether some reader sees its box. Its colours and its font do not matter."""
        state = self.state(element)
        if state & (GONE | MAYBE_GONE | UNUSUAL) != UNUSUAL:
            return not state & GONE
        view = self.view(element)
        looks = (view.usual, view.other)
        return any(look.box < Box.OUT_OF_SIGHT and not look.invisible for look in looks)

    def is_removed(self, element: Node | None) -> bool:
        state = self.state(element)
        if state & (GONE | MAYBE_GONE | UNUSUAL) != UNUSUAL:
            return bool(state & GONE)
        return self.view(element).is_removed

    def is_block(self, element: Element) -> bool:
        """Whether it is sure to part the words around it. Its state is known, and it is there."""
        display = (self._steps.get(element) or _NO_STEP).display
        if display & INLINE and element.tag != "html":
            return self.view(element).breaks_words
        return element.tag in defaults.BOXED_TAGS or display == BLOCK

    def is_made_block(self, element: Element) -> bool:
        """Whether a rule, or the layout around it, makes a block of what seems to be inline."""
        parent = element.parent
        self.spend(1 + len(self._showing))
        own, outer = (self._steps.get(one) or _NO_STEP for one in (element, parent))
        may_be = (
            own.display
            or outer.display & risks.MAKES_BLOCKS
            or any(
                one.matches(risk.test) for risk in self._showing for one in (element, parent) if one
            )
        )
        return bool(may_be) and self.view(element).breaks_words

    def _find_steps(self) -> dict[Any, Step | None]:
        """The elements that anything styles. None marks one whose step is yet to be worked out.

        HTML mail's time goes here and in `state`, so the library does the searching, and the
        elements that have only a style attribute cost no line of Python each.
        """
        tree = self.tree
        styled = tree.select("[style]")
        styles: Any = map(Element.attr, styled, repeat("style"))
        steps = dict(zip(styled, risks.known_steps(styles), strict=True))
        for link in tree.select("a"):
            if (step := steps.get(link, _NO_STEP)) and step.kept & INK:
                steps[link] = None
        self._particular.update(tree.select(defaults.STYLING_ATTRIBUTES))
        self._particular.update(tree.iter_elements(defaults.STYLED_TAGS))
        if self._sources:
            self._apply_risks()
            self._particular.update(self._ruled)
        if self._is_quirky:
            self._particular.update(tree.iter_elements("table"))
        steps |= dict.fromkeys(self._particular)
        return steps

    def _apply_risks(self) -> None:
        ruled = self._ruled
        for risk in self.risks.found:
            if risk.only_shows:
                self._showing.append(risk)
                continue
            matched = self.tree.select(risk.test)
            self.spend(_STEPS_FOR_A_LOOK + len(matched))
            changes = (risk.changes,)
            for element in matched:
                ruled[element] = ruled[element] + changes if element in ruled else changes

    def state(self, node: Any) -> int:
        """The bits of the quick first pass."""
        states = self.states
        if (state := states.get(node)) is not None:
            return state
        unknown = []
        while state is None:
            unknown.append(node)
            node = node.parent
            state = GONE if node is None else states.get(node)  # None is above a <template>
        steps = self._steps
        for element in reversed(unknown):
            if element in steps:
                step = steps[element] or self._work_out_step(element)
                state = state & step[0] | step[1]
            states[element] = state
        return state

    def _work_out_step(self, element: Element) -> Step:
        tag, style = element.tag, element.attr("style") or ""
        self.spend(2 + len(style) // 64)
        step = None if element in self._particular else risks.inline_step(style)
        if step and not (tag == "a" and step.kept & INK):  # then it has a link's colour
            self._steps[element] = step
            return step
        ruled = self._ruled.get(element, ())
        weakest = _TAG_CHANGES.get(tag, risks.NO_CHANGE)
        if tag == "table" and self._is_quirky:
            weakest = (-1, self.states.get(self._body, INK) & INK)
        presentation = self._presentation(element, tag)
        step = risks.layered_step(weakest, presentation, ruled, style)
        if step.display & risks.NO_BOX and self._showing:
            self.spend(len(self._showing))
            ruled += tuple([risk.changes for risk in self._showing if element.matches(risk.test)])
            step = risks.layered_step(weakest, presentation, ruled, style)
        self._steps[element] = step
        return step

    def view(self, node: Any) -> View:
        """The full cascade."""
        unknown = []
        while (view := self._views.get(node)) is None:
            if type(node) is not Element:  # the content of a <template>
                return cascade.NOWHERE
            unknown.append(node)
            node = node.parent
        for element in reversed(unknown):
            self._views[element] = view = self._view_inside(view, element)
        return view

    def _view_inside(self, outer: View, element: Element) -> View:
        tag, style = element.tag, element.attr("style") or ""
        rules = self._matching(element, tag) if self._sources else ()
        looks = 1 + min(cascade.MAX_CONDITIONS, sum([1 for rule in rules if rule.condition]))
        chars = len(style) + sum([len(rule.block) for rule in rules])
        self.spend(looks * (_STEPS_FOR_A_LOOK + len(rules) + chars // 64))
        presentation, resets = self._presentation(element, tag), self._is_quirky and tag == "table"
        if tag == "details" and element.attr("open") is None:
            tag = FOLDED
        view_inside = _cached_view_inside if chars <= CACHED_CHARS else cascade.view_inside
        return view_inside(outer, tag, presentation, rules, style, resets)

    def _matching(self, element: Element, tag: str) -> tuple[Rule, ...]:
        classes = (element.attr("class") or "").lower().split()
        keys = {"*", tag, "#" + (element.attr("id") or "").lower(), *map(".".__add__, classes)}
        rules = self._sheet.candidates(keys)
        self.spend(len(classes) + len(rules))
        if len(rules) > _MAX_CANDIDATES:
            raise TooMuchStyle
        return tuple([rule for rule in rules if element.matches(rule.test)])

    def _presentation(self, element: Element, tag: str) -> str:
        css = defaults.presentation(element, tag)
        return self._link_css + css if tag == "a" and element.attr("href") is not None else css

    def _sheet_sources(self) -> Sources:
        sources = []
        for element in self.tree.iter_elements("style"):
            css, media = element.text, element.attr("media") or ""
            self.spend(1 + (len(css) + len(media)) // 16)
            if (element.attr("type") or "text/css").lower() != "text/css":
                sources.append((css, "@unknown"))
            elif not element.closest("template"):
                sources.append((css, media and f"@media {media}"))
        return tuple(sources)

    def _names(self) -> frozenset[str]:
        """The page's classes and ids, in lower case and as selectors write them."""
        names: list[str] = []
        for mark, path in ((".", "//@class"), ("#", "//@id")):
            values: Any = self.tree.xpath(path)
            names += map(mark.__add__, set(" ".join(set(values)).lower().split()))
        return frozenset(names)

    def _refuse_copies(self, page_chars: int) -> None:
        """A long tag that is opened again and again would make every search of the tree slow."""
        reopened = list(self.tree.iter_elements(_REOPENED))
        if len(reopened) * page_chars > _HARMLESS_COPIED_CHARS:
            room = _HARMLESS_COPIED_CHARS
            self.spend(len(reopened))
            for element in reopened:
                room -= sum([50 + len(element.attr(name) or "") for name in element.attrs])
                if room < 0:
                    raise TooMuchStyle
