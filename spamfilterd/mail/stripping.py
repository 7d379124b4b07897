"""What the ledger keeps of a message, and how it knows the message again."""

import hashlib

from spamfilterd.mail.headers import Buffer
from spamfilterd.mail.message import Message
from spamfilterd.mail.mime import MimeTree

_IDENTITY_FIELDS = (b"message-id", b"date")


def without_attachments(raw: Buffer) -> bytes:
    """The message with each attachment's content cut out. Their names and types stay."""
    tree, kept, position = MimeTree(raw), [], 0
    for part in tree.attachments:
        if part.raw is tree.raw:
            kept.append(tree.raw[position : part.start])
            position = part.end
    return b"".join([*kept, tree.raw[position:]])


def fingerprint(message: Message) -> str:
    """Equal for copies that differ in delivery headers, verdicts, line ends or encoding."""
    identity = [b"".join(message.header(name).split()) for name in _IDENTITY_FIELDS]
    # With a Message-ID the Subject is not needed, and a filter may have tagged it in any way.
    subject = "" if identity[0] else message.subject
    content = [subject, message.text, *message.link_hosts, *(n for _, n in message.attachments)]
    digest = hashlib.sha256(b"\0".join(identity))
    digest.update("\0".join(content).encode())
    return digest.hexdigest()[:32]
