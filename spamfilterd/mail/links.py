"""The hosts that links lead to."""

import re
from urllib.parse import unquote

from spamfilterd.mail.domains import registered_domain

_AUTHORITY = re.compile(r"\s*(?:(?:https?|ftp):[/\\]*|//|(?=www\.))([^/\\?#]*)", re.IGNORECASE)
_HOST = re.compile(r"[\w.-]{1,253}|\[[0-9a-f:.]{2,45}\]")
_WRITTEN_URL = re.compile(r"://([^\s/\\?#<>\"']+)")
_WRITTEN_WWW = re.compile(r"www\.(?<![/\w.]www\.)[\w.-]+")
_NAMES_A_HOST = re.compile(r"(?:https?://)?((?:[\w-]+\.)+[a-z]{2,})(?:[/:?]\S*)?")


def link_host(url: str) -> str:
    """The host that a browser would go to, or "" for a link that has none."""
    match = _AUTHORITY.match(url, 0, 4000)
    return _bare_host(match[1]) if match else ""


def written_hosts(text: str) -> list[str]:
    """The hosts of the addresses that a client turns into links."""
    found = _WRITTEN_URL.findall(text) + _WRITTEN_WWW.findall(text)
    return [_bare_host(authority) for authority in dict.fromkeys(found)]


def _bare_host(authority: str) -> str:
    host = authority.rpartition("@")[2]
    match = _HOST.match((unquote(host[:800]) if "%" in host else host).lower())
    return match[0].strip(".") if match else ""


def names_another_site(link_text: str, host: str) -> bool:
    named = _NAMES_A_HOST.fullmatch(link_text.strip()[:300].lower())
    return named is not None and registered_domain(named[1]) != registered_domain(host)
