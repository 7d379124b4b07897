"""The results of single checks: how they add up to Facts, and how we write them down.

Facts come from results in this one way, whether we have just worked the results out or have read
them from a header. That is why a delivered copy gives the facts that the daemon had. Never raises.
"""

from collections.abc import Sequence
from typing import NamedTuple

from spamfilterd.checks.facts import UNKNOWN, Facts

POLICIES = ("none", "quarantine", "reject")
TROUBLE = "temperror"
# Methods of our own, which say nothing under any other verifier's name.
FORWARDED, BLOCKLIST = "x-forwarded", "x-blocklist"
# Where each method names the domain that it checked. We write the first.
DOMAIN_PROPERTIES = {
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom",),
    "dmarc": ("header.from",),
    BLOCKLIST: ("dns.zone",),
}
HELO_PROPERTY, POLICY_PROPERTY = "smtp.helo", "policy.dmarc"
# Of several results for one method, the earliest here stands. Any other leaves it unknown.
RANKS = {
    "dkim": ("pass", TROUBLE, "fail", "none"),
    "spf": ("pass", TROUBLE, "fail", "softfail", "neutral", "permerror", "none"),
    "dmarc": ("pass", TROUBLE, "fail", "none"),
}


class Result(NamedTuple):
    """In the words of RFC 8601. A domain is empty, or has passed `is_domain`."""

    method: str
    result: str
    domain: str = ""
    policy: str = ""  # what the domain asks for, where DMARC failed
    is_helo: bool = False  # SPF checked the HELO name, which is no sender's domain
    reason: str = ""  # for people, in our own words


_NOTHING = Result("", UNKNOWN)


def facts_of(results: Sequence[Result]) -> Facts:
    dkim, spf, dmarc = best(results, "dkim"), best(results, "spf"), best(results, "dmarc")
    signers = [one.domain for one in results if one[:2] == ("dkim", "pass") and one.domain]
    return Facts(
        dkim=dkim.result,
        dkim_domains=tuple(dict.fromkeys(signers)),
        spf=spf.result,
        spf_domain="" if spf.is_helo else spf.domain,
        dmarc=dmarc.result,
        dmarc_domain=dmarc.domain,
        dmarc_policy=dmarc.policy,
        forwarded=any(one[:2] == (FORWARDED, "pass") for one in results),
        blocklists=tuple([one.domain for one in results if one[:2] == (BLOCKLIST, "fail")]),
        incomplete=any(one.result == TROUBLE for one in results),
    )


def best(results: Sequence[Result], method: str) -> Result:
    """The result that stands for a method. It is empty if that leaves the method unknown."""
    ranks = RANKS[method]
    found = [one for one in results if one.method == method and one.result in ranks]
    if len(found) > 1:
        found.sort(key=lambda one: (one.is_helo, ranks.index(one.result), not one.domain))
    return found[0] if found and found[0].result != TROUBLE else _NOTHING


def field_value(verifier: str, results: Sequence[Result]) -> str:
    """An Authentication-Results field's value. Folds are a bare line feed, as milters write."""
    return ";\n\t".join([verifier, *(map(_written, results) if results else ["none"])])


def _written(one: Result) -> str:
    text = f"{one.method}={one.result}"
    if one.reason:
        text += f" ({one.reason})"
    if one.domain:
        name = HELO_PROPERTY if one.is_helo else DOMAIN_PROPERTIES[one.method][0]
        text += f" {name}={one.domain}"
    return f"{text} {POLICY_PROPERTY}={one.policy}" if one.policy else text
