"""How an element looks: the full CSS cascade, for the few that the quick first pass is unsure of.

Readers differ in their screens and clients, so each element gets two looks. The usual one follows
the rules that every reader gets. The other also follows conditional rules, chosen to differ from
the usual one if they can. Text on which the two disagree is doubtful. Never raises.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from spamfilterd.mail.html import defaults
from spamfilterd.mail.html.declarations import Properties, Style, parse_style
from spamfilterd.mail.html.geometry import Box
from spamfilterd.mail.html.sheets import Rule
from spamfilterd.mail.html.visibility import FOLDED, REMOVED, Look, Sight, look_inside

MAX_CONDITIONS = 8  # that are tried one by one on an element


@dataclass(slots=True, eq=False)
class View:
    """An element's two looks. Views are compared by identity, which is quick."""

    usual: Look
    other: Look
    sight: Sight
    is_removed: bool  # for every reader, with all that is inside it
    breaks_words: bool


@lru_cache(maxsize=256)
def _view(usual: Look, other: Look) -> View:
    if min(usual.sight, other.sight) >= Sight.SHIFTED or usual.sight is other.sight:
        sight = min(usual.sight, other.sight)
    else:
        sight = Sight.DOUBTFUL
    is_removed = usual.box is Box.GONE and other.box is Box.GONE
    display = other.display if usual.display == "none" else usual.display
    breaks_words = display not in ("inline", "none", "contents") and not is_removed
    return View(usual, other, sight, is_removed, breaks_words)


EMPTY_PAGE, NOWHERE = _view(Look(), Look()), _view(REMOVED, REMOVED)


def view_inside(
    outer: View, tag: str, presentation: str, rules: tuple[Rule, ...], style: str, resets: bool
) -> View:
    """`resets` is for a table in quirks mode, which inherits neither font size nor colour."""
    if outer.is_removed:
        return outer
    weakest = defaults.TAG_STYLES.get(tag, {})
    if presentation:
        weakest = weakest | parse_style(presentation).normal
    inline = parse_style(style)
    certain = [parse_style(rule.block) for rule in rules if not rule.condition]
    properties = _winners(tag, weakest, certain, inline)
    usual = look_inside(outer.usual, tag, properties)
    is_plain = len(certain) == len(rules) and not resets and outer.other == outer.usual
    if is_plain and not any(style.in_quirks_mode for style in (*certain, inline)):
        return _view(usual, usual)

    conditions = list(dict.fromkeys([rule.condition for rule in rules if rule.condition]))
    if len(conditions) > MAX_CONDITIONS:
        return _view(usual, usual._replace(sight=Sight.DOUBTFUL, box=Box.DOUBTFUL))

    def other_looks() -> Iterator[Look]:
        """The last one follows every condition."""
        if resets:
            reset = weakest | {"font-size": "16px", "color": outer.usual.body_ink}
            yield look_inside(outer.usual, tag, _winners(tag, reset, certain, inline))
        choices = [[condition] for condition in conditions] if len(conditions) > 1 else []
        if conditions and usual.sight is not Sight.SHOWN:
            choices.append([])
        for chosen in (*choices, conditions):
            styles = [parse_style(rule.block) for rule in rules if rule.condition in ("", *chosen)]
            winners = _winners(tag, weakest, styles, inline)
            if quirks := [pair for one in (*styles, inline) for pair in one.in_quirks_mode.items()]:
                yield look_inside(outer.other, tag, winners | dict(quirks))
            is_usual = outer.other == outer.usual and winners == properties
            yield usual if is_usual else look_inside(outer.other, tag, winners)

    looks = list(other_looks())
    differing = (look for look in looks if look.sight is not usual.sight)
    # A difference that does not show yet, such as a larger font, may show further inside.
    other = next(differing, None) or next((look for look in looks[::-1] if look != usual), usual)
    return _view(usual, other)


def _winners(tag: str, weakest: Properties, ruled: list[Style], inline: Style) -> Properties:
    """`ruled` is in order, weakest first."""
    properties = weakest.copy()
    for style in (*ruled, inline):
        properties |= style.normal
    for style in (*ruled, inline):
        properties |= style.important
    if tag == FOLDED and properties.get("display") != "none":
        properties["display"] = FOLDED
    return properties
