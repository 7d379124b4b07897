"""What a delivered copy shows of its delivery: whose address it came to, and what we called it.

Only the fields that the site's own servers put on top are believed, so a sender cannot name a
recipient. The user who teaches can edit any field: personal.py guards against that. Nothing is
raised.
"""

import re
from collections.abc import Iterator

from spamfilterd.checks.client import is_inside_hop
from spamfilterd.mail import addresses
from spamfilterd.mail.message import Message
from spamfilterd.mail.threads import person

MAX_ADDRESSES = 5
_RECIPIENT_FIELDS = (b"x-original-to", b"delivered-to", b"envelope-to")
_FOR = re.compile(rb"(?i)\sfor\s+<?([^\s<>;]{1,254}@[^\s<>;]{1,254})>?[^<@;]{0,100};")
_BY_SMTP = re.compile(rb"(?i)\swith\s+(?:E|UTF8)?SMTP")
_BY_LMTP = re.compile(rb"(?i)\swith\s+(?:UTF8)?LMTP")


def our_verdict(message: Message) -> bool | None:
    """Whether we called it spam. None if it bears no verdict of ours."""
    if not message.header(b"x-spam-checker-version").startswith(b"spamfilterd "):
        return None
    status = message.header(b"x-spam-status").lower()
    return status.startswith(b"yes") if status.startswith((b"yes", b"no")) else None


def delivered_to(message: Message, login: str) -> list[str]:
    """The addresses, other than the login itself, by which this copy came to that user."""
    found = [
        mailbox.address
        for field in _recipient_fields(message)
        for mailbox in addresses.parse_mailboxes(field)[:1]
    ]
    if "@" not in login:  # a system user: the sender's word will do for the domain
        shown = addresses.parse_mailboxes(message.header(b"to") + b"," + message.header(b"cc"))
        found += [one.address for one in shown if one.address.rpartition("@")[0] == login]
    plain = (person(one) for one in found if addresses.is_plain_address(one))
    return [one for one in dict.fromkeys(plain) if one != login][:MAX_ADDRESSES]


def _recipient_fields(message: Message) -> Iterator[bytes]:
    """Down to the Received field with which the message came in. The sender wrote the rest."""
    is_above_ours = our_verdict(message) is not None
    for name, value in message.headers:
        if name in _RECIPIENT_FIELDS:
            yield value
        elif name == b"x-spam-checker-version":
            is_above_ours = False
        elif name == b"received":
            if recipient := _FOR.search(value, 0, addresses.MAX_FIELD_BYTES):
                yield recipient[1]
            # In mail that we did not score, the sender may have forged our fields further down.
            if not (_is_final_delivery(value) or (is_above_ours and is_inside_hop(value))):
                return


def _is_final_delivery(received: bytes) -> bool:
    """A client can get some text of its own into the field, so any mention of SMTP settles it."""
    field = received[: addresses.MAX_FIELD_BYTES]
    return bool(_BY_LMTP.search(field)) and not _BY_SMTP.search(field)
