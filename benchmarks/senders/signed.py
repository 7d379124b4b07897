"""Corpus mail as a sender of today would send it, and the DNS records that go with it."""

import re

import dkim

from tests.support.signing import crlf, key_records, sign

MAILER = "mailer.example"
SIGNED_FIELDS = ("from", "to", "subject", "date", "message-id", "mime-version", "content-type")
_FROM_TRANSIT = re.compile(
    rb"(?im)^(?:from|return-path|delivered-to|authentication-results|arc-[\w-]+|dkim-signature)"
    rb":.*\n(?:[ \t].*\n)*"
)


def from_domain(raw: bytes, domain: str) -> bytes | None:
    """The message with a new author, or None if it cannot be signed and sent as it is."""
    head, gap, body = crlf(raw).partition(b"\r\n\r\n")
    head = b"From: News <news@%b>\r\n%b" % (domain.encode(), _FROM_TRANSIT.sub(b"", head + b"\r\n"))
    raw = head + b"\r\n" + body.removesuffix(b"\r\n") + b"\r\n"
    # SMTP carries no bare carriage return, NUL or line of 1,000 bytes unchanged.
    if not gap or re.search(rb"(?m)\r(?!\n)|\0|^.{998}", raw):
        return None
    try:
        dkim.rfc822_parse(raw)
    except dkim.MessageFormatError:
        return None
    return raw


def signed_twice(raw: bytes, domain: str) -> bytes:
    """By the author's domain and by its mail service, each with RSA-2048."""
    return sign(sign(raw, domain, fields=SIGNED_FIELDS), MAILER, fields=SIGNED_FIELDS)


def records(domains: list[str]) -> dict[str, str]:
    """Each domain's SPF record includes the mail service's, which lists the client last."""
    networks = " ".join(f"ip4:198.51.100.{number * 8}/29" for number in range(15))
    found = key_records(MAILER, *domains) | {MAILER: f"v=spf1 {networks} ip4:192.0.2.0/24 -all"}
    for domain in domains:
        found[domain] = f"v=spf1 include:{MAILER} -all"
        found[f"_dmarc.{domain}"] = "v=DMARC1; p=reject"
    return found
