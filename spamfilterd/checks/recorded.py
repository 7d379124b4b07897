"""What verifiers recorded of a message, in Authentication-Results (RFC 8601).

Only the topmost field under each believed name counts: any below it came with the message.
Nothing is verified here, and nothing is raised. Work is linear in the header, and at most
MAX_RESULTS results are read.
"""

import re
from collections.abc import Collection, Iterator

from spamfilterd.checks.answers import is_domain
from spamfilterd.checks.dkim_tags import SIGNATURE_FIELD, is_well_formed_signature
from spamfilterd.checks.results import (
    BLOCKLIST,
    DOMAIN_PROPERTIES,
    FORWARDED,
    HELO_PROPERTY,
    POLICIES,
    POLICY_PROPERTY,
    Result,
)
from spamfilterd.mail.addresses import ascii_domain
from spamfilterd.mail.headers import Headers

FIELD_NAME = b"authentication-results"
MAX_RESULTS = 30  # of other verifiers, which we repeat in a field of our own

_TOKEN = re.compile(r'\\.|["()]|[^\\"()]+', re.DOTALL)
_NOT_PLAIN = re.compile(r"[^\w.@+-]")
_PAIR = re.compile(r"(?<!\S)([\w.-]++)(?:\s*/\s*\d++)?\s*+=\s*+(\S*+)")
_PLAIN_OPENING = re.compile(rb"\s*+([\w.-]++)(?:[\s;(/]|=(?!\?)|\Z)")
_POLICY_IN_COMMENT = re.compile(rb"dmarc=fail \(p=([a-z]+)")
_RESULT = re.compile(r"[a-z]{1,20}")
_COMMON_METHODS = ("dkim", "spf", "dmarc")


def recorded_results(
    headers: Headers, verifiers: Collection[str], own_name: str = ""
) -> list[Result]:
    """Names are in lower case, and `own_name` counts only if it is among the `verifiers`.

    Our own field sums up those below it, so it stands alone. Below another's, it is passed over.
    """
    awaited = set(verifiers)
    results: list[Result] = []
    for name, value in headers if awaited else ():
        if name == FIELD_NAME and (verifier := verifier_name(value)) in awaited:
            if verifier == own_name:
                return list(_results(value, (*_COMMON_METHODS, FORWARDED, BLOCKLIST)))
            awaited -= {verifier, own_name}
            results += _results(value, _COMMON_METHODS)
    return results[:MAX_RESULTS]


def arriving_results(headers: Headers, verifiers: Collection[str]) -> list[Result]:
    """What the verifiers that run ahead of us have written.

    OpenDKIM gives up on a message with a malformed signature, and then neither adds a field nor
    deletes a forged one. So nothing in such a message is believed.
    """
    results = recorded_results(headers, verifiers)
    signatures = (value for name, value in headers if name == SIGNATURE_FIELD)
    return results if results and all(map(is_well_formed_signature, signatures)) else []


def verifier_name(field: bytes) -> str:
    """The name under which a field was written, in lower case."""
    opening = _plain_syntax(field).lower().partition(";")[0]
    return next(iter(opening.split()), "").partition("/")[0]  # OpenDKIM may append /QUEUE_ID


def claims_name(field: bytes, name: str) -> bool:
    """Whether any reader might take a field to be written under `name`, however it is spelled."""
    if opening := _PLAIN_OPENING.match(field):
        return opening[1].lower().rstrip(b".") == name.encode()
    # Readers differ over comments, quotes and encoded-words, so here any mention is a claim.
    return b"=?" in field or name in field.translate(None, b'"\\').decode(errors="ignore").lower()


def _results(field: bytes, methods: tuple[str, ...]) -> Iterator[Result]:
    # Most verifiers give the policy only in a comment, in this one form.
    policies = _POLICY_IN_COMMENT.findall(field.lower())
    usual = {POLICY_PROPERTY: policies[0].decode()} if len(policies) == 1 else {}
    for text in _plain_syntax(field).lower().split(";")[1:]:
        pairs = _PAIR.findall(text)
        if pairs and pairs[0][0] in methods and _RESULT.fullmatch(pairs[0][1]):
            yield _result(pairs[0][0], pairs[0][1], usual | dict(reversed(pairs)))


def _result(method: str, result: str, properties: dict[str, str]) -> Result:
    names = [name for name in DOMAIN_PROPERTIES.get(method, ()) if name in properties]
    is_helo = method == "spf" and not names and HELO_PROPERTY in properties
    value = properties[names[0]] if names else properties[HELO_PROPERTY] if is_helo else ""
    domain = ascii_domain(value.rpartition("@")[2])
    policy = properties.get(POLICY_PROPERTY, "") if (method, result) == ("dmarc", "fail") else ""
    return Result(
        method,
        result,
        domain if is_domain(domain) else "",
        policy if policy in POLICIES else "",
        is_helo,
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
