"""Every check of one message's sender, put together. docs/senders.md has the rules.

Never raises. Each check bounds its own work.
"""

import time

from spamfilterd.checks import dkim
from spamfilterd.checks.answers import Dns, is_domain
from spamfilterd.checks.authors import read_authors
from spamfilterd.checks.blocklists import link_domains
from spamfilterd.checks.client import Client, outside_client, public_client
from spamfilterd.checks.dkim_tags import SIGNATURE_FIELD
from spamfilterd.checks.dmarc import check_dmarc
from spamfilterd.checks.forwarding import check_forwarding
from spamfilterd.checks.results import FORWARDED, TROUBLE, Result, best
from spamfilterd.checks.sender_checks import SenderChecks
from spamfilterd.checks.spf import check_spf, spf_identity
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import Message


class Verification:
    """Building does the work that needs no DNS. `results` is then called until DNS has answered.

    `recorded` are results that are believed already: the methods that they cover are not checked.
    Unless the message `is_intact`, just as its sender handed it over, only a pass proves anything.
    """

    def __init__(
        self,
        checks: SenderChecks,
        message: Message,
        envelope: Envelope,
        recorded: list[Result],
        is_intact: bool,
    ) -> None:
        self._checks, self._message, self._envelope = checks, message, envelope
        self._covered = {
            method
            for method in ("dkim", "spf", "dmarc")
            if not checks.verify or (recorded and best(recorded, method).result)
        }
        unchecked = {"dkim", "spf", "dmarc"} - self._covered
        self._recorded = [one for one in recorded if one.method not in unchecked]
        is_signed = SIGNATURE_FIELD in message.fields
        self._is_whole = "headers" not in message.limits and not (
            is_signed and "size" in message.limits
        )
        self._is_intact = is_intact
        self._client = outside_client(message.headers, envelope, checks.relays)
        self._link_domains = link_domains(message.link_hosts) if checks.blocklists else []
        self._authors = read_authors(message)
        self._signatures = []
        # A signature that another verifier found broken may still show a mailing list's work.
        is_needed = "dkim" not in self._covered or (
            checks.verify and any(one[:2] == ("dkim", "fail") for one in recorded)
        )
        if is_signed and is_needed and self._is_whole:
            self._signatures = dkim.read_signatures(message.raw, message.author.domain, time.time())

    def results(self, dns: Dns) -> list[Result]:
        results = self._recorded.copy()
        if "dkim" not in self._covered:
            results += self._dkim(dns)
        if "spf" not in self._covered and self._client:
            spf = self._spf(dns, self._client)
            if self._is_intact or spf.result in ("pass", "none", TROUBLE):
                results.append(spf)
        if "dmarc" not in self._covered:
            results += self._dmarc(dns, results)
        if self._checks.verify and (forwarding := self._forwarding(dns, results)):
            if forwarding.result == TROUBLE:  # it may be a list's mail, so nothing has failed yet
                results = [_in_doubt(one) for one in results]
            results.append(forwarding)
        for blocklist in self._checks.blocklists.values():
            listing = blocklist.check(dns, self._client, self._link_domains)
            if listing and listing not in results:
                results.append(listing)
        return results

    def _dkim(self, dns: Dns) -> list[Result]:
        if not self._signatures:
            return [Result("dkim", "none")] if self._is_whole else []
        results = [signature.verify(dns) for signature in self._signatures]
        if self._is_intact:
            return results
        return [one._replace(result="neutral") if one.result == "fail" else one for one in results]

    def _spf(self, dns: Dns, client: Client) -> Result:
        sender = self._envelope.sender
        local, domain = spf_identity(sender, client.helo)
        result = check_spf(dns, client, local, domain)
        is_helo = not sender.strip("<>")
        return Result("spf", result, domain if is_domain(domain) else "", is_helo=is_helo)

    def _dmarc(self, dns: Dns, results: list[Result]) -> list[Result]:
        authors = self._authors
        evidence = [one for one in results if one.method in ("dkim", "spf")]
        verdicts = [check_dmarc(dns, domain, evidence) for domain in authors.domains]
        if authors.are_too_many:  # the forged one may be among those unread
            verdicts.append(Result("dmarc", "fail", reason="too many authors"))
        # A method that could not be tried, or whose domain went unrecorded, might have passed.
        if len({one.method for one in evidence if _is_telling(one)}) < 2:
            verdicts = [verdict for verdict in verdicts if verdict.result != "fail"]
        if authors.is_plain:
            return verdicts
        # Clients differ in which author they show. So none can pass, but a forged one still fails.
        failures = [verdict for verdict in verdicts if verdict.result in ("fail", TROUBLE)]
        failures.sort(key=lambda verdict: (verdict.result, verdict.policy == "none"))
        return failures[:1] or [Result("dmarc", "permerror", reason="not exactly one From domain")]

    def _forwarding(self, dns: Dns, results: list[Result]) -> Result | None:
        envelope = self._envelope
        if any(one.method == FORWARDED for one in results) or not self._authors.is_plain:
            return None
        found = check_forwarding(dns, self._message, envelope.sender, results, self._signatures)
        if found or envelope.client not in self._checks.relays:
            return found
        # A trusted forwarder may have put its own address in the envelope, for its own SPF.
        relay = public_client(envelope.client, envelope.helo)
        if relay and best(results, "spf").result not in ("", "pass"):
            result = self._spf(dns, relay).result
            if result in ("pass", TROUBLE):
                return Result(FORWARDED, result, reason="sender rewritten by a trusted relay")
        return None


def _is_telling(result: Result) -> bool:
    """Whether DMARC can tell from a result if its method passed for a given domain."""
    if result.result in ("pass", TROUBLE):
        return bool(result.domain)
    return (result.method, result.result) != ("dkim", "neutral")


def _in_doubt(result: Result) -> Result:
    is_failure = result.result in ("fail", "softfail")
    return result._replace(result=TROUBLE, policy="", reason="") if is_failure else result
