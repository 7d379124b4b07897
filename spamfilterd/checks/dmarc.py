"""DMARC: whether a domain that passed SPF or DKIM stands for the From domain (RFC 9989).

The walk up the DNS tree takes at most MAX_WALK names, and stops at the registered domain: names
that the Public Suffix List gives to different owners never align. Never raises.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spamfilterd.checks.answers import Dns, NoAnswer, Records, ask_all
from spamfilterd.checks.results import POLICIES, Result
from spamfilterd.mail.domains import registered_domain

MAX_WALK = 8


class _Record(NamedTuple):
    policy: str
    subdomain_policy: str
    strict_methods: tuple[str, ...]
    public_suffix: str  # the psd tag: y, n or u


def check_dmarc(dns: Dns, domain: str, results: Sequence[Result]) -> Result:
    """A pass, fail, none or temperror, from the results of SPF and DKIM.

    It is never a fail if a temperror among those could have been an aligned pass.
    """
    try:
        record = dns.ask(f"_dmarc.{domain}", "TXT").read(_parse)
    except NoAnswer:
        for parent in _walk(domain)[1:]:
            dns.expect(f"_dmarc.{parent}", "TXT")
        return Result("dmarc", "temperror", domain)
    try:
        if record:
            return _judge(dns, domain, results, record, record.policy)
        if inherited := _organization(dns, domain)[1]:
            return _judge(dns, domain, results, inherited, inherited.subdomain_policy)
    except NoAnswer:
        return Result("dmarc", "temperror", domain)
    return Result("dmarc", "none", domain)


def _judge(
    dns: Dns, domain: str, results: Sequence[Result], record: _Record, policy: str
) -> Result:
    if any(one.result == "pass" and one.domain == domain for one in results):
        return Result("dmarc", "pass", domain)
    verdict = Result("dmarc", "fail", domain, policy)
    for one in results:
        if one.result not in ("pass", "temperror"):
            continue
        try:
            if not _is_aligned(dns, one, domain, record):
                continue
            if one.result == "pass":
                return Result("dmarc", "pass", domain)
        except NoAnswer:
            pass
        verdict = Result("dmarc", "temperror", domain)
    return verdict


def _is_aligned(dns: Dns, result: Result, domain: str, record: _Record) -> bool:
    if result.domain == domain:
        return True
    return (
        result.method not in record.strict_methods
        and registered_domain(result.domain) == registered_domain(domain)
        and _organization(dns, result.domain)[0] == _organization(dns, domain)[0]
    )


def _organization(dns: Dns, domain: str) -> tuple[str, _Record | None]:
    """The Organizational Domain, and the record that its subdomains inherit."""
    names = _walk(domain)
    answers = ask_all(dns, [f"_dmarc.{name}" for name in names], "TXT")
    found: tuple[str, _Record | None] = (domain, None)
    for index, (name, answer) in enumerate(zip(names, answers, strict=True)):
        if (record := answer.read(_parse)) is None:
            continue
        if record.public_suffix == "y" and index:
            below = ".".join(domain.split(".")[-name.count(".") - 2 :])
            return found if found[0] == below and found[1] else (below, record)
        found = (name, record)
        if record.public_suffix == "n":
            break
    return found


def _walk(domain: str) -> list[str]:
    """The domain, and then its parents down to the registered one."""
    labels, fewest = domain.split("."), registered_domain(domain).count(".") + 1
    most = min(len(labels) - 1, MAX_WALK - 1)
    return [domain, *(".".join(labels[-count:]) for count in range(most, fewest - 1, -1))]


def _parse(records: Records) -> _Record | None:
    """Several DMARC records count as none. Mistakes within one are passed over."""
    found = [pairs for text in records if (pairs := list(_tags(text)))[0] == ("v", "dmarc1")]
    if len(found) != 1:
        return None
    tags = dict(reversed(found[0]))
    # With t=y, or the older pct below 100, the owner asks for the next milder policy.
    is_on_trial = tags.get("t") == "y" or tags.get("pct", "100") != "100"

    def policy(name: str | None) -> str:
        return POLICIES[max(POLICIES.index(name) - is_on_trial, 0)] if name in POLICIES else "none"

    strict = tuple(method for method in ("dkim", "spf") if tags.get(f"a{method}") == "s")
    own = tags.get("p")
    return _Record(policy(own), policy(tags.get("sp", own)), strict, tags.get("psd", "u"))


def _tags(text: str) -> Iterator[tuple[str, str]]:
    for piece in text.lower().split(";"):
        name, _, value = piece.partition("=")
        yield name.strip(), value.strip()
