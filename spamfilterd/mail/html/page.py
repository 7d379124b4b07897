"""A parsed page, and how each of its elements looks. Only those that are asked about are styled.

Raises TooMuchStyle once a message has used up MAX_STYLE_STEPS or MAX_STYLE_SECONDS.
"""

import time
from functools import lru_cache
from typing import Any

from turbohtml import Doctype, Element, Node, parse

from spamfilterd.mail.html import cascade, defaults, risks
from spamfilterd.mail.html.cascade import View
from spamfilterd.mail.html.declarations import CACHED_CHARS, parse_style
from spamfilterd.mail.html.geometry import Box
from spamfilterd.mail.html.risks import BLOCK, GONE, INK, INLINE, MAYBE_GONE, MILD, UNUSUAL, Step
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
_ANIMATIONS = ("animation", "animation-name")
_STYLED_TAGS_IF_QUIRKY = defaults.STYLED_TAGS | {"table"}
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
        if self._sources:
            self._apply_risks()
        # A rule, or an attribute other than `style`, has a say in how these look.
        self._particular = {*self._ruled, *tree.select(defaults.STYLING_ATTRIBUTES)}
        self._styled_tags = _STYLED_TAGS_IF_QUIRKY if self._is_quirky else defaults.STYLED_TAGS
        self._steps: dict[Any, Step] = {}  # of the styled elements whose state is known
        self._repeated_steps: dict[tuple[object, ...], Step] = {}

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
        if self._is_marked_invisible(element):
            return False
        view = self.view(element)
        looks = (view.usual, view.other)
        return any(look.box < Box.OUT_OF_SIGHT and not look.invisible for look in looks)

    def _is_marked_invisible(self, element: Element) -> bool:
        """Whether its own style says so, and nothing may overrule it, as with a tracking pixel."""
        text = element.attr("style") or ""
        if "hidden" not in text or self._sheet.may_reveal:
            return False
        self.spend(_STEPS_FOR_A_LOOK + len(text) // 64)
        style = parse_style(text)
        own = style.normal | style.important
        return own.get("visibility") == "hidden" and own.keys().isdisjoint(_ANIMATIONS)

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
            if type(node) is not Element:  # the content of a <template>
                state = GONE
                break
            unknown.append(node)
            node = node.parent
            state = states.get(node)
        for element in reversed(unknown):  # HTML mail's time goes here, so few calls are made
            tag, style = element.tag, element.attr("style") or ""
            if element in self._particular:
                step = self._layered_step(element, style)
            elif tag in self._styled_tags:
                step = self._tag_step(element, tag, style)
            elif style or tag == "a":
                step = risks.known_step(hash(style)) or self._new_step(element, style)
                if tag == "a" and step.kept & INK:  # then it has a link's colour
                    step = self._tag_step(element, tag, style)
            else:
                states[element] = state
                continue
            self._steps[element] = step
            kept, added, _ = step
            state &= kept
            if added & MILD:
                added |= (state & added & MILD) >> risks.MILD_TO_SIGN
            states[element] = state = state | added
        return state

    def _new_step(self, element: Element, style: str) -> Step:
        self.spend(2 + len(style) // 64)
        return risks.inline_step(style) or self._layered_step(element, style)

    def _tag_step(self, element: Element, tag: str, style: str) -> Step:
        """A page repeats the same few fonts, links and tables, so each is worked out once."""
        if tag not in ("font", "a", "table"):
            return self._layered_step(element, style)
        is_link = element.attr("href") is not None
        key = (tag, style, is_link, element.attr("color"), element.attr("size"))
        if not (step := self._repeated_steps.get(key)):
            step = self._layered_step(element, style)
            if not step.display & risks.NO_BOX:  # a rule might undo that for some of them
                self._repeated_steps[key] = step
        return step

    def _layered_step(self, element: Element, style: str) -> Step:
        tag = element.tag
        self.spend(2 + len(style) // 64)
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
