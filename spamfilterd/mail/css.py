"""The CSS declarations that decide whether text can be seen, and the rules that carry them.

A rule that we cannot evaluate (a complex selector, a media condition) may reveal text but never
hides it: mistaking visible text for hidden would let a sender keep it from the scorer.
"""

import re

from spamfilterd.mail.limits import MAX_STYLE_RULES

Declarations = dict[str, str]
_Rank = tuple[bool, int, int]  # !important, specificity, position

_DECLARATION = re.compile(
    r";\s*+(display|visibility|opacity|color|background(?:-color|-image)?|font(?:-size)?"
    r"|overflow(?:-[xy])?|(?:max-)?(?:height|width)|position|left|top|text-indent)"
    r"\s*+:\s*+([^;!]*+)(!?)"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_BRACE = re.compile(r"([^{}]*+)([{}])")
_SIMPLE_SELECTOR = re.compile(r"([a-z][a-z0-9]*+|\*)?([.#][\w-]++)?")
_SUBJECT = re.compile(r"(?:^|[\s>+~])([a-z][a-z0-9]*+)?([.#][\w-]++)?[^\s>+~]*+\Z")
_UNCONDITIONAL = re.compile(r"@media\s+(?:only\s+)?(?:screen|all)")
_NEVER_ON_SCREEN = re.compile(r"@(?:media\s+print|font-face|(?:-\w+-)?keyframes|page)")
_REVEALING = {
    "visibility": "visible", "opacity": "1", "color": "unknown", "background": "unknown",
    "background-color": "unknown", "background-image": "unknown", "font": "medium",
    "font-size": "medium", "max-height": "none", "max-width": "none", "height": "auto",
    "width": "auto", "display": "inline",
}  # fmt: skip
_HIDING_VALUES = ("none", "hidden", "0", "0px", "inherit")
_INLINE_SPECIFICITY = 1000


def _parse(block: str) -> list[tuple[str, str, str]]:
    """(property, value, "!" if important) in order. `block` is in lower case."""
    return _DECLARATION.findall(";" + (_COMMENT.sub("", block) if "/*" in block else block))


class StyleSheet:
    """A page's rules, by the tag, class or id that they end in."""

    def __init__(self) -> None:
        self.rules_left = MAX_STYLE_RULES
        self._blocks: dict[str, list[tuple[int, int, bool, str]]] = {}
        self._ranked: dict[str, dict[str, tuple[_Rank, str]]] = {}

    def add(self, css: str, media: str = "") -> None:
        css = _COMMENT.sub("", css.lower()).replace("<!--", "").replace("-->", "")
        enclosing = [f"@media {media.strip().lower() or 'all'}"]
        for text, brace in _BRACE.findall(css, 0, max(css.rfind("}") + 1, 0)):
            if brace == "{":
                enclosing.append(text.rpartition(";")[2].strip())
            elif len(enclosing) > 1:
                selectors = enclosing.pop()
                if ":" in text and self.rules_left > 0:
                    self._add_rule(selectors, text, enclosing[-4:])

    def _add_rule(self, selectors: str, block: str, enclosing: list[str]) -> None:
        if selectors.startswith("@") or any(map(_NEVER_ON_SCREEN.match, enclosing)):
            return
        unconditional = all(map(_UNCONDITIONAL.fullmatch, enclosing))
        for selector in selectors.split(",")[: self.rules_left]:
            self.rules_left -= 1
            selector = selector.strip()[-200:]
            simple = _SIMPLE_SELECTOR.fullmatch(selector)
            if not (subject := simple or _SUBJECT.search(selector)) or not selector:
                continue
            tag, name = (subject[1] or "").strip("*"), subject[2] or ""
            specificity = 100 * selector.count("#") + 10 * selector.count(".") + bool(tag)
            rule = (specificity + (not simple), -self.rules_left, bool(simple) and unconditional)
            self._blocks.setdefault(tag + name, []).append((*rule, block))

    def declarations(self, tag: str, attributes: dict[str, str]) -> Declarations:
        """What the cascade leaves for one element."""
        style = attributes.get("style")
        inline = _parse(style.lower()) if style else []
        keys = (
            [key for key in _keys(tag, attributes) if key in self._blocks] if self._blocks else ()
        )
        if not keys and not (style and "!" in style):
            return {name: value for name, value, _ in inline}
        ranked = [
            ((bool(important), _INLINE_SPECIFICITY, position), name, value)
            for position, (name, value, important) in enumerate(inline)
        ]
        for key in keys:
            ranked += [(rank, name, value) for name, (rank, value) in self._winners(key).items()]
        return {name: value for _, name, value in sorted(ranked)}

    def _winners(self, key: str) -> dict[str, tuple[_Rank, str]]:
        """Parsed on first use, as most of a template's rules match nothing."""
        if key not in self._ranked:
            winners = self._ranked[key] = {}
            for specificity, position, certain, block in self._blocks[key]:
                for name, value, important in _parse(block[:4000]):
                    if not certain:
                        if name not in _REVEALING or value.strip() in _HIDING_VALUES:
                            continue
                        value = _REVEALING[name]
                    rank = (bool(important), specificity, position)
                    if name not in winners or rank >= winners[name][0]:
                        winners[name] = rank, value
        return self._ranked[key]


def _keys(tag: str, attributes: dict[str, str]) -> list[str]:
    keys = ["", tag]
    if classes := attributes.get("class"):
        for name in classes.lower().split(None, 100):
            keys += (f".{name}", f"{tag}.{name}")
    if name := attributes.get("id", "").lower():
        keys += (f"#{name}", f"{tag}#{name}")
    return keys
