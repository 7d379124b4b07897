"""The CSS declarations that decide whether text can be seen, and the rules that carry them.

A rule that we cannot evaluate (a complex selector, a media condition) may reveal text but never
hides it: mistaking visible text for hidden would let a sender keep it from the scorer.
"""

import re
from functools import lru_cache

Declarations = dict[str, str]
_Ranked = list[tuple[tuple[int, int, int], str, str]]  # (!important, specificity, position)
_NOTHING: tuple[Declarations, Declarations] = {}, {}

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
_MAX_BLOCK_CHARS, _MAX_SELECTOR_CHARS = 4000, 200
_CERTAIN, _POSSIBLE, _NEVER = 2, 1, 0  # whether a rule applies


def _parse(block: str) -> tuple[Declarations, Declarations]:
    """A block's normal and its !important declarations. Neither may be changed."""
    return _parse_short(block) if len(block) < 500 else _parse_short.__wrapped__(block)


@lru_cache(maxsize=1024)  # templates repeat their styles, within a message and across senders
def _parse_short(block: str) -> tuple[Declarations, Declarations]:
    found: tuple[Declarations, Declarations] = {}, {}
    block = _COMMENT.sub("", block) if "/*" in block else block
    for name, value, important in _DECLARATION.findall(";" + block.lower()):
        found[bool(important)][name] = value.rstrip()
    return found


@lru_cache(maxsize=1024)
def _parse_selector(selector: str) -> tuple[str, int, bool]:
    """The tag, class or id that it ends in; its specificity; and whether that is all of it."""
    selector = selector.strip()
    simple = _SIMPLE_SELECTOR.fullmatch(selector)
    subject = simple or _SUBJECT.search(selector)
    if not subject or not selector:
        return "?", 0, False
    tag, name = (subject[1] or "").strip("*"), subject[2] or ""
    specificity = 100 * selector.count("#") + 10 * selector.count(".") + bool(tag) + (not simple)
    return tag + name, specificity, bool(simple)


def _applies(at_rule: str) -> int:
    if _UNCONDITIONAL.fullmatch(at_rule):
        return _CERTAIN
    return _NEVER if _NEVER_ON_SCREEN.match(at_rule) else _POSSIBLE


class StyleSheet:
    """A page's rules, by the tag, class or id that they end in."""

    def __init__(self, rules_left: int) -> None:
        self.rules_left = rules_left
        self._blocks: dict[str, list[tuple[int, int, bool, str]]] = {}
        self._by_key: dict[str, _Ranked] = {}
        self._by_element: dict[tuple[str, str, str], tuple[Declarations, Declarations]] = {}

    def add(self, css: str, media: str = "") -> None:
        css = _COMMENT.sub("", css.lower()).replace("<!--", "").replace("-->", "")
        enclosing = [("", _applies(f"@media {media.strip().lower() or 'all'}"))]
        for text, brace in _BRACE.findall(css, 0, css.rfind("}") + 1):
            if brace == "{":
                prelude, applies = text.rpartition(";")[2].strip(), enclosing[-1][1]
                if prelude.startswith("@"):
                    prelude, applies = "", min(applies, _applies(prelude))
                enclosing.append((prelude, applies))
            elif len(enclosing) > 1:
                selectors, applies = enclosing.pop()
                if selectors and applies:
                    self._add_rule(selectors, text[:_MAX_BLOCK_CHARS], applies == _CERTAIN)

    def _add_rule(self, selectors: str, block: str, certain: bool) -> None:
        for selector in selectors.split(",")[: self.rules_left]:
            self.rules_left -= 1
            key, specificity, simple = _parse_selector(selector[-_MAX_SELECTOR_CHARS:])
            rule = (specificity, -self.rules_left, simple and certain, block)
            self._blocks.setdefault(key, []).append(rule)

    def declarations(self, tag: str, attributes: dict[str, str]) -> Declarations:
        """What the cascade leaves for one element."""
        normal, important = _parse(attributes["style"]) if "style" in attributes else _NOTHING
        if self._blocks and self.rules_left > 0:
            element = (tag, attributes.get("class", ""), attributes.get("id", ""))
            ruled = self._by_element.get(element) or self._match(*element)
            return {**ruled[0], **normal, **ruled[1], **important}
        return normal | important if important else normal

    def _match(self, tag: str, classes: str, name: str) -> tuple[Declarations, Declarations]:
        keys = ["", tag]
        for one in classes.lower().split():
            keys += (f".{one}", f"{tag}.{one}")
        if name:
            keys += (f"#{name.lower()}", f"{tag}#{name.lower()}")
        ranked = [item for key in keys if key in self._blocks for item in self._winners(key)]
        self.rules_left -= (len(keys) + len(ranked)) // 4  # matching is work too
        found: tuple[Declarations, Declarations] = {}, {}
        for (important, _, _), declared, value in sorted(ranked):
            found[important][declared] = value
        self._by_element[tag, classes, name] = found
        return found

    def _winners(self, key: str) -> _Ranked:
        """Parsed on first use, as most of a template's rules match nothing."""
        if key not in self._by_key:
            winners = {}
            for specificity, position, certain, block in sorted(self._blocks[key]):
                for important, declarations in enumerate(_parse(block)):
                    for name, value in declarations.items():
                        if certain or (name in _REVEALING and value not in _HIDING_VALUES):
                            rank = (important, specificity, position)
                            winners[important, name] = (
                                rank,
                                name,
                                value if certain else _REVEALING[name],
                            )
            self._by_key[key] = list(winners.values())
        return self._by_key[key]
