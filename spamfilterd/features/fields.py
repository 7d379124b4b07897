"""Readable tokens from what surrounds the text: the sender's header fields, links and structure.

Fields are chosen by name from those that a sender's software writes. So delivery headers, dates
and any filter's verdict are never evidence, whatever they are called. Nor are recipients and
mailing-list fields, which only memorise a route, or the transfer encoding, which relays change.
"""

import re
from itertools import pairwise

from spamfilterd.mail.addresses import first_mailbox
from spamfilterd.mail.message import Message

_SENDERS_FIELDS = frozenset(
    b"from to cc subject date message-id reply-to in-reply-to references content-type"
    b" content-disposition content-language organization user-agent x-mailer x-priority"
    b" x-msmail-priority x-mimeole importance priority thread-index thread-topic content-class"
    b" x-accept-language accept-language mail-followup-to x-url x-sender x-originating-ip"
    b" x-operating-system dkim-signature list-unsubscribe-post feedback-id auto-submitted"
    b" disposition-notification-to".split()
)
SPELLED_FIELDS = (b"from", b"x-mailer", b"user-agent")
_SPELLED_CHARS = 80
_MAX_LINKS, _MAX_IMAGES, _MAX_ATTACHMENTS = 30, 10, 10

_CLASSES = bytes(
    ord("9" if c.isdigit() else "a" if c.islower() else "A" if c.isupper() else "x")
    if c.isalnum() or not c.isascii()
    else c[0]
    for c in (bytes([code]) for code in range(256))
)
_PLACEHOLDERS = bytes(ord("x") if bytes([code]).isalnum() else code for code in range(256))
_RUNS = re.compile(rb"(.)\1*", re.DOTALL)
_SECOND_LEVELS = frozenset({"ac", "co", "com", "edu", "go", "gov", "ne", "net", "or", "org"})
_NAME_WORD = re.compile(r"[^\W\d_]{3,}")


def _shape(value: bytes) -> bytes:
    """`Jo42@x` is `Aa9@a`."""
    return b"".join(_RUNS.findall(value.translate(_CLASSES)))


def site(host: str) -> str:
    """Roughly the registered domain. Feature ids depend on it, so it follows no changing list."""
    labels = host.rsplit(".", 3)
    under_country = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _SECOND_LEVELS
    return ".".join(labels[-3 if under_country else -2 :])


def spelled_fields(message: Message) -> list[str]:
    """The values of SPELLED_FIELDS, which are learnt letter by letter."""
    return [
        " ".join(message.header_text(name).split())[:_SPELLED_CHARS]
        if name in message.fields
        else ""
        for name in SPELLED_FIELDS
    ]


def form_tokens(message: Message) -> list[bytes]:
    """The habits of the software that wrote the header."""
    fields = message.fields
    names = [name for name in fields if name in _SENDERS_FIELDS]
    id_left, _, id_host = fields.get(b"message-id", b"").strip()[:200].partition(b"@")
    sender = fields.get(b"from", b"")
    sender_site = site(message.author.domain)
    reply_to = first_mailbox(fields[b"reply-to"]) if b"reply-to" in fields else message.author
    boundary = fields.get(b"content-type", b"").partition(b"oundary")[2]
    return [
        *names,
        *map(b" before ".join, pairwise([b"nothing", *names, b"nothing"])),
        b"message-id like " + id_left[:50].translate(_PLACEHOLDERS),
        b"message-id shaped " + _shape(id_left)[:12],
        b"message-id host shaped " + _shape(id_host)[:12],
        b"message-id at the sender's site" if sender_site.encode() in id_host.lower() else b"",
        b"from shaped " + _shape(b" ".join(sender[:80].partition(b"@")[0].split()))[:14],
        b"from under ." + sender_site.rpartition(".")[2].encode(),
        b"replies go to another site" if site(reply_to.domain) != sender_site else b"",
        b"boundary shaped " + _shape(boundary[:60].partition(b";")[0])[:16] if boundary else b"",
    ]


def link_tokens(message: Message) -> list[str]:
    tokens = [f"image from {site(host)}" for host in message.image_hosts[:_MAX_IMAGES]]
    for host in message.link_hosts[:_MAX_LINKS]:
        ending = "an IP address" if host[-1] in "0123456789]" else "*." + host.rpartition(".")[2]
        tokens += (host, f"*.{site(host)}", ending)
    return tokens


def structure_tokens(message: Message) -> list[str]:
    tokens = [*message.tricks, *message.media_types, f"charset {message.charset[:40] or 'none'}"]
    for media_type, name in message.attachments[:_MAX_ATTACHMENTS]:
        stem, _, extension = name.lower().rpartition(".")
        tokens += (f"attached {media_type}", f"attached *.{extension[:10]}")
        tokens += [f"attachment named {word}" for word in _NAME_WORD.findall(stem)[:3]]
    return tokens
