"""How the elements of a page look: the CSS cascade, run only for those that are asked about.

Readers differ in their screens and clients, so each element gets two looks. The usual one follows
the rules that every reader gets. The other also follows conditional rules, chosen to differ from
the usual one if they can. Text on which the two disagree is doubtful.

Raises TooMuchStyle once a message has used up MAX_STYLE_STEPS.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from turbohtml import Doctype, Document, Element, Node

from spamfilterd.mail.html import defaults, sheets
from spamfilterd.mail.html.declarations import CACHED_CHARS, Properties, Style, parse_style
from spamfilterd.mail.html.geometry import Box
from spamfilterd.mail.html.sheets import Rule
from spamfilterd.mail.html.visibility import FOLDED, REMOVED, Look, Sight, look_inside
from spamfilterd.mail.limits import Budget

_MAX_CONDITIONS = 8  # that are tried one by one on an element
_STEPS_FOR_A_LOOK = 6
_CHARS_MATCHED_IN_A_STEP = 20_000


class TooMuchStyle(Exception):
    pass


@dataclass(slots=True, eq=False)
class View:
    """An element's two looks. Views are compared by identity, which is quick."""

    usual: Look
    other: Look
    in_link: bool
    sight: Sight
    is_removed: bool  # for every reader, with all that is inside it
    breaks_words: bool


@lru_cache(maxsize=1024)
def _view(usual: Look, other: Look, in_link: bool) -> View:
    if min(usual.sight, other.sight) >= Sight.SHIFTED or usual.sight is other.sight:
        sight = min(usual.sight, other.sight)
    else:
        sight = Sight.DOUBTFUL
    is_removed = usual.box is Box.GONE and other.box is Box.GONE
    display = other.display if usual.display == "none" else usual.display
    breaks_words = display not in ("inline", "none", "contents") and not is_removed
    return View(usual, other, in_link, sight, is_removed, breaks_words)


