"""What verifiers recorded of a message, in Authentication-Results (RFC 8601).

Only the topmost field under each trusted name counts: any below it came with the message.
Nothing is verified here, and nothing is raised.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from spamfilterd.checks.facts import UNKNOWN, Facts
from spamfilterd.mail.addresses import ascii_domain
from spamfilterd.mail.headers import Headers

FIELD_NAME = b"authentication-results"

_TOKEN = re.compile(r'\\.|["()]|[^\\"()]+', re.DOTALL)
_NOT_PLAIN = re.compile(r"[^\w.@+-]")
_PAIR = re.compile(r"(?<!\S)([\w.-]++)(?:\s*/\s*\d++)?\s*+=\s*+(\S*+)")
# Where each method names the domain that it checked. An SPF pass for HELO is about no sender.
_DOMAIN_PROPERTIES = {
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom",),
    "dmarc": ("header.from",),
}
# Of several results for one method, the earliest here stands. Any other leaves it unknown.
_RESULTS = {
    "dkim": ("pass", "fail", "none"),
    "spf": ("pass", "fail", "softfail", "neutral", "permerror", "none"),
    "dmarc": ("pass", "fail", "none"),
}


class _Result(NamedTuple):
    method: str
    result: str
    domain: str


def recorded_facts(headers: Headers, verifiers: Collection[str]) -> Facts:
    """`verifiers` are in lower case. Without a field from any of them, all is unknown."""
    results = list(_trusted_results(headers, verifiers))
    if not results:
        return Facts()
    dkim, spf, dmarc = (_best(results, method) for method in ("dkim", "spf", "dmarc"))
    signers = (one.domain for one in results if one[:2] == ("dkim", "pass") and one.domain)
    return Facts(
        dkim=dkim.result,
        dkim_domains=tuple(dict.fromkeys(signers)),
        spf=spf.result,
        spf_domain=spf.domain,
        dmarc=dmarc.result,
        dmarc_domain=dmarc.domain,
    )


def verifier_name(field: bytes) -> str:
    """The name under which a field was written, in lower case."""
    opening = _plain_syntax(field).lower().partition(";")[0]
    return next(iter(opening.split()), "").partition("/")[0]  # OpenDKIM may append /QUEUE_ID


def _trusted_results(headers: Headers, verifiers: Collection[str]) -> Iterator[_Result]:
    awaited = set(verifiers)
    for name, value in headers:
        if name == FIELD_NAME and awaited and (verifier := verifier_name(value)) in awaited:
            awaited.remove(verifier)
            for text in _plain_syntax(value).lower().split(";")[1:]:
                if pairs := _PAIR.findall(text):
                    method, result = pairs[0]
                    yield _Result(method, result, _checked_domain(pairs))


def _checked_domain(pairs: list[tuple[str, str]]) -> str:
    properties = dict(reversed(pairs))
    for name in _DOMAIN_PROPERTIES.get(pairs[0][0], ()):
        if name in properties:
            return ascii_domain(properties[name].rpartition("@")[2])
    return ""


def _best(results: list[_Result], method: str) -> _Result:
    ranks = _RESULTS[method]
    found = [one for one in results if one.method == method and one.result in ranks]
    return min(
        found,
        key=lambda one: (ranks.index(one.result), not one.domain),
        default=_Result(method, UNKNOWN, ""),
    )


def _plain_syntax(field: bytes) -> str:
    """The field without its comments, and with nothing in quotes that reads as syntax."""
    pieces, depth, quoted = [], 0, False
    for token in _TOKEN.findall(field.decode(errors="replace")):
        if token == '"' and not depth:
            quoted = not quoted
        elif quoted:
            pieces.append(_NOT_PLAIN.sub("?", token))
        elif token == "(":
            depth += 1
        elif token == ")" and depth:
            depth -= 1
            pieces.append("" if depth else " ")
        elif not depth:
            pieces.append("?" if token[0] == "\\" else token)
    return "".join(pieces)
