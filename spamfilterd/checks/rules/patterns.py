"""An admin's pattern, a wildcard or a /regex/, as an expression in RE2's syntax.

The expression is meant for a text that has one value on each line. A pattern that cannot mean what
its author hoped raises ValueError, whose message says what to write.
"""

import re

from spamfilterd.mail.addresses import ascii_domain
from spamfilterd.mail.unicode import normalise

MAX_PATTERN_CHARS = 10_000
_REGEX = re.compile(r"/(.+)/([a-zA-Z]*)", re.DOTALL)
_IDLE_FLAGS = set("imsu")  # letter case never counts, and a value is one line of Unicode
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_ENDS_OF_VALUE = {r"\A": "^", r"\z": "$", r"\Z": "$"}
_WILDCARD_TOKEN = re.compile(r"\*+|\\?.", re.DOTALL)
_FIELD_NAME = re.compile(r"[!-9;-~]+")
_ONE_FIELD = re.compile(r"([\w-]+) ?(?::.*)?|/\^([\w-]+):[^|?*{][^|]*", re.ASCII | re.DOTALL)
_WEB_SCHEME = re.compile(r"(?i)(?:https?|http\*|\*)://")


def is_regex(pattern: str) -> bool:
    return pattern.lstrip().startswith("/")


def field_name(pattern: str) -> bytes | None:
    """The only field that a `header` pattern can match, if that is plain to see."""
    found = _ONE_FIELD.fullmatch(pattern)
    return (found[1] or found[2]).lower().encode() if found else None


def expression(part: str, pattern: str) -> str:
    if len(pattern) > MAX_PATTERN_CHARS:
        raise ValueError(f"it is longer than {MAX_PATTERN_CHARS:,} characters: split it")
    if is_regex(pattern):
        return _from_regex(pattern.strip())
    if not (pattern := normalise(pattern)[0]):
        raise ValueError('it is empty: write "/^$/" for an empty value')
    if part == "text":
        return _wildcards(pattern.lstrip("*")).removesuffix(".*") or "."
    if part in ("from", "to"):
        return _address(pattern)
    if part == "link":
        return _link(pattern)
    if part == "header":
        return _header(pattern)
    if part == "attachment":
        return _file_name(pattern)
    return _whole(pattern)


def _from_regex(pattern: str) -> str:
    found = _REGEX.fullmatch(pattern)
    if not found or not _IDLE_FLAGS.issuperset(found[2]):
        raise ValueError(
            "a regex is written /.../, with no flag but i, m, s or u. "
            "For a wildcard that starts with a slash, put a * first"
        )
    if "\b" in pattern:
        raise ValueError(r"in double quotes, \b is a backspace: use single quotes")
    return _ESCAPE.sub(lambda escape: _ENDS_OF_VALUE.get(escape[0], escape[0]), found[1])


def _wildcards(pattern: str, any_character: str = ".") -> str:
    pieces = []
    for token in _WILDCARD_TOKEN.findall(pattern):
        if token[0] in "*?":
            pieces.append(any_character + "*" * (token[0] == "*"))
        elif token[0] == "\\" and token[1:] not in ("*", "?", "\\"):
            raise ValueError(r"a wildcard has no escape but \*, \? and \\: write a regex as /.../")
        else:
            pieces.append(re.escape(token[-1]))
    return "".join(pieces)


def _whole(pattern: str) -> str:
    # A leading ".*" would only slow the search down.
    return f"^{_wildcards(pattern)}$".removeprefix("^.*").removesuffix(".*$") or "^"


def _has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def _host(pattern: str) -> str:
    """A plain domain stands for its subdomains too, as in the lists."""
    if _has_wildcard(pattern):
        return _wildcards(ascii_domain(pattern.lower()), "[^/]")
    return r"(?:[^/@]*\.)?" + _wildcards(ascii_domain(pattern.lower().lstrip(".")))


def _address(pattern: str) -> str:
    if " " in pattern or "<" in pattern[1:]:
        raise ValueError("give an address or a domain alone, and the sender's name as from_name")
    local, at, domain = pattern.strip("<>").rpartition("@")
    if local:
        return _whole(f"{local}@{ascii_domain(domain.lower()) or '*'}")
    if _has_wildcard(domain) and not at:
        return f"(?:^|@){_wildcards(ascii_domain(domain))}$"  # the address, or its domain
    return f"@{_host(domain)}$"


def _link(pattern: str) -> str:
    scheme = _WEB_SCHEME.match(pattern)
    host, slash, path = pattern[scheme.end() if scheme else 0 :].partition("/")
    if not host or " " in host or ":" in host:
        raise ValueError('give a host, as "example.org", or one with a path, as "example.org/a/*"')
    if slash:
        return f"^[a-z]+://{_host(host)}/{_wildcards(path)}$"
    return f"^{_host(host)}$"


def _header(pattern: str) -> str:
    name, colon, value = (piece.strip() for piece in pattern.partition(":"))
    if name.startswith("*") and not colon:
        return _whole(pattern)
    if not _FIELD_NAME.fullmatch(name):
        raise ValueError('write "Name: value", or "Name" for a field with any value')
    return f"^{_wildcards(name, '[^:]')}: {_wildcards(value) + '$' if value else ''}"


def _file_name(pattern: str) -> str:
    if "/" in pattern:
        raise ValueError('give a name such as "*.exe", without a folder or a media type')
    if re.search(r"\{.*,.*\}", pattern):
        raise ValueError('a wildcard has no braces: write a list, as ["*.exe", "*.scr"]')
    return _whole("*" + pattern if pattern.startswith(".") else pattern)