class Cascade:
    def __init__(self, page: Document, page_chars: int, budget: Budget) -> None:
        self._budget = budget
        self._steps_for_a_match = 1 + page_chars // _CHARS_MATCHED_IN_A_STEP
        self.sheet = self._read_sheets(page)
        self._views: dict[Node | None, View] = {page: _view(Look(), Look(), False)}
        self._alike: dict[tuple[View, str, str | None, str | None], View] = {}
        # The elements whose look depends on more than their tag, style and classes.
        self._particular = set(page.select(defaults.HAS_PRESENTATION))
        if self.sheet.has_ids:
            self._particular.update(page.select("[id]"))
        self._link_css = defaults.LINK_CSS
        doctype = next((node for node in page if isinstance(node, Doctype)), None)
        self._is_quirky = doctype is None or bool(doctype.public_id and not doctype.system_id)

    def spend(self, steps: int) -> None:
        self._budget.style_steps -= steps
        if self._budget.style_steps < 0:
            raise TooMuchStyle

    def _read_sheets(self, page: Document) -> sheets.StyleSheet:
        sources = []
        for element in page.select("style"):
            css, media = element.text, element.attr("media") or ""
            self.spend(sheets.cost(css) + sheets.cost(media))
            if (element.attr("type") or "text/css").lower() != "text/css":
                sources.append((css, "@unknown"))
            elif not element.closest("template"):
                sources.append((css, media and f"@media {media}"))
        return sheets.style_sheet(tuple(sources))

    def view(self, node: Any) -> View:
        """Of an element. This is where HTML mail's time goes, so like elements share the work."""
        views = self._views
        if view := views.get(node):
            return view
        unknown = []
        while view is None:
            if type(node) is not Element:  # the content of a <template>
                view = _view(REMOVED, REMOVED, False)
                break
            unknown.append(node)
            node = node.parent
            view = views.get(node)
        self.spend(len(unknown))
        alike, particular, has_rules = self._alike, self._particular, bool(self.sheet.rules)
        for element in reversed(unknown):
            classes = element.attr("class") if has_rules else None
            key = (view, element.tag, element.attr("style"), classes)
            if element in particular or (inner := alike.get(key)) is None:
                inner = self._work_out(element, key)
            views[element] = view = inner
        return view

    def _work_out(self, element: Element, key: tuple[View, str, str | None, str | None]) -> View:
        outer, tag, style, classes = key[0], key[1], key[2] or "", key[3] or ""
        can_share, presentation, name = True, "", ""
        if element in self._particular:
            can_share, presentation = False, defaults.presentation(element, tag)
            name = element.attr("id") or ""
            if tag == "body":
                self._link_css = defaults.link_css(element)
            elif tag == "details" and element.attr("open") is None:
                tag = FOLDED
        if tag == "a" and (can_share or element.attr("href") is not None):
            presentation = self._link_css + presentation
        chars = len(style) + len(classes) + len(name)
        steps = _STEPS_FOR_A_LOOK + chars // 32 + style.count(";")
        rules: Sequence[Rule] = ()
        if self.sheet.rules:
            self.spend(len(classes) // 4)
            rules = self.sheet.candidates(key[1], classes, name)
            needs_case = not (self._is_quirky or (classes + name).islower() or not classes + name)
            if tested := [rule for rule in rules if needs_case or rule.needs_test]:
                self.spend(len(tested) * self._steps_for_a_match)
                can_share = False
                failed = {rule for rule in tested if rule.test and not element.matches(rule.test)}
                rules = [rule for rule in rules if rule not in failed]
            conditional = sum([1 for rule in rules if rule.condition])
            steps += len(rules) + min(conditional, _MAX_CONDITIONS) * (
                _STEPS_FOR_A_LOOK + len(rules)
            )
        self.spend(steps)
        cascade = _cascade if chars <= CACHED_CHARS else _cascade.__wrapped__
        view = cascade(
            outer, tag, presentation, tuple(rules), style, self._is_quirky and tag == "table"
        )
        if can_share and chars <= CACHED_CHARS:
            self._alike[key] = view
        return view


@lru_cache(maxsize=2048)
def _cascade(
    outer: View, tag: str, presentation: str, rules: tuple[Rule, ...], style: str, resets: bool
) -> View:
    """`resets` is for a table in quirks mode, which inherits neither font size nor colour."""
    if outer.is_removed:
        return outer
    weakest = defaults.TAG_STYLES.get(tag, {})
    if presentation:
        weakest = weakest | parse_style(presentation).normal
    inline = parse_style(style)
    certain = [rule.style for rule in rules if not rule.condition]
    properties = _winners(tag, weakest, certain, inline)
    usual = look_inside(outer.usual, tag, properties)
    in_link = outer.in_link or tag == "a"
    has_quirks = resets or inline.in_quirks_mode or any(one.in_quirks_mode for one in certain)
    if len(certain) == len(rules) and not has_quirks:
        is_same = outer.other == outer.usual
        return _view(
            usual, usual if is_same else look_inside(outer.other, tag, properties), in_link
        )

    if resets:
        weakest = weakest | {"font-size": "16px", "color": outer.other.body_ink}
    conditions = list(dict.fromkeys([rule.condition for rule in rules if rule.condition]))
    if len(conditions) > _MAX_CONDITIONS:
        return _view(usual, usual._replace(sight=Sight.DOUBTFUL, box=Box.DOUBTFUL), in_link)
    choices = [[condition] for condition in conditions] if len(conditions) > 1 else []
    if conditions and usual.sight is not Sight.SHOWN:
        choices.append([])
    for chosen in (*choices, conditions):
        styles = [rule.style for rule in rules if not rule.condition or rule.condition in chosen]
        properties = _winners(tag, weakest, styles, inline, with_quirks=True)
        other = look_inside(outer.other, tag, properties)
        if other.sight is not usual.sight:
            break
    return _view(usual, other, in_link)


def _winners(
    tag: str, weakest: Properties, ruled: list[Style], inline: Style, with_quirks: bool = False
) -> Properties:
    """`ruled` is in order, weakest first."""
    properties = weakest.copy()
    for style in (*ruled, inline):
        properties |= style.normal
        if with_quirks:
            properties |= style.in_quirks_mode
    for style in (*ruled, inline):
        properties |= style.important
    if tag == FOLDED and properties.get("display") != "none":
        properties["display"] = FOLDED
    return properties
