"""What ties a message to earlier ones, and who takes part. Never raises; the work is bounded."""

import re
from functools import lru_cache

from spamfilterd.mail import addresses
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.headers import split_headers
from spamfilterd.mail.limits import MAX_FIELD_BYTES
from spamfilterd.mail.message import Message

MAX_QUOTED_IDS, MAX_REFERENCES = 20, 3
_MAX_NAME_CHARS = 2 * addresses.MAX_ADDRESS_CHARS  # with room for brackets and quotes
_BOUNCE_BYTES = 256 << 10
_MESSAGE_ID = re.compile(rb"<([^\s<>]{1,250})>")
_QUOTED_ID = re.compile(rb"(?i)message-id:\s{0,9}<([^\s<>]{1,250})>")
_AUTOMATIC_FIELDS = (b"x-autoreply", b"x-autorespond", b"x-auto-reply", b"list-id")
_AUTOMATIC_PRECEDENCE = (b"auto_reply", b"auto-reply", b"bulk", b"junk", b"list")


def message_ids(field: bytes) -> list[str]:
    return [found.decode("latin-1") for found in _MESSAGE_ID.findall(field[-MAX_FIELD_BYTES:])]


def answered_ids(message: Message) -> list[str]:
    """The messages that this one says it answers, directly or a little further down its thread."""
    parent, references = message.header(b"in-reply-to"), message.header(b"references")
    if not parent and not references:
        return []
    return list({*message_ids(parent)[:1], *message_ids(references)[-MAX_REFERENCES:]})


def is_bounce(message: Message, envelope: Envelope) -> bool:
    if envelope.client is None:  # no envelope came with it
        has_sender = message.header(b"return-path").strip() != b"<>"
    else:
        has_sender = bool(envelope.sender)
    return not has_sender and (
        b"delivery-status" in message.header(b"content-type").lower()
        or message.author.address.partition("@")[0] in ("mailer-daemon", "postmaster")
    )


def bounced_ids(message: Message) -> list[str]:
    """The messages that a bounce may be about."""
    body = split_headers(message.raw)[1]
    quoted = _QUOTED_ID.findall(message.raw[body : body + _BOUNCE_BYTES])[:MAX_QUOTED_IDS]
    return answered_ids(message) + [found.decode("latin-1") for found in quoted]


def is_automatic(fields: dict[bytes, bytes], envelope: Envelope) -> bool:
    """Whether a program wrote it, as it does an out-of-office reply (RFC 3834) or a receipt."""
    return (
        not envelope.sender
        or fields.get(b"auto-submitted", b"").lower().startswith(b"auto")
        or fields.get(b"precedence", b"").lower() in _AUTOMATIC_PRECEDENCE
        or fields.get(b"content-type", b"").lower().startswith(b"multipart/report")
        or any(name in fields for name in _AUTOMATIC_FIELDS)
    )


def person(address: str) -> str:
    """One spelling for an address or a login, without any +extension."""
    return _person(address[:_MAX_NAME_CHARS])


@lru_cache(maxsize=4096)
def _person(address: str) -> str:
    address = addresses.normalise(address) if "@" in address else address.strip().lower()
    local, at, domain = address.rpartition("@")
    is_simple = "+" in local and addresses.is_plain_address(address)
    return local.partition("+")[0] + at + domain if is_simple else address


def account_of(envelope: Envelope) -> str:
    """Who answers for outbound mail: the login, or without one the envelope's sender."""
    name = person(envelope.user or envelope.sender)[: addresses.MAX_ADDRESS_CHARS]
    return name if name.isprintable() else ascii(name)
