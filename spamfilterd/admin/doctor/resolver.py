"""Whether the resolvers and blocklists work from here. Never raises, and takes two dns_timeouts."""

import asyncio
from collections.abc import Iterator
from time import monotonic

from spamfilterd.admin.doctor.advice import Finding
from spamfilterd.checks.blocklists import Blocklist, is_refusal
from spamfilterd.engine.engine import Engine
from spamfilterd.lookups.breaker import probe_question
from spamfilterd.lookups.query import DnsFailure, query
from spamfilterd.settings.address import Address

SLOW_SHARE = 1 / 3  # of dns_timeout: SPF often needs three answers, one after another
_OWN_RESOLVER = 'install a resolver such as unbound, and set dns_servers = ["127.0.0.1:53"]'
# What every list holds for tests (RFC 5782). SURBL and URIBL have names of their own as well.
_TEST_CLIENT = "2.0.0.127"
_TEST_DOMAINS = ("test", "test.surbl.org", "test.uribl.com")


def check_dns(engine: Engine, servers: list[Address]) -> list[Finding]:
    return asyncio.run(_check(engine, servers))


async def _check(engine: Engine, servers: list[Address]) -> list[Finding]:
    timeout = engine.settings.dns_timeout
    results = await asyncio.gather(*(_probe(server, timeout) for server in servers))
    by_server = dict(zip(servers, results, strict=True))
    findings = list(_server_findings(by_server, timeout))
    if working := [server for server in servers if isinstance(by_server[server], float)]:
        blocklists = engine.sender_checks.blocklists.values()
        checks = (_check_blocklist(blocklist, working, timeout) for blocklist in blocklists)
        findings += filter(None, await asyncio.gather(*checks))
    return findings


async def _probe(server: Address, timeout: float) -> float | str:
    """The seconds that an answer took, or why there was none."""
    began = monotonic()
    try:
        await query(probe_question(), [server], timeout)
    except (DnsFailure, TimeoutError) as error:
        return str(error) or f"no answer in {timeout:g} s"
    return monotonic() - began


def _server_findings(results: dict[Address, float | str], timeout: float) -> Iterator[Finding]:
    is_hopeless = all(isinstance(result, str) for result in results.values())
    for server, result in results.items():
        if isinstance(result, str):
            yield Finding(
                f"the DNS resolver {server.host_port} fails ({result})"
                + (", so senders go unverified" if is_hopeless else ""),
                f"mend it or /etc/resolv.conf; or {_OWN_RESOLVER}; or set verify = false",
                is_fault=is_hopeless,
            )
        elif result > timeout * SLOW_SHARE:
            yield Finding(
                f"the DNS resolver {server.host_port} took {result:.1f} s, and a message has "
                f"{timeout:g} s for all its look-ups",
                f"{_OWN_RESOLVER}; or raise dns_timeout",
                is_fault=False,
            )


async def _check_blocklist(
    blocklist: Blocklist, servers: list[Address], timeout: float
) -> Finding | None:
    subjects = _TEST_DOMAINS if blocklist.about == "links" else (_TEST_CLIENT,)
    queries = (query((f"{one}.{blocklist.zone}", "A"), servers, timeout) for one in subjects)
    replies = await asyncio.gather(*queries, return_exceptions=True)
    answers = [reply.records for reply in replies if not isinstance(reply, BaseException)]
    if any(addresses and not is_refusal(addresses) for addresses in answers):
        return None
    name, remove = f"the blocklist {blocklist.name}", "or take it out of dns_blocklists"
    if refusal := next(filter(None, answers), None):
        return Finding(
            f"{name} refuses our queries (it answers {refusal[0]})",
            f"lists refuse public resolvers and heavy users: {_OWN_RESOLVER}; {remove}",
        )
    if not answers:
        return Finding(f"{name} does not answer", f"check the zone's name, {remove}")
    return Finding(
        f"{name} does not hold the usual test entry, so it may list nothing",
        f"check the zone's name and its `about`, {remove}",
        is_fault=False,
    )
