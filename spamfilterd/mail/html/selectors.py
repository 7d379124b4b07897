"""CSS selectors, sorted into those that we can match for certain and those that may match.

The HTML library does the matching. It is given only short selectors of plain kinds, whose cost is
bounded by the size of the page. Never raises.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from spamfilterd.mail.html.declarations import STRING

MAX_SELECTOR_CHARS = 200
_MAX_COMPOUNDS = 8


class Selector(NamedTuple):
    key: str  # the id, class or tag that a matching element must have, in lower case; or "*"
    test: str  # for the HTML library to match
    specificity: int
    is_certain: bool  # otherwise it depends on the client, or on what the reader does


_NAME = r"-?[A-Za-z_][A-Za-z0-9_-]*+"
_ATTRIBUTE = rf"""\[ ?{_NAME} ?(?:[~|^$*]?= ?(?:{_NAME}|"[^"\\]*+"|'[^'\\]*+')(?: i)? ?)?\]"""
_PLAIN = rf"[.#]{_NAME}|{_ATTRIBUTE}"
_STRUCTURAL = (
    r":(?:root|empty|(?:first|last|only)-(?:child|of-type)"
    r"|nth-(?:last-)?(?:child|of-type)\((?:\d+|odd|even|\d*n(?:[+-]\d+)?)\)"
    rf"|not\((?:{_NAME}|{_PLAIN})\))"
)
_COMPOUND = rf"(?:(?:{_NAME}|\*)(?>{_PLAIN}|{_STRUCTURAL})*+|(?>{_PLAIN}|{_STRUCTURAL})++)"
_MATCHABLE = re.compile(rf"(?>{_COMPOUND}(?: ?[>+~] ?| )){{0,{_MAX_COMPOUNDS}}}{_COMPOUND}")
_KEY_ALONE = re.compile(r"[.#]?-?[a-z_][a-z0-9_-]*|\*")
_ESCAPED_LETTER = re.compile(r"\\(?![09]\Z)")  # those two are tricks for old browsers
_SQUARE = rf"""\[(?>[^\]"']++|{STRING})*+\]?"""
_ROUND = rf"""\((?>[^)"']++|{STRING})*+\)?"""
_BRACKETED = re.compile(f"{_SQUARE}|{_ROUND}")
_NESTED = re.compile(r"""\([^()\["']*+[(\["']""")  # where `_BRACKETED` might end too soon
_COMBINATOR = re.compile(r"[ >+~]")
_SUBJECT_NAME = re.compile(r"#[\w-]+|\.[\w-]+|^[\w-]+")
_TAG_NAME = re.compile(r"(?<![^ >+~(])[A-Za-z]")
_PSEUDO = re.compile(r"::?[\w-]+(?:\((?>[^()]++|\([^()]*+\))*+\))?")
_OTHER_BOX = re.compile(r"::(?!first-l)|:(?:before|after)")
_LEFT_EMPTY = re.compile(r"(?<![^ >+~])(?=:)")
# Elements that one mail client or another puts around a message, and that senders select.
_CLIENT_WRAPPER = re.compile(
    r"\A(?:u ?[+~] ?(?:\.body|#body|div|body)|\[(?:owa|data-outlook-cycle)\]"
    r"|#MessageViewBody|#MessageWebViewDiv|#outlook|\.ExternalClass|\.moz-text-html)(?=[ >]|\Z)"
)
# Their classes and ids, which are no part of the page.
WRAPPER_NAMES = frozenset(
    {".body", "#body", "#messageviewbody", "#messagewebviewdiv", "#outlook"}
    | {".externalclass", ".moz-text-html"}
)
_CLASS_OR_ID = re.compile(r"[.#]-?[a-z_][a-z0-9_-]*+(?![^\x00-\x7f])")
_IN_LIST = re.compile(rf"(?>[^,(\[]++|{_ROUND}|{_SQUARE})++")
_NOT_SPECIFIC = re.compile(rf"{_SQUARE}|(?<=child){_ROUND}|(?<=type){_ROUND}")
_SURE_COMPOUND = rf"(?>[.#]?{_NAME})(?>[.#]{_NAME})*+"
_SURE_LIST = re.compile(rf"{_SURE_COMPOUND}(?>(?:\s*+[,>]\s*+|\s++){_SURE_COMPOUND})*+", re.ASCII)
_WRAPPER_NAME = re.compile(r"#Message|#outlook|\.ExternalClass|\.moz-text")
_LAST_NAME = re.compile(r"([.#]?(?<![\w-])[\w-]++)\s*+(?:,|\Z)")
_VALID_STATE = re.compile(r":(?:hover|active|focus|visited|link)(?![\w(-])|::?(?:before|after)\Z")


def may_match(prelude: str, names: frozenset[str]) -> bool:
    """False if each selector of a list needs a class or an id that is not among `names`."""
    if "\\" in prelude:  # an escape can spell any name
        return True
    if "[" in prelude or "(" in prelude:
        if _NESTED.search(prelude):
            return True
        prelude = _BRACKETED.sub(" ", prelude)
    return any(map(names.issuperset, map(_CLASS_OR_ID.findall, prelude.lower().split(","))))


def is_plain_list(prelude: str) -> bool:
    """Whether the HTML library can be given a list of selectors as it is, and is sure of it."""
    is_short = len(prelude) <= MAX_SELECTOR_CHARS
    return is_short and bool(_SURE_LIST.fullmatch(prelude)) and not _WRAPPER_NAME.search(prelude)


def keys_of(prelude: str) -> list[str]:
    """The keys of a list of selectors. Plain ones give them up without being parsed."""
    if _SURE_LIST.fullmatch(prelude):
        return _LAST_NAME.findall(prelude.lower())
    return [selector.key for selector in parse_selectors(prelude)]


def parse_selectors(prelude: str) -> list[Selector]:
    texts = [" ".join(text.split()) for text in _IN_LIST.findall(prelude)]
    found = [
        _parse_selector(text) if len(text) <= MAX_SELECTOR_CHARS else _by_its_end(text)
        for text in texts
    ]
    selectors = [selector for selector, _ in found if selector]
    # One selector that a browser does not know makes it drop the whole rule.
    if len(texts) == _BRACKETED.sub("", prelude).count(",") + 1 and all(
        is_valid for _, is_valid in found
    ):
        return selectors
    return [selector._replace(is_certain=False) for selector in selectors]


def _by_its_end(text: str) -> tuple[Selector | None, bool]:
    return _parse_selector(_COMBINATOR.split(text[-MAX_SELECTOR_CHARS:])[-1])[0], False


@lru_cache(maxsize=512)
def _parse_selector(text: str) -> tuple[Selector | None, bool]:
    """The selector, unless it is for a box other than an element's; and whether it is valid."""
    if _KEY_ALONE.fullmatch(text):
        return Selector(text, text, _specificity(text), True), True
    is_valid = bool(_MATCHABLE.fullmatch(_VALID_STATE.sub("[a]", text)))
    if not text or _OTHER_BOX.search(text):
        return None, is_valid
    test = _CLIENT_WRAPPER.sub("*", text)
    is_certain = is_valid and test == text
    if not _MATCHABLE.fullmatch(test):
        # Without its pseudo-classes it matches all that it could, and perhaps more.
        test, is_certain = _PSEUDO.sub("", _LEFT_EMPTY.sub("*", test)), False
    subject = _COMBINATOR.split(_BRACKETED.sub("", text))[-1].lower()
    key = ["*", *_SUBJECT_NAME.findall(subject)][-1]
    key = key if _KEY_ALONE.fullmatch(key) and not _ESCAPED_LETTER.search(subject) else "*"
    if not _MATCHABLE.fullmatch(test):
        test = key if key[0] not in ".#" else f"[{'class~' if key[0] == '.' else 'id'}={key[1:]} i]"
    return Selector(key, test, _specificity(text), is_certain), is_valid


def _specificity(text: str) -> int:
    bare = _NOT_SPECIFIC.sub(lambda bracketed: bracketed[0][0], text)
    classes = bare.count(".") + bare.count("[") + bare.count(":") - bare.count(":not(")
    return 10_000 * bare.count("#") + 100 * classes + len(_TAG_NAME.findall(bare))
