"""The host that handed a message to this site: the SMTP client, or the one that a relay saw.

Never raises. At most MAX_RELAYS Received fields are read, each up to MAX_RECEIVED_BYTES.
"""

import re
from collections.abc import Iterator
from itertools import islice
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton
from typing import NamedTuple

from spamfilterd.checks.networks import Networks, is_loopback
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.headers import Headers

MAX_RELAYS = 10
MAX_RECEIVED_BYTES = 2000
_IPV4_MAPPED = bytes(10) + b"\xff\xff"
# Public DNS can say nothing of these. The ranges for documentation are not among them.
_PRIVATE = Networks(
    [
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
        *("172.16.0.0/12", "192.168.0.0/16", "::/127", "fc00::/7", "fe80::/10"),
    ]
)

# The client chooses its HELO name, which may look like an address. So each form is matched from
# the start of the field, and the address is taken only from where that MTA writes it.
_ADDRESS = r"(?:ipv6:)?(?P<address>[0-9a-f:.]+)"
_EXIM_HELO = r"(?:port=\d+ ?)?(?:helo=(?P<helo>[^\s()@]+))?(?: ?ident=[^\s()@]+)?\)"
_RECEIVED_FORMS = [
    re.compile(f"from {form}")
    for form in (
        rf"(?P<name>\S+) \(\[{_ADDRESS}\](?::\d+)? ?{_EXIM_HELO}",  # Exim, with a host name
        rf"(?P<helo>\S+) \((?:[^\s()\[\]=]+[ @])?\[{_ADDRESS}\][ ):]",  # Postfix and Sendmail
        rf"\[{_ADDRESS}\](?::\d+)?(?: \({_EXIM_HELO})? by ",  # Exim, without a host name
        rf"(?P<name>\S+) (?:\(helo (?P<helo>[^\s()]+)\) )?\({_ADDRESS}\) by ",  # Exchange, qmail
    )
]
_BY_LMTP = re.compile(rb"\swith LMTP\s+id\s")
_AUTHENTICATED = re.compile(r" with (?:utf8|e)smtps?a\b")


class Client(NamedTuple):
    address: str
    number: int
    bits: int  # 32 or 128
    helo: str

    @property
    def labels(self) -> list[str]:
        """The address as DNS spells it, in bytes or in hexadecimal digits, highest first."""
        return self.address.split(".") if self.bits == 32 else list(f"{self.number:032x}")

    @property
    def reversed_name(self) -> str:
        return ".".join(reversed(self.labels))


def parse_client(address: str, helo: str = "") -> Client | None:
    """None for anything but an IP address. An IPv4 address in its IPv6 form counts as IPv4."""
    try:
        packed = inet_pton(AF_INET6 if ":" in address else AF_INET, address)
    except (OSError, ValueError):
        return None
    if packed.startswith(_IPV4_MAPPED):
        packed = packed[len(_IPV4_MAPPED) :]
        address = inet_ntop(AF_INET, packed)
    return Client(address, int.from_bytes(packed), len(packed) * 8, helo)


def public_client(address: str | None, helo: str) -> Client | None:
    return parse_client(address, helo) if address and address not in _PRIVATE else None


def outside_client(headers: Headers, envelope: Envelope, relays: Networks) -> Client | None:
    """None if it is not known, has a private address, or logged in at a relay."""
    if envelope.client not in relays:
        return public_client(envelope.client, envelope.helo)
    # A milter is not shown its own MTA's Received field, so the topmost one is the relay's.
    for address, helo in _hops(headers):
        # A relay that has a content filter receives the message a second time, from itself.
        if address not in relays and not is_loopback(address):
            return public_client(address, helo)
    return None


def stored_envelope(headers: Headers, relays: Networks) -> Envelope:
    """The envelope of delivered mail, as far as its Return-Path and Received fields tell it."""
    sender = next((value for name, value in headers if name == b"return-path"), None)
    received = [field for field in headers if field[0] == b"received"]
    if received and _BY_LMTP.search(received[0][1]):  # the mailbox server's, above the MTA's
        del received[0]
    for address, helo in _hops(received):
        if sender is not None and address not in relays and address not in _PRIVATE:
            path = sender[:MAX_RECEIVED_BYTES].decode(errors="replace")
            return Envelope(address, sender=path.strip("<>"), helo=helo)
    return Envelope()


def is_inside_hop(received: bytes) -> bool:
    """Whether a Received field's client had a loopback or private address, and did not log in."""
    address, _ = _received_from(received)
    return bool(address) and address in _PRIVATE


def _hops(headers: Headers) -> Iterator[tuple[str, str]]:
    fields = (value for name, value in headers if name == b"received")
    return map(_received_from, islice(fields, MAX_RELAYS))


def _received_from(field: bytes) -> tuple[str, str]:
    """The address and the HELO name of a client that did not log in, or else two empty strings."""
    text = " ".join(field[:MAX_RECEIVED_BYTES].decode("latin-1").lower().split())
    if not _AUTHENTICATED.search(text):
        for form in _RECEIVED_FORMS:
            if match := form.match(text):
                return match["address"], match["helo"] or match.groupdict().get("name", "")
    return "", ""
