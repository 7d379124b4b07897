"""The syntax of SPF records and their macros (RFC 7208, sections 4.5 to 7).

Never raises: a record with any mistake is marked as broken. Work is linear in its length.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from spamfilterd.checks.answers import Records
from spamfilterd.checks.client import parse_client
from spamfilterd.mail.domains import MAX_NAME_CHARS

MAX_DNS_TERMS = 10
MAX_TARGET_CHARS = 1000  # before its macros are expanded; the name can have 253
_RESULTS = {"": "pass", "+": "pass", "-": "fail", "~": "softfail", "?": "neutral"}
_MACRO = re.compile(r"%\{([slodiphv])(0*[1-9][0-9]{0,8})?(r?)([.+,/_=-]*)\}|%[%_-]", re.IGNORECASE)
_MACRO_STRING = re.compile(rf"(?>{_MACRO.pattern}|[!-$&-~])*+", re.IGNORECASE)
_ESCAPES = {"%%": "%", "%_": " ", "%-": "%20"}
_TOP_LABEL = re.compile(r"(?![0-9]+$)[a-z0-9][a-z0-9-]*+(?<!-)", re.IGNORECASE)
_MODIFIER = re.compile(r"([a-z][a-z0-9_.-]*+)=(.*)", re.IGNORECASE)
_MECHANISM = re.compile(r"([-+~?]?)(all|include|a|mx|ptr|ip4|ip6|exists)([:/].*)?", re.IGNORECASE)
_LENGTH = r"(0|[1-9][0-9]{0,2})"
_TARGET_AND_LENGTHS = re.compile(rf"(:.*?)?(?:/{_LENGTH})?(?://{_LENGTH})?")
_NETWORK = re.compile(rf":([0-9a-fA-F:.]+)(?:/{_LENGTH})?")


class Mechanism(NamedTuple):
    name: str
    result: str  # if it matches
    target: str = ""  # a domain, perhaps with macros; empty for the record's own
    ip4_length: int = 32
    ip6_length: int = 128
    network: int = 0


class SpfRecord(NamedTuple):
    mechanisms: tuple[Mechanism, ...] = ()
    redirect: str = ""
    is_broken: bool = False


def parse_spf(records: Records) -> SpfRecord | None:
    """The SPF record among a domain's TXT records, or None if there is none."""
    found = [text for text in records if text[:7].lower() in ("v=spf1", "v=spf1 ")]
    if not found:
        return None
    try:
        (text,) = found
        return _record(text)
    except ValueError:
        return SpfRecord(is_broken=True)


def _record(text: str) -> SpfRecord:
    if not text.isascii():
        raise ValueError(text)
    mechanisms: list[Mechanism] = []
    modifiers: dict[str, str] = {}
    for term in filter(None, text.split(" ")[1:]):
        if not (modifier := _MODIFIER.fullmatch(term)):
            mechanisms.append(_mechanism(term))
            continue
        name, value = modifier[1].lower(), modifier[2]
        if name in modifiers or not _MACRO_STRING.fullmatch(value):
            raise ValueError(term)
        if name in ("redirect", "exp"):
            modifiers[name] = _target(f":{value}")
    return SpfRecord(tuple(_reachable(mechanisms)), modifiers.get("redirect", ""))


def _reachable(mechanisms: list[Mechanism]) -> Iterator[Mechanism]:
    """Evaluation ends at `all` or at the limit, so what follows would only fill the cache."""
    dns_terms = 0
    for mechanism in mechanisms:
        yield mechanism
        dns_terms += mechanism.name not in ("ip4", "ip6")
        if mechanism.name == "all" or dns_terms > MAX_DNS_TERMS:
            return


def _mechanism(term: str) -> Mechanism:
    match = _whole(_MECHANISM, term)
    result, name, rest = _RESULTS[match[1]], match[2].lower(), match[3] or ""
    if name in ("ip4", "ip6"):
        return _network(name, result, rest)
    if name in ("a", "mx"):
        target, ip4, ip6 = _whole(_TARGET_AND_LENGTHS, rest).groups()
        lengths = _length(ip4, 32), _length(ip6, 128)
        return Mechanism(name, result, _target(target) if target else "", *lengths)
    if name in ("all", "ptr") and not rest:
        return Mechanism(name, result)
    if name == "all":
        raise ValueError(term)
    return Mechanism(name, result, _target(rest))


def _network(name: str, result: str, text: str) -> Mechanism:
    address, length = _whole(_NETWORK, text).groups()
    network = parse_client(address)
    if network is None or (":" in address) != (name == "ip6"):
        raise ValueError(text)
    if name == "ip4":
        return Mechanism(name, result, ip4_length=_length(length, 32), network=network.number)
    return Mechanism(name, result, ip6_length=_length(length, 128), network=network.number)


def _length(text: str | None, most: int) -> int:
    if text and int(text) > most:
        raise ValueError(text)
    return int(text) if text else most


def _target(text: str) -> str:
    """The domain after a colon. It must end in a macro or in a plausible top-level label."""
    target = text[1:]
    if not text.startswith(":") or len(target) > MAX_TARGET_CHARS:
        raise ValueError(text)
    _whole(_MACRO_STRING, target)
    if not any(macro.end() == len(target) for macro in _MACRO.finditer(target)):
        _, dot, top_label = target.removesuffix(".").rpartition(".")
        _whole(_TOP_LABEL, top_label if dot else "")
    return target


def _whole(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if match := pattern.fullmatch(text):
        return match
    raise ValueError(text)


def expand(target: str, value_of: Callable[[str], str]) -> str:
    """The name that a target stands for. `value_of` gives the value of a macro's letter."""

    def replacement(macro: re.Match[str]) -> str:
        letter, count, reverse, delimiters = macro.groups()
        if not letter:
            return _ESCAPES[macro[0]]
        parts = re.split(f"[{re.escape(delimiters or '.')}]", value_of(letter.lower()))
        if reverse:
            parts.reverse()
        value = ".".join(parts[-int(count) :] if count else parts)
        return quote(value, safe="", errors="replace") if letter.isupper() else value

    name = _MACRO.sub(replacement, target) if "%" in target else target
    name = name.removesuffix(".").lower()
    if len(name) > MAX_NAME_CHARS:  # whole labels are dropped from the left
        name = name[-MAX_NAME_CHARS - 1 :].partition(".")[2]
    return name
