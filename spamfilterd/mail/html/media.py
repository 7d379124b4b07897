"""Whether the rules under an at-rule apply for every reader, for some, or for none."""

import re
from functools import lru_cache

from spamfilterd.mail.html.lengths import lacks_unit, pixels

_SMALLEST_SCREEN, _LARGEST_SCREEN = 200, 4000  # in pixels
_NO_RULES_INSIDE = re.compile(r"@(?:font-face|(?:-\w+-)?keyframes|page|list|counter-style)")
_TYPE = re.compile(r"(?:(only|not) )?([a-z]+)(?: and (\(.*))?")
_SIZE = re.compile(r"\( ?(?:(min|max)-)?(?:device-)?(?:width|height) ?(:|[<>]=?) ?([^ ()]+) ?\)")


@lru_cache(maxsize=256)
def applies(at_rule: str) -> bool | None:
    """None if it depends on the reader's screen or client, or if we cannot tell."""
    at_rule = " ".join(at_rule.lower().split())
    if not at_rule.startswith(("@media ", "@media(")):
        return False if _NO_RULES_INSIDE.match(at_rule) else None
    answers = {_query_applies(query.strip()) for query in at_rule[6:].split(",")}
    return True if True in answers else None if None in answers else False


def _query_applies(query: str) -> bool | None:
    typed = _TYPE.fullmatch(query)
    modifier, medium, features = typed.groups() if typed else (None, "all", query)
    if medium not in ("all", "screen", "print", "speech"):
        return None  # clients have names of their own, such as `yahoo`
    answers = {
        medium in ("all", "screen"),
        *map(_holds, features.split(" and ") if features else ()),
    }
    answer = False if False in answers else None if None in answers else True
    if modifier == "not":
        return None if None in answers else not answer
    return answer


def _holds(feature: str) -> bool | None:
    size = _SIZE.fullmatch(feature)
    if not size or bool(size[1]) != (size[2] == ":") or lacks_unit(size[3]) or "%" in size[3]:
        return None
    bound = pixels(size[3])
    if bound is None or _SMALLEST_SCREEN <= bound <= _LARGEST_SCREEN:
        return None
    is_lower_bound = size[1] == "min" or size[2].startswith(">")
    return is_lower_bound == (bound < _SMALLEST_SCREEN)
