"""What the admin's own verifiers say of a message, in Authentication-Results (RFC 8601).

Only the topmost field under each trusted name counts: any below it came with the message.
Nothing is verified here, and nothing is raised.
"""

import re
from collections.abc import Collection

from spamfilterd.mail.addresses import ascii_domain, plain_syntax
from spamfilterd.mail.headers import Headers

_PAIR = re.compile(r"(?<!\S)([\w.-]++)(?:\s*/\s*\d++)?\s*+=\s*+(\S*+)")
# Where each method names the domain that it checked. An SPF pass for HELO is about no sender.
_DOMAIN_PROPERTIES = {
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom",),
    "dmarc": ("header.from",),
}


def authenticated_domains(headers: Headers, verifiers: Collection[str]) -> set[str]:
    """The domains that passed DKIM, SPF or DMARC. `verifiers` are in lower case."""
    domains: set[str] = set()
    awaited = set(verifiers)
    for name, value in headers:
        if name != b"authentication-results" or not awaited:
            continue
        opening, *results = plain_syntax(value).lower().split(";")
        # OpenDKIM may append /QUEUE_ID to its name.
        verifier = next(iter(opening.split()), "").partition("/")[0]
        if verifier in awaited:
            awaited.remove(verifier)
            domains.update(map(_passed_domain, results))
    return domains - {""}


def _passed_domain(result: str) -> str:
    pairs = _PAIR.findall(result)
    if not pairs or pairs[0][1] != "pass":
        return ""
    properties = dict(reversed(pairs))
    for name in _DOMAIN_PROPERTIES.get(pairs[0][0], ()):
        if name in properties:
            return ascii_domain(properties[name].rpartition("@")[2])
    return ""
