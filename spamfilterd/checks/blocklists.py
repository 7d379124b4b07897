"""DNS blocklists of clients and link domains (RFC 5782).

Building raises SpamfilterError for a mistake in the settings. Checking never raises, and asks each
zone about the client and at most MAX_LINK_DOMAINS domains.
"""

import re
from collections.abc import Iterable
from itertools import islice

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.answers import Dns, NoAnswer, Records, is_domain
from spamfilterd.checks.client import Client
from spamfilterd.checks.networks import Networks
from spamfilterd.checks.results import BLOCKLIST, Result
from spamfilterd.mail.addresses import ascii_domain
from spamfilterd.mail.domains import is_numeric, registered_domain
from spamfilterd.settings.schema import BlocklistSettings

MAX_LINK_DOMAINS = 10
# How lists say "query refused": URIBL and SURBL, DNSWL, and Spamhaus's two kinds of error.
_REFUSALS = Networks(["127.0.0.0/31", "127.0.0.255", "127.0.1.255", "127.255.255.0/24"])
_ACCOUNT_KEY = re.compile(r"^[a-z0-9]{20,}\.(?=.+\.)")


class Blocklist:
    def __init__(self, settings: BlocklistSettings) -> None:
        self.zone = ascii_domain(settings.zone.strip())
        if not is_domain(self.zone):
            raise SpamfilterError(f"dns_blocklists: {settings.zone!r} is not a DNS zone")
        # A paid list's zone starts with the account's key, which must stay out of mail and logs.
        self.name = _ACCOUNT_KEY.sub("", self.zone)
        self.test = "DNSBL_" + re.sub(r"\W", "_", self.name.upper())
        self.points = settings.points
        self.about = settings.about
        self._listings = Networks(settings.answers or ["127.0.0.0/8"], "dns_blocklists")

    def check(self, dns: Dns, client: Client | None, link_domains: list[str]) -> Result | None:
        subjects = [client.reversed_name] if client and self.about != "links" else []
        if self.about != "client":
            subjects += link_domains
        is_listed = False
        for subject in subjects:
            try:
                addresses = dns.ask(f"{subject}.{self.zone}", "A").records
            except NoAnswer:
                continue
            if not is_refusal(addresses) and any(one in self._listings for one in addresses):
                is_listed = True
        return Result(BLOCKLIST, "fail", self.name) if is_listed else None


def read_blocklists(settings: Iterable[BlocklistSettings]) -> dict[str, Blocklist]:
    """By the name that headers and Facts show."""
    blocklists: dict[str, Blocklist] = {}
    for blocklist in map(Blocklist, settings):
        if blocklists.setdefault(blocklist.name, blocklist) is not blocklist:
            raise SpamfilterError(
                f"dns_blocklists: {blocklist.name} is given twice; "
                'for clients and links alike, give it once with about = "both"'
            )
    return blocklists


def is_refusal(addresses: Records) -> bool:
    """An address outside 127/8 comes from an expired zone, or a resolver that shows adverts."""
    return any(one in _REFUSALS or not one.startswith("127.") for one in addresses)


def link_domains(hosts: Iterable[str]) -> list[str]:
    domains = (registered_domain(ascii_domain(host)) for host in hosts if not is_numeric(host))
    return list(islice(filter(is_domain, dict.fromkeys(domains)), MAX_LINK_DOMAINS))
